"""Check that an answer was given and has all its parts, and describe a value of the wrong type."""

from typing import Any

from pyiceberg.expressions import BooleanExpression
from pyiceberg.schema import Schema

from kiosko.course.exercises.judging import NotYet, require
from kiosko.errors import KioskoError
from kiosko.i18n import later, tr, trn
from kiosko.tools.filters.parsing import RejectedFilter, read_filter


def describe(value: object) -> str:
    """Name a value's type in words. The class name is not enough, since several libraries have a Table or DataFrame."""
    kinds = {
        ("builtins", "str"): later("un texto"),
        ("builtins", "list"): later("una lista"),
        ("builtins", "method"): later("un método sin llamar, al que le faltan los paréntesis"),
        ("builtins", "builtin_function_or_method"): later("un método sin llamar, al que le faltan los paréntesis"),
        ("pyarrow", "Table"): later("una tabla de Arrow"),
        ("pyarrow", "FileSystemDataset"): later("un dataset sin leer, al que le falta `.to_table()`"),
        ("pandas", "DataFrame"): later("un DataFrame de pandas"),
        ("polars", "DataFrame"): later("un DataFrame de Polars"),
        ("polars", "LazyFrame"): later("una consulta de Polars sin ejecutar, a la que le falta `collect()`"),
        ("pyiceberg", "Table"): later("una tabla de Iceberg"),
        ("pyiceberg", "DataScan"): later("un scan sin leer, al que le falta `.to_arrow()`"),
        ("pyspark", "DataFrame"): later(
            "una consulta de Spark sin ejecutar, a la que le falta `toArrow()` o `count()`"
        ),
    }
    kind = type(value)
    known = kinds.get((kind.__module__.partition(".")[0], kind.__name__))
    return tr(known) if known else tr("un valor de tipo `{type}`", type=kind.__name__)


def given(name: str, answer: object) -> None:
    """Reject an answer that is still `...`, or is None. `name` is the student's variable."""
    require(answer is not ..., tr("Te falta `{name}`: cambia su `...` por tu respuesta.", name=name))
    require(
        answer is not None,
        tr("`{name}` vale `None`: le asignaste una llamada que no devuelve nada, como `append` o `print`.", name=name),
    )


def as_filter(name: str, answer: Any, schema: Schema) -> BooleanExpression:
    """Return a row filter, or say why PyIceberg rejects it. No corrected one is offered: it would be in UTC."""
    given(name, answer)
    try:
        return read_filter(answer, schema, [])
    except RejectedFilter as error:
        raise NotYet("\n".join([tr("PyIceberg no acepta ese filtro."), *error.causes])) from None
    except KioskoError as error:
        raise NotYet(str(error)) from None


def parts(answer: object, *names: str) -> tuple[Any, ...]:
    """Return the values of an answer that must be a tuple or list with one value for each of `names`."""
    if not isinstance(answer, tuple | list) or len(answer) != len(names):
        raise NotYet(
            trn(
                "Espero {n} valor, en este orden: `({names})`.",
                "Espero {n} valores, en este orden: `({names})`.",
                len(names),
                names=", ".join(names),
            )
        )
    return tuple(answer)
