//! Partition specs and sort orders as JSON.

use anylake_table::{Error, FieldId, PartitionField, PartitionSpec, Result, Schema, SortField, Transform, Type};
use serde::{Deserialize, Serialize};

use super::{TableMetadata, Unknown};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct SpecRecord {
    pub spec_id: i32,
    pub fields: Vec<PartitionFieldRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct PartitionFieldRecord {
    pub name: String,
    pub transform: String,
    /// Absent for a transform of several columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_id: Option<FieldId>,
    pub field_id: Option<FieldId>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct SortOrderRecord {
    pub order_id: i32,
    pub fields: Vec<SortFieldRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct SortFieldRecord {
    transform: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_id: Option<FieldId>,
    direction: String,
    null_order: String,
    #[serde(flatten)]
    unknown: Unknown,
}

impl PartitionFieldRecord {
    pub fn transform(&self) -> Transform {
        parse_transform(&self.transform)
    }
}

impl SortFieldRecord {
    pub fn new(field: &SortField) -> Self {
        Self {
            transform: field.transform.to_string(),
            source_id: Some(field.source),
            direction: if field.descending { "desc" } else { "asc" }.into(),
            null_order: if field.nulls_first { "nulls-first" } else { "nulls-last" }.into(),
            unknown: Unknown::new(),
        }
    }
}

impl TableMetadata {
    pub fn default_spec(&self) -> &SpecRecord {
        self.spec_record(self.default_spec_id).expect("parsing and editing both leave a default spec")
    }

    pub fn spec_record(&self, id: i32) -> Result<&SpecRecord> {
        let found = self.partition_specs.iter().find(|spec| spec.spec_id == id);
        found.ok_or_else(|| Error::NotFound(format!("the table at {} has no partition spec {id}", self.location)))
    }

    /// A spec with the types that it has under the current schema.
    pub fn spec(&self, id: i32) -> Result<PartitionSpec> {
        Ok(self.bind_spec(self.spec_record(id)?, self.current_schema().schema()?))
    }

    /// Gives a spec's fields their types, from `schema` or, for a column that it lacks, from another.
    pub fn bind_spec(&self, spec: &SpecRecord, schema: &Schema) -> PartitionSpec {
        let bind = |field: &PartitionFieldRecord| {
            let (source, transform) = (field.source_id.unwrap_or_default(), field.transform());
            let ty = self.schemas_from(schema).find_map(|schema| transform.result_type(&schema.field(source)?.ty).ok());
            let (transform, ty) = match (ty, transform) {
                (Some(ty), transform) => (transform, ty),
                (None, Transform::Identity | Transform::Truncate(_) | Transform::Other(_)) => {
                    (Transform::Other(field.transform.clone()), Type::String)
                }
                (None, transform) => (transform, Type::Int),
            };
            PartitionField { id: field.field_id.unwrap_or_default(), name: field.name.clone(), source, transform, ty }
        };
        PartitionSpec { id: spec.spec_id, fields: spec.fields.iter().map(bind).collect() }
    }

    /// The order of new rows, as far as its first term that cannot be computed.
    pub fn default_sort_order(&self) -> Vec<SortField> {
        let order = self.sort_orders.iter().find(|order| order.order_id == self.default_sort_order_id);
        let bind = |field: &SortFieldRecord| {
            Some(SortField {
                source: field.source_id?,
                transform: Some(parse_transform(&field.transform)).filter(|t| !matches!(t, Transform::Other(_)))?,
                descending: field.direction.eq_ignore_ascii_case("desc"),
                nulls_first: field.null_order.eq_ignore_ascii_case("nulls-first"),
            })
        };
        order.into_iter().flat_map(|order| &order.fields).map_while(bind).collect()
    }
}

/// Whether a spec puts every row in one partition.
pub(crate) fn is_unpartitioned(spec: &PartitionSpec) -> bool {
    spec.fields.iter().all(|field| field.transform == Transform::Void)
}

fn parse_transform(text: &str) -> Transform {
    let lowered = text.to_ascii_lowercase();
    let argument = |name: &str| {
        let number = lowered.strip_prefix(name)?.strip_prefix('[')?.strip_suffix(']')?;
        number.trim().parse().ok().filter(|number| *number > 0)
    };
    match lowered.as_str() {
        "identity" => Transform::Identity,
        "year" => Transform::Year,
        "month" => Transform::Month,
        "day" => Transform::Day,
        "hour" => Transform::Hour,
        "void" => Transform::Void,
        _ if let Some(count) = argument("bucket") => Transform::Bucket(count),
        _ if let Some(width) = argument("truncate") => Transform::Truncate(width),
        _ => Transform::Other(text.into()),
    }
}
