"""The instructor's guide, followed key by key in a real Chromium."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from browsing import CUT_OFF, SLIDE, answer, course, expect, menu, resize, retype, shoot
from servers import wait_until
from support import ADDRESS, ROOT, lesson_path, outputs, read, released_folder, text_of

GUIDE = (ROOT / "docs" / "guia_docente.md").read_text("utf-8")
KEYS = {"Inicio": "Home", "Ctrl+Enter": "Control+Enter", "Ctrl+Z": "Control+z", "F": "f"}
RECOVERIES = re.search(r"\| Pasa esto .*\n.*\n((?:\|.*\n)+)", GUIDE)[1].splitlines()
# Whether the last place where some words are written is on screen, with nothing over it.
IN_SIGHT = """words => {
    const texts = document.createTreeWalker(document.querySelector('section.present > section.present'), 4);
    const range = new Range();
    for (let text; (text = texts.nextNode()); ) {
        const at = text.data.lastIndexOf(words);
        if (at >= 0 && text.parentElement.closest('.jp-OutputArea')) {
            range.setStart(text, at), range.setEnd(text, at + words.length);
        }
    }
    const box = range.getBoundingClientRect();
    return box.height > 0 && !!document.elementFromPoint(box.left + 2, box.bottom - 2)?.closest('.jp-OutputArea');
}"""

# A laptop on which the kernel's socket takes a while to open. It keeps all that the status line said.
SLOW_START = """
window.WebSocket = class extends WebSocket {
    set onopen(listener) { super.onopen = event => setTimeout(listener, 3000, event); }
};
window.said = new Set();
setInterval(() => said.add(document.querySelector('#kiosko-status')?.dataset.kind), 50);
"""
# A laptop on which the kernel's socket opens before Jupyter has named the session and handed it to the notebook.
SOCKET_FIRST = """
const { promise: opened, resolve } = Promise.withResolvers();
window.WebSocket = class extends WebSocket {
    constructor(url, protocols) {
        super(url, protocols);
        if (url.includes('/api/kernels/')) this.addEventListener('open', resolve);
    }
};
const plainFetch = fetch;
window.fetch = async (request, options) => {
    if (request.method === 'PATCH' && request.url.includes('/api/sessions/')) await opened;
    return plainFetch(request, options);
};
"""
# A laptop on which the first save's answer takes two seconds, though the file is already written.
SLOW_SAVE = """
const plainFetch = fetch;
window.fetch = async (request, options) => {
    const response = await plainFetch(request, options);
    if (request.method === 'PUT' && request.url.includes('/api/contents/') && !window.written) {
        window.written = true;
        await new Promise(resume => setTimeout(resume, 2000));
    }
    return response;
};
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    first_step = re.search(r"1\. Ejecuta `python3 run.py (.*?)`", GUIDE)[1]
    with course(tmp_path_factory.mktemp("instructor"), *first_step.split()) as server:
        yield server


@pytest.fixture
def instructor(server, page):
    yield server
    page.goto("about:blank")
    for session in page.request.get(server.url("api/sessions")).json():
        page.request.delete(server.url(f"api/sessions/{session['id']}"))
    shutil.copy(lesson_path(3), server.folder / "clase")


def status(page):
    return page.locator("#kiosko-status")


def go_to(page, number):
    page.keyboard.type(f"{number}\n")
    expect(page.locator(".slide-number")).to_have_text(str(number))


def run_live(page, source=None):
    """Run the slide's cell, after typing other code in it if there is any, and return its output."""
    cell = page.locator(f"{SLIDE} .jp-CodeCell").first
    count = cell.locator(".jp-InputPrompt")
    before = count.text_content()
    answer(page, cell, source) if source else page.keyboard.press("Control+Enter")
    wait_until(lambda: count.text_content() not in (before, "[*]:", "[ ]:"), seconds=120)
    expect(status(page)).not_to_contain_text("Ejecutando")
    return cell.locator(".jp-OutputArea")


def present_lesson_3(page, server):
    page.goto(server.address)
    expect(status(page)).to_contain_text("Lista")
    go_to(page, 5)


