//! A table on the local disk whose data files hold no rows: the format never looks inside them.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anylake_delta::Delta;
use anylake_storage::Location;
use anylake_table::{
    At, Change, DataFile, Edit, Environment, Field, FileRequest, FileRole, FileStats, Format, Intent, Operation,
    Partition, Predicate, Properties, Result, Schema, Snapshot, Table, TableDefinition, Transaction, Type, Version,
    WrittenFile, commit,
};
use itertools::Itertools;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

pub struct Fixture {
    pub environment: Environment,
    pub root: Location,
    folder: TempDir,
}

/// A transaction, with the change that is being put together for it.
pub struct Writer {
    environment: Environment,
    base: Option<Arc<dyn Snapshot>>,
    pub transaction: Box<dyn Transaction>,
    pub change: Change,
}

impl Writer {
    pub async fn write(&self, rows: u64, partition: Partition, role: FileRole<'_>) -> WrittenFile {
        let location = self.transaction.layout().new_file(&partition, role).await.unwrap().location().clone();
        self.environment.storage.put(&location, "rows".into()).await.unwrap();
        let stats = FileStats::default();
        WrittenFile { location, size: 4, rows, partition, stats, split_offsets: Vec::new(), succeeds: None }
    }

    pub async fn adding(mut self, rows: u64) -> Self {
        self.change.added.push(self.write(rows, Vec::new(), FileRole::Data).await);
        self
    }

    pub async fn commit(mut self) -> Result<Option<Version>> {
        commit(&self.environment, self.transaction.as_mut(), self.base.as_deref(), &self.change).await
    }
}

