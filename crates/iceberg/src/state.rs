//! A table as one metadata file has it: the ground that every read and every commit stands on.

use std::sync::Arc;

use anylake_storage::{Location, Published, Storage};
use anylake_table::{Environment, Error, Result, Version, missing_version, unsupported};
use itertools::Itertools;

use crate::hadoop::{FileName, METADATA_FOLDER};
use crate::metadata::{PreviousFile, RefRecord, SnapshotRecord, TableMetadata};
use crate::paths::Paths;
use crate::pointer::MetadataFile;
use crate::properties::Settings;
use crate::table::IcebergTable;

/// Cloning is cheap.
#[derive(Clone, Debug)]
pub(crate) struct State {
    pub table: IcebergTable,
    /// What was read. A table that is being created has none.
    pub file: Option<MetadataFile>,
    /// The metadata of `file`, with any edits that are yet to be published.
    pub metadata: Arc<TableMetadata>,
    pub paths: Arc<Paths>,
}

impl State {
    pub fn new(table: IcebergTable, file: Option<MetadataFile>, metadata: Arc<TableMetadata>) -> Result<Self> {
        let paths = Arc::new(Paths::new(&table.root, &metadata.location)?);
        Ok(Self { table, file, metadata, paths })
    }

    pub fn environment(&self) -> &Environment {
        &self.table.environment
    }

    pub fn storage(&self) -> &Storage {
        &self.table.environment.storage
    }

    pub fn settings(&self) -> Settings<'_> {
        Settings::of(&self.metadata)
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.file.as_ref().map(|file| &file.location) == other.file.as_ref().map(|file| &file.location)
    }

    pub fn metadata_folder(&self) -> Location {
        self.table.root.join(METADATA_FOLDER)
    }

    pub fn snapshot(&self, id: Version) -> Result<&Arc<SnapshotRecord>> {
        let known = self.metadata.snapshots.iter().map(|snapshot| snapshot.snapshot_id);
        self.metadata.snapshot(id).ok_or_else(|| missing_version(&self.table.root, "version (snapshot)", id, known))
    }

    /// The snapshot that a branch is at, if it has one yet.
    pub fn head(&self, branch: &str) -> Result<Option<&Arc<SnapshotRecord>>> {
        self.metadata.head_id(branch).map(|id| self.snapshot(id)).transpose()
    }

    pub fn named_ref(&self, name: &str) -> Result<&RefRecord> {
        self.metadata.refs.get(name).ok_or_else(|| {
            let known = match self.metadata.refs.keys().join(", ") {
                none if none.is_empty() => "it has none yet".to_string(),
                names => format!("it has: {names}"),
            };
            Error::NotFound(format!("{} has no branch or tag '{name}'; {known}", self.table.root))
        })
    }

    /// Refuses a table that no commit may be made to.
    pub fn check_writable(&self) -> Result<()> {
        if let Some(old) = self.paths.moved_from() {
            unsupported!(
                "cannot change the table at {}: it was copied or moved from {old}, and other engines would look for \
                 its files there; move it back, or make a table of its rows with CREATE TABLE ... AS SELECT",
                self.table.root
            );
        }
        self.file.as_ref().map_or(Ok(()), |file| self.table.pointer.check_writable(file))
    }

    /// A copy of the metadata to change and publish. Its time is later than any that the table has logged, whatever
    /// the clocks say: Java refuses logs that run backwards, and two versions at one time could not be told apart.
    pub fn next_metadata(&self) -> TableMetadata {
        let mut next = TableMetadata::clone(&self.metadata);
        let logged = next.snapshot_log.last().map_or(0, |entry| entry.timestamp_ms);
        next.last_updated_ms = self.environment().now().max(next.last_updated_ms.max(logged).saturating_add(1));
        next
    }

    /// The same base, seen with edits.
    pub fn edited(&self, metadata: TableMetadata) -> Self {
        Self { metadata: Arc::new(metadata), ..self.clone() }
    }

    /// Makes `next` the table's metadata, unless another commit has come since this state was read.
    pub async fn publish(&self, mut next: TableMetadata) -> Result<Published> {
        self.check_writable()?;
        next.metadata_log.extend(self.file.iter().map(|file| PreviousFile {
            timestamp_ms: file.metadata.last_updated_ms,
            metadata_file: self.paths.record(&file.location),
        }));
        let settings = Settings::of(&next);
        let (kept, deletes) = (settings.previous_versions()?, settings.deletes_previous_versions()?);
        let forgotten = next.metadata_log.drain(..next.metadata_log.len().saturating_sub(kept)).collect_vec();
        let published = self.table.pointer.swap(self.file.as_ref(), &next).await?;
        if deletes
            && matches!(published, Published::Ours)
            && let Err(error) = self.delete_previous(&forgotten).await
        {
            tracing::warn!("the commit landed, but old metadata files were not deleted: {error}");
        }
        Ok(published)
    }

    /// Oldest first, so that the versions that are left never have a gap.
    async fn delete_previous(&self, files: &[PreviousFile]) -> Result<()> {
        for file in files {
            let location = self.paths.resolve(&file.metadata_file)?;
            if location.parent() == self.metadata_folder() && FileName::of(&location).is_some() {
                self.storage().delete(&location).await?;
            }
        }
        Ok(())
    }
}
