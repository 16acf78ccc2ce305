"""Price queries against the simulated files of one layout."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import comb

import numpy as np
from numpy.typing import NDArray

from kiosko.tools.iceberg.splitting import Numbers
from kiosko.tools.model import Flags, Floats, Layout, Plans, Query
from kiosko.tools.pricing.cutting import Blocks, Groups, bounds_of, merged
from kiosko.tools.pricing.pruning import Bounds, Filters
from kiosko.tools.pricing.row_groups import Evidence, bytes_read
from kiosko.tools.pricing.sizes import Columns, Sizes


@dataclass(frozen=True)
class Arrangement:
    """A sample's rows in files and row groups. `order` is their positions under the layout."""

    layout: Layout
    groups: Groups
    order: Numbers
    files: Blocks
    sizes: Sizes
    _bounds: dict[str, Bounds] = field(default_factory=dict, init=False)

    @cached_property
    def row_groups(self) -> Blocks:
        return self.files.row_groups(self.sizes.group_rows)

    @cached_property
    def bytes(self) -> Floats:
        """Return the bytes of each block of files."""
        blooms = sum(self._bloom_bytes(column) for column in self.layout.bloom_columns)
        inside = (self._columns.bytes.sum(axis=1) + blooms) * self.row_groups.count
        return np.asarray(np.bincount(self.row_groups.parent, inside) + self._footers)

    def price(self, filters: Filters, admits: Callable[[Query], Flags] | None = None) -> Plans:
        """Plan and price the filters. `admits` says which groups a query may read, by default their partitions."""
        filters = filters.for_estimates
        files, stored, read, row_groups = np.hstack([self._figures(batch, admits) for batch in filters.batches])
        return Plans(
            layout=self.layout,
            queries=filters.queries,
            files=files,
            bytes=stored,
            read=read,
            row_groups=row_groups,
            open_cost=self.groups.sample.settings.open_cost,
            total_files=int(self.files.count.sum()),
            total_bytes=float(self.bytes.sum()),
            undersampled=self.row_groups.undersampled,
        )

    def _figures(self, filters: Filters, admits: Callable[[Query], Flags] | None) -> Floats:
        """Return each query's planned files, their bytes, the bytes that it reads, and its row groups."""
        groups = self.groups
        sample = groups.sample
        row_groups = self.row_groups
        partitions = {
            column: filters.on(column, ranked, transform).match(ranked.ranks[groups.members])
            for column, transform in groups.fields
            if column in filters.comparisons and (ranked := sample.ranked(column, transform))
        }
        admitted = (
            np.array(list(map(admits, filters.queries))) if admits else filters.combined(partitions, len(groups.counts))
        )
        firsts = np.flatnonzero(np.diff(row_groups.parent, prepend=-1))
        by_file = {}
        columns = {}
        for column in filters.comparisons:
            ranked = sample.ranked(column)
            if column not in self._bounds:
                self._bounds[column] = bounds_of(ranked, self.order, row_groups)
            comparisons = filters.on(column, ranked)
            keys = tuple(key for key in self.layout.order if key.column == column)
            if (recorded := sample.recorded(column, keys)) is not None:
                by_file[column] = comparisons.admit(_truncated(merged(self._bounds[column], firsts), *recorded))
            if column in sample.settings.positions:
                columns[column] = self._evidence(filters, column, partitions.get(column))
        planned = admitted[:, self.files.group] & filters.combined(by_file, len(firsts))
        sizes = self._columns.bytes * row_groups.count[:, None]
        read, left = bytes_read(filters, planned.take(row_groups.parent, axis=1), sizes, columns, self.layout.fields)
        files, stored, footers = np.array([self.files.count, self.bytes, self._footers]) @ planned.T
        return np.array([files, stored, read + footers, left @ row_groups.count.astype(np.float32)])

    @cached_property
    def _columns(self) -> Columns:
        return self.sizes.at(self.row_groups.rows / self.row_groups.count)

    @cached_property
    def _footers(self) -> Floats:
        row_groups = np.bincount(self.row_groups.parent, self.row_groups.count)
        return self.sizes.footer * self.files.count + self.sizes.group_footer * row_groups

    @cached_property
    def _row_group_of(self) -> Numbers:
        """Return the block of row groups that each sample row is in."""
        found = np.empty(len(self.order), np.int64)
        found[self.order] = np.repeat(np.arange(len(self.row_groups.start)), self.row_groups.sampled)
        return found

    def _bloom_bytes(self, column: str) -> Floats:
        settings = self.groups.sample.settings
        if column not in self.layout.bloom_columns or column not in settings.positions:
            return np.zeros(len(self.row_groups.count))
        return settings.bloom_bytes(column, self._columns.distinct[:, settings.positions[column]])

    def _evidence(self, filters: Filters, column: str, partitions: Flags | None) -> Evidence:
        sample = self.groups.sample
        blocks = self.row_groups
        position = sample.settings.positions[column]
        in_range = filters.on(column, sample.ranked(column)).admit(self._bounds[column])
        if not sample.settings.has_statistics(sample.settings.leaves[position]):
            in_range[:] = True
        dictionary = self._columns.bytes[:, position] * self._columns.dictionary[:, position]
        bloom = self._bloom_bytes(column)
        holds = None
        if (lookups := filters.lookups.get(column)) and (dictionary.any() or bloom.any()):
            possible = in_range[lookups] & (True if partitions is None else partitions[lookups][:, blocks.group])
            holds = self._chance_of_holding(filters, column, possible)
            if not dictionary.all():
                per_byte = self._columns.distinct[:, position] / np.maximum(bloom, 1e-9)
                right = np.where(dictionary > 0, 1, 1 - np.interp(per_byte, *_false_positives())).astype(np.float32)
                values = np.array(list(map(len, filters.values_looked_up(column))), np.float32)[:, None]
                holds = 1 - (1 - holds) * (right**values if values.max() > 1 else right)
        return Evidence(in_range, dictionary * blocks.count, bloom * blocks.count, holds)

    def _chance_of_holding(self, filters: Filters, column: str, possible: Flags) -> NDArray[np.float32]:
        """Return, for each lookup and block, the chance that one of its row groups has a value that is looked up.

        The sample shows where some of a value's rows are. The others fall at random in the `possible` blocks, unless
        those seen crowd into a few of them, as an aircraft's flights do into its airline's.
        """
        sample = self.groups.sample
        blocks = self.row_groups
        ranked = sample.ranked(column)
        lookups, rows, absent = filters.on(column, ranked).found_by_lookups
        counts = np.bincount(lookups * possible.shape[1] + self._row_group_of[rows], minlength=possible.size)
        times = counts.reshape(possible.shape).astype(np.float32)
        together = blocks.count.astype(np.float32)
        if sample.scale <= 1:
            return np.asarray(np.minimum(times / together, 1))
        seen = times.sum(axis=1)
        unseen = (seen + absent * (ranked.missed(sample.scale) > 0)) * ranked.copies(sample.scale) - seen
        share = possible.astype(np.float32) * blocks.rows.astype(np.float32)
        share /= np.maximum(share.sum(axis=1, keepdims=True), 1)
        holds = 1 - np.exp(share / together * -unseen[:, None].astype(np.float32))
        # Pairs of a value's rows that share a block: those seen, and those that chance would give.
        crowded = (np.einsum("ij,ij->i", times, times) - seen) / 2
        expected = seen * (seen - 1) / 2 * np.einsum("ij,ij->i", share, share)
        for row in np.flatnonzero(crowded > 1.2 * expected + 3 * np.sqrt(expected) + 1):
            room = possible[row].sum()
            taken = np.count_nonzero(times[row])
            rest = (room * expected[row] / crowded[row] - taken) / max(room - taken, 1)
            holds[row, times[row] == 0] *= max(rest, 0)
        return np.asarray(np.maximum(holds, np.minimum(times / together, 1)))


@cache
def _false_positives() -> tuple[Floats, Floats]:
    """Return some numbers of values to a byte, and how often a Bloom filter so full lets through one that it lacks.

    A value falls in one block of 32 bytes, and sets one of the 32 bits of each of its 8 words.
    """
    per_byte = np.geomspace(0.05, 30, 200)
    terms = (comb(8, n) * (-1) ** n * np.exp(-32 * per_byte * (1 - (31 / 32) ** n)) for n in range(9))
    return per_byte, np.asarray(np.clip(sum(terms), 0, 1))


def _truncated(bounds: Bounds, lower: Floats, upper: Floats) -> Bounds:
    """Widen the bounds of long texts to all the texts that start like them, since only the start is recorded."""
    if not len(lower):
        return bounds
    low, high = (np.clip(each, 0, len(lower) - 1).astype(np.int64) for each in (bounds.low, bounds.high))
    known = bounds.low <= bounds.high
    return Bounds(
        np.where(known, np.minimum(bounds.low, lower[low]), bounds.low),
        np.where(known, np.maximum(bounds.high, upper[high]), bounds.high),
        bounds.has_null,
    )
