"""`read_bytes` of real files: the footer, and the needed columns of the row groups that nothing rules out."""

from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.types import LongType

from kiosko import KioskoError, Layout, compare_layouts, explain, migrate, orders_at_scale
from kiosko.tools.pricing import real_files
from support import AUGUST, AUGUST_4, planned
from tables import data_files, import_file, make

GROUPS, ROWS = 8, 500
SMALL = {"write.parquet.row-group-limit": str(ROWS)}
# Every row group has keys all over the range, and no key is in two.
KEYS = np.arange(GROUPS * ROWS).reshape(ROWS, GROUPS).T.ravel().tolist()
TYPES = {
    "int": (pa.int32(), int),
    "long": (pa.int64(), lambda n: n * 10**10),
    "double": (pa.float64(), lambda n: n / 4),
    "string": (pa.string(), lambda n: f"ñ{n:05}"),
    "date": (pa.date32(), lambda n: date(2000, 1, 1) + timedelta(n)),
    "small decimal": (pa.decimal128(9, 2), lambda n: Decimal(n - 3000).scaleb(-2)),
    "large decimal": (pa.decimal128(30, 2), lambda n: Decimal(n - 3000).scaleb(-2)),
    "uuid": (pa.uuid(), lambda n: UUID(int=n)),
}


def keyed(kind="int"):
    arrow, value = TYPES[kind]
    keys = pa.array([getattr(each, "bytes", each) for each in map(value, KEYS)], arrow)
    pad = [np.random.default_rng(n).bytes(400) for n in KEYS]
    return pa.table({"k": keys, "n": range(len(KEYS)), "pad": pad})


def groups_read(table, where):
    size = sum(file.file_size_in_bytes for file in data_files(table))
    return round(explain(table, f"SELECT pad FROM t WHERE {where}").read_bytes / size * GROUPS)


def test_it_is_the_footer_and_the_needed_chunks_of_the_row_groups_in_range(catalog):
    table = make(catalog, [keyed()], **SMALL)
    footer = pq.read_metadata(*planned(table))
    chunks = [footer.row_group(number).column(1) for number in (6, 7)]
    # The dictionary is read to test the condition, and again with its chunk.
    stored = sum(each.total_compressed_size + each.data_page_offset - each.dictionary_page_offset for each in chunks)
    assert explain(table, "SELECT sum(n) FROM t WHERE n >= 3400").read_bytes == footer.serialized_size + 8 + stored
    assert explain(table).read_bytes == pytest.approx(data_files(table)[0].file_size_in_bytes, rel=0.001)
    assert explain(table, "n < 0").read_bytes == 0


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("by", ["dictionary", "bloom", "nothing"])
def test_a_lookup_skips_the_row_groups_that_lack_its_value(catalog, kind, by):
    table = make(
        catalog, [keyed(kind)], **SMALL, **({} if by == "dictionary" else {"write.parquet.dict-size-bytes": "64"})
    )
    if by == "bloom":
        table.transaction().set_properties({"write.parquet.bloom-filter-fpp.column.k": "1e-6"}).commit_transaction()
        migrate(table, Layout(bloom=["k"]))
    one, other = (
        {"string": "'{}'", "uuid": "'{}'", "date": "DATE '{}'"}.get(kind, "{}").format(value)
        for value in map(TYPES[kind][1], (2001, 2002))
    )
    found = [groups_read(table, where) for where in (f"k = {one}", f"k IN ({one}, {other})", f"k = {one} OR n = 0")]
    assert found == ([GROUPS] * 3 if by == "nothing" else [1, 2, 2])


def test_a_column_is_found_by_its_id_or_its_mapping_and_is_null_in_older_files(catalog, tmp_path):
    table = catalog.create_table("kiosko.t", keyed().schema)
    import_file(table, tmp_path / "hive.parquet", keyed(), row_group_size=ROWS)
    table.update_schema().rename_column("k", "key").add_column("later", LongType()).commit()
    table.update_schema().update_column("key", LongType()).commit()
    wheres = ["key = 2001", f"key IN (2001, {2**40})", "later = 1", "later IS NULL"]
    assert [groups_read(table, where) for where in wheres] == [1, 1, 0, GROUPS]


def test_a_filter_on_whole_partitions_needs_no_column_unless_the_table_has_had_another_spec(catalog):
    rows = orders_at_scale(20_000)
    layouts = {"month": [("order_ts", "month")]}
    queries = {"m": f"SELECT sum(quantity) FROM t WHERE {AUGUST}", "d": f"SELECT avg(quantity) FROM t WHERE {AUGUST_4}"}
    new, evolved = (
        compare_layouts(data, layouts, queries).to_pandas().query("layout == 'month'").read_bytes.tolist()
        for data in (rows, make(catalog, [rows]))
    )
    assert new[0] < evolved[0] / 5 and new[1] == pytest.approx(evolved[1], rel=0.01)


def test_of_very_many_files_a_sample_is_opened_and_the_figure_is_marked_as_an_estimate(catalog, monkeypatch):
    table = make(catalog, [orders_at_scale(20_000)], ("order_ts", "day"), ("store_id", "identity"))
    query = "SELECT sum(revenue) FROM t WHERE quantity > 1"
    whole = explain(table, query).read_bytes
    monkeypatch.setattr(real_files, "MOST_FOOTERS", 40)
    assert 0 < abs(explain(table, query).read_bytes / whole - 1) < 0.1
    report = compare_layouts(table, {"a": []}, {"q": query})
    assert list(report.to_pandas().measured) == [False, True] and "(estimado)" in report.verdict


def test_explain_opens_footers_only_for_read_bytes(catalog):
    table = make(catalog, [keyed()])
    Path(*planned(table)).unlink()
    explanation = explain(table, "n == 1")
    assert "Se lee 1" in repr(explanation)
    with pytest.raises(KioskoError, match="No pude leer un archivo de datos"):
        _ = explanation.read_bytes
