"""Catalogs that anylake shares with PyIceberg, Spark and Iceberg's Java server. Every server is real, but for Glue."""

import json
import os
import sqlite3
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import pyarrow as pa
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from hive_metastore.ttypes import ShowLocksRequest, UnlockRequest
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.types import StringType

import servers
from lake import MODES, Anylake, Refused, rows
from racing import race_appends, race_updates
from spark import Spark

KINDS = ["sqlite", "postgres", "rest", "hive", "glue"]


@pytest.fixture(scope="module")
def variables():
    with servers.running("postgres", "rest", "hive", "glue") as found, pytest.MonkeyPatch.context() as patch:
        for name, value in servers.ISOLATION.items():
            patch.setenv(name, value)
        yield found


@pytest.fixture
def settings(variables, tmp_path):
    """The same settings serve anylake and PyIceberg."""
    all_of = {
        "sqlite": {"type": "sql", "uri": f"sqlite:///{tmp_path}/catalog.db"},
        "postgres": {"type": "sql", "uri": variables["ANYLAKE_TEST_POSTGRES"].replace(":", "+psycopg2:", 1)},
        "rest": {"type": "rest", "uri": variables["ANYLAKE_TEST_REST"]},
        "hive": {"type": "hive", "uri": variables["ANYLAKE_TEST_HIVE"]},
        "glue": {
            "type": "glue",
            "glue.endpoint": variables["ANYLAKE_TEST_GLUE"],
            "glue.region": "us-east-1",
            "glue.access-key-id": "testing",
            "glue.secret-access-key": "testing",
        },
    }
    return {kind: {**own, "warehouse": f"file://{tmp_path}/{kind}"} for kind, own in all_of.items()}


@pytest.fixture
def ns():
    """A namespace that no other test has, since they share the servers."""
    return f"ns_{uuid.uuid4().hex[:8]}"


def configured(folder, catalogs, stores=None, environment=None):
    lines = ["version = 1"]
    for section, entries in [("catalogs", catalogs), ("stores", stores or {})]:
        for name, values in entries.items():
            lines += [f'[{section}."{name}"]', *(f"{key} = {json.dumps(value)}" for key, value in values.items())]
    file = folder / f"{uuid.uuid4()}.toml"
    file.write_text("\n".join(lines))
    return Anylake(folder / "lake", ("--config", str(file)), {**servers.ISOLATION, **(environment or {})})


@pytest.fixture
def lake(settings, tmp_path):
    return configured(tmp_path, settings)


def scan(table):
    return sorted(rows(table.scan().to_arrow()))


@pytest.mark.parametrize("kind", KINDS)
def test_pyiceberg_goes_on_with_our_table(kind, lake, settings, ns):
    lake.run(f"""
        CREATE NAMESPACE {kind}.{ns} COMMENT 'ours';
        CREATE TABLE {kind}.{ns}.t PARTITIONED BY (zone) AS SELECT id, 'z' || id % 2 AS zone, 0 AS gone FROM range(4);
        DELETE FROM {kind}.{ns}.t WHERE id = 0;
        ALTER TABLE {kind}.{ns}.t ADD COLUMN note STRING;
        ALTER TABLE {kind}.{ns}.t DROP COLUMN gone;
        UPDATE {kind}.{ns}.t SET note = 'é' WHERE id = 1""")
    catalog = load_catalog(kind, **settings[kind])
    assert catalog.list_tables(ns) == [(ns, "t")]
    assert "ours" in catalog.load_namespace_properties(ns).values()
    table = catalog.load_table((ns, "t"))
    expected = [(1, "z1", "é"), (2, "z0", None), (3, "z1", None)]
    assert scan(table) == expected
    table.append(pa.table({"id": [9], "zone": ["z9"], "note": ["theirs"]}))
    assert lake.run(f"SELECT * FROM {kind}.{ns}.t ORDER BY id") == [*expected, (9, "z9", "theirs")]

    lake.run(f"DROP TABLE {kind}.{ns}.t PURGE; DROP NAMESPACE {kind}.{ns}")
    assert (ns,) not in catalog.list_namespaces()
    assert not list(Path(table.location().removeprefix("file://")).rglob("*.parquet"))


