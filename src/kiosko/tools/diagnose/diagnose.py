"""The `diagnose` function, and its result, which shows itself as text, HTML or plain data."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd
from pyiceberg.table import Table

from kiosko.display.markup import AMBER, GREEN, bold, callout, code, concat, div, prose, small
from kiosko.display.tables import Sheet
from kiosko.display.units import count, listed, size
from kiosko.errors import KioskoError
from kiosko.i18n import joined, tr, trn
from kiosko.tools.diagnose.rules import RULES, Finding, Totals, reading_nearly_all
from kiosko.tools.diagnose.survey import Survey, survey
from kiosko.tools.diagnose.table_map import draw_table
from kiosko.tools.iceberg.snapshots import reading_metadata
from kiosko.tools.sql.session import Now, QueriedTable, sql_session
from kiosko.tools.workload import Queries, Workload, read_workload

_CONDITION_FIELDS = ("sql", "pushed", "why", "reason", "rewrite")
# These come first, in this order: wrong answers, what is free to mend, and what makes min and max useless.
_FIRST = ("wrong_partition", "wrapped_column", "no_bounds")


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """The result of `diagnose`. It shows as HTML in a notebook, and as text anywhere else."""

    table: str
    findings: list[Finding]
    notes: tuple[str, ...]
    _survey: Survey

    def to_pandas(self) -> pd.DataFrame:
        """Return one row per query. With statements, `kind` names the first of those that differ only in values."""
        workload = self._survey.workload
        total = Totals.of(self._survey.files)
        rows = []
        for name, files in self._survey.plans.items():
            rows.append((name, len(files), total.files, Totals.of(files).bytes, total.bytes))
        frame = pd.DataFrame(rows, columns=["query", "files", "total_files", "bytes", "total_bytes"])
        return frame.assign(kind=[query.kind for query in workload.queries]) if workload.has_statements else frame

    def __repr__(self) -> str:
        notes = [joined(tr("Ojo:"), note) for note in self.notes]
        found = [repr(finding) for finding in self.findings] or [_healthy()]
        lines = "\n".join([*found, *notes, *self._footnotes()])
        return f"{self.table}: {self._totals()}\n\n{self._sheet().text()}\n\n{lines}"

    def _repr_html_(self) -> str:
        found = [div(bold(code(finding.why)), " ", prose(finding.sentence())) for finding in self.findings]
        parts = [
            div(code(self.table), " · ", bold(self._totals())),
            self._sheet().html(),
            *(found or [callout("✓", _healthy(), GREEN)]),
            *(callout(tr("Ojo:"), note, AMBER) for note in self.notes),
            *(small(prose(note)) for note in self._footnotes()),
            draw_table(self._survey),
        ]
        return str(div(concat(parts, "\n"), style="line-height:1.35"))

    def as_data(self) -> dict[str, Any]:
        """Return what `kiosko diagnose --json` prints."""
        workload = self._survey.workload
        queries = []
        for kind, repeats in workload.kinds.items():
            conditions = [{name: getattr(each, name) for name in _CONDITION_FIELDS} for each in repeats[0].conditions]
            queries.append({"name": kind, "count": len(repeats), **asdict(self._mean(kind)), "conditions": conditions})
        return {
            "table": self.table,
            **asdict(Totals.of(self._survey.files)),
            "queries": queries,
            "skipped": [{"name": name, "error": error} for name, error in workload.skipped.items()],
            "findings": [asdict(finding) for finding in self.findings],
            "notes": [*self.notes, workload.caveat],
        }

    def _mean(self, kind: str) -> Totals:
        return Totals.of(*(self._survey.plans[query.name] for query in self._survey.workload.kinds[kind]))

    def _sheet(self) -> Sheet:
        rows = []
        for kind in self._survey.workload.kinds:
            plan = self._mean(kind)
            found = dict.fromkeys(finding.why for finding in self.findings if kind in finding.queries)
            rows.append([self._survey.workload.label(kind), count(plan.files), size(plan.bytes), ", ".join(found)])
        return Sheet([tr("consulta"), tr("archivos"), tr("bytes"), tr("hallazgos")], rows, words=(0, 3))

    def _footnotes(self) -> Iterator[str]:
        """List the conditions that do not reach Iceberg and that no finding names. A join's keys go without saying."""
        workload = self._survey.workload
        told = " ".join(finding.problem for finding in self.findings if finding.kind == "wrapped_column")
        for kind, repeats in workload.kinds.items():
            for each in repeats[0].conditions:
                if each.why not in ("pushed", "join") and each.sql not in told:
                    yield joined(tr("«{query}», `{condition}`:", query=kind, condition=each.sql), each.reason)
        if workload.caveat:
            yield workload.caveat

    def _totals(self) -> str:
        partitions = len({file.partition for file in self._survey.files})
        total = str(Totals.of(self._survey.files))
        return trn(
            "{cost}, en {n} partición", "{cost}, en {n} particiones", partitions, n=count(partitions), cost=total
        )


def diagnose(
    table: Table,
    queries: Queries,
    weights: Mapping[str, float] | None = None,
    *,
    dialect: str = "spark",
    now: Now = None,
    time_zone: str = "UTC",
) -> Diagnosis:
    """Report what each query plans, and why it plans more than it needs. Only metadata is opened.

    `queries` maps names to row filters or SQL statements, lists statements, or is the path of a file or folder of them.
    """
    if not isinstance(table, Table):
        raise KioskoError(tr("diagnose espera una tabla de Iceberg, y recibió un {type}.", type=type(table).__name__))
    queried = QueriedTable.of(table)
    workload = read_workload(queries, weights, queried, sql_session(dialect, now, time_zone), for_any_layout=False)
    with reading_metadata():
        surveyed = survey(table, workload)
    findings = [finding for rule in RULES for finding in rule(surveyed)]
    findings.sort(key=lambda finding: _urgency(finding, workload))
    return Diagnosis(".".join(queried.name), findings, (*workload.notes, *_notes(surveyed)), surveyed)


def _urgency(finding: Finding, workload: Workload) -> tuple[int, float]:
    """Return a key that puts first what affects most of the files that the workload plans."""
    group = _FIRST.index(finding.kind) if finding.kind in _FIRST else len(_FIRST)
    return group, -sum(workload.shares[kind] * each.files for kind, each in finding.queries.items())


def _notes(surveyed: Survey) -> Iterator[str]:
    nearly_all = reading_nearly_all(surveyed)
    broad = []
    for kind, repeats in surveyed.workload.kinds.items():
        names = [query.name for query in repeats]
        if surveyed.files and not any(map(surveyed.plans.get, names)):
            yield tr("«{query}» no planea ningún archivo. Revisa sus valores.", query=kind)
        if all(name in nearly_all and not surveyed.mended[name].is_selective for name in names):
            broad.append(kind)
    if broad:
        yield tr(
            "Ningún layout ayuda a {queries}: a juzgar por el min/max, pide casi todas las filas.",
            queries=listed(broad),
        )


def _healthy() -> str:
    return tr("Sin hallazgos: los metadatos no muestran nada que encarezca estas consultas.")
