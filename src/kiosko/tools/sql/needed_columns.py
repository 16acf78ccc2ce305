"""Find the columns of the user's table that a statement makes the engine read."""

from collections.abc import Iterator
from typing import NamedTuple

from pyiceberg.schema import Schema
from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from kiosko.tools.iceberg.layouts import row_fields
from kiosko.tools.sql.reach import entered_scopes
from kiosko.tools.sql.table_names import is_ours

# The fields that are taken from a struct, one inside another.
_Path = tuple[str, ...]
# A query, the position of one of its columns, and what is taken from that. With no position, only its rows are needed.
_Demand = tuple[exp.Expr, int | None, _Path]


class Needed(NamedTuple):
    """Columns, or fields of structs, by name."""

    used: frozenset[str]
    # Those that a condition of the table's own WHERE is about, when it is about no other.
    tested: frozenset[str]


def needed_columns(root: Scope, schema: Schema) -> Needed | None:
    """Follow a qualified statement from its result down to the table. Return None if it may need every column."""
    tree = root.expression
    if any(node.meta.get("target") or node.alias_column_names for node in tree.find_all(exp.Table)):
        return None
    if tree.find(exp.Pivot) or any(each.args.get("recursive") for each in tree.find_all(exp.With)):
        return None
    return _Trace(root, schema).needed()


class _Trace:
    def __init__(self, root: Scope, schema: Schema) -> None:
        # Every source of the statement has an alias of its own.
        scopes = entered_scopes(root)
        self._sources = {alias: source for scope in scopes for alias, (_, source) in scope.selected_sources.items()}
        self._aliases = {id(scope.expression): list(scope.selected_sources) for scope in scopes}
        self._columns = [field.name for field in schema.fields]
        self._names = {name.lower(): name for name in row_fields(schema)}
        self._used: set[str] = set()
        self._tested: set[str] = set()
        self._pending = list(_whole(root.expression))

    def needed(self) -> Needed:
        done = set()
        while self._pending:
            query, position, path = self._pending.pop()
            if (key := (id(query), position, path)) not in done:
                done.add(key)
                self._meet(query, position, path)
        return Needed(frozenset(self._used), frozenset(self._tested))

    def _meet(self, query: exp.Expr, position: int | None, path: _Path) -> None:
        if isinstance(query, exp.Subquery):
            self._pending.append((query.this, position, path))
        elif isinstance(query, exp.SetOperation):
            self._pending += [(branch, position, path) for branch in (query.left, query.right)]
        if position is None:
            self._rows_of(query)
        elif isinstance(query, exp.Select) and position < len(query.selects):
            output = query.selects[position].unalias()
            if isinstance(output, exp.Column):
                self._used.update(self._use(output, path))
            else:
                self._used.update(self._columns_in(output))

    def _rows_of(self, query: exp.Expr) -> None:
        """Demand what decides which rows a query has, whichever of its columns are used."""
        compares_rows = isinstance(query, exp.Intersect | exp.Except) or query.args.get("distinct")
        if compares_rows or query.args.get("by_name"):
            self._pending += _whole(query)
        for part in query.iter_expressions():
            if isinstance(part, exp.Where):
                for condition in part.this.flatten(unnest=False) if isinstance(part.this, exp.And) else [part.this]:
                    columns = set(self._columns_in(condition))
                    is_alone = len(columns) == 1 and not query.args.get("joins")
                    (self._tested if is_alone else self._used).update(columns)
            elif part.arg_key not in ("this", "expression", "expressions", "with_"):
                self._used.update(self._columns_in(part))
        if isinstance(query, exp.Select):  # A generator makes rows even if nothing uses its column.
            generators = (each for each in query.selects if each.find(exp.Explode, exp.Inline))
            self._used.update(name for each in generators for name in self._columns_in(each))

    def _columns_in(self, part: exp.Expr) -> Iterator[str]:
        """Yield the table's columns in part of a query, and demand what it takes from other queries."""
        for node in part.walk(prune=lambda node: isinstance(node, exp.Column | exp.Select | exp.SetOperation)):
            if isinstance(node, exp.Column):
                yield from self._use(node, _fields_taken(node))
            elif isinstance(node, exp.Table) and isinstance(source := self._sources.get(node.alias_or_name), Scope):
                self._pending.append((source.expression, None, ()))
            elif isinstance(node, exp.Select | exp.SetOperation):
                holder = node.find_ancestor(exp.From, exp.Join, exp.Exists, exp.Condition, exp.Lateral, exp.Select)
                only_rows = isinstance(holder, exp.From | exp.Join | exp.Exists)
                self._pending += [(node, None, ())] if only_rows else _whole(node)
            elif isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
                for alias in self._aliases.get(id(node.parent_select), ()):
                    yield from self._use(exp.Column(this=exp.Star(), table=exp.to_identifier(alias)), ())

    def _use(self, column: exp.Column, path: _Path) -> Iterator[str]:
        source = self._sources.get(column.table)
        if is_ours(source) and column.is_star:
            yield from self._columns
        elif is_ours(source):
            # Past a list or a map, the whole column is taken.
            names = (".".join([column.name, *path[:length]]).lower() for length in range(len(path), -1, -1))
            yield from [self._names[name] for name in names if name in self._names][:1]
        elif query := source.expression if isinstance(source, Scope) else _giving_its_name(column):
            for position, output in enumerate(getattr(query, "selects", ())):
                if column.is_star or output.is_star or output.alias_or_name == column.name:
                    self._pending.append((query, position, path))


def _giving_its_name(column: exp.Column) -> exp.Query | None:
    """Return the query whose own output an unqualified column names, as in an ORDER BY."""
    return None if column.table else column.find_ancestor(exp.Select, exp.SetOperation)


def _whole(query: exp.Expr) -> list[_Demand]:
    return [(query, position, ()) for position in (None, *range(len(getattr(query, "selects", ()))))]


def _fields_taken(node: exp.Expr) -> _Path:
    path = []
    while isinstance(node.parent, exp.Dot) and node.arg_key == "this":
        node = node.parent
        path.append(node.name)
    return tuple(path)
