//! The metadata tables, with the columns that Spark gives them.

mod columns;
mod files;
mod manifests;

use std::collections::HashSet;

use anylake_table::{Result, Type, Version};
use arrow::array::RecordBatch;
use itertools::Itertools;

use self::columns::{Columns, int, text};
use crate::manifest::{Entry, ManifestFile};
use crate::metadata::{PreviousFile, RefRecord};
use crate::snapshot::IcebergSnapshot;
use crate::state::State;

/// The metadata table of this name, if Iceberg has one of its own. Those that begin with `all_` cover every snapshot.
pub(crate) async fn metadata_table(snapshot: &IcebergSnapshot, name: &str) -> Result<Option<RecordBatch>> {
    let name = name.to_ascii_lowercase();
    let (kind, all) = name.strip_prefix("all_").map_or((&*name, false), |kind| (kind, true));
    let table = match (kind, all) {
        ("refs", false) => refs(&snapshot.state),
        ("metadata_log_entries", false) => metadata_log(&snapshot.state),
        ("manifests", _) => manifests::table(snapshot, &listed(snapshot, all).await?, all),
        ("entries", _) => files::entries(snapshot, &entries(snapshot, all, |_| true).await?),
        ("files", _) => files::files(snapshot, entries(snapshot, all, |_| true).await?),
        ("data_files", _) => files::files(snapshot, entries(snapshot, all, |manifest| !manifest.holds_deletes).await?),
        ("delete_files", _) => files::files(snapshot, entries(snapshot, all, |manifest| manifest.holds_deletes).await?),
        _ => return Ok(None),
    };
    table.map(Some)
}

/// The manifests of this snapshot or of all, each with the snapshot that lists it.
async fn listed(snapshot: &IcebergSnapshot, all: bool) -> Result<Vec<(Version, ManifestFile)>> {
    let mut listed = Vec::new();
    for record in if all { &snapshot.state.metadata.snapshots[..] } else { snapshot.record.as_slice() } {
        let manifests = snapshot.state.read_manifest_list(record).await?;
        listed.extend(manifests.into_iter().map(|manifest| (record.snapshot_id, manifest)));
    }
    Ok(listed)
}

/// A metadata table is one batch, so all its entries are held at once.
async fn entries(snapshot: &IcebergSnapshot, all: bool, wanted: fn(&ManifestFile) -> bool) -> Result<Vec<Entry>> {
    let (mut seen, mut entries) = (HashSet::new(), Vec::new());
    for (_, manifest) in listed(snapshot, all).await? {
        if wanted(&manifest) && seen.insert(manifest.path.clone()) {
            entries.extend(snapshot.state.read_manifest(&manifest).await?);
        }
    }
    Ok(entries)
}

fn refs(state: &State) -> Result<RecordBatch> {
    let mut table = Columns::<(&String, &RefRecord)>::new();
    table.add("name", Type::String, |(name, _)| text(name));
    table.add("type", Type::String, |(_, found)| text(&found.kind.name().to_uppercase()));
    table.add("snapshot_id", Type::Long, |(_, found)| int(found.snapshot_id.0));
    table.add("max_reference_age_in_ms", Type::Long, |(_, found)| int(found.max_ref_age_ms?));
    table.add("min_snapshots_to_keep", Type::Int, |(_, found)| int(found.min_snapshots_to_keep?));
    table.add("max_snapshot_age_in_ms", Type::Long, |(_, found)| int(found.max_snapshot_age_ms?));
    table.batch(&state.metadata.refs.iter().collect_vec())
}

fn metadata_log(state: &State) -> Result<RecordBatch> {
    let metadata = &state.metadata;
    let current = state.file.iter().map(|file| PreviousFile {
        timestamp_ms: metadata.last_updated_ms,
        metadata_file: state.paths.record(&file.location),
    });
    let log = metadata.unbroken_log();
    let latest = |file: &PreviousFile| {
        metadata.snapshot(log.iter().rfind(|entry| entry.timestamp_ms <= file.timestamp_ms)?.snapshot_id)
    };
    let mut table = Columns::<PreviousFile>::new();
    table.add("timestamp", Type::TIMESTAMP, |file| int(file.timestamp_ms.checked_mul(1000)?));
    table.add("file", Type::String, |file| text(&file.metadata_file));
    table.add("latest_snapshot_id", Type::Long, |file| int(latest(file)?.snapshot_id.0));
    table.add("latest_schema_id", Type::Int, |file| int(latest(file)?.schema_id?));
    table.add("latest_sequence_number", Type::Long, |file| int(latest(file)?.sequence_number));
    table.batch(&metadata.metadata_log.iter().cloned().chain(current).collect_vec())
}
