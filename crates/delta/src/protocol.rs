//! "Table Features": what a table demands of readers and writers, and which of that anylake provides.

use std::collections::BTreeSet;

use anylake_storage::Location;
use anylake_table::{Result, unsupported};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The reader and writer versions from which features are listed by name.
pub const LISTING_VERSIONS: (i32, i32) = (3, 7);

/// Every feature that is implemented, with the least reader and writer version that can have it.
/// Those below writer version 7 are implied by the versions.
const FEATURES: &[(&str, (i32, i32))] = &[
    ("appendOnly", (1, 2)),
    ("invariants", (1, 2)),
    ("checkConstraints", (1, 3)),
    ("changeDataFeed", (1, 4)),
    ("generatedColumns", (1, 4)),
    ("columnMapping", (2, 5)),
    ("identityColumns", (1, 6)),
    ("allowColumnDefaults", (1, 7)),
    ("clustering", (1, 7)),
    ("domainMetadata", (1, 7)),
    ("icebergCompatV1", (2, 7)),
    ("icebergCompatV2", (2, 7)),
    ("inCommitTimestamp", (1, 7)),
    ("materializePartitionColumns", (1, 7)),
    ("rowTracking", (1, 7)),
    ("checkpointProtection", (1, 7)),
    ("deletionVectors", (3, 7)),
    ("timestampNtz", (3, 7)),
    ("typeWidening", (3, 7)),
    ("typeWidening-preview", (3, 7)),
    ("v2Checkpoint", (3, 7)),
    ("vacuumProtocolCheck", (3, 7)),
    ("variantShredding", (3, 7)),
    ("variantShredding-preview", (3, 7)),
    ("variantType", (3, 7)),
    ("variantType-preview", (3, 7)),
];

/// The feature's proper spelling, if it is implemented.
pub fn known_feature(name: &str) -> Option<&'static str> {
    FEATURES.iter().map(|(known, _)| *known).find(|known| known.eq_ignore_ascii_case(name))
}

fn versions_for(feature: &str) -> Option<(i32, i32)> {
    FEATURES.iter().find(|(name, _)| name.eq_ignore_ascii_case(feature)).map(|(_, versions)| *versions)
}

fn implied_by((reader, writer): (i32, i32)) -> impl Iterator<Item = String> {
    let implied = FEATURES.iter().filter(move |(_, least)| writer < 7 && least.0 <= reader && least.1 <= writer);
    implied.map(|(name, _)| name.to_string())
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    min_reader_version: i32,
    min_writer_version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<Vec<String>>,
}

/// That of a new table that needs no feature.
impl Default for Protocol {
    fn default() -> Self {
        Self { min_reader_version: 1, min_writer_version: 2, reader_features: None, writer_features: None }
    }
}

impl Protocol {
    pub fn versions(&self) -> (i32, i32) {
        (self.min_reader_version, self.min_writer_version)
    }

    /// The features that are listed or implied.
    pub fn features(&self) -> BTreeSet<String> {
        let listed = self.reader_features.iter().chain(&self.writer_features).flatten().cloned();
        listed.chain(implied_by(self.versions())).collect()
    }

    /// Whether it has the feature, or the preview of it.
    pub fn supports(&self, feature: &str) -> bool {
        self.features().iter().any(|name| name.trim_end_matches("-preview").eq_ignore_ascii_case(feature))
    }

    /// Whether readers must follow `delta.columnMapping.mode`.
    pub fn maps_columns(&self) -> bool {
        self.min_reader_version == 2 || self.supports("columnMapping")
    }

    pub fn check_readable(&self, table: &Location) -> Result<()> {
        check_role(table, ("read", "reader"), self.min_reader_version, LISTING_VERSIONS.0, &self.reader_features)
    }

    pub fn check_writable(&self, table: &Location) -> Result<()> {
        check_role(table, ("change", "writer"), self.min_writer_version, LISTING_VERSIONS.1, &self.writer_features)
    }

