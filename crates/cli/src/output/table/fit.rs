//! Making columns fit a window, and text fit a column. Widths are in cells of a terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// How wide a column would like to be, and must be.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub whole: usize,
    pub least: usize,
}

/// The width of a row with these columns, with its rules and margins.
pub(super) fn line_width(columns: impl Iterator<Item = usize>) -> usize {
    columns.map(|width| width + 3).sum::<usize>() + 1
}

/// The columns to show, by position, with their widths. The widest are squeezed first. If that is not enough, those
/// in the middle give way to a gap, which is `None`.
pub(super) fn share(needs: &[Need], available: usize) -> Vec<(Option<usize>, usize)> {
    let layout = |count: usize, cap: usize| {
        let column = |position: usize| (Some(position), cap.clamp(needs[position].least, needs[position].whole));
        let (left, right) = (0..count.div_ceil(2), needs.len() - count / 2..needs.len());
        left.map(column).chain((count < needs.len()).then_some((None, 1))).chain(right.map(column)).collect::<Vec<_>>()
    };
    let width = |layout: &[(Option<usize>, usize)]| line_width(layout.iter().map(|(_, width)| *width));
    let Some(count) = (1..=needs.len()).rev().find(|count| width(&layout(*count, 0)) <= available) else {
        return vec![(Some(0), available.saturating_sub(line_width([0].into_iter())).max(1))];
    };
    let widest = needs.iter().map(|need| need.whole).max().unwrap_or(0).min(available);
    let mut layouts = (0..=widest).rev().map(|cap| layout(count, cap));
    layouts.find(|layout| width(layout) <= available).unwrap_or_default()
}

/// `text` on at most `most` lines. The last ends with an ellipsis if there was more.
pub(super) fn lines(text: &str, width: usize, most: usize) -> Vec<String> {
    let wrapped = wrap(text, width);
    let mut lines: Vec<_> = wrapped.iter().take(most).map(|line| line.to_string()).collect();
    if wrapped.len() > most {
        let rest = wrapped[most - 1..].concat();
        lines[most - 1] = format!("{}…", &rest[..fitting(&rest, width.saturating_sub(1))]);
    }
    lines
}

/// Breaks `text` at its line breaks, and after a space or else anywhere where it is too wide. There is always a line.
pub(super) fn wrap(text: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    for mut rest in text.split('\n') {
        while rest.width() > width {
            let end = fitting(rest, width).max(rest.ceil_char_boundary(1));
            let end = rest[..end].rfind(' ').map(|space| space + 1).filter(|after| after * 2 > end).unwrap_or(end);
            lines.push(&rest[..end]);
            rest = &rest[end..];
        }
        lines.push(rest);
    }
    lines
}

/// How many bytes of `text` fit.
fn fitting(text: &str, width: usize) -> usize {
    let mut used = 0;
    let mut too_far = text.char_indices().skip_while(|(_, c)| {
        used += c.width().unwrap_or(0);
        used <= width
    });
    too_far.next().map_or(text.len(), |(index, _)| index)
}

pub(super) fn pad(text: &str, width: usize, to_the_right: bool) -> String {
    let spaces = " ".repeat(width.saturating_sub(text.width()));
    if to_the_right { spaces + text } else { format!("{text}{spaces}") }
}
