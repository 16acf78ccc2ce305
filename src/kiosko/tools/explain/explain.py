"""The `explain` function, and its result, which shows itself as text or HTML."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter

import numpy as np
import pandas as pd
from pyiceberg.expressions import AlwaysTrue, BooleanExpression
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.types import PrimitiveType

from kiosko.display.markup import AMBER, BLUE, GREY, Html, Picture, bar, bold, callout, code, concat, div, prose
from kiosko.display.units import abridged, count, size
from kiosko.errors import KioskoError
from kiosko.i18n import joined, later, tr, trn
from kiosko.tools.explain.condition_list import condition_boxes, condition_lines
from kiosko.tools.explain.ranges import draw_ranges
from kiosko.tools.explain.trace import FileVerdict, trace_files
from kiosko.tools.expressions import expression_text
from kiosko.tools.filters.conditions import blind_spot, bounds_asked_for
from kiosko.tools.filters.parsing import RowFilter
from kiosko.tools.filters.planner import Planner, Verdict
from kiosko.tools.iceberg.snapshots import delete_files, reading_metadata
from kiosko.tools.iceberg.specs import FIELD_SEPARATOR, field_label, spec_fields, value_writer
from kiosko.tools.model import Query
from kiosko.tools.pricing.real_files import RealFiles
from kiosko.tools.pricing.source import table_filters
from kiosko.tools.pushdown_reasons import SqlCondition
from kiosko.tools.sql.session import Now, QueriedTable, caveat, sql_session
from kiosko.tools.workload import read_query

# Each verdict has a symbol and a label, so that the reader never has to rely on colour.
_SIGNS: dict[Verdict, str] = {"manifest": "M", "partition": "P", "metrics": "X", "read": "■"}
_OUTCOMES: dict[Verdict, str] = {
    "manifest": later("manifest"),
    "partition": later("partición"),
    "metrics": later("min/max"),
    "read": later("se lee"),
}
_MAX_LINES = 5
_MAX_CARDS = 30
_MAX_SIGNS = 400
_READ = f"border:2px solid rgb({BLUE});background-color:rgba({BLUE},0.28);font-weight:bold"
_SKIPPED = f"border:2px dashed rgba({GREY},0.8)"


@dataclass(frozen=True)
class SpecFilter:
    """One partition spec, and the row filter projected onto its partition values."""

    spec_id: int
    fields: tuple[str, ...]
    # The projected filter as text, or None if the filter cannot rule out any partition of this spec.
    projection: str | None


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation:
    """The result of `explain`. It shows as HTML in a notebook, and as text anywhere else."""

    table: str
    row_filter: str
    files: tuple[FileVerdict, ...]
    specs: tuple[SpecFilter, ...]
    # Warnings about the filter itself.
    notes: tuple[str, ...]
    equality_deletes: bool
    # The conditions of a SQL statement that are about this table. A row filter has none.
    conditions: tuple[SqlCondition, ...] = ()
    # Whose plan this is, if it is a statement's.
    caveat: str = ""
    bounds_asked_for: dict[str, PrimitiveType] = field(compare=False)
    schema: Schema = field(compare=False)
    expression: BooleanExpression = field(compare=False)
    measure: Callable[[], int] = field(compare=False)

    @cached_property
    def read_bytes(self) -> int:
        """Return the bytes that Spark reads of the planned files. Their footers are opened, the first time."""
        return self.measure()

    def to_pandas(self) -> pd.DataFrame:
        """Return one row per live data file."""
        columns = ["file_path", "spec_id", "partition", "rows", "bytes", "verdict", "why", "delete_files"]
        return pd.DataFrame(map(attrgetter(*columns), self.files), columns=columns)

    def ranges(self, column: str) -> Picture:
        """Draw each file's min to max for a column, against the values that the filter asks for."""
        return draw_ranges(self.files, self.schema, self.expression, column)

    def __repr__(self) -> str:
        lines = [f"{self.table}: {self.row_filter}", f"{self._headline()} {self._totals()}", self._funnel()]
        if self.caveat:
            lines[2:2] = condition_lines(self.conditions, self.caveat)
        if len(self.files) <= _MAX_CARDS:
            unpartitioned = tr("sin partición")
            lines += [
                f"  {_outcome(file)}: {file.partition or unpartitioned}, {size(file.bytes)}" for file in self.files
            ]
        notes = [joined(tr("Ojo:"), note) for note in self._warnings()]
        return "\n".join([*lines, *map(_projection, self.specs), *notes])

    def _repr_html_(self) -> str:
        headline = Html('<b style="font-size:1.4em">{}</b>').format(self._headline())
        parts = [
            div(code(self.table), " · ", code(self.row_filter)),
            div(headline, " ", self._totals()),
            *([condition_boxes(self.conditions, self.caveat)] if self.caveat else []),
            *(callout(tr("Ojo:"), note, AMBER) for note in self._warnings()),
        ]
        for spec in self.specs:
            files = [file for file in self.files if file.spec_id == spec.spec_id]
            parts += [div(prose(_projection(spec)), style="margin-top:0.4em"), self._map(files)]
        parts.append(div(self._funnel(), style="margin-top:0.4em"))
        return str(div(concat(parts, "\n"), style="font-size:1.08em;line-height:1.35"))

    def _read(self) -> list[FileVerdict]:
        """Return the files that the scan reads."""
        return [file for file in self.files if file.verdict == "read"]

    def _warnings(self) -> list[str]:
        """Return the warnings about the filter, about min/max that could not be used, and about delete files."""
        notes = list(self.notes)
        read = self._read()
        blind = Counter((str(file.why), file.blamed) for file in read if file.why != "overlap")
        for (why, column), files in sorted(blind.items()):
            affected = trn("{n} archivo se lee a ciegas.", "{n} archivos se leen a ciegas.", files, n=count(files))
            notes.append(joined(affected, *blind_spot(why, column, self.bounds_asked_for)))
        if files := sum(file.delete_files > 0 for file in read):
            notes.append(
                trn(
                    "{n} archivo del plan tiene delete files: las filas que cuento incluyen las borradas.",
                    "{n} archivos del plan tienen delete files: las filas que cuento incluyen las borradas.",
                    files,
                    n=count(files),
                )
            )
        if self.equality_deletes:
            notes.append(tr("PyIceberg no puede hacer este scan: hay delete files por igualdad. Otro motor sí puede."))
        return notes

    def _why_read(self) -> str:
        overlaps = sum(file.why == "overlap" for file in self._read())
        read = len(self._read())
        if not overlaps or self.expression == AlwaysTrue():
            return tr("Por leer: {n}.", n=count(read))
        if overlaps < read:
            return tr("Por leer: {n}; en {some}, su rango admite el filtro.", n=count(read), some=count(overlaps))
        return tr("Por leer: {n}, porque su rango admite el filtro.", n=count(read))

    def _headline(self) -> str:
        if not self.files:
            return tr("La tabla no tiene archivos de datos.")
        read = len(self._read())
        total = len(self.files)
        files = trn("{n} archivo", "{n} archivos", total, n=count(total))
        return trn("Se lee {n} de {files}.", "Se leen {n} de {files}.", read, n=count(read), files=files)

    def _totals(self) -> str:
        read = self._read()
        every = self.files
        rows = sum(f.rows for f in every)
        return trn(
            "En el plan: {planned_size} de {total_size} y {planned_rows} de {n} fila.",
            "En el plan: {planned_size} de {total_size} y {planned_rows} de {n} filas.",
            rows,
            n=count(rows),
            planned_size=size(sum(f.bytes for f in read)),
            total_size=size(sum(f.bytes for f in every)),
            planned_rows=count(sum(f.rows for f in read)),
        )

    def _funnel(self) -> str:
        """Say how many files each stage of planning skips, and how many are left to read."""
        tally = Counter(file.verdict for file in self.files)
        counts: dict[str, str] = {verdict: count(tally[verdict]) for verdict in _SIGNS}
        if _MAX_CARDS < len(self.files) <= _MAX_SIGNS:
            skipped = tr(
                "Descartados: {manifest} por manifest ({manifest_sign}) → {partition} por partición ({partition_sign}) "
                "→ {metrics} por min/max ({metrics_sign}).",
                **counts,
                **{f"{verdict}_sign": sign for verdict, sign in _SIGNS.items()},
            )
            return joined(skipped, _SIGNS["read"], self._why_read())
        skipped = tr(
            "Descartados: {manifest} por manifest → {partition} por partición → {metrics} por min/max.", **counts
        )
        return joined(skipped, self._why_read())

    def _map(self, files: list[FileVerdict]) -> Html:
        """Draw the files of one spec: as cards if the table has few, as symbols if it has more, or else as one bar."""
        if len(self.files) <= _MAX_CARDS:
            return _cards(files, roomy=len(self.files) <= 12)
        if len(self.files) <= _MAX_SIGNS:
            runs = (_run(verdict, len(list(run))) for verdict, run in groupby(file.verdict for file in files))
            return div(concat(runs, " "), style="font-family:monospace;line-height:1.5")
        read = sum(file.verdict == "read" for file in files)
        caption = trn(
            "{read} de {n} archivo por leer",
            "{read} de {n} archivos por leer",
            len(files),
            n=count(len(files)),
            read=count(read),
        )
        return bar(read / len(files)) + div(caption)


