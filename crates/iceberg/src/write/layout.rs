//! The names and columns of new files.

use anylake_storage::Location;
use anylake_table::{
    Environment, Field, FileRole, FileShape, Format, Layout, LayoutDescription, Metadata, Operation, Partition,
    PartitionField, PartitionSpec, PlainShape, Result, Transform, Type, Value, unsupported,
};
use async_trait::async_trait;
use chrono::DateTime;
use serde::{Deserialize, Serialize};
use url::form_urlencoded::byte_serialize;

use crate::Iceberg;
use crate::state::State;

/// File systems allow 255 bytes in a name. Nothing reads a value back from a folder, so it may be cut.
const MAX_FOLDER_NAME: usize = 200;

/// Chooses the places of new data and delete files.
#[derive(Serialize, Deserialize)]
pub(super) struct Placement {
    folder: Location,
    hashes_paths: bool,
    keeps_partition_folders: bool,
}

impl Placement {
    pub fn new(state: &State) -> Result<Self> {
        let settings = state.settings();
        Ok(Self {
            folder: settings.data_folder()?.unwrap_or_else(|| state.table.root.join("data")),
            hashes_paths: settings.hashes_paths()?,
            keeps_partition_folders: settings.keeps_partition_folders()?,
        })
    }

    /// A location that has never been used, whose name ends in `suffix`.
    pub fn new_location(
        &self,
        environment: &Environment,
        spec: &PartitionSpec,
        partition: &Partition,
        suffix: &str,
    ) -> Location {
        let mut folder = self.folder.clone();
        if self.hashes_paths {
            let [a, b, c, d, ..] = environment.random().to_le_bytes();
            folder = folder.join(&format!("{:04b}/{:04b}/{:04b}/{d:08b}", a >> 4, b >> 4, c >> 4));
        }
        for (field, value) in spec.fields.iter().zip(partition).filter(|_| self.keeps_partition_folders) {
            let escape = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            let value = value.as_ref().map_or("null".into(), |value| readable(field, value));
            let mut name = format!("{}={}", escape(&field.name), escape(&value));
            name.truncate(MAX_FOLDER_NAME);
            folder = folder.join(&name);
        }
        folder.join(&format!("{}{suffix}", environment.uuid()))
    }
}

/// A partition value as other engines put it in a folder's name.
fn readable(field: &PartitionField, value: &Value) -> String {
    match (&field.transform, value) {
        (Transform::Year, Value::Int(years)) => format!("{:04}", 1970 + years),
        (Transform::Month, Value::Int(months)) => {
            format!("{:04}-{:02}", 1970 + months.div_euclid(12), 1 + months.rem_euclid(12))
        }
        (Transform::Hour, Value::Int(hours)) if let Some(time) = DateTime::from_timestamp(hours * 3600, 0) => {
            time.format("%Y-%m-%d-%H").to_string()
        }
        _ => value.to_text(&field.ty).unwrap_or_default(),
    }
}

pub(crate) struct IcebergLayout {
    environment: Environment,
    files: Files,
}

#[derive(Serialize, Deserialize)]
struct Files {
    placement: Placement,
    spec: PartitionSpec,
    /// The columns that files hold, each with its position in the rows that the engine gives.
    columns: Vec<(usize, Field)>,
}

impl IcebergLayout {
    pub fn new(state: &State, metadata: &Metadata, operation: &Operation) -> Result<Self> {
        // Rows that are all new inherit their lineage, so their files need no columns for it.
        let only_new_rows = matches!(operation, Operation::Create { .. } | Operation::Append);
        let lineage = metadata.carried_columns().map(|column| &column.field).filter(|_| !only_new_rows);
        let columns = metadata.schema.fields.iter().chain(lineage).cloned().enumerate();
        let files = Files {
            placement: Placement::new(state)?,
            spec: metadata.spec.clone(),
            columns: columns.filter(|(_, field)| field.ty != Type::Void).collect(),
        };
        Ok(Self { environment: state.environment().clone(), files })
    }

    pub fn remote(environment: &Environment, description: &LayoutDescription) -> Result<Self> {
        Ok(Self { environment: environment.clone(), files: description.content()? })
    }
}

#[async_trait]
impl Layout for IcebergLayout {
    async fn new_file(&self, partition: &Partition, _role: FileRole<'_>) -> Result<Box<dyn FileShape>> {
        let Files { placement, spec, columns } = &self.files;
        let has_variant = |column: &Field| column.walk().any(|field| field.ty == Type::Variant);
        if let Some((_, column)) = columns.iter().find(|(_, column)| has_variant(column)) {
            unsupported!("cannot write column '{}': writing the variant type is not supported", column.name);
        }
        let columns = columns.iter().map(|(input, field)| (*input, field.to_stored_arrow(true)));
        Ok(Box::new(PlainShape::new(placement.new_location(&self.environment, spec, partition, ".parquet"), columns)))
    }

    fn describe(&self) -> Result<LayoutDescription> {
        LayoutDescription::new(Iceberg.name(), &self.files)
    }
}
