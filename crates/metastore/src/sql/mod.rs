//! The catalog that is two tables of a database, shared with Java's `JdbcCatalog` and PyIceberg's `SqlCatalog`.
//!
//! Version 1 of their schema adds the column `iceberg_type`, in which null means a table. Both versions are used as
//! they are found. Every change is one statement, so no transaction is ever left open.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::collections::{BTreeMap, BTreeSet};

use anylake_catalog::{EntryKind, TableName, missing, taken};
use anylake_storage::Location;
use anylake_table::{Error, Properties, Result};
use async_trait::async_trait;
use itertools::Itertools;

use crate::records::{
    METADATA_LOCATION, Metastore, PREVIOUS_METADATA_LOCATION, PartitionRecord, Record, Repoint, TABLE_TYPE, Written,
};
use crate::service::Names;
use crate::settings::Declaration;

const SCHEMA: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS iceberg_tables (
        catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
        metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
        PRIMARY KEY (catalog_name, table_namespace, table_name))",
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
        catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
        property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
        PRIMARY KEY (catalog_name, namespace, property_key))",
];
const THE_TABLE: &str = "catalog_name = $1 AND table_namespace = $2 AND table_name = $3";
/// The property that stands for a namespace with no others.
const EXISTS: &str = "exists";

/// The values of a row that are not null, by column.
type Row = BTreeMap<String, String>;

#[async_trait]
trait Database: Send + Sync {
    /// Runs one statement, in which `$1`, `$2` and so on stand for the parameters.
    async fn run(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Row>, Failure>;
}

struct Failure {
    kind: FailureKind,
    message: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum FailureKind {
    NoTable,
    NoColumn,
    Duplicate,
    /// The statement may have taken effect.
    Unknown,
    Other,
}

pub(crate) struct SqlCatalog {
    declaration: Declaration,
    database: Box<dyn Database>,
    /// One database can hold many catalogs.
    name: String,
}

impl SqlCatalog {
    pub fn new(declaration: &Declaration) -> Result<Self> {
        let name = declaration.get("catalog-name").unwrap_or(&declaration.name).to_string();
        Ok(Self { database: database(declaration)?, declaration: declaration.clone(), name })
    }

