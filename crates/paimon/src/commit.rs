//! A `snapshot-N` file, which records one commit.

use anylake_storage::Location;
use anylake_table::{Commit, CommitKind, Error, Result, Version, unsupported};
use serde::Deserialize;

const NEWEST_VERSION: i32 = 3;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CommitFile {
    version: Option<i32>,
    pub id: i64,
    pub schema_id: i64,
    base_manifest_list: String,
    base_manifest_list_size: Option<u64>,
    delta_manifest_list: String,
    delta_manifest_list_size: Option<u64>,
    pub index_manifest: Option<String>,
    commit_user: Option<String>,
    commit_identifier: Option<i64>,
    commit_kind: String,
    writer_version: Option<String>,
    pub time_millis: i64,
    total_record_count: Option<i64>,
    delta_record_count: Option<i64>,
    changelog_record_count: Option<i64>,
    watermark: Option<i64>,
}

impl CommitFile {
    pub fn parse(file: &Location, content: &[u8]) -> Result<Self> {
        let commit: Self = serde_json::from_slice(content).map_err(|error| Error::corrupt(file, error))?;
        if let Some(version) = commit.version.filter(|version| *version > NEWEST_VERSION) {
            unsupported!("{file} is in Paimon's snapshot version {version}; anylake reads up to {NEWEST_VERSION}");
        }
        Ok(commit)
    }

    /// The names and sizes of the lists that together hold all its manifests.
    pub fn manifest_lists(&self) -> [(&str, Option<u64>); 2] {
        [
            (&self.base_manifest_list, self.base_manifest_list_size),
            (&self.delta_manifest_list, self.delta_manifest_list_size),
        ]
    }

    pub fn describe(&self, file: &Location) -> Commit {
        let kind = match self.commit_kind.as_str() {
            "APPEND" => CommitKind::Append,
            "COMPACT" | "ANALYZE" => CommitKind::Replace,
            _ => CommitKind::Overwrite,
        };
        let known = |numbers: &[(&str, Option<i64>)]| {
            numbers.iter().filter_map(|(name, number)| Some((name.to_string(), (*number)?.to_string()))).collect()
        };
        Commit {
            parent: (self.id > 1).then(|| Version(self.id - 1)),
            parameters: known(&[
                ("schemaId", Some(self.schema_id)),
                ("commitIdentifier", self.commit_identifier),
                ("watermark", self.watermark.filter(|watermark| *watermark != i64::MIN)),
            ]),
            metrics: known(&[
                ("totalRecordCount", self.total_record_count),
                ("deltaRecordCount", self.delta_record_count),
                ("changelogRecordCount", self.changelog_record_count),
            ]),
            file: Some(file.to_string()),
            engine: self.writer_version.clone(),
            user_id: self.commit_user.clone(),
            ..Commit::new(Version(self.id), self.time_millis, kind, &self.commit_kind)
        }
    }
}
