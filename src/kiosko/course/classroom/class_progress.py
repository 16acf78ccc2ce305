"""`kiosko progress`: report one student's progress, or the exercises on which a class is stuck."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from kiosko.course.class_folders import STATE, walk
from kiosko.course.classroom.student_folder import follow_language
from kiosko.course.exercises.progress import Progress, read_notebooks
from kiosko.course.syllabus import COURSE, lessons
from kiosko.display.terminal import printable
from kiosko.errors import KioskoError
from kiosko.i18n import SOURCE, languages, tr

_MOST_STUCK = 10
_ARCHIVES = {".zip", ".rar", ".7z", ".gz", ".tgz"}


def show_progress(folders: list[Path]) -> None:
    """Print one student's progress or, if the folders hold several students, a summary of the class."""
    follow_language(folders[0])
    print(printable("\n".join(_report(folders))))


def _report(roots: list[Path]) -> list[str]:
    """Return the lines to print."""
    problems: list[str] = []
    students: dict[str, Progress] = {}
    homes: set[Path] = set()
    # Those of whom only the exam, or its submission, was found.
    examinees: dict[str, Progress] = {}
    for root in roots:
        for folder, files in walk(root, problems):
            # A copy inside a student's own folder is not another student.
            if homes & {folder.resolve(), *folder.resolve().parents}:
                continue
            groups = _by_student(folder, [file for file in files if file.suffix == ".ipynb"], problems)
            for name, notebooks in groups.items():
                saved = read_notebooks(notebooks)
                problems += [f"{folder}: {problem}" for problem in saved.problems]
                if saved.has_lessons:
                    students[name] = replace(saved, problems=())
                elif saved.has_exam:
                    examinees[name] = replace(saved, problems=())
            if not groups and any(file.match("*kiosko_*.json") for file in files):
                examinees[str(folder)] = read_notebooks([])
            if str(folder) in students and len(groups) == 1:
                homes.add(folder.resolve())
            zips = (file for file in files if file.suffix.lower() in _ARCHIVES)
            problems += [tr("No leí {file}: descomprímelo y repite.", file=file) for file in zips]
    for name, saved in examinees.items():
        # An exam that came beside a student's folder, or in a folder inside it, is not another student.
        if not any(Path(name) in Path(other).parents or Path(other) in Path(name).parents for other in students):
            students[name] = saved
    if not students:
        none = tr("No hay ningún notebook del curso en {folder}.", folder=", ".join(map(str, roots)))
        raise KioskoError("\n".join([*problems, none]))
    if len(students) == 1:
        (only,) = students.values()
        return [repr(only), *problems]
    everyone = list(students.values())
    return [*(f"{name}: {each.summary()}" for name, each in sorted(students.items())), *problems, "", *_stuck(everyone)]


def _by_student(folder: Path, notebooks: list[Path], problems: list[str]) -> dict[str, list[Path]]:
    """Group a folder's notebooks by student, under the name to show for each.

    A folder that the course made is one student's. In any other, such as a flat download from Moodle or Canvas, what
    comes before the lesson's name in a file's name tells the students apart.
    """
    if (folder / STATE).is_dir():
        return {str(folder): notebooks}
    stems = (path.stem for each in languages() for path in lessons(COURSE if each == SOURCE else COURSE / each))
    lesson_name = re.compile("|".join(map(re.escape, stems)), re.IGNORECASE)
    groups: dict[str, list[Path]] = defaultdict(list)
    copies: Counter[tuple[str, str]] = Counter()
    for notebook in notebooks:
        found = lesson_name.search(notebook.stem)
        # Canvas puts a different number in the name of each file that a student hands in.
        owner = re.sub(r"(_\d+)+$", "", notebook.stem[: found.start()].strip("_- ")) if found else ""
        groups[name := str(folder / owner)].append(notebook)
        copies[name, found[0].lower() if found else ""] += 1
    for name in dict.fromkeys(name for (name, _), times in copies.items() if times > 1):
        problems.append(
            tr(
                "{folder}: conté como una sola persona varios notebooks que podrían ser de varias. "
                "Si lo son, ponlos en una carpeta por persona.",
                folder=name,
            )
        )
    return groups


def _stuck(students: list[Progress]) -> list[str]:
    """Return lines that list the exercises that the most students have wrong, worst first."""
    tallies = {exercise: Counter(each.statuses[exercise] for each in students) for exercise in students[0].statuses}
    worst = sorted((exercise for exercise in tallies if tallies[exercise]["wrong"]), key=lambda e: -tallies[e]["wrong"])
    if not worst:
        return [tr("Nadie tiene guardado un ejercicio por corregir.")]
    rows = (
        tr(
            "{exercise}: {wrong} por corregir, {right} bien, {pending} sin intentar",
            exercise=exercise,
            **{status: tallies[exercise][status] for status in ("wrong", "right", "pending")},
        )
        for exercise in worst[:_MOST_STUCK]
    )
    return [tr("Donde más se atascan, de {n} estudiantes:", n=len(students)), *(f"  {row}" for row in rows)]
