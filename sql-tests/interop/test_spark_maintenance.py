"""After each procedure of one engine, the other reads and writes the table. It then runs the next procedure."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from lake import MODES
from shared_table import ENGINES, other


class Ledger:
    """A table (id, n, p) and the rows that it should have."""

    def __init__(self, table, mode, engine, properties=None):
        self.table, self.engine, self.rows, self.turns = table, engine, {}, 0
        table.by(engine, f"CREATE TABLE t (id INT, n INT, p STRING) {MODES[mode].using(properties)} PARTITIONED BY (p)")
        for writer in ENGINES:
            self.write(writer)

    def write(self, engine):
        """Adds three rows, and changes one of the last write's."""
        self.turns += 1
        base = self.turns * 10
        rows = {key: (key, self.turns, "a") for key in (base - 10, base, base + 1, base + 2)}
        self.table.by(
            engine,
            f"""MERGE INTO t USING (SELECT * FROM VALUES {", ".join(map(repr, rows.values()))} AS v(id, n, p)) s
                ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
        )
        self.rows = self.rows | rows

    def turn(self, *statements, anylake=None, back_to=None):
        """Gives the procedure's result. `anylake` has our statements, where they are not Spark's."""
        before = self.files()
        result = self.table.by(self.engine, *(anylake if anylake and self.engine == "anylake" else statements))
        assert self.files() != before, "the procedure did nothing"
        self.rows = back_to or self.rows
        self.table.expect(self.rows.values())
        self.engine = other(self.engine)
        self.write(self.engine)
        return result

    def mark(self):
        """The newest version and its rows, which then become old."""
        marked = self.table.versions()[-1], self.rows
        self.write(self.engine)
        return marked

    def files(self):
        return {file for file in self.table.path.rglob("*") if file.is_file() and file.name != "hoodie.properties"}

    def data_files(self):
        return {file for file in self.files() if file.parent.name == "p=a" and file.suffix == ".parquet"}

    def orphan(self, folder):
        """Makes every file old enough to be taken for an orphan, and adds one that is."""
        orphan = self.table.path / folder / "orphan.parquet"
        orphan.write_text("left by a writer that died")
        for file in self.files():
            os.utime(file, (time.time() - 30 * 86400,) * 2)
        return orphan

    def finish(self):
        self.table.expect(self.rows.values())
        assert [row for row in self.table.anylake.run("CHECK TABLE t") if row[0] == "error"] == []


def timestamp(**offset):
    return f"TIMESTAMP '{datetime.now(UTC) + timedelta(**offset):%F %T.%f}'"


@pytest.mark.parametrize("first", ENGINES)
@pytest.mark.parametrize("mode", ["iceberg-positions", "iceberg-vectors"])
def test_iceberg(shared, mode, first):
    ledger = Ledger(shared("iceberg"), mode, first)

    def call(name, arguments="", **keywords):
        return ledger.turn(f"CALL system.{name}(table => 'default.t'{arguments and ', '}{arguments})", **keywords)

    everything = "options => map('rewrite-all', 'true')"
    if mode == "iceberg-positions":
        call("rewrite_position_delete_files", everything)
    call("rewrite_manifests")
    call("rewrite_data_files", everything)
    call("rewrite_data_files", f"strategy => 'sort', sort_order => 'zorder(id, n)', {everything}")
    version, rows = ledger.mark()
    call("rollback_to_snapshot", f"snapshot_id => {version}", back_to=rows)
    moment, (_, rows) = timestamp(), ledger.mark()
    call("rollback_to_timestamp", f"timestamp => {moment}", back_to=rows)
    version, rows = ledger.mark()
    call("set_current_snapshot", f"snapshot_id => {version}", back_to=rows)

    ledger.table.by(
        other(ledger.engine),
        "ALTER TABLE t CREATE BRANCH work",
        "INSERT INTO lake.default.t.branch_work VALUES (-1, 0, 'b')",
    )
    [(picked,)] = ledger.table.by("spark", "SELECT snapshot_id FROM lake.default.t.refs WHERE name = 'work'")
    branch = [*ledger.rows.values(), (-1, 0, "b")]
    ledger.write(ledger.engine)
    call("cherrypick_snapshot", f"snapshot_id => {picked}", back_to=ledger.rows | {-1: (-1, 0, "b")})

    before = ledger.data_files()
    call("expire_snapshots", f"older_than => {timestamp()}, retain_last => 1")
    assert before - ledger.data_files()
    orphan = ledger.orphan("data")
    [(removed,)] = call("remove_orphan_files")
    assert removed.endswith(str(orphan))
    ledger.table.expect(branch, "work")
    ledger.finish()


@pytest.mark.parametrize("first", ENGINES)
def test_delta(shared, first):
    table = shared("delta")
    table.by(
        "spark",
        "SET spark.databricks.delta.retentionDurationCheck.enabled = false",
        "SET spark.sql.sources.parallelPartitionDiscovery.parallelism = 1",
    )
    properties = {
        "delta.checkpointInterval": "4",
        "delta.logRetentionDuration": "interval 0 seconds",
        "delta.enableChangeDataFeed": "true",
    }
    ledger = Ledger(table, "delta-vectors", first, properties)
    ledger.turn("OPTIMIZE t")
    version, rows = ledger.mark()
    ledger.turn("OPTIMIZE t ZORDER BY (id, n)")
    ledger.turn(f"RESTORE TABLE t TO VERSION AS OF {version}", back_to=rows)
    orphan, before = ledger.orphan("p=a"), ledger.data_files()
    ledger.turn("VACUUM t RETAIN 0 HOURS", anylake=["SET anylake.retention_check = false", "VACUUM t RETAIN 0 HOURS"])
    assert before - ledger.data_files() > {orphan}
    ledger.turn("REORG TABLE t APPLY (PURGE)", anylake=["OPTIMIZE t FULL"])
    ledger.finish()


@pytest.mark.parametrize("first", ENGINES)
@pytest.mark.parametrize("version", ["6", "9"])
def test_hudi(shared, version, first):
    table = shared("hudi")
    table.by(
        "spark",
        f"SET hoodie.write.table.version = {version}",
        "SET hoodie.write.auto.upgrade = false",
        "SET hoodie.compact.inline = false",
        "SET hoodie.compact.inline.max.delta.commits = 1",
        "SET hoodie.clean.automatic = false",
        "SET hoodie.parquet.small.file.limit = 0",
    )
    ledger = Ledger(table, "hudi-mor", first, {"hoodie.write.table.version": version})

    def call(name, arguments="", **keywords):
        return ledger.turn(f"CALL {name}(table => 't'{arguments and ', '}{arguments})", **keywords)

    call("run_compaction", "op => 'run'")
    call("run_clustering", "order => 'id'")
    # Hudi 1.1 looks for the timeline of version 8 here, even in a table of its own making.
    if version != "6" or ledger.engine == "anylake":
        _, rows = ledger.mark()
        call("rollback_to_instant", f"instant_time => '{table.versions()[-1]}'", back_to=rows)
    else:
        ledger.engine = "anylake"
    saved, rows = table.versions()[-1], ledger.rows
    call("create_savepoint", f"commit_time => '{saved}'")
    assert table.by(ledger.engine, "CALL show_savepoints(table => 't')") == [(str(saved),)]
    call("rollback_to_savepoint", f"instant_time => '{saved}'", back_to=rows)
    call("delete_savepoint", f"instant_time => '{saved}'")
    before = ledger.data_files()
    call("run_clean", "retain_commits => 1")
    assert before - ledger.data_files()
    if version != "6" or ledger.engine == "spark":
        call("archive_commits", "min_commits => 2, max_commits => 3, retain_commits => 1")
    ledger.finish()


@pytest.mark.parametrize("mode", ["iceberg-vectors", "hudi-mor"])
def test_spark_goes_on_after_statements_that_it_lacks(shared, mode):
    ledger = Ledger(shared(MODES[mode].format), mode, "anylake")
    version, rows = ledger.mark()
    for statements, back_to in [
        (["OPTIMIZE t ZORDER BY (id, n)"], None),
        ([f"RESTORE t VERSION AS OF {version}"], rows),
        (["SET anylake.retention_check = false", "VACUUM t RETAIN 0 HOURS"], None),
    ]:
        ledger.engine = "anylake"
        ledger.turn(*statements, back_to=back_to)
    ledger.finish()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("mode", ["iceberg-positions", "delta-vectors", "hudi-mor"])
def test_overwriting_and_truncating(shared, mode, engine):
    ledger = Ledger(shared(MODES[mode].format), mode, engine)
    overwritten = {1: (1, 1, "a")}
    ledger.turn("INSERT OVERWRITE t PARTITION (p = 'a') VALUES (1, 1)", back_to=overwritten)
    ledger.table.by(ledger.engine, "DELETE FROM t" if mode.startswith("delta") else "TRUNCATE TABLE t")
    ledger.rows = {}
    ledger.write(other(ledger.engine))
    ledger.finish()
