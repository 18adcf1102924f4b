"""The catalogue against the source: a report that is rarely raised must still have its words."""

import ast
import re
from collections import Counter
from pathlib import Path
from string import Formatter

import pytest

import npulab
from npulab.diagnostics import catalogue
from tools import report_codes

ROOT = Path(__file__).parents[3]
ENTRIES = catalogue.english()
TREES = {
    path: ast.parse(path.read_bytes())
    for folder in ("src", "kernels")
    for path in (ROOT / folder).rglob("*.py")
}
#: The calls that take a code first, with the fields that each adds itself.
MAKERS = {
    "of": set(),
    "Text": set(),
    "refuse": {"call"},
    "overflow_error": {"name", "table"},
}


def fields_of(text):
    return {re.match(r"\w+", name)[0] for _, name, _, _ in Formatter().parse(text) if name}


def name_of(call):
    return ast.unparse(call.func).rpartition(".")[2].lstrip("_")


def values(node, scope):
    """The expressions that this one may stand for, through local names and conditions."""
    if isinstance(node, ast.IfExp):
        return values(node.body, scope) + values(node.orelse, scope)
    assigned = [
        each.value
        for each in (ast.walk(scope) if isinstance(node, ast.Name) else ())
        if isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) == node.id
    ]
    return [value for each in assigned for value in values(each, scope)] or [node]


def given_fields(call, scope):
    """None where they cannot be told from the source."""
    names = set(MAKERS[name_of(call)])
    for keyword in call.keywords:
        if keyword.arg:
            names.add(keyword.arg)
            continue
        for each in values(keyword.value, scope):
            if not isinstance(each, ast.Dict) or None in each.keys:
                return None
            names |= {key.value for key in each.keys}
    return names


def uses():
    for path, tree in TREES.items():
        statements = [n.body if isinstance(n, ast.ClassDef) else [n] for n in tree.body]
        for scope in (each for body in statements for each in body):
            for call in ast.walk(scope):
                if isinstance(call, ast.Call) and call.args and name_of(call) in MAKERS:
                    for code in values(call.args[0], scope):
                        if isinstance(code, ast.Constant) and " " not in str(code.value):
                            where = f"{path.name}:{call.lineno}"
                            yield where, name_of(call), code.value, given_fields(call, scope)


def test_each_use_names_an_entry_and_fills_its_fields():
    found = list(uses())
    assert len(found) > 200
    for where, maker, code, given in found:
        assert code in ENTRIES, where
        assert ("\n" in ENTRIES[code]) == (maker != "Text"), where
        variants = [text for name, text in ENTRIES.items() if name.partition("@")[0] == code]
        assert given is None or fields_of("".join(variants)) <= given, where


def test_no_entry_is_unused():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    strings = {node.value for node in nodes if isinstance(node, ast.Constant)}
    codes = {code.partition("@")[0].removeprefix("role.") for code in ENTRIES}
    assert codes - strings == set()


def test_each_argument_of_the_a2_dialect_has_a_name():
    roles = {
        call.args[-1].value
        for path, tree in TREES.items()
        for call in ast.walk(tree)
        if "a2" in path.parts and isinstance(call, ast.Call) and len(call.args) > 1
        if name_of(call) in ("ub", "buffer", "number", "count", "choice")
        if isinstance(call.args[-1], ast.Constant)
    }
    assert "destination" in roles and {f"role.{role}" for role in roles} <= set(ENTRIES)


def test_no_code_is_defined_twice():
    text = "".join(path.read_text("utf-8") for path in catalogue.FOLDER.glob("*.pot"))
    counts = Counter(re.findall(r'^msgctxt "(.*)"', text, re.MULTILINE))
    assert counts == dict.fromkeys(ENTRIES, 1)


def test_no_report_is_made_of_text():
    errors = [name for name in npulab.__all__ if name.endswith("Error")]
    made = [
        f"{path.name}:{call.lineno}"
        for path, tree in TREES.items()
        for call in ast.walk(tree)
        if isinstance(call, ast.Call) and name_of(call) in errors
        if not ast.unparse(call.args[0]).startswith("Diagnostic(")
    ]
    assert made == []


def test_the_docs_list_every_code():
    if report_codes.PAGE.read_text(encoding="utf-8") != report_codes.page():
        pytest.fail("Run `python -m tools.report_codes`.")
