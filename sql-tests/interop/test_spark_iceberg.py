"""What only Iceberg has: references, transforms, row lineage and metadata tables."""

import pytest

from lake import MODES
from shared_table import ENGINES, assert_same, other

# Spark needs the whole name before a branch or a metadata table.
T = "lake.default.t"


@pytest.mark.parametrize("engine", ENGINES)
def test_branches_and_tags(shared, engine):
    table = shared("iceberg")
    table.by(
        engine,
        f"CREATE TABLE t (id INT) {MODES['iceberg-positions'].using()}",
        "INSERT INTO t VALUES (1), (2)",
        "ALTER TABLE t CREATE TAG one RETAIN 7 DAYS",
        "ALTER TABLE t CREATE BRANCH work",
        f"INSERT INTO {T}.branch_work VALUES (3)",
        "ALTER TABLE t ADD COLUMN name STRING",
    )
    table.by(other(engine), f"DELETE FROM {T}.branch_work WHERE id = 1")
    table.expect([(1,), (2,)], "one")
    table.expect([(1, None), (2, None)])
    for reader in ENGINES:
        assert_same(table.by(reader, f"SELECT * FROM {T}.branch_work"), [(2, None), (3, None)])
    assert_same(*(table.by(reader, f"SELECT * FROM {T}.refs") for reader in ENGINES))
    table.by(engine, "CALL system.fast_forward('default.t', 'main', 'work')")
    table.expect([(2, None), (3, None)])
    snapshots = table.by("spark", f"SELECT snapshot_id FROM {T}.snapshots ORDER BY committed_at")
    assert [len(table.agreed(snapshot)) for (snapshot,) in snapshots] == [2, 3, 2]


TRANSFORMED = """(1, TIMESTAMP '1969-12-31 23:59:59', DATE '1969-12-31', 'éclair', -1, -0.01, X'010203'),
                 (2, TIMESTAMP '1970-01-01 00:00:00', DATE '1970-01-01', 'é', 10, 10.50, X'01'),
                 (3, TIMESTAMP '2024-02-29 13:00:00', DATE '2024-12-31', 'zebra', 19, 14.20, X'ff00ff'),
                 (4, NULL, NULL, NULL, NULL, NULL, NULL)"""
FILTERS = {
    "ts < TIMESTAMP '1970-01-01 00:00:00' AND d <= DATE '1969-12-31' AND n < 0 AND m < 0": [1],
    "ts = TIMESTAMP '1969-12-31 23:59:59' AND d = DATE '1969-12-31' AND s = 'éclair' AND n = -1 AND m = -0.01": [1],
    "ts >= TIMESTAMP '1970-01-01 00:00:00' AND d > DATE '1969-12-31' AND n >= 10": [2, 3],
    "s LIKE 'é%'": [1, 2],
    "s IN ('zebra', 'é') AND m IN (14.20, 10.50) AND n IN (10, 19)": [2, 3],
    "ts IS NULL AND s IS NULL": [4],
}


@pytest.mark.parametrize(
    "terms",
    [
        "years(ts), months(d), truncate(2, s), truncate(10, n), truncate(50, m), truncate(2, b)",
        "months(ts), years(d)",
        "hours(ts), days(d)",
        "bucket(64, ts), bucket(64, d), bucket(64, s), bucket(64, n), bucket(64, m), bucket(64, b)",
    ],
    ids=["truncate", "months", "hours", "bucket"],
)
def test_both_engines_give_a_row_the_same_partition(shared, terms):
    table = shared("iceberg")
    columns = "id INT, ts TIMESTAMP, d DATE, s STRING, n BIGINT, m DECIMAL(9, 2), b BINARY"
    table.by("spark", f"CREATE TABLE t ({columns}) USING iceberg PARTITIONED BY ({terms})")
    for engine in ENGINES:
        table.by(engine, f"INSERT INTO t VALUES {TRANSFORMED}")
    assert table.by("spark", f"SELECT record_count, file_count FROM {T}.partitions") == [(2, 2)] * 4
    for condition, ids in FILTERS.items():
        assert sorted(row[0] for row in table.agreed(where=condition)) == sorted(ids * 2)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("version", ["1", "2"])
def test_partition_evolution(shared, version, engine):
    table = shared("iceberg")
    using = MODES["iceberg-positions" if version == "2" else "iceberg-cow"].using({"format-version": version})
    table.by(
        engine,
        f"CREATE TABLE t (id INT, `a b` STRING) {using} PARTITIONED BY (`a b`)",
        "INSERT INTO t VALUES (1, 'xx'), (2, 'xx')",
        "ALTER TABLE t ADD PARTITION FIELD bucket(2, id)",
        "INSERT INTO t VALUES (3, 'xx'), (4, 'yy')",
        "ALTER TABLE t DROP PARTITION FIELD `a b`",
        "ALTER TABLE t WRITE ORDERED BY id DESC",
    )
    table.by(other(engine), "INSERT INTO t VALUES (5, 'xx')", "DELETE FROM t WHERE id IN (1, 3)")
    table.expect([(2, "xx"), (5, "xx")], where="`a b` = 'xx'")
    table.by(engine, "CALL system.rewrite_data_files(table => 'default.t', options => map('rewrite-all', 'true'))")
    table.expect([(2, "xx"), (4, "yy"), (5, "xx")])
    assert table.by("spark", f"SELECT DISTINCT spec_id FROM {T}.data_files") == [(2,)]


