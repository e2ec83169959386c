//! The parts of the REST protocol that Iceberg's own server does not show: pages, tokens, and replies that go wrong.

use std::collections::BTreeMap;

use anylake::{ErrorKind, Session};
use serde_json::{Value as Json, json};

use crate::mock::{Fault, Mock, Reply, Request};
use crate::{Scratch, refused, run};

/// A catalog with the namespaces `a`, `b`, `b.c` and `ns`, one to a page. It checks no requirement.
#[derive(Default)]
struct Catalog {
    folder: String,
    /// By name, with the number of commits.
    tables: BTreeMap<String, (u32, Json)>,
    /// The one bearer token that it takes, if it wants any.
    token: Option<String>,
    lifetime: Option<u32>,
    next_commit: Option<Fault>,
    /// Added to each table that is loaded.
    extras: Json,
    requests: Vec<Request>,
}

fn failure(status: u16, message: &str) -> Reply {
    Some((status, json!({"error": {"message": message, "type": "Exception", "code": status}})))
}

impl Catalog {
    fn answer(&mut self, request: &Request) -> Reply {
        self.requests.push(request.clone());
        if request.path == "/v1/oauth/tokens" {
            return self.grant(&request.body);
        }
        let given = request.headers.get("authorization");
        if self.token.as_ref().is_some_and(|token| given != Some(&format!("Bearer {token}"))) {
            return failure(401, &format!("who is {given:?}"));
        }
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let path: Vec<_> = path.trim_start_matches("/v1/p/q/namespaces").split('/').skip(1).collect();
        let found = |body| Some((200, body));
        match (request.method.as_str(), &path[..]) {
            ("GET", ["v1", "config"]) => found(
                json!({"defaults": {"prefix": "no"}, "overrides": {"prefix": "p/q", "namespace-separator": "%2E"}}),
            ),
            ("GET", []) => found(match query {
                "pageToken=" => json!({"namespaces": [["ns"]], "next-page-token": "2 &"}),
                "pageToken=2%20%26" => json!({"namespaces": [], "next-page-token": "3"}),
                "pageToken=3" => json!({"namespaces": [["b"], ["a"]], "next-page-token": null}),
                "parent=b&pageToken=" => json!({"namespaces": [["b", "c"]]}),
                // As a server does that knows nothing of parents.
                _ => json!({"namespaces": [["a"], ["b"], ["ns"]]}),
            }),
            ("GET", ["a" | "b" | "b%2Ec" | "ns"]) => found(json!({"namespace": []})),
            ("GET", [_, "tables"]) => {
                let page: usize = query["pageToken=".len()..].parse().unwrap_or(0);
                let names: Vec<_> = self.tables.keys().skip(page).take(1).map(|name| json!({"name": name})).collect();
                found(json!({"next-page-token": names.first().map(|_| (page + 1).to_string()), "identifiers": names}))
            }
            ("POST", ["ns", "tables"]) => found(json!({"metadata": self.stage(&request.json())})),
            ("GET", ["ns", "tables", name]) if self.tables.contains_key(*name) => found(self.load(name)),
            ("POST", ["ns", "tables", name]) => {
                let Fault { is_applied, status } =
                    self.next_commit.take().unwrap_or(Fault { is_applied: true, status: Some(200) });
                if is_applied {
                    self.commit(name, &request.json());
                }
                failure(status?, "it is all the same")
            }
            _ => failure(404, "no such thing"),
        }
    }

    fn grant(&mut self, form: &str) -> Reply {
        if form != "grant_type=client_credentials&client_id=me&client_secret=hunter2&scope=catalog" {
            return Some((401, json!({"error": "invalid_client", "error_description": form})));
        }
        self.token = Some(format!("granted-{}", self.requests.len()));
        Some((200, json!({"access_token": self.token, "token_type": "bearer", "expires_in": self.lifetime})))
    }

    fn stage(&self, request: &Json) -> Json {
        assert_eq!(request["stage-create"], true);
        json!({
            "format-version": 2, "table-uuid": "00000000-0000-0000-0000-000000000001", "last-updated-ms": 1,
            "location": format!("{}/{}", self.folder, request["name"].as_str().unwrap()), "last-column-id": 1,
            "schemas": [request["schema"]], "current-schema-id": 0, "partition-specs": [request["partition-spec"]],
            "properties": {"owner": "the server"}, "snapshots": [], "refs": {},
        })
    }

