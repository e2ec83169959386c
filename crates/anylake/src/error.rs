//! The error that applications see, worded for their users.

use std::fmt;

use anylake_engine::{ErrorKind, Fault};
use anylake_sql::Position;

use crate::Statement;

/// How many characters of a long line are shown on each side of the caret.
const EXCERPT_REACH: usize = 60;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. Its `Display` is meant for users, and points at the place in the SQL where there is one.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(error: anylake_engine::Error) -> Self {
        let Fault { kind, message } = Fault::of(&error);
        Self { kind, message }
    }

    pub(crate) fn in_statement(error: anylake_engine::Error, statement: &Statement<'_>) -> Self {
        let Fault { kind, message } = Fault::of(&error);
        match error {
            anylake_engine::Error::At { position, .. } => {
                Self { kind, message: format!("{message}\n{}", Excerpt { statement, position }) }
            }
            _ => Self { kind, message },
        }
    }
}

/// The line of a statement that holds a position, with a caret under it.
struct Excerpt<'a> {
    statement: &'a Statement<'a>,
    position: Position,
}

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.statement.text.lines().nth(self.position.line - 1).unwrap_or_default();
        let skipped = (self.position.column - 1).saturating_sub(EXCERPT_REACH);
        let shown = line.chars().skip(skipped).take(2 * EXCERPT_REACH).map(|c| if c.is_control() { ' ' } else { c });
        writeln!(f, "at {}:", self.position.after(self.statement.start))?;
        writeln!(f, "  {}", shown.collect::<String>())?;
        write!(f, "  {:>1$}", '^', self.position.column - skipped)
    }
}
