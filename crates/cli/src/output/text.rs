//! Values as text, and the formats that give each row a line: CSV and Markdown.

use std::borrow::Cow;
use std::io::Write;

use anylake::datafusion::arrow::array::RecordBatch;
use anylake::datafusion::arrow::buffer::NullBuffer;
use anylake::datafusion::arrow::datatypes::Schema;
use anylake::datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};

use super::{Output, Printed, Printer};

pub(super) const NULL: &str = "NULL";
const OPTIONS: FormatOptions = FormatOptions::new().with_null(NULL);

/// The values of a batch as text.
struct Cells<'a> {
    columns: Vec<(ArrayFormatter<'a>, Option<NullBuffer>)>,
    text: String,
}

impl<'a> Cells<'a> {
    pub fn new(batch: &'a RecordBatch) -> Printed<Self> {
        let columns = batch
            .columns()
            .iter()
            .map(|column| Ok((ArrayFormatter::try_new(column, &OPTIONS)?, column.logical_nulls())));
        Ok(Self { columns: columns.collect::<Printed<_>>()?, text: String::new() })
    }

    /// `None` for a null.
    pub fn get(&mut self, row: usize, column: usize) -> Printed<Option<&str>> {
        let (formatter, nulls) = &self.columns[column];
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        self.text.clear();
        formatter.value(row).write(&mut self.text)?;
        Ok(Some(&self.text))
    }
}

/// Spells out the characters that a terminal would obey, other than those in `kept`.
pub fn escape_controls(text: &str, kept: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() || reorders_text) && !kept.contains(&c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// A header and rows, each on a line of its own.
pub(super) struct Lines {
    output: Output,
    /// What comes before, between and after the cells of a line.
    punctuation: [&'static str; 3],
    cell: fn(Option<&str>) -> Cow<'_, str>,
    /// For each column, whether what a spreadsheet would take for a formula is made text.
    guarded: Vec<bool>,
}

impl Lines {
    pub fn csv(output: Output, schema: &Schema, escapes_formulas: bool) -> Printed<Self> {
        let guarded = vec![escapes_formulas; schema.fields().len()];
        let mut lines = Self { output, punctuation: ["", ",", "\n"], cell: csv_cell, guarded };
        lines.write_header(schema.fields().iter().map(|field| field.name().as_str()))?;
        // A negative number is no formula.
        lines.guarded =
            schema.fields().iter().map(|field| escapes_formulas && !field.data_type().is_numeric()).collect();
        Ok(lines)
    }

    pub fn markdown(output: Output, schema: &Schema) -> Printed<Self> {
        let mut lines = Self { output, punctuation: ["| ", " | ", " |\n"], cell: markdown_cell, guarded: Vec::new() };
        lines.write_header(schema.fields().iter().map(|field| field.name().as_str()))?;
        let alignments =
            schema.fields().iter().map(|field| if field.data_type().is_numeric() { "---:" } else { "---" });
        lines.write_header(alignments)?;
        Ok(lines)
    }

    fn write_header<'a>(&mut self, cells: impl Iterator<Item = &'a str>) -> Printed {
        for (column, text) in cells.enumerate() {
            self.write_cell(column, Some(text))?;
        }
        self.end_line()
    }

    fn write_cell(&mut self, column: usize, text: Option<&str>) -> Printed {
        let [before, between, _] = self.punctuation;
        self.output.write_all(if column == 0 { before } else { between }.as_bytes())?;
        let cell = match text.filter(|_| self.guarded.get(column) == Some(&true)) {
            Some(formula) if formula.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
                format!("\"'{}\"", formula.replace('"', "\"\"")).into()
            }
            _ => (self.cell)(text),
        };
        Ok(self.output.write_all(cell.as_bytes())?)
    }

    fn end_line(&mut self) -> Printed {
        let [_, _, after] = self.punctuation;
        Ok(self.output.write_all(after.as_bytes())?)
    }
}

impl Printer for Lines {
    fn print(&mut self, batch: &RecordBatch) -> Printed {
        let mut cells = Cells::new(batch)?;
        for row in 0..batch.num_rows() {
            for column in 0..batch.num_columns() {
                self.write_cell(column, cells.get(row, column)?)?;
            }
            self.end_line()?;
        }
        Ok(self.output.flush()?)
    }

    fn finish(&mut self) -> Printed {
        Ok(self.output.flush()?)
    }
}

fn csv_cell(text: Option<&str>) -> Cow<'_, str> {
    match text {
        Some(text) if text.is_empty() || text.bytes().any(|byte| b",\"\n\r".contains(&byte)) => {
            format!("\"{}\"", text.replace('"', "\"\"")).into()
        }
        plain => plain.unwrap_or_default().into(),
    }
}

fn markdown_cell(text: Option<&str>) -> Cow<'_, str> {
    let text = text.unwrap_or(NULL).replace('\\', "\\\\").replace('|', "\\|").replace('\n', "<br>");
    escape_controls(&text, &[]).into()
}
