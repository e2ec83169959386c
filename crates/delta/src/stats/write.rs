//! Writes the statistics of new files, and amends those of old ones.

use std::collections::BTreeMap;

use anylake_table::{ColumnStats, Error, Field, FieldId, Result, Schema, Type, Value, WrittenFile};
use chrono::{DateTime, Datelike};
use itertools::Itertools;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::TRUE_BOUNDS;
use super::bounds::Side;
use crate::definition::Definition;
use crate::properties::{STATS_COLUMN_COUNT, STATS_COLUMNS, STATS_PREFIX_LENGTH};
use crate::text;

const DEFAULT_COLUMN_COUNT: i64 = 32;
const DEFAULT_PREFIX_LENGTH: usize = 32;

/// The columns that have statistics, with only those fields left in their structs that have some.
pub fn indexed_fields(definition: &Definition) -> Result<Vec<Field>> {
    let (schema, settings) = (&definition.model.schema, definition.settings());
    let stored = schema.fields.iter().filter(|field| !definition.is_partition_column(field.id)).cloned().collect_vec();
    let listed = settings.text(STATS_COLUMNS).map(|list| column_list(list, schema)).transpose()?;
    let mut budget = match settings.number(STATS_COLUMN_COUNT).unwrap_or(DEFAULT_COLUMN_COUNT) {
        _ if listed.is_some() => 0,
        ..0 => i64::MAX,
        count => count,
    };
    let named = listed.iter().flatten().chain(&definition.model.clustering).filter_map(|id| schema.field(*id));
    let named = named.flat_map(Field::walk).map(|field| field.id).collect_vec();
    Ok(keep_leaves(stored, &mut |leaf| {
        budget -= 1;
        (budget >= 0 || named.contains(&leaf.id)) && !leaf.ty.is_nested() && leaf.ty != Type::Void
    }))
}

fn keep_leaves(fields: Vec<Field>, keep: &mut dyn FnMut(&Field) -> bool) -> Vec<Field> {
    let kept = fields.into_iter().filter_map(|field| match field.ty {
        Type::Struct(inner) => {
            let inner = keep_leaves(inner, keep);
            (!inner.is_empty()).then_some(Field { ty: Type::Struct(inner), ..field })
        }
        _ => keep(&field).then_some(field),
    });
    kept.collect()
}

/// Resolves a list such as ``a, s.b, `odd, name` ``.
pub fn column_list(list: &str, schema: &Schema) -> Result<Vec<FieldId>> {
    let resolve = |column: &str| {
        let unquote = |name: &str| match name.strip_prefix('`').and_then(|name| name.strip_suffix('`')) {
            Some(quoted) => quoted.replace("``", "`"),
            None => name.to_string(),
        };
        let field = schema.resolve(&split_unquoted(column, '.').map(unquote).collect_vec());
        field.map(|field| field.id).map_err(|error| Error::Invalid(format!("'{STATS_COLUMNS}' is wrong: {error}")))
    };
    split_unquoted(list, ',').filter(|column| !column.is_empty()).map(resolve).collect()
}

fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let splits = move |c| {
        quoted ^= c == '`';
        c == separator && !quoted
    };
    text.split(splits).map(str::trim)
}

/// Writes the statistics of one table's new files.
pub struct StatsWriter {
    fields: Vec<Field>,
    prefix_length: usize,
    /// Only tables with deletion vectors have `tightBounds`.
    states_tightness: bool,
}

impl StatsWriter {
    pub fn new(definition: &Definition) -> Result<Self> {
        let prefix_length = definition.settings().number(STATS_PREFIX_LENGTH).and_then(|length| length.try_into().ok());
        Ok(Self {
            fields: indexed_fields(definition)?,
            prefix_length: prefix_length.unwrap_or(DEFAULT_PREFIX_LENGTH),
            states_tightness: definition.protocol.supports("deletionVectors"),
        })
    }

    pub fn write(&self, file: &WrittenFile) -> String {
        let section = |value: &dyn Fn(&ColumnStats, &Type) -> Option<String>| {
            mirror(&self.fields, &|field| value(file.stats.get(field.id)?, &field.ty))
        };
        object([
            ("numRecords", Some(file.rows.to_string())),
            ("minValues", Some(section(&|stats, ty| self.bound(stats, ty, Side::Lower)))),
            ("maxValues", Some(section(&|stats, ty| self.bound(stats, ty, Side::Upper)))),
            ("nullCount", Some(section(&|stats, _| Some(stats.nulls?.to_string())))),
            ("tightBounds", self.states_tightness.then(|| "true".into())),
            (TRUE_BOUNDS, Some("1".into())),
        ])
    }

    fn bound(&self, stats: &ColumnStats, ty: &Type, side: Side) -> Option<String> {
        let stats = stats.clone().truncated(self.prefix_length);
        let bound = if side == Side::Lower { stats.bounds().0? } else { stats.bounds().1? };
        let quoted = |text: String| Json::from(text).to_string();
        match (bound, ty) {
            (Value::Boolean(_) | Value::Binary(_), _) => None,
            // Readers take the bounds to cover NaN too.
            (Value::Float(number), _) if !number.is_finite() || stats.nans != Some(0) => None,
            (Value::Float(0.0), _) => Some(if side == Side::Lower { "-0.0" } else { "0.0" }.into()),
            (Value::Int(micros), Type::Timestamp { zoned, .. }) => {
                let millis = micros.checked_add(if side == Side::Upper { 999 } else { 0 })?.div_euclid(1000);
                let pattern = if *zoned { "%Y-%m-%dT%H:%M:%S%.3fZ" } else { "%Y-%m-%dT%H:%M:%S%.3f" };
                Some(quoted(in_plain_years(millis)?.format(pattern).to_string()))
            }
            (Value::Int(days), Type::Date) => {
                Some(quoted(in_plain_years(days.checked_mul(86_400_000)?)?.date_naive().to_string()))
            }
            (Value::String(text), _) => Some(quoted(text.clone())),
            (number, _) => text::format(number, ty),
        }
    }
}

/// Not every reader parses years that do not have four digits.
fn in_plain_years(millis: i64) -> Option<DateTime<chrono::Utc>> {
    DateTime::from_timestamp_millis(millis).filter(|time| (1..=9999).contains(&time.year()))
}

/// A JSON object of the same shape as `fields`.
fn mirror(fields: &[Field], leaf: &dyn Fn(&Field) -> Option<String>) -> String {
    object(fields.iter().map(|field| match &field.ty {
        Type::Struct(inner) => (field.stored_name(), Some(mirror(inner, leaf))),
        _ => (field.stored_name(), leaf(field)),
    }))
}

/// Joins members that are JSON already. `serde_json`'s own values would round a wide decimal.
fn object<'a>(members: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let mut members = members.into_iter().filter_map(|(key, value)| Some(format!("{}:{}", Json::from(key), value?)));
    format!("{{{}}}", members.join(","))
}

/// A file's statistics with its number of rows, which vectors and row ids need. Deleted rows make the bounds wide.
pub fn amend(stats: Option<&str>, rows: u64, has_deletes: bool) -> String {
    let members: BTreeMap<String, &RawValue> =
        stats.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let kept = members.iter().filter(|(key, _)| *key != "numRecords" && !(has_deletes && *key == "tightBounds"));
    let kept = kept.map(|(key, value)| (key.as_str(), Some(value.to_string())));
    let wide = ("tightBounds", has_deletes.then(|| "false".into()));
    object([("numRecords", Some(rows.to_string()))].into_iter().chain(kept).chain([wide]))
}
