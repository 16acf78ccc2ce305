"""Judge a function that rewrites rows, by racing it against a second writer."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.catalog import Catalog
from pyiceberg.exceptions import ValidationException
from pyiceberg.table import Table

from kiosko.course.exercises.judging import NotYet, had_no_effect, require
from kiosko.course.exercises.trials import as_function, day_filter, ids_of, made_orders, rows_of, running
from kiosko.i18n import tr
from kiosko.tools.iceberg.local_catalogs import create_table, scratch_catalog
from kiosko.tools.iceberg.snapshots import planned_paths
from kiosko_fixtures.orders import SCHEMA

_MOST_ATTEMPTS = 10
_LEAST_ATTEMPTS = 3
# These come from a mistake in the code. Any other error, after a clash, is the function's way of giving up.
_BUGS = (NameError, AttributeError, TypeError)


def _try_race(fix_period: Callable[..., Any], catalog: Catalog, clashes: int) -> int:
    """Run the student's `fix_period` against a second writer, and check that neither one's changes are lost.

    The other writer commits between the student's read and their write, during the first `clashes` calls to `fix`. If
    `clashes` is 0, it commits just before each `refresh()` instead, until `fix` is called. Return the number of
    calls to `fix`.
    """
    start = datetime(2026, 9, 1, tzinfo=UTC) + timedelta(days=clashes)
    may_give_up = clashes >= _LEAST_ATTEMPTS
    period = day_filter(start)
    noon = start + timedelta(hours=12)
    no_wait = {"commit.retry.min-wait-ms": "0"}
    table = create_table(catalog, f"race_{clashes}", SCHEMA, [("order_ts", "day")], no_wait)
    table.append(made_orders({1: noon - timedelta(days=1), 2: noon, 3: noon}, quantity=1))
    other_files = planned_paths(table) - planned_paths(table, period)
    alive = Counter([1, 2, 3])
    calls = 0

    def other_writer_adds() -> None:
        order_id = max(100, *alive) + 1
        table.refresh().append(made_orders({order_id: noon}, quantity=1))
        alive[order_id] = 1

    class Contended(Table):
        def refresh(self) -> Table:
            # A refresh before the read is harmless. After the read, it makes the student overwrite an unseen order.
            if not clashes and not calls:
                other_writer_adds()
            return super().refresh()

    def fix(rows: pa.Table) -> pa.Table:
        nonlocal calls
        calls += 1
        if may_give_up and calls == 1:
            table.refresh().delete("order_id == 3")
            del alive[3]
        elif calls <= clashes:
            other_writer_adds()
        doubled = pc.add(rows["quantity"], rows["quantity"])
        return rows.set_column(rows.column_names.index("quantity"), "quantity", doubled)

    gave_up = False
    with running("fix_period"):
        try:
            fix_period(Contended(table.name(), table.metadata, table.metadata_location, table.io, catalog), period, fix)
        except Exception as error:
            clashed = isinstance(error, ValidationException) or (may_give_up and calls >= _LEAST_ATTEMPTS)
            if isinstance(error, _BUGS) or not clashed:
                raise
            gave_up = True
    if not calls:
        had_no_effect(tr("No llamaste a `fix`. Recibe las filas del período, en Arrow, y las devuelve corregidas."))
    found = rows_of(table)
    require(
        other_files <= planned_paths(table),
        tr("Tocó otros días. Usa `period` al leer y en `overwrite_filter`."),
    )
    require(
        max(ids_of(found).values()) == 1,
        tr("Quedaron pedidos repetidos. Usa `period` al leer y en `overwrite_filter`."),
    )
    require(
        ids_of(found) == alive,
        tr("Se perdió un cambio del otro escritor. Lee en cada intento, sin `refresh()` entre leer y escribir."),
    )
    require(
        not gave_up or (may_give_up and calls >= _LEAST_ATTEMPTS),
        tr("Se rindió antes del tercer intento. Atrapa `ValidationException` y empieza otra vez."),
    )
    quantity = found["quantity"][1].as_py()
    require(
        quantity <= 2, tr("Aplicó `fix` más de una vez a las mismas filas. Termina en cuanto la escritura funcione.")
    )
    if quantity == 1 and not gave_up:
        raise NotYet(
            tr("Terminó sin corregir las filas y sin avisar. Si falla el último intento, usa `raise`.")
            if clashes
            else tr("Las filas no quedaron corregidas. Escribe en `table` lo que devuelve `fix`.")
        )
    return calls


def survive_a_writer(answer: object, _: Catalog) -> str:
    """Judge 10.4: write `fix_period`, which makes at least three attempts and loses no change by another writer."""
    fix_period = as_function("fix_period", answer, "table", "period", "fix")
    with scratch_catalog() as catalog:
        for clashes in (0, _LEAST_ATTEMPTS - 1, _MOST_ATTEMPTS):
            attempts = _try_race(fix_period, catalog, clashes)
    require(
        attempts <= _MOST_ATTEMPTS,
        tr("Hizo más de {n} intentos. Si el otro no para, ríndete y deja salir un error.", n=_MOST_ATTEMPTS),
    )
    return tr("Añadí y borré pedidos mientras corregías, y no se perdió ningún cambio, ni tuyo ni mío.")
