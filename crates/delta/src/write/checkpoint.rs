//! Writes checkpoints: always one Parquet file with the classic name, in the V2 form where the table asks for that.

use std::sync::Arc;

use anylake_storage::Published;
use anylake_table::{ColumnStats, Field, FileStats, Result, Type, Value, Version};
use arrow::array::{Array, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use arrow::json::ReaderBuilder;
use futures::TryStreamExt;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use serde_json::json;

use super::checkpoint_schema::{self, structure};
use crate::definition::Definition;
use crate::log::{Action, Detail, Entry, FileAction, Log, State};
use crate::partition;
use crate::properties::{
    CHECKPOINT_INTERVAL, CHECKPOINT_POLICY, DAY_MILLIS, FILE_RETENTION, STATS_AS_JSON, STATS_AS_STRUCT,
    TRANSACTION_RETENTION,
};
use crate::stats::{self, StatsReader};

const DEFAULT_INTERVAL: i64 = 10;
const DEFAULT_FILE_RETENTION: i64 = 7 * DAY_MILLIS;
const ROW_GROUP_ROWS: usize = 64 << 10;

pub fn is_due(definition: &Definition, version: Version) -> bool {
    let interval = definition.settings().number(CHECKPOINT_INTERVAL).filter(|interval| *interval > 0);
    version.0 > 0 && version.0 % interval.unwrap_or(DEFAULT_INTERVAL) == 0
}

/// The file is built in memory, compressed, so that it is published whole or not at all.
pub async fn write(log: &Log, version: Version) -> Result<()> {
    let state = log.state(Some(version)).await?;
    let definition = Definition::of(&state)?;
    let (now, settings) = (log.environment.now(), definition.settings());
    let is_v2 = settings.is(CHECKPOINT_POLICY, "v2") && definition.protocol.supports("v2Checkpoint");
    let encoder = Encoder::new(&definition, is_v2)?;

    // The table's own actions have a row group to themselves, so that loading a snapshot can skip all the others.
    let mut first = table_actions(&state, settings.interval(TRANSACTION_RETENTION)?.map(|retention| now - retention));
    first.extend(is_v2.then(|| Action::CheckpointMetadata(json!({"version": version}))));
    let mut writer = parquet_writer(&definition, encoder.encode(&[])?.schema())?;
    writer.write(&encoder.encode(&first)?)?;
    writer.flush()?;

    let expiry = now - settings.interval(FILE_RETENTION)?.unwrap_or(DEFAULT_FILE_RETENTION);
    let mut files = state.replay(Detail::Whole, move |entry| Ok(carry_over(entry, expiry)));
    let (mut rows, mut adds) = (first.len(), 0);
    while let Some(actions) = files.try_next().await? {
        rows += actions.len();
        adds += actions.iter().filter(|action| matches!(action, Action::Add(_))).count();
        writer.write(&encoder.encode(&actions)?)?;
    }

    let (content, storage) = (writer.into_inner()?, &log.environment.storage);
    let hint = json!({"version": version, "size": rows, "sizeInBytes": content.len(), "numOfAddFiles": adds});
    match storage.put_if_absent(&log.checkpoint_file(version), content.into()).await? {
        Published::Ours => Ok(storage.put(&log.last_checkpoint_file(), hint.to_string().into()).await?),
        Published::Taken => Ok(()),
        Published::Unknown(cause) => Err(cause.into()),
    }
}

fn table_actions(state: &State, transaction_expiry: Option<i64>) -> Vec<Action> {
    let transactions = state.transactions.values().filter(|transaction| {
        transaction_expiry.zip(transaction.last_updated).is_none_or(|(expiry, updated)| updated > expiry)
    });
    [Action::Protocol(state.protocol.clone()), Action::MetaData(state.metadata.clone())]
        .into_iter()
        .chain(state.domains.values().cloned().map(Action::DomainMetadata))
        .chain(transactions.cloned().map(Action::Txn))
        .collect()
}

fn carry_over(entry: Entry<'_>, tombstone_expiry: i64) -> Option<Action> {
    match entry {
        Entry::Add(add, _) => Some(Action::Add(FileAction { data_change: false, ..add }.into_owned())),
        Entry::Tombstone(remove) if remove.deletion_timestamp? > tombstone_expiry => {
            Some(Action::Remove(FileAction { data_change: false, stats: None, tags: None, ..remove }.into_owned()))
        }
        Entry::Tombstone(_) => None,
    }
}

fn parquet_writer(definition: &Definition, schema: SchemaRef) -> Result<ArrowWriter<Vec<u8>>> {
    let properties = WriterProperties::builder()
        .set_compression(definition.settings().codec()?.unwrap_or(Compression::ZSTD(ZstdLevel::default())))
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    Ok(ArrowWriter::try_new_with_options(Vec::new(), schema, options)?)
}

/// Turns actions into rows.
struct Encoder {
    plain: SchemaRef,
    parsed: Option<ParsedColumns>,
}

impl Encoder {
    fn new(definition: &Definition, is_v2: bool) -> Result<Self> {
        let settings = definition.settings();
        let plain = Arc::new(Schema::new(checkpoint_schema::columns(!settings.is(STATS_AS_JSON, "false"), is_v2)));
        // A table that wants no JSON still needs its statistics: a deletion vector is invalid without them.
        let wants_struct = settings.is_on(STATS_AS_STRUCT) || settings.is(STATS_AS_JSON, "false");
        Ok(Self { plain, parsed: wants_struct.then(|| ParsedColumns::new(definition)).transpose()? })
    }

    fn encode(&self, actions: &[Action]) -> Result<RecordBatch> {
        let builder = ReaderBuilder::new(Arc::clone(&self.plain)).with_batch_size(actions.len().max(1));
        let mut decoder = builder.build_decoder()?;
        decoder.serialize(actions)?;
        let rows = decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(Arc::clone(&self.plain)));
        let Some(parsed) = &self.parsed else { return Ok(rows) };

        let mut columns = rows.columns().to_vec();
        columns[0] = Arc::new(parsed.append_to(columns[0].as_struct(), actions)?);
        let named = self.plain.fields().iter().zip(columns).map(|(field, column)| (field.name(), column, true));
        Ok(RecordBatch::try_from_iter_with_nullable(named)?)
    }
}

