//! What a manifest says about one file.

use std::collections::BTreeMap;

use anylake_table::{
    ColumnStats, DeleteFile, Field, FieldId, FileFormat, FileStats, Partition, Result, Type, Value, Version,
    unsupported,
};

use crate::metadata::value_from_bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Existing = 0,
    Added = 1,
    /// History only: it does not cancel a live entry elsewhere.
    Deleted = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Content {
    #[default]
    Data = 0,
    /// A file of positions, or a deletion vector.
    PositionDeletes = 1,
    EqualityDeletes = 2,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub status: Status,
    /// The snapshot that added the file, or that deleted it.
    pub snapshot_id: Version,
    /// The age of the file's rows, by which deletes apply. A new entry has none, and inherits its manifest's.
    pub sequence_number: Option<i64>,
    pub file_sequence_number: Option<i64>,
    pub file: ContentFile,
}

impl Entry {
    pub fn added(snapshot_id: Version, file: ContentFile) -> Self {
        Self { status: Status::Added, snapshot_id, sequence_number: None, file_sequence_number: None, file }
    }

    pub fn is_live(&self) -> bool {
        self.status != Status::Deleted
    }
}

/// A data file or a delete file: the specification's `data_file`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ContentFile {
    pub content: Content,
    /// As recorded. Deletes name their data file by this very text.
    pub path: String,
    pub format: String,
    pub spec_id: i32,
    pub partition: Partition,
    /// See [`ContentFile::known_rows`].
    pub rows: i64,
    pub size: u64,
    pub metrics: BTreeMap<FieldId, ColumnMetrics>,
    pub key_metadata: Option<Vec<u8>>,
    pub split_offsets: Vec<i64>,
    pub equality_ids: Vec<FieldId>,
    pub sort_order_id: Option<i32>,
    pub first_row_id: Option<i64>,
    pub referenced_data_file: Option<String>,
    pub content_offset: Option<u64>,
    pub content_size: Option<u64>,
}

/// One column's share of a file's six maps of metrics. Bounds stay bytes, so that a rewrite cannot alter them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ColumnMetrics {
    pub size: Option<u64>,
    pub values: Option<u64>,
    pub nulls: Option<u64>,
    pub nans: Option<u64>,
    pub lower: Option<Vec<u8>>,
    pub upper: Option<Vec<u8>>,
}

impl ContentFile {
    pub const PARQUET: &str = "PARQUET";
    pub const PUFFIN: &str = "PUFFIN";

    /// Early versions imported Avro files with a count of -1.
    pub fn known_rows(&self) -> Option<u64> {
        self.rows.try_into().ok()
    }

    pub fn is_vector(&self) -> bool {
        self.format.eq_ignore_ascii_case(Self::PUFFIN)
    }

    /// How to read the file's rows.
    pub fn file_format(&self) -> Result<FileFormat> {
        let known = [(Self::PARQUET, FileFormat::Parquet), ("AVRO", FileFormat::Avro), ("ORC", FileFormat::Orc)];
        match known.into_iter().find(|(name, _)| self.format.eq_ignore_ascii_case(name)) {
            _ if self.key_metadata.as_ref().is_some_and(|key| !key.is_empty()) => {
                unsupported!("{} is encrypted, and encryption is not supported", self.path)
            }
            Some((_, format)) => Ok(format),
            None => unsupported!("{} has the file format '{}', which is not supported", self.path, self.format),
        }
    }

    /// The statistics of those of `fields` that have any.
    pub fn stats(&self, fields: &[Field]) -> FileStats {
        fields.iter().filter_map(|field| Some((field.id, self.column_stats(field)?))).collect()
    }

    pub fn column_stats(&self, field: &Field) -> Option<ColumnStats> {
        let metrics = self.metrics.get(&field.id)?;
        let bound = |bytes: &Option<Vec<u8>>| value_from_bytes(bytes.as_ref()?, &field.ty);
        let upper = match (bound(&metrics.upper), &field.ty) {
            // ORC's statistics have only milliseconds.
            (Some(Value::Int(time)), Type::Timestamp { unit, .. }) if self.format.eq_ignore_ascii_case("ORC") => {
                Some(Value::Int(time.saturating_add(unit.per_second() / 1000)))
            }
            (upper, _) => upper,
        };
        Some(ColumnStats {
            lower: bound(&metrics.lower),
            upper,
            values: self.known_rows(),
            // For a field in a struct, some writers leave out of both counts the rows where the struct is null.
            nulls: metrics.nulls.filter(|_| metrics.values.is_none() || metrics.values == self.known_rows()),
            nans: metrics.nans,
            bytes: metrics.size,
        })
    }

    /// The least and greatest data file path that a position delete file can name.
    pub fn path_bounds(&self) -> Option<(&[u8], &[u8])> {
        let [file_path, _] = DeleteFile::position_fields();
        let metrics = self.metrics.get(&file_path.id)?;
        Some((metrics.lower.as_deref()?, metrics.upper.as_deref()?)).filter(|(lower, upper)| lower <= upper)
    }
}
