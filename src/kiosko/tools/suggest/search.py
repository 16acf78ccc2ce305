"""Search the layouts: grow the best so far by one change at a time on a few rows, and try the best again on more."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from math import inf

from kiosko.display.progress_bar import progress_bar
from kiosko.i18n import tr
from kiosko.tools.iceberg.layouts import MAX_PARTITIONS
from kiosko.tools.model import Field, Layout, Plans, Query, choose, clearly_less, fewer, small_file_bytes
from kiosko.tools.pricing.arrangement import Arrangement
from kiosko.tools.pricing.cutting import FEWEST_ROWS, Blocks, Groups
from kiosko.tools.pricing.pruning import Filters
from kiosko.tools.pricing.sample import Sample
from kiosko.tools.pricing.simulation import RealTable
from kiosko.tools.suggest.candidates import Candidates

# The rows of each round, unless the real table has so many row groups that it takes more.
_FIRST_ROUND_ROWS = 20_000
_SECOND_ROUND_ROWS = 80_000
# Every column is tried alone, and this many of them in combination.
_COMBINED_COLUMNS = 6
# Meanwhile, this many queries stand for all those that use none of them.
_STAND_INS = 4
# Each step grows this many layouts.
_GROWN = (3, 2, 1, 1)
_FINALISTS = 10
_PROPOSALS = 3
# A Bloom filter stays if it saves this share of the cost.
_BLOOM_GAIN = 0.02


@dataclass(frozen=True)
class Found:
    # The best layouts that partition by different columns, and last the one with no partitions or sort.
    layouts: list[Layout]
    # The filtered columns that were only tried alone, and those that can neither sort nor partition the rows.
    not_combined: list[str]
    not_tried: list[str]


def search(real: RealTable, filters: Filters, present: Layout | None) -> Found:
    """Search for a table's best layouts. They keep its Bloom filters."""
    plain = real.sample.settings.layout
    row_groups = real.sample.scale * len(real.sample) / real.sizes.group_rows
    few = real.sample.thinned(int(max(_FIRST_ROUND_ROWS, FEWEST_ROWS * row_groups))).shuffled()
    first = _Round(real, few, filters)
    candidates = Candidates(few, filters, real.sizes, present or plain)
    start = replace(plain, bloom=sorted({*plain.bloom_columns, *candidates.bloom}))
    alone = {column: list(candidates.alone(start, column)) for column in candidates.columns}
    columns = sorted(filter(alone.get, alone), key=lambda column: first.cheapest(alone[column]))
    combined = columns[:_COMBINED_COLUMNS]
    if combined != columns:
        first = _Round(real, few, filters.of(_mostly_about(combined, filters.queries)))
    seeds = [start, *([replace(present, bloom=start.bloom)] if present else [])]
    first.cheapest(chain(seeds, *(alone[column] for column in combined)))

    grown: set[Layout] = set()
    with progress_bar(tr("Buscando layouts"), len(_GROWN)) as bar:
        for number in _GROWN:
            for layout in [each for each in _varied(first.priced, number) if each not in grown]:
                first.cheapest(candidates.near(layout, combined))
                grown.add(layout)
            bar.update()

    more = real.sample.thinned(int(max(_SECOND_ROUND_ROWS, 4 * FEWEST_ROWS * row_groups)))
    second = _Round(real, few if len(more) == len(few) else more.shuffled(), filters)
    cheapest = sorted(first.priced, key=lambda layout: first.priced[layout].cost)[:_FINALISTS]
    second.cheapest([start, *cheapest, *_different(first.priced)])
    proposed = [second.with_useful_blooms(layout, plain) for layout in (*_different(second.priced), start)]
    better = [each for each in proposed if clearly_less(second.priced[each].cost, second.cheapest([plain]))]
    return Found(
        [*dict.fromkeys(better), plain], columns[_COMBINED_COLUMNS:], [each for each in alone if not alone[each]]
    )


class _Round:
    """The pricing of layouts on some of the rows, which are taken to compress alike under all of them.

    The rows are shuffled, so that a layout has to declare the order that it needs: Spark keeps no other.
    """

    def __init__(self, real: RealTable, sample: Sample, filters: Filters) -> None:
        self._sample = sample
        self.priced: dict[Layout, Plans] = {}
        self._real = real
        self._filters = filters
        self._files = cache(self._cut)

    def cheapest(self, layouts: Iterable[Layout]) -> float:
        """Price the layouts that are worth proposing, and return the lowest cost."""
        costs = [inf]
        for layout in layouts:
            if cut := self._files(layout.fields):
                if layout not in self.priced:
                    groups, files = cut
                    arranged = Arrangement(layout, groups, groups.order(layout.order), files, self._real.sizes)
                    self.priced[layout] = arranged.price(self._filters)
                costs.append(self.priced[layout].cost)
        return min(costs)

    def with_useful_blooms(self, layout: Layout, plain: Layout) -> Layout:
        for column in sorted({*layout.bloom_columns} - {*plain.bloom_columns}):
            without = replace(layout, bloom=[each for each in layout.bloom_columns if each != column])
            if self.cheapest([layout]) >= self.cheapest([without]) * (1 - _BLOOM_GAIN):
                layout = without
        return layout

    def _cut(self, fields: Sequence[Field]) -> tuple[Groups, Blocks] | None:
        """Return a spec's files, unless they are small, or its partitions are more than the rows can tell about."""
        sample = self._sample
        groups = Groups(sample, fields)
        most = min(MAX_PARTITIONS, len(sample) / FEWEST_ROWS if sample.scale > 1 else inf)
        if fields and len(groups.counts) > most:
            return None
        files = groups.files(self._real.sizes.per_row(groups.rows))
        is_small = files.median_bytes(self._real.bytes) < small_file_bytes(sample.target)
        return None if fields and is_small else (groups, files)


def _mostly_about(columns: Sequence[str], queries: Sequence[Query]) -> list[Query]:
    """Return the queries that filter on any of these columns, and a few that stand for the others."""
    kept = [query for query in queries if not query.columns.isdisjoint(columns)]
    return [*kept, *fewer([query for query in queries if query.columns.isdisjoint(columns)], _STAND_INS)]


def _varied(priced: Mapping[Layout, Plans], number: int) -> Iterator[Layout]:
    """Yield the cheapest few layouts that differ in their partition columns or in their first sort column."""
    seen: set[object] = set()
    for layout in sorted(priced, key=lambda layout: (priced[layout].cost, priced[layout].complexity)):
        if len(seen) < number and (key := (_partitioned_by(layout), layout.order[:1])) not in seen:
            seen.add(key)
            yield layout


def _different(priced: Mapping[Layout, Plans]) -> list[Layout]:
    """Return the best layout, and then the best that partition by other columns."""
    left = dict(priced)
    chosen: list[Layout] = []
    while left and len(chosen) < _PROPOSALS:
        chosen.append(best := next(choose(left)))
        left = {layout: plans for layout, plans in left.items() if _partitioned_by(layout) != _partitioned_by(best)}
    return chosen


def _partitioned_by(layout: Layout) -> frozenset[str]:
    return frozenset(column for column, _ in layout.fields)
