//! Hive Metastore, from version 2.3. The methods, and the ids of their arguments and exceptions, are those of
//! `hive_metastore.thrift`.

mod client;
mod lock;
mod structs;
mod wire;

use std::sync::Arc;

use anylake_catalog::{EntryKind, TableName, missing, missing_namespace};
use anylake_storage::Location;
use anylake_table::{Error, Properties, Result};
use async_trait::async_trait;
use thrift::protocol::TType;

use self::client::{Client, Failure};
use self::lock::Lock;
use self::structs::table;
use self::wire::{Struct, Value};
use crate::records::{
    METADATA_LOCATION, Metastore, NO_STATISTICS, PREVIOUS_METADATA_LOCATION, PartitionRecord, Record, Repoint, Written,
};
use crate::service::{LOCATION, Names};
use crate::settings::Declaration;

pub(crate) struct Hive(Arc<Client>);

impl Hive {
    pub fn new(declaration: &Declaration) -> Result<Self> {
        Ok(Self(Arc::new(Client::new(declaration)?)))
    }

    /// Runs to its end even if the statement is cancelled, so no lock is left behind.
    async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Client) -> Result<T> + Send + 'static) -> Result<T> {
        let client = Arc::clone(&self.0);
        let done = tokio::task::spawn_blocking(move || work(&client)).await;
        done.map_err(|error| Error::UnknownOutcome(self.0.declaration.describe(error)))?
    }

    /// Gives `None` for the exception with the id `expected`.
    async fn call(&self, method: &'static str, arguments: Struct, expected: Option<i16>) -> Result<Option<Struct>> {
        self.run(move |client| match client.call(method, arguments) {
            Err(Failure::Thrown(id, _)) if Some(id) == expected => Ok(None),
            reply => reply.map(Some).map_err(|failure| client.error(failure)),
        })
        .await
    }

    async fn read(&self, method: &'static str, arguments: Struct) -> Result<Struct> {
        Ok(self.call(method, arguments, None).await?.unwrap_or_default())
    }
}

fn naming(name: &TableName) -> Struct {
    Struct::default().with(1, &name.namespace).with(2, &name.name)
}

fn get_table(client: &Client, name: &TableName) -> Result<Option<Struct>> {
    const NO_SUCH_OBJECT: i16 = 2;
    match client.call("get_table_req", Struct::default().with(1, naming(name))) {
        Ok(reply) => Ok(Some(reply.child(0).child(1))),
        Err(Failure::Thrown(NO_SUCH_OBJECT, _)) => Ok(None),
        Err(failure) => Err(client.error(failure)),
    }
}

/// From Hive 2.3.10 and 4, the metastore itself checks that the table still points at `expected`.
fn alter_table(client: &Client, name: &TableName, table: Struct, expected: Option<&str>) -> Result<Struct, Failure> {
    let check =
        expected.map(|file| [("expected_parameter_key", METADATA_LOCATION), ("expected_parameter_value", file)]);
    let context = check.into_iter().flatten().chain([(NO_STATISTICS, "true")]);
    let context: Properties = context.map(|(key, value)| (key.into(), value.into())).collect();
    let arguments = naming(name).with(3, table).with(4, Struct::default().with(1, &context));
    client.call("alter_table_with_environment_context", arguments)
}

fn repoint(client: &Client, name: &TableName, repoint: &Repoint) -> Result<Written> {
    const INVALID_OPERATION: i16 = 1;
    let lock = repoint.locks.then(|| Lock::take(client, name)).transpose()?;
    let Some(stored) = get_table(client, name)? else { return Ok(Written::Beaten) };
    let Some(parameters) = repoint.apply(&stored.properties(table::PARAMETERS)) else { return Ok(Written::Beaten) };
    let (next, expected) =
        (stored.with(table::PARAMETERS, &parameters), Some(parameters[PREVIOUS_METADATA_LOCATION].as_str()));
    lock.iter().try_for_each(Lock::renew).map_err(|failure| client.error(failure))?;
    let next = repoint.columns.iter().fold(next, |next, columns| structs::with_columns(next, columns));
    match alter_table(client, name, next, expected) {
        Ok(_) => Ok(Written::Done),
        Err(Failure::Thrown(_, message)) if message.contains("The table has been modified") => Ok(Written::Beaten),
        // Hive matches columns by position, and so takes a dropped one for a change of type.
        Err(Failure::Thrown(INVALID_OPERATION, message)) if message.contains("incompatible") => {
            let advice = "set hive.metastore.disallow.incompatible.col.type.changes to false in the metastore";
            Err(client.declaration.failure(format!("{message}; {advice}")))
        }
        Err(failure @ (Failure::Unreachable(_) | Failure::Thrown(INVALID_OPERATION, _))) => Err(client.error(failure)),
        // A listener can throw after the change is made.
        Err(failure) => Ok(Written::Unknown(client.error(failure).to_string())),
    }
}

#[async_trait]
impl Names for Hive {
    async fn namespaces(&self, _parent: Option<&str>) -> Result<Vec<String>> {
        Ok(self.read("get_all_databases", Struct::default()).await?.texts(0))
    }

