"""`kiosko grade` on a download as Moodle makes it, with all that students put in one."""

import csv
import json
import locale
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kiosko.cli import main
from kiosko.course.exam import grade as grading
from kiosko.display import progress_bar
from support import posix_only

PERFECT = json.loads((Path(__file__).parents[2] / "releases" / "exam-v1.json").read_bytes())


@pytest.fixture
def hand_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def hand_in(folder, content=None, name="kiosko.json", encoding="utf-8", **changes):
        (path := tmp_path / "moodle" / f"{folder}_7_assignsubmission_file" / name).parent.mkdir(parents=True)
        path.write_text(json.dumps(PERFECT | changes) if content is None else content, encoding)

    return hand_in


def grade(*options):
    return main(["grade", "moodle", "--code", "AULA 7", "--csv", "moodle/notas.csv", *options])


def marks(sep=","):
    assert (raw := Path("moodle/notas.csv").read_bytes()).startswith(b"\xef\xbb\xbf")
    return {row.pop("student"): row for row in csv.DictReader(raw.decode("utf-8-sig").splitlines(), delimiter=sep)}


def test_every_file_left_out_is_named_and_the_rest_are_marked(hand_in, capsys, monkeypatch):
    hand_in("latest", name="kiosko (1).json.txt", encoding="utf-16", answers=PERFECT["answers"] | {"q2": 0, "q5": None})
    hand_in("copier", student="Eva")
    left_out = {
        "earlier": ({"student": "jose nunez", "saved": "2020-01-01T00:00:00+00:00"}, "otra entrega"),
        "code": ({"code": "practica"}, "otro código"),
        "future": ({"version": 2}, "otra versión"),
        "cut": ({"content": json.dumps(PERFECT)[:90]}, "dañado"),
        "deep": ({"content": "[" * 60_000}, "dañado"),
        "list": ({"answers": [1]}, "dañado"),
        "nameless": ({"student": {}}, "student debe"),
        "huge": ({"content": " " * 64_001}, "Pesa más de"),
        "notebook\x1b[2J": ({"name": "13_examen.ipynb"}, "`submit`"),
    }
    for folder, (changes, _) in left_out.items():
        hand_in(folder, **changes)
    monkeypatch.setattr(progress_bar, "AFTER_SECONDS", 0)
    assert grade() == 0
    said, rows = capsys.readouterr().out, marks()
    for folder, (_, cause) in left_out.items():
        assert cause in next(
            line for line in said.splitlines() if line.startswith(f"[kiosko] {folder[:8]}") and "_7_" in line
        )
    assert "\x1b" not in said and "Corrigiendo 100%" in said and "q2: 2 de 2 (lección 05)" in said
    assert list(rows) == ["Eva", "José Núñez"] and int(rows["Eva"]["score"]) < 4
    assert rows["José Núñez"] == {"score": "8", **{f"q{n}": str(int(n not in (2, 5))) for n in range(1, 11)}}
    feedback = next(Path("moodle/notas_feedback").glob("jose_nunez_*.txt")).read_text("utf-8-sig")
    assert "8 de 10" in feedback and f"lección 05.\nUna respuesta correcta: {PERFECT['answers']['q2']}" in feedback


def test_of_whole_folders_only_what_needs_a_look_is_named(hand_in, capsys):
    for student, language in (("ana", "es"), ("bob", "en"), ("eva", "es")):
        main(["copy", folder := f"moodle/{student}/curso", "--lang", language])
        for name in ("datos/leccion_13/kiosko_catalog.db", "entrega/kiosko_PRACTICA_x_1.json"):
            Path(folder, name).parent.mkdir(parents=True)
            Path(folder, name).write_text(json.dumps(PERFECT | {"code": "practica"}))
    shutil.rmtree("moodle/bob/curso/.kiosko")
    Path("moodle/ana/curso/entrega/kiosko_x.json").write_text(json.dumps(PERFECT))
    Path("moodle/bob/curso/entrega/kiosko_x.json").write_text("{")
    capsys.readouterr()
    assert grade("--lang", "es") == 0 and marks()["José Núñez"]["score"] == "10"
    named = [
        Path(line.split()[1].rstrip(":")).as_posix() for line in capsys.readouterr().out.splitlines() if "curso" in line
    ]
    assert named == ["bob/curso/entrega/kiosko_x.json", "moodle/bob/curso", "moodle/eva/curso"]


