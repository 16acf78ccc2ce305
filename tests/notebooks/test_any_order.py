"""After Run All, any cell shows its stored result. After a skipped or unfinished one, an error or that result."""

import ast
import builtins
import random
import re
import symtable
from itertools import cycle

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from kiosko.course.authoring.record import execute
from kiosko.course.syllabus import EXAM, lessons
from support import ENGLISH, every_lesson, lesson_path, outputs, read, runnable, solved, tagged

SEED = 2026
# Stands for the stop button, pressed just after a cell's nth commit to the catalog.
STOP_BUTTON = """
import sqlalchemy as _sqlalchemy

_commits_left = [0]

@_sqlalchemy.event.listens_for(_sqlalchemy.orm.Session, "after_transaction_end")
def _count(session, transaction):
    if session.info.pop("committed", False):
        _commits_left[0] -= 1
        if _commits_left[0] == 0:
            raise KeyboardInterrupt

_sqlalchemy.event.listen(_sqlalchemy.orm.Session, "after_commit", lambda session: session.info.update(committed=True))
"""


def code_cells(notebook):
    """The set-up cells, and those after them."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    setup = [cell for cell in cells if tagged(cell, "setup")]
    return setup, cells[cells.index(setup[-1]) + 1 :]


def run(path, home, sources, **environment):
    notebook = new_notebook(
        cells=[new_code_cell(source, metadata={"tags": ["raises-exception"]}) for source in sources]
    )
    execute(notebook, path.parent, {"KIOSKO_HOME": str(home), **environment})
    return notebook.cells


def error_of(cell):
    return next((output.ename for output in cell.outputs if output.output_type == "error"), None)


def shown(cell):
    return error_of(cell) or outputs([cell])[0]


def advice(cell):
    return "".join(output.data["text/plain"] for output in cell.outputs if output.output_type == "display_data")


def names(source):
    """The global names that a cell binds, other than by importing, and those that it takes from other cells."""
    bound, taken = set(), set()
    for statement in ast.parse(source).body:
        scopes = [top := symtable.symtable(ast.unparse(statement), "cell", "exec")]
        for scope in scopes:
            scopes += scope.get_children()
        read_here = {
            s.get_name() for scope in scopes for s in scope.get_symbols() if s.is_global() and s.is_referenced()
        }
        bound_here = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_assigned()}
        # A loop or a `with` binds its names before its body reads them.
        taken |= read_here - bound - (set() if isinstance(statement, ast.Assign | ast.AugAssign) else bound_here)
        bound |= bound_here
    return bound, taken - set(dir(builtins))


@every_lesson
def test_a_name_that_one_cell_takes_from_another_is_bound_in_one_cell_only(path):
    """So a skipped cell is a NameError, and neither a later cell nor a solution changes what a name means."""
    notebook = read(path)
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code" and not tagged(cell, "exercise")]
    cells = [
        names(source) for source in [*sources, *(block for blocks in solved(notebook).values() for block in blocks)]
    ]
    shared = {name for _, taken in cells for name in taken}
    rebound = {name for name in shared if sum(name in bound for bound, _ in cells) > 1}
    # Step 1 of these lessons loads again what an earlier cell made, as a reader from outside would.
    assert rebound == {"03": {"catalog"}, "05": {"table"}}.get(path.name[:2], set())


def changes_a_table(cell):
    writers = r"lesson\.(discard|rewind)|\b(build\w*|partitioned|by_store_and)\("
    return re.search(writers, re.sub(r"(?ms)^def .*?(?=^\S|\Z)", "", cell.source)) and not tagged(cell, "exercise")


def with_interruptions(setup, body):
    """Run All, as (source, stored cell, whether it may fail). Each cell that changes a table is first stopped with
    the table empty or half built, and its readers are tried on what it left."""
    cells, commits = [*setup, *body], cycle((2, 3))
    script = [(cell.source, cell, False) for cell in setup] + [(STOP_BUTTON, None, False)]
    for position, cell in enumerate(cells):
        if changes_a_table(cell):
            readers = [later for later in cells[position + 1 :] if not changes_a_table(later)]
            made, table_names = names(cell.source)[0], re.findall(r'"kiosko\.\w+"', cell.source)
            readers = [r for r in readers if made & names(r.source)[1] or any(n in r.source for n in table_names)]
            script += [(f"_commits_left[0] = {next(commits)}", None, False), (cell.source, cell, True)]
            script += [("_commits_left[0] = 0", None, False), *((reader.source, reader, True) for reader in readers)]
        script.append((cell.source, cell, False))
    return script


@pytest.mark.thorough
@pytest.mark.parametrize("path", lessons(ENGLISH), ids=lambda path: path.name[:2])
def test_interrupted_solved_and_shuffled_cells_give_no_other_figure_and_the_set_up_starts_afresh(path, kiosko_home):
    """This runs the English edition, whose code is the Spanish one's, so that one kernel also tries its solutions."""
    notebook, chance = runnable(path), random.Random(SEED)
    setup, body = code_cells(notebook)
    solutions = [blocks[0] for blocks in solved(notebook).values()]
    shuffled = [*chance.sample(body, len(body)), *setup, *body[:4]]
    script = with_interruptions(setup, body) + [(source, None, False) for source in solutions]
    script += [(cell.source, cell, False) for cell in shuffled]
    ran = run(path, kiosko_home, [source for source, _, _ in script], LANG="es_MX.UTF-8", LANGUAGE="es")

    verdicts = [shown(cell) for cell in ran if cell.source in solutions]
    assert len(verdicts) == len(solutions) and [said for said in verdicts if "Correct!" not in said] == []
    failed, finished = [], []
    for cell, (_, stored, may_fail) in zip(ran, script, strict=True):
        if may_fail and error_of(cell):
            failed.append(cell)
        elif stored:
            finished.append((cell, stored))
    assert [(cell.source, shown(cell)) for cell, stored in finished if shown(cell) != shown(stored)] == []
    assert "KeyboardInterrupt" in map(error_of, failed) or path == lessons(ENGLISH)[EXAM]
    unhelped = [c for c in failed if error_of(c) not in ("KeyboardInterrupt", "KioskoError") and not advice(c)]
    assert [(cell.source, error_of(cell)) for cell in unhelped] == []


