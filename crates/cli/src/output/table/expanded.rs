//! Each value on a line of its own, beside its column's name.

use unicode_width::UnicodeWidthStr;

use super::super::text::NULL;
use super::{Excerpt, fit};
use crate::style::Ink;

impl Excerpt {
    pub(super) fn expanded(&self) -> String {
        let widest_name = self.columns.iter().map(|column| column.name.width()).max().unwrap_or(0);
        let name_width = widest_name.min(self.width / 3).max(1);
        let value_width = self.width.saturating_sub(name_width + " │ ".width());
        let (mut text, bar) = (String::new(), self.style.paint(Ink::Dim, "│"));
        for (number, cells) in &self.rows {
            text += &(self.style.paint(Ink::Dim, format!("── row {} ──", number + 1)) + "\n");
            for (column, cell) in self.columns.iter().zip(cells) {
                let (value, ink) = cell.as_deref().map_or((NULL, Ink::Dim), |value| (value, Ink::Plain));
                let (names, values) = (fit::wrap(&column.name, name_width), fit::wrap(value, value_width));
                for line in 0..names.len().max(values.len()) {
                    let [name, value] = [&names, &values].map(|lines| lines.get(line).copied().unwrap_or_default());
                    let name = self.style.paint(Ink::Bold, fit::pad(name, name_width, false));
                    text += &format!("{name} {bar} {}\n", self.style.paint(ink, value));
                }
            }
        }
        text
    }
}