    /// The least protocol that has all of this one, the `wanted` features, and at least the versions `least`.
    pub fn upgraded(&self, wanted: &BTreeSet<String>, least: (i32, i32)) -> Self {
        let mut features = self.features();
        features.extend(wanted.iter().filter(|feature| !self.supports(feature)).cloned());
        features.extend(implied_by(least));
        if least.0 == 2 {
            features.insert("columnMapping".into());
        }
        let needs = features.iter().filter_map(|feature| versions_for(feature)).chain([least]);
        let (reader, writer) = needs.fold(self.versions(), |(a, b), (c, d)| (a.max(c), b.max(d)));
        let writer = if reader == LISTING_VERSIONS.0 { LISTING_VERSIONS.1 } else { writer };
        if (reader, writer) == self.versions() && features == self.features() {
            return self.clone();
        }
        let binds_readers = |feature: &&String| {
            *feature == "columnMapping" || versions_for(feature).is_some_and(|least| least == LISTING_VERSIONS)
        };
        Self {
            min_reader_version: reader,
            min_writer_version: writer,
            reader_features: (reader == 3).then(|| features.iter().filter(binds_readers).cloned().collect()),
            writer_features: (writer == 7).then(|| features.into_iter().collect()),
        }
    }

    pub fn to_model(&self) -> anylake_table::Protocol {
        let (reader_version, writer_version) = self.versions();
        anylake_table::Protocol { reader_version, writer_version, features: self.features().into_iter().collect() }
    }
}

fn check_role(
    table: &Location,
    (verb, role): (&str, &str),
    version: i32,
    highest: i32,
    listed: &Option<Vec<String>>,
) -> Result<()> {
    let unknown = listed.iter().flatten().filter(|feature| versions_for(feature).is_none());
    let mut needs = unknown.map(|feature| format!("the {role} feature '{feature}'")).collect_vec();
    if version > highest {
        needs.insert(0, format!("{role} version {version}"));
    }
    if !needs.is_empty() {
        unsupported!("cannot {verb} the Delta table {table}: it needs {}, which anylake lacks", needs.join(" and "));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn upgrade(from: Value, wanted: &[&str], least: (i32, i32)) -> Value {
        let from: Protocol = serde_json::from_value(from).unwrap();
        serde_json::to_value(from.upgraded(&wanted.iter().map(|name| name.to_string()).collect(), least)).unwrap()
    }

    fn legacy(reader: i32, writer: i32) -> Value {
        json!({"minReaderVersion": reader, "minWriterVersion": writer})
    }

    #[test]
    fn old_features_need_only_old_versions() {
        assert_eq!(upgrade(legacy(1, 2), &["changeDataFeed"], (1, 1)), legacy(1, 4));
        assert_eq!(upgrade(legacy(1, 2), &["columnMapping"], (1, 1)), legacy(2, 5));
        assert_eq!(upgrade(legacy(2, 5), &["appendOnly"], (1, 2)), legacy(2, 5));
    }

    #[test]
    fn implied_features_are_listed_on_the_way_to_version_7() {
        let writer = ["appendOnly", "changeDataFeed", "checkConstraints", "columnMapping"].into_iter().chain([
            "deletionVectors",
            "generatedColumns",
            "invariants",
        ]);
        assert_eq!(
            upgrade(legacy(2, 5), &["deletionVectors"], (1, 1)),
            json!({"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["columnMapping", "deletionVectors"],
                   "writerFeatures": writer.collect_vec()})
        );
    }

    #[test]
    fn a_preview_stands_for_its_feature() {
        let preview = json!({"minReaderVersion": 3, "minWriterVersion": 7,
            "readerFeatures": ["typeWidening-preview"], "writerFeatures": ["typeWidening-preview"]});
        assert_eq!(upgrade(preview.clone(), &["typeWidening"], (1, 1)), preview);
    }
}
