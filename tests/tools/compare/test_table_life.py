"""What `compare_layouts` reports of loads, sorts and a real table is what real appends and rewrites give."""

import random
from datetime import datetime, timedelta
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyiceberg.table import StaticTable

from kiosko import KioskoError, Layout, by_month, compare_layouts, orders_at_scale
from kiosko.tools.iceberg import memory
from support import AUGUST, AUGUST_4, S01, planned
from tables import data_files, delete_equal, delete_positions, make

ORDERS = orders_at_scale(6000)
MONTH, STORE = ("order_ts", "month"), ("store_id", "identity")
FIELDS = {"n": ["truncate[40]", "bucket[3]"], "s": ["identity", "bucket[2]"], "t": ["day", "month"]}


def real(table, row_filter):
    sizes = [task.file.file_size_in_bytes for task in table.scan(row_filter).plan_files()]
    stored = pytest.approx(sum(sizes), rel=0.02)  # PyIceberg's pages have slightly shorter headers.
    return [len(sizes), len(planned(table)), stored, table.scan(row_filter).to_arrow().num_rows]


def measured(result, layout, **where):
    frame = result.to_pandas().query(" and ".join(f"{k} == {v!r}" for k, v in {"layout": layout, **where}.items()))
    return frame[["files", "total_files", "bytes", "rows"]].values.tolist()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.thorough
