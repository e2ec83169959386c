//! `date_trunc`, by the clock of the session's zone.

use std::sync::Arc;

use anylake_table::{invalid, reshape};
use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeZone, Weekday};
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::kernel::{Body, Call, kernel};
use super::{Dialect, time};
use crate::Result;

pub(super) const KERNELS: &[(&str, Body)] = &[("date_trunc", truncate_all)];

impl Dialect<'_> {
    /// `date_trunc(unit, time)`
    pub(super) fn truncate_time(self, arguments: Vec<Expr>) -> Result<Expr> {
        let arguments = self.cast_all(arguments, &[DataType::Utf8View, self.timestamp_type()])?;
        Ok(kernel("date_trunc", arguments, self.timestamp_type()))
    }
}

#[derive(Clone, Copy)]
enum Unit {
    /// Less than a day, in microseconds.
    Clock(i64),
    /// Finds the first day of the unit that a day is in.
    Calendar(fn(NaiveDate) -> Option<NaiveDate>),
}

impl Unit {
    fn named(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().as_str() {
            "year" | "yyyy" | "yy" => Self::Calendar(|day| day.with_ordinal(1)),
            "quarter" => Self::Calendar(|day| day.with_day(1)?.with_month0(day.month0() / 3 * 3)),
            "month" | "mon" | "mm" => Self::Calendar(|day| day.with_day(1)),
            "week" => Self::Calendar(|day| day.week(Weekday::Mon).checked_first_day()),
            "day" | "dd" => Self::Calendar(Some),
            "hour" => Self::Clock(3_600_000_000),
            "minute" => Self::Clock(60_000_000),
            "second" => Self::Clock(1_000_000),
            "millisecond" => Self::Clock(1_000),
            "microsecond" => Self::Clock(1),
            _ => invalid!(
                "date_trunc has no unit '{name}'; it has year, quarter, month, week, day, hour, minute, second, \
                 millisecond and microsecond"
            ),
        })
    }

    /// Both the instant and the start of its unit are in microseconds since 1970.
    fn start(self, instant: i64, zone: Tz) -> Option<i64> {
        let clock = zone.from_utc_datetime(&DateTime::from_timestamp_micros(instant)?.naive_utc()).naive_local();
        match self {
            // Going back from the instant keeps apart the two hours that a clock shows alike.
            Self::Clock(length) => Some(instant - (clock.time() - NaiveTime::MIN).num_microseconds()? % length),
            Self::Calendar(first_day) => {
                Some(time::instant(first_day(clock.date())?.into(), zone)?.and_utc().timestamp_micros())
            }
        }
    }
}

fn truncate_all(call: &Call) -> Result<ArrayRef> {
    let (units, instants) = (call.array(0)?, call.array(1)?);
    let rows = units.as_string_view().iter().zip(instants.as_primitive::<TimestampMicrosecondType>());
    let mut starts = Int64Array::builder(instants.len());
    for (unit, rows) in &rows.chunk_by(|(unit, _)| *unit) {
        let unit = unit.map(Unit::named).transpose()?;
        for (_, instant) in rows {
            let start = |(unit, instant): (Unit, i64)| -> Result<i64> {
                unit.start(instant, call.zone).map_or_else(|| invalid!("the timestamp {instant} is out of range"), Ok)
            };
            starts.append_option(unit.zip(instant).map(start).transpose()?);
        }
    }
    Ok(reshape(&(Arc::new(starts.finish()) as ArrayRef), call.returns)?)
}
