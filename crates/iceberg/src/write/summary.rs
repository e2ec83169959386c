//! The counts in a snapshot's summary.

use std::collections::{BTreeMap, HashSet};

use anylake_table::{CommitKind, Partition};

use crate::manifest::{Content, ContentFile};
use crate::metadata::Summary;

/// The things that have a `total-` as well as a count of those added and removed.
const TOTALLED: [&str; 6] =
    ["records", "files-size", "data-files", "delete-files", "position-deletes", "equality-deletes"];

/// What one snapshot adds and removes.
#[derive(Default)]
pub(super) struct Counts {
    added: BTreeMap<&'static str, u64>,
    removed: BTreeMap<&'static str, u64>,
    partitions: HashSet<(i32, Partition)>,
}

impl Counts {
    pub fn add(&mut self, file: &ContentFile) {
        count(file, &mut self.added);
        self.partitions.insert((file.spec_id, file.partition.clone()));
    }

    pub fn remove(&mut self, file: &ContentFile) {
        count(file, &mut self.removed);
        self.partitions.insert((file.spec_id, file.partition.clone()));
    }

    /// The summary of a snapshot whose parent, if it has one, has the summary `parent`.
    pub fn summary(&self, kind: CommitKind, parent: Option<&Summary>) -> Summary {
        let added = self.added.iter().map(|(thing, count)| (format!("added-{thing}"), *count));
        let removed = self.removed.iter().map(|(thing, count)| {
            let verb = if matches!(*thing, "records" | "data-files") { "deleted" } else { "removed" };
            (format!("{verb}-{thing}"), *count)
        });
        // A total that the parent lacks is unknown from then on.
        let totals = TOTALLED.into_iter().filter_map(|thing| {
            let key = format!("total-{thing}");
            let before: u64 = parent.map_or(Some(0), |parent| parent.get(&key)?.parse().ok())?;
            let of = |counts: &BTreeMap<_, u64>| counts.get(thing).copied().unwrap_or(0);
            Some((key, before.checked_add(of(&self.added))?.checked_sub(of(&self.removed))?))
        });
        let words =
            [("operation", kind.name()), ("engine-name", "anylake"), ("engine-version", env!("CARGO_PKG_VERSION"))];
        let partitions = ("changed-partition-count".to_string(), self.partitions.len() as u64);
        let numbers =
            added.chain(removed).chain(totals).chain([partitions]).map(|(key, count)| (key, count.to_string()));
        numbers.chain(words.map(|(key, word)| (key.into(), word.into()))).collect()
    }
}

fn count(file: &ContentFile, counts: &mut BTreeMap<&'static str, u64>) {
    let (files, rows): (&[_], _) = match file.content {
        Content::Data => (&["data-files"], "records"),
        Content::PositionDeletes if file.is_vector() => (&["delete-files", "dvs"], "position-deletes"),
        Content::PositionDeletes => (&["delete-files", "position-delete-files"], "position-deletes"),
        Content::EqualityDeletes => (&["delete-files", "equality-delete-files"], "equality-deletes"),
    };
    let amounts = [(rows, file.known_rows().unwrap_or(0)), ("files-size", file.content_size.unwrap_or(file.size))];
    for (thing, amount) in files.iter().map(|thing| (*thing, 1)).chain(amounts) {
        let count = counts.entry(thing).or_default();
        *count = count.saturating_add(amount);
    }
}
