//! Refs, expiry, and keeping metadata small.

use anylake_table::{
    At, Cleanup, Error, ExpiredKind, Intent, NewRef, Operation, Predicate, RefKind, RefMode, Retention, Version,
};
use serde_json::json;

use crate::fixture::{Fixture, firsts, message};

fn new_ref(name: &str, kind: RefKind, version: Option<Version>) -> NewRef {
    NewRef {
        name: name.into(),
        kind,
        version,
        max_ref_age_ms: None,
        min_snapshots_to_keep: None,
        max_snapshot_age_ms: None,
    }
}

async fn set_ref(t: &Fixture, new: NewRef) {
    t.table().await.refs().unwrap().set_ref(new, RefMode::Create).await.unwrap();
}

/// Four snapshots, each of which has one file that replaces the last.
async fn four_overwrites() -> (Fixture, Vec<Version>) {
    let t = Fixture::new(&[]).await;
    let mut versions = vec![t.append("a", &[0]).await];
    for id in 1..4 {
        let overwrite = t.begin(Operation::Overwrite { whole_table: true }).await.remove(&t.files().await[0]);
        versions.push(overwrite.add("a", &[id]).await.commit().await.unwrap().unwrap());
    }
    (t, versions)
}

async fn plan_keeping_one(t: &Fixture) -> Box<dyn Cleanup> {
    t.table().await.plan_cleanup(&Retention { retain_last: Some(1), ..Retention::default() }).await.unwrap()
}

async fn remaining(t: &Fixture) -> Vec<Version> {
    t.table().await.commits().await.unwrap().iter().rev().map(|commit| commit.version).collect()
}

#[tokio::test]
async fn expiry_spares_what_a_tag_needs_and_cuts_the_log_at_the_gap() {
    let (t, versions) = four_overwrites().await;
    set_ref(&t, new_ref("audit", RefKind::Tag, Some(versions[0]))).await;
    let mut plan = plan_keeping_one(&t).await;
    let count = |kind| plan.expired().iter().filter(|file| file.kind == kind).count();
    assert_eq!([ExpiredKind::Data, ExpiredKind::Manifest, ExpiredKind::ManifestList].map(count), [2, 4, 2]);
    plan.begin().await.unwrap();
    t.environment.storage.delete_all(plan.expired().iter().map(|file| file.location.clone()).collect()).await.unwrap();
    assert_eq!(remaining(&t).await, [versions[0], versions[3]]);
    let tagged = t.files_at(&At::Ref("audit".into()), Predicate::True).await.unwrap();
    for file in tagged.iter().chain(&t.files().await) {
        assert!(file.location.local_path().unwrap().exists());
    }
    assert_eq!(t.table().await.versions().await.unwrap().len(), 1, "the first snapshot was not current until the last");
    assert!(message(t.files_at(&At::Version(versions[1]), Predicate::True).await).contains("cleaned"));
}

#[tokio::test]
async fn the_snapshot_that_was_current_at_the_cutoff_goes_only_by_its_creation() {
    for (by_creation, first_kept) in [(false, 1), (true, 2)] {
        let (t, versions) = four_overwrites().await;
        t.edit_json(|json| {
            for (index, time) in [100, 200, 300, 400].into_iter().enumerate() {
                json["snapshots"][index]["timestamp-ms"] = json!(time);
                json["snapshot-log"][index]["timestamp-ms"] = json!(time);
            }
        });
        let retention = Retention { older_than: Some(250), by_creation, ..Retention::default() };
        t.table().await.plan_cleanup(&retention).await.unwrap().begin().await.unwrap();
        assert_eq!(remaining(&t).await, versions[first_kept..]);
    }
}

#[tokio::test]
async fn a_refs_own_retention_comes_first() {
    let (t, versions) = four_overwrites().await;
    set_ref(&t, NewRef { min_snapshots_to_keep: Some(2), ..new_ref("b", RefKind::Branch, Some(versions[2])) }).await;
    set_ref(&t, NewRef { max_ref_age_ms: Some(1000), ..new_ref("aged", RefKind::Tag, Some(versions[0])) }).await;
    t.edit_json(|json| json["snapshots"][0]["timestamp-ms"] = json!(0));
    plan_keeping_one(&t).await.begin().await.unwrap();
    assert_eq!(remaining(&t).await, versions[1..]);
    assert!(t.json()["refs"].get("aged").is_none());
}

