//! The table metadata file. Its records use the specification's names, and keep the keys that they do not know.

mod literal;
mod name_mapping;
mod partitioning;
mod schema;
mod snapshots;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use anylake_storage::Location;
use anylake_table::{Error, FieldId, Metadata, Properties, Protocol, Result, Schema, Version, unsupported};
use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Deserializer, Serialize};

pub(crate) use self::literal::value_from_bytes;
pub(crate) use self::name_mapping::NAME_MAPPING;
pub(crate) use self::partitioning::{
    PartitionFieldRecord, SortFieldRecord, SortOrderRecord, SpecRecord, is_unpartitioned,
};
pub(crate) use self::schema::{LAST_UPDATED, ROW_ID, SchemaRecord, lineage_columns};
pub(crate) use self::snapshots::{LogEntry, MAIN, RefRecord, RefType, SnapshotRecord, Summary};
use crate::properties::{COMMENT, FORMAT_VERSION};

pub(crate) const NEWEST_FORMAT_VERSION: i32 = 3;
/// Partition field ids count from the next number.
pub(crate) const NO_PARTITION_ID: i32 = 999;
const NO_SNAPSHOT: i64 = -1;
const MAX_DECOMPRESSED_SIZE: u64 = 1 << 30;

/// The keys of a record that this crate has no use for.
pub(crate) type Unknown = serde_json::Map<String, serde_json::Value>;

/// One metadata file. The fields that version 1 may lack are filled in by [`TableMetadata::parse`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct TableMetadata {
    pub format_version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_uuid: Option<String>,
    pub location: String,
    #[serde(default)]
    pub last_sequence_number: i64,
    pub last_updated_ms: i64,
    pub last_column_id: FieldId,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<Arc<SchemaRecord>>,
    pub current_schema_id: Option<i32>,
    #[serde(default, deserialize_with = "or_default")]
    pub schemas: Vec<Arc<SchemaRecord>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition_spec: Option<Vec<PartitionFieldRecord>>,
    #[serde(default)]
    pub default_spec_id: i32,
    #[serde(default, deserialize_with = "or_default")]
    pub partition_specs: Vec<SpecRecord>,
    #[serde(default, deserialize_with = "or_default")]
    pub last_partition_id: FieldId,
    #[serde(default)]
    pub default_sort_order_id: i32,
    #[serde(default, deserialize_with = "or_default")]
    pub sort_orders: Vec<SortOrderRecord>,
    #[serde(default, deserialize_with = "or_default")]
    pub properties: Properties,
    /// Only the file has this. In memory, the ref [`MAIN`] is the one record of the current snapshot.
    current_snapshot_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_row_id: Option<i64>,
    #[serde(default, deserialize_with = "or_default")]
    pub refs: BTreeMap<String, RefRecord>,
    #[serde(default, deserialize_with = "or_default")]
    pub snapshots: Vec<Arc<SnapshotRecord>>,
    #[serde(default, deserialize_with = "or_default")]
    pub statistics: Vec<StatisticsRecord>,
    #[serde(default, deserialize_with = "or_default")]
    pub partition_statistics: Vec<StatisticsRecord>,
    #[serde(default, deserialize_with = "or_default")]
    pub snapshot_log: Vec<LogEntry>,
    #[serde(default, deserialize_with = "or_default")]
    pub metadata_log: Vec<PreviousFile>,
    #[serde(flatten)]
    unknown: Unknown,
}

/// A file of table or partition statistics.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct StatisticsRecord {
    pub snapshot_id: Version,
    pub statistics_path: String,
    #[serde(flatten)]
    unknown: Unknown,
}

/// An earlier metadata file of the table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct PreviousFile {
    pub timestamp_ms: i64,
    pub metadata_file: String,
}

impl TableMetadata {
    /// A table that has no schema, spec or sort order yet.
    pub fn blank(format_version: i32, uuid: String, location: String) -> Self {
        Self {
            format_version,
            table_uuid: Some(uuid),
            location,
            last_partition_id: FieldId(NO_PARTITION_ID),
            ..Self::default()
        }
    }

