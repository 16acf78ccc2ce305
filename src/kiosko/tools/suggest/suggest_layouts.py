"""The `suggest_layouts` function: list the candidates, search among them, and report the best."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import pandas as pd
import pyarrow as pa
from pyiceberg.table import Table

from kiosko.i18n import tr
from kiosko.tools.iceberg.finished import all_finished
from kiosko.tools.iceberg.layouts import valid_target, writable
from kiosko.tools.iceberg.specs import layout_name
from kiosko.tools.model import Layout, choose, mean_by_kind
from kiosko.tools.pricing.pruning import Filters, Pricer
from kiosko.tools.pricing.simulation import RealTable, real_table, valid_table_bytes
from kiosko.tools.pricing.source import Loads, baseline_name, from_frame, from_some_files
from kiosko.tools.report import Entry, Report
from kiosko.tools.sql.session import Now, QueriedTable, sql_session
from kiosko.tools.suggest.other_values import with_other_values
from kiosko.tools.suggest.search import search
from kiosko.tools.workload import Queries, read_workload

# The rows that other values are drawn from.
_FEW_ROWS = 20_000


def suggest_layouts(
    data: pa.Table | pd.DataFrame | Table,
    queries: Queries,
    *,
    weights: Mapping[str, float] | None = None,
    loads: Loads | None = None,
    table_bytes: float | None = None,
    target_file_bytes: int | None = None,
    dialect: str = "spark",
    now: Now = None,
    time_zone: str = "UTC",
) -> Report:
    """Search for the layout under which these queries, and others like them, cost least. Nothing is written.

    `table_bytes` is the real table's size on disk, if `data` is a sample of it. The result maps names to layouts, best
    first, and has a `verdict`. The other arguments are those of `compare_layouts`.
    """
    frame = None if isinstance(data, Table) else from_frame(data, None)
    queried = QueriedTable((), frame.schema, []) if frame else QueriedTable.of(data)
    workload = read_workload(queries, weights, queried, sql_session(dialect, now, time_zone))
    target = None if target_file_bytes is None else valid_target(target_file_bytes)
    table_bytes = valid_table_bytes(table_bytes)
    source = frame or from_some_files(data)
    real = real_table(source, workload.columns, settings=source.settings(target), loads=loads, table_bytes=table_bytes)

    own = source.filters(workload)
    typical = source.filters(with_other_values(workload, real.sample.thinned(_FEW_ROWS)))
    today = writable(source.layout, source.schema) if source.table else None
    found = search(real, typical[0], today)
    entries = _entries(real, {layout_name(layout): layout for layout in found.layouts}, today, own, typical)
    remarks = []
    if entries[0].plans.queries is typical[0].queries:
        remarks.append(tr("Los valores de tus consultas no son típicos, así que las cifras son el promedio de otros."))
    if found.not_combined:
        remarks.append(
            tr(
                "Probé cada columna sola, y combiné las que más ahorran. No combiné: {columns}.",
                columns=", ".join(found.not_combined),
            )
        )
    if found.not_tried:
        remarks.append(tr("No sé ordenar ni particionar por: {columns}.", columns=", ".join(found.not_tried)))
    return Report(
        entries=entries,
        workload=workload,
        source=source,
        target_file_bytes=target,
        selectivity=mean_by_kind(typical[0].queries, typical[0].kept(real.sample)),
        remarks=remarks,
    )


def _entries(
    real: RealTable, proposed: dict[str, Layout], today: Layout | None, own: list[Filters], typical: list[Filters]
) -> list[Entry]:
    """Price the proposals and the user's table, best first.

    The choice is made over other values of the queries, so that it does not rest on one example. The figures are for
    the user's own values, as in every other tool, unless those would lead to another choice.
    """
    pricers: dict[str, Pricer] = {baseline_name(): cache(real.as_it_is)} if real.present else {}
    pricers |= {name: _pricer(real, layout, today) for name, layout in proposed.items()}
    over_others = {name: pricer(typical[0]) for name, pricer in pricers.items()}
    best = next(choose(over_others))
    if today and best == baseline_name() and (name := layout_name(today)) not in pricers:
        pricers[name] = _pricer(real, today, today)
        over_others[name] = pricers[name](typical[0])

    over_own = {name: pricer(own[0]) for name, pricer in pricers.items()}
    essential = (None, today, real.sample.settings.layout)
    # A runner-up that wins only for these values is not offered. If the table stays, the verdict must name its rival.
    while (first := next(choose(over_own))) != best != baseline_name() and over_own[first].layout not in essential:
        del over_own[first]
    shown, plans = (own, over_own) if first == best else (typical, over_others)

    entries = []
    for name in choose(plans):
        layout = plans[name].layout
        states = {False: pricers[name]}
        if layout and real.sample.loads is not None:
            states = {True: cache(real.arrange(layout, as_loaded=True).price)} | states
        for as_loaded, pricer in states.items():
            entry = Entry.priced(name, pricer, shown, as_loaded=as_loaded)
            entries.append(replace(entry, columns={"typical_cost": pricer(typical[0]).cost}))
    return entries


def _pricer(real: RealTable, layout: Layout, today: Layout | None) -> Pricer:
    """Price a layout by simulation or, if `migrate` would have nothing to do, by the table's real files.

    Simulated files could be cut otherwise than those, and promise a gain that no rewrite brings.
    """
    present = real.present
    if present and layout == today and present.sizes.sum() == real.bytes:
        settings = replace(real.sample.settings, layout=layout)
        if all_finished(present.files, present.table, settings):
            return lambda filters: replace(present.plan(filters), layout=layout)
    return cache(real.arrange(layout).price)
