"""Work out the files and row groups that a layout would have, with their min and max, without writing them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kiosko.tools.iceberg.encoding import file_count
from kiosko.tools.iceberg.splitting import Numbers, group_numbers
from kiosko.tools.model import Field, Floats, SortKeys
from kiosko.tools.pricing.pruning import Bounds
from kiosko.tools.pricing.sample import Ranked, Sample, stable_order

# A min and a max cannot be told from fewer sample rows than this.
FEWEST_ROWS = 8


@dataclass(frozen=True, kw_only=True)
class Blocks:
    """Partitions, files or row groups at one size. A block is one, or a run of them if one has too few sample rows."""

    scale: float
    # For each block: its partition, the block that it was cut from, and where it starts in the ordered sample.
    group: Numbers
    parent: Numbers
    start: Numbers
    # Its sample rows, its real rows, and how many files or row groups it is.
    sampled: Numbers
    rows: Floats
    count: Floats

    @property
    def undersampled(self) -> bool:
        """True if the sample has too few rows for most of them."""
        return self.scale > 1 and 2 * self.count[self.sampled < FEWEST_ROWS * self.count].sum() > self.count.sum()

    def median_bytes(self, table_bytes: float) -> float:
        """Return the size of the median one, if all together take `table_bytes`."""
        rows = self.rows / self.count
        order = np.argsort(rows)
        middle = np.searchsorted(np.cumsum(self.count[order]), self.count.sum() / 2)
        return float(rows[order[middle]] * (table_bytes / self.rows.sum()))

    def cut(self, pieces: Floats) -> "Blocks":
        """Cut each block into this many pieces of equal rows."""
        full = self.rows / pieces
        together = np.ceil(FEWEST_ROWS * self.scale / full) if self.scale > 1 else np.ones(len(full))
        blocks = np.ceil(pieces / together).astype(np.int64)
        parent = np.repeat(np.arange(len(blocks)), blocks)
        before = (np.arange(len(parent)) - (np.cumsum(blocks) - blocks)[parent]) * together[parent]
        rows_before = before * full[parent]
        inside = np.minimum(np.round(rows_before / self.scale), np.maximum(self.sampled[parent] - 1, 0))
        start = self.start[parent] + inside.astype(np.int64)
        return Blocks(
            scale=self.scale,
            group=self.group[parent],
            parent=parent,
            start=start,
            sampled=np.diff(start, append=self.sampled.sum()),
            rows=np.minimum((together * full)[parent], self.rows[parent] - rows_before),
            count=np.minimum(together[parent], pieces[parent] - before),
        )

    def row_groups(self, most_rows: float) -> "Blocks":
        """Cut these files into row groups, as the writer does."""
        return self.cut(self.count * np.ceil(self.rows / self.count / max(most_rows, 1)))


class Groups:
    """A sample's rows, grouped by partition. With `apart`, rows that differ in it never share a file either."""

    def __init__(self, sample: Sample, fields: Sequence[Field], apart: Numbers | None = None) -> None:
        self.sample = sample
        self.fields = tuple(fields)
        keys = [sample.ranked(*field).ranks for field in fields]
        self.numbers = group_numbers([*keys, *([] if apart is None else [apart])], len(sample))
        self.counts = np.bincount(self.numbers)
        self.rows: Floats = self.counts.astype(np.float64) * sample.scale
        # The position of one row of each group.
        self.members = np.empty(len(self.counts), np.int64)
        self.members[self.numbers] = np.arange(len(sample))

    def order(self, sort: SortKeys) -> Numbers:
        """Return the rows' positions by group, and by `sort` within each."""
        within = self.sample.order(sort)
        return stable_order(self.numbers, within) if len(self.counts) > 1 else within

    def files(self, row_bytes: Floats | float, at_least: int = 1) -> Blocks:
        """Cut the groups into files as the writer does, if each real row takes `row_bytes`.

        No group gets more files than it would with `at_least` rows in each.
        """
        numbers = np.arange(len(self.counts))
        whole = Blocks(
            scale=self.sample.scale,
            group=numbers,
            parent=numbers,
            start=np.cumsum(self.counts) - self.counts,
            sampled=self.counts,
            rows=self.rows,
            count=np.ones(len(numbers)),
        )
        by_size = file_count(self.rows * row_bytes, self.sample.target)
        return whole.cut(np.minimum(by_size, np.ceil(self.rows / at_least)))


def bounds_of(column: Ranked, order: Numbers, blocks: Blocks) -> Bounds:
    """Return a column's min and max in each block, as the real rows would have them."""
    ranks = column.ranks.take(order)
    least = np.minimum.reduceat(ranks, blocks.start)
    most = np.maximum.reduceat(ranks, blocks.start)
    low = least.astype(np.float64)
    high = most.astype(np.float64)
    if column.has_missing:
        high = np.maximum.reduceat(np.where(ranks < column.nan, ranks, -1), blocks.start).astype(np.float64)
    if blocks.scale > 1:
        low, high = _widened(low, high, blocks)
    if column.has_missing:  # A block with only NaN and nulls fails every comparison.
        low[least >= column.nan] = np.inf
        high[least >= column.nan] = -np.inf
    return Bounds(low, high, most == column.null)


def merged(bounds: Bounds, firsts: Numbers) -> Bounds:
    """Return the bounds of files, given those of their row groups and the position of each file's first."""
    low, high, has_null = bounds
    return Bounds(
        np.minimum.reduceat(low, firsts), np.maximum.reduceat(high, firsts), np.logical_or.reduceat(has_null, firsts)
    )


def _widened(low: Floats, high: Floats, blocks: Blocks) -> tuple[Floats, Floats]:
    """Stretch each range to cover the rows that the sample left out.

    On average they reach as far past each end as the sample's values lie apart. But two neighbouring blocks that do not
    overlap are in order, and meet halfway.
    """
    reach = np.floor((high - low) / np.maximum(blocks.sampled - 1, 1) * (1 - 1 / blocks.scale))
    wider_low = low - reach
    wider_high = high + reach
    ordered = (blocks.group[:-1] == blocks.group[1:]) & (high[:-1] <= low[1:]) & (low <= high)[:-1] & (low <= high)[1:]
    halfway = (high[:-1] + low[1:]) / 2
    wider_high[:-1][ordered] = halfway[ordered]
    wider_low[1:][ordered] = np.minimum(halfway + 0.1, low[1:])[ordered]
    return wider_low, wider_high
