//! "Metadata Cleanup": the log's files from before a checkpoint that every retained version can start from.

use std::collections::HashSet;

use anylake_storage::{FileInfo, Location};
use anylake_table::{Result, Version};
use futures::TryStreamExt;
use itertools::Itertools;

use super::Horizon;
use crate::log::{Detail, Listing, Log};
use crate::properties::{CHECKPOINTS_PROTECTED_BEFORE, DAY_MILLIS, LOG_CLEANUP, LOG_RETENTION};
use crate::snapshot::DeltaSnapshot;

const DEFAULT_RETENTION: i64 = 30 * DAY_MILLIS;

/// The files that both the table's log retention and `horizon` let go, and the version at which the log then starts.
pub async fn expired(
    head: &DeltaSnapshot,
    listing: &Listing,
    commits: &[(Version, i64)],
    horizon: &Horizon,
) -> Result<(Vec<Location>, Option<Version>)> {
    let (log, settings) = (head.log(), head.definition.settings());
    let cutoff = log.environment.now() - settings.interval(LOG_RETENTION)?.unwrap_or(DEFAULT_RETENTION);
    let old = commits.iter().take_while(|(version, time)| *time <= cutoff && horizon.covers(*version, *time));
    let start = old.last().and_then(|(version, _)| listing.checkpoint_for(*version)).map(|(version, _)| version.0);
    let protected = settings.number(CHECKPOINTS_PROTECTED_BEFORE).unwrap_or(0);
    let Some(start) = start.filter(|start| *start >= protected && !settings.is(LOG_CLEANUP, "false")) else {
        return Ok((Vec::new(), None));
    };

    // Oldest commits first: a writer that fell behind notices by its base being gone.
    let commits = listing.commits.range(..start).map(|(_, file)| file);
    let compactions = listing.compactions.range(..=(start, i64::MAX)).map(|(_, file)| file);
    let unused = listing.unused.iter().filter(|(version, _)| *version < start).map(|(_, file)| file);
    let checkpoints = listing.checkpoints.range(..start).flat_map(|(_, checkpoints)| checkpoints).flatten();
    let mut files =
        commits.chain(compactions).chain(unused).chain(checkpoints).map(|file| file.location.clone()).collect_vec();
    if files.is_empty() {
        return Ok((files, None));
    }
    check_whole(log, Version(start)).await?;
    let kept = listing.checkpoints.range(start..).flat_map(|(_, checkpoints)| checkpoints).flatten();
    files.extend(unused_sidecars(log, kept.collect()).await?);
    Ok((files, Some(Version(start))))
}

/// Reads a checkpoint through, before it becomes the only record of what came before.
async fn check_whole(log: &Log, version: Version) -> Result<()> {
    log.state(Some(version)).await?.replay(Detail::Whole, |_| Ok(None::<()>)).try_concat().await.map(drop)
}

async fn unused_sidecars(log: &Log, kept_checkpoints: Vec<&FileInfo>) -> Result<Vec<Location>> {
    // A newer one may belong to a checkpoint that is still being written.
    let settled = log.environment.now() - DAY_MILLIS;
    let mut sidecars = log.environment.storage.list(&log.sidecar_folder()).await?.files;
    sidecars.retain(|file| file.modified < settled && !file.location.name().starts_with('.'));
    let mut used = HashSet::new();
    if !sidecars.is_empty() {
        for checkpoint in kept_checkpoints {
            used.extend(log.sidecars_of(checkpoint.clone()).await?);
        }
    }
    Ok(sidecars.into_iter().map(|file| file.location).filter(|location| !used.contains(location)).collect())
}