@pytest.mark.parametrize("kind", KINDS)
def test_we_go_on_with_pyicebergs_table(kind, lake, settings, ns):
    catalog = load_catalog(kind, **settings[kind])
    catalog.create_namespace(ns)
    first = pa.table({"id": [1, 2]})
    table = catalog.create_table((ns, "t"), first.schema)
    table.append(first)
    table.update_schema().add_column("name", StringType()).commit()
    assert lake.run(f"USE {kind}.{ns.upper()}; SHOW TABLES") == [(ns, "t", False)]
    lake.run(f"""
        USE {kind}.{ns};
        MERGE INTO T USING (VALUES (2, 'b'), (3, 'c')) AS s(id, name) ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
        ALTER TABLE t CREATE TAG merged;
        INSERT INTO t VALUES (4, 'd');
        OPTIMIZE t;
        SET anylake.retention_check = false;
        VACUUM t RETAIN 0 HOURS""")
    name = "t"
    if kind == "glue":
        with pytest.raises(Refused, match="Glue cannot rename"):
            lake.run(f"ALTER TABLE glue.{ns}.t RENAME TO u")
    else:
        lake.run(f"ALTER TABLE {kind}.{ns}.t RENAME TO {(name := 'u')}")
    assert catalog.list_tables(ns) == [(ns, name)]
    table = catalog.load_table((ns, name))
    assert scan(table) == [(1, None), (2, "b"), (3, "c"), (4, "d")]
    assert (len(table.snapshots()), set(table.refs())) == (2, {"main", "merged"})


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "rest"])
def test_nested_namespaces(kind, lake, settings, ns):
    lake.run(f"CREATE TABLE {kind}.{ns}.Inner.Most.Orders AS SELECT 1 AS id")
    catalog = load_catalog(kind, **settings[kind])
    assert scan(catalog.load_table((ns, "Inner", "Most", "Orders"))) == [(1,)]
    catalog.create_namespace((ns, "theirs"))
    assert lake.run(f"SHOW NAMESPACES IN {kind}.{ns}") == [(f"{ns}.Inner",), (f"{ns}.theirs",)]
    # Java's catalog on SQLite says that a namespace exists in any case, and then lists it in only one.
    assert lake.value(f"SELECT count(*) FROM {kind}.{ns}.Inner.Most.orders.history") == 1
    lake.run(f"DROP NAMESPACE {kind}.{ns} CASCADE")
    assert (ns,) not in catalog.list_namespaces()


def test_one_query_joins_every_catalog(lake, ns):
    formats = {"hive": "delta", "glue": "hudi"}
    for kind in KINDS:
        lake.run(f"CREATE TABLE {kind}.{ns}.t USING {formats.get(kind, 'iceberg')} AS SELECT 1 id, '{kind}' {kind}")
    joins = " ".join(f"JOIN {kind}.{ns}.t AS of_{kind} USING (id)" for kind in KINDS)
    assert lake.run(f"SELECT * FROM range(3) {joins}") == [(1, *KINDS)]


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "rest"])
def test_racing_writers_lose_nothing(kind, lake, ns):
    """moto does not check an update's VersionId, so Glue's race is among the Rust tests. Hive's locks on Derby are
    too slow for so many writers, so Hive has only the race with PyIceberg."""
    race_appends(lake, MODES["iceberg-cow"], f"{kind}.{ns}.appends")
    race_updates(lake, MODES["iceberg-positions"], f"{kind}.{ns}.counter")


@pytest.mark.parametrize("kind", ["postgres", "hive"])
def test_racing_with_pyiceberg_loses_nothing(kind, lake, settings, ns):
    lake.run(f"CREATE TABLE {kind}.{ns}.t (id BIGINT)")
    catalog = load_catalog(kind, **settings[kind], **{"lock-check-min-wait-time": "0.01", "lock-check-retries": "20"})
    with ThreadPoolExecutor() as pool:
        ours = pool.submit(lake.run, ";".join(f"INSERT INTO {kind}.{ns}.t VALUES ({n})" for n in range(30)))
        theirs = []
        while not ours.done() or len(theirs) < 3:
            try:
                catalog.load_table((ns, "t")).append(pa.table({"id": [100 + len(theirs)]}))
                theirs.append(100 + len(theirs))
            except CommitFailedException:
                continue
        ours.result()
    assert scan(catalog.load_table((ns, "t"))) == [(n,) for n in [*range(30), *theirs]]


