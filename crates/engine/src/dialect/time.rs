//! Dates, instants and wall-clock times, and the ways between them.

use std::sync::Arc;

use anylake_table::{invalid, reshape};
use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type, TimeUnit};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone};

use super::cast::Caster;
use crate::Result;

/// A reading of a clock, and that clock's zone if it is not the session's.
pub type Moment = (NaiveDateTime, Option<Tz>);

const SECONDS: DataType = DataType::Decimal128(25, 6);

/// `yyyy[-m[-d[ h[:m[:s[.f]]][zone]]]]`, with a space or a `T` before the time.
pub fn parse(text: &str) -> Option<Moment> {
    let (date, rest) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let (time, zone) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(rest.len()));
    let (time, fraction) = time.split_once('.').unwrap_or((time, ""));
    let numbers = |text: &str, separator: char, mut numbers: [u32; 3]| {
        for (index, part) in text.split(separator).enumerate().filter(|_| !text.is_empty()) {
            *numbers.get_mut(index)? = part.parse().ok()?;
        }
        Some(numbers)
    };
    let ([year, month, day], [hour, minute, second]) = (numbers(date, '-', [1; 3])?, numbers(time, ':', [0; 3])?);
    let year = i32::try_from(year).ok().filter(|_| (4..=6).contains(&date.find('-').unwrap_or(date.len())))?;
    let time = NaiveTime::from_hms_nano_opt(hour, minute, second, format!("{fraction:0<9.9}").parse().ok()?)?;
    let zone = match zone.trim() {
        "" => None,
        "Z" => Some("+00:00".parse().ok()?),
        name => Some(name.parse().ok()?),
    };
    Some((NaiveDate::from_ymd_opt(year, month, day)?.and_time(time), zone))
}

/// With as many digits after the second as it needs.
pub fn print(time: NaiveDateTime) -> String {
    let text = time.format("%Y-%m-%d %H:%M:%S%.9f").to_string();
    text.trim_end_matches('0').trim_end_matches('.').to_string()
}

/// The instant at which a clock in `zone` shows `time`: the first if it does so twice, and if it skips that time,
/// the one at which it would have.
pub fn instant(time: NaiveDateTime, zone: Tz) -> Option<NaiveDateTime> {
    let offset = match zone.offset_from_local_datetime(&time).earliest() {
        Some(offset) => offset,
        None => zone.offset_from_utc_datetime(&time.checked_sub_signed(TimeDelta::days(1))?),
    };
    time.checked_sub_offset(offset.fix())
}

/// What a clock in `zone` shows at each of some dates or timestamps.
pub fn wall_clocks(values: &ArrayRef, zone: Tz) -> Result<Vec<Option<NaiveDateTime>>> {
    let (values, unit, is_instant) = match values.data_type() {
        DataType::Timestamp(unit, label) => (Arc::clone(values), *unit, label.is_some()),
        _ => (cast(values, &DataType::Timestamp(TimeUnit::Second, None))?, TimeUnit::Second, false),
    };
    let read = |ticks: i64| {
        let nanos = ticks.rem_euclid(per_second(unit)) * (per_second(TimeUnit::Nanosecond) / per_second(unit));
        let time = DateTime::from_timestamp(ticks.div_euclid(per_second(unit)), nanos as u32)?.naive_utc();
        if is_instant { time.checked_add_offset(zone.offset_from_utc_datetime(&time).fix()) } else { Some(time) }
    };
    let checked = |ticks| read(ticks).map_or_else(|| invalid!("the timestamp {ticks} is out of range"), Ok);
    cast(&values, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .iter()
        .map(|ticks| ticks.map(checked).transpose())
        .collect()
}

/// An array of dates or timestamps, with a null for each moment that the type cannot hold.
pub fn from_moments(moments: impl Iterator<Item = Option<Moment>>, to: &DataType, zone: Tz) -> Result<ArrayRef> {
    let DataType::Timestamp(unit, label) = to else {
        let days: Int64Array = moments.map(|moment| Some(moment?.0.date().to_epoch_days().into())).collect();
        return Ok(cast(&cast(&days, &DataType::Date32)?, to)?);
    };
    let ticks = |(time, own_zone): Moment| {
        let time = if label.is_some() { instant(time, own_zone.unwrap_or(zone))? } else { time }.and_utc();
        let part = i64::from(time.timestamp_subsec_nanos()) / (per_second(TimeUnit::Nanosecond) / per_second(*unit));
        time.timestamp().checked_mul(per_second(*unit))?.checked_add(part)
    };
    Ok(reshape(&(Arc::new(moments.map(|moment| ticks(moment?)).collect::<Int64Array>()) as ArrayRef), to)?)
}

/// From one date or timestamp type to another.
pub fn convert(values: &ArrayRef, to: &DataType, zone: Tz) -> Result<ArrayRef> {
    // An instant that stays one must not pass through a clock, which may show the same time twice.
    let stays_instant =
        matches!((values.data_type(), to), (DataType::Timestamp(_, Some(_)), DataType::Timestamp(_, Some(_))));
    let zone = if stays_instant { "+00:00".parse()? } else { zone };
    let converted = from_moments(wall_clocks(values, zone)?.into_iter().map(|time| Some((time?, None))), to, zone)?;
    Caster { zone, is_try: false }.check(values, converted)
}

/// Seconds since 1970, as decimals.
pub fn to_seconds(instants: &ArrayRef) -> Result<ArrayRef> {
    let micros = reshape(&reshape(instants, &DataType::Timestamp(TimeUnit::Microsecond, None))?, &DataType::Int64)?;
    Ok(Arc::new(micros.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from).with_data_type(SECONDS)))
}

/// Seconds since 1970, rounded down.
pub fn to_whole_seconds(instants: &ArrayRef) -> Result<ArrayRef> {
    let whole = |micros: i128| micros.div_euclid(per_second(TimeUnit::Microsecond).into()) as i64;
    Ok(Arc::new(to_seconds(instants)?.as_primitive::<Decimal128Type>().unary::<_, Int64Type>(whole)))
}

pub fn from_seconds(seconds: &ArrayRef, to: &DataType, caster: Caster) -> Result<ArrayRef> {
    let exact = caster.array(seconds, &SECONDS)?;
    let micros: Int64Array = exact.as_primitive::<Decimal128Type>().unary_opt(|micros| i64::try_from(micros).ok());
    let instants = cast(&micros, &DataType::Timestamp(TimeUnit::Microsecond, None))?;
    caster.check(seconds, reshape(&instants, to)?)
}

fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}
