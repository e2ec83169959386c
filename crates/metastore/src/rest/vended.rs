//! The credentials for a table's files that come with its metadata.

use std::sync::{Arc, Weak};

use anylake_catalog::TableName;
use anylake_storage::{Location, Options, Refresh};
use anylake_table::{Properties, Result};
use async_trait::async_trait;
use serde::Deserialize;

use super::client::Client;

/// What a `LoadTableResult` says about storage.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Access {
    pub config: Option<Properties>,
    pub storage_credentials: Option<Vec<StorageCredential>>,
}

#[derive(Deserialize)]
pub(super) struct StorageCredential {
    /// A location, or no more than a scheme.
    prefix: String,
    config: Properties,
}

impl Access {
    /// Has the session's storage use it for the table in `folder`.
    pub fn install(&self, client: &Arc<Client>, name: &TableName, folder: &Location) -> Result<()> {
        // One for a wider folder may still be good only for this table, so it must not serve the neighbours.
        let others = self.storage_credentials.iter().flatten().filter_map(StorageCredential::folder);
        for folder in others.filter(|other| folder.relative_to(other).is_none()).chain([folder.clone()]) {
            let reload = Reload { client: Arc::downgrade(client), name: name.clone(), folder: folder.clone() };
            let storage = &client.context.environment.storage;
            let accepted = storage.accept_vended(&folder, self.options(client, &folder), Some(Arc::new(reload)));
            accepted.map_err(|error| client.declaration().failure(error))?;
        }
        Ok(())
    }

    /// The catalog's settings, then the table's, then those of the credential with the longest prefix.
    fn options(&self, client: &Client, folder: &Location) -> Options {
        let fitting = self.storage_credentials.iter().flatten().filter(|credential| credential.covers(folder));
        let credential = fitting.max_by_key(|credential| credential.prefix.len()).map(|credential| &credential.config);
        let layers = [Some(&client.config), self.config.as_ref(), credential];
        layers.into_iter().flatten().flatten().map(|(key, value)| (key.clone(), value.as_str().into())).collect()
    }
}

impl StorageCredential {
    fn folder(&self) -> Option<Location> {
        self.prefix.split_once("://").filter(|(_, rest)| !rest.is_empty())?;
        Location::parse(&self.prefix).ok()
    }

    fn covers(&self, location: &Location) -> bool {
        match self.folder() {
            Some(folder) => location.relative_to(&folder).is_some(),
            None => location.as_given().starts_with(&self.prefix),
        }
    }
}

/// Gets new credentials by loading the table again. The storage that keeps this is itself kept by the client.
#[derive(Debug)]
struct Reload {
    client: Weak<Client>,
    name: TableName,
    folder: Location,
}

#[async_trait]
impl Refresh for Reload {
    async fn refresh(&self) -> Result<Options, String> {
        let client = self.client.upgrade().ok_or("the session has ended")?;
        let access = async {
            let reply = client.accepted(client.get(&client.table_path(&self.name)).await?)?;
            reply.parse::<Access>(client.declaration(), "uri")
        };
        Ok(access.await.map_err(|error| error.to_string())?.options(&client, &self.folder))
    }
}