def test_a_commit_waits_for_the_lock_of_another_hive_client(lake, settings, ns):
    lake.run(f"CREATE TABLE hive.{ns}.t (id BIGINT)")
    catalog = load_catalog("hive", **settings["hive"])
    with catalog._client as client, ThreadPoolExecutor() as pool:
        held = client.lock(catalog._create_lock_request(ns, "t"))
        insert = pool.submit(lake.run, f"INSERT INTO hive.{ns}.t VALUES (1)")
        while len(client.show_locks(ShowLocksRequest(ns, "t")).locks) < 2:
            assert not insert.done()
        assert lake.value(f"SELECT count(*) FROM hive.{ns}.t") == 0
        client.unlock(UnlockRequest(held.lockid))
        assert insert.result() == [(1,)]
        assert not client.show_locks(ShowLocksRequest(ns, "t")).locks


def test_hive_refuses_a_column_that_moves_and_nothing_changes(lake, ns):
    lake.run(f"CREATE TABLE hive.{ns}.t AS SELECT 'a' AS name, 1 AS id")
    with pytest.raises(Refused, match=r"disallow\.incompatible\.col\.type\.changes"):
        lake.run(f"ALTER TABLE hive.{ns}.t DROP COLUMN name")
    assert lake.run(f"INSERT INTO hive.{ns}.t VALUES ('b', 2); SELECT * FROM hive.{ns}.t ORDER BY id") == [
        ("a", 1),
        ("b", 2),
    ]


def test_the_first_schema_of_the_sql_catalog_is_used_as_it_is(lake, settings, tmp_path):
    lake.run("CREATE TABLE sqlite.ns.old AS SELECT 1 AS id")
    with closing(sqlite3.connect(tmp_path / "catalog.db", isolation_level=None)) as database:
        database.execute("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type")
        lake.run("CREATE TABLE sqlite.ns.new AS SELECT * FROM sqlite.ns.old; INSERT INTO sqlite.ns.new VALUES (2)")
        assert len(database.execute("SELECT * FROM iceberg_tables").description) == 5
    assert scan(load_catalog("sqlite", **settings["sqlite"]).load_table("ns.new")) == [(1,), (2,)]


def test_javas_jdbc_catalog_shares_its_database(settings, variables, tmp_path):
    """The REST server keeps its tables in a JdbcCatalog, which anylake opens behind its back."""
    with urlopen(f"{settings['rest']['uri']}/v1/config?warehouse={settings['rest']['warehouse']}") as reply:
        database = f"{variables['ANYLAKE_SERVERS']}/rest/{json.load(reply)['overrides']['prefix']}.db"
    jdbc = {**settings["rest"], "type": "jdbc", "uri": f"jdbc:sqlite:{database}", "catalog-name": "rest"}
    lake = configured(tmp_path, {"java": settings["rest"], "jdbc": jdbc})
    lake.run("CREATE TABLE java.a.theirs AS SELECT 1 AS id; CREATE TABLE jdbc.b.ours AS SELECT 10 AS id")
    lake.run("INSERT INTO jdbc.a.theirs VALUES (2); INSERT INTO java.b.ours VALUES (20)")
    for catalog in ["java", "jdbc"]:
        both = f"SELECT id FROM {catalog}.a.theirs UNION ALL SELECT id FROM {catalog}.b.ours"
        assert lake.value(f"SELECT sum(id) FROM ({both})") == 33


def test_a_rest_server_cannot_put_a_new_table_in_the_folder_of_a_renamed_one(lake, settings):
    lake.run("CREATE TABLE rest.ns.t AS SELECT 1 AS id; ALTER TABLE rest.ns.t RENAME TO old")
    vacuum = "SET anylake.retention_check = false; VACUUM rest.ns.{} RETAIN 0 HOURS"
    lake.run(f"CREATE TABLE rest.ns.t AS SELECT 2 AS id; {vacuum.format('t')}; DROP TABLE rest.ns.t")
    # Other clients do put it there.
    intruder = load_catalog("rest", **settings["rest"]).create_table("ns.t", pa.schema({"id": pa.int64()}))
    intruder.append(pa.table({"id": [3]}))
    lake.run(f"{vacuum.format('t')}; {vacuum.format('old')}")
    assert lake.run("SELECT * FROM rest.ns.old, rest.ns.t AS new") == [(1, 3)]


