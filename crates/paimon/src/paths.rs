//! Where a file is. A manifest gives only its name, and its folder follows from its partition as Java prints that.

use anylake_storage::Location;
use anylake_table::{Error, Result, Type, UTC, Value, escape_partition_text, print_floats, unsupported};
use chrono::{DateTime, NaiveDateTime, Timelike};

use crate::manifest::Bucket;
use crate::schema::{Column, TableSchema};

pub(crate) fn bucket_folder(table: &Location, schema: &TableSchema, bucket: &Bucket) -> Result<Location> {
    let options = &schema.options;
    let mut folder = match options.get("data-file.path-directory") {
        Some(path) if path.starts_with('/') => table.root().join(path),
        Some(path) if Location::is_absolute(path) => Location::parse(path)?,
        path => table.join(path.unwrap_or_default()),
    };
    let is_legacy = !options.is("partition.legacy-name", "false");
    let default = options.get("partition.default-name").unwrap_or("__DEFAULT_PARTITION__");
    for (column, value) in schema.partition.iter().zip(&bucket.partition) {
        let text = value.as_ref().map(|value| print(value, column, is_legacy)).transpose()?;
        let text = text.as_deref().filter(|text| !text.chars().all(is_java_whitespace)).unwrap_or(default);
        folder = folder.join(&format!("{}={}", escape(&column.name), escape(text)));
    }
    Ok(folder.join(&format!("bucket-{}", bucket.number)))
}

fn escape(text: &str) -> String {
    escape_partition_text(text).replace('}', "%7D")
}

fn is_java_whitespace(c: char) -> bool {
    matches!(c, '\x1c'..='\x1f') || c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
}

/// A legacy name is the `toString` of Paimon's internal value; the other kind is its cast to a string.
fn print(value: &Value, column: &Column, is_legacy: bool) -> Result<String> {
    let moment = |ticks: i64, per_second: i64| {
        let nanos = ticks.rem_euclid(per_second) * (1_000_000_000 / per_second);
        let moment = DateTime::from_timestamp(ticks.div_euclid(per_second), nanos as u32).map(|at| at.naive_utc());
        moment.ok_or_else(|| Error::Invalid(format!("a partition value of '{}' is out of range", column.name)))
    };
    let digits = column.width.size as usize;
    Ok(match (value, &column.ty) {
        (Value::String(text), _) => text.clone(),
        (Value::Int(days), Type::Date) if is_legacy => days.to_string(),
        (Value::Int(micros), Type::Time) if is_legacy => (micros / 1000).to_string(),
        (Value::Int(micros), Type::Time) => {
            let time = moment(*micros, 1_000_000)?;
            let fraction = fraction(time, 1);
            format!(
                "{}{}",
                time.format("%T"),
                if digits == 0 { "" } else { &fraction[..fraction.len().min(digits + 1)] }
            )
        }
        (Value::Int(ticks), Type::Timestamp { unit, .. }) => match moment(*ticks, unit.per_second())? {
            time if !is_legacy => format!("{}{}", time.format("%F %T"), fraction(time, digits)),
            time if (time.second(), time.nanosecond()) == (0, 0) => time.format("%FT%R").to_string(),
            time => time.format("%FT%T%.f").to_string(),
        },
        (Value::Float(_), ty) => {
            print_floats(&Value::to_array(&[Some(value)], &ty.to_arrow(UTC))?).value(0).to_string()
        }
        (Value::Binary(bytes), _) if !is_legacy => String::from_utf8_lossy(bytes).into_owned(),
        (Value::Binary(_), _) => {
            unsupported!("the binary partition column '{}' has no folder name under partition.legacy-name", column.name)
        }
        (value, ty) => value.to_text(ty)?,
    })
}

/// The point and the digits of a second, with trailing zeros only as far as needed for `least` digits.
fn fraction(time: NaiveDateTime, least: usize) -> String {
    let digits = format!("{:09}", time.nanosecond());
    match &digits[..digits.trim_end_matches('0').len().max(least)] {
        "" => String::new(),
        digits => format!(".{digits}"),
    }
}