def test_both_states_plan_as_real_appends_and_a_real_rewrite_do(catalog, seed):
    draw = random.Random(seed)
    start, size = datetime(2026, 1, 29), 400
    values = {
        "n": [draw.randrange(100) for _ in range(size)],
        "s": [draw.choice(["a", "b", "ñ", None]) for _ in range(size)],
        "t": [start + timedelta(minutes=15 * row + draw.randrange(900)) for row in range(size)],
    }
    rows, loads = pa.table(values), [draw.choice([row // 100] * 9 + [7]) for row in range(size)]
    fields = [(column, draw.choice(FIELDS[column])) for column in draw.sample(list(FIELDS), seed % 3)]
    sort = [(column, draw.choice(["ascending", "descending"])) for column in draw.sample(list(FIELDS), seed % 2)]
    queries = {"n": f"n == {draw.randrange(100)}", "s": "s == 'a' or s is null", "t": "t < '2026-01-31T00:00:00'"}
    result = compare_layouts(rows, {"a": Layout(fields, sort)}, queries, loads=loads)

    def ordered(part):
        return pa.table((part.sort_by(sort) if sort else part).to_pydict())

    parts = [rows.filter(pc.equal(pa.array(loads), load)) for load in sorted(set(loads))]
    table = make(catalog, list(map(ordered, parts)), *fields)
    assert measured(result, "a", state="loaded") == [real(table, each) for each in queries.values()]
    table.overwrite(ordered(pa.concat_tables(parts)))
    assert measured(result, "a", state="compacted") == [real(table, each) for each in queries.values()]


def test_the_layout_that_wins_one_append_can_lose_when_loaded_daily():
    layouts, queries = {"none": [], "fine": [MONTH, STORE]}, {"month": AUGUST, "day": AUGUST_4}
    options = {"weights": {"month": 3, "day": 1}, "loads": ("order_ts", "day")}
    result = compare_layouts(ORDERS.filter(pc.field("order_id") < 2500), layouts, queries, **options)
    frame = result.to_pandas()
    least = frame.loc[frame.groupby("state").weighted_bytes.idxmin()]
    assert dict(zip(least.state, least.layout, strict=True)) == {"loaded": "none", "compacted": "fine"}
    month, day = frame.bytes[:2]
    assert frame.weighted_bytes[0] == pytest.approx((3 * month + day) / 4) and "sin compactar" in repr(result)


def test_an_old_call_has_its_old_columns_and_then_the_new_ones():
    assert " ".join(compare_layouts(ORDERS, {"a": [STORE]}, {"q": S01}).to_pandas()) == (
        "layout query files total_files bytes total_bytes rows same_rows smallest_file largest_file cost rank"
        " read_bytes measured"
    )


def test_a_sort_spares_row_groups_where_the_file_plan_is_the_same(catalog):
    table = make(catalog, [ORDERS], **{"write.parquet.row-group-limit": "500"})
    customer = f"customer_id == '{ORDERS['customer_id'][0]}'"
    result = compare_layouts(table, {"sorted": Layout(sort=["customer_id"])}, {"q": customer})
    assert result.to_pandas()[["files", "row_groups", "total_row_groups"]].values.tolist() == [[1, 12, 12], [1, 1, 12]]
    assert pq.ParquetFile(*planned(table)).num_row_groups == 12


def test_a_table_is_its_own_baseline_and_is_left_alone(catalog, tmp_path):
    table = make(catalog, by_month(ORDERS), STORE)
    delete_positions(table, data_files(table)[0], [0, 1], tmp_path)
    version = table.metadata_location
    result = compare_layouts(table, {"month": [MONTH]}, {"store": S01, "day": AUGUST_4})
    assert measured(result, "tabla actual") == [real(table, S01), real(table, AUGUST_4)]
    assert result.to_pandas().same_rows.all() and len(result.data) == 5998
    assert "Migrar lee y escribe" in result.verdict
    assert table.refresh().metadata_location == version


def test_a_sampled_baseline_is_the_table_without_the_other_files(catalog):
    table = make(catalog, by_month(ORDERS), STORE)
    result = compare_layouts(table, {"none": []}, {"store": S01, "day": AUGUST_4}, sample=AUGUST)
    table.delete(f"not ({AUGUST})")
    assert measured(result, "tabla actual") == [real(table, S01), real(table, AUGUST_4)]
    assert result.to_pandas().same_rows.all()


def test_a_table_too_large_is_refused_before_any_read_unless_sampled(catalog, monkeypatch):
    table = make(catalog, by_month(ORDERS))
    for path in map(Path, planned(table) - planned(table, AUGUST)):  # Only its footer is left to read.
        start = pq.read_metadata(path).row_group(0).column(0).data_page_offset
        path.write_bytes((whole := path.read_bytes())[:start] + bytes(100) + whole[start + 100 :])
    with pytest.raises(OSError):
        table.scan().to_arrow()
    monkeypatch.setattr(memory, "MAX_BYTES", 250_000)
    with pytest.raises(KioskoError, match=r"6000 filas.*250 kB.*`sample`"):
        compare_layouts(table, {"a": []}, {"q": S01})
    assert compare_layouts(table, {"a": []}, {"q": S01}, sample=AUGUST).to_pandas().same_rows.all()


def test_a_table_that_pyiceberg_cannot_read_is_sent_to_diagnose(catalog, tmp_path):
    table = make(catalog, [ORDERS], STORE)
    delete_equal(table, data_files(table)[0], "order_id", [1], tmp_path)
    with pytest.raises(KioskoError, match="equality deletes.*`diagnose`"):
        compare_layouts(table, {"a": []}, {"q": S01})


def test_a_table_with_no_catalog_is_measured(catalog):
    table = StaticTable.from_metadata(make(catalog, [ORDERS]).metadata_location)
    assert "mi_namespace" in compare_layouts(table, {"a": [STORE]}, {"q": S01}).spark_sql("a")


@pytest.mark.thorough
def test_years_of_days_a_nested_field_and_a_number_for_a_name():
    days = [datetime(2020, 1, 1) + timedelta(days=n) for n in range(1100)]
    rows = pa.table({"t": days, "c": [{"pais": "PE" if n % 2 else "MX"} for n in range(1100)]})
    result = compare_layouts(
        rows, {8: [("t", "day")], "pais": [("c.pais", "identity")]}, {"q": "t == '2021-01-01T00:00:00'"}
    )
    assert list(result.to_pandas().total_files)[:2] == [1100, 2]
    assert "days(`t`)" in result.spark_sql(8) and "(`c`.`pais`)" in result.spark_sql("pais")


def test_a_uuid_takes_a_bucket_and_says_so():
    rows = pa.table({"u": pa.array([UUID(int=n).bytes for n in range(9)], pa.uuid())})
    assert compare_layouts(rows, {"a": [("u", "bucket[2]")]}, {"q": "true"}).to_pandas().total_files[0] == 2
    with pytest.raises(KioskoError, match="solo escribe `bucket`"):
        compare_layouts(rows, {"a": [("u", "identity")]}, {"q": "true"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loads": [1, 2]}, "un número de carga por fila: 6000"),
        ({"loads": "order_ts"}, "loads debe ser un par"),
        ({"loads": [None] * 6000}, "sin vacíos"),
        ({"loads": ("fecha", "day")}, "loads: No existe la columna `fecha`"),
        ({"target_file_bytes": "1MB"}, "entero positivo"),
        ({"target_file_bytes": 0}, "entero positivo"),
        ({"sample": S01}, "fíltralo antes"),
        ({"weights": {}}, "un peso para cada consulta"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(KioskoError, match=message):
        compare_layouts(ORDERS, {"a": []}, {"q": S01}, **options)


def test_too_many_files_are_refused_before_any_is_written():
    with pytest.raises(KioskoError, match=r"60\s000 archivos.*50\s000.*menos cargas"):
        compare_layouts(orders_at_scale(60_000), {"a": []}, {"q": S01}, loads=range(60_000))
