//! A table in a temporary folder, and just enough of an engine to change it.

use std::path::PathBuf;
use std::sync::Arc;

use anylake_iceberg::Iceberg;
use anylake_storage::faults::{Fault, FaultyStore, Request};
use anylake_storage::{LocalDisk, Location, Storage};
use anylake_table::{
    At, Change, ColumnMapping, DataFile, Edit, Environment, Field, FieldId, FileRequest, FileRole, Format, Intent,
    Operation, PartitionTerm, Predicate, Properties, Result, RowDeletes, Schema, Snapshot, Table, TableDefinition,
    Transaction, Transform, Type, UTC, Value, Version, WrittenFile, commit,
};
use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, new_null_array};
use parquet::arrow::ArrowWriter;
use serde_json::Value as Json;
use tempfile::TempDir;

pub const ID: FieldId = FieldId(1);
pub const ZONE: FieldId = FieldId(2);

/// The table `(id BIGINT, zone STRING)`, partitioned by `zone`.
pub struct Fixture {
    pub environment: Environment,
    pub root: Location,
    pub folder: TempDir,
}

/// A change that has been worked out and not yet committed.
pub struct Pending {
    environment: Environment,
    base: Option<Arc<dyn Snapshot>>,
    pub transaction: Box<dyn Transaction>,
    pub change: Change,
}

pub fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub fn definition(pairs: &[(&str, &str)]) -> TableDefinition {
    TableDefinition {
        schema: Schema::numbered(vec![Field::new("id", Type::Long), Field::new("zone", Type::String)]).unwrap(),
        partitioning: vec![PartitionTerm { source: ZONE, transform: Transform::Identity, name: None }],
        properties: properties(pairs),
        ..TableDefinition::default()
    }
}

pub fn message<T>(result: Result<T>) -> String {
    result.err().expect("it should have failed").to_string()
}

impl Fixture {
    pub fn without_table() -> Self {
        let folder = TempDir::new().unwrap();
        let root = Location::parse(folder.path().join("t").to_str().unwrap()).unwrap();
        Self { environment: Environment::default(), root, folder }
    }

    pub async fn new(properties: &[(&str, &str)]) -> Self {
        let fixture = Self::without_table();
        assert_eq!(fixture.create(definition(properties)).await.unwrap().commit().await.unwrap(), None);
        fixture
    }

    pub async fn create(&self, definition: TableDefinition) -> Result<Pending> {
        let intent = Intent::new(Operation::Create { as_select: true });
        let transaction = Iceberg.create(&self.environment, &self.root, definition, intent).await?;
        Ok(Pending { environment: self.environment.clone(), base: None, transaction, change: Change::default() })
    }

    pub fn inject(&mut self, script: impl Fn(Request, &str) -> Option<Fault> + Send + Sync + 'static) {
        let store = FaultyStore::new(Arc::new(LocalDisk::default()), script);
        self.environment = Environment::new(Storage::default().with_store(&self.root, Arc::new(store)));
    }

    pub async fn table(&self) -> Arc<dyn Table> {
        Iceberg.open(&self.environment, &self.root).await.unwrap().unwrap()
    }

    pub async fn snapshot(&self) -> Result<Arc<dyn Snapshot>> {
        self.table().await.snapshot(&At::Latest).await
    }

    pub async fn files_at(&self, at: &At, predicate: Predicate) -> Result<Vec<DataFile>> {
        self.table().await.snapshot(at).await?.collect_files(FileRequest { predicate, stats: vec![ID] }).await
    }

    pub async fn files(&self) -> Vec<DataFile> {
        self.files_at(&At::Latest, Predicate::True).await.unwrap()
    }

    /// The lowest id of each live file, which tells the files apart.
    pub async fn firsts(&self) -> Vec<i64> {
        firsts(&self.files().await)
    }

    pub async fn begin_at(&self, at: &At, intent: Intent) -> Result<Pending> {
        let base = self.table().await.snapshot(at).await?;
        let transaction = base.begin(intent).await?;
        Ok(Pending { environment: self.environment.clone(), base: Some(base), transaction, change: Change::default() })
    }

    pub async fn begin(&self, operation: Operation) -> Pending {
        self.begin_at(&At::Latest, Intent::new(operation)).await.unwrap()
    }

