//! Single values: partition values, bounds, defaults and the literals of predicates.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, ListArray,
    MapArray, StringArray, StructArray, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use serde::{Deserialize, Serialize};

use crate::{Result, Type, UTC, reshape};

/// A value that is not null. Its [`Type`] is held beside it, by the field that it belongs to.
///
/// `==` and hashing compare representations, as partition tuples need. [`Value::compare`] is SQL's order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    Boolean(bool),
    /// An integer of any width, or a date, time or timestamp counted in its type's unit.
    Int(i64),
    #[serde(with = "float_bits")]
    Float(f64),
    /// The unscaled digits.
    Decimal(i128),
    String(String),
    /// Binary, fixed or UUID.
    Binary(Vec<u8>),
    /// A struct's fields, a list's elements, or a map's entries, each of which is a nested key and value.
    Nested(Vec<Option<Value>>),
}

impl Value {
    /// SQL's order: NaN is the greatest number, the two zeros are equal, and strings go by their UTF-8 bytes.
    /// Values of different kinds have no order.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => Some(a.cmp(b)),
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b).or(Some(a.is_nan().cmp(&b.is_nan()))),
            (Self::Decimal(a), Self::Decimal(b)) => Some(a.cmp(b)),
            (Self::String(a), Self::String(b)) => Some(a.cmp(b)),
            (Self::Binary(a), Self::Binary(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(number) if number.is_nan())
    }

    /// The value at `row` of an array of a primitive type.
    pub fn from_array(array: &dyn Array, row: usize) -> Result<Option<Self>> {
        if array.logical_nulls().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        let one = array.slice(row, 1);
        Ok(Some(match array.data_type() {
            DataType::Boolean => Self::Boolean(one.as_boolean().value(0)),
            DataType::Decimal128(..) => Self::Decimal(one.as_primitive::<Decimal128Type>().value(0)),
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
                Self::String(cast(&one, &DataType::Utf8)?.as_string::<i32>().value(0).to_string())
            }
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
                Self::Binary(cast(&one, &DataType::Binary)?.as_binary::<i32>().value(0).to_vec())
            }
            floating if floating.is_floating() => {
                Self::Float(cast(&one, &DataType::Float64)?.as_primitive::<Float64Type>().value(0))
            }
            _ => Self::Int(reshape(&one, &DataType::Int64)?.as_primitive::<Int64Type>().value(0)),
        }))
    }

    /// An array of `data_type` with these values. A value of another kind than the type's becomes null.
    pub fn to_array(values: &[Option<&Self>], data_type: &DataType) -> Result<ArrayRef> {
        macro_rules! collect {
            ($array:ty, $pattern:pat => $value:expr) => {
                values
                    .iter()
                    .map(|value| if let Some($pattern) = value { Some($value) } else { None })
                    .collect::<$array>()
            };
        }
        let array: ArrayRef = match data_type {
            DataType::Null => new_null_array(data_type, values.len()),
            DataType::Boolean => Arc::new(collect!(BooleanArray, Self::Boolean(value) => *value)),
            DataType::Float32 | DataType::Float64 => Arc::new(collect!(Float64Array, Self::Float(value) => *value)),
            DataType::Decimal128(..) => {
                Arc::new(collect!(Decimal128Array, Self::Decimal(value) => *value).with_data_type(data_type.clone()))
            }
            DataType::Utf8 | DataType::Utf8View => Arc::new(collect!(StringArray, Self::String(value) => value)),
            DataType::Binary | DataType::FixedSizeBinary(_) => {
                Arc::new(collect!(BinaryArray, Self::Binary(value) => value))
            }
            DataType::Struct(_) | DataType::List(_) | DataType::Map(..) => nested_array(values, data_type)?,
            _ => Arc::new(collect!(Int64Array, Self::Int(value) => *value)),
        };
        reshape(&array, data_type)
    }

    /// The value as SQL prints it, with instants in UTC.
    pub fn to_text(&self, ty: &Type) -> Result<String> {
        let array = Self::to_array(&[Some(self)], &ty.to_arrow(UTC))?;
        Ok(arrow::util::display::array_value_to_string(&array, 0)?)
    }

    /// The binary form in which the `files` table shows bounds: that of appendix D of the Iceberg specification.
    pub fn to_bytes(&self, ty: &Type) -> Vec<u8> {
        match (self, ty) {
            (Self::Boolean(value), _) => vec![u8::from(*value)],
            (Self::Int(value), Type::Byte | Type::Short | Type::Int | Type::Date) => {
                (*value as i32).to_le_bytes().into()
            }
            (Self::Int(value), _) => value.to_le_bytes().into(),
            (Self::Float(value), Type::Float) => (*value as f32).to_le_bytes().into(),
            (Self::Float(value), _) => value.to_le_bytes().into(),
            (Self::Decimal(digits), _) => {
                let sign_bits = if *digits < 0 { digits.leading_ones() } else { digits.leading_zeros() };
                digits.to_be_bytes()[(sign_bits as usize - 1) / 8..].to_vec()
            }
            (Self::String(text), _) => text.as_bytes().to_vec(),
            (Self::Binary(bytes), _) => bytes.clone(),
            (Self::Nested(_), _) => Vec::new(),
        }
    }

    /// Reads a decimal's digits from big-endian two's complement of up to 16 bytes.
    pub fn decimal_from_bytes(bytes: &[u8]) -> Option<Self> {
        let sign = if bytes.first()? & 0x80 == 0 { 0 } else { -1 };
        (bytes.len() <= 16)
            .then(|| Self::Decimal(bytes.iter().fold(sign, |digits, byte| digits << 8 | i128::from(*byte))))
    }

    fn members(&self) -> &[Option<Self>] {
        if let Self::Nested(members) = self { members } else { &[] }
    }
}

fn nested_array(values: &[Option<&Value>], data_type: &DataType) -> Result<ArrayRef> {
    let nulls = Some(values.iter().map(Option::is_some).collect::<NullBuffer>());
    let members = || values.iter().map(|value| value.map_or(&[][..], Value::members));
    let offsets = OffsetBuffer::from_lengths(members().map(<[_]>::len));
    let flattened: Vec<_> = members().flatten().map(Option::as_ref).collect();
    Ok(match data_type {
        DataType::List(element) => {
            let elements = Value::to_array(&flattened, element.data_type())?;
            Arc::new(ListArray::try_new(element.clone(), offsets, elements, nulls)?)
        }
        DataType::Map(entry, sorted) => {
            let entries = Value::to_array(&flattened, entry.data_type())?.as_struct().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, *sorted)?)
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().enumerate().map(|(index, field)| {
                let column: Vec<_> = members().map(|members| members.get(index)?.as_ref()).collect();
                Value::to_array(&column, field.data_type())
            });
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, values.len())?)
        }
        other => new_null_array(other, values.len()),
    })
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            (Self::Nested(a), Self::Nested(b)) => a == b,
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Boolean(value) => value.hash(state),
            Self::Int(value) => value.hash(state),
            Self::Float(value) => (!value.is_nan()).then(|| value.to_bits()).hash(state),
            Self::Decimal(value) => value.hash(state),
            Self::String(value) => value.hash(state),
            Self::Binary(value) => value.hash(state),
            Self::Nested(value) => value.hash(state),
        }
    }
}

/// JSON has no NaN or infinity, so floats travel as their bits.
mod float_bits {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(value.to_bits())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        u64::deserialize(deserializer).map(f64::from_bits)
    }
}
