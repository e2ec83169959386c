//! Which snapshots and refs a retention gives up.

use std::collections::{HashMap, HashSet};

use anylake_table::{Result, Retention, Version, invalid};
use itertools::Itertools;

use crate::metadata::{MAIN, RefRecord, RefType, TableMetadata};
use crate::state::State;

/// Whether snapshots go by their age or their number, and not only because they were named.
fn has_policy(retention: &Retention) -> bool {
    retention.older_than.is_some() || retention.retain_last.is_some()
}

/// The branches and tags that have outlived their own retention.
pub(super) fn aged_refs(state: &State, retention: &Retention) -> Result<Vec<(String, RefRecord)>> {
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
pub(super) fn expiring_snapshots(
    state: &State,
    retention: &Retention,
    aged: &[(String, RefRecord)],
) -> Result<HashSet<Version>> {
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
    let times = last_needed(metadata, retention.by_creation);
    let is_recent = |id: &Version, cutoff: i64| times.get(id).is_none_or(|time| *time >= cutoff);
    // Whether each snapshot that a ref leads to is kept. One that none leads to goes by its age alone.
    let mut kept: HashMap<Version, bool> = refs.iter().map(|(_, found)| (found.snapshot_id, true)).collect();
    for (_, branch) in refs.iter().filter(|(_, found)| found.kind == RefType::Branch) {
        let cutoff = branch.max_snapshot_age_ms.map_or(default_cutoff, |age| now.saturating_sub(age));
        let count = branch.min_snapshots_to_keep.map_or(default_count, |count| count.max(1) as usize);
        for (index, id) in metadata.ancestors(Some(branch.snapshot_id)).map(|found| found.snapshot_id).enumerate() {
            *kept.entry(id).or_default() |= index < count || is_recent(&id, cutoff);
        }
    }
    expiring.extend(times.keys().filter(|id| !kept.get(id).copied().unwrap_or_else(|| is_recent(id, default_cutoff))));
    Ok(expiring)
}

/// The time by which each snapshot is judged: when it was made, or else the last moment before another took its place.
fn last_needed(metadata: &TableMetadata, by_creation: bool) -> HashMap<Version, i64> {
    let snapshots = metadata.snapshots.iter();
    let mut times: HashMap<_, _> = snapshots.clone().map(|made| (made.snapshot_id, made.timestamp_ms)).collect();
    let by_child = snapshots.filter_map(|child| Some((child.parent_snapshot_id?, child.timestamp_ms)));
    let by_log = metadata.snapshot_log.iter().tuple_windows().map(|(was, next)| (was.snapshot_id, next.timestamp_ms));
    for (id, replaced) in by_child.chain(by_log).filter(|_| !by_creation) {
        times.entry(id).and_modify(|time| *time = replaced.saturating_sub(1).max(*time));
    }
    times
}
