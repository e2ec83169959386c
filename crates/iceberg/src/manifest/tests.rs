use anylake_storage::Location;
use anylake_table::{FieldId, Value, Version};
use apache_avro::Codec;
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::list::decode_list;
use super::reader::decode;
use super::*;
use crate::avro::{Decoded, Encode, Reader};
use crate::metadata::TableMetadata;

const SNAPSHOT: Version = Version(i64::MAX);

/// A table that is partitioned by one column of each of these types.
fn table(columns: &[(&str, &str)]) -> TableMetadata {
    let numbered = || columns.iter().zip(1..);
    let fields: Json =
        numbered().map(|((name, ty), id)| json!({"id": id, "name": name, "type": ty, "required": false})).collect();
    let spec: Json =
        numbered().map(|((name, _), id)| json!({"name": name, "source-id": id, "transform": "identity"})).collect();
    let json = json!({
        "format-version": 3, "location": "/t", "last-updated-ms": 0, "last-column-id": columns.len(),
        "schema": {"type": "struct", "fields": fields}, "partition-spec": spec,
    });
    TableMetadata::parse(&Location::parse("/t").unwrap(), json.to_string().as_bytes()).unwrap()
}

fn typed_table() -> TableMetadata {
    let types = [
        ("a.b", "long"),
        ("9c", "string"),
        ("f", "float"),
        ("d", "decimal(7, 2)"),
        ("t", "timestamptz"),
        ("x", "fixed[3]"),
    ];
    table(&types)
}

fn encode(table: &TableMetadata, mut entries: &[Entry]) -> (Vec<u8>, ManifestFile) {
    let writer = ManifestWriter::new(table, 0, false).unwrap();
    let (content, manifest) = writer.encode(&mut entries, SNAPSHOT, u64::MAX, [7; 16]).unwrap();
    (content, ManifestFile { sequence_number: 5, ..manifest })
}

fn read(table: &TableMetadata, content: &[u8], manifest: &ManifestFile, columns: &Columns) -> Decoded<Vec<Entry>> {
    let mut entries = Vec::new();
    decode(content, manifest, &table.spec(0).unwrap(), columns, |entry| entries.push(entry))?;
    Ok(entries)
}

/// A container of one uncompressed block, with the schema of another.
fn with_block(model: &[u8], count: i64, block: &[u8]) -> Vec<u8> {
    let mut file = b"Obj\x01\x02".to_vec();
    "avro.schema".encode(&mut file);
    Reader::open(model).unwrap().header("avro.schema").unwrap().encode(&mut file);
    file.extend([0; 17]);
    count.encode(&mut file);
    block.encode(&mut file);
    file.extend([0; 16]);
    file
}

