"""What only Delta has: its change feed, its table features and its checkpoints."""

import json
from datetime import date

import pytest

import spark
from lake import MODES, Refused
from shared_table import ENGINES, assert_same, other


@pytest.mark.parametrize(
    ("writer", "mode"), [("anylake", "delta-cow"), ("anylake", "delta-vectors"), ("spark", "delta-vectors")]
)
def test_the_change_feed(shared, writer, mode):
    table = shared("delta")
    using = MODES[mode].using({"delta.enableChangeDataFeed": "true"})
    table.by(
        writer,
        f"CREATE TABLE t (id INT, p STRING) {using} PARTITIONED BY (p)",
        "INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, 'b c')",
        "UPDATE t SET p = 'b c' WHERE id = 1",
        "DELETE FROM t WHERE id = 2",
        """MERGE INTO t USING (SELECT * FROM VALUES (3, 'x'), (5, 'a') AS v(id, p)) s ON t.id = s.id
           WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *""",
        "OPTIMIZE t",
        "DELETE FROM t WHERE p = 'b c'",
    )
    expected = [
        *[(1, "insert", *row) for row in [(1, "a"), (2, "a"), (3, "a"), (4, "b c")]],
        (2, "update_preimage", 1, "a"),
        (2, "update_postimage", 1, "b c"),
        (3, "delete", 2, "a"),
        (4, "delete", 3, "a"),
        (4, "insert", 5, "a"),
        (6, "delete", 1, "b c"),
        (6, "delete", 4, "b c"),
    ]
    for reader in ENGINES:
        assert_same(
            table.by(reader, "SELECT _commit_version, _change_type, id, p FROM table_changes('t', 0)"), expected
        )


@pytest.mark.parametrize("engine", ENGINES)
def test_each_enforces_the_rules_that_the_other_set(shared, engine):
    table = shared("delta")
    table.by(
        engine,
        "CREATE TABLE t (id INT NOT NULL, n INT DEFAULT 7) USING delta"
        " TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported', 'delta.appendOnly' = 'true')",
        "ALTER TABLE t ADD CONSTRAINT positive CHECK (n > 0 AND id < 100)",
    )
    table.by(other(engine), "INSERT INTO t (id) VALUES (1)")
    for statement, cause in [
        ("INSERT INTO t VALUES (2, -1)", "positive"),
        ("INSERT INTO t VALUES (NULL, 1)", "(?i)null"),
        ("DELETE FROM t WHERE id = 1", "appendOnly"),
    ]:
        with pytest.raises(Exception, match=cause):
            table.by(other(engine), statement)
    table.expect([(1, 7)])


def test_spark_computes_our_generated_column(shared):
    table = shared("delta")
    table.by(
        "anylake",
        "CREATE TABLE t (ts TIMESTAMP, day DATE GENERATED ALWAYS AS (CAST(ts AS DATE)))"
        " USING delta PARTITIONED BY (day)",
        "INSERT INTO t (ts) VALUES (TIMESTAMP '2025-01-31 23:00:00')",
    )
    table.by("spark", "INSERT INTO t (ts) VALUES (TIMESTAMP '2025-02-01 01:00:00')")
    assert sorted(day for _, day in table.agreed()) == [date(2025, 1, 31), date(2025, 2, 1)]


def test_we_compute_the_generated_column_of_spark(shared):
    table = shared("delta")
    # Spark 3.5 has no SQL for this.
    delta = table.spark.session._jvm.io.delta.tables.DeltaTable
    builder = delta.create(table.spark.session._jsparkSession).location(str(table.path)).addColumn("id", "INT")
    builder.addColumn(delta.columnBuilder("twice").dataType("INT").generatedAlwaysAs("id * 2").build()).execute()
    table.by("anylake", "INSERT INTO t (id) VALUES (1), (2)", "UPDATE t SET id = 5 WHERE id = 2")
    with pytest.raises(Refused, match="twice"):
        table.by("anylake", "INSERT INTO t VALUES (3, 7)")
    table.expect([(1, 2), (5, 10)])