def test_the_five_minutes_before_class(instructor, page):
    page.goto(instructor.address)
    title = page.locator(f"{SLIDE} h1")
    expect(title).to_contain_text("03 · Partición oculta")
    steps = re.search(r"\n2\. .*?\n\n", GUIDE, re.S)[0]
    for key, result in re.findall(r"\*\*(.+?)\*\*|`(.+?)`", steps):
        if key == "Lista":
            expect(status(page)).to_contain_text(key)
        elif key == "Ctrl+Enter":
            output = run_live(page)
        elif key:
            page.keyboard.press(KEYS.get(key, key))
            page.wait_for_timeout(200)
        else:
            expect(output).to_contain_text(result)
            assert page.evaluate(IN_SIGHT, result)
            shown, place = result, page.locator(".slide-number").inner_text()
    expect(title).to_contain_text("03 · Partición oculta")
    assert page.evaluate("document.fullscreenElement !== null")

    page.keyboard.press("f")  # Playwright cannot resize a page that is in full screen.
    page.wait_for_function("document.fullscreenElement === null")
    for width, height in [(3840, 2160), (1920, 1080), (1024, 768)]:
        resize(page, width, height)
        for number in (1, place):
            go_to(page, number)
            page.wait_for_function(f"({CUT_OFF})().length === 0")
        letters = output.locator("pre").evaluate("text => parseFloat(getComputedStyle(text).fontSize)")
        assert page.evaluate(IN_SIGHT, shown)
        assert output.bounding_box()["width"] > 0.9 * width and letters > width / 60
        shoot(page, f"guide-{width}")

    go_to(page, 5)
    expect(run_live(page, "s01.num_rows + 1")).to_have_text(re.compile(r"17$"))
    for key, slide in [("Space", 6), ("ArrowRight", 7), ("Shift+Space", 6), ("ArrowLeft", 5), ("End", 18)]:
        page.keyboard.press(key)
        expect(page.locator(".slide-number")).to_have_text(str(slide))


def test_the_ninety_minute_talk_with_every_prediction_run_live(instructor, page):
    command = re.search(r"Empieza con `python3 run.py (.*?)`", GUIDE)[1].split()
    page.goto(re.search(ADDRESS, instructor.run_again(*command, "--no-browser").stdout)[0])
    plan, bets = re.findall(r"^\| \d+ \| (\d\d) \| ([\d, -]+) \|", GUIDE, re.M), 0
    for position, (lesson, ranges) in enumerate(plan):
        if position:
            page.keyboard.press("End")
            page.locator(SLIDE).get_by_role("link", name=f"{lesson} ·").click()
        expect(page.locator(f"{SLIDE} h1")).to_contain_text(f"{lesson} ·")
        expect(status(page)).to_contain_text("Lista")
        cells = read(lesson_path(int(lesson))).cells
        starts = [n for n, cell in enumerate(cells) if cell.metadata.slideshow.slide_type == "slide"]
        for first, last in re.findall(r"(\d+)-?(\d*)", ranges):
            go_to(page, first)
            for number in range(int(first), int(last or first) + 1):
                expect(page.locator(".slide-number")).to_have_text(str(number))
                prose, code = cells[starts[number - 1] :][:2]
                if "**Apuesta.**" in prose.source:
                    expect(page.locator(f"{SLIDE} .jp-CodeCell")).to_be_hidden()
                    page.keyboard.press("Space")
                    shown = re.sub(r"≈ [\d.]+ \w+", "≈", run_live(page).inner_text())
                    assert shown.split() == outputs([code])[0].split()
                    bets += 1
                if prose.source.startswith("## Diez veces"):
                    larger = run_live(page, code.source.replace("1_000_000]", "1_000_000, 10_000_000]"))
                    expect(larger).to_contain_text(re.compile(r"10_000_000 filas -> plan: \['[\d.]+ MB'\]"))
                page.wait_for_timeout(250)
                shoot(page, f"talk-{lesson}-{number:02}")
                assert page.evaluate(CUT_OFF) == [], (lesson, number)
                page.keyboard.press("Space")
    assert len(plan) == 7 and bets == 13
    assert len(page.request.get(instructor.url("api/sessions")).json()) == 1
    assert on_disk(instructor, 5) == read(lesson_path(5)).cells


