//! Logs as other engines write them. The blocks here are built from the specification, without the crate's encoder.

use anylake_table::{At, Operation};
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use bytes::BufMut;
use serde_json::json;

use crate::table::{MERGE_ON_READ, TestTable, VERSION_6, assert_fails};

/// Instants after every real one.
const T1: &str = "29000101000000001";
const T2: &str = "29000101000000002";
const T3: &str = "29000101000000003";
const T4: &str = "29000101000000004";

const PARTIAL: (u32, &str) = (7, "true");

fn block(kind: u32, header: &[(u32, &str)], content: &[u8]) -> Vec<u8> {
    let mut body = [1, kind, header.len() as u32].map(u32::to_be_bytes).concat();
    for (key, value) in header {
        body.put_u32(*key);
        body.put_u32(value.len() as u32);
        body.put_slice(value.as_bytes());
    }
    body.put_u64(content.len() as u64);
    body.put_slice(content);
    body.put_u32(0);
    let size = body.len() as u64 + 8;
    [b"#HUDI#", &size.to_be_bytes()[..], &body, &(size + 6).to_be_bytes()].concat()
}

/// An Avro block with one record, which has a key and these columns.
fn record(instant: &str, header: &[(u32, &str)], id: i64, columns: &[(&str, Value)]) -> Vec<u8> {
    let identity = [("_hoodie_record_key", Value::String(id.to_string())), ("id", Value::Long(id))];
    let columns = [&identity[..], columns].concat();
    let fields = columns.iter().map(|(name, value)| match value {
        Value::Long(_) => json!({"name": name, "type": "long"}),
        Value::Boolean(_) => json!({"name": name, "type": "boolean"}),
        _ => json!({"name": name, "type": "string"}),
    });
    let schema = json!({"type": "record", "name": "r", "fields": fields.collect::<Vec<_>>()}).to_string();
    let values = Value::Record(columns.into_iter().map(|(name, value)| (name.to_string(), value)).collect());
    let parsed = apache_avro::Schema::parse_str(&schema).unwrap();
    let datum = GenericDatumWriter::builder(&parsed).build().unwrap().write_value_to_vec(values).unwrap();
    let content = [&[3, 1, datum.len() as u32].map(u32::to_be_bytes).concat()[..], &datum].concat();
    block(3, &[&[(0, instant), (2, &schema)], header].concat(), &content)
}

fn row(instant: &str, id: i64, ts: i64, note: &str) -> Vec<u8> {
    record(instant, &[], id, &[("ts", ts.into()), ("note", note.into())])
}

/// Deletes a key of one digit, with an ordering value of type long.
fn delete(instant: &str, id: u8, ts: u8) -> Vec<u8> {
    block(1, &[(0, instant)], &[0, 0, 0, 3, 0, 0, 0, 9, 2, 2, 2, b'0' + id, 2, 0, 6, ts * 2, 0])
}

/// A table whose one base file has the keys 1 and 2 at time 5, and the id of its group.
async fn table_with(properties: &[(&str, &str)]) -> (TestTable, String) {
    let table =
        TestTable::on_disk().with_rows(&[MERGE_ON_READ, properties].concat(), &[(1, 5, "a"), (2, 5, "b")]).await;
    let id = table.files().await[0].location.name().split('_').next().unwrap().to_string();
    (table, id)
}

async fn commit_log(table: &TestTable, id: &str, [instant, completed]: [&str; 2], blocks: &[Vec<u8>]) {
    table.put(&format!(".{id}_{instant}.log.1_0-0-0"), blocks.concat()).await;
    table.put(&format!(".hoodie/timeline/{instant}_{completed}.deltacommit"), "").await;
}

#[tokio::test]
async fn the_merge_mode_decides_between_late_events() {
    let blocks = [row(T1, 1, 4, "late"), row(T1, 2, 5, "tie"), row(T1, 3, 9, "new"), row(T1, 3, 8, "older")];
    let modes =
        [("EVENT_TIME_ORDERING", "1 5 a, 2 5 tie, 3 9 new"), ("COMMIT_TIME_ORDERING", "1 4 late, 2 5 tie, 3 8 older")];
    for (mode, expected) in modes {
        let (table, id) = table_with(&[("recordMergeMode", mode)]).await;
        commit_log(&table, &id, [T1, T2], &blocks).await;
        assert_eq!(table.rows().await, expected);
    }
}

#[tokio::test]
async fn a_delete_with_a_lower_ordering_value_loses() {
    let (table, id) = table_with(&[]).await;
    commit_log(&table, &id, [T1, T2], &[delete(T1, 1, 0), delete(T1, 2, 5), row(T1, 2, 4, "late")]).await;
    assert_eq!(table.rows().await, "1 5 a");
}

#[tokio::test]
async fn a_record_can_mark_itself_deleted() {
    let (table, id) = table_with(&[]).await;
    let marked = record(T1, &[], 1, &[("ts", 6_i64.into()), ("_hoodie_operation", "D".into())]);
    commit_log(&table, &id, [T1, T2], &[marked]).await;
    assert_eq!(table.rows().await, "2 5 b");
}

#[tokio::test]
async fn partial_updates_keep_the_other_columns() {
    let (table, id) = table_with(&[]).await;
    let time = |id, ts: i64| record(T1, &[PARTIAL], id, &[("ts", ts.into())]);
    let both = record(T1, &[PARTIAL], 2, &[("ts", 6_i64.into()), ("note", "between".into())]);
    commit_log(&table, &id, [T1, T2], &[time(1, 6), time(2, 7), both]).await;
    assert_eq!(table.rows().await, "1 6 a, 2 7 between");
}

