"""Watch a lesson's cells in Jupyter. When one fails, drop the tables it left half built and say what to do next.

This is also an IPython extension, which the course's server loads into each new kernel. So it imports little at first.
"""

import ast
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any

from kiosko.display.markup import AMBER, Picture, callout
from kiosko.i18n import tr

# The most characters of an error's own message that are shown without `%tb`.
_MAX_MESSAGE = 600


@dataclass
class _Running:
    """What is known about the cell that is running."""

    source: str | None = None
    lesson_is_open: bool = False
    # Maps the name of each table that the cell is rebuilding to a function that drops it from the catalog.
    withdrawals: dict[str, Callable[[], object]] = field(default_factory=dict)
    # The variables that a cell would have set, had it not failed.
    unset: set[str] = field(default_factory=set)


_cell = _Running()


def load_ipython_extension(shell: Any) -> None:
    """Register the callbacks that run around each cell. Doing so again is harmless: IPython keeps one of each."""
    shell.events.register("pre_run_cell", _before)
    shell.events.register("post_run_cell", _after)
    shell.set_custom_exc((Exception, KeyboardInterrupt), _failed)


def lesson_opened() -> None:
    """Start watching the cells, if this is IPython, and note that the kernel is no longer empty."""
    _cell.lesson_is_open = True
    if shell := _shell():
        load_ipython_extension(shell)


def starts_over(table_name: str, withdraw: Callable[[], object]) -> None:
    """Note that the running cell is about to build this table, so that `withdraw` is called if the cell fails."""
    _cell.withdrawals[table_name] = withdraw


def running_source() -> str | None:
    """Return the text of the cell that is running, or None outside a cell."""
    return _cell.source


def _running_cell() -> ast.Module | None:
    """Return the syntax tree of the running cell, or None outside a cell or if its code does not parse."""
    with suppress(SyntaxError):
        return None if _cell.source is None else ast.parse(_shell().transform_cell(_cell.source))
    return None


def _calls(cell: ast.Module, name: str) -> bool:
    """True if a cell calls any function or method with this name."""
    called = (node.func for node in ast.walk(cell) if isinstance(node, ast.Call))
    return any(name in (getattr(function, "id", None), getattr(function, "attr", None)) for function in called)


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def _before(info: Any) -> None:
    _cell.source = info.raw_cell
    _cell.withdrawals = {}


def _after(_: object) -> None:
    _cell.source = None


def _failed(shell: Any, kind: type, error: Any, stack: TracebackType, tb_offset: int | None = None) -> None:
    """Show what to do about an error, and then the error in a few lines. `%tb` still shows all of it."""
    from kiosko.course.workspace.error_advice import advice_on

    cell = _running_cell()
    is_explained = hasattr(error, "_render_traceback_")
    # An exercise's cell keeps its table, so that the student can inspect it. No later cell reads that table.
    advice = _withdraw(cell) if cell and not _calls(cell, "check") else []
    if isinstance(error, NameError) and error.name in _cell.unset:
        advice.insert(0, tr("`{name}` no existe porque no terminó la celda que la crea.", name=error.name))
    elif not is_explained:
        with suppress(Exception):  # A failure to advise must not hide the student's own error.
            advice.insert(0, advice_on(error, shell.user_ns, _cell.lesson_is_open))
    if cell and _cell.lesson_is_open:
        targets = (target for line in cell.body if isinstance(line, ast.Assign) for target in line.targets)
        names = {target.id for target in targets if isinstance(target, ast.Name)}
        _cell.unset |= names - shell.user_ns.keys() - {getattr(error, "name", "")}
    if said := "\n".join(filter(None, advice)):
        _display(Picture(said, callout(tr("Qué hacer:"), said, AMBER)))
    elif isinstance(error, Exception) and not is_explained:
        # Translators: the path of the page, as in files.po.
        link = tr("Busca este error en [problemas frecuentes]({page}).", page=tr("ayuda/problemas.md"))
        _display({"text/markdown": link, "text/plain": link}, raw=True)
    error._render_traceback_ = error._render_traceback_ if is_explained else lambda: _in_brief(shell, error)
    try:
        shell.showtraceback((kind, error, stack), tb_offset=tb_offset)
    finally:
        del error._render_traceback_


def _in_brief(shell: Any, error: BaseException) -> list[str]:
    """Return an error's message, followed by the last lines of the notebook's own code that led to it."""
    message = f"{type(error).__name__}: {error}"[:_MAX_MESSAGE].removesuffix(": ")
    own = [each for each in traceback.extract_tb(error.__traceback__) if shell.compile.format_code_name(each.filename)]
    places = [tr("En la línea {number}: {code}", number=each.lineno, code=each.line) for each in own[-2:]]
    return [message, *places, tr("Para ver el error completo, ejecuta %tb en otra celda.")]


def _display(shown: object, *, raw: bool = False) -> None:
    sys.modules["IPython.display"].display(shown, raw=raw)


def _withdraw(cell: ast.Module) -> list[str]:
    """Drop the tables that the failed cell was rebuilding, delete its variables for them, and return what to say."""
    if not _cell.withdrawals:
        return []
    from pyiceberg.table import Table

    variables = _shell().user_ns
    for name in {node.id for node in ast.walk(cell) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}:
        if isinstance(variables.get(name), Table) and ".".join(variables[name].name()) in _cell.withdrawals:
            del variables[name]
    for withdraw in _cell.withdrawals.values():
        with suppress(Exception):  # The error that stopped the cell may recur here, and is shown next.
            withdraw()
    names = ", ".join(f"`{name}`" for name in _cell.withdrawals)
    return [
        tr(
            "Ejecuta esta celda otra vez, hasta el final. Como no terminó, retiré lo que dejó a medias: {tables}.",
            tables=names,
        )
    ]