    /// Runs a statement whose `$1` is the catalog's name.
    async fn run(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Row>, Failure> {
        self.database.run(sql, &[&[self.name.as_str()][..], parameters].concat()).await
    }

    /// A database without the two tables is an empty catalog.
    async fn query(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Row>> {
        match self.run(sql, parameters).await {
            Err(failure) if failure.kind == FailureKind::NoTable => Ok(Vec::new()),
            rows => rows.map_err(|failure| self.error(failure)),
        }
    }

    /// Runs an `INSERT`, and first creates the two tables if need be.
    async fn add(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Row>, Failure> {
        match self.run(sql, parameters).await {
            Err(failure) if failure.kind == FailureKind::NoTable => {}
            outcome => return outcome,
        }
        for statement in SCHEMA {
            match self.database.run(statement, &[]).await {
                Err(failure) if failure.kind != FailureKind::Duplicate => return Err(failure),
                _ => {}
            }
        }
        self.run(sql, parameters).await
    }

    /// How a statement that returns the rows which it has changed ended.
    fn written(&self, outcome: Result<Vec<Row>, Failure>) -> Result<Written> {
        match outcome {
            Ok(rows) => Ok(if rows.is_empty() { Written::Beaten } else { Written::Done }),
            Err(Failure { kind: FailureKind::Duplicate, .. }) => Ok(Written::Beaten),
            Err(Failure { kind: FailureKind::Unknown, message }) => {
                Ok(Written::Unknown(self.declaration.describe(message)))
            }
            Err(failure) => Err(self.error(failure)),
        }
    }

    fn error(&self, failure: Failure) -> Error {
        self.declaration.failure(failure.message)
    }

    /// The namespaces that have properties or tables. Those around them exist too.
    async fn recorded_namespaces(&self) -> Result<Vec<String>> {
        let sql = "SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1
                   UNION SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1";
        Ok(self.query(sql, &[]).await?.into_iter().filter_map(|mut row| row.remove("namespace")).collect())
    }
}

/// Reads the URLs of SQLAlchemy and of JDBC.
fn database(declaration: &Declaration) -> Result<Box<dyn Database>> {
    let uri = declaration.require("uri")?;
    let (scheme, rest) = uri.strip_prefix("jdbc:").unwrap_or(uri).split_once(':').unwrap_or_default();
    match scheme.split('+').next().unwrap_or_default() {
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Box::new(sqlite::Sqlite::new(declaration, rest, uri.starts_with("jdbc:"))?)),
        #[cfg(not(feature = "sqlite"))]
        "sqlite" => Err(crate::kind::not_built(declaration, "sqlite")),
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => Ok(Box::new(postgres::Postgres::new(declaration, rest)?)),
        #[cfg(not(feature = "postgres"))]
        "postgres" | "postgresql" => Err(crate::kind::not_built(declaration, "postgres")),
        _ => Err(declaration
            .unsupported("'uri' must start with sqlite:/// or postgresql://; no other database is supported")),
    }
}

fn kind_of(row: &Row) -> EntryKind {
    if row.get("iceberg_type").is_some_and(|kind| kind != "TABLE") { EntryKind::View } else { EntryKind::Table }
}

#[async_trait]
impl Names for SqlCatalog {
    async fn namespaces(&self, parent: Option<&str>) -> Result<Vec<String>> {
        let prefix = parent.map(|parent| format!("{parent}.")).unwrap_or_default();
        let child = |name: &String| Some(format!("{prefix}{}", name.strip_prefix(&prefix)?.split('.').next()?));
        let children: BTreeSet<_> = self.recorded_namespaces().await?.iter().filter_map(child).collect();
        Ok(children.into_iter().collect())
    }

    async fn namespace(&self, name: &str) -> Result<Option<Properties>> {
        let sql = "SELECT * FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2";
        let rows = self.query(sql, &[name]).await?;
        let is_within =
            |other: &String| other.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if rows.is_empty() && !self.recorded_namespaces().await?.iter().any(is_within) {
            return Ok(None);
        }
        let pairs = rows.into_iter().filter_map(|mut row| row.remove("property_key").zip(row.remove("property_value")));
        Ok(Some(pairs.filter(|(key, _)| key != EXISTS).collect()))
    }

    async fn create_namespace(&self, name: &str, mut properties: Properties) -> Result<bool> {
        properties.insert(EXISTS.into(), "true".into());
        let rows = (0..properties.len()).map(|row| format!("($1, $2, ${}, ${})", 2 * row + 3, 2 * row + 4)).join(", ");
        let sql = format!(
            "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) VALUES {rows}"
        );
        let pairs = properties.iter().flat_map(|(key, value)| [key.as_str(), value]);
        let parameters = std::iter::once(name).chain(pairs).collect_vec();
        match self.add(&sql, &parameters).await {
            Err(failure) if failure.kind == FailureKind::Duplicate => Ok(false),
            outcome => outcome.map(|_| true).map_err(|failure| self.error(failure)),
        }
    }

    async fn drop_namespace(&self, name: &str) -> Result<()> {
        let sql = "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2";
        self.query(sql, &[name]).await.map(drop)
    }

    async fn list(&self, namespace: &str) -> Result<Vec<(String, EntryKind)>> {
        let sql = "SELECT * FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2";
        let rows = self.query(sql, &[namespace]).await?;
        Ok(rows.iter().filter_map(|row| Some((row.get("table_name")?.clone(), kind_of(row)))).collect())
    }

    async fn rename(&self, from: &TableName, to: &TableName) -> Result<()> {
        let sql = format!(
            "UPDATE iceberg_tables SET table_namespace = $4, table_name = $5 WHERE {THE_TABLE} RETURNING table_name"
        );
        match self.run(&sql, &[&from.namespace, &from.name, &to.namespace, &to.name]).await {
            Ok(rows) if rows.is_empty() => Err(missing(EntryKind::Table, from)),
            Err(failure) if failure.kind == FailureKind::Duplicate => Err(taken(EntryKind::Table, to)),
            outcome => outcome.map(drop).map_err(|failure| self.error(failure)),
        }
    }
}

#[async_trait]
impl Metastore for SqlCatalog {
    async fn record(&self, name: &TableName) -> Result<Option<Record>> {
        let sql = format!("SELECT * FROM iceberg_tables WHERE {THE_TABLE}");
        Ok(self.query(&sql, &[&name.namespace, &name.name]).await?.pop().map(|mut row| {
            // The columns have the names of Hive's parameters.
            row.insert(TABLE_TYPE.into(), "ICEBERG".into());
            Record { is_view: kind_of(&row) == EntryKind::View, parameters: row, ..Record::default() }
        }))
    }

    async fn partitions(&self, _name: &TableName) -> Result<Vec<PartitionRecord>> {
        Ok(Vec::new())
    }

    async fn insert(&self, name: &TableName, record: Record) -> Result<Written> {
        let sql = |column: &str, value: &str| {
            format!(
                "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location{column})
                 VALUES ($1, $2, $3, $4{value}) RETURNING table_name"
            )
        };
        let parameters = [name.namespace.as_str(), &name.name, record.parameter(METADATA_LOCATION).unwrap_or_default()];
        self.written(match self.add(&sql(", iceberg_type", ", 'TABLE'"), &parameters).await {
            Err(failure) if failure.kind == FailureKind::NoColumn => self.add(&sql("", ""), &parameters).await,
            outcome => outcome,
        })
    }

    async fn repoint(&self, name: &TableName, repoint: Repoint) -> Result<Written> {
        let next = self.record(name).await?.and_then(|record| repoint.apply(&record.parameters));
        let Some(next) = next else { return Ok(Written::Beaten) };
        let sql = format!(
            "UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5
             WHERE {THE_TABLE} AND metadata_location = $5 RETURNING table_name"
        );
        self.written(
            self.run(&sql, &[&name.namespace, &name.name, &repoint.to, &next[PREVIOUS_METADATA_LOCATION]]).await,
        )
    }

    async fn remove(&self, name: &TableName) -> Result<()> {
        let sql = format!("DELETE FROM iceberg_tables WHERE {THE_TABLE} RETURNING table_name");
        let removed = self.query(&sql, &[&name.namespace, &name.name]).await?;
        if removed.is_empty() { Err(missing(EntryKind::Table, name)) } else { Ok(()) }
    }

    fn folder_name(&self, namespace: &str) -> String {
        namespace.to_string()
    }

    fn spell(&self, location: &Location) -> String {
        location.as_given()
    }
}
