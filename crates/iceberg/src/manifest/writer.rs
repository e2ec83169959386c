//! Writes manifests.

use anylake_table::{PartitionField, PartitionSpec, Result, Type, Value, Version, invalid};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::{ColumnMetrics, ContentFile, Entry, FieldSummary, MAX_ENTRIES, ManifestFile, Tally, UNASSIGNED, partition};
use crate::avro::{Encode, RecordEncoder, Writer, array_of, encode_array};
use crate::metadata::TableMetadata;

/// Encodes the manifests of one spec and one kind of content.
pub(crate) struct ManifestWriter {
    spec: PartitionSpec,
    holds_deletes: bool,
    header: Vec<(&'static str, String)>,
    encoder: RecordEncoder<Entry>,
}

impl ManifestWriter {
    pub fn new(metadata: &TableMetadata, spec_id: i32, holds_deletes: bool) -> Result<Self> {
        let spec = metadata.spec(spec_id)?;
        // Java binds the spec in the header to the schema in the header, so that must have the spec's columns.
        let current = metadata.current_schema();
        let schema = std::iter::once(current).chain(metadata.schemas.iter().rev()).find(|record| {
            record.schema().is_ok_and(|schema| spec.fields.iter().all(|field| schema.field(field.source).is_some()))
        });
        let schema = schema.unwrap_or(current);
        let header = vec![
            ("schema", json!(schema).to_string()),
            ("schema-id", schema.schema_id.to_string()),
            ("partition-spec", json!(metadata.spec_record(spec_id)?.fields).to_string()),
            ("partition-spec-id", spec_id.to_string()),
            ("format-version", metadata.format_version.to_string()),
            ("content", if holds_deletes { "deletes" } else { "data" }.to_string()),
        ];
        Ok(Self { encoder: entry_encoder(&spec, metadata.format_version)?, spec, holds_deletes, header })
    }

    /// Takes entries from the front of `entries` until the manifest is full.
    /// Gives its content, and its description with the path left to fill in.
    pub fn encode(
        &self,
        entries: &mut &[Entry],
        snapshot_id: Version,
        target_size: u64,
        sync: [u8; 16],
    ) -> Result<(Vec<u8>, ManifestFile)> {
        let mut writer = Writer::new(&self.encoder, &self.header, sync);
        let mut count = 0;
        while count < entries.len().min(MAX_ENTRIES) && (count == 0 || writer.size() < target_size) {
            self.check_partition(&entries[count].file)?;
            writer.append(&entries[count]);
            count += 1;
        }
        let (taken, rest) = entries.split_at(count);
        *entries = rest;
        let content = writer.finish();
        let live_sequence_numbers =
            taken.iter().filter(|entry| entry.is_live()).flat_map(|entry| entry.sequence_number);
        let manifest = ManifestFile {
            length: content.len() as u64,
            spec_id: self.spec.id,
            holds_deletes: self.holds_deletes,
            sequence_number: UNASSIGNED,
            min_sequence_number: live_sequence_numbers.min().unwrap_or(UNASSIGNED),
            tally: Some(Tally::of(taken)),
            partitions: self.summarise(taken),
            ..ManifestFile::new(String::new(), snapshot_id)
        };
        Ok((content, manifest))
    }

    fn check_partition(&self, file: &ContentFile) -> Result<()> {
        let fits = |(value, field): (&Option<Value>, &PartitionField)| {
            value.as_ref().is_none_or(|value| partition::fits(value, &field.ty))
        };
        if file.partition.len() != self.spec.fields.len() || !file.partition.iter().zip(&self.spec.fields).all(fits) {
            invalid!("the partition of {} does not have the types of partition spec {}", file.path, self.spec.id);
        }
        Ok(())
    }

