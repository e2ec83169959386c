//! A table's options, and those among them that would change its rows in ways that anylake does not follow.

use anylake_storage::Location;
use anylake_table::{Properties, Result, unsupported};

/// Options that are refused when they are `true`, each with the name of its feature.
const REFUSED_FLAGS: [(&str, &str); 6] = [
    ("data-evolution.enabled", "data evolution"),
    ("chain-table.enabled", "chain tables"),
    ("query-auth.enabled", "row filters and column masks from a catalog"),
    ("pk-clustering-override", "files that are not sorted by their primary key"),
    ("postpone.merge-on-read", "merging of postponed buckets"),
    ("sequence.snapshot-ordering", "ordering by snapshot"),
];

/// Options that are refused whatever they say.
const REFUSED_SETTINGS: [(&str, &str); 11] = [
    ("scan.fallback-branch", "a fallback branch"),
    ("scan.fallback-snapshot-branch", "a fallback branch"),
    ("scan.fallback-delta-branch", "a fallback branch"),
    ("scan.primary-branch", "a primary branch"),
    ("vector.file.format", "vector files"),
    ("scan.snapshot-id", "a pinned version"),
    ("scan.tag-name", "a pinned version"),
    ("scan.version", "a pinned version"),
    ("scan.timestamp", "a pinned version"),
    ("scan.timestamp-millis", "a pinned version"),
    ("scan.watermark", "a pinned version"),
];

#[derive(Debug, Default)]
pub(crate) struct Options(pub Properties);

impl Options {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|found| found.eq_ignore_ascii_case(value))
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.is(key, "true")
    }

    /// Each `fields.X.suffix` option, as `X` and its value.
    pub fn of_fields<'a>(&'a self, suffix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(key, value)| {
            Some((key.strip_prefix("fields.")?.strip_suffix(suffix)?.strip_suffix('.')?, value.as_str()))
        })
    }

    pub fn check_readable(&self, table: &Location) -> Result<()> {
        let flags = REFUSED_FLAGS.iter().filter(|(key, _)| self.is_on(key));
        let settings = REFUSED_SETTINGS.iter().filter(|(key, _)| self.get(key).is_some());
        if let Some((key, feature)) = flags.chain(settings).next() {
            unsupported!("{table} uses {feature} (the Paimon option '{key}'), which anylake cannot read");
        }
        if let Some(kind) =
            self.get("type").filter(|_| !self.is("type", "table") && !self.is("type", "materialized-table"))
        {
            unsupported!("{table} is a Paimon table of the type '{kind}', which anylake cannot read");
        }
        let mut layouts = self.of_fields("map.storage-layout");
        if let Some((column, layout)) = layouts.find(|(_, layout)| !layout.eq_ignore_ascii_case("default")) {
            unsupported!(
                "column '{column}' of {table} has the map.storage-layout '{layout}', which anylake cannot read"
            );
        }
        Ok(())
    }
}
