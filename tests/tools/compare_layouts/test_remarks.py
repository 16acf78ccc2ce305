"""Each remark appears at its threshold, and not just short of it."""

import pyarrow as pa
import pytest

from kiosko.tools.compare_layouts.costs import LayoutResult, Measurements, QueryCost
from kiosko.tools.compare_layouts.remarks import DifferentRows, Skew, TinyFiles, different_rows, remarks
from kiosko.tools.iceberg.layouts import ValidLayout


def layout(file_bytes=(10**6, 10**6), partition_rows=(50, 50), fingerprint=0):
    cost = QueryCost(files=1, bytes=1, rows=7, fingerprint=fingerprint, partitions=frozenset())
    return LayoutResult(ValidLayout(), file_bytes, partition_rows, (), {"q": cost})


def measured(**layouts):
    return Measurements(data=pa.table({"n": range(70)}), schema=None, layouts=layouts)


@pytest.mark.parametrize(
    ("result", "found"),
    [
        (layout(), []),
        (layout(file_bytes=(1, 99_999, 10**9)), [TinyFiles({"a": 99_999})]),
        (layout(file_bytes=(1, 100_000, 100_000)), []),
        (layout(file_bytes=(1,)), []),
        (layout(partition_rows=(10, 10, 50)), [Skew("a", 3, 50 / 70)]),
        (layout(partition_rows=(10, 10, 49)), []),
    ],
)
def test_thresholds(result, found):
    assert list(remarks(measured(a=result))) == found


def test_as_many_rows_with_other_values_are_different_rows():
    results = measured(a=layout(), b=layout(), c=layout(fingerprint=1))
    assert list(different_rows(results)) == [DifferentRows("c", "q", 7, "a", 7)]
