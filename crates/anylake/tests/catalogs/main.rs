//! Shared catalogs, as far as they need no server: SQLite, and imitations on loopback that can be made to misbehave.
//! The real servers are in `sql-tests/interop/test_catalogs.py`.

#![allow(clippy::unwrap_used, clippy::panic)]

mod glue;
mod mock;
mod rest;
mod settings;
mod sqlite;

use std::path::{Path, PathBuf};

use anylake::datafusion::arrow::util::display::array_value_to_string;
use anylake::{Error, Session, SessionBuilder};
use tempfile::TempDir;

/// A folder for a warehouse, and for the tables of a catalog.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().canonicalize().unwrap().join(name).display().to_string()
    }

    fn builder(&self) -> SessionBuilder {
        Session::builder().warehouse(self.path("lake")).threads(2)
    }

    /// Every file below the folder `name`.
    fn files(&self, name: &str) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            match path.read_dir() {
                Ok(entries) => entries.flat_map(|entry| walk(&entry.unwrap().path())).collect(),
                Err(_) => path.exists().then(|| path.to_path_buf()).into_iter().collect(),
            }
        }
        let mut files = walk(Path::new(&self.path(name)));
        files.sort();
        files
    }
}

/// The rows of a script's last statement, each as its values with spaces between them.
async fn try_run(session: &Session, script: &str) -> Result<Vec<String>, Error> {
    let mut rows = Vec::new();
    for statement in anylake::statements(script) {
        rows.clear();
        for batch in session.execute(&statement).await?.collect().await? {
            let values = |row| batch.columns().iter().map(move |column| array_value_to_string(column, row).unwrap());
            rows.extend((0..batch.num_rows()).map(|row| values(row).collect::<Vec<_>>().join(" ")));
        }
    }
    Ok(rows)
}

async fn run(session: &Session, script: &str) -> Vec<String> {
    try_run(session, script).await.unwrap_or_else(|error| panic!("{script}: {error}"))
}

/// Checks that a script fails with a message that has `expected` in it.
async fn refused(session: &Session, script: &str, expected: &str) -> Error {
    let error = try_run(session, script).await.expect_err(script);
    assert!(error.to_string().contains(expected), "{script}: {error}");
    error
}

/// Four sessions each add five rows to one table of the catalog `c`, and count to five in another.
async fn check_racing_writers_lose_nothing(session: impl Fn() -> Session) {
    run(&session(), "CREATE TABLE c.ns.rows (id INT); CREATE TABLE c.ns.counter AS SELECT 0 AS n").await;
    let writers = (0..4).map(|writer| {
        let session = session();
        tokio::spawn(async move {
            run(&session, "SET anylake.commit_retries = 100").await;
            for id in writer * 5..writer * 5 + 5 {
                run(&session, &format!("INSERT INTO c.ns.rows VALUES ({id}); UPDATE c.ns.counter SET n = n + 1")).await;
            }
        })
    });
    futures::future::try_join_all(writers).await.unwrap();
    let totals = "SELECT count(*), count(DISTINCT id), (SELECT n FROM c.ns.counter) FROM c.ns.rows";
    assert_eq!(run(&session(), totals).await, ["20 20 20"]);
}
