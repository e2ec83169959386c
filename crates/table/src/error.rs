//! The errors of tables, sorted by what a caller can do about them.

use std::fmt::Display;

use anylake_storage::Location;

/// The result of a table operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, worded for the user: it names the cause and, where there is one, the way forward.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A table, version, column or other named thing is not there.
    #[error("{0}")]
    NotFound(String),

    /// The name is taken.
    #[error("{0}")]
    AlreadyExists(String),

    /// The request is wrong.
    #[error("{0}")]
    Invalid(String),

    /// The request or the table needs a feature that anylake lacks. The message names the feature.
    #[error("{0}")]
    Unsupported(String),

    /// A file is not what its format requires.
    #[error("{location} is damaged: {reason}")]
    Corrupt { location: Location, reason: String },

    /// Another writer changed what this one relied on. Nothing was committed, and running again may succeed.
    #[error("another writer got in the way: {0}")]
    Conflict(String),

    /// The commit may or may not have landed.
    #[error("the commit may or may not have landed; check DESCRIBE HISTORY before running it again: {0}")]
    UnknownOutcome(String),

    /// A catalog cannot be reached, or has refused.
    #[error("{0}")]
    Catalog(String),

    #[error(transparent)]
    Storage(#[from] anylake_storage::Error),

    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),

    #[error(transparent)]
    Parquet(#[from] parquet::errors::ParquetError),
}

impl Error {
    /// Says that the file at `location` is damaged.
    pub fn corrupt(location: &Location, reason: impl Display) -> Self {
        Self::Corrupt { location: location.clone(), reason: reason.to_string() }
    }

    /// What a Parquet reader's failure means: that the file is damaged, unless it could not be fetched.
    pub fn of_parquet(location: &Location, error: parquet::errors::ParquetError) -> Self {
        let parquet::errors::ParquetError::External(cause) = error else { return Self::corrupt(location, error) };
        let fetching = cause.downcast().map(|error| anylake_storage::Error::of("read", location, *error));
        match fetching.or_else(|cause| cause.downcast().map(|error| *error)) {
            Ok(error) => Self::Storage(error),
            Err(cause) => Self::corrupt(location, cause),
        }
    }
}

/// Returns [`Error::Invalid`] with a formatted message.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { return Err($crate::Error::Invalid(format!($($message)*)).into()) };
}

/// Returns [`Error::Unsupported`] with a formatted message.
#[macro_export]
macro_rules! unsupported {
    ($($message:tt)*) => { return Err($crate::Error::Unsupported(format!($($message)*)).into()) };
}
