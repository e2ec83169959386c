//! The engine's error, which keeps its kind on the way through DataFusion.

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
        }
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
