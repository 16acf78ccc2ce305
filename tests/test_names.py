"""Each module name and each class name in the package has one meaning."""

import ast
from collections import Counter

import pytest

from support import ROOT

MODULES = [path for path in ROOT.glob("fixtures/kiosko/**/*.py") if path.stem != "__init__"]
CLASSES = [
    node.name for path in MODULES for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.ClassDef)
]


@pytest.mark.parametrize("names", [[path.stem for path in MODULES], CLASSES], ids=["modules", "classes"])
def test_no_name_is_used_twice(names):
    assert len(names) > 50
    assert [name for name, uses in Counter(names).items() if uses > 1] == []