def test_an_error_a_long_output_and_a_slow_cell_can_be_seen_from_the_room(instructor, page):
    resize(page, 1024, 768)
    present_lesson_3(page, instructor)
    run_live(page, "table.scan(row_filter='region == 1').to_arrow()")
    expect(status(page)).to_contain_text("ValueError: Could not find field with name region")
    expect(status(page)).to_be_in_viewport(ratio=1)
    page.wait_for_function(IN_SIGHT, arg="No existe la columna")
    expect(page.locator(f"{SLIDE} .jp-CodeCell .cm-content")).to_be_in_viewport(ratio=1)
    shoot(page, "error")

    run_live(page, "for number in range(60): print(f'línea {number}.')")
    page.wait_for_function(IN_SIGHT, arg="línea 59.")
    expect(status(page)).to_contain_text("↑")
    assert not page.evaluate(IN_SIGHT, "línea 0.")
    shoot(page, "long")
    for _ in range(12):
        page.keyboard.press("ArrowUp")
    assert page.evaluate(IN_SIGHT, "línea 0.")

    answer(page, page.locator(f"{SLIDE} .jp-CodeCell"), "import time; time.sleep(600)")
    expect(status(page)).to_contain_text(re.compile(r"Ejecutando… [1-9]"))
    shoot(page, "running")
    page.locator(f"{SLIDE} .jp-CodeCell .cm-line").first.click()
    expect(status(page)).to_contain_text("con Esc")
    page.keyboard.press("Escape")
    expect(status(page)).not_to_contain_text("con Esc")
    page.keyboard.press(*recovery("no termina"))
    expect(status(page)).to_contain_text("KeyboardInterrupt")


def recovery(trouble):
    """Return the keys that the guide's table of failures gives for a trouble, as Playwright names them."""
    (row,) = [row for row in RECOVERIES if trouble in row]
    return [KEYS.get(key, key.lower()) for key in re.findall(r"\*\*(.+?)\*\*", row)]


def test_each_failure_in_the_guide_is_tried_here():
    tried = re.findall(r'recovery\("(.+?)"\)', Path(__file__).read_text("utf-8"))
    assert len(RECOVERIES) > 5 and [row for row in RECOVERIES if not any(each in row for each in tried)] == []


def on_disk(server, lesson=3):
    """Jupyter empties a file before it writes it, so a save that is under way is waited for."""

    def cells():
        with suppress(OSError, ValueError):
            return read(server.folder / "clase" / lesson_path(lesson).name).cells

    return wait_until(cells)


def test_one_key_undoes_any_edit_and_only_an_edit_that_is_kept_reaches_the_next_talk(instructor, page):
    page.add_init_script(SLOW_SAVE)
    present_lesson_3(page, instructor)
    cell, (undo,) = page.locator(f"{SLIDE} .jp-CodeCell"), recovery("Cambiaste una celda")
    shipped = next(each.source for each in on_disk(instructor) if "revenue = round" in each.source)
    for edit, shown in [(shipped.replace("S01", "S02"), "'S02'\" -> 14 filas"), ("s01 = typo", "NameError")]:
        expect(run_live(page, edit)).to_contain_text(shown)
        expect(status(page)).to_contain_text("Ctrl+Z")
        shoot(page, "edited")
        page.keyboard.press(undo)
        expect(cell).to_contain_text("'S01'\" -> 16 filas, revenue=38.3")
    go_to(page, 6)
    expect(run_live(page, "s01.num_rows")).to_have_text(re.compile("16$"))
    retype(page, cell, "still typing")
    page.keyboard.press(undo)
    expect(cell).to_contain_text("realmente toco: 1")
    page.locator(f"{SLIDE} h3").dblclick()
    expect(page.locator(f"{SLIDE} .jp-MarkdownCell .cm-content").first).to_be_focused()
    page.keyboard.type("oops")
    expect(status(page)).to_contain_text("Ctrl+Z")
    page.keyboard.press(undo)
    expect(page.locator(f"{SLIDE} h3")).to_have_text(re.compile("^Paso 3: cuenta los archivos"))
    cell.locator(".cm-line").first.click()
    page.keyboard.press("Control+Shift+Minus")
    with page.expect_navigation():
        page.keyboard.press(undo)
    expect(status(page)).to_contain_text("Lista")
    expect(cell).to_contain_text("realmente toco: 1")

    expect(run_live(page, "'left behind'")).to_contain_text("left behind")
    assert on_disk(instructor) == read(lesson_path(3)).cells
    go_to(page, 5)
    run_live(page, "print('on purpose')")
    cell.locator(".cm-line").first.click()
    expect(status(page)).to_contain_text("Ctrl+S lo guarda")
    page.evaluate("window.written = false")
    page.keyboard.press("Control+s")
    page.wait_for_function("window.written")
    page.keyboard.press("Escape")
    go_to(page, 6)
    page.keyboard.press("k")  # The answer to the last save has not come yet.
    expect(status(page)).to_contain_text("Guardé")
    wait_until(lambda: any("left behind" in each.source for each in on_disk(instructor)), seconds=20)
    changed = [new for new, old in zip(on_disk(instructor), read(lesson_path(3)).cells, strict=True) if new != old]
    kept = [("print('on purpose')", "on purpose\n"), ("'left behind'", "'left behind'")]
    assert [(each.source, text_of(each)) for each in changed] == kept


