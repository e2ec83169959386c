//! Tables with a primary key, whose files hold records that are merged into one row for each key.
//!
//! When a query is planned, `arrange.rs` divides the keys of a bucket among its biggest files. When one of those is
//! read, `rows.rs` holds the other files' records of its keys in memory, and `engines.rs` folds each key's records.

mod arrange;
mod engines;
mod rows;
mod rules;

use anylake_table::{Field, FieldId, Type};

pub(crate) use arrange::{SortedFile, arrange};
pub(crate) use rows::KeyedMerge;
pub(crate) use rules::Rules;

const SEQUENCE_NUMBER: FieldId = FieldId(i32::MAX - 1);
const VALUE_KIND: FieldId = FieldId(i32::MAX - 2);

/// The columns that say when a record was written, and whether it adds or retracts.
pub(crate) fn system_fields() -> [Field; 2] {
    [
        Field::new("_SEQUENCE_NUMBER", Type::Long).with_id(SEQUENCE_NUMBER),
        Field::new("_VALUE_KIND", Type::Byte).with_id(VALUE_KIND),
    ]
}
