"""Write the Spark SQL that creates a table with a layout, or migrates one to it."""

from collections.abc import Iterator

from pyiceberg import transforms, types
from pyiceberg.manifest import ManifestContent
from pyiceberg.schema import Schema, index_by_id
from pyiceberg.table import Table

from kiosko.i18n import tr
from kiosko.tools.codegen.rendering import render, spark_name, spark_path, spark_text
from kiosko.tools.iceberg.layout_changes import (
    TAG_DAYS,
    PropertyChanges,
    doubles_a_column,
    free_tag,
    property_changes,
    spec_change,
)
from kiosko.tools.iceberg.layouts import BLOOM, fields_of, present_layout, target_property
from kiosko.tools.iceberg.snapshots import live_manifests, reading_metadata
from kiosko.tools.model import Field, Layout, SortKeys

_SPARK_TYPES = {
    "long": "bigint",
    "timestamptz": "timestamp",
    "timestamp": "timestamp_ntz",
    "uuid": "string",
    # Spark's Iceberg tables have no time of day.
    "time": "string",
}
# Spark counts a page uncompressed until it is full, which was 1 MB of every file with the course's orders.
_SMALL_TARGET = 8_000_000
# Spark rewrites a larger table in groups of files, each of which it sorts apart from the others.
_GROUP_BYTES = 100 * 2**30
_DISTRIBUTION = "write.distribution-mode"

_CREATE = """
{% if target_note %}
-- {{ target_note }}
{% endif %}
CREATE TABLE {{ table }} (
{% for name, type in columns %}
  {{ name|spark_name }} {{ type }}{{ "," if not loop.last }}
{% endfor %}
) USING iceberg
{%- if fields %}

PARTITIONED BY ({{ fields|join(", ") }})
{%- endif %}
{%- if properties %}

TBLPROPERTIES ({{ properties }})
{%- endif %}
{%- if order %};
ALTER TABLE {{ table }} WRITE ORDERED BY {{ order }};
{% endif %}
"""

_MIGRATE = """
{% macro rewrite(options) %}
CALL system.rewrite_data_files(table => {{ table|spark_text }}, strategy => '{{ "sort" if order else "binpack" }}',
  options => map({{ options }}{% if group_bytes %}, 'max-file-group-size-bytes', '{{ group_bytes }}'{% endif %}));
{%- endmacro %}
{% if tag %}
-- {{ notes.tag }}
ALTER TABLE {{ table }} CREATE TAG IF NOT EXISTS {{ tag }} RETAIN {{ tag_days }} DAYS;
{% else %}
-- {{ notes.no_tag }}
{% endif %}
-- {{ notes.layout }}
{% if stops_appends %}
-- {{ notes.format }}
{% endif %}
{% for field in change.dropped %}
ALTER TABLE {{ table }} DROP PARTITION FIELD {{ field.name|spark_name }};
{% endfor %}
{% for field in added %}
ALTER TABLE {{ table }} ADD PARTITION FIELD {{ field }};
{% endfor %}
{% if changes_order %}
ALTER TABLE {{ table }} WRITE {{ "ORDERED BY " ~ order if order else "UNORDERED" }};
{% endif %}
{% if properties %}
ALTER TABLE {{ table }} SET TBLPROPERTIES ({{ properties }});
{% endif %}
{% if removed %}
ALTER TABLE {{ table }} UNSET TBLPROPERTIES ({{ removed|map("spark_text")|join(", ") }});
{% endif %}
{% if target_note %}
-- {{ target_note }}
{% endif %}
-- {{ notes.rewrite }}
{% if has_deletes %}
{# With a sequence number of their own, the new files are younger than every delete file, which can then go. #}
{{ rewrite("'rewrite-all', 'true', 'use-starting-sequence-number', 'false', 'remove-dangling-deletes', 'true'") }}
{% else %}
{{ rewrite("'rewrite-all', 'true'") }}
{% endif %}
{% if partly_there %}
-- {{ notes.again }}
{# Full files need no second packing, but their ranges do need a second sort. #}
{{ rewrite("'rewrite-all', 'true'" if order else "'min-input-files', '2'") }}
{% endif %}
{% if deletes_linger %}
-- {{ notes.linger }}
{{ rewrite("'rewrite-all', 'true'") }}
{% endif %}
-- {{ notes.compare }}
WITH old AS (SELECT {{ old_columns }} FROM {{ table }} VERSION AS OF {{ tag|spark_text if tag else snapshot_id }}),
  new AS (SELECT {{ new_columns }} FROM {{ table }})
SELECT (SELECT count(*) FROM old) AS rows_before, (SELECT count(*) FROM new) AS rows_after,
  (SELECT count(*) FROM (TABLE old EXCEPT ALL TABLE new)) AS rows_missing;
"""


