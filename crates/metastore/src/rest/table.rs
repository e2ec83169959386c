//! One table of a REST catalog: loading it, staging it, and committing to it.

use std::fmt;
use std::sync::Arc;

use anylake_catalog::{EntryKind, TableName, missing, taken};
use anylake_iceberg::owned::{MetadataFile, NewTable, Owner, Proposal};
use anylake_storage::{Location, Published};
use anylake_table::{Properties, Result};
use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::Client;
use super::is_absent;
use super::vended::{Access, StorageCredential};
use crate::http::{PAUSES, Reply};
use crate::service::unknown;

pub(super) struct RestTable {
    pub client: Arc<Client>,
    pub name: TableName,
}

impl fmt::Debug for RestTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.client.declaration().name, self.name)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LoadTableResult {
    metadata_location: Option<String>,
    metadata: Box<RawValue>,
    config: Option<Properties>,
    storage_credentials: Option<Vec<StorageCredential>>,
}

impl RestTable {
    pub async fn fetch(&self) -> Result<Option<MetadataFile>> {
        match self.client.get(&self.client.table_path(&self.name)).await? {
            reply if is_absent(&reply, &self.name.namespace) => Ok(None),
            reply => self.receive(reply).map(Some),
        }
    }

    /// Has the server prepare a table, which exists only after its first commit.
    pub async fn stage(&self, new: &NewTable, location: Option<&Location>) -> Result<MetadataFile> {
        let path = format!("{}/tables", self.client.namespace_path(&self.name.namespace));
        match self.client.change(Method::POST, &path, Some(&new.staging_request(&self.name.name, location))).await? {
            reply if reply.status == StatusCode::CONFLICT => Err(taken(EntryKind::Table, &self.name)),
            reply => self.receive(reply),
        }
    }

    /// Reads the metadata in a reply, and puts its credentials to use.
    fn receive(&self, reply: Reply) -> Result<MetadataFile> {
        let declaration = self.client.declaration();
        let result: LoadTableResult = self.client.accepted(reply)?.parse(declaration, "uri")?;
        let planning =
            result.config.iter().chain([&self.client.config]).find_map(|config| config.get("scan-planning-mode"));
        if planning.is_some_and(|mode| mode.eq_ignore_ascii_case("server")) {
            let name = &self.name;
            return Err(
                declaration.unsupported(format!("{name} needs server-side scan planning, which is not supported"))
            );
        }
        // A staged table has no file. The location then only appears in messages.
        let location = result.metadata_location.unwrap_or_else(|| format!("staged:/{}", self.name));
        let file = MetadataFile::sent(Location::parse(&location)?, result.metadata.get())?;
        let access = Access { config: result.config, storage_credentials: result.storage_credentials };
        access.install(&self.client, &self.name, &file.table_location()?)?;
        Ok(file)
    }

    /// After a reply that proves nothing. The request may still be at work, so only finding the commit settles it.
    async fn search(&self, proposal: &Proposal<'_>, cause: String) -> Result<Published> {
        for pause in PAUSES {
            tokio::time::sleep(pause).await;
            match self.fetch().await {
                Ok(Some(current)) if proposal.is_applied_in(&current) => return Ok(Published::Ours),
                Ok(_) => {}
                Err(_) => break,
            }
        }
        unknown(proposal.table_location(), self.client.declaration().describe(cause))
    }

    /// After a refusal. A proxy that sends a request twice turns our own commit into a conflict, and some servers
    /// answer a stale sequence number with 400.
    async fn judge(&self, proposal: &Proposal<'_>, reply: &Reply) -> Result<Published> {
        let is_conflict = reply.status == StatusCode::CONFLICT;
        match self.fetch().await {
            Ok(Some(current)) if Some(current.location()) != proposal.base() => {
                Ok(if proposal.is_applied_in(&current) { Published::Ours } else { Published::Taken })
            }
            Ok(None) if proposal.base().is_some() => Err(missing(EntryKind::Table, &self.name)),
            // Nothing has changed, so the same request would be refused again.
            Ok(_) => Err(self.client.refusal(reply)),
            Err(error) if is_conflict => unknown(proposal.table_location(), error.to_string()),
            Err(_) => Err(self.client.refusal(reply)),
        }
    }
}

#[async_trait]
impl Owner for RestTable {
    async fn load(&self, _known: Option<&MetadataFile>) -> Result<MetadataFile> {
        self.fetch().await?.ok_or_else(|| missing(EntryKind::Table, &self.name))
    }

    async fn commit(&self, proposal: &Proposal<'_>) -> Result<Published> {
        let (client, request) = (&self.client, proposal.commit_request()?);
        match client.send(Method::POST, &client.table_path(&self.name), Some(&request)).await? {
            Ok(reply) if reply.status.is_success() => Ok(Published::Ours),
            Ok(reply) if matches!(reply.status.as_u16(), 400 | 404 | 409) => self.judge(proposal, &reply).await,
            Ok(reply) if reply.status.is_server_error() || reply.status == StatusCode::REQUEST_TIMEOUT => {
                self.search(proposal, client.reason(&reply)).await
            }
            Ok(reply) => Err(client.refusal(&reply)),
            Err(silence) if silence.was_sent => self.search(proposal, silence.cause).await,
            Err(silence) => Err(client.declaration().failure(format!("{}; check 'uri'", silence.cause))),
        }
    }
}
