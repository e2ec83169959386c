//! What a commit writes, and what becomes of it in a race or when a reply is lost.

use anylake_iceberg::Iceberg;
use anylake_storage::faults::{Fault, Request};
use anylake_table::{
    At, Comparison, DataFile, Delete, Edit, Error, Field, FieldId, Format, Intent, Operation, Position, Predicate,
    SchemaChange, Supplied, Type, Value, deletion_vector, version_at,
};
use futures::future::join_all;
use serde_json::json;

use crate::fixture::{Fixture, ID, ZONE, definition, firsts, message, properties};

const OPTIMIZE: Operation = Operation::Optimize { zorder: Vec::new() };

async fn schema_edit(t: &Fixture, change: SchemaChange) -> Edit {
    let mut metadata = t.snapshot().await.unwrap().metadata().clone();
    metadata.schema.apply(change, &mut metadata.last_field_id).unwrap();
    Edit::Schema(metadata.schema)
}

fn add_column(name: &str) -> SchemaChange {
    SchemaChange::Add { parent: Vec::new(), field: Field::new(name, Type::Int), position: Position::Last }
}

fn first_row_id(file: &DataFile) -> Option<i64> {
    file.supplied.iter().find_map(|(_, value)| if let Supplied::RowNumberFrom(id) = value { Some(*id) } else { None })
}

#[tokio::test]
async fn every_format_version_is_read_back_at_every_snapshot() {
    for version in ["1", "2", "3"] {
        let t = Fixture::new(&[("format-version", version)]).await;
        let first = t.append("a", &[1, 2]).await;
        t.append("b/c", &[3, 4]).await;
        let old = t.files().await;
        t.begin(Operation::Update).await.remove(&old[0]).add("a", &[5]).await.commit().await.unwrap();
        assert_eq!(t.firsts().await, [3, 5]);
        assert_eq!(firsts(&t.files_at(&At::Version(first), Predicate::True).await.unwrap()), [1]);
        assert_eq!(old[1].supplied[0], (ZONE, Supplied::Constant(Some(Value::String("b/c".into())))));
        assert_eq!(old[1].location.parent().name(), "zone=b%2Fc");
        let summary = &t.json()["snapshots"][2]["summary"];
        assert_eq!((&summary["operation"], &summary["total-records"]), (&json!("overwrite"), &json!("3")));
    }
}

#[tokio::test]
async fn a_filter_on_the_partition_opens_no_other_manifest() {
    let t = Fixture::new(&[]).await;
    t.append("a", &[1, 2]).await;
    let other = t.names("-m0.avro").remove(0);
    t.append("b", &[3, 4]).await;
    t.append("b", &[5, 6]).await;
    std::fs::remove_file(t.path(&other)).unwrap();
    let in_zone = Predicate::Compare(ZONE, Comparison::Eq, Value::String("b".into()));
    let predicate = Predicate::And(vec![in_zone, Predicate::Compare(ID, Comparison::Gt, Value::Int(4))]);
    assert_eq!(firsts(&t.files_at(&At::Latest, predicate).await.unwrap()), [5]);
    assert!(message(t.files_at(&At::Latest, Predicate::True).await).contains(&other));
}

