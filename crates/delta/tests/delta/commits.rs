//! Commits, among other writers and on storage that fails.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anylake_storage::faults::{Fault, FaultyStore, Request};
use anylake_storage::object_store::memory::InMemory;
use anylake_storage::{Location, Storage};
use anylake_table::{
    Delete, Edit, Environment, Error, Field, FileRole, Operation, PartitionTerm, Predicate, RowDeletes, Transform,
    Type, Value, Version, deletion_vector,
};
use futures::future::join_all;
use serde_json::json;

use crate::fixture::{Fixture, Writer, add, definition, message, plain_metadata};

const VECTORS: (&str, &str) = ("delta.enableDeletionVectors", "true");

async fn deleting(table: &Fixture, positions: &[u64]) -> Writer {
    let mut writer = table.begin(Operation::Delete).await;
    let file = table.files().await.remove(0);
    writer.change.deletes.push(RowDeletes { file, positions: positions.iter().collect() });
    writer.change.read = Some(Predicate::True);
    writer
}

/// An empty table on a remote store whose requests go to `script` once the table exists.
async fn remote(script: fn(Request, &str) -> Option<Fault>) -> Fixture {
    let armed = Arc::new(AtomicBool::new(false));
    let is_armed = Arc::clone(&armed);
    let store = FaultyStore::new(Arc::new(InMemory::new()), move |request, path| {
        script(request, path).filter(|_| is_armed.load(Ordering::Relaxed))
    });
    let mut table = Fixture::new();
    table.root = Location::parse("memory://bucket/t").unwrap();
    table.environment = Environment::new(Storage::default().with_store(&table.root, Arc::new(store)));
    let columns = vec![Field::new("id", Type::Long)];
    table.create(definition(columns, &[("delta.checkpointInterval", "1")])).await.commit().await.unwrap();
    armed.store(true, Ordering::Relaxed);
    table
}

#[tokio::test]
async fn a_lost_reply_commits_once() {
    let table =
        remote(|request, path| (request == Request::Put && path.ends_with(".json")).then_some(Fault::LoseReply)).await;
    assert_eq!(table.begin(Operation::Append).await.adding(5).await.commit().await.unwrap(), Some(Version(1)));
    assert_eq!(table.rows().await, [5]);
}

#[tokio::test]
async fn a_commit_that_cannot_be_read_back_is_unknown() {
    let table = remote(|_, path| path.ends_with("1.json").then_some(Fault::LoseReply)).await;
    let outcome = table.begin(Operation::Append).await.adding(5).await.commit().await;
    assert!(matches!(outcome, Err(Error::UnknownOutcome(_))), "{outcome:?}");
}

#[tokio::test]
async fn a_failed_checkpoint_does_not_fail_its_commit() {
    let table = remote(|_, path| path.ends_with(".checkpoint.parquet").then_some(Fault::Fail)).await;
    table.append(5).await;
    assert_eq!(table.rows().await, [5]);
}

