//! Noticing that two tables share one folder, where each would take the other's files for orphans.
//!
//! Catalogs let that happen: a table is renamed and another is created under its old name, or one that goes on being
//! written by path is registered too.

use std::collections::HashSet;
use std::mem::discriminant;

use anylake_storage::{Location, Storage};
use anylake_table::{Error, Result};
use futures::{StreamExt, TryStreamExt, stream};

use crate::hadoop::{FileName, METADATA_FOLDER};
use crate::pointer::MetadataFile;

const CONCURRENT_READS: usize = 8;

/// A metadata file in the folder `root` that belongs to another table than `ours` does, or to a fork of it.
pub(crate) async fn find_rival(
    storage: &Storage,
    root: &Location,
    ours: &MetadataFile,
) -> Result<Option<MetadataFile>> {
    let log = &ours.metadata.metadata_log;
    let logged: HashSet<_> = log.iter().filter_map(|previous| previous.metadata_file.rsplit('/').next()).collect();
    let logged_since = log.first().map_or(ours.metadata.last_updated_ms, |previous| previous.timestamp_ms);
    let our_naming = FileName::of(&ours.location);

    let mut strangers = Vec::new();
    for file in storage.list(&root.join(METADATA_FOLDER)).await?.files {
        let naming = match (FileName::of(&file.location), our_naming) {
            // Numbers without a catalog are one sequence, so only one table can have them.
            (None | Some(FileName::Unnumbered), _) | (Some(FileName::Hadoop(_)), Some(FileName::Hadoop(_))) => continue,
            (Some(naming), _) => naming,
        };
        if file.location != ours.location && !logged.contains(file.location.name()) {
            strangers
                .push((file.location, our_naming.is_some_and(|ours| discriminant(&ours) != discriminant(&naming))));
        }
    }
    let judged = stream::iter(strangers).map(|(file, has_other_owner)| async move {
        let theirs = match MetadataFile::read(storage, &file).await {
            Err(Error::Storage(anylake_storage::Error::NotFound(_)) | Error::Corrupt { .. }) => return Ok(None),
            read => read?,
        };
        let is_fork = has_other_owner && theirs.metadata.last_updated_ms > logged_since;
        Ok::<_, Error>((is_fork || theirs.metadata.table_uuid != ours.metadata.table_uuid).then_some(theirs))
    });
    let mut judged = judged.buffered(CONCURRENT_READS);
    while let Some(verdict) = judged.try_next().await? {
        if verdict.is_some() {
            return Ok(verdict);
        }
    }
    Ok(None)
}