@pytest.mark.thorough
def test_no_answer_is_run_or_stops_the_marking(hand_in):
    code = "__import__('pathlib').Path('ran').touch()"
    odd = [code, {"a": 1}, [[code, code]], 1e308, True, "\ud800", [["quantity", "truncate[2147483647]"]]]
    odd += ["(" * 140 + ")" * 140, "quantity > 99999999999999999999", "revenue is nan", "order_ts like 'a%'"]
    for number, value in enumerate(odd):
        hand_in(number, student=f"s{number}", answers=dict.fromkeys(["q1", "q3", "q8", "q10", "other"], value))
    assert grade() == 0 and {row["score"] for row in marks().values()} == {"0"} and len(marks()) == len(odd)
    assert not Path("ran").exists()


def test_names_stay_text_in_the_sheet_and_on_disk(hand_in):
    names = {'=SUM(1;2), "x"': '\'=SUM(1;2), "x"', "a;@b": "a;'@b", "../../nul": "../../nul", "李": "李"}
    for number, name in enumerate(names):
        hand_in(number, student=name)
    assert grade("--sep", ";") == 0 and set(marks(";")) == set(names.values())
    files = list(Path().rglob("*.txt"))
    assert len(files) == 4 and all(f.parent.name == "notas_feedback" and f.name.isascii() for f in files)


def test_marking_again_replaces_only_what_was_not_edited(hand_in, capsys, monkeypatch):
    hand_in("a")
    assert grade() == 0
    hand_in("late", student="Eva")
    monkeypatch.setattr(locale, "localeconv", lambda: {"decimal_point": ","})
    assert grade() == 0 and len(marks(";")) == 2 and "Dejé fuera" not in capsys.readouterr().out
    edited = Path("moodle/notas.csv").read_bytes() + b"Luis;7\r\n"
    Path("moodle/notas.csv").write_bytes(edited)
    assert grade() == 1 and Path("moodle/notas.csv").read_bytes() == edited


def test_with_nothing_to_mark_nothing_is_written(hand_in, capsys):
    assert grade() == 1 and "descomprímelo" in capsys.readouterr().err
    hand_in("a", code="aula 8")
    assert grade() == 1 and "ninguna entrega" in capsys.readouterr().err and not Path("moodle/notas.csv").exists()


@pytest.mark.parametrize(
    ("names", "odd"),
    [
        (
            ["a@uni.mx", "B@Uni.mx", "c@uni.mx", "d@uni.mz", "Eva Ruiz", "f @uni.mx"],
            ["d@uni.mz", "Eva Ruiz", "f @uni.mx"],
        ),
        (["Ana", "Luis Paz", "20260012"], ["20260012"]),
        (["a@uni.mx", "b@gmail.com", "c@yahoo.com"], []),
    ],
)
def test_a_name_unlike_the_rest_of_the_class_is_flagged(names, odd):
    assert [line.split("«")[1].partition("»")[0] for line in grading._odd_names(names)] == odd


def test_english_exams_are_reported_in_english_unless_a_language_is_chosen(hand_in, capsys):
    hand_in("a", language="en")
    hand_in("b", content="{")
    assert grade() == 0 and "Corregí" not in (said := capsys.readouterr().out) and "damaged" in said
    assert grade("--lang", "es") == 0 and "Corregí" in capsys.readouterr().out


def test_a_csv_that_cannot_be_written_is_refused_before_marking(hand_in, monkeypatch, capsys):
    hand_in("a")
    Path("file").touch()
    monkeypatch.setattr(grading, "mark_submission", None)
    assert main(["grade", "moodle", "--code", "aula 7", "--csv", "file/notas.csv"]) == 1
    assert "No pude escribir" in capsys.readouterr().err


@posix_only
@pytest.mark.thorough
def test_a_closed_pipe_costs_neither_the_marks_nor_a_traceback(hand_in):
    hand_in("a")
    hand_in("b", content="{")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "kiosko", "grade", "moodle", "--code", "aula 7", "--csv", "moodle/notas.csv"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr, len(marks())) == (0, b"", 1)
