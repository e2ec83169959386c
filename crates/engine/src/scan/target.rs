//! The record that a scan keeps when its rows are about to be changed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anylake_table::{DataFile, Predicate};

/// The files behind the scan of a statement's target table. [`super::file_field`] indexes into them.
#[derive(Debug, Default)]
pub(crate) struct Target {
    /// The rows that the statement deletes, if that is all it does.
    deleting: Option<Predicate>,
    /// Whether whole files may only be dropped unread if no other file has to be read.
    all_or_none: bool,
    seen: Mutex<Seen>,
}

/// What planning the scan found.
#[derive(Debug, Default)]
pub(crate) struct Seen {
    pub scanned: Vec<Arc<DataFile>>,
    /// Files that the scan left out because all their rows are deleted. Their row counts are known.
    pub dropped: Vec<DataFile>,
    /// The rows that the scan was asked for.
    pub read: Vec<Predicate>,
}

impl Target {
    /// The target of a statement that deletes the rows matching `predicate`, which need not read whole files of them.
    pub fn deleting(predicate: Predicate, all_or_none: bool) -> Self {
        Self { deleting: Some(predicate), all_or_none, seen: Mutex::default() }
    }

    /// Records a scan. Gives the files that it has to read, and the number of the first.
    pub(super) fn record(&self, read: Predicate, files: Vec<DataFile>) -> (Vec<Arc<DataFile>>, usize) {
        let is_deleted = |file: &DataFile| {
            file.live_rows().is_some() && self.deleting.as_ref().is_some_and(|predicate| file.wholly_matches(predicate))
        };
        let may_drop = !self.all_or_none || files.iter().all(is_deleted);
        let (dropped, scanned): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| may_drop && is_deleted(file));
        let scanned: Vec<_> = scanned.into_iter().map(Arc::new).collect();

        let mut seen = self.lock();
        let first = seen.scanned.len();
        seen.scanned.extend(scanned.iter().cloned());
        seen.dropped.extend(dropped);
        seen.read.push(read);
        (scanned, first)
    }

    pub fn take(&self) -> Seen {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
