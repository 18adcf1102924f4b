"""Edited copies of kernels, in each dialect, and from files that change meanwhile."""

import importlib.util
import linecache
import shutil

import pytest
import torch

import npulab
from softmax_course import editing, show
from softmax_course.editing import edited
from softmax_kernels._runtime import files

X = torch.randn(8, 64, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def own_kernels(tmp_path, monkeypatch):
    (tmp_path / ".softmax-course.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(files.INSTALLED, tmp_path / "kernels")


def add_comments(path):
    path.write_text("# one\n# two\n# three\n" + path.read_text())


@pytest.mark.parametrize("name", ["safe", "tuned", "simt"], ids=["a2", "native", "pypto"])
def test_each_dialect_is_edited_twice_in_a_row(name):
    once = edited(name, {"def softmax(": "def first(", "return softmax": "return first"})
    twice = edited(once, {"def first(": "def second(", "return first": "return second"})
    kernel = twice(*X.shape, "float32")
    run = (kernel.with_output() if name == "simt" else kernel).profile(X)
    assert run.program.name.startswith("second")
    torch.testing.assert_close(run.output, X.softmax(-1))
    assert "+    def second(" in repr(show.diff(once, twice))


def test_a_loaded_file_keeps_its_text(own_kernels):
    path = own_kernels / "safe.py"
    before, loaded = path.read_text(), editing.load("safe")
    path.write_text("raise SystemExit\n")
    linecache.checkcache()
    flipped = edited(loaded.build, {"sub(exp_ub, x_ub, max_tile)": "sub(exp_ub, max_tile, x_ub)"})
    torch.testing.assert_close(flipped(*X.shape, "float32")(X), (-X).softmax(-1))
    assert [line[5:] for line in repr(show.source(loaded)).splitlines()] == before.splitlines()


def test_comments_added_after_an_import_change_nothing(own_kernels):
    spec = importlib.util.spec_from_file_location("mine", own_kernels / "online.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    add_comments(own_kernels / "online.py")
    linecache.checkcache()
    for build in (module.build, "online"):
        changed = edited(build, {"fill(row_max, LOWEST)": "fill(row_max, 0.0)"})
        torch.testing.assert_close(changed(*X.shape, "float32")(X), X.softmax(-1))


def test_a_report_names_the_line_as_the_file_has_it_now(own_kernels):
    add_comments(own_kernels / "safe.py")
    with pytest.raises(npulab.UninitializedError) as caught:
        edited("safe", {"T.tile.broadcast(max_tile...": "pass"})(*X.shape, "float32")(X)
    site = caught.value.sites[0]
    assert (own_kernels / "safe.py").read_text().splitlines()[site.line - 1].strip() == site.text


def test_an_inner_function_keeps_its_closure_and_an_addition_is_made_once():
    step = 10

    def count():
        total = step
        return 2 * total

    change = {"total = step": "total = step + 1"}
    assert edited(count, change)() == edited(edited(count, change), change)() == 22


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="occurs 0 times"):
        edited("safe", {"no such words": "T.copy"})
    with pytest.raises(ValueError, match="occurs 2 times"):
        edited("safe", {"T.copy(...": "pass"})
    with pytest.raises(ValueError, match="no file kernels/sfe"):
        edited("sfe", {})
    with pytest.raises(TypeError, match="without calling it"):
        edited(editing.load("safe").build(2, 8, "float32"), {})


def test_an_added_indent_is_a_change():
    slipped = edited("simt_row", {"pl.simt.syncthreads()  # 1": "    pl.simt.syncthreads()  # 1"})
    with pytest.raises(npulab.KernelSourceError, match="barrier"):
        slipped()(torch.zeros(1, 256), torch.zeros(1, 256))
