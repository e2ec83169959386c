//! The error that applications see, worded for their users.

use std::fmt;

use anylake_sql::Position;
use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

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

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not SQL.
    Syntax,
    /// A table, version, column or other named thing is not there.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// The statement is wrong, or a value does not fit.
    Invalid,
    /// The statement or the table needs a feature that anylake lacks.
    Unsupported,
    /// A file is not what its format requires.
    Corrupt,
    /// Another writer got in the way. Nothing was committed, and running the statement again may succeed.
    Conflict,
    /// The commit may or may not have landed. Look at the table's history before running the statement again.
    UnknownOutcome,
    /// Storage or a catalog failed or refused.
    Storage,
    /// The statement needs more memory or disk than it may use.
    ResourcesExhausted,
    /// A fault in anylake.
    Internal,
}

impl Error {
    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(error: anylake_engine::Error) -> Self {
        let (kind, message) = of_engine(&error);
        Self { kind, message }
    }

    pub(crate) fn in_statement(error: anylake_engine::Error, statement: &Statement<'_>) -> Self {
        let (kind, message) = of_engine(&error);
        match error {
            anylake_engine::Error::At { position, .. } => {
                Self { kind, message: format!("{message}\n{}", Excerpt { statement, position }) }
            }
            _ => Self { kind, message },
        }
    }
}

fn of_engine(error: &anylake_engine::Error) -> (ErrorKind, String) {
    match error {
        anylake_engine::Error::Table(error) => of_table(error),
        anylake_engine::Error::Query(error) => of_query(error),
        anylake_engine::Error::Syntax(message) => (ErrorKind::Syntax, message.clone()),
        anylake_engine::Error::At { cause, .. } => of_engine(cause),
    }
}

fn of_table(error: &anylake_table::Error) -> (ErrorKind, String) {
    use anylake_table::Error::*;
    let kind = match error {
        NotFound(_) => ErrorKind::NotFound,
        AlreadyExists(_) => ErrorKind::AlreadyExists,
        Invalid(_) | Storage(anylake_storage::Error::BadLocation { .. }) => ErrorKind::Invalid,
        Unsupported(_) => ErrorKind::Unsupported,
        Corrupt { .. } | Parquet(_) => ErrorKind::Corrupt,
        Conflict(_) => ErrorKind::Conflict,
        UnknownOutcome(_) => ErrorKind::UnknownOutcome,
        Storage(_) | Catalog(_) => ErrorKind::Storage,
        Arrow(error) => return of_arrow(error),
    };
    (kind, error.to_string())
}

fn of_query(error: &DataFusionError) -> (ErrorKind, String) {
    use DataFusionError::*;
    let error = error.find_root();
    let kind = match error {
        External(cause) => return of_foreign(cause.as_ref()),
        ArrowError(cause, _) => return of_arrow(cause),
        ResourcesExhausted(detail) => {
            return (ErrorKind::ResourcesExhausted, format!("out of memory; raise the memory limit. {detail}"));
        }
        NotImplemented(detail) if detail.contains("<subquery>") => {
            let advice = "tie it to the outer query only with =, or write it as a join";
            return (ErrorKind::Unsupported, format!("a subquery of this shape is not supported here; {advice}"));
        }
        NotImplemented(_) => ErrorKind::Unsupported,
        ParquetError(_) => ErrorKind::Corrupt,
        ObjectStore(_) | IoError(_) => ErrorKind::Storage,
        Internal(_) | ExecutionJoin(_) => ErrorKind::Internal,
        _ => ErrorKind::Invalid,
    };
    (kind, error.message().into_owned())
}

fn of_arrow(error: &ArrowError) -> (ErrorKind, String) {
    use ArrowError::*;
    match error {
        ExternalError(cause) => of_foreign(cause.as_ref()),
        CastError(message) | ParseError(message) | ComputeError(message) | InvalidArgumentError(message) => {
            (ErrorKind::Invalid, message.clone())
        }
        DivideByZero => (ErrorKind::Invalid, "division by zero; try_divide gives NULL instead".to_string()),
        IoError(message, _) => (ErrorKind::Storage, message.clone()),
        other => (ErrorKind::Invalid, other.to_string()),
    }
}

/// Finds our own errors inside the boxes in which DataFusion and Arrow carry them.
fn of_foreign(error: &(dyn std::error::Error + 'static)) -> (ErrorKind, String) {
    let known = (error.downcast_ref().map(of_table))
        .or_else(|| error.downcast_ref().map(of_engine))
        .or_else(|| error.downcast_ref().map(of_query))
        .or_else(|| error.downcast_ref().map(of_arrow));
    known.unwrap_or_else(|| (ErrorKind::Invalid, error.to_string()))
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
