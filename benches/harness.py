"""Runs anylake as a cold process, checks its answer, and measures its time and peak memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

FORMATS = ("iceberg", "delta", "hudi")

# Every row and several types take part in it, and both engines print it alike.
CHECKSUM = "count(*), sum(l_orderkey), sum(l_quantity), max(l_shipdate), sum(length(l_comment))"


@dataclass
class Measured:
    answer: str
    seconds: float
    peak_mib: int


@dataclass
class Lake:
    warehouse: Path
    flags: tuple[str, ...] = ()

    def run(self, sql: str, expected: str | None = None) -> Measured:
        binary = os.environ.get("ANYLAKE", "target/release/anylake")
        command = [binary, "--warehouse", str(self.warehouse), *self.flags, "--format", "csv", "-c", sql]
        with tempfile.TemporaryFile("w+") as output:
            started = time.perf_counter()
            process = subprocess.Popen(command, stdout=output, stdin=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            output.seek(0)
            answer = output.read().partition("\n")[2].strip()
        if status:
            sys.exit(f"failed: {sql}")
        if expected is not None and answer != expected:
            sys.exit(f"wrong answer to {sql}: {answer}, expected {expected}")
        return Measured(answer, seconds, usage.ru_maxrss // 1024)

    def version(self, table: str) -> str:
        return self.run(f"SELECT version FROM (DESCRIBE HISTORY {table} LIMIT 1)").answer


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder for the generated data, which is kept")
    parser.add_argument("--scale", type=int, default=1, help="the TPC-H scale factor")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    return parser.parse_args()


def lineitem(data: Path, scale: int) -> Path:
    """TPC-H's largest table, as one Parquet file."""
    file = data.resolve() / f"sf{scale}" / "lineitem.parquet"
    if not file.exists():
        generator = str(Path(sys.executable).with_name("tpchgen-cli"))
        options = ["--scale-factor", str(scale), "--tables", "lineitem", "--output-dir", str(file.parent)]
        subprocess.run([generator, "parquet", *options], check=True)
    return file


def by_duckdb(sql: str) -> str:
    """One row, as CSV. It runs in a process of its own, since a child starts out with its parent's peak memory."""
    program = "import duckdb, sys; print(*duckdb.sql(sys.argv[1]).fetchone(), sep=',')"
    return subprocess.check_output([sys.executable, "-c", program, sql], text=True).strip().splitlines()[-1]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |", flush=True)
