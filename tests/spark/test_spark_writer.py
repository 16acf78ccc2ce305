"""`migrate` writes what Spark's own rewrite would: the same rows and metrics, in as many files, as cheap to read."""

import re
from datetime import datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from kiosko import Layout, migrate
from kiosko.tools.codegen import spark_sql
from kiosko.tools.codegen.spark_sql import migration_sql
from kiosko.tools.iceberg.layouts import layout_for
from tables import data_files, import_file, make

EVENTS = """SELECT id, timestamp_seconds(1767225600 + id * 30) AS ts, md5(string(id)) AS ticket,
  concat('t', pmod(hash(id), 300)) AS tenant, named_struct('shard', int(id / 5000), 'score', rand(1)) AS meta,
  array(named_struct('sku', pmod(hash(id, 1), 999))) AS items FROM range(150000)"""
QUERIES = [
    "SELECT * FROM {}",
    "SELECT sum(id) FROM {}",
    "SELECT * FROM {} WHERE ticket = md5('77777')",
    "SELECT * FROM {} WHERE tenant = 't42'",
    "SELECT id FROM {} WHERE meta.shard = 7",
]
SCALE_MODEL = """'write.target-file-size-bytes' = '1000000', 'write.parquet.row-group-size-bytes' = '250000',
  'write.parquet.page-row-limit' = '500', 'write.parquet.bloom-filter-max-bytes' = '16384',
  'write.parquet.bloom-filter-enabled.column.ticket' = 'true'"""


def both_ways(spark, catalog, layout):
    """Rewrite `kiosko.t` with Spark, and migrate what it was before as `kiosko.m`. Return the two tables."""
    ours = spark.take("kiosko.t", catalog)
    (compared,) = spark.sql(migration_sql(ours, layout_for(ours, "", layout), "kiosko.t", None))
    assert compared["rows_missing"] == 0 and migrate(ours, layout).files_read
    spark.give(ours, "kiosko.m")
    return spark.take("kiosko.t"), ours


def as_text(spark, name):
    return spark.sql(f"SELECT string(struct(*)) AS row FROM {name} ORDER BY id")


@pytest.mark.parametrize(
    ("properties", "layout"),
    [
        (SCALE_MODEL, Layout(sort=["tenant"])),
        ("'write.parquet.row-group-size-bytes' = '1000000'", Layout([("ts", "month")], ["ts"])),
    ],
    ids=["a scale model", "small row groups"],
)
def test_at_most_a_third_more_files_and_input_than_sparks_rewrite(spark, catalog, properties, layout):
    spark.sql(f"CREATE TABLE kiosko.t USING iceberg TBLPROPERTIES ({properties}) AS {EVENTS}")
    theirs, ours = both_ways(spark, catalog, layout)
    digest = "SELECT count(*), sum(hash(*)) FROM "
    assert [list(row.values()) for row in spark.sql(digest + "kiosko.m")] == [
        list(row.values()) for row in spark.sql(digest + "kiosko.t")
    ]
    assert len(data_files(ours)) <= 1.3 * len(data_files(theirs))
    ratios = {
        query: spark.input_bytes(query.format("kiosko.m")) / spark.input_bytes(query.format("kiosko.t"))
        for query in QUERIES
    }
    assert max(ratios.values()) <= 1.3, ratios


@pytest.mark.parametrize(
    "properties",
    [
        "'write.parquet.compression-codec' = 'lz4'",
        "'write.metadata.metrics.default' = 'counts', 'write.metadata.metrics.column.s.name' = 'truncate(3)'",
        "'write.metadata.metrics.default' = 'none', 'write.metadata.metrics.column.b' = 'full'",
        "'write.metadata.metrics.max-inferred-column-defaults' = '3'",
    ],
    ids=["default", "counts", "none", "few"],
)
def test_the_metrics_are_those_that_spark_records(spark, catalog, properties):
    spark.sql(f"""CREATE TABLE kiosko.t USING iceberg TBLPROPERTIES ({properties}) AS SELECT id,
        named_struct('name', concat('ñandú number ', id * 1000), 'n', nullif(id, 3)) AS s, id % 2 = 0 AS ok,
        if(id = 4, double('NaN'), id / 4 + 1) AS x, float('NaN') AS nan, CAST(-id / 8 AS decimal(9, 3)) AS small,
        CAST(-id * 1e20 AS decimal(30, 2)) AS large, binary(repeat(string(id), 20)) AS b,
        date_from_unix_date(-int(id)) AS d, timestamp_seconds(id * 1e11) AS far, int(null) AS empty,
        array(id, null) AS l FROM range(9)""")
    theirs, ours = (data_files(table) for table in both_ways(spark, catalog, Layout(sort=["d"])))
    for metric in ("value_counts", "null_value_counts", "nan_value_counts", "lower_bounds", "upper_bounds"):
        assert dict(getattr(ours[0], metric)) == dict(getattr(theirs[0], metric)), metric
    assert as_text(spark, "kiosko.m") == as_text(spark, "kiosko.t")


