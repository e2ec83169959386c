//! Branches and tags.

use std::collections::HashSet;

use anylake_table::{CommitKind, Error, NewRef, RefKind, RefMode, Refs, Result, Version, invalid, unsupported};
use async_trait::async_trait;

use crate::manifest::{Content, ContentFile, Entry, ManifestFile, Status};
use crate::metadata::{MAIN, RefRecord, RefType, SnapshotRecord, TableMetadata};
use crate::state::State;
use crate::table::IcebergTable;
use crate::write::{Draft, Staging, new_snapshot_id};

/// The keys by which a summary says what it is a copy of.
const SOURCE_SNAPSHOT: &str = "source-snapshot-id";
const PUBLISHED_WAP: &str = "published-wap-id";

/// The metadata to publish, if any, and the call's result.
type Update<T> = Result<(Option<TableMetadata>, T)>;

#[async_trait]
impl Refs for IcebergTable {
    async fn set_ref(&self, new: NewRef, mode: RefMode) -> Result<()> {
        check_new_ref(&new)?;
        self.update(|state, staging| set_ref(state, staging, &new, mode)).await
    }

    async fn drop_ref(&self, name: &str, kind: RefKind, if_exists: bool) -> Result<()> {
        if name == MAIN {
            invalid!("the branch '{MAIN}' is the table itself, and cannot be dropped");
        }
        self.update(|state, _| async move {
            if if_exists && !state.metadata.refs.contains_key(name) {
                return Ok((None, ()));
            }
            check_kind(name, state.named_ref(name)?, kind.into())?;
            let mut next = state.next_metadata();
            next.refs.remove(name);
            Ok((Some(next), ()))
        })
        .await
    }

    async fn fast_forward(&self, branch: &str, to: &str) -> Result<(Option<Version>, Version)> {
        self.update(|state, _| async move {
            let (before, target) = (state.metadata.head_id(branch), state.named_ref(to)?.snapshot_id);
            if let Some(found) = state.metadata.refs.get(branch) {
                check_kind(branch, found, RefType::Branch)?;
                if !state.metadata.ancestors(Some(target)).any(|snapshot| snapshot.snapshot_id == found.snapshot_id) {
                    invalid!("cannot fast-forward '{branch}' to '{to}': it is not an ancestor of '{to}'");
                }
            }
            let mut next = state.next_metadata();
            next.move_branch(branch, target);
            Ok(((before != Some(target)).then_some(next), (before, target)))
        })
        .await
    }

    async fn cherry_pick(&self, version: Version) -> Result<Version> {
        self.update(|state, staging| cherry_pick(state, staging, version)).await
    }
}

fn check_new_ref(new: &NewRef) -> Result<()> {
    let limits = [new.max_ref_age_ms, new.max_snapshot_age_ms, new.min_snapshots_to_keep.map(i64::from)];
    if limits.into_iter().flatten().any(|limit| limit <= 0) {
        invalid!("the retention of '{}' must be above zero", new.name);
    }
    if new.kind == RefKind::Tag && new.name == MAIN {
        invalid!("'{MAIN}' is the table's own branch, and cannot be a tag");
    }
    if new.kind == RefKind::Tag && (new.max_snapshot_age_ms.is_some() || new.min_snapshots_to_keep.is_some()) {
        invalid!("a tag names one snapshot, so it has no snapshot retention");
    }
    Ok(())
}

fn check_kind(name: &str, found: &RefRecord, wanted: RefType) -> Result<()> {
    if found.kind != wanted {
        invalid!("'{name}' is a {}, not a {}", found.kind.name(), wanted.name());
    }
    Ok(())
}

async fn set_ref(state: State, staging: Staging, new: &NewRef, mode: RefMode) -> Update<()> {
    let (name, kind) = (new.name.as_str(), RefType::from(new.kind));
    match (state.metadata.refs.get(name), mode) {
        (Some(_), RefMode::CreateIfAbsent) => return Ok((None, ())),
        (Some(found), RefMode::Create) => {
            return Err(Error::AlreadyExists(format!("the {} '{name}' already exists", found.kind.name())));
        }
        (Some(_), _) | (None, RefMode::Replace) => check_kind(name, state.named_ref(name)?, kind)?,
        (None, _) => {}
    }
    let mut next = match new.version.or(state.metadata.head_id(MAIN)) {
        Some(version) => {
            let mut next = state.next_metadata();
            next.move_branch(name, state.snapshot(version)?.snapshot_id);
            next
        }
        None if kind == RefType::Tag => invalid!("cannot create the tag '{name}': the table has no snapshot yet"),
        None => Draft::empty(&state, &staging, new_snapshot_id(&state), name).finish(CommitKind::Append).await?,
    };
    if let Some(record) = next.refs.get_mut(name) {
        record.kind = kind;
        record.max_ref_age_ms = new.max_ref_age_ms.or(record.max_ref_age_ms);
        record.max_snapshot_age_ms = new.max_snapshot_age_ms.or(record.max_snapshot_age_ms);
        record.min_snapshots_to_keep = new.min_snapshots_to_keep.or(record.min_snapshots_to_keep);
    }
    Ok((Some(next), ()))
}

