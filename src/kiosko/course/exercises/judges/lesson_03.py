"""Judge the exercises of lesson 03, on hidden partitioning."""

import re
from collections.abc import Iterable

import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.table import FileScanTask

from kiosko.course.exercises.answers import given, parts
from kiosko.course.exercises.figures import expect
from kiosko.course.exercises.judging import S01, Exercise, require
from kiosko.course.exercises.rows import as_orders, as_table, expect_orders
from kiosko.course.exercises.truth import FACT_ORDERS, matching
from kiosko.course.tables.building import SMALL
from kiosko.i18n import in_every_language, later, tr, trn
from kiosko_fixtures.orders import small_orders


def three_steps(answer: object, catalog: Catalog) -> str:
    """Judge 03.1: load the table, read the rows of S01, and get the plan of that scan."""
    my_table, my_rows, my_tasks = parts(answer, "my_table", "my_rows", "my_tasks")
    own = as_table("my_table", my_table, catalog)
    orders = small_orders()
    require(".".join(own.table.name()) == SMALL, tr("La tabla de esta lección es `{table}`.", table=SMALL))
    found = as_orders("my_rows", my_rows)
    slip = (
        orders,
        tr("{rows} es el total de la tabla: parece que al scan le falta el `row_filter`.", rows=len(orders)),
    )
    expect_orders(
        "my_rows", found, matching(orders, S01), tr("El filtro de S01 es `{row_filter}`.", row_filter=S01), [slip]
    )
    given("my_tasks", my_tasks)
    tasks = list(my_tasks) if isinstance(my_tasks, Iterable) else [my_tasks]
    require(
        all(isinstance(task, FileScanTask) for task in tasks),
        tr("`my_tasks` debe ser lo que devuelve `plan_files()`, tal cual y sin `len`."),
    )
    # The table has one file, so most filters plan the same files. Each task's residual filter tells the plans apart.
    require(
        [task.file.file_path for task in tasks] == [file.file_path for file in own.files]
        and all(_is_s01(task, orders) for task in tasks),
        tr("Ese no es el plan de S01 en esta tabla: pídelo de nuevo, con el mismo filtro que las filas."),
    )
    return tr(
        "{rows} y {files}, sin nombrar una sola carpeta.",
        rows=trn("{n} fila", "{n} filas", len(found)),
        files=trn("{n} archivo", "{n} archivos", len(tasks)),
    )


def _is_s01(task: FileScanTask, orders: pa.Table) -> bool:
    """True if the task's residual filter selects exactly the orders of S01."""
    try:
        return bool(matching(orders, task.residual) == matching(orders, S01))
    except (ValueError, TypeError):  # The filter names a column that orders do not have.
        return False


def one_product(answer: object, _: Catalog) -> str:
    """Judge 03.2: count the orders of product P002 in all stores, and add up their revenue."""
    row_count, revenue = parts(answer, "rows", "revenue")
    orders = small_orders()
    product = matching(orders, "product_id == 'P002'")
    store = matching(orders, S01)
    slips = [
        (
            len(orders),
            tr("{rows} es el total de la tabla: parece que al scan le falta el `row_filter`.", rows=len(orders)),
        ),
        (len(store), tr("Esas son las filas de S01: ahora el filtro es sobre `product_id`.")),
        (len(matching(product, S01)), tr("Esas son solo las de S01: pedimos las de todas las tiendas.")),
    ]
    expect("rows", row_count, len(product), tr("Filtra con `product_id == 'P002'`."), slips)
    slips = [
        (
            product["unit_price"].to_numpy().sum(),
            tr("Esa es la suma de `unit_price`, que no cuenta las unidades. Suma `revenue`."),
        ),
        (store["revenue"].to_numpy().sum(), tr("Ese es el revenue de S01: suma el del scan nuevo.")),
    ]
    expect(
        "revenue", revenue, product["revenue"].to_numpy().sum(), tr("Suma la columna `revenue` de esas filas."), slips
    )
    return tr("Cambió la pregunta y cambió el filtro. La forma de pedir siguió igual.")


def missing_column(answer: object, _: Catalog) -> str:
    """Judge 03.3: predict whether a filter on a column that does not exist gives zero rows or an error."""
    given("prediction", answer)
    with FACT_ORDERS.rebuilt() as table:
        try:
            table.scan("region == 'LATAM'").to_arrow()
        except ValueError as raised:
            error = raised
    kind = type(answer) if isinstance(answer, Exception) else answer
    said = " ".join(re.findall(r"\w+", str(getattr(kind, "__name__", kind)).lower()))
    # Translators: a regular expression, for the ways to answer "no rows".
    no_rows = in_every_language(later("(da )?(cero|0|ninguna)( filas?)?"))
    # Translators: a regular expression, for the ways to answer "an error".
    an_error = in_every_language(later("((da|lanza) )?(una? )?(error|valueerror.*|exception|excepci[oó]n)"))
    require(
        not re.fullmatch("|".join(no_rows), said),
        tr("Cero filas es lo que da un valor que no existe, como S99. ¿`region` es un valor o una columna?"),
    )
    require(
        re.fullmatch("|".join(an_error), said),
        tr('Responde con `"cero filas"` o con `"error"`.'),
    )
    return tr("Da un `ValueError` al planear o leer, no al llamar a `scan()`: `{error}`.", error=error)


EXERCISES = {
    "03.1": Exercise(three_steps, (FACT_ORDERS,)),
    "03.2": Exercise(one_product, (FACT_ORDERS,)),
    "03.3": Exercise(missing_column, (FACT_ORDERS,)),
}
