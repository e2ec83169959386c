//! Describes a commit in the words that Spark uses for it.

use anylake_table::{Change, Edit, FieldChange, Intent, Operation, Purpose, RowCounts, Schema};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::file_actions::FileActions;
use crate::definition::Definition;
use crate::log::FileAction;
use crate::snapshot::DeltaSnapshot;

/// What a `commitInfo` is made from.
pub struct Summary<'a> {
    pub intent: &'a Intent,
    pub base: Option<&'a DeltaSnapshot>,
    pub definition: &'a Definition,
    pub change: &'a Change,
    pub files: &'a FileActions,
    /// For a restore: the number and the bytes of the files that the table then has.
    pub restored_size: Option<(u64, u64)>,
    pub elapsed_millis: i64,
}

type Metrics = Vec<(&'static str, u64)>;

impl Summary<'_> {
    /// The keys that are particular to the operation.
    pub fn to_json(&self) -> Json {
        let operation = &self.intent.operation;
        let (name, parameters) = self.operation();
        let metrics = self.metrics().into_iter().map(|(key, value)| (key, value.to_string()));
        let moves_rows = matches!(operation, Operation::Optimize { .. });
        let mut info = json!({
            "operation": name,
            "operationParameters": parameters,
            "isolationLevel": if moves_rows { "SnapshotIsolation" } else { "Serializable" },
            "isBlindAppend": self.change.is_blind_append() && *operation != Operation::Restore,
            "operationMetrics": metrics.collect::<Json>(),
        });
        if !self.definition.model.system_columns.is_empty() {
            info["tags"] = json!({"delta.rowTracking.preserved": "true"});
        }
        info
    }

    /// Lists are JSON inside a string.
    fn operation(&self) -> (String, Json) {
        let model = &self.definition.model;
        let partition_by = json!(self.definition.action.partition_columns).to_string();
        let cluster_by = json!(model.clustering.iter().map(|id| model.schema.name_of(*id)).collect_vec()).to_string();
        let predicate = json!(self.intent.condition.as_slice()).to_string();
        let (name, parameters) = match &self.intent.operation {
            Operation::Create { .. } if let Some(loan) = self.intent.loan() => {
                let lender = loan.source.metadata();
                match loan.purpose {
                    Purpose::Convert => (
                        "CONVERT",
                        json!({"numFiles": self.files.adds.len().to_string(), "partitionedBy": partition_by}),
                    ),
                    _ => ("CLONE", json!({"source": loan.lender, "sourceVersion": lender.version})),
                }
            }
            Operation::Create { as_select } => {
                let verb = if self.base.is_some() { "CREATE OR REPLACE" } else { "CREATE" };
                let parameters = json!({
                    "partitionBy": partition_by,
                    "clusterBy": cluster_by,
                    "description": model.comment,
                    "isManaged": "false",
                    "properties": json!(model.properties).to_string(),
                });
                return (format!("{verb} TABLE{}", if *as_select { " AS SELECT" } else { "" }), parameters);
            }
            Operation::Append | Operation::Upsert => ("WRITE", json!({"mode": "Append", "partitionBy": partition_by})),
            Operation::Overwrite { .. } => {
                let mut parameters = json!({"mode": "Overwrite", "partitionBy": partition_by});
                if let Some(condition) = &self.intent.condition {
                    parameters["predicate"] = condition.as_str().into();
                }
                ("WRITE", parameters)
            }
            Operation::Truncate => ("TRUNCATE", json!({})),
            Operation::Update => ("UPDATE", json!({"predicate": predicate})),
            Operation::Delete => ("DELETE", json!({"predicate": predicate})),
            Operation::Merge => ("MERGE", json!({"predicate": predicate})),
            Operation::Optimize { zorder } => {
                let zorder = json!(zorder).to_string();
                (
                    "OPTIMIZE",
                    json!({"predicate": predicate, "zOrderBy": zorder, "clusterBy": cluster_by, "auto": false}),
                )
            }
            Operation::CompactLogs | Operation::RewriteDeletes => ("REORG", json!({"predicate": predicate})),
            Operation::Restore | Operation::Alter => {
                self.intent.edits.last().map_or(("ALTER TABLE", json!({})), |edit| self.edit(edit))
            }
        };
        (name.to_string(), parameters)
    }

    fn edit(&self, edit: &Edit) -> (&'static str, Json) {
        let old = self.base.map(|base| &base.definition.model);
        match edit {
            Edit::Restore { to, .. } => ("RESTORE", json!({"version": to.metadata().version, "timestamp": null})),
            Edit::SetProperties(properties) => {
                ("SET TBLPROPERTIES", json!({"properties": json!(properties).to_string()}))
            }
            Edit::UnsetProperties(keys) => {
                ("UNSET TBLPROPERTIES", json!({"properties": json!(keys).to_string(), "ifExists": "true"}))
            }
            Edit::AddCheck(check) => ("ADD CONSTRAINT", json!({"name": check.name, "expr": check.sql})),
            Edit::DropCheck(name) => ("DROP CONSTRAINT", json!({"name": name, "existed": "true"})),
            Edit::Clustering(_) => {
                let [old, new] = [old, Some(&self.definition.model)].map(|model| {
                    model.map(|model| model.clustering.iter().map(|id| model.schema.name_of(*id)).join(","))
                });
                ("CLUSTER BY", json!({"oldClusteringColumns": old, "newClusteringColumns": new}))
            }
            Edit::Schema(new) if let Some(old) = old => schema_change(&old.schema, new),
            _ => ("ALTER TABLE", json!({})),
        }
    }

    fn metrics(&self) -> Metrics {
        let Self { change, files, .. } = self;
        let bytes = |files: &[FileAction<'_>]| files.iter().filter_map(|file| file.size).sum::<u64>();
        let with_vector =
            |files: &[FileAction<'_>]| files.iter().filter(|file| file.deletion_vector.is_some()).count() as u64;
        let RowCounts { inserted, updated, deleted, copied } = change.rows;
        let new = || change.added.iter().chain(change.borrowed.iter().map(|borrowed| &borrowed.file));
        let (added, added_bytes) = (new().count() as u64, new().map(|file| file.size).sum());
        let added_rows = new().map(|file| file.rows).sum();
        let (removed, removed_bytes) = (change.removed.len() as u64, change.removed.iter().map(|file| file.size).sum());
        let (vectors_added, vectors_removed) = (with_vector(&files.adds), with_vector(&files.removes));
        let time = ("executionTimeMs", self.elapsed_millis.max(0) as u64);
        let moved = [
            ("numAddedFiles", added),
            ("numAddedBytes", added_bytes),
            ("numRemovedFiles", removed),
            ("numRemovedBytes", removed_bytes),
            ("numDeletionVectorsRemoved", vectors_removed),
        ];
        let changed = [
            ("numCopiedRows", copied),
            ("numAddedChangeFiles", files.change_files.len() as u64),
            ("numDeletionVectorsAdded", vectors_added),
            time,
        ];
        match self.intent.operation {
            Operation::Create { as_select: false } | Operation::Alter => Vec::new(),
            Operation::Create { .. } | Operation::Append | Operation::Upsert | Operation::Overwrite { .. } => {
                vec![("numFiles", added), ("numOutputRows", added_rows), ("numOutputBytes", added_bytes)]
            }
            Operation::Truncate => vec![("numRemovedFiles", removed), time],
            Operation::Update => [&moved[..], &changed, &[("numUpdatedRows", updated)]].concat(),
            Operation::Delete => [&moved[..], &changed, &[("numDeletedRows", deleted)]].concat(),
            Operation::Merge => vec![
                ("numTargetRowsInserted", inserted),
                ("numTargetRowsUpdated", updated),
                ("numTargetRowsDeleted", deleted),
                ("numTargetRowsCopied", copied),
                ("numOutputRows", added_rows),
                ("numTargetFilesAdded", added),
                ("numTargetBytesAdded", added_bytes),
                ("numTargetFilesRemoved", removed),
                ("numTargetBytesRemoved", removed_bytes),
                ("numTargetChangeFilesAdded", files.change_files.len() as u64),
                ("numTargetDeletionVectorsAdded", vectors_added),
                ("numTargetDeletionVectorsRemoved", vectors_removed),
                time,
            ],
            Operation::Optimize { .. } | Operation::CompactLogs | Operation::RewriteDeletes => {
                moved.into_iter().chain(size_quartiles(change)).collect()
            }
            Operation::Restore => {
                let (files_after, bytes_after) = self.restored_size.unwrap_or_default();
                vec![
                    ("numRestoredFiles", files.adds.len() as u64),
                    ("restoredFilesSize", bytes(&files.adds)),
                    ("numRemovedFiles", removed),
                    ("removedFilesSize", removed_bytes),
                    ("numOfFilesAfterRestore", files_after),
                    ("tableSizeAfterRestore", bytes_after),
                ]
            }
        }
    }
}

fn size_quartiles(change: &Change) -> Metrics {
    let sizes = change.added.iter().map(|file| file.size).sorted().collect_vec();
    let names = ["minFileSize", "p25FileSize", "p50FileSize", "p75FileSize", "maxFileSize"];
    let quartile = |(index, name): (usize, _)| Some((name, *sizes.get(sizes.len() * index / 4).or(sizes.last())?));
    names.into_iter().enumerate().filter_map(quartile).collect()
}

fn schema_change(old: &Schema, new: &Schema) -> (&'static str, Json) {
    let changes = old.changes_to(new);
    let described = changes.iter().map(|change| match change {
        FieldChange::Dropped(field) => old.name_of(field.id).into(),
        FieldChange::Added(field)
        | FieldChange::Renamed { new: field, .. }
        | FieldChange::Retyped { new: field, .. } => {
            json!({"column": {"name": new.name_of(field.id), "type": field.ty.to_string(), "nullable": field.nullable}})
        }
    });
    let columns = json!({"columns": described.collect::<Json>().to_string()});
    match changes.first() {
        Some(FieldChange::Added(_)) => ("ADD COLUMNS", columns),
        Some(FieldChange::Dropped(_)) => ("DROP COLUMNS", columns),
        Some(FieldChange::Renamed { old: field, .. }) => {
            ("RENAME COLUMN", json!({"oldColumnPath": old.name_of(field.id), "newColumnPath": new.name_of(field.id)}))
        }
        Some(FieldChange::Retyped { .. }) | None => ("CHANGE COLUMN", columns),
    }
}
