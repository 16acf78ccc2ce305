"""Judge the exercises of lesson 02, on Hive folders."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.dataset as ds
from pyiceberg.catalog import Catalog

from kiosko.course.exercises.answers import describe, given
from kiosko.course.exercises.figures import expect
from kiosko.course.exercises.judging import Exercise, NotYet, require
from kiosko.course.exercises.rows import as_orders, expect_orders
from kiosko.course.exercises.truth import HiveFolder, edge_hint, matching, with_date
from kiosko.i18n import tr, trn
from kiosko_fixtures.orders import small_orders

STORES = HiveFolder("hive/by_store", "store_id")
DAYS = HiveFolder("hive/by_day", "order_date")


def read_a_store(answer: object, _: Catalog) -> str:
    """Judge 02.1: read the orders of S03, with all their columns, from the folder partitioned by store."""
    orders = small_orders()
    truth = matching(orders, "store_id == 'S03'")
    advice = tr('Lee todas, y abre la carpeta de arriba con `partitioning="hive"`: `store_id` solo está en su nombre.')
    found = as_orders("s03", answer, if_columns_are_missing=advice)
    slip = (orders, tr("Esos son los pedidos de todas las tiendas. ¿Falta el `filter`?"))
    expect_orders("s03", found, truth, tr("Esos no son los pedidos de S03: revisa el filtro."), [slip])
    return trn(
        "{n} pedido. En las carpetas, `store_id` solo se rescata de su nombre.",
        "{n} pedidos. En las carpetas, `store_id` solo se rescata de su nombre.",
        len(found),
    )


def filter_twice(answer: object, _: Catalog) -> str:
    """Judge 02.2: write a PyArrow filter for 4 August from 18:00 UTC on that opens only one file."""
    given("my_filter", answer)
    require(
        isinstance(answer, ds.Expression),
        tr(
            'Espero una expresión de PyArrow, como `ds.field("order_ts") >= six_pm`, y recibí {received}.',
            received=describe(answer),
        ),
    )
    start = datetime(2026, 8, 4, 18, tzinfo=UTC)
    end = datetime(2026, 8, 5, tzinfo=UTC)
    with DAYS.rebuilt() as days:
        try:
            found = days.to_table(filter=answer)
            opened = len(list(days.get_fragments(filter=answer)))
            hint = edge_hint(lambda orders: with_date(orders).filter(answer), start, end)
        except pa.ArrowException as error:
            raise NotYet(
                tr(
                    "PyArrow no puede aplicar ese filtro. Compara `order_ts` con un instante y `order_date` con "
                    "un texto. El error: {error}",
                    error=str(error).splitlines()[0],
                )
            ) from error
    require(
        len(found), tr("No devuelve ninguna fila. La fecha va como en el nombre de las carpetas, y la hora, con `>=`.")
    )
    truth = matching(small_orders(), f"order_ts >= '{start.isoformat()}' and order_ts < '{end.isoformat()}'")
    expect_orders("my_filter", as_orders("my_filter", found), truth, tr("Limita el día y la hora."))
    lucky = tr("Con estos 40 pedidos acierta, pero con otros no.")
    require(hint is None, f"{lucky} {hint}")
    require(
        opened == 1,
        trn(
            "Las filas son correctas, pero abre {n} archivo. Fija la carpeta con `order_date` y `==`.",
            "Las filas son correctas, pero abre {n} archivos. Fija la carpeta con `order_date` y `==`.",
            opened,
        ),
    )
    return tr("Los pedidos de esa tarde y un solo archivo, a cambio de meter el layout en tu consulta.")


def compare_as_text(answer: object, _: Catalog) -> str:
    """Judge 02.3: predict how many rows match `order_date >= "20260804"`, a date written without hyphens."""
    orders = with_date(small_orders())
    truth, as_dates = (len(orders.filter(ds.field("order_date") >= day)) for day in ("20260804", "2026-08-04"))
    slips = [
        (as_dates, tr("Eso daría con fechas, pero son textos.")),
        (len(orders), tr("Son textos, sí. Mira el quinto carácter: ¿qué va antes, el guion o el cero?")),
    ]
    expect("rows", answer, truth, tr("Compara los dos textos carácter por carácter."), slips)
    return trn(
        "{n} fila y ningún error: el fallo más difícil de descubrir.",
        "{n} filas y ningún error: el fallo más difícil de descubrir.",
        truth,
    )


EXERCISES = {
    "02.1": Exercise(read_a_store, (STORES,)),
    "02.2": Exercise(filter_twice, (DAYS,)),
    "02.3": Exercise(compare_as_text, (DAYS,)),
}
