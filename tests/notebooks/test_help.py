"""Each mistake, really made, ends in words that the help page quotes in the row about it."""

import re

import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from kiosko import KioskoError, build_fact_orders, small_orders
from kiosko.course.syllabus import COURSE
from kiosko.course.workspace.error_advice import advice_on

PAGE = (COURSE / "ayuda" / "problemas.md").read_text("utf-8")
DAY = "table.update_spec().add_field('order_ts', 'day')"
# Each mistake, and some words of the row about it.
ESTABLISHED = {
    """(ds.field("a") == 1) and (ds.field("b") == 2)""": "Dos filtros de PyArrow",
    """ds.field("a") == 1 & ds.field("b") == 2""": "Dos filtros de PyArrow",
    "table.catalog.create_table(table.name(), table.schema())": "ya tiene una tabla",
    "table.catalog.load_table('kiosko.none')": "no tiene una tabla",
    "for _ in 1, 2: table.update_spec().add_identity('store_id').commit()": "El spec ya tiene ese campo",
    "table.update_spec().remove_field('store_id')": "no tiene un campo",
    "table.io.delete(table.current_snapshot().manifest_list); table.scan().count()": "Falta un archivo",
    "table.catalog.destroy_tables(); table.refresh()": "Se borró el catálogo",
    "table.scan().num_rows": "todavía no tiene filas",
    "table.scan().to_pylist()": "todavía no tiene filas",
    "table.append(pa.table({'order_ts': pa.array([1], pa.timestamp('ns', 'UTC'))}))": "nanosegundos",
    "table.append(pa.table({'quantity': ['1']}))": "Un tipo distinto",
    f"{DAY}.add_field('order_ts', 'bucket[2]').commit(); table.append(rows)": "sobre la misma columna",
    f"{DAY}.commit(); table.dynamic_partition_overwrite(rows)": "no es `identity`",
    "table.manage_snapshots().rollback_to_snapshot(1)": "expiró",
    "table.catalog.load_table(table.name()).append(rows); table.overwrite(rows, 'order_id > 0')": "Otro escritor",
}


def error_of(mistake, catalog):
    with pytest.raises(Exception) as error:
        exec(mistake, {"table": build_fact_orders(catalog), "rows": small_orders(), "ds": ds, "pa": pa})
    return error.value


@pytest.mark.parametrize(("mistake", "words"), ESTABLISHED.items())
def test_an_error_that_is_quoted_with_its_type_gets_its_row_as_advice(catalog, mistake, words):
    assert words in advice_on(error_of(mistake, catalog), {}, True)


@pytest.mark.parametrize(
    ("mistake", "row"),
    [
        ("""table.scan(row_filter="store_id == 'S01')""", "Falta una comilla de cierre"),
        ("""table.scan(row_filter="store_id == 'S01")""", "sin su comilla de cierre"),
        ("""table.scan(row_filter="store_id in ['S01', 'S02']")""", "Una lista de Python"),
        ("table.scan(row_filter=store_id == 1)", "Nada creó ese nombre"),
    ],
)
def test_any_other_error_is_found_by_its_text(catalog, mistake, row):
    (line,) = [line for line in PAGE.splitlines() if row in line]
    assert re.search(r"`([^`]+)`", line)[1] in str(error_of(mistake, catalog))


def test_the_pages_call_to_explain_needs_nothing_from_the_lesson_but_a_table(catalog):
    table = build_fact_orders(catalog)
    with pytest.raises(KioskoError, match=r"Prueba con: store_id in \('S01', 'S02'\)"):
        exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], {"table": table})
    assert table.scan("store_id == 's01'").to_arrow().num_rows == 0
