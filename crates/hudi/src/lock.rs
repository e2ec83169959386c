//! The lock under which instants are taken and completed.
//!
//! Every writer's commit has a file name of its own, so creating that file excludes nobody.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anylake_storage::Location;
use anylake_storage::object_store::{self, ObjectStoreExt, PutMode, UpdateVersion};
use anylake_table::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::table::HudiTable;
use crate::timeline::container;

/// How long a lease lasts, and so how long a dead holder keeps the others waiting.
const LEASE_MILLIS: i64 = 60_000;
/// What Spark allows for the difference between clocks.
const SKEW_MILLIS: i64 = 500;
/// Longer than Spark's lease.
const PATIENCE_MILLIS: i64 = 360_000;

/// The table's lock, held. Call [`TableLock::release`]: dropping it leaves a lease to run out.
pub(crate) enum TableLock {
    /// On a local disk: a lock that the operating system frees when its holder dies.
    Local { _file: File },
    /// Elsewhere: the lease of Spark's `StorageBasedLockProvider`.
    Lease(Lease),
}

impl TableLock {
    pub async fn acquire(table: &HudiTable) -> Result<Self> {
        let (environment, mut waits) = (&table.environment, 0);
        let deadline = environment.now() + PATIENCE_MILLIS;
        loop {
            if let Some(lock) = Self::try_acquire(table).await? {
                return Ok(lock);
            }
            if environment.now() > deadline {
                return Err(Error::Conflict(format!("it has held the lock in {} for minutes", table.meta(".locks"))));
            }
            waits += 1;
            let longest = if table.location.local_path().is_some() { 20 } else { 500 };
            tokio::time::sleep(Duration::from_millis(1 + environment.random() % longest.min(waits * waits))).await;
        }
    }

    async fn try_acquire(table: &HudiTable) -> Result<Option<Self>> {
        if table.location.local_path().is_some() {
            return Ok(try_lock_file(table, &table.meta(".locks/table.lock"))
                .await?
                .map(|_file| Self::Local { _file }));
        }
        let lease = Lease { table: table.clone(), owner: table.environment.uuid().to_string() };
        let is_free = |held: &Holder| held.expired || held.valid_until + SKEW_MILLIS < table.environment.now();
        Ok(lease.replace(|held| held.is_none_or(is_free), false).await?.then_some(Self::Lease(lease)))
    }

    /// Proves that the lock is still held, and will be for a while. Call it just before a step that relies on that.
    pub async fn confirm(&self) -> Result<()> {
        match self {
            Self::Lease(lease) if !lease.replace(|held| lease.is_ours(held), false).await? => {
                Err(Error::Conflict("it took the table's lock when this writer's lease ran out".into()))
            }
            _ => Ok(()),
        }
    }

    /// Frees the lock, and passes on the result of the work that was done under it.
    pub async fn release<T>(self, result: T) -> T {
        if let Self::Lease(lease) = self
            && let Err(error) = lease.replace(|held| lease.is_ours(held), true).await
        {
            tracing::warn!("other writers must wait for this one's lock to run out: {error}");
        }
        result
    }
}

/// Locks a local file, which it creates if need be, unless someone else has it locked.
pub(crate) async fn try_lock_file(table: &HudiTable, file: &Location) -> Result<Option<File>> {
    table.storage().create_folder(&file.parent()).await?;
    let lock = |path: &Path| -> io::Result<Option<File>> {
        let opened = File::options().create(true).truncate(false).write(true).open(path)?;
        match opened.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        // Its last holder may have removed the file, and a lock on that one excludes nobody.
        let is_current = same_file::Handle::from_file(opened.try_clone()?)? == same_file::Handle::from_path(path)?;
        Ok(is_current.then_some(opened))
    };
    match lock(&file.local_path().unwrap_or_default()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        locked => Ok(locked.map_err(|error| anylake_storage::Error::Failed {
            action: "lock",
            location: file.clone(),
            cause: error.to_string(),
        })?),
    }
}

pub(crate) struct Lease {
    table: HudiTable,
    owner: String,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Holder {
    expired: bool,
    valid_until: i64,
    owner: String,
}

impl Lease {
    fn is_ours(&self, held: Option<&Holder>) -> bool {
        held.is_some_and(|held| held.owner == self.owner && !held.expired)
    }

    /// Writes this owner's lease over what is there, if that is `allowed` and does not change meanwhile.
    async fn replace(&self, allowed: impl Fn(Option<&Holder>) -> bool, expired: bool) -> Result<bool> {
        let file = self.table.meta(".locks/table_lock.json");
        let (store, path) = self.table.storage().resolve_for_writing(&file)?;
        let failed = |error| Error::from(anylake_storage::Error::of("lock", &file, error));
        let read = || async {
            match store.get(&path).await {
                Err(object_store::Error::NotFound { .. }) => Ok((None, PutMode::Create)),
                reply => {
                    let reply = reply.map_err(failed)?;
                    let seen = UpdateVersion { e_tag: reply.meta.e_tag.clone(), version: reply.meta.version.clone() };
                    let held: Holder = container::decode(&file, &reply.bytes().await.map_err(failed)?)?;
                    Ok::<_, Error>((Some(held), PutMode::Update(seen)))
                }
            }
        };
        let (held, mode) = read().await?;
        if !allowed(held.as_ref()) {
            return Ok(false);
        }
        let valid_until = self.table.environment.now() + LEASE_MILLIS;
        let ours = Holder { expired, valid_until, owner: self.owner.clone() };
        let content = serde_json::json!(ours).to_string();
        let Err(error) = store.put_opts(&path, content.into(), mode.into()).await else { return Ok(true) };
        // The put may have been applied, and only its reply lost.
        match (read().await?.0, error) {
            (Some(stored), _) if stored == ours => Ok(true),
            (_, object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. }) => Ok(false),
            (_, error) => Err(failed(error)),
        }
    }
}
