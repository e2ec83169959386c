"""Writes: loading, changing rows and compacting. DuckDB or hudi-rs reads back what each engine leaves."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from harness import CHECKSUM, Bench, Lake, Measured, Rows, compare, peer
from peers import LINEITEM_KEY
from reads import tpch_warehouse

Write = Callable[[Path], Measured]
HALF = "l_quantity > 25"
ONE_IN_A_HUNDRED = "l_partkey % 100 = 0"


def checksum(bench: Bench, changed: str = "false") -> Rows:
    """The checksum of `lineitem`, after the quantity has gone up by one in the `changed` rows."""
    rows = f"SELECT * REPLACE (l_quantity + ({changed})::INT AS l_quantity) FROM '{bench.lineitem()}'"
    return peer("duckdb", f"SELECT {CHECKSUM} FROM ({rows})").rows


def timed(bench: Bench, write: Write, expected: Rows, original: Path | None = None, form: str = "delta") -> Measured:
    """Has `write` make a table, or change a copy of `original`. The rows of the result are the table's size in MiB."""

    def run() -> Measured:
        with bench.scratch() as folder:
            table = folder / "table"
            if original:
                shutil.copytree(original, table)
            measured = write(table)
            peer("duckdb", f"SELECT {CHECKSUM} FROM {form}_scan('{table}')").check(expected)
            size = sum(file.stat().st_size for file in table.rglob("*.parquet"))
            return Measured([[str(size >> 20)]], measured.seconds, measured.peak_mib)

    return bench.median(run)


def statement(sql: str) -> Write:
    """`{}` in the statement stands for the table's path."""
    return lambda table: Lake(table.parent / "warehouse").run(sql.format(table))


def by_peer(task: str, *arguments: object) -> Write:
    return lambda table: peer(task, table, *arguments)


def create(bench: Bench) -> None:
    source, expected = bench.lineitem(), checksum(bench)
    rivals: dict[str, tuple[str, Write]] = {
        "delta": ("Sail", lambda table: peer("sail_create", source, table)),
        "iceberg": ("PyIceberg", lambda table: peer("pyiceberg_create", source, table)),
    }
    for form, (rival, write) in rivals.items():
        sql = f"CREATE TABLE t USING {form} LOCATION '{{}}' AS SELECT * FROM '{source}'"
        ours, theirs = timed(bench, statement(sql), expected, form=form), timed(bench, write, expected, form=form)
        work = f"`CREATE TABLE AS`, {form} ({ours.rows[0][0]} MiB)"
        compare(work, ours, f"{rival} ({theirs.rows[0][0]} MiB)", theirs)


def delta_lineitems(bench: Bench) -> dict[str, Path]:
    """By the engine that wrote them."""
    writers = ("deltalake", "anylake")
    return {writer: tpch_warehouse(bench, "delta", writer).warehouse / "default" / "lineitem" for writer in writers}


def update(bench: Bench) -> None:
    expected, sql = checksum(bench, HALF), f"UPDATE delta.`{{}}` SET l_quantity = l_quantity + 1 WHERE {HALF}"
    for writer, original in delta_lineitems(bench).items():
        ours = timed(bench, statement(sql), expected, original)
        theirs = timed(bench, by_peer("deltalake_update", "l_quantity", "l_quantity + 1", HALF), expected, original)
        compare(f"`UPDATE` of half the rows, written by {writer}", ours, "deltalake", theirs)


def changed_rows(bench: Bench) -> Path:
    rows = f"SELECT * REPLACE ((l_quantity + 1)::DECIMAL(15, 2) AS l_quantity) FROM '{bench.lineitem()}'"
    copy = f"COPY ({rows} WHERE {ONE_IN_A_HUNDRED}) TO '{{}}/rows.parquet'"
    return bench.made("changed-rows", lambda folder: peer("duckdb", copy.format(folder))) / "rows.parquet"


def merge(bench: Bench) -> None:
    expected, source = checksum(bench, ONE_IN_A_HUNDRED), changed_rows(bench)
    sql = f"""MERGE INTO delta.`{{}}` t USING '{source}' s ON {LINEITEM_KEY}
              WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
    vectors = "ALTER TABLE delta.`{0}` SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true');"
    original = delta_lineitems(bench)["deltalake"]
    theirs = timed(bench, by_peer("deltalake_merge", source), expected, original)
    compare("`MERGE` of 1%", timed(bench, statement(sql), expected, original), "deltalake", theirs)
    with_vectors = timed(bench, statement(vectors + sql.replace("{}", "{0}")), expected, original)
    compare("`MERGE` of 1%, with deletion vectors", with_vectors, "deltalake", theirs)


def upsert(bench: Bench) -> None:
    """Spark runs once, in the environment that the tests install for it."""
    installer = Path(__file__).parents[1] / "sql-tests/interop/run"
    subprocess.run([installer, "--version"], check=True, capture_output=True)
    spark = Path(os.environ["ANYLAKE_CACHE"]) / "interop"
    expected, source = checksum(bench, ONE_IN_A_HUNDRED), changed_rows(bench)
    properties = "primaryKey = 'l_orderkey,l_linenumber', preCombineField = 'l_suppkey'"
    with bench.scratch() as warehouse:
        lake, table = Lake(warehouse), warehouse / "default" / "t"
        lake.run(f"CREATE TABLE t USING hudi TBLPROPERTIES ({properties}) AS SELECT * FROM '{bench.lineitem()}'")
        ours = bench.median(lambda: lake.run(f"INSERT INTO t SELECT * FROM '{source}'"))
        peer("hudi_checksum", table, CHECKSUM).check(expected)
        theirs = peer("spark_upsert", table, source, spark / "jars", python=str(spark / "venv/bin/python"))
        lake.run(f"SELECT {CHECKSUM} FROM t").check(expected)
    compare("Hudi upsert of 1%", ours, "Spark, warm", Measured([], theirs.seconds, 0))


def optimize(bench: Bench) -> None:
    expected = checksum(bench)
    original = bench.made("small-files", lambda table: peer("small_files", bench.lineitem(), table, 2000))
    for work, columns in {"`OPTIMIZE` of 2,000 files": [], "Z-order of the same": ["l_partkey", "l_shipdate"]}.items():
        order = f"ZORDER BY ({', '.join(columns)})" if columns else ""
        ours = timed(bench, statement(f"OPTIMIZE delta.`{{}}` {order}"), expected, original)
        compare(work, ours, "deltalake", timed(bench, by_peer("deltalake_optimize", *columns), expected, original))
