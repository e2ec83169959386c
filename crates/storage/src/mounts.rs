//! Which settings reach a location, and the one connection that is made with them.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::remote::Remote;
use crate::renewal::Renewing;
use crate::settings::{Cloud, Options, Settings};
use crate::{Error, Location, Result, Storage, Traffic, lock};

/// Fetches vended credentials anew, shortly before the time at which they say that they expire.
#[async_trait]
pub trait Refresh: Debug + Send + Sync {
    /// The error is shown to the user.
    async fn refresh(&self) -> Result<Options, String>;
}

impl Storage {
    /// Reaches `prefix`, and all below it, with settings of the user's. What they leave out comes from the cloud's
    /// usual variables and profiles. Of nested prefixes only the longest counts. An unknown key is refused.
    pub fn with_options(mut self, prefix: &Location, options: Options) -> Result<Self> {
        let mut configured = self.mounts.configured.clone();
        configured.insert(prefix.clone(), Settings::configured(prefix, options)?);
        self.mounts = Arc::new(Mounts { configured, ..Mounts::default() });
        Ok(self)
    }

    /// From now on, this storage and all its clones reach `prefix` with what a catalog has vended for it. That is how
    /// scans, writes and maintenance come by a table's own credentials, so `prefix` should be that table's folder.
    ///
    /// Keys for other stores and clients are passed over. Calling it again with newer credentials is cheap.
    pub fn accept_vended(&self, prefix: &Location, options: Options, refresh: Option<Arc<dyn Refresh>>) -> Result<()> {
        let settings = Settings::vended(prefix, options)?;
        if settings.is_empty() {
            return Ok(());
        }
        let current = Arc::new(Vended {
            prefix: prefix.clone(),
            settings: Renewing::new(settings.clone(), settings.expiry()),
            first: settings,
            refresh,
        });
        let mut state = lock(&self.mounts.state);
        if let Some(slot) = state.vended.get(prefix) {
            let mut old = lock(slot);
            if old.first.is_renewed_by(&current.first) {
                *old = current;
                return Ok(());
            }
            if old.first.endpoint() != current.first.endpoint() {
                return Err(Error::Setup(format!(
                    "catalogs place {prefix} at two different endpoints; use them in separate sessions"
                )));
            }
        }
        state.vended.insert(prefix.clone(), Arc::new(Mutex::new(current)));
        state.remotes.retain(|mounted, _| mounted.relative_to(prefix).is_none());
        Ok(())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Mounts {
    configured: HashMap<Location, Settings>,
    state: Mutex<State>,
    #[cfg(feature = "cloud")]
    network: Arc<crate::cloud::Network>,
}

#[derive(Debug, Default)]
struct State {
    vended: HashMap<Location, Slot>,
    /// By the longest prefix that has settings, or else by the bucket.
    remotes: HashMap<Location, Remote>,
}

/// What was vended last. A connection reads it for each request, so that even an upload under way gets new keys.
type Slot = Arc<Mutex<Arc<Vended>>>;

#[derive(Debug)]
struct Vended {
    prefix: Location,
    first: Settings,
    settings: Renewing<Settings>,
    refresh: Option<Arc<dyn Refresh>>,
}

impl Mounts {
    /// The store behind a location in a cloud. It connects at its first request.
    pub fn remote(&self, location: &Location) -> Result<Remote> {
        let cloud = Cloud::of(location).ok_or_else(|| Error::NoStore(location.clone()))?;
        let mut state = lock(&self.state);
        let has_settings =
            |folder: &Location| self.configured.contains_key(folder) || state.vended.contains_key(folder);
        let prefix = location.ancestors().find(has_settings).unwrap_or_else(|| location.root());
        if let Some(remote) = state.remotes.get(&prefix) {
            return Ok(remote.clone());
        }
        let source = Source {
            configured: prefix.ancestors().find_map(|folder| self.configured.get(&folder)).cloned().unwrap_or_default(),
            vended: prefix.ancestors().find_map(|folder| state.vended.get(&folder)).cloned(),
        };
        let remote = self.open(cloud, location, source)?;
        state.remotes.insert(prefix, remote.clone());
        Ok(remote)
    }

    pub fn traffic(&self) -> Traffic {
        cfg_select! {
            feature = "cloud" => self.network.meter.read(),
            _ => Traffic::default(),
        }
    }

    #[cfg(feature = "cloud")]
    fn open(&self, cloud: Cloud, location: &Location, source: Source) -> Result<Remote> {
        crate::cloud::remote(cloud, location, source, &self.network)
    }

    #[cfg(not(feature = "cloud"))]
    fn open(&self, cloud: Cloud, location: &Location, _: Source) -> Result<Remote> {
        Err(cloud.not_built(location))
    }
}

/// Where a connection gets its settings from.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    configured: Settings,
    vended: Option<Slot>,
}

impl Source {
    /// The settings, with credentials that are good now.
    pub async fn current(&self) -> Result<Settings> {
        let Some(vended) = self.vended.as_ref().map(|slot| Arc::clone(&lock(slot))) else {
            return Ok(self.configured.clone());
        };
        Ok(self.configured.with_vended(&vended.settings.get(vended.fetch()).await?))
    }
}

impl Vended {
    async fn fetch(&self) -> Result<(Settings, Option<i64>)> {
        let expired = |why: &str| Error::Setup(format!("the catalog's credentials for {} ran out: {why}", self.prefix));
        let refresh = self.refresh.as_ref().ok_or_else(|| expired("run the statement again"))?;
        let settings = Settings::vended(&self.prefix, refresh.refresh().await.map_err(|why| expired(&why))?)?;
        let expiry = settings.expiry();
        Ok((settings, expiry))
    }
}
