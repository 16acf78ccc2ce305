"""Lesson 05 is presented in Firefox: every slide fits, a cell runs live, and one key undoes an edit."""

import shutil

import pytest

from browsing import CUT_OFF, SLIDE, course
from servers import wait_until
from support import lesson_path, read

pytestmark = pytest.mark.thorough


@pytest.fixture
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("firefox") and shutil.which("geckodriver")):
        pytest.skip("no firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    # No name resolves, so Firefox reaches nothing but the course's server.
    options.set_preference("network.dns.disabled", True)
    # Given the driver's path, Selenium downloads nothing.
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
        driver.set_window_size(1280, 806)
        yield driver


def test_lesson_5(firefox, tmp_path):
    from selenium.webdriver import ActionChains, Keys

    def text(selector):
        return firefox.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def press(keys):
        ActionChains(firefox).send_keys(keys).perform()

    def control(key):
        ActionChains(firefox).key_down(Keys.CONTROL).send_keys(key).key_up(Keys.CONTROL).perform()

    kinds = [cell.metadata.slideshow.slide_type for cell in read(lesson_path(5)).cells]
    with course(tmp_path, "present", "5") as server:
        firefox.get(server.address)
        wait_until(lambda: "Lista" in text("#kiosko-status"), seconds=180)
        for _ in range(kinds.count("slide") + kinds.count("fragment") - 1):
            press(Keys.SPACE)
            wait_until(lambda: firefox.execute_script(f"return ({CUT_OFF})()") == [], seconds=10)
        assert "Ya puedes" in text(SLIDE)

        press("6" + Keys.ENTER)
        wait_until(lambda: "399306 filas" in text(SLIDE))
        firefox.find_element("css selector", f"{SLIDE} .jp-CodeCell .cm-line").click()
        control("a")
        press("s01.num_rows + 1")
        control(Keys.ENTER)
        wait_until(lambda: "399307" in text(SLIDE))
        control("z")
        wait_until(lambda: "399306 filas" in text(SLIDE))
