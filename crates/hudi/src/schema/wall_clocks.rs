//! Timestamps without a time zone.

use anylake_table::{Field, Schema, Type};
use itertools::Itertools;

use crate::config::{Config, key};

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
    /// The way of a table whose last write `recorded` this Avro schema.
    pub fn used_by(config: &Config, recorded: Option<&str>) -> Self {
        let avro_schema = recorded.or(config.get(key::CREATE_SCHEMA)).unwrap_or_default();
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

/// Notes the marked fields in the configuration, which outlasts the schemas that Spark writes without the marks.
pub(crate) fn remember(config: &mut Config, schema: &Schema, clocks: WallClocks) {
    let is_marked =
        |field: &&Field| matches!(field.ty, Type::Timestamp { zoned: false, .. }) && clocks == WallClocks::Marked;
    let names = schema.walk().filter(is_marked).map(|field| schema.name_of(field.id)).join(",");
    config.0.remove(key::WALL_CLOCKS);
    config.0.extend((!names.is_empty()).then(|| (key::WALL_CLOCKS.to_string(), names)));
}

/// Puts the marks back. `prefix` is the dotted path that leads to `fields`.
pub(crate) fn recall(config: &Config, fields: &mut [Field], prefix: &str) {
    for field in fields {
        let path = format!("{prefix}{}", field.name);
        match &mut field.ty {
            Type::Timestamp { zoned, .. } => *zoned &= !config.list(key::WALL_CLOCKS).contains(&path.as_str()),
            other => recall(config, other.children_mut(), &format!("{path}.")),
        }
    }
}
