//! The statements, each as SQL and as what it does to a list of rows.

use itertools::Itertools;
use rand::Rng;

use super::fixture::Fixture;

/// `(id, n)`, in order. A row's third column, `p`, is `id % 2`.
pub type Rows = Vec<(i64, i64)>;

/// The table's first version, to which it can be restored.
pub const FIRST_ROWS: [(i64, i64); 3] = [(1, 0), (2, 0), (3, 0)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statement {
    /// With the first rows.
    Create,
    CreateIfMissing,
    Select,
    Insert(i64),
    /// Adds a row whose value depends on every other.
    InsertTotal(i64),
    Overwrite(i64),
    Increment(i64),
    IncrementPartition(i64),
    Delete(i64),
    DeletePositive,
    Merge(i64),
    AddColumn(i64),
    Restore,
    Optimize,
    Vacuum,
}

impl Statement {
    /// `new_id` is this statement's alone. The other ids are few, so that statements collide.
    pub fn random(rng: &mut impl Rng, new_id: i64) -> Self {
        let id = rng.random_range(1..=4);
        match rng.random_range(0..25) {
            0..3 => Self::Select,
            3..6 => Self::Insert(new_id),
            6..8 => Self::InsertTotal(new_id),
            8 => Self::Overwrite(new_id),
            9..12 => Self::Increment(id),
            12 => Self::IncrementPartition(id % 2),
            13..15 => Self::Delete(id),
            15 => Self::DeletePositive,
            16..18 => Self::Merge([id, 5][rng.random_range(0..2)]),
            18 => Self::AddColumn(new_id),
            19 => Self::Restore,
            20..23 => Self::Optimize,
            _ => Self::Vacuum,
        }
    }

    pub fn sql(self, fixture: &Fixture) -> String {
        match self {
            Self::Create => {
                format!("CREATE TABLE t {} AS SELECT id, id % 2 AS p, id - id AS n FROM range(1, 4)", fixture.clauses())
            }
            Self::CreateIfMissing => {
                format!("CREATE TABLE IF NOT EXISTS t (id BIGINT, p BIGINT, n BIGINT) {}", fixture.clauses())
            }
            Self::Select => "SELECT id, n FROM t ORDER BY id, n".into(),
            Self::Insert(id) => format!("INSERT INTO t (id, p, n) VALUES ({id}, {}, 0)", id % 2),
            Self::InsertTotal(id) => {
                format!("INSERT INTO t (id, p, n) SELECT {id}, {}, coalesce(sum(n + 1), 0) FROM t", id % 2)
            }
            Self::Overwrite(id) => format!("INSERT OVERWRITE t (id, p, n) VALUES ({id}, {}, 0)", id % 2),
            Self::Increment(id) => format!("UPDATE t SET n = n + 1 WHERE id = {id}"),
            Self::IncrementPartition(p) => format!("UPDATE t SET n = n + 1 WHERE p = {p}"),
            Self::Delete(id) => format!("DELETE FROM t WHERE id = {id}"),
            Self::DeletePositive => "DELETE FROM t WHERE n > 0".into(),
            Self::Merge(id) => format!(
                "MERGE INTO t USING (SELECT {id} AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = 2 * n + 10 \
                 WHEN NOT MATCHED THEN INSERT (id, p, n) VALUES (s.id, s.id % 2, 0)"
            ),
            Self::AddColumn(id) => format!("ALTER TABLE t ADD COLUMN c{id} INT"),
            Self::Restore => format!("RESTORE TABLE t TO VERSION AS OF {}", fixture.first_version),
            Self::Optimize => "OPTIMIZE t".into(),
            Self::Vacuum => "VACUUM t".into(),
        }
    }

    /// The rows afterwards, and the answer that the client must get, if the rows settle that.
    pub fn apply(self, rows: &Rows) -> (Rows, Option<String>) {
        let count = |count: usize| Some(count.to_string());
        let insert = |row| ([&rows[..], &[row]].concat(), count(1));
        let change = |matches: &dyn Fn(i64, i64) -> bool, new: &dyn Fn(i64) -> Option<i64>| {
            let changed = rows.iter().filter_map(|&(id, n)| Some((id, if matches(id, n) { new(n)? } else { n })));
            (changed.collect::<Rows>(), count(rows.iter().filter(|(id, n)| matches(*id, *n)).count()))
        };
        let (mut after, answer) = match self {
            Self::Create | Self::Restore => (FIRST_ROWS.into(), None),
            Self::Select => (rows.clone(), Some(rows.iter().map(|(id, n)| format!("{id},{n}")).join(";"))),
            Self::Insert(id) => insert((id, 0)),
            Self::InsertTotal(id) => insert((id, rows.iter().map(|(_, n)| n + 1).sum())),
            Self::Overwrite(id) => (vec![(id, 0)], count(1)),
            Self::Increment(key) => change(&|id, _| id == key, &|n| Some(n + 1)),
            Self::IncrementPartition(p) => change(&|id, _| id % 2 == p, &|n| Some(n + 1)),
            Self::Delete(key) => change(&|id, _| id == key, &|_| None),
            Self::DeletePositive => change(&|_, n| n > 0, &|_| None),
            Self::Merge(key) if rows.iter().all(|(id, _)| *id != key) => insert((key, 0)),
            Self::Merge(key) => change(&|id, _| id == key, &|n| Some(2 * n + 10)),
            Self::CreateIfMissing | Self::AddColumn(_) | Self::Optimize | Self::Vacuum => (rows.clone(), None),
        };
        after.sort_unstable();
        (after, answer)
    }
}
