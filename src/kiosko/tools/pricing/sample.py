"""Hold the rows that a simulation runs on, with what has been worked out about them so far."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import expm1
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyiceberg.schema import Schema
from pyiceberg.transforms import IdentityTransform, Transform

from kiosko.tools.iceberg.splitting import Numbers, as_stored, column_of, partition_values
from kiosko.tools.iceberg.write_settings import WriteSettings
from kiosko.tools.model import NO_LAYOUT, Floats, Layout, SortKeys

# This is less than the gap between any two places.
JUST = 0.25
# With fewer repeated values than this, a column of many is taken to be a key.
_FEWEST_REPEATED = 5


class Ranked:
    """A column as ranks. Its distinct values are numbered from 0, and after them come NaN and then null."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        values = _as_filters_see_it(column).combine_chunks()
        is_nan = pc.is_nan(values).fill_null(False) if pa.types.is_floating(values.type) else None
        encoded = (values if is_nan is None else pc.if_else(is_nan, None, values)).dictionary_encode()
        order = pc.sort_indices(encoded.dictionary)
        self.distinct = encoded.dictionary.take(order)
        self.nan = len(order)
        self.null = len(order) + 1
        places = np.full(len(order) + 1, self.null, np.int32)
        places[order.to_numpy()] = np.arange(len(order))
        self.ranks = places[encoded.indices.fill_null(len(order)).to_numpy()]
        if is_nan is not None:
            self.ranks[is_nan.to_numpy(zero_copy_only=False)] = self.nan
        self.has_missing = bool(encoded.null_count)

    @cached_property
    def counts(self) -> Numbers:
        """Return the number of rows that have each distinct value."""
        return np.bincount(self.ranks, minlength=self.nan)[: self.nan]

    def value(self, rank: int) -> Any:
        return self.distinct[rank].as_py()

    def place(self, value: Any) -> float:
        """Return a value's rank. One that no row has lies halfway between its neighbours."""
        rank = bisect_left(self._searchable, value)
        return rank if rank < self.nan and self._searchable[rank] == value else rank - 0.5

    @cached_property
    def _searchable(self) -> Any:
        return self.distinct.to_numpy(zero_copy_only=False)

    @cached_property
    def _rare(self) -> list[float]:
        """Return how many values one row has, and how many two have."""
        return [float((self.counts == times).sum()) for times in (1, 2)]

    def missed(self, growth: float) -> float:
        """Estimate how many more values there are in `growth` times the rows, as Chao does, from the rare ones."""
        once, twice = self._rare
        if self.nan - once < min(_FEWEST_REPEATED, self.nan / 100):
            return once * (growth - 1)
        in_all = once * (once - 1) / (2 * (twice + 1))
        return in_all and -in_all * expm1(-(growth - 1) * once / in_all)

    def copies(self, growth: float) -> float:
        """Estimate how many times more rows each value has in `growth` times the rows."""
        return growth * max(self.nan, 1) / (max(self.nan, 1) + self.missed(growth))


