"""Judge the exercises of lesson 09, on reading a table with other engines."""

from pyiceberg.catalog import Catalog

from kiosko.course.exercises.figures import expect
from kiosko.course.exercises.judging import Exercise
from kiosko.course.exercises.project_brief import between
from kiosko.course.exercises.rows import as_orders, expect_orders
from kiosko.course.exercises.truth import EVOLVED, matching, plans
from kiosko.display.units import count
from kiosko.i18n import tr, trn

_S02 = "store_id == 'S02'"


def read_with_polars(answer: object, _: Catalog) -> str:
    """Judge 09.1: read all the orders of S03 with Polars."""
    found = as_orders("s03", answer)
    orders = EVOLVED.orders()
    slip = (orders, tr("Esos son los pedidos de todas las tiendas. ¿Falta el `filter`?"))
    truth = matching(orders, "store_id == 'S03'")
    expect_orders("s03", found, truth, tr("Esos no son los pedidos de S03: revisa el filtro."), [slip])
    return trn(
        "{n} pedido: el mismo que lee PyIceberg.",
        "{n} pedidos: los mismos que lee PyIceberg.",
        len(found),
        n=count(len(found)),
    )


def count_with_spark(answer: object, _: Catalog) -> str:
    """Judge 09.2: count the orders of S02 from 1 October on, with PySpark."""
    orders = EVOLVED.orders()
    october = between("2026-10-01", "2026-11-01")
    truth = len(matching(orders, f"{_S02} and {october}"))
    slips = [
        (len(matching(orders, _S02)), tr("Esos son todos los de S02. ¿Falta la condición sobre `order_ts`?")),
        (len(matching(orders, october)), tr("Esos son los de octubre en las tres tiendas. ¿Falta `store_id`?")),
    ]
    expect("rows", answer, truth, tr("Revisa el límite de la fecha, y que la zona de la sesión sea UTC."), slips)
    return trn("{n} pedido, igual que con PyIceberg.", "{n} pedidos, igual que con PyIceberg.", truth, n=count(truth))


def spare_files(answer: object, _: Catalog) -> str:
    """Judge 09.3: predict how many files can be hidden without breaking a query for S02 from 5 to 7 October."""
    needed, whole = plans(EVOLVED, f"{_S02} and {between('2026-10-05', '2026-10-08')}", "true")
    truth = whole.files - needed.files
    slips = [
        (needed.files, tr("Esos son los que necesita. Pedimos los que sobran.")),
        (truth - 1, tr("Sobra uno más. ¿Hace falta el archivo viejo de S02? Mira dónde termina su min/max.")),
    ]
    expect("files", answer, truth, tr("Cuenta los archivos de esa tienda en esos días, y resta."), slips)
    daily_files = trn("{n} archivo diario", "los {n} archivos diarios", needed.files)
    return trn(
        "Sobra {n}: basta con {daily_files}.", "Sobran {n}: basta con {daily_files}.", truth, daily_files=daily_files
    )


EXERCISES = {
    "09.1": Exercise(read_with_polars, (EVOLVED,)),
    "09.2": Exercise(count_with_spark, (EVOLVED,)),
    "09.3": Exercise(spare_files, (EVOLVED,)),
}
