"""Judge the exercises of lesson 14, in which the student rewrites a WHERE to keep its rows and plan fewer files."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.catalog import Catalog
from pyiceberg.expressions import AlwaysFalse, BooleanExpression

from kiosko.course.exercises.answers import describe, given
from kiosko.course.exercises.judging import Exercise, NotYet, require
from kiosko.course.exercises.truth import ORDERS_SCHEMA, matching
from kiosko.course.tables.orders import orders_at_scale
from kiosko.errors import KioskoError
from kiosko.i18n import joined, tr, trn
from kiosko.tools.model import Query
from kiosko.tools.sql.session import QueriedTable, is_statement, sql_session
from kiosko.tools.workload import read_query
from kiosko_fixtures.orders import SCHEMA

_ROWS = 46_000
_TABLE = QueriedTable(("kiosko", "orders"), ORDERS_SCHEMA, [])
# The moments at which an answer is tried. One that depends on today's date must be right at each.
_NOWS = ("2026-09-30 09:00", "2026-08-11 23:30")


@cache
def _trial_orders() -> pa.Table:
    """Return the lesson's orders, and copies of some at each hour's first and last instant and in other years.

    The copies catch a filter that is right on the lesson's data only by luck.
    """
    orders = orders_at_scale(_ROWS)
    start = datetime(2026, 7, 30, tzinfo=UTC)
    hours = [start + timedelta(hours=hour) for hour in range(65 * 24)]
    instants = [*hours, *(hour - timedelta(microseconds=1) for hour in hours)]
    instants += [hour.replace(year=year) for year in (2025, 2027) for hour in hours[12::24]]
    stores = orders["store_id"].to_pylist()
    position = SCHEMA.get_field_index("order_ts")
    column = SCHEMA.field("order_ts")
    copies = (orders.take([stores.index(store)] * len(instants)) for store in sorted(set(stores)))
    every = pa.concat_tables([orders, *(each.set_column(position, column, [instants]) for each in copies)])
    return every.set_column(0, SCHEMA.field(0), [range(len(every))])


@dataclass(frozen=True)
class _Rewrite:
    """An exercise: the WHERE to rewrite, the most files that it may then plan, and what to say when it does."""

    original: str
    budget: int
    praise: Callable[[], str]

    def judge(self, answer: object, catalog: Catalog) -> str:
        given("where", answer)
        if not isinstance(answer, str):
            raise NotYet(tr("`where` debe ser un texto con SQL, y recibí {received}.", received=describe(answer)))
        require(answer.strip(), tr("`where` está vacío. Escribe la condición que iría después de WHERE."))
        for now in _NOWS:
            query, original = (_read(_statement(where), now) for where in (answer, self.original))
            _require_known_rows(query, now)
            _require_same_rows(query.mended, original.mended, None if now == _NOWS[0] else now)
            self._require_few_files(query)
        return self.praise()

    def _require_few_files(self, query: Query) -> None:
        # Every store sells every day, so the days that have a matching order are the files that are planned.
        times = matching(orders_at_scale(_ROWS), query.expression)["order_ts"]
        files = pc.count_distinct(times.to_numpy().astype("M8[D]")).as_py()
        if files > self.budget:
            held = [each for each in query.conditions if not each.pushed][:1]
            raise NotYet(
                joined(
                    trn(
                        "Las filas son las mismas, pero planea {n} archivo, y la meta es {budget}.",
                        "Las filas son las mismas, pero planea {n} archivos, y la meta es {budget}.",
                        files,
                        budget=self.budget,
                    ),
                    *(tr("`{condition}` no llega a Iceberg.", condition=each.sql) for each in held),
                    *(each.reason for each in held),
                )
            )


def _statement(where: str) -> str:
    """Return a WHERE, with or without that word, as a whole statement. Reject SQL that does more than filter."""
    from sqlglot import errors, exp, parse_one

    words = where.strip().rstrip(";")
    keyword = "" if words[:6].upper().rstrip() == "WHERE" else "WHERE "
    statement = words if is_statement(words) else f"SELECT * FROM kiosko.orders {keyword}{words}"
    try:
        tree = parse_one(statement, "spark")
    except errors.ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else words
        raise NotYet(tr("Ese SQL tiene un error de sintaxis, cerca de `{near}`.", near=near)) from None
    except errors.TokenError:
        raise NotYet(tr("A ese SQL le falta cerrar unas comillas.")) from None
    require(
        len(list(tree.find_all(exp.Select))) == 1 and not tree.find(exp.Join, exp.Limit, exp.Having, exp.TableSample),
        tr("Cambia solo el WHERE: aquí no hacen falta subconsultas, joins ni `LIMIT`."),
    )
    return statement


def _read(statement: str, now: str) -> Query:
    try:
        return read_query(statement, _TABLE, sql_session("spark", now, "UTC"))
    except KioskoError as error:
        raise NotYet(str(error)) from None


def _require_known_rows(query: Query, now: str) -> None:
    """Reject a condition that Iceberg's filters cannot express, unless it holds wherever the other conditions do."""
    for each in (each for each in query.conditions if each.why != "pushed" and not each.rewrite):
        moments = sorted(set(matching(_trial_orders(), query.mended)["order_ts"].to_pylist()))
        tried = [*moments[:: len(moments) // 97 + 1], *moments[-1:]]
        filled = (re.sub(r"\b(\w+\.)?order_ts\b", f"TIMESTAMP '{moment}'", each.sql, flags=re.I) for moment in tried)
        exceptions = " OR ".join(f"NOT ({condition})" for condition in filled) or "false"
        require(
            _read(_statement(exceptions), now).expression == AlwaysFalse(),
            joined(tr("No sé comprobar qué filas deja pasar `{condition}`.", condition=each.sql), each.reason),
        )


def _require_same_rows(found: BooleanExpression, truth: BooleanExpression, now: str | None) -> None:
    """Reject a filter that keeps other rows, and show one of them. `now` is given if it was right on another day."""
    orders = _trial_orders()
    ours, theirs = (set(matching(orders, each)["order_id"].to_pylist()) for each in (truth, found))
    if ours == theirs:
        return
    # The lesson's own orders come first, so the example is one that the student can look up, if there is any.
    (order,) = orders.slice(min(ours - theirs or theirs - ours), 1).to_pylist()
    example = {
        "store": order["store_id"],
        "moment": f"{order['order_ts']:%Y-%m-%d %H:%M:%S.%f}".removesuffix(".000000"),
    }
    if ours - theirs:
        fault = tr("Pierde filas que la original devuelve, como un pedido de {store} de {moment} UTC.", **example)
    else:
        fault = tr(
            "Deja pasar filas que la original no devuelve, como un pedido de {store} de {moment} UTC.", **example
        )
    raise NotYet(joined(tr("Acierta un día, pero no si se ejecuta el {now}.", now=now), fault) if now else fault)


_REWRITES = {
    "14.1": _Rewrite(
        "date_format(order_ts, 'yyyy-MM') = '2026-08' AND store_id = 'S02'",
        31,
        lambda: tr("Agosto entero, hasta su último instante, y sin abrir julio ni septiembre."),
    ),
    "14.2": _Rewrite(
        "datediff(current_date, order_ts) BETWEEN 1 AND 7",
        7,
        lambda: tr("Siete archivos, cualquier día y a cualquier hora: las cuentas quedaron del lado del valor."),
    ),
    "14.3": _Rewrite(
        "store_id = 'S01' AND CAST(order_ts AS DATE) IN ('2026-08-03', '2026-08-17')",
        2,
        lambda: tr("Dos lunes, dos archivos: Iceberg recibe los dos días."),
    ),
    "14.4": _Rewrite(
        "date(from_utc_timestamp(order_ts, 'America/Lima')) = '2026-09-15'",
        2,
        lambda: tr("El día de Lima, de las 05:00 a las 05:00 UTC, en los dos archivos que cruza."),
    ),
}
EXERCISES = {name: Exercise(rewrite.judge) for name, rewrite in _REWRITES.items()}
