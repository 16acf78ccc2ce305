"""The search finds what an exhaustive one would, for other values too, and its result goes into the other tools."""

import re
import tempfile
from datetime import date, timedelta
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from kiosko import Layout, compare_layouts, migrate, orders_at_scale, project_brief, suggest_layouts
from kiosko.tools.expressions import predicates
from kiosko.tools.iceberg.write_settings import WriteSettings
from kiosko.tools.pricing import source
from kiosko.tools.pricing.sample import Sample
from kiosko.tools.sql.session import QueriedTable, sql_session
from kiosko.tools.suggest.other_values import with_other_values
from kiosko.tools.workload import read_workload
from kiosko_fixtures.flights import flights
from simulating import simulated
from support import AUGUST_4, FLIGHT_QUERIES, S01
from tables import make

ORDERS, BRIEF = orders_at_scale(30_000), project_brief(1)


def first(suggestions):
    return next(iter(suggestions.values()))


def test_the_winner_changes_with_the_size_and_nothing_is_written(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "writing here would fail"))
    small = suggest_layouts(ORDERS, BRIEF.queries, weights=BRIEF.weights)
    assert dict(small) == {"sin particiones": Layout([], [], [])} and small.verdict.startswith("No particiones.")
    large = suggest_layouts(ORDERS, BRIEF.queries, weights=BRIEF.weights, table_bytes=100e9)
    assert first(large).partition and large.verdict.startswith(f"Elige «{next(iter(large))}».")
    columns = [frozenset(column for column, _ in layout.partition) for layout in large.values()]
    assert len(set(columns)) == len(columns) > 2
    frame = large.to_pandas()
    assert (frame.total_bytes / frame.total_files > 2**25 * 0.8).all() and not frame.measured.any()


def test_a_table_gives_its_own_size_and_the_result_goes_into_the_other_tools(catalog):
    table, options = make(catalog, [ORDERS], ("order_id", "bucket[8]")), {"target_file_bytes": 160_000}
    found = suggest_layouts(table, BRIEF.queries, **options)
    measured = compare_layouts(table, found, BRIEF.queries, **options).to_pandas().set_index(["layout", "query"])
    simulated = found.to_pandas().set_index(["layout", "query"]).loc[measured.index]
    assert simulated[["files", "total_files"]].equals(measured[["files", "total_files"]])
    assert np.allclose(simulated.cost, measured.cost, rtol=0.01)
    assert list(simulated.measured) == [name == "tabla actual" for name, _ in simulated.index]
    assert migrate(table, first(found), **options).files_after == simulated.total_files[next(iter(found))].iloc[0]


def test_with_loads_it_says_what_each_costs_before_compaction():
    options = {"loads": ("order_ts", "day"), "target_file_bytes": 400_000}
    found = suggest_layouts(ORDERS, {"s": S01}, **options)
    keys = ["layout", "state", "query"]
    measured = compare_layouts(ORDERS, found, {"s": S01}, **options).to_pandas().set_index(keys)
    assert found.to_pandas().set_index(keys).loc[measured.index].files.equals(measured.files)
    assert "sin compactar" in repr(found) and "sin compactar" in found._repr_html_()


def test_a_table_too_large_to_read_gets_the_same_answer_from_some_of_its_files(catalog, monkeypatch):
    days = [ORDERS.slice(start, 1000) for start in range(0, len(ORDERS), 1000)]
    weights = dict(zip(BRIEF.queries, (1, 1, 8), strict=True))
    table, options = make(catalog, days), {"weights": weights, "target_file_bytes": 80_000}
    whole = suggest_layouts(table, BRIEF.queries, **options)
    monkeypatch.setattr(source, "_READ_WHOLE", 0)
    monkeypatch.setattr(source, "_STREAMED_BYTES", 0)
    partly = suggest_layouts(table, BRIEF.queries, **options)
    assert "leí 8 de sus 30 archivos" in repr(partly)
    real = compare_layouts(table, {"a": first(whole), "b": first(partly)}, BRIEF.queries, **options).to_pandas()
    cost = real.groupby("layout").cost.first()
    assert cost["b"] <= 1.25 * cost["a"] < cost["tabla actual"]
    assert partly.to_pandas().cost[0] == pytest.approx(cost["b"], rel=0.25)


def others(rows, row_filter):
    """Return the values of each query that stands for this one."""
    schema = source.from_frame(rows, None).schema
    workload = read_workload({"q": row_filter}, None, QueriedTable((), schema, []), sql_session("spark", None, "UTC"))
    queries = with_other_values(workload, Sample(rows=rows, settings=WriteSettings(schema, {}))).queries
    assert sum(query.weight for query in queries) == pytest.approx(1)
    return {tuple(each.bind(schema).literal.value for each in predicates(query.expression)) for query in queries}


