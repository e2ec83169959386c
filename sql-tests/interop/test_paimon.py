"""Tables that pypaimon writes have the same rows in anylake. `run paimon` runs these, in their own environment."""

import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from pypaimon import CatalogFactory, Schema
from pypaimon.schema.data_types import AtomicType
from pypaimon.schema.schema_change import SchemaChange

from lake import Anylake, Refused

FILE_FORMATS = ["parquet", "orc", "avro"]
KEYED = pa.schema([pa.field("id", pa.int64(), False), ("ts", pa.int32()), ("a", pa.string()), ("b", pa.float64())])


class Paimon:
    """One table, which pypaimon writes and both read."""

    def __init__(self, folder, columns, options=None, **keys):
        self.catalog = CatalogFactory.create({"warehouse": str(folder / "paimon")})
        self.catalog.create_database("db", True)
        self.catalog.create_table("db.t", Schema.from_pyarrow_schema(columns, options=options or {}, **keys), False)
        self.anylake = Anylake(folder / "warehouse")
        self.columns = columns
        self.folder = folder / "paimon/db.db/t"
        self.name = f"paimon.`{self.folder}`"

    @property
    def table(self):
        return self.catalog.get_table("db.t")

    def write(self, rows, overwrite=False):
        builder = self.table.new_batch_write_builder()
        builder = builder.overwrite() if overwrite else builder
        writer, commit = builder.new_write(), builder.new_commit()
        named = [dict(zip(self.columns.names, row, strict=True)) for row in rows]
        writer.write_arrow(pa.Table.from_pylist(named, self.columns))
        commit.commit(writer.prepare_commit())
        writer.close()

    def alter(self, *changes):
        self.catalog.alter_table("db.t", list(changes))

    def theirs(self):
        builder = self.table.new_read_builder()
        return in_order(builder.new_read().to_arrow(builder.new_scan().plan().splits()))

    def ours(self, clauses="", columns="*"):
        return in_order(self.anylake.tables(f"SELECT {columns} FROM {self.name} {clauses}")[-1])

    def expect(self, rows):
        assert self.ours() == rows
        assert self.theirs() == rows


def in_order(table):
    return sorted(zip(*(column.to_pylist() for column in table.columns), strict=True), key=lambda row: row[0])


def keyed(folder, options):
    return Paimon(folder, KEYED, {"bucket": "1", **options}, primary_keys=["id"])


VALUES = [
    (pa.bool_(), True),
    (pa.int8(), -128),
    (pa.int16(), 32767),
    (pa.int32(), -7),
    (pa.int64(), 2**62),
    (pa.float32(), 1.5),
    (pa.float64(), -2.5e-9),
    (pa.decimal128(9, 2), Decimal("-12.50")),
    (pa.decimal128(38, 10), Decimal("1234567890123456789.0123456789")),
    (pa.string(), "a/b=c: {é} 100%"),
    (pa.date32(), date(1969, 12, 31)),
    (pa.timestamp("ms"), datetime(2024, 2, 29, 1, 2)),
    (pa.timestamp("us"), datetime(2024, 2, 29, 1, 2, 3, 450000)),
]
OTHER_VALUES = [
    (pa.binary(), b"\x00\xff"),
    (pa.time32("ms"), time(1, 2, 3, 4000)),
    (pa.timestamp("us", "UTC"), datetime(2024, 2, 29, 1, 2, 3, 456789, UTC)),
    (pa.list_(pa.int32()), [1, None]),
    (pa.map_(pa.string(), pa.int64()), [("k", 1)]),
    (pa.struct([("x", pa.int32()), ("y", pa.list_(pa.string()))]), {"x": 1, "y": ["z"]}),
]


def typed(values):
    return pa.schema([pa.field("id", pa.int64(), False), *((f"c{n}", kind) for n, (kind, _) in enumerate(values))])


