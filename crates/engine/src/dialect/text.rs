//! Values to text and back, as `CAST` does it.

use std::fmt::{Display, LowerExp};
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use itertools::Itertools;
use uuid::Uuid;

use super::cast::Caster;
use super::time;
use crate::Result;

/// Reads strings as values of a primitive type.
pub fn parse(values: &ArrayRef, to: &DataType, caster: Caster) -> Result<ArrayRef> {
    let texts = cast(values, &DataType::Utf8)?;
    let texts = texts.as_string::<i32>();
    let trimmed = || texts.iter().map(|text| text.map(str::trim));
    let parsed = match to {
        DataType::Date32 | DataType::Timestamp(..) => {
            time::from_moments(trimmed().map(|text| time::parse(text?)), to, caster.zone)?
        }
        DataType::FixedSizeBinary(length) => {
            let bytes = |text: &str| match Uuid::try_parse(text) {
                Ok(uuid) if *length == 16 => Some(uuid.as_bytes().to_vec()),
                _ => (text.len() == *length as usize).then(|| text.as_bytes().to_vec()),
            };
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(
                texts.iter().map(|text| bytes(text?)),
                *length,
            )?)
        }
        DataType::Decimal128(..) => cast(&trimmed().map(|text| without_exponent(text?)).collect::<StringArray>(), to)?,
        _ => cast(&trimmed().collect::<StringArray>(), to)?,
    };
    caster.check(values, parsed)
}

/// `1.5E3` as `1500`. Text without a digit is no number.
fn without_exponent(text: &str) -> Option<String> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with(['-', '+'])));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (digits, point) =
        (format!("{whole}{fraction}"), whole.len() as isize + isize::from(exponent.parse::<i16>().ok()?));
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    Some(match usize::try_from(point) {
        Ok(point) if point >= digits.len() => format!("{sign}{digits:0<point$}"),
        Ok(point) => format!("{sign}0{}.{}", &digits[..point], &digits[point..]),
        Err(_) => format!("{sign}0.{}{digits}", "0".repeat(point.unsigned_abs())),
    })
}

/// Writes values of any type as `Utf8`.
pub fn print(values: &ArrayRef, zone: Tz) -> Result<ArrayRef> {
    let printed: StringArray = match values.data_type() {
        DataType::Float32 => values.as_primitive::<Float32Type>().iter().map(|value| value.map(float)).collect(),
        DataType::Float64 => values.as_primitive::<Float64Type>().iter().map(|value| value.map(float)).collect(),
        DataType::Timestamp(..) => {
            time::wall_clocks(values, zone)?.into_iter().map(|time| time.map(time::print)).collect()
        }
        DataType::FixedSizeBinary(16) => {
            values.as_fixed_size_binary().iter().map(|bytes| Some(Uuid::from_slice(bytes?).ok()?.to_string())).collect()
        }
        ty if ty.is_binary() => cast(values, &DataType::Binary)?
            .as_binary::<i32>()
            .iter()
            .map(|bytes| bytes.map(String::from_utf8_lossy))
            .collect(),
        DataType::List(_) | DataType::Map(..) | DataType::Struct(_) => print_nested(values, zone)?,
        _ => return Ok(cast(values, &DataType::Utf8)?),
    };
    Ok(Arc::new(printed))
}

/// `[1, 2]`, `{a -> 1}` and `{1, a}`.
fn print_nested(values: &ArrayRef, zone: Tz) -> Result<StringArray> {
    let (parts, offsets, [open, between, close]) = match values.data_type() {
        DataType::List(_) => {
            let list = values.as_list::<i32>();
            (std::slice::from_ref(list.values()), Some(list.value_offsets()), ["[", "", "]"])
        }
        DataType::Map(..) => {
            (values.as_map().entries().columns(), Some(values.as_map().value_offsets()), ["{", " -> ", "}"])
        }
        _ => (values.as_struct().columns(), None, ["{", ", ", "}"]),
    };
    let parts: Vec<_> = parts.iter().map(|part| print(part, zone)).try_collect()?;
    let entry = |index: usize| {
        let texts = parts.iter().map(|part| part.as_string::<i32>());
        texts.map(|part| if part.is_null(index) { "null" } else { part.value(index) }).join(between)
    };
    let row = |row: usize| {
        let entries = offsets.map_or(row..row + 1, |offsets| offsets[row] as usize..offsets[row + 1] as usize);
        values.is_valid(row).then(|| format!("{open}{}{close}", entries.map(entry).join(", ")))
    };
    Ok((0..values.len()).map(row).collect())
}

/// As Java writes them: `1.0`, `1.0E7`, `Infinity`.
fn float<F: Copy + Display + LowerExp + Into<f64>>(value: F) -> String {
    let with_point = |digits: &str| if digits.contains('.') { digits.to_string() } else { format!("{digits}.0") };
    let (size, scientific) = (value.into().abs(), format!("{value:e}"));
    match scientific.split_once('e') {
        None => scientific.replace("inf", "Infinity"),
        Some(_) if size == 0.0 || (1e-3..1e7).contains(&size) => with_point(&value.to_string()),
        Some((mantissa, exponent)) => format!("{}E{exponent}", with_point(mantissa)),
    }
}
