//! A table of `(id, ts, a, b)` in memory, with just enough of an engine to read it. Its data files are never encoded.

use std::collections::HashMap;
use std::sync::Arc;

use anylake_paimon::Paimon;
use anylake_storage::object_store::memory::InMemory;
use anylake_storage::{Location, Storage};
use anylake_table::{
    At, DataFile, Delete, Environment, Field, FileRequest, Format, Predicate, Result, Schema, UTC, Value,
    deletion_vector,
};
use apache_avro::types::Value as Avro;
use arrow::array::RecordBatch;
use itertools::Itertools;
use serde_json::{Value as Json, json};

pub const INSERT: i64 = 0;
pub const UPDATE_BEFORE: i64 = 1;
pub const DELETE: i64 = 3;

/// `id`, then `ts`, `a` and `b`.
pub type Row = (i64, [Option<i64>; 3]);

/// A kind and a row.
pub type Record = (i64, Row);

pub struct Table {
    pub environment: Environment,
    pub location: Location,
    pub schema: Json,
    pub entries: Vec<Json>,
    pub indexes: Vec<Json>,
    /// For each file, its rows with their sequence numbers and kinds.
    files: HashMap<String, Vec<[Option<i64>; 6]>>,
}

/// A binary row of `BIGINT`s.
pub fn binary_row(values: &[Option<i64>]) -> Vec<u8> {
    let nulls = values.iter().positions(Option::is_none).map(|index| 1_i64 << (8 + index)).sum();
    let words = std::iter::once(nulls).chain(values.iter().map(|value| value.unwrap_or(0)));
    (values.len() as u32).to_be_bytes().into_iter().chain(words.flat_map(i64::to_le_bytes)).collect()
}

fn stats(rows: &[[Option<i64>; 6]], columns: usize) -> Json {
    let column = |index: usize| rows.iter().filter_map(move |row| row[index]);
    json!({
        "_MIN_VALUES": binary_row(&(0..columns).map(|index| column(index).min()).collect_vec()),
        "_MAX_VALUES": binary_row(&(0..columns).map(|index| column(index).max()).collect_vec()),
        "_NULL_COUNTS": (0..columns).map(|index| rows.len() - column(index).count()).collect_vec(),
    })
}

fn record(name: &str, fields: &[(&str, Json)]) -> Json {
    let fields = fields.iter().map(|(name, ty)| json!({"name": name, "type": ty}));
    json!({"type": "record", "name": name, "fields": fields.collect_vec()})
}

fn stats_type(name: &str) -> Json {
    let counts = json!({"type": "array", "items": "long"});
    record(name, &[("_MIN_VALUES", json!("bytes")), ("_MAX_VALUES", json!("bytes")), ("_NULL_COUNTS", counts)])
}

fn to_avro(value: &Json, ty: &Json) -> Avro {
    let items = || value.as_array().unwrap().iter();
    match (ty.as_str().or(ty["type"].as_str()), value) {
        (None, Json::Null) => Avro::Union(0, Box::new(Avro::Null)),
        (None, _) => Avro::Union(1, Box::new(to_avro(value, &ty[1]))),
        (Some("long"), _) => Avro::Long(value.as_i64().unwrap()),
        (Some("string"), _) => Avro::String(value.as_str().unwrap().into()),
        (Some("bytes"), _) => Avro::Bytes(items().map(|byte| byte.as_u64().unwrap() as u8).collect()),
        (Some("array"), _) => Avro::Array(items().map(|item| to_avro(item, &ty["items"])).collect()),
        _ => {
            let fields = ty["fields"].as_array().unwrap().iter().map(|field| (field["name"].as_str().unwrap(), field));
            Avro::Record(fields.map(|(name, field)| (name.into(), to_avro(&value[name], &field["type"]))).collect())
        }
    }
}

/// Old releases made the record itself optional.
fn avro(fields: &[(&str, Json)], records: &[Json]) -> Vec<u8> {
    let ty = json!(["null", record("record", fields)]);
    let schema = apache_avro::Schema::parse(ty.clone()).unwrap();
    let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
    writer.extend(records.iter().map(|record| to_avro(record, &ty))).unwrap();
    writer.into_inner().unwrap()
}

impl Table {
    pub fn new(options: Json) -> Self {
        let location = Location::parse("memory://tables/t").unwrap();
        let storage = Storage::default().with_store(&location.root(), Arc::new(InMemory::new()));
        let fields = ["id", "ts", "a", "b"].iter().enumerate();
        let fields = fields.map(|(id, name)| json!({"id": id, "name": name, "type": "BIGINT"})).collect_vec();
        let schema = json!({"id": 0, "fields": fields, "highestFieldId": 3, "partitionKeys": [], "primaryKeys": ["id"], "options": options});
        let environment = Environment::new(storage);
        Self { environment, location, schema, entries: Vec::new(), indexes: Vec::new(), files: HashMap::new() }
    }

    /// Adds the file `N.parquet`, whose records are in order of key, and gives its entry.
    pub fn add(&mut self, level: i64, records: &[Record]) -> &mut Json {
        let (name, number) = (format!("{}.parquet", self.files.len()), Some(self.files.len() as i64));
        let rows =
            records.iter().map(|(kind, (id, [ts, a, b]))| [Some(*id), *ts, *a, *b, number, Some(*kind)]).collect_vec();
        let file = json!({
            "_FILE_NAME": name, "_FILE_SIZE": rows.len(), "_ROW_COUNT": rows.len(), "_SCHEMA_ID": 0, "_LEVEL": level,
            "_MIN_KEY": binary_row(&rows[0][..1]), "_MAX_KEY": binary_row(&rows[rows.len() - 1][..1]),
            "_KEY_STATS": stats(&rows, 1), "_VALUE_STATS": stats(&rows, 4),
            "_DELETE_ROW_COUNT": records.iter().filter(|(kind, _)| *kind != INSERT).count(),
        });
        self.files.insert(name, rows);
        self.entries.push(json!({"_KIND": 0, "_PARTITION": binary_row(&[]), "_BUCKET": 0, "_FILE": file}));
        self.entries.last_mut().unwrap()
    }

