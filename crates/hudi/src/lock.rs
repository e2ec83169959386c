//! The lock under which instants are taken and completed.
//!
//! Every writer's commit has a file name of its own, so creating that file excludes nobody.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anylake_storage::{Location, Published};
use anylake_table::{Error, Result};
use bytes::Bytes;

use crate::lease::Lease;
use crate::table::HudiTable;

/// Longer than Spark's lease.
const PATIENCE_MILLIS: i64 = 360_000;

/// The table's lock, held. Call [`TableLock::release`]: the process may end before a dropped lease is given back.
pub(crate) enum TableLock {
    /// On a local disk: a lock that the operating system frees when its holder dies.
    Local { _file: File },
    /// Elsewhere.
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
        Ok(Lease::try_take(table).await?.map(Self::Lease))
    }

    /// Checks that the lock is still held, and will be for a while. Call it just before a step that relies on that.
    pub async fn confirm(&self) -> Result<()> {
        match self {
            Self::Lease(lease) if lease.time_left().is_none() => lease.renew().await,
            _ => Ok(()),
        }
    }

    /// Creates the file that commits. However long the store takes, no request is sent that could outlast the lock.
    pub async fn publish(&self, table: &HudiTable, file: &Location, content: Bytes) -> Result<Published> {
        let put = table.storage().put_if_absent(file, content);
        let Self::Lease(lease) = self else { return Ok(put.await?) };
        lease.renew().await?;
        let running_out = async {
            while let Some(left) = lease.time_left() {
                tokio::time::sleep(left).await;
            }
        };
        tokio::select! {
            biased;
            () = running_out => {
                let cause = "the store did not answer before the table's lock ran out".into();
                Ok(Published::Unknown(anylake_storage::Error::Failed { action: "write", location: file.clone(), cause }))
            }
            published = put => Ok(published?),
        }
    }

    /// Frees the lock, and passes on the result of the work that was done under it.
    pub async fn release<T>(self, result: T) -> T {
        if let Self::Lease(lease) = self {
            lease.give_back().await;
        }
        result
    }

    /// Frees the lock only once a commit that may still be on its way has either landed or failed.
    pub fn release_later(self) {
        if let Self::Lease(lease) = self {
            lease.let_run_out();
        }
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
