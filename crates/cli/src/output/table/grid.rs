//! Rows between rules, under their columns' names and types.

use unicode_width::UnicodeWidthStr;

use super::super::text::NULL;
use super::Excerpt;
use super::fit::{self, Need};
use crate::style::Ink;

/// Text is not squeezed below this. Columns are left out instead.
const NARROWEST: usize = 12;
/// A type is cut rather than make its column wider than this.
const WIDEST_TYPE: usize = 32;
/// In a result of up to this many rows, a value that is too wide goes on for a few lines.
const FEW_ROWS: usize = 10;
const LINES_OF_A_VALUE: usize = 4;

/// The columns that are shown, by position, with their widths. `None` is the gap where others are left out.
type Layout = [(Option<usize>, usize)];

impl Excerpt {
    /// Whether the grid would show every value whole, on one line.
    pub(super) fn fits(&self) -> bool {
        fit::line_width(self.needs().iter().map(|need| need.whole)) <= self.width
    }

    /// The grid, and how many columns it has.
    pub(super) fn grid(&self) -> (String, usize) {
        let layout = fit::share(&self.needs(), self.width);
        let mut text = self.rule(&layout, ["┌", "┬", "┐"]);
        text += &self.row(&layout, 1, |column| (self.columns[column].name.as_str(), Ink::Bold));
        text += &self.row(&layout, 1, |column| (self.columns[column].ty.as_str(), Ink::Dim));
        text += &self.rule(&layout, ["├", "┼", "┤"]);
        let (lines, mut next) = (if self.rows.len() <= FEW_ROWS { LINES_OF_A_VALUE } else { 1 }, 0);
        for (number, cells) in &self.rows {
            if *number > next {
                text += &self.row(&layout, 1, |_| ("…", Ink::Dim));
            }
            text += &self
                .row(&layout, lines, |at| cells[at].as_deref().map_or((NULL, Ink::Dim), |cell| (cell, Ink::Plain)));
            next = number + 1;
        }
        (text + &self.rule(&layout, ["└", "┴", "┘"]), layout.iter().filter(|(column, _)| column.is_some()).count())
    }

    fn needs(&self) -> Vec<Need> {
        let need = |(position, column): (usize, &super::Column)| {
            let cells = self.rows.iter().flat_map(|(_, cells)| cells[position].as_deref().unwrap_or(NULL).lines());
            let values = cells.map(str::width).max().unwrap_or(0);
            let whole = values.max(column.name.width()).max(column.ty.width().min(WIDEST_TYPE));
            // A number that is cut would be another number.
            Need { whole, least: whole.min(NARROWEST).max(if column.is_numeric { values } else { 1 }) }
        };
        self.columns.iter().enumerate().map(need).collect()
    }

    fn rule(&self, layout: &Layout, [left, between, right]: [&str; 3]) -> String {
        let spans: Vec<_> = layout.iter().map(|(_, width)| "─".repeat(width + 2)).collect();
        self.style.paint(Ink::Dim, format!("{left}{}{right}", spans.join(between))) + "\n"
    }

    fn row<'a>(&self, layout: &Layout, most_lines: usize, cell: impl Fn(usize) -> (&'a str, Ink)) -> String {
        let cut = |(position, width): &(Option<usize>, usize)| {
            let Some(position) = *position else { return (vec!["…".to_string()], Ink::Dim) };
            let ((text, ink), column) = (cell(position), &self.columns[position]);
            let lines = fit::lines(text, *width, if column.is_document { usize::MAX } else { most_lines });
            (lines.iter().map(|line| fit::pad(line, *width, column.is_numeric)).collect(), ink)
        };
        let (cells, bar): (Vec<_>, _) = (layout.iter().map(cut).collect(), self.style.paint(Ink::Dim, "│"));
        let line = |number: usize| {
            let parts = cells.iter().zip(layout).map(|((lines, ink), (_, width))| match lines.get(number) {
                Some(line) => format!(" {} {bar}", self.style.paint(*ink, line)),
                None => format!(" {} {bar}", " ".repeat(*width)),
            });
            format!("{bar}{}\n", parts.collect::<String>())
        };
        (0..cells.iter().map(|(lines, _)| lines.len()).max().unwrap_or(1)).map(line).collect()
    }
}
