//! What the names in `_delta_log` say.

use std::collections::BTreeMap;

use anylake_storage::FileInfo;
use anylake_table::{Result, Version};
use itertools::Itertools;
use serde::Deserialize;

use super::Log;

/// The files of one complete checkpoint, without its sidecars.
pub type Checkpoint = Vec<FileInfo>;

/// The log's files by version.
#[derive(Debug, Default)]
pub struct Listing {
    pub commits: BTreeMap<i64, FileInfo>,
    /// Writers that race may leave several checkpoints of one version.
    pub checkpoints: BTreeMap<i64, Vec<Checkpoint>>,
    /// By their first and last version.
    pub compactions: BTreeMap<(i64, i64), FileInfo>,
    /// Checksums, and what there is of incomplete checkpoints.
    pub unused: Vec<(i64, FileInfo)>,
}

impl Listing {
    pub fn new(files: Vec<FileInfo>) -> Self {
        let mut listing = Self::default();
        let mut parts: BTreeMap<(i64, i64), Checkpoint> = BTreeMap::new();
        for file in files {
            let name = file.location.name().split('.').collect_vec();
            let Some(version) = number(name[0], 20) else { continue };
            match name[1..] {
                ["json"] => drop(listing.commits.insert(version, file)),
                [last, "compacted", "json"] if let Some(last) = number(last, 20).filter(|last| *last > version) => {
                    listing.compactions.insert((version, last), file);
                }
                // A writer that died may leave an empty checkpoint.
                ["checkpoint", ..] if file.size == 0 => listing.unused.push((version, file)),
                ["checkpoint", "parquet"] | ["checkpoint", _, "json" | "parquet"] => {
                    listing.checkpoints.entry(version).or_default().push(vec![file]);
                }
                ["checkpoint", part, of, "parquet"]
                    if let Some((part, of)) = number(part, 10).zip(number(of, 10))
                        && (1..=of).contains(&part) =>
                {
                    parts.entry((version, of)).or_default().push(file);
                }
                ["crc"] => listing.unused.push((version, file)),
                _ => {}
            }
        }
        for ((version, count), files) in parts {
            if files.len() as i64 == count {
                listing.checkpoints.entry(version).or_default().push(files);
            } else {
                listing.unused.extend(files.into_iter().map(|file| (version, file)));
            }
        }
        listing
    }

    pub fn newest(&self) -> Option<Version> {
        let single = [self.commits.keys().next_back(), self.checkpoints.keys().next_back()];
        single.into_iter().flatten().chain(self.compactions.keys().map(|(_, last)| last)).max().copied().map(Version)
    }

    /// The newest checkpoint that is not newer than `version`.
    pub fn checkpoint_for(&self, version: Version) -> Option<(Version, &Checkpoint)> {
        let (at, checkpoints) = self.checkpoints.range(..=version.0).next_back()?;
        Some((Version(*at), checkpoints.first()?))
    }

    /// The versions that the log can still rebuild, oldest first.
    pub fn readable(&self) -> Vec<Version> {
        let compacted = self.compactions.keys().map(|(_, last)| last);
        let mut readable = vec![-1];
        for &version in self.commits.keys().chain(self.checkpoints.keys()).chain(compacted).sorted().dedup() {
            let follows = |first: i64| readable.binary_search(&(first - 1)).is_ok();
            if self.checkpoints.contains_key(&version)
                || (self.commits.contains_key(&version) && follows(version))
                || self.compactions.keys().any(|(first, last)| *last == version && follows(*first))
            {
                readable.push(version);
            }
        }
        readable.into_iter().skip(1).map(Version).collect()
    }
}

fn number(text: &str, digits: usize) -> Option<i64> {
    let is_plain = text.len() == digits && text.bytes().all(|byte| byte.is_ascii_digit());
    // The greatest number has no successor to commit.
    text.parse().ok().filter(|number| is_plain && *number < i64::MAX)
}

impl Log {
    pub async fn list(&self) -> Result<Listing> {
        Ok(Listing::new(self.environment.storage.list(&self.folder()).await?.files))
    }

    /// Lists enough of the log to load `version`, or the newest one. However long the log is, that is little.
    pub async fn list_for(&self, version: Option<Version>) -> Result<Listing> {
        let hint = self.last_checkpoint().await.filter(|hint| version.is_none_or(|version| hint.0 <= version.0));
        if let Some(Version(hint)) = hint {
            let recent = self.environment.storage.list_after(&self.folder(), &format!("{hint:020}")).await?;
            let recent = Listing::new(recent);
            if version.or(recent.newest()).is_some_and(|version| recent.checkpoint_for(version).is_some()) {
                return Ok(recent);
            }
        }
        self.list().await
    }

    /// The version that `_last_checkpoint` names. It may be stale, wrong or unreadable.
    pub async fn last_checkpoint(&self) -> Option<Version> {
        #[derive(Deserialize)]
        struct Hint {
            version: Version,
        }
        let bytes = self.environment.storage.get(&self.last_checkpoint_file()).await.ok()?;
        serde_json::from_slice::<Hint>(&bytes).ok().map(|hint| hint.version)
    }
}