def test_a_wrong_password_is_named_and_not_shown(settings, tmp_path):
    wrong = {**settings["postgres"], "uri": settings["postgres"]["uri"].replace("postgres-test-secret", "${SECRET}")}
    with pytest.raises(Refused, match=r"catalog 'pg'.*password authentication failed.*'uri'") as refusal:
        configured(tmp_path, {"pg": wrong}, environment={"SECRET": "hunter2"}).run("USE pg")
    assert "hunter2" not in str(refusal.value)


def test_the_file_is_found_in_the_working_directory_or_else_the_users(tmp_path, monkeypatch):
    lake = Anylake(tmp_path, environment={"XDG_CONFIG_HOME": str(tmp_path / "home")})
    monkeypatch.chdir(tmp_path)
    assert lake.run("SHOW CATALOGS") == [("lake",)]
    for name, folder in [("users", tmp_path / "home/anylake"), ("working", tmp_path)]:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "anylake.toml").write_text(f"version = 1\n[catalogs.{name}]\ntype = 'rest'")
        assert lake.run("SHOW CATALOGS") == [("lake",), (name,)]


def hive_session(jvm, form, settings, tmp_path, ns):
    uri = settings["hive"]["uri"]
    hive = {"spark.sql.catalogImplementation": "hive", "spark.hadoop.hive.metastore.uris": uri}
    session = jvm.session(form, hive)
    if form == "iceberg":
        Spark(session, form, tmp_path).add_catalog("hms", {"type": "hive", "uri": uri})

    def run(script):
        return [sorted(map(tuple, session.sql(statement).collect())) for statement in script.split(";")][-1]

    run(f"USE hms.{ns}" if form == "iceberg" else f"USE {ns}")
    return run


@pytest.mark.parametrize("mode", ["iceberg-positions", "hudi-cow", "delta-vectors"])
def test_spark_shares_hive_metastore(mode, lake, settings, jvm, tmp_path, ns):
    using = f"{MODES[mode].using()} PARTITIONED BY (zone)"
    lake.run(f"CREATE TABLE hive.{ns}.ours (id INT, Name STRING, zone STRING) {using}")
    lake.run(f"INSERT INTO hive.{ns}.ours VALUES (1, 'a', 'x')")
    spark = hive_session(jvm, MODES[mode].format, settings, tmp_path, ns)
    assert spark("INSERT INTO ours VALUES (2, 'b', 'y'); SELECT id, name, zone FROM ours") == [
        (1, "a", "x"),
        (2, "b", "y"),
    ]
    spark(f"CREATE TABLE theirs (id INT, zone STRING) {using}; INSERT INTO theirs VALUES (3, 'x')")
    lake.run(f"USE hive.{ns}; INSERT INTO theirs SELECT id, zone FROM ours")
    assert spark("REFRESH TABLE theirs; SELECT id FROM theirs") == [(1,), (2,), (3,)]


def test_we_read_the_parquet_tables_of_hive_and_spark(lake, settings, jvm, tmp_path, ns):
    lake.run(f"CREATE NAMESPACE hive.{ns}")
    spark = hive_session(jvm, "delta", settings, tmp_path, ns)
    columns = "Id INT, price DECIMAL(5, 2), at TIMESTAMP, tags ARRAY<STRUCT<Key: STRING>>"
    values = "1, 2.50, TIMESTAMP '2025-01-31 12:00:00', array(named_struct('Key', 'k'))"
    spark(f"""
        CREATE TABLE of_hive ({columns}) PARTITIONED BY (day DATE) STORED AS PARQUET;
        CREATE TABLE of_spark ({columns}, day DATE) USING parquet PARTITIONED BY (day);
        CREATE TABLE words (word STRING) STORED AS TEXTFILE;
        CREATE VIEW seen AS SELECT 1 AS one""")
    for table in ["of_hive", "of_spark"]:
        spark(f"""
            INSERT INTO {table} PARTITION (day = '2025-01-31') VALUES ({values});
            INSERT INTO {table} PARTITION (day = '2025-02-01') VALUES (2, NULL, NULL, NULL)""")
        query = f"SELECT id, price, CAST(at AS STRING), tags[0].key, day FROM {table}"
        expected = spark(query)
        assert (len(expected), lake.run(f"USE hive.{ns}; {query} ORDER BY id")) == (2, expected)
        assert lake.run(f"SELECT id FROM hive.{ns}.{table} WHERE day > DATE '2025-01-31'") == [(2,)]
    assert lake.run(f"SHOW VIEWS IN hive.{ns}") == [(ns, "seen", False)]
    for statement, refusal in [
        ("SELECT * FROM words", "TextInputFormat"),
        ("SELECT * FROM seen", "is a view"),
        ("ALTER TABLE of_hive RENAME TO moved", "managed table"),
    ]:
        with pytest.raises(Refused, match=refusal):
            lake.run(f"USE hive.{ns}; {statement}")


