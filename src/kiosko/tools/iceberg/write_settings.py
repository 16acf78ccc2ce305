"""Read from a table's properties how its Parquet files are to be written, with the defaults of Iceberg's Java."""

import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyiceberg import types
from pyiceberg.io.pyarrow import match_metrics_mode, parquet_path_to_id_mapping
from pyiceberg.schema import Schema, sanitize_column_names

from kiosko.i18n import tr
from kiosko.tools.iceberg.layouts import BLOOM, DEFAULT_TARGET, TARGET, row_fields
from kiosko.tools.iceberg.projection import NeedsSpark, arrow_schema
from kiosko.tools.model import NO_LAYOUT, Floats, Layout

_Number = TypeVar("_Number", int, float)
_PARQUET = "write.parquet."
_METRICS = "write.metadata.metrics."
# The properties that decide what is inside a data file start with one of these.
TUNING = (_PARQUET, _METRICS)
OPEN_COST = "read.split.open-file-cost"
_CODEC = f"{_PARQUET}compression-codec"
_DEFAULT_CODEC = "zstd"
_DEFAULT_METRICS = "truncate(16)"
_LEVEL = f"{_PARQUET}compression-level"
_CODECS = ("zstd", "gzip", "brotli", "snappy", "lz4", "lz4_raw", "uncompressed")
_CODECS_WITH_LEVELS = ("zstd", "gzip", "brotli")
_SMALLEST_BLOOM = 32


@dataclass(frozen=True)
class Leaf:
    """One column of a Parquet file."""

    field_id: int
    name: str
    kind: types.PrimitiveType
    path: str
    # False inside a list or a map, where a row has any number of values.
    is_single: bool


@dataclass(frozen=True)
class MetricsMode:
    """What a manifest records of a column. `length` is where the bounds of text and bytes are cut."""

    counts: bool
    bounds: bool
    length: int | None = None


