"""The table `t`, which anylake and Spark both write and read."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import lake
import spark
from lake import Anylake, Row
from spark import Spark

ENGINES = ("anylake", "spark")

# The newest version is None, and a branch or a tag goes by its name.
Version = int | str | None


def other(engine: str) -> str:
    return ENGINES[1 - ENGINES.index(engine)]


class SharedTable:
    def __init__(self, anylake: Anylake, session: Spark) -> None:
        self.anylake, self.spark = anylake, session
        self.path = Path(session.location("t"))
        self.is_stale_in_spark = False

    def by(self, engine: str, *statements: str) -> list[Row]:
        """Runs statements in one engine, and gives the rows of the last."""
        print(f"{engine}:", ";\n  ".join(statements))
        if engine == "anylake":
            self.is_stale_in_spark = True
            return self.anylake.run(";".join(statements))
        if self.is_stale_in_spark:
            self.is_stale_in_spark = False
            self.spark.refresh()
        return [self.spark.run(statement) for statement in statements][-1]

    def versions(self) -> list[int]:
        """Oldest first."""
        return [version for (version,) in reversed(self.anylake.run("SELECT version FROM (DESCRIBE HISTORY t)"))]

    def expect(
        self, expected: Iterable[Row], version: Version = None, where: str = "true", columns: Sequence[str] = ()
    ) -> None:
        """Both engines read these rows."""
        assert_same(self.agreed(version, where, columns), expected, "both engines")

    def agreed(self, version: Version = None, where: str = "true", columns: Sequence[str] = ()) -> list[Row]:
        """The rows, of which every column must be the same in both engines."""
        [ours] = self.anylake.tables(f"SELECT * FROM t {as_of(version)} WHERE {where}")
        theirs = self.spark.table("t", version).where(where)
        if self.spark.format == "hudi":
            # Spark moves Hudi's partition columns to the end.
            assert sorted(theirs.columns) == sorted(ours.column_names), (theirs.columns, ours.column_names)
            theirs = theirs.select(ours.column_names)
        assert theirs.columns == ours.column_names, (theirs.columns, ours.column_names)
        assert_same(lake.rows(ours), spark.rows(theirs), f"anylake, unlike Spark, {as_of(version)} WHERE {where}")
        return lake.rows(ours.select(columns or ours.column_names))


def as_of(version: Version) -> str:
    return "" if version is None else f"VERSION AS OF {version!r}"


def assert_same(actual: Iterable[Row], expected: Iterable[Row], who: str = "the query") -> None:
    """In any order. Values are compared by their spelling, so that NaN equals itself and 1 does not equal 1.0."""
    found, wanted = sorted(map(spelling, actual)), sorted(map(spelling, expected))
    assert found == wanted, f"{who} read\n  {found}\nand not\n  {wanted}"


def spelling(value: Any) -> str:
    match value:
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).isoformat()
        case tuple() | list():
            return f"({', '.join(map(spelling, value))})"
        case dict():
            return "{" + ", ".join(sorted(f"{spelling(key)}: {spelling(item)}" for key, item in value.items())) + "}"
    return repr(value)
