"""Runs SQL in the binary that $ANYLAKE names."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

Row = tuple[Any, ...]


class Refused(Exception):
    """A statement failed with this message. A crash is a RuntimeError instead."""


@dataclass
class Anylake:
    """One warehouse. Every call is a new process, so all state has to be on storage."""

    warehouse: Path | str
    flags: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)

    def start(self, sql: str) -> subprocess.Popen[bytes]:
        """Starts a script, for a test that races or kills it. `finish` waits for it."""
        command = [os.environ["ANYLAKE"], "--warehouse", str(self.warehouse), "--format", "arrow", *self.flags]
        return subprocess.Popen(
            [*command, "-c", sql],
            env={**os.environ, **self.environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def tables(self, sql: str) -> list[pa.Table]:
        """Runs a script, and gives the result of each statement that has one."""
        return finish(self.start(sql))

    def run(self, sql: str) -> list[Row]:
        """Runs a script, and gives the rows of its last result."""
        results = self.tables(sql)
        return rows(results[-1]) if results else []

    def value(self, sql: str) -> Any:
        [(value,)] = self.run(sql)
        return value


def finish(process: subprocess.Popen[bytes]) -> list[pa.Table]:
    try:
        output, errors = process.communicate(timeout=600)
    finally:
        process.kill()
    message = errors.decode(errors="replace").strip()
    if process.returncode == 1 and "panicked" not in message:
        raise Refused(message)
    if process.returncode:
        raise RuntimeError(f"anylake ended with status {process.returncode}: {message}")
    streams, results = pa.BufferReader(output), []
    while streams.tell() < len(output):
        results.append(pa.ipc.open_stream(streams).read_all())
    return results


def rows(table: pa.Table) -> list[Row]:
    """Structs and maps become dictionaries."""
    return list(zip(*(column.to_pylist(maps_as_pydicts="strict") for column in table.columns), strict=True))


@dataclass(frozen=True)
class Mode:
    """One way of storing changed rows. Hudi's tables are keyed by a column named `id`."""

    name: str
    properties: Mapping[str, str]

    @property
    def format(self) -> str:
        return self.name.partition("-")[0]

    def using(self, more: Mapping[str, str] | None = None) -> str:
        """The clauses of a CREATE TABLE."""
        return f"USING {self.format} {tblproperties({**self.properties, **(more or {})}.items())}"


def tblproperties(properties: Iterable[tuple[str, str]]) -> str:
    return "TBLPROPERTIES (" + ", ".join(f"'{key}' = '{value}'" for key, value in properties) + ")"


MERGE_ON_READ = {f"write.{statement}.mode": "merge-on-read" for statement in ("delete", "update", "merge")}
MODES = {
    mode.name: mode
    for mode in [
        Mode("iceberg-cow", {"format-version": "2"}),
        Mode("iceberg-positions", {"format-version": "2", **MERGE_ON_READ}),
        Mode("iceberg-vectors", {"format-version": "3", **MERGE_ON_READ}),
        Mode("delta-cow", {"delta.enableDeletionVectors": "false"}),
        Mode("delta-vectors", {"delta.enableDeletionVectors": "true"}),
        Mode("hudi-cow", {"type": "cow", "primaryKey": "id"}),
        Mode("hudi-mor", {"type": "mor", "primaryKey": "id"}),
    ]
}