@dataclass(frozen=True, eq=False)
class WriteSettings:
    """All that decides the bytes of a table's files. The layout's sort and Bloom filters count, not the table's."""

    schema: Schema
    properties: Mapping[str, str]
    layout: Layout = NO_LAYOUT
    # PyIceberg gives every column a dictionary. Java gives one only to a column that it makes smaller.
    always_dictionary: bool = True

    @cached_property
    def target_bytes(self) -> int:
        return target_file_bytes(self.properties)

    @cached_property
    def row_group_bytes(self) -> int:
        return positive(self.properties, f"{_PARQUET}row-group-size-bytes", 128 * 2**20)

    @cached_property
    def row_group_rows(self) -> int:
        """Return PyIceberg's limit on a row group, if the table sets it. Arrow's own is the default."""
        return positive(self.properties, f"{_PARQUET}row-group-limit", 64 * 2**20)

    @cached_property
    def page_bytes(self) -> int:
        return positive(self.properties, f"{_PARQUET}page-size-bytes", 2**20)

    @cached_property
    def page_rows(self) -> int:
        return positive(self.properties, f"{_PARQUET}page-row-limit", 20_000)

    @cached_property
    def dictionary_bytes(self) -> int:
        return positive(self.properties, f"{_PARQUET}dict-size-bytes", 2 * 2**20)

    @cached_property
    def open_cost(self) -> int:
        """Return what opening a file is worth, in bytes."""
        return 0 if self.properties.get(OPEN_COST) == "0" else positive(self.properties, OPEN_COST, 4 * 2**20)

    def group_bytes(self, stored: float, memory: float) -> float:
        """Return the size on disk of a full row group, given the bytes of a row on disk and in memory.

        Java counts each column's open page uncompressed. So a small group is full before its first pages are, and a
        larger one ends with its last pages half full, on average.
        """
        size = self.row_group_bytes
        plain = max(memory - self.decimal_padding, stored)
        open_pages = min(self.page_rows * plain, self.page_bytes * len(self.leaves))
        return size * stored / plain if size < open_pages else size - (open_pages * (1 - stored / plain)) / 2

    @cached_property
    def file_schema(self) -> pa.Schema:
        """Return the schema of a file, whose names are spelt as Avro needs them, like every Iceberg writer's."""
        return arrow_schema(sanitize_column_names(self.schema))

    @cached_property
    def leaves(self) -> list[Leaf]:
        """Return the file's columns, in its order."""
        single = row_fields(self.schema)
        leaves = []
        for path, number in parquet_path_to_id_mapping(sanitize_column_names(self.schema)).items():
            name = str(self.schema.find_column_name(number))
            kind = self.schema.find_type(number)
            assert isinstance(kind, types.PrimitiveType)
            leaves.append(Leaf(number, name, kind, path, name in single))
        return leaves

    @cached_property
    def positions(self) -> dict[str, int]:
        """Return the position of each leaf, by its name."""
        return {leaf.name: position for position, leaf in enumerate(self.leaves)}

    @cached_property
    def decimal_padding(self) -> int:
        """Return the bytes of a row that Arrow's decimals, of 16 each, take beyond Parquet's."""
        decimals = [leaf.kind for leaf in self.leaves if leaf.is_single and isinstance(leaf.kind, types.DecimalType)]
        return sum(12 if kind.precision <= 9 else 8 for kind in decimals if kind.precision <= 18)

    @cached_property
    def metrics(self) -> dict[str, MetricsMode]:
        """Return what is recorded of each column that has one value in a row, by its name."""
        sorted_by = {key.column for key in self.layout.order if key.transform.preserves_order}
        default = self.properties.get(f"{_METRICS}default")
        # Java's limit is 100 unless it is set. PyIceberg has none, and its tables must not lose bounds that they have.
        limit = self.properties.get(f"{_METRICS}max-inferred-column-defaults", "")
        inferred = list(_outermost_first(self.schema.as_struct()))[: int(limit) if limit.isdecimal() else None]
        modes = {}
        for leaf in self.leaves:
            mode = _metrics_mode(default or (_DEFAULT_METRICS if leaf.field_id in inferred else "none"))
            if leaf.name in sorted_by and not mode.bounds:
                mode = _metrics_mode(_DEFAULT_METRICS)
            if own := self.properties.get(f"{_METRICS}column.{leaf.name}"):
                mode = _metrics_mode(own)
            if leaf.is_single:
                modes[leaf.name] = mode if self.has_statistics(leaf) else replace(mode, bounds=False)
        return modes

    @cached_property
    def parquet_options(self) -> dict[str, Any]:
        """Return the arguments of `pq.ParquetWriter` that are the same for every file."""
        codec = self.properties.get(_CODEC, _DEFAULT_CODEC).lower()
        if codec not in _CODECS:
            raise cannot_obey(_CODEC, codec)
        level = self.properties.get(_LEVEL) if codec in _CODECS_WITH_LEVELS else None
        if level is not None:
            known = range(pa.Codec.minimum_compression_level(codec), pa.Codec.maximum_compression_level(codec) + 1)
            if not level.removeprefix("-").isdecimal() or int(level) not in known:
                raise cannot_obey(_LEVEL, level)
        return {
            "compression": "none" if codec == "uncompressed" else codec,
            "compression_level": int(level) if level else None,
            "data_page_size": self.page_bytes,
            "max_rows_per_page": self.page_rows,
            "dictionary_pagesize_limit": self.dictionary_bytes,
            "write_statistics": [leaf.path for leaf in self.leaves if self.has_statistics(leaf)],
            "store_decimal_as_integer": True,
            "data_page_version": "1.0",
        }

    def bloom_options(self, rows: int) -> dict[str, dict[str, float]]:
        """Return the Bloom filters of a file with up to this many rows. Arrow shrinks each to fit its values."""
        options = {}
        for leaf in self.leaves:
            if leaf.name in self.layout.bloom_columns and not isinstance(leaf.kind, types.BooleanType):
                fpp = self._false_positives(leaf.name)
                fitting = max(1, int(self._largest_bloom * _values_per_byte(fpp)))
                options[leaf.path] = {"ndv": min(rows, fitting) if leaf.is_single else fitting, "fpp": fpp}
        return options

    def bloom_bytes(self, column: str, distinct: Floats) -> Floats:
        """Return the size of a column's Bloom filter in row groups that have these many values."""
        needed = np.maximum(distinct / _values_per_byte(self._false_positives(column)), _SMALLEST_BLOOM)
        return np.asarray(np.minimum(2 ** np.ceil(np.log2(needed)), self._largest_bloom))

    @cached_property
    def _largest_bloom(self) -> int:
        """Return the table's limit on a Bloom filter, rounded down: Parquet's sizes are powers of two."""
        return 1 << (positive(self.properties, f"{_PARQUET}bloom-filter-max-bytes", 2**20).bit_length() - 1)

    def _false_positives(self, column: str) -> float:
        key = f"{_PARQUET}bloom-filter-fpp.column.{column}"
        if (fpp := positive(self.properties, key, 0.01)) >= 1:
            raise cannot_obey(key, self.properties[key])
        return fpp

    @cached_property
    def tuning(self) -> list[tuple[str, str]]:
        """Return the properties that change what is inside a file."""
        own = {key: value for key, value in self.properties.items() if key.startswith(TUNING)}
        own = {key: value for key, value in own.items() if not key.startswith(BLOOM)}
        own |= {BLOOM + column: "true" for column in self.layout.bloom_columns}
        return sorted(own.items() - {(_CODEC, _DEFAULT_CODEC)})

    @cached_property
    def signature(self) -> str:
        """Return a word for a file's name, which differs if the target size or the tuning does."""
        if not self.tuning:
            return str(self.target_bytes)
        return f"{self.target_bytes}_{zlib.crc32(repr(self.tuning).encode()):08x}"

    def has_statistics(self, leaf: Leaf) -> bool:
        if isinstance(leaf.kind, types.UUIDType):  # Spark compares their bounds as signed numbers, and so skips rows.
            return False
        return self.properties.get(f"{_PARQUET}stats-enabled.column.{leaf.name}", "true").lower() == "true"


