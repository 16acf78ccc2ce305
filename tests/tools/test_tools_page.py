"""The examples of docs/tools.md run, and print what the page shows."""

import math
import re
import tempfile

import pytest

from kiosko.display import progress_bar
from kiosko.tools.iceberg.local_catalogs import scratch_catalog
from support import ROOT

PAGE = (ROOT / "docs" / "tools.md").read_text("utf-8")
_BODY = r"((?:(?!```).*\n)*)```\n"
# A python block, and the text block right after it. One that has none must print nothing.
EXAMPLE = re.compile(rf"^```python\n{_BODY}(?:\n```text\n{_BODY})?", re.M)


def test_each_example_prints_what_the_page_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("KIOSKO_LANG", "en")
    monkeypatch.setattr(progress_bar, "AFTER_SECONDS", math.inf)  # On a slow machine it would join the output.
    names = {}
    try:
        for code, shown in EXAMPLE.findall(PAGE):
            exec(code, names)
            assert capsys.readouterr().out == shown, code
    finally:
        if "catalog" in names:
            names["catalog"].close()


def test_the_readmes_passage_prints_what_it_shows(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("KIOSKO_LANG", "en")
    monkeypatch.setattr(progress_bar, "AFTER_SECONDS", math.inf)
    ((code, shown),) = EXAMPLE.findall((ROOT / "README.md").read_text("utf-8"))
    with scratch_catalog() as catalog:
        exec(code, {"catalog": catalog})
    assert capsys.readouterr().out.split() == shown.split()


def test_no_block_is_left_unchecked():
    assert "```" not in EXAMPLE.sub("", PAGE)


@pytest.mark.parametrize("tool", ["explain", "diagnose", "suggest_layouts", "compare_layouts", "migrate", "read_data"])
def test_each_tool_has_a_call_and_its_output(tool):
    (section,) = [each for each in PAGE.split("\n## ") if each.startswith(f"`{tool}`\n")]
    assert any(f"{tool}(" in code and shown for code, shown in EXAMPLE.findall(section))