def explain(
    table: Table,
    row_filter: RowFilter = "true",
    *,
    snapshot_id: int | str | None = None,
    dialect: str = "spark",
    now: Now = None,
    time_zone: str = "UTC",
) -> Explanation:
    """Show why a scan with this row filter or SQL statement reads or skips each data file. Only metadata is opened.

    `snapshot_id` may also be the name of a branch or a tag.
    A statement is planned as Apache Spark would, or Trino if that is its `dialect`, at the moment `now` in `time_zone`.
    """
    if not isinstance(table, Table):
        raise KioskoError(
            tr(
                "explain espera una tabla de Iceberg y un filtro, como en explain(table, \"store_id == 'S01'\"), "
                "y recibió un {type}.",
                type=type(table).__name__,
            )
        )
    session = sql_session(dialect, now, time_zone)
    query = read_query(row_filter, QueriedTable.of(table), session)
    snapshot_id = _snapshot_named(table, snapshot_id) if isinstance(snapshot_id, str) else snapshot_id
    with reading_metadata():
        planner = Planner(table, query.expression, delete_files(table, snapshot_id), like_spark=query.is_statement)
        files = trace_files(table, planner, snapshot_id)
    return Explanation(
        table=".".join(table.name()),
        row_filter=query.text,
        files=files,
        specs=tuple(_spec_filter(table, spec_id, planner) for spec_id in sorted({file.spec_id for file in files})),
        notes=query.notes,
        equality_deletes=planner.deletes.by_equality,
        schema=table.schema(),
        expression=query.expression,
        conditions=tuple(_with_files(condition, table, files) for condition in query.conditions),
        caveat=caveat(session.dialect) if query.is_statement else "",
        bounds_asked_for=bounds_asked_for(table),
        measure=partial(_read_bytes, table, query, files),
    )


