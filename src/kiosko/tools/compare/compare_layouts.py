"""The `compare_layouts` function: write the rows under each layout, and report what the queries plan."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyiceberg.schema import Schema
from pyiceberg.table import Table

from kiosko.display.progress_bar import progress_bar
from kiosko.errors import KioskoError
from kiosko.i18n import tr
from kiosko.tools.compare.remarks import column_notes, remarks
from kiosko.tools.filters.parsing import RowFilter
from kiosko.tools.iceberg.layouts import LAYOUT_EXAMPLE, layout_for, valid_fields, valid_layout, valid_target
from kiosko.tools.iceberg.local_catalogs import scratch_catalog
from kiosko.tools.iceberg.specs import layout_name
from kiosko.tools.iceberg.write_settings import WriteSettings
from kiosko.tools.model import Fields, Layout, Plans, choose, mean_by_kind
from kiosko.tools.pricing.measuring import Measurement, Trial, about, scanned
from kiosko.tools.pricing.pruning import Filters, Pricer
from kiosko.tools.pricing.real_files import RealFiles
from kiosko.tools.pricing.simulation import RealTable, real_table, valid_table_bytes
from kiosko.tools.pricing.source import Loads, Source, baseline_name, from_frame, from_table, load_numbers
from kiosko.tools.report import Entry, Report, by_kind
from kiosko.tools.sql.session import Now, QueriedTable, sql_session
from kiosko.tools.workload import Queries, Workload, read_workload

# The rows that are simulated: few if only "no partitions" needs them, and more to scale every layout.
_FEW_ROWS = 50_000
_MANY_ROWS = 1_000_000
# By each layout's name, and by whether it was written load by load.
Measured = dict[tuple[str, bool], Measurement]


def compare_layouts(
    data: pa.Table | pd.DataFrame | Table,
    layouts: Mapping[str, Layout | Fields],
    queries: Queries,
    *,
    loads: Loads | None = None,
    target_file_bytes: int | None = None,
    weights: Mapping[str, float] | None = None,
    sample: RowFilter | None = None,
    table_bytes: float | None = None,
    dialect: str = "spark",
    now: Now = None,
    time_zone: str = "UTC",
) -> Report:
    """Write `data` under each layout in a temporary folder, and measure what each query reads.

    `loads`, such as `("order_ts", "day")` or one number per row, says which append each row arrives in. Each layout
    is then measured as loaded and after compaction. `sample` is a row filter that chooses files of an Iceberg table.
    `table_bytes` is the real table's size on disk, at which the cost and the verdict are then estimated.
    `dialect`, `now` and `time_zone` apply to SQL statements, as in `explain`.
    """
    # An Iceberg table's rows are read only after these checks, so that a wrong argument is refused without a wait.
    frame = None if isinstance(data, Table) else from_frame(data, sample)
    queried = QueriedTable((), frame.schema, []) if frame else QueriedTable.of(data)
    checked = _valid_layouts(layouts, queried.schema, None if frame else data)
    workload = read_workload(queries, weights, queried, sql_session(dialect, now, time_zone))
    target = None if target_file_bytes is None else valid_target(target_file_bytes)
    table_bytes = valid_table_bytes(table_bytes)
    source = frame or from_table(data, sample)
    settings = source.settings(target)
    is_scaled = source.is_partial or table_bytes is not None
    unpartitioned = replace(source.layout, partition=[])
    filters = source.filters(workload)

    @cache
    def real() -> RealTable:
        columns = workload.columns
        for layout in (*checked.values(), unpartitioned):
            columns |= {column for column, _ in layout.fields} | {key.column for key in layout.order}
        most_rows = _MANY_ROWS if is_scaled else _FEW_ROWS
        return real_table(source, columns, settings=settings, loads=loads, table_bytes=table_bytes, most_rows=most_rows)

    def entries_of(found: Measured) -> list[Entry]:
        entries = []
        for (name, as_loaded), each in found.items():
            pricer = _at_real_size(real(), each.files.layout, as_loaded) if is_scaled else each.files.plan
            entry = Entry.priced(name, pricer, filters, as_loaded=as_loaded)
            entries.append(replace(entry, at_hand=each.files.plan(filters[0])))
        return entries

    measure = partial(_measure, source=source, workload=workload, filters=filters, settings=settings, loads=loads)
    measured = _measure_table(source, workload) | measure(checked)
    entries = entries_of(measured)
    # No partitions is always among the choices. Unless the user asked for it, it is written only if it has a part in
    # the verdict: as the winner, or to show what rewriting the SQL gains.
    if unpartitioned not in checked.values():
        is_reference = bool(frame and workload.to_rewrite)
        if is_reference or _wins(real().arrange(unpartitioned).price(filters[0]), entries):
            extra = measure({_free_name(unpartitioned, checked): unpartitioned})
            measured |= extra
            entries += entries_of(extra)

    first = next(iter(measured.values()))
    if is_scaled:
        kept = mean_by_kind(workload.rewritten, filters[0].kept(real().sample))
    else:
        kept = {kind: scan.rows / len(source.rows) for kind, scan in first.scans.items()}
    columns = _measured_columns(measured, filters[0], has_weights=weights is not None)
    return Report(
        entries=[replace(each, columns=own) for each, own in zip(entries, columns, strict=True)],
        scaled_to=real().bytes if is_scaled else None,
        workload=workload,
        source=source,
        target_file_bytes=target,
        selectivity=kept,
        remarks=[
            *remarks(measured, workload.rewritten),
            *column_notes(source, checked.values(), workload.columns),
        ],
    )


def _measure_table(source: Source, workload: Workload) -> Measured:
    """Measure the user's own table, if they gave one, or those of its files that `sample` chose."""
    if source.table is None:
        return {}
    files = RealFiles(source.table, [task.file for task in source.tasks])
    return {(baseline_name(), False): scanned(files, source.tasks, workload.examples, lambda: None)}


