//! Changes to how new files are partitioned, ordered and clustered.

use anylake_sql::{ColumnPath, SortTerm, Term};
use anylake_table::{
    Edit, Error, FieldId, Metadata, PartitionTerm, Result, Schema, SortField, Transform, Type, invalid,
};
use itertools::Itertools;

/// The current partitioning, less the field `old` and with the field `new`, which takes its place.
pub(super) fn repartition(
    metadata: &Metadata,
    old: Option<&Term>,
    new: Option<(&Term, &Option<String>)>,
) -> Result<Edit> {
    let live = metadata.spec.fields.iter().filter(|field| field.transform != Transform::Void);
    let mut terms = live
        .map(|field| PartitionTerm {
            source: field.source,
            transform: field.transform.clone(),
            name: Some(field.name.clone()),
        })
        .collect_vec();
    let mut place = terms.len();
    if let Some(old) = old {
        place = position(&terms, &metadata.schema, old).ok_or_else(|| {
            let known = terms.iter().flat_map(|term| &term.name).join(", ");
            let known = if known.is_empty() { "it has none".to_string() } else { format!("its fields are: {known}") };
            Error::NotFound(format!("the table has no such partition field on '{}'; {known}", old.column.join(".")))
        })?;
        terms.remove(place);
    }
    if let Some((new, name)) = new {
        let (source, transform) = (source_of(&metadata.schema, &new.column, &new.transform)?, new.transform.clone());
        if let Some(same) = terms.iter().find(|term| (term.source, &term.transform) == (source, &transform)) {
            let name = same.name.as_deref().unwrap_or_default();
            return Err(Error::AlreadyExists(format!("the table already has that partition field, as '{name}'")));
        }
        terms.insert(place, PartitionTerm { source, transform, name: name.clone() });
    }
    Ok(Edit::Partitioning(terms))
}

/// Finds a partition field by its term, or else by its name.
fn position(terms: &[PartitionTerm], schema: &Schema, wanted: &Term) -> Option<usize> {
    let source = schema.resolve(&wanted.column).ok().map(|field| field.id);
    let is_named = |term: &PartitionTerm| {
        let has_name = |name: &String| name.to_lowercase() == wanted.column.join(".").to_lowercase();
        wanted.transform == Transform::Identity && term.name.as_ref().is_some_and(has_name)
    };
    let by_term = terms.iter().position(|term| Some(term.source) == source && term.transform == wanted.transform);
    by_term.or_else(|| terms.iter().position(is_named))
}

pub(super) fn sort_order(schema: &Schema, terms: &[SortTerm]) -> Result<Edit> {
    let fields = terms.iter().map(|SortTerm { term, descending, nulls_first }| {
        let source = source_of(schema, &term.column, &term.transform)?;
        Ok(SortField { source, transform: term.transform.clone(), descending: *descending, nulls_first: *nulls_first })
    });
    fields.collect::<Result<_>>().map(Edit::SortOrder)
}

pub(super) fn clustering(schema: &Schema, columns: &[ColumnPath]) -> Result<Edit> {
    let ids: Vec<_> = columns.iter().map(|column| source_of(schema, column, &Transform::Identity)).try_collect()?;
    if let Some(twice) = ids.iter().duplicates().next() {
        invalid!("'{}' is listed twice", schema.name_of(*twice));
    }
    Ok(Edit::Clustering(ids))
}

/// The field that a term takes its values from, which must have one value in each row and suit the transform.
fn source_of(schema: &Schema, column: &[String], transform: &Transform) -> Result<FieldId> {
    let field = schema.resolve(column)?;
    let path = schema.path(field.id).unwrap_or_default();
    if field.ty.is_nested() || path.iter().any(|step| matches!(step.ty, Type::List(_) | Type::Map(_))) {
        invalid!("'{}' is not one plain value in each row, so files cannot be arranged by it", column.join("."));
    }
    transform.result_type(&field.ty)?;
    Ok(field.id)
}
