//! Writing and reading times by a pattern such as `yyyy-MM-dd HH:mm`.

use std::fmt::Write;
use std::sync::Arc;

use anylake_table::{invalid, unsupported};
use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::DataType;
use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{NaiveTime, TimeZone};
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::Dialect;
use super::cast::Caster;
use super::kernel::{Body, Call, kernel};
use super::time::{self, Moment};
use crate::Result;

pub(super) const KERNELS: &[(&str, Body)] =
    &[("date_format", format_all), ("parse_time", parse_all_or_fail), ("try_parse_time", parse_all)];

impl Dialect<'_> {
    /// `date_format(time, pattern)`
    pub(super) fn format_time(self, arguments: Vec<Expr>) -> Result<Expr> {
        let arguments = self.cast_all(arguments, &[self.timestamp_type(), DataType::Utf8])?;
        Ok(kernel("date_format", arguments, DataType::Utf8))
    }

    /// `to_timestamp(text, pattern)`, with a result of any date or timestamp type.
    pub(super) fn parse_time(self, arguments: Vec<Expr>, to: DataType, is_try: bool) -> Result<Expr> {
        let arguments = self.cast_all(arguments, &[DataType::Utf8, DataType::Utf8])?;
        Ok(kernel(if is_try { "try_parse_time" } else { "parse_time" }, arguments, to))
    }

    pub(super) fn cast_all(&self, values: Vec<Expr>, types: &[DataType]) -> Result<Vec<Expr>> {
        values.into_iter().zip(types).map(|(value, ty)| self.cast(value, ty)).collect()
    }
}

fn parse_all(call: &Call) -> Result<ArrayRef> {
    let texts = call.array(0)?;
    let moments = each_with_pattern(call, texts.as_string::<i32>(), parse)?;
    time::from_moments(moments.into_iter(), call.returns, call.zone)
}

/// What the pattern leaves out is that of the start of 1970.
fn parse(text: &str, pattern: &[Item]) -> Option<Moment> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, pattern.iter()).ok()?;
    // Setting a field that has another value already fails, and changes nothing.
    if parsed.year_mod_100().is_none() {
        let _ = parsed.set_year(1970);
    }
    if parsed.ordinal().is_none() {
        let _ = (parsed.set_month(1), parsed.set_day(1));
    }
    let _ = (parsed.set_ampm(false), parsed.set_hour12(12), parsed.set_minute(0));
    let time = parsed.to_naive_time().ok().unwrap_or(NaiveTime::MIN);
    let zone = parsed.to_fixed_offset().ok().and_then(|offset| offset.to_string().parse().ok());
    Some((parsed.to_naive_date().ok()?.and_time(time), zone))
}

/// Applies `work` to each value and the pattern of its row, which is the call's second argument.
fn each_with_pattern<T, U>(
    call: &Call,
    values: impl IntoIterator<Item = Option<T>>,
    work: impl Fn(T, &[Item]) -> Option<U>,
) -> Result<Vec<Option<U>>> {
    let (patterns, mut results) = (call.array(1)?, Vec::new());
    for (pattern, rows) in &patterns.as_string::<i32>().iter().zip(values).chunk_by(|(pattern, _)| *pattern) {
        let translated = pattern.map(translate).transpose()?;
        let items = translated.as_deref().map(|pattern| StrftimeItems::new(pattern).collect_vec());
        results.extend(rows.map(|(_, value)| work(value?, items.as_ref()?)));
    }
    Ok(results)
}

/// From Java's letters to those of `strftime`.
fn translate(pattern: &str) -> Result<String> {
    let (mut translated, mut is_quoted) = (String::new(), false);
    for (count, letter) in pattern.chars().dedup_with_count() {
        let field = match (letter, count) {
            ('\'', _) => {
                is_quoted ^= count % 2 == 1;
                &"'".repeat(count / 2)
            }
            ('%', _) => &"%%".repeat(count),
            _ if is_quoted || !letter.is_ascii_alphabetic() => &letter.to_string().repeat(count),
            ('y', 2) => "%y",
            ('y', _) => "%Y",
            ('Q' | 'q', 1) => "%q",
            ('M' | 'L', 1..=4) => ["%-m", "%m", "%b", "%B"][count - 1],
            ('d', 1 | 2) => ["%-d", "%d"][count - 1],
            ('D', 1 | 3) => ["%-j", "%j"][count / 2],
            ('E', 1..=4) => ["%a", "%A"][count / 4],
            ('a', 1) => "%p",
            ('H', 1 | 2) => ["%-H", "%H"][count - 1],
            ('h', 1 | 2) => ["%-I", "%I"][count - 1],
            ('m', 1 | 2) => ["%-M", "%M"][count - 1],
            ('s', 1 | 2) => ["%-S", "%S"][count - 1],
            ('S', 3 | 6 | 9) => ["%3f", "%6f", "%9f"][count / 3 - 1],
            ('Z', 1..=3) | ('x', 2) => "%z",
            ('x', 3) => "%:z",
            _ => {
                unsupported!("'{}' in the time pattern '{pattern}' is not supported", letter.to_string().repeat(count))
            }
        };
        translated.push_str(field);
    }
    Ok(translated)
}

fn format_all(call: &Call) -> Result<ArrayRef> {
    let instants = time::wall_clocks(&call.array(0)?, "+00:00".parse()?)?;
    let texts = each_with_pattern(call, instants, |instant, pattern| {
        let mut text = String::new();
        write!(text, "{}", call.zone.from_utc_datetime(&instant).format_with_items(pattern.iter())).ok()?;
        Some(text)
    });
    Ok(Arc::new(StringArray::from(texts?)))
}

fn parse_all_or_fail(call: &Call) -> Result<ArrayRef> {
    let parsed = parse_all(call)?;
    match (Caster { zone: call.zone, is_try: false }).check(&call.array(0)?, Arc::clone(&parsed)) {
        Err(error) if call.array(1)?.null_count() == 0 => {
            invalid!(
                "a value does not match its pattern: {}",
                error.to_string().replace("try_cast", "try_to_timestamp")
            )
        }
        _ => Ok(parsed),
    }
}
