"""Processes that write one table at the same time. The warehouse may be on any store."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from lake import Anylake, Mode, rows


def race(lake: Anylake, writers: Sequence[Sequence[str]]) -> list[list[object]]:
    """Runs each writer's statements in a process of its own, and gives the first value of each statement's result."""

    def write(statements: Sequence[str]) -> list[object]:
        return [rows(result)[0][0] for result in lake.tables(";".join(statements))]

    with ThreadPoolExecutor(len(writers)) as pool:
        return list(pool.map(write, writers))


def race_appends(lake: Anylake, mode: Mode, table: str = "appends") -> None:
    """8 writers append 10 times each. No statement may run twice, so contention must never be a conflict."""
    lake.run(f"CREATE TABLE {table} (id INT, n INT) {mode.using()}")
    appends = [[f"INSERT INTO {table} VALUES ({10 * writer + n}, 0)" for n in range(10)] for writer in range(8)]
    assert race(lake, [["SET anylake.commit_retries = 0", *own] for own in appends]) == [[1] * 10] * 8
    assert lake.run(f"SELECT id FROM {table} ORDER BY id") == [(n,) for n in range(80)]


def race_updates(lake: Anylake, mode: Mode, table: str = "counter") -> None:
    """4 writers add 1 to one row 10 times each, while a fifth rewrites its file again and again."""
    lake.run(f"CREATE TABLE {table} (id INT, n INT) {mode.using()}; INSERT INTO {table} VALUES (1, 0), (2, 0)")
    updates = [f"UPDATE {table} SET n = n + 1 WHERE id = 1"] * 10
    # Each new file gives OPTIMIZE something to merge the row's file with.
    compactions = [f"INSERT INTO {table} VALUES ({n}, 0); OPTIMIZE {table}" for n in range(3, 8)]
    assert race(lake, [updates] * 4 + [compactions])[:4] == [[1] * 10] * 4
    assert lake.run(f"SELECT id, n FROM {table} ORDER BY id") == [(1, 40)] + [(n, 0) for n in range(2, 8)]