#[tokio::test]
async fn of_two_creates_one_wins_and_the_other_leaves_no_metadata() {
    let t = Fixture::without_table();
    let winner = t.create(definition(&[])).await.unwrap().add("a", &[1]).await;
    let loser = t.create(definition(&[])).await.unwrap().add("a", &[2]).await;
    assert!(Iceberg.open(&t.environment, &t.root).await.unwrap().is_none());
    winner.commit().await.unwrap();
    assert!(matches!(loser.commit().await, Err(Error::AlreadyExists(_))));
    assert_eq!((t.firsts().await, t.names(".avro").len()), (vec![1], 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_appends_all_land_with_their_own_row_ids() {
    let t = Fixture::new(&[("format-version", "3")]).await;
    join_all((0..8).map(async |id| t.append("a", &[id, 100]).await)).await;
    let mut row_ids: Vec<_> = t.files().await.iter().flat_map(first_row_id).collect();
    row_ids.sort_unstable();
    assert_eq!(row_ids, [0, 2, 4, 6, 8, 10, 12, 14]);
    assert_eq!(t.names(".avro").len(), 16, "a lost attempt leaves no manifest list");
    assert_eq!(std::fs::read_to_string(t.path("version-hint.text")).unwrap(), "9");
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_lands_once() {
    let mut t = Fixture::new(&[]).await;
    t.inject(|request, path| {
        (request == Request::Put && !path.ends_with(".avro") && path.contains("/metadata/")).then_some(Fault::LoseReply)
    });
    t.append("a", &[1]).await;
    assert_eq!((t.firsts().await, t.names(".metadata.json").len()), (vec![1], 2));
}

#[tokio::test]
async fn an_unknown_outcome_deletes_nothing() {
    let mut t = Fixture::new(&[]).await;
    let sent = std::sync::atomic::AtomicBool::new(false);
    t.inject(move |request, path| {
        let order = std::sync::atomic::Ordering::SeqCst;
        let is_commit = path.ends_with("v2.metadata.json");
        (is_commit && (sent.fetch_or(request == Request::Put, order) || request == Request::Put))
            .then_some(Fault::LoseReply)
    });
    let result = t.begin(Operation::Append).await.add("a", &[1]).await.commit().await;
    assert!(matches!(result, Err(Error::UnknownOutcome(_))), "{result:?}");
    t.inject(|_, _| None);
    assert_eq!(t.firsts().await, [1]);
}

#[tokio::test]
async fn compaction_and_a_delete_of_its_input_exclude_each_other() {
    for (version, compaction_first) in [("2", true), ("2", false), ("3", true), ("3", false)] {
        let t = Fixture::new(&[("format-version", version)]).await;
        t.append("a", &[1, 2]).await;
        let file = &t.files().await[0];
        let compaction = t.begin(OPTIMIZE).await.remove(file).add("a", &[1, 2]).await;
        let delete = t.begin(Operation::Delete).await.delete(file, &[0]);
        let (winner, loser) = if compaction_first { (compaction, delete) } else { (delete, compaction) };
        winner.commit().await.unwrap();
        assert!(matches!(loser.commit().await, Err(Error::Conflict(_))));
        assert_eq!(t.files().await[0].deletes.len(), usize::from(!compaction_first));
    }
}

#[tokio::test]
async fn a_file_is_removed_from_the_manifest_that_it_was_merged_into_meanwhile() {
    let t = Fixture::new(&[]).await;
    t.append("a", &[1]).await;
    t.append("a", &[2]).await;
    let delete = t.begin(Operation::Delete).await.remove(&t.files().await[0]);
    assert_eq!(t.table().await.manifests().unwrap().rewrite_manifests(None).await.unwrap(), (2, 1));
    delete.commit().await.unwrap();
    assert_eq!(t.firsts().await, [2]);
}

#[tokio::test]
async fn a_stale_writer_cannot_take_the_number_of_a_deleted_version() {
    let limits =
        [("write.metadata.delete-after-commit.enabled", "true"), ("write.metadata.previous-versions-max", "1")];
    let t = Fixture::new(&limits).await;
    let stale = t.begin(Operation::Append).await.add("a", &[9]).await;
    for id in 1..=3 {
        t.append("a", &[id]).await;
    }
    stale.commit().await.unwrap();
    assert_eq!(t.firsts().await, [1, 2, 3, 9]);
    assert_eq!(t.names(".metadata.json"), ["v4.metadata.json", "v5.metadata.json"]);
}

#[tokio::test]
async fn a_writer_does_not_commit_to_a_new_table_in_the_place_of_its_own() {
    let t = Fixture::new(&[]).await;
    let stale = t.begin(Operation::Append).await.add("a", &[9]).await;
    t.environment.storage.delete_folder(&t.root).await.unwrap();
    t.create(definition(&[])).await.unwrap().commit().await.unwrap();
    assert!(matches!(stale.commit().await, Err(Error::Conflict(_))));
    assert!(t.files().await.is_empty());
}

#[tokio::test]
async fn a_new_column_never_takes_the_id_of_one_that_came_and_went_meanwhile() {
    let t = Fixture::new(&[]).await;
    let intent = Intent::new(Operation::Alter).with_edit(schema_edit(&t, add_column("ours")).await);
    let stale = t.begin_at(&At::Latest, intent).await.unwrap();
    t.alter(schema_edit(&t, add_column("theirs")).await).await.unwrap();
    t.alter(schema_edit(&t, SchemaChange::Drop { path: vec!["theirs".into()] }).await).await.unwrap();
    assert!(matches!(stale.commit().await, Err(Error::Conflict(_))));
}

#[tokio::test]
async fn new_positions_replace_the_old_and_go_with_their_file() {
    for version in ["2", "3"] {
        let t = Fixture::new(&[("format-version", version)]).await;
        t.append("a", &[1, 2, 3]).await;
        t.append("b", &[4, 5, 6]).await;
        t.alter(Edit::Partitioning(Vec::new())).await.unwrap();
        let files = t.files().await;
        t.begin(Operation::Delete).await.delete(&files[0], &[0]).delete(&files[1], &[1]).commit().await.unwrap();
        t.begin(Operation::Delete).await.delete(&t.files().await[0], &[0, 2]).commit().await.unwrap();
        let files = t.files().await;
        match &files[0].deletes[..] {
            [Delete::Positions { file, .. }] => assert_eq!((version, file.rows), ("2", 2)),
            [Delete::Vector(vector)] => {
                let positions = deletion_vector::load(&t.environment.storage, vector, &files[0].location).await;
                assert_eq!((version, Vec::from_iter(positions.unwrap())), ("3", vec![0, 2]));
            }
            other => panic!("{other:?}"),
        }
        t.begin(Operation::Delete).await.remove(&files[0]).commit().await.unwrap();
        assert_eq!(t.files().await[0].deletes.len(), 1);
        let summary = &t.json()["snapshots"][4]["summary"];
        assert_eq!((&summary["total-delete-files"], &summary["total-position-deletes"]), (&json!("1"), &json!("1")));
    }
}

#[tokio::test]
async fn the_first_commit_after_an_upgrade_numbers_the_old_rows_for_good() {
    let t = Fixture::new(&[("format-version", "1")]).await;
    t.begin(Operation::Append).await.add("a", &[1, 2]).await.add("a", &[3, 4, 5]).await.commit().await.unwrap();
    t.alter(Edit::SetProperties(properties(&[("format-version", "3")]))).await.unwrap();
    assert_eq!(t.files().await.iter().map(first_row_id).collect::<Vec<_>>(), [None, None]);
    t.append("a", &[6]).await;
    let files = t.files().await;
    assert_eq!(files.iter().flat_map(first_row_id).collect::<Vec<_>>(), [0, 2, 5]);
    t.begin(Operation::Delete).await.remove(&files[0]).commit().await.unwrap();
    let files = t.files().await;
    assert_eq!(files.iter().flat_map(first_row_id).collect::<Vec<_>>(), [2, 5]);
    let last_updated = |file: &DataFile| file.supplied.iter().find(|(id, _)| *id == FieldId(2_147_483_539)).cloned();
    let ages: Vec<_> = files.iter().flat_map(last_updated).map(|(_, age)| age).collect();
    assert_eq!(ages, [Supplied::Fallback(Value::Int(0)), Supplied::Fallback(Value::Int(1))]);
}

#[tokio::test]
async fn time_travel_follows_the_log_through_a_rollback() {
    let t = Fixture::new(&[]).await;
    let (first, second) = (t.append("a", &[1]).await, t.append("a", &[2]).await);
    t.restore(first, true).await.unwrap();
    let table = t.table().await;
    let log = table.versions().await.unwrap();
    assert_eq!(log.iter().map(|(version, _)| *version).collect::<Vec<_>>(), [first, second, first]);
    assert_eq!(version_at(table.as_ref(), log[2].1 - 1).await.unwrap(), second);
    assert_eq!(table.history(Some(1)).await.unwrap()[0].version, first);
    t.restore(second, false).await.unwrap();
    assert_eq!(t.firsts().await, [1, 2]);
}

#[tokio::test]
async fn only_a_restore_brings_back_the_schema() {
    let t = Fixture::new(&[]).await;
    let first = t.append("a", &[1]).await;
    t.alter(schema_edit(&t, add_column("extra")).await).await.unwrap();
    for (rollback, columns) in [(true, 3), (false, 2)] {
        t.restore(first, rollback).await.unwrap();
        let snapshot = t.snapshot().await.unwrap();
        assert_eq!((snapshot.metadata().schema.fields.len(), snapshot.metadata().last_field_id), (columns, FieldId(3)));
    }
}

#[tokio::test]
async fn a_commit_keeps_what_it_does_not_understand_and_never_runs_time_backwards() {
    const FAR_AHEAD: i64 = 9_000_000_000_000;
    let t = Fixture::new(&[]).await;
    let first = t.append("a", &[1]).await;
    let statistics = json!([{"snapshot-id": first, "statistics-path": "/s", "blob-metadata": []}]);
    t.edit_json(|json| {
        json["of-the-future"] = json!({"a": 1});
        json["snapshots"][0]["also-new"] = json!(true);
        json["statistics"] = statistics.clone();
        json["last-updated-ms"] = json!(FAR_AHEAD);
    });
    t.append("a", &[2]).await;
    let json = t.json();
    assert_eq!((&json["of-the-future"], &json["snapshots"][0]["also-new"]), (&json!({"a": 1}), &json!(true)));
    assert_eq!(json["statistics"], statistics);
    assert_eq!(json["snapshot-log"][1]["timestamp-ms"], json!(FAR_AHEAD + 1));
    assert_eq!(json["current-snapshot-id"], json["refs"]["main"]["snapshot-id"]);
}
