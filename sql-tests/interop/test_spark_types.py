"""Every type survives the way from one engine to the other: in files, in statistics, in logs and as a partition."""

from datetime import UTC, date, datetime
from decimal import Decimal
from math import inf, nan

import pytest

from lake import MODES
from shared_table import ENGINES, assert_same, other


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


# A column's type, and its lesser and its greater value, each in SQL and in Python.
PRIMITIVES = {
    "flag": ("BOOLEAN", "false", False, "true", True),
    "i": ("INT", "-7", -7, "2147483647", 2147483647),
    "l": ("BIGINT", "-9007199254740993", -9007199254740993, "9223372036854775807", 9223372036854775807),
    "f": ("FLOAT", "-1.5F", -1.5, "CAST('Infinity' AS FLOAT)", inf),
    "d": ("DOUBLE", "0.1D", 0.1, "CAST('NaN' AS DOUBLE)", nan),
    "d9": ("DECIMAL(9, 2)", "-1.28", Decimal("-1.28"), "9999999.99", Decimal("9999999.99")),
    "d18": ("DECIMAL(18, 0)", "-1", Decimal(-1), "128", Decimal(128)),
    "d38": (
        "DECIMAL(38, 10)",
        "-0.5",
        Decimal("-0.5000000000"),
        f"{'9' * 28}.{'1' * 10}",
        Decimal(f"{'9' * 28}.{'1' * 10}"),
    ),
    "s": ("STRING", "'a b%2F+c:=#'", "a b%2F+c:=#", f"'{'é' * 33}'", "é" * 33),
    "b": ("BINARY", "X'4142'", b"AB", "X'7a7a'", b"zz"),
    "day": ("DATE", "DATE '1969-12-31'", date(1969, 12, 31), "DATE '2025-01-31'", date(2025, 1, 31)),
    "ts": (
        "TIMESTAMP",
        "TIMESTAMP '1969-12-31 23:59:59.999999'",
        utc(1969, 12, 31, 23, 59, 59, 999999),
        "TIMESTAMP '2025-01-31 12:00:00.000501'",
        utc(2025, 1, 31, 12, 0, 0, 501),
    ),
}
WALL_CLOCK = {
    "ntz": (
        "TIMESTAMP_NTZ",
        "TIMESTAMP_NTZ '1960-01-01 00:00:00'",
        datetime(1960, 1, 1),
        "TIMESTAMP_NTZ '2025-01-31 12:00:00.000501'",
        datetime(2025, 1, 31, 12, 0, 0, 501),
    )
}
NESTED = {
    "list": ("ARRAY<INT>", "array(1, 2)", [1, 2], "array(3)", [3]),
    "dict": (
        "MAP<STRING, DECIMAL(5, 1)>",
        "map('k', 1.5)",
        {"k": Decimal("1.5")},
        "map('n', 2.0, 'o', NULL)",
        {"n": Decimal("2.0"), "o": None},
    ),
    "deep": (
        "STRUCT<a: INT, b: ARRAY<STRUCT<c: STRING>>, e: ARRAY<ARRAY<INT>>>",
        "named_struct('a', 1, 'b', array(named_struct('c', 'x')), 'e', array(array(1, 2), array(3)))",
        {"a": 1, "b": [{"c": "x"}], "e": [[1, 2], [3]]},
        "named_struct('a', 2, 'b', array(named_struct('c', 'y'), named_struct('c', NULL)), 'e', array(array(4)))",
        {"a": 2, "b": [{"c": "y"}, {"c": None}], "e": [[4]]},
    ),
}


def primitives(form):
    return PRIMITIVES if form == "hudi" else PRIMITIVES | WALL_CLOCK


def create(table, engine, mode, columns, clauses=""):
    """Rows 1 and 2 have the lesser and the greater values, and row 3 has nulls. Each has a file of its own."""
    kinds, low, low_values, high, high_values = zip(*columns.values(), strict=True)
    definitions = ", ".join(f"{name} {kind}" for name, kind in zip(columns, kinds, strict=True))
    literals = [low, high, ["NULL"] * len(columns)]
    escaped = {"hoodie.datasource.write.partitionpath.urlencode": "true"} if mode.format == "hudi" else {}
    table.by(
        engine,
        f"CREATE TABLE t (id INT, n INT, {definitions}) {mode.using(escaped)} {clauses}",
        *(f"INSERT INTO t SELECT {key}, 0, {', '.join(values)}" for key, values in enumerate(literals, 1)),
    )
    return lambda n: [(1, n, *low_values), (2, n, *high_values), (3, n, *[None] * len(columns))]