def test_other_values_keep_what_makes_the_kind():
    def days(*dates):
        return tuple((date(*each) - date(1970, 1, 1)).days for each in dates)

    rows = pa.table(
        {
            "d": [date(2026, 1, 1) + timedelta(n // 30) for n in range(2700)],
            "state": ["failed" if n % 100 == 0 else "ok" for n in range(2700)],
            "n": range(2700),
        }
    )
    months = {days((2026, month, 1), (2026, month + 1, 1)) for month in (1, 2, 3)}
    assert others(rows, "d >= '2026-02-01' and d < '2026-03-01'") == months
    weeks = others(rows, "d >= '2026-02-02' and d <= '2026-02-08'")
    assert len(weeks) > 10 and {last - start for start, last in weeks} == {6}
    assert {high - low for low, high in others(rows, "n >= 100 and n < 150")} == {50} and len(
        others(rows, "n == 5")
    ) > 20
    assert others(rows, "state == 'failed'") == {("failed",)} and others(rows, "n > 2600") == {(2600,)}


@pytest.mark.parametrize("outliers", ["n < 5 or n > 900", "n >= 500 and n <= 1000", "not (n >= 5 and n <= 900)"])
def test_a_filter_for_rare_values_is_not_moved_onto_the_common_ones(outliers):
    values = [*range(0, 1000, 10), *[100, 101, 102] * 3000]
    rows = pa.table({"n": np.random.default_rng(0).permutation(values), "pad": range(len(values))})
    found = suggest_layouts(rows, {"q": outliers}, table_bytes=8e9)
    frame = found.to_pandas()
    assert frame.typical_cost[0] < 2 * frame.cost[0] < frame.cost.max() and "Ningún layout" not in repr(found)


def period(column, start, end):
    return f"{column} >= '{start}T00:00:00+00:00' and {column} < '{end}T00:00:00+00:00'"


def other_queries(rows, time, place, key):
    """Return the three kinds of query for eight rows, with no help from the package."""
    queries = {}
    for number, row in enumerate(
        rows.drop_null().take(np.random.default_rng(5).integers(200_000, size=8) * len(rows) // 210_000).to_pylist()
    ):
        day = row[time].date()
        month = day.replace(day=1)
        queries[0, number] = period(time, day, day + timedelta(1))
        queries[1, number] = (
            f"{place} == '{row[place]}' and {period(time, month, (month + timedelta(32)).replace(day=1))}"
        )
        queries[2, number] = f"{key} == '{row[key]}'"
    return queries


@pytest.mark.thorough
@pytest.mark.parametrize("table_bytes", [10e9, 100e9])
@pytest.mark.parametrize("data", ["orders", "flights"])
def test_on_other_values_the_first_choice_is_close_to_that_of_an_exhaustive_search(data, table_bytes):
    rows, queries, (time, place, key) = {
        "orders": (orders_at_scale(200_000), BRIEF.queries, ("order_ts", "store_id", "customer_id")),
        "flights": (flights(), FLIGHT_QUERIES, ("departure", "origin", "tailnum")),
    }[data]
    weights = (0.5, 0.2, 0.3)
    found = suggest_layouts(rows, queries, weights=dict(zip(queries, weights, strict=True)), table_bytes=table_bytes)
    fields = [
        [(time, "month"), (time, "day"), None],
        [(place, "identity"), None],
        [*((key, f"bucket[{n}]") for n in (4, 8, 16, 32, 64, 128)), None],
    ]
    specs = [spec for each in product(*fields) if len(spec := list(filter(None, each))) <= 2]
    specs = [spec for spec in specs if (time, "day") not in spec or "bucket" not in spec[-1][1] or table_bytes > 10e9]
    sorts = [[time], [key, time], [place, time], [place, key]]
    layouts = {f"{spec} {sort}": Layout(spec, sort) for spec in specs for sort in sorts} | {"ours": first(found)}
    others = other_queries(rows, time, place, key)
    prices = simulated(rows, layouts, {str(name): each for name, each in others.items()}, None, table_bytes)
    shares = np.array([weights[kind] for kind, _ in others])
    costs = {
        name: (price.read + price.files * 2**22) @ shares
        for name, price in prices.items()
        if price.total_bytes / price.total_files >= 2**25 or name == "ours"
    }
    assert costs["ours"] <= 1.15 * min(costs.values()), (first(found), min(costs, key=costs.get))


def test_a_table_whose_rows_arrived_in_order_stays_and_a_layout_declares_the_order_that_it_needs(catalog):
    options = {"queries": {"d": AUGUST_4}, "table_bytes": 100e9}
    assert suggest_layouts(make(catalog, [ORDERS]), **options).verdict.startswith("Quédate")
    shuffled = ORDERS.take(np.random.default_rng(0).permutation(len(ORDERS)))
    best = first(suggest_layouts(shuffled, **options))
    assert best.sort == ["order_ts"] or best.partition[0] == ("order_ts", "day")
    # Within a store, these rows would stay in order of time by themselves under `migrate`, but not under Spark.
    found = suggest_layouts(ORDERS, {"store": S01, "day": f"{S01} and {AUGUST_4}"}, table_bytes=4e9)
    assert "order_ts" in first(found).sort


def tickets(rows=40_000):
    draw = np.random.default_rng(0)
    keys = draw.integers(2**62, size=rows)
    pad = [draw.bytes(300) for _ in range(rows)]
    return pa.table({"n": range(rows), "ticket": keys, "other": keys[::-1], "pad": pad})


def test_a_key_that_no_order_can_help_gets_a_bloom_filter_which_is_of_no_use_if_it_is_too_full():
    rows = tickets()
    queries = {name: f"{name} == {rows[name][7]}" for name in ("ticket", "other")} | {"n": "n >= 100 and n < 200"}
    found = suggest_layouts(rows, queries, table_bytes=50e9)
    assert first(found).bloom == ["other", "ticket"] and "con Bloom en other, ticket" in found.verdict
    assert "bloom-filter-enabled.column.ticket" in found.spark_sql(next(iter(found)))
    frame = found.to_pandas().groupby("layout", sort=False).first()
    assert frame.cost.iloc[0] < frame.cost["sin particiones"] / 10
    assert frame.total_bytes.iloc[0] > 1.005 * frame.total_bytes["sin particiones"]
    # A row group of narrow rows has more keys than a filter of 1 MiB can tell apart.
    narrow = simulated(rows.drop_columns("pad"), {"a": Layout(bloom=["ticket"])}, queries, None, 50e9)["a"]
    assert narrow.costs["ticket"] > 0.8 * narrow.costs["other"]


def test_two_keys_at_once_get_a_second_sort_column():
    draw = np.random.default_rng(0)
    rows = pa.table({"a": draw.integers(8, size=50_000) / 2, "b": draw.random(50_000), "pad": draw.random(50_000)})
    found = suggest_layouts(
        rows,
        {"a": "a == 1.5", "both": "a == 1.5 and b >= 0.5 and b < 0.51"},
        weights={"a": 1, "both": 9},
        table_bytes=50e9,
    )
    assert first(found) == Layout([], ["a", "b"], [])


def test_every_filtered_column_is_tried_and_those_left_out_of_the_combinations_are_named():
    draw = np.random.default_rng(0)
    rows = pa.table({f"c{n}": draw.random(5000) for n in range(9)})
    # The lightest query is the only one that a layout can help.
    queries = {name: f"{name} > 0.001" for name in rows.column_names} | {"c8": "c8 > 0.99"}
    found = suggest_layouts(rows, queries, weights=dict.fromkeys(queries, 1) | {"c8": 0.9}, table_bytes=20e9)
    assert first(found).sort == ["c8"]
    assert len(re.search(r"No combiné: (.*)\.", repr(found))[1].split(", ")) == 3
    nested = pa.table({"s": pa.StructArray.from_arrays([draw.random(5000)], ["x"])})
    assert "No sé ordenar ni particionar por: s.x." in repr(suggest_layouts(nested, {"q": "s.x > 0.99"}))


@pytest.mark.parametrize("table_bytes", [None, 500e6])
def test_a_table_is_priced_by_the_bloom_filters_that_its_files_have_and_not_those_that_it_declares(
    catalog, table_bytes
):
    rows = tickets(10_000)
    sizes = {"row-group-size-bytes": "100000", "dict-size-bytes": "64", "page-row-limit": "50"}
    properties = {f"write.parquet.{key}": value for key, value in sizes.items()} | {"read.split.open-file-cost": "0"}
    properties["write.parquet.bloom-filter-enabled.column.ticket"] = "true"
    table = make(catalog, [rows])
    table.transaction().set_properties(properties).commit_transaction()
    queries = {"q": f"ticket == {rows['ticket'][7]}"}
    before = suggest_layouts(table, queries, table_bytes=table_bytes).to_pandas().set_index("layout").cost
    migrate(table)
    after = suggest_layouts(table, queries, table_bytes=table_bytes).to_pandas().set_index("layout").cost
    assert after["tabla actual"] < before["tabla actual"] / 5