    pub async fn put(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.environment.storage.put(&self.location.join(path), content.into().into()).await.unwrap();
    }

    /// Writes the metadata, as snapshot 1.
    pub async fn commit(&self) {
        let (long, text, bytes) = (|| json!("long"), || json!("string"), || json!("bytes"));
        let place = [("_KIND", long()), ("_PARTITION", bytes()), ("_BUCKET", long())];
        let file = [("_FILE_NAME", text()), ("_FILE_SIZE", long()), ("_ROW_COUNT", long())];
        let data = [
            ("_MIN_KEY", bytes()),
            ("_MAX_KEY", bytes()),
            ("_KEY_STATS", stats_type("keys")),
            ("_VALUE_STATS", stats_type("values")),
            ("_SCHEMA_ID", long()),
            ("_LEVEL", long()),
            ("_DELETE_ROW_COUNT", json!(["null", "long"])),
            ("_EXTERNAL_PATH", json!(["null", "string"])),
        ];
        let manifest =
            avro(&[&place[..], &[("_FILE", record("file", &[&file[..], &data].concat()))]].concat(), &self.entries);
        let listed = json!({"_FILE_NAME": "manifest", "_FILE_SIZE": manifest.len()});
        let slot = record(
            "slot",
            &[("f0", text()), ("f1", long()), ("f2", long()), ("_CARDINALITY", json!(["null", "long"]))],
        );
        let index = [("_INDEX_TYPE", text()), ("_DELETIONS_VECTORS_RANGES", json!({"type": "array", "items": slot}))];
        self.put("manifest/manifest", manifest).await;
        self.put("manifest/base", avro(&file[..2], &[])).await;
        self.put("manifest/delta", avro(&file[..2], &[listed])).await;
        self.put("manifest/index", avro(&[&place[..], &file, &index].concat(), &self.indexes)).await;
        self.put("schema/schema-0", self.schema.to_string()).await;
        let snapshot = json!({
            "id": 1, "schemaId": 0, "baseManifestList": "base", "deltaManifestList": "delta", "indexManifest": "index",
            "commitKind": "APPEND", "timeMillis": 1,
        });
        self.put("snapshot/snapshot-1", snapshot.to_string()).await;
    }

    pub async fn files(&self, at: At, predicate: Predicate) -> Result<(Vec<Field>, Vec<DataFile>)> {
        let snapshot = Paimon.open(&self.environment, &self.location).await?.unwrap().snapshot(&at).await?;
        let files = snapshot.collect_files(FileRequest { predicate, stats: Vec::new() }).await?;
        Ok((snapshot.metadata().schema.fields.clone(), files))
    }

    pub async fn rows(&self) -> Result<Vec<Row>> {
        self.commit().await;
        self.scan(Predicate::True).await
    }

    /// All the rows of the files that may match, in order.
    pub async fn scan(&self, predicate: Predicate) -> Result<Vec<Row>> {
        let (columns, files) = self.files(At::Latest, predicate).await?;
        let mut batches = Vec::new();
        for file in files {
            // As a plan that travels.
            let file: DataFile = serde_json::from_str(&serde_json::to_string(&file).unwrap()).unwrap();
            let Some(logs) = &file.logs else {
                batches.extend(self.read(&file, &columns).await?);
                continue;
            };
            let fields = columns.iter().chain(&logs.needs).unique_by(|field| field.id).cloned().collect_vec();
            let mut merge = Paimon.open_logs(&self.environment, &file, logs, &fields, UTC).await?;
            for (index, log) in logs.data_files().iter().enumerate() {
                self.read(log, &fields).await?.into_iter().try_for_each(|batch| merge.hold(index, batch))?;
            }
            for batch in self.read(&file, &fields).await? {
                batches.push(merge.merge(batch)?);
            }
            batches.extend(merge.finish()?);
        }
        let int = |batch: &RecordBatch, row, column| match Value::from_array(batch.column(column), row) {
            Ok(Some(Value::Int(number))) => Some(number),
            _ => None,
        };
        let row = |batch, row| (int(batch, row, 0).unwrap(), [1, 2, 3].map(|column| int(batch, row, column)));
        Ok(batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |n| row(batch, n))).sorted().collect())
    }

    /// The rows that a file's vector leaves, two in a batch.
    async fn read(&self, file: &DataFile, fields: &[Field]) -> Result<Vec<RecordBatch>> {
        let mut rows = self.files[file.location.name()].iter().enumerate().collect_vec();
        if let [Delete::Vector(vector)] = &file.deletes[..] {
            let deleted = deletion_vector::load(&self.environment.storage, vector, &file.location).await?;
            rows.retain(|(position, _)| !deleted.contains(*position as u64));
        }
        let schema = Schema::new(fields.to_vec()).to_arrow(UTC);
        let batch = |rows: &[(usize, &[Option<i64>; 6])]| {
            let columns = schema.fields().iter().enumerate().map(|(column, field)| {
                let values = rows.iter().map(|(_, row)| row[column].map(Value::Int)).collect_vec();
                Value::to_array(&values.iter().map(Option::as_ref).collect_vec(), field.data_type())
            });
            Ok(RecordBatch::try_new(Arc::clone(&schema), columns.try_collect()?)?)
        };
        rows.chunks(2).map(batch).collect()
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
