"""Remember which answers were right, so that an exercise stays solved when its output is cleared or its cell fails.

Each right answer leaves an empty file in the student's folder, named after the exercise and a digest of its code.
"""

import hashlib
import io
import tokenize
from contextlib import suppress
from pathlib import Path

from kiosko import ownership
from kiosko.course.class_folders import STATE

_IGNORED = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE)
_INDENTS = {tokenize.INDENT: "⟨", tokenize.DEDENT: "⟩"}


def note_verdict(folder: Path, exercise: str, source: str, *, right: bool) -> None:
    """Record that this code solved the exercise, or no longer does. Do nothing outside a student's folder."""
    if not (folder / STATE).is_dir():
        return
    mark = _mark(folder, exercise, source)
    with suppress(OSError, ownership.NotOurs):  # The verdict is on screen all the same, and is saved with the notebook.
        if right:
            ownership.write(folder, mark, b"", lambda _: True)
        else:
            ownership.delete(folder, mark)


def solved_by(folder: Path, exercise: str, source: str) -> bool:
    """True if this very code was last judged right."""
    return _mark(folder, exercise, source).is_file()


def ever_solved(folder: Path, exercise: str) -> bool:
    """True if some code is on record as solving the exercise."""
    return any((folder / STATE / "solved").glob(f"{exercise}-*"))


def _mark(folder: Path, exercise: str, source: str) -> Path:
    """Return the file that stands for an answer."""
    return folder / STATE / "solved" / f"{exercise}-{code_digest(source)}"


def code_digest(source: str) -> str:
    """Return a digest of a cell's code. Comments, blank lines and spacing do not change it."""
    with suppress(tokenize.TokenError, SyntaxError):
        tokens = tokenize.generate_tokens(io.StringIO(source).readline)
        source = "".join(_INDENTS.get(token.type, token.string) for token in tokens if token.type not in _IGNORED)
    return hashlib.sha256("".join(source.split()).encode(errors="replace")).hexdigest()[:16]
