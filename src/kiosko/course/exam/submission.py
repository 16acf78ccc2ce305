"""Encode and parse the file that a student hands in: JSON with their name, the exam code and plain answers."""

import json
import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from kiosko.course.exam.identity import Identity, identify, plain
from kiosko.errors import KioskoError
from kiosko.i18n import SOURCE, language, languages, tr

# VERSION also covers how variants are drawn, so a change to any draw needs a new version.
FORMAT = "kiosko-exam"
VERSION = 1
MAX_BYTES = 64_000


@dataclass(frozen=True)
class Submission:
    identity: Identity
    answers: dict[str, Any]
    saved: datetime
    # The student's feedback is written in this language.
    language: str = SOURCE
    # When each answer was given. A file may lack this, and its answers are then dated `saved`.
    answered: dict[str, datetime] = field(default_factory=dict)

    def updated_by(self, other: "Submission") -> "Submission":
        """Return this submission with each answer of `other` that is not older than its own."""
        newer = {name: at for name, at in other.answered.items() if at >= self.answered.get(name, at)}
        answers = self.answers | {name: other.answers[name] for name in newer}
        return replace(self, answers=answers, answered=self.answered | newer)

    def as_bytes(self) -> bytes:
        facts = {"format": FORMAT, "version": VERSION, **vars(self.identity), "saved": self.saved.isoformat()}
        times = {name: at.isoformat() for name, at in self.answered.items()}
        content = facts | {"language": self.language, "answers": self.answers, "answered": times}
        return json.dumps(content, indent=1).encode()


def file_stem(identity: Identity) -> str:
    """Return a file name, without extension, for a student's submission or feedback. It is safe on any file system.

    It ends in a digest, which tells apart different codes, and names that have the same ASCII letters or none.
    """
    words = re.findall(r"[a-z0-9]+", " ".join(map(plain, identity.student.split())))
    return f"{'_'.join(words)[:40] or 'x'}_{identity.variant}"


def parse_submission(content: bytes) -> Submission:
    """Parse a submitted file. Refuse one that is damaged, is not a submission, or has another version."""
    try:
        facts = json.loads(content)
    except (ValueError, RecursionError):
        raise KioskoError(tr("No es un archivo de `submit`, o está dañado.")) from None
    if not isinstance(facts, dict) or facts.get("format") != FORMAT:
        raise KioskoError(tr("No es un archivo de `submit`, o está dañado."))
    if facts.get("version") != VERSION:
        raise KioskoError(tr("Lo escribió otra versión del curso. Actualiza la tuya."))
    identity = identify(facts.get("student", ""), facts.get("code", ""))
    try:
        saved = datetime.fromisoformat(facts["saved"]).astimezone(UTC)
        spoken = facts["language"] if facts.get("language") in languages() else language()
        answers = {**facts["answers"]}
        times = {**facts.get("answered", {})}
        answered = {name: datetime.fromisoformat(times.get(name) or facts["saved"]).astimezone(UTC) for name in answers}
        return Submission(identity, answers, saved, spoken, answered)
    except (KeyError, TypeError, ValueError, OverflowError, OSError):
        raise KioskoError(tr("No es un archivo de `submit`, o está dañado.")) from None
