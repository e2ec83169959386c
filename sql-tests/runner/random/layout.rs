//! The kinds of table that each storage mode is tried with.

use itertools::Itertools;

use super::model::{Column, Model};
use crate::mode::Mode;

pub struct Layout {
    pub name: &'static str,
    /// The one format that has such tables, if not all do.
    format: Option<&'static str>,
    pub partitioned: bool,
    /// Whether a row may be inserted again, and the greater `seq` wins.
    pub ordered: bool,
    properties: Option<&'static str>,
}

const PLAIN: Layout = Layout { name: "plain", format: None, partitioned: false, ordered: false, properties: None };

const LAYOUTS: [Layout; 5] = [
    PLAIN,
    Layout { name: "partitioned", partitioned: true, ..PLAIN },
    Layout {
        name: "change-feed",
        format: Some("delta"),
        partitioned: true,
        properties: Some("'delta.enableChangeDataFeed' = 'true'"),
        ..PLAIN
    },
    Layout { name: "keyed", format: Some("hudi"), properties: Some("'primaryKey' = 'id'"), ..PLAIN },
    Layout {
        name: "ordered",
        format: Some("hudi"),
        partitioned: true,
        ordered: true,
        properties: Some("'primaryKey' = 'id', 'orderingFields' = 'seq'"),
    },
];

impl Layout {
    pub fn all_of(mode: &Mode) -> impl Iterator<Item = &'static Self> {
        LAYOUTS.iter().filter(|layout| layout.format.is_none_or(|format| format == mode.format))
    }

    pub fn create_table(&self, mode: &Mode, table: &Model) -> String {
        format!(
            "CREATE TABLE t ({}) USING {}{} TBLPROPERTIES ({})",
            table.columns.iter().map(Column::sql).join(", "),
            mode.format,
            if self.partitioned { " PARTITIONED BY (part)" } else { "" },
            std::iter::once(mode.properties).chain(self.properties).join(", "),
        )
    }
}
