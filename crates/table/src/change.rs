//! What a statement did to a table's files, as a value that can be applied to a newer version.

use anylake_storage::Location;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use crate::{BorrowedFile, DataFile, FileStats, Partition, Predicate};

/// The files that a transaction adds and removes, and what it read in order to decide that.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Change {
    pub added: Vec<WrittenFile>,
    /// The files of an [`crate::Edit::Borrow`]. No task makes them, so they do not travel.
    #[serde(skip)]
    pub borrowed: Vec<BorrowedFile>,
    /// Entries of the base snapshot, with their deletes and logs. Files that have a successor are among them.
    pub removed: Vec<DataFile>,
    /// Entries of the snapshot that is being restored, which become live again as they were there.
    /// A file whose deletes differ between the two snapshots is both removed and restored.
    pub restored: Vec<DataFile>,
    pub deletes: Vec<RowDeletes>,
    /// Each new log, with the file that it belongs to.
    pub logs: Vec<(DataFile, WrittenLog)>,
    /// The files written as [`crate::FileRole::Changes`].
    pub change_files: Vec<WrittenFile>,
    /// The rows of this table that the outcome depends on. `None` for a blind append, and for a rewrite, which
    /// depends only on the files that it removes.
    #[serde(skip)]
    pub read: Option<Predicate>,
    pub rows: RowCounts,
}

impl Change {
    /// Whether it touches no file.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.borrowed.is_empty() && self.restored.is_empty() && self.touched().next().is_none()
    }

    /// The existing files that it removes or modifies.
    pub fn touched(&self) -> impl Iterator<Item = &DataFile> {
        let modified = self.deletes.iter().map(|deletes| &deletes.file).chain(self.logs.iter().map(|(file, _)| file));
        self.removed.iter().chain(modified)
    }

    pub fn touched_mut(&mut self) -> impl Iterator<Item = &mut DataFile> {
        let deleted_from = self.deletes.iter_mut().map(|deletes| &mut deletes.file);
        self.removed.iter_mut().chain(deleted_from).chain(self.logs.iter_mut().map(|(file, _)| file))
    }

    /// The files that were written for it.
    pub fn written(&self) -> impl Iterator<Item = &Location> {
        let files = self.added.iter().chain(&self.change_files).map(|file| &file.location);
        files.chain(self.logs.iter().map(|(_, log)| &log.location))
    }

    pub fn is_blind_append(&self) -> bool {
        self.read.is_none() && self.touched().next().is_none()
    }

    /// Adds the work of another task of the same statement.
    pub fn absorb(&mut self, other: Self) {
        self.added.extend(other.added);
        self.borrowed.extend(other.borrowed);
        self.removed.extend(other.removed);
        self.restored.extend(other.restored);
        self.deletes.extend(other.deletes);
        self.logs.extend(other.logs);
        self.change_files.extend(other.change_files);
        self.rows += other.rows;
    }
}

impl FromIterator<Change> for Change {
    fn from_iter<I: IntoIterator<Item = Change>>(parts: I) -> Self {
        let mut whole = Self::default();
        parts.into_iter().for_each(|part| whole.absorb(part));
        whole
    }
}

/// How many rows a statement, or one file, has of each fate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowCounts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// Written again unchanged.
    pub copied: u64,
}

impl std::ops::AddAssign for RowCounts {
    fn add_assign(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.deleted += other.deleted;
        self.copied += other.copied;
    }
}

/// A new Parquet file, complete and durable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrittenFile {
    pub location: Location,
    pub size: u64,
    pub rows: u64,
    /// Under the transaction's spec. A successor has the partition of the file that it succeeds.
    pub partition: Partition,
    /// For every primitive field outside lists and maps that the file stores. NaNs are counted.
    pub stats: FileStats,
    /// Where its row groups start.
    pub split_offsets: Vec<u64>,
    /// For a successor: the file whose place it takes, and what became of that file's rows.
    pub succeeds: Option<(Location, RowCounts)>,
}

/// A new log file, complete and durable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrittenLog {
    pub location: Location,
    pub size: u64,
    pub rows: RowCounts,
}

/// Rows of one file to mark as deleted. The format stores them, as a vector or as a file of positions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowDeletes {
    pub file: DataFile,
    /// All of its deleted positions, with those that its vector and position deletes already had, which these replace.
    #[serde(with = "crate::deletion_vector::as_text")]
    pub positions: RoaringTreemap,
}
