"""Test many filters against many files or row groups at once. The rules are Iceberg's, applied to ranks with NumPy."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyiceberg import expressions as ex
from pyiceberg.expressions.visitors import IN_PREDICATE_LIMIT, bind, rewrite_not
from pyiceberg.transforms import IdentityTransform, Transform

from kiosko.tools.expressions import Joint, fold, is_predicate, literals_of
from kiosko.tools.filters.conditions import after_prefix
from kiosko.tools.iceberg.splitting import Numbers, columns_holding
from kiosko.tools.iceberg.write_settings import WriteSettings
from kiosko.tools.model import Field, Flags, Floats, Plans, Query, fewer
from kiosko.tools.pricing.sample import JUST, Ranked, Sample
from kiosko.tools.workload import Workload

# A filter without its values: a column and the number of a comparison, or whether it is an `and` and its parts.
_Shape = tuple[str, int] | tuple[bool, tuple["_Shape", ...]]
# This is past every rank.
_FAR = 1e18
_MOST_REPEATS = 200
_BATCH = 400
_NEGATIONS = (ex.NotEqualTo, ex.NotIn, ex.NotStartsWith)
_LOOKUPS = (ex.EqualTo, ex.In)
_IDENTITY: Transform[Any, Any] = IdentityTransform()
# For each kind of comparison, the neighbours of its value that must be in another partition for it to take whole ones.
_EDGES = {ex.GreaterThanOrEqual: [-1], ex.LessThan: [-1], ex.GreaterThan: [1], ex.LessThanOrEqual: [1]}


class Comparison(NamedTuple):
    """The class of an unbound predicate, and its values. With None, any row meets it."""

    kind: type | None
    values: tuple[Any, ...] = ()

    @classmethod
    def of(cls, predicate: Any) -> "Comparison":
        kind = getattr(predicate, "as_unbound", predicate and type(predicate))
        return cls(kind, tuple(literal.value for literal in literals_of(predicate)))


class Bounds(NamedTuple):
    """One column's lowest and highest rank in each of some files. With only nulls, the lowest is above the highest."""

    low: Floats
    high: Floats
    has_null: Flags


class Comparisons:
    """Some comparisons with one column or partition field, each as the ranks that it wants."""

    def __init__(self, column: Ranked, comparisons: Sequence[Comparison]) -> None:
        self._column = column
        self._comparisons = comparisons
        spans = np.array([self._span(*each) for each in comparisons])
        self._first = spans[:, :1]
        self._last = spans[:, 1:]
        self._lists = {
            row: np.array([*sorted(map(column.place, values)), _FAR])
            for row, (kind, values) in enumerate(comparisons)
            if kind in (ex.In, ex.NotIn)
        }
        self._negated = self._of_kind(*_NEGATIONS)
        self._wants_null = self._of_kind(ex.IsNull)
        self._wants_any = self._of_kind(None, ex.NotNaN)
        self._wants_nan = self._of_kind(ex.IsNaN)
        long_lists = [row for row, places in self._lists.items() if len(places) - 1 > IN_PREDICATE_LIMIT]
        self._ignore_bounds = np.array([*self._negated, *self._wants_nan, *long_lists], np.int64)

    def admit(self, bounds: Bounds) -> Flags:
        """Return, for each comparison and file or row group, whether its min and max allow a match."""
        found = self._overlaps(bounds)
        if len(self._ignore_bounds):
            found[self._ignore_bounds] = True
        return found

    def match(self, ranks: Numbers) -> Flags:
        """Return, for each comparison and value, whether the value meets it."""
        missing = ranks >= self._column.nan
        found = self._overlaps(
            Bounds(np.where(missing, np.inf, ranks), np.where(missing, -np.inf, ranks), ranks == self._column.null)
        )
        found[self._negated] = ~found[self._negated]
        found[self._wants_nan] = ranks == self._column.nan
        return found

    @cached_property
    def found_by_lookups(self) -> tuple[Numbers, Numbers, Floats]:
        """Return the pairs of an = or an `in` and a row that meets it, and how many values of each no row has."""
        order = np.argsort(self._column.ranks, kind="stable")
        edges = np.cumsum([0, *self._column.counts])
        rows = []
        absent = []
        for row in self._of_kind(*_LOOKUPS):
            places = self._lists[row][:-1] if row in self._lists else self._first[row]
            ranks = places[places % 1 == 0].astype(np.int64)
            rows.append(np.concatenate([order[:0], *(order[edges[rank] : edges[rank + 1]] for rank in ranks)]))
            absent.append(len(places) - len(ranks))
        return np.repeat(np.arange(len(rows)), list(map(len, rows))), np.concatenate(rows), np.array(absent, float)

    def _of_kind(self, *kinds: type | None) -> Numbers:
        return np.flatnonzero([each.kind in kinds for each in self._comparisons])

    def _span(self, kind: type | None, values: tuple[Any, ...]) -> tuple[float, float]:
        if not values or kind in (ex.In, ex.NotIn):
            return -_FAR, _FAR
        place = self._column.place(values[0])
        if kind in (ex.StartsWith, ex.NotStartsWith):
            after = after_prefix(values[0])
            return place, max(place, self._column.place(after) - JUST) if after else _FAR
        spans: dict[type | None, tuple[float, float]] = {
            ex.LessThan: (-_FAR, place - JUST),
            ex.LessThanOrEqual: (-_FAR, place),
            ex.GreaterThan: (place + JUST, _FAR),
            ex.GreaterThanOrEqual: (place, _FAR),
        }
        return spans.get(kind, (place, place))

    def _overlaps(self, bounds: Bounds) -> Flags:
        found: Flags = (bounds.low <= self._last) & (bounds.high >= self._first)
        for row, places in self._lists.items():
            found[row] &= places[np.searchsorted(places[:-1], bounds.low)] <= np.minimum(bounds.high, _FAR / 2)
        if len(self._wants_null) or len(self._wants_any):
            found[self._wants_null] = bounds.has_null
            found[self._wants_any] = True
        return found