    fn load(&self, name: &str) -> Json {
        let (commits, metadata) = &self.tables[name];
        let mut result = self.extras.clone();
        result["metadata-location"] = json!(format!("{}/{name}/metadata/{commits}.json", self.folder));
        result["metadata"] = metadata.clone();
        result
    }

    fn commit(&mut self, name: &str, request: &Json) {
        let updates = request["updates"].as_array().unwrap();
        let added = |key| updates.iter().find_map(|update| update.get(key));
        let new = self.stage(
            &json!({"stage-create": true, "name": name, "schema": added("schema"), "partition-spec": added("spec")}),
        );
        let (commits, metadata) = self.tables.entry(name.to_string()).or_insert((0, new));
        *commits += 1;
        for update in updates {
            match update["action"].as_str().unwrap() {
                "add-snapshot" => {
                    metadata["last-sequence-number"] = update["snapshot"]["sequence-number"].clone();
                    metadata["snapshots"].as_array_mut().unwrap().push(update["snapshot"].clone());
                }
                "set-snapshot-ref" => {
                    let moved = json!({"type": update["type"], "snapshot-id": update["snapshot-id"]});
                    metadata["refs"][update["ref-name"].as_str().unwrap()] = moved;
                }
                "set-properties" => {
                    metadata["properties"]
                        .as_object_mut()
                        .unwrap()
                        .extend(update["updates"].as_object().unwrap().clone());
                }
                _ => {}
            }
        }
    }

    fn count(&self, method: &str, path_end: &str) -> usize {
        self.requests.iter().filter(|request| request.method == method && request.path.ends_with(path_end)).count()
    }
}

fn open(settings: &[(&str, &str)]) -> (Scratch, Mock<Catalog>, Session) {
    let scratch = Scratch::new();
    let mock = Mock::start(Catalog { folder: scratch.path("tables"), ..Catalog::default() }, Catalog::answer);
    let settings = [&[("type", "rest"), ("uri", mock.url.as_str())][..], settings].concat();
    let session = scratch.builder().catalog("c", settings).build().unwrap();
    (scratch, mock, session)
}

#[tokio::test]
async fn it_connects_at_first_use_and_follows_prefix_separator_and_pages() {
    let (_scratch, mock, session) = open(&[("warehouse", "s3://w h"), ("header.X-Team", "maps")]);
    run(&session, "SHOW CATALOGS; CREATE TABLE t (id INT); SELECT * FROM t").await;
    assert_eq!(mock.state().requests.len(), 0);

    assert_eq!(run(&session, "SHOW NAMESPACES IN c").await, ["a", "b", "ns"]);
    assert_eq!(run(&session, "SHOW NAMESPACES IN c.b").await, ["b.c"]);
    assert_eq!(run(&session, "SHOW NAMESPACES IN c.b.c").await, [""; 0]);
    run(&session, "USE c.ns; CREATE TABLE x (id INT); CREATE TABLE y (id INT)").await;
    assert_eq!(run(&session, "SHOW TABLES").await, ["ns x false", "ns y false"]);
    assert_eq!(run(&session, "SHOW TBLPROPERTIES x ('owner')").await, ["owner the server"]);
    assert_eq!(mock.state().count("GET", "/v1/config?warehouse=s3%3A%2F%2Fw%20h"), 1);
    assert!(mock.state().requests.iter().all(|request| request.headers["x-team"] == "maps"));
}

#[tokio::test]
async fn a_token_is_kept_until_it_expires_or_is_turned_away() {
    let (_scratch, mock, session) = open(&[("credential", "me:hunter2")]);
    run(&session, "USE c.ns; SHOW TABLES").await;
    assert_eq!(mock.state().count("POST", "/tokens"), 1);

    mock.state().token = Some("another".into());
    mock.state().lifetime = Some(0);
    run(&session, "USE c.a").await;
    assert_eq!(mock.state().count("POST", "/tokens"), 2);
    let before = mock.state().requests.len();
    run(&session, "USE c.b").await;
    let paths: Vec<_> = mock.state().requests[before..].iter().map(|request| request.path.clone()).collect();
    assert_eq!(paths, ["/v1/oauth/tokens", "/v1/p/q/namespaces/b"]);
}

#[tokio::test]
async fn wrong_credentials_are_named_and_never_quoted() {
    for (setting, value, expected) in
        [("credential", "me:hunter3", "invalid_client"), ("token", "hunter3", "401 Unauthorized: who is")]
    {
        let (_scratch, mock, session) = open(&[(setting, value)]);
        mock.state().token = Some("right".into());
        let message = refused(&session, "USE c.ns", expected).await.to_string();
        assert!(message.starts_with("catalog 'c'") && message.contains(&format!("check '{setting}'")), "{message}");
        assert!(!message.contains("hunter3"), "{message}");
    }
}

