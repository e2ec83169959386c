//! Turns `PARTITIONED BY` terms into a partition spec. A field's id is never given to another.

use anylake_table::{PartitionTerm, Result, Schema, Transform, Type, invalid, unsupported};
use itertools::Itertools;

use crate::metadata::{PartitionFieldRecord, SpecRecord, TableMetadata};

/// Makes `terms` the default partitioning. `is_new_table` chooses between Spark's two ways of naming fields.
pub(super) fn set_partitioning(
    metadata: &mut TableMetadata,
    terms: &[PartitionTerm],
    is_new_table: bool,
) -> Result<()> {
    let record = metadata.current_schema().clone();
    let schema = record.schema()?;
    let mut fields: Vec<PartitionFieldRecord> = Vec::new();
    for term in terms {
        check_term(schema, term)?;
        if term.transform != Transform::Void && fields.iter().any(|field| is_same(field, term)) {
            invalid!("the table would be partitioned by {} of '{}' twice", term.transform, schema.name_of(term.source));
        }
        let known = known_field(metadata, term, &fields);
        let mut field = known.unwrap_or_else(|| PartitionFieldRecord {
            name: default_name(schema, term, is_new_table),
            transform: term.transform.to_string(),
            source_id: Some(term.source),
            field_id: Some(metadata.last_partition_id.advance()),
            ..PartitionFieldRecord::default()
        });
        field.name = term.name.clone().unwrap_or(field.name);
        fields.push(field);
    }
    if metadata.format_version == 1 && !is_new_table {
        fields = keep_slots(metadata.default_spec(), fields);
    }
    if let Some(twin) = fields.iter().duplicates_by(|field| &field.name).next() {
        invalid!("two partition fields would be named '{}'; give one another name with AS", twin.name);
    }
    let same = metadata.partition_specs.iter().find(|spec| spec.fields == fields).map(|spec| spec.spec_id);
    metadata.default_spec_id = same.unwrap_or_else(|| {
        let spec_id = metadata.partition_specs.iter().map(|spec| spec.spec_id + 1).max().unwrap_or(0);
        metadata.partition_specs.push(SpecRecord { spec_id, fields });
        spec_id
    });
    Ok(())
}

/// Refuses a transform that cannot be computed from a column. Sort orders have the same rule.
pub(super) fn check_term(schema: &Schema, term: &PartitionTerm) -> Result<()> {
    let path = schema.path(term.source).unwrap_or_default();
    let Some((source, parents)) = path.split_last() else { invalid!("there is no column with id {}", term.source) };
    if parents.iter().any(|parent| !matches!(parent.ty, Type::Struct(_))) {
        invalid!("cannot partition or sort by '{}', which is inside an array or a map", schema.name_of(source.id));
    }
    match &term.transform {
        Transform::Other(name) => unsupported!("the transform '{name}' is not supported"),
        Transform::Bucket(number) | Transform::Truncate(number) if i32::try_from(*number).is_err() => {
            invalid!("the number in {} is too large", term.transform)
        }
        transform => transform.result_type(&source.ty).map(drop),
    }
}

fn is_same(field: &PartitionFieldRecord, term: &PartitionTerm) -> bool {
    field.source_id == Some(term.source) && field.transform() == term.transform
}

/// The field that the table has, or from format version 2 once had, for this term.
fn known_field(
    metadata: &TableMetadata,
    term: &PartitionTerm,
    taken: &[PartitionFieldRecord],
) -> Option<PartitionFieldRecord> {
    let is_current = |spec: &&SpecRecord| spec.spec_id == metadata.default_spec_id;
    let earlier = metadata.partition_specs.iter().rev().filter(|_| metadata.format_version >= 2);
    let mut fields = metadata.partition_specs.iter().filter(is_current).chain(earlier).flat_map(|spec| &spec.fields);
    fields.find(|field| is_same(field, term) && taken.iter().all(|other| other.field_id != field.field_id)).cloned()
}

fn default_name(schema: &Schema, term: &PartitionTerm, is_new_table: bool) -> String {
    let column = schema.name_of(term.source);
    match &term.transform {
        Transform::Identity => column,
        Transform::Void => format!("{column}_null"),
        Transform::Bucket(_) if is_new_table => format!("{column}_bucket"),
        Transform::Truncate(_) if is_new_table => format!("{column}_trunc"),
        Transform::Bucket(count) => format!("{column}_bucket_{count}"),
        Transform::Truncate(width) => format!("{column}_trunc_{width}"),
        time => format!("{column}_{time}"),
    }
}

/// Readers of format version 1 may number partition fields by position. So a dropped one stays, as `void`, and new
/// ones go last.
fn keep_slots(current: &SpecRecord, mut wanted: Vec<PartitionFieldRecord>) -> Vec<PartitionFieldRecord> {
    let mut fields = Vec::new();
    for old in &current.fields {
        let kept = wanted.iter().position(|field| field.field_id == old.field_id).map(|index| wanted.remove(index));
        let mut field =
            kept.unwrap_or_else(|| PartitionFieldRecord { transform: Transform::Void.to_string(), ..old.clone() });
        if field.transform() == Transform::Void && wanted.iter().any(|other| other.name == field.name) {
            step_aside(&mut field);
        }
        fields.push(field);
    }
    fields.extend(wanted);
    fields
}

/// Java cannot load a table in which any spec has a field with the name of a column other than its source.
/// A field of an earlier spec gives up its name; for one of the default spec, the change is refused.
pub(super) fn settle_names(metadata: &mut TableMetadata) -> Result<()> {
    let record = metadata.current_schema().clone();
    let schema = record.schema()?;
    for spec in &mut metadata.partition_specs {
        for field in &mut spec.fields {
            if !schema.fields.iter().any(|column| column.name == field.name && Some(column.id) != field.source_id) {
                continue;
            }
            if spec.spec_id == metadata.default_spec_id {
                invalid!("'{}' would name both a column and a partition field; choose another name", field.name);
            }
            step_aside(field);
        }
    }
    Ok(())
}

fn step_aside(field: &mut PartitionFieldRecord) {
    field.name = format!("{}_{}", field.name, field.field_id.unwrap_or_default());
}
