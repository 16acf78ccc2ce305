"""Read and check an answer that is a number, in any of the forms in which people give one."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import pandas as pd
import pyarrow as pa

from kiosko.course.exercises.answers import describe, given
from kiosko.course.exercises.judging import NotYet
from kiosko.i18n import in_every_language, later, tr


def expect(
    name: str,
    answer: object,
    truth: float,
    otherwise: str,
    slips: Iterable[tuple[float, str]] = (),
    *,
    tolerance: float = 0.005,
) -> None:
    """Reject an answer that is not the number `truth`, give or take `tolerance`.

    `name` is the student's variable. `slips` pairs the result of each likely mistake with its own hint, and `otherwise`
    is the hint for any other wrong answer. A figure does not prove how it was reached, so a hint says what the figure
    is, and one that several mistakes give gets all their hints.
    """
    given(name, answer)
    readings = list(_readings(_unwrapped(answer)))
    if not readings:
        fault = tr("`{name}` debe ser un número, y recibí {received}.", name=name, received=describe(answer))
        raise NotYet(f"{fault} {_how_to_count(answer)}".strip())

    def equals(value: float) -> bool:
        return any(math.isclose(reading, value, rel_tol=0, abs_tol=tolerance) for reading in readings)

    if equals(truth):
        return
    hints = [hint for value, hint in slips if equals(value)]
    fault = tr("`{name}` no es {answer}.", name=name, answer=_unwrapped(answer))
    raise NotYet("\n".join(dict.fromkeys(hints)) or f"{fault} {otherwise}")


def _how_to_count(answer: object) -> str:
    """Say how to count the rows or files that were given in place of their number. Return "" for any other answer."""
    if isinstance(answer, pa.Table):
        return tr("Sus filas se cuentan con `.num_rows`.")
    return tr("Para contar sus elementos, usa `len(...)`.") if isinstance(answer, list | pd.DataFrame) else ""


def expect_bytes(name: str, answer: object, truth: int, otherwise: str, slips: Sequence[tuple[float, str]]) -> None:
    """Check a number of bytes like `expect`, but also accept a text with its unit, such as `size` returns."""
    tolerance = 0.005
    if isinstance(answer, str) and (written := re.fullmatch(r"(\d+)[.,]?(\d*) ?([kMG]?)B", answer.strip(), re.I)):
        unit = 1000 ** ["", "K", "M", "G"].index(written[3].upper())
        # Allow for the rounding of the last digit, but by at most 2%, so that another file's size cannot pass.
        tolerance = min(unit / 10 ** len(written[2]) / 2, truth / 50)
        answer = round(float(f"{written[1]}.{written[2]}") * unit)
    elif any(math.isclose(n * 1e6, truth, rel_tol=0.02) for n in _readings(answer)):
        raise NotYet(
            tr("`{name}` parece estar en MB. Da los bytes sin dividir, o el texto que devuelve `size`.", name=name)
        )
    expect(name, answer, truth, otherwise, slips, tolerance=tolerance)


def whole_number(answer: object) -> int | None:
    """Parse a count, or return None if the answer is not a whole number. The text `1.000` means 1000, not 1."""
    return max((int(reading) for reading in _readings(_unwrapped(answer)) if reading.is_integer()), default=None)


def _unwrapped(answer: Any) -> Any:
    """Return the value inside an Arrow scalar or a result of one row and one column. Return anything else as it is."""
    if isinstance(answer, pa.Scalar):
        return answer.as_py()
    if isinstance(answer, tuple | list | pa.Array | pa.ChunkedArray) and len(answer) == 1:
        return _unwrapped(answer[0])
    if isinstance(shape := getattr(answer, "shape", None), tuple) and math.prod(shape) == 1:
        return (answer.to_numpy() if hasattr(answer, "to_numpy") else answer.__array__()).item()
    return answer


def _readings(answer: object) -> Iterator[float]:
    """Yield each number that an answer could mean, since a comma or a point may mark decimals or thousands.

    A tuple of integers is read as a number too, because that is what Python makes of `72,9` typed without quotes.
    """
    if isinstance(answer, tuple) and len(answer) > 1 and all(type(part) is int for part in answer):
        for digits in (1, 3):  # Python reads 1,000,000 as (1, 0, 0), so also try each part padded to three digits.
            yield from _readings(",".join([str(answer[0]), *(f"{part:0{digits}}" for part in answer[1:])]))
    elif isinstance(answer, str):
        # Translators: a regular expression, for the words that may follow a number in an answer.
        units = "|".join(in_every_language(later("filas?|archivos?|pedidos?")))
        text = re.sub(rf"(%|bytes|{units})$", "", "".join(answer.split()))
        if re.fullmatch(r"-?\d+([.,]\d+)?", text):
            yield float(text.replace(",", "."))
        if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text):
            yield float(re.sub(r"\D", "", text))
    elif isinstance(answer, Real | Decimal) and not isinstance(answer, bool):
        with suppress(OverflowError, ValueError):
            yield float(answer)
