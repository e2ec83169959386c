//! The Iceberg REST catalog, as `open-api/rest-catalog-open-api.yaml` of Apache Iceberg defines it.

mod client;
mod oauth;
mod table;
mod vended;

use std::sync::Arc;

use anylake_catalog::{EntryKind, TableName, missing, missing_namespace, taken};
use anylake_iceberg::owned::{self, MetadataFile, NewTable};
use anylake_storage::Location;
use anylake_table::{Format, Intent, Properties, Result, Table, TableDefinition, Transaction, invalid};
use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use self::client::Client;
use self::table::RestTable;
use crate::http::Reply;
use crate::service::{Connection, Context, Names, Tables};

pub(crate) async fn connect(context: &Arc<Context>) -> Result<Connection> {
    let rest = Rest(Arc::new(Client::connect(context).await?));
    Ok(Connection { names: Arc::new(rest.clone()), tables: Box::new(rest) })
}

#[derive(Clone)]
struct Rest(Arc<Client>);

impl Rest {
    fn table(&self, name: &TableName) -> Arc<RestTable> {
        Arc::new(RestTable { client: Arc::clone(&self.0), name: name.clone() })
    }

    async fn entries(
        &self,
        namespace: &str,
        kind: EntryKind,
        as_empty: &[StatusCode],
    ) -> Result<Vec<(String, EntryKind)>> {
        let pages = self.0.pages(&format!("{}/{kind}s?", self.0.namespace_path(namespace)), as_empty).await?;
        Ok(pages.into_iter().flat_map(|page| page.identifiers).flatten().map(|entry| (entry.name, kind)).collect())
    }
}

#[async_trait]
impl Names for Rest {
    async fn namespaces(&self, parent: Option<&str>) -> Result<Vec<String>> {
        let pages = match parent {
            None => self.0.pages("namespaces?", &[]).await?,
            Some(parent) => {
                let path = format!("namespaces?parent={}&", self.0.escape_namespace(parent));
                self.0.pages(&path, &[StatusCode::BAD_REQUEST, StatusCode::NOT_FOUND]).await?
            }
        };
        let names = pages.into_iter().flat_map(|page| page.namespaces).flatten().map(|levels| levels.join("."));
        // A server whose namespaces do not nest may ignore the parent. DROP .. CASCADE must not take its word.
        let inside = parent.map(|parent| format!("{parent}.")).unwrap_or_default();
        Ok(names.filter(|name| name.starts_with(&inside)).collect())
    }

    async fn namespace(&self, name: &str) -> Result<Option<Properties>> {
        #[derive(Deserialize)]
        struct Namespace {
            properties: Option<Properties>,
        }
        let reply = self.0.get(&self.0.namespace_path(name)).await?;
        if is_absent(&reply, name) {
            return Ok(None);
        }
        let Namespace { properties } = self.0.accepted(reply)?.parse(self.0.declaration(), "uri")?;
        Ok(Some(properties.unwrap_or_default()))
    }

    async fn create_namespace(&self, name: &str, properties: Properties) -> Result<bool> {
        let request = json!({"namespace": levels(name), "properties": properties});
        match self.0.change(Method::POST, "namespaces", Some(&request)).await? {
            reply if reply.status == StatusCode::CONFLICT => Ok(false),
            reply => self.0.accepted(reply).map(|_| true),
        }
    }

    async fn drop_namespace(&self, name: &str) -> Result<()> {
        match self.0.change(Method::DELETE, &self.0.namespace_path(name), None).await? {
            reply if reply.status == StatusCode::NOT_FOUND => Err(missing_namespace(name)),
            reply => self.0.accepted(reply).map(drop),
        }
    }

    async fn list(&self, namespace: &str) -> Result<Vec<(String, EntryKind)>> {
        let mut entries = self.entries(namespace, EntryKind::Table, &[]).await?;
        if self.0.has_views() {
            entries.extend(self.entries(namespace, EntryKind::View, &[StatusCode::FORBIDDEN]).await?);
        }
        Ok(entries)
    }

    async fn rename(&self, from: &TableName, to: &TableName) -> Result<()> {
        let request = json!({"source": identifier(from), "destination": identifier(to)});
        match self.0.change(Method::POST, "tables/rename", Some(&request)).await? {
            reply if reply.status == StatusCode::CONFLICT => Err(taken(EntryKind::Table, to)),
            reply => self.0.accepted(reply).map(drop),
        }
    }
}

#[async_trait]
impl Tables for Rest {
    async fn load(&self, name: &TableName) -> Result<Option<Arc<dyn Table>>> {
        let table = self.table(name);
        table.fetch().await?.map(|file| owned::open(&self.0.context.environment, file, table)).transpose()
    }

    async fn begin_create(
        &self,
        name: TableName,
        _format: &dyn Format,
        location: Option<Location>,
        definition: TableDefinition,
        intent: Intent,
    ) -> Result<Box<dyn Transaction>> {
        let (context, table) = (&self.0.context, self.table(&name));
        let new = NewTable::define(&context.environment, &definition)?;
        let mut staged = table.stage(&new, location.as_ref()).await?;
        // Only now are there credentials for the folder. A server may choose one that a renamed table still uses.
        let folder = staged.table_location()?;
        if location.is_some() {
            context.formats.check_vacant(&context.environment, &folder).await?;
        } else if !context.formats.is_vacant(&context.environment, &folder).await? {
            let unique = format!("{}-{}", folder.name(), context.environment.uuid().simple());
            staged = table.stage(&new, Some(&folder.parent().join(&unique))).await?;
        }
        new.begin_as_staged(&context.environment, &staged, table, intent)
    }

    async fn register(&self, name: &TableName, table: &dyn Table) -> Result<()> {
        let Some(file) = MetadataFile::of(table).await? else { invalid!("{} is no Iceberg table", table.location()) };
        let request = json!({"name": name.name, "metadata-location": file.recorded_location()?});
        let path = format!("{}/register", self.0.namespace_path(&name.namespace));
        match self.0.change(Method::POST, &path, Some(&request)).await? {
            reply if reply.status == StatusCode::CONFLICT => Err(taken(EntryKind::Table, name)),
            reply => self.0.accepted(reply).map(drop),
        }
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        let path = format!("{}?purgeRequested={purge}", self.0.table_path(name));
        match self.0.change(Method::DELETE, &path, None).await? {
            reply if reply.status == StatusCode::NOT_FOUND => Err(missing(EntryKind::Table, name)),
            reply => self.0.accepted(reply).map(drop),
        }
    }
}

/// Whether a reply says that nothing has the name. `ns.t.history` is first tried as a table of the namespace `ns.t`,
/// which is a bad request to a server whose namespaces do not nest.
fn is_absent(reply: &Reply, namespace: &str) -> bool {
    reply.status == StatusCode::NOT_FOUND || (reply.status == StatusCode::BAD_REQUEST && namespace.contains('.'))
}

fn levels(namespace: &str) -> Vec<&str> {
    namespace.split('.').collect()
}

fn identifier(name: &TableName) -> Json {
    json!({"namespace": levels(&name.namespace), "name": name.name})
}
