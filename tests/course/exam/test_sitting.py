"""Opening, answering and handing in an exam."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from pyiceberg.transforms import IdentityTransform

from kiosko import KioskoError, Layout, open_exam
from solver import solve
from support import fixture_cells, python

RELEASED = Path(__file__).parents[2] / "releases" / "exam-v1.json"


def solved(student, code):
    catalog = fixture_cells(13)[1]
    exam = open_exam(student, code)
    return exam, solve(exam.questions, catalog.load_table("kiosko.exam"))


def test_a_name_gives_one_variant_however_it_is_typed_and_another_name_or_code_another():
    questions = open_exam("José Núñez", "Aula 7").questions
    for student, code in (("  jose   NUNEZ\n", "aula7"), ("Jose\u0301Nu\u0301n\u0303ez\u200b", "AULA\xa07")):
        assert open_exam(student, code).questions == questions
    assert questions not in [open_exam(*other).questions for other in (("José Núñez", "aula 8"), ("José", "Aula 7"))]


@pytest.mark.thorough
def test_another_process_zone_and_locale_draw_the_variant_that_was_released(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.json").write_bytes(RELEASED.read_bytes())
    elsewhere = {"TZ": "Asia/Kolkata", "PYTHONHASHSEED": "7", "LC_ALL": "C"}
    python("-m", "kiosko", "grade", "in", "--code", "aula 7", "--csv", "n.csv", cwd=tmp_path, env=elsewhere)
    assert (tmp_path / "n.csv").read_text("utf-8-sig").splitlines()[1] == '"José Núñez",10' + ",1" * 10


@pytest.mark.parametrize("code", ["practica", "Práctica 12", "practice"])
def test_practice_judges_at_once_and_names_the_lesson(code):
    exam, answers = solved("Ana", code)
    assert {exam.answer(name, value).status for name, value in answers.items()} == {"right"}
    near = {
        "q2": answers["q2"] + 1,
        "q3": answers["q3"].replace("order_ts <", "order_ts <="),
        "q8": "overlap" if answers["q8"] != "overlap" else "no_bounds",
        "q10": answers["q10"][:1],
    }
    said = [exam.answer(name, value) for name, value in near.items()]
    assert [(each.status, re.search(r"lección \d+\.", each.message)[0]) for each in said] == [
        ("wrong", f"lección {number}.") for number in ("05", "04", "11", "08")
    ]
    assert "<code>" in said[-1]._repr_html_() and "`" not in said[-1]._repr_html_()
    assert "archivos, y el límite" in exam.answer("q10", [("customer_id", "identity")]).message


def test_a_classs_code_tells_nothing_but_the_form(tmp_path):
    exam, answers = solved("Ana", "practica-final")
    right, wrong = (exam.answer("q2", answers["q2"] + extra) for extra in (0, 1))
    alike = right.message.replace(str(answers["q2"]), str(answers["q2"] + 1))
    assert (right.status, wrong.message) == ("saved", f"{alike} Reemplaza a la anterior, que era {answers['q2']}.")
    assert exam.answer("q10", [("customer_id", "identity")]).status == "saved"
    for name, value in (
        ("q1", "muchos"),
        ("q1", 1.5),
        ("q2", None),
        ("q3", "store_id = S01"),
        ("q8", 3),
        ("q10", "month"),
    ):
        assert exam.answer(name, value).status == "wrong"
    forms = {
        "q1": np.int64(3),
        "q5": "1.200 filas",
        "q8": " Overlap",
        "q10": Layout([("store_id", IdentityTransform())]),
    }
    for name, value in forms.items():
        exam.answer(name, value)
    assert exam.answer("q4", ...).status == "pending"
    assert json.loads(exam.submit(tmp_path).read_bytes())["answers"] == {
        "q1": 3,
        "q2": answers["q2"] + 1,
        "q5": 1200,
        "q8": "overlap",
        "q10": [["store_id", "identity"]],
    }


def test_handing_in_again_from_a_new_kernel_loses_no_answer_and_replaces_no_other_file(tmp_path, capsys):
    for name, value in (("q1", 1), ("q2", 2), ("q1", 3)):
        exam = open_exam("../<b>CON</b>", 2026)
        exam.answer(name, value)
        path = exam.submit(tmp_path / "a")
    assert list(tmp_path.glob("a/*")) == [path] and json.loads(path.read_bytes())["answers"] == {"q1": 3, "q2": 2}
    assert "no tiene respuesta a q3, q4" in capsys.readouterr().out
    path.write_text("mis notas")
    with pytest.raises(KioskoError, match="no lo reemplazo"):
        exam.submit(tmp_path / "a")
    assert open_exam("Ana").submit(tmp_path / "b") is None and not (tmp_path / "b").exists()


def submitted(exam, folder):
    return json.loads(exam.submit(folder).read_bytes())["answers"]


@pytest.mark.parametrize("homes", [("one", "one"), ("one", "other")], ids=["one home", "two homes"])
def test_the_last_answer_counts_whichever_kernel_submits(tmp_path, monkeypatch, homes):
    exams = []
    for home in homes:
        monkeypatch.setenv("KIOSKO_HOME", str(tmp_path / home))
        fixture_cells(13)
        exams.append(open_exam("Ana", "b2"))
    first, second = exams
    first.answer("q1", 1)
    assert submitted(first, tmp_path) == {"q1": 1}
    second.answer("q1", 7)
    assert submitted(second, tmp_path) == submitted(first, tmp_path) == {"q1": 7}
    first.answer("q1", 2)
    second.answer("q1", 3)
    first.submit(tmp_path)
    assert submitted(second, tmp_path) == {"q1": 3}


def test_an_answer_outlives_a_rerun_of_the_set_up_and_the_loss_of_the_data_folder(tmp_path, kiosko_home):
    fixture_cells(13)
    exam = open_exam("Ana", "b2")
    exam.answer("q2", 475)
    exam.submit(tmp_path)
    exam.answer("q2", 999)
    fixture_cells(13)
    exam = open_exam("Ana", "b2")
    assert "999" in exam.answer("q2", ...).message and submitted(exam, tmp_path) == {"q2": 999}
    exam.answer("q1", 4)
    shutil.rmtree(kiosko_home / ".kiosko-exam")
    assert submitted(exam, tmp_path / "elsewhere") == {"q1": 4, "q2": 999}
    assert submitted(open_exam("Ana", "b3"), tmp_path) == {}


def test_a_submitted_file_follows_each_later_answer_from_any_kernel_until_it_is_moved(tmp_path):
    path = open_exam("Ana", "b2").submit(tmp_path / "a")
    exam = open_exam("Ana", "b2")
    for value, replaces, updates in ((1, False, True), (1, False, False), (2, True, True)):
        said = exam.answer("q1", value).message
        assert ("Reemplaza a la anterior, que era 1." in said, f"Actualicé {path}" in said) == (replaces, updates)
        assert json.loads(path.read_bytes())["answers"] == {"q1": value}
    path.write_text("mis notas")
    assert "Actualicé" not in exam.answer("q1", 3).message and path.read_text() == "mis notas"
    path.unlink()
    assert "Actualicé" not in exam.answer("q1", 4).message and not path.exists()


def test_a_copy_of_a_folder_updates_its_own_file_and_not_the_originals(tmp_path, monkeypatch):
    def opened(folder):
        monkeypatch.chdir(tmp_path / folder)
        monkeypatch.setenv("KIOSKO_HOME", str(tmp_path / folder / "datos"))
        fixture_cells(13)
        return open_exam("Ana", "b2")

    (tmp_path / "a").mkdir()
    path = opened("a").submit("final")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    opened("b").answer("q1", 1)
    assert [json.loads((tmp_path / each / path).read_bytes())["answers"] for each in "ab"] == [{}, {"q1": 1}]


@pytest.fixture
def run_cell(tmp_path, monkeypatch):
    """Run code as a notebook's cell in a student's folder, and return the status of its last line."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".kiosko").mkdir()

    def run_cell(source, exam, **variables):
        monkeypatch.setattr("kiosko.course.exam.open_exam.running_source", lambda: source)
        return eval(source.splitlines()[-1], {"exam": exam, **variables})

    return run_cell