def test_starting_over_or_presenting_again_cures_a_spoilt_kernel_and_a_cell_that_ignores_the_stop_key(instructor, page):
    present_lesson_3(page, instructor)
    (start_over,) = recovery("Sigue mal")
    run_live(page, "round = None")
    go_to(page, 6)
    stubborn = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); print('on'); time.sleep(600)"
    answer(page, page.locator(f"{SLIDE} .jp-CodeCell"), stubborn)
    expect(page.locator(f"{SLIDE} .jp-OutputArea")).to_contain_text("on")
    page.keyboard.press(start_over)
    expect(status(page)).to_contain_text("Lista")
    expect(page.locator(f"{SLIDE} .jp-CodeCell")).to_contain_text("realmente toco: 1")
    go_to(page, 5)
    expect(run_live(page)).to_contain_text("revenue=38.3")

    run_live(page, "round = None")
    again = page.context.new_page()
    present_lesson_3(again, instructor)
    expect(run_live(again)).to_contain_text("revenue=38.3")
    # A bar on a slide leaves nothing behind once its job is done.
    bar = "import time\nfrom kiosko.display.progress_bar import progress_bar\nwith progress_bar('Barra', 1, 0) as bar:"
    answer(again, again.locator(f"{SLIDE} .jp-CodeCell"), f"{bar} time.sleep(1); bar.update()\nprint('Fin')")
    for shown in ("Barra", r"^\s*Fin\s*$"):
        expect(again.locator(f"{SLIDE} .jp-OutputArea")).to_have_text(re.compile(shown))


def test_keys_pressed_during_the_set_up_are_answered(instructor, page):
    page.add_init_script(SLOW_START)
    page.goto(instructor.address)
    expect(status(page)).to_contain_text("Preparando")
    page.keyboard.press("i")
    expect(status(page)).to_contain_text("Interrumpiste la preparación")
    go_to(page, 5)
    page.keyboard.press(*recovery("Interrumpiste"))
    count = page.locator(f"{SLIDE} .jp-CodeCell .jp-InputPrompt").last
    before = count.text_content()
    page.keyboard.press("Control+Enter")
    expect(status(page)).to_contain_text("Después ejecuto tu celda")
    wait_until(lambda: count.text_content() not in (before, "[*]:", "[ ]:"), seconds=120)
    assert page.evaluate(IN_SIGHT, "revenue=38.3")


def test_a_spoilt_notebook_that_is_renamed_is_replaced(instructor, page):
    assert recovery("guardaste") == []
    (spoilt := instructor.folder / "clase" / lesson_path(3).name).write_text("{")
    spoilt.rename(spoilt.with_name("roto.ipynb"))
    assert instructor.run_again("present", "3", "--no-browser").returncode == 0
    present_lesson_3(page, instructor)
    expect(run_live(page)).to_contain_text("revenue=38.3")


def test_a_slow_kernel_is_not_announced_as_lost_but_a_dead_one_is_and_p_brings_the_lesson_back(instructor, page):
    page.add_init_script(SLOW_START)
    present_lesson_3(page, instructor)
    assert set(page.evaluate("[...said]")) & {"busy", "failed"} == {"busy"}

    for kernel in instructor.process.children(recursive=True):
        if "ipykernel_launcher" in kernel.cmdline():
            kernel.kill()
    expect(status(page)).to_contain_text("El kernel se detuvo")
    shoot(page, "dead")
    assert page.evaluate(IN_SIGHT, "revenue=38.3")
    page.keyboard.press(*recovery("El kernel se detuvo"))
    expect(status(page)).to_contain_text("Lista")
    expect(run_live(page)).to_contain_text("revenue=38.3")


