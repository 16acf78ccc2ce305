"""List the partition fields, sort orders and Bloom filters worth trying for a workload."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from math import log10
from typing import Any

from pyiceberg import transforms, types
from pyiceberg.transforms import Transform

from kiosko.tools.expressions import ImpliedNotNull, predicates
from kiosko.tools.iceberg.layouts import writable
from kiosko.tools.iceberg.times import TIME_TYPES
from kiosko.tools.model import Field, Layout
from kiosko.tools.pricing.pruning import Filters
from kiosko.tools.pricing.sample import Sample
from kiosko.tools.pricing.sizes import Sizes

_MAX_IDENTITIES = 1000
_BUCKETS = [2**power for power in range(1, 11)]
_RANGES = (4, 16, 64, 256)


class Candidates:
    """The parts that a layout may be made of. It has up to two partition fields, and up to two sort columns."""

    def __init__(self, sample: Sample, filters: Filters, sizes: Sizes, present: Layout) -> None:
        schema = sample.schema
        self._schema = schema
        shares: Counter[str] = Counter()
        for query in filters.queries:
            asked = (each for each in predicates(query.expression) if not isinstance(each, ImpliedNotNull))
            shares.update(dict.fromkeys((each.term.name for each in asked), query.weight))
        # The filtered columns, first those of the heaviest queries.
        self.columns = [column for column, _ in shares.most_common()]
        # A dictionary already does what a Bloom filter would.
        dictionary = sizes.columns.dictionary[-1]
        looked_up = (column for column in filters.lookups if writable(Layout(bloom=[column]), schema))
        self.bloom = [column for column in looked_up if not dictionary[sample.settings.positions[column]]]
        sorted_by = {column: writable(Layout(sort=[column]), schema, present) for column in self.columns}
        self._keys = {column: layout.order[0] for column, layout in sorted_by.items() if layout}
        # A second sort column skips nothing unless some value of the first fills much of a row group.
        fill = sizes.group_rows / 2 / sample.scale
        self._leaves_ties = cache(lambda column: sample.ranked(column).counts.max(initial=0) > fill)
        self._ladder = cache(lambda column: list(_fields(sample, column, column in filters.lookups)))

    def alone(self, layout: Layout, column: str) -> Iterator[Layout]:
        """Yield the layout sorted by a column or, if that cannot be, partitioned by it."""
        if column in self._keys:
            yield Layout.of(order=[self._keys[column]], bloom=layout.bloom_columns)
        else:
            yield from (Layout.of([field], bloom=layout.bloom_columns) for field in self._ladder(column))

    def near(self, layout: Layout, columns: Sequence[str]) -> Iterator[Layout]:
        """Yield the layouts that are one change away, using these columns."""
        for fields in self._specs_near(layout.fields, columns):
            times_first = sorted(fields, key=lambda each: (not self._is_time(each[0]), each[0]))
            yield Layout.of(times_first, layout.order, layout.bloom_columns)
        first = layout.order[:1]
        keys = [self._keys[column] for column in columns if column in self._keys]
        pairs = [pair for old in first for new in keys if new.column != old.column for pair in [(old, new), (new, old)]]
        pairs = [pair for pair in pairs if self._leaves_ties(pair[0].column)]
        for order in [(), first, *((key,) for key in keys), *pairs]:
            yield Layout.of(layout.fields, order, layout.bloom_columns)

    def _specs_near(self, fields: Sequence[Field], columns: Sequence[str]) -> Iterator[list[Field]]:
        with_one_less = [[other for other in fields if other != field] for field in fields]
        yield from with_one_less
        for column in columns:
            ladder = self._ladder(column)
            others = [field for field in fields if field[0] != column]
            if len(others) < len(fields):
                yield from ([*others, field] for field in ladder)
                continue
            # A new column starts with fewer choices of buckets. A later step tries those between them.
            buckets = [field for field in ladder if isinstance(field[1], transforms.BucketTransform)]
            for kept in [others] if len(fields) < 2 else with_one_less:
                yield from ([*kept, field] for field in ladder if field not in buckets[2::2])

    def _is_time(self, column: str) -> bool:
        return isinstance(self._schema.find_type(column), TIME_TYPES)


def _fields(sample: Sample, column: str, looked_up: bool) -> Iterator[Field]:
    """Yield the column's fields, from coarse to fine. Skip one that splits the rows as an earlier one does."""
    seen = {1}
    for transform in _transforms(sample, column, looked_up):
        if writable(Layout([(column, transform)]), sample.schema):
            ranked = sample.ranked(column, transform)
            partitions = ranked.nan + ranked.has_missing
            is_bucket = isinstance(transform, transforms.BucketTransform)
            # In UTC, a local year ends with a few hours of the next one. That is no reason to partition by year.
            is_stub = isinstance(transform, transforms.TimeTransform) and ranked.counts.max(initial=0) > 0.99 * len(
                sample
            )
            if partitions > 1 and not is_stub and (is_bucket or partitions not in seen):
                yield column, transform
            seen.add(1 if is_bucket else partitions)


def _transforms(sample: Sample, column: str, looked_up: bool) -> Iterator[Transform[Any, Any]]:
    kind = sample.schema.find_type(column)
    ranked = sample.ranked(column)
    if isinstance(kind, TIME_TYPES):
        yield from map(transforms.parse_transform, ("year", "month", "day", "hour"))
        return
    if isinstance(kind, types.FloatType | types.DoubleType) or not ranked.nan:
        return
    # If many values occur only once in a sample, the real table has many more that the sample lacks.
    if ranked.nan <= _MAX_IDENTITIES and 20 * (ranked.counts == 1).sum() <= len(sample):
        yield transforms.IdentityTransform()
    if looked_up:
        yield from (transforms.BucketTransform(buckets) for buckets in _BUCKETS if 2 * buckets <= ranked.nan)
    if isinstance(kind, types.StringType):
        yield from map(transforms.TruncateTransform, _prefix_lengths(sample, column))
    elif isinstance(kind, types.IntegerType | types.LongType | types.DecimalType):
        span = int((ranked.value(ranked.nan - 1) - ranked.value(0)) * 10 ** getattr(kind, "scale", 0))
        widths = (_round(span / ranges) for ranges in _RANGES if span >= 2 * ranges)
        yield from (transforms.TruncateTransform(width) for width in widths if width < 2**31)


def _prefix_lengths(sample: Sample, column: str) -> Iterator[int]:
    """Yield the shortest prefixes that make each at least three times the partitions of the one before."""
    last = 0.5
    values = sample.ranked(column).nan
    for length in range(1, 17):
        partitions = sample.ranked(column, transforms.TruncateTransform(length)).nan
        if partitions > _MAX_IDENTITIES or partitions == values:
            return
        if partitions >= 3 * last:
            last = partitions
            yield length


def _round(width: float) -> int:
    """Return the nearest of 1, 2, 5, 10, 20, 50 and so on."""
    options = [step * 10 ** int(log10(width)) for step in (1, 2, 5, 10)]
    return int(min(options, key=lambda option: abs(log10(option / width))))