fn any_entry() -> impl Strategy<Value = Entry> {
    let partition = (
        option::of(any::<i64>().prop_map(Value::Int)),
        option::of(".{0,5}".prop_map(Value::String)),
        option::of(any::<f32>().prop_map(|number| Value::Float(number.into()))),
        option::of((-9_999_999..=9_999_999_i128).prop_map(Value::Decimal)),
        option::of(any::<i64>().prop_map(Value::Int)),
        option::of(vec(any::<u8>(), 3).prop_map(Value::Binary)),
    );
    let column = (0..1_u64 << 62, option::of(0..9_u64), option::of(vec(any::<u8>(), 0..9)))
        .prop_map(|(values, nulls, lower)| ColumnMetrics { values: Some(values), nulls, lower, ..Default::default() });
    let metrics = btree_map((1..9).prop_map(FieldId), column, 0..4);
    (partition, metrics, ".{1,9}", 0..i64::MAX, vec(any::<i64>(), 0..3)).prop_map(
        |(p, metrics, path, rows, split_offsets)| {
            let file = ContentFile {
                path,
                rows,
                metrics,
                split_offsets,
                partition: <[_; 6]>::from(p).into(),
                ..Default::default()
            };
            Entry {
                status: Status::Existing,
                sequence_number: Some(3),
                file_sequence_number: Some(4),
                ..Entry::added(SNAPSHOT, file)
            }
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn entries_come_back_as_they_were_written(entries in vec(any_entry(), 1..6)) {
        let table = typed_table();
        let (content, manifest) = encode(&table, &entries);
        prop_assert_eq!(&read(&table, &content, &manifest, &Columns::All).unwrap(), &entries);
        let mut narrowed = entries;
        narrowed.iter_mut().for_each(|entry| entry.file.metrics.retain(|id, _| id.0 == 2));
        prop_assert_eq!(read(&table, &content, &manifest, &Columns::only([FieldId(2)])).unwrap(), narrowed);
    }

    #[test]
    fn a_general_avro_library_reads_ours_and_we_read_its(entries in vec(any_entry(), 1..6), codec in 0..3_usize) {
        let table = typed_table();
        let (content, manifest) = encode(&table, &entries);
        let records = apache_avro::Reader::new(&content[..]).unwrap();
        let schema = records.writer_schema().clone();
        let codec = [Codec::Null, Codec::Snappy, Codec::Zstandard(Default::default())][codec];
        let mut writer = apache_avro::Writer::with_codec(&schema, Vec::new(), codec).unwrap();
        for record in records {
            writer.append_value(record.unwrap()).unwrap();
        }
        prop_assert_eq!(read(&table, &writer.into_inner().unwrap(), &manifest, &Columns::All).unwrap(), entries);
    }

    #[test]
    fn damage_to_a_file_is_never_a_panic_or_fewer_entries(entries in vec(any_entry(), 1..3), at: prop::sample::Index, byte: u8) {
        let table = typed_table();
        let (mut content, manifest) = encode(&table, &entries);
        let at = at.index(content.len());
        prop_assert!(read(&table, &content[..at], &manifest, &Columns::All).is_err());
        content[at] = byte;
        let found = read(&table, &content, &manifest, &Columns::All);
        prop_assert!(found.map_or(true, |found| found.len() == entries.len()));
    }

    #[test]
    fn a_false_count_is_an_error_whatever_the_records(block in vec(prop_oneof![0..5_u8, any::<u8>()], 0..200), count in 201..i64::MAX) {
        let table = typed_table();
        let (model, manifest) = encode(&table, &[]);
        prop_assert!(read(&table, &with_block(&model, count, &block), &manifest, &Columns::All).is_err());
        prop_assert!(decode_list(&with_block(&model, count, &block), SNAPSHOT).is_err());
    }
}

#[test]
fn the_header_has_what_java_needs() {
    let (content, _) = encode(&typed_table(), &[]);
    let reader = Reader::open(&content).unwrap();
    let header = |key| str::from_utf8(reader.header(key).unwrap()).unwrap();
    assert_eq!(["schema-id", "partition-spec-id", "format-version", "content"].map(header), ["0", "0", "3", "data"]);
    assert!(header("schema").starts_with(r#"{"type":"struct""#) && header("partition-spec").starts_with('['));
    let schema: Json = serde_json::from_str(header("avro.schema")).unwrap();
    let file = &schema["fields"][4]["type"];
    let partition = &file["fields"][3]["type"];
    assert_eq!([&schema["name"], &file["name"], &partition["name"]], ["manifest_entry", "r2", "r102"]);
    let fields = &partition["fields"];
    assert_eq!([&fields[0]["name"], &fields[0]["iceberg-field-name"], &fields[1]["name"]], ["a_x2Eb", "a.b", "_9c"]);
    assert_eq!((&fields[3]["type"][1]["size"], &fields[4]["type"][1]["adjust-to-utc"]), (&json!(4), &json!(true)));
    assert_eq!(file["fields"][6]["type"][1]["logicalType"], "map");
}

#[test]
fn new_entries_inherit_sequence_numbers_and_row_ids() {
    let table = table(&[]);
    let added = |rows| Entry::added(SNAPSHOT, ContentFile { path: "f".into(), rows, ..Default::default() });
    let mut existing = Entry { status: Status::Existing, sequence_number: Some(2), ..added(25) };
    existing.file.first_row_id = Some(800);
    let deleted = Entry { status: Status::Deleted, sequence_number: Some(1), ..added(9) };
    let (content, manifest) = encode(&table, &[existing, added(50), deleted, added(50)]);
    assert_eq!(manifest.min_sequence_number, 2);
    let entries =
        read(&table, &content, &ManifestFile { first_row_id: Some(1000), ..manifest }, &Columns::All).unwrap();
    let found: Vec<_> = entries.iter().map(|entry| (entry.sequence_number.unwrap(), entry.file.first_row_id)).collect();
    assert_eq!(found, [(2, Some(800)), (5, Some(1000)), (1, None), (5, Some(1050))]);
}

#[test]
fn summaries_leave_out_nan_and_order_the_zeros() {
    let entry = |value: Option<f64>| {
        Entry::added(SNAPSHOT, ContentFile { partition: vec![value.map(Value::Float)], ..Default::default() })
    };
    let (_, manifest) = encode(&table(&[("x", "double")]), &[Some(0.0), Some(f64::NAN), None, Some(-0.0)].map(entry));
    let (lower, upper) = (Some((-0.0_f64).to_le_bytes().into()), Some(0.0_f64.to_le_bytes().into()));
    assert_eq!(manifest.partitions, [FieldSummary { contains_null: true, contains_nan: Some(true), lower, upper }]);
}