@pytest.mark.parametrize("engine", ENGINES)
def test_row_ids_outlive_an_update_and_a_compaction(shared, engine):
    table = shared("delta")
    table.by(
        engine,
        f"CREATE TABLE t (id INT, n INT) {MODES['delta-vectors'].using({'delta.enableRowTracking': 'true'})}",
        "INSERT INTO t VALUES (1, 0), (2, 0)",
    )
    table.by(other(engine), "INSERT INTO t VALUES (3, 0)", "UPDATE t SET n = 1 WHERE id = 2")
    table.by(engine, "OPTIMIZE t")
    expected = [(1, 0, 1), (2, 1, 3), (3, 2, 2)]
    assert_same(table.by("anylake", "SELECT id, _row_id, _row_commit_version FROM t"), expected)
    assert_same(table.by("spark", "SELECT id, _metadata.row_id, _metadata.row_commit_version FROM t"), expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_clustering_and_widening(shared, engine):
    table = shared("delta")
    table.by(
        engine,
        "CREATE TABLE t (id INT, n SMALLINT) USING delta CLUSTER BY (id)"
        " TBLPROPERTIES ('delta.enableTypeWidening' = 'true', 'delta.columnMapping.mode' = 'id')",
        "INSERT INTO t VALUES (2, 2)",
        "ALTER TABLE t ALTER COLUMN n TYPE INT",
    )
    table.by(other(engine), "INSERT INTO t VALUES (1, 100000)")
    table.expect([(1, 100000), (2, 2)])
    table.by(other(engine), "OPTIMIZE t")
    table.expect([(1, 100000), (2, 2)])
    [detail] = table.spark.session.sql(f"DESCRIBE DETAIL delta.`{table.path}`").collect()
    assert (detail.clusteringColumns, detail.numFiles) == (["id"], 1)


@pytest.mark.parametrize(("writer", "policy"), [("anylake", "classic"), ("anylake", "v2"), ("spark", "v2")])
def test_a_checkpoint_alone_describes_the_table(shared, policy, writer):
    table = shared("delta")
    properties = {
        "delta.checkpointPolicy": policy,
        "delta.checkpointInterval": "3",
        "delta.checkpoint.writeStatsAsStruct": "true",
    }
    table.by(
        writer,
        f"CREATE TABLE t (id INT, day DATE) {MODES['delta-vectors'].using(properties)} PARTITIONED BY (day)",
        "INSERT INTO t VALUES (1, DATE '2025-01-31'), (2, DATE '2025-01-31'), (3, NULL)",
        "DELETE FROM t WHERE id = 1",
        "DELETE FROM t WHERE day IS NULL",
    )
    for version in range(3):
        (table.path / f"_delta_log/{version:020}.json").unlink()
    table.spark.session._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    table.expect([(2, date(2025, 1, 31))], where="id = 2 AND day = DATE '2025-01-31'")
    table.by(other(writer), "INSERT INTO t VALUES (4, NULL)")
    table.expect([(2, date(2025, 1, 31)), (4, None)])


def test_spark_reads_our_history(shared):
    table = shared("delta")
    table.by(
        "anylake",
        "CREATE TABLE t USING delta TBLPROPERTIES ('delta.enableInCommitTimestamps' = 'true') AS SELECT 1 AS id",
        "INSERT INTO t VALUES (2)",
        "OPTIMIZE t ZORDER BY (id)",
        "UPDATE t SET id = 3 WHERE id = 2",
        "RESTORE t VERSION AS OF 1",
    )
    history = table.spark.session.sql(f"DESCRIBE HISTORY delta.`{table.path}`")
    theirs = spark.rows(history.select("version", "timestamp", "operation"))
    assert_same(table.by("anylake", "SELECT version, timestamp, operation FROM (DESCRIBE HISTORY t)"), theirs)
    assert [row[2] for row in theirs] == ["RESTORE", "UPDATE", "OPTIMIZE", "WRITE", "CREATE TABLE AS SELECT"]
    assert json.loads(history.collect()[2].operationParameters["zOrderBy"]) == ["id"]
    assert_same(table.by("spark", f"SELECT * FROM t TIMESTAMP AS OF '{theirs[1][1]}'"), [(1,), (3,)])


def test_old_dates_in_the_legacy_calendar(shared):
    table = shared("delta")
    settings = [f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ("datetime", "int96")]
    days = [date(1, 1, 1), date(1000, 2, 28), date(1000, 3, 1), date(1582, 10, 4), date(1582, 10, 15), date(1899, 1, 1)]
    values = ", ".join(f"(0, DATE '{day}', array(DATE '{day}'), TIMESTAMP '{day} 12:00:00')" for day in days)
    for setting in settings:
        table.spark.session.conf.set(setting, "LEGACY")
    table.by("spark", "CREATE TABLE t (n INT, day DATE, days ARRAY<DATE>, noon TIMESTAMP) USING delta")
    table.by("spark", f"INSERT INTO t VALUES {values}")
    for setting in settings:
        table.spark.session.conf.unset(setting)
    query = "SELECT CAST(day AS STRING), CAST(days[0] AS STRING), CAST(noon AS STRING) FROM t"
    expected = [(str(day), str(day), f"{day} 12:00:00") for day in days]
    assert_same(table.by("anylake", query), expected)
    assert_same(table.by("anylake", f"{query} WHERE day = DATE '0001-01-01'"), expected[:1])
    table.by("anylake", "UPDATE t SET n = 1")
    assert_same(table.by("spark", query), expected)
