//! The actions, under the protocol's names. The same types are read from JSON and from checkpoints.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;
use std::ops::Deref;

use anylake_table::Properties;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json};

use crate::protocol::Protocol;
use crate::vector::Descriptor;

/// One line of a commit, or one row of a checkpoint, to be written.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    CommitInfo(Json),
    Protocol(Protocol),
    MetaData(MetadataAction),
    DomainMetadata(Domain),
    Txn(AppTransaction),
    CheckpointMetadata(Json),
    Add(FileAction<'static>),
    Remove(FileAction<'static>),
    Cdc(FileAction<'static>),
}

/// A line or row, as far as it is about a file.
#[derive(Debug, Deserialize)]
pub struct FileLine<'a> {
    #[serde(borrow)]
    pub add: Option<FileAction<'a>>,
    #[serde(borrow)]
    pub remove: Option<FileAction<'a>>,
    #[serde(borrow)]
    pub cdc: Option<FileAction<'a>>,
}

/// A line or row, as far as it is about the whole table.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TableLine {
    pub protocol: Option<Protocol>,
    pub meta_data: Option<MetadataAction>,
    pub domain_metadata: Option<Domain>,
    pub txn: Option<AppTransaction>,
    pub sidecar: Option<Sidecar>,
    pub commit_info: Option<Json>,
}

impl TableLine {
    /// The columns of a checkpoint that it is read from.
    pub const COLUMNS: [&str; 5] = ["protocol", "metaData", "domainMetadata", "txn", "sidecar"];
}

/// Writers put whatever they like in a `commitInfo`, so no key has a type that can be relied on.
pub type CommitInfo = Map<String, Json>;

/// An `add`, a `remove` or a `cdc`. Each uses some of the fields.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileAction<'a> {
    #[serde(borrow)]
    pub path: Text<'a>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub partition_values: Option<TextMap<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modification_time: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<i64>,
    #[serde(default, deserialize_with = "or_default")]
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_file_metadata: Option<bool>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub stats: Option<Text<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub tags: Option<TextMap<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Box<Descriptor>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering_provider: Option<String>,
}

impl FileAction<'_> {
    pub fn into_owned(self) -> FileAction<'static> {
        let own = |map: TextMap<'_>| -> TextMap<'static> {
            map.into_iter().map(|(key, value)| (key.into_owned(), value.map(Text::into_owned))).collect()
        };
        FileAction {
            path: self.path.into_owned(),
            partition_values: self.partition_values.map(own),
            size: self.size,
            modification_time: self.modification_time,
            deletion_timestamp: self.deletion_timestamp,
            data_change: self.data_change,
            extended_file_metadata: self.extended_file_metadata,
            stats: self.stats.map(Text::into_owned),
            tags: self.tags.map(own),
            deletion_vector: self.deletion_vector,
            base_row_id: self.base_row_id,
            default_row_commit_version: self.default_row_commit_version,
            clustering_provider: self.clustering_provider,
        }
    }

    /// The `remove` that cancels this `add`: it has the very same path and vector, or it would cancel nothing.
    pub fn removal(&self, timestamp: i64, data_change: bool) -> Self {
        Self {
            deletion_timestamp: Some(timestamp),
            data_change,
            extended_file_metadata: Some(true),
            modification_time: None,
            clustering_provider: None,
            ..self.clone()
        }
    }
}

/// A string that borrows from the log unless it has escapes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub type TextMap<'a> = BTreeMap<Text<'a>, Option<Text<'a>>>;

impl Text<'_> {
    fn into_owned(self) -> Text<'static> {
        self.0.into_owned().into()
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetadataAction {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub format: DataFormat,
    #[serde(default, deserialize_with = "or_default")]
    pub schema_string: String,
    #[serde(default, deserialize_with = "or_default")]
    pub partition_columns: Vec<String>,
    #[serde(default, deserialize_with = "without_nulls")]
    pub configuration: Properties,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct DataFormat {
    pub provider: String,
    #[serde(default, deserialize_with = "without_nulls")]
    options: Properties,
}

impl Default for DataFormat {
    fn default() -> Self {
        Self { provider: "parquet".into(), options: Properties::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Domain {
    pub domain: String,
    #[serde(default, deserialize_with = "or_default")]
    pub configuration: String,
    #[serde(default, deserialize_with = "or_default")]
    pub removed: bool,
}

impl Domain {
    pub fn new(domain: &str, configuration: &Json) -> Self {
        Self { domain: domain.into(), configuration: configuration.to_string(), removed: false }
    }
}

/// How far a streaming writer has come. Losing it would make that writer repeat itself.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AppTransaction {
    pub app_id: String,
    pub version: i64,
    pub last_updated: Option<i64>,
}

#[derive(Debug, Deserialize)]
pub struct Sidecar {
    pub path: String,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn without_nulls<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Properties, D::Error> {
    let entries: BTreeMap<String, Option<String>> = or_default(deserializer)?;
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}