def target_file_bytes(properties: Mapping[str, str]) -> int:
    return positive(properties, TARGET, DEFAULT_TARGET)


def positive(properties: Mapping[str, str], key: str, default: _Number) -> _Number:
    """Return a property that must be a positive number, of the same type as its default."""
    try:
        if (value := type(default)(properties.get(key, default))) > 0:
            return value
    except ValueError:
        pass
    raise cannot_obey(key, properties[key])


def cannot_obey(key: str, value: str) -> NeedsSpark:
    return NeedsSpark(tr("La tabla tiene `{setting}` en {value}, y no sé cumplirlo.", setting=key, value=repr(value)))


def _metrics_mode(text: str) -> MetricsMode:
    try:
        mode = match_metrics_mode(text)
    except ValueError:
        raise cannot_obey(f"{_METRICS}*", text) from None
    kind = mode.type.value
    return MetricsMode(counts=kind != "none", bounds=kind in ("truncate", "full"), length=mode.length)


def _outermost_first(kind: types.IcebergType) -> Iterator[int]:
    """Yield the ids of the primitive fields in Java's order: a struct's own, and then those of each nested type."""
    if isinstance(kind, types.StructType):
        fields = kind.fields
    elif isinstance(kind, types.ListType):
        fields = (kind.element_field,)
    elif isinstance(kind, types.MapType):
        fields = (kind.key_field, kind.value_field)
    else:
        return
    yield from (field.field_id for field in fields if field.field_type.is_primitive)
    for field in fields:
        yield from _outermost_first(field.field_type)


def _values_per_byte(fpp: float) -> float:
    """Return how many values a Bloom filter takes for each of its bytes, at this rate of false positives."""
    return -math.log(1 - fpp ** (1 / 8))
