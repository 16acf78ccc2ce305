"""Work out what Spark reads of some row groups. Real files and simulated ones are both priced here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiosko.tools.model import Field, Flags, Floats
from kiosko.tools.pricing.pruning import Filters


@dataclass(frozen=True)
class Evidence:
    """What some row groups tell of one filtered column before their rows are read."""

    # For each comparison and row group, whether its min and max allow a match.
    in_range: Flags
    # The bytes of each one's dictionary, if every page uses it, and of its Bloom filter.
    dictionary: Floats
    bloom: Floats
    # For each lookup and row group, the chance that those let it through. None lets all through.
    holds: NDArray[Any] | None


def bytes_read(
    filters: Filters, planned: NDArray[Any], sizes: Floats, columns: Mapping[str, Evidence], fields: tuple[Field, ...]
) -> tuple[Floats, NDArray[np.float32]]:
    """Return the bytes that each query reads, but for footers, and the row groups that min and max leave it.

    `planned` says how many times each row group counts for each query, and `sizes` has its bytes in each leaf column.
    As in Iceberg's Java, a row group is tested by its min and max, then its dictionaries, and then its Bloom filters.
    """
    width = len(sizes)
    in_range = filters.combined({name: each.in_range for name, each in columns.items()}, width) * planned
    left = passing = in_range.astype(np.float32)
    if any(each.holds is not None for each in columns.values()):
        chances = {name: _chances(filters.lookups.get(name), each) for name, each in columns.items()}
        passing = filters.combined(chances, width, np.float32) * planned

    read = ((passing @ sizes.astype(np.float32)) * filters.needs(fields)).sum(axis=1, dtype=np.float64)
    for name, each in columns.items():
        if each.dictionary.any():
            asking = np.flatnonzero(filters.using(name) & ~filters.settled(name, fields))
            read[asking] += left[asking] @ each.dictionary
        if each.bloom.any():
            asking = np.flatnonzero(filters.using(name, only_lookups=True) & ~filters.settled(name, fields))
            read[asking] += np.where(each.dictionary > 0, passing[asking], left[asking]) @ each.bloom
    return read, left


def _chances(lookups: list[int] | None, column: Evidence) -> NDArray[Any]:
    if column.holds is None:
        return column.in_range
    chances = column.in_range.astype(np.float32)
    chances[lookups] *= column.holds
    return chances
