//! Cleaning and archiving, beside what must hold them back.

use anylake_table::{At, Operation, Retention, Version};

use crate::table::{MERGE_ON_READ, TestTable, assert_fails};

pub const SHORT_TIMELINE: &[(&str, &str)] = &[("hoodie.keep.min.commits", "1"), ("hoodie.keep.max.commits", "2")];

async fn update(table: &TestTable, ts: i64) -> Version {
    let file = &table.files().await[0];
    table.begin(Operation::Update).await.rewrite(file, &[(1, ts, "a")]).await.commit().await.unwrap()
}

/// Gives up every version but the newest, and gives the number of files deleted.
pub async fn clean(table: &TestTable) -> usize {
    let retention = Retention { retain_last: Some(1), ..Retention::default() };
    let mut plan = table.table().await.plan_cleanup(&retention).await.unwrap();
    plan.begin().await.unwrap();
    table.storage().delete_all(plan.expired().iter().map(|file| file.location.clone()).collect()).await.unwrap();
    plan.finish().await.unwrap();
    plan.expired().len()
}

async fn active_writes(table: &TestTable) -> usize {
    table.names(".hoodie/timeline").await.iter().filter(|name| name.ends_with("commit")).count()
}

#[tokio::test]
async fn archived_versions_stay_readable_in_few_files() {
    let table =
        TestTable::in_store(|_, _| None).with_rows(&[MERGE_ON_READ, SHORT_TIMELINE].concat(), &[(1, 0, "a")]).await;
    for ts in 1..=28 {
        let (write, file) = (table.begin(Operation::Update).await, &table.files().await[0]);
        let write = if ts % 5 == 0 {
            write.rewrite(file, &[(1, ts, "a")]).await
        } else {
            write.log(file, &[(1, ts, "a")], &[]).await
        };
        write.commit().await.unwrap();
    }
    assert_eq!(active_writes(&table).await, 1);
    assert_eq!(table.files().await[0].logs.as_ref().unwrap().files.len(), 3);
    let archive = table.names(".hoodie/timeline/history").await;
    assert_eq!(archive.iter().filter(|name| name.ends_with(".parquet")).count(), 1 + 4);
    assert_eq!(table.table().await.history(None).await.unwrap().len(), 29);
    for (ts, version) in table.versions().await.into_iter().enumerate() {
        assert_eq!(table.read(At::Version(version)).await.unwrap(), format!("1 {ts} a"));
    }
}

#[tokio::test]
async fn a_snapshot_outlives_the_archiving_of_its_writes() {
    let table = TestTable::on_disk().with_rows(SHORT_TIMELINE, &[(1, 0, "a")]).await;
    let snapshot = table.table().await.snapshot(&At::Latest).await.unwrap();
    table.append(&[(2, 0, "b")]).await;
    table.append(&[(3, 0, "c")]).await;
    assert_eq!(active_writes(&table).await, 1);
    assert_eq!(snapshot.collect_files(Default::default()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn archiving_waits_for_a_pending_write() {
    let table = TestTable::on_disk().with_rows(SHORT_TIMELINE, &[(1, 0, "a")]).await;
    let pending = table.begin(Operation::Append).await.insert(&[(2, 0, "pending")]).await;
    table.append(&[(3, 0, "c")]).await;
    table.append(&[(4, 0, "d")]).await;
    assert_eq!((active_writes(&table).await, table.rows().await.as_str()), (3, "1 0 a, 3 0 c, 4 0 d"));
    pending.commit().await.unwrap();
    table.append(&[(5, 0, "e")]).await;
    assert_eq!(
        (active_writes(&table).await, table.rows().await.as_str()),
        (1, "1 0 a, 2 0 pending, 3 0 c, 4 0 d, 5 0 e")
    );
}

#[tokio::test]
async fn archiving_waits_until_replaced_files_are_cleaned() {
    let table = TestTable::on_disk().with_rows(SHORT_TIMELINE, &[(1, 0, "replaced")]).await;
    let overwrite = table.begin(Operation::Overwrite { whole_table: true }).await.remove(&table.files().await[0]);
    overwrite.insert(&[(2, 0, "b")]).await.commit().await.unwrap();
    table.append(&[(3, 0, "c")]).await;
    assert_eq!((active_writes(&table).await, table.rows().await.as_str()), (2, "2 0 b, 3 0 c"));
    assert_eq!(clean(&table).await, 1);
    table.append(&[(4, 0, "d")]).await;
    assert_eq!((active_writes(&table).await, table.rows().await.as_str()), (1, "2 0 b, 3 0 c, 4 0 d"));
    assert_eq!(table.versions().await.len(), 2);
}

#[tokio::test]
async fn cleaning_spares_a_savepoint_and_says_what_it_gave_up() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    let (saved, cleaned, newest) = (update(&table, 1).await, update(&table, 2).await, update(&table, 3).await);
    let opened = table.table().await;
    let services = opened.services().unwrap();
    services.create_savepoint(saved, "", "").await.unwrap();
    assert_eq!(clean(&table).await, 2);
    assert_eq!(table.versions().await, [saved, newest]);
    assert_fails(table.read(At::Version(cleaned)).await, "cleaned");
    assert_fails(services.rollback_instant(newest).await, "cleaned");
    services.rollback_to_savepoint(saved).await.unwrap();
    assert_eq!(table.rows().await, "1 1 a");
    services.delete_savepoint(saved).await.unwrap();
    let next = update(&table, 4).await;
    assert_eq!(table.versions().await.last(), Some(&next));
}

#[tokio::test]
async fn a_savepoint_made_meanwhile_stops_a_clean() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    update(&table, 1).await;
    let opened = table.table().await;
    let mut plan = opened.plan_cleanup(&Retention { retain_last: Some(1), ..Retention::default() }).await.unwrap();
    opened.services().unwrap().create_savepoint(table.versions().await[0], "", "").await.unwrap();
    assert_fails(plan.begin().await, "savepoint");
}

#[tokio::test]
async fn the_files_of_a_running_write_are_no_orphans() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    let before = table.begin(Operation::Append).await.insert(&[(2, 0, "b")]).await;
    let plan = table.table().await.plan_cleanup(&Retention::default()).await.unwrap();
    let after = table.begin(Operation::Append).await.insert(&[(3, 0, "c")]).await;
    assert!(plan.owns(&before.change.added[0].location) && plan.owns(&after.change.added[0].location));
    assert!(plan.owns(&table.location.join(".hoodie_partition_metadata")));
    assert!(!plan.owns(&table.location.join("stray.parquet")));
}
