"""The speed and memory of `migrate`, on tables whose every file holds rows of every new partition."""

import itertools
from collections.abc import Callable

import numpy as np
from pyiceberg.catalog import Catalog
from pyiceberg.table import Table
from ratios import medians, peak_of, report

import kiosko
from kiosko.tools.iceberg.local_catalogs import create_table, scratch_catalog

ROWS, FILES, PARTITIONS = 500_000, 20, 36
_NUMBERS = itertools.count()


def mixed_table(catalog: Catalog, scale: int) -> Table:
    """Write `scale` times the rows in `scale` times the files, dealing the rows out to the files in turn."""
    orders = kiosko.orders_at_scale(ROWS * scale)
    table = create_table(catalog, f"mixed_{scale}", orders.schema)
    kiosko.append_loads(table, orders, np.arange(len(orders)) % (FILES * scale))
    return table


def layout(scale: int) -> list[tuple[str, str]]:
    return [("customer_id", f"bucket[{PARTITIONS * scale}]")]


def twin(table: Table) -> Table:
    """Register the table's first version under a new name, so that each round starts from the same files."""
    return table.catalog.register_table(f"scratch.twin_{next(_NUMBERS)}", table.metadata_location)


def migrate(repeat: int) -> None:
    def ours(table: Table, scale: int) -> Callable[[], object]:
        return lambda: kiosko.migrate(twin(table), layout(scale))

    def overwrite() -> None:
        table = twin(small)
        table.update_spec().add_field(*layout(1)[0]).commit()
        table.overwrite(table.scan().to_arrow())

    def peak(table: Table, scale: int) -> int:
        catalog = f"SqlCatalog({table.catalog.name!r}, **{table.catalog.properties!r})"
        imports = "import kiosko; from pyiceberg.catalog.sql import SqlCatalog"
        return peak_of(f"{imports}; kiosko.migrate({catalog}.load_table({twin(table).name()!r}), {layout(scale)!r})")

    with scratch_catalog() as catalog:
        small, large = mixed_table(catalog, 1), mixed_table(catalog, 10)
        once, bare, tenfold = medians(repeat, ours(small, 1), overwrite, ours(large, 10))
        report("migrate, against a scan and one overwrite", once, bare, 3)
        report("migrate, ten times the rows and partitions", tenfold, once, 11)
        report("migrate, ten times: peak memory", peak(large, 10) / 1e9, peak(small, 1) / 1e9, 1.5, unit="GB")
