//! Judging what a listing finds.

use anylake_table::{At, Operation, Version};

use crate::table::{MERGE_ON_READ, TestTable, VERSION_6, assert_fails};

#[tokio::test]
async fn files_of_failed_attempts_and_of_other_tables_are_not_rows() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    let (file, version) = (table.files().await.remove(0).location, table.versions().await[0]);
    let content = table.get(file.name()).await;
    let strays = [
        format!("other-0_0-0-1_{version}.parquet"),
        format!("other-0_0-0-0_{}.parquet", version.0 + 1),
        format!("backup/{}", file.name()),
        "inner/.hoodie/hoodie.properties".into(),
        "inner/.hoodie_partition_metadata".into(),
        "inner/old-0_0-0-0_20200101000000000.parquet".into(),
    ];
    for path in strays {
        table.put(&path, content.clone()).await;
    }
    assert_eq!(table.rows().await, "1 0 a");
}

#[tokio::test]
async fn a_missing_file_is_an_error_and_not_its_predecessor() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "old")]).await;
    let old = &table.files().await[0];
    table.begin(Operation::Update).await.rewrite(old, &[(1, 0, "new")]).await.commit().await.unwrap();
    let new = table.files().await.remove(0).location;
    table.storage().delete(&new).await.unwrap();
    assert_fails(table.read(At::Latest).await, &format!("{new} is missing"));
}

#[tokio::test]
async fn a_committed_log_that_is_cut_or_missing_is_an_error() {
    for properties in [MERGE_ON_READ, &[MERGE_ON_READ, &[VERSION_6]].concat()] {
        let table = TestTable::on_disk().with_rows(properties, &[(1, 0, "a")]).await;
        let file = &table.files().await[0];
        table.begin(Operation::Delete).await.log(file, &[], &[(1, 0, "a")]).await.commit().await.unwrap();
        let log = table.files().await.remove(0).logs.unwrap().files.remove(0).location;
        let content = table.get(log.name()).await;
        table.put(log.name(), content[..content.len() - 1].to_vec()).await;
        assert_fails(table.read(At::Latest).await, &format!("{log} is damaged"));
        table.storage().delete(&log).await.unwrap();
        assert_fails(table.read(At::Latest).await, &format!("{log} is missing"));
    }
}

#[tokio::test]
async fn an_old_version_does_not_list_later_logs() {
    let table = TestTable::on_disk().with_rows(&[MERGE_ON_READ, &[VERSION_6]].concat(), &[(1, 0, "a")]).await;
    let file = &table.files().await[0];
    table.begin(Operation::Update).await.log(file, &[(1, 0, "b")], &[]).await.commit().await.unwrap();
    let first = table.table().await.snapshot(&At::Version(table.versions().await[0])).await.unwrap();
    assert!(first.collect_files(Default::default()).await.unwrap()[0].has_same_rows(file));
}

#[tokio::test]
async fn the_backup_stands_in_while_java_rewrites_the_properties() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    table.put(".hoodie/hoodie.properties.backup", table.get(".hoodie/hoodie.properties").await).await;
    table.put(".hoodie/hoodie.properties", "hoodie.table.na").await;
    assert_eq!(table.rows().await, "1 0 a");
}

#[tokio::test]
async fn an_empty_completed_file_still_commits_its_data() {
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    table.append(&[(2, 0, "b")]).await;
    table.put(&format!(".hoodie/timeline/{}", table.names(".hoodie/timeline").await.pop().unwrap()), "").await;
    assert_eq!(table.rows().await, "1 0 a, 2 0 b");
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_by_name() {
    let refusals = [
        ("hoodie.table.version=5", "version 5"),
        ("hoodie.table.version=10", "version 10"),
        ("hoodie.table.base.file.format=HFILE", "HFILE"),
        ("hoodie.bootstrap.base.path=/elsewhere", "bootstrap"),
    ];
    for (setting, expected) in refusals {
        let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
        table.configure(setting).await;
        assert_fails(table.read(At::Latest).await, expected);
    }
    let table = TestTable::on_disk().with_rows(&[], &[(1, 0, "a")]).await;
    assert_fails(table.read(At::Version(Version(7))).await, &table.versions().await[0].to_string());
}
