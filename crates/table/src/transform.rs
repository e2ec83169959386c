//! The functions that turn a column's values into partition values.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, Int32Array, Int64Array, StringArray, new_null_array};
use arrow::datatypes::{DataType, Decimal128Type, Int32Type, Int64Type};
use arrow::error::ArrowError;
use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::{Result, TimeUnit, Type, UTC, Value, invalid, reshape, unsupported};

/// A partition transform, as the Iceberg specification defines them. The other formats use only the identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Transform {
    Identity,
    Year,
    Month,
    Day,
    Hour,
    Bucket(u32),
    Truncate(u32),
    /// Always null.
    Void,
    /// One that this model cannot compute, by name. It prunes nothing.
    Other(String),
}

impl Transform {
    /// The type of the partition values, or an error if the transform does not apply to `source`.
    pub fn result_type(&self, source: &Type) -> Result<Type> {
        use Type::{Binary, Boolean, Byte, Date, Decimal, Double, Float, Int, Long, Short, Timestamp};
        Ok(match (self, source) {
            (Self::Bucket(0) | Self::Truncate(0), _) => invalid!("{self} needs a number above zero"),
            (Self::Void, _) => source.clone(),
            (Self::Other(_), _) => Type::String,
            (_, nested) if nested.is_nested() => invalid!("cannot partition by a column of type {source}"),
            (Self::Identity, _) => source.clone(),
            (Self::Year | Self::Month, Date | Timestamp { .. }) | (Self::Hour, Timestamp { .. }) => Int,
            (Self::Day, Date | Timestamp { .. }) => Date,
            (Self::Bucket(_), other) if !matches!(other, Boolean | Float | Double | Type::Void) => Int,
            (Self::Truncate(_), Byte | Short | Int | Long | Decimal { .. } | Type::String | Binary) => source.clone(),
            _ => invalid!("the transform {self} does not apply to a column of type {source}"),
        })
    }

    /// Transforms a column of type `source`.
    pub fn apply(&self, column: &ArrayRef, source: &Type) -> Result<ArrayRef> {
        let result = self.result_type(source)?.to_arrow(UTC);
        let transformed: ArrayRef = match self {
            Self::Identity => column.clone(),
            Self::Void => new_null_array(&result, column.len()),
            Self::Other(name) => unsupported!("writing with the partition transform '{name}' is not supported"),
            Self::Bucket(count) => Arc::new(bucket(column, source, *count)?),
            Self::Truncate(width) => truncate(column, source, *width)?,
            Self::Year | Self::Month | Self::Day | Self::Hour => {
                Arc::new(integers(column)?.try_unary::<_, Int32Type, _>(|time| {
                    self.time_ordinal(time, source).ok_or_else(|| out_of_range(time, self))
                })?)
            }
        };
        reshape(&transformed, &result)
    }

    /// Transforms one value of type `source`.
    pub fn apply_to_value(&self, value: &Value, source: &Type) -> Result<Option<Value>> {
        Value::from_array(&self.apply(&Value::to_array(&[Some(value)], &source.to_arrow(UTC))?, source)?, 0)
    }

    /// Years, months, days or hours since 1970, in UTC and rounded down.
    fn time_ordinal(&self, time: i64, source: &Type) -> Option<i32> {
        let hours = match source {
            Type::Timestamp { unit, .. } => time.div_euclid(unit.per_second() * 3600),
            _ => time * 24,
        };
        let days = i32::try_from(hours.div_euclid(24)).ok()?;
        let date = || NaiveDate::from_epoch_days(days);
        match self {
            Self::Year => date().map(|date| date.year() - 1970),
            Self::Month => date().map(|date| (date.year() - 1970) * 12 + date.month0() as i32),
            Self::Day => Some(days),
            _ => hours.try_into().ok(),
        }
    }
}

fn bucket(column: &ArrayRef, source: &Type, count: u32) -> Result<Int32Array> {
    let bucket_of = |mut bytes: &[u8]| {
        let hash = murmur3::murmur3_32(&mut bytes, 0).expect("reading from memory cannot fail");
        ((hash & 0x7fff_ffff) % count) as i32
    };
    Ok(match source {
        Type::Decimal { .. } => {
            let digits = column.as_primitive::<Decimal128Type>();
            digits.unary(|digits| bucket_of(&Value::Decimal(digits).to_bytes(source)))
        }
        Type::String | Type::Binary | Type::Fixed(_) | Type::Uuid => {
            reshape(column, &DataType::Binary)?.as_binary::<i32>().iter().map(|bytes| bytes.map(bucket_of)).collect()
        }
        // Promotion must not move a value, so every integer is hashed as a long and every timestamp in microseconds.
        Type::Timestamp { unit: TimeUnit::Nanos, .. } => {
            integers(column)?.unary(|nanos| bucket_of(&nanos.div_euclid(1000).to_le_bytes()))
        }
        _ => integers(column)?.unary(|number| bucket_of(&number.to_le_bytes())),
    })
}

fn truncate(column: &ArrayRef, source: &Type, width: u32) -> Result<ArrayRef> {
    let length = width as usize;
    Ok(match source {
        Type::String => {
            let cut = |text: &str| text.chars().take(length).collect::<String>();
            let strings = reshape(column, &DataType::Utf8View)?;
            Arc::new(strings.as_string_view().iter().map(|text| text.map(cut)).collect::<StringArray>())
        }
        Type::Binary => {
            let binaries = column.as_binary::<i32>().iter();
            Arc::new(
                binaries.map(|bytes| bytes.map(|bytes| &bytes[..length.min(bytes.len())])).collect::<BinaryArray>(),
            )
        }
        Type::Decimal { .. } => {
            let digits = column.as_primitive::<Decimal128Type>();
            let cut = digits.unary::<_, Decimal128Type>(|digits| digits - digits.rem_euclid(width.into()));
            Arc::new(cut.with_data_type(column.data_type().clone()))
        }
        _ => Arc::new(integers(column)?.try_unary::<_, Int64Type, _>(|number| {
            let cut = number.checked_sub(number.rem_euclid(width.into()));
            cut.ok_or_else(|| out_of_range(number, &Transform::Truncate(width)))
        })?),
    })
}

fn integers(column: &ArrayRef) -> Result<Int64Array> {
    Ok(reshape(column, &DataType::Int64)?.as_primitive().clone())
}

fn out_of_range(value: i64, transform: &Transform) -> ArrowError {
    ArrowError::ComputeError(format!("{value} is out of range for the partition transform {transform}"))
}

/// The spelling in Iceberg's metadata.
impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Identity => f.write_str("identity"),
            Self::Year => f.write_str("year"),
            Self::Month => f.write_str("month"),
            Self::Day => f.write_str("day"),
            Self::Hour => f.write_str("hour"),
            Self::Bucket(count) => write!(f, "bucket[{count}]"),
            Self::Truncate(width) => write!(f, "truncate[{width}]"),
            Self::Void => f.write_str("void"),
            Self::Other(name) => f.write_str(name),
        }
    }
}
