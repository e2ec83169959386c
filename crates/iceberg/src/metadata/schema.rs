//! Schemas and types as JSON.

use std::sync::OnceLock;

use anylake_table::{Carry, Error, Field, FieldId, Result, Schema, SystemColumn, TimeUnit, Type, Value};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::literal::{value_from_json, value_to_json};
use super::or_default;

pub(crate) const ROW_ID: FieldId = FieldId(2_147_483_540);
pub(crate) const LAST_UPDATED: FieldId = FieldId(2_147_483_539);

/// The types that have a name and no parameters.
const NAMED_TYPES: [(&str, Type); 16] = [
    ("unknown", Type::Void),
    ("boolean", Type::Boolean),
    ("int", Type::Int),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("date", Type::Date),
    ("time", Type::Time),
    ("timestamp", Type::TIMESTAMP_NTZ),
    ("timestamptz", Type::TIMESTAMP),
    ("timestamp_ns", Type::Timestamp { unit: TimeUnit::Nanos, zoned: false }),
    ("timestamptz_ns", Type::Timestamp { unit: TimeUnit::Nanos, zoned: true }),
    ("string", Type::String),
    ("uuid", Type::Uuid),
    ("binary", Type::Binary),
    ("variant", Type::Variant),
];

/// The columns of row lineage, less any whose name an older table has given to a column of its own.
pub(crate) fn lineage_columns(schema: &Schema) -> Vec<SystemColumn> {
    [("_row_id", ROW_ID, Carry::Always), ("_last_updated_sequence_number", LAST_UPDATED, Carry::UntilUpdated)]
        .into_iter()
        .filter(|(name, ..)| schema.column(name).is_err())
        .map(|(name, id, carry)| SystemColumn { field: Field::new(name, Type::Long).with_id(id), carry })
        .collect()
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "struct", rename_all = "kebab-case")]
pub(crate) struct SchemaRecord {
    #[serde(default)]
    pub schema_id: i32,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub identifier_field_ids: Vec<FieldId>,
    fields: Vec<FieldRecord>,
    #[serde(skip)]
    converted: OnceLock<Schema>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FieldRecord {
    id: FieldId,
    name: String,
    required: bool,
    #[serde(rename = "type")]
    ty: TypeRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    initial_default: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    write_default: Option<Json>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum TypeRecord {
    Primitive(String),
    Nested(Box<NestedRecord>),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "kebab-case")]
enum NestedRecord {
    Struct { fields: Vec<FieldRecord> },
    List { element_id: FieldId, element: TypeRecord, element_required: bool },
    Map { key_id: FieldId, key: TypeRecord, value_id: FieldId, value: TypeRecord, value_required: bool },
}

impl SchemaRecord {
    pub fn new(schema_id: i32, schema: &Schema, identifier_field_ids: Vec<FieldId>) -> Result<Self> {
        let fields = schema.fields.iter().map(FieldRecord::new).try_collect()?;
        Ok(Self { schema_id, identifier_field_ids, fields, converted: OnceLock::new() })
    }

    /// The schema in the terms of the model. A type that is not supported is refused here, so it does not stand in
    /// the way of versions that do not have it.
    pub fn schema(&self) -> Result<&Schema> {
        if let Some(schema) = self.converted.get() {
            return Ok(schema);
        }
        let fields = self.fields.iter().map(FieldRecord::to_field).try_collect()?;
        Ok(self.converted.get_or_init(|| Schema::new(fields)))
    }
}

impl FieldRecord {
    fn new(field: &Field) -> Result<Self> {
        let default = |value: &Option<Value>| value.as_ref().map(|value| value_to_json(value, &field.ty)).transpose();
        Ok(Self {
            id: field.id,
            name: field.name.clone(),
            required: !field.nullable,
            ty: TypeRecord::new(field)?,
            doc: field.comment.clone(),
            initial_default: default(&field.initial_default)?,
            write_default: default(&field.write_default)?,
        })
    }

    fn to_field(&self) -> Result<Field> {
        let field = self.ty.to_field(self.id, &self.name, self.required, &self.name)?;
        let default = |json: &Option<Json>, of_member| {
            let read = |json| {
                value_from_json(json, &field.ty, of_member).ok_or_else(|| {
                    Error::Invalid(format!("the default of column '{}', {json}, is not a {}", self.name, field.ty))
                })
            };
            json.as_ref().map(read).transpose()
        };
        let initial_default = default(&self.initial_default, |member| &member.initial_default)?;
        let write_default = default(&self.write_default, |member| &member.write_default)?;
        Ok(Field { comment: self.doc.clone(), initial_default, write_default, ..field })
    }
}

impl TypeRecord {
    fn new(field: &Field) -> Result<Self> {
        let nested = |record| Self::Nested(Box::new(record));
        Ok(match &field.ty {
            Type::Struct(fields) => {
                nested(NestedRecord::Struct { fields: fields.iter().map(FieldRecord::new).try_collect()? })
            }
            Type::List(element) => nested(NestedRecord::List {
                element_id: element.id,
                element: Self::new(element)?,
                element_required: !element.nullable,
            }),
            Type::Map(entry) => nested(NestedRecord::Map {
                key_id: entry[0].id,
                key: Self::new(&entry[0])?,
                value_id: entry[1].id,
                value: Self::new(&entry[1])?,
                value_required: !entry[1].nullable,
            }),
            Type::Decimal { precision, scale } => Self::Primitive(format!("decimal({precision}, {scale})")),
            Type::Fixed(length) => Self::Primitive(format!("fixed[{length}]")),
            other => {
                let named = NAMED_TYPES.iter().find(|(_, ty)| ty == other).map(|(name, _)| name.to_string());
                let lacking = || Error::Unsupported(format!("Iceberg has no type {other}, which '{}' has", field.name));
                Self::Primitive(named.ok_or_else(lacking)?)
            }
        })
    }

    /// A field of this type. `column` is the nearest name that a user would know.
    fn to_field(&self, id: FieldId, name: &str, required: bool, column: &str) -> Result<Field> {
        let ty = match self {
            Self::Primitive(text) => parse_primitive(text).ok_or_else(|| {
                Error::Unsupported(format!("column '{column}' has the Iceberg type '{text}', which is not supported"))
            })?,
            Self::Nested(nested) => match nested.as_ref() {
                NestedRecord::Struct { fields } => {
                    Type::Struct(fields.iter().map(FieldRecord::to_field).try_collect()?)
                }
                NestedRecord::List { element_id, element, element_required } => {
                    Type::List(Box::new(element.to_field(*element_id, "element", *element_required, column)?))
                }
                NestedRecord::Map { key_id, key, value_id, value, value_required } => Type::Map(Box::new([
                    key.to_field(*key_id, "key", true, column)?,
                    value.to_field(*value_id, "value", *value_required, column)?,
                ])),
            },
        };
        Ok(Field { id, nullable: !required, ..Field::new(name, ty) })
    }
}

fn parse_primitive(text: &str) -> Option<Type> {
    let text = text.to_ascii_lowercase().replace(' ', "");
    if let Some(arguments) = text.strip_prefix("decimal(") {
        let (precision, scale) = arguments.strip_suffix(')')?.split_once(',')?;
        let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
        return ((1..=38).contains(&precision) && scale <= precision).then_some(Type::Decimal { precision, scale });
    }
    if let Some(length) = text.strip_prefix("fixed[") {
        return length.strip_suffix(']')?.parse().ok().filter(|length| *length > 0).map(Type::Fixed);
    }
    NAMED_TYPES.into_iter().find_map(|(name, ty)| (name == text).then_some(ty))
}
