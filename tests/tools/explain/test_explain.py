"""Why each file is read or skipped, and how that is drawn."""

import re
from datetime import UTC, datetime
from html import unescape
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.expressions import EqualTo, GreaterThan
from pyiceberg.table import StaticTable

from kiosko import KioskoError, build_fact_orders, by_month, explain, orders_at_scale, small_orders
from support import S01, planned
from tables import make


def verdicts(table, row_filter):
    return [(file.partition, file.verdict) for file in explain(table, row_filter).files]


def test_each_stage_gets_the_credit_for_what_it_skips(catalog):
    table = make(catalog, by_month(orders_at_scale(900)), ("order_ts", "month"), ("store_id", "identity"))
    found = dict(verdicts(table, f"{S01} and order_ts >= '2026-08-01T00:00:00+00:00' and order_id > 800"))
    assert found == {
        **{f"2026-07 / {store}": "manifest" for store in ("S01", "S02", "S03")},
        **{f"2026-0{month} / {store}": "partition" for month in (8, 9) for store in ("S02", "S03")},
        "2026-08 / S01": "metrics",
        "2026-09 / S01": "read",
    }


def test_each_spec_shows_what_the_filter_became(catalog):
    table = build_fact_orders(catalog)
    table.update_spec().add_field("order_ts", "month").add_field("store_id", "bucket[3]").commit()
    table.append(small_orders())
    result = explain(table, "order_ts < '2026-09-01T00:00:00+00:00' and (store_id == 'S03' or store_id is null)")
    assert [(spec.spec_id, spec.projection) for spec in result.specs] == [
        (0, None),
        (1, "order_ts_month <= 2026-08 and (store_id_bucket_3 == 2 or store_id_bucket_3 is null)"),
    ]
    frame = result.to_pandas()
    assert frame[["spec_id", "partition", "verdict"]].values.tolist() == [
        [0, "", "read"],
        [1, "2026-08 / 1", "partition"],
        [1, "2026-08 / 2", "read"],
    ]
    assert list(frame.rows) == [40, 30, 10]
    assert list(frame.bytes) == [Path(path).stat().st_size for path in frame.file_path]


def test_an_empty_table_has_no_files_but_all_the_columns(catalog):
    result = explain(catalog.create_table("kiosko.empty", small_orders().schema), S01)
    assert result.to_pandas().empty and {"file_path", "verdict"} <= set(result.to_pandas())
    assert "no tiene archivos" in result._repr_html_()


def test_nulls_are_a_partition_and_deleted_files_are_not_listed(catalog):
    table = make(catalog, [pa.table({"s": ["A", "B", None]})], ("s", "identity"))
    table.delete("s == 'B'")
    assert verdicts(table, "s is null") == [("A", "partition"), ("null", "read")]


def test_text_that_is_blank_or_looks_like_a_null_is_quoted(catalog):
    table = make(catalog, [pa.table({"s": ["", "A", "A ", "null", None]})], ("s", "identity"))
    result = explain(table, "s == ''")
    assert list(result.to_pandas().partition) == ["''", "A", "'A '", "'null'", "null"]
    assert "`s == ''`" in repr(result) and "sin partición" not in repr(result)


def test_a_slash_in_a_value_does_not_split_it_into_two_fields(catalog):
    table = make(catalog, [pa.table({"s": ["a / b", "a / c"], "n": [1, 2]})], ("s", "identity"), ("n", "identity"))
    headings = re.findall("<div><b>(.*?)</b>", unescape(explain(table)._repr_html_()))
    assert headings == ["'a / b'", "'a / c'"]


def test_it_opens_no_data_file_and_needs_no_catalog(catalog):
    table = build_fact_orders(catalog)
    Path(*planned(table)).unlink()
    static = StaticTable.from_metadata(table.metadata_location)
    assert verdicts(static, EqualTo("store_id", "S99") & GreaterThan("quantity", 1)) == [("", "metrics")]


def test_a_dropped_source_column_and_a_nested_one_are_readable(catalog):
    moment = datetime(2026, 8, 4, tzinfo=UTC)
    table = make(catalog, [pa.table({"at": [moment], "shop": [{"id": "S01"}]})], ("at", "day"), ("shop.id", "identity"))
    table.update_spec().remove_field("at_day").commit()
    table.update_schema().delete_column("at").commit()
    assert verdicts(table, "shop.id == 'S01'") == [("2026-08-04 / S01", "read")]


def test_the_users_text_stays_text(catalog):
    table = make(catalog, [pa.table({"<i>": ["<script>x</script>", "a&b"]})], ("<i>", "identity"))
    html = explain(table, "\"<i>\" LIKE '<script>_%'")._repr_html_()
    assert "<script>" not in html and "<i>" not in html and "&lt;script&gt;x" in html and "a&amp;b" in html


def test_many_files_are_summarised(catalog):
    table = make(catalog, [pa.table({"n": range(450)})], ("n", "identity"))
    result = explain(table, "n < 7")
    assert len(result.to_pandas()) == 450
    assert "Se leen 7 de 450 archivos" in result._repr_html_() and len(result._repr_html_() + repr(result)) < 2000


def test_a_scan_or_missing_metadata_gets_a_message(catalog):
    table = build_fact_orders(catalog)
    with pytest.raises(KioskoError, match="recibió un DataScan"):
        explain(table.scan(), S01)
    Path(table.current_snapshot().manifest_list).unlink()
    with pytest.raises(KioskoError, match="celdas de preparación"):
        explain(table, S01)


def test_a_renamed_column_gets_its_new_name_and_a_branch_its_own_plan(catalog):
    table = make(catalog, [pa.table({"qty": [2]})])
    old = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_branch(old, "dev").commit()
    table.append(pa.table({"qty": [2, 3]}), branch="dev")
    table.update_schema().rename_column("qty", "units").commit()
    for query in ("qty == 2", "SELECT * FROM t WHERE qty = 2"):
        with pytest.raises(KioskoError, match="`qty` se llama ahora `units`"):
            explain(table, query, snapshot_id=old)
    assert [len(explain(table, "units == 2", snapshot_id=each).files) for each in (old, "main", "dev")] == [1, 1, 2]
    with pytest.raises(KioskoError, match="la rama ni la etiqueta 'prod'. Las que hay: main, dev"):
        explain(table, snapshot_id="prod")
