//! The format, and a table as opposed to one of its versions.

use std::sync::Arc;

use anylake_storage::Location;
use anylake_table::{
    At, Cleanup, Commit, DataFile, Environment, Error, Field, Format, Intent, LogMerge, Logs, NewRef, RefKind, RefMode,
    Refs, Result, Retention, Snapshot, Table, TableDefinition, Transaction, Version, missing_version, unsupported,
};
use async_trait::async_trait;

use crate::branch::{Branch, SCHEMA};
use crate::merge::KeyedMerge;
use crate::snapshot::PaimonSnapshot;

pub(crate) const NAME: &str = "paimon";
pub(crate) const CONCURRENT_REQUESTS: usize = 32;

/// Apache Paimon, read-only.
#[derive(Clone, Copy, Debug, Default)]
pub struct Paimon;

/// Refuses a change. `action` completes "cannot".
pub(crate) fn read_only<T>(action: &str) -> Result<T> {
    unsupported!(
        "cannot {action}: Paimon tables are read-only in anylake; use Flink or Spark, or copy the rows with \
         CREATE TABLE .. USING iceberg AS SELECT"
    )
}

#[async_trait]
impl Format for Paimon {
    fn name(&self) -> &'static str {
        NAME
    }

    fn metadata_folder(&self) -> &'static str {
        SCHEMA
    }

    fn check_writable(&self, action: &str) -> Result<()> {
        read_only(action)
    }

    async fn open(&self, environment: &Environment, location: &Location) -> Result<Option<Arc<dyn Table>>> {
        let main = Branch::main(environment.storage.clone(), location.clone());
        Ok(main.newest_schema_id().await?.map(|_| Arc::new(PaimonTable { main }) as _))
    }

    async fn create(
        &self,
        _: &Environment,
        _: &Location,
        _: TableDefinition,
        _: Intent,
    ) -> Result<Box<dyn Transaction>> {
        read_only("create a table")
    }

    async fn open_logs(
        &self,
        _: &Environment,
        file: &DataFile,
        logs: &Logs,
        fields: &[Field],
        zone: &str,
    ) -> Result<Box<dyn LogMerge>> {
        Ok(Box::new(KeyedMerge::new(&file.location, logs, fields, zone)?))
    }
}

#[derive(Debug)]
struct PaimonTable {
    main: Branch,
}

impl PaimonTable {
    async fn at_version(&self, version: Version) -> Result<PaimonSnapshot> {
        let commit = match self.main.commit(version.0).await? {
            Some(commit) => Some(commit),
            // A tag may be named like a number, and the daily ones often are.
            None => self.main.tag(&version.to_string()).await?,
        };
        let Some(commit) = commit else {
            let known = self.main.commit_ids().await?.into_iter().map(Version);
            return Err(missing_version(self.location(), "version (snapshot)", version, known));
        };
        PaimonSnapshot::at(self.main.clone(), commit).await
    }

    async fn at_ref(&self, name: &str) -> Result<PaimonSnapshot> {
        if !name.contains('/') {
            if let Some(commit) = self.main.tag(name).await? {
                return PaimonSnapshot::at(self.main.clone(), commit).await;
            }
            let branch = self.main.sibling(name);
            if branch.newest_schema_id().await?.is_some() {
                return PaimonSnapshot::latest(branch).await;
            }
        }
        Err(Error::NotFound(format!("{} has no branch or tag '{name}'", self.location())))
    }
}

#[async_trait]
impl Table for PaimonTable {
    fn format(&self) -> &'static str {
        NAME
    }

    fn location(&self) -> &Location {
        &self.main.table
    }

    async fn snapshot(&self, at: &At) -> Result<Arc<dyn Snapshot>> {
        Ok(Arc::new(match at {
            At::Latest => PaimonSnapshot::latest(self.main.clone()).await?,
            At::Version(version) => self.at_version(*version).await?,
            At::Ref(name) => self.at_ref(name).await?,
        }))
    }

    async fn versions(&self) -> Result<Vec<(Version, i64)>> {
        Ok(self.history(None).await?.iter().rev().map(|commit| (commit.version, commit.timestamp)).collect())
    }

    async fn history(&self, limit: Option<usize>) -> Result<Vec<Commit>> {
        let commits = self.main.newest_commits(limit.unwrap_or(usize::MAX)).await?;
        Ok(commits.iter().map(|commit| commit.describe(&self.main.commit_file(commit.id))).collect())
    }

    async fn plan_cleanup(&self, _: &Retention) -> Result<Box<dyn Cleanup>> {
        read_only(&format!("clean up {}", self.location()))
    }

    fn refs(&self) -> Option<&dyn Refs> {
        Some(self)
    }
}

/// Branches and tags can be read, and not changed.
#[async_trait]
impl Refs for PaimonTable {
    async fn set_ref(&self, _: NewRef, _: RefMode) -> Result<()> {
        read_only("set a branch or tag")
    }

    async fn drop_ref(&self, _: &str, _: RefKind, _: bool) -> Result<()> {
        read_only("drop a branch or tag")
    }

    async fn fast_forward(&self, _: &str, _: &str) -> Result<(Option<Version>, Version)> {
        read_only("fast-forward a branch")
    }

    async fn cherry_pick(&self, _: Version) -> Result<Version> {
        read_only("cherry-pick a snapshot")
    }
}
