"""Print the seconds of one search for a large workload, on 20,000 rows that stand for 50 GB. Any release can run it."""

import sys
import time
from collections.abc import Callable
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

import kiosko

_ROWS = 20_000
Case = tuple[pa.Table, dict[str, str]]


def statements(number: int) -> Case:
    """Return statements of which no two are of one kind."""
    rows = kiosko.orders_at_scale(_ROWS)
    queries = {}
    for n, row in enumerate(rows.take(np.random.default_rng(0).integers(_ROWS, size=number)).to_pylist()):
        day = date(2026, 7, 1) + timedelta(n % 80)
        conditions = [
            f"order_ts >= DATE '{day}' AND order_ts < DATE '{day + timedelta(1 + n % 9)}'",
            *(f"{name} = {row[name]!r}" for name in ("store_id", "customer_id", "product_id", "order_id")),
            f"revenue > {row['revenue']}",
        ]
        where = " AND ".join(dict.fromkeys([conditions[n % 6], conditions[n // 6 % 6]]))
        queries[f"q{n}"] = f"SELECT sum({rows.column_names[4 + n % 3]}) AS total_{n} FROM orders WHERE {where}"
    return rows, queries


def columns(number: int) -> Case:
    draw = np.random.default_rng(0)
    rows = pa.table({f"c{n}": draw.integers(10 ** (1 + n % 6), size=_ROWS) for n in range(number)})
    return rows, {name: f"SELECT c0 FROM t WHERE {name} = {rows[name][0]}" for name in rows.column_names}


def long_list(number: int) -> Case:
    rows = kiosko.orders_at_scale(_ROWS)
    values = ", ".join(map(repr, rows["customer_id"].unique()[:number].to_pylist()))
    return rows, {"q": f"SELECT sum(revenue) FROM orders WHERE customer_id IN ({values})"}


CASES: dict[str, Callable[[], Case]] = {
    "20 statements": lambda: statements(20),
    "200 statements": lambda: statements(200),
    "30 columns": lambda: columns(30),
    "IN of 5,000": lambda: long_list(5000),
}

if __name__ == "__main__":
    rows, queries = CASES[sys.argv[1]]()
    kiosko.suggest_layouts(rows[:100], {"warm-up": "SELECT * FROM t"})
    start = time.perf_counter()
    repr(kiosko.suggest_layouts(rows, queries, table_bytes=50e9))
    print(time.perf_counter() - start)
