"""`kiosko grade`: find the submissions in a folder, mark them, and say what the class missed."""

import csv
import io
import json
import locale
import re
import tempfile
from collections import Counter
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from kiosko import ownership
from kiosko.course.class_folders import STATE, walk
from kiosko.course.exam.identity import code_key, plain, typed
from kiosko.course.exam.marking import Mark, mark_submission
from kiosko.course.exam.submission import MAX_BYTES, Submission, file_stem, parse_submission
from kiosko.course.syllabus import COURSE, companions
from kiosko.display.progress_bar import progress_bar
from kiosko.display.terminal import say
from kiosko.display.units import abridged, size
from kiosko.errors import KioskoError, writing_to
from kiosko.i18n import (
    SOURCE,
    chosen_language,
    in_every_language,
    language_from_environment,
    languages,
    speak,
    speaking,
    tr,
    trn,
)

Marked = list[tuple[Submission, dict[str, Mark]]]


class Gradebook:
    """The CSV and the feedback folder. It replaces only files that it wrote and that nobody has edited since."""

    def __init__(self, path: Path, sep: str | None) -> None:
        if path.is_dir():
            raise KioskoError(tr("--csv espera el nombre de un archivo, y {path} es una carpeta.", path=path))
        self.path = path
        self.sep = sep or _excels_separator()
        self.folder = path.with_name(f"{path.stem}_feedback")
        # The ledger lists the digests of the files written here, which is how an instructor's edit is noticed.
        self._ledger = self.folder / ".written.json"
        self._written = set[str]()
        with suppress(OSError, ValueError, TypeError):
            self._written = set(json.loads(self._ledger.read_bytes()))

    def holds(self, file: Path) -> bool:
        """True if `file` is the CSV, or is in the feedback folder."""
        return file.resolve() == self.path.resolve() or file.resolve().parent == self.folder.resolve()

    def require_writable(self) -> None:
        """Refuse to go on if the CSV could not be written, so that the instructor learns it before the marking."""
        self._require_replaceable()
        with writing_to(self.path):
            tempfile.TemporaryFile(dir=next(each for each in self.path.resolve().parents if each.exists())).close()

    def _require_replaceable(self, *others: Path) -> None:
        """Refuse to go on if the CSV, or any of `others`, exists and may not be replaced."""
        with writing_to(self.path):
            for path in (self.path, *others):
                ownership.require_replaceable(self.path.parent, path, self._is_ours)

    def write(self, marked: Marked) -> None:
        files = {self.folder / f"{file_stem(each.identity)}.txt": _feedback(each, marks) for each, marks in marked}
        # utf-8-sig adds a byte order mark, which is how Excel and Notepad recognise UTF-8.
        contents = {
            path: text.encode("utf-8-sig", "replace") for path, text in (files | {self.path: self._csv(marked)}).items()
        }
        self._require_replaceable(*files)
        self._written |= {sha256(content).hexdigest() for content in contents.values()}
        with writing_to(self.path):
            ownership.write(self.path.parent, self._ledger, json.dumps(sorted(self._written)).encode(), lambda _: True)
            for path, content in contents.items():
                ownership.write(self.path.parent, path, content, self._is_ours)

    def _is_ours(self, content: bytes) -> bool:
        return sha256(content).hexdigest() in self._written

    def _csv(self, marked: Marked) -> str:
        writer = csv.writer(text := io.StringIO(), delimiter=self.sep, quoting=csv.QUOTE_NONNUMERIC)
        csv.writer(text, delimiter=self.sep).writerow(["student", "score", *marked[0][1]])
        for submission, marks in marked:
            points = [mark.points for mark in marks.values()]
            writer.writerow([_as_text(submission.identity.student), sum(points), *points])
        return text.getvalue()


def _as_text(name: str) -> str:
    """Put an apostrophe wherever a spreadsheet could read part of a student's name as a formula.

    That includes after a comma or a semicolon, since the spreadsheet may split the line at the other separator.
    """
    return re.sub(r"""(?:^|(?<=[,;]))(?=[ "]*[-=+@＝＋－＠])""", "'", name)


