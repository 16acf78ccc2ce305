"""Plan and scan with PyIceberg's own evaluators, which it keeps private."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyiceberg import manifest as manifests
from pyiceberg.avro.file import AvroFile
from pyiceberg.expressions import BooleanExpression, visitors
from pyiceberg.io.pyarrow import (
    ArrowScan,
)
from pyiceberg.manifest import (
    DEFAULT_READ_VERSION,
    MANIFEST_ENTRY_SCHEMAS,
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
)
from pyiceberg.schema import Schema
from pyiceberg.table import FileScanTask, Table


def read_tasks(table: Table, tasks: Iterable[FileScanTask], row_filter: BooleanExpression) -> pa.Table:
    """Read the rows that match the filter from some of a scan's planned files."""
    return ArrowScan(table.metadata, table.io, table.schema(), row_filter).to_table(tasks)


def stream_entries(table: Table, manifest: ManifestFile) -> Iterator[ManifestEntry]:
    """Yield a manifest's live entries one at a time. `fetch_manifest_entry` would hold them all in memory."""
    with AvroFile[ManifestEntry](
        table.io.new_input(manifest.manifest_path),
        MANIFEST_ENTRY_SCHEMAS[DEFAULT_READ_VERSION],
        read_types={-1: ManifestEntry, 2: DataFile},
        read_enums={0: ManifestEntryStatus, 101: FileFormat, 134: DataFileContent},
    ) as reader:
        for entry in reader:
            if entry.status != ManifestEntryStatus.DELETED:
                yield manifests._inherit_from_manifest(entry, manifest)


def bounds_admit(schema: Schema, row_filter: BooleanExpression) -> Callable[[DataFile], bool]:
    """Return a test that is True if, by its column statistics, a file may hold a matching row."""
    return visitors._InclusiveMetricsEvaluator(schema, row_filter).eval


def bounds_prove(schema: Schema, row_filter: BooleanExpression) -> Callable[[DataFile], bool]:
    """Return a test that is True if a file's column statistics prove that all its rows match."""
    return visitors._StrictMetricsEvaluator(schema, row_filter).eval


@dataclass(frozen=True)
class Evaluators:
    """The three tests that `plan_files()` applies under one spec, and the filter projected onto that spec.

    Each test returns True if the manifest or file may hold a matching row.
    """

    projection: BooleanExpression
    manifest: Callable[[ManifestFile], bool]
    partition: Callable[[DataFile], bool]
    metrics: Callable[[DataFile], bool]


def evaluators(table: Table, row_filter: BooleanExpression, spec_id: int) -> Evaluators:
    """Return the tests that a scan with this filter applies to the manifests and files of one spec."""
    planner = table.scan(row_filter=row_filter)._manifest_planner
    return Evaluators(
        planner.partition_filters[spec_id],
        planner._build_manifest_evaluator(spec_id),
        planner._build_partition_evaluator(spec_id),
        planner._build_metrics_evaluator(),
    )
