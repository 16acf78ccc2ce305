"""The commands that start the course: `copy`, `lab` and `present`."""

import re
from pathlib import Path

from kiosko.course.classroom import server
from kiosko.course.classroom.student_folder import copy_course, follow_language, language_of, saved_lessons
from kiosko.course.exercises.progress import AFTER_THE_EXAM, read_folder
from kiosko.course.syllabus import EXAM, SYLLABUS, edition, lesson_file, lessons
from kiosko.display.terminal import say
from kiosko.errors import KioskoError
from kiosko.i18n import chosen_language, in_every_language, later, tr


def copy(folder: Path, with_outputs: bool) -> None:
    """Copy the lessons to `folder`, in that folder's language, and say where they are."""
    follow_language(folder)
    for note in copy_course(folder, with_outputs):
        say(note)
    say(tr("Tu curso está en {folder}", folder=folder.resolve()))


def lab(words: list[str], with_outputs: bool) -> None:
    """Copy the lessons, and open JupyterLab where `progress` says to go on. `words` are [FOLDER] and its options."""
    folder, options = _folder_and_options(words, later("mi-curso"))
    copy(folder, with_outputs)
    if not (saved := saved_lessons(folder)):
        _serve(folder, server.notebook_page(lessons(edition())[0].name), options)
        return
    progress = read_folder(folder)
    say(progress.summary())
    exercise = progress.next_exercise()
    # `progress` names the exam before the exercise that follows it, so the exam opens until a later lesson is begun.
    if exercise == AFTER_THE_EXAM and all(int(path.name[:2]) <= EXAM for path in saved):
        exercise = None
    number = int(exercise[:2]) if exercise else EXAM
    own = (path for path in saved if int(path.name[:2]) == number)
    notebook = next(own, folder / lesson_file(SYLLABUS[number], edition()).name)
    resuming = tr(
        "Retomas {notebook}. El kernel empieza vacío: ejecuta la lección desde «Preparación».", notebook=notebook.name
    )
    page = server.notebook_page(notebook.name)
    # A lesson that the student has not begun opens at its top.
    if exercise and notebook in saved:
        solved = list(progress.statuses.values()).count("right")
        total = len(progress.statuses)
        page = server.notebook_page(notebook.name, exercise=exercise, solved=solved, total=total)
    _serve(folder, page, options, resuming)


def present(words: list[str]) -> None:
    """Copy the lessons with their outputs, and open one as slides. `words` are N, [FOLDER] and JupyterLab's options."""
    numbered = {entry.number: entry for entry in SYLLABUS}
    number = int(words[0]) if words and re.fullmatch(r"[0-9]{1,2}", words[0]) else None
    if number not in numbered:
        raise KioskoError(
            tr("Indica qué lección presentar, de 0 a {last}. Por ejemplo: kiosko present 3", last=max(numbered))
        )
    folder, options = _folder_and_options(words[1:], later("clase"))
    copy(folder, with_outputs=True)
    _serve(folder, server.show_page(lesson_file(numbered[number], edition()).name), options)


def _folder_and_options(words: list[str], usual_name: str) -> tuple[Path, list[str]]:
    """Split the arguments into a folder and JupyterLab's options.

    Only the first word can be the folder, because a later one may be the value of an option.
    """
    if words and not words[0].startswith("-"):
        return Path(words[0]).expanduser(), words[1:]
    return _usual_folder(usual_name), words


def _usual_folder(name: str) -> Path:
    """Return the default folder. With no --lang, one that exists in any language wins, so that coming back is easy."""
    candidates = [tr(name), *([] if chosen_language() else in_every_language(name))]
    return next((Path(each) for each in candidates if language_of(Path(each))), Path(tr(name)))


def _serve(folder: Path, page: str, options: list[str], on_new_server: str | None = None) -> None:
    """Open a page of `folder` in the browser, and print its address and how to stop the server."""

    def announce(address: str, is_new: bool) -> None:
        if is_new and on_new_server:
            say(on_new_server)
        if is_new:
            say(tr("Abriendo el curso. Deja esta ventana abierta; para salir, pulsa Ctrl+C dos veces."))
        else:
            say(tr("El curso ya estaba en marcha en otra terminal, así que uso ese, con las opciones que tenía."))
        say(tr("Si el navegador no se abre, o da un error, pega en él esta dirección:"))
        print(f"\n    {address}\n", flush=True)

    server.serve(folder, page, options, announce)
