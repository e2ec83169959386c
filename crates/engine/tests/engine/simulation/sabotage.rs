//! Safeguards switched off, to show that the simulation notices. It is done from outside: the product has no switch.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use anylake_storage::Location;
use anylake_table::{
    At, Change, Cleanup, Commit, DataFile, Environment, Field, FileRequest, FileStream, Format, Intent, Layout,
    LogMerge, Logs, Metadata, Outcome, Result, Retention, Snapshot, Table, TableDefinition, Transaction, Version,
    WriteRules,
};
use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result as Reply,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// A commit that lost a race is tried again, whatever landed meanwhile.
    NoConflictCheck,
    /// A commit that the store says has failed is believed to have lost a race.
    NoReadBack,
}

impl Sabotage {
    pub fn needs_faults(self) -> bool {
        self == Self::NoReadBack
    }

    pub fn apply(self, store: &mut Arc<dyn ObjectStore>, formats: &mut [Arc<dyn Format>]) {
        match self {
            Self::NoConflictCheck => {
                formats.iter_mut().for_each(|format| *format = Arc::new(Unchecked(format.clone())))
            }
            Self::NoReadBack => *store = Arc::new(Unread { store: Arc::clone(store), failed: Mutex::default() }),
        }
    }
}

/// A format, table, snapshot or transaction that never tells the commit loop that it is behind.
#[derive(Debug)]
struct Unchecked<T>(T);

#[async_trait]
impl Transaction for Unchecked<Box<dyn Transaction>> {
    async fn try_commit(&mut self, change: &Change) -> Result<Outcome> {
        loop {
            match self.0.try_commit(change).await? {
                Outcome::Behind(_) => {}
                outcome => return Ok(outcome),
            }
        }
    }

    fn metadata(&self) -> &Metadata {
        self.0.metadata()
    }

    fn rules(&self) -> &WriteRules {
        self.0.rules()
    }

    fn layout(&self) -> Arc<dyn Layout> {
        self.0.layout()
    }

    async fn abort(&mut self) {
        self.0.abort().await;
    }
}

#[async_trait]
impl Snapshot for Unchecked<Arc<dyn Snapshot>> {
    async fn begin(&self, intent: Intent) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Unchecked(self.0.begin(intent).await?)))
    }

    fn metadata(&self) -> &Metadata {
        self.0.metadata()
    }

    fn files(&self, request: FileRequest) -> FileStream<'_> {
        self.0.files(request)
    }
}

#[async_trait]
impl Table for Unchecked<Arc<dyn Table>> {
    async fn snapshot(&self, at: &At) -> Result<Arc<dyn Snapshot>> {
        let snapshot = self.0.snapshot(at).await?;
        Ok(if *at == At::Latest { Arc::new(Unchecked(snapshot)) } else { snapshot })
    }

    fn format(&self) -> &'static str {
        self.0.format()
    }

    fn location(&self) -> &Location {
        self.0.location()
    }

    async fn versions(&self) -> Result<Vec<(Version, i64)>> {
        self.0.versions().await
    }

    async fn history(&self, limit: Option<usize>) -> Result<Vec<Commit>> {
        self.0.history(limit).await
    }

    async fn plan_cleanup(&self, retention: &Retention) -> Result<Box<dyn Cleanup>> {
        self.0.plan_cleanup(retention).await
    }
}

#[async_trait]
impl Format for Unchecked<Arc<dyn Format>> {
    async fn open(&self, environment: &Environment, location: &Location) -> Result<Option<Arc<dyn Table>>> {
        Ok(self.0.open(environment, location).await?.map(|table| Arc::new(Unchecked(table)) as _))
    }

    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn metadata_folder(&self) -> &'static str {
        self.0.metadata_folder()
    }

    async fn create(
        &self,
        environment: &Environment,
        location: &Location,
        definition: TableDefinition,
        intent: Intent,
    ) -> Result<Box<dyn Transaction>> {
        self.0.create(environment, location, definition, intent).await
    }

    async fn open_logs(
        &self,
        environment: &Environment,
        file: &DataFile,
        logs: &Logs,
        fields: &[Field],
        zone: &str,
    ) -> Result<Box<dyn LogMerge>> {
        self.0.open_logs(environment, file, logs, fields, zone).await
    }
}

/// A store that answers the read after a failed put-if-absent itself, with what another writer might have written.
#[derive(Debug)]
struct Unread {
    store: Arc<dyn ObjectStore>,
    failed: Mutex<HashSet<Path>>,
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.store, f)
    }
}

#[async_trait]
impl ObjectStore for Unread {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Reply<PutResult> {
        let is_commit = options.mode == PutMode::Create;
        let reply = self.store.put_opts(path, payload, options).await;
        if is_commit && reply.is_err() {
            self.failed.lock().unwrap().insert(path.clone());
        }
        reply
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Reply<GetResult> {
        if !self.failed.lock().unwrap().remove(path) {
            return self.store.get_opts(path, options).await;
        }
        let elsewhere = InMemory::new();
        elsewhere.put(path, "another writer's".into()).await?;
        elsewhere.get(path).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Reply<Box<dyn MultipartUpload>> {
        self.store.put_multipart_opts(path, options).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Reply<Path>>) -> BoxStream<'static, Reply<Path>> {
        self.store.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Reply<ObjectMeta>> {
        self.store.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Reply<ListResult> {
        self.store.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Reply<()> {
        self.store.copy_opts(from, to, options).await
    }
}
