//! Savepoints: versions that cleaning spares, and to which a table can be rolled back. The callers hold the lock.

use anylake_table::{Error, Result, Version, invalid};
use bytes::Bytes;

use super::{metadata_table, rollback};
use crate::lock::TableLock;
use crate::slices::Ledger;
use crate::timeline::archive::Detail;
use crate::timeline::container::Record;
use crate::timeline::records::{ByPartition, SavepointFiles, SavepointMetadata};
use crate::timeline::{Action, Entry, State, Timeline, pending_name};
use crate::write::heartbeat::Liveness;

pub(super) async fn create(timeline: Timeline, version: Version, user: &str, comment: &str) -> Result<()> {
    let (timeline, place) = timeline.locate(version).await?;
    let (table, write) = (&timeline.table, &timeline.writes[place]);
    if write.archived.is_some() {
        invalid!("{version} has been archived, and only an instant of the active timeline can have a savepoint");
    }
    if timeline.savepoint(&write.time).is_some_and(|savepoint| !savepoint.is_pending()) {
        return Err(Error::AlreadyExists(format!("{version} already has a savepoint")));
    }
    let mut partition_metadata = ByPartition::<SavepointFiles>::new();
    for slice in Ledger::load(&timeline, place + 1).await?.view(&|_| true).await?.slices {
        slice.check_present()?;
        let partition = partition_metadata.entry(slice.group.0.clone()).or_default();
        partition.savepoint_data_file.extend(slice.files().map(|file| file.location.name().to_string()));
        partition.partition_path = slice.group.0;
    }
    let (savepointed_by, comments, savepointed_at) = (user.into(), comment.into(), table.environment.now());
    let savepoint = SavepointMetadata { savepointed_by, savepointed_at, comments, partition_metadata, version: 1 };
    let inflight = timeline.folder().join(&pending_name(&write.time, Action::Savepoint, State::Inflight));
    table.storage().put(&inflight, Bytes::new()).await?;
    timeline.complete(&write.time, Action::Savepoint, savepoint.to_avro()?).await
}

fn find(timeline: &Timeline, version: Version) -> Result<&Entry> {
    let missing =
        || Error::NotFound(format!("{} has no savepoint at {version}; see show_savepoints", timeline.table.location));
    timeline.actions(Action::Savepoint).find(|savepoint| savepoint.time.version() == version).ok_or_else(missing)
}

pub(super) async fn delete(timeline: Timeline, version: Version) -> Result<()> {
    super::remove(&timeline.table, find(&timeline, version)?.files.iter().rev()).await
}

/// Rolls back every later write, newest first, so that stopping half way leaves a version that the table once had.
pub(super) async fn roll_back_to(mut timeline: Timeline, lock: &TableLock, version: Version) -> Result<()> {
    let time = find(&timeline, version)?.time.clone();
    let Some(place) = timeline.position(version) else { invalid!("the write of savepoint {version} is gone") };
    if let Some(later) = timeline.writes[place + 1..].iter().find(|write| timeline.savepoint(&write.time).is_some()) {
        invalid!("{} is later and has a savepoint too; delete that first", later.time);
    }
    if timeline.clone().with_archive(Detail::Times).await?.writes.iter().any(|w| w.time > time && w.archived.is_some())
    {
        invalid!("writes after {version} have been archived, so they cannot be rolled back; use RESTORE instead");
    }
    if rollback::pending_writes(&timeline).await?.iter().any(|(_, liveness)| *liveness == Liveness::Alive) {
        return Err(Error::Conflict("it is writing to the table".into()));
    }
    rollback::check_no_later_plan(&timeline, &timeline.writes[place])?;
    metadata_table::retire(&mut timeline, false).await?;
    while let Some(newest) = timeline.writes.last().filter(|newest| newest.time != time) {
        rollback::roll_back(&timeline, lock, newest).await?;
        timeline = Timeline::load_under(lock, &timeline.table).await?;
    }
    Ok(())
}
