"""One engine changes the columns, and the other goes on reading and writing."""

import pytest

from lake import MODES
from shared_table import ENGINES, other


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("mode", ["iceberg-positions", "delta-vectors", "hudi-cow", "hudi-mor"])
def test_columns_are_added_renamed_dropped_and_widened(shared, mode, engine):
    form = MODES[mode].format
    table = shared(form)
    if form == "hudi":
        table.by(
            "spark",
            "SET hoodie.schema.on.read.enable = true",
            "SET hoodie.clean.automatic = false",
            "SET hoodie.datasource.write.schema.allow.auto.evolution.column.drop = true",
        )
    using = MODES[mode].using({"delta.columnMapping.mode": "name"} if form == "delta" else {})
    table.by(
        engine,
        f"CREATE TABLE t (id INT, n INT, old STRING, gone STRING, s STRUCT<a: INT, b: INT>) {using}",
        "INSERT INTO t VALUES (1, 1, 'a', 'x', named_struct('a', 1, 'b', 2)),"
        " (2, 2, 'b', 'y', CAST(NULL AS STRUCT<a: INT, b: INT>))",
        "UPDATE t SET old = 'c' WHERE id = 2",
    )
    before = table.versions()[-1]
    table.by(
        engine,
        "ALTER TABLE t RENAME COLUMN old TO new",
        "ALTER TABLE t DROP COLUMN gone",
        "ALTER TABLE t ADD COLUMNS (gone STRING)",
        "ALTER TABLE t ADD COLUMNS (s.c STRING)",
        "ALTER TABLE t RENAME COLUMN s.a TO z",
        # Delta 3.3 cannot widen to BIGINT.
        *([] if form == "delta" else ["ALTER TABLE t ALTER COLUMN n TYPE BIGINT"]),
    )
    one, two = (1, 1, "a", {"z": 1, "b": 2, "c": None}, None), (2, 2, "c", None, None)
    table.expect([one, two])
    table.by(
        other(engine),
        "UPDATE t SET gone = 'back' WHERE id = 1",
        "ALTER TABLE t RENAME COLUMN new TO newer",
        "INSERT INTO t VALUES (3, 3, 'd', named_struct('z', 3, 'b', 4, 'c', 'e'), 'z')",
    )
    one, three = (*one[:4], "back"), (3, 3, "d", {"z": 3, "b": 4, "c": "e"}, "z")
    table.expect([one, two, three])
    table.by(engine, "DELETE FROM t WHERE newer = 'c'")
    table.expect([one, three])
    table.expect([(1, 1, "a", "x", {"a": 1, "b": 2}), (2, 2, "c", "y", None)], before)