@contextmanager
def imitation(answer):
    """A REST catalog that gives `answer(request)`, for what Iceberg's own server does not do."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = answer(self)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({"defaults": {}, "overrides": {}, **reply}).encode())

        def do_POST(self):
            self.do_GET()

    with ThreadingHTTPServer((servers.HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{servers.HOST}:{server.server_port}"
        server.shutdown()


def test_signatures_are_those_of_botocore(tmp_path):
    agreed = []

    def answer(request):
        given = request.headers["Authorization"]
        names = given.split("SignedHeaders=")[1].split(",")[0].split(";")
        url, headers = (
            f"http://{request.headers['Host']}{request.path}",
            {name: request.headers[name] for name in names},
        )
        same = AWSRequest(request.command, url, headers, request.body)
        same.context["timestamp"] = request.headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials("AKID", "hunter2", "session"), "s3tables", "eu-west-1")
        expected = signer.signature(signer.string_to_sign(same, signer.canonical_request(same)), same)
        agreed.append((request.command, given.endswith(f"Signature={expected}")))
        return (404 if request.command == "GET" and "/namespaces/" in request.path else 200), {}

    keys = {"AWS_ACCESS_KEY_ID": "AKID", "AWS_SECRET_ACCESS_KEY": "hunter2", "AWS_SESSION_TOKEN": "session"}
    signing = {"rest.sigv4-enabled": True, "rest.signing-name": "s3tables", "warehouse": "arn:aws:s3tables:a/b c"}
    with imitation(answer) as uri:
        catalogs = {"c": {"type": "rest", "uri": uri, **signing}}
        configured(tmp_path, catalogs, environment={**keys, "AWS_REGION": "eu-west-1"}).run(
            "CREATE NAMESPACE c.a.`b c`"
        )
    assert set(agreed) == {("GET", True), ("POST", True)}


def test_vended_credentials_open_the_files_of_their_table(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with servers.running("minio") as minio:
        store = {"s3.endpoint": minio["AWS_ENDPOINT_URL"], "s3.region": "us-east-1"}
        keys = {"s3.access-key-id": minio["AWS_ACCESS_KEY_ID"], "s3.secret-access-key": minio["AWS_SECRET_ACCESS_KEY"]}
        wrong = {**keys, "s3.secret-access-key": "wrong-secret"}
        owner = {"type": "sql", "uri": f"sqlite:///{tmp_path}/c.db", "warehouse": "s3://lake/w"}
        configured(tmp_path, {"c": owner}, {"s3://lake": store | keys}).run("CREATE TABLE c.ns.t AS SELECT 7 AS id")
        table = load_catalog("c", **owner, **store, **keys).load_table("ns.t")
        commits, loads = [], []

        def answer(request):
            if request.command == "POST":
                commits.append(json.loads(request.body))
            loads.append(request.path)
            # Until the binder and the scan have each loaded the table, the keys are ones that have run out.
            stale = {**wrong, "s3.session-token-expires-at-ms": "1"}
            fresh = {**keys, "s3.session-token-expires-at-ms": "9999999999999"}
            return 200, {
                "metadata-location": table.metadata_location,
                "metadata": json.loads(table.metadata.model_dump_json()),
                "config": store | wrong,
                "storage-credentials": [
                    {"prefix": "s3", "config": wrong},
                    {"prefix": "s3://lake/w/ns", "config": stale if len(loads) <= 3 else fresh},
                ],
            }

        with imitation(answer) as uri:
            ambient = {**minio, "AWS_SECRET_ACCESS_KEY": "wrong-secret"}
            lake = configured(tmp_path, {"c": {"type": "rest", "uri": uri}}, environment=ambient)
            assert lake.run("SELECT * FROM c.ns.t") == [(7,)]
            lake.run("INSERT INTO c.ns.t VALUES (8)")
        [commit] = commits
        assert table.io.new_input(commit["updates"][0]["snapshot"]["manifest-list"]).exists()