def test_imported_files_give_spark_the_same_values_afterwards(spark, catalog, tmp_path):
    instant, item = pa.timestamp("us", "UTC"), pa.struct({"a": pa.int64(), "b": pa.int64()})
    far = [datetime(9999, 12, 31), datetime(1500, 3, 1, 0, 0, 0, 5), None]
    columns = {
        "id": (pa.array([1, 2, 3], pa.int32()), pa.int64()),
        "int96": (pa.array(far), instant),
        "int96_nanos": (pa.array([-1500, 1500, -1], pa.timestamp("ns")), instant),
        "int96_list": (pa.array([[each] for each in far]), pa.list_(instant)),
        "duration": (pa.array([7, -7, None], pa.duration("s")), pa.int64()),
        "json": (pa.array(["{}", "1", None], pa.json_()), pa.string()),
        "narrow": (pa.array([Decimal("-1.25"), None, 0], pa.decimal32(5, 2)), pa.decimal128(20, 2)),
        "items": (pa.array([None, [], [None, {"b": 1, "unknown": 3, "a": 2}]]), pa.list_(item)),
        "by_key": (pa.array([None, [], [("k", {"a": 1})]], pa.map_(pa.string(), item)), pa.map_(pa.string(), item)),
    }
    table = catalog.create_table("kiosko.t", pa.schema({name: kind for name, (_, kind) in columns.items()}))
    rows = pa.table({name: values for name, (values, _) in columns.items()})
    import_file(table, tmp_path / "hive.parquet", rows, use_deprecated_int96_timestamps=True)
    spark.give(table)
    migrate(table, [("int96", "day")])
    spark.give(table, "kiosko.m")
    assert as_text(spark, "kiosko.m") == as_text(spark, "kiosko.t") and "9999-12-31" in str(as_text(spark, "kiosko.m"))


def test_nested_columns_that_spark_evolved_keep_their_values(spark, catalog):
    spark.sql("""CREATE TABLE kiosko.t (id int, `a list` array<array<struct<a: int, b: int>>>,
            m map<struct<k: int>, struct<v: float>>) USING iceberg;
        INSERT INTO kiosko.t VALUES (1, array(array(struct(1, 2), null), null), map(struct(1), struct(1.1))),
            (2, null, null), (3, array(), map());
        ALTER TABLE kiosko.t RENAME COLUMN `a list`.element.element.a TO c;
        ALTER TABLE kiosko.t RENAME COLUMN `a list`.element.element.b TO a;
        ALTER TABLE kiosko.t ADD COLUMN `a list`.element.element.`new one` string;
        ALTER TABLE kiosko.t ALTER COLUMN m.value.v TYPE double;
        ALTER TABLE kiosko.t ADD COLUMN later array<struct<n: int NOT NULL>>""")
    table = spark.take("kiosko.t", catalog)
    migrate(table, Layout(sort=["id"]))
    spark.give(table, "kiosko.m")
    assert as_text(spark, "kiosko.m") == as_text(spark, "kiosko.t")


def test_rows_that_were_deleted_from_a_partition_of_nan_stay_deleted(spark, catalog):
    spark.sql("""CREATE TABLE kiosko.t (id int, p double) USING iceberg PARTITIONED BY (p)
            TBLPROPERTIES ('write.delete.mode' = 'merge-on-read', 'write.delete.granularity' = 'partition');
        INSERT INTO kiosko.t VALUES (1, double('NaN')), (2, double('NaN'));
        INSERT INTO kiosko.t VALUES (3, double('NaN')), (4, double('NaN'));
        DELETE FROM kiosko.t WHERE id IN (1, 3)""")
    table = spark.take("kiosko.t", catalog)
    migrate(table, [])
    assert sorted(table.scan().to_arrow()["id"].to_pylist()) == [2, 4]


def test_spark_finds_a_uuid_beside_one_that_it_takes_for_negative(spark, catalog):
    low, high = UUID(int=5), UUID(int=2**128 - 1)
    table = make(catalog, [pa.table({"u": pa.array([each.bytes], pa.uuid())}) for each in (low, high)])
    migrate(table)
    spark.give(table)
    assert spark.sql(f"SELECT u FROM kiosko.t WHERE u = '{low}'") == [{"u": str(low)}]


def test_a_table_larger_than_a_group_of_files_is_still_sorted_whole(spark, catalog, monkeypatch):
    spark.sql(f"CREATE TABLE kiosko.t USING iceberg TBLPROPERTIES ({SCALE_MODEL}) AS {EVENTS}")
    table = spark.take("kiosko.t")
    monkeypatch.setattr(spark_sql, "_GROUP_BYTES", 2_000_000)
    script = migration_sql(table, layout_for(table, "", Layout(sort=["ticket"])), "kiosko.t", None)
    planned = []
    # The first stands for Spark's default on a table that is larger than that.
    for each in (re.sub(r"(group-size-bytes', )'\d+'", r"\1'2000000'", script), script):
        spark.sql(each)
        planned.append(len(spark.planned("SELECT * FROM kiosko.t WHERE ticket = md5('77777')")))
    assert planned[0] > planned[1] == 1
