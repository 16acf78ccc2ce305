"""`explain` on a file that is read: the cause, its delete files, an earlier snapshot, and its range."""

import re
from decimal import Decimal
from functools import reduce
from html import unescape

import pyarrow as pa
import pytest
from pyiceberg.expressions import EqualTo, In, Or

from kiosko import KioskoError, explain
from support import planned
from tables import data_files, delete_equal, delete_positions, make

URL = "https://example.org/a/"


def four(catalog, **properties):
    """Four files, each with a range of its own in every column but `mixed`."""
    parts = [range(start, start + 300) for start in (0, 1000, 2000, 3000)]
    columns = {"id": int, "url": lambda n: f"{URL}{n:04}", "c": lambda n: {"id": n}, "mixed": lambda n: n % 1000}
    tables = [pa.table({name: list(map(value, part)) for name, value in columns.items()}) for part in parts]
    return make(catalog, tables, name=f"t{len(catalog.list_tables('kiosko'))}", **properties)


def whys(table, row_filter):
    frame = explain(table, row_filter).to_pandas()
    assert set(frame.file_path[frame.verdict == "read"]) == planned(table, row_filter)
    return list(frame.why.fillna("-"))


@pytest.mark.parametrize(
    ("row_filter", "expected", "said"),
    [
        ("mixed == 7", ["overlap"] * 4, "su rango admite el filtro"),
        (In("id", range(200)), ["overlap", "-", "-", "-"], "Se lee 1 de 4"),
        (In("id", range(201)), ["overlap", *["long_in"] * 3], "más de 200 valores"),
        (f"url == '{URL}0007'", ["truncated_bounds"] * 4, "`url` está recortado"),
        ("c.id == 7", ["no_bounds"] * 4, "campo anidado"),
        ("mixed == 7 and c.id == 7", ["no_bounds"] * 4, "`c.id`"),
        ("id == 7 or c.id == 7", ["overlap", *["no_bounds"] * 3], "3 archivos se leen a ciegas"),
        ("not (id >= 300)", ["overlap", "-", "-", "-"], "Se lee 1 de 4"),
    ],
)
def test_each_cause_of_a_read_is_named(catalog, row_filter, expected, said):
    table = four(catalog)
    assert whys(table, row_filter) == expected and said in repr(explain(table, row_filter))


def test_the_cause_goes_when_its_remedy_is_applied(catalog):
    counts, by_url = {"write.metadata.metrics.default": "counts"}, f"url == '{URL}0007'"
    assert whys(four(catalog, **counts), "id == 7") == ["no_bounds"] * 4
    full = {f"write.metadata.metrics.column.{column}": "full" for column in ("id", "url")}
    mended = four(catalog, **counts, **full)
    assert whys(mended, "id == 7") == whys(mended, by_url) == ["overlap", "-", "-", "-"]


def test_a_file_whose_partition_answers_the_filter_needs_no_bounds(catalog):
    table = make(
        catalog, [pa.table({"s": ["a", "b"]})], ("s", "identity"), **{"write.metadata.metrics.default": "none"}
    )
    assert whys(table, "s == 'a'") == ["overlap", "-"]


def test_position_deletes_are_counted_as_the_plan_has_them(catalog, tmp_path):
    table = make(catalog, [pa.table({"s": ["a"] * 14 + ["b"] * 7, "n": range(21)})], ("s", "identity"))
    for positions in ([0, 1, 2], [3, 4, 5]):
        delete_positions(table, data_files(table)[0], positions, tmp_path)
    table.append(pa.table({"s": ["a"], "n": [99]}))
    result, tasks = explain(table), table.scan().plan_files()
    assert table.scan().to_arrow().num_rows == 16 and "incluyen las borradas" in repr(result)
    assert {f.file_path: f.delete_files for f in result.files} == {t.file.file_path: len(t.delete_files) for t in tasks}
    assert list(result.to_pandas().delete_files) == [2, 0, 0] and "borradas" not in repr(explain(table, "s == 'b'"))


