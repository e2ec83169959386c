//! Which files a snapshot has, and what is refused.

use anylake_table::{At, Comparison, FieldId, Predicate, Value, Version, deletion_vector};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use roaring::{RoaringBitmap, RoaringTreemap};
use serde_json::{Value as Json, json};

use crate::table::{DELETE, INSERT, Record, Table, binary_row, block_on};

fn inserts(ids: &[i64]) -> Vec<Record> {
    ids.iter().map(|id| (INSERT, (*id, [Some(*id); 3]))).collect()
}

async fn ids(table: &Table) -> Vec<i64> {
    table.rows().await.unwrap().into_iter().map(|(id, _)| id).collect()
}

async fn paths(table: &Table, at: At, predicate: Predicate) -> Vec<String> {
    table.files(at, predicate).await.unwrap().1.iter().map(|file| file.location.to_string()).collect()
}

fn frame_of_32_bits(position: u32) -> Vec<u8> {
    let mut body = 1_581_511_376_u32.to_be_bytes().to_vec();
    RoaringBitmap::from([position]).serialize_into(&mut body).unwrap();
    [&(body.len() as u32).to_be_bytes()[..], &body, &crc32fast::hash(&body).to_be_bytes()].concat()
}

/// Has the rows 1 to 9 in three files, less 1, 5 and 9, and at level 0 the row 10 and a delete of 2.
async fn with_vectors(options: Json) -> Table {
    let mut table = Table::new(options);
    let (mut content, mut slots) = (vec![1], Vec::new());
    for file in 0..3 {
        table.add(5, &inserts(&[1, 2, 3].map(|id| id + 3 * i64::from(file))));
        let (frame, uncounted) = match file {
            1 => (deletion_vector::encode(&RoaringTreemap::from([1])), 0),
            position => (frame_of_32_bits(position), 8),
        };
        let cardinality = (file > 0).then_some(1);
        slots.push(json!({
            "f0": format!("{file}.parquet"), "f1": content.len(), "f2": frame.len() - uncounted, "_CARDINALITY": cardinality,
        }));
        content.extend(frame);
    }
    table.add(0, &[(DELETE, (2, [None; 3])), (INSERT, (10, [None; 3]))]);
    table.indexes.push(json!({
        "_KIND": 0, "_PARTITION": binary_row(&[]), "_BUCKET": 0, "_INDEX_TYPE": "DELETION_VECTORS", "_FILE_NAME": "vectors",
        "_FILE_SIZE": content.len(), "_ROW_COUNT": 3, "_DELETIONS_VECTORS_RANGES": slots,
    }));
    table.put("index/vectors", content).await;
    table
}

#[tokio::test]
async fn vectors_of_both_widths_apply_and_level_0_waits() {
    let mut options = json!({"deletion-vectors.enabled": "true"});
    assert_eq!(ids(&with_vectors(options.clone()).await).await, [2, 3, 4, 6, 7, 8]);
    options["deletion-vectors.merge-on-read"] = json!("true");
    assert_eq!(ids(&with_vectors(options).await).await, [3, 4, 6, 7, 8, 10]);
}

#[tokio::test]
async fn a_file_that_moved_up_is_read_once_and_a_postponed_one_not_at_all() {
    let mut table = Table::new(json!({"merge-engine": "first-row"}));
    let mut removal = table.add(0, &inserts(&[1])).clone();
    let mut moved = removal.clone();
    table.add(1, &inserts(&[2]))["_BUCKET"] = json!(-2);
    assert_eq!(ids(&table).await, [0; 0]);
    (removal["_KIND"], moved["_FILE"]["_LEVEL"]) = (json!(1), json!(5));
    table.entries.extend([moved, removal]);
    table.schema["options"] = json!({});
    assert_eq!(ids(&table).await, [1]);
    assert!(table.files(At::Latest, Predicate::True).await.unwrap().1[0].logs.is_none());
}

#[tokio::test]
async fn values_prune_only_the_files_that_are_not_merged() {
    let mut table = Table::new(json!({"data-file.path-directory": "data"}));
    table.add(0, &inserts(&[1, 2, 3]));
    table.add(0, &inserts(&[2]));
    table.add(0, &inserts(&[8]))["_FILE"]["_EXTERNAL_PATH"] = json!("memory://far/2.parquet");
    table.commit().await;
    let above = |field, value| Predicate::Compare(FieldId(field), Comparison::Gt, Value::Int(value));
    assert_eq!(paths(&table, At::Latest, above(1, 9)).await, ["memory://tables/t/data/bucket-0/0.parquet"]);
    assert_eq!(paths(&table, At::Latest, above(0, 3)).await, ["memory://far/2.parquet"]);
}

#[tokio::test]
async fn branches_and_tags_have_their_own_snapshots() {
    let mut table = Table::new(json!({}));
    table.add(0, &inserts(&[1]));
    table.commit().await;
    let snapshot = table.environment.storage.get(&table.location.join("snapshot/snapshot-1")).await.unwrap();
    table.put("tag/tag-20250131", snapshot).await;
    table.put("branch/branch-empty/schema/schema-0", table.schema.to_string()).await;
    assert_eq!(paths(&table, At::Version(Version(20_250_131)), Predicate::True).await.len(), 1);
    assert_eq!(paths(&table, At::Ref("main".into()), Predicate::True).await.len(), 1);
    assert_eq!(paths(&table, At::Ref("empty".into()), Predicate::True).await.len(), 0);
    let error = table.files(At::Ref("other".into()), Predicate::True).await.unwrap_err();
    assert!(error.to_string().ends_with("has no branch or tag 'other'"), "{error}");
}

#[tokio::test]
async fn what_would_change_the_rows_is_refused_by_name() {
    for (options, name) in [
        (json!({"merge-engine": "aggregation"}), "'aggregation'"),
        (json!({"merge-engine": "partial-update", "fields.a.aggregate-function": "sum"}), "'sum'"),
        (json!({"data-evolution.enabled": "TRUE"}), "data evolution"),
        (json!({"scan.fallback-branch": "b"}), "fallback branch"),
        (json!({"type": "format-table"}), "'format-table'"),
    ] {
        let error = Table::new(options).rows().await.unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
    let mut table = Table::new(json!({}));
    table.add(0, &inserts(&[1]));
    table.commit().await;
    for (ty, name) in [("BLOB", "type BLOB"), ("TIMESTAMP(3)", "'b' was changed from bigint to timestamp")] {
        table.schema["fields"][3]["type"] = json!(ty);
        table.put("schema/schema-1", table.schema.to_string()).await;
        let error = table.scan(Predicate::True).await.unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damaged_metadata_never_panics_and_a_cut_manifest_is_an_error(file: Index, at: Index, byte: Option<u8>) {
        let files = ["schema/schema-0", "snapshot/snapshot-1", "manifest/manifest", "manifest/delta", "manifest/index", "index/vectors"];
        let path = *file.get(&files);
        let outcome = block_on(async {
            let table = with_vectors(json!({"deletion-vectors.enabled": "true", "deletion-vectors.merge-on-read": "true"})).await;
            table.commit().await;
            let mut content = table.environment.storage.get(&table.location.join(path)).await.unwrap().to_vec();
            match (at.index(content.len()), byte) {
                (at, Some(byte)) => content[at] = byte,
                (at, None) => content.truncate(at),
            }
            table.put(path, content).await;
            table.files(At::Latest, Predicate::And((0..4).map(|id| Predicate::IsNotNull(FieldId(id))).collect())).await
        });
        prop_assert!(outcome.is_err() || byte.is_some() || !files[..3].contains(&path));
    }
}
