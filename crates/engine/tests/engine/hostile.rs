//! Names and values that look like paths, and statements at the limits of size.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::{STORAGE, on_disk, run, try_run};

const TRICKS: [&str; 16] = [
    "..",
    ".",
    "../../up",
    "/a",
    "a/b",
    "a%2Fb",
    "%",
    "%2E%2E",
    " a b ",
    "a+b",
    "a\\b",
    "é雪🦀",
    "x=y#?*",
    "x://y/z",
    "_delta_log",
    ".hoodie",
];

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\"))
}

#[tokio::test]
async fn partition_values_stay_data() {
    for storage in STORAGE {
        let (folder, session) = on_disk();
        let values = TRICKS.iter().enumerate().map(|(id, text)| format!("({id}, {})", quoted(text))).join(", ");
        run(&session, &format!("CREATE TABLE t (id INT, p STRING) {storage} PARTITIONED BY (p)")).await;
        run(&session, &format!("INSERT INTO t VALUES {values}")).await;
        assert_eq!(run(&session, "SELECT p FROM t ORDER BY id").await, TRICKS.join(";"), "{storage}");
        let files = run(&session, "SELECT file_path FROM t.files").await;
        let table = folder.path().join("default/t");
        let stored = files_below(&table).into_iter().filter(|file| file.extension().is_some_and(|e| e == "parquet"));
        assert_eq!(stored.count(), TRICKS.len(), "{storage}: {files}");

        let odd = TRICKS.iter().skip(1).step_by(2).map(|text| quoted(text)).join(", ");
        assert_eq!(run(&session, &format!("DELETE FROM t WHERE p IN ({odd})")).await, "8", "{storage}");
        run(&session, "SET anylake.retention_check = false").await;
        run(&session, "VACUUM t RETAIN 0 HOURS").await;
        let left = run(&session, "SELECT p FROM t ORDER BY id").await;
        assert_eq!(left, TRICKS.iter().step_by(2).join(";"), "{storage}");
        assert_eq!(files_below(folder.path()).len(), files_below(&table).len(), "{storage}");
    }
}

#[tokio::test]
async fn a_name_is_kept_as_it_is_or_refused() {
    for storage in STORAGE {
        let (folder, session) = on_disk();
        let mut kept = Vec::new();
        for name in TRICKS {
            let create = format!("CREATE TABLE `{name}` {storage} AS SELECT {} AS own", quoted(name));
            match try_run(&session, &create).await {
                Ok(_) => kept.push(name),
                Err(error) => assert!(error.to_string().contains("cannot name a folder"), "{name}: {error}"),
            }
        }
        assert!(["a%2Fb", "%2E%2E", "é雪🦀"].iter().all(|name| kept.contains(name)), "{storage}: {kept:?}");
        for name in &kept {
            assert_eq!(run(&session, &format!("SELECT own FROM `{name}`")).await, *name, "{storage}");
        }
        let namespace = folder.path().join("default");
        let folders = namespace.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        assert_eq!(folders.sorted().collect_vec(), kept.into_iter().sorted().collect_vec(), "{storage}");
    }
}

/// Hudi's column names are letters, digits and `_`.
#[tokio::test]
async fn the_name_of_a_partition_column_stays_data() {
    for format in ["iceberg", "delta"] {
        let (folder, session) = on_disk();
        let create =
            format!("CREATE TABLE t USING {format} PARTITIONED BY (`../../%é`) AS SELECT 1 AS id, '..' AS `../../%é`");
        run(&session, &create).await;
        assert_eq!(run(&session, "SELECT id FROM t WHERE `../../%é` = '..'").await, "1", "{format}");
        assert_eq!(files_below(folder.path()).len(), files_below(&folder.path().join("default/t")).len(), "{format}");
    }
}

#[tokio::test]
async fn the_deepest_column_can_be_read_back_and_a_deeper_one_is_refused() {
    let nested = |levels: usize| format!("{}DATE{}", "STRUCT<a: ".repeat(levels - 1), ">".repeat(levels - 1));
    for storage in STORAGE {
        let (_folder, session) = on_disk();
        run(&session, &format!("CREATE TABLE t (id INT, deep {}) {storage}", nested(30))).await;
        run(&session, "INSERT INTO t (id) VALUES (1)").await;
        assert_eq!(run(&session, "SELECT id, deep IS NULL FROM t").await, "1,true", "{storage}");
        let create = format!("CREATE TABLE u (deep {}) {storage}", nested(31));
        for too_deep in [create, format!("ALTER TABLE t ADD COLUMN deeper {}", nested(31))] {
            let error = try_run(&session, &too_deep).await.unwrap_err().to_string();
            assert!(error.contains("the limit in a table is 30 levels"), "{storage}: {error}");
        }
    }
}

#[tokio::test]
async fn long_lists_and_wide_tables_are_within_the_limits() {
    let (_folder, session) = on_disk();
    run(&session, "CREATE TABLE tall (id INT)").await;
    let rows = (0..50_000).map(|id| format!("({id})")).join(",");
    assert_eq!(run(&session, &format!("INSERT INTO tall VALUES {rows}")).await, "50000");
    let items = (0..10_000).map(|n| n * 10).join(",");
    assert_eq!(run(&session, &format!("SELECT count(id) FROM tall WHERE id IN ({items})")).await, "5000");

    let columns = (0..2000).map(|n| format!("{n} AS c{n}")).join(",");
    run(&session, &format!("CREATE TABLE wide AS SELECT {columns}")).await;
    assert_eq!(run(&session, "SELECT * FROM wide").await, (0..2000).join(","));
}