@pytest.mark.parametrize("key", [[], ["id"]])
@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_every_type(tmp_path, file_format, key):
    # pypaimon cannot write a map, or a null in a list, to Avro.
    unwritable = ([1, None], [("k", 1)]) if file_format == "avro" else ()
    values = [pair for pair in VALUES + OTHER_VALUES if pair[1] not in unwritable]
    options = {"file.format": file_format, **({"bucket": "1"} if key else {})}
    table = Paimon(tmp_path, typed(values), options, primary_keys=key)
    full, empty = [value for _, value in values], [None] * len(values)
    table.write([(1, *full), (3, *full)])
    table.write([(2, *empty)])
    assert table.ours() == [(1, *full), (2, *empty), (3, *full)]
    assert table.ours(columns="count(*)") == [(3,)]


@pytest.mark.parametrize("legacy", ["true", "false"])
def test_partitions_of_every_type(tmp_path, legacy):
    columns = typed(VALUES)
    table = Paimon(tmp_path, columns, {"partition.legacy-name": legacy}, partition_keys=columns.names[1:])
    rows = [(1, *(value for _, value in VALUES)), (2, *[None] * len(VALUES))]
    table.write(rows)
    table.expect(rows)
    assert table.ours("WHERE c10 = DATE '1969-12-31' AND c8 > 1", "id") == [(1,)]
    assert table.ours("WHERE c9 IS NULL", "id") == [(2,)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"file.format": "orc"},
        {"file.format": "avro"},
        {"sequence.field": "ts"},
        {"sequence.field": "ts", "sequence.field.sort-order": "descending"},
        {"merge-engine": "partial-update"},
        {"merge-engine": "partial-update", "sequence.field": "ts"},
    ],
    ids=str,
)
def test_random_upserts(tmp_path, options):
    table, dice = keyed(tmp_path, {"bucket": "2", "metadata.stats-mode": "full", **options}), random.Random(1)
    for _ in range(12):
        start = dice.randrange(200)
        ids = dice.sample(range(start, start + 60), dice.randrange(1, 50))
        table.write([(n, *(dice.choice([None, v]) for v in (dice.randrange(5), f"a{start}", start / 2))) for n in ids])
    rows = table.theirs()
    assert len(rows) > 100
    assert table.ours() == rows
    assert table.ours("WHERE b < 50") == [row for row in rows if row[3] is not None and row[3] < 50]
    assert table.ours("WHERE id BETWEEN 90 AND 110", "id, a") == [(r[0], r[2]) for r in rows if 90 <= r[0] <= 110]
    assert table.ours(columns="count(*)") == [(len(rows),)]


def test_deletes(tmp_path):
    table = keyed(tmp_path, {"rowkind.field": "a"})
    table.write([(1, 1, "+I", 1.0), (2, 1, "+I", 2.0), (3, 1, "+I", 3.0)])
    table.write([(2, 2, "-D", None), (3, 2, "+U", 4.0)])
    table.write([(9, 3, "-D", None)])
    assert table.ours() == [(1, 1, "+I", 1.0), (3, 2, "+U", 4.0)]


def test_first_row_hides_what_is_not_compacted(tmp_path):
    table = keyed(tmp_path, {"merge-engine": "first-row"})
    table.write([(1, 1, "first", None)])
    assert table.ours() == table.theirs() == []


@pytest.mark.parametrize("key", [[], ["id"]])
@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_schema_evolution(tmp_path, file_format, key):
    def nested(*names):
        return ("s", pa.struct([(name, pa.int32()) for name in names]))

    options = {"file.format": file_format, "metadata.stats-mode": "full", **({"bucket": "1"} if key else {})}
    table = Paimon(tmp_path, pa.schema([*KEYED, nested("x", "y")]), options, primary_keys=key)
    table.write([(1, 10, "old", 0.5, {"x": 1, "y": 2}), (3, 30, None, None, None)])
    table.alter(SchemaChange.drop_column("b"), SchemaChange.update_column_type("ts", AtomicType("BIGINT")))
    table.alter(SchemaChange.rename_column("a", "b"), SchemaChange.add_column("a", AtomicType("STRING")))
    table.alter(SchemaChange.rename_column(["s", "x"], "z"), SchemaChange.add_column(["s", "x"], AtomicType("INT")))
    old = [(1, 10, "old", {"z": 1, "y": 2, "x": None}, None), (3, 30, None, None, None)]
    assert table.ours() == old
    table.columns = pa.schema([KEYED[0], ("ts", pa.int64()), ("b", pa.string()), nested("z", "y", "x"), KEYED[2]])
    new = (2, 2**40, "new", {"z": 3, "y": 4, "x": 5}, "added")
    table.write([new])
    assert table.ours() == [old[0], new, old[1]]
    assert table.ours("WHERE b = 'old' AND a IS NULL AND ts = 10", "id") == [(1,)]
    assert table.ours("VERSION AS OF 1 WHERE id = 1") == [(1, 10, "old", 0.5, {"x": 1, "y": 2})]


