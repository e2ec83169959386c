//! The ways in which a table can store its changes.

/// A format with the table properties that choose one way.
pub struct Mode {
    pub name: &'static str,
    pub format: &'static str,
    /// `copy-on-write` or `merge-on-read`.
    pub family: &'static str,
    pub properties: &'static str,
}

/// The first mode of each format is its default.
pub const MODES: [Mode; 7] = [
    Mode { name: "iceberg-cow", format: "iceberg", family: "copy-on-write", properties: "'format-version' = '2'" },
    Mode {
        name: "iceberg-positions",
        format: "iceberg",
        family: "merge-on-read",
        properties: "'format-version' = '2', 'write.delete.mode' = 'merge-on-read', \
                     'write.update.mode' = 'merge-on-read', 'write.merge.mode' = 'merge-on-read'",
    },
    Mode {
        name: "iceberg-vectors",
        format: "iceberg",
        family: "merge-on-read",
        properties: "'format-version' = '3', 'write.delete.mode' = 'merge-on-read', \
                     'write.update.mode' = 'merge-on-read', 'write.merge.mode' = 'merge-on-read'",
    },
    Mode {
        name: "delta-cow",
        format: "delta",
        family: "copy-on-write",
        properties: "'delta.enableDeletionVectors' = 'false'",
    },
    Mode {
        name: "delta-vectors",
        format: "delta",
        family: "merge-on-read",
        properties: "'delta.enableDeletionVectors' = 'true'",
    },
    Mode { name: "hudi-cow", format: "hudi", family: "copy-on-write", properties: "'type' = 'cow'" },
    Mode { name: "hudi-mor", format: "hudi", family: "merge-on-read", properties: "'type' = 'mor'" },
];
