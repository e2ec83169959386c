"""Queries: TPC-H, one row among many files, scans past deletes, and starting up."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import CHECKSUM, Bench, Lake, Measured, Rows, compare, peer

TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")
WRITERS = {"delta": "deltalake", "iceberg": "PyIceberg"}
MERGE_ON_READ = {
    "iceberg": "'format-version' = '3', 'write.delete.mode' = 'merge-on-read'",
    "delta": "'delta.enableDeletionVectors' = 'true'",
    "hudi": "type = 'mor', primaryKey = 'l_orderkey,l_linenumber'",
}


def tpch_warehouse(bench: Bench, form: str, writer: str) -> Lake:
    def make(warehouse: Path) -> None:
        (warehouse / "default").mkdir()
        for table in TABLES:
            source = bench.tpch() / f"{table}.parquet"
            if writer == "anylake":
                Lake(warehouse).run(f"CREATE TABLE {table} USING {form} AS SELECT * FROM '{source}'")
            else:
                peer(f"{writer.lower()}_create", source, warehouse / "default" / table)

    return Lake(bench.made(f"tpch-{form}-{writer}", make))


def duckdb_views(lake: Lake, form: str) -> str:
    return "".join(f"CREATE VIEW {table} AS FROM {form}_scan('{lake.warehouse}/default/{table}');" for table in TABLES)


def tpch_answers(bench: Bench) -> dict[str, Rows]:
    """The 22 queries, each with DuckDB's answer on the generated files."""
    views = "".join(f"CREATE VIEW {table} AS FROM '{bench.tpch()}/{table}.parquet';" for table in TABLES)
    return {query: peer("duckdb", query, views).rows for [query] in peer("tpch_queries").rows}


def tpch(bench: Bench) -> None:
    """Each engine runs the 22 queries in one process. Before that, each of our answers is compared with DuckDB's."""
    answers = tpch_answers(bench)
    script = "".join(answers)

    def ours(form: str, writer: str) -> Callable[[], Measured]:
        lake = tpch_warehouse(bench, form, writer)
        for query, answer in answers.items():
            lake.run(query).check(answer)
        return partial(lake.run, script)

    for form in (form for form in bench.formats if form in WRITERS):
        # PyIceberg holds a whole table in memory to write it.
        for writer in ("anylake",) if bench.scale > 1 else (WRITERS[form], "anylake"):
            views = duckdb_views(tpch_warehouse(bench, form, writer), form)
            mine, theirs = bench.in_turn(ours(form, writer), partial(peer, "duckdb_each", script, views))
            is_right = theirs.rows == [[str(len(answer))] for answer in answers.values()]
            rival = "DuckDB" if is_right else "DuckDB, with wrong answers"
            compare(f"TPC-H SF{bench.scale}, {form} written by {writer}", mine, rival, theirs)
    if {"hudi", "delta"} <= set(bench.formats):
        hudi, delta = bench.in_turn(ours("hudi", "anylake"), ours("delta", "anylake"))
        compare(f"TPC-H SF{bench.scale}, hudi", hudi, "anylake on delta", delta)


def point(bench: Bench, files: int = 100_000) -> None:
    wanted = files * 3 // 7
    expected = [[str(wanted), str(wanted * 7), f"name {wanted}"]]
    for form in (form for form in bench.formats if form in WRITERS):
        table = bench.made(f"{files}-files-{form}", partial(make_many_files, form, files, wanted))
        ours, theirs = bench.in_turn(
            partial(Lake(bench.data).run, f"SELECT * FROM {form}.`{table}` WHERE id = {wanted}"),
            partial(peer, "duckdb", f"FROM {form}_scan('{table}') WHERE id = {wanted}"),
        )
        compare(f"Point query, {files:,} files, {form}", ours.check(expected), "DuckDB", theirs.check(expected))


def make_many_files(form: str, files: int, real: int, table: Path) -> None:
    peer("many_files", form, table, files, real)


def planning(bench: Bench) -> None:
    """The point query with ten times fewer files, and ten times more."""
    point(bench, 10_000)
    point(bench, 1_000_000)


def deletes(bench: Bench) -> None:
    """A scan with 5% of the rows deleted, beside the same table compacted."""
    source, gone, query = bench.lineitem(), "l_partkey % 20 = 0", f"SELECT {CHECKSUM} FROM t"
    expected = peer("duckdb", f"SELECT {CHECKSUM} FROM '{source}' WHERE NOT {gone}").rows
    for form in bench.formats:
        with bench.scratch() as warehouse:
            lake = Lake(warehouse)
            lake.run(f"CREATE TABLE t USING {form} TBLPROPERTIES ({MERGE_ON_READ[form]}) AS SELECT * FROM '{source}'")
            lake.run(f"DELETE FROM t WHERE {gone}")
            pending = bench.median(partial(lake.run, query)).check(expected)
            lake.run("OPTIMIZE t")
            compacted = bench.median(partial(lake.run, query)).check(expected)
            compare(f"Scan past 5% deleted rows, {form}", pending, "anylake, compacted", compacted)


def start(bench: Bench) -> None:
    ours = bench.median(partial(Lake(bench.data).run, "SELECT 1")).check([["1"]])
    compare("Start and `SELECT 1`", ours, "The target", Measured([], 0.05, 0))
