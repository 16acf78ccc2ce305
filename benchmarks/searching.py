"""The speed and memory of `suggest_layouts`."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import pyarrow as pa
from ratios import medians, peak_of, report
from slow_searches import CASES

import kiosko
from kiosko.tools.model import Fields

# The release that tried every pair of partition fields.
_EXHAUSTIVE = "b895139"


def suggest(repeat: int) -> None:
    brief, orders, more = kiosko.project_brief(1), kiosko.orders_at_scale(300_000), kiosko.orders_at_scale(3_000_000)
    store, month = ("store_id", "identity"), ("order_ts", "month")
    layouts: dict[str, Fields] = {"none": [], "store": [store], "both": [store, month]}

    def search(rows: pa.Table) -> None:
        kiosko.suggest_layouts(rows, brief.queries, weights=brief.weights, table_bytes=100e9)._repr_html_()

    small, large, three = medians(
        repeat,
        partial(search, orders),
        partial(search, more),
        lambda: kiosko.compare_layouts(orders, layouts, brief.queries)._repr_html_(),
    )
    peak = peak_of(
        "import kiosko; "
        "kiosko.suggest_layouts(kiosko.orders_at_scale(3_000_000), kiosko.project_brief(1).queries, table_bytes=100e9)"
    )
    report("suggest_layouts, against comparing three", small, three, 2)
    report("suggest_layouts, ten times the rows", large, small, 11, peak=peak, limit=1.5)


def searches(_repeat: int) -> None:
    """Time each large workload once, in a process of its own, here and in an earlier release taken from git."""
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", _EXHAUSTIVE, "fixtures"], cwd=here.parent)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        for case in CASES:
            command = [sys.executable, str(here / "slow_searches.py"), case]
            now, before = (
                float(subprocess.check_output(command, env=os.environ | path, stderr=subprocess.DEVNULL))
                for path in ({}, {"PYTHONPATH": str(Path(folder, "fixtures"))})
            )
            report(f"suggest_layouts, {case}, against {_EXHAUSTIVE}", now, before, 0.2)
