//! What can go wrong on storage.

use crate::Location;

/// The result of a storage call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure that names the path it is about.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("'{text}' is not a usable location: {reason}")]
    BadLocation { text: String, reason: String },

    #[error("cannot reach {0}: storage of the scheme '{scheme}' is not supported; use a local path", scheme = .0.scheme())]
    NoStore(Location),

    #[error("{0} does not exist")]
    NotFound(Location),

    #[error("cannot write {0}: the session is read-only")]
    ReadOnly(Location),

    #[error("cannot {action} {location}: {cause}")]
    Failed { action: &'static str, location: Location, cause: String },
}

impl Error {
    /// Describes a store's failure to `action` (a verb) `location`.
    pub fn of(action: &'static str, location: &Location, error: object_store::Error) -> Self {
        let cause = match error {
            object_store::Error::NotFound { .. } => return Self::NotFound(location.clone()),
            object_store::Error::Generic { source, .. } => source.to_string(),
            other => other.to_string(),
        };
        Self::Failed { action, location: location.clone(), cause }
    }
}