def _read_bytes(table: Table, query: Query, files: tuple[FileVerdict, ...]) -> int:
    planned = RealFiles(table, [file.recorded for file in files if file.verdict == "read"])
    (read,), _, _ = planned.read(table_filters(table, [query]), np.ones((1, len(planned.files)), bool))
    return round(float(read))


def _snapshot_named(table: Table, name: str) -> int:
    if (snapshot := table.snapshot_by_name(name)) is None:
        known = ", ".join(table.refs())
        raise KioskoError(
            tr("La tabla no tiene la rama ni la etiqueta {name}. Las que hay: {known}.", name=repr(name), known=known)
        )
    return snapshot.snapshot_id


def _with_files(condition: SqlCondition, table: Table, files: tuple[FileVerdict, ...]) -> SqlCondition:
    """Count the files that a condition's rewrite would plan, which are among those that are planned now."""
    if condition.mended is None:
        return condition
    admits = Planner(table, condition.mended, like_spark=True).admits
    return replace(condition, files=sum(admits(file.recorded) for file in files if file.verdict == "read"))


def _spec_filter(table: Table, spec_id: int, planner: Planner) -> SpecFilter:
    spec = table.specs()[spec_id]
    projection = planner.tests(spec_id).projection
    writers = {each.name: value_writer(table, each, quoted=True) for each in spec.fields}
    names = {each.name: field_label(table, each) for each in spec.fields}
    text = expression_text(projection, lambda name, value: writers[name](value), names.__getitem__)
    return SpecFilter(spec_id, spec_fields(table, spec), None if projection == AlwaysTrue() else abridged(text))


def _outcome(file: FileVerdict) -> str:
    return ("■ " if file.verdict == "read" else "× ") + tr(_OUTCOMES[file.verdict])


def _projection(spec: SpecFilter) -> str:
    """Describe a spec, and what the filter becomes for its partition values."""
    if not spec.fields:
        return tr("Spec {spec_id}: sin particiones.", spec_id=spec.spec_id)
    fields = ", ".join(spec.fields)
    if not spec.projection:
        return tr("Spec {spec_id}, `{fields}`: este filtro no lo aprovecha.", spec_id=spec.spec_id, fields=fields)
    return tr(
        "Spec {spec_id}, `{fields}`: el filtro se vuelve `{projection}`.",
        spec_id=spec.spec_id,
        fields=fields,
        projection=spec.projection,
    )


def _cards(files: list[FileVerdict], roomy: bool) -> Html:
    """Draw a card for each file, with one line for each value of the first partition field if that makes few lines."""
    lines = [list(line) for _, line in groupby(files, lambda file: file.labels[:1])]
    if len(lines) > _MAX_LINES or len(files[0].labels) < 2:
        return div(concat((_card(file, file.partition, roomy) for file in files), "\n"))

    def draw(line: list[FileVerdict]) -> Html:
        cards = (_card(file, FIELD_SEPARATOR.join(file.labels[1:]), roomy) for file in line)
        return div(concat([bold(line[0].labels[0]), *cards], " "))

    return concat(map(draw, lines), "\n")


def _card(file: FileVerdict, label: str, roomy: bool) -> Html:
    look = _READ if file.verdict == "read" else _SKIPPED
    spacing = "padding:0.3em 0.7em;min-width:12em" if roomy else "padding:0.1em 0.3em;font-size:0.85em;min-width:6.4em"
    label = abridged(label, 40) or tr("archivo")
    counted = trn("{n} fila", "{n} filas", file.rows, n=count(file.rows))
    rows, weight = (f" · {counted}", f" · {size(file.bytes)}") if roomy else ("", "")
    style = f"display:inline-block;vertical-align:middle;margin:0.15em;border-radius:5px;{spacing};{look}"
    return div(label + rows, Html(" <br>"), _outcome(file) + weight, style=style)


def _run(verdict: Verdict, length: int) -> Html:
    """Draw consecutive files that have the same verdict, with one symbol for each."""
    look = f"color:rgb({BLUE})" if verdict == "read" else "opacity:0.6"
    return Html('<span style="{}">{}</span>').format(look, " ".join(_SIGNS[verdict] * length))