def test_a_server_that_is_gone_is_announced_and_the_stored_result_stays(page, tmp_path):
    page.add_init_script(SOCKET_FIRST)
    with course(tmp_path, "present", "3") as server:
        present_lesson_3(page, server)
    expect(status(page)).to_contain_text("Se perdió la conexión")
    page.keyboard.press("Control+Enter")
    page.wait_for_timeout(500)
    assert page.evaluate(IN_SIGHT, "revenue=38.3") and recovery("Se perdió la conexión") == []
    with course(tmp_path, "present", "3") as server:
        present_lesson_3(page, server)
        expect(run_live(page)).to_contain_text("revenue=38.3")


def test_stray_keys_the_set_up_slide_and_jumping_back_to_a_prediction_spoil_nothing(instructor, page):
    present_lesson_3(page, instructor)
    page.locator(f"{SLIDE} .jp-OutputArea-output").click()
    page.keyboard.type("xddabm")
    go_to(page, 2)
    page.locator(f"{SLIDE} .jp-CodeCell .cm-content", has_text="open_lesson(3)").click()
    page.keyboard.press("Shift+Enter")
    expect(status(page)).to_contain_text("Lista")
    go_to(page, 5)
    expect(run_live(page)).to_contain_text("revenue=38.3")
    assert page.locator(".jp-Cell").count() == len(read(lesson_path(3)).cells)

    go_to(page, 10)
    page.keyboard.press("Space")
    expect(page.locator(f"{SLIDE} .jp-CodeCell")).to_be_visible()
    go_to(page, 12)
    go_to(page, 10)
    expect(page.locator(f"{SLIDE} .jp-CodeCell")).to_be_hidden()


def test_alt_r_goes_to_the_slides_and_back_and_keeps_a_students_answer_report_and_place(page, tmp_path):
    """In a folder of the first release, whose notebooks ask for the selected slide and a page of a fixed size."""
    folder = released_folder(tmp_path)
    resize(page, 1920, 1080)
    with course(tmp_path, "lab", folder) as server:
        page.goto(server.url(f"lab/tree/{lesson_path(3).name}"))
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        menu(page, "Run", "Run All Cells")
        expect(page.get_by_text("Ejercicio pendiente.").last).to_be_visible()
        page.evaluate("document.activeElement.blur()")
        page.keyboard.press("Alt+r")
        expect(page.locator(f"{SLIDE} h1")).to_contain_text("03 ·")
        expect(status(page)).to_be_attached()
        page.wait_for_function(f"({CUT_OFF})().length === 0")
        for _ in range(4):
            page.keyboard.press("Space")
        expect(run_live(page, "s01.num_rows * 1000")).to_contain_text("16000")
        page.keyboard.type("15\n")  # The slides of that release show no number.
        expect(page.locator(f"{SLIDE} h2")).to_contain_text("Ejercicios")
        expect(run_live(page, 'check("03.1", 7)')).to_contain_text("Todavía no")
        page.locator(f"{SLIDE} h2").dblclick()
        expect(page.locator(f"{SLIDE} .jp-MarkdownCell .cm-content").first).to_be_focused()
        page.keyboard.type(report := " Mi informe: pido 2 kB.")
        page.wait_for_timeout(700)  # The editor undoes together what was typed without a pause.
        page.keyboard.type("oops")
        page.keyboard.press("Control+z")
        wait_until(lambda: f'{report}"' in (folder / lesson_path(3).name).read_text("utf-8"), seconds=10)
        page.keyboard.press("Alt+r")
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        page.keyboard.press("Control+s")
        page.wait_for_timeout(1500)
        assert page.locator(".jp-Dialog, iframe").count() == 0
        page.keyboard.press("Alt+r")
        expect(page.locator(SLIDE)).to_contain_text(report)
    saved = "".join(text_of(cell) for cell in read(folder / lesson_path(3).name).cells if cell.cell_type == "code")
    assert "Todavía no" in saved and "16000" not in saved, "a student's answer is saved, and a trial is not"


def test_the_show_takes_the_notebook_from_another_tab_with_its_unsaved_work(instructor, page):
    lab = page.context.new_page()
    resize(lab, 1280, 2500)
    lab.goto(instructor.url(f"lab/workspaces/otra/tree/{lesson_path(3).name}"))
    retype(lab, lab.locator(".jp-CodeCell", has_text="revenue = round"), "print('sin guardar')")
    present_lesson_3(page, instructor)
    expect(run_live(page)).to_contain_text("sin guardar")
    expect(lab.get_by_text("Abriste esta lección en otra pestaña")).to_be_visible()
    assert lab.locator(".jp-NotebookPanel").count() == 0
