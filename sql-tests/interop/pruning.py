"""Checks that filters on each column of public tables give the same rows with pruning on and off.

CORPUS is a folder whose cases.json lists archives of tables, each with its format, its path and a version to read.
"""

import argparse
import json
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lake import Anylake, Refused

FORMATS = ("iceberg", "delta", "hudi", "paimon")


def leaves(name: str, values: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """A column, and the fields of its structs at every depth."""
    yield name, values
    if pa.types.is_struct(values.type):
        for field, child in zip(values.type, values.flatten(), strict=True):
            yield from leaves(f"{name}.{quoted(field.name)}", child)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(value: pa.Scalar) -> str:
    kind = value.type
    if pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return f"X'{value.as_py().hex()}'"
    if pa.types.is_floating(kind):
        return f"CAST('{value.as_py()}' AS {'FLOAT' if pa.types.is_float32(kind) else 'DOUBLE'})"
    if pa.types.is_decimal(kind):
        return f"{value.as_py():f}BD"
    # A string takes the type of the column that it is compared with.
    text: str = str(value.as_py()) if isinstance(kind, pa.UuidType) else value.cast(pa.string()).as_py()
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def filters(name: str, values: pa.Array) -> list[str]:
    """The least and greatest values are the bounds of some file, where a mistake is likeliest."""
    found = [f"{name} IS NULL"]
    if pa.types.is_nested(values.type) or values.null_count == len(values):
        return found
    present = values.drop_null()
    order = pc.sort_indices(present.storage if isinstance(present, pa.ExtensionArray) else present)
    least, middle, greatest = (literal(present[order[at].as_py()]) for at in (0, len(order) // 2, -1))
    return [
        *found,
        f"{name} = {middle}",
        f"{name} < {middle}",
        f"{name} >= {greatest}",
        f"{name} IN ({least}, {greatest})",
    ]


def same_values(one: pa.ChunkedArray, other: pa.ChunkedArray) -> bool:
    """In any order."""
    return bool(one.equals(other)) or sorted(map(spelling, one)) == sorted(map(spelling, other))


def spelling(value: pa.Scalar) -> str:
    return repr(value.value if pa.types.is_temporal(value.type) and value.is_valid else value.as_py())


def compare(lake: Anylake, source: str) -> tuple[int, list[str]]:
    """The number of filters tried on a table, and what went wrong. Rows are told apart by their first column."""
    [table] = lake.tables(f"SELECT * FROM {source}")
    columns = [leaf for name in table.column_names for leaf in leaves(quoted(name), table[name].combine_chunks())]
    conditions = [condition for column in columns for condition in filters(*column)]
    key = quoted(table.column_names[0])
    # Most of the time goes on planning, so each side is one query.
    scans = (f"SELECT {key} AS k, {n} AS n FROM {source} WHERE {condition}" for n, condition in enumerate(conditions))
    verdicts = (f"{condition} AS c{n}" for n, condition in enumerate(conditions))
    pruned, *_, whole = lake.tables(
        f"{' UNION ALL '.join(scans)};"
        f"SET anylake.pruning = false; SELECT {key} AS k, {', '.join(verdicts)} FROM {source}"
    )
    problems = []
    for n, condition in enumerate(conditions):
        found, wanted = pruned["k"].filter(pc.equal(pruned["n"], n)), whole["k"].filter(whole[f"c{n}"])
        # The values come from the data, so only two of the filters may find nothing.
        if not same_values(found, wanted) or not (len(wanted) or " < " in condition or condition.endswith("IS NULL")):
            problems.append(f"WHERE {condition}: {len(found)} rows with pruning, {len(wanted)} without")
    return len(conditions), problems


def check(corpus: Path, case: dict[str, Any]) -> tuple[int, list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(corpus / case["table"]) as archive:
            archive.extractall(folder, filter="data")
        source, version = f"{case['format']}.`{Path(folder) / case['path']}`", case["version"]
        if version is not None:
            source += f" VERSION AS OF {version if str(version).isdigit() else repr(version)}"
        try:
            return compare(Anylake(Path(folder) / "warehouse", ("--threads", "1")), source)
        except Refused as refusal:
            return 0, [str(refusal)[:500]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", metavar="CORPUS", type=Path)
    corpus = parser.parse_args().corpus
    cases = json.loads((corpus / "cases.json").read_text())
    cases = [case for case in cases if case["format"] in FORMATS and not case.get("error")]
    tried = failed = 0
    with ThreadPoolExecutor(2) as pool:
        for case, (count, problems) in zip(cases, pool.map(lambda case: check(corpus, case), cases), strict=True):
            tried, failed = tried + count, failed + len(problems)
            for problem in problems:
                print(f"FAIL {case['case']}: {problem}", flush=True)
    print(f"pruning: {tried} filters on {len(cases)} cases, {failed} failed")
    return int(failed > 0 or not tried)


if __name__ == "__main__":
    sys.exit(main())
