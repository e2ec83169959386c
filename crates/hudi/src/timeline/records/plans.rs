//! The plans of compactions and clusterings.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::nullable;
use crate::timeline::container::{Record, array, optional, record, version};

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
