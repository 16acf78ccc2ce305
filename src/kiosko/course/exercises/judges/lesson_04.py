"""Judge the exercises of lesson 04, on transforms."""

from datetime import datetime
from functools import partial

import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import StringType

from kiosko.course.exercises.answers import as_filter
from kiosko.course.exercises.figures import expect
from kiosko.course.exercises.judging import Exercise, require
from kiosko.course.exercises.project_brief import between
from kiosko.course.exercises.rows import expect_orders
from kiosko.course.exercises.truth import ORDERS_SCHEMA, LessonTable, edge_hint, matching, plans
from kiosko.course.tables.orders import orders_at_scale
from kiosko.i18n import later, tr, trn
from kiosko_fixtures.orders import orders_by_store

_ROWS = 92_000


def _orders() -> pa.Table:
    """Return the orders store by store, which is the order in which the lesson reads them from its table."""
    return pa.concat_tables(orders_by_store(_ROWS))


BY_DAY = LessonTable("kiosko.by_day", later("`day`: un saco por día"), lambda: [([("order_ts", "day")], _orders())])
BY_CUSTOMER = LessonTable(
    "kiosko.by_customer",
    later("`bucket`: muchos valores, pocos sacos"),
    lambda: [([("customer_id", "bucket[16]")], _orders())],
)


def which_bucket(answer: object, _: Catalog) -> str:
    """Judge 04.1: find the bucket of customer C12345 under `bucket[8]`."""

    def sack(buckets: int, divide: bool = True) -> int:
        return BucketTransform(buckets).transform(StringType(), bucket=divide)("C12345") or 0

    slips = [
        (sack(16), tr("Ese es su saco con 16 buckets. Pedimos 8.")),
        (sack(8, divide=False), tr("Ese es el hash, antes de dividir. Quita `bucket=False`.")),
        (12345 % 8, tr("No se divide el número del cliente, sino el hash del texto completo.")),
    ]
    expect("sack", answer, sack(8), tr("Aplica `BucketTransform(8)` al texto `'C12345'`."), slips)
    return tr("Va al saco {bucket}, hoy y en cualquier programa que siga la especificación.", bucket=sack(8))


def local_day(answer: object, _: Catalog) -> str:
    """Judge 04.2: write the filter for the sales of 15 August 2026, Bogotá time."""
    expression = as_filter("bogota_day", answer, ORDERS_SCHEMA)
    orders = orders_at_scale(_ROWS)
    day = partial(between, "2026-08-15", "2026-08-16")
    slips = [
        (matching(orders, day("+00:00")), tr("Ese es el 15 de agosto en UTC, que en Bogotá empieza la víspera.")),
        (matching(orders, day("+05:00")), tr("Ese es el día de UTC+5. Bogotá va detrás de UTC, con `-05:00`.")),
        (matching(orders, day("-06:00")), tr("Ese es el día de Ciudad de México. Bogotá es `-05:00`.")),
    ]
    found = matching(orders, expression)
    truth = matching(orders, day("-05:00"))
    expect_orders("bogota_day", found, truth, tr("Ve de una medianoche de Bogotá a la siguiente."), slips)
    start, end = (datetime.fromisoformat(f"2026-08-{date}T00:00-05:00") for date in (15, 16))
    hint = edge_hint(lambda rows: matching(rows, expression), start, end)
    lucky = tr("Con los pedidos de esta tabla acierta, pero con otros no.")
    require(hint is None, f"{lucky} {hint}")
    (planned,) = plans(BY_DAY, day("-05:00"))
    return tr(
        "{rows} en {files}: un día local cruza dos días UTC.",
        rows=trn("{n} fila", "{n} filas", len(found)),
        files=trn("{n} archivo", "{n} archivos", planned.files),
    )


def not_one_customer(answer: object, _: Catalog) -> str:
    """Judge 04.3: predict how many of the 16 bucket files a scan for `customer_id != 'C00042'` plans."""
    others, whole = plans(BY_CUSTOMER, "customer_id != 'C00042'", "true")
    slips = [
        (whole.files - 1, tr("El número de un saco no dice si C00042 está solo en él. ¿Se puede descartar?")),
        (1, tr("Eso planea `==`. Con `!=` pides a todos los demás clientes.")),
    ]
    expect("files", answer, others.files, tr("¿En qué sacos puede haber un cliente que no sea C00042?"), slips)
    return trn(
        "{n} archivo: en cualquier saco puede haber otros clientes.",
        "Los {n}: en cualquier saco puede haber otros clientes.",
        others.files,
    )


EXERCISES = {
    "04.1": Exercise(which_bucket),
    "04.2": Exercise(local_day, (BY_DAY,)),
    "04.3": Exercise(not_one_customer, (BY_CUSTOMER,)),
}