def expect_filters_to_find(table, columns):
    """A wrong bound or partition value makes an engine skip the file."""
    filters = [(f"{name} = {low}", 1) for name, (_, low, *_) in columns.items()]
    filters += [(f"{name} >= {high}", 2) for name, (*_, high, _) in columns.items()]
    filters += [(f"{name} IS NULL", 3) for name in columns]
    found = table.anylake.tables(";".join(f"SELECT id FROM t WHERE {condition}" for condition, _ in filters))
    assert [(condition, *ids["id"].to_pylist()) for (condition, _), ids in zip(filters, found, strict=True)] == filters
    frame = table.spark.table("t")
    for key in (1, 2, 3):
        # A file is skipped if any one of the conditions rules it out.
        every = " AND ".join(condition for condition, wanted in filters if wanted == key)
        assert [row.id for row in frame.where(every).select("id").collect()] == [key]


@pytest.mark.parametrize("writer", ENGINES)
@pytest.mark.parametrize("mode", ["iceberg-vectors", "delta-vectors", "hudi-cow", "hudi-mor"])
def test_values_and_statistics(shared, mode, writer):
    table = shared(MODES[mode].format)
    rows = create(table, writer, MODES[mode], primitives(MODES[mode].format) | NESTED)
    table.expect(rows(0))
    expect_filters_to_find(table, primitives(MODES[mode].format))
    table.by(other(writer), "UPDATE t SET n = 1 WHERE id < 3")
    table.expect([*rows(1)[:2], rows(0)[2]])
    table.by(writer, "UPDATE t SET n = 2 WHERE id > 0")
    table.expect(rows(2))


@pytest.mark.parametrize("writer", ENGINES)
@pytest.mark.parametrize("mode", ["iceberg-positions", "delta-cow", "hudi-mor"])
def test_partition_values(shared, mode, writer):
    table = shared(MODES[mode].format)
    columns = primitives(MODES[mode].format)
    if mode == "hudi-mor":
        columns = {name: columns[name] for name in ("flag", "i", "l", "d9", "s", "day")}
    rows = create(table, writer, MODES[mode], columns, f"PARTITIONED BY ({', '.join(columns)})")
    table.expect(rows(0))
    # Hudi 1.1 throws when it compares a null partition value.
    if mode != "hudi-mor":
        expect_filters_to_find(table, columns)
    table.by(other(writer), "UPDATE t SET n = 1 WHERE id > 0")
    table.expect(rows(1))


@pytest.mark.parametrize("mode", ["iceberg-cow", "delta-cow", "hudi-cow"])
def test_spark_reads_our_days_from_before_the_gregorian_calendar(shared, mode):
    table = shared(MODES[mode].format)
    table.by(
        "anylake",
        f"CREATE TABLE t (id INT, day DATE, ts TIMESTAMP) {MODES[mode].using()}",
        "INSERT INTO t VALUES (1, DATE '0001-01-02', TIMESTAMP '1500-01-01 00:00:00')",
    )
    table.expect([(1, date(1, 1, 2), utc(1500, 1, 1))])


def test_java_decodes_every_bound_in_our_manifests(shared):
    table = shared("iceberg")
    columns = primitives("iceberg")
    rows = create(table, "anylake", MODES["iceberg-cow"], columns)

    def bounds(side):
        metrics = ", ".join(f"readable_metrics.{name}.{side}_bound" for name in ["id", *columns])
        return table.by("spark", f"SELECT {metrics} FROM lake.default.t.files")

    low, high, nulls = ({"id": key, **dict(zip(columns, values, strict=True))} for key, _, *values in rows(0))
    # NaN is no bound, and a long string is cut to 16 characters: downwards for one bound, and upwards for the other.
    assert_same(bounds("lower"), [tuple(row.values()) for row in (low, high | {"d": None, "s": "é" * 16}, nulls)])
    assert_same(bounds("upper"), [tuple(row.values()) for row in (low, high | {"d": None, "s": "é" * 15 + "ê"}, nulls)])
