"""Read what an engine learns of a Parquet file before its rows: the footer, dictionaries and Bloom filters."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyiceberg import types
from pyiceberg.io import InputStream
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table
from pyiceberg.utils.decimal import decimal_to_unscaled
from xxhash import xxh64_intdigest

from kiosko.tools.iceberg.file_metrics import stored_value
from kiosko.tools.iceberg.projection import Names, field_id, matches
from kiosko.tools.iceberg.write_settings import Leaf, WriteSettings
from kiosko.tools.model import Flags, Floats

# After its footer, a file has the footer's length and four letters.
_TAIL_BYTES = 8
_FORMATS = {"INT32": "<i", "INT64": "<q", "FLOAT": "<f", "DOUBLE": "<d"}
_CODECS = {"LZ4": "lz4_raw"}
_HEADER_BYTES = 32
# A Bloom filter's header has this many bytes after its size. The rest is as Parquet's format defines it.
_BLOOM_HEADER_END = 13
_BLOCK_BYTES = 32
_SALTS = np.array(
    [0x47B6137B, 0x44974D91, 0x8824AD5B, 0xA2B7289D, 0x705495C7, 0x2DF1424B, 0x9EFC4947, 0x5C6BFB31], np.uint32
)


class Chunk(NamedTuple):
    """One filtered column in one row group."""

    # Its min and max. They are None if it has only nulls, or if `is_known` is False.
    low: Any = None
    high: Any = None
    is_known: bool = False
    has_null: bool = True
    # The bytes of its dictionary, if every page uses it, and of its Bloom filter.
    dictionary: int = 0
    bloom: int = 0
    # Whether those let through each value that is looked up. None lets all through.
    holds: Flags | None = None


@dataclass(frozen=True)
class Footer:
    size: int
    # The bytes of each of the table's leaf columns in each row group.
    sizes: Floats
    # By filtered column, its chunk in each row group.
    chunks: dict[str, list[Chunk]]


class FooterReader:
    """A reader of a table's footers. `looked_up` has each filtered column, and the values asked of it by = or `in`."""

    def __init__(self, table: Table, settings: WriteSettings, looked_up: Mapping[str, Sequence[Any]]) -> None:
        self._table = table
        self._settings = replace(settings, schema=table.schema())
        self._looked_up = looked_up
        self._mapping = table.name_mapping()
        self._plain = cache(self._encoded)
        self._hashes = cache(lambda *key: np.array(list(map(xxh64_intdigest, self._plain(*key))), np.uint64))

    def read(self, file: DataFile) -> Footer:
        leaves = self._settings.leaves
        with self._table.io.new_input(file.file_path).open() as stream:
            parquet = pq.ParquetFile(stream)
            fields = list(parquet.schema_arrow)
            is_imported = self._mapping is not None and all(field_id(field) is None for field in fields)
            numbers = _leaf_ids(fields, self._mapping.root if self._mapping and is_imported else None)
            positions = {number: position for position, number in enumerate(numbers)}
            groups = list(map(parquet.metadata.row_group, range(parquet.num_row_groups)))
            sizes = np.zeros((len(groups), len(leaves)))
            chunks = {name: [Chunk()] * len(groups) for name in self._looked_up}
            for number, leaf in enumerate(leaves):
                if (position := positions.get(leaf.field_id)) is not None:
                    stored = [group.column(position) for group in groups]
                    sizes[:, number] = [each.total_compressed_size for each in stored]
                    if leaf.name in chunks:
                        column = parquet.schema.column(position)
                        chunks[leaf.name] = [self._chunk(stream, leaf, column, each) for each in stored]
                elif leaf.name in chunks and not self._table.specs()[file.spec_id].fields_by_source_id(leaf.field_id):
                    chunks[leaf.name] = [Chunk(is_known=True)] * len(groups)  # The file is older than the column.
        return Footer(parquet.metadata.serialized_size + _TAIL_BYTES, sizes, chunks)

    def _chunk(self, stream: InputStream, leaf: Leaf, column: pq.ColumnSchema, stored: Any) -> Chunk:
        if column.physical_type == "INT96" or "timeUnit=milli" in str(column.logical_type):
            return Chunk()
        chunk = _with_statistics(leaf, stored)
        key = (leaf, column.physical_type, column.length)
        is_asked = bool(self._looked_up[leaf.name]) and column.physical_type != "BOOLEAN"
        if stored.bloom_filter_offset:
            (size,), start = _header(stream, stored.bloom_filter_offset, 1)
            start += _BLOOM_HEADER_END
            holds = _bloom_admits(stream, start, size, self._hashes(*key)) if is_asked else None
            chunk = chunk._replace(bloom=start + size - stored.bloom_filter_offset, holds=holds)
        # When a dictionary outgrows its limit, the rest of the chunk is plain. Java's list of encodings shows that.
        if stored.has_dictionary_page and not {"PLAIN", "PLAIN_DICTIONARY"} <= set(stored.encodings):
            (_, size, compressed), _ = _header(stream, stored.dictionary_page_offset, 3)
            if size < self._settings.dictionary_bytes:
                chunk = chunk._replace(dictionary=stored.data_page_offset - stored.dictionary_page_offset)
                if is_asked:
                    stream.seek(stored.data_page_offset - compressed)
                    page = _decompressed(stream.read(compressed), size, stored.compression)
                    known = _values_in(page, column)
                    chunk = chunk._replace(holds=np.array([each in known for each in self._plain(*key)]))
        return chunk

    def _encoded(self, leaf: Leaf, physical_type: str, length: int) -> list[bytes]:
        """Return the values that are looked up in a column, as a file stores them."""
        values = self._looked_up[leaf.name]
        if isinstance(leaf.kind, types.DecimalType):
            values = list(map(decimal_to_unscaled, values))
        return [_plain(value, physical_type, length) for value in values]


