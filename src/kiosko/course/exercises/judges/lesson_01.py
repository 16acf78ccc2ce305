"""Judge the exercises of lesson 01, on why to partition."""

from pyiceberg.catalog import Catalog

from kiosko.course.exercises.answers import parts
from kiosko.course.exercises.figures import expect
from kiosko.course.exercises.judging import S01, Exercise
from kiosko.course.exercises.truth import AT_SCALE, LessonTable, matching, plans
from kiosko.course.tables.orders import orders_at_scale
from kiosko.display.units import count
from kiosko.i18n import later, tr, trn

HEAP = LessonTable("kiosko.heap", later("Todo en un montón"), lambda: [([], orders_at_scale())])


def wanted_and_planned(answer: object, _: Catalog) -> str:
    """Judge 01.1: count the rows of S02 in the unpartitioned table, and the rows that a scan for them plans."""
    wanted, planned = parts(answer, "wanted", "planned")
    orders = HEAP.orders()
    s02 = "store_id == 'S02'"
    (heap,) = plans(HEAP, s02)
    true_wanted = len(matching(orders, s02))
    true_planned = sum(heap.file_rows)
    slips = [
        (true_planned, tr("Ese es el total de la tabla: `wanted` son solo las filas de S02.")),
        (len(matching(orders, S01)), tr("Esas son las filas de S01: cambia la tienda en el filtro.")),
    ]
    expect("wanted", wanted, true_wanted, tr("Filtra por S02 y mira `num_rows`."), slips)
    slips = [
        (true_wanted, tr("Eso pasaría en `sacks`. En `heap`, el archivo del plan trae también otras tiendas.")),
        (heap.files, tr("Ese es el número de archivos. Suma las filas de cada uno: `task.file.record_count`.")),
    ]
    expect("planned", planned, true_planned, tr("Suma `task.file.record_count` en todo el plan."), slips)
    wasted = true_planned - true_wanted
    return trn(
        "Se lee {n} fila solo para descartarla.", "Se leen {n} filas solo para descartarlas.", wasted, n=count(wasted)
    )


def percent_pruned(answer: object, _: Catalog) -> str:
    """Judge 01.2: give the percentage of bytes that a scan for S03 prunes in the table partitioned by store."""
    s03, whole = plans(AT_SCALE, "store_id == 'S03'", "true")
    read = 100 * s03.bytes / whole.bytes
    slips = [
        (read, tr("Ese es el porcentaje que se lee. Pedimos el que se poda.")),
        (int(100 - read), tr("Casi: redondea al entero más cercano, o deja los decimales.")),
        (1 - read / 100, tr("Parece una fracción: multiplícala por 100.")),
        (100 - 100 / whole.files, tr("Eso da contando archivos, pero no pesan lo mismo. Usa los bytes.")),
        (100 - 100 * sum(s03.file_rows) / sum(whole.file_rows), tr("Eso da contando filas. Usa los bytes.")),
    ]
    otherwise = tr("Compara los bytes del plan de S03 con los de toda la tabla `sacks`.")
    expect("percent", answer, 100 - read, otherwise, slips, tolerance=0.5)
    praise = tr(
        "Se poda el {percent} %. S03 es la tienda más pequeña, así que es la que más gana.", percent=f"{100 - read:.0f}"
    )
    comma = tr("Ojo: en Python los decimales van con punto; con una coma escribes dos números.")
    return f"{praise} {comma}" if isinstance(answer, tuple) else praise


def either_condition(answer: object, _: Catalog) -> str:
    """Judge 01.3: predict how many files a scan for store S01 or product P002 plans."""
    either, store = plans(AT_SCALE, f"{S01} or product_id == 'P002'", S01)
    slip = (store.files, tr("Eso daría con `and`. Con `or` también valen los P002 de las otras tiendas."))
    expect("files", answer, either.files, tr("Piensa, saco por saco, si puede haber alguna fila que cumpla."), [slip])
    return trn(
        "{n} archivo. Un `or` con una condición que no poda anula el ahorro de la otra.",
        "Los {n}. Un `or` con una condición que no poda anula el ahorro de la otra.",
        either.files,
    )


EXERCISES = {
    "01.1": Exercise(wanted_and_planned, (HEAP,)),
    "01.2": Exercise(percent_pruned, (AT_SCALE,)),
    "01.3": Exercise(either_condition, (AT_SCALE,)),
}
