"""Parse a row filter, and explain what is wrong with one that PyIceberg rejects."""

import re
from bisect import bisect_left
from contextlib import suppress
from typing import Any

from pyiceberg import expressions as ex
from pyiceberg import types
from pyiceberg.expressions.parser import parse
from pyiceberg.expressions.visitors import bind
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyparsing import ParseBaseException

from kiosko.display.units import abridged
from kiosko.errors import KioskoError
from kiosko.i18n import joined, tr
from kiosko.tools.expressions import balanced, expression_text, literals_of, predicates
from kiosko.tools.filters.repairs import has_loose_dot, quote_name, repairs
from kiosko.tools.filters.syntax import STRING
from kiosko.tools.iceberg.column_names import no_such_column

RowFilter = str | ex.BooleanExpression
_REJECTED = (ParseBaseException, ValueError, TypeError, ArithmeticError)
# The longest filter that we try to repair. The repairs are regular expressions, and take more than linear time.
_MAX_REPAIRED = 1000
# What SQL has and a row filter does not: a call, arithmetic, a typed literal, or one of a statement's own words.
_SQL_ONLY = re.compile(
    r"\b(?!(?:in|and|or|not)\b)\w+\s*\(|\w\s*[+*/%]\s*\d|::|\b(?:date|timestamp)\s+\?"
    r"|\b(?:where|from|interval|case|current_date|current_timestamp|ilike|rlike)\b",
    re.I,
)
_EXAMPLES: dict[type, str] = {
    types.BooleanType: "true",
    types.IntegerType: "3",
    types.LongType: "3",
    types.FloatType: "2.5",
    types.DoubleType: "2.5",
    types.StringType: "'S01'",
    types.DateType: "'2026-08-04'",
    types.TimeType: "'18:30:00'",
    types.TimestampType: "'2026-08-04T00:00:00'",
    types.TimestamptzType: "'2026-08-04T00:00:00+00:00'",
}


class RejectedFilter(KioskoError):
    """The error for a filter that PyIceberg rejects. `causes` holds the reasons, without the suggested fix."""

    causes: tuple[str, ...] = ()


def read_filter(row_filter: RowFilter, schema: Schema, specs: list[PartitionSpec]) -> ex.BooleanExpression:
    """Parse a filter and check it against the schema, or refuse it and say why.

    The error may suggest a repaired filter, but a repaired filter is never used in place of the user's.
    """
    if not isinstance(row_filter, str | ex.BooleanExpression):
        raise KioskoError(
            tr(
                "El filtro debe ser un texto, como \"store_id == 'S01'\", o una expresión de PyIceberg, "
                "y recibí un {type}.",
                type=type(row_filter).__name__,
            )
        )
    if isinstance(row_filter, str) and not row_filter.strip():
        raise KioskoError(tr('El filtro está vacío. Para pedir todas las filas, escribe "true".'))
    try:
        return _checked(row_filter, schema)
    except RecursionError:
        raise KioskoError(
            tr(
                "El filtro anida demasiado: PyIceberg no llega a 20 niveles de paréntesis en un texto. "
                "Quita los que sobren, o reúne los valores con `in`."
            )
        ) from None
    except _REJECTED as error:
        causes, mended = _repaired(row_filter, error, schema, specs)
        headline = tr("PyIceberg no acepta el filtro: {filter}", filter=filter_text(row_filter))
        suggestion = [tr("Prueba con: {filter}", filter=mended)] if mended else []
        if not mended and isinstance(row_filter, str) and _has_sql(row_filter):
            suggestion = [tr("Si es SQL, dame la sentencia entera, desde su SELECT: esa sí la entiendo.")]
        rejected = RejectedFilter("\n".join([headline, *causes, *suggestion]))
        rejected.causes = tuple(causes)
        raise rejected from error


def _unquoted(row_filter: str) -> str:
    """Return a filter with `?` in place of each quoted text or name."""
    return re.sub(rf'{STRING}|"[^"]*"', "?", row_filter)


def _has_sql(row_filter: str) -> bool:
    return bool(_SQL_ONLY.search(_unquoted(row_filter[:_MAX_REPAIRED])))


def filter_text(row_filter: RowFilter) -> str:
    """Return the filter as text, cut to a length that can be shown."""
    return abridged(row_filter if isinstance(row_filter, str) else expression_text(balanced(row_filter)))


def _checked(row_filter: RowFilter, schema: Schema) -> ex.BooleanExpression:
    """Parse the filter, and bind it to the schema to check it. Return it unbound."""
    expression = balanced(parse(row_filter) if isinstance(row_filter, str) else row_filter)
    bind(schema, expression, case_sensitive=True)
    return expression


def _repaired(
    row_filter: RowFilter, error: Exception, schema: Schema, specs: list[PartitionSpec]
) -> tuple[list[str], str | None]:
    """Return the mistakes that were found, and the repaired filter if there is one.

    Each repair is a guess, so it counts only if PyIceberg accepts the result, or can at last parse it.
    """
    found = [_cause(row_filter, error, schema, specs)]
    causes = []
    can_repair = isinstance(row_filter, str) and len(row_filter) <= _MAX_REPAIRED
    for mended, cause in repairs(str(row_filter), schema, specs) if can_repair else ():
        causes.append(cause)
        try:
            _checked(mended, schema)
            return causes, mended
        except (*_REJECTED, RecursionError) as left:
            if isinstance(error, ParseBaseException) and not isinstance(left, ParseBaseException | RecursionError):
                error = left
                found = [*causes, _cause(mended, left, schema, specs)]
    return found, None


