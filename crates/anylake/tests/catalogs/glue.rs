//! What moto does not imitate: Glue's check of `VersionId`, its pages, and replies that go wrong.

use std::collections::BTreeMap;

use anylake::{ErrorKind, Session};
use serde_json::{Value as Json, json};

use crate::mock::{Fault, Mock, Reply, Request};
use crate::{Scratch, check_racing_writers_lose_nothing, refused, run};

/// Every database exists, and has the same tables, one to a page.
#[derive(Default)]
struct Glue {
    tables: BTreeMap<String, Json>,
    partitions: Json,
    next_commit: Option<Fault>,
    /// The last update that was not applied.
    held_up: Option<Json>,
}

fn exception(name: &str) -> Reply {
    Some((400, json!({"__type": format!("com.amazonaws.glue#{name}"), "Message": name})))
}

impl Glue {
    fn answer(&mut self, request: &Request) -> Reply {
        let (body, found) = (request.json(), |body| Some((200, body)));
        match request.headers["x-amz-target"].trim_start_matches("AWSGlue.") {
            "GetDatabase" => found(json!({"Database": {}})),
            "GetPartitions" => found(json!({"Partitions": self.partitions})),
            "GetTables" => {
                let after = body["NextToken"].as_str().unwrap_or_default();
                let page: Vec<_> =
                    self.tables.values().filter(|table| table["Name"].as_str() > Some(after)).take(1).collect();
                found(json!({"NextToken": page.first().map(|table| &table["Name"]), "TableList": page}))
            }
            "GetTable" => match self.tables.get(body["Name"].as_str().unwrap()) {
                Some(table) => found(json!({"Table": table})),
                None => exception("EntityNotFoundException"),
            },
            _ => match self.next_commit.take() {
                None => self.write(&body),
                Some(Fault { is_applied, status }) => {
                    if is_applied {
                        self.write(&body);
                    } else {
                        self.held_up = Some(body);
                    }
                    Some((status?, json!({})))
                }
            },
        }
    }

    fn write(&mut self, request: &Json) -> Reply {
        let mut table = request["TableInput"].clone();
        let name = table["Name"].as_str().unwrap().to_string();
        let current = self.tables.get(&name).map_or("0", |table| table["VersionId"].as_str().unwrap());
        if request["VersionId"].as_str().is_some_and(|expected| expected != current) {
            return exception("ConcurrentModificationException");
        }
        table["VersionId"] = json!((current.parse::<u32>().unwrap() + 1).to_string());
        self.tables.insert(name, table);
        Some((200, json!({})))
    }
}

fn session(scratch: &Scratch, mock: &Mock<Glue>) -> Session {
    let settings = [
        ("type", "glue"),
        ("warehouse", &scratch.path("tables")),
        ("glue.endpoint", &mock.url),
        ("glue.region", "eu-west-1"),
        ("glue.access-key-id", "AKID"),
        ("glue.secret-access-key", "hunter2"),
    ];
    scratch.builder().catalog("c", settings).build().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_writers_lose_nothing() {
    let (scratch, mock) = (Scratch::new(), Mock::start(Glue::default(), Glue::answer));
    check_racing_writers_lose_nothing(|| session(&scratch, &mock)).await;
    assert_eq!(run(&session(&scratch, &mock), "SHOW TABLES IN c.ns").await, ["ns counter false", "ns rows false"]);
}

#[tokio::test]
async fn a_lost_reply_is_read_back_or_else_unknown() {
    let (scratch, mock) = (Scratch::new(), Mock::start(Glue::default(), Glue::answer));
    let session = session(&scratch, &mock);
    for (statement, status) in [
        ("CREATE TABLE c.ns.d USING delta AS SELECT 1 AS id", None),
        ("CREATE TABLE c.ns.t AS SELECT * FROM c.ns.d", Some(500)),
        ("INSERT INTO c.ns.t VALUES (10)", None),
    ] {
        mock.state().next_commit = Some(Fault { is_applied: true, status });
        run(&session, statement).await;
    }
    mock.state().next_commit = Some(Fault { is_applied: false, status: Some(503) });
    assert_eq!(refused(&session, "INSERT INTO c.ns.t VALUES (100)", "503").await.kind(), ErrorKind::UnknownOutcome);
    assert_eq!(run(&session, "SELECT sum(id) FROM c.ns.t").await, ["11"]);
    let late = mock.state().held_up.take().unwrap();
    mock.state().write(&late);
    assert_eq!(run(&session, "SELECT sum(id) FROM c.ns.t").await, ["111"]);
}

#[tokio::test]
async fn a_parquet_table_is_its_recorded_partitions_as_they_are_now() {
    let (scratch, mock) = (Scratch::new(), Mock::start(Glue::default(), Glue::answer));
    let session = session(&scratch, &mock);
    let files = |folder: &str| {
        json!({
            "Location": scratch.path(folder),
            "InputFormat": "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
            "Columns": [{"Name": "id", "Type": "bigint"}, {"Name": "later", "Type": "array<struct<a:varchar(3)>>"}],
        })
    };
    let table =
        json!({"Name": "p", "StorageDescriptor": files("p"), "PartitionKeys": [{"Name": "day", "Type": "date"}]});
    mock.state().tables.insert("p".into(), table);
    mock.state().partitions = json!([
        {"Values": ["2025-01-31"], "StorageDescriptor": files("elsewhere")},
        {"Values": ["__HIVE_DEFAULT_PARTITION__"], "StorageDescriptor": files("p/null")},
    ]);
    let write = async |query: &str, folder: &str| {
        let (new, file) = (scratch.path("new.parquet"), scratch.path(&format!("{folder}/000000_0")));
        run(&session, &format!("COPY ({query}) TO '{new}'")).await;
        std::fs::create_dir_all(scratch.path(folder)).unwrap();
        std::fs::rename(new, file).unwrap();
    };
    write("SELECT 1 AS ID", "elsewhere").await;
    write("SELECT 2 AS id", "p/null").await;
    write("SELECT 3 AS id", "p/day=2025-02-01").await;
    let all = "SELECT id, later IS NULL, day FROM c.ns.p ORDER BY id";
    assert_eq!(run(&session, all).await, ["1 true 2025-01-31", "2 true "]);

    write("SELECT id FROM range(7, 9)", "elsewhere").await;
    assert_eq!(run(&session, "SELECT sum(id) FROM c.ns.p WHERE day = DATE '2025-01-31'").await, ["15"]);
    refused(&session, "INSERT INTO c.ns.p (id) VALUES (4)", "only read").await;
    refused(&session, "DROP TABLE c.ns.p PURGE", "drop it without PURGE").await;
    write("SELECT 5 AS id", "p/null/deeper").await;
    refused(&session, all, "engines disagree").await;
    mock.state().tables.get_mut("p").unwrap()["Parameters"] = json!({"transactional": "true"});
    refused(&session, all, "transactional").await;
}
