//! Uploads in parts. A store keeps, and charges for, the parts of one that is neither completed nor aborted.

use std::future::ready;
use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use futures::{FutureExt, TryFutureExt};
use object_store::path::Path;
use object_store::{Error, MultipartUpload, PutPayload, PutResult, Result, UploadPart};

use crate::error::{Diagnosis, explain};
use crate::lock;

/// The uploads that are under way.
#[derive(Default)]
pub(super) struct Uploads(Mutex<Vec<Weak<Open>>>);

#[derive(Debug)]
struct Open {
    path: Path,
    /// `None` once it is completed or aborted.
    upload: tokio::sync::Mutex<Option<Box<dyn MultipartUpload>>>,
}

impl Uploads {
    /// The same upload, which is aborted if it is dropped unfinished.
    pub fn track(&self, path: &Path, upload: Box<dyn MultipartUpload>) -> Box<dyn MultipartUpload> {
        let open = Arc::new(Open { path: path.clone(), upload: Some(upload).into() });
        let mut uploads = lock(&self.0);
        uploads.retain(|upload| upload.strong_count() > 0);
        uploads.push(Arc::downgrade(&open));
        Box::new(Tracked(open))
    }

    /// Also waits for aborts that have begun, which the end of the process would cut short.
    pub async fn abort(&self, is_doomed: impl Fn(&Path) -> bool) {
        let uploads = lock(&self.0).iter().filter_map(Weak::upgrade).collect::<Vec<_>>();
        let doomed: Vec<_> = uploads.into_iter().filter(|open| is_doomed(&open.path)).collect();
        for open in doomed {
            open.abort().await;
        }
    }
}

impl Open {
    async fn abort(&self) {
        let mut held = self.upload.lock().await;
        if let Some(mut upload) = held.take()
            && let Err(error) = upload.abort().await
        {
            tracing::warn!("the parts of {} are left on the store: {}", self.path, explain(error));
        }
    }
}

#[derive(Debug)]
struct Tracked(Arc<Open>);

#[async_trait]
impl MultipartUpload for Tracked {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        match self.0.upload.try_lock().as_deref_mut() {
            Ok(Some(upload)) => upload.put_part(part).map_err(explain).boxed(),
            _ => ready(Err(ended())).boxed(),
        }
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let mut held = self.0.upload.lock().await;
        let completed = held.as_mut().ok_or_else(ended)?.complete().await.map_err(explain)?;
        *held = None;
        Ok(completed)
    }

    async fn abort(&mut self) -> Result<()> {
        self.0.abort().await;
        Ok(())
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let is_unfinished = self.0.upload.try_lock().is_ok_and(|upload| upload.is_some());
        if is_unfinished && let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let open = Arc::clone(&self.0);
            runtime.spawn(async move { open.abort().await });
        }
    }
}

fn ended() -> Error {
    Diagnosis::refusal("the upload was aborted".to_string()).into()
}