def _as_filters_see_it(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(values.type):  # A filter can only ask whether it is null.
        return pc.if_else(values.is_valid(), 0, None)
    return as_stored(values)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """Rows drawn evenly from a table, in their order of arrival."""

    rows: pa.Table
    settings: WriteSettings
    # How many rows of the real table each of these stands for.
    scale: float = 1
    # The columns that queries filter on.
    columns: Collection[str] = ()
    # For each row, its load if loads were given, and its file if it comes from an Iceberg table.
    loads: Numbers | None = None
    file_numbers: Numbers | None = None
    _ranked: dict[tuple[str, str], Ranked] = field(default_factory=dict, init=False)
    _orders: dict[SortKeys, Numbers] = field(default_factory=dict, init=False)
    _recorded: dict[tuple[str, SortKeys], tuple[Floats, Floats] | None] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    @property
    def schema(self) -> Schema:
        return self.settings.schema

    @property
    def target(self) -> int:
        return self.settings.target_bytes

    @cached_property
    def trial_settings(self) -> WriteSettings:
        """Return the settings with no Bloom filters, whose sizes are worked out and not tried."""
        return replace(self.settings, layout=NO_LAYOUT)

    @cached_property
    def row_memory(self) -> float:
        return float(self.rows.nbytes / len(self))

    def thinned(self, most: int) -> "Sample":
        """Return at most this many of the rows, drawn at random but always the same ones."""
        if len(self) <= most:
            return self
        return self._taken(np.sort(np.random.default_rng(0).choice(len(self), most, replace=False)))

    def shuffled(self) -> "Sample":
        return self._taken(np.random.default_rng(0).permutation(len(self)))

    def _taken(self, kept: Numbers) -> "Sample":
        loads, file_numbers = (None if each is None else each[kept] for each in (self.loads, self.file_numbers))
        scale = self.scale * len(self) / len(kept)
        return replace(self, rows=self.rows.take(kept), scale=scale, loads=loads, file_numbers=file_numbers)

    def ranked(self, column: str, transform: Transform[Any, Any] | None = None) -> Ranked:
        """Return the ranks of a column, or of a partition field made from it."""
        if (key := (column, str(transform or "identity"))) not in self._ranked:
            if transform is None or isinstance(transform, IdentityTransform):
                self._ranked[key] = Ranked(column_of(self.rows, column))
            else:
                self._ranked[key] = Ranked(partition_values(self.rows, self.schema, column, transform))
        return self._ranked[key]

    def order(self, sort: SortKeys) -> Numbers:
        """Return the rows' positions in this order. Ties keep their order of arrival."""
        if sort not in self._orders:
            order = np.arange(len(self))
            for key in reversed(sort):
                ranked = self.ranked(key.column, key.transform)
                places = 1 + (ranked.ranks if key.direction == "ascending" else ranked.nan - ranked.ranks)
                nulls = 0 if key.nulls_first else ranked.null + 1
                order = stable_order(np.where(ranked.ranks == ranked.null, nulls, places), order)
            self._orders[sort] = order
        return self._orders[sort]

    def recorded(self, column: str, sort: SortKeys) -> tuple[Floats, Floats] | None:
        """Return the lower and the upper bound that a manifest records for each rank, or None if it records none.

        Both arrays are empty if it records the values themselves. `sort` has the layout's keys on this column.
        """
        if (column, sort) not in self._recorded:
            mode = (replace(self.settings, layout=Layout.of(order=sort)) if sort else self.settings).metrics.get(column)
            found = _prefix_bounds(self.ranked(column).distinct, mode.length) if mode and mode.bounds else None
            self._recorded[column, sort] = found
        return self._recorded[column, sort]


def stable_order(keys: NDArray[np.integer[Any]], order: Numbers) -> Numbers:
    """Sort some positions by their keys, none of which is negative. NumPy sorts 16 bits at a time far faster."""
    for shift in range(0, int(keys.max()).bit_length(), 16):
        order = order.take(np.argsort((keys >> shift).astype(np.uint16).take(order), kind="stable"))
    return order


def _prefix_bounds(distinct: pa.Array, length: int | None) -> tuple[Floats, Floats]:
    is_text = distinct.type in (pa.string(), pa.large_string())
    if not (length and is_text and pc.any(pc.greater(pc.utf8_length(distinct), length)).as_py()):
        return np.empty(0), np.empty(0)
    prefixes = pc.utf8_slice_codeunits(distinct, 0, length)
    runs = prefixes.dictionary_encode().indices.to_numpy()
    is_cut = np.asarray(pc.not_equal(prefixes, distinct))
    ranks = np.arange(len(runs))
    low = np.searchsorted(runs, runs) - JUST
    high = np.searchsorted(runs, runs, "right") - 1 + JUST
    return np.where(is_cut, low, ranks), np.where(is_cut, high, ranks)
