"""Solved marks and an exam in progress, as release b895139 stored them, still count."""

import json
import shutil
import tarfile
from pathlib import Path

import nbformat
import pytest

from kiosko import open_exam, progress
from kiosko.course.authoring.record import execute
from support import text_of


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("v3-work-in-progress.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "mi-curso")
    monkeypatch.setenv("KIOSKO_HOME", str(tmp_path / "mi-curso" / "datos"))


def test_an_exercise_whose_output_was_cleared_is_solved_by_its_mark():
    def solved():
        return [name for name, status in progress().statuses.items() if status == "right"]

    assert solved() == ["03.1", "03.2", "03.3"]
    next(Path(".kiosko/solved").glob("03.2-*")).unlink()
    assert solved() == ["03.1", "03.3"]


def test_an_exam_goes_on_from_the_answers_that_were_given():
    exam = open_exam("Ana Pérez", "Aula 7")
    exam.answer("q2", 5)
    assert json.loads(exam.submit().read_bytes())["answers"] == {"q1": 3, "q2": 5}


@pytest.mark.thorough
def test_an_older_exam_notebook_keeps_practice_apart_and_says_what_it_replaces(tmp_path):
    with tarfile.open(Path(__file__).with_name("v2-stored-files.tar.xz")) as archive:
        notebook = nbformat.read(archive.extractfile("./mi-curso/13_examen.ipynb"), 4)
    (opening,) = [cell for cell in notebook.cells if "open_exam(" in cell.source]
    q1, q2 = (next(cell for cell in notebook.cells if f'answer("{name}"' in cell.source) for name in ("q1", "q2"))
    q2.source = 'exam.answer("q2", 5)'
    practice = [nbformat.v4.new_code_cell(cell.source) for cell in (opening, q2)]
    notebook.cells[(at := notebook.cells.index(opening)) : at] = practice
    opening.source = opening.source.replace("demo", "Ana Pérez").replace("practica", "Aula 7")
    q1.source = 'exam.answer("q1", 2)'
    # The file as that release left it, with no record of where it is.
    (sheet,) = Path("datos/.kiosko-exam").glob("*.json")
    Path("entrega").mkdir()
    file = Path(shutil.copy(sheet, f"entrega/kiosko_{sheet.name}"))
    execute(notebook, tmp_path / "mi-curso", {})
    assert "Reemplaza a la anterior, que era 3. Actualicé" in text_of(q1) and "No la anoté" in text_of(q2)
    assert (
        json.loads(file.read_bytes())["answers"]["q1"] == 2
        and 5 not in json.loads(file.read_bytes())["answers"].values()
    )
