//! How much memory statements may use.

use std::fs::read_to_string;
use std::num::NonZeroUsize;
use std::sync::Arc;

use datafusion::execution::memory_pool::{FairSpillPool, MemoryPool, TrackConsumersPool};

/// What is assumed of a machine that does not say how much it has.
const ASSUMED_MEMORY: usize = 8 << 30;
const CONSUMERS_NAMED_IN_ERRORS: NonZeroUsize = NonZeroUsize::new(3).expect("three is not zero");

/// Leaves room for what the pool does not count: batches in flight, metadata and the allocator's slack.
pub(crate) fn default_limit() -> usize {
    let available = machine_memory().unwrap_or(ASSUMED_MEMORY);
    container_limit().map_or(available, |limit| limit.min(available)) / 10 * 6
}

/// A pool in which the operators that can spill share what the others leave.
pub(crate) fn pool(limit: usize) -> Arc<dyn MemoryPool> {
    Arc::new(TrackConsumersPool::new(FairSpillPool::new(limit), CONSUMERS_NAMED_IN_ERRORS))
}

fn machine_memory() -> Option<usize> {
    let info = read_to_string("/proc/meminfo").ok()?;
    let kibibytes = info.lines().find_map(|line| line.strip_prefix("MemTotal:"))?.split_whitespace().next()?;
    kibibytes.parse::<usize>().ok()?.checked_mul(1024)
}

fn container_limit() -> Option<usize> {
    let files = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    files.into_iter().find_map(|file| read_to_string(file).ok()?.trim().parse().ok())
}
