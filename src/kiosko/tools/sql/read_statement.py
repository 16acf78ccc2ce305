"""Turn SQL statements into `Query`: the filter that the engine would give Iceberg, and which conditions reach it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import time, timedelta
from typing import Any

from pyiceberg import expressions as ex
from pyiceberg import types
from sqlglot import exp
from sqlglot.errors import SqlglotError

from kiosko.display.progress_bar import progress_bar
from kiosko.display.units import abridged
from kiosko.errors import KioskoError
from kiosko.i18n import joined, tr
from kiosko.tools.expressions import ImpliedNotNull, operands
from kiosko.tools.filters.surprises import surprises
from kiosko.tools.model import Query
from kiosko.tools.pushdown_reasons import NOT_UNDERSTOOD, Outcome, SqlCondition
from kiosko.tools.sql.calculator import Calculator
from kiosko.tools.sql.clause import Clause
from kiosko.tools.sql.logic import bare
from kiosko.tools.sql.needed_columns import Needed, needed_columns
from kiosko.tools.sql.offering import Scan, offer
from kiosko.tools.sql.portable import PortableCalculator, PortablePushdown
from kiosko.tools.sql.pushdown import Pushdown
from kiosko.tools.sql.reach import clauses_by_scan
from kiosko.tools.sql.script import Form, Parsed, Script
from kiosko.tools.sql.session import SPARK, TRINO, QueriedTable, SqlSession, Statement
from kiosko.tools.sql.sql_text import sql_of, too_complex
from kiosko.tools.sql.sql_values import Unpushable, wall_clock
from kiosko.tools.sql.table_names import Name, find_table, name_of, qualified, tables_read
from kiosko.tools.sql.trino import TrinoCalculator, TrinoPushdown
from kiosko.tools.sql.unreached import unreached

_ENGINES = {SPARK: (Pushdown, Calculator), TRINO: (TrinoPushdown, TrinoCalculator)}
# Beside one of these, an `is not null` of the same column skips nothing more.
_EXCLUDE_NULLS = {ex.EqualTo, ex.In, ex.StartsWith, ex.NotNull, ex.LessThan, ex.LessThanOrEqual}
_EXCLUDE_NULLS |= {ex.GreaterThan, ex.GreaterThanOrEqual}


def read_statement(statement: Statement, table: QueriedTable, session: SqlSession) -> Query:
    """Work out what a statement asks Iceberg for. Nothing is executed, and what is not understood skips no file."""
    parsed = Script(session.dialect).parsed(statement)
    return _Reader([parsed.form], table, session).query(statement, parsed)


def read_statements(
    statements: Mapping[str, Statement], table: QueriedTable, session: SqlSession
) -> dict[str, Query | KioskoError | None]:
    """Read each statement, or give its error. One that only defines a view or chooses a namespace gives None."""
    with progress_bar(tr("Leyendo las consultas"), 2 * len(statements)) as bar:
        read: dict[str, Any] = {}
        for name, each in Script(session.dialect).run(statements):
            read[name] = each
            bar.update()
        parsed = {name: each for name, each in read.items() if isinstance(each, Parsed)}
        try:
            reader = _Reader(list(dict.fromkeys(each.form for each in parsed.values())), table, session)
        except KioskoError as error:
            return read | dict.fromkeys(parsed, error)
        for name, each in parsed.items():
            try:
                read[name] = reader.query(statements[name], each)
            except KioskoError as error:
                read[name] = error
            bar.update()
    return read


@dataclass(frozen=True)
class _Route:
    """Where the conditions of a form go. It is the same for any values, which are written into `literals`."""

    scans: list[list[Clause]]
    # The conditions on the table that reach none of its scans.
    unreached: dict[str, Outcome]
    literals: list[exp.Literal]
    needed: Needed | None
    # Why the statement could not be followed, if it could not.
    problem: str = ""


class _Reader:
    def __init__(self, forms: list[Form], table: QueriedTable, session: SqlSession) -> None:
        self._table = table
        self._session = session
        pushdown, calculator = _ENGINES.get(session.dialect, (PortablePushdown, PortableCalculator))
        self._push = pushdown(table.schema, calculator(session.now, session.zone))
        self._names, self._guesses = find_table([form.query for form in forms], table)
        self._routes: dict[Form, _Route | KioskoError] = {}

    def query(self, statement: Statement, parsed: Parsed) -> Query:
        route = self._route(parsed.form)
        for literal in route.literals:
            literal.set("this", parsed.values[literal.meta["slot"]])

        def wording(written: str) -> str:
            return sql_of(parsed.form.wording[written], self._session.dialect)

        try:
            scans = [offer(clauses, self._push, wording, self._session.dialect) for clauses in route.scans]
        except RecursionError:
            raise too_complex() from None
        expression = _combined(scans, set())
        conditions = {}
        for scan in scans:
            for condition, _ in scan.conditions:
                mended = _combined(scans, {condition}) if condition.rewrite else None
                conditions[condition] = replace(condition, mended=mended) if mended else condition
        unlisted = [SqlCondition(sql=abridged(wording(text)), why=why) for text, why in route.unreached.items()]
        doubts = [each for scan in scans for each in scan.doubts] + [c for c in unlisted if c.why in NOT_UNDERSTOOD]

        notes = [*self._guesses, *filter(None, [route.problem])]
        for clause in (clause for clauses in route.scans for clause in clauses):
            for column, day in _midnights(clause, self._push):
                notes.append(_midnight_trap(wording(clause.written), column, day))
        notes += _quoted_columns(statement, self._table) if self._session.dialect == SPARK else []
        notes += surprises(expression, expression, self._table.schema)
        has_rewrites = any(condition.rewrite for condition in conditions)
        query = Query(
            text=abridged(" ".join(statement.text.split())),
            expression=expression,
            mended=_combined(scans, set(conditions)) if has_rewrites else expression,
            notes=tuple(dict.fromkeys(notes)),
            conditions=(*conditions.values(), *unlisted),
            shape=parsed.form.shape,
            doubt=route.problem or (joined(f"`{doubts[0].sql}`:", doubts[0].reason) if doubts else ""),
        )
        if route.needed is None:
            return query
        used, tested = route.needed
        left = {name for each in conditions if each.why != "pushed" and not each.rewrite for name in each.columns}
        return replace(query, needs=used | tested, only_tested=tested - used - left)

    def _route(self, form: Form) -> _Route:
        if form not in self._routes:
            try:
                self._routes[form] = self._follow(form)
            except KioskoError as error:
                self._routes[form] = error
            except RecursionError:
                self._routes[form] = too_complex()
        if isinstance(route := self._routes[form], KioskoError):
            raise KioskoError(*route.args)
        return route

    def _follow(self, form: Form) -> _Route:
        read = {name_of(node) for _, node in tables_read(form.query)}
        names = [name for name in self._names if name in read]
        if not read:
            raise KioskoError(tr("La sentencia no lee ninguna tabla."))
        if not names:
            raise KioskoError(tr("La sentencia no lee `{table}`.", table=".".join(self._table.name or self._names[0])))
        # Rows with no table name may fit several tables equally well. Each is then read as if it were the one.
        readings: list[list[Name]] = [names] if self._table.name else [[name] for name in names]
        scans: list[list[Clause]] = []
        missing: dict[str, Outcome] = {}
        problem = ""
        needed = None
        try:
            for reading in readings:
                root = qualified(form.query.copy() if readings[1:] else form.query, reading, self._table.schema)
                found, is_whole = clauses_by_scan(root, self._session.dialect)
                scans += found if is_whole else [*found, []]
                missing |= unreached(root, found, self._table.schema, is_whole=is_whole)
                needed = None if readings[1:] else needed_columns(root, self._table.schema)
        except SqlglotError as error:
            problem = tr("No pude seguir la sentencia ({error}): supongo que lo lee todo.", error=abridged(str(error)))
            scans = [[]]
            missing = dict.fromkeys(form.wording, "unknown")
        nodes = [*form.wording.values(), *(clause.node for clauses in scans for clause in clauses)]
        literals = [each for node in nodes for each in node.find_all(exp.Literal) if "slot" in each.meta]
        return _Route(scans, missing, literals, needed, problem)


def _combined(scans: list[Scan], rewritten: set[SqlCondition]) -> ex.BooleanExpression:
    """Return one filter that plans the files of all the scans, with these conditions rewritten."""
    filters = []
    for scan in scans:
        added = [found for condition, found in scan.conditions if found is not None and condition in rewritten]
        parts: list[Any] = [part for found in [*scan.filters, *added] for part in operands(found, ex.And)]
        covered = [part.term for part in parts if type(part) in _EXCLUDE_NULLS]
        kept = [part for part in parts if not (isinstance(part, ImpliedNotNull) and part.term in covered)]
        filters.append(ex.And(ex.AlwaysTrue(), ex.AlwaysTrue(), *_distinct(kept)))
    return ex.Or(ex.AlwaysFalse(), ex.AlwaysFalse(), *_distinct(filters)) if len(filters) != 1 else filters[0]


def _distinct(filters: list[Any]) -> list[ex.BooleanExpression]:
    return list({repr(each): each for each in filters}.values())


def _quoted_columns(statement: Statement, table: QueriedTable) -> list[str]:
    """Warn of a column's name in double quotes, as other engines write it. To Spark it is a piece of text."""
    for field in table.schema.fields:
        if (name := f'"{field.name}"') in statement.text:
            warning = tr(
                "Para Spark, {name} es un texto, y no una columna. Si tu SQL es de otro motor, indica su `dialect`.",
                name=name,
            )
            return [warning]
    return []


def _midnights(clause: Clause, push: Pushdown) -> Iterator[tuple[str, Any]]:
    """Yield the column and the day where a condition compares a timestamp with a day, as with its midnight."""
    if not (clause.whole and clause.written):
        return
    for node in clause.node.find_all(exp.Between, exp.LTE, exp.EQ):
        column = None if isinstance(bare(node.this), exp.Cast) else push.column(node.this)
        if not column or not isinstance(column.kind, types.TimestampType | types.TimestamptzType):
            continue
        with suppress(Unpushable), push.calculator.checking():
            value = push.calculator(node.args.get("high") or node.expression)
            clock = wall_clock(value, push.calculator.zone)
            if clock.time() == time() and ":" not in str(value):
                yield column.name, clock.date()


def _midnight_trap(condition: str, column: str, day: Any) -> str:
    return tr(
        "En `{condition}`, del día {day} solo entra su primer instante, la medianoche. Para tenerlo "
        "entero, usa un rango que termine en `{column} < '{next}'`.",
        condition=abridged(condition, 120),
        day=day,
        column=column,
        next=day + timedelta(days=1),
    )
