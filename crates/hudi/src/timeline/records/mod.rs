//! What timeline files hold, under the names of Hudi's Avro schemas.

mod plans;
mod services;
mod writes;

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

pub(crate) use self::plans::{ClusteringGroup, ClusteringPlan, CompactionPlan, PlannedSlice, ReplacePlan};
pub(crate) use self::services::{
    ActionInstant, CleanFile, CleanMetadata, CleanPlan, Deletions, InstantInfo, RollbackMetadata, RollbackPlan,
    RollbackRequest, SavepointFiles, SavepointMetadata,
};
pub(crate) use self::writes::{CommitMetadata, Statement, WriteStat};

/// Values by partition path, which is empty in a table without partitions.
pub(crate) type ByPartition<T> = BTreeMap<String, T>;

/// Reads null as the default.
fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
