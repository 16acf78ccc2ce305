"""An error shows its cause if that is established, or else a link to the help, and then only a few lines."""

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from kiosko.course.authoring.record import execute
from kiosko.course.syllabus import edition
from kiosko.course.workspace.error_advice import advice_on
from kiosko.i18n import speaking, tr
from support import lesson_path, read, tagged

# Each of these has several possible causes, so it gets no advice.
UNESTABLISHED = [
    """table.scan(row_filter="store_id == "S01"")""",
    """table.scan(row_filter="true" limit=3)""",
    "table.scan())",
    "where = SELECT * FROM orders",
    "table.scan(row_filter=quantity > 1)",
    "open('missing.csv')",
    "raise ValueError('that file already exists')",
]
MISTAKES = {
    """table.scan(row_filter="store_id == S01")""": "Prueba con: store_id == 'S01'",
    """table.scan(row_filter="store == 'S01'").to_arrow()""": "Prueba con: store_id == 'S01'",
    """table.scan("order_ts >= '2026-08-04'").plan_files()""": "order_ts >= '2026-08-04T00:00:00+00:00'",
    """table.scan("store_id in ['S01', 'S02']").count()""": "store_id in ('S01', 'S02')",
    """table.delete("quantty > 1")""": "Prueba con: quantity > 1",
    """table.overwrite(table.scan().to_arrow(), overwrite_filter="store_id = S01")""": "store_id = 'S01'",
    **dict.fromkeys(UNESTABLISHED, "Busca este error en [problemas frecuentes](ayuda/problemas.md)."),
    "error = KeyboardInterrupt(); error.add_note('La tabla no cambió.'); raise error": "La tabla no cambió.",
    "table.scan(row_filter=...).to_arrow()": "Queda un `...`",
    "tabel.scan()": "¿Querías decir `table`?",
    "table.scan().plan_file()": "¿Querías decir `plan_files`?",
    "rows = table.scan().to_arrow(); rows['revenu']": "¿Querías decir `revenue`?",
    "table.scan().to_pylist()": "scan.to_arrow().to_pylist()",
    "catalog.load_table('kiosko.none')": "no tiene una tabla con ese nombre",
}


@pytest.mark.thorough
def test_each_mistake_gets_its_fix_and_a_short_error_and_the_whole_stack_stays_at_hand(kiosko_home):
    path = lesson_path(3)
    setup = [cell.source for cell in read(path).cells if tagged(cell, "setup")]
    sources = [*setup, "table = catalog.load_table('kiosko.fact_orders')", *MISTAKES, "%tb"]
    notebook = new_notebook(cells=[new_code_cell(s, metadata={"tags": ["raises-exception"]}) for s in sources])
    execute(notebook, path.parent, {"KIOSKO_HOME": str(kiosko_home)})
    *failed, whole = notebook.cells[-len(MISTAKES) - 1 :]
    for cell in failed:
        advice, error = cell.outputs
        assert MISTAKES[cell.source] in advice.data["text/plain"], cell.source
        shown = "\n".join(error.traceback)
        assert shown.count("\n") < 8 and ("scan(" in shown or "Syntax" in shown or cell.source in shown), shown
    assert "pyiceberg/catalog" in "".join(whole.outputs[0].traceback).replace("\\", "/")


def test_the_help_is_quoted_in_the_lessons_language_and_an_unknown_error_gets_no_guess():
    with speaking("en"):
        assert advice_on(ValueError("Duplicate partition field for x"), {}, True).startswith("The spec already")
        assert (edition() / tr("ayuda/problemas.md")).is_file()
    assert advice_on(ZeroDivisionError("division by zero"), {}, True) == ""