#[tokio::test]
async fn racing_appends_all_land_with_their_own_row_ids_and_times() {
    let table = Fixture::with(&[("delta.enableRowTracking", "true"), ("delta.enableInCommitTimestamps", "true")]).await;
    let writers = join_all((0..6).map(|_| async { table.begin(Operation::Append).await.adding(10).await })).await;
    for outcome in join_all(writers.into_iter().map(Writer::commit)).await {
        outcome.unwrap();
    }
    let time = |version| table.actions(version, "commitInfo")[0]["inCommitTimestamp"].as_i64().unwrap();
    for version in 1..=6 {
        let add = &table.actions(version, "add")[0];
        assert_eq!((&add["baseRowId"], &add["defaultRowCommitVersion"]), (&json!(version * 10 - 10), &json!(version)));
        assert!(time(version) > time(version - 1));
    }
    assert_eq!(table.actions(6, "domainMetadata")[0]["configuration"], r#"{"rowIdHighWaterMark":59}"#);
}

#[tokio::test]
async fn of_two_creations_one_wins() {
    let table = Fixture::new();
    let columns = || definition(vec![Field::new("id", Type::Long)], &[]);
    let (first, second) =
        (table.create(columns()).await.adding(1).await, table.create(columns()).await.adding(2).await);
    first.commit().await.unwrap();
    assert!(matches!(second.commit().await, Err(Error::AlreadyExists(_))));
    assert_eq!(table.rows().await, [1]);
}

#[tokio::test]
async fn deleted_rows_stay_deleted_when_a_compaction_or_another_delete_races() {
    let table = Fixture::with(&[VECTORS]).await;
    table.append(10).await;
    let mut compaction = table.begin(Operation::Optimize { zorder: Vec::new() }).await.adding(10).await;
    compaction.change.removed = table.files().await;
    let other_delete = deleting(&table, &[7]).await;
    deleting(&table, &[0, 1]).await.commit().await.unwrap();
    assert!(matches!(compaction.commit().await, Err(Error::Conflict(_))));
    assert!(matches!(other_delete.commit().await, Err(Error::Conflict(_))));
    assert_eq!(table.rows().await, [8]);
}

#[tokio::test]
async fn an_append_does_not_land_on_a_definition_that_it_has_not_seen() {
    let table = Fixture::with(&[]).await;
    let writer = table.begin(Operation::Append).await.adding(1).await;
    table.alter(Edit::AddCheck(anylake_table::Check { name: "c".into(), sql: "id > 0".into() })).await.unwrap();
    assert!(matches!(writer.commit().await, Err(Error::Conflict(_))));
}

#[tokio::test]
async fn a_writer_that_fell_behind_a_cleaned_log_does_not_commit_into_the_gap() {
    let table = Fixture::with(&[("delta.checkpointInterval", "3")]).await;
    let stale = table.begin(Operation::Append).await.adding(9).await;
    for rows in 1..=3 {
        table.append(rows).await;
    }
    (0..3).for_each(|version| fs::remove_file(table.log_file(version, "json")).unwrap());
    assert_eq!(stale.commit().await.unwrap(), Some(Version(4)));
    assert_eq!(table.rows().await, [1, 2, 3, 9]);
}

#[tokio::test]
async fn a_write_to_a_dropped_table_does_not_bring_it_back() {
    let table = Fixture::with(&[]).await;
    let writer = table.begin(Operation::Append).await.adding(1).await;
    table.environment.storage.delete_folder(&table.root).await.unwrap();
    assert!(message(writer.commit().await).contains("there is no Delta table"));
}

#[tokio::test]
async fn a_new_vector_replaces_the_old_one_exactly() {
    let stats = r#"{"numRecords":10,"maxValues":{"id":1.23456789012345678901234567890}}"#;
    let table = Fixture::foreign(plain_metadata(), &[add("a%7eb", json!({"stats": stats, "tags": {"k": "v"}}))]);
    table.set(VECTORS.0, VECTORS.1).await;
    deleting(&table, &[1]).await.commit().await.unwrap();
    deleting(&table, &[1, 4]).await.commit().await.unwrap();

    let (first, removed, second) =
        (&table.actions(2, "add")[0], &table.actions(3, "remove")[0], &table.actions(3, "add")[0]);
    assert_eq!((&removed["path"], &removed["deletionVector"]), (&json!("a%7eb"), &first["deletionVector"]));
    assert_eq!(second["stats"], stats.replace("}}", r#"},"tightBounds":false}"#));
    assert_eq!(second["tags"], json!({"k": "v"}));
    let file = table.files().await.remove(0);
    let [Delete::Vector(vector)] = &file.deletes[..] else { panic!("{file:?}") };
    let positions = deletion_vector::load(&table.environment.storage, vector, &file.location).await.unwrap();
    assert_eq!(positions.iter().collect::<Vec<_>>(), [1, 4]);
}

#[tokio::test]
async fn a_path_is_logged_in_the_only_spelling_that_spark_does_not_vacuum() {
    let table = Fixture::new();
    let mut columns = definition(vec![Field::new("id", Type::Long), Field::new("p", Type::String)], &[]);
    let source = columns.schema.fields[1].id;
    columns.partitioning = vec![PartitionTerm { source, transform: Transform::Identity, name: None }];
    let mut writer = table.create(columns).await;
    let file = writer.write(1, vec![Some(Value::String("é+ (a:b)|~&".into()))], FileRole::Data).await;
    writer.change.added.push(file.clone());
    writer.commit().await.unwrap();
    assert_eq!(table.actions(0, "add")[0]["path"], format!("p=é+%20(a%253Ab)%7C~&/{}", file.location.name()));
    assert_eq!(table.files().await[0].location, file.location);
}

#[tokio::test]
async fn a_file_whose_rows_are_all_deleted_is_removed() {
    let table = Fixture::with(&[VECTORS]).await;
    table.append(2).await;
    deleting(&table, &[0, 1]).await.commit().await.unwrap();
    assert!(table.files().await.is_empty());
}

#[tokio::test]
async fn a_compaction_changes_no_data_even_in_an_append_only_table() {
    let table = Fixture::with(&[("delta.appendOnly", "true")]).await;
    table.append(2).await;
    let mut writer = table.begin(Operation::Optimize { zorder: vec!["id".into()] }).await.adding(2).await;
    writer.change.removed = table.files().await;
    writer.commit().await.unwrap();
    assert_eq!(
        (&table.actions(2, "add")[0]["dataChange"], &table.actions(2, "remove")[0]["dataChange"]),
        (&json!(false), &json!(false))
    );
    let info = &table.actions(2, "commitInfo")[0];
    let parameters = json!({"predicate": "[]", "zOrderBy": r#"["id"]"#, "clusterBy": "[]", "auto": false});
    assert_eq!((&info["operationParameters"], &info["isBlindAppend"]), (&parameters, &json!(false)));
    assert_eq!(
        (&info["isolationLevel"], &info["operationMetrics"]["p50FileSize"]),
        (&json!("SnapshotIsolation"), &json!("4"))
    );
}

#[tokio::test]
async fn a_restore_brings_back_files_and_metadata_but_keeps_the_protocol() {
    let table = Fixture::with(&[]).await;
    table.append(1).await;
    table.set(VECTORS.0, VECTORS.1).await;
    table.overwrite(2).await;
    table.restoring(1).await.commit().await.unwrap();
    let snapshot = table.latest().await;
    assert_eq!(table.rows().await, [1]);
    assert!(snapshot.metadata().properties.is_empty());
    assert_eq!(snapshot.metadata().protocol.reader_version, 3);
    let info = &table.actions(4, "commitInfo")[0];
    assert_eq!(info["operationParameters"], json!({"version": 1, "timestamp": null}));
    assert_eq!(info["operationMetrics"]["numOfFilesAfterRestore"], "1");
}
