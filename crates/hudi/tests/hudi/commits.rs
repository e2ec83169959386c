//! Several writers, and storage that fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anylake_storage::faults::{Fault, Request};
use anylake_table::{At, Error, Intent, Operation};
use itertools::Itertools;

use crate::table::{MERGE_ON_READ, TestTable, VERSION_6, assert_fails};

const TIMELINE: &str = ".hoodie/timeline";

#[tokio::test]
async fn a_write_that_began_first_and_completed_last_is_the_later_version() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    let slow = table.begin(Operation::Append).await.insert(&[(2, 0, "slow")]).await;
    let quick = table.append(&[(3, 0, "quick")]).await;
    let slow = slow.commit().await.unwrap();

    assert!(slow.0 < quick.0);
    assert_eq!(table.versions().await[1..], [quick, slow]);
    assert_eq!(table.read(At::Version(quick)).await.unwrap(), "1 0 a, 3 0 quick");
    assert_eq!(table.read(At::Version(slow)).await.unwrap(), "1 0 a, 2 0 slow, 3 0 quick");
    let history = table.table().await.history(None).await.unwrap();
    assert_eq!((history[0].version, history[0].parent), (slow, Some(quick)));
    assert!(history[0].timestamp > history[1].timestamp);
}

#[tokio::test]
async fn without_completion_times_an_overtaken_write_has_to_run_again() {
    let table = TestTable::on_disk().with_rows(&[VERSION_6], &[(1, 0, "a")]).await;
    let slow = table.begin(Operation::Append).await.insert(&[(2, 0, "slow")]).await;
    table.append(&[(3, 0, "quick")]).await;
    assert!(matches!(slow.commit().await, Err(Error::Conflict(_))));
    assert_eq!(table.rows().await, "1 0 a, 3 0 quick");
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_appends_each_take_their_own_instant() {
    for table in [TestTable::on_disk(), TestTable::in_store(|_, _| None)] {
        let table = table.with_rows(&[], &[(0, 0, "x")]).await;
        let appends = (1..7).map(|id| {
            let table = table.clone();
            tokio::spawn(async move { table.append(&[(id, 0, "x")]).await })
        });
        let versions = futures::future::try_join_all(appends).await.unwrap();
        assert!(versions.iter().all_unique());
        assert_eq!(table.rows().await, (0..7).map(|id| format!("{id} 0 x")).join(", "));
    }
}

#[tokio::test]
async fn of_two_changes_to_one_group_the_second_leaves_nothing_behind() {
    for properties in [MERGE_ON_READ, &[MERGE_ON_READ, &[VERSION_6]].concat()] {
        let table = TestTable::on_disk().with_rows(properties, &[(1, 0, "a"), (2, 0, "b")]).await;
        let file = &table.files().await[0];
        let delete = table.begin(Operation::Delete).await.log(file, &[], &[(1, 0, "a")]).await;
        let compaction = table.begin(Operation::CompactLogs).await.rewrite(file, &[(1, 0, "a"), (2, 0, "b")]).await;
        delete.commit().await.unwrap();
        assert!(matches!(compaction.commit().await, Err(Error::Conflict(_))));
        assert_eq!(table.rows().await, "2 0 b");
        assert_eq!(table.names("").await.iter().filter(|name| name.ends_with(".parquet")).count(), 1);
    }
}

#[tokio::test]
async fn a_pending_log_is_no_conflict_for_its_own_write() {
    let table = TestTable::on_disk().with_rows(&[MERGE_ON_READ, &[VERSION_6]].concat(), &[(1, 0, "a")]).await;
    let other = table.begin(Operation::Append).await.insert(&[(2, 0, "b")]).await;
    let update = table.begin(Operation::Update).await.log(&table.files().await[0], &[(1, 0, "new")], &[]).await;
    other.commit().await.unwrap();
    update.commit().await.unwrap();
    assert_eq!(table.rows().await, "1 0 new, 2 0 b");
}

#[tokio::test]
async fn of_two_creations_one_wins_and_the_other_shows_no_row() {
    let table = TestTable::on_disk();
    let loser = table.create(&[]).await.insert(&[(1, 0, "loser")]).await;
    assert!(table.open().await.is_none());
    table.create(&[]).await.insert(&[(2, 0, "winner")]).await.commit().await.unwrap();
    assert_eq!(table.rows().await, "2 0 winner");
    assert!(matches!(loser.commit().await, Err(Error::AlreadyExists(_))));
    assert_eq!(table.rows().await, "2 0 winner");
}

#[tokio::test]
async fn a_creation_leaves_nothing_when_aborted_and_no_rows_when_killed() {
    let table = TestTable::on_disk();
    table.create(&[]).await.insert(&[(1, 0, "aborted")]).await.transaction.abort().await;
    assert!(!table.location.local_path().unwrap().exists());
    drop(table.create(&[]).await.insert(&[(1, 0, "killed")]).await);
    let table = table.with_rows(&[], &[(2, 0, "b")]).await;
    assert_eq!((table.rows().await.as_str(), table.names(TIMELINE).await.len()), ("2 0 b", 3));
}

#[tokio::test]
async fn a_table_that_lost_its_properties_is_not_built_over() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    let properties = table.get(".hoodie/hoodie.properties").await;
    table.storage().delete(&table.location.join(".hoodie/hoodie.properties")).await.unwrap();
    assert_fails(table.create(&[]).await.insert(&[(2, 0, "b")]).await.commit().await, "lost its hoodie.properties");
    table.put(".hoodie/hoodie.properties", properties).await;
    assert_eq!(table.rows().await, "1 0 a");
}

