//! What every remote store is given: the cache, the trial of conditions, and renewed credentials.

use std::sync::atomic::{AtomicUsize, Ordering};

use object_store::memory::InMemory;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;
use crate::faults::{FaultyStore, Request};
use crate::{Options, Published, Refresh, Storage};

/// A bucket, and the number of reads that have reached it.
fn bucket() -> (Storage, Location, Arc<AtomicUsize>) {
    let (root, reads) = (Location::parse("memory://bucket").unwrap(), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&reads);
    let store = FaultyStore::new(Arc::new(InMemory::new()), move |request, _| {
        counter.fetch_add(usize::from(request == Request::Get), Ordering::Relaxed);
        None
    });
    (Storage::default().with_remote_store(&root, Arc::new(store)), root, reads)
}

#[tokio::test]
async fn a_listed_file_is_read_once_until_it_is_replaced() {
    let (storage, root, reads) = bucket();
    for (content, expected_reads) in [("old", 1), ("new", 2)] {
        storage.put(&root.join("0.json"), content.into()).await.unwrap();
        let listed = storage.list(&root).await.unwrap().files.remove(0);
        assert_eq!(storage.get_listed(&listed).await.unwrap(), content);
        assert_eq!(storage.get_listed_ranges(&listed, &[0..1, 1..9]).await.unwrap(), [&content[..1], &content[1..]]);
        assert_eq!(reads.load(Ordering::Relaxed), expected_reads);
    }
}

#[tokio::test]
async fn near_ranges_of_a_large_file_are_one_request() {
    let (storage, root, reads) = bucket();
    let content: Vec<u8> = (0..6_000_000_u32).map(|i| (i % 251) as u8).collect();
    storage.put(&root.join("checkpoint"), content.clone().into()).await.unwrap();
    let listed = storage.list(&root).await.unwrap().files.remove(0);
    for _ in 0..2 {
        let parts = storage.get_listed_ranges(&listed, &[0..10, 500..510, 5_000_000..5_000_010]).await.unwrap();
        assert_eq!(parts, [&content[..10], &content[500..510], &content[5_000_000..5_000_010]]);
        assert_eq!(reads.load(Ordering::Relaxed), 2);
    }
}

#[tokio::test]
async fn only_a_name_with_a_uuid_is_taken_on_trust() {
    let (storage, root, _) = bucket();
    for (name, expected) in [("0b9c6d0e-6f0a-4c0e-9d53-1f2a3b4c5d6e-m0.avro", "old"), ("m0.avro", "new")] {
        storage.put(&root.join(name), "old".into()).await.unwrap();
        storage.get_immutable(&root.join(name)).await.unwrap();
        storage.put(&root.join(name), "new".into()).await.unwrap();
        assert_eq!(storage.get_immutable(&root.join(name)).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn the_trial_of_conditions_leaves_nothing_behind() {
    let (storage, root, _) = bucket();
    assert!(matches!(storage.put_if_absent(&root.join("log/0"), "a".into()).await.unwrap(), Published::Ours));
    let files: Vec<_> = storage.list_all(&root).map_ok(|file| file.location).try_collect().await.unwrap();
    assert_eq!(files, [root.join("log/0")]);
}

#[tokio::test]
async fn folder_markers_are_not_files() {
    let (storage, root, _) = bucket();
    for (name, content) in [("t/empty", ""), ("t/empty2", "1"), ("t/p=1", ""), ("t/p=1/data", "1")] {
        storage.put(&root.join(name), content.into()).await.unwrap();
    }
    let files = storage.list_all(&root).map_ok(|file| file.location.path().to_string());
    assert_eq!(files.try_collect::<Vec<_>>().await.unwrap(), ["t/empty", "t/empty2", "t/p=1/data"]);
}

/// An S3 on loopback whose every file holds the key id that it was asked for with.
async fn mirror() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (mut lines, mut key) = (BufReader::new(socket).lines(), String::new());
            while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
                key.extend(line.split_once("Credential=").and_then(|(_, scope)| scope.split('/').next()));
            }
            let reply = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\netag: 1\r\n", key.len());
            let reply = format!("{reply}last-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n{key}");
            lines.get_mut().write_all(reply.as_bytes()).await.unwrap();
        }
    });
    url
}

fn keys(id: &str, more: &[(&str, &str)]) -> Options {
    let keys = [("s3.access-key-id", id), ("s3.secret-access-key", "hunter2")];
    keys.iter().chain(more).map(|(key, value)| (key.to_string(), (*value).into())).collect()
}

#[derive(Debug)]
struct Catalog;

#[async_trait]
impl Refresh for Catalog {
    async fn refresh(&self) -> Result<Options, String> {
        Ok(keys("renewed", &[]))
    }
}

#[tokio::test]
#[cfg_attr(not(feature = "s3"), ignore = "it needs the feature s3")]
async fn each_table_is_reached_with_its_own_credentials() {
    let (root, endpoint) = (Location::parse("s3://bucket").unwrap(), mirror().await);
    let configured = keys("user", &[("s3.endpoint", &endpoint), ("s3.region", "here")]);
    let storage = Storage::default().with_options(&root, configured).unwrap();
    let engine = storage.clone();
    let key_for = async |path: &str| engine.get(&root.join(path)).await.map_err(|error| error.to_string());

    storage.accept_vended(&root.join("a"), keys("first", &[("unknown", "1")]), None).unwrap();
    assert_eq!(key_for("a/data").await.unwrap(), "first");
    assert_eq!(key_for("a2/data").await.unwrap(), "user");
    storage.accept_vended(&root.join("a"), keys("second", &[]), None).unwrap();
    assert_eq!(key_for("a/data").await.unwrap(), "second");
    assert_eq!(engine.traffic().requests, 3);

    let expired = keys("stale", &[("s3.session-token-expires-at-ms", "1")]);
    storage.accept_vended(&root.join("b"), expired.clone(), Some(Arc::new(Catalog))).unwrap();
    assert_eq!(key_for("b/data").await.unwrap(), "renewed");
    storage.accept_vended(&root.join("c"), expired, None).unwrap();
    assert!(key_for("c/data").await.unwrap_err().contains("ran out"));

    let elsewhere = keys("other", &[("s3.endpoint", "http://127.0.0.1:1")]);
    assert!(storage.accept_vended(&root.join("a"), elsewhere, None).is_err());
    assert!(!format!("{storage:?}").contains("hunter2"));
}
