"""Format partition specs and partition values for a person to read: a month is 2026-08, not 679."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from pyiceberg.manifest import DataFile
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.table import Table
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import StringType

from kiosko.i18n import tr
from kiosko.tools.model import Field, Layout, SortKey

FIELD_SEPARATOR = " / "


def layout_name(layout: Layout) -> str:
    """Name a layout after its fields, its sort and its Bloom filters."""
    name = spec_label(layout.fields)
    if layout.order:
        name = tr("{fields}, ordenado por {columns}", fields=name, columns=order_label(layout.order))
    if layout.bloom_columns:
        name = tr("{layout}, con Bloom en {columns}", layout=name, columns=", ".join(layout.bloom_columns))
    return name


def spec_label(fields: Iterable[Field]) -> str:
    return ", ".join(f"{transform}({column})" for column, transform in fields) or tr("sin particiones")


def order_label(sort: Iterable[SortKey]) -> str:
    """Write a sort order. Ascending, with nulls last, goes without saying."""
    labels = []
    for key in sort:
        label = key.column if isinstance(key.transform, IdentityTransform) else f"{key.transform}({key.column})"
        if key.direction == "descending":
            label += " desc"
        labels.append(f"{label} nulls first" if key.nulls_first else label)
    return ", ".join(labels)


def spec_fields(table: Table, spec: PartitionSpec) -> tuple[str, ...]:
    """Return each field of a spec, written as `transform(column)`."""
    schema = table.schema()
    return tuple(f"{f.transform}({schema.find_column_name(f.source_id) or f.name})" for f in spec.fields)


def value_writer(table: Table, field: PartitionField, *, quoted: bool = False) -> Callable[[Any], str]:
    """Return a function that formats the values of a partition field. With `quoted`, text is always quoted."""
    # Look in the old schemas too, because an old spec may use a column that has since been dropped.
    schemas = [s for s in (table.schema(), *table.schemas().values()) if s.find_column_name(field.source_id)]
    kind = schemas[0].find_type(field.source_id) if schemas else StringType()

    def write(value: Any) -> str:
        text = f"{value:f}" if isinstance(value, Decimal) else field.transform.to_human_string(kind, value)
        # Quote text that is empty or has outer spaces, or that could be mistaken for a null or for two fields.
        misleading = text in ("", "null") or text != text.strip() or FIELD_SEPARATOR in text
        return repr(text) if isinstance(value, str) and (quoted or misleading) else text

    return write


def partition_labels(table: Table) -> Callable[[DataFile], tuple[str, ...]]:
    """Return a function that gives the readable value of each of a file's partition fields."""
    writers = {number: [value_writer(table, field) for field in spec.fields] for number, spec in table.specs().items()}
    return lambda file: tuple(write(file.partition[position]) for position, write in enumerate(writers[file.spec_id]))


def field_label(table: Table, field: PartitionField) -> str:
    """Return the name to show for a partition field. If its column was renamed, use the column's new name."""
    column = table.schema().find_column_name(field.source_id)
    if column is None or field.name.startswith(f"{column}_"):
        return field.name
    return column if isinstance(field.transform, IdentityTransform) else f"{field.transform}({column})"
