"""Tables to ask SQL of: trips with a column of every type, two tables to join them with, and TPC-H's shapes."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

from tables import make

ORIGINS = ["EWR", "JFK", "LGA", None]
# They include the turn of a year, the ends of months, and the day on which New York's clocks went forward.
DAYS = [date(2012, 12, 31), date(2013, 1, 1), date(2013, 1, 30), date(2013, 1, 31), date(2013, 2, 3), date(2013, 2, 4)]
DAYS += [date(2013, 2, 5), date(2013, 2, 6), date(2013, 2, 11), date(2013, 2, 28), date(2013, 3, 1), date(2013, 3, 10)]
TRIPS = pa.schema(
    {
        "id": pa.int64(),
        "ts": pa.timestamp("us", "UTC"),
        "clock": pa.timestamp("us"),
        "day": pa.date32(),
        "origin": pa.string(),
        "dest": pa.string(),
        "code": pa.string(),
        "seats": pa.int32(),
        "fare": pa.decimal128(9, 2),
        "miles": pa.float64(),
        "load": pa.float32(),
        "late": pa.bool_(),
        "plane": pa.struct({"maker": pa.string()}),
    }
)
LAYOUTS = {
    "by_day": [("ts", "day"), ("origin", "identity")],
    "by_others": [("clock", "month"), ("code", "truncate[2]"), ("seats", "bucket[3]")],
}


def trip_rows():
    """Every column follows the day or the origin, so that min and max tell the files apart. One day has no date."""
    draw, rows = random.Random(7), []
    for n, day in enumerate([*DAYS, None]):
        for o, origin in enumerate(ORIGINS):
            for micros in (0, 1, *(h * 3_600_000_000 + 1_800_000_000 for h in (2, 4, 6, 12)), 86_399_999_999):
                clock = day and datetime.combine(day, datetime.min.time()) + timedelta(microseconds=micros)
                rows.append(
                    {
                        "id": len(rows),
                        "ts": clock and clock.replace(tzinfo=UTC),
                        "clock": clock,
                        "day": day,
                        "origin": origin,
                        "dest": draw.choice(
                            [["ATL", "BOS"], ["JFK", "MIA"], ["ORD", "SFO", None], [None]][(n + o) % 4]
                        ),
                        "code": origin and f"{origin[0]}{'A_'[n % 2]}{draw.randrange(3)}",
                        "seats": None if n == 3 else n * 10 + draw.randrange(3),
                        "fare": Decimal(n * 1000 + draw.randrange(3)) / 100,
                        "miles": n * 100 + draw.randrange(3) / 10,
                        "load": n / 10,
                        "late": [True, False, None, draw.random() < 0.5][(n + 2 * o) % 4],
                        "plane": {"maker": "AB"[n % 2]},
                    }
                )
    return pa.Table.from_pylist(rows, TRIPS)


def trips(catalog, layout="by_day"):
    return make(catalog, [trip_rows()], *LAYOUTS[layout], name="trips")


def companions(catalog):
    airports = pa.table(
        {"faa": ["EWR", "JFK", "LGA"], "name": ["Newark", "Kennedy", "La Guardia"], "alt": [18, 13, 22]}
    )
    weather = pa.table({"origin": ["EWR", "JFK"], "day": [DAYS[5], DAYS[6]], "wind": [3.5, 12.0]})
    return [make(catalog, [airports], name="airports"), make(catalog, [weather], name="weather")]


def warehouse(catalog):
    """Return `lineitem`, partitioned by year and ship mode, and then the tables that it is joined with."""
    draw, days = random.Random(3), [date(1992, 1, 1) + timedelta(days=8 * n) for n in range(315)]
    modes = ["AIR", "MAIL", "SHIP", "RAIL"]
    lineitem = pa.table(
        {
            "l_orderkey": range(len(days)),
            "l_partkey": [n % 20 for n in range(len(days))],
            "l_suppkey": [n % 5 for n in range(len(days))],
            "l_quantity": pa.array([Decimal(1 + n // 7) for n in range(len(days))], pa.decimal128(15, 2)),
            "l_extendedprice": pa.array([Decimal(draw.randrange(900, 9000)) for _ in days], pa.decimal128(15, 2)),
            "l_discount": pa.array([Decimal(draw.randrange(11)) / 100 for _ in days], pa.decimal128(15, 2)),
            "l_returnflag": ["N" if day.year > 1995 else draw.choice("AR") for day in days],
            "l_shipdate": days,
            "l_commitdate": [day + timedelta(days=draw.randrange(-30, 30)) for day in days],
            "l_receiptdate": [day + timedelta(days=draw.randrange(1, 30)) for day in days],
            "l_shipmode": [draw.choice(modes) for _ in days],
        }
    )
    others = {
        "orders": {"o_orderkey": [1], "o_custkey": [1], "o_orderdate": days[:1], "o_orderpriority": ["1-URGENT"]},
        "customer": {"c_custkey": [1], "c_mktsegment": ["BUILDING"], "c_name": ["One"]},
        "part": {"p_partkey": [1], "p_brand": ["Brand#12"], "p_type": ["PROMO TIN"], "p_size": [3]},
        "supplier": {"s_suppkey": [1], "s_name": ["One"]},
    }
    main = make(catalog, [lineitem], ("l_shipdate", "year"), ("l_shipmode", "identity"), name="lineitem")
    return [main, *(make(catalog, [pa.table(columns)], name=name) for name, columns in others.items())]


# Statements on a table of four numbers, a struct and a list of structs, and the columns that each needs.
NEEDS = {
    "SELECT * FROM t": "a B c d s l",
    "SELECT a + 1 FROM t WHERE b > 0 ORDER BY c LIMIT 5": "a B c",
    "SELECT count(*) FROM t WHERE a > 0": "a",
    "SELECT a, sum(b) FROM t GROUP BY 1 HAVING max(c) > 0": "a B c",
    "WITH w AS (SELECT * FROM t), unused AS (SELECT d FROM t) SELECT a FROM w WHERE c > 0": "a c",
    "SELECT p FROM (SELECT a + b AS p, c * 2 AS q FROM t)": "a B",
    "SELECT p FROM (SELECT a AS p, c * 2 AS q FROM t ORDER BY q LIMIT 5)": "a c",
    "SELECT a FROM (SELECT DISTINCT a, b FROM t)": "a B",
    "SELECT a FROM (SELECT a, sum(c) AS n FROM t GROUP BY a, b)": "a B",
    "SELECT a FROM (SELECT a, rank() OVER (PARTITION BY b ORDER BY c) AS r, d FROM t) WHERE r = 1": "a B c",
    "SELECT t.a FROM t JOIN u ON t.b = u.k": "a B",
    "SELECT u.* FROM u JOIN (SELECT * FROM t) v ON v.c = u.k": "c",
    "SELECT u.k FROM (u JOIN (SELECT * FROM t WHERE d > 0) v ON v.c = u.k)": "c d",
    "SELECT k FROM u WHERE EXISTS (SELECT * FROM t WHERE t.a = u.k)": "a",
    "SELECT k FROM u WHERE k IN (SELECT b FROM t WHERE c > 0)": "B c",
    "SELECT u.k FROM u JOIN u v ON u.k = v.k AND u.k < (SELECT sum(d) FROM t)": "d",
    "SELECT (SELECT sum(a) FROM t) FROM u": "a",
    "SELECT p FROM (SELECT k AS p, k AS q FROM u UNION ALL SELECT a, b FROM t)": "a",
    "SELECT p FROM (SELECT k AS p, k AS q FROM u UNION SELECT a, b FROM t)": "a B",
    "SELECT p FROM (SELECT a AS p, b AS q FROM t EXCEPT ALL SELECT k, k FROM u)": "a B",
    "SELECT s.x FROM t": "s.x",
    "SELECT v.s.y FROM (SELECT * FROM t) v WHERE a > 0": "s.y a",
    "SELECT e.x + e.y FROM t LATERAL VIEW explode(l) v AS e": "l",
    "SELECT a FROM (SELECT a, explode(l) FROM t)": "a l",
    "SELECT hash(*) FROM t": "a B c d s l",
    "SELECT hash(*) FROM (SELECT a, b FROM t)": "a B",
}