#[tokio::test]
async fn expiry_stops_if_an_expiring_snapshot_is_needed_again() {
    for builds_on_it in [false, true] {
        let (t, versions) = four_overwrites().await;
        let mut plan = plan_keeping_one(&t).await;
        t.restore(versions[1], true).await.unwrap();
        if builds_on_it {
            t.append("a", &[9]).await;
        }
        assert!(matches!(plan.begin().await, Err(Error::Conflict(_))));
    }
}

#[tokio::test]
async fn expiry_goes_ahead_after_an_append() {
    let (t, versions) = four_overwrites().await;
    let mut plan = plan_keeping_one(&t).await;
    let appended = t.append("a", &[9]).await;
    plan.begin().await.unwrap();
    assert_eq!(remaining(&t).await, [versions[3], appended]);
}

#[tokio::test]
async fn an_append_lands_although_its_base_has_expired() {
    let (t, _) = four_overwrites().await;
    let stale = t.begin(Operation::Append).await.add("a", &[9]).await;
    t.append("a", &[8]).await;
    let mut plan = plan_keeping_one(&t).await;
    plan.begin().await.unwrap();
    t.environment.storage.delete_all(plan.expired().iter().map(|file| file.location.clone()).collect()).await.unwrap();
    stale.commit().await.unwrap();
    assert_eq!(t.firsts().await, [3, 8, 9]);
}

#[tokio::test]
async fn every_file_of_the_table_is_owned_and_no_other() {
    let (t, _) = four_overwrites().await;
    let plan = t.table().await.plan_cleanup(&Retention::default()).await.unwrap();
    assert!(plan.expired().is_empty());
    for folder in ["metadata", "data/zone=a"] {
        let files = t.environment.storage.list(&t.root.join(folder)).await.unwrap().files;
        assert!(files.len() >= 4 && files.iter().all(|file| plan.owns(&file.location)));
    }
    assert!(
        plan.owns(&t.root.join("metadata/v99.metadata.json"))
            && plan.owns(&t.root.join("metadata/.v1.metadata.json.crc"))
    );
    assert!(!plan.owns(&t.root.join("data/zone=a/stray.parquet")) && !plan.owns(&t.root.join("metadata/stray.avro")));
}

#[tokio::test]
async fn many_commits_leave_few_manifests_and_a_short_log() {
    let t = Fixture::new(&[("commit.manifest.min-count-to-merge", "4"), ("write.metadata.previous-versions-max", "3")])
        .await;
    for id in 0..20 {
        t.append("a", &[id]).await;
        assert!(t.snapshot().await.unwrap().metadata_table("manifests").await.unwrap().unwrap().num_rows() <= 4);
    }
    assert_eq!(t.firsts().await, Vec::from_iter(0..20));
    assert_eq!(t.json()["metadata-log"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_branch_is_picked_once_and_fast_forwarded_only_from_an_ancestor() {
    let t = Fixture::new(&[]).await;
    let first = t.append("a", &[1]).await;
    set_ref(&t, new_ref("work", RefKind::Branch, None)).await;
    let (table, work) = (t.table().await, At::Ref("work".into()));
    let on_branch = t.begin_at(&work, Intent::new(Operation::Append)).await.unwrap().add("a", &[2]).await;
    t.append("a", &[3]).await;
    let staged = on_branch.commit().await.unwrap().unwrap();
    assert_eq!(firsts(&t.files_at(&work, Predicate::True).await.unwrap()), [1, 2]);
    let refs = table.refs().unwrap();
    assert!(message(refs.fast_forward("main", "work").await).contains("not an ancestor"));
    refs.cherry_pick(staged).await.unwrap();
    assert_eq!(t.firsts().await, [1, 2, 3]);
    assert!(message(refs.cherry_pick(staged).await).contains("has it already"));
    t.restore(first, true).await.unwrap();
    assert_eq!(refs.fast_forward("main", "work").await.unwrap(), (Some(first), staged));
}
