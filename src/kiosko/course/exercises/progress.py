"""`progress`: read each exercise's status from saved notebooks, without running them, and say what to do next."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kiosko.course.exercises.blanks import has_placeholder
from kiosko.course.exercises.feedback import LOOKS, Status
from kiosko.course.exercises.solved import ever_solved, solved_by
from kiosko.course.syllabus import EXAM, SYLLABUS, Entry, edition, lesson_file, place_of
from kiosko.display.markup import AMBER, BLUE, Html, bold, callout, columns, concat, div, small
from kiosko.display.units import size
from kiosko.errors import KioskoError
from kiosko.i18n import in_every_language, joined, tr

MAX_BYTES = 50 * 10**6
AFTER_THE_EXAM = SYLLABUS[EXAM + 1].places[0]
_BEST_LAST: tuple[Status, ...] = ("pending", "wrong", "right")
_CALL = re.compile(r"""^[^#\n]*?\bcheck\(\s*(?:exercise\s*=\s*)?["'](\d\d\.\d+[a-z]?)["']""", re.M)
_EXAM = re.compile(r"^[^#\n]*?\bopen_exam\(", re.M)
# These errors come from an empty kernel or the stop button, and say nothing about the answer.
_NO_VERDICT = {"NameError", "KioskoError", "KeyboardInterrupt"}
_SIGNS: dict[Status, str] = {"right": "✓", "wrong": "✗", "pending": "·"}


@dataclass(frozen=True, repr=False)
class Progress:
    """The status of every exercise in one student's folder."""

    # The keys are ids without their letter: an answer to any version of an exercise counts.
    statuses: dict[str, Status]
    # A line for each notebook that could not be read.
    problems: tuple[str, ...]
    has_lessons: bool
    has_exam: bool

    def __repr__(self) -> str:
        rows = ("  ".join(f"{_SIGNS[self.statuses[e]]} {e}" for e in entry.places) for entry in _with_exercises())
        return "\n".join([self.summary(), *(f"  {row}" for row in rows), *self.problems, self._next_step()])

    def _repr_html_(self) -> str:
        rows = [div(concat(map(self._chip, entry.places), " ")) for entry in _with_exercises()]
        half = -(-len(rows) // 2)
        parts = [
            div(bold(self.summary())),
            div(columns((50, concat(rows[:half])), (50, concat(rows[half:]))), style="max-width:46em"),
            *(callout(tr("Ojo:"), problem, AMBER) for problem in self.problems),
            callout("→", self._next_step(), BLUE),
            small(tr("Cuento lo que está guardado: si falta algo, guarda su notebook con Ctrl+S y repite.")),
        ]
        return str(concat(parts, "\n"))

    def summary(self) -> str:
        tally = {str(status): list(self.statuses.values()).count(status) for status in _SIGNS}
        return tr("Correctos (✓): {right}. Por corregir (✗): {wrong}. Pendientes (·): {pending}.", **tally)

    def next_exercise(self) -> str | None:
        """Return the exercise to go on with, or None if only the exam is left.

        It is the first wrong one or else the first pending one, from the furthest lesson that has one solved: a class
        may start at any lesson. What was skipped before that lesson comes last.
        """
        if wrong := [place for place, status in self.statuses.items() if status == "wrong"]:
            return wrong[0]
        reached = max((int(place[:2]) for place, status in self.statuses.items() if status == "right"), default=0)
        entries = [
            entry for entry in SYLLABUS[reached:] + SYLLABUS[:reached] if not entry.optional or entry.number == reached
        ]
        return next((place for entry in entries for place in entry.places if self.statuses[place] == "pending"), None)

    def _chip(self, exercise: str) -> Html:
        status = self.statuses[exercise]
        look = f"border:1px solid rgb({LOOKS[status][1]});background-color:rgba({LOOKS[status][1]},0.18)"
        style = f"display:inline-block;min-width:3.6em;margin:0.12em 0;padding:0 0.3em;border-radius:4px;{look}"
        return Html('<span style="{}">{} {}</span>').format(style, _SIGNS[status], exercise)

    def _next_step(self) -> str:
        # Whether the exam was sat is not known here, so it is mentioned both where it falls and at the end.
        exam = tr("Te queda el examen, en `{file}`. Puedes practicarlo sin límite.", file=_file(SYLLABUS[EXAM]))
        if not (exercise := self.next_exercise()):
            return exam
        place = {"exercise": exercise, "file": _file(SYLLABUS[int(exercise[:2])])}
        if self.statuses[exercise] == "wrong":
            return tr("Vuelve al ejercicio {exercise}, en `{file}`: tu último intento no pasó.", **place)
        step = tr("Sigue con el ejercicio {exercise}, en `{file}`.", **place)
        return joined(exam, step) if exercise == AFTER_THE_EXAM else step


def progress(folder: str | os.PathLike[str] = ".") -> Progress:
    """Return the status of every exercise, from the notebooks saved in a folder (by default, the current one)."""
    if not isinstance(folder, str | os.PathLike) or not Path(folder).expanduser().is_dir():
        raise KioskoError(tr("No existe la carpeta {folder}.", folder=folder))
    saved = read_folder(Path(folder).expanduser())
    if not (saved.has_lessons or saved.has_exam or saved.problems):
        raise KioskoError(tr("No hay ningún notebook del curso en {folder}.", folder=Path(folder).resolve()))
    return saved


def read_folder(folder: Path) -> Progress:
    """Read the status of every exercise from the notebooks in a folder."""
    return read_notebooks(sorted(p for p in folder.glob("*.ipynb") if p.is_file() and not p.name.startswith(".")))


def read_notebooks(notebooks: list[Path]) -> Progress:
    """Read the status of every exercise from one student's notebooks.

    An exercise that is in several notebooks gets its best status, so that a student who renames a notebook to get a new
    copy loses nothing.
    """
    statuses: dict[str, Status] = {exercise: "pending" for entry in SYLLABUS for exercise in entry.places}
    problems = []
    has_lessons = False
    has_exam = False
    for path in notebooks:
        try:
            if path.stat().st_size > MAX_BYTES:
                problems.append(tr("No leí {file}: pesa más de {limit}.", file=path.name, limit=size(MAX_BYTES)))
                continue
            cells = json.loads(path.read_bytes())["cells"]
            found = [(place_of(exercise), status) for cell in cells for exercise, status in _in_cell(cell, path.parent)]
            has_exam |= any(cell["cell_type"] == "code" and _EXAM.search("".join(cell["source"])) for cell in cells)
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
            problems.append(tr("No pude leer {file}: está dañado o no tengo permiso.", file=path.name))
            continue
        for exercise, status in (pair for pair in found if pair[0] in statuses):
            statuses[exercise] = max(statuses[exercise], status, key=_BEST_LAST.index)
            has_lessons = True
    return Progress(statuses, tuple(problems), has_lessons, has_exam)


def _in_cell(cell: dict[str, Any], folder: Path) -> Iterator[tuple[str, Status]]:
    """Yield (exercise, status) for the `check` calls of a saved cell. An exercise may come twice; the best counts."""
    source = "".join(cell["source"])
    if cell["cell_type"] != "code" or not (exercises := _CALL.findall(source)):
        return
    yield from ((each, "right" if solved_by(folder, each, source) else "pending") for each in exercises)
    for exercise, status in _shown(cell["outputs"], exercises, is_blank=has_placeholder(source)):
        # If other code is on record as the right answer, this output is left over from before the cell was edited.
        if status != "right" or not ever_solved(folder, exercise):
            yield exercise, status


def _shown(outputs: list[dict[str, Any]], exercises: list[str], is_blank: bool) -> Iterator[tuple[str, Status]]:
    """Pair a cell's exercises with the verdicts in its outputs."""
    texts = (output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs)
    lines = [line for text in texts for line in "".join(text).splitlines()]
    shown = [status for line in lines for status in _BEST_LAST if line.startswith(in_every_language(LOOKS[status][0]))]
    errors = {output["ename"] for output in outputs if output["output_type"] == "error"}
    if not errors:  # A cell shows only its last check, unless each is printed, so results are matched from the end.
        return zip(reversed(exercises), reversed(shown), strict=False)
    # Code that fails before reaching its check counts as a wrong answer, unless it had no chance to be judged.
    failed: list[Status] = [] if is_blank or errors <= _NO_VERDICT else ["wrong"]
    return zip(exercises, shown + failed, strict=False)


def _with_exercises() -> list[Entry]:
    return [entry for entry in SYLLABUS if entry.exercises]


def _file(entry: Entry) -> str:
    return lesson_file(entry, edition()).name