def creation_sql(layout: Layout, table_name: str, schema: Schema, target_bytes: int | None) -> str:
    """Return the statements that create an empty table with this schema and layout."""
    return render(
        _CREATE,
        table=spark_path(table_name),
        columns=[(field.name, _spark_type(field.field_type)) for field in schema.fields],
        fields=[_partition_field(field, schema) for field in layout.fields],
        order=_order(layout.order, schema),
        properties=_properties(
            {BLOOM + column: "true" for column in layout.bloom_columns} | target_property(target_bytes)
        ),
        target_note=_target_note(target_bytes),
    )


def migration_sql(table: Table, layout: Layout, table_name: str, target_bytes: int | None) -> str:
    """Return the statements that tag a table, give it a layout, rewrite its files and compare its rows by value."""
    schema = table.schema()
    change = spec_change(table, layout)
    with reading_metadata():
        data, deletes = (live_manifests(table, content) for content in (ManifestContent.DATA, ManifestContent.DELETES))
    specs = [table.specs()[number] for number in {manifest.partition_spec_id for manifest in data}]
    layouts = [{field for field in fields_of(table, spec) if str(field[1]) != "void"} for spec in specs]
    old_columns, new_columns = _compared_columns(table)
    snapshot = table.current_snapshot()
    stored = int(snapshot and snapshot.summary and snapshot.summary["total-files-size"] or 0)
    changes_order = layout.order != present_layout(table).order
    properties = dict(property_changes(table, layout, target_bytes))
    if changes_order:  # WRITE also sets the distribution mode, which is no part of a layout.
        properties[_DISTRIBUTION] = table.properties.get(_DISTRIBUTION)
    return render(
        _MIGRATE,
        table=spark_path(table_name),
        tag=free_tag(table),
        tag_days=TAG_DAYS,
        snapshot_id=table.metadata.current_snapshot_id,
        change=change,
        stops_appends=doubles_a_column(table, change),
        added=[_partition_field(field, schema) for field in change.added],
        order=_order(layout.order, schema),
        changes_order=changes_order,
        properties=_properties(properties),
        removed=[key for key, value in properties.items() if value is None],
        target_note=_target_note(target_bytes),
        group_bytes=2 * stored if layout.order and stored > _GROUP_BYTES else None,
        has_deletes=bool(deletes),
        deletes_linger=bool(deletes) and not (layout.fields or any(spec.fields for spec in table.specs().values())),
        partly_there=bool(layout.fields) and len(specs) > 1 and set(layout.fields) in layouts,
        old_columns=old_columns,
        new_columns=new_columns,
        notes={
            "tag": tr("1. Pausa las cargas. La etiqueta deja volver con set_current_snapshot."),
            "no_tag": tr("1. Pausa las cargas. El snapshot del paso 4 deja volver con set_current_snapshot."),
            "layout": tr("2. El layout nuevo. No toca ningún archivo."),
            "format": tr(
                "Ojo: en el formato 1 quedan dos campos sobre una columna, y así PyIceberg no puede escribir."
            ),
            "rewrite": tr("3. Reescribe. Si se corta, repite desde aquí."),
            "again": tr(
                "Spark reescribe aparte los archivos de otro spec: una segunda pasada los junta con los demás."
            ),
            "linger": tr("En una tabla sin particiones, Spark solo retira los delete files en una segunda pasada."),
            "compare": tr("4. Compara los valores: deben salir dos conteos iguales y un cero."),
        },
    )


