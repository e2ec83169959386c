use anylake_engine::Session;
use futures::future::join_all;

use crate::{STORAGE, on_disk, run, try_run};

/// Runs each list of statements in order, and all the lists at once.
async fn race(session: &Session, writers: Vec<Vec<String>>) {
    let tasks = writers.into_iter().map(|statements| {
        let session = session.clone();
        tokio::spawn(async move {
            for statement in statements {
                run(&session, &statement).await;
            }
        })
    });
    join_all(tasks).await.into_iter().for_each(Result::unwrap);
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_appends_all_land() {
    for storage in STORAGE {
        let (_folder, session) = on_disk();
        run(&session, &format!("CREATE TABLE t (id INT) {storage}")).await;
        run(&session, "SET anylake.commit_retries = 0").await;
        let appends = |writer| (0..5).map(|n| format!("INSERT INTO t VALUES ({})", writer * 5 + n)).collect();
        race(&session, (0..6).map(appends).collect()).await;
        assert_eq!(run(&session, "SELECT count(id), count(DISTINCT id) FROM t").await, "30,30", "{storage}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_changes_are_serial_even_beside_compaction() {
    for storage in STORAGE {
        let (_folder, session) = on_disk();
        run(&session, &format!("CREATE TABLE t {storage} AS SELECT id, 0 AS n FROM range(10)")).await;
        let times = |count, statement: &str| vec![statement.to_string(); count];
        let merge = "MERGE INTO t USING (SELECT 20 AS id, 0 AS n) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *";
        let writers = vec![
            times(4, "UPDATE t SET n = n + 1 WHERE id = 0"),
            times(4, "UPDATE t SET n = n + 1 WHERE id = 0"),
            (6..10).map(|id| format!("DELETE FROM t WHERE id = {id}")).collect(),
            times(4, "OPTIMIZE t"),
            times(1, merge),
            times(1, merge),
        ];
        race(&session, writers).await;
        assert_eq!(run(&session, "SELECT count(id), sum(id), sum(n) FROM t").await, "7,35,8", "{storage}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_insert_that_reads_its_own_table_is_not_a_blind_append() {
    for storage in STORAGE {
        let (_folder, session) = on_disk();
        run(&session, &format!("CREATE TABLE t {storage} AS SELECT 0 AS id")).await;
        race(&session, vec![vec!["INSERT INTO t SELECT max(id) + 1 FROM t".to_string(); 2]; 3]).await;
        assert_eq!(run(&session, "SELECT id FROM t ORDER BY id").await, "0;1;2;3;4;5;6", "{storage}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_racing_creations_one_wins() {
    for storage in STORAGE {
        let (_folder, session) = on_disk();
        let statements = [1, 2, 3].map(|id| format!("CREATE TABLE t {storage} AS SELECT {id} AS id"));
        let outcomes = join_all(statements.iter().map(|statement| try_run(&session, statement))).await;
        let winners: Vec<_> =
            (1..).zip(&outcomes).filter(|(_, outcome)| outcome.is_ok()).map(|(id, _)| id.to_string()).collect();
        assert_eq!(winners, [run(&session, "SELECT id FROM t").await], "{storage}: {outcomes:?}");
    }
}