/// `stats_parsed` and `partitionValues_parsed`, which repeat text as typed values.
struct ParsedColumns {
    indexed: Vec<Field>,
    reader: StatsReader,
    partition_columns: Vec<Field>,
    fields: Fields,
}

impl ParsedColumns {
    fn new(definition: &Definition) -> Result<Self> {
        let indexed = stats::indexed_fields(definition)?;
        let partition_columns = definition.partition_columns().cloned().collect_vec();
        let values = |field: &Field| field.ty.to_stored_arrow(false);
        let mut stats = vec![("numRecords", DataType::Int64), ("tightBounds", DataType::Boolean)];
        if !indexed.is_empty() {
            let (bounds, counts) = (mirror_type(&indexed, &values), mirror_type(&indexed, &|_| DataType::Int64));
            stats.extend([("minValues", bounds.clone()), ("maxValues", bounds), ("nullCount", counts)]);
        }
        let mut fields = vec![("stats_parsed", structure(stats))];
        if !partition_columns.is_empty() {
            fields.push(("partitionValues_parsed", mirror_type(&partition_columns, &values)));
        }
        let reader = StatsReader::new(&definition.columns, indexed.iter().flat_map(Field::walk).map(|field| field.id));
        Ok(Self { indexed, reader, partition_columns, fields: checkpoint_schema::fields(fields) })
    }

    fn append_to(&self, adds: &StructArray, actions: &[Action]) -> Result<StructArray> {
        let rows = actions.iter().map(|action| match action {
            Action::Add(add) => self.parse(add).map(Some),
            _ => Ok(None),
        });
        let rows: Vec<Option<Value>> = rows.try_collect()?;
        let parsed =
            Value::to_array(&rows.iter().map(Option::as_ref).collect_vec(), &DataType::Struct(self.fields.clone()))?;
        let fields = adds.fields().iter().chain(&self.fields).cloned().collect();
        let columns = [adds.columns(), parsed.as_struct().columns()].concat();
        Ok(StructArray::try_new(fields, columns, adds.nulls().cloned())?)
    }

    /// The members are in the order of `self.fields`, which leaves out only last ones.
    fn parse(&self, add: &FileAction<'_>) -> Result<Value> {
        let (stats, promises) = self.reader.read_recorded(add.stats.as_deref(), add.deletion_vector.is_some());
        let count = |count: Option<u64>| Some(Value::Int(count?.try_into().ok()?));
        let parsed = add.stats.as_ref().map(|_| {
            Value::Nested(vec![
                count(stats::row_count(add)),
                Some(Value::Boolean(promises.tight)),
                mirror_value(&self.indexed, &stats, &|column| column.lower.clone()),
                mirror_value(&self.indexed, &stats, &|column| column.upper.clone()),
                mirror_value(&self.indexed, &stats, &|column| count(column.nulls)),
            ])
        });
        Ok(Value::Nested(vec![parsed, Some(Value::Nested(partition::read(&self.partition_columns, add)?))]))
    }
}

fn mirror_type(fields: &[Field], leaf: &dyn Fn(&Field) -> DataType) -> DataType {
    structure(fields.iter().map(|field| match &field.ty {
        Type::Struct(inner) => (field.stored_name(), mirror_type(inner, leaf)),
        _ => (field.stored_name(), leaf(field)),
    }))
}

fn mirror_value(fields: &[Field], stats: &FileStats, leaf: &dyn Fn(&ColumnStats) -> Option<Value>) -> Option<Value> {
    let members = fields.iter().map(|field| match &field.ty {
        Type::Struct(inner) => mirror_value(inner, stats, leaf),
        _ => leaf(stats.get(field.id)?),
    });
    Some(Value::Nested(members.collect()))
}