def test_equality_deletes_are_said_to_stop_pyiceberg_exactly_when_they_do(catalog, tmp_path):
    table = make(catalog, [pa.table({"s": ["a", "b"], "n": [1, 2]})], ("s", "identity"))
    delete_equal(table, data_files(table)[0], "n", [1], tmp_path)
    with pytest.raises(ValueError, match="equality deletes"):
        planned(table)
    assert "PyIceberg no puede hacer este scan" in repr(explain(table))
    assert list(explain(table).to_pandas().delete_files) == [1, 0]
    assert len(planned(table, "s == 'b'")) == 1 and "no puede" not in repr(explain(table, "s == 'b'"))


def test_an_earlier_snapshot_is_explained_as_its_scan_plans(catalog):
    table = four(catalog)
    table.delete("id < 1100")
    for snapshot in table.snapshots():
        frame = explain(table, "id < 1200", snapshot_id=snapshot.snapshot_id).to_pandas()
        tasks = table.scan("id < 1200", snapshot_id=snapshot.snapshot_id).plan_files()
        assert set(frame.file_path[frame.verdict == "read"]) == {task.file.file_path for task in tasks}
    with pytest.raises(KioskoError, match="no tiene el snapshot 7"):
        explain(table, snapshot_id=7)


def drawn(picture):
    """For each file's row, where its blue or grey range starts and ends, in percent."""
    spans = []
    for row in re.findall(r'<div style="line-height:0.*?</div>', picture._repr_html_()):
        at, covered = 0, []
        for width, colour in re.findall(r"width:([\d.]+)%;background-color:(.*?)\"", row):
            covered += [at, at + float(width)] if not colour.endswith(("0.1)", "0.35)")) else []
            at += float(width)
        spans.append((round(covered[0]), round(covered[-1])))
    return spans


def test_ranges_are_drawn_to_scale(catalog):
    result = explain(four(catalog), "id == 1100")
    assert drawn(result.ranges("id")) == [(0, 10), (30, 40), (60, 70), (90, 100)]
    assert drawn(result.ranges("mixed")) == [(0, 100)] * 4
    assert "■ archivo 2: 1000 → 1299" in repr(result.ranges("id"))
    for column, message in (("c.id", "Ningún archivo guarda"), ("ID", "No existe la columna `ID`")):
        with pytest.raises(KioskoError, match=message):
            result.ranges(column)


def test_values_and_names_are_shown_as_they_are_now(catalog):
    rows = pa.table({"d": pa.array([Decimal(0)], pa.decimal128(20, 11)), "m": ["2"], "note": ["a`b`c"]})
    table = make(catalog, [rows], ("d", "identity"), ("m", "identity"), ("note", "identity"))
    table.update_schema().rename_column("m", "month").commit()
    result = explain(table, "month >= '2' and note == 'a`b`c'")
    assert result.files[0].labels[0] == "0.00000000000"
    assert "<code>month >= '2' and note == 'a`b`c'</code>." in unescape(result._repr_html_())


@pytest.mark.thorough
def test_a_huge_filter_gets_an_answer_or_a_limit_and_is_abridged(catalog):
    table = make(catalog, [pa.table({"n": [1, 2]})], ("n", "identity"))
    assert whys(table, reduce(Or, (EqualTo("n", n) for n in range(2, 402)))) == ["-", "overlap"]
    assert whys(table, "n" + " " * 16_000 + "== 2") == ["-", "overlap"]
    assert len(explain(table, In("n", range(20_000)))._repr_html_()) < 4000
    with pytest.raises(KioskoError, match="20 niveles"):
        explain(table, "(" * 40 + "n == 1" + ")" * 40)
    with pytest.raises(KioskoError) as refused:
        explain(table, "n" + " " * 16_000 + "=> 2")
    assert len(str(refused.value)) < 1000
