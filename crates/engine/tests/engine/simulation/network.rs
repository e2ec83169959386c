//! The way from each client to the bucket, on which requests are delayed, lost and repeated.
//!
//! A request's delay and fate follow from the seed and from what it asks, not from the order in which requests are
//! made, and one is served each millisecond at most. So a run does not depend on how a hash map happens to iterate.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use super::bucket::Bucket;
use super::weather::{Fate, Kind, Weather};
use super::world::{Clock, dice};

/// A request, as it reached the bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub at: u64,
    pub client: usize,
    pub kind: Kind,
    pub path: Path,
    pub fate: Fate,
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>7} ms  client {}  {:?} {}: {:?}", self.at, self.client, self.kind, self.path, self.fate)
    }
}

#[derive(Debug)]
pub struct Network {
    pub bucket: Bucket,
    pub clock: Clock,
    pub seed: u64,
    /// When each waiting request is due, and what breaks a tie.
    queue: Mutex<BTreeSet<(u64, u64)>>,
    pub served: Mutex<Vec<Request>>,
}

impl Network {
    pub fn new(bucket: Bucket, clock: Clock, seed: u64) -> Arc<Self> {
        Arc::new(Self { bucket, clock, seed, queue: Mutex::default(), served: Mutex::default() })
    }

    pub fn connect(self: &Arc<Self>, client: usize, weather: Weather) -> Connection {
        Connection { network: Arc::clone(self), client, weather, line: Arc::default() }
    }

    async fn wait_turn(&self, ticket: (u64, u64), request: Request) {
        self.queue.lock().unwrap().insert(ticket);
        loop {
            self.clock.sleep_until(ticket.0.max(self.clock.elapsed() + 1)).await;
            let (at, mut queue, mut served) =
                (self.clock.elapsed(), self.queue.lock().unwrap(), self.served.lock().unwrap());
            if queue.first() == Some(&ticket) && served.last().is_none_or(|last| last.at < at) {
                queue.pop_first();
                return served.push(Request { at, ..request });
            }
        }
    }
}

/// One client's view of the bucket.
#[derive(Clone, Debug)]
pub struct Connection {
    pub network: Arc<Network>,
    pub client: usize,
    weather: Weather,
    line: Arc<Mutex<Line>>,
}

#[derive(Debug, Default)]
struct Line {
    steps: usize,
    repeats: HashMap<(Kind, Path), u64>,
    faults: usize,
    cut_until: u64,
    frozen_until: u64,
}

impl Connection {
    /// How many of its requests have met a fault.
    pub fn faults(&self) -> usize {
        self.line().faults
    }

    pub fn has_crashed(&self) -> bool {
        self.line().cut_until == u64::MAX
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.line.lock().unwrap()
    }

    /// A request's fate, its own dice, and when it leaves the client.
    fn admit(&self, kind: Kind, path: &Path) -> (Fate, u64, u64) {
        let (mut line, now) = (self.line(), self.network.clock.elapsed());
        let repeat = *line.repeats.entry((kind, path.clone())).and_modify(|count| *count += 1).or_default();
        let luck = dice((self.network.seed, self.client, kind, path, repeat));
        let fate = match now < line.cut_until {
            true => Fate::Fails,
            false => self.weather.fate(kind, path.as_ref(), line.steps, dice(luck)),
        };
        line.steps += 1;
        line.faults += usize::from(fate != Fate::Served);
        (fate, luck, now.max(line.frozen_until))
    }

    async fn send<T: Send + 'static>(
        self,
        kind: Kind,
        path: Path,
        apply: impl Fn(&Network, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let ((fate, luck, sent), clock) = (self.admit(kind, &path), self.network.clock);
        let is_late = kind == Kind::ConditionalPut && matches!(fate, Fate::LandsLate | Fate::Outage);
        let ticket = (sent + 1 + luck % if is_late { 1500 } else { 60 }, luck);
        let this = self.clone();
        // In a task of its own, because a request that was sent arrives even if its sender stops waiting.
        let reply = tokio::spawn(async move {
            this.network
                .wait_turn(ticket, Request { at: 0, client: this.client, kind, path: path.clone(), fate })
                .await;
            if fate == Fate::SentTwice {
                drop(apply(&this.network, &path));
            }
            if fate == Fate::Fails { Err(timed_out()) } else { apply(&this.network, &path) }
        });
        let reply = if is_late { Err(timed_out()) } else { reply.await? };
        match fate {
            Fate::Served | Fate::SentTwice => return reply,
            Fate::Freeze => {
                let thaw = clock.elapsed() + 62_000 + luck % 15_000;
                self.line().frozen_until = thaw;
                clock.sleep_until(thaw).await;
                return reply;
            }
            Fate::Outage => self.cut_until(clock.elapsed() + 200 + dice(luck) % 2000),
            Fate::Crash => self.cut_until(u64::MAX),
            Fate::Fails | Fate::LosesReply | Fate::LandsLate => {}
        }
        Err(timed_out())
    }

    /// Lists a folder. One listing in four takes a while, and has each file as it was at the start or at the end.
    async fn list_slowly(self, folder: Path, list: fn(&Bucket, &Path) -> Result<ListResult>) -> Result<ListResult> {
        let look = || self.clone().send(Kind::List, folder.clone(), move |to, folder| list(&to.bucket, folder));
        let (mut listing, clock) = (look().await?, self.network.clock);
        let luck = dice((self.network.seed, self.client, &folder, clock.elapsed()));
        if luck.is_multiple_of(4) {
            clock.sleep_until(clock.elapsed() + dice(luck) % 1000).await;
            let is_late = |object: &ObjectMeta| dice((luck, &object.location)).is_multiple_of(2);
            listing.objects.retain(|object| !is_late(object));
            listing.objects.extend(look().await?.objects.into_iter().filter(is_late));
            listing.objects.sort_by(|a, b| a.location.cmp(&b.location));
        }
        Ok(listing)
    }

    fn cut_until(&self, end: u64) {
        let mut line = self.line();
        line.cut_until = line.cut_until.max(end);
    }
}

fn timed_out() -> Error {
    Error::Generic { store: "simulation", source: "the request timed out".into() }
}

fn not_simulated<T>(operation: &str) -> Result<T> {
    Err(Error::NotImplemented { operation: operation.into(), implementer: "the simulation".into() })
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "client {}", self.client)
    }
}

#[async_trait]
impl ObjectStore for Connection {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let kind = if options.mode == PutMode::Overwrite { Kind::Put } else { Kind::ConditionalPut };
        let put =
            move |to: &Network, path: &Path| to.bucket.put(path, payload.clone(), options.clone(), to.clock.now());
        self.clone().send(kind, path.clone(), put).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.clone().send(Kind::Get, path.clone(), move |to, path| to.bucket.get(path, options.clone())).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let delete = |to: &Network, path: &Path| to.bucket.delete(path).map(|()| path.clone());
        paths.and_then(move |path| this.clone().send(Kind::Delete, path, delete)).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let listed = self.clone().list_slowly(prefix.cloned().unwrap_or_default(), Bucket::list_all);
        listed.map_ok(|listing| stream::iter(listing.objects).map(Ok)).try_flatten_stream().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.clone().list_slowly(prefix.cloned().unwrap_or_default(), Bucket::list).await
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        not_simulated("an upload in parts")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        not_simulated("a copy")
    }
}
