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

#[cfg(test)]
mod tests {
    use anylake_table::FieldId;

    use super::*;

    #[test]
    fn bounds_keep_their_width_after_a_promotion() {
        assert_eq!(value_from_bytes(&(-2_i32).to_le_bytes(), &Type::Long), Some(Value::Int(-2)));
        assert_eq!(value_from_bytes(&1.5_f32.to_le_bytes(), &Type::Double), Some(Value::Float(1.5)));
        assert_eq!(value_from_bytes(&2_i32.to_le_bytes(), &Type::TIMESTAMP_NTZ), Some(Value::Int(172_800_000_000)));
        assert_eq!(
            value_from_bytes(&[0xff, 0x38], &Type::Decimal { precision: 9, scale: 2 }),
            Some(Value::Decimal(-200))
        );
        assert_eq!(value_from_bytes(&[1, 2, 3], &Type::Long), None);
    }

    #[test]
    fn defaults_are_read_and_written_as_the_specification_spells_them() {
        let map = Type::Map(Box::new([Field::new("key", Type::String), Field::new("value", Type::Int)]));
        let pair = Value::Nested(vec![Some(Value::String("a".into())), Some(Value::Int(1))]);
        let cases = [
            (Type::Decimal { precision: 9, scale: 2 }, json!("14.20"), Value::Decimal(1420)),
            (Type::Date, json!("1969-12-31"), Value::Int(-1)),
            (Type::Time, json!("00:00:01.123456"), Value::Int(1_123_456)),
            (Type::TIMESTAMP_NTZ, json!("1969-12-31T23:59:59.999999"), Value::Int(-1)),
            (Type::TIMESTAMP, json!("1970-01-01T00:00:01.000001+00:00"), Value::Int(1_000_001)),
            (Type::Uuid, json!("01010101-0101-0101-0101-010101010101"), Value::Binary(vec![1; 16])),
            (Type::Binary, json!("0001ff"), Value::Binary(vec![0, 1, 255])),
            (map, json!({"keys": ["a"], "values": [1]}), Value::Nested(vec![Some(pair)])),
        ];
        for (ty, json, value) in cases {
            assert_eq!(value_from_json(&json, &ty, |field| &field.initial_default).as_ref(), Some(&value));
            assert_eq!(value_to_json(&value, &ty).unwrap(), json);
        }
    }

    #[test]
    fn a_field_that_a_struct_default_leaves_out_has_its_own() {
        let member = Field { initial_default: Some(Value::Int(7)), ..Field::new("x", Type::Int).with_id(FieldId(3)) };
        let value = value_from_json(&json!({}), &Type::Struct(vec![member]), |field| &field.initial_default);
        assert_eq!(value, Some(Value::Nested(vec![Some(Value::Int(7))])));
    }
}
