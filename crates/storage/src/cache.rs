//! Reading a table's metadata without asking a store for the same bytes twice.
//!
//! A path does not identify its content: a table can be dropped and made again, and a checkpoint replaced. So a file
//! is cached under the tag that a listing has just shown for it, or else only if its name holds a UUID.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::{OBJECT_STORE_COALESCE_DEFAULT, coalesce_ranges};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync};

use crate::{Error, FileInfo, Location, Result, Storage};

const CAPACITY: u64 = 256 << 20;
/// A file up to this size is fetched whole, whichever part of it is wanted.
const SMALL_FILE: u64 = 4 << 20;
/// What an entry costs besides its content, roughly.
const OVERHEAD: u64 = 512;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    location: Location,
    tag: Option<Arc<str>>,
    range: Option<Range<u64>>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Bytes> for BySize {
    fn weight(&self, _: &Key, content: &Bytes) -> u64 {
        content.len() as u64 + OVERHEAD
    }
}

#[derive(Debug)]
pub(crate) struct Cache(sync::Cache<Key, Bytes, BySize>);

impl Default for Cache {
    fn default() -> Self {
        // With more shards, each would be too small for a large file.
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(10_000).weight_capacity(CAPACITY).build();
        let options = options.expect("both capacities are given");
        Self(sync::Cache::with_options(options, BySize, DefaultHashBuilder::default(), Default::default()))
    }
}

impl Storage {
    /// Reads a file that its format never changes. It may be served after it has been deleted.
    pub async fn get_immutable(&self, file: &Location) -> Result<Bytes> {
        if file.local_path().is_some() || !file.has_unique_name() {
            return self.get(file).await;
        }
        let key = Key { location: file.clone(), tag: None, range: None };
        self.cache.0.get_or_insert_async(&key, async { Ok(compact(self.get(file).await?)) }).await
    }

    /// Reads a file that a listing or [`Storage::head`] has just shown.
    pub async fn get_listed(&self, file: &FileInfo) -> Result<Bytes> {
        self.get_tagged(file, None).await
    }

    /// Reads parts of such a file, those that lie close together in one request.
    pub async fn get_listed_ranges(&self, file: &FileInfo, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if file.tag.is_none() {
            let (store, path) = self.resolve(&file.location)?;
            return store.get_ranges(&path, ranges).await.map_err(|error| Error::of("read", &file.location, error));
        }
        if file.size > SMALL_FILE {
            let fetch = |range| self.get_tagged(file, Some(range));
            return coalesce_ranges(ranges, fetch, OBJECT_STORE_COALESCE_DEFAULT).await;
        }
        let whole = self.get_listed(file).await?;
        let clamp = |at: u64| at.min(whole.len() as u64) as usize;
        Ok(ranges.iter().map(|range| whole.slice(clamp(range.start.min(range.end))..clamp(range.end))).collect())
    }

    /// Empties the cache, so that the next read of each file proves that it is there.
    pub fn forget_cached(&self) {
        self.cache.0.clear();
    }

    async fn get_tagged(&self, file: &FileInfo, range: Option<Range<u64>>) -> Result<Bytes> {
        let read = self.read(&file.location, range.clone().map(Into::into));
        if file.tag.is_none() {
            return Ok(read.await?.0);
        }
        let key = Key { location: file.location.clone(), tag: file.tag.clone(), range };
        let vacancy = match self.cache.0.get_value_or_guard_async(&key).await {
            Ok(content) => return Ok(content),
            Err(vacancy) => vacancy,
        };
        let (content, found) = read.await?;
        // If it was replaced since it was listed, this is not what the key stands for.
        if found.tag == file.tag {
            let _ = vacancy.insert(compact(content.clone()));
        }
        Ok(content)
    }
}

/// A small reply is a slice of a large buffer, which the cache would keep alive and not count.
fn compact(content: Bytes) -> Bytes {
    Bytes::copy_from_slice(&content)
}
