//! The numbered schemas and snapshots of one branch, and its tags.

use anylake_storage::{Location, Storage};
use anylake_table::Result;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::commit::CommitFile;
use crate::schema::TableSchema;
use crate::table::CONCURRENT_REQUESTS;

pub(crate) const SCHEMA: &str = "schema";
const SNAPSHOT: &str = "snapshot";

#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub storage: Storage,
    /// The table's folder, whose manifests and data files all branches share.
    pub table: Location,
    folder: Location,
}

impl Branch {
    pub fn main(storage: Storage, table: Location) -> Self {
        Self { storage, folder: table.clone(), table }
    }

    /// Another branch of the same table, which may not exist.
    pub fn sibling(&self, name: &str) -> Self {
        let folder = match name {
            "main" => self.table.clone(),
            name => self.table.join(&format!("branch/branch-{name}")),
        };
        Self { folder, ..self.clone() }
    }

    pub fn schema_file(&self, id: i64) -> Location {
        self.folder.join(&format!("{SCHEMA}/{SCHEMA}-{id}"))
    }

    pub fn commit_file(&self, id: i64) -> Location {
        self.folder.join(&format!("{SNAPSHOT}/{SNAPSHOT}-{id}"))
    }

    pub fn manifest_file(&self, name: &str) -> Location {
        self.table.join("manifest").join(name)
    }

    pub async fn newest_schema_id(&self) -> Result<Option<i64>> {
        Ok(self.ids(SCHEMA).await?.pop())
    }

    /// Oldest first. The `LATEST` and `EARLIEST` files are hints that may lag, so the folder is listed instead.
    pub async fn commit_ids(&self) -> Result<Vec<i64>> {
        self.ids(SNAPSHOT).await
    }

    async fn ids(&self, kind: &str) -> Result<Vec<i64>> {
        let files = self.storage.list(&self.folder.join(kind)).await?.files;
        let id = |name: &str| name.strip_prefix(kind)?.strip_prefix('-')?.parse().ok();
        Ok(files.iter().filter_map(|file| id(file.location.name())).sorted().collect())
    }

    pub async fn schema(&self, id: i64) -> Result<TableSchema> {
        let file = self.schema_file(id);
        TableSchema::parse(&file, &self.storage.get(&file).await?)
    }

    pub async fn commit(&self, id: i64) -> Result<Option<CommitFile>> {
        self.read_commit(&self.commit_file(id)).await
    }

    /// A tag is a copy of a snapshot's file, and outlives it.
    pub async fn tag(&self, name: &str) -> Result<Option<CommitFile>> {
        self.read_commit(&self.folder.join(&format!("tag/tag-{name}"))).await
    }

    /// Newest first. One that expires meanwhile is left out.
    pub async fn newest_commits(&self, limit: usize) -> Result<Vec<CommitFile>> {
        let ids = self.commit_ids().await?.into_iter().rev().take(limit);
        let commits: Vec<_> =
            stream::iter(ids).map(|id| self.commit(id)).buffered(CONCURRENT_REQUESTS).try_collect().await?;
        Ok(commits.into_iter().flatten().collect())
    }

    async fn read_commit(&self, file: &Location) -> Result<Option<CommitFile>> {
        self.storage.get_if_exists(file).await?.map(|content| CommitFile::parse(file, &content)).transpose()
    }
}