def _excels_separator() -> str:
    """Return the CSV separator that Excel expects here: a semicolon if the locale has a decimal comma, else a comma."""
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "")
        return ";" if locale.localeconv()["decimal_point"] == "," else ","
    except locale.Error:
        return ","
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


def _feedback(submission: Submission, marks: dict[str, Mark]) -> str:
    with speaking(submission.language):
        return "\n".join([*_feedback_lines(submission, marks), ""])


def _feedback_lines(submission: Submission, marks: dict[str, Mark]) -> list[str]:
    score = sum(mark.points for mark in marks.values())
    lines = [tr("{student}: {score} de {total}", student=submission.identity.student, score=score, total=len(marks))]
    for name, mark in marks.items():
        lines += ["", f"{name}. {mark.question.text}"]
        if mark.answer is not None:
            lines.append(tr("Tu respuesta: {answer}", answer=abridged(repr(mark.answer))))
        lines.append(repr(mark.feedback))
        if not mark.points:
            lines.append(tr("Una respuesta correcta: {answer}", answer=repr(mark.question.example)))
    return lines


def grade(folder: Path, code: str, csv: Path, sep: str | None) -> None:
    """Mark the submissions in `folder` that used the exam code `code`, write the gradebook, and print a summary."""
    book = Gradebook(csv, sep)
    book.require_writable()
    code = typed("--code", code)
    _follow_language(_gather(folder, code, book)[0])
    submissions, problems = _gather(folder, code, book)  # Again, to word the problems in that language.
    if not submissions:
        for problem in problems:
            say(problem)
        raise KioskoError(tr("No hay en {folder} ninguna entrega con el código «{code}».", folder=folder, code=code))
    marked = []
    with progress_bar(tr("Corrigiendo"), len(submissions)) as bar:
        for submission in submissions:
            marked.append((submission, mark_submission(submission)))
            bar.update()
    book.write(marked)  # This comes before any line is printed, since a pipe such as `head` may stop the command.
    for line in [*problems, *_odd_names([submission.identity.student for submission in submissions])]:
        say(line)
    say(trn("Corregí {n} entrega.", "Corregí {n} entregas.", len(marked)))
    if problems:
        say(trn("Dejé fuera {n} archivo: mira arriba.", "Dejé fuera {n} archivos: mira arriba.", len(problems)))
    say(tr("Las notas están en {csv}, separadas por {sep}.", csv=csv, sep=repr(book.sep)))
    say(tr("Los comentarios para cada estudiante están en {folder}.", folder=book.folder))
    say("\n  ".join(_missed([marks for _, marks in marked])))


def _follow_language(submissions: list[Submission]) -> None:
    """Switch to the language in which most students took the exam, unless the instructor has chosen one."""
    if submissions and not (chosen_language() or language_from_environment()):
        speak(Counter(each.language for each in submissions).most_common(1)[0][0])


def _odd_names(names: list[str]) -> list[str]:
    """Return a warning for each name whose form differs from that of most of the class, such as a mistyped address."""
    (usual, number) = Counter(map(_form, names)).most_common(1)[0]
    example = {_form(name): name for name in names}
    return [
        tr(
            "Ojo: «{student}» no se parece a los demás nombres, como «{example}». "
            "Revísalo en el CSV: Moodle no importa nada si no reconoce a alguien.",
            student=name,
            example=example[usual],
        )
        for name in names
        if _form(name) != usual and 2 * number >= len(names)
    ]


def _form(name: str) -> str:
    """Return what a class's names should have in common: the domain of an address, or being a number, or words."""
    if address := re.fullmatch(r"[a-z0-9._%+'-]+(@[a-z0-9-]+(\.[a-z0-9-]+)+)", name.lower()):
        return address[1]
    return "mistyped address" if "@" in name else "number" if re.fullmatch(r"\w?\d+", name) else "words"


