//! Replaying logs that other writers made.

use std::fs;

use anylake_table::{FileRequest, Value, Version, version_at};
use serde_json::{Value as Json, json};

use crate::fixture::{Fixture, add, message, metadata, plain_metadata};

fn vector(offset: u32) -> Json {
    json!({"storageType": "p", "pathOrInlineDv": "/v.bin", "offset": offset, "sizeInBytes": 34, "cardinality": offset})
}

#[tokio::test]
async fn a_logical_file_is_its_path_and_its_vector() {
    let with_vector = |offset| add("a", json!({"stats": r#"{"numRecords":10}"#, "deletionVector": vector(offset)}));
    let table = Fixture::foreign(plain_metadata(), &[add("a", json!({}))]);
    table.put_commit(1, &[with_vector(1), json!({"remove": {"path": "a"}})]);
    assert_eq!(table.rows().await, [9]);
    table.put_commit(2, &[json!({"remove": {"path": "a", "deletionVector": vector(1)}}), with_vector(3)]);
    assert_eq!(table.rows().await, [7]);
}

#[tokio::test]
async fn paths_are_decoded_once_and_compared_resolved() {
    let paths = ["p=a%253Ab/x+y%20z", "gone%7E", "absolute"];
    let table = Fixture::foreign(plain_metadata(), &paths.map(|path| add(path, json!({}))));
    let absolute = format!("file:{}/absolute", table.root);
    table.put_commit(1, &[json!({"remove": {"path": "gone~"}}), json!({"remove": {"path": absolute}})]);
    assert_eq!(table.paths().await, ["p=a%3Ab/x+y z"]);
}

#[tokio::test]
async fn a_compaction_is_read_newest_first_and_only_in_place_of_missing_commits() {
    let (added, removed) = (|path| add(path, json!({})), |path| json!({"remove": {"path": path}}));
    let table = Fixture::foreign(plain_metadata(), &[]);
    table.put_commit(1, &[added("from-compaction"), removed("a"), added("a")]);
    fs::rename(table.log_file(1, "json"), table.log_file(1, "00000000000000000002.compacted.json")).unwrap();
    assert_eq!(table.paths().await, ["from-compaction"]);
    table.put_commit(1, &[added("a")]);
    table.put_commit(2, &[removed("a"), added("from-commit")]);
    assert_eq!(table.paths().await, ["from-commit"]);
}

#[tokio::test]
async fn a_commit_of_many_chunks_loses_no_line() {
    let adds: Vec<_> = (0..8000).map(|index| add(&format!("{index}"), json!({}))).collect();
    let table = Fixture::foreign(plain_metadata(), &adds);
    assert_eq!(table.files().await.len(), 8000);
}

#[tokio::test]
async fn partition_values_come_from_the_log_and_empty_is_null() {
    let columns = [("id", json!("long")), ("s", json!("string")), ("n", json!("integer")), ("t", json!("timestamp"))];
    let values = json!({"partitionValues": {"s": "", "N": "7", "t": "1970-01-01 00:00:01"}});
    let table = Fixture::foreign(metadata(&columns, &["s", "n", "t"]), &[add("s=other/n=8/a", values)]);
    assert_eq!(table.files().await[0].partition, [None, Some(Value::Int(7)), Some(Value::Int(1_000_000))]);
}

#[tokio::test]
async fn a_partition_value_of_the_wrong_type_matters_only_while_its_file_is_live() {
    let columns = [("id", json!("long")), ("p", json!("integer"))];
    let table = Fixture::foreign(metadata(&columns, &["p"]), &[add("a", json!({"partitionValues": {"p": "x"}}))]);
    assert!(message(table.latest().await.collect_files(FileRequest::default()).await).contains("'x' for 'p'"));
    table.put_commit(1, &[json!({"remove": {"path": "a"}})]);
    assert!(table.files().await.is_empty());
}

#[tokio::test]
async fn a_cut_or_missing_commit_is_named() {
    let table = Fixture::foreign(plain_metadata(), &[]);
    table.put_commit(2, &[add("b", json!({}))]);
    assert!(message(table.at(2).await).contains("version 1 is missing"));
    for content in ["", r#"{"add":{"path":"a","si"#] {
        fs::write(table.log_file(1, "json"), content).unwrap();
        assert!(message(table.at(2).await).contains("00000000000000000001.json is damaged"));
    }
    assert!(message(table.at(7).await).contains("has no version 7"));
}

#[tokio::test]
async fn commits_with_equal_or_falling_file_times_each_have_a_time() {
    let table = Fixture::foreign(plain_metadata(), &[]);
    for version in 1..4 {
        table.put_commit(version, &[add(&format!("{version}"), json!({}))]);
    }
    for (version, time) in [(0, 5000), (1, 5000), (2, 4000), (3, 9000)] {
        table.set_commit_time(version, time);
    }
    let table = table.table().await;
    let history = table.history(None).await.unwrap();
    assert_eq!(history.iter().map(|commit| commit.timestamp).collect::<Vec<_>>(), [9000, 5002, 5001, 5000]);
    for commit in history {
        assert_eq!(version_at(table.as_ref(), commit.timestamp).await.unwrap(), commit.version);
    }
    assert_eq!(version_at(table.as_ref(), 8999).await.unwrap(), Version(2));
}

#[tokio::test]
async fn commit_info_may_hold_any_json_or_be_absent() {
    let table = Fixture::foreign(plain_metadata(), &[]);
    let parameters = json!({"version": 3, "auto": false, "timestamp": null});
    table.put_commit(1, &[json!({"commitInfo": {"operation": "X", "operationParameters": parameters, "userId": 1}})]);
    let history = table.table().await.history(None).await.unwrap();
    assert_eq!(history[0].parameters, [("auto".into(), "false".into()), ("version".into(), "3".into())].into());
    assert_eq!(history[1].operation, "");
}
