"""anylake and Spark take turns on one table. Each test has a twin in which the other engine begins."""

import uuid

import pytest

from lake import MODES, Anylake, Mode
from servers import running
from shared_table import ENGINES, SharedTable, assert_same, other
from spark import Spark, s3a

MERGE = """MERGE INTO t USING (SELECT * FROM VALUES {} AS v(id, n, p)) s ON t.id = s.id
           WHEN MATCHED AND s.n < 0 THEN DELETE WHEN MATCHED AND s.n >= 0 THEN UPDATE SET *
           WHEN NOT MATCHED THEN INSERT *"""
COMPACT = "compact"
# Spark adds a column to a Hudi table before the partition columns, and to others at the end.
COLUMNS = ["id", "n", "p", "note"]

# Each statement, and what it does to the rows (id, n, p), by their id.
TURNS = [
    (
        "INSERT INTO t VALUES (1, 10, 'a'), (2, 20, 'a'), (3, 30, 'a'), (4, 40, 'a'), (5, 50, 'b'), (6, 60, 'b')",
        {1: (10, "a"), 2: (20, "a"), 3: (30, "a"), 4: (40, "a"), 5: (50, "b"), 6: (60, "b")},
    ),
    ("UPDATE t SET n = n + 1 WHERE id IN (1, 5)", {1: (11, "a"), 5: (51, "b")}),
    ("DELETE FROM t WHERE id = 2", {2: None}),
    ("INSERT INTO t VALUES (7, 70, 'a'), (8, 80, 'c')", {7: (70, "a"), 8: (80, "c")}),
    (MERGE.format("(1, 12, 'a'), (3, -1, 'a'), (9, 90, 'b')"), {1: (12, "a"), 3: None, 9: (90, "b")}),
    ("ALTER TABLE t ADD COLUMNS (note STRING)", {}),
    ("UPDATE t SET note = 'x' WHERE n = 12 OR n = 80", {1: (12, "a", "x"), 8: (80, "c", "x")}),
    (COMPACT, {}),
    ("DELETE FROM t WHERE n IN (40, 51)", {4: None, 5: None}),
]


def compaction(mode, engine):
    if mode.properties.get("type") == "mor":
        if engine == "anylake":
            return ["CALL run_compaction(op => 'run', table => 't')"]
        return ["SET hoodie.compact.inline.max.delta.commits = 1", "CALL run_compaction(op => 'run', table => 't')"]
    if engine == "anylake":
        return ["OPTIMIZE t FULL"]
    return {
        "iceberg": ["CALL system.rewrite_data_files(table => 'default.t', options => map('rewrite-all', 'true'))"],
        "delta": ["OPTIMIZE t"],
        "hudi": ["CALL run_clustering(table => 't')"],
    }[mode.format]


def take_turns(table, mode, engine):
    table.by(engine, f"CREATE TABLE t (id INT, n BIGINT, p STRING) {mode.using()} PARTITIONED BY (p)")
    model, width, history = {}, 3, {}
    for statement, changes in TURNS:
        engine = other(engine)
        table.by(engine, *(compaction(mode, engine) if statement == COMPACT else [statement]))
        model |= changes
        width += statement.startswith("ALTER")
        rows = [(key, *values, None)[:width] for key, values in model.items() if values]
        table.expect(rows, columns=COLUMNS[:width])
        version = table.versions()[-1]
        assert version not in history or statement.startswith("ALTER"), f"{statement} made no version"
        history.setdefault(version, rows)
    for version, rows in history.items():
        columns = ", ".join(COLUMNS[: len(rows[0])])
        assert_same(table.anylake.run(f"SELECT {columns} FROM t VERSION AS OF {version}"), rows)
    version, rows = list(history.items())[2]
    table.expect(rows, version)
    assert [row for row in table.anylake.run("CHECK TABLE t") if row[0] == "error"] == []


@pytest.mark.parametrize("creator", ENGINES)
@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_each_storage_mode(shared, mode, creator):
    take_turns(shared(mode.format), mode, creator)


@pytest.fixture(scope="module")
def minio():
    with running("minio") as variables:
        yield variables


@pytest.mark.parametrize("creator", ENGINES)
@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_on_an_object_store(jvm, minio, mode, creator):
    """Spark knows only `s3a:`, and makes markers for folders. anylake reaches the tables of Spark by `s3:`."""
    folder = f"lake/{uuid.uuid4().hex}"
    spark = Spark(jvm.session(mode.format, s3a(minio)), mode.format, f"s3a://{folder}")
    scheme = "s3a" if creator == "anylake" else "s3"
    table = SharedTable(Anylake(f"{scheme}://{folder}", environment=minio), spark)
    take_turns(table, mode, creator)
    rows = table.agreed()
    table.by("anylake", "SET anylake.retention_check = false", "VACUUM t RETAIN 0 HOURS")
    table.expect(rows)


@pytest.mark.parametrize("creator", ENGINES)
@pytest.mark.parametrize("version", ["6", "8"])
def test_an_older_hudi_table_version(shared, version, creator):
    """Left to itself Spark writes version 9, and upgrades a table to it."""
    table = shared("hudi")
    table.by("spark", f"SET hoodie.write.table.version = {version}", "SET hoodie.write.auto.upgrade = false")
    take_turns(
        table, Mode("hudi-mor", {**MODES["hudi-mor"].properties, "hoodie.write.table.version": version}), creator
    )
    assert f"hoodie.table.version={version}" in (table.path / ".hoodie/hoodie.properties").read_text()


DELTA_FEATURES = {
    "delta.columnMapping.mode": "name",
    "delta.enableChangeDataFeed": "true",
    "delta.enableDeletionVectors": "true",
    "delta.enableInCommitTimestamps": "true",
    "delta.enableRowTracking": "true",
    "delta.checkpointPolicy": "v2",
    "delta.checkpointInterval": "3",
}


@pytest.mark.parametrize("creator", ENGINES)
def test_a_delta_table_with_many_features(shared, creator):
    take_turns(shared("delta"), Mode("delta", DELTA_FEATURES), creator)


@pytest.mark.parametrize("creator", ENGINES)
def test_iceberg_version_1(shared, creator):
    take_turns(shared("iceberg"), Mode("iceberg", {"format-version": "1"}), creator)
