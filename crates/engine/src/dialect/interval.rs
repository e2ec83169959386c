//! Arithmetic on dates, timestamps and intervals.

use std::sync::Arc;

use anylake_table::invalid;
use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::compute::{cast, try_binary};
use arrow::datatypes::{
    DataType, Float64Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use arrow::error::ArrowError;
use chrono::{Datelike, NaiveDateTime};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use itertools::izip;

use super::kernel::{Body, Call, kernel};
use super::time::wall_clocks;
use super::{Dialect, type_name};
use crate::Result;

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const NANOS_PER_DAY: i128 = 86_400_000_000_000;

pub(super) const KERNELS: &[(&str, Body)] =
    &[("scale_interval", scale), ("timestampdiff", units_between), ("to_interval", to_interval)];

impl Dialect<'_> {
    /// Each operand comes with its plain type.
    pub(super) fn time_arithmetic(
        &self,
        left: (Expr, DataType),
        op: Operator,
        right: (Expr, DataType),
    ) -> Result<Expr> {
        use DataType::{Date32, Duration, Int32, Interval, Null, Timestamp, Utf8View};
        use Operator::{Divide, Minus, Multiply, Plus};
        let is_whole_days = matches!(right.0.as_literal(), Some(ScalarValue::IntervalMonthDayNano(Some(span))) if span.nanoseconds == 0);
        let start = match (&left.1, op, &right.1) {
            (Null, _, ty) | (ty, _, Null) => return self.null(ty),
            (Date32, Plus | Minus, days) if days.is_integer() => {
                let name = if op == Plus { "date_add" } else { "date_sub" };
                return self.call(name, vec![left.0, self.cast(right.0, &Int32)?]);
            }
            (Interval(_) | Duration(_), Multiply | Divide, factor) if factor.is_numeric() => {
                return Ok(scaled(self.cast(left.0, &INTERVAL)?, self.arithmetic(lit(1.0), op, right.0)?));
            }
            (Interval(_) | Duration(_), Plus | Minus, Interval(_) | Duration(_)) => {
                let total = binary_expr(self.cast(left.0, &INTERVAL)?, op, self.cast(right.0, &INTERVAL)?);
                return Ok(scaled(total, lit(1.0)));
            }
            (number, Plus, Date32) | (number, Multiply, Interval(_)) if number.is_numeric() => {
                return self.time_arithmetic(right, op, left);
            }
            (Interval(_), Plus, Date32 | Timestamp(..) | Utf8View) => return self.time_arithmetic(right, op, left),
            (Date32, Plus | Minus, Interval(_)) if is_whole_days => Date32,
            (Date32 | Utf8View, Plus | Minus, Interval(_) | Duration(_)) => self.timestamp_type(),
            (ty, Plus | Minus, Interval(_) | Duration(_)) if ty.is_temporal() => ty.clone(),
            (Date32 | Timestamp(..) | Utf8View, Minus, Date32 | Timestamp(..) | Utf8View) => {
                // The difference is that between the readings of a clock.
                let clock = Timestamp(TimeUnit::Microsecond, None);
                let between = binary_expr(self.cast(left.0, &clock)?, op, self.cast(right.0, &clock)?);
                return Ok(kernel("to_interval", vec![between], INTERVAL));
            }
            (left, _, right) => invalid!("{op} does not apply to {} and {}", type_name(left), type_name(right)),
        };
        Ok(binary_expr(self.cast(left.0, &start)?, op, self.cast(right.0, &INTERVAL)?))
    }

    /// `timestampdiff(unit, start, end)`
    pub(super) fn whole_units_between(self, arguments: Vec<Expr>) -> Result<Expr> {
        let clock = DataType::Timestamp(TimeUnit::Microsecond, None);
        Ok(kernel("timestampdiff", self.cast_all(arguments, &[INTERVAL, clock.clone(), clock])?, DataType::Int64))
    }
}

/// Arrow compares intervals field by field, so every one is kept as whole days and less than a day besides.
pub fn normal(months: i32, nanos: i128) -> Result<IntervalMonthDayNano, ArrowError> {
    let days =
        i32::try_from(nanos / NANOS_PER_DAY).map_err(|_| ArrowError::ComputeError("an interval overflows".into()))?;
    Ok(IntervalMonthDayNano::new(months, days, (nanos % NANOS_PER_DAY) as i64))
}

/// The length of an interval, apart from its months.
pub fn nanos(span: IntervalMonthDayNano) -> i128 {
    i128::from(span.days) * NANOS_PER_DAY + i128::from(span.nanoseconds)
}

fn whole_units(unit: IntervalMonthDayNano, start: NaiveDateTime, end: NaiveDateTime) -> Option<i64> {
    if unit.months == 0 {
        return (i128::from((end - start).num_microseconds()?) * 1000).checked_div(nanos(unit))?.try_into().ok();
    }
    let months = (end.year() - start.year()) * 12 + end.month() as i32 - start.month() as i32;
    let is_short = (end.day(), end.time()).cmp(&(start.day(), start.time())) == 0.cmp(&months);
    Some(((months - if is_short { months.signum() } else { 0 }) / unit.months).into())
}

fn scaled(span: Expr, factor: Expr) -> Expr {
    kernel("scale_interval", vec![span, factor], INTERVAL)
}

fn to_interval(call: &Call) -> Result<ArrayRef> {
    let micros = cast(&call.array(0)?, &DataType::Int64)?;
    let micros = micros.as_primitive::<Int64Type>();
    Ok(Arc::new(micros.try_unary::<_, IntervalMonthDayNanoType, _>(|micros| normal(0, i128::from(micros) * 1000))?))
}

fn units_between(call: &Call) -> Result<ArrayRef> {
    let (starts, ends) = (wall_clocks(&call.array(1)?, call.zone)?, wall_clocks(&call.array(2)?, call.zone)?);
    let units = call.array(0)?;
    let rows = izip!(units.as_primitive::<IntervalMonthDayNanoType>(), starts, ends);
    Ok(Arc::new(rows.map(|(unit, start, end)| whole_units(unit?, start?, end?)).collect::<Int64Array>()))
}

fn scale(call: &Call) -> Result<ArrayRef> {
    let (spans, factors) = (call.array(0)?, call.array(1)?);
    let (spans, factors) = (spans.as_primitive::<IntervalMonthDayNanoType>(), factors.as_primitive::<Float64Type>());
    Ok(Arc::new(try_binary::<_, _, _, IntervalMonthDayNanoType>(spans, factors, |span, factor| {
        let micros = ((nanos(span) / 1000) as f64 * factor).round() as i128;
        normal((f64::from(span.months) * factor).round() as i32, micros.saturating_mul(1000))
    })?))
}