#[tokio::test]
async fn torn_uncommitted_and_compacted_blocks_are_skipped() {
    let (table, id) = table_with(&[]).await;
    let torn = row(T1, 1, 9, "torn")[..60].to_vec();
    commit_log(&table, &id, [T1, T2], &[torn, row(T4, 1, 9, "uncommitted"), row(T1, 2, 9, "compacted")]).await;
    table.put(&format!(".{id}_{T1}.log.2_0-0-0"), "").await;
    assert_eq!(table.rows().await, "1 5 a, 2 9 compacted");
    let stitched = record(T3, &[(4, T1)], 2, &[("ts", 8_i64.into()), ("note", "stitched".into())]);
    commit_log(&table, &id, [T3, T4], &[stitched]).await;
    assert_eq!(table.rows().await, "1 5 a, 2 8 stitched");
}

#[tokio::test]
async fn a_log_that_completes_after_a_compaction_began_joins_the_new_slice() {
    let (table, id) = table_with(&[]).await;
    let base = table.get(table.files().await[0].location.name()).await;
    commit_log(&table, &id, [T1, T3], &[row(T1, 1, 6, "slow")]).await;
    table.put(&format!("{id}_0-0-0_{T2}.parquet"), base).await;
    table.put(&format!(".hoodie/timeline/{T2}.compaction.requested"), "").await;
    assert_eq!(table.rows().await, "1 6 slow, 2 5 b");
    table.put(&format!(".hoodie/timeline/{T2}_{T4}.commit"), "").await;
    assert_eq!(table.files().await[0].added_by.unwrap().to_string(), T2);
    assert_eq!(table.rows().await, "1 6 slow, 2 5 b");
}

#[tokio::test]
async fn a_log_from_before_an_upgrade_is_named_after_its_slice() {
    let (table, _) = table_with(&[VERSION_6]).await;
    let write = table.begin(Operation::Merge).await.log(&table.files().await[0], &[(1, 6, "new")], &[]).await;
    write.commit().await.unwrap();
    let versions = table.versions().await;
    for time in &versions {
        let record = table.get(&format!(".hoodie/{time}.deltacommit")).await;
        table.put(&format!(".hoodie/timeline/{time}_{time}.deltacommit"), record).await;
    }
    table.configure("hoodie.table.version=8").await;
    assert_eq!(table.rows().await, "1 6 new, 2 5 b");
    assert_eq!(table.read(At::Version(versions[0])).await.unwrap(), "1 5 a, 2 5 b");
}

#[tokio::test]
async fn a_group_may_have_only_logs() {
    let (table, _) = table_with(&[]).await;
    commit_log(&table, "logged-0", [T1, T2], &[row(T1, 3, 1, "c"), row(T1, 4, 1, "d"), delete(T1, 4, 1)]).await;
    assert_eq!(table.rows().await, "1 5 a, 2 5 b, 3 1 c");
}

#[tokio::test]
async fn a_rollback_block_drops_every_block_of_an_instant_that_now_looks_archived() {
    let (table, id) = table_with(&[VERSION_6]).await;
    let first = table.versions().await[0];
    let log = |version| format!(".{id}_{first}.log.{version}_0-0-0");
    table.put(&log(1), [row(T1, 1, 6, "undone"), row(T2, 2, 6, "kept"), row(T1, 3, 6, "undone")].concat()).await;
    table.put(&log(2), block(0, &[(0, T3), (1, T1), (3, "0")], &[])).await;
    let record = table.get(&format!(".hoodie/{first}.deltacommit")).await;
    for state in ["", ".inflight", ".requested"] {
        table.storage().delete(&table.location.join(&format!(".hoodie/{first}.deltacommit{state}"))).await.unwrap();
    }
    let schema = &serde_json::from_slice::<serde_json::Value>(&record).unwrap()["extraMetadata"];
    table.put(&format!(".hoodie/{T4}.deltacommit"), json!({"extraMetadata": schema}).to_string()).await;
    assert_eq!(table.rows().await, "1 5 a, 2 6 kept");
}

#[tokio::test]
async fn keys_come_from_the_key_fields_when_files_do_not_hold_them() {
    let (table, _) = table_with(&[("hoodie.populate.meta.fields", "false")]).await;
    let write =
        table.begin(Operation::Merge).await.log(&table.files().await[0], &[(1, 6, "new")], &[(2, 5, "b")]).await;
    write.commit().await.unwrap();
    assert_eq!(table.rows().await, "1 6 new");
}

#[tokio::test]
async fn what_cannot_be_merged_is_refused_and_never_skipped() {
    for (kind, content, expected) in [(1, [0, 0, 0, 2], "Kryo"), (4, [0; 4], "HFile"), (3, [0; 4], "damaged")] {
        let (table, id) = table_with(&[]).await;
        commit_log(&table, &id, [T1, T2], &[block(kind, &[(0, T1)], &content)]).await;
        assert_fails(table.read(At::Latest).await, expected);
    }
    let (table, id) = table_with(&[]).await;
    table.configure("hoodie.table.partial.update.mode=IGNORE_DEFAULTS").await;
    assert_eq!(table.rows().await, "1 5 a, 2 5 b");
    commit_log(&table, &id, [T1, T2], &[row(T1, 1, 6, "new")]).await;
    assert_fails(table.read(At::Latest).await, "IGNORE_DEFAULTS");
}
