//! The records of cleans, rollbacks and savepoints.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::ByPartition;
use crate::timeline::container::{Record, array, map, optional, record, required, version};

/// The plan of a clean.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct CleanPlan {
    pub earliest_instant_to_retain: Option<ActionInstant>,
    pub last_completed_commit_timestamp: String,
    pub policy: String,
    pub version: Option<i32>,
    #[serde(skip_deserializing)]
    pub file_paths_to_be_deleted_per_partition: ByPartition<Vec<CleanFile>>,
    #[serde(skip_deserializing)]
    pub partitions_to_be_deleted: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ActionInstant {
    pub timestamp: String,
    pub action: String,
    pub state: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CleanFile {
    pub file_path: String,
    pub is_bootstrap_base_file: bool,
}

impl Record for CleanPlan {
    fn schema(&self) -> Json {
        let instant =
            record("HoodieActionInstant", ["timestamp", "action", "state"].map(|name| required(name, "string")));
        let file = [optional("filePath", "string"), optional("isBootstrapBaseFile", "boolean")];
        let fields = [
            optional("earliestInstantToRetain", instant),
            required("lastCompletedCommitTimestamp", "string"),
            required("policy", "string"),
            version(),
            optional("filePathsToBeDeletedPerPartition", map(array(record("HoodieCleanFileInfo", file)))),
            optional("partitionsToBeDeleted", array("string")),
        ];
        record("HoodieCleanerPlan", fields)
    }
}

/// The outcome of a clean.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct CleanMetadata {
    pub start_clean_time: String,
    pub time_taken_in_millis: i64,
    pub total_files_deleted: usize,
    pub earliest_commit_to_retain: String,
    pub last_completed_commit_timestamp: String,
    pub version: Option<i32>,
    #[serde(skip_deserializing)]
    pub partition_metadata: ByPartition<Deletions>,
}

/// The files that a clean or a rollback deleted in one partition.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Deletions {
    pub partition_path: String,
    pub policy: String,
    pub delete_path_patterns: Vec<String>,
    pub success_delete_files: Vec<String>,
    pub failed_delete_files: Vec<String>,
    pub is_partition_deleted: bool,
}

fn deletion_fields() -> impl Iterator<Item = Json> {
    let lists = ["successDeleteFiles", "failedDeleteFiles"].map(|name| required(name, array("string")));
    lists.into_iter().chain([required("partitionPath", "string")])
}

impl Record for CleanMetadata {
    fn schema(&self) -> Json {
        let partition = deletion_fields().chain([
            required("policy", "string"),
            required("deletePathPatterns", array("string")),
            optional("isPartitionDeleted", "boolean"),
        ]);
        let fields = [
            required("startCleanTime", "string"),
            required("timeTakenInMillis", "long"),
            required("totalFilesDeleted", "int"),
            required("earliestCommitToRetain", "string"),
            required("lastCompletedCommitTimestamp", "string"),
            required("partitionMetadata", map(record("HoodieCleanPartitionMetadata", partition))),
            version(),
        ];
        record("HoodieCleanMetadata", fields)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InstantInfo {
    pub commit_time: String,
    pub action: String,
}

fn instant_info() -> Json {
    record("HoodieInstantInfo", [required("commitTime", "string"), required("action", "string")])
}

/// The plan of a rollback.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct RollbackPlan {
    pub instant_to_rollback: Option<InstantInfo>,
    #[serde(rename = "RollbackRequests", skip_deserializing)]
    pub requests: Vec<RollbackRequest>,
    pub version: Option<i32>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RollbackRequest {
    pub partition_path: String,
    pub file_id: String,
    pub latest_base_instant: String,
    pub files_to_be_deleted: Vec<String>,
    pub log_blocks_to_be_deleted: BTreeMap<String, i64>,
}

impl Record for RollbackPlan {
    fn schema(&self) -> Json {
        let request = [
            required("partitionPath", "string"),
            optional("fileId", "string"),
            optional("latestBaseInstant", "string"),
            required("filesToBeDeleted", array("string")),
            optional("logBlocksToBeDeleted", map("long")),
        ];
        let requests = optional("RollbackRequests", array(record("HoodieRollbackRequest", request)));
        record("HoodieRollbackPlan", [optional("instantToRollback", instant_info()), requests, version()])
    }
}

/// The outcome of a rollback.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RollbackMetadata {
    pub start_rollback_time: String,
    pub time_taken_in_millis: i64,
    pub total_files_deleted: usize,
    pub commits_rollback: Vec<String>,
    pub partition_metadata: ByPartition<Deletions>,
    pub instants_rollback: Vec<InstantInfo>,
    pub version: i32,
}

impl Record for RollbackMetadata {
    fn schema(&self) -> Json {
        let fields = [
            required("startRollbackTime", "string"),
            required("timeTakenInMillis", "long"),
            required("totalFilesDeleted", "int"),
            required("commitsRollback", array("string")),
            required("partitionMetadata", map(record("HoodieRollbackPartitionMetadata", deletion_fields()))),
            version(),
            required("instantsRollback", array(instant_info())),
        ];
        record("HoodieRollbackMetadata", fields)
    }
}

/// A savepoint, with the files that Spark's cleaner must keep for it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavepointMetadata {
    pub savepointed_by: String,
    pub savepointed_at: i64,
    pub comments: String,
    pub partition_metadata: ByPartition<SavepointFiles>,
    pub version: i32,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavepointFiles {
    pub partition_path: String,
    pub savepoint_data_file: Vec<String>,
}

impl Record for SavepointMetadata {
    fn schema(&self) -> Json {
        let partition = [required("partitionPath", "string"), required("savepointDataFile", array("string"))];
        let fields = [
            required("savepointedBy", "string"),
            required("savepointedAt", "long"),
            required("comments", "string"),
            required("partitionMetadata", map(record("HoodieSavepointPartitionMetadata", partition))),
            version(),
        ];
        record("HoodieSavepointMetadata", fields)
    }
}