/// A snapshot that follows the current one becomes current. An append or a dynamic overwrite is made again.
async fn cherry_pick(state: State, staging: Staging, version: Version) -> Update<Version> {
    let picked = state.snapshot(version)?;
    check_not_picked(&state.metadata, picked)?;
    if picked.parent_snapshot_id == state.metadata.head_id(MAIN) {
        let mut next = state.next_metadata();
        next.move_branch(MAIN, version);
        return Ok((Some(next), version));
    }
    let summary = picked.summary();
    let says = |key: &str, value: &str| summary.get(key).is_some_and(|found| found == value);
    let replaces_partitions = says("operation", "overwrite") && says("replace-partitions", "true");
    if !says("operation", "append") && !replaces_partitions {
        unsupported!(
            "cannot cherry-pick snapshot {version}: it is neither an append nor a dynamic overwrite, and it does not \
             follow the current snapshot"
        );
    }
    state.settings().check_supported()?;
    let (added, removed) = data_changes(&state, picked).await?;
    let id = new_snapshot_id(&state);
    let mut draft = Draft::on_branch(&state, &staging, id, MAIN).await?;
    if replaces_partitions {
        replace_partitions(&mut draft, &added, &removed).await?;
        draft.notes.insert("replace-partitions".into(), "true".into());
    }
    let entries: Vec<_> =
        added.into_iter().map(|file| Entry::added(id, ContentFile { first_row_id: None, ..file })).collect();
    draft.add(&entries, &staging.put_manifests(&state, id, entries.clone()).await?);
    draft.notes.insert(SOURCE_SNAPSHOT.into(), version.to_string());
    draft.notes.extend(summary.get("wap.id").map(|wap| (PUBLISHED_WAP.into(), wap.clone())));
    let kind = if replaces_partitions { CommitKind::Overwrite } else { CommitKind::Append };
    Ok((Some(draft.finish(kind).await?), id))
}

/// Refuses a snapshot whose rows the table has already, from that snapshot or from a copy of it.
fn check_not_picked(metadata: &TableMetadata, picked: &SnapshotRecord) -> Result<()> {
    let names = |snapshot: &SnapshotRecord| {
        let mut summary = snapshot.summary();
        let wap = summary.remove("wap.id").or(summary.remove(PUBLISHED_WAP)).map(|wap| format!("wap {wap}"));
        [Some(snapshot.snapshot_id.to_string()), summary.remove(SOURCE_SNAPSHOT), wap].into_iter().flatten()
    };
    let picked_names: Vec<_> = names(picked).collect();
    match metadata.ancestors(metadata.head_id(MAIN)).find(|known| names(known).any(|name| picked_names.contains(&name)))
    {
        Some(known) => invalid!(
            "cannot cherry-pick snapshot {}: the table has it already, as snapshot {}",
            picked.snapshot_id,
            known.snapshot_id
        ),
        None => Ok(()),
    }
}

/// The data files that a snapshot added, and those that it removed.
async fn data_changes(state: &State, snapshot: &SnapshotRecord) -> Result<(Vec<ContentFile>, Vec<ContentFile>)> {
    let (mut added, mut removed) = (Vec::new(), Vec::new());
    let manifests = state.read_manifest_list(snapshot).await?;
    for manifest in manifests.iter().rev().filter(|manifest| manifest.added_snapshot_id == snapshot.snapshot_id) {
        for entry in state.read_manifest(manifest).await? {
            match entry.status {
                _ if entry.snapshot_id != snapshot.snapshot_id || entry.file.content != Content::Data => {}
                Status::Added => added.push(entry.file),
                Status::Deleted => removed.push(entry.file),
                Status::Existing => {}
            }
        }
    }
    Ok((added, removed))
}

/// Removes what an overwrite removed, provided that its partitions hold those files and no others.
async fn replace_partitions(draft: &mut Draft<'_>, added: &[ContentFile], removed: &[ContentFile]) -> Result<()> {
    let changed = || Error::Invalid("cannot cherry-pick an overwrite of partitions that have changed since".into());
    let partitions: HashSet<_> = added.iter().map(|file| (file.spec_id, &file.partition)).collect();
    let mut missing: HashSet<_> = removed.iter().map(|file| file.path.as_str()).collect();
    let is_removed = |file: &ContentFile| match missing.remove(&*file.path) {
        false if partitions.contains(&(file.spec_id, &file.partition)) => Err(changed()),
        was_removed => Ok(was_removed),
    };
    draft.remove(|manifest: &ManifestFile| !manifest.holds_deletes, is_removed).await?;
    if missing.is_empty() { Ok(()) } else { Err(changed()) }
}
