//! Values as Java prints them. Record keys and folder names must match Spark's to the letter.

use std::cmp::Ordering;
use std::fmt::{Display, LowerExp};

use anylake_table::{Result, Type, reshape};
use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type};

/// Whether [`print`] gives what Spark does for values of this type.
pub(crate) fn is_printable(ty: &Type) -> bool {
    use Type::{Boolean, Date, Decimal, Double, Float, Int, Long};
    matches!(ty, Boolean | Int | Long | Float | Double | Decimal { .. } | Date | Type::String)
}

/// Prints a column. A timestamp is the number that Avro stores.
pub(crate) fn print(column: &ArrayRef) -> Result<StringArray> {
    Ok(match column.data_type() {
        DataType::Float32 => column.as_primitive::<Float32Type>().iter().map(|value| value.map(float)).collect(),
        DataType::Float64 => column.as_primitive::<Float64Type>().iter().map(|value| value.map(float)).collect(),
        DataType::Decimal128(_, scale) => {
            let values = column.as_primitive::<Decimal128Type>().iter();
            values.map(|digits| Some(big_decimal(digits?, *scale as usize))).collect()
        }
        DataType::Timestamp(..) => print(&reshape(column, &DataType::Int64)?)?,
        _ => reshape(column, &DataType::Utf8)?.as_string().clone(),
    })
}

fn float<F: Copy + Display + LowerExp + Into<f64>>(value: F) -> String {
    let with_fraction = |digits: &str| if digits.contains('.') { digits.to_string() } else { format!("{digits}.0") };
    let size = value.into().abs();
    match format!("{value:e}").split_once('e') {
        None => value.to_string().replace("inf", "Infinity"),
        Some(_) if size == 0.0 || (1e-3..1e7).contains(&size) => with_fraction(&value.to_string()),
        Some((digits, exponent)) => format!("{}E{exponent}", with_fraction(digits)),
    }
}

fn big_decimal(unscaled: i128, scale: usize) -> String {
    let (sign, digits) = (if unscaled < 0 { "-" } else { "" }, unscaled.unsigned_abs().to_string());
    let point_after = |digits: &str, whole: usize| match digits.split_at(whole) {
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole}.{fraction}"),
    };
    if scale > digits.len() + 5 {
        return format!("{}E-{}", point_after(&digits, 1), scale + 1 - digits.len());
    }
    let padded = format!("{digits:0>width$}", width = scale + 1);
    point_after(&padded, padded.len() - scale)
}

/// The order of `String.compareTo`, which goes by UTF-16 units.
pub(crate) fn compare(a: &str, b: &str) -> Ordering {
    if a.is_ascii() || b.is_ascii() { a.cmp(b) } else { a.encode_utf16().cmp(b.encode_utf16()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_floats_as_java_does() {
        let printed = [1.0, -0.0, 0.001, 0.0001, 1e7, 1234.5, f64::NAN, f64::NEG_INFINITY].map(float);
        assert_eq!(printed, ["1.0", "-0.0", "0.001", "1.0E-4", "1.0E7", "1234.5", "NaN", "-Infinity"]);
        assert_eq!(float(0.1_f32), "0.1");
    }

    #[test]
    fn prints_decimals_as_java_does() {
        let printed = [(150, 2), (-5, 3), (7, 0), (1, 6), (1, 7), (0, 8), (-123, 10)].map(|(n, s)| big_decimal(n, s));
        assert_eq!(printed, ["1.50", "-0.005", "7", "0.000001", "1E-7", "0E-8", "-1.23E-8"]);
    }

    #[test]
    fn surrogates_sort_below_the_last_of_the_basic_plane() {
        assert!(compare("😀", "\u{ff21}").is_lt());
    }
}
