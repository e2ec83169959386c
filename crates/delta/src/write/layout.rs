//! The names and columns of new data and change files.

use std::sync::Arc;

use anylake_table::{
    Environment, Field, FileRole, FileShape, Format, Layout, LayoutDescription, Partition, PlainShape, Result, Type,
    change_type_field, escape_partition_text, unsupported,
};
use arrow::datatypes::{DataType, Field as ArrowField};
use async_trait::async_trait;
use itertools::Itertools;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::basic::Compression;

use crate::Delta;
use crate::columns::{COLUMN_ID, Mapping};
use crate::definition::Definition;
use crate::log::Log;
use crate::partition;
use crate::properties::{RANDOM_PREFIX_LENGTH, RANDOM_PREFIXES, after_prefix};

/// File systems allow 255 bytes. Nothing reads a value from its folder, so a longer name is cut.
const MAX_FOLDER_NAME: usize = 200;

pub struct DeltaLayout {
    pub log: Log,
    pub definition: Arc<Definition>,
}

#[async_trait]
impl Layout for DeltaLayout {
    async fn new_file(&self, partition: &Partition, role: FileRole<'_>) -> Result<Box<dyn FileShape>> {
        let model = &self.definition.model;
        let change_type = change_type_field();
        let carried = model.carried_columns().map(|column| &column.field).zip(model.schema.fields.len()..);
        let (kind, hidden) = match role {
            FileRole::Changes => ("cdc", vec![(&change_type, model.schema.fields.len() + carried.count())]),
            FileRole::Data | FileRole::Successor(_) => ("part", carried.collect()),
        };
        let stores_partitions = self.definition.protocol.supports("materializePartitionColumns");
        let columns = model.schema.fields.iter().zip(0..).filter(|(field, _)| {
            field.ty != Type::Void && (stores_partitions || !self.definition.is_partition_column(field.id))
        });
        let columns: Vec<_> =
            columns.chain(hidden).map(|(field, at)| Ok((at, self.stored(field)?))).collect::<Result<_>>()?;

        let top = if matches!(role, FileRole::Changes) { "_change_data" } else { "" };
        let (folder, id, codec) = (self.folder(partition)?, self.log.environment.uuid(), self.codec_suffix()?);
        let location = self.log.root.join(&format!("{top}/{folder}/{kind}-00000-{id}-c000{codec}.parquet"));
        Ok(Box::new(PlainShape::new(location, columns)))
    }

    fn describe(&self) -> Result<LayoutDescription> {
        let mut action = self.definition.action.clone();
        action.configuration.retain(|key, _| after_prefix(key, "delta.").is_some());
        LayoutDescription::new(Delta.name(), &(&self.log.root, &self.definition.protocol, action))
    }
}

impl DeltaLayout {
    pub fn remote(environment: &Environment, description: &LayoutDescription) -> Result<Self> {
        let (root, protocol, action) = description.content()?;
        let log = Log { environment: environment.clone(), root };
        Ok(Self { log, definition: Arc::new(Definition::new(protocol, action, Vec::new())?) })
    }

    fn folder(&self, partition: &Partition) -> Result<String> {
        let names = self.definition.partition_columns().zip(partition).map(|(column, value)| {
            let value = partition::format(column, value.as_ref())?;
            let value = value.as_deref().map_or("__HIVE_DEFAULT_PARTITION__".into(), escape_partition_text);
            // Java normalises some of these on their way into a URI, and then looks for another file.
            let is_odd = |c: char| !c.is_ascii() && (c.is_whitespace() || c.is_control());
            let mut name = format!("{}={value}", escape_partition_text(column.stored_name())).replace(is_odd, "_");
            name.truncate(name.floor_char_boundary(MAX_FOLDER_NAME));
            Ok(name)
        });
        let by_partition = names.collect::<Result<Vec<_>>>()?.join("/");
        let settings = self.definition.settings();
        if !settings.is_on(RANDOM_PREFIXES) {
            return Ok(by_partition);
        }
        let length = settings.number(RANDOM_PREFIX_LENGTH).unwrap_or(2).clamp(1, 16) as usize;
        Ok(format!("{:016x}", self.log.environment.random())[..length].to_string())
    }

    fn codec_suffix(&self) -> Result<&'static str> {
        Ok(match self.definition.settings().codec()? {
            Some(Compression::ZSTD(_)) => ".zstd",
            Some(Compression::SNAPPY) => ".snappy",
            Some(Compression::GZIP(_)) => ".gz",
            _ => "",
        })
    }

    /// A field as files hold it. The id is the table's column id, which is not the model's.
    fn stored(&self, field: &Field) -> Result<ArrowField> {
        let children = || field.ty.children().iter().map(|child| self.stored(child)).collect::<Result<Vec<_>>>();
        let data_type = match &field.ty {
            Type::Void => {
                unsupported!("cannot write to a table that has the void field '{}' inside a column", field.name)
            }
            Type::Struct(_) => DataType::Struct(children()?.into()),
            Type::List(element) => DataType::List(self.stored(element)?.into()),
            Type::Map(_) => DataType::Map(ArrowField::new_struct("key_value", children()?, false).into(), false),
            Type::Variant => {
                let parts = ["metadata", "value"].map(|name| ArrowField::new(name, DataType::Binary, false));
                DataType::Struct(parts.into_iter().collect_vec().into())
            }
            primitive => primitive.to_stored_arrow(false),
        };
        let columns = &self.definition.columns;
        let id = columns.note(field.id, COLUMN_ID).filter(|_| columns.mapping != Mapping::None);
        let metadata = id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_string(), id.to_string()));
        Ok(ArrowField::new(field.stored_name(), data_type, field.nullable)
            .with_metadata(metadata.into_iter().collect()))
    }
}
