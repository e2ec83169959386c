//! Partition tuples in Avro.

use anylake_table::{Partition, PartitionField, PartitionSpec, Result, TimeUnit, Transform, Type, Value, unsupported};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::avro::{Decoded, Decoder, Encode, RecordEncoder, Scalar, Shape};

/// Reads a tuple by field id. Early writers had no ids of their own for these fields, so position is the fallback.
pub(super) fn decode(decoder: &mut Decoder<'_>, shape: &Shape, spec: &PartitionSpec) -> Decoded<Partition> {
    let members = decoder.record(shape)?;
    let is_field = |id: Option<i64>, field: &PartitionField| id == Some(field.id.0.into());
    let is_stored = |field: &PartitionField| members.iter().any(|member| is_field(member.id, field));
    let by_id = spec.fields.iter().all(|field| field.transform == Transform::Void || is_stored(field));
    if !by_id && members.len() != spec.fields.len() {
        return Err("its partitions do not have the fields of its partition spec");
    }
    let mut partition = vec![None; spec.fields.len()];
    for (position, member) in members.iter().enumerate() {
        match if by_id { spec.fields.iter().position(|field| is_field(member.id, field)) } else { Some(position) } {
            Some(index) => partition[index] = to_value(decoder.scalar(&member.shape)?, &spec.fields[index].ty)?,
            None => decoder.skip(&member.shape)?,
        }
    }
    Ok(partition)
}

fn to_value(scalar: Scalar<'_>, ty: &Type) -> Decoded<Option<Value>> {
    Ok(Some(match (scalar, ty) {
        (Scalar::Null, _) => return Ok(None),
        (Scalar::Boolean(value), _) => Value::Boolean(value),
        (Scalar::Integer(value), _) => Value::Int(value),
        (Scalar::Float(value), _) => Value::Float(value),
        (Scalar::Bytes(bytes), Type::Decimal { .. }) => {
            Value::decimal_from_bytes(bytes).ok_or("a partition value is not a decimal")?
        }
        (Scalar::Bytes(bytes), Type::String) if let Ok(text) = str::from_utf8(bytes) => Value::String(text.into()),
        (Scalar::Bytes(bytes), Type::Uuid) if let Ok(uuid) = Uuid::try_parse_ascii(bytes) => Value::Binary(uuid.into()),
        (Scalar::Bytes(bytes), _) => Value::Binary(bytes.into()),
    }))
}

/// Whether a value can be written under a type. One that another writer stored under some other type cannot.
pub(super) fn fits(value: &Value, ty: &Type) -> bool {
    match (value, ty) {
        (Value::Binary(bytes), Type::Uuid) => bytes.len() == 16,
        (Value::Binary(bytes), Type::Fixed(length)) => bytes.len() == *length as usize,
        (Value::Int(_), Type::Int | Type::Long | Type::Date | Type::Time | Type::Timestamp { .. })
        | (Value::Boolean(_), Type::Boolean)
        | (Value::Float(_), Type::Float | Type::Double)
        | (Value::Decimal(_), Type::Decimal { .. })
        | (Value::String(_), Type::String)
        | (Value::Binary(_), Type::Binary) => true,
        _ => false,
    }
}

/// Encodes tuples whose values each [`fits`] its field.
pub(super) fn encoder(spec: &PartitionSpec) -> Result<RecordEncoder<Partition>> {
    let mut record = RecordEncoder::<Partition>::new("r102");
    for (index, field) in spec.fields.iter().enumerate() {
        if let Transform::Other(name) = &field.transform {
            unsupported!("cannot write the partition field '{}': its transform, {name}, is not supported", field.name);
        }
        let ty = field.ty.clone();
        record.optional(field.id.0, &field.name, avro_type(field), move |partition, out| {
            partition[index].as_ref().map(|value| Typed(value, &ty)).encode(out);
        });
    }
    Ok(record)
}

fn avro_type(field: &PartitionField) -> Json {
    // A name may be defined only once in a schema.
    let name = format!("fixed_{}", field.id);
    match &field.ty {
        Type::Boolean => json!("boolean"),
        Type::Long => json!("long"),
        Type::Float => json!("float"),
        Type::Double => json!("double"),
        Type::String => json!("string"),
        Type::Binary => json!("bytes"),
        Type::Date => json!({"type": "int", "logicalType": "date"}),
        Type::Time => json!({"type": "long", "logicalType": "time-micros"}),
        Type::Timestamp { unit, zoned } => {
            let logical = if *unit == TimeUnit::Nanos { "timestamp-nanos" } else { "timestamp-micros" };
            json!({"type": "long", "logicalType": logical, "adjust-to-utc": zoned})
        }
        Type::Uuid => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
        Type::Fixed(length) => json!({"type": "fixed", "name": name, "size": length}),
        Type::Decimal { precision, scale } => json!({
            "type": "fixed", "name": name, "size": decimal_size(*precision),
            "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        _ => json!("int"),
    }
}

/// The fewest bytes that hold any decimal of this precision.
fn decimal_size(precision: u8) -> usize {
    (10_u128.pow(precision.into()).ilog2() as usize + 2).div_ceil(8)
}

struct Typed<'a>(&'a Value, &'a Type);

impl Encode for Typed<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self(Value::Int(value), _) => value.encode(out),
            Self(Value::Decimal(digits), Type::Decimal { precision, .. }) => {
                out.extend(&digits.to_be_bytes()[16 - decimal_size(*precision)..]);
            }
            Self(value, ty @ (Type::String | Type::Binary)) => value.to_bytes(ty).encode(out),
            Self(value, ty) => out.extend(value.to_bytes(ty)),
        }
    }
}
