//! The merge engines, which fold the records of one key into its row. They choose values, and never copy one.

use std::cmp::Ordering;

use anylake_table::{FieldId, Result, invalid};
use arrow::array::{Int8Array, Int64Array, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::row::Rows;

use super::rules::{Engine, Rules};

/// A record, as the number of its chunk and its row there.
pub(super) type Place = (usize, usize);

/// The first chunk is one row of nulls.
pub(super) const NULLS: Place = (0, 0);

const UPDATE_BEFORE: i8 = 1;
const DELETE: i8 = 3;

/// Some records of one file.
pub(super) struct Chunk {
    pub batch: RecordBatch,
    /// Where its file stands among the others, oldest first.
    pub age: usize,
    pub numbers: Int64Array,
    pub kinds: Int8Array,
    pub nulls: Vec<Option<NullBuffer>>,
    /// The sequence fields, and the ordering fields of each sequence group, as bytes that sort as they do.
    pub sequence: Option<Rows>,
    pub orderings: Vec<Rows>,
}

impl Chunk {
    pub fn memory_size(&self) -> usize {
        self.batch.get_array_memory_size() + self.sequence.iter().chain(&self.orderings).map(Rows::size).sum::<usize>()
    }
}

/// Where the values of a merged row are.
pub(super) enum Row {
    Record(Place),
    Columns(Vec<Place>),
}

/// The rules, with their fields as the numbers of columns.
pub(super) struct Folder {
    rules: Rules,
    /// For each sequence group, its ordering columns and those of its members that are read.
    groups: Vec<(Vec<usize>, Vec<usize>)>,
    ungrouped: Vec<usize>,
    width: usize,
}

impl Folder {
    pub fn new(rules: Rules, columns: &[FieldId]) -> Self {
        let find = |ids: &[FieldId]| (0..columns.len()).filter(|column| ids.contains(&columns[*column])).collect();
        let groups: Vec<(Vec<_>, Vec<_>)> =
            rules.groups.iter().map(|group| (find(&group.ordering), find(&group.members))).collect();
        let is_grouped = |column: &usize| {
            groups.iter().any(|(ordering, members)| ordering.contains(column) || members.contains(column))
        };
        let ungrouped = (0..columns.len()).filter(|column| !is_grouped(column)).collect();
        Self { rules, groups, ungrouped, width: columns.len() }
    }

    /// The row that these records of one key leave, if any.
    pub fn fold(&self, chunks: &[Chunk], records: &mut [Place]) -> Result<Option<Row>> {
        let is_addition = |record: &Place| !is_retraction(chunks, *record);
        // As in Paimon, a record that stands alone passes no engine.
        if let [only] = records {
            return Ok(is_addition(only).then_some(Row::Record(*only)));
        }
        records.sort_by(|a, b| compare(chunks, *a, *b));
        let mut counted = records.iter().copied().filter(|record| !self.rules.ignores_deletes || is_addition(record));
        match self.rules.engine {
            Engine::Deduplicate => Ok(counted.next_back().filter(is_addition).map(Row::Record)),
            Engine::FirstRow if counted.clone().all(|record| is_addition(&record)) => {
                Ok(counted.next().map(Row::Record))
            }
            Engine::FirstRow => invalid!("a first-row table holds a delete record; set its option 'ignore-delete'"),
            Engine::PartialUpdate => self.update_partially(chunks, records),
        }
    }

    fn update_partially(&self, chunks: &[Chunk], records: &[Place]) -> Result<Option<Row>> {
        // Paimon starts from the values of a leading retraction, even of one that it ignores.
        let leading = records.first().copied().filter(|first| is_retraction(chunks, *first));
        let mut row = vec![leading.unwrap_or(NULLS); self.width];
        let (mut was_added, mut is_removed) = (false, false);
        for &record in records {
            is_removed = false;
            if !is_retraction(chunks, record) {
                self.add(chunks, &mut row, record);
                was_added = true;
            } else if !self.rules.ignores_deletes && self.retract(chunks, &mut row, record)? {
                row.fill(record);
                is_removed = true;
            }
        }
        Ok((was_added && !is_removed).then_some(Row::Columns(row)))
    }

    fn add(&self, chunks: &[Chunk], row: &mut [Place], record: Place) {
        for &column in self.ungrouped.iter().filter(|column| has_value(chunks, record, **column)) {
            row[column] = record;
        }
        for (group, (ordering, members)) in self.groups.iter().enumerate() {
            if self.advances(chunks, row, record, group) {
                ordering.iter().chain(members).for_each(|column| row[*column] = record);
            }
        }
    }

    /// Applies a retraction, and says whether it removes the whole row.
    fn retract(&self, chunks: &[Chunk], row: &mut [Place], record: Place) -> Result<bool> {
        let is_delete = chunks[record.0].kinds.value(record.1) == DELETE;
        if self.groups.is_empty() && !self.rules.removes_on_delete {
            invalid!(
                "a partial-update table holds a delete record; set its option 'ignore-delete' or \
                 'partial-update.remove-record-on-delete'"
            );
        }
        for (group, (ordering, members)) in self.groups.iter().enumerate() {
            if self.advances(chunks, row, record, group) {
                if is_delete && self.rules.groups[group].removes_row {
                    return Ok(true);
                }
                ordering.iter().for_each(|column| row[*column] = record);
                members.iter().for_each(|column| row[*column] = NULLS);
            }
        }
        Ok(is_delete && self.groups.is_empty())
    }

    /// Whether a record has ordering values for a group, and they are not behind those of the row.
    fn advances(&self, chunks: &[Chunk], row: &[Place], record: Place, group: usize) -> bool {
        let columns = &self.groups[group].0;
        let ordering = |(chunk, row): Place| chunks[chunk].orderings[group].row(row);
        columns.iter().any(|column| has_value(chunks, record, *column)) && ordering(record) >= ordering(row[columns[0]])
    }
}

fn is_retraction(chunks: &[Chunk], (chunk, row): Place) -> bool {
    matches!(chunks[chunk].kinds.value(row), UPDATE_BEFORE | DELETE)
}

fn has_value(chunks: &[Chunk], (chunk, row): Place, column: usize) -> bool {
    chunks[chunk].nulls[column].as_ref().is_none_or(|nulls| nulls.is_valid(row))
}

/// The order in which records apply. Writers that race can repeat a sequence number, and then the later commit wins.
fn compare(chunks: &[Chunk], a: Place, b: Place) -> Ordering {
    let rank = |place @ (chunk, row): Place| {
        let chunk = &chunks[chunk];
        let sequence = chunk.sequence.as_ref().map(|sequence| sequence.row(row));
        (sequence, chunk.numbers.value(row), !is_retraction(chunks, place), chunk.age)
    };
    rank(a).cmp(&rank(b))
}
