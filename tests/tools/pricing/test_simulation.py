"""The simulated files are those of real writes: exactly at the rows' own size, and nearly at fifty times a sample's."""

import random
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from kiosko import Layout, compare_layouts, orders_at_scale, project_brief
from kiosko.tools.pricing import pruning
from kiosko_fixtures.flights import flights
from simulating import simulated
from support import FLIGHT_QUERIES, thinned

FIELDS = {
    "n": ["truncate[40]", "bucket[3]"],
    "s": ["identity", "bucket[2]", "truncate[1]"],
    "d": ["day", "month"],
    "money": ["truncate[2500]"],
}
FILTERS = [
    *("n == 17", "n < 0", "n >= 50 and n <= 60", "n in (1, 50, 1000)", "n not in (3, 4)", "n is null"),
    *("s == 'b'", "s != 'a'", "s like 'a%'", "s not like 'a%'", "s is not null", "s > 'ab'", "s in ('zz', 'ñ')"),
    *("d == '2026-02-01'", "d < '2026-01-30'", "d > '2026-02-02'", "money <= 10.50", "x > 0.99", "x < -1.0"),
    *("url == 'https://example.org/17'", "url like 'ftp%'", "false"),
]


def assert_as_written(rows, layouts, queries, target, loads=None):
    written = compare_layouts(rows, layouts, queries, target_file_bytes=target, loads=loads).to_pandas()
    written = written if loads is None else written[written.state == "loaded"]
    for name, price in simulated(rows, layouts, queries, target, loads=loads).items():
        real = written[written.layout == name]
        assert dict(zip(queries, price.files, strict=True)) == dict(zip(queries, real.files, strict=True)), name
        assert price.total_files == real.total_files.iloc[0], name
        assert price.total_bytes == pytest.approx(real.total_bytes.iloc[0], rel=0.15), name
        # A file of a few rows is mostly its footer, which a column of only NaN or nulls makes much shorter.
        assert len(rows) < 1000 or price.bytes == pytest.approx(real.bytes, rel=0.15), name


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(n, marks=pytest.mark.thorough) for n in range(4, 16))])
def test_any_layout_and_filter_plan_the_files_of_a_real_write(seed):
    draw, size = random.Random(seed), 600
    rows = pa.table(
        {
            "n": [draw.choice([row // 6] * 8 + [draw.randrange(100), None]) for row in range(size)],
            "s": [draw.choice(["a", "ab", "b", "ñ", None]) for _ in range(size)],
            "d": [date(2026, 1, 28) + timedelta((row + draw.randrange(150)) // 100) for row in range(size)],
            "money": [Decimal(draw.randrange(10_000)).scaleb(-2) for _ in range(size)],
            "x": [float("nan") if 200 < row < 400 else draw.random() for row in range(size)],
            "url": [f"https://example.org/{row:03}" for row in range(size)],
        }
    )
    fields = [(column, draw.choice(FIELDS[column])) for column in draw.sample(list(FIELDS), seed % 3)]
    sort = [(column, draw.choice(["ascending", "descending"])) for column in draw.sample(rows.column_names, seed % 2)]
    joined = [f"({draw.choice(FILTERS)}) {joint} ({draw.choice(FILTERS)})" for joint in ("and", "and", "or")]
    queries = {each: each for each in (*FILTERS, *joined)}
    loads = [row // 100 for row in range(size)]
    assert_as_written(rows, {"a": Layout(fields, sort)}, queries, None, loads)


CASES = {
    "orders": (
        lambda: orders_at_scale(300_000),
        project_brief(1).queries,
        {
            "none": [],
            "sorted": Layout(sort=["customer_id"]),
            "day": [("order_ts", "day")],
            "two": [("order_ts", "month"), ("customer_id", "bucket[4]")],
            "both": Layout([("store_id", "identity")], ["customer_id"]),
        },
    ),
    "flights": (
        flights,
        FLIGHT_QUERIES,
        {
            "none": [],
            "sorted": Layout(sort=["tailnum"]),
            "month": [("departure", "month")],
            "two": [("departure", "month"), ("tailnum", "bucket[4]")],
            "both": Layout([("origin", "identity")], ["tailnum"]),
        },
    ),
}


@pytest.mark.thorough
@pytest.mark.parametrize("data", CASES)
@pytest.mark.parametrize("target", [None, 700_000])
def test_at_their_own_size_the_counts_are_equal_and_the_bytes_are_close(data, target):
    rows, queries, layouts = CASES[data]
    assert_as_written(rows(), layouts, queries, target)


@pytest.mark.thorough
@pytest.mark.parametrize("data", CASES)
def test_two_rows_in_a_hundred_predict_the_cost_of_the_whole(data):
    rows, queries, layouts = CASES[data]
    written = compare_layouts(rows(), layouts, queries, target_file_bytes=400_000).to_pandas()
    options = {"target_file_bytes": 400_000, "table_bytes": written.total_bytes[0]}
    predicted = compare_layouts(thinned(rows(), 50), layouts, queries, **options).to_pandas()
    assert np.allclose(predicted.cost, written.cost, rtol=0.25), (predicted.cost / written.cost).unique()
    assert "scaled_to" in predicted and "scaled_to" not in written


def test_queries_that_are_priced_in_batches_get_the_same_figures(monkeypatch):
    queries = {f"q{n}": f"order_id < {n * 1000} and customer_id == 'C{n:05}'" for n in range(1, 8)}
    arguments = (orders_at_scale(10_000), {"a": Layout(sort=["customer_id"])}, queries, None, 5e9)
    together = simulated(*arguments)["a"]
    monkeypatch.setattr(pruning, "_BATCH", 3)
    assert simulated(*arguments)["a"].costs == pytest.approx(together.costs) and len(set(together.read)) > 1
