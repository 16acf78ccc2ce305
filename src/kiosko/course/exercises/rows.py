"""Read and check an answer that is a set of rows, from any library, or an Iceberg table that the student made."""

from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

import pandas as pd
import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.manifest import DataFile
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import Table

from kiosko.course.exercises.answers import describe, given
from kiosko.course.exercises.judging import NotYet, reading, require
from kiosko.display.units import count
from kiosko.i18n import tr, trn
from kiosko.tools.iceberg.planning import read_tasks
from kiosko.tools.iceberg.snapshots import planned_files
from kiosko.tools.iceberg.specs import spec_fields
from kiosko_fixtures.orders import SCHEMA


def as_orders(name: str, answer: object, if_columns_are_missing: str = "") -> pa.Table:
    """Convert an answer to an Arrow table of orders, sorted by `order_id`.

    Reject it if it is empty or lacks any column of an order. Extra columns are ignored.
    """
    given(name, answer)
    require(
        not isinstance(answer, Sized) or len(answer), tr("`{name}` no tiene ninguna fila. Revisa el filtro.", name=name)
    )
    try:
        found = _as_arrow(answer)
    except (TypeError, ValueError, AttributeError, pa.ArrowException):
        raise NotYet(
            tr("`{name}` debe contener las filas ya leídas, y recibí {received}.", name=name, received=describe(answer))
        ) from None
    return _whole_orders(name, found, if_columns_are_missing)


def _as_arrow(answer: Any) -> pa.Table:
    if isinstance(answer, pd.DataFrame):
        return pa.Table.from_pandas(answer)
    if isinstance(answer, list | tuple):
        return pa.Table.from_pylist([row if isinstance(row, Mapping) else row.asDict() for row in answer])
    # Requiring a length keeps out Spark's DataFrame, which `pa.table` would accept by running its query.
    if isinstance(answer, Sized | pa.RecordBatchReader):
        return pa.table(answer)
    raise TypeError


def _whole_orders(name: str, found: pa.Table, advice: str = "") -> pa.Table:
    if missing := [f"`{column}`" for column in SCHEMA.names if column not in found.column_names]:
        hint = tr(
            "`{name}` debe tener las ocho columnas de un pedido. No encuentro: {columns}.",
            name=name,
            columns=", ".join(missing),
        )
        raise NotYet(f"{hint} {advice}".strip())
    try:
        return found.select(SCHEMA.names).cast(SCHEMA).sort_by("order_id")
    except (KeyError, pa.ArrowException) as error:
        raise NotYet(
            tr("Alguna columna de `{name}` está repetida o cambió de tipo ({error}).", name=name, error=error)
        ) from None


def expect_orders(
    name: str, found: pa.Table, truth: pa.Table, otherwise: str, slips: Iterable[tuple[pa.Table, str]] = ()
) -> None:
    """Reject `found` unless it has the same orders as `truth`, value by value.

    `slips` pairs the rows of each likely mistake with its own hint, and `otherwise` is the hint for any other wrong
    rows. Every table passed here must be sorted by `order_id`.
    """
    if found["order_id"] != truth["order_id"]:
        for orders, hint in slips:
            require(found["order_id"] != orders["order_id"], hint)
        if len(found) == len(truth):
            fault = tr("`{name}` tiene tantas filas como debe, pero son otros pedidos.", name=name)
        else:
            fault = trn(
                "Filas en `{name}`: {found}, y debería ser {n}.",
                "Filas en `{name}`: {found}, y deberían ser {n}.",
                len(truth),
                name=name,
                found=len(found),
            )
        raise NotYet(f"{fault} {otherwise}")
    for column in SCHEMA.names:
        require(
            found[column] == truth[column],
            tr("Son los pedidos correctos, pero cambiaron los valores de `{column}`.", column=column),
        )


@dataclass(frozen=True)
class OwnTable:
    """A table that the student made, with all its rows and its data files."""

    table: Table
    orders: pa.Table
    files: list[DataFile]

    @property
    def fields(self) -> list[str]:
        """Return the fields of the current spec, each as a text such as `day(order_ts)`."""
        return list(spec_fields(self.table, self.table.spec()))

    @property
    def specs(self) -> list[list[str]]:
        """Return the fields of every spec that the table has had."""
        return [list(spec_fields(self.table, spec)) for spec in self.table.specs().values()]

    def require_october_under_current_spec(self, hint: str = "") -> int:
        """Reject the table if any of October's files has an older spec. Return how many files October has."""
        week = planned_files(self.table, "order_ts >= '2026-10-01T00:00:00+00:00'")
        require(
            all(file.spec_id == self.table.spec().spec_id for file in week),
            hint or tr("La semana se escribió con el spec viejo. Haz el `append` después del `with`, fuera de él."),
        )
        return len(week)


def as_table(name: str, answer: object, catalog: Catalog) -> OwnTable:
    """Load the student's table again from the catalog, since their object may be out of date, and read all of it."""
    given(name, answer)
    if not isinstance(answer, Table):
        raise NotYet(
            tr(
                "`{name}` debe ser una tabla de Iceberg, como las que devuelven `catalog.load_table` y "
                "`catalog.create_table`, y recibí {received}.",
                name=name,
                received=describe(answer),
            )
        )
    with reading(".".join(answer.name())):
        table = catalog.load_table(answer.name())
        tasks = list(table.scan().plan_files())
        rows = read_tasks(table, tasks, AlwaysTrue())
    return OwnTable(table, _whole_orders(name, rows), [task.file for task in tasks])


def require_always_whole(table: Table, rows: int) -> None:
    """Reject a table that, once it had all its rows, showed its readers another number of them after some commit."""
    with reading(".".join(table.name())):
        versions = [
            FromInputFile.table_metadata(table.io.new_input(each.metadata_file)) for each in table.metadata.metadata_log
        ]
    summaries = (snapshot.summary for each in versions if (snapshot := each.current_snapshot()))
    counts = [int(summary["total-records"] or 0) for summary in summaries if summary]
    for found in dropwhile(lambda found: found != rows, counts):
        require(
            found == rows,
            tr(
                "Entre dos commits, la tabla tuvo {found} filas, y no {rows}. Borra y escribe en uno solo.",
                found=count(found),
                rows=count(rows),
            ),
        )
