//! Iceberg's `files` table, and its two halves.

use std::collections::BTreeMap;

use anylake_table::{ColumnStats, Environment, Field, FileRequest, Schema, Snapshot, Type, Value};
use arrow::array::RecordBatch;
use itertools::Itertools;

use super::entries::{self, Content, Entry, leaves, with_partition};
use super::report::{Binary, Cell, Report};
use crate::Result;

pub(super) async fn files(
    environment: &Environment,
    snapshot: &dyn Snapshot,
    wanted: fn(Content) -> bool,
    zone: &str,
) -> Result<RecordBatch> {
    let (metadata, schema) = (snapshot.metadata(), &snapshot.metadata().schema);
    let measured = leaves(&schema.fields).into_iter().sorted_by_key(|field| schema.name_of(field.id)).collect_vec();
    let request = FileRequest { stats: measured.iter().map(|field| field.id).collect(), ..FileRequest::default() };
    let mut entries = entries::list(environment, snapshot, request).await?;
    entries.retain(|entry| wanted(entry.content));

    let report = Report::of(&entries)
        .column("content", |entry| entry.content as i32)
        .column("file_path", |entry| entry.location.to_string())
        .column("file_format", |entry| entry.format)
        .column("spec_id", |entry| entry.spec_id);
    with_partition(report, metadata, |entry| &entry.partition)
        .column("record_count", |entry| entry.rows)
        .column("file_size_in_bytes", |entry| entry.size)
        .column("column_sizes", |entry| by_field(entry, &measured, |stats, _| stats.bytes))
        .column("value_counts", |entry| by_field(entry, &measured, |stats, _| stats.values))
        .column("null_value_counts", |entry| by_field(entry, &measured, |stats, _| stats.nulls))
        .column("nan_value_counts", |entry| {
            by_field(entry, &measured, |stats, ty| stats.nans.filter(|_| ty.is_floating()))
        })
        .column("lower_bounds", |entry| by_field(entry, &measured, |stats, ty| encode(&stats.lower, ty)))
        .column("upper_bounds", |entry| by_field(entry, &measured, |stats, ty| encode(&stats.upper, ty)))
        .column("key_metadata", |_| None::<Binary>)
        .column("split_offsets", |_| None::<Vec<i64>>)
        .column("equality_ids", |entry| &entry.equality_ids)
        .column("sort_order_id", |_| None::<i32>)
        .column("referenced_data_file", |entry| entry.vector.as_ref().map(|(file, _)| file.to_string()))
        .column("content_offset", |entry| entry.vector.as_ref().map(|(_, offset)| offset))
        .column("content_size_in_bytes", |entry| entry.vector.as_ref().map(|_| entry.size))
        .typed("readable_metrics", metrics_type(schema, &measured), |entry| {
            Some(Value::Nested(measured.iter().map(|field| Some(metrics(entry, field))).collect()))
        })
        .finish(zone)
}

fn by_field<T>(entry: &Entry, fields: &[&Field], pick: impl Fn(&ColumnStats, &Type) -> Option<T>) -> BTreeMap<i32, T> {
    fields.iter().filter_map(|field| Some((field.id.0, pick(entry.stats.get(field.id)?, &field.ty)?))).collect()
}

fn encode(bound: &Option<Value>, ty: &Type) -> Option<Binary> {
    bound.as_ref().map(|value| Binary(value.to_bytes(ty)))
}

fn metrics_type(schema: &Schema, fields: &[&Field]) -> Type {
    let of_field = |field: &&Field| {
        let counts = ["column_size", "value_count", "null_value_count", "nan_value_count"];
        let bounds = ["lower_bound", "upper_bound"].map(|name| Field::new(name, field.ty.clone()));
        let members = counts.into_iter().map(|name| Field::new(name, Type::Long)).chain(bounds);
        Field::new(schema.name_of(field.id), Type::Struct(members.collect()))
    };
    Type::Struct(fields.iter().map(of_field).collect())
}

fn metrics(entry: &Entry, field: &Field) -> Value {
    let stats = entry.stats.get(field.id).cloned().unwrap_or_default();
    let counts = [stats.bytes, stats.values, stats.nulls, stats.nans.filter(|_| field.ty.is_floating())];
    Value::Nested(counts.iter().map(Cell::value).chain([stats.lower, stats.upper]).collect())
}