def _cause(row_filter: RowFilter, error: Exception, schema: Schema, specs: list[PartitionSpec]) -> str:
    """Say what is wrong with the filter as it was typed, for when no repair works."""
    if isinstance(row_filter, str):
        for name in (name for name in schema.column_names if has_loose_dot(name) and name in row_filter):
            return tr(
                "El punto de `{column}` no cabe en un filtro de texto. Usa una expresión, como {expression}, o una "
                "sentencia SQL con el nombre entre acentos graves.",
                column=name,
                expression=f"EqualTo({name!r}, ...)",
            )
        bare = _unquoted(row_filter)
        if "'" in bare or '"' in bare:
            return tr("Queda una comilla sin cerrar.")
        if bare.count("(") != bare.count(")"):
            return tr("No hay tantos paréntesis que abren como que cierran.")
        if isinstance(error, ParseBaseException):
            # The parser expands tabs before it counts, so map its position back to the original text.
            ends = range(len(row_filter) - 1)
            position = 1 + bisect_left(ends, error.loc, key=lambda end: len(row_filter[:end].expandtabs()))
            place = tr(
                "Dejó de entenderlo cerca del carácter {position}, en `{rest}`.",
                position=position,
                rest=abridged(row_filter[position - 1 :], 30),
            )
            rule = tr(
                "Cada condición compara una columna con un valor fijo, sin funciones, `CAST` ni aritmética: "
                "`quantity * 2 > 6` se escribe `quantity > 3`, y un mes, como un rango con `>=` y `<`."
            )
            return joined(place, rule) if _has_sql(row_filter) else place
        if "LIKE" in str(error) and "wildcard" in str(error):
            return tr("`LIKE` solo admite el comodín `%` al final, como en `store_id LIKE 'S0%'`.")
    with suppress(*_REJECTED):
        for predicate in predicates(parse(row_filter) if isinstance(row_filter, str) else row_filter):
            try:
                bind(schema, predicate, case_sensitive=True)
            except _REJECTED:
                return _condition_cause(predicate, schema, specs) or _own_words(error)
    return _own_words(error)


def _own_words(error: Exception) -> str:
    """Quote PyIceberg's own error, for when we have no better explanation."""
    return tr("PyIceberg dice: {error}", error=abridged(str(error)))


def _condition_cause(predicate: Any, schema: Schema, specs: list[PartitionSpec]) -> str | None:
    """Say why one comparison does not fit the schema, or return None if the reason is not a known one."""
    if isinstance(predicate, ex.BoundPredicate):
        return None
    name = predicate.term.name
    parts = predicate.term.name.split(".")
    kinds = {column: schema.find_type(column) for column in schema.column_names}
    kinds |= {field.name: field.field_type for field in schema.fields}
    for column in (".".join(parts[: end + 1]) for end in range(len(parts))):
        if isinstance(kinds.get(column), types.MapType | types.ListType):
            return tr("`{column}` es una lista o un mapa, y PyIceberg no filtra por su contenido.", column=column)
    if name not in kinds:
        return _unknown_column(name, schema, specs)
    if isinstance(kind := kinds[name], types.StructType):
        return tr(
            "`{column}` tiene campos: filtra por uno, como `{field}`.",
            column=name,
            field=quote_name(f"{name}.{kind.fields[0].name}"),
        )
    if isinstance(kind, types.TimestampNanoType | types.TimestamptzNanoType):
        return tr("`{column}` guarda nanosegundos, y PyIceberg no sabe comparar ese tipo con un valor.", column=name)
    example = f"{1:.{kind.scale}f}" if isinstance(kind, types.DecimalType) else _EXAMPLES.get(type(kind))
    if example is None or isinstance(predicate, ex.StartsWith | ex.NotStartsWith) or not literals_of(predicate):
        return None
    if isinstance(kind, types.DecimalType):
        return tr(
            "Un valor para una columna `decimal` lleva tantos decimales como ella, como en {example}.", example=example
        )
    return tr(
        "`{column}` es de tipo {type}, y ese valor no. Uno que sirve se escribe así: {example}.",
        column=name,
        type=kind,
        example=example,
    )


def _unknown_column(name: str, schema: Schema, specs: list[PartitionSpec]) -> str:
    """Say that a column does not exist. If the name is a partition field's, point to its source column."""
    for field in (field for spec in specs for field in spec.fields if field.name == name):
        if source := schema.find_column_name(field.source_id):
            return tr(
                "`{field}` es un campo de partición, no una columna. Filtra por su columna de origen, "
                "`{column} == ...`, e Iceberg aplicará {transform} por ti.",
                field=field.name,
                column=quote_name(source),
                transform=field.transform,
            )
    return no_such_column(name, schema.column_names)
