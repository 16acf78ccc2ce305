"""Judge the exercises of lesson 05, on measuring pruning."""

from dataclasses import replace

from pyiceberg.catalog import Catalog

from kiosko.course.exercises.answers import parts
from kiosko.course.exercises.figures import expect, expect_bytes
from kiosko.course.exercises.judging import S01, Exercise
from kiosko.course.exercises.project_brief import between
from kiosko.course.exercises.truth import AT_SCALE, LessonTable, matching, plans
from kiosko.course.tables.orders import by_month, orders_at_scale
from kiosko.display.units import size
from kiosko.i18n import later, tr, trn

TABLE = replace(AT_SCALE, section=later("Una tabla con un saco por tienda"))
CONTROL = LessonTable(
    "kiosko.control",
    later("El experimento, con un control"),
    lambda: [([], month) for month in by_month(orders_at_scale())],
)
_S03 = "store_id == 'S03'"


def another_store(answer: object, _: Catalog) -> str:
    """Judge 05.1: count the rows that a scan for S03 returns, and the files that it plans."""
    row_count, file_count = parts(answer, "rows", "files")
    orders = TABLE.orders()
    (store, whole) = plans(TABLE, _S03, "true")
    slips = [
        (len(orders), tr("Ese es el total de la tabla: parece que al scan le falta el `row_filter`.")),
        (len(matching(orders, S01)), tr("Esas son las filas de S01: cambia la tienda en el filtro.")),
    ]
    expect("rows", row_count, len(matching(orders, _S03)), tr("Filtra por S03 y mira `num_rows`."), slips)
    slip = (whole.files, tr("Esos son todos los archivos: ¿falta el filtro, o mediste `control`?"))
    expect("files", file_count, store.files, tr("Cuenta lo que devuelve `plan_files()`."), [slip])
    return trn(
        "S03 también tiene su saco: {planned} de {n} archivo.",
        "S03 también tiene su saco: {planned} de {n} archivos.",
        whole.files,
        planned=store.files,
    )


def store_and_day(answer: object, _: Catalog) -> str:
    """Judge 05.2c: give the bytes that a scan for S03 on 20 August plans, in the table by store and in the control.

    August is the control's middle file, so a filter that lacks either end gives another figure.
    """
    answers = parts(answer, "table_bytes", "control_bytes")
    day = between("2026-08-20", "2026-08-21")
    questions = [f"{_S03} and {each}" for each in (day, *day.split(" and "))]
    planned, *one_end, whole = zip(*(plans(table, *questions, "true") for table in (TABLE, CONTROL)), strict=True)
    for side, name in enumerate(["table_bytes", "control_bytes"]):
        two_months = tr("`{name}` es lo que pesan dos meses. ¿Tiene tu día un principio y un final?", name=name)
        slips = [
            (planned[1 - side].bytes, tr("`{name}` tiene la cifra de la otra tabla.", name=name)),
            (whole[side].bytes, tr("`{name}` es la tabla entera. ¿Le falta una condición al filtro?", name=name)),
            (planned[side].files, tr("`{name}` es el número de archivos. Suma sus `file_size_in_bytes`.", name=name)),
            *((each[side].bytes, two_months) for each in one_end if each[side] != planned[side]),
        ]
        expect_bytes(name, answers[side], planned[side].bytes, tr("Suma los bytes del plan de S03 en ese día."), slips)
    return tr(
        "{table_size} y {control_size}. Cada tabla poda con una mitad distinta del filtro, y ninguna "
        "aprovecha las dos.",
        table_size=size(planned[0].bytes),
        control_size=size(planned[1].bytes),
    )


def across_months(answer: object, _: Catalog) -> str:
    """Judge 05.3: predict how many files the control plans from 30 July to 2 August."""
    period, whole = plans(CONTROL, between("2026-07-30", "2026-08-03"), "true")
    slips = [
        (1, tr("Cada archivo del control guarda un mes. ¿En qué mes cae cada uno de esos días?")),
        (whole.files, tr("Aun sin particiones, el min/max de `order_ts` descarta algún archivo. ¿Cuál?")),
        (4, tr("Eso sería un archivo por día, y el control tiene uno por mes.")),
    ]
    expect("files", answer, period.files, tr("El control tiene un archivo por mes."), slips)
    return tr(
        "Planea {files}: julio y agosto. El mínimo de `order_ts` descarta el archivo de septiembre.",
        files=period.files,
    )


EXERCISES = {
    "05.1": Exercise(another_store, (TABLE,)),
    "05.2c": Exercise(store_and_day, (TABLE, CONTROL)),
    "05.3b": Exercise(across_months, (CONTROL,)),
}
