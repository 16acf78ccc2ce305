"""Progress, read from notebooks that a kernel really ran."""

import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from kiosko import KioskoError, progress
from kiosko.cli import main
from kiosko.course.authoring.record import execute
from kiosko.course.classroom.student_folder import copy_course
from kiosko.course.exercises import progress as saved
from kiosko.course.exercises.judges import EXERCISES
from kiosko.course.syllabus import place_of
from support import exercise_id, lesson_path, read, released_folder, tagged

FIRST = lesson_path(0).name
ANSWERS = {
    "00.1": "print(check('00.1', 14))",
    "00.2": 'my_table = catalog.create_tabel()\ncheck("00.2", my_table)',
    "00.3": '# check("00.1", 0)\ncheck("00.3", (3, 1))',
}


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    """A folder of the first release, with one exercise right, one that fails and one wrong."""
    folder = released_folder(tmp_path_factory.mktemp("worked"))
    notebook = read(folder / FIRST)
    for cell in (cell for cell in notebook.cells if tagged(cell, "exercise")):
        cell.source, cell.metadata.tags = ANSWERS[exercise_id(cell.source)], ["raises-exception"]
    execute(notebook, folder, {"KIOSKO_HOME": str(folder / "datos")})
    nbformat.write(notebook, folder / FIRST)
    return folder


def tried(folder):
    return {exercise: status for exercise, status in progress(folder).statuses.items() if status != "pending"}


@pytest.mark.thorough
def test_a_first_release_folder_counts_and_a_renamed_notebook_still_does(worked, tmp_path):
    expected = {"00.1": "right", "00.2": "wrong", "00.3": "wrong"}
    assert tried(worked) == expected and "Vuelve al ejercicio 00.2" in progress(worked)._repr_html_()
    copy_course(tmp_path)
    assert tried(tmp_path) == {} and "Sigue con el ejercicio 00.1" in repr(progress(tmp_path))
    shutil.copy(worked / FIRST, tmp_path / "mi copia.ipynb")
    assert tried(tmp_path) == expected and set(progress(tmp_path).statuses) == set(map(place_of, EXERCISES))


def saved_with(folder, labels, name="all.ipynb"):
    cells = [new_code_cell(f'check("{exercise}", x)') for exercise in labels]
    for cell, label in zip(cells, labels.values(), strict=True):
        cell.outputs = [nbformat.v4.new_output("execute_result", {"text/plain": label})]
    folder.mkdir(parents=True, exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / name)


def test_the_optional_lesson_does_not_stand_before_the_exam(tmp_path):
    saved_with(tmp_path, {exercise: "¡Correcto!" for exercise in EXERCISES if exercise[:2] != "09"})
    assert "13_examen" in repr(progress(tmp_path))


def test_a_damaged_or_huge_notebook_is_named_and_the_rest_count(worked, tmp_path, monkeypatch):
    shutil.copy(worked / FIRST, tmp_path)
    for name, content in {"<b>cut": "{", "odd": '{"cells": [3]}', "huge": " " * 200_001}.items():
        (tmp_path / f"{name}.ipynb").write_text(content)
    monkeypatch.setattr(saved, "MAX_BYTES", 200_000)
    html = progress(tmp_path)._repr_html_()
    assert len(tried(tmp_path)) == 3 and all(name in html for name in ("&lt;b&gt;cut", "odd.ipynb", "huge.ipynb: pesa"))
    for folder, message in ((tmp_path / "none", "No existe"), (worked / "img", "ningún notebook")):
        with pytest.raises(KioskoError, match=message):
            progress(folder)


def test_a_class_shows_where_most_are_stuck(worked, tmp_path, capsys):
    for student, labels in {"a": ("00.3", "05.2"), "b/mi-curso": ("00.3",), "a/copia": ("01.1",)}.items():
        saved_with(tmp_path / student, dict.fromkeys(labels, "Todavía no. x"))
    saved_with(tmp_path / "c" / ".ipynb_checkpoints", {"01.1": "Todavía no."})
    assert main(["progress", str(tmp_path), str(worked), str(tmp_path / "a")]) == 0
    stuck = capsys.readouterr().out.partition("de 3 estudiantes:\n")[2].splitlines()
    assert [line.split(" por")[0].strip() for line in stuck] == ["00.3: 3", "00.2: 1", "05.2: 1"]
    assert main(["progress", str(worked)]) == 0 and "✓ 00.1  ✗ 00.2" in capsys.readouterr().out
    assert main(["progress", str(tmp_path / "c")]) == 1


def test_a_student_who_has_only_the_exam_is_listed_once(tmp_path, capsys):
    saved_with(tmp_path / "ana" / "mi-curso", {"00.1": "¡Correcto!"})
    for name in ("ana/13_examen.ipynb", "bob/13_examen.ipynb", "bob/entrega/kiosko_b_1.json", "eva/kiosko_e_1.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(lesson_path(13), tmp_path / name)
    assert main(["progress", str(tmp_path)]) == 0 and tried(tmp_path / "bob") == {}
    listed = [line.partition(": ")[0] for line in capsys.readouterr().out.splitlines() if "Correctos" in line]
    assert listed == [str(tmp_path / name) for name in ("ana/mi-curso", "bob", "eva")]


def test_a_flat_download_has_a_line_for_each_student_and_what_was_not_read_is_named(tmp_path, capsys):
    names = {
        "Ana Pérez_101_assignsubmission_file_00_empieza_aqui.ipynb": "00.1",
        "Ana Pérez_101_assignsubmission_file_05_poda_medida.ipynb": "05.3b",
        "bob_77_9001_00_start_here.ipynb": "00.1",
        "bob_77_9002_05_pruning_measured.ipynb": "05.3",
        "00_empieza_aqui.ipynb": "00.1",
        "00_empieza_aqui (1).ipynb": "00.2",
    }
    for name, exercise in names.items():
        saved_with(tmp_path, {exercise: "¡Correcto!"}, name)
    (tmp_path / "Luis.zip").touch()
    assert main(["progress", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert said.count("Correctos (✓): 2.") == 3 and "Ana Pérez" in said and "bob:" in said
    assert "Luis.zip: descomprímelo" in said and said.count("una sola persona") == 1


@pytest.mark.thorough
def test_an_exercise_stays_solved_until_its_answer_changes(tmp_path):
    copy_course(tmp_path)
    notebook = read(tmp_path / FIRST)
    setup = [cell for cell in notebook.cells if tagged(cell, "setup")]
    answers = [
        new_code_cell(source, metadata={"tags": ["raises-exception"]})
        for source in ['n = 3\ncheck("00.3", (n, n))', 'check("00.3", (4, n))  # An earlier try.']
    ]

    def status(*cells):
        if cells:
            ran = nbformat.v4.new_notebook(cells=list(cells))
            execute(ran, tmp_path, {})
            answers[0].outputs = ran.cells[cells.index(answers[0])].outputs
        nbformat.write(nbformat.v4.new_notebook(cells=answers[:1]), tmp_path / FIRST)
        return progress(tmp_path).statuses["00.3"]

    assert status(answers[0]) == "pending" and answers[0].outputs[0].ename == "NameError"
    assert status(*setup, *answers) == "right"
    right = answers[0].outputs
    assert status(answers[0]) == "right" and answers[0].outputs[0].ename == "NameError"
    answers[0].outputs, answers[0].source = [], 'n=3  # Three appends.\n\ncheck("00.3", (n, n))'
    assert status() == "right"
    answers[0].outputs, answers[0].source = right, 'n = 4\ncheck("00.3", (n, n))'
    assert status() == "pending"
