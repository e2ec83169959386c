//! Floating-point numbers as Java prints them.

use std::fmt::{Display, LowerExp};

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{Float32Type, Float64Type};

/// Prints a column, which must be of floats or of doubles.
pub fn print_floats(column: &ArrayRef) -> StringArray {
    match column.as_primitive_opt::<Float32Type>() {
        Some(floats) => floats.iter().map(|value| value.map(float)).collect(),
        None => column.as_primitive::<Float64Type>().iter().map(|value| value.map(float)).collect(),
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_floats_as_java_does() {
        let printed = [1.0, -0.0, 0.001, 0.0001, 1e7, 1234.5, f64::NAN, f64::NEG_INFINITY].map(float);
        assert_eq!(printed, ["1.0", "-0.0", "0.001", "1.0E-4", "1.0E7", "1234.5", "NaN", "-Infinity"]);
        assert_eq!(float(0.1_f32), "0.1");
    }
}
