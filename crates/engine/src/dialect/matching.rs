//! Matching text against regular expressions.

use std::sync::Arc;

use anylake_table::invalid;
use arrow::array::{ArrayRef, AsArray, BooleanBuilder, ListBuilder, StringBuilder};
use arrow::datatypes::DataType;
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use regex::Regex;

use super::Dialect;
use super::kernel::{Body, Call, kernel};
use super::types::list_of;
use crate::Result;

pub(super) const KERNELS: &[(&str, Body)] = &[("rlike", is_match), ("split", split)];

const TEXT_AND_PATTERN: [DataType; 2] = [DataType::Utf8View, DataType::Utf8View];

impl Dialect<'_> {
    /// `text RLIKE regex`. DataFusion's own becomes a `LIKE` where it can, which changes what `.` and null give.
    pub fn rlike(self, arguments: Vec<Expr>) -> Result<Expr> {
        Ok(kernel("rlike", self.cast_all(arguments, &TEXT_AND_PATTERN)?, DataType::Boolean))
    }

    /// `split(text, regex)`
    pub(super) fn split(self, arguments: Vec<Expr>) -> Result<Expr> {
        Ok(kernel("split", self.cast_all(arguments, &TEXT_AND_PATTERN)?, list_of(DataType::Utf8)))
    }
}

fn is_match(call: &Call) -> Result<ArrayRef> {
    let mut matches = BooleanBuilder::new();
    for_each_row(call, |row| matches.append_option(row.map(|(text, pattern)| pattern.is_match(text))))?;
    Ok(Arc::new(matches.finish()))
}

fn split(call: &Call) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringBuilder::new());
    for_each_row(call, |row| {
        lists.append_option(row.map(|(text, pattern)| {
            pattern.split(text).filter(|part| !(part.is_empty() && pattern.as_str().is_empty())).map(Some)
        }));
    })?;
    Ok(Arc::new(lists.finish()))
}

/// Gives `work` the text and the pattern of each row, or nothing if either is null.
fn for_each_row(call: &Call, mut work: impl FnMut(Option<(&str, &Regex)>)) -> Result<()> {
    let (texts, patterns) = (call.array(0)?, call.array(1)?);
    let rows = texts.as_string_view().iter().zip(patterns.as_string_view());
    for (pattern, rows) in &rows.chunk_by(|(_, pattern)| *pattern) {
        let Ok(regex) = pattern.map(Regex::new).transpose() else {
            invalid!("'{}' is not a regular expression", pattern.unwrap_or_default());
        };
        rows.for_each(|(text, _)| work(text.zip(regex.as_ref())));
    }
    Ok(())
}
