"""A fingerprint depends on the values of each row, and on nothing else."""

from datetime import date, datetime, time
from decimal import Decimal
from itertools import combinations

import pyarrow as pa
import pytest

from kiosko import orders_at_scale
from kiosko.tools.iceberg.fingerprints import fingerprint

DISTINCT = [
    pa.array([0, 1, -1, 2**53, 2**53 + 1, -(2**63), None]),
    pa.array([0.0, -0.0, 1e-300, float("nan"), float("inf"), None]),
    pa.array(["", " ", "a", "a\0", "á", "None", None, *("x" * n + end for n in (7, 8, 15, 16, 40) for end in "ab")]),
    pa.array([b"", b"\0", None]),
    pa.array([True, False, None]),
    pa.array([Decimal("0.00"), Decimal("0.01"), Decimal("-0.01"), Decimal(10**30), None]),
    pa.array([date(1970, 1, 1), date(9999, 12, 31), None]),
    pa.array([datetime(2026, 1, 1), datetime(2026, 1, 1, microsecond=1), None]),
    pa.array([time(0), time(0, microsecond=1), None]),
    pa.array([[], [None], [0], [0, 0], [1, 2], [2, 1], None]),
    pa.array([[[1], [2]], [[1, 2]], [[], [1, 2]], [None, [1, 2]]]),
    pa.array([{"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": None, "b": None}, None]),
    pa.array([[], [("a", None)], [("a", 1)], [("b", 1)], None], pa.map_(pa.string(), pa.int64())),
]


@pytest.mark.parametrize("values", DISTINCT, ids=lambda values: str(values.type))
def test_different_values_differ_and_slices_add_up(values):
    rows = pa.table({"x": values})
    each = [fingerprint(rows.slice(number, 1)) for number in range(len(rows))]
    assert len(set(each)) == len(rows)
    assert sum(each[1:], each[0]) == fingerprint(rows) == fingerprint(rows.take(list(reversed(range(len(rows))))))


def test_moving_values_between_rows_or_columns_is_noticed():
    tables = [
        {"a": [1, 2], "b": [3, 4]},
        {"a": [1, 2], "b": [4, 3]},
        {"a": [3, 4], "b": [1, 2]},
        {"a": [1, 1], "b": [3, 3]},
    ]
    assert all(fingerprint(pa.table(one)) != fingerprint(pa.table(other)) for one, other in combinations(tables, 2))


def test_how_arrow_stores_a_type_does_not_matter():
    orders = orders_at_scale(40_000)
    other = {
        "store_id": pa.dictionary(pa.int32(), pa.string()),
        "customer_id": pa.large_string(),
        "quantity": pa.int64(),
    }
    assert fingerprint(
        orders.cast(pa.schema({f.name: other.get(f.name, f.type) for f in orders.schema}))
    ) == fingerprint(orders)
