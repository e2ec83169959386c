//! The files written for a commit that has not landed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anylake_storage::{Location, Storage};
use anylake_table::{Result, Version};
use itertools::Itertools;

use crate::manifest::{Content, Entry, ManifestFile, ManifestWriter};
use crate::state::State;

/// Writes files and remembers them, so that they can be removed if the commit certainly failed. Cloning shares it.
#[derive(Clone)]
pub(crate) struct Staging {
    storage: Storage,
    files: Arc<Mutex<Vec<Location>>>,
}

impl Staging {
    pub fn new(storage: &Storage) -> Self {
        Self { storage: storage.clone(), files: Arc::default() }
    }

    pub async fn put(&self, file: &Location, content: Vec<u8>) -> Result<()> {
        self.files().push(file.clone());
        Ok(self.storage.put(file, content.into()).await?)
    }

    /// Writes `entries`, in their order, to manifests of the table's target size: one spec and one kind to each.
    /// Like a manifest list, the result has the last one first.
    pub async fn put_manifests(&self, state: &State, id: Version, entries: Vec<Entry>) -> Result<Vec<ManifestFile>> {
        let groups =
            entries.into_iter().into_group_map_by(|entry| (entry.file.content != Content::Data, entry.file.spec_id));
        let (target_size, mut manifests) = (state.settings().manifest_size()?, Vec::new());
        for ((holds_deletes, spec_id), entries) in groups.into_iter().sorted_by_key(|(key, _)| *key) {
            let writer = ManifestWriter::new(&state.metadata, spec_id, holds_deletes)?;
            let mut rest = &entries[..];
            while !rest.is_empty() {
                let uuid = state.environment().uuid();
                let (content, manifest) = writer.encode(&mut rest, id, target_size, uuid.into_bytes())?;
                let location = state.metadata_folder().join(&format!("{uuid}-m{}.avro", manifests.len()));
                self.put(&location, content).await?;
                manifests.push(ManifestFile { path: state.paths.record(&location), ..manifest });
            }
        }
        manifests.reverse();
        Ok(manifests)
    }

    /// Deletes what was written. A file that is left behind is only an orphan.
    pub async fn discard(&self) {
        let files = std::mem::take(&mut *self.files());
        if let Err(error) = self.storage.delete_all(files).await {
            tracing::warn!("files of a commit that did not land were left behind: {error}");
        }
    }

    /// Lets go of what was written, because a snapshot refers to it, or may.
    pub fn keep(&self) {
        self.files().clear();
    }

    fn files(&self) -> MutexGuard<'_, Vec<Location>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
