//! Expiring snapshots, and working out which files only they needed.

use std::collections::{HashMap, HashSet};

use anylake_storage::Location;
use anylake_table::{Cleanup, Error, ExpiredFile, ExpiredKind, Result, Retention, Version, invalid};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::hadoop::{FileName, VERSION_HINT};
use crate::manifest::{CONCURRENCY, Columns, Content, ManifestFile};
use crate::metadata::{MAIN, RefRecord, RefType, SnapshotRecord, TableMetadata};
use crate::state::State;

/// The snapshots and refs to give up, and the files that go with them.
pub(crate) struct Expiry {
    state: State,
    snapshots: HashSet<Version>,
    refs: Vec<(String, RefRecord)>,
    expired: Vec<ExpiredFile>,
    /// Every file that the table refers to, expired or not. A location is a hundred bytes or so.
    owned: HashSet<Location>,
    /// The number of the oldest metadata file that the log names.
    oldest_logged: u64,
}

impl Expiry {
    pub async fn plan(state: State, retention: &Retention) -> Result<Self> {
        state.check_writable()?;
        if !state.settings().allows_cleanup()? {
            invalid!(
                "cannot clean up {}: 'gc.enabled' is false, so other tables may share its files",
                state.table.root
            );
        }
        let refs = aged_refs(&state, retention)?;
        let snapshots = expiring_snapshots(&state, retention, &refs)?;
        let (going, staying): (Vec<_>, Vec<_>) = state
            .metadata
            .snapshots
            .iter()
            .map(AsRef::as_ref)
            .partition(|s: &&SnapshotRecord| snapshots.contains(&s.snapshot_id));
        let mut reach = Reach::default();
        reach.extend(&state, &staying).await?;
        let mut expired = reach.extend(&state, &going).await?;
        // What points at a file outlives it, so that an interrupted cleanup leaves only orphans.
        expired.sort_by_key(|file| file.kind as u8);
        let logged = state.metadata.metadata_log.iter().map(|previous| state.paths.resolve(&previous.metadata_file));
        let logged: Vec<_> = logged.chain(state.file.iter().map(|file| Ok(file.location.clone()))).try_collect()?;
        let oldest_logged = logged.iter().filter_map(hadoop_version).min().unwrap_or(0);
        let mut owned = reach.files;
        owned.extend(logged.into_iter().chain([state.metadata_folder().join(VERSION_HINT)]));
        Ok(Self { state, snapshots, refs, expired, owned, oldest_logged })
    }

    /// `head` without what expires, unless a commit since the plan has made some of that needed again.
    async fn remove_from(&self, head: State) -> Result<(Option<TableMetadata>, ())> {
        let conflict = || Error::Conflict("it needs a snapshot or a file that was about to be cleaned away".into());
        let mut next = head.next_metadata();
        next.refs.retain(|name, found| !self.refs.iter().any(|(aged, was)| (aged, was) == (name, found)));
        if next.table_uuid != self.state.metadata.table_uuid
            || next.refs.values().any(|found| self.snapshots.contains(&found.snapshot_id))
        {
            return Err(conflict());
        }
        let planned = self.state.metadata.snapshots_by_id();
        let newer = head.metadata.snapshots.iter().filter(|snapshot| !planned.contains_key(&snapshot.snapshot_id));
        let mut reach = Reach::default();
        reach.extend(&head, &newer.map(AsRef::as_ref).collect_vec()).await?;
        if self.expired.iter().any(|file| reach.files.contains(&file.location)) {
            return Err(conflict());
        }
        next.snapshots.retain(|snapshot| !self.snapshots.contains(&snapshot.snapshot_id));
        next.statistics.retain(|file| !self.snapshots.contains(&file.snapshot_id));
        next.partition_statistics.retain(|file| !self.snapshots.contains(&file.snapshot_id));
        next.snapshot_log = next.unbroken_log().to_vec();
        Ok((Some(next), ()))
    }
}

#[async_trait]
impl Cleanup for Expiry {
    fn expired(&self) -> &[ExpiredFile] {
        &self.expired
    }

    fn owns(&self, file: &Location) -> bool {
        // Hadoop keeps a checksum beside each local file.
        let checksummed = file.name().strip_prefix('.').and_then(|name| name.strip_suffix(".crc"));
        let file = checksummed.map_or_else(|| file.clone(), |name| file.parent().join(name));
        self.owned.contains(&file) || hadoop_version(&file).is_some_and(|version| version >= self.oldest_logged)
    }

    fn oldest_kept(&self) -> Option<Version> {
        let kept =
            self.state.metadata.snapshots.iter().filter(|snapshot| !self.snapshots.contains(&snapshot.snapshot_id));
        let oldest = kept.min_by_key(|snapshot| snapshot.timestamp_ms).filter(|_| !self.snapshots.is_empty());
        oldest.map(|snapshot| snapshot.snapshot_id)
    }

    async fn begin(&mut self) -> Result<()> {
        if self.snapshots.is_empty() && self.refs.is_empty() {
            return Ok(());
        }
        let plan = &*self;
        plan.state.table.update(|head, _| plan.remove_from(head)).await
    }
}

fn hadoop_version(file: &Location) -> Option<u64> {
    if let Some(FileName::Hadoop(version)) = FileName::of(file) { Some(version) } else { None }
}

/// Whether snapshots go by their age or their number, and not only because they were named.
fn has_policy(retention: &Retention) -> bool {
    retention.older_than.is_some() || retention.retain_last.is_some()
}

