"""Make other queries of each kind: the same filter, for another customer, another day or another range."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from math import ceil
from typing import Any

import numpy as np
from pyiceberg import expressions as ex
from pyiceberg.expressions.visitors import IN_PREDICATE_LIMIT, bind, rewrite_not
from pyiceberg.types import DateType

from kiosko.tools.expressions import LOWER_END, UPPER_END, literals_of, new_predicate, predicates, replaced
from kiosko.tools.iceberg.times import TIME_TYPES
from kiosko.tools.model import Query, fewer, spread
from kiosko.tools.pricing.sample import Ranked, Sample
from kiosko.tools.workload import Workload

# The queries of each kind. A light one has fewer, so that all together stay near `_IN_ALL`.
_MOST = 24
_IN_ALL = 120
# A column with this few values may be a flag, whose rare value is not like its common one.
_FEW_VALUES = 12
_TIMES_AS_COMMON = 10


def with_other_values(workload: Workload, sample: Sample) -> Workload:
    """Return several queries of each kind, which share its weight. Values are invented only if it has few repeats."""
    queries: list[Query] = []
    for kind, given in workload.kinds.items():
        wanted = max(1, min(_MOST, round(_IN_ALL * workload.shares[kind])))
        # One row from each stretch of the sample, so that the whole period is tried.
        rows = ((np.arange(wanted) + np.random.default_rng(0).random(wanted)) / wanted * len(sample)).astype(int)
        if 2 * len(given) > wanted or _has_a_long_list(given[0].mended):
            queries += fewer(given, wanted)
            continue
        for query, row in zip(spread(given, wanted), rows, strict=True):
            expression = _like(query.expression, sample, row)
            mended = _like(query.mended, sample, row) if query.rewrites else expression
            queries.append(replace(query, expression=expression, mended=mended))
    return Workload(queries, {})


def _has_a_long_list(expression: ex.BooleanExpression) -> bool:
    """True if the filter already has so many values that others would plan alike."""
    return any(len(getattr(each, "literals", ())) > IN_PREDICATE_LIMIT for each in predicates(expression))


def _like(expression: ex.BooleanExpression, sample: Sample, row: int) -> ex.BooleanExpression:
    """Move a filter's values to those of a row.

    An equality takes the row's value, and a range with two ends keeps its length. One that is open at an end, such as
    "since Monday", stays: there, the value is what makes the kind.
    """
    bound = bind(sample.schema, rewrite_not(expression), True)
    draw = np.random.default_rng(row)
    ranges = defaultdict(list)
    for each in predicates(bound):
        if isinstance(each, LOWER_END + UPPER_END):
            ranges[each.term.ref().field].append(each)
    moves = {}
    for field, ends in ranges.items():
        column = sample.ranked(str(sample.schema.find_column_name(field.field_id)))
        first, last = (pick(ends, key=lambda each: each.literal.value) for pick in (min, max))
        low = first.literal.value
        high = last.literal.value
        if isinstance(first, LOWER_END) and isinstance(last, UPPER_END) and low < high and column.nan:
            rank = _rank_like(column, row, None, draw)
            if not isinstance(field.field_type, TIME_TYPES):
                moves[field] = _rank_shift(column, low, high, rank)
            else:
                moves[field] = _calendar_shift(column, low, high, rank, "D" if field.field_type == DateType() else "us")
    asked: dict[str, count[int]] = defaultdict(count)

    def change(predicate: Any) -> ex.BooleanExpression:
        field = predicate.term.ref().field
        name = str(sample.schema.find_column_name(field.field_id))
        column = sample.ranked(name)
        values = [literal.value for literal in literals_of(predicate)]
        if isinstance(predicate, ex.BoundEqualTo | ex.BoundIn | ex.BoundStartsWith) and column.nan:
            # The first value of each column comes from one row, so that the values occur together.
            others = [column.value(_rank_like(column, None if next(asked[name]) else row, v, draw)) for v in values]
            values = [others[0][: len(values[0])]] if isinstance(predicate, ex.BoundStartsWith) else others
        elif isinstance(predicate, LOWER_END + UPPER_END) and field in moves:
            values = [moves[field](values[0])]
        arguments = [values] if isinstance(predicate, ex.BoundSetPredicate) else values
        return new_predicate(predicate.as_unbound, name, *arguments)

    return replaced(bound, change)


def _rank_like(column: Ranked, row: int | None, value: Any, draw: np.random.Generator) -> int:
    """Return the rank in a row, if that is a value like the given one, and otherwise a random one that is."""
    counts = column.counts
    if value is not None and len(counts) <= _FEW_VALUES and (place := column.place(value)) == int(place):
        own = counts[int(place)]
        counts = counts * ((counts <= own * _TIMES_AS_COMMON) & (counts * _TIMES_AS_COMMON >= own))
    for rank in (
        *([] if row is None else [column.ranks[row]]),
        *column.ranks[draw.integers(len(column.ranks), size=4)],
    ):
        if rank < column.nan and counts[rank]:
            return int(rank)
    return int(draw.choice(len(counts), p=counts / counts.sum()))


@dataclass(frozen=True)
class _Periods:
    """Years, months, days or hours, numbered from 1970, for a column that counts days or microseconds.

    Both are named as in NumPy: `_Periods("M", "D").holding(31)` is 1, because day 31 is in February 1970.
    """

    length: Any
    unit: Any

    def holding(self, value: int) -> int:
        return int(np.datetime64(value, self.unit).astype(f"M8[{self.length}]").astype(np.int64))

    def start(self, number: int) -> int:
        return int(np.datetime64(number, self.length).astype(f"M8[{self.unit}]").astype(np.int64))

    @property
    def day(self) -> int:
        return _Periods("D", self.unit).start(1)

    def nearest(self, value: int) -> int:
        """Return the year or month that starts within a day of the value, or else the period that holds it."""
        return self.holding(value + self.day if self.length in "YM" else value)

    def span(self, low: int, high: int) -> bool:
        """True if the range is a whole number of periods, give or take a time zone."""
        on_edges = all(abs(end - self.start(self.nearest(end))) <= self.day for end in (low, high))
        return on_edges and self.nearest(high) > self.nearest(low)

    def shifted(self, value: int, by: int) -> int:
        number = self.nearest(value)
        return value + self.start(number + by) - self.start(number)


def _periods_of(low: int, high: int, unit: str) -> _Periods:
    """Return the periods that a range moves by. A calendar month must stay one, which matters to `month` partitions."""
    for length in "YM":
        if _Periods(length, unit).span(low, high):
            return _Periods(length, unit)
    days = _Periods("D", unit)
    return days if 2 * (high - low) >= days.day else _Periods("h", unit)


def _calendar_shift(column: Ranked, low: int, high: int, rank: int, unit: str) -> Callable[[int], int]:
    """Return a function that moves a range's ends towards a value by whole periods, and keeps them within the data."""
    periods = _periods_of(low, high, unit)
    length = periods.nearest(high) - periods.nearest(low)
    earliest = periods.holding(column.value(0))
    latest = periods.holding(column.value(column.nan - 1))
    wanted = periods.holding(column.value(rank)) - length // 2
    first = max(earliest, min(wanted, latest + 1 - length))
    return partial(periods.shifted, by=first - periods.nearest(low))


def _rank_shift(column: Ranked, low: Any, high: Any, rank: int) -> Callable[[Any], Any]:
    """Return a function that moves a range's ends around a value, keeping the number of rows between them.

    A range over rare values stays where it is if, among common ones, it could not help holding many more rows.
    """
    reached = np.cumsum(column.counts)

    def rows_below(value: Any) -> int:
        below = ceil(column.place(value))
        return int(reached[below - 1]) if below else 0

    length = max(rows_below(high) - rows_below(low), 1)
    by = max(0, min(reached[rank] - length // 2, reached[-1] - length - 1)) - rows_below(low)

    def moved(value: Any) -> Any:
        rows = rows_below(low) + length if value == high else rows_below(value)
        return column.value(min(int(np.searchsorted(reached, rows + by, side="right")), column.nan - 1))

    new_length = rows_below(moved(high)) - rows_below(moved(low))
    return moved if length / 2 <= new_length <= length * 2 else lambda value: value
