//! The engine's error, which keeps its kind on the way through DataFusion.

use anylake_sql::Position;
use datafusion::error::DataFusionError;

/// The result of planning or running a statement.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Table(#[from] anylake_table::Error),

    #[error(transparent)]
    Query(DataFusionError),

    /// The statement could not be parsed.
    #[error("{0}")]
    Syntax(String),

    /// The cause lies at this place in the statement.
    #[error("{cause}")]
    At { position: Position, cause: Box<Error> },
}

impl Error {
    /// The table error at the root of this one, even if it was raised inside a running plan.
    pub fn as_table_error(&self) -> Option<&anylake_table::Error> {
        match self {
            Self::Table(error) => Some(error),
            Self::Query(error) => match error.find_root() {
                DataFusionError::External(cause) => cause.downcast_ref(),
                _ => None,
            },
            Self::Syntax(_) => None,
            Self::At { cause, .. } => cause.as_table_error(),
        }
    }

    /// Points the error at a place in the statement, unless it points somewhere already.
    pub(crate) fn at(self, position: Option<Position>) -> Self {
        match (self, position) {
            (placed @ Self::At { .. }, _) | (placed, None) => placed,
            (cause, Some(position)) => Self::At { position, cause: Box::new(cause) },
        }
    }

    /// Forgets a position that is in other text than the statement's, such as that of a view.
    pub(crate) fn unplaced(self) -> Self {
        if let Self::At { cause, .. } = self { *cause } else { self }
    }
}

/// For SQL that was in a string or on storage, whose positions are not those of the statement.
impl From<anylake_sql::Error> for Error {
    fn from(error: anylake_sql::Error) -> Self {
        Self::Syntax(error.message)
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error {
            DataFusionError::External(cause) => match cause.downcast() {
                Ok(error) => Self::Table(*error),
                Err(cause) => Self::Query(DataFusionError::External(cause)),
            },
            other => Self::Query(other),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Table(error) => Self::External(Box::new(error)),
            Error::Query(error) => error,
            Error::Syntax(message) => Self::Plan(message),
            Error::At { cause, .. } => (*cause).into(),
        }
    }
}

impl From<anylake_storage::Error> for Error {
    fn from(error: anylake_storage::Error) -> Self {
        Self::Table(error.into())
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Table(error.into())
    }
}

impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Self {
        Self::Table(error.into())
    }
}