    fn summarise(&self, entries: &[Entry]) -> Vec<FieldSummary> {
        // Readers disagree on the order of UUIDs, and take a summary without bounds to mean that all are null.
        if self.spec.fields.iter().any(|field| field.ty == Type::Uuid) {
            return Vec::new();
        }
        let summarise = |(index, field): (usize, &PartitionField)| {
            let values = || entries.iter().map(|entry| entry.file.partition[index].as_ref());
            let ordered = values().flatten().filter(|value| !value.is_nan());
            let range = ordered.minmax_by(|a, b| match (a, b) {
                (Value::Float(a), Value::Float(b)) => a.total_cmp(b),
                _ => a.compare(b).unwrap_or(std::cmp::Ordering::Equal),
            });
            let (lower, upper) = range.into_option().unzip();
            FieldSummary {
                contains_null: values().any(|value| value.is_none()),
                contains_nan: Some(values().flatten().any(Value::is_nan)),
                lower: lower.map(|value| value.to_bytes(&field.ty)),
                upper: upper.map(|value| value.to_bytes(&field.ty)),
            }
        };
        self.spec.fields.iter().enumerate().map(summarise).collect()
    }
}

fn entry_encoder(spec: &PartitionSpec, format_version: i32) -> Result<RecordEncoder<Entry>> {
    let mut record = RecordEncoder::<Entry>::new("manifest_entry");
    record.required(0, "status", "int", |entry, out| (entry.status as i32).encode(out));
    if format_version == 1 {
        record.required(1, "snapshot_id", "long", |entry, out| entry.snapshot_id.0.encode(out));
    } else {
        record.optional(1, "snapshot_id", "long", |entry, out| Some(entry.snapshot_id.0).encode(out));
        record.optional(3, "sequence_number", "long", |entry, out| entry.sequence_number.encode(out));
        record.optional(4, "file_sequence_number", "long", |entry, out| entry.file_sequence_number.encode(out));
    }
    let file = file_encoder(spec, format_version)?;
    record.required(2, "data_file", file.schema(), move |entry, out| file.encode(&entry.file, out));
    Ok(record)
}

fn file_encoder(spec: &PartitionSpec, format_version: i32) -> Result<RecordEncoder<ContentFile>> {
    let mut record = RecordEncoder::<ContentFile>::new("r2");
    if format_version >= 2 {
        record.required(134, "content", "int", |file, out| (file.content as i32).encode(out));
    }
    record.required(100, "file_path", "string", |file, out| file.path.encode(out));
    record.required(101, "file_format", "string", |file, out| file.format.encode(out));
    let partition = partition::encoder(spec)?;
    record.required(102, "partition", partition.schema(), move |file, out| partition.encode(&file.partition, out));
    record.required(103, "record_count", "long", |file, out| file.rows.encode(out));
    record.required(104, "file_size_in_bytes", "long", |file, out| file.size.encode(out));
    if format_version == 1 {
        record.required(105, "block_size_in_bytes", "long", |_, out| (64_i64 << 20).encode(out));
    }
    record.optional(108, "column_sizes", map_of(117, "long"), |file, out| encode_map(file, out, |column| column.size));
    record
        .optional(109, "value_counts", map_of(119, "long"), |file, out| encode_map(file, out, |column| column.values));
    record.optional(110, "null_value_counts", map_of(121, "long"), |file, out| encode_map(file, out, |c| c.nulls));
    record.optional(137, "nan_value_counts", map_of(138, "long"), |file, out| encode_map(file, out, |c| c.nans));
    record
        .optional(125, "lower_bounds", map_of(126, "bytes"), |file, out| encode_map(file, out, |c| c.lower.as_deref()));
    record
        .optional(128, "upper_bounds", map_of(129, "bytes"), |file, out| encode_map(file, out, |c| c.upper.as_deref()));
    record.optional(131, "key_metadata", "bytes", |file, out| file.key_metadata.as_deref().encode(out));
    record.optional(132, "split_offsets", array_of(133, "long"), |file, out| {
        encode_array(file.split_offsets.iter(), out, |offset, out| offset.encode(out));
    });
    if format_version >= 2 {
        record.optional(135, "equality_ids", array_of(136, "int"), |file, out| {
            encode_array(file.equality_ids.iter(), out, |id, out| id.0.encode(out));
        });
    }
    record.optional(140, "sort_order_id", "int", |file, out| file.sort_order_id.encode(out));
    if format_version >= 3 {
        record.optional(142, "first_row_id", "long", |file, out| file.first_row_id.encode(out));
    }
    if format_version >= 2 {
        record.optional(143, "referenced_data_file", "string", |file, out| {
            file.referenced_data_file.as_deref().encode(out)
        });
    }
    if format_version >= 3 {
        record.optional(144, "content_offset", "long", |file, out| file.content_offset.encode(out));
        record.optional(145, "content_size_in_bytes", "long", |file, out| file.content_size.encode(out));
    }
    Ok(record)
}

/// The schema of a map from column ids, whose values have the field id after `key_id`.
fn map_of(key_id: i32, value: &str) -> Json {
    let value_id = key_id + 1;
    let fields = json!([
        {"name": "key", "type": "int", "field-id": key_id},
        {"name": "value", "type": value, "field-id": value_id},
    ]);
    let pair = json!({"type": "record", "name": format!("k{key_id}_v{value_id}"), "fields": fields});
    json!({"type": "array", "items": pair, "logicalType": "map"})
}

fn encode_map<'a, T: Encode>(file: &'a ContentFile, out: &mut Vec<u8>, metric: fn(&'a ColumnMetrics) -> Option<T>) {
    let pairs = file.metrics.iter().filter_map(|(id, column)| Some((id, metric(column)?)));
    encode_array(pairs, out, |(id, value), out| {
        id.0.encode(out);
        value.encode(out);
    });
}
