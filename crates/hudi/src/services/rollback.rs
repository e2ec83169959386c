//! Rollbacks: erasing a write, with its files.

use anylake_storage::Location;
use anylake_table::{Error, Result, Version, invalid, missing_version, unsupported};
use bytes::Bytes;

use super::{deletions, metadata_table};
use crate::file_name::{FileKind, FileName};
use crate::lock::TableLock;
use crate::log::block::Block;
use crate::schema::evolution::SchemaHistory;
use crate::slices::list_folders;
use crate::timeline::archive::Detail;
use crate::timeline::container::Record;
use crate::timeline::records::{InstantInfo, RollbackMetadata, RollbackPlan, RollbackRequest};
use crate::timeline::{Action, Entry, Instant, State, Timeline, pending_name};
use crate::write::heartbeat::{Liveness, remove_traces};
use crate::write::plans::Plans;

/// The pending writes, each with what can be told about its writer. A plan is no write: nobody need be running it.
pub(crate) async fn pending_writes(timeline: &Timeline) -> Result<Vec<(&Entry, Liveness)>> {
    let (plans, mut writes) = (Plans::load(timeline).await?, Vec::new());
    for entry in timeline.pending().filter(|entry| entry.action.is_write() && !plans.has_instant(&entry.time)) {
        writes.push((entry, Liveness::of(&timeline.table, &entry.time).await?));
    }
    Ok(writes)
}

/// Rolls back the newest version, or a write that never completed.
pub(crate) async fn roll_back_version(mut timeline: Timeline, lock: &TableLock, version: Version) -> Result<()> {
    let pending = pending_writes(&timeline).await?.into_iter().find(|(entry, _)| entry.time.version() == version);
    let target = match (pending, timeline.position(version)) {
        (Some((_, Liveness::Alive)), _) => {
            return Err(Error::Conflict(format!("its write {version} is still running")));
        }
        (Some((entry, _)), _) => entry.clone(),
        (None, Some(place)) if place + 1 == timeline.writes.len() => {
            check_undoable(&timeline, place).await?;
            timeline.writes[place].clone()
        }
        (None, Some(_)) => {
            invalid!("only the newest instant can be rolled back, and {version} is not; use RESTORE instead")
        }
        (None, None) if timeline.pending().any(|entry| entry.time.version() == version) => {
            unsupported!("{version} is another engine's plan for a table service; have that engine run or cancel it")
        }
        (None, None) => {
            let known = timeline.writes.iter().map(|write| write.time.version());
            return Err(missing_version(&timeline.table.location, "active instant", version, known));
        }
    };
    metadata_table::retire(&mut timeline, false).await?;
    roll_back(&timeline, lock, &target).await
}

/// Refuses to erase the newest write unless the table can be what it was before.
async fn check_undoable(timeline: &Timeline, place: usize) -> Result<()> {
    let time = &timeline.writes[place].time;
    if timeline.savepoint(time).is_some() {
        invalid!("{time} has a savepoint; delete that first");
    }
    let is_undoable = match place.checked_sub(1) {
        Some(previous) => timeline.readable().await?.contains(&previous),
        // Archived files count only while some write follows them on the active timeline.
        None => timeline.clone().with_archive(Detail::Times).await?.writes.len() == 1,
    };
    if !is_undoable {
        invalid!("cannot roll back {time}: the version before it was cleaned away or archived");
    }
    check_no_later_plan(timeline, &timeline.writes[place])
}

/// Another engine's plan may name the files that a rollback would delete.
pub(crate) fn check_no_later_plan(timeline: &Timeline, write: &Entry) -> Result<()> {
    let is_plan =
        |entry: &&Entry| matches!(entry.action, Action::Compaction | Action::LogCompaction | Action::Clustering);
    match timeline.pending().filter(is_plan).find(|plan| plan.time > write.time) {
        Some(plan) => Err(Error::Conflict(format!("its {} at {} has not finished", plan.action.name(), plan.time))),
        None => Ok(()),
    }
}

