//! The objects of the simulated store, stamped with simulated time.

use std::collections::HashMap;
use std::sync::Mutex;

use chrono::{DateTime, Utc};
use futures::{FutureExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    GetOptions, GetResult, ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutOptions, PutPayload, PutResult,
    Result,
};

#[derive(Debug, Default)]
pub struct Bucket {
    objects: InMemory,
    modified: Mutex<HashMap<Path, DateTime<Utc>>>,
}

impl Bucket {
    pub fn fork(&self) -> Self {
        Self { objects: self.objects.fork(), modified: self.modified.lock().unwrap().clone().into() }
    }

    pub fn put(&self, path: &Path, payload: PutPayload, options: PutOptions, now: i64) -> Result<PutResult> {
        let result = at_once(self.objects.put_opts(path, payload, options))?;
        self.modified.lock().unwrap().insert(path.clone(), DateTime::from_timestamp_millis(now).unwrap());
        Ok(result)
    }

    pub fn get(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let mut result = at_once(self.objects.get_opts(path, options))?;
        self.stamp(std::slice::from_mut(&mut result.meta));
        Ok(result)
    }

    pub fn delete(&self, path: &Path) -> Result<()> {
        at_once(self.objects.delete(path))
    }

    pub fn list(&self, folder: &Path) -> Result<ListResult> {
        let mut result = at_once(self.objects.list_with_delimiter(Some(folder)))?;
        self.stamp(&mut result.objects);
        Ok(result)
    }

    pub fn list_all(&self, folder: &Path) -> Result<ListResult> {
        let mut objects: Vec<_> = at_once(self.objects.list(Some(folder)).try_collect())?;
        self.stamp(&mut objects);
        Ok(ListResult { objects, common_prefixes: Vec::new() })
    }

    fn stamp(&self, objects: &mut [ObjectMeta]) {
        let modified = self.modified.lock().unwrap();
        objects.iter_mut().for_each(|object| object.last_modified = modified[&object.location]);
    }
}

fn at_once<T>(request: impl Future<Output = T>) -> T {
    request.now_or_never().expect("a store in memory never waits")
}
