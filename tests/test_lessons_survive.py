"""The lessons in the hands of a reader who runs cells again, and edits kernels and cells."""

import ast
import random
import re
import subprocess
import symtable
import sys
from collections import Counter
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from softmax_course import cli

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
LESSONS = sorted(NOTEBOOKS.glob("*.ipynb"))
QUICK = "00_ai_core"
SWAPPED = ("T.tile.sub(exp_ub, x_ub, max_tile)", "T.tile.sub(exp_ub, max_tile, x_ub)")


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def run_all(cells, folder):
    """Run the cells in one kernel, and raise where Run All would stop."""
    notebook = new_notebook(cells=[new_code_cell(cell.source) for cell in cells])
    resources = {"metadata": {"path": folder}}
    return NotebookClient(notebook, coalesce_streams=True, resources=resources).execute().cells


def shown(cell):
    return [output.get("text") or output.get("data") or output.evalue for output in cell.outputs]


def plain(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def notes(*cells):
    bundles = [output.get("data", {}) for cell in cells for output in cell.outputs]
    return [each["text/plain"] for each in bundles if "lesson-note" in each.get("text/html", "")]


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=[] if path.stem == QUICK else pytest.mark.slow)
        for path in LESSONS
    ],
)
def test_cells_give_the_same_again_in_any_order(path):
    cells = code_cells(path)
    order = random.Random(path.stem).sample(range(len(cells)), len(cells))
    ran = run_all(cells + [cells[index] for index in order], path.parent)
    assert notes(*ran) == []
    for index, again in zip(order, ran[len(cells) :], strict=True):
        if "NBVAL_IGNORE_OUTPUT" not in again.source and "Measured on" not in again.source:
            assert shown(again) == shown(ran[index]), again.source


def names_in(source):
    """The globals that a cell sets, and those that it takes from others or leaves to a function."""
    top = symtable.symtable(source, "cell", "exec")
    own = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    functions = {node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    needed = globals_read(top) - own
    for child in top.get_children():
        needed |= globals_read(child) if child.get_name() in functions else set()
    return own, needed


def globals_read(table):
    names = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return names.union(*map(globals_read, table.get_children()))


def clashes(sources):
    python = (re.sub(r"(?m)^%.*", "", each) for each in sources if not each.startswith("%%"))
    cells = [names_in(source) for source in python]
    times_set = Counter(name for own, _ in cells for name in own)
    return {name for _, needed in cells for name in needed if times_set[name] > 1}


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_name_that_cells_share_is_set_once(path):
    """One order of cells can miss a clash. This finds it for every order."""
    assert clashes(cell.source for cell in code_cells(path)) == set()


def test_a_clash_is_found():
    assert clashes(["x = 1", "x = 2; print(x)"]) == set()
    assert clashes(["x = 1", "x = 2", "print(x)"]) == {"x"}
    assert clashes(["x = 1\ndef f(): return x", "for x in []: pass"]) == {"x"}


@pytest.fixture
def course(tmp_path):
    assert cli.main(["start", str(tmp_path)]) == 0
    return tmp_path


def edit(course, kernel, old, new):
    path = course / "kernels" / f"{kernel}.py"
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


BREAKS = {
    "naive": ("01_naive", "T.tile.exp(exp_ub, x_ub)", "T.tile.abs(exp_ub, x_ub)"),
    "safe": ("02_safe", *SWAPPED),
    "fp32": ("03_fp32", "T.tile.div(", "T.tile.mul("),
    "brcb": ("04_brcb", "T.reduce_sum(", "T.reduce_max("),
    "online": ("05_online", "T.tile.mul(row_sum, row_sum, rescale)", "pass"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kernel", BREAKS)
def test_a_broken_kernel_fails_nbval_and_gives_a_reader_notes(course, kernel):
    name, old, new = BREAKS[kernel]
    edit(course, kernel, old, new)
    lesson = course / "notebooks" / f"{name}.ipynb"
    command = [sys.executable, "-m", "pytest", "--nbval", lesson]
    done = subprocess.run(command, cwd=course, capture_output=True, text=True)
    # The changed source fails the cells that show it. This is a cell that judges the numbers.
    assert done.returncode == 1 and "raise AssertionError(difference)" in plain(done.stdout)
    told = notes(*run_all(code_cells(lesson), lesson.parent))
    assert any("expected" in note.lower() and "softmax-course start" in note for note in told)


@pytest.mark.slow
def test_a_leaner_kernel_shows_its_budget_and_its_map(course):
    edit(course, "safe", "T.tile.div(y_ub,", "T.tile.div(exp_ub,")
    edit(course, "safe", "T.copy(y_ub,", "T.copy(exp_ub,")
    ran = run_all(code_cells(course / "notebooks/02_safe.ipynb"), course / "notebooks")
    assert "expected 24,640, got 20,544" in "".join(notes(*ran))
    maps = [cell for cell in ran if "ub_map" in cell.source]
    assert maps and all("image/png" in cell.outputs[0].data for cell in maps)


@pytest.mark.slow
@pytest.mark.parametrize("line", ["pass", "T.tile.sub(", "no_such_name"])
def test_run_all_goes_on_past_a_kernel_that_fails(course, line):
    edit(course, "safe", SWAPPED[0], line)
    ran = run_all(code_cells(course / "notebooks/02_safe.ipynb"), course / "notebooks")
    errors = {output.get("ename") for cell in ran for output in cell.outputs}
    assert "NameError" not in errors and "Skipped" in "".join(notes(*ran))


@pytest.mark.slow
def test_lesson_08_goes_on_when_its_cells_are_mended():
    cells = code_cells(NOTEBOOKS / "08_debugging.ipynb")
    flag = 'T.set_flag("v", "mte3", 0)'
    mends = {
        "def first(": (":], x_ub)", ":], x_ub, pad_value=-1e30)"),
        "def fourth(": (flag, f"{flag}\n{' ' * 16}{flag.replace('set', 'wait')}"),
    }
    for mark, change in mends.items():
        (cell,) = (each for each in cells if mark in each.source)
        cell.source = cell.source.replace(*change)
    told = notes(*run_all(cells, NOTEBOOKS))
    assert told and not any("stopped" in note for note in told)