/// Erases a write and records that it did.
pub(crate) async fn roll_back(timeline: &Timeline, lock: &TableLock, target: &Entry) -> Result<()> {
    let (table, time) = (&timeline.table, timeline.next_instant(None)?);
    let (began, files) = (table.environment.now(), files_of(timeline, target).await?);
    let instant = InstantInfo { commit_time: target.time.to_string(), action: target.action.name().into() };
    let partitions = deletions(table, &files, Location::to_string);
    let requests = partitions.values().map(|deleted| RollbackRequest {
        partition_path: deleted.partition_path.clone(),
        files_to_be_deleted: deleted.success_delete_files.clone(),
        ..RollbackRequest::default()
    });
    let plan =
        RollbackPlan { instant_to_rollback: Some(instant.clone()), requests: requests.collect(), version: Some(1) };
    let total_files_deleted = files.len();
    lock.confirm().await?;
    timeline.start(&time, Action::Rollback, plan.to_avro()?, Bytes::new()).await?;
    erase(timeline, target, files).await?;
    let outcome = RollbackMetadata {
        start_rollback_time: time.to_string(),
        time_taken_in_millis: table.environment.now() - began,
        total_files_deleted,
        commits_rollback: vec![instant.commit_time.clone()],
        partition_metadata: partitions,
        instants_rollback: vec![instant],
        version: 1,
    };
    timeline.complete(&time, Action::Rollback, outcome.to_avro()?).await?;
    // An earlier attempt that stopped half way has nothing left to do.
    for earlier in unfinished_rollbacks(timeline, &target.time).await? {
        super::remove(table, earlier.files.iter().rev()).await?;
    }
    Ok(())
}

/// The rollbacks of a write that stopped half way. Its instant may still be there, and some of its files gone.
pub(crate) async fn unfinished_rollbacks<'a>(timeline: &'a Timeline, write: &Instant) -> Result<Vec<&'a Entry>> {
    let mut found = Vec::new();
    for rollback in timeline.actions(Action::Rollback).filter(|entry| entry.is_pending()) {
        let undone = rollback.plan::<RollbackPlan>(&timeline.table).await?.instant_to_rollback;
        if undone.is_some_and(|undone| undone.commit_time == write.to_string()) {
            found.push(rollback);
        }
    }
    Ok(found)
}

/// The data files that a write made.
pub(crate) async fn files_of(timeline: &Timeline, write: &Entry) -> Result<Vec<Location>> {
    let mut made = Vec::new();
    for file in list_folders(&timeline.table, &|_| true).await?.into_iter().flat_map(|(_, files)| files) {
        let Some(name) = FileName::parse(file.location.name()) else { continue };
        if name.kind == FileKind::Base || timeline.config.has_completion_times() {
            made.extend((name.instant == write.time).then_some(file.location));
            continue;
        }
        // In table version 6 only its blocks say who wrote a log.
        let blocks = Block::scan(&timeline.table.storage().get(&file.location).await?);
        match blocks.iter().filter(|block| block.instant().as_ref() == Some(&write.time)).count() {
            0 => {}
            own if own == blocks.len() => made.push(file.location),
            _ => unsupported!(
                "{} also holds the blocks of other writes; roll {} back with Spark",
                file.location,
                write.time
            ),
        }
    }
    Ok(made)
}

/// Makes a write pending, deletes its files, and only then deletes the instant that hides them.
pub(crate) async fn erase(timeline: &Timeline, write: &Entry, files: Vec<Location>) -> Result<()> {
    let (table, storage) = (&timeline.table, timeline.table.storage());
    let inflight = timeline.folder().join(&pending_name(&write.time, write.action, State::Inflight));
    let mut states = write.files.clone();
    if let Some(completed) = states.pop_if(|_| !write.is_pending()) {
        let redefined = timeline.outcome(write).await?.statement().redefined;
        storage.put(&inflight, Bytes::new()).await?;
        if let Some((before, _)) = redefined {
            timeline.config.clone().defined_as(&before).store(table).await?;
        }
        storage.delete(&completed.location).await?;
    }
    let schemas = storage.list(&SchemaHistory::folder(table)).await?.files;
    let schemas = schemas.into_iter().filter(|file| Entry::parse(file).is_some_and(|entry| entry.time == write.time));
    storage.delete_all(files.into_iter().chain(schemas.map(|file| file.location)).collect()).await?;
    super::remove(table, states.iter().rev()).await?;
    storage.delete(&inflight).await?;
    remove_traces(table, &write.time).await
}
