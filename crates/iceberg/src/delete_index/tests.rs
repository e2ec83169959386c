use anylake_storage::Location;
use anylake_table::{At, Environment};
use serde_json::json;

use super::*;
use crate::manifest::ColumnMetrics;
use crate::metadata::TableMetadata;
use crate::pointer::{MetadataFile, Pinned};
use crate::state::State;
use crate::table::IcebergTable;

const UNPARTITIONED: i32 = 0;
const BY_ID: i32 = 1;
const BY_BUCKET: i32 = 2;

/// A table of `id`, which once also had `s: struct<kept, other>`.
fn snapshot() -> IcebergSnapshot {
    let field = |id: i32, name: &str, ty| json!({"id": id, "name": name, "type": ty, "required": false});
    let (id, members) =
        (field(1, "id", json!("int")), [field(3, "kept", json!("int")), field(4, "other", json!("int"))]);
    let dropped = field(2, "s", json!({"type": "struct", "fields": members}));
    let spec =
        |id, transform| json!({"spec-id": id, "fields": [{"name": "p", "source-id": 1, "transform": transform}]});
    let json = json!({
        "format-version": 3, "location": "/t", "last-updated-ms": 0, "last-column-id": 4, "current-schema-id": 1,
        "schemas": [{"schema-id": 0, "fields": [id, dropped]}, {"schema-id": 1, "fields": [id]}],
        "partition-specs": [{"spec-id": UNPARTITIONED, "fields": []}, spec(BY_ID, "identity"), spec(BY_BUCKET, "bucket[4]")],
    });
    let root = Location::parse("/t").unwrap();
    let metadata = Arc::new(TableMetadata::parse(&root, json.to_string().as_bytes()).unwrap());
    let file = MetadataFile { location: root.clone(), metadata: metadata.clone(), opening: [].into() };
    let table = IcebergTable::new(&Environment::default(), root, Pinned(file));
    IcebergSnapshot::new(State::new(table, None, metadata).unwrap(), &At::Latest).unwrap()
}

fn entry(content: Content, name: &str, sequence_number: i64, (spec_id, value): (i32, i64)) -> Entry {
    let file = ContentFile {
        content,
        path: format!("/t/{name}"),
        format: "parquet".into(),
        spec_id,
        partition: if spec_id == UNPARTITIONED { Vec::new() } else { vec![Some(Value::Int(value))] },
        equality_ids: vec![FieldId(1)],
        rows: 10,
        ..ContentFile::default()
    };
    Entry { sequence_number: Some(sequence_number), ..Entry::added(anylake_table::Version(1), file) }
}

fn bounded(mut entry: Entry, id: i32, lower: &[u8], upper: &[u8], nulls: Option<u64>) -> Entry {
    let metrics = ColumnMetrics { lower: Some(lower.into()), upper: Some(upper.into()), nulls, ..Default::default() };
    entry.file.metrics.insert(FieldId(id), metrics);
    entry
}

fn applying(deletes: Vec<Entry>, data: &Entry) -> Result<Vec<Delete>> {
    DeleteIndex::new(&snapshot(), &Arc::default(), deletes)?.applying_to(data)
}

fn names(deletes: Vec<Entry>, data: &Entry) -> Vec<String> {
    applying(deletes, data).unwrap().iter().map(|delete| delete.location().unwrap().name().into()).sorted().collect()
}

fn data() -> Entry {
    entry(Content::Data, "m", 5, (BY_ID, 1))
}

#[test]
fn positions_apply_to_rows_of_their_own_commit_and_equality_deletes_do_not() {
    let of_age = |age| {
        [(Content::PositionDeletes, "position"), (Content::EqualityDeletes, "equality")]
            .map(|(content, name)| entry(content, &format!("{name}{age}"), age, (BY_ID, 1)))
    };
    assert_eq!(names([6, 4, 5].map(of_age).concat(), &data()), ["equality6", "position5", "position6"]);
}

