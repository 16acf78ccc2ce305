"""Keep a student's answers on disk as they are given, and keep each file that they submitted equal to them.

The last answer counts, in every kernel and after a rerun.
"""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock

from kiosko import ownership
from kiosko.course.class_folders import STATE
from kiosko.course.exam.identity import Identity
from kiosko.course.exam.submission import Submission, file_stem, parse_submission
from kiosko.course.exercises.solved import code_digest
from kiosko.errors import KioskoError, writing_to
from kiosko.i18n import language, tr

# Where `submit` writes by default, and in lesson 13 in each language. A file there is found without any record of it.
_USUAL_FOLDERS = (".", "entrega", "submission")


class AnswerSheet:
    """The latest answer to each question of one exam. It is stored in `home`, which all of a folder's kernels share."""

    def __init__(self, identity: Identity, home: Path) -> None:
        self._identity = identity
        self._home = home
        self._notebooks = Path.cwd()
        self._file = home / ".kiosko-exam" / f"{file_stem(identity)}.json"
        # These copies in memory save the answers of a student who deletes `home` during the exam.
        self._known = Submission(identity, {}, datetime.now(UTC))
        self._folders = set[str](_USUAL_FOLDERS)

    def latest(self) -> Submission:
        """Return the last answer given to each question, in this kernel, in another, or in a submitted file."""
        for stored in filter(None, map(_read, [*self._submitted(), self._file])):
            self._known = self._known.updated_by(stored)
        return self._known

    def record(self, question: str, answer: Any) -> list[Path]:
        """Store an answer, in place of any earlier one to that question. Return the submitted files, now updated."""
        # An answer is dated after those before it, so that it counts even if the clock was set back.
        now = max([datetime.now(UTC), *(at + timedelta.resolution for at in self.latest().answered.values())])
        given = Submission(self._identity, {question: answer}, now, answered={question: now})
        self._known = self._known.updated_by(given)
        return self._store(self._submitted())

    def submit(self, folder: Path) -> Path | None:
        """Write the answers to a file in `folder`, which later answers update. An untouched practice writes none."""
        name = "_".join(["kiosko", *[tr("PRACTICA")] * self._identity.is_practice, self._file.name])
        with writing_to(folder):
            ownership.require_replaceable(folder, folder / name, self._is_this_exam)
        # A folder beside the notebooks is kept relative, so that a copy of the course updates only its own file.
        place = folder.resolve()
        self._folders.add(str(place.relative_to(self._notebooks) if place.is_relative_to(self._notebooks) else place))
        if self._identity.is_practice and not self.latest().answers:
            return None
        self._store([*self._submitted(), place / name])
        return folder / name

    def is_left_over(self, question: str, answer: Any, source: str) -> bool:
        """True if a cell has an answer from another exam: its code ran there first, or it gives the same value.

        It notes which exam the code belongs to.
        """
        # The note outlives `home`, which students are told that they may delete, if this is a student's folder.
        root, kept = (
            (self._notebooks, f"{STATE}/exam") if (self._notebooks / STATE).is_dir() else (self._home, ".kiosko-exam")
        )
        note = root / kept / f"{question}-{code_digest(source)}"
        with writing_to(root):
            if note.is_file() and note.read_bytes() != self._identity.variant.encode():
                return True
            sheets = [self.latest(), *filter(None, map(_read, self._file.parent.glob("*.json")))]
            given = (sheet for sheet in sheets if question in sheet.answers)
            last = max(given, key=lambda sheet: sheet.answered[question], default=None)
            owner = last.identity if last and last.answers[question] == answer else self._identity
            ownership.write(root, note, owner.variant.encode(), lambda _: True)
        return owner.key != self._identity.key

    def _store(self, submitted: list[Path]) -> list[Path]:
        """Write the sheet and then these files, under a lock that makes kernels take turns."""
        submitted = list(dict.fromkeys(submitted))
        with writing_to(self._home):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._file.with_suffix(".lock")):
                content = replace(self.latest(), saved=datetime.now(UTC), language=language()).as_bytes()
                ownership.write(self._home, self._file, content, lambda _: True)
                folders = json.dumps(sorted(self._folders)).encode()
                ownership.write(self._home, self._file.with_suffix(".folders"), folders, lambda _: True)
                for path in submitted:
                    with writing_to(path.parent):
                        ownership.write(path.parent, path, content, self._is_this_exam)
        return submitted

    def _submitted(self) -> list[Path]:
        """Return the files of this exam that are still where `submit` wrote them."""
        with suppress(OSError, ValueError, TypeError):  # Nothing was submitted yet, or the list is damaged.
            self._folders |= set(map(str, json.loads(self._file.with_suffix(".folders").read_bytes())))
        folders = (self._notebooks / folder for folder in sorted(self._folders))
        files = (path for folder in folders for path in folder.glob(f"kiosko_*{self._file.name}"))
        return [path for path in files if (found := _read(path)) and found.identity.key == self._identity.key]

    def _is_this_exam(self, content: bytes) -> bool:
        """True if a file's content is a submission by this student with this code."""
        with suppress(KioskoError):
            return parse_submission(content).identity.key == self._identity.key
        return False


def _read(path: Path) -> Submission | None:
    """Return the answers in a file, or None if it is missing or damaged."""
    with suppress(OSError, KioskoError):
        return parse_submission(path.read_bytes())
    return None
