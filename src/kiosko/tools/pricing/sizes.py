"""Learn how many bytes each column takes in a layout's row groups, by encoding a few typical ones."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kiosko.tools.iceberg.encoding import trial_file
from kiosko.tools.iceberg.splitting import Numbers, column_of
from kiosko.tools.model import Floats
from kiosko.tools.pricing.cutting import Blocks
from kiosko.tools.pricing.sample import Ranked, Sample

# A row group of more rows than this compresses no better.
_MOST_ROWS = 2**20
# At another size than the sample's, bytes are an estimate anyway, so fewer rows are encoded.
ROWS_IF_SCALED = 2**14
# The row groups that are encoded, as places in the list of all the rows ordered by the size of their row group.
_TRIED = (0.8, 0.45, 0.1)
# A column follows the rows' order if neighbouring rows are this many times closer in it than any two. It does so
# roughly if over one step in this many goes back.
_CLOSER = 5
_NEARBY_ROWS = 16


class Columns(NamedTuple):
    """Three figures for each leaf column: of one row group, or with a row for each of several."""

    bytes: Floats
    # The share of those bytes that is a dictionary which every page uses.
    dictionary: Floats
    distinct: Floats


@dataclass(frozen=True)
class Sizes:
    """The columns of row groups of some lengths, from one row up. Other lengths are read off the lines between them."""

    rows: Floats
    columns: Columns
    # The bytes of a file with no rows, which are its footer, and what each row group adds to it.
    footer: float
    group_footer: float
    # The rows of a full row group.
    group_rows: float

    def at(self, rows: Floats) -> Columns:
        above = np.minimum(np.searchsorted(self.rows, rows), len(self.rows) - 1)
        below = np.where(rows > self.rows[-1], 0, np.maximum(above - 1, 0))
        along = ((rows - self.rows[below]) / np.maximum(self.rows[above] - self.rows[below], 1))[:, None]
        stored, dictionary, distinct = self.columns
        return Columns(
            stored[below] + along * (stored[above] - stored[below]),
            dictionary[above],
            np.minimum(distinct[above], rows[:, None]),
        )

    def per_row(self, rows: Floats) -> Floats:
        """Return the bytes of each row in files of these many rows, without their footers."""
        rows = np.minimum(rows, self.group_rows)
        return np.asarray(self.at(rows).bytes.sum(axis=1) / rows)

    def times(self, factor: float) -> "Sizes":
        columns = self.columns._replace(bytes=self.columns.bytes * factor)
        return replace(self, columns=columns, group_rows=self.group_rows / factor)


def measured_sizes(sample: Sample, order: Numbers, blocks: Blocks, most_rows: int = _MOST_ROWS) -> Sizes:
    """Encode typical ones of these row groups.

    A real one has more rows than its part of a sample, and compresses better, so the rows that follow fill it up.
    """
    most_rows = min(most_rows if sample.scale == 1 else ROWS_IF_SCALED, len(sample))
    lengths = np.ceil(blocks.rows / blocks.count)
    by_length = np.argsort(lengths, kind="stable")
    reached = np.cumsum(blocks.rows[by_length]) / blocks.rows.sum()
    tried: dict[float, list[Columns]] = {}
    for block in dict.fromkeys(by_length[np.searchsorted(reached, _TRIED)]):
        # One of nearly the same length as a longer one is only worth encoding if few of the rows of either are at hand.
        rows = next((known for known in tried if known < 1.5 * lengths[block]), lengths[block])
        if rows not in tried or sample.scale > 1:
            length = int(min(rows, most_rows))
            start = min(blocks.start[block], len(sample) - length)
            tried.setdefault(rows, []).append(_encoded(sample, sample.rows.take(order[start : start + length]), rows))
    found = {rows: Columns(*np.mean(each, axis=0)) for rows, each in tried.items()}
    found[1] = one_row = _encoded(sample, sample.rows[:1], 1)
    longest = max(found)
    stored = max(found[longest].bytes.sum() - one_row.bytes.sum(), 1) / longest
    empty, with_one = (trial_file(sample.rows[:rows], sample.trial_settings)[1] for rows in (0, 1))
    return Sizes(
        rows=np.array(sorted(found)),
        columns=Columns(*map(np.array, zip(*(found[rows] for rows in sorted(found)), strict=True))),
        footer=empty,
        group_footer=with_one - empty - one_row.bytes.sum(),
        group_rows=min(sample.settings.group_bytes(stored, sample.row_memory) / stored, sample.settings.row_group_rows),
    )


def _encoded(sample: Sample, rows: pa.Table, real_rows: float) -> Columns:
    """Return the columns of a row group of `real_rows`, of which these are the first or are like them."""
    settings = sample.trial_settings
    growth = real_rows / len(rows)
    counted = {}
    for leaf in settings.leaves:
        if real_rows > 1 and leaf.is_single and (sample.scale > 1 or leaf.name in sample.columns):
            ranked = Ranked(column_of(rows, leaf.name))
            repeats = 1.0
            if sample.scale > 1 and leaf.name in rows.column_names and _follows_the_rows(ranked):
                # The real table repeats each of its values many more times in a row than a sample does.
                repeats = sample.ranked(leaf.name).copies(sample.scale)
                denser = rows[leaf.name].take(_stretched(ranked, repeats))
                rows = rows.set_column(rows.column_names.index(leaf.name), rows.field(leaf.name), denser)
            seen = max(ranked.nan / repeats, 1)
            distinct = seen * growth if repeats > 1 else seen + ranked.missed(growth)
            counted[leaf] = seen, distinct, distinct * ranked.distinct.nbytes / max(ranked.nan, 1)

    group = trial_file(rows, settings)[0].row_group(0)
    figures = []
    for position, leaf in enumerate(settings.leaves):
        chunk = group.column(position)
        stored = chunk.total_compressed_size
        seen, distinct, plain = counted.get(leaf, (real_rows, real_rows, np.inf))
        if chunk.has_dictionary_page and plain < settings.dictionary_bytes:
            page = chunk.data_page_offset - chunk.dictionary_page_offset
            # A dictionary of a few values is mostly its page's header, which does not grow.
            dictionary = min(page * distinct / seen, page + plain)
            total = dictionary + (stored - page) * growth
            figures.append((total, dictionary / total, distinct))
        else:
            figures.append((stored * growth, 0, distinct))
    return Columns(*np.array(figures, np.float64).T)


def _follows_the_rows(column: Ranked) -> bool:
    shuffled = np.random.default_rng(0).permutation(column.ranks)
    return bool(_CLOSER * np.abs(np.diff(column.ranks)).sum() < np.abs(np.diff(shuffled)).sum())


def _stretched(column: Ranked, repeats: float) -> Numbers:
    """Return the positions of rows that have each value `repeats` times. Those only roughly in order stay so."""
    rows = len(column.ranks)
    steps = np.diff(column.ranks)
    is_rough = _CLOSER * min((steps > 0).sum(), (steps < 0).sum()) > rows
    nearby = np.random.default_rng(0).integers(_NEARBY_ROWS, size=rows) if is_rough else 0
    return np.asarray(np.minimum(np.arange(rows) // repeats + nearby, rows - 1), np.int64)
