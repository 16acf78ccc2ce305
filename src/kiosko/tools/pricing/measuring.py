"""Write rows under a layout in a scratch catalog, and run queries against the real files."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg import transforms
from pyiceberg.catalog import Catalog
from pyiceberg.manifest import DataFile
from pyiceberg.table import FileScanTask
from pyiceberg.transforms import Transform
from pyiceberg.types import IcebergType

from kiosko.display.units import count
from kiosko.errors import KioskoError
from kiosko.i18n import tr, trn
from kiosko.tools.iceberg.fingerprints import Fingerprint, fingerprint
from kiosko.tools.iceberg.layouts import MAX_PARTITIONS, refusal
from kiosko.tools.iceberg.local_catalogs import create_table
from kiosko.tools.iceberg.overlapping import overlapped
from kiosko.tools.iceberg.planning import read_tasks
from kiosko.tools.iceberg.splitting import Numbers, field_values, group_numbers, grouped, parts_of, sort_columns
from kiosko.tools.iceberg.times import TIME_TYPES
from kiosko.tools.iceberg.write_settings import WriteSettings
from kiosko.tools.iceberg.writing import WRITE_AHEAD_BYTES, Writer
from kiosko.tools.model import Query
from kiosko.tools.pricing.real_files import RealFiles
from kiosko.tools.pricing.source import Source

# This limits the running time: every file is really written and read, which takes a few milliseconds.
MAX_FILES = 50_000
# About how many times smaller rows are on disk than in memory.
_COMPRESSION = 4
# The rows of a result that one thread hashes at a time.
_HASHED_ROWS = 65_536


@dataclass(frozen=True)
class Measurement:
    """Real files, and the rows that each kind of query returns from them."""

    files: RealFiles
    scans: dict[str, Fingerprint]


class Trial:
    """The writing of some rows under one layout. Making one refuses a layout with too many partitions or files.

    `loads` has each row's load number. With `as_loaded`, each load is written apart.
    """

    def __init__(
        self, name: str, source: Source, settings: WriteSettings, loads: Numbers | None, *, as_loaded: bool
    ) -> None:
        self.name = name
        self.as_loaded = as_loaded
        self._source = source
        self._settings = settings
        self._loads = loads
        self._values = field_values(source.rows, source.schema, settings.layout.fields)
        self._groups = group_numbers(self._values, len(source.rows))
        self._require_few_partitions()
        if as_loaded and loads is not None:
            self._groups = group_numbers([loads, self._groups], len(source.rows))
        self._require_few_files()

    def measure(self, scratch: Catalog, queries: Sequence[Query], on_rows: Callable[[int], object]) -> Measurement:
        rows = self._source.rows
        schema = self._source.schema
        layout = self._settings.layout
        table = create_table(scratch, f"layout_{len(scratch.list_tables('scratch'))}", schema, layout.fields)
        writer = Writer(table, replace(self._settings, schema=table.schema()))
        keys = sort_columns(rows, schema, layout.order)
        # Rows that tie stay in their order of arrival. A table's are already in it, as `migrate` reads them.
        if self._loads is not None and self._source.table is None:
            keys.append((self._loads, "ascending"))
        parts = parts_of(rows, *grouped(self._groups, self._values, keys))
        files: list[DataFile] = []
        jobs = overlapped(lambda part: list(writer.write(part)), parts, lambda part: part.memory, WRITE_AHEAD_BYTES)
        with closing(jobs):
            for written in jobs:
                files += written
                on_rows(sum(file.record_count for file in written))
        return scanned(RealFiles(table, files, layout), map(FileScanTask, files), queries, lambda: on_rows(len(rows)))

    def _require_few_partitions(self) -> None:
        if (partitions := int(self._groups.max()) + 1) <= MAX_PARTITIONS:
            return
        distinct = [pc.count_distinct(each).as_py() for each in self._values]
        column, transform = self._settings.layout.fields[distinct.index(max(distinct))]
        problem = trn(
            "haría {n} partición, y el límite es {limit}.",
            "haría {n} particiones, y el límite es {limit}.",
            partitions,
            n=count(partitions),
            limit=count(MAX_PARTITIONS),
        )
        advice = _suggest_coarser(column, transform, self._source.schema.find_type(column))
        raise refusal(about(self.name), problem, advice)

    def _require_few_files(self) -> None:
        rows = self._source.rows
        parts = int(self._groups.max()) + 1
        by_size = min(rows.nbytes // _COMPRESSION // self._settings.target_bytes, len(rows))
        if (files := max(parts, by_size)) > MAX_FILES:
            problem = tr("haría unos {n} archivos, y el límite es {limit}.", n=count(files), limit=count(MAX_FILES))
            advice = tr("Usa menos cargas o menos particiones.") if files == parts else tr("Sube `target_file_bytes`.")
            raise refusal(about(self.name), problem, advice)


def scanned(
    files: RealFiles, tasks: Iterable[FileScanTask], queries: Sequence[Query], on_query: Callable[[], object]
) -> Measurement:
    """Run each query against the files, of which `tasks` has one each."""
    table = files.table
    every = list(tasks)
    scans = {}
    for query in queries:
        planned = list(compress(every, files.planned(query)))
        try:
            rows = read_tasks(table, planned, query.expression)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise KioskoError(
                tr(
                    "PyIceberg sabe planear la consulta «{query}», pero no ejecutarla ({error}). Le pasa con un filtro "
                    "sobre un UUID, una lista o un mapa. Usa `suggest_layouts`, `diagnose` o `explain`, que solo "
                    "planean.",
                    query=query.name,
                    error=error,
                )
            ) from error
        slices = (rows.slice(start, _HASHED_ROWS) for start in range(0, len(rows), _HASHED_ROWS))
        scans[query.kind] = sum(overlapped(fingerprint, slices, len, len(rows)), Fingerprint())
        on_query()
    return Measurement(files, scans)


def about(layout: str) -> str:
    """Return the words that name a layout at the start of an error message."""
    return tr("Layout «{layout}»", layout=layout)


def _suggest_coarser(column: str, transform: Transform[Any, Any], kind: IcebergType) -> str:
    """Suggest how to change a partition field so that it makes fewer partitions."""
    field = f"{transform}({column})"
    if isinstance(transform, transforms.BucketTransform):
        return tr("El campo que más aporta es `{field}`: prueba con menos buckets.", field=field)
    if isinstance(kind, TIME_TYPES):
        coarser = "YearTransform()" if isinstance(transform, transforms.MonthTransform) else "MonthTransform()"
    elif transforms.BucketTransform(16).can_transform(kind):
        coarser = "BucketTransform(16)"
    else:
        return tr("El campo que más aporta es `{field}`: prueba con otra columna.", field=field)
    return tr("El campo que más aporta es `{field}`: prueba con `{transform}`.", field=field, transform=coarser)