class Filters:
    """Some queries, prepared for any files of one table. `specs` are those that the table has had.

    What is about comparisons has a row for each of a column's `comparisons`. The rest has a row for each query.
    """

    def __init__(
        self, settings: WriteSettings, queries: Sequence[Query], specs: Sequence[Sequence[Field]] = ()
    ) -> None:
        self.settings = settings
        self.queries = queries
        self._specs = specs
        # By column: the number of each different comparison, one predicate for each, and the (query, number) pairs.
        self.comparisons: dict[str, dict[Comparison, int]] = {}
        self._predicates: dict[str, list[Any]] = defaultdict(list)
        self._uses: dict[str, list[tuple[int, int]]] = defaultdict(list)
        # Filters of one shape are evaluated together. Each is known by its query, and the numbers of its comparisons.
        shapes = defaultdict(list)
        for number, query in enumerate(queries):
            numbers = [number]
            shapes[self._shape(bind(settings.schema, rewrite_not(query.expression), True), numbers)].append(numbers)
        self._shapes = {shape: np.array(each).T for shape, each in shapes.items()}
        # By column, the numbers of the comparisons that ask for values: = and `in`.
        self.lookups = {
            column: numbers
            for column, own in self.comparisons.items()
            if (numbers := [number for each, number in own.items() if each.kind in _LOOKUPS])
        }
        self.on = cache(self._on)
        self.settled = cache(self._settled)
        self.using = cache(self._using)
        self.needs = cache(self._needs)
        self.values_looked_up = cache(self._values_looked_up)
        self._projected = cache(self._project)

    def of(self, queries: Sequence[Query]) -> "Filters":
        """Prepare other queries for the same table."""
        return Filters(self.settings, queries, self._specs)

    @cached_property
    def for_estimates(self) -> "Filters":
        """Return the filters with only so many repeats of each statement as an estimate needs."""
        kinds = Workload(self.queries, {}).kinds
        kept = [query for repeats in kinds.values() for query in fewer(repeats, _MOST_REPEATS)]
        return self if len(kept) == len(self.queries) else self.of(kept)

    @cached_property
    def batches(self) -> list["Filters"]:
        """Return the filters a few hundred at a time, so that their answers for every row group fit in memory."""
        starts = range(0, len(self.queries), _BATCH)
        return [self.of(self.queries[start : start + _BATCH]) for start in starts] if len(starts) > 1 else [self]

    def _values_looked_up(self, column: str) -> list[tuple[Any, ...]]:
        """Return the values of each of a column's lookups."""
        return [each.values for each in self.comparisons[column] if each.kind in _LOOKUPS]

    def combined(self, by_column: Mapping[str, NDArray[Any]], width: int, kind: type = bool) -> NDArray[Any]:
        """Join the comparisons' answers, which are flags or chances. A column that is left out allows everything."""

        def evaluate(shape: _Shape, numbers: Numbers) -> Any:
            first, second = shape
            if isinstance(second, int):
                return by_column[str(first)][numbers[second]] if first in by_column else True
            found: Any = bool(first)
            for position, part in enumerate(second):
                other = evaluate(part, numbers)
                found = other if not position else found * other if first else np.minimum(found + other, True)
            return found

        by_query: NDArray[Any] = np.empty((len(self.queries), width), kind)
        for shape, numbers in self._shapes.items():
            by_query[numbers[0]] = evaluate(shape, numbers)
        return by_query

    def kept(self, sample: Sample, most: int = 4000) -> Floats:
        """Return the share of the rows that each filter keeps, judging by `most` of them."""
        chosen = np.random.default_rng(0).permutation(len(sample))[:most]
        columns = {column: sample.ranked(column) for column in self.comparisons}
        found = {column: self.on(column, ranked).match(ranked.ranks[chosen]) for column, ranked in columns.items()}
        return np.asarray(self.combined(found, len(chosen)).mean(axis=1))

    def _shape(self, expression: ex.BooleanExpression, numbers: list[int]) -> _Shape:
        """Return a filter's shape. Add the number of each comparison to `numbers`, which starts with the query's."""

        def numbered(part: Any) -> _Shape:
            if not is_predicate(part):
                return part == ex.AlwaysTrue(), ()
            column = str(self.settings.schema.find_column_name(part.term.ref().field.field_id))
            known = self.comparisons.setdefault(column, {})
            numbers.append(known.setdefault(Comparison.of(part), len(known)))
            if len(known) > len(self._predicates[column]):
                self._predicates[column].append(part)
            self._uses[column].append((numbers[0], numbers[-1]))
            return column, len(numbers) - 1

        def joined(joint: Joint, left: _Shape, right: _Shape) -> _Shape:
            return joint is ex.And, (left, right)

        return fold(expression, numbered, joined)

    def _on(self, column: str, ranked: Ranked, transform: Transform[Any, Any] = _IDENTITY) -> Comparisons:
        """Return a column's comparisons for some of its values, or for those of a partition field made from it."""
        return Comparisons(ranked, self._projected(column, transform))

    def _project(self, column: str, transform: Transform[Any, Any]) -> list[Comparison]:
        if transform == _IDENTITY:
            return list(self.comparisons[column])
        apply = transform.transform(self.settings.schema.find_type(column))
        return [
            Comparison(each.kind, tuple({*map(apply, each.values)}))
            if each.kind in _LOOKUPS
            else Comparison.of(transform.project("field", predicate))
            for each, predicate in zip(self.comparisons[column], self._predicates[column], strict=True)
        ]

    def _using(self, column: str, *, only_lookups: bool = False) -> Flags:
        """Return whether each query compares the column with a value."""
        asks = [each.kind in _LOOKUPS if only_lookups else bool(each.values) for each in self.comparisons[column]]
        return self._any(column, asks)

    def _any(self, column: str, by_comparison: Sequence[bool]) -> Flags:
        queries, numbers = np.array(self._uses[column]).T
        found = np.zeros(len(self.queries), bool)
        found[queries[np.array(by_comparison)[numbers]]] = True
        return found

    def _settled(self, column: str, fields: tuple[Field, ...]) -> Flags:
        """Return whether each query's comparisons with the column take or leave whole partitions of a spec."""
        found = np.zeros(len(self.queries), bool)
        for transform in (transform for name, transform in fields if name == column):
            apply = transform.transform(self.settings.schema.find_type(column))

            def cuts(each: Comparison, apply: Any = apply, transform: Any = transform) -> bool:
                if transform == _IDENTITY or each.kind in (ex.IsNull, ex.NotNull):
                    return False
                if not (transform.preserves_order and each.values and isinstance(each.values[0], int)):
                    return True
                steps = _EDGES.get(each.kind, [-1, 1])  # type: ignore[arg-type]
                try:
                    return any(apply(value + step) == apply(value) for value in each.values for step in steps)
                except OverflowError:  # Past the calendar's ends.
                    return True

            found |= ~self._any(column, list(map(cuts, self.comparisons[column])))
        return found

    @cached_property
    def _used(self) -> Flags:
        @cache
        def inside(columns: frozenset[str] | None) -> list[bool]:
            return [columns is None or bool(columns_holding([name], list(columns))) for name in self.settings.positions]

        return np.array([inside(query.needs) for query in self.queries])

    def _needs(self, fields: tuple[Field, ...]) -> Flags:
        """Return whether each query reads each of the table's leaf columns, under a spec.

        Spark leaves out a column that is only filtered, if every spec that the table has had settles its conditions.
        """
        needs = self._used.copy()
        for column in {name for name, _ in fields} & self.comparisons.keys():
            unread = np.all([self.settled(column, tuple(spec)) for spec in (fields, *self._specs)], axis=0)
            needs[
                unread & [column in query.only_filtered for query in self.queries], self.settings.positions[column]
            ] = False
        return needs


# Prices queries against one set of files, real or simulated.
Pricer = Callable[[Filters], Plans]
