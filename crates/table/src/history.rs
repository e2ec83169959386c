//! Versions, and the commits that made them.

use std::collections::BTreeMap;
use std::fmt;

use chrono::DateTime;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Table};

/// Delta's version, Iceberg's snapshot id or Hudi's instant. A greater version is not always a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version(pub i64);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a commit did to the rows, in Iceberg's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitKind {
    Append,
    Overwrite,
    Delete,
    /// It changed files or metadata, and no row.
    Replace,
}

impl CommitKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Append => "append",
            Self::Overwrite => "overwrite",
            Self::Delete => "delete",
            Self::Replace => "replace",
        }
    }
}

/// One entry of a table's history. It feeds `DESCRIBE HISTORY`, `history`, `snapshots` and `show_commits`.
#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub version: Version,
    /// The version that this one was made from.
    pub parent: Option<Version>,
    /// Milliseconds since 1970.
    pub timestamp: i64,
    pub kind: CommitKind,
    /// The format's own word, such as `WRITE`, `append` or `UPSERT`.
    pub operation: String,
    pub parameters: BTreeMap<String, String>,
    pub metrics: BTreeMap<String, String>,
    /// The file that records the version.
    pub file: Option<String>,
    pub engine: Option<String>,
    pub user_id: Option<String>,
    pub user_name: Option<String>,
    pub user_metadata: Option<String>,
    pub read_version: Option<Version>,
    pub isolation_level: Option<String>,
    pub is_blind_append: Option<bool>,
    /// Hudi's action and completion instant.
    pub action: Option<String>,
    pub completed: Option<String>,
    pub counts: WriteCounts,
}

impl Commit {
    /// A commit of which only the essentials are known.
    pub fn new(version: Version, timestamp: i64, kind: CommitKind, operation: impl Into<String>) -> Self {
        Self {
            version,
            parent: None,
            timestamp,
            kind,
            operation: operation.into(),
            parameters: BTreeMap::new(),
            metrics: BTreeMap::new(),
            file: None,
            engine: None,
            user_id: None,
            user_name: None,
            user_metadata: None,
            read_version: None,
            isolation_level: None,
            is_blind_append: None,
            action: None,
            completed: None,
            counts: WriteCounts::default(),
        }
    }
}

/// What a commit wrote, as far as it recorded that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteCounts {
    pub bytes: Option<u64>,
    pub files_added: Option<u64>,
    pub files_updated: Option<u64>,
    pub partitions: Option<u64>,
    pub rows: Option<u64>,
    pub rows_updated: Option<u64>,
}

/// The version that was current at `timestamp`, in milliseconds since 1970.
pub async fn version_at(table: &dyn Table, timestamp: i64) -> Result<Version> {
    let versions = table.versions().await?;
    if let Some((version, _)) = versions.iter().rfind(|(_, since)| *since <= timestamp) {
        return Ok(*version);
    }
    let text = |millis| DateTime::from_timestamp_millis(millis).map_or_else(|| format!("{millis}"), |t| t.to_string());
    let earliest = match versions.first() {
        Some((version, since)) => format!("its earliest is {version}, from {}", text(*since)),
        None => "it has none yet".to_string(),
    };
    Err(Error::NotFound(format!("{} has no version as old as {}; {earliest}", table.location(), text(timestamp))))
}

/// The error for a version that the table does not have, which names the nearest of those that it has.
/// `noun` is the format's word for one, such as "version (snapshot)".
pub fn missing_version(
    table: &anylake_storage::Location,
    noun: &str,
    wanted: Version,
    known: impl IntoIterator<Item = Version>,
) -> Error {
    let nearest = known.into_iter().unique().k_smallest_by_key(3, |version| version.0.abs_diff(wanted.0));
    let advice = match nearest.sorted_by_key(|version| version.0).join(", ") {
        none if none.is_empty() => "it has none yet".to_string(),
        nearest => format!("the nearest are {nearest}, and DESCRIBE HISTORY lists them all"),
    };
    Error::NotFound(format!("{table} has no {noun} {wanted}: it never existed or was cleaned away; {advice}"))
}
