"""Judge the exercises of lesson 07, on reading a table's metadata and on partitioning that goes wrong."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.expressions.parser import parse

from kiosko.course.exercises.answers import parts
from kiosko.course.exercises.figures import expect
from kiosko.course.exercises.judging import Exercise, require, spec_did_not_change
from kiosko.course.exercises.rows import as_table, expect_orders
from kiosko.course.exercises.truth import AT_SCALE, BY_STORE, LessonTable, matching, plans
from kiosko.course.tables.orders import by_month, orders_at_scale
from kiosko.display.units import count
from kiosko.i18n import later, tr, trn
from kiosko.tools.explain.trace import trace_files
from kiosko.tools.filters.planner import Planner, Verdict
from kiosko.tools.model import Fields


def _monthly_loads() -> Iterator[tuple[Fields, pa.Table]]:
    july, *rest = by_month(orders_at_scale())
    yield [*BY_STORE, ("order_ts", "month")], july
    yield from (([], month) for month in rest)


MONTHLY = LessonTable("kiosko.monthly", later("Los registros del cartero"), _monthly_loads)


def smallest_partition(answer: object, _: Catalog) -> str:
    """Judge 07.1: use `table.inspect` to find how many rows the smallest partition has."""
    # In both tables, a partition is one file.
    stores, months = (plans(table, "true")[0].file_rows for table in (AT_SCALE, MONTHLY))
    slips = [
        (max(stores), tr("Esa es la más grande.")),
        (min(months), tr("Esa es la más pequeña de `monthly`. Pregunta a `table`.")),
    ]
    expect("smallest", answer, min(stores), tr("Busca el mínimo de `record_count` en `partitions()`."), slips)
    return trn(
        "{n} fila, y lo supiste sin abrir un solo Parquet.",
        "{n} filas, y lo supiste sin abrir un solo Parquet.",
        min(stores),
        n=count(min(stores)),
    )


def rewrite_coarser(answer: object, catalog: Catalog) -> str:
    """Judge 07.2: change a table's spec from hours to days, and rewrite its rows."""
    own = as_table("hourly", answer, catalog)
    if own.fields == ["hour(order_ts)"] and len(own.table.snapshots()) == 1:
        spec_did_not_change()
    require(
        own.fields == ["day(order_ts)"],
        tr("El spec debe tener solo `day(order_ts)`, y tiene `{spec}`. Cámbialo antes de reescribir.", spec=own.fields),
    )
    require(
        ["hour(order_ts)"] in own.specs,
        tr("Parte de la tabla por hora que te da la celda: el ejercicio es cambiarla cuando ya tiene datos."),
    )
    truth = matching(orders_at_scale(), "order_ts < '2026-07-03T00:00:00+00:00'")
    expect_orders(
        "hourly", own.orders, truth, tr("Usa `overwrite`, no `append`, con el scan entero de esta misma tabla.")
    )
    require(
        all(file.spec_id == own.table.spec().spec_id for file in own.files),
        tr("El spec está bien, pero quedan archivos por hora. Falta reescribirlos, después de cambiar el spec."),
    )
    require(
        len(own.files) == len({file.partition for file in own.files}),
        trn(
            "Quedó {n} archivo, y basta uno por día. Reescribe todas las filas de una vez.",
            "Quedaron {n} archivos, y basta uno por día. Reescribe todas las filas de una vez.",
            len(own.files),
        ),
    )
    return trn("Las mismas filas, ahora en {n} archivo.", "Las mismas filas, ahora en {n} archivos.", len(own.files))


@cache
def _stages() -> Counter[Verdict]:
    """Count the files of the monthly table by their verdict in a scan for S02: read, or the stage that skips them."""
    with MONTHLY.rebuilt() as monthly:
        return Counter(file.verdict for file in trace_files(monthly, Planner(monthly, parse("store_id == 'S02'"))))


def which_stage(answer: object, _: Catalog) -> str:
    """Judge 07.3: predict how many files a scan for S02 skips by manifest, and how many by partition value."""
    by_manifest, by_partition = parts(answer, "by_manifest", "by_partition")
    tally = _stages()
    hint = tr("Un manifest solo se salta entero, y cada uno guarda un mes de las tres tiendas.")
    expect("by_manifest", by_manifest, tally["manifest"], hint)
    slip = (tally["read"], tr("Esos son los que se leen. Pedimos los que se descartan."))
    expect("by_partition", by_partition, tally["partition"], tr("¿Cuántos archivos son de otra tienda?"), [slip])
    return trn(
        "Ningún manifest se salta; dentro de ellos cae {n} archivo por su partición.",
        "Ningún manifest se salta; dentro de ellos caen {n} archivos por su partición.",
        tally["partition"],
    )


EXERCISES = {
    "07.1": Exercise(smallest_partition, (AT_SCALE,)),
    "07.2": Exercise(rewrite_coarser, (AT_SCALE,)),
    "07.3": Exercise(which_stage, (MONTHLY,)),
}