#[tokio::test]
async fn the_next_write_rolls_back_one_whose_writer_died() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    let running = table.begin(Operation::Append).await.insert(&[(2, 0, "running")]).await;
    drop(table.begin(Operation::Append).await.insert(&[(3, 0, "dead")]).await);
    let abandoned = async || table.table().await.services().unwrap().abandoned_writes().await.unwrap().len();
    assert_eq!(abandoned().await, 1);
    table.append(&[(4, 0, "next")]).await;
    running.commit().await.unwrap();
    assert_eq!((abandoned().await, table.rows().await.as_str()), (0, "1 0 a, 2 0 running, 4 0 next"));
    assert_eq!(table.names("").await.iter().filter(|name| name.ends_with(".parquet")).count(), 3);
}

#[tokio::test]
async fn a_write_that_another_engine_rolled_back_does_not_complete() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    let write = table.begin(Operation::Append).await.insert(&[(2, 0, "b")]).await;
    let inflight = table.names(TIMELINE).await.into_iter().rfind(|name| name.ends_with(".inflight")).unwrap();
    table.storage().delete(&table.location.join(TIMELINE).join(&inflight)).await.unwrap();
    assert_fails(write.commit().await, "rolled back");
}

#[tokio::test]
async fn lost_replies_to_the_lock_and_the_commit_make_one_version() {
    let is_vital =
        |path: &str| [".commit", "table_lock.json", "hoodie.properties"].iter().any(|end| path.ends_with(end));
    let table = TestTable::in_store(move |request, path| {
        (request == Request::Put && is_vital(path)).then_some(Fault::LoseReply)
    });
    let table = table.with_rows(&[], &[(1, 0, "a")]).await;
    table.append(&[(2, 0, "b")]).await;
    assert_eq!((table.versions().await.len(), table.rows().await.as_str()), (2, "1 0 a, 2 0 b"));
    assert!(table.get(".hoodie/.locks/table_lock.json").await.starts_with(br#"{"expired":true,"validUntil":"#));
}

#[tokio::test]
async fn a_commit_that_cannot_be_read_back_is_unknown_and_loses_nothing() {
    let broken = Arc::new(AtomicBool::new(false));
    let (is_broken, sent) = (broken.clone(), AtomicBool::new(false));
    let table = TestTable::in_store(move |request, path| {
        let is_commit = is_broken.load(Ordering::SeqCst) && path.ends_with(".commit");
        let was_sent = is_commit && sent.fetch_or(request == Request::Put, Ordering::SeqCst);
        (is_commit && (request == Request::Put || was_sent)).then_some(Fault::LoseReply)
    });
    let table = table.with_rows(&[], &[(1, 0, "a")]).await;
    let write = table.begin(Operation::Append).await.insert(&[(2, 0, "b")]).await;
    broken.store(true, Ordering::SeqCst);
    assert!(matches!(write.commit().await, Err(Error::UnknownOutcome(_))));
    broken.store(false, Ordering::SeqCst);
    assert_eq!(table.rows().await, "1 0 a, 2 0 b");
    // The commit might still have been on its way, so nobody else may commit yet.
    assert!(table.get(".hoodie/.locks/table_lock.json").await.starts_with(br#"{"expired":false,"#));
}

#[tokio::test]
async fn another_writers_lease_is_waited_for() {
    let table = TestTable::in_store(|_, _| None).with_rows(&[], &[(1, 0, "a")]).await;
    let until = table.environment.now() + 200;
    table
        .put(".hoodie/.locks/table_lock.json", format!(r#"{{"expired":false,"validUntil":{until},"owner":"x"}}"#))
        .await;
    table.append(&[(2, 0, "b")]).await;
    let (_, began) = table.table().await.versions().await.unwrap()[1];
    assert!(began > until + 500, "{began} is within the lease, or what Spark allows for clocks");
}

#[tokio::test]
async fn a_write_whose_rollback_has_begun_does_not_complete() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    let write = table.begin(Operation::Append).await.insert(&[(2, 0, "b")]).await;
    let inflight = table.names(TIMELINE).await.into_iter().rfind(|name| name.ends_with(".inflight")).unwrap();
    let time: u64 = inflight.trim_end_matches(".inflight").parse().unwrap();
    let plan = format!(r#"{{"instantToRollback":{{"commitTime":"{time}","action":"commit"}}}}"#);
    table.put(&format!("{TIMELINE}/20200101000000000.rollback.requested"), plan).await;
    assert_fails(write.commit().await, "rolled back");
}

#[tokio::test]
async fn a_lease_that_has_run_out_is_taken_over() {
    let table = TestTable::in_store(|_, _| None).with_rows(&[], &[(1, 0, "a")]).await;
    table.put(".hoodie/.locks/table_lock.json", r#"{"expired":false,"validUntil":1,"owner":"gone"}"#).await;
    table.append(&[(2, 0, "b")]).await;
    assert_eq!(table.rows().await, "1 0 a, 2 0 b");
}

#[tokio::test]
async fn an_upgrade_during_a_write_is_a_conflict() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    let write = table.begin(Operation::Append).await.insert(&[(2, 0, "b")]).await;
    table.configure("hoodie.table.version=9").await;
    assert!(matches!(write.commit().await, Err(Error::Conflict(_))));
}

#[tokio::test]
async fn the_metadata_table_is_retired_but_indexes_need_consent() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    table.configure("hoodie.table.metadata.partitions=files,record_index\nhoodie.unknown=kept").await;
    table.put(".hoodie/metadata/files/listing", "stale").await;
    assert_fails(table.try_begin(Intent::new(Operation::Append)).await, "record_index");

    let consenting = Intent { may_drop_indexes: true, ..Intent::new(Operation::Append) };
    table.try_begin(consenting).await.unwrap().insert(&[(2, 0, "b")]).await.commit().await.unwrap();
    let properties = String::from_utf8(table.get(".hoodie/hoodie.properties").await).unwrap();
    assert!(!properties.contains("record_index") && properties.contains("hoodie.unknown=kept"));
    assert!(table.names(".hoodie/metadata/files").await.is_empty());
}

#[tokio::test]
async fn what_cannot_be_written_is_refused_by_name() {
    for setting in ["hoodie.table.cdc.enabled=true", "hoodie.record.merge.mode=CUSTOM"] {
        let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
        table.configure(setting).await;
        assert_fails(table.try_begin(Intent::new(Operation::Update)).await, setting);
    }
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    table.configure("hoodie.index.type=BUCKET").await;
    let layout = table.begin(Operation::Append).await.transaction.layout();
    assert_fails(layout.new_file(&Vec::new(), anylake_table::FileRole::Data).await, "bucket index");
    table.put(".hoodie/timeline/20200101000000000.indexing.requested", "").await;
    assert_fails(table.try_begin(Intent::new(Operation::Append)).await, "indexing");
}

#[tokio::test]
async fn a_single_complex_key_takes_the_form_of_the_stored_ones() {
    for (first_generator, expected) in [("SIMPLE", "2"), ("COMPLEX", "id:2")] {
        let table = TestTable::on_disk();
        let mut creation = table.create(&[("primaryKey", "id")]).await;
        anylake_table::commit(&table.environment, creation.transaction.as_mut(), None, &creation.change).await.unwrap();
        table.configure(&format!("hoodie.table.keygenerator.type={first_generator}")).await;
        table.append(&[(1, 0, "a")]).await;
        table.configure("hoodie.table.keygenerator.type=COMPLEX").await;
        let write = table.begin(Operation::Append).await.insert(&[(2, 0, "b")]).await;
        let footer = table.environment.footers.get(&write.change.added[0].location).await.unwrap();
        let entries = footer.metadata.file_metadata().key_value_metadata().unwrap();
        let least = entries.iter().find(|entry| entry.key == "hoodie_min_record_key").unwrap();
        assert_eq!(least.value.as_deref(), Some(expected));
    }
}
