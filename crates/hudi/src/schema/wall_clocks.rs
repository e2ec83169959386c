//! Timestamps without a time zone.

use anylake_table::{Field, Type};

/// The attribute of an Avro timestamp that says, when false, that it is no instant. It is Iceberg's convention.
pub(super) const ADJUST_TO_UTC: &str = "adjust-to-utc";

/// How a table stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WallClocks {
    /// As Avro's local timestamps. Only Spark gives a table these, because hudi-rs cannot open one that has any.
    Local,
    /// As timestamps with a mark. Other engines ignore it, and see the same reading in UTC.
    Marked,
}

impl WallClocks {
    pub fn used_by(avro_schema: &str) -> Self {
        if avro_schema.contains("\"local-timestamp-") { Self::Local } else { Self::Marked }
    }

    /// Gives fields the types that files have.
    pub fn store(self, fields: &mut [Field]) {
        for field in fields {
            match &mut field.ty {
                Type::Timestamp { zoned, .. } => *zoned |= self == Self::Marked,
                other => self.store(other.children_mut()),
            }
        }
    }
}

/// Puts back the marks that another engine left out of a schema, as far as the table's first one has them.
pub(crate) fn recall(fields: &mut [Field], first: &[Field]) {
    for field in fields {
        match (Field::position(first, &field.name).map(|index| &first[index].ty), &mut field.ty) {
            (Some(Type::Timestamp { zoned: false, .. }), Type::Timestamp { zoned, .. }) => *zoned = false,
            (Some(was), is) => recall(is.children_mut(), was.children()),
            (None, _) => {}
        }
    }
}