def _measure(
    layouts: Mapping[str, Layout],
    *,
    source: Source,
    workload: Workload,
    filters: list[Filters],
    settings: WriteSettings,
    loads: Loads | None,
) -> Measured:
    numbers = None if loads is None else load_numbers(loads, source)
    states = [False] if loads is None else [True, False]
    # Every layout is checked against the limits before any is written.
    trials = [
        Trial(name, source, replace(settings, layout=layout), numbers, as_loaded=as_loaded)
        for name, layout in layouts.items()
        for as_loaded in states
    ]
    work = len(trials) * (1 + len(workload.kinds)) * len(source.rows)
    with scratch_catalog() as catalog, progress_bar(tr("Midiendo layouts"), work) as bar:
        found = {(each.name, each.as_loaded): each.measure(catalog, workload.examples, bar.update) for each in trials}
        for each, version in product(found.values(), filters):
            each.files.plan(version)  # While the files exist.
    return found


def _at_real_size(real: RealTable, layout: Layout | None, as_loaded: bool) -> Pricer:
    return real.as_it_is if layout is None else real.arrange(layout, as_loaded=as_loaded).price


def _wins(plans: Plans, entries: list[Entry]) -> bool:
    candidates = [plans, *(entry.plans for entry in entries if not entry.as_loaded)]
    return next(choose(dict(enumerate(candidates)))) == 0


def _free_name(layout: Layout, taken: Mapping[str, Layout]) -> str:
    name = layout_name(layout)
    while name in taken:
        name += "*"
    return name


def _measured_columns(measured: Measured, filters: Filters, *, has_weights: bool) -> list[dict[str, Any]]:
    """Return, for each measurement, the columns of `to_pandas` that are about the rows at hand."""
    first = next(iter(measured.values()))
    has_sort = any(each.files.layout and each.files.layout.order for each in measured.values())
    found = []
    for each in measured.values():
        plans = each.files.plan(filters)
        columns: dict[str, Any] = {
            "rows": [scan.rows for scan in each.scans.values()],
            "same_rows": [scan == first.scans[kind] for kind, scan in each.scans.items()],
            "smallest_file": int(each.files.sizes.min()),
            "largest_file": int(each.files.sizes.max()),
        }
        if has_sort:
            columns["row_groups"] = by_kind(plans, plans.row_groups)
            groups = np.array([len(file.split_offsets or [0]) for file in each.files.files])
            planned = np.array([groups[each.files.planned(query)].sum() for query in plans.queries])
            columns["total_row_groups"] = by_kind(plans, planned)
        if has_weights:
            columns["weighted_bytes"] = plans.bytes @ [query.weight for query in plans.queries]
        found.append(columns)
    return found


def _valid_layouts(layouts: Mapping[str, Layout | Fields], schema: Schema, table: Table | None) -> dict[str, Layout]:
    if not isinstance(layouts, Mapping) or not layouts:
        raise KioskoError(
            tr(
                'layouts debe ser un diccionario con algún layout, como {{"tienda y mes": {example}}}.',
                example=LAYOUT_EXAMPLE,
            )
        )
    checked = {}
    for name, layout in layouts.items():
        if table and name == baseline_name():
            raise KioskoError(tr("«{layout}» es el nombre que doy a tu tabla: elige otro para el layout.", layout=name))
        subject = about(str(name))
        checked[str(name)] = layout_for(table, subject, layout) if table else valid_layout(subject, layout, schema)
        # A spec that the table keeps must also be one that PyIceberg can give a new table.
        valid_fields(subject, checked[str(name)].fields, schema)
    return checked
