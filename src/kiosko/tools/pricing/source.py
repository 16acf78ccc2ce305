"""Get the rows to measure from a DataFrame or an Arrow or Iceberg table, and number their loads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.expressions import AlwaysTrue, BooleanExpression
from pyiceberg.io.pyarrow import UnsupportedPyArrowTypeException
from pyiceberg.manifest import DataFile
from pyiceberg.schema import Schema
from pyiceberg.table import FileScanTask, Table
from pyiceberg.transforms import Transform

from kiosko.display.progress_bar import progress_bar
from kiosko.display.units import count, size
from kiosko.errors import KioskoError
from kiosko.i18n import joined, tr
from kiosko.tools.filters.parsing import RowFilter, read_filter
from kiosko.tools.iceberg.layouts import TARGET, fields_of, present_layout, target_property, valid_field
from kiosko.tools.iceberg.memory import estimated_memory, memory_limit
from kiosko.tools.iceberg.projection import arrow_schema, iceberg_schema
from kiosko.tools.iceberg.reading import Reader
from kiosko.tools.iceberg.snapshots import files_by_arrival, reading_metadata
from kiosko.tools.iceberg.splitting import Numbers, field_values
from kiosko.tools.iceberg.write_settings import OPEN_COST, TUNING, WriteSettings
from kiosko.tools.iceberg.writing import has_every_dictionary
from kiosko.tools.model import NO_LAYOUT, Layout, Query
from kiosko.tools.pricing.frames import to_iceberg_types
from kiosko.tools.pricing.pruning import Filters
from kiosko.tools.workload import Workload

# A (column, transform) pair, or one load number for each row.
Loads: TypeAlias = (
    tuple[str, Transform[Any, Any] | str] | Sequence[int] | Numbers | pd.Series | pa.Array | pa.ChunkedArray
)
# The rows that are kept of a table that is not read whole.
SAMPLE_ROWS = 300_000
# The bytes in memory up to which a search reads a table whole. Past that it streams files, up to so many bytes on disk,
# and between so many and so many files.
_READ_WHOLE = 500 * 10**6
_STREAMED_BYTES = 2 * 10**9
_STREAMED_FILES = (8, 500)


@dataclass(frozen=True, kw_only=True)
class Source:
    """The rows to measure. If they come from an Iceberg table, it also holds that table, which is the baseline."""

    rows: pa.Table
    schema: Schema
    # Warnings about conversions that change what a value means.
    notes: tuple[str, ...] = ()
    properties: dict[str, str] = field(default_factory=dict)
    table: Table | None = None
    # The files that `rows` come from, with their delete files.
    tasks: tuple[FileScanTask, ...] = ()
    # All the table's data files, oldest first, and by path the rows of those that were read.
    files: tuple[DataFile, ...] = ()
    read: dict[str, pa.Table] = field(default_factory=dict)
    # True if `rows` are not all the rows of `table`.
    is_partial: bool = False
    # The table's own layout, and how its files are encoded. Other rows are encoded as `append` would.
    layout: Layout = NO_LAYOUT
    always_dictionary: bool = True

    def settings(self, target_bytes: int | None) -> WriteSettings:
        """Return how the rows would be written with no sort, given the user's `target_file_bytes`."""
        properties = self.properties | target_property(target_bytes)
        return WriteSettings(
            self.schema, properties, Layout.of(bloom=self.layout.bloom_columns), self.always_dictionary
        )

    def filters(self, workload: Workload) -> list[Filters]:
        """Prepare the rewritten queries and then, if they differ, the queries as they are written."""
        versions = [workload.rewritten, workload.queries] if workload.to_rewrite else [workload.rewritten]
        return [
            table_filters(self.table, each) if self.table else Filters(self.settings(None), each) for each in versions
        ]


def table_filters(table: Table, queries: Sequence[Query]) -> Filters:
    """Prepare queries for a table's files, or for those that a rewrite would give it."""
    specs = [fields_of(table, spec) for spec in table.specs().values()]
    return Filters(WriteSettings(table.schema(), table.properties), queries, specs)


def baseline_name() -> str:
    """Return the name under which the user's own table is shown."""
    return tr("tabla actual")


def from_frame(data: pa.Table | pd.DataFrame, sample: RowFilter | None) -> Source:
    """Convert a DataFrame or an Arrow table to types that Iceberg accepts. Refuse `sample`, which does not apply."""
    if sample is not None:
        raise KioskoError(tr("sample elige archivos de una tabla de Iceberg. Si tienes un DataFrame, fíltralo antes."))
    rows, notes = to_iceberg_types(data)
    try:
        return Source(rows=rows, schema=iceberg_schema(rows.schema), notes=tuple(notes))
    except UnsupportedPyArrowTypeException as error:
        raise KioskoError(
            tr(
                "Iceberg no admite el tipo de `{column}` ({type}). Conviértela a texto o quítala.",
                column=error.field.name,
                type=error.field.type,
            )
        ) from error


def from_table(table: Table, sample: RowFilter | None) -> Source:
    """Read an Iceberg table into memory, oldest file first. With `sample`, read only the files that it plans."""
    try:
        chosen = AlwaysTrue() if sample is None else read_filter(sample, table.schema(), list(table.specs().values()))
    except KioskoError as error:
        raise KioskoError(joined("sample:", str(error))) from None
    with reading_metadata():
        tasks = _plan(table, chosen)
        _refuse_if_too_large([task.file for task in tasks], arrow_schema(table.schema()), sampled=sample is not None)
        files = files_by_arrival(table)
    reader = Reader(table, tasks)
    read = _read(tasks, lambda file: pa.Table.from_batches(reader.batches(file), reader.schema), files)
    return replace(_of_table(table, files, read), tasks=tuple(tasks), is_partial=len(read) < len(files))


