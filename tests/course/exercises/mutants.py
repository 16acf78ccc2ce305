"""Spoil a solution in every small way: one literal, one operator, one bound, one argument or one line at a time."""

import ast
import re
from copy import deepcopy
from datetime import date, timedelta

# In a filter, in SQL or in a transform's name.
_IN_TEXT = {
    r">=": ">",
    r"<(?!=)": "<=",
    r">(?!=)": ">=",
    r"==": "!=",
    r"(?i)\band\b": "or",
    r"(?i)\bor\b": "and",
    r"\bnot ": "",
    r"\d{4}-\d\d-\d\d": lambda found: str(date.fromisoformat(found[0]) + timedelta(1)),
    r"\b([SPC]\d*)(\d)\b": lambda found: f"{found[1]}{int(found[2]) % 3 + 1}",
    r"(?<=[\[ ])\d+\b(?![-:])": lambda found: str(int(found[0]) + 1),
    r"-05:00": "-04:00",
    r"^(month|day|error|full|delete|order_ts|customer_id|store_id|record_count|revenue)$": lambda found: _OTHER[
        found[0]
    ],
}
_OTHER = {"month": "year", "day": "month", "error": "cero filas", "full": "counts", "delete": "append"}
_OTHER |= {"order_ts": "customer_id", "customer_id": "order_ts", "store_id": "product_id"}
_OTHER |= {"record_count": "file_count", "revenue": "unit_price"}
_OPERATORS = {ast.GtE: ast.Gt, ast.Lt: ast.LtE, ast.Eq: ast.NotEq, ast.BitAnd: ast.BitOr, ast.Add: ast.Sub}
_OPERATORS |= {ast.Sub: ast.Add, ast.Div: ast.Mult, ast.FloorDiv: ast.Mod, ast.Mult: ast.Div}


def mutants(solution, given):
    """Return each mutant's code, by a description of its change. The lines that the exercise gives are left alone."""
    tree = ast.parse(solution)
    untouched = {line.strip() for line in given.splitlines()}
    lines = solution.splitlines()
    found = {}
    for position, node in enumerate(ast.walk(tree)):
        if not hasattr(node, "lineno") or lines[node.lineno - 1].strip() in untouched:
            continue
        for description, changed in _changes(node):
            copy = deepcopy(tree)
            target = list(ast.walk(copy))[position]
            target.__class__, target.__dict__ = type(changed), vars(deepcopy(changed))
            name = next(each for n in range(99) if (each := description + "'" * n) not in found)
            found[name] = ast.unparse(ast.fix_missing_locations(copy))
    return found


def assigned(solution):
    """Return the variables that a solution sets, which a mutant must not inherit from the one before."""
    names = (node for node in ast.walk(ast.parse(solution)) if isinstance(node, ast.Name))
    return sorted({node.id for node in names if isinstance(node.ctx, ast.Store)})


def _changes(node):
    if isinstance(node, ast.Assign | ast.Expr | ast.Return | ast.Raise | ast.With):
        yield f"without {ast.unparse(node).splitlines()[0][:50]}", ast.Pass()
    if isinstance(node, ast.Constant) and type(node.value) is int:
        other = node.value + 1 if node.value < 1000 else node.value * 3
        yield f"{node.value} → {other}", ast.Constant(other)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from ((description, ast.Constant(text)) for description, text in _texts(node.value))
    if isinstance(node, ast.Compare) and (other := _OPERATORS.get(type(node.ops[0]))):
        yield f"{other.__name__} in {ast.unparse(node)[:40]}", ast.Compare(node.left, [other()], node.comparators)
    if isinstance(node, ast.BinOp) and (other := _OPERATORS.get(type(node.op))):
        yield f"{other.__name__} in {ast.unparse(node)[:40]}", ast.BinOp(node.left, other(), node.right)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd):
        yield from ((f"only {ast.unparse(side)}", side) for side in (node.left, node.right))
    if isinstance(node, ast.JoinedStr):
        text = ast.unparse(node)
        for description, shorter in _with_a_condition_less(text[2:-1]):
            yield description, ast.parse(text[:2] + shorter + text[-1], mode="eval").body
    if isinstance(node, ast.Call):
        for keyword in node.keywords:
            others = [each for each in node.keywords if each is not keyword]
            yield f"without {keyword.arg}=", ast.Call(node.func, node.args, others)
    if isinstance(node, ast.List) and len(node.elts) > 1:
        for item in node.elts:
            yield f"without {ast.unparse(item)}", ast.List([each for each in node.elts if each is not item], node.ctx)


def _texts(text):
    for pattern, other in _IN_TEXT.items():
        for found in re.finditer(pattern, text):
            new = other(found) if callable(other) else other
            yield f"{found[0]} → {new}", text[: found.start()] + new + text[found.end() :]
    if text.count("'") % 2 == 0:  # Otherwise it is a piece of an f-string.
        yield from _with_a_condition_less(text)


def _with_a_condition_less(text):
    for found in re.finditer(r"(?i)(\w+ [<>=]+ [^()]+?|\{\w+\}) (and|or) (?=\w|\(|\{)", text):
        yield f"without {found[1]}", text.replace(found[0], "", 1)
    for found in re.finditer(r"(?i) (and|or) (\w+ (?:[<>=]+|is) (?:(?! and | or )[^()])+|\{\w+\})(?=\)|$)", text):
        yield f"without {found[2]}", text.replace(found[0], "", 1)
