//! An object store that misbehaves on request, for the tests of every crate that commits.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

/// The kinds of request that can be made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Get,
    Put,
    List,
}

/// What happens to one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It fails without being applied.
    Fail,
    /// It is applied, and the caller is told that it failed.
    LoseReply,
}

type Script = dyn Fn(Request, &str) -> Option<Fault> + Send + Sync;

/// Wraps a store, and asks a script what to do with each request.
pub struct FaultyStore {
    inner: Arc<dyn ObjectStore>,
    script: Box<Script>,
}

impl FaultyStore {
    /// `script` is given each request's kind and path.
    pub fn new(
        inner: Arc<dyn ObjectStore>,
        script: impl Fn(Request, &str) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        Self { inner, script: Box::new(script) }
    }

    async fn run<T>(&self, request: Request, path: &Path, apply: impl Future<Output = Result<T>>) -> Result<T> {
        match (self.script)(request, path.as_ref()) {
            None => return apply.await,
            Some(Fault::LoseReply) => drop(apply.await),
            Some(Fault::Fail) => {}
        }
        Err(Error::Generic { store: "FaultyStore", source: "the request timed out".into() })
    }
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FaultyStore({})", self.inner)
    }
}

#[async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.run(Request::Put, path, self.inner.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.run(Request::Put, path, self.inner.put_multipart_opts(path, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.run(Request::Get, path, self.inner.get_opts(path, options)).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.run(Request::List, prefix.unwrap_or(&Path::default()), self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}
