//! Where a test keeps its tables: on the local disk, or below the URL in `ANYLAKE_TEST_STORE`.

use std::io;

use tempfile::TempDir;

/// The label of what cannot run on an object store.
pub const LOCAL_DISK: &str = "local-disk";

/// A folder that no other test uses. On a store it is left behind.
pub struct Scratch {
    pub location: String,
    _local: TempDir,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let local = tempfile::tempdir()?;
        let location = match store() {
            Some(url) => format!("{}/{:x}", url.trim_end_matches('/'), rand::random::<u64>()),
            None => local.path().canonicalize()?.display().to_string(),
        };
        Ok(Self { location, _local: local })
    }
}

pub fn store() -> Option<String> {
    std::env::var("ANYLAKE_TEST_STORE").ok().filter(|url| !url.is_empty())
}
