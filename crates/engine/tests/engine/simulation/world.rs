//! Simulated time and chance.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anylake_table::World;
use tokio::time::Instant;

/// A number that looks random, and depends on nothing but `key`.
pub fn dice(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

/// Runs `work` on one thread, whose clock moves only when every task waits for it.
pub fn simulate<T: Send>(work: impl AsyncFnOnce() -> T + Send) -> std::thread::Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(work())
    };
    // With less stack than this, the engine would map one of its own at every poll.
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, run).unwrap().join()
    })
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    start: Instant,
    /// What it showed at the start, in milliseconds since 1970.
    epoch: i64,
}

impl Clock {
    pub fn starting_at(epoch: i64) -> Self {
        Self { start: Instant::now(), epoch }
    }

    /// Milliseconds since the start.
    pub fn elapsed(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    pub fn now(&self) -> i64 {
        self.epoch + self.elapsed() as i64
    }

    pub async fn sleep_until(&self, elapsed: u64) {
        tokio::time::sleep_until(self.start + Duration::from_millis(elapsed)).await;
    }
}

/// The machine of one client, whose clock is up to 200 ms off.
#[derive(Debug)]
pub struct Machine {
    clock: Clock,
    seed: u64,
    draws: AtomicU64,
}

impl Machine {
    pub fn new(clock: Clock, seed: u64) -> Self {
        let epoch = clock.epoch + (seed % 400) as i64 - 200;
        Self { clock: Clock { epoch, ..clock }, seed, draws: AtomicU64::new(0) }
    }
}

impl World for Machine {
    fn now(&self) -> i64 {
        self.clock.now()
    }

    fn random(&self) -> u64 {
        dice((self.seed, self.draws.fetch_add(1, Ordering::Relaxed)))
    }
}
