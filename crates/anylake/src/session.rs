//! Sessions, and the formats that they know.

use std::sync::Arc;

use anylake_engine::SessionOptions;
use anylake_sql::Position;
use anylake_storage::Location;
use anylake_table::{Format, invalid};
use datafusion::catalog::TableProvider;
use datafusion::object_store::ObjectStore;

use crate::{Error, Result, Rows, Statement};

/// The first is the default for new tables.
fn formats() -> Vec<Arc<dyn Format>> {
    vec![Arc::new(anylake_iceberg::Iceberg), Arc::new(anylake_delta::Delta), Arc::new(anylake_hudi::Hudi)]
}

/// Runs SQL against a warehouse, and against any table by its path.
///
/// A session holds its current namespace, settings and temporary views. A clone shares them.
#[derive(Clone, Debug)]
pub struct Session(anylake_engine::Session);

impl Session {
    /// Begins to describe a session. Every option has a default.
    pub fn builder() -> SessionBuilder {
        SessionBuilder(SessionOptions {
            warehouse: "warehouse".to_string(),
            formats: formats(),
            storage: Default::default(),
            threads: None,
            memory_limit: None,
            read_only: false,
        })
    }

    /// Runs one statement. A write has committed when this returns; a query runs as its rows are read.
    pub async fn sql(&self, sql: &str) -> Result<Rows> {
        self.execute(&Statement { text: sql, start: Position::START }).await
    }

    /// Runs one of a script's [`statements`](crate::statements). An error gives its position in the script.
    pub async fn execute(&self, statement: &Statement<'_>) -> Result<Rows> {
        self.0.sql(statement.text).await.map(Rows).map_err(|error| Error::in_statement(error, statement))
    }

    /// The namespace in which unqualified names are looked up, which `USE` changes.
    pub fn namespace(&self) -> String {
        self.0.namespace_name()
    }

    /// The current version of the table with this SQL name, to register in a `SessionContext` of your own.
    ///
    /// The provider reads that one version, and does not write.
    pub async fn table(&self, name: &str) -> Result<Arc<dyn TableProvider>> {
        self.0.table(name).await.map_err(Error::new)
    }
}

/// The options of a [`Session`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SessionBuilder(SessionOptions);

impl SessionBuilder {
    /// The folder or URL of the built-in catalog, `./warehouse` by default. It is created at the first write.
    pub fn warehouse(self, location: impl Into<String>) -> Self {
        Self(SessionOptions { warehouse: location.into(), ..self.0 })
    }

    /// Into how many parallel parts a statement is divided. By default, one for each core.
    pub fn threads(self, count: usize) -> Self {
        Self(SessionOptions { threads: Some(count), ..self.0 })
    }

    /// How many bytes running statements may hold before they spill to disk or fail. By default, 60% of the
    /// machine's or the container's memory.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self(SessionOptions { memory_limit: Some(bytes), ..self.0 })
    }

    /// Whether every statement that writes is refused.
    pub fn read_only(self, read_only: bool) -> Self {
        Self(SessionOptions { read_only, ..self.0 })
    }

    /// Serves a whole bucket, such as `s3://bucket` or `memory://test`, from a store of the application's own.
    ///
    /// Before the first commit to it, the store has to show that it honours conditional puts.
    pub fn object_store(mut self, url: &str, store: Arc<dyn ObjectStore>) -> Result<Self> {
        let root = bucket(url).map_err(Error::new)?;
        self.0.storage = self.0.storage.with_remote_store(&root, store);
        Ok(self)
    }

    /// Makes the session, without touching the warehouse.
    pub fn build(self) -> Result<Session> {
        anylake_engine::Session::new(self.0).map(Session).map_err(Error::new)
    }
}

fn bucket(url: &str) -> anylake_engine::Result<Location> {
    let root = Location::parse(url)?;
    if root.local_path().is_some() || !root.path().is_empty() {
        invalid!("a store serves a whole bucket, and '{url}' is not one; write scheme://bucket");
    }
    Ok(root)
}

/// The current version of the table at `path`, whatever its format, to register in a `SessionContext` of your own.
///
/// The provider reads that one version, and does not write. It brings its own storage, so the context needs no set-up.
pub async fn open_table(path: &str) -> Result<Arc<dyn TableProvider>> {
    Session::builder().read_only(true).build()?.0.table_at(path).await.map_err(Error::new)
}
