//! A store across a network: connected at its first request, and made to behave as the others do.

mod conditions;
#[cfg(test)]
mod tests;
mod uploads;

use std::fmt;
use std::future::ready;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetRange, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use tokio::sync::Mutex;

use self::conditions::Proofs;
use self::uploads::Uploads;
use crate::Location;
use crate::error::{Diagnosis, explain};

#[derive(Clone)]
pub(crate) struct Connection {
    pub store: Arc<dyn ObjectStore>,
    /// Whether it is known to honour conditional puts.
    pub is_trusted: bool,
}

type Connect = dyn Fn() -> BoxFuture<'static, crate::Result<Connection>> + Send + Sync;

/// Cloning shares the connection.
#[derive(Clone)]
pub(crate) struct Remote(Arc<Shared>);

struct Shared {
    root: Location,
    connect: Box<Connect>,
    connection: Mutex<Option<Connection>>,
    proofs: Proofs,
    uploads: Uploads,
}

impl Remote {
    pub fn new(
        root: &Location,
        connect: impl Fn() -> BoxFuture<'static, crate::Result<Connection>> + Send + Sync + 'static,
    ) -> Self {
        let (connection, proofs, uploads) = Default::default();
        Self(Arc::new(Shared { root: root.clone(), connect: Box::new(connect), connection, proofs, uploads }))
    }

    /// A store that the application has set up.
    pub fn of(root: &Location, store: Arc<dyn ObjectStore>) -> Self {
        Self::new(root, move || ready(Ok(Connection { store: Arc::clone(&store), is_trusted: false })).boxed())
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Aborts the unfinished uploads to paths for which `is_doomed` holds.
    pub async fn abort_uploads(&self, is_doomed: impl Fn(&Path) -> bool) {
        self.0.uploads.abort(is_doomed).await;
    }

    async fn connection(&self) -> Result<Connection> {
        let mut held = self.0.connection.lock().await;
        match &*held {
            Some(connection) => Ok(connection.clone()),
            None => Ok(held.insert((self.0.connect)().await.map_err(Diagnosis::from)?).clone()),
        }
    }

    /// A refusal ends the connection, so that a user who signs in or mends a profile need not start again.
    async fn checked<T>(&self, result: Result<T>) -> Result<T> {
        let result = result.map_err(explain);
        if matches!(result, Err(Error::PermissionDenied { .. })) {
            *self.0.connection.lock().await = None;
        }
        result
    }

    fn stream<T: Send + 'static>(
        &self,
        start: impl FnOnce(&dyn ObjectStore) -> BoxStream<'static, Result<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let (connecting, checking) = (self.clone(), self.clone());
        let items = async move { Ok::<_, Error>(start(&*connecting.connection().await?.store)) }.try_flatten_stream();
        let checked = items.or_else(move |error| {
            let remote = checking.clone();
            async move { remote.checked(Err(error)).await }
        });
        checked.boxed()
    }
}

#[async_trait]
impl ObjectStore for Remote {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let Connection { store, is_trusted } = self.connection().await?;
        if !is_trusted {
            self.checked(self.0.proofs.require(&*store, &self.0.root, path, &options.mode).await).await?;
        }
        self.checked(store.put_opts(path, payload, options).await).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        let upload = self.checked(self.connection().await?.store.put_multipart_opts(path, options).await).await?;
        Ok(self.0.uploads.track(path, upload))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let store = self.connection().await?.store;
        let reply = match (store.get_opts(path, options.clone()).await, &options.range) {
            // Azure cannot count from the end.
            (Err(Error::NotSupported { .. }), Some(GetRange::Suffix(length))) => {
                let size = self.checked(store.head(path).await).await?.size;
                let range = (size > *length).then(|| GetRange::Bounded(size - length..size));
                store.get_opts(path, GetOptions { range, ..options }).await
            }
            (reply, _) => reply,
        };
        self.checked(reply).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.stream(|store| store.delete_stream(paths))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (prefix, folder) = (prefix.cloned(), prefix.cloned());
        without_folder_markers(self.stream(move |store| store.list(prefix.as_ref())), folder)
    }

    /// Not every store heeds the offset.
    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        let (prefix, offset, after) = (prefix.cloned(), offset.clone(), offset.clone());
        let listed = self.stream(move |store| store.list_with_offset(prefix.as_ref(), &offset));
        without_folder_markers(listed.try_filter(move |file| ready(file.location > after)).boxed(), None)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let mut listing = self.checked(self.connection().await?.store.list_with_delimiter(prefix).await).await?;
        listing.objects.retain(|file| Some(&file.location) != prefix);
        Ok(listing)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.checked(self.connection().await?.store.copy_opts(from, to, options).await).await
    }
}

/// Hadoop and the consoles mark a folder with an empty object, `name/`, which is listed as a file called `name`.
/// It is known by being the listed folder itself, or by what follows it being inside it.
fn without_folder_markers(
    listed: BoxStream<'static, Result<ObjectMeta>>,
    folder: Option<Path>,
) -> BoxStream<'static, Result<ObjectMeta>> {
    let listed = listed.try_filter(move |file| ready(Some(&file.location) != folder.as_ref())).boxed();
    let files = stream::unfold(Box::pin(listed.peekable()), |mut listed| async move {
        loop {
            let found = listed.next().await?;
            let is_marker = match &found {
                Ok(file) if file.size == 0 => {
                    let next = listed.as_mut().peek().await;
                    matches!(next, Some(Ok(next)) if next.location.prefix_matches(&file.location))
                }
                _ => false,
            };
            if !is_marker {
                return Some((found, listed));
            }
        }
    });
    files.fuse().boxed()
}

/// The store's own `Debug` may show its keys.
impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.root.fmt(f)
    }
}
