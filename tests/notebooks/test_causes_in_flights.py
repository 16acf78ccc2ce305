"""Where lesson 15 says why something happens, the cause is changed here and the effect follows it."""

import numpy as np
import pyarrow.compute as pc
import pytest

from kiosko import Layout, append_loads, build_flights_table, compare_layouts
from kiosko.course.exercises.judges.lesson_15 import QUERIES
from kiosko.course.tables.flights import TARGET_BYTES
from kiosko_fixtures.flights import FILE, flights
from simulating import simulated
from support import FLIGHT_QUERIES, planned, thinned
from tables import make

BUCKETS = [("tailnum", "bucket[32]")]
JANUARY = "departure < '2013-02-01T00:00:00+00:00'"


def test_the_data_is_whole_and_small_and_four_columns_tell_its_flights_apart():
    rows = flights()
    assert len(rows) == len(rows.group_by(["departure", "carrier", "flight", "origin"]).aggregate([])) == 336_776
    assert FILE.stat().st_size <= 3_000_000
    local = rows["departure"].to_pandas().dt.tz_convert("America/New_York")
    assert local.dt.year.unique().tolist() == [2013] and local.dt.date.is_monotonic_increasing


def test_an_aircraft_is_planned_in_many_files_because_the_rows_are_not_in_its_order(catalog):
    rows, plane = thinned(flights(), 10), "tailnum == 'N516JB'"
    cut = {"write.target-file-size-bytes": "200000"}
    by_date, by_plane = (
        make(catalog, [part], name=n, **cut) for n, part in (("a", rows), ("b", rows.sort_by("tailnum")))
    )
    assert planned(by_date, plane) == planned(by_date) and len(planned(by_plane, plane)) == 1 < len(planned(by_plane))


def test_the_sort_pays_only_if_the_rows_come_by_airline_and_each_bucket_has_several_files():
    def day(rows, table_bytes):
        prices = simulated(
            rows,
            {"as read": BUCKETS, "sorted": Layout(BUCKETS, ["departure"])},
            FLIGHT_QUERIES,
            TARGET_BYTES,
            table_bytes,
        )
        return prices["as read"].files[0] / prices["sorted"].files[0]

    by_airline = flights().sort_by("carrier")
    assert day(by_airline, 100e9) > 4 and day(flights(), 100e9) < 1.3 and day(by_airline, 100e6) == 1


def test_months_save_nothing_because_of_the_aircraft_and_a_day_pays_for_every_bucket():
    layouts = {"none": [], "month": [("departure", "month")], "8": [("tailnum", "bucket[8]")], "32": BUCKETS}
    prices = simulated(flights(), layouts, FLIGHT_QUERIES, TARGET_BYTES, 100e9)
    assert prices["month"].bytes[2] > 95e9 and prices["none"].bytes[0] < 1e9
    assert prices["none"].files[0] < 9 <= prices["8"].files[0] < 33 <= prices["32"].files[0]


def test_an_aircraft_reads_a_part_of_its_plan_only_because_the_rows_come_by_airline():
    def share(rows):
        price = simulated(rows, {"none": []}, {"plane": "tailnum == 'N516JB'"}, TARGET_BYTES, 100e9)["none"]
        return price.read[0] / price.bytes[0]

    assert share(flights().sort_by("carrier")) < 0.25 and share(flights()) > 0.8


def test_january_multiplies_no_files_if_the_table_was_loaded_by_month(catalog):
    rows = thinned(flights(), 100)
    months = pc.month(rows["departure"]).to_numpy() + 12 * (pc.year(rows["departure"]).to_numpy() - 2013)
    files = []
    for name, loads in {"halves": (months > 6).astype(np.int64), "months": months}.items():
        table = catalog.create_table(f"kiosko.{name}", rows.schema)
        append_loads(table, rows, loads)
        table.update_spec().add_field("tailnum", "bucket[8]").commit()
        table.overwrite(table.scan(JANUARY).to_arrow(), overwrite_filter=JANUARY)
        files.append(
            sum(task.file.spec_id == 1 for task in table.scan("departure >= '2013-02-01T00:00:00+00:00'").plan_files())
        )
    assert files == [9, 0]


@pytest.mark.thorough
def test_the_choice_of_the_search_costs_a_third_less_than_the_solution_to_exercise_3(catalog):
    queries = {name: f"SELECT * FROM flights WHERE {where}" for name, (where, _) in QUERIES.items()}
    weights = {name: times for name, (_, times) in QUERIES.items()}
    layouts = {
        "solution": [("departure", "month"), ("tailnum", "bucket[8]")],
        "search": Layout([("origin", "identity"), ("tailnum", "bucket[16]")], ["departure"]),
    }
    options = {"weights": weights, "table_bytes": 100e9, "time_zone": "America/New_York"}
    frame = compare_layouts(build_flights_table(catalog), layouts, queries, **options).to_pandas()
    cost = frame.groupby("layout").cost.first()
    assert 0.62 < cost["search"] / cost["solution"] < 0.7
