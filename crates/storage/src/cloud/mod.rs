//! Connecting to S3, Azure and Google Cloud Storage, as far as this build has them.

#[cfg(feature = "azure")]
mod azure;
mod diagnosis;
#[cfg(feature = "gcs")]
mod gcs;
#[cfg(feature = "s3")]
mod s3;
mod transport;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::{BackoffConfig, CredentialProvider, RetryConfig};

use self::diagnosis::Advice;
pub(crate) use self::transport::Network;
use self::transport::Transport;
use crate::error::Diagnosis;
use crate::mounts::Source;
use crate::remote::{Connection, Remote};
use crate::settings::{Cloud, Settings};
use crate::{Error, Location, Result};

/// For a store that has answered before. One that never has is not tried twice.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(2), base: 3.0 },
    max_retries: 8,
    retry_timeout: Duration::from_secs(30),
};

/// The bucket that holds `location`, not yet connected.
pub(crate) fn remote(cloud: Cloud, location: &Location, source: Source, network: &Arc<Network>) -> Result<Remote> {
    let connect: fn(Bucket) -> BoxFuture<'static, Result<Connection>> = match cloud {
        #[cfg(feature = "s3")]
        Cloud::S3 => |bucket| s3::connect(bucket).boxed(),
        #[cfg(feature = "azure")]
        Cloud::Azure => |bucket| azure::connect(bucket).boxed(),
        #[cfg(feature = "gcs")]
        Cloud::Gcs => |bucket| gcs::connect(bucket).boxed(),
        #[allow(unreachable_patterns)]
        _ => return Err(cloud.not_built(location)),
    };
    let bucket = Bucket { root: location.root(), source, network: Arc::clone(network) };
    Ok(Remote::new(&location.root(), move || connect(bucket.clone())))
}

/// All that it takes to connect.
#[derive(Clone, Debug)]
struct Bucket {
    root: Location,
    source: Source,
    network: Arc<Network>,
}

impl Bucket {
    /// What follows `scheme://`.
    fn name(&self) -> &str {
        self.root.store().split_once("://").map_or("", |(_, name)| name)
    }

    fn transport(&self, advice: Advice) -> Transport {
        Transport::new(Arc::clone(&self.network), advice)
    }

    /// Credentials that are read off the settings for each request, because a catalog renews those.
    fn credentials<T: 'static>(&self, read: fn(&Settings) -> Option<T>) -> Arc<dyn CredentialProvider<Credential = T>> {
        Arc::new(FromSettings { source: self.source.clone(), read })
    }
}

struct FromSettings<T> {
    source: Source,
    read: fn(&Settings) -> Option<T>,
}

#[async_trait]
impl<T> CredentialProvider for FromSettings<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let settings = self.source.current().await.map_err(Diagnosis::from)?;
        let lost = || Diagnosis::refusal("the catalog's renewal holds no credentials that can be used".to_string());
        Ok(Arc::new((self.read)(&settings).ok_or_else(lost)?))
    }
}

impl<T> fmt::Debug for FromSettings<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FromSettings")
    }
}

/// A store at an endpoint of the user's choice has to prove that it honours conditional puts.
fn connection(store: impl object_store::ObjectStore, has_own_endpoint: bool) -> Result<Connection> {
    Ok(Connection { store: Arc::new(store), is_trusted: !has_own_endpoint })
}

fn endpoint(name: &str, text: &str) -> Result<url::Url> {
    crate::settings::parse_endpoint(name, text).map_err(Error::Setup)
}
