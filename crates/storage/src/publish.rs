//! Put-if-absent, with a lost reply resolved by reading back.

use std::time::Duration;

use bytes::Bytes;
use object_store::PutMode;
use object_store::path::Path;

use crate::{Error, Location, Result, Storage, local};

const ATTEMPTS: u32 = 4;

/// How [`Storage::put_if_absent`] ended.
#[derive(Debug)]
#[must_use]
pub enum Published {
    /// The file holds our content.
    Ours,
    /// Another writer's file was there first.
    Taken,
    /// The store failed and could not say whether it applied the write. It may still land: delete nothing.
    Unknown(Error),
}

impl Storage {
    /// Creates `file` unless it exists. An `Err` means that it certainly was not written.
    ///
    /// A failure proves nothing, because a store may apply a request and lose the reply, and an HTTP client that
    /// retries turns its own success into "already exists". So the file is read back and compared: `content` must
    /// hold something that no other writer would write, such as a random id.
    pub async fn put_if_absent(&self, file: &Location, content: Bytes) -> Result<Published> {
        let (store, path) = self.resolve_for_writing(file)?;
        let mut attempt = 1;
        loop {
            let Err(failure) = store.put_opts(&path, content.clone().into(), PutMode::Create.into()).await else {
                return Ok(Published::Ours);
            };
            let refused = attempt == 1 && is_refusal(&failure);
            let failure = Error::of("write", file, failure);
            match self.get_if_exists(file).await {
                Ok(Some(stored)) if stored == content => return Ok(made_durable(file).await),
                Ok(Some(_)) => return Ok(Published::Taken),
                _ if refused => return Err(failure),
                // No request to a local disk is still on its way.
                Ok(None) if attempt == ATTEMPTS && file.local_path().is_some() => return Err(failure),
                _ if attempt == ATTEMPTS => return Ok(Published::Unknown(failure)),
                // Sending it again is safe: at most one of the requests can create the file.
                _ => tokio::time::sleep(Duration::from_millis(10 << attempt)).await,
            }
            attempt += 1;
        }
    }
}

/// On a local disk, the step that failed with the file in place was the syncing of its folder.
async fn made_durable(file: &Location) -> Published {
    let Some(folder) = file.parent().local_path() else { return Published::Ours };
    match local::on_disk(&Path::default(), move || local::sync_folder(&folder)).await {
        Ok(()) => Published::Ours,
        Err(error) => Published::Unknown(Error::of("sync", file, error)),
    }
}

/// Whether the store turned the request away without acting on it.
fn is_refusal(error: &object_store::Error) -> bool {
    use object_store::Error::{NotImplemented, NotSupported, PermissionDenied, Unauthenticated};
    matches!(error, NotImplemented { .. } | NotSupported { .. } | PermissionDenied { .. } | Unauthenticated { .. })
}
