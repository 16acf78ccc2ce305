"""Coming back to the course: the next day, while it is still running, or without its server."""

import os
import re
import sys

import pytest

from browsing import course, expect, menu, retype
from kiosko.classroom.student_folder import last_saved
from kiosko.cli import main
from servers import wait_until
from support import ADDRESS, contents, lesson_path, posix_only, read, released_folder

LESSON = lesson_path(3).name


def test_the_next_day_opens_the_last_saved_lesson_and_says_to_run_it(page, tmp_path):
    with course(tmp_path, "lab") as server:
        assert "00_empieza" in server.address and "Retomas" not in server.said
        page.goto(server.url(f"lab/tree/{LESSON}"))
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        menu(page, "Run", "Run All Cells")
        expect(page.get_by_text("Ejercicio pendiente.").last).to_be_visible()
        page.keyboard.press("Control+s")
        wait_until(lambda: b"revenue=38.3" in (tmp_path / "mi-curso" / LESSON).read_bytes())
        page.goto("about:blank")
    with course(tmp_path, "lab") as server:
        assert re.search(f"Retomas {LESSON}.*«Preparación»", server.said)
        page.goto(server.address)
        expect(page.locator(".lm-TabBar-tab.jp-mod-current")).to_contain_text(LESSON)
        notice = page.get_by_text("estos resultados son de la última vez")
        expect(notice).to_be_visible()
        menu(page, "Run", "Run All Cells")
        expect(notice).to_have_count(0)


@posix_only
def test_starting_again_reuses_the_server_and_the_new_tab_takes_over_the_unsaved_work(page, tmp_path):
    opener = tmp_path / "browser"
    opener.write_text(f"#!{sys.executable}\nimport sys; open('opened', 'w').write(sys.argv[1])")
    opener.chmod(0o755)
    page.set_viewport_size({"width": 1280, "height": 2000})
    with course(tmp_path, "lab") as server:
        page.goto(server.address)
        retype(page, page.locator(".jp-CodeCell", has_text="import pyiceberg"), "mi_trabajo = 1")
        (tmp_path / "mi-curso" / LESSON).rename(tmp_path / "mía.ipynb")
        again = server.run_again("lab", BROWSER=str(opener))
        assert again.returncode == 0 and "ya estaba en marcha" in again.stdout, again.stderr
        assert re.search(ADDRESS, again.stdout)[0] == server.address and (tmp_path / "mi-curso" / LESSON).exists()
        opened = (tmp_path / "opened").read_text()
        assert "token" not in opened
        second = page.context.new_page()
        second.set_viewport_size({"width": 1280, "height": 2000})
        second.goto(opened)
        expect(second.locator(".cm-content", has_text="mi_trabajo = 1")).to_be_visible()
        expect(page.locator(".jp-NotebookPanel")).to_have_count(0)
        retype(second, second.locator(".jp-CodeCell", has_text="mi_trabajo"), "mi_trabajo = 2")
        second.keyboard.press("Control+s")
        wait_until(lambda: b"mi_trabajo = 2" in (tmp_path / "mi-curso" / lesson_path(0).name).read_bytes())


def test_copy_brings_the_lessons_and_keeps_a_folder_of_the_first_release_whole(tmp_path, capsys):
    assert main(["copy", str(tmp_path / "nueva"), "--with-outputs"]) == 0
    assert read(tmp_path / "nueva" / LESSON) == read(lesson_path(3))
    assert not (tmp_path / "nueva" / ".kiosko" / "jupyter").exists()
    folder = released_folder(tmp_path)
    notebooks = {name: content for name, content in contents(folder).items() if name.suffix == ".ipynb"}
    (folder / "pyiceberg.py").touch()
    (folder / "mis_pruebas.py").touch()
    assert main(["copy", str(folder)]) == 0
    said = capsys.readouterr().out
    assert contents(folder).items() >= notebooks.items() and f"versión nueva de {LESSON}" in said
    assert "en lugar del paquete pyiceberg" in said and "mis_pruebas" not in said


def test_the_last_saved_lesson_is_not_the_last_one_copied(tmp_path):
    folder = released_folder(tmp_path)
    assert last_saved(folder) is None
    for age, number in enumerate([5, 2, 7]):
        path = folder / lesson_path(number).name
        path.write_bytes(path.read_bytes() + b"\n")
        os.utime(path, (10**9 - age, 10**9 - age))
    (folder / LESSON).unlink()
    (folder / lesson_path(4).name).write_text("{")
    main(["copy", str(folder)])
    assert last_saved(folder).name == lesson_path(5).name


@pytest.mark.parametrize("words", [[], ["42"], ["tres"], ["--no-browser"]])
def test_present_wants_the_number_of_a_lesson(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    assert main(["present", *words]) == 1
    assert "de 0 a 13" in capsys.readouterr().err and list(tmp_path.iterdir()) == []
