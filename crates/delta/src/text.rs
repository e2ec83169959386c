//! Values as the log spells them, in partition values and in statistics.

use anylake_table::{Type, Value};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

/// Reads a value of `ty`. A timestamp without a zone is taken to be in UTC.
pub fn parse(text: &str, ty: &Type) -> Option<Value> {
    Some(match ty {
        Type::Boolean => Value::Boolean(text.to_ascii_lowercase().parse().ok()?),
        Type::Byte => Value::Int(text.parse::<i8>().ok()?.into()),
        Type::Short => Value::Int(text.parse::<i16>().ok()?.into()),
        Type::Int => Value::Int(text.parse::<i32>().ok()?.into()),
        Type::Long => Value::Int(text.parse().ok()?),
        Type::Float => Value::Float(text.parse::<f32>().ok()?.into()),
        Type::Double => Value::Float(text.parse().ok()?),
        Type::Decimal { scale, .. } => Value::Decimal(parse_decimal(text, *scale).filter(|(_, exact)| *exact)?.0),
        Type::Date => Value::Int(text.parse::<NaiveDate>().ok()?.to_epoch_days().into()),
        Type::Timestamp { .. } => Value::Int(parse_timestamp(text)?.and_utc().timestamp_micros()),
        Type::String => Value::String(text.into()),
        Type::Binary => Value::Binary(text.into()),
        _ => return None,
    })
}

/// The digits of a number at `scale`, cut toward zero, and whether that lost nothing.
pub fn parse_decimal(text: &str, scale: u8) -> Option<(i128, bool)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let shift = i64::from(exponent.parse::<i16>().ok()?) + i64::from(scale) - fraction.len() as i64;
    let (kept, cut) = digits.split_at(digits.len().saturating_sub(shift.min(0).unsigned_abs() as usize));
    let magnitude = match if kept.is_empty() { 0 } else { kept.parse::<i128>().ok()? } {
        0 => 0,
        kept => kept.checked_mul(10_i128.checked_pow(shift.max(0) as u32)?)?,
    };
    Some((if mantissa.starts_with('-') { -magnitude } else { magnitude }, cut.bytes().all(|digit| digit == b'0')))
}

fn parse_timestamp(text: &str) -> Option<NaiveDateTime> {
    // A column that was widened from a date still has dates in the log.
    let Some((date, time)) = text.split_once([' ', 'T']) else {
        return Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN));
    };
    let (time, zone) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let local = date.parse::<NaiveDate>().ok()?.and_time(time.parse().ok()?);
    match zone {
        "" | "Z" => Some(local),
        offset => local.checked_sub_offset(offset.parse().ok()?),
    }
}

/// Spells a value so that [`parse`] and other engines read it back, if that can be done.
pub fn format(value: &Value, ty: &Type) -> Option<String> {
    Some(match (value, ty) {
        (Value::Boolean(value), _) => value.to_string(),
        (Value::Int(days), Type::Date) => NaiveDate::from_epoch_days((*days).try_into().ok()?)?.to_string(),
        (Value::Int(micros), Type::Timestamp { zoned, .. }) => {
            let pattern = if *zoned { "%Y-%m-%dT%H:%M:%S%.6fZ" } else { "%Y-%m-%d %H:%M:%S%.6f" };
            DateTime::from_timestamp_micros(*micros)?.format(pattern).to_string()
        }
        (Value::Int(number), _) => number.to_string(),
        (Value::Float(f64::INFINITY), _) => "Infinity".into(),
        (Value::Float(f64::NEG_INFINITY), _) => "-Infinity".into(),
        (Value::Float(number), Type::Float) => format!("{:?}", *number as f32),
        (Value::Float(number), _) => format!("{number:?}"),
        (Value::Decimal(digits), Type::Decimal { scale, .. }) => format_decimal(*digits, usize::from(*scale)),
        (Value::String(text), _) => text.clone(),
        (Value::Binary(bytes), _) => String::from_utf8(bytes.clone()).ok()?,
        _ => return None,
    })
}

fn format_decimal(digits: i128, scale: usize) -> String {
    let padded = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = padded.split_at(padded.len() - scale);
    [if digits < 0 { "-" } else { "" }, whole, if scale > 0 { "." } else { "" }, fraction].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn timestamps_are_read_in_every_spelling() {
        let spellings = ["1970-01-02 00:00:00", "1970-01-02T00:00:00.000000Z", "1970-01-01T16:00:00.000-08:00"];
        for text in spellings.into_iter().chain(["1970-01-02T05:30:00+05:30", "1970-01-02"]) {
            assert_eq!(parse(text, &Type::TIMESTAMP), Some(Value::Int(86_400_000_000)), "{text}");
        }
        assert_eq!(parse("9999-12-31 23:59:59.999999", &Type::TIMESTAMP), Some(Value::Int(253_402_300_799_999_999)));
    }

    #[test]
    fn decimals_are_read_digit_for_digit() {
        assert_eq!(parse_decimal("12345678901234567890123456.78", 2), Some((1234567890123456789012345678, true)));
        assert_eq!(parse_decimal("1.2E+3", 1), Some((12000, true)));
        assert_eq!(parse_decimal("0E-18", 18), Some((0, true)));
        assert_eq!(parse_decimal("-1.239", 2), Some((-123, false)));
        assert_eq!(parse_decimal("1e40", 0), None);
    }

    fn typed_value() -> impl Strategy<Value = (Value, Type)> {
        let micros = -4_000_000_000_000_000_000..4_000_000_000_000_000_000_i64;
        let digits = 1 - 10_i128.pow(38)..10_i128.pow(38);
        prop_oneof![
            any::<i64>().prop_map(|number| (Value::Int(number), Type::Long)),
            proptest::num::f32::ANY.prop_map(|number| (Value::Float(number.into()), Type::Float)),
            proptest::num::f64::ANY.prop_map(|number| (Value::Float(number), Type::Double)),
            (digits, 0..=38_u8)
                .prop_map(|(digits, scale)| (Value::Decimal(digits), Type::Decimal { precision: 38, scale })),
            (-50_000_000..50_000_000_i64).prop_map(|days| (Value::Int(days), Type::Date)),
            micros.clone().prop_map(|micros| (Value::Int(micros), Type::TIMESTAMP)),
            micros.prop_map(|micros| (Value::Int(micros), Type::TIMESTAMP_NTZ)),
        ]
    }

    proptest! {
        #[test]
        fn what_is_written_is_read_back((value, ty) in typed_value()) {
            prop_assert_eq!(parse(&format(&value, &ty).unwrap(), &ty), Some(value));
        }

        #[test]
        fn whatever_is_read_means_the_same_when_written_again(text in "[-+0-9eE.:TZ é]{0,30}", (_, ty) in typed_value()) {
            if let Some(value) = parse(&text, &ty) {
                prop_assert_eq!(parse(&format(&value, &ty).unwrap(), &ty), Some(value));
            }
        }
    }
}
