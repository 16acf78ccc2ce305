"""Three tables as scale models, each with five kinds of statement and five layouts picked by hand before any search."""

import io
import os
import subprocess
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from kiosko import Layout
from kiosko.tools.codegen.spark_sql import migration_sql
from kiosko.tools.iceberg.layouts import layout_for
from kiosko_fixtures.flights import flights

DEFAULTS = {
    "write.target-file-size-bytes": 2**29,
    "write.parquet.row-group-size-bytes": 2**27,
    "write.parquet.page-size-bytes": 2**20,
    "write.parquet.dict-size-bytes": 2**21,
    "write.parquet.bloom-filter-max-bytes": 2**20,
    "read.split.open-file-cost": 2**22,
}


@dataclass(frozen=True)
class Model:
    rows: pa.Table
    # Every size that Iceberg has a default for is divided by this.
    divisor: int
    # Each kind's weight and statement. The statement takes its values from a row, and its dates from the row's `time`.
    kinds: dict[str, tuple[int, str]]
    time: str
    # A pair of columns and a list of Bloom filters is a z-order.
    by_hand: dict[str, Layout | tuple[str, list[str]]]

    @property
    def properties(self):
        return {key: value // self.divisor for key, value in DEFAULTS.items()} | {"write.parquet.page-row-limit": 1000}

    @property
    def weights(self):
        return {kind: weight for kind, (weight, _) in self.kinds.items()}

    def queries(self, seed, table="kiosko.t"):
        complete = self.rows.slice(np.random.default_rng(seed).integers(len(self.rows) - 1000), 1000).drop_null()
        (row,) = complete.slice(0, 1).to_pylist()
        day = row[self.time].date() if hasattr(row[self.time], "date") else row[self.time]
        month = day.replace(day=1)
        periods = {
            "day": (day, day + timedelta(1)),
            "week": (day - timedelta(3), day + timedelta(4)),
            "month": (month, (month + timedelta(32)).replace(day=1)),
        }
        row |= {name: f"{self.time} >= DATE '{a}' AND {self.time} < DATE '{b}'" for name, (a, b) in periods.items()}
        return {kind: text.format(t=table, **row) for kind, (_, text) in self.kinds.items()}

    def load(self, spark, folder):
        """Have Spark write the rows to `kiosko.t`, in their order."""
        pyarrow.parquet.write_table(self.rows, folder / "rows.parquet")
        properties = ", ".join(f"'{key}' = '{value}'" for key, value in self.properties.items())
        spark.sql(f"""CREATE OR REPLACE TEMPORARY VIEW loaded USING parquet OPTIONS (path '{folder}/rows.parquet');
            CREATE TABLE kiosko.t USING iceberg TBLPROPERTIES ({properties}) AS TABLE loaded""")


def rewritten(spark, table, layout, name):
    """Have Spark rewrite a fork of the table, by the SQL that the tools give or by its own z-order."""
    spark.give(table, name)
    if isinstance(layout, Layout):
        spark.sql(migration_sql(table, layout_for(table, "", layout), name, None).rpartition("WITH old")[0])
    else:
        for column in layout[1]:
            key = f"write.parquet.bloom-filter-enabled.column.{column}"
            spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('{key}' = 'true')")
        spark.sql(f"""CALL system.rewrite_data_files(table => '{name}', strategy => 'sort',
            sort_order => 'zorder({layout[0]})', options => map('rewrite-all', 'true'))""")
    return spark.take(name)


def lineitem(scale=0.1, divisor=256):
    command = [Path(os.environ["KIOSKO_SPARK"], "bin", "tpchgen-cli"), "csv", f"-s{scale}", "-Tlineitem", "--stdout"]
    money = dict.fromkeys(["l_quantity", "l_extendedprice", "l_discount", "l_tax"], pa.decimal128(15, 2))
    options = pyarrow.csv.ConvertOptions(column_types=money)
    rows = pyarrow.csv.read_csv(io.BytesIO(subprocess.check_output(command)), convert_options=options)
    kinds = {
        "revenue": (3, "SELECT sum(l_extendedprice * l_discount) FROM {t} WHERE {month} AND l_quantity < 24"),
        "order": (3, "SELECT * FROM {t} WHERE l_orderkey = {l_orderkey}"),
        "part": (2, "SELECT l_suppkey, sum(l_quantity) FROM {t} WHERE l_partkey = {l_partkey} GROUP BY 1"),
        "mode": (1, "SELECT l_orderkey, l_comment FROM {t} WHERE l_shipmode = '{l_shipmode}' AND {week}"),
        "summary": (1, "SELECT l_returnflag, l_linestatus, sum(l_quantity) FROM {t} GROUP BY 1, 2"),
    }
    by_hand = {
        "year, by order": Layout([("l_shipdate", "year")], ["l_orderkey"], ["l_partkey"]),
        "by date": Layout([], ["l_shipdate", "l_orderkey"], ["l_orderkey", "l_partkey"]),
        "by order": Layout([], ["l_orderkey"], ["l_partkey"]),
        "buckets": Layout([("l_orderkey", "bucket[8]")], ["l_shipdate"], ["l_orderkey", "l_partkey"]),
        "z-order": ("l_shipdate, l_orderkey", ["l_orderkey", "l_partkey"]),
    }
    return Model(rows, divisor, kinds, "l_shipdate", by_hand)


def events(count=250_000, divisor=256):
    draw = np.random.default_rng(7)
    shares = 1 / np.arange(1, 301) ** 1.2

    def text(prefix, numbers):
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    moments = np.sort(draw.integers(1_767_225_600 * 10**6, 1_777_593_600 * 10**6, count))
    columns = {
        "ts": pa.array(moments, pa.timestamp("us", "UTC")),
        "event_id": text("e", draw.integers(10**17, 10**18, count)),
        "tenant": text("t", draw.choice(300, count, p=shares / shares.sum())),
        "kind": text("k", draw.integers(8, size=count)),
        "url": text("https://example.org/p/", draw.integers(10**9, size=count)),
        **{f"m{n}": draw.normal(size=count).round(n % 4 + 1) for n in range(20)},
        **{f"tag{n}": text("v", draw.integers(3 ** (n + 1), size=count)) for n in range(5)},
    }
    kinds = {
        "event": (3, "SELECT * FROM {t} WHERE event_id = '{event_id}'"),
        "tenant": (3, "SELECT kind, avg(m3), max(url) FROM {t} WHERE tenant = '{tenant}' AND {week} GROUP BY 1"),
        "export": (1, "SELECT * FROM {t} WHERE tenant = '{tenant}' AND {month}"),
        "day": (2, "SELECT tenant, count(DISTINCT url), sum(m1) FROM {t} WHERE {day} GROUP BY 1"),
        "kinds": (1, "WITH e AS (SELECT * FROM {t}) SELECT tag1, sum(m2) FROM e WHERE kind = '{kind}' GROUP BY 1"),
    }
    by_hand = {
        "month, by tenant": Layout([("ts", "month")], ["tenant", "ts"], ["event_id"]),
        "by time": Layout([], ["ts"], ["event_id"]),
        "by tenant": Layout([], ["tenant", "ts"], ["event_id"]),
        "buckets": Layout([("tenant", "bucket[4]")], ["ts"], ["event_id"]),
        "z-order": ("ts, tenant", ["event_id"]),
    }
    return Model(pa.table(columns), divisor, kinds, "ts", by_hand)


def new_york(divisor=1024):
    kinds = {
        "day": (5, "SELECT origin, avg(dep_delay) FROM {t} WHERE {day} GROUP BY 1"),
        "airport": (2, "SELECT carrier, avg(arr_delay) FROM {t} WHERE origin = '{origin}' AND {month} GROUP BY 1"),
        "aircraft": (3, "SELECT * FROM {t} WHERE tailnum = '{tailnum}'"),
        "route": (1, "SELECT departure, arr_delay FROM {t} WHERE origin = '{origin}' AND dest = '{dest}'"),
        "late": (1, "SELECT carrier, count(*) FROM {t} WHERE dep_delay > 120 GROUP BY 1"),
    }
    by_hand = {
        "month, by aircraft": Layout([("departure", "month")], ["tailnum", "departure"], []),
        "by time": Layout([], ["departure"], ["tailnum"]),
        "buckets": Layout([("tailnum", "bucket[4]")], ["departure"], ["tailnum"]),
        "airport": Layout([("origin", "identity")], ["departure"], ["tailnum"]),
        "z-order": ("departure, tailnum", ["tailnum"]),
    }
    return Model(flights(), divisor, kinds, "departure", by_hand)
