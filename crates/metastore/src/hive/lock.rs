//! The exclusive lock on a table that Iceberg's `HiveCatalog` takes around a commit.

use std::time::{Duration, Instant};

use anylake_catalog::TableName;
use anylake_table::Result;

use super::client::{Client, Failure};
use super::structs::user;
use super::wire::{Struct, Value};

const EXCLUSIVE: Value = Value::I32(3);
const TABLE_LEVEL: Value = Value::I32(2);
const ACQUIRED: i64 = 1;
const WAITING: i64 = 2;
/// As in Java.
const LONGEST_WAIT: Duration = Duration::from_secs(180);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Dropping it unlocks.
pub(super) struct Lock<'a> {
    client: &'a Client,
    /// `lockid`, as the requests about a lock have it.
    id: Struct,
}

impl<'a> Lock<'a> {
    pub fn take(client: &'a Client, name: &TableName) -> Result<Self> {
        let agent = format!("anylake-{}", uuid::Uuid::new_v4());
        let component =
            Struct::default().with(1, EXCLUSIVE).with(2, TABLE_LEVEL).with(3, &name.namespace).with(4, &name.name);
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "unknown".into());
        let request = Struct::default().with(1, vec![component]).with(3, &user()).with(4, &host).with(5, &agent);
        let mut response = match client.call("lock", Struct::default().with(1, request)) {
            Ok(reply) => reply.child(0),
            Err(failure) => {
                // It may have been granted, and would keep every writer out until it timed out.
                drop(Self::find(client, name, &agent));
                return Err(client.error(failure));
            }
        };
        let lock = Self::with_id(client, response.number(1).unwrap_or_default());
        let (start, mut pause) = (Instant::now(), Duration::from_millis(10));
        while response.number(2) == Some(WAITING) && start.elapsed() < LONGEST_WAIT {
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
            response = lock.call("check_lock").map_err(|failure| client.error(failure))?.child(0);
        }
        if response.number(2) != Some(ACQUIRED) {
            return Err(client.declaration.failure(format!("{name} stays locked; SHOW LOCKS in Hive says by whom")));
        }
        Ok(lock)
    }

    /// Proves that the lock is still held, and starts its time anew.
    pub fn renew(&self) -> Result<(), Failure> {
        self.call("heartbeat").map(drop)
    }

    fn find(client: &'a Client, name: &TableName, agent: &str) -> Option<Self> {
        let request = Struct::default().with(1, &name.namespace).with(2, &name.name);
        let locks = client.call("show_locks", Struct::default().with(1, request)).ok()?.child(0);
        let id = locks.children(1).find(|lock| lock.text(13) == agent)?.number(1)?;
        Some(Self::with_id(client, id))
    }

    fn with_id(client: &'a Client, id: i64) -> Self {
        Self { client, id: Struct::default().with(1, Value::I64(id)) }
    }

    fn call(&self, method: &str) -> Result<Struct, Failure> {
        self.client.call(method, Struct::default().with(1, self.id.clone()))
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        if let Err(failure) = self.call("unlock") {
            tracing::warn!("a lock stays until the metastore times it out: {}", self.client.error(failure));
        }
    }
}
