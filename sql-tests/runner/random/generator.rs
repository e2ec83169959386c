//! Choosing the next statement. Ids, values and names come from small pools, so that they often meet again.

use std::cmp::Ordering;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};

use super::layout::Layout;
use super::model::{Column, ColumnId, ID, Model, PART, Row, SEQ, Type, Value};
use super::statement::{Assignment, Condition, Source, Statement};

const IDS: i64 = 24;
const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
const TEXTS: [&str; 3] = ["x", "y", "z"];

pub struct Generator {
    random: StdRng,
    layout: &'static Layout,
    last_column: ColumnId,
}

impl Generator {
    pub fn new(seed: u64, layout: &'static Layout, table: &Model) -> Self {
        Self { random: StdRng::seed_from_u64(seed), layout, last_column: table.columns.len() }
    }

    pub fn next(&mut self, table: &Model, versions: &[(String, Model)]) -> Statement {
        loop {
            if let Some(statement) = self.attempt(table, versions) {
                return statement;
            }
        }
    }

    /// `None` if the table has nothing that the chosen kind of statement could work on.
    fn attempt(&mut self, table: &Model, versions: &[(String, Model)]) -> Option<Statement> {
        Some(match self.random.random_range(0..100) {
            0..20 => self.insert(table)?,
            // Most statements teach nothing on an empty table.
            _ if table.rows.is_empty() && self.random.random_bool(0.9) => return None,
            20..25 => self.overwrite(table)?,
            25..42 => Statement::Update(self.assignment(table)?, self.condition(table)?),
            42..54 => Statement::Delete(self.condition(table)?),
            54..68 => self.merge(table)?,
            68..70 => Statement::Truncate,
            70..76 => Statement::Optimize,
            76..83 => versions.choose(&mut self.random).cloned().map(|(name, then)| Statement::Restore(name, then))?,
            83..88 => self.add_column(table)?,
            _ if !table.evolves => Statement::AllowEvolution,
            88..92 => Statement::Drop(self.column(table, |column| column.id > SEQ)?.id),
            92..96 => Statement::Rename(self.column(table, |column| column.id > SEQ)?.id, self.unused_name(table)?),
            _ => Statement::Widen(self.column(table, |column| column.id > SEQ && column.ty == Type::Int)?.id),
        })
    }

    fn insert(&mut self, table: &Model) -> Option<Statement> {
        let mut rows = self.rows(table);
        rows.retain_mut(|row| match table.find(row) {
            None => true,
            // An upsert looks for the key in the new row's partition alone.
            Some(old) => {
                row.remove(&PART);
                row.extend(old.get(&PART).map(|part| (PART, part.clone())));
                self.layout.ordered
            }
        });
        (!rows.is_empty()).then_some(Statement::Insert(rows))
    }

    fn overwrite(&mut self, table: &Model) -> Option<Statement> {
        let part = (self.layout.partitioned && self.random.random_bool(0.7)).then(|| self.text());
        let mut rows = self.rows(table);
        if let Some(part) = &part {
            rows.retain(|row| table.find(row).is_none_or(|old| old.get(&PART) == Some(part)));
            rows.iter_mut().for_each(|row| drop(row.insert(PART, part.clone())));
        }
        (!rows.is_empty()).then_some(Statement::Overwrite { part, rows })
    }

    fn merge(&mut self, table: &Model) -> Option<Statement> {
        let mut rows = self.rows(table);
        if self.layout.ordered {
            rows.retain(|row| table.find(row).is_none_or(|old| old[&SEQ] <= row[&SEQ]));
        }
        let delete_matched = self.condition(table).filter(|_| self.random.random_bool(0.5));
        let delete_unmatched = self.condition(table).filter(|_| self.random.random_bool(0.25));
        (!rows.is_empty()).then_some(Statement::Merge { rows, delete_matched, delete_unmatched })
    }

    fn add_column(&mut self, table: &Model) -> Option<Statement> {
        self.last_column += 1;
        let ty = if self.random.random() { Type::Int } else { Type::String };
        Some(Statement::Add(Column { id: self.last_column, name: self.unused_name(table)?, ty }))
    }

    fn assignment(&mut self, table: &Model) -> Option<Assignment> {
        let column = self.column(table, |column| column.id != ID && column.id != SEQ)?;
        let increments = column.ty != Type::String && self.random.random();
        let source = if increments { Source::Increment } else { Source::Constant(self.value_or_null(column)) };
        Some(Assignment { column: column.id, source })
    }

    fn condition(&mut self, table: &Model) -> Option<Condition> {
        let column = self.column(table, |_| true)?;
        Some(match self.random.random_range(0..10) {
            0 => Condition::IsNull(column.id),
            1 => Condition::Not(self.condition(table)?.into()),
            2 => Condition::Or(self.condition(table)?.into(), self.condition(table)?.into()),
            _ => {
                let ordering = *[Ordering::Less, Ordering::Equal, Ordering::Greater].choose(&mut self.random)?;
                Condition::Compare(column.id, ordering, self.value(column))
            }
        })
    }

    /// At least one row, and each id once.
    fn rows(&mut self, table: &Model) -> Vec<Row> {
        let count = self.random.random_range(1..=10);
        let mut row = |_| -> Row {
            table.columns.iter().filter_map(|column| Some((column.id, self.value_or_null(column)?))).collect()
        };
        let rows = (0..count).map(&mut row).collect_vec();
        rows.into_iter().sorted().dedup_by(|left, right| left[&ID] == right[&ID]).collect()
    }

    fn value_or_null(&mut self, column: &Column) -> Option<Value> {
        (column.id == ID || column.id == SEQ || self.random.random_bool(0.85)).then(|| self.value(column))
    }

    fn value(&mut self, column: &Column) -> Value {
        match column.ty {
            Type::String => self.text(),
            _ if column.id == ID => Value::Number(self.random.random_range(0..IDS)),
            Type::BigInt if self.random.random() => Value::Number(self.random.random_range(-3..4) << 32),
            Type::Int | Type::BigInt => Value::Number(self.random.random_range(-3..4)),
        }
    }

    fn text(&mut self) -> Value {
        Value::Text(TEXTS[self.random.random_range(0..TEXTS.len())].to_string())
    }

    fn column<'a>(&mut self, table: &'a Model, suits: impl Fn(&Column) -> bool) -> Option<&'a Column> {
        table.columns.iter().filter(|column| suits(column)).choose(&mut self.random)
    }

    fn unused_name(&mut self, table: &Model) -> Option<String> {
        let unused = NAMES.iter().filter(|name| table.columns.iter().all(|column| column.name != **name));
        unused.choose(&mut self.random).map(ToString::to_string)
    }
}
