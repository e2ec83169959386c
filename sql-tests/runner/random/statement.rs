//! The statements that are tried, and their SQL.

use std::cmp::Ordering;

use itertools::Itertools;

use super::model::{Column, ColumnId, Model, PART, Row, Type, Value};

pub enum Statement {
    Insert(Vec<Row>),
    /// Replaces one partition, or else the whole table.
    Overwrite {
        part: Option<Value>,
        rows: Vec<Row>,
    },
    Update(Assignment, Condition),
    Delete(Condition),
    /// Updates or inserts `rows` by id. The conditions are about the table's rows.
    Merge {
        rows: Vec<Row>,
        delete_matched: Option<Condition>,
        delete_unmatched: Option<Condition>,
    },
    Truncate,
    Optimize,
    /// A version, and what the table was then.
    Restore(String, Model),
    AllowEvolution,
    Add(Column),
    Drop(ColumnId),
    Rename(ColumnId, String),
    Widen(ColumnId),
}

pub enum Condition {
    Compare(ColumnId, Ordering, Value),
    IsNull(ColumnId),
    Not(Box<Condition>),
    Or(Box<Condition>, Box<Condition>),
}

pub struct Assignment {
    pub column: ColumnId,
    pub source: Source,
}

pub enum Source {
    Constant(Option<Value>),
    Increment,
}

impl Statement {
    /// `table` is the state before the statement.
    pub fn sql(&self, table: &Model) -> String {
        match self {
            Self::Insert(rows) => format!("INSERT INTO t {}", values(rows, &table.columns)),
            Self::Overwrite { part: None, rows } => format!("INSERT OVERWRITE t {}", values(rows, &table.columns)),
            Self::Overwrite { part, rows } => {
                let others = table.columns.iter().filter(|column| column.id != PART).cloned().collect_vec();
                format!("INSERT OVERWRITE t PARTITION (part = {}) {}", literal(part.as_ref()), values(rows, &others))
            }
            Self::Update(set, condition) => format!("UPDATE t SET {} WHERE {}", set.sql(table), condition.sql(table)),
            Self::Delete(condition) => format!("DELETE FROM t WHERE {}", condition.sql(table)),
            Self::Merge { rows, delete_matched, delete_unmatched } => {
                let delete = |when: &str, condition: &Option<Condition>| match condition {
                    Some(condition) => format!(" WHEN {when} AND {} THEN DELETE", condition.sql(table)),
                    None => String::new(),
                };
                format!(
                    "MERGE INTO t USING ({}) AS s ({}) ON t.id = s.id{} \
                     WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *{}",
                    values(rows, &table.columns),
                    table.columns.iter().map(|column| &column.name).join(", "),
                    delete("MATCHED", delete_matched),
                    delete("NOT MATCHED BY SOURCE", delete_unmatched),
                )
            }
            Self::Truncate => "TRUNCATE TABLE t".to_string(),
            Self::Optimize => "OPTIMIZE t".to_string(),
            Self::Restore(version, _) => format!("RESTORE t TO VERSION AS OF {version}"),
            Self::AllowEvolution => "ALTER TABLE t SET TBLPROPERTIES \
                                     ('delta.columnMapping.mode' = 'name', 'delta.enableTypeWidening' = 'true')"
                .to_string(),
            Self::Add(column) => format!("ALTER TABLE t ADD COLUMN {}", column.sql()),
            Self::Drop(id) => format!("ALTER TABLE t DROP COLUMN {}", table.name(*id)),
            Self::Rename(id, name) => format!("ALTER TABLE t RENAME COLUMN {} TO {name}", table.name(*id)),
            Self::Widen(id) => format!("ALTER TABLE t ALTER COLUMN {} TYPE BIGINT", table.name(*id)),
        }
    }
}

impl Column {
    pub fn sql(&self) -> String {
        let ty = match self.ty {
            Type::Int => "INT",
            Type::BigInt => "BIGINT",
            Type::String => "STRING",
        };
        format!("{} {ty}", self.name)
    }
}

impl Condition {
    fn sql(&self, table: &Model) -> String {
        match self {
            Self::Compare(column, ordering, value) => {
                let operator = match ordering {
                    Ordering::Less => "<",
                    Ordering::Equal => "=",
                    Ordering::Greater => ">",
                };
                format!("t.{} {operator} {}", table.name(*column), literal(Some(value)))
            }
            Self::IsNull(column) => format!("t.{} IS NULL", table.name(*column)),
            Self::Not(inner) => format!("NOT ({})", inner.sql(table)),
            Self::Or(left, right) => format!("({} OR {})", left.sql(table), right.sql(table)),
        }
    }
}

impl Assignment {
    fn sql(&self, table: &Model) -> String {
        let name = table.name(self.column);
        match &self.source {
            Source::Constant(value) => format!("{name} = {}", literal(value.as_ref())),
            Source::Increment => format!("{name} = {name} + 1"),
        }
    }
}

fn values(rows: &[Row], columns: &[Column]) -> String {
    let tuple = |row: &Row| format!("({})", columns.iter().map(|column| literal(row.get(&column.id))).join(", "));
    format!("VALUES {}", rows.iter().map(tuple).join(", "))
}

fn literal(value: Option<&Value>) -> String {
    match value {
        None => "NULL".to_string(),
        Some(Value::Number(number)) => number.to_string(),
        Some(Value::Text(text)) => format!("'{text}'"),
    }
}
