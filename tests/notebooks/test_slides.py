"""Every slide of every lesson fits an old 4:3 projector or a modern one, and can be read from the back of the room."""

from contextlib import suppress

import nbformat
import pytest

from browsing import CUT_OFF, SLIDE, PageTimeout, course, expect, resize, shoot
from kiosko.course.syllabus import COURSE, lessons
from support import ENGLISH, read

SCREENS = [(1024, 768), (1366, 768)]
# A slide show takes longer to load than a lesson takes to page through, so two lessons share each one. With more,
# turning a page becomes slower than the load that it saves.
SHOWS = 8
IMAGES_LOADED = "[...document.querySelectorAll('.present .present img')].every(image => image.naturalWidth)"
# The texts of the current slide that are drawn under 20 px on a screen 1366 px wide, or in proportion on another.
# A diagram's labels cannot be reached inside its <img>, so a copy of it is laid out at the same size.
TOO_SMALL = """async () => {
    const slide = document.querySelector('section.present > section.present'), found = [];
    const measure = (root, scale) => {
        const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
        while (texts.nextNode()) {
            const text = texts.currentNode.data.trim(), element = texts.currentNode.parentElement;
            if (!text || element.closest('aside, .cm-announced') || !element.getBoundingClientRect().width) continue;
            const pixels = parseFloat(getComputedStyle(element).fontSize) * scale(element) * 1366 / innerWidth;
            if (pixels < 20) found.push(`${pixels.toFixed(1)} px: ${text}`);
        }
    };
    measure(slide, element => {
        while (!element.offsetWidth) element = element.parentElement;
        const drawn = element.getBoundingClientRect().width, scaled = Math.abs(drawn - element.offsetWidth) > 1;
        return element.currentCSSZoom !== 1 ? element.currentCSSZoom : scaled ? drawn / element.offsetWidth : 1;
    });
    for (const image of slide.querySelectorAll('img:not(aside img, .cm-widgetBuffer)')) {
        const holder = document.body.appendChild(document.createElement('div'));
        const copy = holder.attachShadow({mode: 'open'}), {width, height} = image.getBoundingClientRect();
        copy.innerHTML = await (await fetch(image.src)).text();
        copy.querySelector('svg').style.cssText += `;position: fixed; width: ${width}px; height: ${height}px`;
        measure(copy.querySelector('svg'), label => Math.hypot(label.getScreenCTM().a, label.getScreenCTM().b));
        holder.remove();
    }
    return found.slice(0, 3);
}"""


@pytest.fixture(scope="module")
def instructor(tmp_path_factory):
    with course(tmp_path_factory.mktemp("instructor"), "lab", "--with-outputs") as server:
        assert server.run_again("copy", "mi-curso/en", "--with-outputs", "--lang", "en").returncode == 0
        yield server


def joined(paths):
    """Return one notebook with the cells of all these, which must have the same slide settings."""
    show, *others = map(read, paths)
    for notebook in others:
        assert notebook.metadata.rise == show.metadata.rise
        show.cells += notebook.cells
    for number, cell in enumerate(show.cells):
        cell.id = str(number)
    return show


def page_through(page, path, last_words):
    """Go from a lesson's first slide to past its last, and return what was cut off or too small on each."""
    kinds = [cell.metadata.slideshow.slide_type for cell in read(path).cells]
    steps = [kind for kind in kinds if kind in ("slide", "fragment")]
    slide = page.locator(SLIDE)
    faults = []
    expect(slide.locator("h1")).to_contain_text(f"{path.name[:2]} ·")
    for number, following in enumerate([*steps[1:], "end"]):
        if following != "fragment":
            page.wait_for_timeout(100)  # Editors measure themselves once they are shown.
            page.wait_for_function(IMAGES_LOADED)
            with suppress(PageTimeout):  # A busy machine takes a while to lay the slide out.
                page.wait_for_function(f"({CUT_OFF})().length === 0", timeout=5000)
            shoot(page, f"slide-{path.stem}-{number:02}")
            for fault in page.evaluate(CUT_OFF) + page.evaluate(TOO_SMALL):
                faults.append((path.stem, slide.inner_text()[:50], fault))
        if following == "end":
            expect(slide).to_contain_text(last_words)
        page.keyboard.press("Space")
    return faults


def try_the_measures(page):
    """Spoil the current slide in each way that the measures have to notice."""
    spoiled = page.locator(SLIDE).locator("ul, ol").first
    for style in ["font-size: 0.7em", "transform: scale(0.7)", "zoom: 0.7"]:
        spoiled.evaluate("(list, style) => list.style.cssText = style", style)
        assert page.evaluate(TOO_SMALL), style
    spoiled.evaluate("list => list.style.cssText = 'height: 1200px'")
    assert page.evaluate(CUT_OFF)
    assert page.evaluate(TOO_SMALL) == []
    spoiled.evaluate("""list => list.innerHTML = '<img src="/files/img/cartero.svg" style="width: 50vw">'""")
    page.wait_for_function(IMAGES_LOADED)
    assert page.evaluate(TOO_SMALL), "a diagram at half its width"


@pytest.mark.parametrize("first", range(SHOWS))
@pytest.mark.parametrize("edition", [COURSE, ENGLISH], ids=["es", "en"])
def test_every_slide_fits_and_has_no_small_text(instructor, page, edition, first):
    english, paths = edition == ENGLISH, lessons(edition)[first::SHOWS]
    show = edition.relative_to(COURSE) / f"show_{first}.ipynb"
    nbformat.write(joined(paths), instructor.folder / "mi-curso" / show)
    page.goto(instructor.url(f"rise/{show.as_posix()}"))
    expect(page.locator(".reveal.ready section.present h1")).to_have_css("font-size", "46px")
    # A lesson is tried on one screen in Spanish, and on the other in English.
    resize(page, *SCREENS[(first + english) % 2])
    last_words = "You can now" if english else "Ya puedes"
    assert [fault for path in paths for fault in page_through(page, path, last_words)] == []
    try_the_measures(page)
    for session in page.request.get(instructor.url("api/sessions")).json():
        page.request.delete(instructor.url(f"api/sessions/{session['id']}"))