#[tokio::test]
async fn requests_can_be_signed() {
    let (_scratch, mock, session) = open(&[
        ("rest.sigv4-enabled", "true"),
        ("rest.signing-name", "s3tables"),
        ("rest.signing-region", "eu-west-1"),
        ("rest.access-key-id", "AKID"),
        ("rest.secret-access-key", "hunter2"),
    ]);
    run(&session, "CREATE TABLE c.ns.t (id INT)").await;
    for request in &mock.state().requests {
        let signature = &request.headers["authorization"];
        assert!(signature.starts_with("AWS4-HMAC-SHA256 Credential=AKID/"), "{signature}");
        assert!(signature.contains("/eu-west-1/s3tables/aws4_request"), "{signature}");
    }
}

#[tokio::test]
async fn a_commit_asserts_what_it_was_built_on() {
    let (_scratch, mock, session) = open(&[]);
    let last_commit = || mock.state().requests.iter().rfind(|request| request.method == "POST").unwrap().json();
    run(&session, "CREATE TABLE c.ns.t (id INT)").await;
    assert_eq!(last_commit()["requirements"], json!([{"type": "assert-create"}]));
    for _ in 0..2 {
        let head = mock.state().tables["t"].1["refs"]["main"]["snapshot-id"].clone();
        run(&session, "INSERT INTO c.ns.t VALUES (1)").await;
        for expected in [
            json!({"type": "assert-table-uuid", "uuid": "00000000-0000-0000-0000-000000000001"}),
            json!({"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": head}),
            json!({"type": "assert-current-schema-id", "current-schema-id": 0}),
        ] {
            assert!(last_commit()["requirements"].as_array().unwrap().contains(&expected), "{expected}");
        }
    }
}

#[tokio::test]
async fn a_commit_that_landed_is_found_whatever_the_reply() {
    let (_scratch, mock, session) = open(&[]);
    for (table, status) in [("t0", None), ("t1", Some(502)), ("t2", Some(409))] {
        for statement in ["CREATE TABLE # AS SELECT 1 AS id", "INSERT INTO # VALUES (2)", "ALTER TABLE # CREATE TAG v"]
        {
            mock.state().next_commit = Some(Fault { is_applied: true, status });
            run(&session, &statement.replace('#', &format!("c.ns.{table}"))).await;
        }
        assert_eq!(run(&session, &format!("SELECT sum(id) FROM c.ns.{table}.tag_v")).await, ["3"]);
        assert_eq!(mock.state().count("POST", table), 3, "each commit is sent once");
    }
}

#[tokio::test]
async fn a_commit_that_is_not_found_is_unknown_and_can_still_land() {
    let (_scratch, mock, session) = open(&[]);
    for (statement, status, sum) in
        [("CREATE TABLE c.ns.t AS SELECT 1 AS id", Some(504), "1"), ("INSERT INTO c.ns.t VALUES (2)", None, "3")]
    {
        mock.state().next_commit = Some(Fault { is_applied: false, status });
        assert_eq!(refused(&session, statement, "catalog 'c'").await.kind(), ErrorKind::UnknownOutcome);
        let late = mock.state().requests.iter().rfind(|request| request.method == "POST").unwrap().json();
        mock.state().commit("t", &late);
        assert_eq!(run(&session, "SELECT sum(id) FROM c.ns.t").await, [sum]);
    }
    assert_eq!(mock.state().count("POST", "/t"), 2);
}

#[tokio::test]
async fn a_refused_commit_leaves_no_file() {
    let (scratch, mock, session) = open(&[]);
    run(&session, "CREATE TABLE c.ns.t AS SELECT 1 AS id").await;
    let files = scratch.files("tables");
    for status in [400, 403, 409] {
        mock.state().next_commit = Some(Fault { is_applied: false, status: Some(status) });
        refused(&session, "INSERT INTO c.ns.t VALUES (2)", &format!("the server answered {status}")).await;
        assert_eq!(scratch.files("tables"), files);
    }
}

#[tokio::test]
async fn a_table_that_only_the_server_may_plan_is_refused() {
    let (_scratch, mock, session) = open(&[]);
    run(&session, "CREATE TABLE c.ns.t (id INT)").await;
    mock.state().extras = json!({"config": {"scan-planning-mode": "server"}});
    refused(&session, "SELECT * FROM c.ns.t", "server-side scan planning").await;
}
