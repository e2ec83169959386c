//! The Hadoop layout, in which creating `metadata/v<N+1>.metadata.json` is the commit.

use std::io::Write;

use anylake_storage::{FileInfo, Location, Published, Storage};
use anylake_table::{Error, Result, unsupported};
use async_trait::async_trait;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::future::{try_join, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use uuid::Uuid;

use crate::metadata::TableMetadata;
use crate::pointer::{MetadataFile, Pointer};
use crate::properties::Settings;

pub(crate) const METADATA_FOLDER: &str = "metadata";
pub(crate) const VERSION_HINT: &str = "version-hint.text";
const READ_ATTEMPTS: usize = 5;
const GZIPPED: &str = ".gz.metadata.json";
const PLAIN: &str = ".metadata.json";
const OLD_GZIPPED: &str = ".metadata.json.gz";
const SUFFIXES: [&str; 3] = [GZIPPED, PLAIN, OLD_GZIPPED];

/// What the name of a metadata file says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileName {
    /// `v7.metadata.json`
    Hadoop(u64),
    /// `00007-<uuid>.metadata.json`, which only its catalog knows to be committed.
    Catalog(u64),
    /// Any other, such as Java's temporary `<uuid>.metadata.json`.
    Unnumbered,
}

impl FileName {
    pub fn of(file: &Location) -> Option<Self> {
        let stem = SUFFIXES.iter().find_map(|suffix| file.name().strip_suffix(suffix))?;
        let hadoop = || stem.strip_prefix('v')?.parse().ok().map(Self::Hadoop);
        let catalog = || stem.split_once('-')?.0.parse().ok().filter(|_| Uuid::parse_str(stem).is_err());
        Some(hadoop().or_else(|| catalog().map(Self::Catalog)).unwrap_or(Self::Unnumbered))
    }
}

#[derive(Debug)]
pub(crate) struct Hadoop {
    storage: Storage,
    folder: Location,
}

impl Hadoop {
    pub fn new(storage: Storage, table: &Location) -> Self {
        Self { storage, folder: table.join(METADATA_FOLDER) }
    }

    pub async fn exists(&self) -> Result<bool> {
        if let Some(version) = self.hint().await
            && self.find_hinted(version).await?.is_some()
        {
            return Ok(true);
        }
        Ok(!self.highest_listed().await?.is_empty())
    }

    async fn hint(&self) -> Option<u64> {
        let hint = self.storage.get(&self.folder.join(VERSION_HINT)).await.ok()?;
        str::from_utf8(&hint).ok()?.trim().parse().ok()
    }

    /// The file of one version, under any of its names.
    async fn find(&self, version: u64) -> Result<Option<FileInfo>> {
        self.find_as(version, &[PLAIN, GZIPPED, OLD_GZIPPED]).await
    }

    /// The same for a version that is likely to be there, for which one request mostly does.
    async fn find_hinted(&self, version: u64) -> Result<Option<FileInfo>> {
        match self.find_as(version, &[PLAIN]).await? {
            None => self.find_as(version, &[GZIPPED, OLD_GZIPPED]).await,
            found => Ok(found),
        }
    }

    async fn find_as(&self, version: u64, suffixes: &[&str]) -> Result<Option<FileInfo>> {
        let names = suffixes.iter().map(|suffix| self.folder.join(&format!("v{version}{suffix}"))).collect_vec();
        Ok(try_join_all(names.iter().map(|file| self.storage.head(file))).await?.into_iter().flatten().next())
    }

    /// The last of the versions that follow `version` without a gap, if any does.
    async fn last_after(&self, mut version: u64) -> Result<Option<(u64, FileInfo)>> {
        let mut last = None;
        while let Some(next) = version.checked_add(1)
            && let Some(file) = self.find(next).await?
        {
            (version, last) = (next, Some((next, file)));
        }
        Ok(last)
    }

    /// The files with the highest number, of each way of naming them.
    async fn highest_listed(&self) -> Result<Vec<FileInfo>> {
        let (mut hadoop, mut catalog) = (Vec::new(), Vec::new());
        for file in self.storage.list(&self.folder).await?.files {
            match FileName::of(&file.location) {
                Some(FileName::Hadoop(version)) => hadoop.push((version, file)),
                Some(FileName::Catalog(version)) => catalog.push((version, file)),
                _ => {}
            }
        }
        let highest = |files: Vec<(u64, FileInfo)>| files.into_iter().max_set_by_key(|(version, _)| *version);
        Ok([hadoop, catalog].into_iter().flat_map(highest).map(|(_, file)| file).collect())
    }

