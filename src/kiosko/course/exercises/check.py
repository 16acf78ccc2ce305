"""`check`: judge a student's answer to an exercise, and explain the verdict."""

from contextlib import ExitStack
from pathlib import Path

from pyiceberg.catalog import Catalog

from kiosko.course.exercises.blanks import is_placeholder
from kiosko.course.exercises.feedback import Feedback, pending
from kiosko.course.exercises.judges import EXERCISES
from kiosko.course.exercises.judging import LessonData, NotYet, StillBlank, reading
from kiosko.course.exercises.solved import note_verdict
from kiosko.course.syllabus import place_of
from kiosko.course.workspace import cells
from kiosko.course.workspace.open_lesson import current_lesson
from kiosko.errors import KioskoError
from kiosko.i18n import tr


def check(exercise: str, answer: object) -> Feedback:
    """Judge an answer against the course's own data, and return feedback. An answer left blank is pending."""
    if isinstance(exercise, str) and any(
        exercise < each and place_of(exercise) == place_of(each) for each in EXERCISES
    ):
        how = tr(
            "Este ejercicio cambió. Para tener la lección nueva, cambia el nombre de este notebook y abre el curso "
            "otra vez: aparecerá a su lado."
        )
        return Feedback("pending", how)
    if not isinstance(exercise, str) or exercise not in EXERCISES:
        raise KioskoError(
            tr(
                "No conozco el ejercicio {exercise}. Los que hay: {exercises}.",
                exercise=repr(exercise),
                exercises=", ".join(EXERCISES),
            )
        )
    if is_placeholder(answer):
        return pending()
    lesson = current_lesson(int(exercise.split(".")[0]))
    try:
        with ExitStack() as opened:
            with reading(tr("el catálogo")):
                catalog = opened.enter_context(lesson.connect())
            return _judged(exercise, answer, catalog)
    except KioskoError:
        raise
    except Exception as error:
        raise KioskoError(
            tr(
                "El corrector del ejercicio {exercise} falló ({error_type}: {error}).\n"
                "Es un fallo del curso, y no quiere decir que tu respuesta o tus tablas estén mal. "
                "Compárala con la solución y avisa a quien mantiene el curso.",
                exercise=exercise,
                error_type=type(error).__name__,
                error=error,
            )
        ) from error


def _judged(name: str, answer: object, catalog: Catalog) -> Feedback:
    """Run an exercise's judge, and add a note for each of its sources that has changed since the lesson wrote it."""
    exercise = EXERCISES[name]
    try:
        feedback = Feedback("right", exercise.judge(answer, catalog))
    except StillBlank:
        return pending()
    except NotYet as hint:
        feedback = Feedback("wrong", str(hint))
    notes = [_way_back(source) for source in exercise.sources if not source.is_intact(catalog)]
    # If a source has changed, the hint is dropped: it would blame the student's code for what the data got wrong.
    kept = [feedback.message] if feedback.status == "right" or not notes else []
    if kept and (source := cells.running_source()):
        note_verdict(Path(), name, source, right=feedback.status == "right")
    return Feedback(feedback.status, "\n".join([*kept, *notes]))


def _way_back(source: LessonData) -> str:
    """Return the message that says a source has changed, and from which section to run the lesson again."""
    return tr(
        "`{name}` cambió desde que la lección la escribió, y el ejercicio pregunta por la original. "
        "Vuelve a «{section}», ejecuta desde ahí y repite el ejercicio.",
        name=source.name,
        section=tr(source.section),
    )
