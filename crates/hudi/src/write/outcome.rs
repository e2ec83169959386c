//! A change, in the words of the timeline.

use std::collections::{HashMap, HashSet};

use anylake_storage::Location;
use anylake_table::{Change, DataFile, Edit, Intent, Operation, Result, RowCounts, invalid, unsupported};
use bytes::Bytes;

use super::layout::slice_of;
use crate::config::Config;
use crate::file_name::FileName;
use crate::slices::Slice;
use crate::table::HudiTable;
use crate::timeline::container::Record;
use crate::timeline::records::{
    ClusteringGroup, ClusteringPlan, CommitMetadata, CompactionPlan, PlannedSlice, ReplacePlan, WriteStat,
};
use crate::timeline::{Action, Timeline};

/// What a statement is to Hudi.
#[derive(Clone, Debug)]
pub(crate) struct WriteKind {
    pub operation: Operation,
    pub action: Action,
    /// One of Java's `WriteOperationType`.
    operation_type: &'static str,
}

impl WriteKind {
    pub fn of(intent: &Intent, config: &Config) -> Result<Self> {
        let write = if config.is_merge_on_read() { Action::DeltaCommit } else { Action::Commit };
        let replaces = intent.edits.iter().any(|edit| matches!(edit, Edit::Replace(_)));
        let (action, operation_type) = match intent.operation {
            _ if replaces => (Action::ReplaceCommit, "INSERT_OVERWRITE_TABLE"),
            Operation::Create { .. } | Operation::Append => (write, "INSERT"),
            Operation::Upsert | Operation::Update | Operation::Merge => (write, "UPSERT"),
            Operation::Delete => (write, "DELETE"),
            Operation::Overwrite { whole_table: true } | Operation::Truncate => {
                (Action::ReplaceCommit, "INSERT_OVERWRITE_TABLE")
            }
            Operation::Overwrite { .. } | Operation::Restore => (Action::ReplaceCommit, "INSERT_OVERWRITE"),
            Operation::Optimize { .. } => (Action::ReplaceCommit, "CLUSTER"),
            Operation::CompactLogs => (Action::Commit, "COMPACT"),
            Operation::Alter => (write, "ALTER_SCHEMA"),
            Operation::RewriteDeletes => unsupported!("Hudi tables have no position deletes to rewrite; use OPTIMIZE"),
        };
        Ok(Self { operation: intent.operation.clone(), action, operation_type })
    }

    /// The record of a write of this kind that touches no file.
    pub fn blank(&self) -> CommitMetadata {
        CommitMetadata {
            operation_type: Some(self.operation_type.into()),
            compacted: Some(self.operation == Operation::CompactLogs),
            partition_to_replace_file_ids: (self.action == Action::ReplaceCommit).then(Default::default),
            ..CommitMetadata::default()
        }
    }

    /// The record of what a change does to files.
    pub fn record(&self, table: &HudiTable, change: &Change) -> Result<CommitMetadata> {
        let mut record = self.blank();
        let mut removed: HashMap<&Location, &DataFile> = change.removed.iter().map(|f| (&f.location, f)).collect();
        let mut stats = Vec::new();
        for file in &change.added {
            let mut stat = write_stat(table, &file.location, file.size, file.rows);
            match file.succeeds.as_ref().and_then(|(old, counts)| Some((removed.remove(old)?, counts))) {
                Some((old, counts)) => stat.prev_base_file = follow(&mut stat, slice_of(old)?, counts),
                None => stat.num_inserts = stat.num_writes,
            }
            stats.push(stat);
        }
        for (file, log) in &change.logs {
            let mut stat = write_stat(table, &log.location, log.size, log.rows.updated);
            stat.base_file = follow(&mut stat, slice_of(file)?, &log.rows).or(Some(String::new()));
            stat.log_version = FileName::parse(log.location.name()).and_then(|name| name.log_version());
            (stat.log_offset, stat.log_files) = (Some(0), Some(vec![log.location.name().into()]));
            stats.push(stat);
        }
        for stat in stats {
            record
                .partition_to_write_stats
                .entry(stat.partition_path.clone().unwrap_or_default())
                .or_default()
                .push(stat);
        }
        for file in removed.into_values() {
            let (partition, file_id) = slice_of(file)?.group.clone();
            let Some(replaced) = &mut record.partition_to_replace_file_ids else {
                invalid!("{} would be removed without a successor, which only a replace commit can do", file.location)
            };
            replaced.entry(partition).or_default().push(file_id);
        }
        if !change.restored.is_empty() || !change.deletes.is_empty() {
            unsupported!("a Hudi table can neither make old files live again nor delete rows by position");
        }
        Ok(record)
    }

