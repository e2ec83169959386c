//! The bounds and null counts that manifests hold, and how far they can be believed.

use anylake_table::{ColumnStats, FileFormat, TimeUnit, Type};

use crate::binary_row::BinaryRow;
use crate::records::Cell;
use crate::schema::Column;

/// The statistics of some columns. Which ones, only their holder knows.
#[derive(Debug, Default)]
pub(crate) struct Stats {
    lower: Vec<u8>,
    upper: Vec<u8>,
    nulls: Vec<Option<u64>>,
}

impl Stats {
    pub fn parse(record: Cell<'_>) -> Self {
        let bytes = |name| record.get(name).bytes().unwrap_or_default().to_vec();
        let nulls = record.get("_NULL_COUNTS").list().unwrap_or_default();
        Self {
            lower: bytes("_MIN_VALUES"),
            upper: bytes("_MAX_VALUES"),
            nulls: nulls.into_iter().map(Cell::count).collect(),
        }
    }

    /// Those of `column`, the one at `index` among `count`. Statistics of any other number of columns say nothing.
    pub fn get(&self, index: usize, count: usize, column: &Column, format: FileFormat) -> ColumnStats {
        let bound = |row| {
            let row = BinaryRow::new(row).filter(|row| row.fields == count && has_true_bounds(column, format))?;
            row.get(index, column)?
        };
        let nulls = self.nulls.get(index).filter(|_| self.nulls.len() == count).copied().flatten();
        ColumnStats { lower: bound(&self.lower), upper: bound(&self.upper), nulls, ..ColumnStats::default() }
    }
}

/// Whether what a writer notes of a column's values is what a reader finds in the file.
pub(crate) fn has_true_bounds(column: &Column, format: FileFormat) -> bool {
    match column.ty {
        // Python writers know only microseconds.
        Type::Timestamp { unit: TimeUnit::Nanos, .. } => false,
        // An ORC writer may move timestamps by its own time zone, and pads `CHAR`.
        Type::Timestamp { .. } => format != FileFormat::Orc,
        Type::String => format != FileFormat::Orc || !column.width.is_padded,
        _ => true,
    }
}