    async fn read_newest(&self) -> Result<MetadataFile> {
        let hinted = match self.hint().await {
            Some(version) => try_join(self.find_hinted(version), self.last_after(version)).await?,
            None => (None, None),
        };
        let candidates = match hinted {
            (Some(file), newer) => vec![newer.map_or(file, |(_, newer)| newer)],
            (None, _) => self.highest_listed().await?,
        };
        let read = stream::iter(candidates)
            .map(|file| async move { MetadataFile::parse(&file.location, &self.storage.get_listed(&file).await?) });
        let files: Vec<_> = read.buffered(16).try_collect().await?;
        let newest = files.into_iter().max_by_key(|file| file.metadata.last_updated_ms);
        newest.ok_or_else(|| Error::NotFound(format!("there is no Iceberg table at {}", self.folder.parent())))
    }

    /// The number for the version after `base`, or `None` if `base` is no longer the newest.
    ///
    /// Creating the file does not prove this alone: that version may have another name, or be deleted already.
    async fn version_after(&self, base: Option<&MetadataFile>) -> Result<Option<u64>> {
        let Some(base) = base else { return Ok((!self.exists().await?).then_some(1)) };
        let next = writable_version(base)? + 1;
        if self.find(next).await?.is_some() {
            return Ok(None);
        }
        match self.storage.get_range(&base.location, 0..base.opening.len() as u64).await {
            Err(anylake_storage::Error::NotFound(_)) => Ok(None),
            opening => Ok((*opening? == *base.opening).then_some(next)),
        }
    }

    /// Some readers trust the hint fully, so a slow writer that has put it back must bring it forward again.
    async fn write_hint(&self, mut version: u64) -> Result<()> {
        const CHASES: usize = 8;
        for _ in 0..CHASES {
            self.storage.put(&self.folder.join(VERSION_HINT), version.to_string().into()).await?;
            let Some((newer, _)) = self.last_after(version).await? else { break };
            version = newer;
        }
        Ok(())
    }
}

#[async_trait]
impl Pointer for Hadoop {
    async fn load(&self) -> Result<MetadataFile> {
        // Where old versions are deleted, the newest can be overtaken and gone by the time that it is read.
        for _ in 1..READ_ATTEMPTS {
            match self.read_newest().await {
                Err(Error::Storage(anylake_storage::Error::NotFound(_))) => {}
                other => return other,
            }
        }
        self.read_newest().await
    }

    fn check_writable(&self, current: &MetadataFile) -> Result<()> {
        writable_version(current).map(drop)
    }

    async fn swap(&self, base: Option<&MetadataFile>, next: &TableMetadata) -> Result<Published> {
        // Writers exclude each other only by racing for one name, so it follows from what all of them have read.
        let gzipped = base.is_some_and(|base| Settings::of(&base.metadata).gzips_metadata().unwrap_or(false));
        let (suffix, content) = encode(next, gzipped);
        let Some(version) = self.version_after(base).await? else { return Ok(Published::Taken) };
        let file = self.folder.join(&format!("v{version}{suffix}"));
        let published = self.storage.put_if_absent(&file, content.into()).await?;
        if matches!(published, Published::Ours)
            && let Err(error) = self.write_hint(version).await
        {
            tracing::warn!("the commit landed, but its version hint was not written: {error}");
        }
        Ok(published)
    }
}

fn writable_version(current: &MetadataFile) -> Result<u64> {
    match FileName::of(&current.location) {
        Some(FileName::Hadoop(version)) if version < u64::MAX => Ok(version),
        _ => unsupported!(
            "cannot change this table by its path: the name of {} shows that a catalog owns it, and the catalog \
             would not see the commit; change it through that catalog, or copy it with CREATE TABLE ... AS SELECT",
            current.location
        ),
    }
}

/// The end of a metadata file's name, and its content.
pub(crate) fn encode(metadata: &TableMetadata, gzipped: bool) -> (&'static str, Vec<u8>) {
    if gzipped { (GZIPPED, gzip(&metadata.to_json())) } else { (PLAIN, metadata.to_json()) }
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
