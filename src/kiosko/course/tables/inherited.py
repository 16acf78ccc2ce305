"""Build the tables that somebody else left behind, whose problems the student has to find."""

from functools import cache

import numpy as np
import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.table import Table

from kiosko.course.tables.building import building
from kiosko.course.tables.loads import append_loads, load_days
from kiosko.course.tables.orders import by_month, orders_at_scale
from kiosko.tools.iceberg.splitting import Numbers
from kiosko_fixtures.orders import SCHEMA, STORES, noise

MYSTERY = "kiosko.mystery"
MYSTERY_TARGET = 500_000
INHERITED = "kiosko.inherited"
# This is the number of the load of 1 September, the first one that was partitioned by store.
FIRST_BY_STORE = 62
_ROWS = 120_000
_LATE = 0.02
_MOST_DAYS_LATE = 4
# Of every hundred orders, S01 takes 80, S02 12 and S03 8.
_STORE_EDGES = (80, 92)
# Stores are drawn from this distant position in `noise`, so that a row's store is independent of its other values.
_STORE_NOISE = 2 * 10**9


@cache
def inherited_orders() -> tuple[pa.Table, Numbers]:
    """Return the table's rows in the order they were sold, and the number of the daily load that brought each."""
    orders = orders_at_scale(_ROWS)
    stores = np.searchsorted(_STORE_EDGES, (noise(_STORE_NOISE, _ROWS) >> 10 & 0xFFFFFF) % 100, side="right")
    orders = orders.set_column(SCHEMA.get_field_index("store_id"), "store_id", STORES.take(stores))
    return orders, np.minimum(load_days(orders, _LATE), load_days(orders) + _MOST_DAYS_LATE)


def build_inherited_table(catalog: Catalog) -> Table:
    """Build `kiosko.inherited`: daily loads, late rows, one huge store, and partitions by store only from September."""
    orders, loads = inherited_orders()
    early = loads < FIRST_BY_STORE
    with building(catalog, INHERITED, PartitionSpec()) as table:
        append_loads(table, orders.filter(early), loads[early])
        table.update_spec().add_identity("store_id").commit()
        append_loads(table, orders.filter(~early), loads[~early])
    return table


def build_mystery_table(catalog: Catalog) -> Table:
    """Build `kiosko.mystery`, for lesson 11: August's orders in four files, sorted by customer, that do not prune."""
    august = by_month(orders_at_scale(92_000))[1]
    with building(catalog, MYSTERY, PartitionSpec()) as table:
        with table.transaction() as change:
            change.update_spec().add_field("order_ts", "month").commit()
            change.set_properties(
                {"write.target-file-size-bytes": MYSTERY_TARGET, "write.metadata.metrics.default": "truncate(1)"}
            )
        table.append(august.sort_by("customer_id"))
    return table
