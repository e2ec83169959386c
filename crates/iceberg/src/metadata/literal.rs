//! Single values as bytes, for bounds, and as JSON, for defaults: appendix D of the specification.

use std::sync::Arc;

use anylake_table::{Field, Result, Type, UTC, Value, reshape};
use arrow::array::{ArrayRef, StringArray};
use itertools::Itertools;
use serde_json::{Value as Json, json};
use uuid::Uuid;

/// Reads a bound, or gives `None` if it is no value of `ty`. Promotion does not rewrite bounds, so four bytes are a
/// value of the narrower type.
pub(crate) fn value_from_bytes(bytes: &[u8], ty: &Type) -> Option<Value> {
    let narrow = || bytes.try_into().ok().map(|bytes| i64::from(i32::from_le_bytes(bytes)));
    let wide = || bytes.try_into().ok().map(i64::from_le_bytes);
    match ty {
        Type::Boolean => bytes.first().map(|byte| Value::Boolean(*byte != 0)),
        Type::Int | Type::Long => narrow().or_else(wide).map(Value::Int),
        Type::Date => narrow().map(Value::Int),
        Type::Time => wide().map(Value::Int),
        Type::Timestamp { unit, .. } => {
            wide().or_else(|| narrow()?.checked_mul(86_400 * unit.per_second())).map(Value::Int)
        }
        Type::Float | Type::Double => {
            let single = bytes.try_into().ok().map(|bytes| f32::from_le_bytes(bytes).into());
            single.or_else(|| bytes.try_into().ok().map(f64::from_le_bytes)).map(Value::Float)
        }
        Type::Decimal { .. } => Value::decimal_from_bytes(bytes),
        Type::String => str::from_utf8(bytes).ok().map(|text| Value::String(text.into())),
        Type::Uuid => (bytes.len() == 16).then(|| Value::Binary(bytes.into())),
        Type::Fixed(_) | Type::Binary => Some(Value::Binary(bytes.into())),
        _ => None,
    }
}

/// Picks one of a field's two defaults.
pub(super) type DefaultOf = fn(&Field) -> &Option<Value>;

/// Reads a default, or gives `None` if it is no value of `ty`. A field that a struct leaves out has its own default.
pub(super) fn value_from_json(json: &Json, ty: &Type, default_of: DefaultOf) -> Option<Value> {
    let member = |json: &Json, field: &Field| match json {
        Json::Null => Some(None),
        json => value_from_json(json, &field.ty, default_of).map(Some),
    };
    Some(match ty {
        Type::Boolean => Value::Boolean(json.as_bool()?),
        Type::Int | Type::Long => Value::Int(json.as_i64()?),
        Type::Float => Value::Float((json.as_f64()? as f32).into()),
        Type::Double => Value::Float(json.as_f64()?),
        Type::String => Value::String(json.as_str()?.into()),
        Type::Uuid => Value::Binary(Uuid::parse_str(json.as_str()?).ok()?.into()),
        Type::Fixed(_) | Type::Binary => Value::Binary(from_hex(json.as_str()?)?),
        Type::Struct(fields) => {
            let given = json.as_object()?;
            let read = |field: &Field| match given.get(&field.id.to_string()) {
                Some(json) => member(json, field),
                None => Some(default_of(field).clone()),
            };
            Value::Nested(fields.iter().map(read).collect::<Option<_>>()?)
        }
        Type::List(element) => {
            Value::Nested(json.as_array()?.iter().map(|item| member(item, element)).collect::<Option<_>>()?)
        }
        Type::Map(entry) => {
            let pairs = json["keys"].as_array()?.iter().zip(json["values"].as_array()?);
            let read =
                |(key, value)| Some(Some(Value::Nested(vec![member(key, &entry[0])?, member(value, &entry[1])?])));
            Value::Nested(pairs.map(read).collect::<Option<_>>()?)
        }
        _ => {
            let text: ArrayRef = Arc::new(StringArray::from(vec![json.as_str()?]));
            Value::from_array(&reshape(&text, &ty.to_arrow(UTC)).ok()?, 0).ok()??
        }
    })
}

pub(super) fn value_to_json(value: &Value, ty: &Type) -> Result<Json> {
    let member = |value: &Option<Value>, field: &Field| match value {
        Some(value) => value_to_json(value, &field.ty),
        None => Ok(Json::Null),
    };
    Ok(match (value, ty) {
        (Value::Boolean(value), _) => json!(value),
        (Value::Int(value), Type::Int | Type::Long) => json!(value),
        (Value::Float(value), _) => json!(value),
        (Value::Binary(bytes), Type::Uuid) if let Ok(uuid) = Uuid::from_slice(bytes) => json!(uuid),
        (_, Type::Timestamp { unit, zoned: true }) => {
            json!(value.to_text(&Type::Timestamp { unit: *unit, zoned: false })? + "+00:00")
        }
        (Value::Nested(values), Type::Struct(fields)) => {
            let by_id =
                values.iter().zip(fields).map(|(value, field)| Ok((field.id.to_string(), member(value, field)?)));
            Json::Object(by_id.collect::<Result<_>>()?)
        }
        (Value::Nested(items), Type::List(element)) => {
            Json::Array(items.iter().map(|item| member(item, element)).try_collect()?)
        }
        (Value::Nested(pairs), Type::Map(entry)) => {
            let side = |index: usize| {
                let values = pairs.iter().filter_map(|pair| match pair {
                    Some(Value::Nested(pair)) => pair.get(index),
                    _ => None,
                });
                values.map(|value| member(value, &entry[index])).collect::<Result<Vec<_>>>()
            };
            json!({"keys": side(0)?, "values": side(1)?})
        }
        _ => json!(value.to_text(ty)?),
    })
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    (0..text.len()).step_by(2).map(|start| u8::from_str_radix(text.get(start..start + 2)?, 16).ok()).collect()
}
