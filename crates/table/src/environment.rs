//! The world outside a table: storage, the clock and randomness.

use anylake_storage::Storage;
use uuid::Uuid;

use crate::Footers;

/// All that a format may touch. Nothing else reads the clock or draws a random number. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Environment {
    pub storage: Storage,
    pub footers: Footers,
}

impl Default for Environment {
    fn default() -> Self {
        Self::new(Storage::default())
    }
}

impl Environment {
    pub fn new(storage: Storage) -> Self {
        Self { footers: Footers::new(storage.clone()), storage }
    }

    /// Milliseconds since 1970.
    pub fn now(&self) -> i64 {
        chrono::Utc::now().timestamp_millis()
    }

    pub fn random(&self) -> u64 {
        rand::random()
    }

    pub fn uuid(&self) -> Uuid {
        let bits = u128::from(self.random()) << 64 | u128::from(self.random());
        uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid()
    }
}
