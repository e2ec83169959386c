"""Random SQL gives the rows that Spark gives. `ANYLAKE_SEEDS=0..100` tries more than one seed for each storage mode."""

import os
import re
from itertools import chain
from random import Random

import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

import lake
import random_sql
import spark
from lake import MODES
from shared_table import spelling

SEEDS = range(*map(int, os.environ.get("ANYLAKE_SEEDS", f"0..{len(MODES)}").split("..")))
ZONES = ("UTC", "America/New_York")


class Trial:
    """The same rows in a table of ours and in Spark's memory, so that no format's reader in Spark is judged."""

    def __init__(self, seed, anylake, session):
        self.random, self.anylake, self.session = Random(seed), anylake, session
        mode, zone = list(MODES.values())[seed % len(MODES)], ZONES[seed % len(ZONES)]
        self.settings = [
            f"SET TIME ZONE '{zone}'",
            "SET datafusion.execution.batch_size = 4",
            f"SET datafusion.optimizer.prefer_hash_join = {'true' if seed % 3 else 'false'}",
        ]
        session.conf.set("spark.sql.session.timeZone", zone)
        session.conf.set("spark.sql.ansi.enabled", "true")
        session.conf.set("spark.sql.legacy.nullInEmptyListBehavior", "false")
        first, *rest = files = [random_sql.table(self.random, range(start, start + 6)) for start in range(0, 30, 6)]
        self.ours([f"CREATE TABLE t {mode.using()} AS {first}", *(f"INSERT INTO t {rows}" for rows in rest)])
        session.sql(" UNION ALL ".join(files)).coalesce(1).localCheckpoint().createOrReplaceTempView("t")

    def ours(self, statements):
        return self.anylake.tables(";".join([*self.settings, *statements]))

    def answered(self, name, depth, count, query="{}"):
        """Sentences of the grammar, each with Spark's rows. Spark refuses a few, or fails on them."""
        answers = []
        for sentence in (random_sql.generate(self.random, name, depth) for _ in range(count)):
            try:
                answers.append((sentence, spark.rows(self.session.sql(query.format(sentence)))))
            except (PySparkException, Py4JJavaError) as error:
                print(f"Spark refuses {sentence}: {error}")
        assert count - len(answers) < max(count / 5, 3), "Spark refuses too many"
        return answers

    def expect(self, cases):
        results = self.ours(query for query, _ in cases)[-len(cases) :]
        for (query, expected), result in zip(cases, results, strict=True):
            assert spelled(lake.rows(result)) == spelled(expected), query


def spelled(rows):
    """Either zero may stand for a group of both."""
    return sorted(re.sub(r"-0\.0\b", "0.0", spelling(row)) for row in rows)


def where(truth, rows):
    return [(number,) for number, value in rows if value is truth]


@pytest.fixture(params=SEEDS)
def trial(request, anylake, jvm):
    return Trial(request.param, anylake, jvm.session("delta"))


VALUE = "SELECT id, {} FROM t"


def test_random_expressions(trial):
    kinds = [trial.answered(name, 3, 5, VALUE) for name in random_sql.LEAVES]
    answers = chain(trial.answered("call", 1, 100, VALUE), *kinds)
    trial.expect([(VALUE.format(expression), rows) for expression, rows in answers])


def test_random_conditions(trial):
    answers = trial.answered("bool", 3, 50, VALUE)
    trial.expect([(f"SELECT id FROM t WHERE {condition}", where(True, rows)) for condition, rows in answers])
    trial.expect([(f"SELECT id FROM t WHERE NOT {condition}", where(False, rows)) for condition, rows in answers])
    remaining = set(trial.anylake.run("SELECT id FROM t"))
    for condition, rows in sorted(answers, key=lambda answer: abs(len(where(True, answer[1])) - 4))[:5]:
        remaining -= set(where(True, rows))
        trial.ours([f"DELETE FROM t WHERE {condition}"])
        assert set(trial.anylake.run("SELECT id FROM t")) == remaining, condition


def test_random_queries(trial):
    trial.expect(trial.answered("query", 2, 30))
