//! The tables `manifests` and `all_manifests`.

use anylake_table::{Result, Type, Value, Version};
use arrow::array::RecordBatch;

use super::columns::{Columns, int, list_of, text};
use crate::manifest::{FieldSummary, ManifestFile, Status};
use crate::metadata::value_from_bytes;
use crate::snapshot::IcebergSnapshot;

pub(super) fn table(snapshot: &IcebergSnapshot, listed: &[(Version, ManifestFile)], all: bool) -> Result<RecordBatch> {
    let mut table = Columns::<(Version, ManifestFile)>::new();
    table.add("content", Type::Int, |(_, manifest)| int(manifest.holds_deletes));
    table.add("path", Type::String, |(_, manifest)| text(&manifest.path));
    table.add("length", Type::Long, |(_, manifest)| int(manifest.length));
    table.add("partition_spec_id", Type::Int, |(_, manifest)| int(manifest.spec_id));
    table.add("added_snapshot_id", Type::Long, |(_, manifest)| int(manifest.added_snapshot_id.0));
    for (kind, of_deletes) in [("data", false), ("delete", true)] {
        for (name, status) in [("added", Status::Added), ("existing", Status::Existing), ("deleted", Status::Deleted)] {
            table.add(&format!("{name}_{kind}_files_count"), Type::Int, move |(_, manifest)| {
                int(if manifest.holds_deletes == of_deletes { manifest.tally?.files[status as usize] } else { 0 })
            });
        }
    }
    let summary = summary_columns();
    table.add("partition_summaries", list_of(summary.struct_type()), move |(_, manifest)| {
        let spec = snapshot.metadata.specs().find(|spec| spec.id == manifest.spec_id)?;
        let typed = manifest.partitions.iter().zip(&spec.fields).map(|(field, of)| (field.clone(), of.ty.clone()));
        Some(Value::Nested(typed.map(|field| summary.struct_of(&field)).collect()))
    });
    if all {
        table.add("reference_snapshot_id", Type::Long, |(id, _)| int(id.0));
    }
    table.batch(listed)
}

fn summary_columns() -> Columns<'static, (FieldSummary, Type)> {
    let readable = |bound: &Option<Vec<u8>>, ty: &Type| text(&value_from_bytes(bound.as_ref()?, ty)?.to_text(ty).ok()?);
    let mut columns = Columns::<(FieldSummary, Type)>::new();
    columns.add("contains_null", Type::Boolean, |(field, _)| Some(Value::Boolean(field.contains_null)));
    columns.add("contains_nan", Type::Boolean, |(field, _)| field.contains_nan.map(Value::Boolean));
    columns.add("lower_bound", Type::String, move |(field, ty)| readable(&field.lower, ty));
    columns.add("upper_bound", Type::String, move |(field, ty)| readable(&field.upper, ty));
    columns
}
