//! One attempt to commit, in the forms that catalogs take it.

use anylake_storage::Location;
use anylake_table::{Environment, Properties, Result, Schema};
use serde_json::{Value as Json, json};

use super::{MetadataFile, updates};
use crate::hadoop::{FileName, METADATA_FOLDER, encode};
use crate::metadata::TableMetadata;
use crate::properties::Settings;

/// The next metadata of a table, and the metadata that it was made from.
#[derive(Clone, Copy, Debug)]
pub struct Proposal<'a> {
    pub(super) base: Option<&'a MetadataFile>,
    pub(super) next: &'a TableMetadata,
}

impl<'a> Proposal<'a> {
    /// The proposal that a table be what `file` says, for a catalog that does not have it yet.
    pub fn to_register(file: &'a MetadataFile) -> Self {
        Self { base: None, next: &file.metadata }
    }

    /// The metadata file that must still be current. A new table has none.
    pub fn base(&self) -> Option<&Location> {
        self.base.map(MetadataFile::location)
    }

    /// The table's folder, as the table spells it.
    pub fn table_location(&self) -> &str {
        &self.next.location
    }

    pub fn schema(&self) -> Result<&Schema> {
        self.next.current_schema().schema()
    }

    pub fn changes_schema(&self) -> bool {
        self.base.is_none_or(|base| base.metadata.current_schema_id != self.next.current_schema_id)
    }

    /// The properties that were in force before the commit.
    pub fn base_properties(&self) -> &Properties {
        self.base.map_or(&self.next.properties, |base| &base.metadata.properties)
    }

    /// Writes the metadata to a file of its own, and gives that file's location as a catalog records it.
    pub async fn write(&self, environment: &Environment) -> Result<String> {
        let number = match self.base().and_then(FileName::of) {
            Some(FileName::Hadoop(number) | FileName::Catalog(number)) => number.saturating_add(1),
            _ => 0,
        };
        let (suffix, content) = encode(self.next, Settings::of(self.next).gzips_metadata()?);
        let folder = self.next.location.trim_end_matches('/');
        let file = format!("{folder}/{METADATA_FOLDER}/{number:05}-{}{suffix}", environment.uuid());
        environment.storage.put(&Location::parse(&file)?, content.into()).await?;
        Ok(file)
    }

    /// Whether the file that [`Proposal::write`] gave is `current`, or was current before it.
    pub fn was_current(written: &Location, current: &MetadataFile) -> bool {
        let mut earlier = current.metadata.metadata_log.iter().map(|previous| Location::parse(&previous.metadata_file));
        current.location == *written || earlier.any(|file| file.is_ok_and(|file| file == *written))
    }

    /// The REST protocol's `CommitTableRequest`.
    pub fn commit_request(&self) -> Result<Json> {
        let base = self.base.map(|base| &*base.metadata);
        Ok(json!({
            "requirements": updates::requirements(base, self.next),
            "updates": updates::between(base, self.next)?,
        }))
    }

    /// Whether `current` proves that a server has applied [`Proposal::commit_request`].
    pub fn is_applied_in(&self, current: &MetadataFile) -> bool {
        let is_new = |id| self.base.is_none_or(|base| base.metadata.snapshot(id).is_none());
        match self.next.snapshots.last().filter(|snapshot| is_new(snapshot.snapshot_id)) {
            Some(ours) => current.metadata.snapshot(ours.snapshot_id).is_some(),
            None if self.base.is_none() => current.metadata.table_uuid == self.next.table_uuid,
            // Such a commit has no id. It has landed, in effect, if nothing of it is left to do.
            None => updates::between(Some(&current.metadata), self.next).is_ok_and(|left| left.is_empty()),
        }
    }
}
