//! What timeline files hold, under the names of Hudi's Avro schemas.

use std::collections::BTreeMap;

use anylake_table::Version;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::container::{Record, array, map, optional, record, required, version};
use crate::config::Config;

/// Values by partition path, which is empty in a table without partitions.
pub(crate) type ByPartition<T> = BTreeMap<String, T>;

/// Reads null as the default.
fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// The outcome of a write.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct CommitMetadata {
    #[serde(deserialize_with = "nullable")]
    pub partition_to_write_stats: ByPartition<Vec<WriteStat>>,
    pub compacted: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    pub extra_metadata: BTreeMap<String, Option<String>>,
    pub operation_type: Option<String>,
    /// Only a replace commit has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_to_replace_file_ids: Option<ByPartition<Vec<String>>>,
}

impl CommitMetadata {
    pub const SCHEMA: &str = "schema";
    pub const INTERNAL_SCHEMA: &str = "latest_schema";
    pub const STATEMENT: &str = "anylake";

    pub fn extra(&self, key: &str) -> Option<&str> {
        self.extra_metadata.get(key)?.as_deref()
    }

    /// The Avro schema of the table. A write that had no rows in hand leaves it empty, or of the type null.
    pub fn table_schema(&self) -> Option<&str> {
        self.extra(Self::SCHEMA).filter(|schema| schema.contains("\"fields\""))
    }

    pub fn statement(&self) -> Statement {
        self.extra(Self::STATEMENT).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// Whether it only moved rows between files.
    pub fn is_table_service(&self) -> bool {
        matches!(self.operation_type.as_deref(), Some("COMPACT" | "LOG_COMPACT" | "CLUSTER"))
    }

    pub fn stats(&self) -> impl Iterator<Item = &WriteStat> {
        self.partition_to_write_stats.values().flatten()
    }

    /// The partition and id of each file group that it retired.
    pub fn replaced(&self) -> impl Iterator<Item = (&str, &str)> {
        let partitions = self.partition_to_replace_file_ids.iter().flatten();
        partitions.flat_map(|(partition, ids)| ids.iter().map(move |id| (partition.as_str(), id.as_str())))
    }
}

impl Record for CommitMetadata {
    fn schema(&self) -> Json {
        let texts = ["fileId", "path", "prevCommit", "partitionPath", "baseFile", "prevBaseFile"];
        let counts = ["numWrites", "numDeletes", "numUpdateWrites", "numInserts", "totalWriteErrors"];
        let sizes = ["totalWriteBytes", "fileSizeInBytes", "logOffset"];
        let stat = (texts.into_iter().map(|name| optional(name, "string")))
            .chain(counts.into_iter().chain(sizes).map(|name| optional(name, "long")))
            .chain([optional("logVersion", "int"), optional("logFiles", array("string"))]);
        let mut fields = vec![
            optional("partitionToWriteStats", map(array(record("HoodieWriteStat", stat)))),
            optional("compacted", "boolean"),
            optional("extraMetadata", map("string")),
            version(),
            optional("operationType", "string"),
        ];
        if self.partition_to_replace_file_ids.is_none() {
            return record("HoodieCommitMetadata", fields);
        }
        fields.push(optional("partitionToReplaceFileIds", map(array("string"))));
        record("HoodieReplaceCommitMetadata", fields)
    }
}

/// What a write did to one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct WriteStat {
    pub file_id: Option<String>,
    /// Relative to the table.
    pub path: Option<String>,
    /// The instant of the slice that it follows, or the text `null` in a new group.
    pub prev_commit: Option<String>,
    pub partition_path: Option<String>,
    pub num_writes: Option<i64>,
    pub num_inserts: Option<i64>,
    pub num_update_writes: Option<i64>,
    pub num_deletes: Option<i64>,
    pub total_write_bytes: Option<i64>,
    pub total_write_errors: Option<i64>,
    pub file_size_in_bytes: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prev_base_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_offset: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_files: Option<Vec<String>>,
}

/// What anylake adds to a write's `extraMetadata`, because Hudi has no words for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Statement {
    /// The version of this record, which is 1.
    pub version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicate: Option<String>,
    /// The version that it restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored: Option<Version>,
    /// The configuration before and after, if it gave the table another key or type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redefined: Option<(Config, Config)>,
}

/// The plan of a compaction.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CompactionPlan {
    #[serde(deserialize_with = "nullable")]
    pub operations: Vec<PlannedSlice>,
    pub version: Option<i32>,
}

/// A slice in the plan of a compaction, with bare file names, or of a clustering, with whole paths.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct PlannedSlice {
    pub base_instant_time: Option<String>,
    pub data_file_path: Option<String>,
    #[serde(deserialize_with = "nullable")]
    pub delta_file_paths: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    pub file_id: String,
    #[serde(deserialize_with = "nullable")]
    pub partition_path: String,
}

fn slice_fields() -> impl Iterator<Item = Json> {
    let names = ["dataFilePath", "fileId", "partitionPath"].map(|name| optional(name, "string"));
    names.into_iter().chain([optional("deltaFilePaths", array("string"))])
}

impl Record for CompactionPlan {
    fn schema(&self) -> Json {
        let operation =
            record("HoodieCompactionOperation", slice_fields().chain([optional("baseInstantTime", "string")]));
        record("HoodieCompactionPlan", [optional("operations", array(operation)), version()])
    }
}

/// The plan of a replace commit, which is blank unless it is a clustering.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct ReplacePlan {
    pub operation_type: Option<String>,
    pub clustering_plan: Option<ClusteringPlan>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct ClusteringPlan {
    #[serde(deserialize_with = "nullable")]
    pub input_groups: Vec<ClusteringGroup>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ClusteringGroup {
    #[serde(deserialize_with = "nullable")]
    pub slices: Vec<PlannedSlice>,
}

impl Record for ReplacePlan {
    fn schema(&self) -> Json {
        let group =
            record("HoodieClusteringGroup", [optional("slices", array(record("HoodieSliceInfo", slice_fields())))]);
        let plan = record("HoodieClusteringPlan", [optional("inputGroups", array(group))]);
        record(
            "HoodieRequestedReplaceMetadata",
            [optional("operationType", "string"), optional("clusteringPlan", plan)],
        )
    }
}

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
