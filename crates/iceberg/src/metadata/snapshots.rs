//! Snapshots, the refs that name them, and the log of which was current.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anylake_table::{RefKind, Version};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{TableMetadata, Unknown};

/// The branch that holds the current snapshot.
pub(crate) const MAIN: &str = "main";

/// What a snapshot says about itself: its `operation`, and counts.
pub(crate) type Summary = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct SnapshotRecord {
    #[serde(default, skip_serializing_if = "is_zero")]
    pub sequence_number: i64,
    pub snapshot_id: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_snapshot_id: Option<Version>,
    pub timestamp_ms: i64,
    /// Left as text: summaries are most of a long-lived table's metadata, and a commit needs only one of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest_list: Option<String>,
    /// What version 1 may have in place of a manifest list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifests: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_id: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_rows: Option<i64>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl SnapshotRecord {
    pub fn summary(&self) -> Summary {
        let parsed = self.summary.as_ref().and_then(|raw| serde_json::from_str::<Unknown>(raw.get()).ok());
        let as_text = |value| if let Json::String(text) = value { text } else { value.to_string() };
        parsed.into_iter().flatten().map(|(key, value)| (key, as_text(value))).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct RefRecord {
    pub snapshot_id: Version,
    #[serde(rename = "type")]
    pub kind: RefType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_snapshots_to_keep: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_snapshot_age_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_ref_age_ms: Option<i64>,
    #[serde(flatten)]
    unknown: Unknown,
}

impl RefRecord {
    pub fn new(kind: RefType, snapshot_id: Version) -> Self {
        let (min_snapshots_to_keep, max_snapshot_age_ms, max_ref_age_ms) = (None, None, None);
        Self { snapshot_id, kind, min_snapshots_to_keep, max_snapshot_age_ms, max_ref_age_ms, unknown: Unknown::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RefType {
    #[serde(alias = "BRANCH")]
    Branch,
    #[serde(alias = "TAG")]
    Tag,
}

impl RefType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Branch => "branch",
            Self::Tag => "tag",
        }
    }
}

impl From<RefKind> for RefType {
    fn from(kind: RefKind) -> Self {
        match kind {
            RefKind::Branch => Self::Branch,
            RefKind::Tag => Self::Tag,
        }
    }
}

/// The moment at which a snapshot became the current one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct LogEntry {
    pub timestamp_ms: i64,
    pub snapshot_id: Version,
}

impl TableMetadata {
    pub fn snapshot(&self, id: Version) -> Option<&Arc<SnapshotRecord>> {
        self.snapshots.iter().rfind(|snapshot| snapshot.snapshot_id == id)
    }

    pub fn snapshots_by_id(&self) -> HashMap<Version, &SnapshotRecord> {
        self.snapshots.iter().map(|snapshot| (snapshot.snapshot_id, snapshot.as_ref())).collect()
    }

    /// The snapshot that a ref points at.
    pub fn head_id(&self, name: &str) -> Option<Version> {
        self.refs.get(name).map(|found| found.snapshot_id)
    }

    /// A snapshot and those before it, newest first, as far as they have not expired.
    pub fn ancestors(&self, id: Option<Version>) -> impl Iterator<Item = &SnapshotRecord> {
        // Taking each one out ends the walk even if the parents form a circle.
        let mut unseen = self.snapshots_by_id();
        let first = id.and_then(|id| unseen.remove(&id));
        std::iter::successors(first, move |child| unseen.remove(&child.parent_snapshot_id?))
    }

    /// Points a branch at a snapshot, at the time of this metadata.
    pub fn move_branch(&mut self, branch: &str, snapshot_id: Version) {
        if branch == MAIN && self.head_id(MAIN) != Some(snapshot_id) {
            self.snapshot_log.push(LogEntry { timestamp_ms: self.last_updated_ms, snapshot_id });
        }
        self.refs.entry(branch.into()).or_insert(RefRecord::new(RefType::Branch, snapshot_id)).snapshot_id =
            snapshot_id;
    }

    /// The log since the last entry whose snapshot is gone. An earlier entry would claim that snapshot's time.
    pub fn unbroken_log(&self) -> &[LogEntry] {
        let known: HashSet<_> = self.snapshots.iter().map(|snapshot| snapshot.snapshot_id).collect();
        self.snapshot_log.rsplit(|entry| !known.contains(&entry.snapshot_id)).next().unwrap_or_default()
    }
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}