@pytest.mark.thorough
def test_the_real_stop_button_in_the_middle_of_lesson_7s_daily_table(kiosko_home):
    setup, body = code_cells(read(path := lesson_path(7)))
    building = next(position for position, cell in enumerate(body) if cell.source.startswith("daily ="))
    daily, reader = body[building : building + 2]
    press = """
import _thread, pathlib, threading, time

def press_after_july():
    while not list(pathlib.Path(lesson.warehouse).glob("kiosko/daily/data/*/*2026-08-*")):
        time.sleep(0.01)
    _thread.interrupt_main()

threading.Thread(target=press_after_july, daemon=True).start()
"""
    sources = [cell.source for cell in [*setup, body[0]]] + [press, *[daily.source, reader.source] * 2]
    stopped, refused, _, cured = run(path, kiosko_home, sources)[-4:]
    assert error_of(stopped) == "KeyboardInterrupt" and "Ejecuta esta celda otra vez" in advice(stopped)
    assert error_of(refused) == "NameError" and "`daily` no existe porque no terminó" in advice(refused)
    assert shown(cured) == shown(reader)


@pytest.mark.thorough
def test_a_failed_cell_takes_only_the_table_that_it_started_over(kiosko_home):
    setup, body = code_cells(read(path := lesson_path(0)))
    create = 'catalog.create_table("kiosko.{0}", orders.schema)'
    sources = [
        *(cell.source for cell in [*setup, *body[:2]]),
        f"mine = {create.format('mine')}; total = 1; table.append(orders); 1 / 0",
        f'lesson.discard("kiosko.half"); half = {create.format("half")}; half.append(skipped)',
        f'lesson.discard("kiosko.tried"); tried = {create.format("tried")}; tried.apend(orders); check("00.2", tried)',
        create.format("mine"),
        'print(sorted(n for _, n in catalog.list_tables("kiosko")), "half" in dir(), mine.name(), tried.name(), total)',
    ]
    *_, repeated, left = run(path, kiosko_home, sources)
    assert "lesson.discard" in advice(repeated)
    assert shown(left) == "['fact_orders', 'mine', 'tried'] False ('kiosko', 'mine') ('kiosko', 'tried') 1\n"


@pytest.mark.thorough
def test_lesson_8s_printed_code_runs_for_a_second_layout_as_the_lesson_says(kiosko_home):
    notebook = read(path := lesson_path(8))
    setup, body = code_cells(notebook)
    way_on = re.search(r'`(lesson\.discard\("movilidad.*?)`', "".join(cell.source for cell in notebook.cells))[1]
    paste = "data = mine.data; exec(mine.pyiceberg_code({!r}, 'movilidad.viajes')); len(table.scan().plan_files())"
    own_data = [
        cell.source for cell in body if re.search(r"^(frame|my_layouts|my_queries|mine|layouts) =", cell.source, re.M)
    ]
    steps = [paste.format("mes"), paste.format("estación"), way_on, paste.format("estación")]
    ran = run(path, kiosko_home, [*(cell.source for cell in setup), *own_data, *steps])
    assert [shown(cell) for cell in ran[-4:]] == ["6", "TableAlreadyExistsError", "", "5"]


@pytest.mark.thorough
def test_running_lesson_9_again_cures_a_session_that_sail_closed(kiosko_home):
    setup, body = code_cells(runnable(path := lesson_path(9)))
    lesson = [*setup, *body]
    sources = [cell.source for cell in lesson]
    pause = "import time; time.sleep(12); orders.count()"
    ran = run(path, kiosko_home, [*sources, pause, *sources], SAIL_SPARK__SESSION_TIMEOUT_SECS="8")
    assert "is not running" in ran[len(lesson)].outputs[-1].evalue
    assert list(map(shown, ran[-len(lesson) :])) == list(map(shown, lesson))