#[test]
fn only_an_unpartitioned_equality_delete_reaches_beyond_its_spec_and_partition() {
    let in_scope = |(name, scope)| {
        [Content::PositionDeletes, Content::EqualityDeletes]
            .map(|content| entry(content, &format!("{content:?} {name}"), 9, scope))
    };
    let scopes = [("other value", (BY_ID, 2)), ("other spec", (BY_BUCKET, 1)), ("unpartitioned", (UNPARTITIONED, 0))];
    assert_eq!(names(scopes.map(in_scope).concat(), &data()), ["EqualityDeletes unpartitioned"]);
}

#[test]
fn positions_are_passed_over_by_the_paths_that_they_name() {
    let naming = |name, lower: &str, upper: &str| {
        bounded(
            entry(Content::PositionDeletes, name, 9, (BY_ID, 1)),
            2_147_483_546,
            lower.as_bytes(),
            upper.as_bytes(),
            None,
        )
    };
    let deletes = [
        ("exact", "/t/m", "/t/m"),
        ("another", "/t/n", "/t/n"),
        ("around", "/t/a", "/u"),
        ("after", "/t/n", "/u"),
        ("crossed", "/u", "/t/n"),
    ];
    assert_eq!(
        names(deletes.map(|(name, lower, upper)| naming(name, lower, upper)).into(), &data()),
        ["around", "crossed", "exact"]
    );
}

#[test]
fn an_equality_delete_is_passed_over_only_by_its_keys_and_null_matches_null() {
    let ranged = |entry, id, lower: i32, upper: i32, nulls| {
        bounded(entry, id, &lower.to_le_bytes(), &upper.to_le_bytes(), nulls)
    };
    let delete = |name| entry(Content::EqualityDeletes, name, 9, (BY_ID, 1));
    let deletes = vec![
        ranged(delete("apart"), 1, 21, 30, Some(0)),
        ranged(delete("touching"), 1, 20, 30, Some(0)),
        ranged(delete("with a null"), 1, 21, 30, Some(1)),
        ranged(delete("with nulls unknown"), 1, 21, 30, None),
        ranged(delete("apart in another column"), 4, 21, 30, Some(0)),
    ];
    let data = ranged(ranged(data(), 1, 10, 20, Some(1)), 4, 10, 20, Some(0));
    assert_eq!(names(deletes, &data), ["apart in another column", "touching", "with a null", "with nulls unknown"]);
}

#[test]
fn a_key_counts_after_it_is_dropped_and_its_struct_holds_nothing_else() {
    let mut delete = entry(Content::EqualityDeletes, "d", 9, (BY_ID, 1));
    delete.file.equality_ids = vec![FieldId(3), FieldId(1)];
    let [Delete::Equality { keys, .. }] = &applying(vec![delete.clone()], &data()).unwrap()[..] else { panic!() };
    assert_eq!(
        keys.iter().map(|key| format!("{} {}", key.name, key.ty)).collect_vec(),
        ["s struct<kept:int>", "id int"]
    );
    delete.file.equality_ids = vec![FieldId(99)];
    assert!(applying(vec![delete], &data()).unwrap_err().to_string().contains("field 99"));
}

#[test]
fn one_vector_takes_the_place_of_position_files() {
    let mut vector = entry(Content::PositionDeletes, "vector", 9, (BY_ID, 1));
    vector.file.format = "puffin".into();
    (vector.file.content_offset, vector.file.content_size) = (Some(4), Some(40));
    vector.file.referenced_data_file = Some("/t/m".into());
    let others = [(Content::PositionDeletes, "positions"), (Content::EqualityDeletes, "equality")];
    let others = others.map(|(content, name)| entry(content, name, 8, (BY_ID, 1)));
    assert_eq!(names([&others[..], &[vector.clone()]].concat(), &data()), ["equality", "vector"]);
    assert!(
        applying(vec![vector.clone(), vector], &data()).unwrap_err().to_string().contains("several deletion vectors")
    );
}
