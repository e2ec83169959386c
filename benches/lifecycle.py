"""Times a table's life on each format: load, append, query both versions, restore and optimise."""

import tempfile
from pathlib import Path

from harness import CHECKSUM, Lake, arguments, by_duckdb, lineitem, print_table

APPENDED = "l_orderkey % 10 = 1"


def life(lake: Lake, form: str, source: Path, loaded: str, appended: str) -> dict[str, float]:
    steps = {"Load": lake.run(f"CREATE TABLE {form} USING {form} AS SELECT * FROM '{source}'")}
    first = lake.version(form)
    steps["Append a tenth"] = lake.run(f"INSERT INTO {form} SELECT * FROM '{source}' WHERE {APPENDED}")
    steps["Query, newest version"] = lake.run(f"SELECT {CHECKSUM} FROM {form}", appended)
    steps["Query, first version"] = lake.run(f"SELECT {CHECKSUM} FROM {form} VERSION AS OF {first}", loaded)
    steps["`count(*)`"] = lake.run(f"SELECT count(*) FROM {form}", appended.split(",")[0])
    steps["`RESTORE`"] = lake.run(f"RESTORE {form} VERSION AS OF {first}")
    steps["`OPTIMIZE`"] = lake.run(f"OPTIMIZE {form}")
    steps["Query, optimised"] = lake.run(f"SELECT {CHECKSUM} FROM {form}", loaded)
    return {step: measured.seconds for step, measured in steps.items()}


def tables_of_others(source: Path, folder: Path) -> dict[str, str]:
    """Has deltalake and PyIceberg write the same rows, and gives the names of their tables."""
    import pyarrow.parquet
    from deltalake import write_deltalake
    from pyiceberg.catalog.sql import SqlCatalog

    rows = pyarrow.parquet.read_table(source)
    write_deltalake(folder / "by_deltalake", rows)
    catalog = SqlCatalog("peer", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder.as_uri())
    catalog.create_namespace("peer")
    table = catalog.create_table("peer.lineitem", rows.schema)
    table.append(rows)
    return {"deltalake": f"delta.`{folder / 'by_deltalake'}`", "PyIceberg": f"iceberg.`{table.location()}`"}


def main() -> None:
    options = arguments(__doc__)
    source = lineitem(options.data, options.scale)
    loaded = by_duckdb(f"SELECT {CHECKSUM} FROM '{source}'")
    appended = by_duckdb(f"SELECT {CHECKSUM} FROM (FROM '{source}' UNION ALL FROM '{source}' WHERE {APPENDED})")
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        lake = Lake(Path(folder) / "warehouse")
        lives = [life(lake, form, source, loaded, appended) for form in options.formats]
        steps = [[step, *(f"{seconds[step]:.2f}" for seconds in lives)] for step in lives[0]]
        print_table(["Seconds", *options.formats], steps)
        for writer, table in tables_of_others(source, Path(folder)).items():
            seconds = lake.run(f"SELECT {CHECKSUM} FROM {table}", loaded).seconds
            print(f"Query by path, written by {writer}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