@pytest.mark.parametrize("engine", ENGINES)
def test_row_ids_outlive_an_upgrade_an_update_and_a_compaction(shared, engine):
    table = shared("iceberg")
    table.by(
        engine,
        f"CREATE TABLE t (id INT, n INT) {MODES['iceberg-positions'].using()}",
        "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0)",
        "DELETE FROM t WHERE id = 1",
        "ALTER TABLE t SET TBLPROPERTIES ('format-version' = '3')",
        "INSERT INTO t VALUES (5, 0)",
    )

    def lineage():
        query = "SELECT id, _row_id, _last_updated_sequence_number FROM t ORDER BY id"
        rows = table.by("anylake", query)
        assert rows == table.by("spark", query)
        return rows

    before = lineage()
    assert len({row_id for _, row_id, _ in before} - {None}) == 4
    table.by(other(engine), "UPDATE t SET n = 1 WHERE id = 2")
    updated = [(key, row_id, 4 if key == 2 else sequence) for key, row_id, sequence in before]
    assert lineage() == updated
    table.by(engine, "CALL system.rewrite_data_files(table => 'default.t', options => map('rewrite-all', 'true'))")
    assert lineage() == updated
    table.expect([(2, 1), (3, 0), (4, 0), (5, 0)])


METADATA_TABLES = {
    "history": "*",
    "snapshots": "*",
    "metadata_log_entries": "timestamp, latest_snapshot_id, latest_schema_id, latest_sequence_number",
    "manifests": "*",
    "all_manifests": "*",
    "partitions": "partition, spec_id, record_count, file_count, total_data_file_size_in_bytes,"
    " position_delete_record_count, position_delete_file_count",
    "entries": "status, snapshot_id, sequence_number, file_sequence_number, data_file.file_path",
    "files": "content, file_path, file_format, spec_id, partition, record_count, file_size_in_bytes, column_sizes,"
    " value_counts, null_value_counts, lower_bounds, upper_bounds, split_offsets, sort_order_id",
    "all_delete_files": "file_path, record_count, referenced_data_file, content_offset, content_size_in_bytes",
}


@pytest.mark.parametrize("mode", ["iceberg-positions", "iceberg-vectors"])
def test_metadata_tables(shared, mode):
    table = shared("iceberg")
    table.by("anylake", f"CREATE TABLE t (id INT, p STRING) {MODES[mode].using()} PARTITIONED BY (p)")
    for engine, first in zip(ENGINES, (1, 11), strict=True):
        table.by(
            engine, f"INSERT INTO t VALUES ({first}, 'a'), (5, 'a'), (6, 'b')", f"DELETE FROM t WHERE id = {first}"
        )
    for name, columns in METADATA_TABLES.items():
        ours, theirs = (table.by(engine, f"SELECT {columns} FROM {T}.{name}") for engine in ENGINES)
        assert ours
        assert_same(ours, theirs, name)
    [(totals,)] = table.by("spark", f"SELECT summary FROM {T}.snapshots ORDER BY committed_at DESC LIMIT 1")
    assert [totals[f"total-{what}"] for what in ("records", "data-files", "position-deletes")] == ["6", "4", "2"]


@pytest.mark.parametrize("kind", ["avro", "orc"])
def test_rows_change_in_files_that_are_not_parquet(shared, kind):
    table = shared("iceberg")
    using = MODES["iceberg-positions"].using({"write.format.default": kind})
    table.by(
        "spark",
        f"CREATE TABLE t (id INT, ts TIMESTAMP, m DECIMAL(9, 2), s STRUCT<a: ARRAY<INT>, b: MAP<INT, STRING>>) {using}",
        "INSERT INTO t SELECT id, TIMESTAMP '1969-12-31 12:00:00.5', id / 4, struct(array(id), map(id, 'x'))"
        " FROM range(4)",
        "DELETE FROM t WHERE id = 1",
        "ALTER TABLE t RENAME COLUMN s.a TO c",
        "ALTER TABLE t UNSET TBLPROPERTIES ('write.format.default')",
    )
    table.by("anylake", "DELETE FROM t WHERE id = 2")
    assert sorted(row[0] for row in table.agreed()) == [0, 3]
    assert_same(table.by("anylake", "SELECT s.c FROM t"), [([0],), ([3],)])