/// The branches and tags that have outlived their own retention.
fn aged_refs(state: &State, retention: &Retention) -> Result<Vec<(String, RefRecord)>> {
    let (now, default_age, mut aged) = (state.environment().now(), state.settings().max_ref_age()?, Vec::new());
    for (name, found) in state.metadata.refs.iter().filter(|(name, _)| *name != MAIN && has_policy(retention)) {
        let age = now.saturating_sub(state.snapshot(found.snapshot_id)?.timestamp_ms);
        if found.max_ref_age_ms.or(default_age).is_some_and(|limit| age > limit) {
            aged.push((name.clone(), found.clone()));
        }
    }
    Ok(aged)
}

/// The specification's retention policy, in which a branch's own limits take the place of the caller's.
fn expiring_snapshots(state: &State, retention: &Retention, aged: &[(String, RefRecord)]) -> Result<HashSet<Version>> {
    let (metadata, now) = (&state.metadata, state.environment().now());
    let refs = metadata.refs.iter().filter(|(name, _)| aged.iter().all(|(aged, _)| aged != *name)).collect_vec();
    for id in &retention.versions {
        state.snapshot(*id)?;
        if let Some((name, found)) = refs.iter().find(|(_, found)| found.snapshot_id == *id) {
            invalid!("cannot expire snapshot {id}: the {} '{name}' points at it", found.kind.name());
        }
    }
    let mut expiring = HashSet::from_iter(retention.versions.iter().copied());
    if !has_policy(retention) {
        return Ok(expiring);
    }
    let default_cutoff = retention.older_than.unwrap_or(i64::MAX);
    let default_count = retention.retain_last.map_or_else(|| state.settings().min_snapshots(), Ok)?;
    // Whether each snapshot that a ref leads to is kept. One that none leads to goes by its age alone.
    let mut kept: HashMap<Version, bool> = refs.iter().map(|(_, found)| (found.snapshot_id, true)).collect();
    for (_, branch) in refs.iter().filter(|(_, found)| found.kind == RefType::Branch) {
        let cutoff = branch.max_snapshot_age_ms.map_or(default_cutoff, |age| now.saturating_sub(age));
        let count = branch.min_snapshots_to_keep.map_or(default_count, |count| count.max(1) as usize);
        let mut keeping = true;
        for (index, snapshot) in metadata.ancestors(Some(branch.snapshot_id)).enumerate() {
            keeping &= index < count || snapshot.timestamp_ms >= cutoff;
            *kept.entry(snapshot.snapshot_id).or_default() |= keeping;
        }
    }
    let is_kept = |s: &SnapshotRecord| kept.get(&s.snapshot_id).copied().unwrap_or(s.timestamp_ms >= default_cutoff);
    expiring
        .extend(metadata.snapshots.iter().filter(|snapshot| !is_kept(snapshot)).map(|snapshot| snapshot.snapshot_id));
    Ok(expiring)
}

/// The files that some snapshots need.
#[derive(Default)]
struct Reach {
    files: HashSet<Location>,
}

impl Reach {
    /// Adds what `snapshots` need, and gives those files that were not needed before. Each manifest is read once.
    async fn extend(&mut self, state: &State, snapshots: &[&SnapshotRecord]) -> Result<Vec<ExpiredFile>> {
        let mut found = Vec::new();
        let mut visit = |path: &str, kind| {
            let location = state.paths.resolve(path)?;
            let is_new = self.files.insert(location.clone());
            found.extend(is_new.then_some(ExpiredFile { location, kind }));
            Ok::<_, Error>(is_new)
        };
        let ids: HashSet<_> = snapshots.iter().map(|snapshot| snapshot.snapshot_id).collect();
        let statistics = state.metadata.statistics.iter().chain(&state.metadata.partition_statistics);
        for file in statistics.filter(|file| ids.contains(&file.snapshot_id)) {
            visit(&file.statistics_path, ExpiredKind::Statistics)?;
        }
        for list in snapshots.iter().flat_map(|snapshot| &snapshot.manifest_list) {
            visit(list, ExpiredKind::ManifestList)?;
        }
        let lists = snapshots.iter().map(|snapshot| state.read_manifest_list(snapshot)).collect_vec();
        let (mut lists, mut unread) = (stream::iter(lists).buffered(CONCURRENCY), Vec::new());
        while let Some(list) = lists.try_next().await? {
            for manifest in list {
                if visit(&manifest.path, ExpiredKind::Manifest)? {
                    unread.push(live_files(state, manifest));
                }
            }
        }
        let mut manifests = stream::iter(unread).buffered(CONCURRENCY);
        while let Some(files) = manifests.try_next().await? {
            files.iter().try_for_each(|(path, kind)| visit(path, *kind).map(drop))?;
        }
        Ok(found)
    }
}

async fn live_files(state: &State, manifest: ManifestFile) -> Result<Vec<(String, ExpiredKind)>> {
    let scan = state.scan_manifest(&manifest, state.metadata.spec(manifest.spec_id)?, Columns::none(), |entry| {
        let kind = match entry.file.content {
            Content::Data => ExpiredKind::Data,
            Content::PositionDeletes => ExpiredKind::PositionDeletes,
            Content::EqualityDeletes => ExpiredKind::EqualityDeletes,
        };
        Ok(entry.is_live().then_some((entry.file.path, kind)))
    });
    scan.await
}