    pub async fn append(&self, zone: &str, ids: &[i64]) -> Version {
        self.begin(Operation::Append).await.add(zone, ids).await.commit().await.unwrap().unwrap()
    }

    pub async fn alter(&self, edit: Edit) -> Result<()> {
        self.begin_at(&At::Latest, Intent::new(Operation::Alter).with_edit(edit)).await?.commit().await.map(drop)
    }

    pub async fn restore(&self, version: Version, rollback: bool) -> Result<()> {
        let to = self.table().await.snapshot(&At::Version(version)).await?;
        let intent = Intent::new(Operation::Restore).with_edit(Edit::Restore { to, rollback });
        self.begin_at(&At::Latest, intent).await?.commit().await.map(drop)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join("metadata").join(name).local_path().unwrap()
    }

    /// The names in the metadata folder that contain `part`.
    pub fn names(&self, part: &str) -> Vec<String> {
        let names =
            std::fs::read_dir(self.path("")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| name.contains(part)).collect();
        names.sort();
        names
    }

    fn newest_file(&self) -> PathBuf {
        self.path(&format!("v{}.metadata.json", std::fs::read_to_string(self.path("version-hint.text")).unwrap()))
    }

    pub fn json(&self) -> Json {
        serde_json::from_slice(&std::fs::read(self.newest_file()).unwrap()).unwrap()
    }

    pub fn edit_json(&self, edit: impl FnOnce(&mut Json)) {
        let mut json = self.json();
        edit(&mut json);
        std::fs::write(self.newest_file(), json.to_string()).unwrap();
    }
}

pub fn firsts(files: &[DataFile]) -> Vec<i64> {
    let first = |file: &DataFile| match file.stats.get(ID).unwrap().lower {
        Some(Value::Int(id)) => id,
        _ => panic!("{} has no lower bound", file.location),
    };
    let mut firsts: Vec<_> = files.iter().map(first).collect();
    firsts.sort_unstable();
    firsts
}

impl Pending {
    /// Writes one file with these ids, all in one zone.
    pub async fn add(mut self, zone: &str, ids: &[i64]) -> Self {
        let metadata = self.transaction.metadata();
        let fields = metadata.schema.fields.iter().chain(metadata.carried_columns().map(|column| &column.field));
        let column = |field: &Field| -> ArrayRef {
            match field.name.as_str() {
                "id" => Arc::new(Int64Array::from(ids.to_vec())),
                "zone" => Arc::new(StringViewArray::from(vec![zone; ids.len()])),
                _ => new_null_array(&field.ty.to_arrow(UTC), ids.len()),
            }
        };
        let rows = RecordBatch::try_from_iter(fields.map(|field| (&field.name, column(field)))).unwrap();
        let in_zone = |transform: &Transform| (*transform == Transform::Identity).then(|| Value::String(zone.into()));
        let partition = metadata.spec.fields.iter().map(|field| in_zone(&field.transform)).collect();
        let mut shape = self.transaction.layout().new_file(&partition, FileRole::Data).await.unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), shape.schema(), None).unwrap();
        writer.write(&shape.shape(&rows).unwrap()).unwrap();
        let location = shape.location().clone();
        self.environment.storage.put(&location, writer.into_inner().unwrap().into()).await.unwrap();
        let footer = self.environment.footers.read(&location).await.unwrap();
        let stats = footer.stats(&metadata.schema, &ColumnMapping::by_name(&metadata.schema.fields), &[ID, ZONE]);
        let (size, rows) = (footer.size, footer.rows());
        let file = WrittenFile { location, size, rows, partition, stats, split_offsets: vec![4], succeeds: None };
        self.change.added.push(file);
        self
    }

    pub fn remove(mut self, file: &DataFile) -> Self {
        self.change.removed.push(file.clone());
        self
    }

    pub fn delete(mut self, file: &DataFile, positions: &[u64]) -> Self {
        self.change.deletes.push(RowDeletes { file: file.clone(), positions: positions.iter().collect() });
        self
    }

    pub async fn commit(mut self) -> Result<Option<Version>> {
        let result = commit(&self.environment, self.transaction.as_mut(), self.base.as_deref(), &self.change).await;
        if result.is_err() {
            self.transaction.abort().await;
        }
        result
    }
}
