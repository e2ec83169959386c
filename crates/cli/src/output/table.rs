//! The format for people: a ruled table with the first and last rows of the result.

use std::collections::VecDeque;
use std::io::{IsTerminal, Write};

use anylake::datafusion::arrow::array::RecordBatch;
use anylake::datafusion::arrow::datatypes::{Fields, Schema};
use comfy_table::presets::UTF8_FULL_CONDENSED;
use comfy_table::{CellAlignment, ContentArrangement, TableComponent};

use super::text::{Cells, NULL, escape_controls};
use super::{Output, Printed, Printer};

/// How many rows are shown from each end of a long result.
const ROWS_AT_EACH_END_ON_TERMINAL: usize = 50;
const ROWS_AT_EACH_END: usize = 500;
/// How many characters of a value are shown.
const LONGEST_VALUE: usize = 2000;
/// The columns of `EXPLAIN` and `SHOW CREATE TABLE`, whose values are documents: whole, and with their line breaks.
const DOCUMENTS: [&str; 2] = ["plan", "createtab_stmt"];

pub(super) struct Table {
    output: Output,
    fields: Fields,
    rows_at_each_end: usize,
    first: Vec<Vec<String>>,
    last: VecDeque<Vec<String>>,
    count: usize,
}

impl Table {
    pub fn new(output: Output, schema: &Schema) -> Self {
        let rows_at_each_end =
            if output.get_ref().is_terminal() { ROWS_AT_EACH_END_ON_TERMINAL } else { ROWS_AT_EACH_END };
        Self {
            output,
            fields: schema.fields().clone(),
            rows_at_each_end,
            first: Vec::new(),
            last: VecDeque::new(),
            count: 0,
        }
    }

    fn row(&self, cells: &mut Cells, row: usize) -> Printed<Vec<String>> {
        let fields = self.fields.iter().enumerate();
        fields.map(|(column, field)| Ok(shown(cells.get(row, column)?.unwrap_or(NULL), field.name()))).collect()
    }

    fn frame(&self) -> comfy_table::Table {
        let mut table = comfy_table::Table::new();
        table.load_preset(UTF8_FULL_CONDENSED).set_style(TableComponent::VerticalLines, '│');
        table.set_content_arrangement(ContentArrangement::Dynamic);
        table.set_header(self.fields.iter().map(|field| escape_controls(field.name(), &[])));
        for (column, _) in table.column_iter_mut().zip(&self.fields).filter(|(_, field)| field.data_type().is_numeric())
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table
    }
}

impl Printer for Table {
    fn print(&mut self, batch: &RecordBatch) -> Printed {
        let (mut cells, rows) = (Cells::new(batch)?, batch.num_rows());
        let for_first = rows.min(self.rows_at_each_end - self.first.len());
        for row in 0..for_first {
            self.first.push(self.row(&mut cells, row)?);
        }
        for row in for_first.max(rows.saturating_sub(self.rows_at_each_end))..rows {
            self.last.push_back(self.row(&mut cells, row)?);
        }
        self.last.drain(..self.last.len().saturating_sub(self.rows_at_each_end));
        self.count += rows;
        Ok(())
    }

    fn finish(&mut self) -> Printed {
        let (mut table, shown) = (self.frame(), self.first.len() + self.last.len());
        table.add_rows(&self.first);
        if shown < self.count {
            table.add_row(vec!["…"; self.fields.len()]);
        }
        table.add_rows(&self.last);
        writeln!(self.output, "{table}")?;
        if shown < self.count {
            writeln!(self.output, "{shown} of {} rows shown; every other --format prints them all", self.count)?;
        }
        Ok(self.output.flush()?)
    }
}

fn shown(value: &str, column: &str) -> String {
    match value.char_indices().nth(LONGEST_VALUE) {
        _ if DOCUMENTS.contains(&column) => escape_controls(value.trim_end(), &['\n']),
        Some((end, _)) => escape_controls(&value[..end], &[]) + "…",
        None => escape_controls(value, &[]),
    }
}
