"""Give advice on an error in a lesson's cell, but only where its type and its own details establish the cause."""

import re
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyiceberg.expressions import BooleanExpression
from pyiceberg.table.metadata import TableMetadataCommonFields

from kiosko.course.syllabus import companions, edition
from kiosko.errors import KioskoError
from kiosko.i18n import tr
from kiosko.tools.expressions import expression_text
from kiosko.tools.filters.parsing import read_filter
from kiosko.tools.iceberg.column_names import did_you_mean

# The names under which PyIceberg's functions take a row filter.
_FILTERS = ("row_filter", "overwrite_filter", "delete_filter")


def advice_on(error: BaseException, variables: Mapping[str, Any], lesson_is_open: bool) -> str:
    """Return the cause of an error and what to do about it, or "" if neither is known. `variables` are the kernel's."""
    if notes := getattr(error, "__notes__", None):  # Such as what an interrupted `migrate` left.
        return "\n".join(notes)
    if isinstance(error, NameError) and lesson_is_open:
        return did_you_mean(error.name or "", (each for each in variables if not each.startswith("_")))
    if isinstance(error, NameError):
        return tr(
            "El kernel está vacío: acaba de empezar o de reiniciarse. Ejecuta la lección desde «Preparación» "
            "hasta aquí, con Run → Run All Above Selected Cell."
        )
    if "ellipsis" in str(error).lower():
        return tr("Queda un `...` sin cambiar por tu respuesta.")
    frames = [frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__)]
    return _bad_filter(frames) or _from_the_help(error) or _misspelt(error, frames)


def _bad_filter(frames: list[dict[str, Any]]) -> str:
    """If PyIceberg failed on a row filter, return what `explain` would say about that filter."""
    for variables in frames:
        owner = variables.get("self")
        metadata = getattr(owner, "table_metadata", None) or getattr(owner, "metadata", None)
        if not isinstance(metadata, TableMetadataCommonFields):
            continue
        for given in (*(variables.get(name) for name in _FILTERS), getattr(owner, "row_filter", None)):
            if given is not None and (refusal := _refusal(given, metadata)):
                # A scan keeps its filter parsed, and only a filter in text can be repaired.
                as_text = isinstance(given, BooleanExpression) and _refusal(expression_text(given), metadata)
                return as_text or refusal
    return ""


def _refusal(row_filter: Any, metadata: TableMetadataCommonFields) -> str:
    try:
        read_filter(row_filter, metadata.schema(), metadata.partition_specs)
    except KioskoError as refusal:
        return str(refusal)
    return ""


def _misspelt(error: BaseException, frames: list[dict[str, Any]]) -> str:
    """Name the attribute, or the column of an Arrow table, that is nearest to one that does not exist."""
    if isinstance(error, AttributeError) and error.name:
        return did_you_mean(error.name, (each for each in dir(error.obj) if not each.startswith("_")))
    if isinstance(error, KeyError) and (column := re.search(r'Field "(.*)" does not exist', str(error))):
        # Arrow's compiled code does not show which table it was, so look among the columns of all of them.
        tables = (each for variables in frames for each in variables.values() if isinstance(each, pa.Table))
        return did_you_mean(column[1], {name for table in tables for name in table.column_names} - {column[1]})
    return ""


def _from_the_help(error: BaseException) -> str:
    """Return the cause and fix from the help's row that quotes this error with its type, as `ValueError: words`."""
    for quotes, cause, fix in _help_rows():
        for kind, _, words in (quote.partition(": ") for quote in quotes):
            if kind == type(error).__name__ and re.search(".*".join(map(re.escape, words.split("…"))), str(error)):
                return f"{cause}\n{fix}"
    return ""


def _help_rows() -> Iterator[tuple[list[str], str, str]]:
    """Yield the quoted error texts, the cause and the fix from each row of the help's tables of errors."""
    header = tr("| El error dice |")
    for page in (path for path in companions(edition()) if path.suffix == ".md"):
        for table in (block for block in page.read_text("utf-8").split("\n\n") if block.startswith(header)):
            for row in table.splitlines()[2:]:
                quotes, cause, fix = re.sub(r"\[(.*?)\]\(.*?\)|\*\*", r"\1", row).strip("| ").split(" | ")
                yield re.findall("`(.*?)`", quotes), cause, fix