def _compared_columns(table: Table) -> tuple[str, str]:
    """Return the columns to select from the tagged snapshot and from the table, so that EXCEPT can compare them.

    Spark reads a tag with the schema that its snapshot was written with, so columns are matched by their id.
    """
    schema = table.schema()
    snapshot = table.current_snapshot()
    then = table.schemas().get(snapshot.schema_id, schema) if snapshot and snapshot.schema_id is not None else schema
    if then.fields == schema.fields and not any(_has_map(field.field_type) for field in schema.fields):
        return "*", "*"
    # A nested column that gained or lost a field cannot be compared.
    shared = [
        field.field_id
        for field in schema.fields
        if field.field_id in then.field_ids
        and _inner_ids(then.find_type(field.field_id)) == _inner_ids(field.field_type)
    ]
    return ", ".join(_comparable(then, shared)), ", ".join(_comparable(schema, shared))


def _inner_ids(kind: types.IcebergType) -> list[int]:
    return list(index_by_id(kind))


def _comparable(schema: Schema, field_ids: list[int]) -> Iterator[str]:
    """Yield each column's name. Spark cannot compare maps, so a column that has one is turned into text."""
    for field in map(schema.find_field, field_ids):
        yield f"CAST({spark_name(field.name)} AS STRING)" if _has_map(field.field_type) else spark_name(field.name)


def _has_map(kind: types.IcebergType) -> bool:
    if isinstance(kind, types.StructType):
        return any(_has_map(field.field_type) for field in kind.fields)
    return _has_map(kind.element_type) if isinstance(kind, types.ListType) else isinstance(kind, types.MapType)


def _target_note(target_bytes: int | None) -> str:
    if not target_bytes or target_bytes >= _SMALL_TARGET:
        return ""
    return tr("Con un tamaño objetivo tan pequeño, Spark puede hacer bastantes más archivos que los medidos.")


def _partition_field(field: Field, schema: Schema) -> str:
    column = _column_path(field[0], schema)
    transform = field[1]
    if isinstance(transform, transforms.BucketTransform):
        return f"bucket({transform.num_buckets}, {column})"
    if isinstance(transform, transforms.TruncateTransform):
        return f"truncate({transform.width}, {column})"
    return f"{transform}s({column})" if isinstance(transform, transforms.TimeTransform) else column


def _order(sort: SortKeys, schema: Schema) -> str:
    keys = []
    for key in sort:
        direction = "ASC" if key.direction == "ascending" else "DESC"
        nulls = "FIRST" if key.nulls_first else "LAST"
        keys.append(f"{_partition_field((key.column, key.transform), schema)} {direction} NULLS {nulls}")
    return ", ".join(keys)


def _properties(changes: PropertyChanges) -> str:
    return ", ".join(f"{spark_text(key)} = {spark_text(value)}" for key, value in changes.items() if value is not None)


def _column_path(name: str, schema: Schema) -> str:
    """Quote a column. A dot is part of its name if such a column exists, and otherwise leads to a struct's field."""
    return spark_name(name) if any(field.name == name for field in schema.fields) else spark_path(name)


def _spark_type(kind: types.IcebergType) -> str:
    if isinstance(kind, types.ListType):
        return f"array<{_spark_type(kind.element_type)}>"
    if isinstance(kind, types.MapType):
        return f"map<{_spark_type(kind.key_type)}, {_spark_type(kind.value_type)}>"
    if isinstance(kind, types.StructType):
        return f"struct<{', '.join(f'{spark_name(f.name)}: {_spark_type(f.field_type)}' for f in kind.fields)}>"
    return "binary" if isinstance(kind, types.FixedType) else _SPARK_TYPES.get(str(kind), str(kind))