def from_some_files(table: Table) -> Source:
    """Read an Iceberg table if it fits in memory. Otherwise read some rows of some of its files, chosen at random."""
    with reading_metadata():
        files = files_by_arrival(table)
        if estimated_memory(files, arrow_schema(table.schema())) <= min(_READ_WHOLE, memory_limit()):
            return from_table(table, None)
        tasks = {task.file.file_path: task for task in _plan(table, AlwaysTrue())}
    number = np.clip(_STREAMED_BYTES * len(files) // sum(file.file_size_in_bytes for file in files), *_STREAMED_FILES)
    draw = np.random.default_rng(0)
    chosen = [tasks[files[each].file_path] for each in draw.permutation(len(files))[:number]]
    share = SAMPLE_ROWS / sum(task.file.record_count for task in chosen)
    reader = Reader(table, chosen)

    def some_rows(file: DataFile) -> pa.Table:
        kept = (batch.filter(draw.random(len(batch)) < share) for batch in reader.batches(file))
        return pa.Table.from_batches(kept, reader.schema)

    read = _read(chosen, some_rows, files)
    note = tr(
        "La tabla es grande: leí {read} de sus {files} archivos, y de los demás uso su min/max.",
        read=count(len(read)),
        files=count(len(files)),
    )
    return replace(_of_table(table, files, read), is_partial=True, notes=(note,) if len(read) < len(files) else ())


def _of_table(table: Table, files: list[DataFile], read: dict[str, pa.Table]) -> Source:
    if not any(map(len, read.values())):
        raise KioskoError(tr("No hay filas que medir: la tabla está vacía, o `sample` no elige ninguna."))
    return Source(
        rows=pa.concat_tables(read.values()),
        schema=table.schema(),
        properties={
            key: value for key, value in table.properties.items() if key.startswith((TARGET, OPEN_COST, *TUNING))
        },
        table=table,
        files=tuple(files),
        read=read,
        layout=present_layout(table),
        always_dictionary=has_every_dictionary(table, [file for file in files if file.file_path in read]),
    )


def _plan(table: Table, chosen: BooleanExpression) -> list[FileScanTask]:
    try:
        return list(table.scan(chosen).plan_files())
    except (ValueError, TypeError) as error:
        raise KioskoError(
            tr("PyIceberg no puede leer esta tabla ({error}). `diagnose` sí puede examinarla.", error=error)
        ) from error


def _refuse_if_too_large(files: list[DataFile], schema: pa.Schema, sampled: bool) -> None:
    """Refuse files whose rows would not fit in memory, by an estimate made from their metadata."""
    rows = sum(file.record_count for file in files)
    needed = estimated_memory(files, schema)
    limit = memory_limit()
    if needed > limit:
        problem = tr(
            "Son {rows} filas, que en memoria ocuparían unos {needed}, y el límite en esta máquina es {limit}.",
            rows=count(rows),
            needed=size(needed),
            limit=size(limit),
        )
        if sampled:
            advice = tr("Cuento enteros los archivos que planea `sample`: elige un filtro que descarte más.")
        else:
            advice = tr("Elige una parte con `sample`: un filtro que descarte archivos, como un mes.")
        raise KioskoError(joined(problem, advice))


def _read(
    tasks: list[FileScanTask], read: Callable[[DataFile], pa.Table], files: list[DataFile]
) -> dict[str, pa.Table]:
    """Read the tasks' files in the order that they have in `files`, and return their rows by path."""
    found = {}
    order = {file.file_path: number for number, file in enumerate(files)}
    try:
        with progress_bar(tr("Leyendo la tabla"), len(tasks)) as bar:
            for task in sorted(tasks, key=lambda task: order[task.file.file_path]):
                found[task.file.file_path] = read(task.file)
                bar.update()
    except OSError as error:
        raise KioskoError(tr("No pude leer un archivo de datos de la tabla ({error}).", error=error)) from error
    return found


def load_numbers(loads: Loads, source: Source) -> Numbers:
    """Return each row's load number, counted from 0 in load order. Rows whose load column is null arrive last."""
    if isinstance(loads, tuple | list) and len(loads) == 2 and isinstance(loads[0], str):
        (labels,) = field_values(source.rows, source.schema, [valid_field("loads", source.schema, *loads)])
    elif source.table is None:
        labels = _per_row(loads, source.rows.num_rows)
    else:
        raise KioskoError(
            tr('Las filas de una tabla no tienen posición: dale a loads un par como ("order_ts", "day").')
        )
    return np.asarray(pc.rank(labels, tiebreaker="dense"), np.int64) - 1


def _per_row(loads: Loads, rows: int) -> pa.ChunkedArray:
    """Return `loads` as an Arrow column. Refuse it unless it has one number or date for each row, with no nulls."""
    sequences = list | tuple | range | np.ndarray | pd.Series | pd.Index | pa.Array | pa.ChunkedArray
    try:
        if isinstance(loads, sequences) and len(loads) == rows:
            labels = pa.table({"load": loads if isinstance(loads, pa.ChunkedArray) else pa.array(loads)})["load"]
            if pa.types.is_primitive(labels.type) and not pc.any(labels.is_null(nan_is_null=True)).as_py():
                return labels
    except (pa.ArrowException, TypeError, OverflowError):
        pass
    raise KioskoError(
        tr(
            'loads debe ser un par como ("order_ts", "day"), o un número de carga por fila: {rows}, sin vacíos.',
            rows=rows,
        )
    )
