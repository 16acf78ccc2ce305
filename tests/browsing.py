"""Start the course as its users do, and drive it. Set KIOSKO_SCREENSHOTS to a folder to keep what the browser saw."""

import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from servers import serving, wait_until
from support import ADDRESS, LAUNCHER, free_port, python

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is missing: use `python3 run.py test`")
expect, PageTimeout = playwright.expect, playwright.TimeoutError
expect.set_options(timeout=90_000)

SLIDE = "section.present > section.present"
# What on the current slide is outside the screen, or hidden inside a box that scrolls.
CUT_OFF = """() => [...document.querySelectorAll('section.present > section.present *')].filter(element => {
    const box = element.getBoundingClientRect();
    if (!box.width || !box.height || element.closest('aside, .cm-layer, .cm-announced')) return false;
    const scrolls = element.matches('.cm-scroller, .jp-OutputArea-output, .jp-RenderedMarkdown')
        && element.scrollWidth > element.clientWidth + 2;
    return scrolls || box.bottom > innerHeight + 1 || box.right > innerWidth + 1 || box.left < -1 || box.top < -1;
}).map(element => element.className || element.tagName).slice(0, 1)"""


@contextmanager
def course(folder, *command):
    """As the README says, for a user whose own Jupyter settings would drop the token."""
    home, port = folder / "home", free_port()
    (home / ".jupyter").mkdir(parents=True, exist_ok=True)
    (home / ".jupyter" / "jupyter_server_config.json").write_text('{"IdentityProvider": {"token": ""}}')
    env = {"HOME": str(home), "USERPROFILE": str(home), "KIOSKO_HOME": ""}
    arguments = [sys.executable, *LAUNCHER, *command, "--no-browser", "--port", port]
    with serving(arguments, port, folder / "log", env, cwd=folder) as process:
        address = wait_until(lambda: re.search(ADDRESS, (folder / "log").read_text("utf-8")))
        base = f"http://127.0.0.1:{port}"
        yield SimpleNamespace(
            folder=folder,
            base=base,
            process=process,
            address=address[0],
            said=address.string,
            url=lambda page: f"{base}/{page}?token={address[1]}",
            run_again=lambda *words, **more: python(*LAUNCHER, *words, env=env | more, cwd=folder),
        )


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})


def shoot(page, name):
    if folder := os.environ.get("KIOSKO_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def menu(page, title, item):
    page.locator(".lm-MenuBar-itemLabel", has_text=title).click()
    page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


def retype(page, cell, source):
    def select_its_text():
        cell.locator(".cm-line").first.click()
        page.keyboard.press("ControlOrMeta+a")
        return "jp-mod-multiSelected" not in cell.get_attribute("class")

    wait_until(select_its_text)  # Outside the editor, those keys select every cell.
    page.keyboard.insert_text(source)


def answer(page, cell, source):
    retype(page, cell, source)
    page.keyboard.press("Control+Enter")
