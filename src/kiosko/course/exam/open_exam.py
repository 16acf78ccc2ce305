"""`open_exam`: give a student their variant of the exam, to answer and hand in."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from kiosko.course.exam.answer_sheet import AnswerSheet
from kiosko.course.exam.history import TABLE
from kiosko.course.exam.identity import PRACTICE, Identity, identify
from kiosko.course.exam.marking import judged
from kiosko.course.exam.questions import Question, draw_questions
from kiosko.course.exercises.feedback import Feedback, pending
from kiosko.course.exercises.judging import NotYet
from kiosko.course.syllabus import EXAM
from kiosko.course.workspace.cells import running_source
from kiosko.course.workspace.open_lesson import current_lesson, open_lesson
from kiosko.display.markup import div, prose, small
from kiosko.errors import KioskoError, writing_to
from kiosko.i18n import joined, language, tr, trn
from kiosko.tools.iceberg.local_catalogs import scratch_catalog


class Text(str):
    """The text of a question. A notebook shows it as prose, under a label that says which exam it belongs to."""

    label = ""

    def __repr__(self) -> str:
        return f"{self.label} {self!s}"

    def _repr_html_(self) -> str:
        return str(div(small(self.label), prose(str(self)), style="font-size:1.1em;line-height:1.5"))


@dataclass(frozen=True, repr=False)
class Exam:
    """One student's exam: its questions, and the answers given so far."""

    _identity: Identity
    _questions: dict[str, Question]
    _sheet: AnswerSheet

    @property
    def questions(self) -> dict[str, str]:
        texts = {name: Text(question.text) for name, question in self._questions.items()}
        for text in texts.values():
            text.label = self._label()
        return dict(texts)

    def answer(self, id: str, value: object, *, confirm: str | None = None) -> Feedback:
        """Record the answer to a question, and return feedback.

        A practice exam marks the answer at once. With a class's code, only its form is checked. An answer of the wrong
        form is not recorded, so any earlier answer stays. Nor is one that a notebook's cell has left over from another
        exam, unless `confirm` is the text that the feedback gives for this one.
        """
        if not isinstance(id, str) or id not in self._questions:
            known = ", ".join(self._questions)
            raise KioskoError(tr("No hay ninguna pregunta {id}. Las que hay: {known}.", id=repr(id), known=known))
        feedback = self._answer(id, value, confirm)
        return replace(feedback, message=joined(self._label(), feedback.message))

    def _answer(self, id: str, value: object, confirm: str | None) -> Feedback:
        question = self._questions[id]
        earlier = self._sheet.latest().answers.get(id)
        kept = [] if earlier is None else [tr("Sigue anotada la anterior: {answer}.", answer=earlier)]
        if value is ...:
            return Feedback("pending", joined(pending().message, *kept))
        try:
            plain = question.form(value)
        except NotYet as fault:
            return Feedback("wrong", joined(str(fault), *kept))
        source = running_source()
        is_left_over = source is not None and self._sheet.is_left_over(id, plain, source)
        variant = self._identity.variant
        is_for_another = is_left_over if confirm is None else confirm != variant
        if is_for_another and plain != earlier and not self._identity.is_practice:
            refusal = tr(
                "No la anoté: la diste con otro nombre u otro código, y esta pregunta es otra. Escribe tu respuesta "
                "a esta o, si es la misma, confírmala así: `{call}`.",
                call=f'exam.answer("{id}", {plain!r}, confirm="{variant}")',
            )
            return Feedback("pending", joined(refusal, *kept))
        submitted = self._sheet.record(id, plain)
        changes = []
        if earlier not in (None, plain):
            changes.append(tr("Reemplaza a la anterior, que era {answer}.", answer=earlier))
        if earlier != plain:
            changes += [tr("Actualicé {path}: si ya lo enviaste, envíalo otra vez.", path=path) for path in submitted]
        if not self._identity.is_practice:
            return Feedback(
                "saved", joined(tr("Tu respuesta es {answer}. Se corrige al entregar.", answer=plain), *changes)
            )
        with scratch_catalog() as scratch:
            verdict = judged(question, plain, scratch)
        return replace(verdict, message=joined(verdict.message, *changes))

    def submit(self, folder: str | os.PathLike[str] = ".") -> Path | None:
        """Write the last answer given to each question to a file in `folder`, and return its path.

        Answers from other kernels count, and so do those of an earlier file. Each later answer updates the file. An
        untouched practice exam writes none.
        """
        if not isinstance(folder, str | os.PathLike):
            raise KioskoError(tr('submit espera una carpeta, como "entrega".'))
        if not (path := self._sheet.submit(Path(folder).expanduser())):
            print(tr("Aún no hay respuestas, así que no escribí nada."))
            return None
        submission = self._sheet.latest()
        print(self._label(), tr("Entrega este archivo: {path}", path=path))
        for name in (name for name in self._questions if name in submission.answers):
            print(f"  {name}: {submission.answers[name]}")
        if missing := [name for name in self._questions if name not in submission.answers]:
            print(tr("Ojo: no tiene respuesta a {questions}.", questions=", ".join(missing)))
        if self._identity.is_practice:
            print(tr("Es de práctica: para una clase, abre el examen con su código."))
        return path

    def _label(self) -> str:
        """Return the label for every output, so that one left on screen by another name or code is told apart."""
        if self._identity.is_practice:
            return tr("[PRÁCTICA · {student} · {code}]", **vars(self._identity))
        return tr("[EXAMEN · {student} · {code}]", **vars(self._identity))

    def __repr__(self) -> str:
        number = len(self._questions)
        student = self._identity.student
        code = self._identity.code
        if self._identity.is_practice:
            mode = tr("Es de práctica: cada respuesta se corrige al momento.")
        else:
            mode = tr("Es de clase: solo compruebo la forma de cada respuesta.")
        title = trn(
            "Examen de «{student}» con el código «{code}»: {n} pregunta sobre {table}.",
            "Examen de «{student}» con el código «{code}»: {n} preguntas sobre {table}.",
            number,
            student=student,
            code=code,
            table=TABLE,
        )
        return f"{title}\n{mode}"


def open_exam(student: str, code: str = PRACTICE) -> Exam:
    """Return a student's variant of the exam.

    Its table is written as `kiosko.exam` in lesson 13's catalog, replacing any earlier table of that name.
    """
    identity = identify(student, code)
    try:
        lesson = current_lesson(EXAM)
    except KioskoError:
        lesson = open_lesson(EXAM, lang=language())
    lesson.discard(TABLE)
    with writing_to(lesson.path), lesson.connect() as catalog:
        return Exam(identity, draw_questions(identity, catalog), AnswerSheet(identity, lesson.path.parent))
