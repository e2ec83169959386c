//! A reader that stands still while others commit, archive and clean.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anylake_storage::Storage;
use anylake_storage::faults::{FaultyStore, Request};
use anylake_table::{At, Edit, Environment, Intent, Operation};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::services::{SHORT_TIMELINE, clean};
use crate::table::{TestTable, assert_fails};

const TIMELINE: &str = ".hoodie/timeline";

/// The table for a reader that lets `meanwhile` happen just before its `nth` request of a kind for a path that ends so.
fn interrupted(
    table: &TestTable,
    (nth, kind, ending): (usize, Request, &'static str),
    meanwhile: impl Future<Output = ()> + Send + 'static,
) -> TestTable {
    let (count, meanwhile) = (AtomicUsize::new(1), Mutex::new(Some(meanwhile)));
    let store = FaultyStore::new(table.storage().resolve(&table.location).unwrap().0, move |request, path| {
        if request == kind && path.ends_with(ending) && count.fetch_add(1, Ordering::SeqCst) == nth {
            block_in_place(|| Handle::current().block_on(meanwhile.lock().unwrap().take().unwrap()));
        }
        None
    });
    let mut reader = table.clone();
    reader.environment = Environment::new(Storage::default().with_store(&table.location, Arc::new(store)));
    reader
}

async fn append_each(table: TestTable, ids: std::ops::RangeInclusive<i64>) {
    for id in ids {
        table.append(&[(id, 0, "a")]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_listing_that_archiving_tore_loses_no_row() {
    // What a listing caught before it was removed: the first write, or the second one's pending file.
    for (write, ending) in [(0, ".commit"), (1, ".inflight")] {
        let table = TestTable::in_store(|_, _| None).with_rows(SHORT_TIMELINE, &[(1, 0, "a")]).await;
        table.append(&[(2, 0, "a")]).await;
        let name = table.names(TIMELINE).await.into_iter().filter(|name| name.ends_with(ending)).nth(write).unwrap();
        let path = format!("{TIMELINE}/{name}");
        let content = table.get(&path).await;
        table.append(&[(3, 0, "a")]).await;
        assert!(!table.names(TIMELINE).await.contains(&name));
        table.put(&path, content).await;

        let (storage, file) = (table.storage().clone(), table.location.join(&path));
        let reader =
            interrupted(&table, (2, Request::List, TIMELINE), async move { storage.delete(&file).await.unwrap() });
        assert_eq!(reader.rows().await, "1 0 a, 2 0 a, 3 0 a", "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_is_archived_after_it_was_listed_is_read_from_the_archive() {
    for wants_history in [false, true] {
        let table = TestTable::in_store(|_, _| None).with_rows(SHORT_TIMELINE, &[(1, 0, "a")]).await;
        let first = table.versions().await[0];
        table.append(&[(2, 0, "a")]).await;
        let reader = interrupted(&table, (1, Request::Get, ".commit"), append_each(table.clone(), 3..=5));
        if wants_history {
            assert_eq!(reader.table().await.history(Some(1)).await.unwrap()[0].parent, Some(first));
        } else {
            assert_eq!(reader.rows().await, "1 0 a, 2 0 a");
        }
        assert_eq!(table.versions().await.len(), 5);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_of_the_archive_does_not_fail_its_reader() {
    let table = TestTable::in_store(|_, _| None).with_rows(SHORT_TIMELINE, &[(1, 0, "a")]).await;
    append_each(table.clone(), 2..=3).await;
    let reader = interrupted(&table, (1, Request::Get, "_0.parquet"), append_each(table.clone(), 4..=27));
    let (seen, all) = (reader.versions().await, table.versions().await);
    assert!(seen.len() >= 3 && all.len() == 27 && all.starts_with(&seen), "{seen:?} of {all:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_whose_stored_schema_is_archived_starts_again() {
    let table = TestTable::in_store(|_, _| None).with_rows(SHORT_TIMELINE, &[(1, 0, "a")]).await;
    let mut schema = table.table().await.snapshot(&At::Latest).await.unwrap().metadata().schema.clone();
    schema.fields[2].name = "remark".into();
    let rename = Intent { edits: vec![Edit::Schema(schema)], ..Intent::new(Operation::Alter) };
    table.try_begin(rename).await.unwrap().commit().await.unwrap();
    let reader = interrupted(&table, (1, Request::List, ".schema"), append_each(table.clone(), 2..=4));
    assert_eq!(reader.rows().await, "1 0 a, 2 0 a, 3 0 a, 4 0 a");
}

#[tokio::test]
async fn a_version_that_is_cleaned_while_it_is_read_fails_and_loses_no_row() {
    let table = TestTable::on_disk().with_rows(SHORT_TIMELINE, &[(1, 0, "a")]).await;
    let archived_file = table.files().await.remove(0);
    append_each(table.clone(), 2..=3).await;
    let old = table.table().await.snapshot(&At::Latest).await.unwrap();
    table.begin(Operation::Update).await.rewrite(&archived_file, &[(1, 1, "a")]).await.commit().await.unwrap();
    let retained = table.table().await.snapshot(&At::Latest).await.unwrap();
    assert_eq!(clean(&table).await, 1);
    assert_fails(old.collect_files(Default::default()).await, "cleaned away");
    assert_eq!(retained.collect_files(Default::default()).await.unwrap().len(), 3);
}
