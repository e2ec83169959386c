//! A `schema-N` file: the columns, keys and options of a table at one time.

use std::collections::BTreeMap;

use anylake_storage::Location;
use anylake_table::{Error, Field, FieldId, Result, Schema, Type, unsupported};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::options::Options;
use crate::types::{TypeParser, Width};

const NEWEST_VERSION: i32 = 3;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchemaFile {
    version: Option<i32>,
    fields: Json,
    highest_field_id: i32,
    partition_keys: Vec<String>,
    primary_keys: Vec<String>,
    options: BTreeMap<String, Json>,
    comment: Option<String>,
    time_millis: Option<i64>,
}

#[derive(Debug)]
pub(crate) struct TableSchema {
    pub version: i32,
    pub schema: Schema,
    pub highest_field_id: FieldId,
    pub partition: Vec<Column>,
    /// The primary key less its partition columns, which is what files are sorted by. An append table has none.
    pub key: Vec<Column>,
    pub options: Options,
    pub comment: Option<String>,
    pub time_millis: Option<i64>,
    widths: BTreeMap<FieldId, Width>,
}

/// A field, with all that it takes to decode its values.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub id: FieldId,
    pub name: String,
    pub ty: Type,
    pub width: Width,
}

impl TableSchema {
    pub fn parse(file: &Location, content: &[u8]) -> Result<Self> {
        let stored: SchemaFile = serde_json::from_slice(content).map_err(|error| Error::corrupt(file, error))?;
        let version = stored.version.unwrap_or(1);
        if version > NEWEST_VERSION {
            unsupported!("{file} is in Paimon's schema version {version}; anylake reads up to {NEWEST_VERSION}");
        }
        let mut parser = TypeParser::new(file);
        let schema = Schema::new(parser.fields(&stored.fields)?);
        if let Some(twin) = schema.walk().duplicates_by(|field| field.id).next() {
            return Err(Error::corrupt(file, format!("two fields have the id {}", twin.id)));
        }
        let text = |value: Json| value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut parsed = Self {
            version,
            schema,
            highest_field_id: FieldId(stored.highest_field_id),
            partition: Vec::new(),
            key: Vec::new(),
            options: Options(stored.options.into_iter().map(|(key, value)| (key, text(value))).collect()),
            comment: stored.comment.filter(|comment| !comment.is_empty()),
            time_millis: stored.time_millis,
            widths: parser.widths,
        };
        let column = |name: &String| {
            let field = parsed.find(name).ok_or_else(|| Error::corrupt(file, format!("its key '{name}' is no column")));
            field.map(|field| parsed.column(field))
        };
        let key = stored.primary_keys.iter().filter(|name| !stored.partition_keys.contains(name));
        (parsed.partition, parsed.key) =
            (stored.partition_keys.iter().map(column).try_collect()?, key.map(column).try_collect()?);
        if parsed.key.is_empty() && !stored.primary_keys.is_empty() {
            return Err(Error::corrupt(file, "its primary key has only partition columns"));
        }
        Ok(parsed)
    }

    /// The column with exactly this name.
    pub fn find(&self, name: &str) -> Option<&Field> {
        self.schema.fields.iter().find(|field| field.name == name)
    }

    pub fn column(&self, field: &Field) -> Column {
        let width = self.widths.get(&field.id).copied().unwrap_or_default();
        Column { id: field.id, name: field.name.clone(), ty: field.ty.clone(), width }
    }
}
