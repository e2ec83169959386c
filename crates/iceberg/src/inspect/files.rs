//! The tables that are made from manifest entries: `entries` and the kinds of `files`.

use anylake_table::{Field, FieldId, Metadata, PartitionField, Result, Schema, Transform, Type, Value};
use arrow::array::RecordBatch;
use itertools::Itertools;

use super::columns::{Columns, int, items, list_of, text};
use crate::manifest::{ColumnMetrics, Entry};
use crate::metadata::value_from_bytes;
use crate::snapshot::IcebergSnapshot;

type Metric = fn(&ColumnMetrics) -> Option<Value>;

/// Each count as a map of the file's, and as a field of `readable_metrics`.
const COUNTS: [(&str, &str, Metric); 4] = [
    ("column_sizes", "column_size", |column| int(column.size?)),
    ("value_counts", "value_count", |column| int(column.values?)),
    ("null_value_counts", "null_value_count", |column| int(column.nulls?)),
    ("nan_value_counts", "nan_value_count", |column| int(column.nans?)),
];

pub(super) fn entries(snapshot: &IcebergSnapshot, entries: &[Entry]) -> Result<RecordBatch> {
    let mut table = Columns::<Entry>::new();
    table.add("status", Type::Int, |entry| int(entry.status as i32));
    table.add("snapshot_id", Type::Long, |entry| int(entry.snapshot_id.0));
    table.add("sequence_number", Type::Long, |entry| int(entry.sequence_number?));
    table.add("file_sequence_number", Type::Long, |entry| int(entry.file_sequence_number?));
    table.add_struct("data_file", file_columns(&snapshot.metadata));
    table.add_struct("readable_metrics", readable_metrics(&snapshot.metadata.schema));
    table.batch(entries)
}

pub(super) fn files(snapshot: &IcebergSnapshot, mut entries: Vec<Entry>) -> Result<RecordBatch> {
    entries.retain(Entry::is_live);
    let mut table = file_columns(&snapshot.metadata);
    table.add_struct("readable_metrics", readable_metrics(&snapshot.metadata.schema));
    table.batch(&entries)
}

fn file_columns(metadata: &Metadata) -> Columns<'_, Entry> {
    let mut columns = Columns::<Entry>::new();
    columns.add("content", Type::Int, |entry| int(entry.file.content as i32));
    columns.add("file_path", Type::String, |entry| text(&entry.file.path));
    columns.add("file_format", Type::String, |entry| text(&entry.file.format.to_uppercase()));
    columns.add("spec_id", Type::Int, |entry| int(entry.file.spec_id));
    columns.add_struct("partition", partition_columns(metadata));
    columns.add("record_count", Type::Long, |entry| int(entry.file.rows));
    columns.add("file_size_in_bytes", Type::Long, |entry| int(entry.file.size));
    for (name, _, count) in COUNTS {
        add_map(&mut columns, name, Type::Long, count);
    }
    add_map(&mut columns, "lower_bounds", Type::Binary, |column| column.lower.clone().map(Value::Binary));
    add_map(&mut columns, "upper_bounds", Type::Binary, |column| column.upper.clone().map(Value::Binary));
    columns.add("key_metadata", Type::Binary, |entry| entry.file.key_metadata.clone().map(Value::Binary));
    columns.add("split_offsets", list_of(Type::Long), |entry| items(entry.file.split_offsets.iter().copied().map(int)));
    columns.add("equality_ids", list_of(Type::Int), |entry| items(entry.file.equality_ids.iter().map(|id| int(id.0))));
    columns.add("sort_order_id", Type::Int, |entry| int(entry.file.sort_order_id?));
    columns.add("first_row_id", Type::Long, |entry| int(entry.file.first_row_id?));
    columns.add("referenced_data_file", Type::String, |entry| text(entry.file.referenced_data_file.as_ref()?));
    columns.add("content_offset", Type::Long, |entry| int(entry.file.content_offset?));
    columns.add("content_size_in_bytes", Type::Long, |entry| int(entry.file.content_size?));
    columns
}

fn add_map(columns: &mut Columns<'_, Entry>, name: &str, value: Type, metric: Metric) {
    let ty = Type::Map(Box::new([Field::new("key", Type::Int).required(), Field::new("value", value)]));
    columns.add(name, ty, move |entry| {
        let pair =
            |(id, column): (&FieldId, &ColumnMetrics)| Some(Value::Nested(vec![int(id.0), Some(metric(column)?)]));
        items(entry.file.metrics.iter().filter_map(pair).map(Some))
    });
}

/// The fields of every spec together. A file has null for those that its own spec lacks.
fn partition_columns(metadata: &Metadata) -> Columns<'_, Entry> {
    let fields =
        metadata.specs().flat_map(|spec| &spec.fields).sorted_by_key(|f| (f.id, f.transform == Transform::Void));
    let fields: Vec<&PartitionField> = fields.dedup_by(|a, b| a.id == b.id).collect();
    let mut columns = Columns::<Entry>::new();
    for field in &fields {
        let is_shadowed = fields.iter().any(|other| other.name == field.name && other.id > field.id);
        let (id, name) =
            (field.id, if is_shadowed { format!("{}_{}", field.name, field.id) } else { field.name.clone() });
        columns.add(&name, field.ty.clone(), move |entry| {
            let spec = metadata.specs().find(|spec| spec.id == entry.file.spec_id)?;
            entry.file.partition.get(spec.fields.iter().position(|field| field.id == id)?)?.clone()
        });
    }
    columns
}

fn readable_metrics(schema: &Schema) -> Columns<'_, Entry> {
    let primitives = schema.walk().filter(|field| !field.ty.is_nested()).map(|field| (schema.name_of(field.id), field));
    let mut columns = Columns::new();
    for (name, field) in primitives.sorted_by(|a, b| a.0.cmp(&b.0)) {
        let bound = |bytes: &Option<Vec<u8>>| value_from_bytes(bytes.as_ref()?, &field.ty);
        let mut metrics = Columns::<Entry>::new();
        for (_, name, count) in COUNTS {
            metrics.add(name, Type::Long, move |entry| count(entry.file.metrics.get(&field.id)?));
        }
        metrics.add("lower_bound", field.ty.clone(), move |entry| bound(&entry.file.metrics.get(&field.id)?.lower));
        metrics.add("upper_bound", field.ty.clone(), move |entry| bound(&entry.file.metrics.get(&field.id)?.upper));
        columns.add_struct(&name, metrics);
    }
    columns
}
