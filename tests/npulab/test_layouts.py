"""Any valid layout of a kernel's text gives the same kernel, in every dialect."""

import ast
import inspect
import re
import sys
from pathlib import Path

import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell

import npulab
from npulab import source
from softmax_course.exporting import layout
from tests.layouts import scrambled

KERNELS = Path(__file__).parents[2] / "kernels"
QUICK = ("safe", "online", "simt", "simd_rows", "tuned")
OTHERS = ("naive", "fp32", "scalar", "brcb", "staged", "pipelined")
X = torch.randn(16, 128, generator=torch.Generator().manual_seed(0))


def loaded(text, name):
    return source.load(text, Path(f"{name}.py"), "relaid")


def outcome(build):
    """The result's bits, the UB map and the instructions, without their line numbers."""
    only_float32 = list(inspect.signature(build).parameters) == ["n_rows", "n_cols"]
    built = build(*X.shape) if only_float32 else build(*X.shape, "float32")
    run = (built.with_output() if hasattr(built, "with_output") else built).profile(X)
    listing = [line.split()[1:] for line in run.listing.splitlines()]
    return run.output.view(torch.int32).tolist(), run.ub_bytes, listing


@pytest.mark.parametrize(
    ("name", "seeds"),
    [
        *((name, range(3)) for name in QUICK),
        *(pytest.param(name, range(3, 9), marks=pytest.mark.slow) for name in QUICK + OTHERS),
    ],
)
def test_the_courses_kernels_in_any_layout(name, seeds, monkeypatch):
    text, macros = (source.read(KERNELS / f"{each}.py") for each in (name, "macros"))
    expected = outcome(loaded(text, name).build)
    for seed in seeds:
        relaid = loaded(scrambled(macros, seed), "macros")
        monkeypatch.setitem(sys.modules, "softmax_kernels.macros", relaid)
        assert outcome(loaded(scrambled(text, seed), name).build) == expected, seed


@pytest.mark.parametrize("name", ["online", "simt", "tuned"])
def test_a_kernel_in_a_notebook_cell(name, monkeypatch, tmp_path):
    text = source.read(KERNELS / f"{name}.py")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it
    shell = InteractiveShell()
    shell.run_cell("%time pass\n" + scrambled(text, 0).replace("\f", "")).raise_error()
    assert outcome(shell.user_ns["build"]) == outcome(loaded(text, name).build)


KERNEL = """\
import npulab.a2 as tilelang
import npulab.a2.language as T

def build():
    @T.prim_func
    def main(x: T.Tensor((64,), "float32"), y: T.Tensor((64,), "float32")):
        with T.Kernel(1, threads=1, is_npu=True):
            a = T.alloc_ub((64,), "float32")
            T.copy(x, a)
{}
            T.copy(a, y)

    return tilelang.compile(main, out_idx=1, pass_configs={{"tl.ascend_auto_sync": True}})
"""
INSIDE = " " * 12


@pytest.mark.parametrize(
    ("lines", "factor"),
    [
        ("#           T.tile.mul(a, a, 100.0)", 1),
        (f"{INSIDE}T.tile.mul(a, a,\n\t\t\t-1.5)", -1.5),
        (f'{INSIDE}T.tile.mul(a, a, len("""\n    abc"""))', 8),
    ],
)
def test_no_character_is_cut_off(lines, factor):
    text = KERNEL.format(lines)
    for each in (text, layout.safe(text)):
        assert loaded(each, "mine").build()(torch.ones(64))[0] == factor


def test_a_report_keeps_its_line():
    text = scrambled(KERNEL.format(f"{INSIDE}T.barrier_all"), 1).replace("barrier_all", "barier_al")
    with pytest.raises(npulab.KernelError) as caught:
        loaded(text, "mine").build()
    (statement,) = (
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Expr) and "barier_al" in ast.unparse(node)
    )
    assert statement.lineno <= caught.value.sites[0].line <= statement.end_lineno


@pytest.mark.parametrize(
    "form", ["{slice}; {whole}", "{whole}; {slice}", "(\n{slice})", "T \\\n{rest}"]
)
def test_the_forks_misread_slice_is_found_in_any_layout(form):
    calls = {"slice": "T.tile.add(a, a, a[0:64])", "whole": "T.tile.add(a, a, a)"}
    text = KERNEL.format(INSIDE + form.format(**calls, rest=calls["slice"][1:]))
    with pytest.raises(npulab.OperandError) as caught:
        loaded(text, "mine").build()(torch.ones(64))
    assert caught.value.code == "slice-taken-for-element"


@pytest.mark.parametrize("path", sorted(KERNELS.glob("[a-z]*.py")), ids=lambda path: path.stem)
def test_the_exported_layout_survives_the_vendors_way_of_reading(path):
    original = source.read(path)
    assert layout.safe(original) == original
    for seed in range(5):
        text = scrambled(original, seed)
        safe = layout.safe(text)
        assert source.fingerprint(safe) == source.fingerprint(original)
        assert safe.count("raise SystemExit") == text.count("raise SystemExit")
        lines = safe.split("\n")
        for node in ast.walk(ast.parse(safe)):
            if isinstance(node, ast.FunctionDef):
                first = [*node.decorator_list, node][0].lineno
                own = filter(None, lines[first - 1 : node.end_lineno])
                assert all(re.match(f" {{{node.col_offset}}}", line) for line in own), seed
