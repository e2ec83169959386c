"""Measures peak memory under --memory-limit 512MB, and how well ZORDER lets a narrow filter skip files."""

import re
import tempfile
from pathlib import Path

from harness import CHECKSUM, Lake, Measured, arguments, by_duckdb, lineitem, print_table

MERGE = """MERGE INTO {0} t USING {0} s ON t.l_orderkey = s.l_orderkey AND t.l_linenumber = s.l_linenumber
           WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
ZORDER = """CALL rewrite_data_files(table => '{}', strategy => 'sort', sort_order => 'zorder(l_partkey, l_shipdate)',
            options => map('target-file-size-bytes', '{}'))"""
PART_FILTERS = [f"l_partkey = {key}" for key in range(1000, 200_000, 14_000)]
DATE_FILTERS = [f"l_shipdate = DATE '{year}-{month}-15'" for year in range(1992, 1999) for month in ("03", "09")]
FILES = 64


def heavy_statements(lake: Lake, form: str, source: Path, expected: str) -> dict[str, Measured]:
    steps = {"Load": lake.run(f"CREATE TABLE {form} USING {form} AS SELECT * FROM '{source}'")}
    steps["Merge into itself"] = lake.run(MERGE.format(form), expected.split(",")[0])
    size = int(lake.run(f"SELECT sizeInBytes FROM (DESCRIBE DETAIL {form})").answer)
    # Rows that are ordered in another way compress less well, so the files are a little larger than these.
    steps["Z-order"] = lake.run(ZORDER.format(form, int(size * 1.25 / FILES)))
    lake.run(f"SELECT {CHECKSUM} FROM {form}", expected)
    return steps


def files_scanned(lake: Lake, form: str, filters: list[str]) -> str:
    plans = [lake.run(f"EXPLAIN ANALYZE SELECT l_tax FROM {form} WHERE {condition}").answer for condition in filters]
    counts = [re.findall(r"files_total=(\d+), files_scanned=(\d+)", plan)[0] for plan in plans]
    return f"{max(int(scanned) for _, scanned in counts)} of {counts[0][0]}"


def main() -> None:
    options = arguments(__doc__)
    source = lineitem(options.data, options.scale)
    expected = by_duckdb(f"SELECT {CHECKSUM} FROM '{source}'")
    columns = []
    for form in options.formats:
        with tempfile.TemporaryDirectory(dir=source.parent) as folder:
            lake = Lake(Path(folder), ("--memory-limit", "512MB"))
            steps = heavy_statements(lake, form, source, expected)
            column = {step: f"{done.peak_mib} MiB, {done.seconds:.1f} s" for step, done in steps.items()}
            column["Most files scanned, one `l_partkey`"] = files_scanned(lake, form, PART_FILTERS)
            column["Most files scanned, one `l_shipdate`"] = files_scanned(lake, form, DATE_FILTERS)
            columns.append(column)
    print_table(["", *options.formats], [[step, *(column[step] for column in columns)] for step in columns[0]])


if __name__ == "__main__":
    main()