def _gather(root: Path, code: str, book: Gradebook) -> tuple[list[Submission], list[str]]:
    """Return each student's latest submission, sorted by name, and a line for every file that is left out."""
    problems: list[str] = []
    found: list[tuple[Path, Submission]] = []
    # The folders of the course that were handed in whole. An upload may have dropped their hidden files.
    copies: list[Path] = []
    supplied = _supplied_names()
    for folder, files in walk(root, problems):
        if (folder / STATE).is_dir() or folder / "rise.css" in files:
            copies.append(folder)
        copy = next((each for each in (folder, *folder.parents) if each in copies), None)
        for path in (path for path in files if not book.holds(path)):
            try:
                found.append((path.relative_to(root), _read(path, code)))
            except KioskoError as error:
                if not (copy and _comes_with_the_course(path.relative_to(copy), supplied)):
                    problems.append(f"{path.relative_to(root)}: {error}")
    problems += [
        tr("{folder}: Es una carpeta del curso, sin ninguna entrega con ese código.", folder=copy)
        for copy in copies
        if not any((root / path).is_relative_to(copy) for path, _ in found)
    ]
    latest: dict[str, tuple[Path, Submission]] = {}
    for path, submission in sorted(found, key=lambda pair: pair[1].saved, reverse=True):
        kept, _ = latest.setdefault(submission.identity.key, (path, submission))
        if kept != path:
            problems.append(
                tr(
                    "{file}: Es otra entrega de «{student}». Corregí {kept}, que no es anterior.",
                    file=path,
                    student=submission.identity.student,
                    kept=kept,
                )
            )
    return sorted((each for _, each in latest.values()), key=lambda each: plain(each.identity.student)), problems


def _supplied_names() -> set[str]:
    """Return the files and folders that the course puts beside its notebooks, in any language."""
    editions = [COURSE if each == SOURCE else COURSE / each for each in languages()]
    return {
        *in_every_language("datos"),
        *(path.relative_to(each).parts[0] for each in editions for path in companions(each)),
    }


def _comes_with_the_course(path: Path, supplied: set[str]) -> bool:
    """True for a file, relative to a student's folder, that following the course leaves there."""
    practices = tuple(f"kiosko_{word}_" for word in in_every_language("PRACTICA"))
    return path.parts[0] in supplied or path.parts[0].endswith(".ipynb") or path.name.startswith(practices)


def _read(path: Path, code: str) -> Submission:
    try:
        if not path.is_file() or path.suffix.lower() in (".ipynb", ".zip"):
            raise KioskoError(tr("No es una entrega: hace falta el archivo .json que escribe `submit`."))
        if path.stat().st_size > MAX_BYTES:
            raise KioskoError(tr("Pesa más de {limit}, así que no es una entrega.", limit=size(MAX_BYTES)))
        submission = parse_submission(path.read_bytes())
    except OSError as error:
        raise KioskoError(tr("No pude abrirlo ({error}).", error=error.strerror)) from error
    if code_key(submission.identity.code) != code_key(code):
        raise KioskoError(tr("«{student}» hizo el examen con otro código, «{code}».", **vars(submission.identity)))
    return submission


def _missed(everyone: list[dict[str, Mark]]) -> list[str]:
    """Return lines that list the questions that were wrong or left blank, most often missed first."""
    misses = {name: sum(not marks[name].points for marks in everyone) for name in everyone[0]}
    rows = [
        tr(
            "{question}: {missed} de {total} (lección {lesson})",
            question=name,
            missed=misses[name],
            total=len(everyone),
            lesson=f"{everyone[0][name].question.lesson:02}",
        )
        for name in sorted(misses, key=lambda name: -misses[name])
        if misses[name]
    ]
    return [tr("Preguntas falladas o en blanco:"), *rows] if rows else [tr("Nadie falló ninguna pregunta.")]
