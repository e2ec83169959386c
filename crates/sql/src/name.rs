//! The names of tables, columns and versions.

use std::fmt;

use sqlparser::ast::{Expr, Ident};

use crate::Position;

/// A column's name, followed by the names of fields inside it.
pub type ColumnPath = Vec<String>;

/// A dotted name of a table, view, namespace or procedure, or a `'path'`. It has at least one part.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name(pub Vec<Ident>);

impl Name {
    /// The parts, without their quotes.
    pub fn parts(&self) -> Vec<&str> {
        self.0.iter().map(|part| part.value.as_str()).collect()
    }

    pub fn last(&self) -> &str {
        self.0.last().map_or("", |part| &part.value)
    }

    /// The path, if the name is a bare `'path'`.
    pub fn as_path(&self) -> Option<&str> {
        match &self.0[..] {
            [only] if only.quote_style == Some('\'') => Some(&only.value),
            _ => None,
        }
    }

    /// The two halves of a name that looks like ``format.`path` ``.
    pub fn as_format_and_path(&self) -> Option<(&str, &str)> {
        match &self.0[..] {
            [format, path] if path.quote_style.is_some() => Some((&format.value, &path.value)),
            _ => None,
        }
    }

    pub fn position(&self) -> Option<Position> {
        Position::of(self.0.first()?.span.start)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        sqlparser::ast::ObjectName::from(self.0.clone()).fmt(f)
    }
}

/// `VERSION AS OF` or `TIMESTAMP AS OF`, with a constant expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AsOf {
    Version(Box<Expr>),
    Timestamp(Box<Expr>),
}