    async fn namespace(&self, name: &str) -> Result<Option<Properties>> {
        const NO_SUCH_OBJECT: i16 = 1;
        let reply = self.call("get_database", Struct::default().with(1, name), Some(NO_SUCH_OBJECT)).await?;
        Ok(reply.map(|reply| structs::read_database(&reply.child(0))))
    }

    async fn create_namespace(&self, name: &str, mut properties: Properties) -> Result<bool> {
        const ALREADY_EXISTS: i16 = 1;
        let in_warehouse = |warehouse| format!("{warehouse}/{}", self.folder_name(name));
        if let Some(folder) = properties.remove(LOCATION).or(self.0.declaration.get("warehouse").map(in_warehouse)) {
            properties.insert(LOCATION.into(), self.spell(&Location::parse(&folder)?));
        }
        let arguments = Struct::default().with(1, structs::write_database(name, properties));
        Ok(self.call("create_database", arguments, Some(ALREADY_EXISTS)).await?.is_some())
    }

    async fn drop_namespace(&self, name: &str) -> Result<()> {
        const NO_SUCH_OBJECT: i16 = 1;
        let (delete_data, cascade) = (Value::Bool(false), Value::Bool(false));
        let arguments = Struct::default().with(1, name).with(2, delete_data).with(3, cascade);
        self.call("drop_database", arguments, Some(NO_SUCH_OBJECT))
            .await?
            .map(drop)
            .ok_or_else(|| missing_namespace(name))
    }

    async fn list(&self, namespace: &str) -> Result<Vec<(String, EntryKind)>> {
        let any_type = Value::List(TType::String, Vec::new());
        let reply =
            self.read("get_table_meta", Struct::default().with(1, namespace).with(2, "*").with(3, any_type)).await?;
        let kind = |entry: &Struct| if structs::is_view(&entry.text(3)) { EntryKind::View } else { EntryKind::Table };
        // The name of the database is taken as a pattern.
        let entries = reply.children(0).filter(|entry| entry.text(1) == namespace);
        Ok(entries.map(|entry| (entry.text(2), kind(entry))).collect())
    }

    async fn rename(&self, from: &TableName, to: &TableName) -> Result<()> {
        let (from, to) = (from.clone(), to.clone());
        self.run(move |client| {
            let get = || get_table(client, &from)?.ok_or_else(|| missing(EntryKind::Table, &from));
            // The whole record is written again, which would undo a commit made since it was read.
            let is_iceberg = get()?.properties(table::PARAMETERS).contains_key(METADATA_LOCATION);
            let _lock = is_iceberg.then(|| Lock::take(client, &from)).transpose()?;
            let stored = get()?;
            if stored.text(table::TYPE) != structs::EXTERNAL {
                let reason =
                    format!("{from} is a managed table, whose files Hive would move; rename it in Hive or Spark");
                return Err(client.declaration.unsupported(reason));
            }
            let pointer = stored.properties(table::PARAMETERS).remove(METADATA_LOCATION);
            let renamed = stored.with(table::DATABASE, &to.namespace).with(table::NAME, &to.name);
            alter_table(client, &from, renamed, pointer.as_deref()).map(drop).map_err(|failure| client.error(failure))
        })
        .await
    }
}

#[async_trait]
impl Metastore for Hive {
    async fn record(&self, name: &TableName) -> Result<Option<Record>> {
        let name = name.clone();
        self.run(move |client| Ok(get_table(client, &name)?.as_ref().map(structs::read_table))).await
    }

    async fn partitions(&self, name: &TableName) -> Result<Vec<PartitionRecord>> {
        let no_limit = Value::I16(-1);
        let reply = self.read("get_partitions", naming(name).with(3, no_limit)).await?;
        Ok(reply.children(0).map(structs::read_partition).collect())
    }

    async fn insert(&self, name: &TableName, record: Record) -> Result<Written> {
        const ALREADY_EXISTS: i16 = 1;
        const META_EXCEPTION: i16 = 3;
        let arguments = Struct::default().with(1, structs::write_table(name, record));
        self.run(|client| match client.call("create_table", arguments) {
            Ok(_) => Ok(Written::Done),
            Err(Failure::Thrown(ALREADY_EXISTS, _)) => Ok(Written::Beaten),
            Err(failure @ (Failure::Broken(_) | Failure::Thrown(META_EXCEPTION, _))) => {
                Ok(Written::Unknown(client.error(failure).to_string()))
            }
            Err(failure) => Err(client.error(failure)),
        })
        .await
    }

    async fn repoint(&self, name: &TableName, change: Repoint) -> Result<Written> {
        let name = name.clone();
        self.run(move |client| repoint(client, &name, &change)).await
    }

    async fn remove(&self, name: &TableName) -> Result<()> {
        const NO_SUCH_OBJECT: i16 = 1;
        let delete_data = Value::Bool(false);
        let reply = self.call("drop_table", naming(name).with(3, delete_data), Some(NO_SUCH_OBJECT)).await?;
        reply.map(drop).ok_or_else(|| missing(EntryKind::Table, name))
    }
}
