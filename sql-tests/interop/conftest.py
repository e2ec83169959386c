"""The fixtures. A JVM starts only for a test that asks for `spark` or `shared`."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from lake import Anylake
from shared_table import SharedTable
from spark import Jvm, Spark

# `run paimon` runs it.
collect_ignore = ["test_paimon.py"]


@pytest.fixture
def warehouse(tmp_path: Path) -> Path:
    return tmp_path / "warehouse"


@pytest.fixture
def anylake(warehouse: Path) -> Anylake:
    return Anylake(warehouse)


@pytest.fixture(scope="session")
def jvm(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Jvm]:
    jvm = Jvm(tmp_path_factory.mktemp("spark"))
    yield jvm
    jvm.stop()


@pytest.fixture
def spark(jvm: Jvm, warehouse: Path) -> Callable[[str], Spark]:
    """`spark("delta")` is a session for that format, on the warehouse of `anylake`."""
    return lambda form: Spark(jvm.session(form), form, warehouse)


@pytest.fixture
def shared(anylake: Anylake, spark: Callable[[str], Spark]) -> Callable[[str], SharedTable]:
    """`shared("delta")` is the table `t`, which either engine may create."""
    return lambda form: SharedTable(anylake, spark(form))
