"""Judge the exercises of lesson 00, on creating and scanning a first table."""

from dataclasses import replace

from pyiceberg.catalog import Catalog

from kiosko.course.exercises.answers import parts
from kiosko.course.exercises.figures import expect
from kiosko.course.exercises.judging import S01, Exercise, require
from kiosko.course.exercises.rows import as_table, expect_orders
from kiosko.course.exercises.truth import FACT_ORDERS, LessonTable, matching, plan
from kiosko.i18n import later, tr, trn
from kiosko_fixtures.orders import small_orders


def count_a_store(answer: object, _: Catalog) -> str:
    """Judge 00.1: count the orders of store S02 with a scan."""
    orders = small_orders()
    truth = len(matching(orders, "store_id == 'S02'"))
    slips = [
        (
            len(orders),
            tr("{rows} es el total de la tabla: parece que al scan le falta el `row_filter`.", rows=len(orders)),
        ),
        (len(matching(orders, S01)), tr("Esas son las filas de S01: cambia la tienda en el filtro.")),
        (0, tr("Ninguna fila coincide. El código lleva S mayúscula y un cero: `'S02'`.")),
    ]
    expect("rows", answer, truth, tr("Filtra por S02, lee con `to_arrow()` y mira `num_rows`."), slips)
    return trn("S02 tiene {n} pedido.", "S02 tiene {n} pedidos.", truth)


def create_a_table(answer: object, catalog: Catalog) -> str:
    """Judge 00.2: create `kiosko.first_ten`, and store the first ten orders in it."""
    own = as_table("my_table", answer, catalog)
    require(own.table.name() == ("kiosko", "first_ten"), tr("La tabla debe llamarse `kiosko.first_ten`."))
    require(
        len(own.orders), tr("La tabla existe pero está vacía: `create_table` no escribe filas. ¿Falta el `append`?")
    )
    distinct = len(own.orders["order_id"].unique())
    require(
        distinct == len(own.orders), tr("Hay pedidos repetidos. Cada `append` añade todas sus filas, estén ya o no.")
    )
    first_ten = small_orders().slice(0, 10)
    expect_orders("my_table", own.orders, first_ten, tr("Los 10 primeros pedidos son `orders.slice(0, 10)`."))
    return tr("Creaste una tabla de Iceberg: ya tiene su snapshot, su manifest y su archivo de datos.")


def predict_appends(answer: object, _: Catalog) -> str:
    """Judge 00.3: predict how many snapshots and data files three appends leave in a new table."""
    snapshots, data_files = parts(answer, "snapshots", "data_files")
    with LessonTable("", "", lambda: [([], small_orders())] * 3).rebuilt() as table:
        true_snapshots = len(table.snapshots())
        true_files = plan(table).files
    slip = (true_snapshots + 1, tr("`create_table` no crea un snapshot: solo los cambios en los datos."))
    expect("snapshots", snapshots, true_snapshots, tr("Cada `append` deja una versión nueva."), [slip])
    slip = (1, tr("Iceberg nunca modifica un archivo de datos ya escrito. ¿Adónde van las filas nuevas?"))
    expect("data_files", data_files, true_files, tr("Cuenta cuántos archivos escribe cada `append`."), [slip])
    return tr(
        "Hice la prueba: {snapshots} y {data_files}.",
        snapshots=trn("{n} snapshot", "{n} snapshots", true_snapshots),
        data_files=trn("{n} archivo de datos", "{n} archivos de datos", true_files),
    )


EXERCISES = {
    "00.1": Exercise(count_a_store, (replace(FACT_ORDERS, section=later("Tu primera tabla")),)),
    "00.2": Exercise(create_a_table),
    "00.3": Exercise(predict_appends),
}