def _leaf_ids(fields: Sequence[pa.Field], names: Names) -> Iterator[int | None]:
    """Yield the field id of each of a file's columns, in its order."""
    known = {position: (number, inside) for number, (position, inside) in matches(fields, names).items()}
    for position, field in enumerate(fields):
        number, inside = known.get(position, (None, []))
        kind = field.type
        children = [kind.key_field, kind.item_field] if pa.types.is_map(kind) else None
        if children := children or [kind.field(each) for each in range(kind.num_fields)]:
            yield from _leaf_ids(children, inside)
        else:
            yield number


def _with_statistics(leaf: Leaf, stored: Any) -> Chunk:
    if (found := stored.statistics) is None:
        return Chunk()
    has_null = not found.has_null_count or found.null_count > 0
    if not found.has_min_max:
        return Chunk(is_known=found.null_count == stored.num_values, has_null=has_null)
    ends = [stored_value(leaf.kind, each) for each in (found.min_raw, found.max_raw)]
    if isinstance(leaf.kind, types.StringType):
        ends = [each.decode(errors="replace") for each in ends]
    return Chunk(ends[0], ends[1], is_known=True, has_null=has_null)


def _plain(value: Any, physical_type: str, length: int) -> bytes:
    try:
        if physical_type in _FORMATS:
            return struct.pack(_FORMATS[physical_type], value)
        if isinstance(value, int):
            return value.to_bytes(length or value.bit_length() // 8 + 1, signed=True)
    except (struct.error, OverflowError):  # The column was widened after the file was written, which cannot have it.
        return b""
    return value.encode() if isinstance(value, str) else bytes(value)


def _header(stream: InputStream, offset: int, count: int) -> tuple[list[int], int]:
    """Return the first integers of a Thrift header, which Arrow does not expose, and the offset after them."""
    stream.seek(offset)
    header = stream.read(_HEADER_BYTES)
    numbers = []
    end = 0
    for _ in range(count):
        start = end + 1
        end = next(position for position in range(start, len(header)) if header[position] < 0x80) + 1
        numbers.append(sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[start:end])) >> 1)
    return numbers, offset + end


def _decompressed(page: bytes, size: int, codec: str) -> bytes:
    if codec == "UNCOMPRESSED" or not size:
        return page[:size]
    return bytes(pa.decompress(page, size, _CODECS.get(codec, codec.lower()), asbytes=True))


def _values_in(page: bytes, column: pq.ColumnSchema) -> set[bytes]:
    """Return the values of a dictionary page."""
    if column.physical_type != "BYTE_ARRAY":
        width = struct.calcsize(_FORMATS[column.physical_type]) if column.physical_type in _FORMATS else column.length
        return set(np.frombuffer(page, f"V{width}").tolist())
    values = set()
    end = 0
    while end < len(page):
        start = end + 4
        end = start + int.from_bytes(page[end:start], "little")
        values.add(page[start:end])
    return values


def _bloom_admits(stream: InputStream, start: int, size: int, hashes: NDArray[np.uint64]) -> Flags:
    """Probe a split-block Bloom filter, reading only the stretch of it that these values fall in."""
    blocks = (((hashes >> np.uint64(32)) * np.uint64(size // _BLOCK_BYTES)) >> np.uint64(32)).astype(np.int64)
    first = int(blocks.min())
    stream.seek(start + first * _BLOCK_BYTES)
    words = np.frombuffer(stream.read((int(blocks.max()) + 1 - first) * _BLOCK_BYTES), "<u4").reshape(-1, len(_SALTS))
    bits = (hashes.astype(np.uint32)[:, None] * _SALTS) >> 27
    return np.asarray(((words[blocks - first] >> bits) & 1).all(axis=1))
