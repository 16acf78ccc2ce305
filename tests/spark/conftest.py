import os
from pathlib import Path

import pytest
from spark_harness import running


def pytest_itemcollected(item):
    """Keep these tests on one worker, so that Spark starts once."""
    item.add_marker(pytest.mark.xdist_group("spark"))


@pytest.fixture(scope="session")
def spark_process(tmp_path_factory):
    if not (home := os.environ.get("KIOSKO_SPARK")):
        pytest.skip("no Apache Spark: run `bash .ci/spark DIR` and set KIOSKO_SPARK=DIR")
    with running(Path(home).resolve(), tmp_path_factory.mktemp("spark")) as spark:
        yield spark


@pytest.fixture
def spark(spark_process):
    """With no tables, views or settings of an earlier test."""
    yield spark_process
    spark_process.reset()
