//! Dividing the keys of a bucket among its files, so that each key is merged once and few are in memory at a time.

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use anylake_table::{DataFile, FileStats, LogFile, Logs, Overlap, Schema, Value};
use itertools::Itertools;

use super::Rules;
use crate::table::NAME;

type Key = Vec<Value>;

/// A file whose records are sorted by key.
pub(crate) struct SortedFile {
    pub file: DataFile,
    /// Its first and last key, if they can be believed.
    pub keys: Option<(Key, Key)>,
    pub level: i64,
    pub may_retract: bool,
    /// They hold for its rows only if it is merged with no other file.
    pub value_stats: FileStats,
}

impl SortedFile {
    /// The file as it is read when its records are its rows.
    pub fn alone(self) -> DataFile {
        let mut file = self.file;
        let known = file.stats.0.iter().map(|(id, _)| *id).collect_vec();
        file.stats.0.extend(self.value_stats.0.into_iter().filter(|(id, _)| !known.contains(id)));
        file
    }

    fn first(&self) -> &[Value] {
        self.keys.as_ref().map_or(&[], |(first, _)| first)
    }

    fn last(&self) -> &[Value] {
        self.keys.as_ref().map_or(&[], |(_, last)| last)
    }
}

fn compare(a: &[Value], b: &[Value]) -> Ordering {
    a.iter().zip(b).filter_map(|(a, b)| a.compare(b)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// What to read for the files of one bucket, which come oldest first.
pub(crate) fn arrange(mut files: Vec<SortedFile>, rules: &Rules, schema: &Schema) -> Vec<DataFile> {
    if rules.is_merged_on_write && files.iter().all(|file| file.level > 0 && !file.may_retract) {
        return files.into_iter().map(SortedFile::alone).collect();
    }
    // Keys that are not known are empty, which equals every key, so that all the files overlap.
    if files.iter().any(|file| file.keys.is_none() || compare(file.first(), file.last()).is_gt()) {
        files.iter_mut().for_each(|file| file.keys = None);
    }
    let mut arranged = Vec::new();
    for mut section in sections(files) {
        match &section[..] {
            [only] if !only.may_retract => arranged.extend(section.pop().map(SortedFile::alone)),
            _ => arranged.extend(divide(&section, rules, schema)),
        }
    }
    arranged
}

/// Groups the files whose keys overlap, directly or through others. Each group is oldest first.
fn sections(files: Vec<SortedFile>) -> Vec<Vec<SortedFile>> {
    let mut sections: Vec<(Key, Vec<(usize, SortedFile)>)> = Vec::new();
    for (age, file) in files.into_iter().enumerate().sorted_by(|(_, a), (_, b)| compare(a.first(), b.first())) {
        match sections.last_mut() {
            Some((last, section)) if compare(file.first(), last).is_le() => {
                if compare(file.last(), last).is_gt() {
                    *last = file.last().to_vec();
                }
                section.push((age, file));
            }
            _ => sections.push((file.last().to_vec(), vec![(age, file)])),
        }
    }
    let by_age =
        |section: Vec<(usize, SortedFile)>| section.into_iter().sorted_by_key(|(age, _)| *age).map(|(_, file)| file);
    sections.into_iter().map(|(_, section)| by_age(section).collect()).collect()
}

/// The places of the biggest files that do not overlap each other, in order of key. These are streamed.
fn bases(section: &[SortedFile]) -> Vec<usize> {
    let mut bases: Vec<usize> = Vec::new();
    for (place, file) in section.iter().enumerate().sorted_by_key(|(_, file)| Reverse(file.file.size)) {
        let at = bases.partition_point(|base| compare(section[*base].last(), file.first()).is_lt());
        if bases.get(at).is_none_or(|next| compare(file.last(), section[*next].first()).is_lt()) {
            bases.insert(at, place);
        }
    }
    bases
}

/// Gives each base the keys after the base before it, through its own last one, and the other files that have some.
fn divide(section: &[SortedFile], rules: &Rules, schema: &Schema) -> Vec<DataFile> {
    let bases = bases(section);
    let others = (0..section.len()).filter(|place| !bases.contains(place)).collect_vec();
    let (needs, rules) = (rules.needs(schema), Arc::new(serde_json::json!(rules)));
    let with_logs = |(index, base): (usize, &usize)| {
        let after = index.checked_sub(1).map(|before| section[bases[before]].last());
        let through = (index + 1 < bases.len()).then(|| section[*base].last());
        let overlapping = others.iter().copied().filter(|other| {
            after.is_none_or(|after| compare(section[*other].last(), after).is_gt())
                && through.is_none_or(|through| compare(section[*other].first(), through).is_le())
        });
        let overlapping = overlapping.collect_vec();
        let bare = |place: &usize| DataFile { stats: FileStats::default(), ..section[*place].file.clone() };
        let overlap = Overlap {
            files: overlapping.iter().map(bare).collect(),
            older: overlapping.partition_point(|other| other < base),
            after: after.map(<[_]>::to_vec),
            through: through.map(<[_]>::to_vec),
        };
        let logs = Logs {
            format: NAME.into(),
            files: overlap
                .files
                .iter()
                .map(|file| LogFile { location: file.location.clone(), size: file.size })
                .collect(),
            needs: needs.clone(),
            rules: Arc::clone(&rules),
            overlap: Some(overlap),
        };
        DataFile { logs: Some(logs), ..bare(base) }
    };
    bases.iter().enumerate().map(with_logs).collect()
}
