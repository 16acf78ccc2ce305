"""Plan queries against files that exist, with PyIceberg's own evaluators, and price them by their footers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
from pyiceberg.manifest import DataFile, FileFormat
from pyiceberg.table import Table

from kiosko.display.progress_bar import progress_bar
from kiosko.errors import KioskoError
from kiosko.i18n import tr
from kiosko.tools.filters.lookalikes import Lookalikes
from kiosko.tools.filters.planner import Planner
from kiosko.tools.iceberg.footers import Chunk, Footer, FooterReader
from kiosko.tools.iceberg.layouts import fields_of
from kiosko.tools.iceberg.overlapping import overlapped
from kiosko.tools.iceberg.write_settings import WriteSettings
from kiosko.tools.model import Flags, Floats, Layout, Plans, Query
from kiosko.tools.pricing.pruning import Bounds, Filters, Pricer
from kiosko.tools.pricing.row_groups import Evidence, bytes_read
from kiosko.tools.pricing.sample import Ranked

# If the queries plan more files than this between them, each is priced by a sample of its own.
MOST_FOOTERS = 500
_FEWEST_FOR_A_QUERY = 4


@dataclass(frozen=True)
class RealFiles:
    """Some data files of a table. `layout` is None if the table is the user's own."""

    table: Table
    files: Sequence[DataFile]
    layout: Layout | None = None

    @cached_property
    def sizes(self) -> Floats:
        return np.array([file.file_size_in_bytes for file in self.files], np.float64)

    @cached_property
    def bloom_columns(self) -> list[str]:
        """Return the columns that have a Bloom filter in the largest file, whatever the table's properties say."""
        largest = self.files[int(self.sizes.argmax())]
        if largest.file_format != FileFormat.PARQUET:
            return []
        settings = WriteSettings(self.table.schema(), self.table.properties)
        reader = FooterReader(self.table, settings, dict.fromkeys(settings.positions, ()))
        return [name for name, chunks in reader.read(largest).chunks.items() if any(each.bloom for each in chunks)]

    @cached_property
    def _alike(self) -> Lookalikes:
        return Lookalikes(list(self.files), self.table.specs())

    @cached_property
    def _known(self) -> dict[str, Flags]:
        return {}

    def planned(self, query: Query) -> Flags:
        """Return whether the query plans each file."""
        key = repr((query.expression, query.is_statement))
        if key not in self._known:
            planner = Planner(self.table, query.expression, like_spark=query.is_statement)
            found = np.zeros(len(self.files), bool)
            for group in self._alike.groups(planner.conditions + planner.implied):
                found[group] = planner.admits(self.files[group[0]])
            self._known[key] = found
        return self._known[key]

    @cached_property
    def plan(self) -> Pricer:
        """Return a pricer that opens the files only the first time that it gets some filters."""
        return cache(self._plan)

    def _plan(self, filters: Filters) -> Plans:
        planned = np.array([self.planned(query) for query in filters.queries])
        read, row_groups, is_sampled = self.read(filters, planned)
        return Plans(
            layout=self.layout,
            queries=filters.queries,
            files=planned.sum(axis=1, dtype=np.float64),
            bytes=np.array([self.sizes[row].sum() for row in planned]),
            read=read,
            row_groups=row_groups,
            open_cost=filters.settings.open_cost,
            total_files=len(self.files),
            total_bytes=float(self.sizes.sum()),
            measured=not is_sampled,
        )

    def read(self, filters: Filters, planned: Flags) -> tuple[Floats, Floats, bool]:
        """Return the bytes and row groups that each query reads of its planned files, and whether they were sampled.

        A file that is not Parquet counts whole.
        """
        is_parquet = np.array([file.file_format == FileFormat.PARQUET for file in self.files], bool)
        read = planned[:, ~is_parquet] @ self.sizes[~is_parquet]
        opened, weights = _sampled(planned & is_parquet, self.sizes)
        if not len(opened):
            return read, np.zeros(len(read)), False
        footers = self._footers(filters, [self.files[number] for number in opened])
        of_file = np.repeat(np.arange(len(footers)), [len(footer.sizes) for footer in footers])
        columns = {
            name: _evidence(filters, name, [chunk for footer in footers for chunk in footer.chunks[name]])
            for name in filters.comparisons
        }
        sizes = np.concatenate([footer.sizes for footer in footers])
        fields = fields_of(self.table, self.table.spec())
        inside, left = bytes_read(filters, weights[:, of_file], sizes, columns, fields)
        read += inside + weights @ np.array([footer.size for footer in footers], np.float64)
        return read, left.sum(axis=1, dtype=np.float64), bool((weights > 1).any())

    def _footers(self, filters: Filters, files: list[DataFile]) -> list[Footer]:
        looked_up = {name: list(chain(*filters.values_looked_up(name))) for name in filters.comparisons}
        footers = []
        try:
            with progress_bar(tr("Leyendo los footers"), len(files)) as bar:
                for footer in overlapped(
                    FooterReader(self.table, filters.settings, looked_up).read, files, lambda _: 0, 0
                ):
                    footers.append(footer)
                    bar.update()
        except (OSError, pa.ArrowException) as error:
            raise KioskoError(tr("No pude leer un archivo de datos de la tabla ({error}).", error=error)) from error
        return footers


def _sampled(planned: Flags, sizes: Floats) -> tuple[Sequence[int], Floats]:
    """Return the files to open, and how many of each query's planned files each of those stands for.

    This is priority sampling: a larger file is likelier to be taken, and all the queries prefer the same ones.
    """
    priority = sizes / (1 - np.random.default_rng(0).random(len(sizes)))
    order = np.argsort(-priority)
    plans = [order[row[order]] for row in planned]
    most = MOST_FOOTERS
    while len(opened := np.unique(np.concatenate([plan[:most] for plan in plans]))) > MOST_FOOTERS:
        if most <= _FEWEST_FOR_A_QUERY:
            break
        most //= 2
    weights = np.zeros((len(plans), len(opened)))
    for row, plan in zip(weights, plans, strict=True):
        taken = plan[:most]
        stands_for = np.maximum(sizes[taken], priority[plan[most]] if len(plan) > most else 0)
        row[np.searchsorted(opened, taken)] = stands_for / sizes[taken] * (sizes[plan].sum() / max(stands_for.sum(), 1))
    return opened.tolist(), weights


def _evidence(filters: Filters, name: str, chunks: list[Chunk]) -> Evidence:
    ends = [chunk.low for chunk in chunks] + [chunk.high for chunk in chunks]
    ranked = Ranked(pa.chunked_array([pa.array(ends, None if any(each is not None for each in ends) else pa.int8())]))
    low, high = ranked.ranks.reshape(2, -1)
    has_null = np.array([chunk.has_null for chunk in chunks], bool)
    bounds = Bounds(np.where(low < ranked.nan, low, np.inf), np.where(high < ranked.nan, high, -np.inf), has_null)
    is_unknown = np.array([not chunk.is_known for chunk in chunks], bool) | (low == ranked.nan) | (high == ranked.nan)
    holds = None
    if lengths := list(map(len, filters.values_looked_up(name))):
        holds = np.ones((len(lengths), len(chunks)), bool)
        starts = np.cumsum(lengths) - lengths
        for position, chunk in enumerate(chunks):
            if chunk.holds is not None:
                holds[:, position] = np.logical_or.reduceat(chunk.holds, starts)
    return Evidence(
        filters.on(name, ranked).admit(bounds) | is_unknown,
        np.array([chunk.dictionary for chunk in chunks], np.float64),
        np.array([chunk.bloom for chunk in chunks], np.float64),
        holds,
    )