def test_time_travel_and_history(tmp_path):
    table = keyed(tmp_path, {})
    assert table.ours() == []
    first, second, third = (1, 1, "a", None), (1, 2, "b", None), (2, 3, "c", None)
    table.write([first])
    table.table.create_tag("start")
    table.write([second])
    table.write([third], overwrite=True)
    table.expect([third])
    history = table.anylake.tables(f"DESCRIBE HISTORY {table.name}")[-1].to_pylist()
    assert [(row["version"], row["operation"]) for row in history] == [(3, "OVERWRITE"), (2, "APPEND"), (1, "APPEND")]
    assert table.ours("VERSION AS OF 2") == table.ours(f"TIMESTAMP AS OF '{history[1]['timestamp']}'") == [second]
    (table.folder / "snapshot/snapshot-1").unlink()
    assert table.ours("VERSION AS OF 'start'") == [first]
    with pytest.raises(Refused, match="the nearest are 2, 3"):
        table.ours("VERSION AS OF 1")


def test_files_that_cannot_match_are_not_opened(tmp_path):
    table = Paimon(tmp_path, KEYED, {"metadata.stats-mode": "full"}, partition_keys=["a"])
    table.write([(1, 1, "x", None), (2, 1, "y", None)])
    needless = list(table.folder.rglob("data-*"))
    table.write([(3, 1, "y", None), (4, 5, "x", None)])
    for file in {*needless, *table.folder.glob("a=y/*/data-*")}:
        file.unlink()
    assert table.ours("WHERE a = 'x' AND ts > 1") == [(4, 5, "x", None)]


def test_external_paths(tmp_path):
    options = {"data-file.external-paths": f"file://{tmp_path}/far", "data-file.external-paths.strategy": "round-robin"}
    table = keyed(tmp_path, options)
    table.write([(1, 1, "a", None)])
    assert not list(table.folder.rglob("data-*"))
    table.expect([(1, 1, "a", None)])


@pytest.mark.parametrize("target", ["iceberg", "delta"])
def test_a_clone_borrows_only_files_that_need_no_merging(tmp_path, target):
    table = keyed(tmp_path, {})
    table.write([(1, 1, "a", 0.5), (2, 2, None, None)])
    cloned = table.anylake.tables(f"CREATE TABLE c USING {target} SHALLOW CLONE {table.name}; SELECT * FROM c")
    assert in_order(cloned[-1]) == table.theirs()
    table.write([(1, 5, "b", None)])
    with pytest.raises(Refused, match="yet to be merged with those of other files; copy the rows"):
        table.anylake.run(f"CREATE TABLE d USING {target} SHALLOW CLONE {table.name}")


def test_refusals(tmp_path):
    table = keyed(tmp_path, {})
    table.write([(1, 1, "a", None)])
    before = sorted(table.folder.rglob("*"))
    for statement in [
        "INSERT INTO {} VALUES (2, 2, 'b', 2)",
        "UPDATE {} SET ts = 0",
        "DELETE FROM {}",
        "TRUNCATE TABLE {}",
        "ALTER TABLE {} ADD COLUMN c INT",
        "ALTER TABLE {} CREATE TAG t",
        "OPTIMIZE {}",
        "VACUUM {}",
        "RESTORE TABLE {} TO VERSION AS OF 1",
        "CREATE TABLE t USING paimon AS SELECT * FROM {}",
    ]:
        with pytest.raises(Refused, match="Paimon tables are read-only"):
            table.anylake.tables(statement.format(table.name))
    assert sorted(table.folder.rglob("*")) == before
    with pytest.raises(Refused, match="merge engine 'aggregation'"):
        keyed(tmp_path / "other", {"merge-engine": "aggregation"}).ours()
