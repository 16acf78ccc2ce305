"""After each fault, the fixture cells give the right result or a message with the next step."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kiosko import KioskoError, build_fact_orders, build_fact_orders_at_scale, open_lesson
from kiosko.course.syllabus import COURSE
from kiosko.course.workspace.error_advice import advice_on
from support import S01, contents, fixture_cells, planned, posix_only, python

pytestmark = pytest.mark.thorough

TESTS = {"PYTHONPATH": os.pathsep.join(map(str, (Path(__file__).parent, Path(__file__).parents[2])))}
PRELUDE = "import os, sys\nfrom support import fixture_cells\nfrom kiosko import *\n"


def cured():
    lesson, catalog = fixture_cells()
    small, large = build_fact_orders(catalog), build_fact_orders_at_scale(catalog, rows=300)
    assert (small.scan(S01).to_arrow().num_rows, large.scan().to_arrow().num_rows) == (16, 300)
    assert len(contents(Path(lesson.warehouse))) == 12
    assert all(Path(path).is_relative_to(lesson.path) for path in planned(small) | planned(large))
    return lesson, catalog, small


KILLED_AT_EVERY_STEP = """
from pyiceberg.io.pyarrow import PyArrowFile
from pyiceberg.table import Table
from sqlalchemy.orm import Session
from test_faults import cured

def build_until(last_step):
    steps = iter(range(10**6))
    def watch(frame, event, _):
        if event in ("call", "return") and frame.f_code in moments and next(steps) == last_step:
            os._exit(9)
    moments = {f.__code__ for f in (PyArrowFile.create, Session.commit, Table._do_commit, pathlib.Path.unlink)}
    threading.setprofile(watch)
    sys.setprofile(watch)
    build_fact_orders_at_scale(fixture_cells()[1], rows=300)
    os._exit(0)

def in_child(action, *arguments):
    # Forked before any thread exists, which spares each step the time to import.
    if (child := os.fork()) == 0:
        action(*arguments)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

in_child(cured)
for step in range(200):
    if in_child(build_until, step) == 0:
        break
    assert in_child(cured) == 0, step
print(step)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded Arrow")
def test_a_build_killed_before_or_after_any_write_commit_or_delete():
    result = python("-c", f"import pathlib, threading\n{PRELUDE}{KILLED_AT_EVERY_STEP}", env=TESTS)
    assert result.returncode == 0, result.stderr
    assert 30 < int(result.stdout) < 199


@posix_only
@pytest.mark.parametrize("limit", [10, 400_000])
def test_the_disk_fills(limit):
    script = f"""
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
build_fact_orders_at_scale(fixture_cells()[1], rows=100_000)
"""
    assert "libera espacio" in python("-c", PRELUDE + script, env=TESTS).stderr
    cured()


@posix_only
def test_a_read_only_folder():
    script = """
import tempfile
open_lesson(0)
if os.geteuid() == 0:  # Root may write anywhere.
    os.setuid(65534)
with tempfile.TemporaryDirectory() as folder:
    os.chmod(folder, 0o500)
    os.environ["KIOSKO_HOME"] = folder + "/datos"
    open_lesson(3)
"""
    assert "La carpeta es de solo lectura" in python("-c", PRELUDE + script, env=TESTS).stderr


def delete(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def damage(path):
    path.write_bytes(b"broken" * 5000)


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize(
    ("harm", "target", "diagnosis"),
    [
        (delete, "datos", "se borró o se movió"),
        (delete, "*.db", "Se borró el catálogo"),
        (damage, "*.db", "Se dañó un archivo"),
        (delete, "*.parquet", "se borró o se movió"),
        (damage, "*.parquet", "Se dañó un archivo"),
    ],
)
def test_something_is_deleted_or_damaged(tmp_path, harm, target, diagnosis, restarted):
    if restarted or os.name == "nt":  # Windows would not let anyone delete what a live kernel has open.
        assert python("-c", PRELUDE + "build_fact_orders(fixture_cells()[1])", env=TESTS).returncode == 0
        for path in list(tmp_path.rglob(target)):
            harm(path)
    else:
        _, catalog, table = cured()
        for path in list(tmp_path.rglob(target)):
            harm(path)
        with pytest.raises(Exception) as error:
            catalog.load_table(table.name()).scan().to_arrow()
            catalog.create_namespace("another")
        page = (COURSE / "ayuda" / "problemas.md").read_text("utf-8")
        (row,) = [row for row in page.splitlines() if diagnosis in row]
        quotes = row.split(" | ")[0].split("`")[1::2]
        assert diagnosis in advice_on(error.value, {}, True) or any(quote in repr(error.value) for quote in quotes)
    cured()


@posix_only
@pytest.mark.parametrize("relocate", [shutil.copytree, shutil.move])
def test_the_course_folder_is_copied_or_moved(kiosko_home, tmp_path, monkeypatch, relocate):
    cured()
    relocate(kiosko_home, tmp_path / "elsewhere")
    before = contents(kiosko_home)
    monkeypatch.setenv("KIOSKO_HOME", str(tmp_path / "elsewhere"))
    assert cured()[0].path.parent == tmp_path / "elsewhere"
    assert {k: v for k, v in contents(kiosko_home).items() if k.suffix != ".lock"}.items() <= before.items()
    assert {k for k in before if k.suffix != ".lock"} <= set(contents(kiosko_home))


@pytest.mark.parametrize(
    "name", ["Mis Cursos", "año ñ", "a#b", "a%20b", "o'x; & [1]", *(["a?b:c"] * (os.name != "nt"))]
)
def test_a_path_with_spaces_accents_or_punctuation(tmp_path, monkeypatch, name):
    monkeypatch.setenv("KIOSKO_HOME", str(tmp_path / name))
    lesson = cured()[0]
    assert [path.name for path in tmp_path.iterdir()] == [name] and (lesson.path / "kiosko_catalog.db").exists()


@posix_only
def test_no_plain_path_anywhere_gets_a_message(tmp_path, monkeypatch):
    monkeypatch.setenv("KIOSKO_HOME", str(tmp_path / "año"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "José"))
    with pytest.raises(KioskoError, match="KIOSKO_HOME"):
        open_lesson(9, plain_path=True)


def test_a_second_kernel_gets_its_own_folder_until_the_first_is_gone():
    script = PRELUDE + "table = build_fact_orders(fixture_cells()[1]); print(); input(); print(table.scan().count())"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-u", "-c", script], env=os.environ | TESTS, **pipes) as first:
        first.stdout.readline()
        assert cured()[0].path.name == "leccion_03_2"
        assert first.communicate("\n")[0] == "40\n"
    assert cured()[0].path.name == "leccion_03"


def test_reruns_do_not_grow_the_disk(kiosko_home):
    sizes = []
    for _ in range(3):
        lesson, catalog, _ = cured()
        build_fact_orders(catalog)
        sizes.append([path.stat().st_size for path in kiosko_home.rglob("*")])
    assert len({len(files) for files in sizes}) == 1 and sum(sizes[-1]) < 1.01 * sum(sizes[0])
