"""Every slide of every lesson fits an old 4:3 projector and a modern one."""

from contextlib import suppress

import pytest

from browsing import CUT_OFF, SLIDE, PageTimeout, course, expect, resize, shoot
from kiosko.lessons.syllabus import COURSE, lessons
from support import ENGLISH, read


@pytest.fixture(scope="module")
def instructor(tmp_path_factory):
    with course(tmp_path_factory.mktemp("instructor"), "lab", "--with-outputs") as server:
        assert server.run_again("copy", "mi-curso/en", "--with-outputs", "--lang", "en").returncode == 0
        yield server


@pytest.mark.parametrize("path", [*lessons(), *lessons(ENGLISH)], ids=lambda path: path.stem)
def test_no_slide_overflows(instructor, page, path):
    # A lesson is tried on one screen in Spanish, and on the other in English.
    english = path.parent == ENGLISH
    screen = [(1024, 768), (1920, 1080)][(int(path.name[:2]) + english) % 2]
    page.goto(instructor.url(f"rise/{path.relative_to(COURSE).as_posix()}"))
    expect(page.locator(".reveal.ready section.present h1")).to_have_css("font-size", "46px")
    resize(page, *screen)
    kinds = [cell.metadata.slideshow.slide_type for cell in read(path).cells]
    steps = [kind for kind in kinds if kind in ("slide", "fragment")]
    slide, cut = page.locator(SLIDE), []
    for number, following in enumerate([*steps[1:], "end"]):
        if following != "fragment":
            page.wait_for_timeout(100)  # Editors measure themselves once they are shown.
            page.wait_for_function("[...document.querySelectorAll('.present .present img')].every(i => i.naturalWidth)")
            with suppress(PageTimeout):  # A busy machine takes a while to lay the slide out.
                page.wait_for_function(f"({CUT_OFF})().length === 0", timeout=5000)
            shoot(page, f"slide-{path.stem}-{number:02}")
            cut += [(slide.inner_text()[:50], what) for what in page.evaluate(CUT_OFF)]
        page.keyboard.press("Space")
    assert cut == []
    expect(slide).to_contain_text("You can now" if english else "Ya puedes")
    slide.evaluate("slide => slide.querySelector('ul, ol').style.height = '1200px'")
    assert page.evaluate(CUT_OFF), "the measure itself must be able to fail"
    for session in page.request.get(instructor.url("api/sessions")).json():
        page.request.delete(instructor.url(f"api/sessions/{session['id']}"))