def test_a_practice_answer_is_not_recorded_until_it_is_given_for_this_exam(run_cell, kiosko_home):
    fixture_cells(13)
    cells = ['exam.answer("q1", 3)', 'exam.answer("q2", n)', 'exam.answer("q8", "overlap")']
    practice = open_exam("Ana")
    for source in cells:
        run_cell(source, practice, n=7)
    exam = open_exam("Ana", "b2")
    assert run_cell(f"print(table)\n{cells[0]}", exam).status == "pending"
    shutil.rmtree(kiosko_home / ".kiosko-exam")
    said = [run_cell(source, exam, n=8) for source in cells * 2]
    assert {each.status for each in said} == {"pending"} and submitted(exam, "entrega") == {}

    cells = ['exam.answer("q1", 4)', re.search(r"`(.*)`", said[-1].message)[1]]
    assert [run_cell(source, exam).status for source in cells] == ["saved"] * 2
    for student, code, status in (("Ana", "b3", "pending"), ("Eva", "b2", "pending"), ("Ana", "b2", "saved")):
        exam = open_exam(student, code)
        assert [run_cell(source, exam).status for source in cells] == [status] * 2
    assert submitted(exam, "entrega") == {"q1": 4, "q8": "overlap"}


def test_a_practice_and_an_exam_are_told_apart_on_screen_and_on_disk(tmp_path):
    seen = {}
    for code in ("practica", "b2"):
        exam = open_exam("Ana", code)
        question, said = exam.questions["q1"], exam.answer("q1", 3)
        seen[code] = [repr(question), question._repr_html_(), repr(said), exam.submit(tmp_path).name]
    assert all(re.search("PR[AÁ]CTICA", text) for text in seen["practica"])
    assert all("EXAMEN · Ana · b2" in text for text in seen["b2"][:3]) and "PR" not in seen["b2"][3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((" ",), "student debe"),
        ((None,), "student debe"),
        (("a" * 101,), "100"),
        (("a", ""), "code debe"),
        (("Demo", "x"), "tu nombre"),
    ],
)
def test_a_bad_name_or_code(arguments, message):
    with pytest.raises(KioskoError, match=message):
        open_exam(*arguments)