    /// Reads the content of `file`, gzipped or not.
    pub fn parse(file: &Location, content: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            #[serde(rename = "format-version")]
            version: i32,
        }
        let mut inflated = Vec::new();
        let json = if content.starts_with(&[0x1f, 0x8b]) {
            let mut gzip = MultiGzDecoder::new(content).take(MAX_DECOMPRESSED_SIZE);
            gzip.read_to_end(&mut inflated).map_err(|error| Error::corrupt(file, error))?;
            if gzip.limit() == 0 {
                unsupported!("{file} decompresses to more than the limit of {} GiB", MAX_DECOMPRESSED_SIZE >> 30);
            }
            &inflated
        } else {
            content
        };
        let parsed = serde_json::from_slice::<Self>(json);
        // A later version need not parse as ours, and is not damaged for that.
        let version = match &parsed {
            Ok(metadata) => Some(metadata.format_version),
            Err(_) => serde_json::from_slice::<Versioned>(json).ok().map(|file| file.version),
        };
        if let Some(version) = version.filter(|version| !(1..=NEWEST_FORMAT_VERSION).contains(version)) {
            unsupported!("{file} has Iceberg format version {version}; versions 1 to 3 are supported");
        }
        let mut metadata = parsed.map_err(|error| Error::corrupt(file, error))?;
        metadata.fill_in();
        metadata.check().map_err(|reason| Error::corrupt(file, reason))?;
        Ok(metadata)
    }

    /// Gives every format version the form of the newest.
    fn fill_in(&mut self) {
        if let Some(schema) = self.schema.take() {
            self.current_schema_id.get_or_insert(schema.schema_id);
            if self.schemas.is_empty() {
                self.schemas.push(schema);
            }
        }
        let only_spec = self.partition_spec.take();
        if self.partition_specs.is_empty() {
            self.partition_specs.extend(only_spec.map(|fields| SpecRecord { spec_id: self.default_spec_id, fields }));
        }
        self.last_partition_id = self.last_partition_id.max(FieldId(NO_PARTITION_ID));
        for spec in &mut self.partition_specs {
            for (field, by_position) in spec.fields.iter_mut().zip(NO_PARTITION_ID + 1..) {
                let id = *field.field_id.get_or_insert(FieldId(by_position));
                self.last_partition_id = self.last_partition_id.max(id);
            }
        }
        if self.sort_orders.is_empty() {
            self.sort_orders.push(SortOrderRecord::default());
        }
        if let Some(current) = self.current_snapshot_id.take().filter(|id| *id != NO_SNAPSHOT).map(Version) {
            self.refs.entry(MAIN.into()).or_insert(RefRecord::new(RefType::Branch, current)).snapshot_id = current;
        }
    }

    fn check(&self) -> Result<(), String> {
        if !self.schemas.iter().any(|schema| Some(schema.schema_id) == self.current_schema_id) {
            return Err("it lacks its current schema".into());
        }
        if !self.partition_specs.iter().any(|spec| spec.spec_id == self.default_spec_id) {
            return Err("it lacks its default partition spec".into());
        }
        match self.refs.get(MAIN) {
            Some(main) if self.snapshot(main.snapshot_id).is_none() => {
                Err(format!("it lacks its current snapshot, {}", main.snapshot_id))
            }
            _ => Ok(()),
        }
    }

    /// The file's content, with the redundant fields that its format version requires.
    pub fn to_json(&self) -> Vec<u8> {
        let mut file = self.clone();
        let no_snapshot = (self.format_version < 3).then_some(NO_SNAPSHOT);
        file.current_snapshot_id = self.head_id(MAIN).map(|id| id.0).or(no_snapshot);
        if self.format_version == 1 {
            file.schema = Some(Arc::clone(self.current_schema()));
            file.partition_spec = Some(self.default_spec().fields.clone());
        }
        serde_json::to_vec(&file).expect("the metadata has only string keys")
    }

    pub fn current_schema(&self) -> &Arc<SchemaRecord> {
        self.schema_by_id(self.current_schema_id).expect("parsing and editing both leave a current schema")
    }

    pub fn schema_by_id(&self, id: Option<i32>) -> Option<&Arc<SchemaRecord>> {
        self.schemas.iter().find(|schema| Some(schema.schema_id) == id)
    }

    /// The schema that a snapshot was written with, or the current one if it does not say.
    pub fn schema_of(&self, snapshot: &SnapshotRecord) -> &Arc<SchemaRecord> {
        self.schema_by_id(snapshot.schema_id).unwrap_or_else(|| self.current_schema())
    }

    /// `preferred` and then every schema, newest first: where to look for a column that may have been dropped.
    pub fn schemas_from<'a>(&'a self, preferred: &'a Schema) -> impl Iterator<Item = &'a Schema> {
        std::iter::once(preferred).chain(self.schemas.iter().rev().filter_map(|record| record.schema().ok()))
    }

    /// The table at `version` under `schema`, in the terms of the model.
    pub fn describe(&self, version: Option<Version>, schema: &Schema) -> Metadata {
        let mut properties = self.properties.clone();
        properties.insert(FORMAT_VERSION.into(), self.format_version.to_string());
        let others = self.partition_specs.iter().filter(|spec| spec.spec_id != self.default_spec_id);
        let (reader_version, writer_version) = (self.format_version, self.format_version);
        Metadata {
            version,
            id: self.table_uuid.clone(),
            comment: properties.remove(COMMENT),
            schema: schema.clone(),
            last_field_id: self.last_column_id.max(schema.highest_id()),
            system_columns: if self.format_version >= 3 { lineage_columns(schema) } else { Vec::new() },
            spec: self.bind_spec(self.default_spec(), schema),
            other_specs: others.map(|spec| self.bind_spec(spec, schema)).collect(),
            sort_order: self.default_sort_order(),
            properties,
            protocol: Protocol { reader_version, writer_version, features: Vec::new() },
            modified_at: Some(self.last_updated_ms),
            ..Metadata::default()
        }
    }
}

/// Reads a JSON null as an absent key.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
