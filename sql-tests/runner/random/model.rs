//! A table as plain rows in memory, which says what each statement must do.

use std::collections::BTreeMap;

use super::statement::{Assignment, Condition, Source, Statement};

/// A column's identity, which outlives its name.
pub type ColumnId = usize;

/// The columns that every table has, and that no statement alters.
pub const ID: ColumnId = 0;
pub const PART: ColumnId = 1;
pub const SEQ: ColumnId = 2;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Number(i64),
    Text(String),
}

/// A column that is absent is null.
pub type Row = BTreeMap<ColumnId, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Int,
    BigInt,
    String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub ty: Type,
}

/// One version of the table. No two rows have the same [`ID`].
#[derive(Clone, Debug)]
pub struct Model {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// Whether columns may be dropped, renamed and widened, which Delta allows only once it is asked to.
    pub evolves: bool,
}

impl Model {
    pub fn new(evolves: bool) -> Self {
        let columns =
            [("id", Type::Int), ("part", Type::String), ("seq", Type::Int), ("a", Type::Int), ("b", Type::String)];
        let columns = columns.into_iter().enumerate().map(|(id, (name, ty))| Column { id, name: name.to_string(), ty });
        Self { columns: columns.collect(), rows: Vec::new(), evolves }
    }

    pub fn name(&self, id: ColumnId) -> &str {
        &self.columns[self.position(id)].name
    }

    fn position(&self, id: ColumnId) -> usize {
        self.columns.iter().position(|column| column.id == id).expect("statements name only columns that exist")
    }

    /// The row that has the id of `other`.
    pub fn find(&self, other: &Row) -> Option<&Row> {
        self.rows.iter().find(|row| row[&ID] == other[&ID])
    }

    /// Gives the number of rows affected, for the statements that report one.
    pub fn apply(&mut self, statement: &Statement) -> Option<usize> {
        match statement {
            Statement::Insert(rows) => return Some(rows.iter().filter(|row| self.upsert(row)).count()),
            Statement::Overwrite { part, rows } => {
                self.rows.retain(|row| part.is_some() && row.get(&PART) != part.as_ref());
                self.rows.extend(rows.iter().cloned());
                return Some(rows.len());
            }
            Statement::Update(assignment, condition) => {
                let matching = self.rows.iter_mut().filter(|row| condition.holds(row));
                return Some(matching.map(|row| assignment.apply(row)).count());
            }
            Statement::Delete(condition) => return Some(self.delete(|row| condition.holds(row))),
            Statement::Merge { rows, delete_matched, delete_unmatched } => {
                return Some(self.merge(rows, delete_matched.as_ref(), delete_unmatched.as_ref()));
            }
            Statement::Truncate => self.rows.clear(),
            Statement::Optimize => {}
            Statement::Restore(_, earlier) => self.clone_from(earlier),
            Statement::AllowEvolution => self.evolves = true,
            Statement::Add(column) => self.columns.push(column.clone()),
            Statement::Drop(id) => self.columns.retain(|column| column.id != *id),
            Statement::Rename(id, name) => self.column_mut(*id).name.clone_from(name),
            Statement::Widen(id) => self.column_mut(*id).ty = Type::BigInt,
        }
        None
    }

    fn column_mut(&mut self, id: ColumnId) -> &mut Column {
        let position = self.position(id);
        &mut self.columns[position]
    }

    /// Whether the row was taken. Only a table with an ordering column is ever given an id that it has.
    fn upsert(&mut self, new: &Row) -> bool {
        let is_stale = self.find(new).is_some_and(|old| old[&SEQ] > new[&SEQ]);
        if !is_stale {
            self.put(new);
        }
        !is_stale
    }

    fn put(&mut self, new: &Row) {
        self.delete(|row| row[&ID] == new[&ID]);
        self.rows.push(new.clone());
    }

    fn delete(&mut self, is_doomed: impl Fn(&Row) -> bool) -> usize {
        self.rows.extract_if(.., |row| is_doomed(row)).count()
    }

    fn merge(&mut self, source: &[Row], matched: Option<&Condition>, unmatched: Option<&Condition>) -> usize {
        let meets = |condition: Option<&Condition>, row: &Row| condition.is_some_and(|condition| condition.holds(row));
        let deleted = self.delete(|row| source.iter().all(|new| new[&ID] != row[&ID]) && meets(unmatched, row));
        for new in source {
            if self.find(new).is_some_and(|old| meets(matched, old)) {
                self.delete(|row| row[&ID] == new[&ID]);
            } else {
                self.put(new);
            }
        }
        deleted + source.len()
    }

    /// `rows` as a query over this version prints them, sorted.
    pub fn print(&self, rows: &[Row]) -> Vec<Vec<String>> {
        let cell = |value: Option<&Value>| match value {
            None => "NULL".to_string(),
            Some(Value::Number(number)) => number.to_string(),
            Some(Value::Text(text)) => text.clone(),
        };
        let line = |row: &Row| self.columns.iter().map(|column| cell(row.get(&column.id))).collect();
        let mut lines: Vec<_> = rows.iter().map(line).collect();
        lines.sort();
        lines
    }
}

impl Condition {
    fn holds(&self, row: &Row) -> bool {
        self.evaluate(row) == Some(true)
    }

    /// `None` is SQL's unknown.
    fn evaluate(&self, row: &Row) -> Option<bool> {
        match self {
            Self::Compare(column, wanted, value) => Some(row.get(column)?.cmp(value) == *wanted),
            Self::IsNull(column) => Some(!row.contains_key(column)),
            Self::Not(inner) => inner.evaluate(row).map(|truth| !truth),
            Self::Or(left, right) => match (left.evaluate(row), right.evaluate(row)) {
                (Some(true), _) | (_, Some(true)) => Some(true),
                (left, right) => left.and(right),
            },
        }
    }
}

impl Assignment {
    fn apply(&self, row: &mut Row) {
        let value = match (&self.source, row.remove(&self.column)) {
            (Source::Constant(value), _) => value.clone(),
            (Source::Increment, Some(Value::Number(number))) => Some(Value::Number(number + 1)),
            (Source::Increment, _) => None,
        };
        row.extend(value.map(|value| (self.column, value)));
    }
}
