//! Values as Java prints them. Record keys and folder names must match Spark's to the letter.

use std::cmp::Ordering;

use anylake_table::{Result, Type, print_floats, reshape};
use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, Decimal128Type};

/// Whether [`print`] gives what Spark does for values of this type.
pub(crate) fn is_printable(ty: &Type) -> bool {
    use Type::{Boolean, Date, Decimal, Double, Float, Int, Long};
    matches!(ty, Boolean | Int | Long | Float | Double | Decimal { .. } | Date | Type::String)
}

/// Prints a column. A timestamp is the number that Avro stores.
pub(crate) fn print(column: &ArrayRef) -> Result<StringArray> {
    Ok(match column.data_type() {
        DataType::Float32 | DataType::Float64 => print_floats(column),
        DataType::Decimal128(_, scale) => {
            let values = column.as_primitive::<Decimal128Type>().iter();
            values.map(|digits| Some(big_decimal(digits?, *scale as usize))).collect()
        }
        DataType::Timestamp(..) => print(&reshape(column, &DataType::Int64)?)?,
        _ => reshape(column, &DataType::Utf8)?.as_string().clone(),
    })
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
    fn prints_decimals_as_java_does() {
        let printed = [(150, 2), (-5, 3), (7, 0), (1, 6), (1, 7), (0, 8), (-123, 10)].map(|(n, s)| big_decimal(n, s));
        assert_eq!(printed, ["1.50", "-0.005", "7", "0.000001", "1E-7", "0E-8", "-1.23E-8"]);
    }

    #[test]
    fn surrogates_sort_below_the_last_of_the_basic_plane() {
        assert!(compare("😀", "\u{ff21}").is_lt());
    }
}
