//! Making a folder into a table, and undoing that.

use anylake_storage::Location;
use anylake_table::{Error, Result, invalid};
use bytes::Bytes;

use super::rollback;
use crate::config::Config;
use crate::file_name::FileName;
use crate::lock::TableLock;
use crate::slices::list_folders;
use crate::table::HudiTable;
use crate::timeline::Timeline;
use crate::write::heartbeat::Liveness;

pub(crate) fn exists(table: &HudiTable) -> Error {
    Error::AlreadyExists(format!("there already is a Hudi table at {}", table.location))
}

/// Readies a folder for `hoodie.properties`, and gives its timeline.
pub(crate) async fn prepare(table: &HudiTable, lock: &TableLock, config: &Config) -> Result<Timeline> {
    if Config::find(table).await?.is_some() {
        return Err(exists(table));
    }
    // What a creator that died left behind would pass for rows of the new table.
    let found = Timeline::list(table, config.clone()).await?;
    let first_rows = found.writes.first().filter(|_| found.writes.len() == 1);
    for entry in first_rows.into_iter().chain(found.pending()) {
        // A creator completes its write and the table under one lock, so one that did only the first has lost it.
        let liveness = Liveness::of(table, &entry.time).await?;
        if liveness == Liveness::Dead || (liveness == Liveness::Alive && !entry.is_pending()) {
            let files = rollback::files_of(&found, entry).await?;
            lock.confirm().await?;
            rollback::erase(&found, entry, files).await?;
        }
    }
    let timeline = Timeline::list(table, config.clone()).await?;
    let is_pending = |name: FileName| timeline.pending().any(|entry| entry.time == name.instant);
    let data = list_folders(table, &|_| true).await?.into_iter().flat_map(|(_, files)| files).map(|file| file.location);
    let mut foreign = data.filter(|file| FileName::parse(file.name()).is_some_and(|name| !is_pending(name)));
    if let Some(file) = timeline.writes.iter().find_map(|write| write.location().cloned()).or_else(|| foreign.next()) {
        invalid!("{file} is of a Hudi table that has lost its hoodie.properties; create the new table somewhere else");
    }
    for folder in
        [".aux", ".temp", ".schema"].map(|name| table.meta(name)).into_iter().chain([config.archive_folder(table)])
    {
        table.storage().create_folder(&folder).await?;
    }
    Ok(timeline)
}

/// Spark cannot open a table that lacks the timeline's folder, and on an object store a folder needs a file in it.
pub(crate) async fn keep_empty_timeline(table: &HudiTable, config: &Config) -> Result<()> {
    if table.location.local_path().is_none() {
        table.storage().put(&config.archive_folder(table).join(".keep"), Bytes::new()).await?;
    }
    Ok(())
}

/// Removes what a failed creation made, unless another one is using it.
pub(crate) async fn abandon(table: &HudiTable, config: &Config, partition_files: Vec<Location>) -> Result<()> {
    let lock = TableLock::acquire(table).await?;
    let removed = async {
        let timeline = Timeline::list(table, config.clone()).await?;
        if timeline.newest().is_none() && Config::find(table).await?.is_none() {
            table.storage().delete_all(partition_files).await?;
            table.storage().delete(&table.meta(".locks/table.lock")).await?;
            table.storage().remove_empty_folders(&table.location).await?;
        }
        Ok(())
    };
    let removed = removed.await;
    lock.release(removed).await
}
