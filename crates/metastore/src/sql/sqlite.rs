//! SQLite. The file is opened for each statement, and created with the catalog's tables.

use std::path::{Path, PathBuf};

use anylake_table::Result;
use async_trait::async_trait;
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};

use super::{Database, Failure, FailureKind, Row};
use crate::service::TIMEOUT;
use crate::settings::Declaration;

pub(super) struct Sqlite {
    path: PathBuf,
}

impl Sqlite {
    /// `address` follows `sqlite:`. JDBC has the path there, and SQLAlchemy three slashes and the path.
    pub fn new(declaration: &Declaration, address: &str, is_jdbc: bool) -> Result<Self> {
        let path =
            if is_jdbc { Some(address.strip_prefix("file:").unwrap_or(address)) } else { address.strip_prefix("///") };
        let path = path
            .filter(|path| !path.contains('?') && *path != ":memory:")
            .and_then(|path| std::path::absolute(path).ok());
        let advice = "'uri' must name a file, with no options: sqlite:///relative.db or sqlite:////absolute.db";
        Ok(Self { path: path.ok_or_else(|| declaration.invalid(advice))? })
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn run(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Row>, Failure> {
        // SQLite numbers `$2` by where it first appears, and `?2` by its number.
        let (path, sql) = (self.path.clone(), sql.replace('$', "?"));
        let parameters: Vec<_> = parameters.iter().map(ToString::to_string).collect();
        let work = move || {
            if sql.starts_with("CREATE") {
                // Opening reports whatever is wrong with the folder.
                let _ = path.parent().map(std::fs::create_dir_all);
            } else if let Ok(false) = path.try_exists() {
                return Err(Failure {
                    kind: FailureKind::NoTable,
                    message: format!("{} does not exist", path.display()),
                });
            }
            run(&path, &sql, &parameters).map_err(|error| Failure {
                kind: kind_of(&error),
                message: format!("{}: {error}; check 'uri'", path.display()),
            })
        };
        let lost = |error: tokio::task::JoinError| Failure { kind: FailureKind::Unknown, message: error.to_string() };
        tokio::task::spawn_blocking(work).await.map_err(lost)?
    }
}

fn run(path: &Path, sql: &str, parameters: &[String]) -> rusqlite::Result<Vec<Row>> {
    let connection = Connection::open_with_flags(path, OpenFlags::default().difference(OpenFlags::SQLITE_OPEN_URI))?;
    connection.busy_timeout(TIMEOUT)?;
    let mut statement = connection.prepare(sql)?;
    let columns: Vec<_> = statement.column_names().map(str::to_lowercase).collect();
    let read = |row: &rusqlite::Row| {
        let values = columns.iter().enumerate().map(|(index, name)| Some((name.clone(), row.get(index).ok()?)));
        Ok(values.flatten().collect())
    };
    // The step after the last row is the one that commits.
    statement.query_map(params_from_iter(parameters), read)?.collect()
}

fn kind_of(error: &rusqlite::Error) -> FailureKind {
    let message = error.to_string();
    match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) if message.contains("UNIQUE") => FailureKind::Duplicate,
        Some(ErrorCode::SystemIoFailure) => FailureKind::Unknown,
        _ if message.contains("no such table") => FailureKind::NoTable,
        _ if message.contains("has no column named") => FailureKind::NoColumn,
        _ => FailureKind::Other,
    }
}
