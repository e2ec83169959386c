//! A checkpoint stands for everything before it.

use std::fs::{self, File};

use anylake_table::{
    ColumnStats, Comparison, Field, FileRole, Operation, PartitionTerm, Predicate, RowDeletes, Transform, Type, Value,
};
use arrow::json::ArrayWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value as Json, json};

use crate::fixture::{Fixture, add, definition};

/// The bodies of a checkpoint's actions of one kind.
fn actions(table: &Fixture, version: i64, kind: &str) -> Vec<Json> {
    let file = File::open(table.log_file(version, "checkpoint.parquet")).unwrap();
    let mut writer = ArrayWriter::new(Vec::new());
    for batch in ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap() {
        writer.write(&batch.unwrap()).unwrap();
    }
    writer.finish().unwrap();
    let rows: Vec<Json> = serde_json::from_slice(&writer.into_inner()).unwrap();
    rows.iter().filter_map(|row| row.get(kind).cloned()).collect()
}

fn remove_commits_before(table: &Fixture, version: i64) {
    (0..version).for_each(|version| fs::remove_file(table.log_file(version, "json")).unwrap());
}

#[tokio::test]
async fn a_checkpoint_carries_all_that_other_writers_left() {
    let table = Fixture::with(&[("delta.checkpointInterval", "3"), ("delta.checkpointPolicy", "v2")]).await;
    let vector = json!({"storageType": "p", "pathOrInlineDv": "/v", "offset": 1, "sizeInBytes": 34, "cardinality": 1});
    let extras = json!({"tags": {"k": "v"}, "deletionVector": vector, "baseRowId": 5, "defaultRowCommitVersion": 1,
        "clusteringProvider": "liquid", "stats": r#"{"numRecords":9}"#, "dataChange": false});
    let domain = |name, removed| json!({"domainMetadata": {"domain": name, "configuration": "{}", "removed": removed}});
    let txn = |version| json!({"txn": {"appId": "stream", "version": version}});
    let removal = |path, time| json!({"remove": {"path": path, "deletionTimestamp": time, "dataChange": true}});
    table.put_commit(1, &[add("a", extras.clone()), domain("kept", false), domain("gone", false), txn(1)]);
    table.put_commit(2, &[domain("gone", true), txn(2), removal("old", 1), removal("recent", table.environment.now())]);
    table.append(20).await;

    assert!(actions(&table, 3, "add").contains(&add("a", extras)["add"]));
    assert_eq!(actions(&table, 3, "remove").iter().map(|remove| &remove["path"]).collect::<Vec<_>>(), ["recent"]);
    assert_eq!(actions(&table, 3, "domainMetadata"), [domain("kept", false)["domainMetadata"].clone()]);
    assert_eq!(actions(&table, 3, "txn"), [txn(2)["txn"].clone()]);
    assert_eq!(actions(&table, 3, "checkpointMetadata"), [json!({"version": 3})]);
    remove_commits_before(&table, 3);
    assert_eq!(table.rows().await, [8, 20]);
}

#[tokio::test]
async fn a_checkpoint_prunes_as_the_commits_did() {
    let table = Fixture::new();
    let columns = definition(vec![Field::new("c", Type::Long)], &[("delta.checkpointInterval", "2")]);
    table.create(columns).await.commit().await.unwrap();
    let stats = |value: i64, nulls: i64| json!({"numRecords": 3, "minValues": {"c": value}, "maxValues": {"c": value}, "nullCount": {"c": nulls}});
    let files = [("one", stats(1, 0).to_string()), ("two", stats(2, 1).to_string()), ("torn", "{\"min".into())];
    let adds = files.map(|(path, stats)| add(path, json!({"stats": stats})));
    table.put_commit(1, &[&adds[..], &[add("unknown", json!({"stats": null}))]].concat());

    let c = table.latest().await.metadata().schema.fields[0].id;
    let cases = [
        (Predicate::Compare(c, Comparison::Eq, Value::Int(1)), vec!["one", "torn", "unknown"]),
        (Predicate::Compare(c, Comparison::Gt, Value::Int(2)), vec!["torn", "unknown"]),
        (Predicate::IsNull(c), vec!["torn", "two", "unknown"]),
    ];
    for from_checkpoint in [false, true] {
        if from_checkpoint {
            table.set("owner", "finance").await;
            remove_commits_before(&table, 2);
        }
        for (predicate, expected) in &cases {
            let kept = table.matching(predicate.clone()).await;
            let mut names: Vec<_> = kept.iter().map(|file| file.location.name()).collect();
            names.sort_unstable();
            assert_eq!(&names, expected, "{predicate:?}");
        }
    }
}

#[tokio::test]
async fn a_hint_that_is_wrong_or_unreadable_is_ignored() {
    let table = Fixture::with(&[("delta.checkpointInterval", "2")]).await;
    for rows in 1..=5 {
        table.append(rows).await;
    }
    for hint in [r#"{"version":2}"#, r#"{"version":5}"#, r#"{"version":99}"#, r#"{"version":-1}"#, "{"] {
        fs::write(table.log_file(0, "json").with_file_name("_last_checkpoint"), hint).unwrap();
        assert_eq!(table.rows().await, [1, 2, 3, 4, 5], "{hint}");
        assert!(table.at(1).await.is_ok(), "{hint}");
    }
}

#[tokio::test]
async fn statistics_stored_only_as_structs_prune_and_survive_a_delete() {
    let table = Fixture::new();
    let settings = [
        ("delta.checkpointInterval", "2"),
        ("delta.checkpoint.writeStatsAsJson", "false"),
        ("delta.checkpoint.writeStatsAsStruct", "true"),
        ("delta.enableDeletionVectors", "true"),
    ];
    let mut columns = definition(vec![Field::new("at", Type::TIMESTAMP), Field::new("p", Type::Int)], &settings);
    columns.partitioning =
        vec![PartitionTerm { source: columns.schema.fields[1].id, transform: Transform::Identity, name: None }];
    table.create(columns).await.commit().await.unwrap();
    let at = table.latest().await.metadata().schema.fields[0].id;
    let instant = Value::Int(1_000_000_000_000_000);
    for _ in 0..2 {
        let mut writer = table.begin(Operation::Overwrite { whole_table: true }).await;
        let mut file = writer.write(3, vec![Some(Value::Int(7))], FileRole::Data).await;
        file.stats.set(at, ColumnStats::constant(Some(&instant)));
        (writer.change.added, writer.change.removed) = (vec![file], table.files().await);
        writer.commit().await.unwrap();
    }
    let stored = &actions(&table, 2, "add")[0];
    assert_eq!((stored.get("stats"), &stored["partitionValues_parsed"]), (None, &json!({"p": 7})));
    remove_commits_before(&table, 2);

    let mut writer = table.begin(Operation::Delete).await;
    writer.change.deletes.push(RowDeletes { file: table.files().await.remove(0), positions: [0].into() });
    let earlier = || Predicate::Compare(at, Comparison::Lt, instant.clone());
    assert!(table.matching(earlier()).await.is_empty());
    writer.commit().await.unwrap();
    assert!(table.matching(earlier()).await.is_empty());
    assert_eq!(table.rows().await, [2]);
}