    /// For a compaction or clustering: the action under which Spark plans it, and that plan.
    pub fn plan(&self, change: &Change, config: &Config) -> Result<Option<(Action, Bytes)>> {
        let slices = |path: fn(&Location) -> String| {
            change.removed.iter().map(|file| Ok(planned(slice_of(file)?, path))).collect::<Result<Vec<_>>>()
        };
        Ok(match self.operation {
            Operation::CompactLogs => {
                let plan = CompactionPlan { operations: slices(|file| file.name().into())?, version: Some(2) };
                Some((Action::Compaction, plan.to_avro()?))
            }
            Operation::Optimize { .. } => {
                let input_groups = vec![ClusteringGroup { slices: slices(Location::to_string)? }];
                let (operation_type, clustering_plan) = (Some("CLUSTER".into()), Some(ClusteringPlan { input_groups }));
                let action = if config.has_completion_times() { Action::Clustering } else { Action::ReplaceCommit };
                Some((action, ReplacePlan { operation_type, clustering_plan }.to_avro()?))
            }
            _ => None,
        })
    }

    /// Rows that are only moved must stay in their folders, or Spark would no longer find their keys.
    pub fn check_folders(&self, record: &CommitMetadata, change: &Change) -> Result<()> {
        let sources: HashSet<&str> = record.replaced().map(|(partition, _)| partition).collect();
        let strayed = record.partition_to_write_stats.keys().find(|folder| !sources.contains(folder.as_str()));
        match strayed {
            Some(folder) if record.is_table_service() && !sources.is_empty() && !change.added.is_empty() => {
                unsupported!(
                    "optimizing would move rows to the folder '{folder}': the table's folders do not match its rows"
                )
            }
            _ => Ok(()),
        }
    }
}

/// Table version 6 keeps these records as JSON.
pub(crate) fn encode(record: &CommitMetadata, timeline: &Timeline) -> Result<Bytes> {
    if timeline.config.has_completion_times() {
        record.to_avro()
    } else {
        Ok(serde_json::json!(record).to_string().into())
    }
}

fn write_stat(table: &HudiTable, file: &Location, size: u64, rows: u64) -> WriteStat {
    WriteStat {
        file_id: FileName::parse(file.name()).map(|name| name.file_id),
        path: file.relative_to(&table.location).map(str::to_string),
        prev_commit: Some("null".into()),
        partition_path: Some(table.partition_of(file).into()),
        num_writes: Some(rows as i64),
        num_inserts: Some(0),
        num_update_writes: Some(0),
        num_deletes: Some(0),
        total_write_bytes: Some(size as i64),
        total_write_errors: Some(0),
        file_size_in_bytes: Some(size as i64),
        ..WriteStat::default()
    }
}

/// Notes that a file continues `slice`, and gives the name of that slice's base file.
fn follow(stat: &mut WriteStat, slice: &Slice, counts: &RowCounts) -> Option<String> {
    stat.prev_commit = slice.files().next().map(|file| file.name.instant.to_string());
    stat.num_inserts = Some(counts.inserted as i64);
    stat.num_update_writes = Some(counts.updated as i64);
    stat.num_deletes = Some(counts.deleted as i64);
    slice.base.as_ref().map(|base| base.location.name().into())
}

fn planned(slice: &Slice, path: fn(&Location) -> String) -> PlannedSlice {
    PlannedSlice {
        base_instant_time: slice.files().next().map(|file| file.name.instant.to_string()),
        data_file_path: slice.base.as_ref().map(|base| path(&base.location)),
        delta_file_paths: slice.logs.iter().map(|log| path(&log.location)).collect(),
        partition_path: slice.group.0.clone(),
        file_id: slice.group.1.clone(),
    }
}
