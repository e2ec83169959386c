//! JSON in strings.

use std::sync::Arc;

use anylake_table::{UTC, invalid, unsupported};
use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, Field};
use arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion::logical_expr::Expr;
use serde_json::Value;

use super::kernel::{Body, Call, kernel};
use super::{Dialect, type_name};
use crate::Result;

const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S%.3f";

pub(super) const KERNELS: &[(&str, Body)] = &[("get_json_object", extract_all), ("to_json", write_all)];

impl Dialect<'_> {
    /// `to_json(value)`
    pub(super) fn write_json(self, arguments: Vec<Expr>) -> Result<Expr> {
        let ty = self.type_of(&arguments[0])?;
        if !ty.is_nested() {
            invalid!("to_json takes a struct, an array or a map, not {}", type_name(&ty));
        }
        Ok(kernel("to_json", arguments, DataType::Utf8))
    }

    /// `get_json_object(text, '$.a[0].b')`, which is null if the text is not JSON or has nothing there.
    pub(super) fn read_json(self, arguments: Vec<Expr>) -> Result<Expr> {
        let arguments = self.cast_all(arguments, &[DataType::Utf8, DataType::Utf8])?;
        Ok(kernel("get_json_object", arguments, DataType::Utf8))
    }
}

fn extract(text: &str, path: &str) -> Option<String> {
    let (document, mut path) = (serde_json::from_str::<Value>(text).ok()?, path.strip_prefix('$')?);
    let mut value = &document;
    while !path.is_empty() {
        (value, path) = if let Some(rest) = path.strip_prefix("['") {
            rest.split_once("']").and_then(|(name, rest)| Some((value.get(name)?, rest)))?
        } else if let Some(rest) = path.strip_prefix('[') {
            rest.split_once(']').and_then(|(index, rest)| Some((value.get(index.parse::<usize>().ok()?)?, rest)))?
        } else {
            let rest = path.strip_prefix('.')?;
            let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            (value.get(name)?, rest)
        };
    }
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn write_all(call: &Call) -> Result<ArrayRef> {
    let offset = if call.zone.to_string() == UTC { "Z" } else { "%:z" };
    let options = EncoderOptions::default()
        .with_timestamp_format(TIME_FORMAT.to_string())
        .with_timestamp_tz_format(format!("{TIME_FORMAT}{offset}"));
    let values = call.array(0)?;
    let field = Arc::new(Field::new("value", values.data_type().clone(), true));
    let mut encoder = make_encoder(&field, &values, &options)?;
    let texts = (0..values.len()).map(|row| {
        let mut text = (!encoder.is_null(row)).then(Vec::new)?;
        encoder.encode(row, &mut text);
        String::from_utf8(text).ok()
    });
    Ok(Arc::new(texts.collect::<StringArray>()))
}

fn extract_all(call: &Call) -> Result<ArrayRef> {
    let (texts, paths) = (call.array(0)?, call.array(1)?);
    let rows = texts.as_string::<i32>().iter().zip(paths.as_string::<i32>());
    let found = rows.map(|(text, path)| match text.zip(path) {
        Some((_, path)) if path.contains('*') => unsupported!("* in the JSON path '{path}' is not supported"),
        both => Ok(both.and_then(|(text, path)| extract(text, path))),
    });
    Ok(Arc::new(found.collect::<Result<StringArray>>()?))
}
