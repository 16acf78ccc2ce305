"""Simulate a layout, or the user's table as it is, at the size that the user's rows stand for."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isclose
from numbers import Real

import numpy as np

from kiosko.display.units import size
from kiosko.errors import KioskoError
from kiosko.i18n import tr
from kiosko.tools.iceberg.layouts import present_layout
from kiosko.tools.iceberg.splitting import Numbers
from kiosko.tools.iceberg.write_settings import WriteSettings
from kiosko.tools.model import Layout, Plans
from kiosko.tools.pricing.arrangement import Arrangement
from kiosko.tools.pricing.cutting import Groups
from kiosko.tools.pricing.pruning import Filters
from kiosko.tools.pricing.real_files import RealFiles
from kiosko.tools.pricing.sample import Sample
from kiosko.tools.pricing.sizes import ROWS_IF_SCALED, Sizes, measured_sizes
from kiosko.tools.pricing.source import Loads, Source, load_numbers
from kiosko.tools.pricing.stand_ins import rows_of_every_file

_USUAL_COMPRESSION = 4


def _arranged(groups: Groups, layout: Layout, guess: Sizes | None, factor: float = 1, at_least: int = 1) -> Arrangement:
    """Simulate a layout's files. Their number depends on how the rows compress, which depends on their number."""
    sample = groups.sample
    order = groups.order(layout.order)
    guess = guess or measured_sizes(sample, order, groups.files(0), ROWS_IF_SCALED)
    rough = groups.files(guess.per_row(groups.rows), at_least)
    sizes = measured_sizes(sample, order, rough.row_groups(guess.group_rows)).times(factor)
    files = groups.files(sizes.per_row(groups.rows / np.bincount(rough.group, rough.count)), at_least)
    return Arrangement(layout, groups, order, files, sizes)


def _plain_files(sample: Sample) -> Arrangement:
    """Simulate the files of the layout with no partitions and no sort."""
    return _arranged(Groups(sample, ()), sample.settings.layout, None)


def scaled_to(sample: Sample, table_bytes: float) -> Sample:
    """Return the sample, standing for as many rows as would take `table_bytes` with no partitions and no sort."""
    # How well a row compresses depends on how many there are, so a first guess at their number is needed.
    guess = replace(sample, scale=max(1, table_bytes / sample.rows.nbytes * _USUAL_COMPRESSION))
    return replace(sample, scale=guess.scale * table_bytes / _plain_files(guess).bytes.sum())


@dataclass(frozen=True, kw_only=True)
class RealTable:
    """The table that the user's rows stand for."""

    sample: Sample
    # Its size on disk. If that is not known, the sample is the whole table.
    known_bytes: float | None = None
    present: RealFiles | None = None

    @cached_property
    def _encoded(self) -> Arrangement:
        return _plain_files(self.sample)

    @cached_property
    def _factor(self) -> float:
        """Return how many times larger real rows are than those that were encoded, as far as the table's size tells."""
        return 1 if self.sample.scale == 1 else self.bytes / float(self._encoded.bytes.sum())

    @cached_property
    def sizes(self) -> Sizes:
        """Return the sizes of the columns with no partitions and no sort."""
        return self._encoded.sizes.times(self._factor)

    @property
    def bytes(self) -> float:
        return self.known_bytes or float(self._encoded.bytes.sum())

    def arrange(self, layout: Layout, *, as_loaded: bool = False) -> Arrangement:
        """Simulate a layout's files, with all the rows written at once or else load by load."""
        groups = Groups(self.sample, layout.fields, self.sample.loads if as_loaded else None)
        if layout.fields or layout.order or as_loaded:
            return _arranged(groups, layout, self.sizes, self._factor)
        return Arrangement(
            layout, groups, self._encoded.order, groups.files(self.sizes.per_row(groups.rows)), self.sizes
        )

    def as_it_is(self, filters: Filters) -> Plans:
        """Price the user's table. At another size than its own, each file grows in proportion, and is cut again."""
        present = self.present
        sources = self.sample.file_numbers
        assert present and sources is not None, "only an Iceberg table is as it is"
        if self.bytes == present.sizes.sum():
            return present.plan(filters)
        kept = sources[self._grown.groups.members]
        return replace(self._grown.price(filters, lambda query: present.planned(query)[kept]), layout=None)

    @cached_property
    def _grown(self) -> Arrangement:
        present = self.present
        assert present, "only an Iceberg table grows"
        groups = Groups(self.sample, (), self.sample.file_numbers)
        # The files' own order is kept, so the layout has no sort. Its fields only say which conditions they settle.
        layout = Layout.of(present_layout(present.table).fields, bloom=present.bloom_columns)
        longest = max(file.record_count for file in present.files)
        grown = _arranged(groups, layout, self.sizes, self._factor, longest)
        sizes = grown.sizes.times(self.bytes / grown.bytes.sum())
        return Arrangement(layout, groups, grown.order, groups.files(sizes.per_row(groups.rows), longest), sizes)


_MAX_TABLE_BYTES = 10**18


def valid_table_bytes(table_bytes: float | None) -> float | None:
    if table_bytes is None:
        return None
    if isinstance(table_bytes, bool) or not isinstance(table_bytes, Real) or not 0 < table_bytes < _MAX_TABLE_BYTES:
        raise KioskoError(
            tr(
                "table_bytes es lo que la tabla real ocupa en disco, en bytes: 100e9 son 100 GB. Recibí {value}.",
                value=repr(table_bytes),
            )
        )
    return float(table_bytes)


def real_table(
    source: Source,
    columns: Collection[str],
    *,
    settings: WriteSettings,
    loads: Loads | None,
    table_bytes: float | None,
    most_rows: float = inf,
) -> RealTable:
    """Return the table to simulate. Only the values of `columns` need be like the real ones.

    An Iceberg table gives its own size, unless `table_bytes` says that it stands for a larger one.
    """
    present = None
    scale = 1.0
    file_numbers: Numbers | None = None
    if source.table is not None:
        present = RealFiles(source.table, source.files)
        rows, file_numbers, scale = rows_of_every_file(source, columns)
        source = replace(source, rows=rows)
    rows = source.rows
    numbers = None if loads is None else load_numbers(loads, source)
    if numbers is not None and present is None:
        arrived = np.argsort(numbers, kind="stable")
        rows = rows.take(arrived)
        numbers = numbers[arrived]
    sample = Sample(
        rows=rows.combine_chunks(),
        settings=settings,
        scale=scale,
        columns=columns,
        loads=numbers,
        file_numbers=file_numbers,
    ).thinned(int(min(most_rows, len(rows))))

    own = float(present.sizes.sum()) if present else None
    if table_bytes is None or (own and isclose(table_bytes, own, rel_tol=0.01)):
        return RealTable(sample=sample, known_bytes=own, present=present)
    scaled = scaled_to(sample, table_bytes)
    if scaled.scale < sample.scale / 2:
        raise KioskoError(
            tr(
                "table_bytes es {given}, y estas filas ya ocupan unos {own}. Va en bytes: 100e9 son 100 GB.",
                given=f"{table_bytes:g}",
                own=size(RealTable(sample=sample, known_bytes=own).bytes),
            )
        )
    return RealTable(sample=scaled, known_bytes=table_bytes, present=present)
