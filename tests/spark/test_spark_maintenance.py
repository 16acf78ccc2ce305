"""Pins what lessons 11 and 12 say about Spark's expiry, orphan removal and column metrics."""

import os
import time
from pathlib import Path

import pyarrow as pa

from tables import data_files, make

ROWS = pa.table({"n": [1]})


def test_a_tag_expires_at_the_tables_age_unless_it_has_its_own(spark, catalog):
    table = make(catalog, [ROWS, ROWS], **{"history.expire.max-ref-age-ms": "1"})
    first = table.snapshots()[0].snapshot_id
    table.manage_snapshots().create_tag(first, "plain").create_tag(first, "kept", max_ref_age_ms=10**9).commit()
    spark.give(table)
    spark.sql("CALL system.expire_snapshots(table => 'kiosko.t')")
    assert set(spark.take("kiosko.t").refs()) == {"main", "kept"}


def test_an_orphan_is_removed_only_after_three_days(spark):
    spark.sql("CREATE TABLE kiosko.t USING iceberg AS SELECT 1 AS n")
    folder = Path(data_files(spark.take("kiosko.t"))[0].file_path.removeprefix("file:")).parent
    for hours in (71, 73):
        (folder / f"{hours}.parquet").touch()
        os.utime(folder / f"{hours}.parquet", (time.time() - hours * 3600,) * 2)
    spark.sql("CALL system.remove_orphan_files(table => 'kiosko.t')")
    assert [path.name for path in folder.glob("7?.parquet")] == ["71.parquet"]


def test_only_the_first_100_columns_and_those_asked_for_get_bounds(spark):
    columns = ", ".join(f"{number} AS c{number}" for number in range(1, 104))
    asked = "'write.metadata.metrics.column.c103' = 'full'"
    spark.sql(f"CREATE TABLE kiosko.t USING iceberg TBLPROPERTIES ({asked}) AS SELECT {columns}")
    assert set(data_files(spark.take("kiosko.t"))[0].lower_bounds) == {*range(1, 101), 103}