impl Fixture {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = Location::parse(folder.path().to_str().unwrap()).unwrap();
        Self { environment: Environment::default(), root, folder }
    }

    /// A table of one column, `id`, at version 0.
    pub async fn with(settings: &[(&str, &str)]) -> Self {
        let fixture = Self::new();
        fixture.create(definition(vec![Field::new("id", Type::Long)], settings)).await.commit().await.unwrap();
        fixture
    }

    /// A table that another writer made.
    pub fn foreign(metadata: Json, files: &[Json]) -> Self {
        let fixture = Self::new();
        let protocol = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}});
        fixture.put_commit(0, &[&[protocol, metadata], files].concat());
        fixture
    }

    pub async fn create(&self, table: TableDefinition) -> Writer {
        let intent = Intent::new(Operation::Create { as_select: false });
        let transaction = Delta.create(&self.environment, &self.root, table, intent).await.unwrap();
        Writer { environment: self.environment.clone(), base: None, transaction, change: Change::default() }
    }

    pub async fn try_begin(&self, intent: Intent) -> Result<Writer> {
        let base = self.table().await.snapshot(&At::Latest).await?;
        let transaction = base.begin(intent).await?;
        Ok(Writer { environment: self.environment.clone(), base: Some(base), transaction, change: Change::default() })
    }

    pub async fn begin(&self, operation: Operation) -> Writer {
        self.try_begin(Intent::new(operation)).await.unwrap()
    }

    pub async fn append(&self, rows: u64) {
        self.begin(Operation::Append).await.adding(rows).await.commit().await.unwrap();
    }

    /// Replaces every file by one.
    pub async fn overwrite(&self, rows: u64) {
        let mut writer = self.begin(Operation::Overwrite { whole_table: true }).await.adding(rows).await;
        writer.change.removed = self.files().await;
        writer.commit().await.unwrap();
    }

    pub async fn alter(&self, edit: Edit) -> Result<Option<Version>> {
        self.try_begin(Intent::new(Operation::Alter).with_edit(edit)).await?.commit().await
    }

    pub async fn set(&self, key: &str, value: &str) {
        self.alter(Edit::SetProperties(properties(&[(key, value)]))).await.unwrap();
    }

    /// Begins to replace the files of the newest version by those of `version`, none of which it shares.
    pub async fn restoring(&self, version: i64) -> Writer {
        let to = self.at(version).await.unwrap();
        let restored = to.collect_files(FileRequest::default()).await.unwrap();
        let intent = Intent::new(Operation::Restore).with_edit(Edit::Restore { to, rollback: false });
        let mut writer = self.try_begin(intent).await.unwrap();
        (writer.change.removed, writer.change.restored) = (self.files().await, restored);
        writer
    }

    pub async fn table(&self) -> Arc<dyn Table> {
        Delta.open(&self.environment, &self.root).await.unwrap().unwrap()
    }

    pub async fn latest(&self) -> Arc<dyn Snapshot> {
        self.table().await.snapshot(&At::Latest).await.unwrap()
    }

    pub async fn at(&self, version: i64) -> Result<Arc<dyn Snapshot>> {
        self.table().await.snapshot(&At::Version(Version(version))).await
    }

    /// The live files that may match, smallest first.
    pub async fn matching(&self, predicate: Predicate) -> Vec<DataFile> {
        let files = self.latest().await.collect_files(FileRequest { predicate, stats: Vec::new() }).await.unwrap();
        files.into_iter().sorted_by_key(|file| (file.rows, file.location.clone())).collect()
    }

    pub async fn files(&self) -> Vec<DataFile> {
        self.matching(Predicate::True).await
    }

    pub async fn rows(&self) -> Vec<u64> {
        self.files().await.iter().map(|file| file.live_rows().unwrap()).collect()
    }

    pub async fn paths(&self) -> Vec<String> {
        self.files().await.iter().map(|file| file.location.relative_to(&self.root).unwrap().to_string()).collect()
    }

    pub fn log_file(&self, version: i64, suffix: &str) -> PathBuf {
        self.folder.path().join(format!("_delta_log/{version:020}.{suffix}"))
    }

    pub fn put_commit(&self, version: i64, actions: &[Json]) {
        fs::create_dir_all(self.folder.path().join("_delta_log")).unwrap();
        fs::write(self.log_file(version, "json"), actions.iter().join("\n")).unwrap();
    }

    /// The bodies of one commit's actions of one kind.
    pub fn actions(&self, version: i64, kind: &str) -> Vec<Json> {
        let commit = fs::read_to_string(self.log_file(version, "json")).unwrap();
        commit.lines().filter_map(|line| serde_json::from_str::<Json>(line).unwrap().get(kind).cloned()).collect()
    }

    pub fn set_commit_time(&self, version: i64, millis: u64) {
        let file = File::options().write(true).open(self.log_file(version, "json")).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_millis(millis)).unwrap();
    }
}

pub fn properties(entries: &[(&str, &str)]) -> Properties {
    entries.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub fn definition(fields: Vec<Field>, settings: &[(&str, &str)]) -> TableDefinition {
    TableDefinition {
        schema: Schema::numbered(fields).unwrap(),
        properties: properties(settings),
        ..Default::default()
    }
}

/// A `metaData` action for columns given as name and type.
pub fn metadata(columns: &[(&str, Json)], partitioning: &[&str]) -> Json {
    let field = |(name, ty): &(&str, Json)| json!({"name": name, "type": ty, "nullable": true, "metadata": {}});
    let schema = json!({"type": "struct", "fields": columns.iter().map(field).collect_vec()});
    json!({"metaData": {"id": "t", "schemaString": schema.to_string(), "partitionColumns": partitioning}})
}

pub fn plain_metadata() -> Json {
    metadata(&[("id", json!("long"))], &[])
}

/// An `add` with the members of `more`.
pub fn add(path: &str, more: Json) -> Json {
    let mut add = json!({"path": path, "partitionValues": {}, "size": 1, "modificationTime": 0, "dataChange": true});
    add.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"add": add})
}

pub fn message<T>(result: Result<T>) -> String {
    result.err().unwrap().to_string()
}
