//! Printing results to standard output, a batch at a time.

mod ipc;
mod json;
mod table;
mod text;

use std::io::{self, BufWriter, Stdout};

use anylake::Rows;
use anylake::datafusion::arrow::array::RecordBatch;
use anylake::datafusion::arrow::datatypes::Schema;
use anylake::datafusion::arrow::error::ArrowError;
use clap::ValueEnum;
use futures::TryStreamExt;

pub use self::text::escape_controls;
use crate::failure::Failure;

type Output = BufWriter<Stdout>;
type Printed<T = ()> = Result<T, ArrowError>;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    /// For people. A long result shows its first and last rows
    Table,
    /// With a header row. Null is nothing, and the empty string is ""
    Csv,
    /// One array of objects for each statement
    Json,
    /// One object on each line
    Ndjson,
    /// A table in GitHub's Markdown
    Markdown,
    /// One Arrow IPC stream for each statement
    Arrow,
}

/// Prints one result. What it writes for a batch has left the process when `print` returns.
trait Printer {
    fn print(&mut self, batch: &RecordBatch) -> Printed;

    fn finish(&mut self) -> Printed {
        Ok(())
    }
}

impl Format {
    fn printer(self, schema: &Schema) -> Printed<Box<dyn Printer>> {
        let output = BufWriter::with_capacity(64 << 10, io::stdout());
        Ok(match self {
            Self::Table => Box::new(table::Table::new(output, schema)),
            Self::Csv => Box::new(text::Lines::csv(output, schema)?),
            Self::Markdown => Box::new(text::Lines::markdown(output, schema)?),
            Self::Json => Box::new(json::array(output)),
            Self::Ndjson => Box::new(json::lines(output)),
            Self::Arrow => Box::new(ipc::Ipc::new(output, schema)?),
        })
    }
}

/// Prints a statement's result, and gives its number of rows. A statement without columns prints nothing.
pub async fn print(mut rows: Rows, format: Format) -> Result<Option<usize>, Failure> {
    let schema = rows.schema();
    if schema.fields().is_empty() {
        while rows.try_next().await?.is_some() {}
        return Ok(None);
    }
    // Not even a header is printed for a statement that fails before its first row.
    let mut next = rows.try_next().await?;
    let (mut printer, mut count) = (format.printer(&schema)?, 0);
    while let Some(batch) = next {
        printer.print(&batch)?;
        count += batch.num_rows();
        // A result that is always ready would otherwise leave no moment in which to notice Ctrl-C.
        tokio::task::yield_now().await;
        next = rows.try_next().await?;
    }
    printer.finish()?;
    Ok(Some(count))
}
