"""Judge the exercises of lesson 06, on evolving a partition spec."""

from dataclasses import replace

import pyarrow as pa
from pyiceberg.catalog import Catalog

from kiosko.course.exercises.figures import expect
from kiosko.course.exercises.judging import Exercise, require, spec_did_not_change
from kiosko.course.exercises.project_brief import between
from kiosko.course.exercises.rows import as_table, expect_orders
from kiosko.course.exercises.truth import AT_SCALE, EVOLVED, plans
from kiosko.i18n import later, tr, trn
from kiosko_fixtures.orders import new_week, small_orders

TABLE = replace(EVOLVED, section=later("Evolucionar el spec"), earlier=AT_SCALE)


def _evolved(answer: object, catalog: Catalog, start: list[str], wanted: str) -> int:
    """Check that the spec went from the fields `start` to the one field `wanted`, and that the week was then appended.

    August's files must not have been rewritten. Return how many files the week has.
    """
    own = as_table("my_table", answer, catalog)
    august = small_orders()
    spec = own.fields
    if spec == start and own.orders == august:
        spec_did_not_change()
    require(spec != start, tr("El spec no cambió. ¿Falta el `with`, que es el que hace el commit?"))
    require(not set(start) & set(spec), tr("El campo viejo sigue en el spec: quítalo con `remove_field`."))
    require(spec == [wanted], tr("El spec debe tener solo `{wanted}`, y tiene `{spec}`.", wanted=wanted, spec=spec))
    expect_orders(
        "my_table",
        own.orders,
        pa.concat_tables([august, new_week()]),
        tr("La tabla debe tener sus pedidos de agosto y, una sola vez, los de `week`."),
        [(august, tr("El spec está bien, pero aún no hay datos escritos con él: falta `append(week)`."))],
    )
    week_files = own.require_october_under_current_spec()
    require(
        start in own.specs and any(file.spec_id != own.table.spec().spec_id for file in own.files),
        tr("Parte de la tabla que te da la celda, y no reescribas agosto: bastan `update_spec` y `append`."),
    )
    return week_files


def add_a_field(answer: object, catalog: Catalog) -> str:
    """Judge 06.1: partition an unpartitioned table by store from now on, and append the new week."""
    files = _evolved(answer, catalog, [], "identity(store_id)")
    return trn(
        "La semana entró en {n} archivo, sin mezclar tiendas.",
        "La semana entró en {n} archivos, sin mezclar tiendas.",
        files,
    )


def replace_a_field(answer: object, catalog: Catalog) -> str:
    """Judge 06.2: replace four customer buckets with eight, and append the new week."""
    files = _evolved(answer, catalog, ["bucket[4](customer_id)"], "bucket[8](customer_id)")
    return trn(
        "La semana entró en {n} archivo. El número de buckets no es para siempre.",
        "La semana entró en {n} archivos. El número de buckets no es para siempre.",
        files,
    )


def across_the_change(answer: object, _: Catalog) -> str:
    """Judge 06.3: predict how many files a scan plans from 28 September to 4 October."""
    periods = [
        ("2026-09-28", "2026-10-01"),
        ("2026-10-01", "2026-10-05"),
        ("2026-09-28", "2026-10-04"),
        ("2026-09-28", "2026-10-05"),
    ]
    old, new, a_day_short, truth = (plan.files for plan in plans(TABLE, *(between(*period) for period in periods)))
    slips = [
        (new, tr("Esos serían solo los de octubre. ¿En qué archivos están los días de septiembre?")),
        (a_day_short, tr("Eso daría sin el último día, que también entra.")),
        (old, tr("Cuenta las tres tiendas, y haz la cuenta para cada uno de los dos specs.")),
        (old * 3 + new, tr("Eso sería un archivo por tienda y día, pero septiembre se escribió sin días.")),
    ]
    expect("files", answer, truth, tr("Cuenta por separado los archivos de cada spec."), slips)
    return tr(
        "{old_files} y {new_files}. Casi todos los bytes se van en septiembre.",
        old_files=trn("{n} archivo viejo", "{n} archivos viejos", old),
        new_files=trn("{n} nuevo", "{n} nuevos", new),
    )


EXERCISES = {
    "06.1": Exercise(add_a_field),
    "06.2": Exercise(replace_a_field),
    "06.3b": Exercise(across_the_change, (TABLE,)),
}
