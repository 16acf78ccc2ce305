"""Define an exercise, and the ways in which its judge rejects an answer.

A judge takes the answer and the lesson's catalog. It returns praise, or raises NotYet with a hint, or raises StillBlank
if the student has not tried yet. It looks at the answer and its effects, and never at how the cell got them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from pyiceberg.catalog import Catalog

from kiosko.course.exercises.blanks import has_placeholder
from kiosko.course.workspace import cells
from kiosko.errors import KioskoError
from kiosko.i18n import tr

S01 = "store_id == 'S01'"


class LessonData(Protocol):
    """Data that a lesson writes, and that the student reads to answer."""

    @property
    def name(self) -> str: ...

    @property
    def section(self) -> str:
        """Return the heading of the section from which to run the lesson to write this data again."""

    def is_intact(self, catalog: Catalog) -> bool: ...


@dataclass(frozen=True)
class Exercise:
    """An exercise's judge, and the lesson's data that must be intact for a right answer."""

    judge: Callable[[Any, Catalog], str]
    sources: tuple[LessonData, ...] = ()


class NotYet(Exception):
    """The answer is wrong, and the message says where to look."""


class StillBlank(Exception):
    """The student has not touched the exercise."""


def require(condition: object, hint: str) -> None:
    """Raise NotYet with `hint` unless the condition holds."""
    if not condition:
        raise NotYet(hint)


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn a failure to read the student's data into advice to run the lesson again.

    Wrap every such read in this, and nothing else, so that any other failure is reported as a bug in the judge.
    """
    try:
        yield
    except Exception as error:  # A missing or damaged table fails in as many ways as it has files.
        raise KioskoError(
            tr(
                "No pude leer {source} ({error}).\nEjecuta la lección desde las celdas de preparación hasta aquí.",
                source=what,
                error=error,
            )
        ) from error


def cell_is_blank() -> bool:
    """True if the running cell still has a `...`. Also true outside a notebook, where no code shows an attempt."""
    source = cells.running_source()
    return source is None or has_placeholder(source)


def had_no_effect(hint: str) -> NoReturn:
    """Reject an answer that changed nothing: as pending if its cell is blank, and otherwise as wrong, with `hint`."""
    raise StillBlank if cell_is_blank() else NotYet(hint)


def spec_did_not_change() -> NoReturn:
    """Reject a table that is still as the exercise gave it."""
    had_no_effect(
        tr(
            "El spec no cambió. `update_spec()` solo prepara el cambio: necesita un campo que añadir o quitar, "
            "y un `with` o un `.commit()` que lo confirme."
        )
    )
