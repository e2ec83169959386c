"""anylake and Spark take turns on one table."""

import pytest

from lake import MODES


@pytest.mark.parametrize("mode", ["iceberg-cow", "delta-cow", "hudi-cow"])
def test_each_reads_the_insert_of_the_other(anylake, spark, mode):
    anylake.run(f"CREATE TABLE t (id INT, name STRING) {MODES[mode].using()}; INSERT INTO t VALUES (1, 'a')")
    session = spark(MODES[mode].format)
    session.run("INSERT INTO t VALUES (2, 'b')")
    query = "SELECT id, name FROM t ORDER BY id"
    assert session.run(query) == anylake.run(query) == [(1, "a"), (2, "b")]
