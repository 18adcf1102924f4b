"""Python that does not mean what it says in a TileLang kernel, and its honest lookalikes."""

import textwrap
from pathlib import Path

import pytest
import torch

import npulab
from npulab import source

A2 = """\
import math
import npulab.a2 as tilelang
import npulab.a2.language as T

def plain(tile):
    T.tile.mul(tile, tile, 2.0)

def returns(tile):
    return T.tile.mul(tile, tile, 2.0)

@T.macro
def macro(tile, at=0):
    at += 1
    T.tile.mul(tile, tile, 2.0)
    return tile[at]

@T.macro
def stride(tile, at):
    for j in T.serial(2):
        tile[at] = 0
        at += 8

@tilelang.jit(out_idx=[-1], pass_configs=dict([("tl.ascend_auto_sync", True)]))
def build(blocks=1):
    @T.prim_func
    def main(x: T.Tensor((2, 128), "float32"), y: T.Tensor((2, 128), "float32")):
        with T.Kernel(blocks, is_npu=True) as (cid, vid):
            a = T.alloc_ub((128,), "float32")
            b = T.alloc_ub((128,), "float32")
            T.copy(x[vid, :], a)
WORK
            T.copy(a, y[vid, :])

    return main
"""
NATIVE = """\
import npulab.native as tilelang
import npulab.native.language as T
from tilelang.ascend.language import simd

def plain(tile):
    simd.vsts(tile[0], simd.vexp(simd.vld(tile[0])))

def twice(register):
    return simd.vadd(register, register)

@tilelang.jit(out_idx=[-1])
def build(blocks=2):
    @T.prim_func
    def main(x: T.Tensor((2, 128), "float32"), y: T.Tensor((2, 128), "float32")):
        with T.Kernel(blocks) as core:
            a = T.alloc_shared((128,), "float32")
            b = T.alloc_shared((128,), "float32")
            T.copy(x[core, :], a)
WORK
            T.copy(a, y[core, :])

    return main
"""
X = torch.arange(256.0).reshape(2, 128)
HERE = "  # here"


def run(template, work, *args):
    text = template.replace("WORK", textwrap.indent(work, " " * 12))
    return source.load(text, Path("mine.py"), "mine").build(*args)(X)


def refusal(template, work, *args):
    with pytest.raises(npulab.KernelError) as caught:
        run(template, work, *args)
    return caught.value


def check(template, work, code, cure):
    error = refusal(template, work)
    (marked,) = [line.strip() for line in work.split("\n") if HERE in line] or [work]
    assert (error.code, error.sites[0].text) == (code, marked)
    assert cure in error.next_step


NOT_CARRIED = [
    "at = 0\nfor t in T.serial(4):\n    a[at] = 0\n    at += 8  # here",
    "s = 0.0\nfor t in range(4):\n    s = s + a[t]  # here\na[0] = s",
    "s = a[0]\nfor t in T.serial(4):\n    a[t] = s\n    s = a[t + 9]  # here",
    "s = 1.0\nif a[0] > 0:\n    s = 2.0  # here\na[0] = s",
    "if a[0] > 0:\n    s = 1.0\nelse:\n    s = 2.0  # here\na[0] = s",
    "s = 1.0\nfor t in T.serial(4):\n    s = a[t]  # here\na[0] = s",
    "i, j = 0, 1\nfor t in T.serial(3):\n    a[i] = 0\n    i, j = j, i  # here",
]
IN_BOTH = [
    *((work, "name-not-carried", "T.alloc_var") for work in NOT_CARRIED),
    ("a = b", "buffer-name-assigned", "T.copy(source, a)"),
    ("b = 0.0", "buffer-name-assigned", "fill(b, value)"),
    (
        "for t in T.serial(3):\n    T.copy(a, b)\n    a, b = b, a  # here",
        "buffer-name-assigned",
        "T.copy",
    ),
    ("a = T.copy(x[0, :], a)", "call-result-assigned", "on a line of its own"),
    ("[T.copy(x[i, :], a) for i in range(2)]", "operation-dropped", "`for` loop"),
    ("a[0] == 0", "value-unused", "a single ="),
    ("T.exp(a[0])", "value-unused", "assign the value"),
    ("T.copy", "function-not-called", "parentheses"),
    ("y[0, :] = a", "buffer-assigned-to-slice", "T.copy(source, y[...])"),
    ("a[:] = 0", "number-assigned-to-slice", "fill"),
    ("b = T.exp(a)", "scalar-function-of-buffer", "T.Parallel"),
    ("i = 0\nwhile i < 2:  # here\n    i += 1", "cannot-parse", "T.alloc_var"),
    ("b[0] = a.max()", "cannot-parse", "T.reduce_max"),
    ("for v in a: pass", "cannot-parse", "T.serial"),
]


@pytest.mark.parametrize("template", [A2, NATIVE], ids=["a2", "native"])
@pytest.mark.parametrize(("work", "code", "cure"), IN_BOTH)
def test_a_mistake_in_either_dialect(template, work, code, cure):
    check(template, work, code, cure)


@pytest.mark.parametrize(
    ("work", "code", "cure"),
    [
        ("plain(a)", "operation-dropped", "@T.macro"),
        ("a = T.tile.add(a, a, 1.0)", "call-result-assigned", "on a line of its own"),
        ("T.tile.exp(a, b)  # here\nT.copy(b, a)", "destination-last", "T.tile.exp(b, a"),
        ("T.tile.add(a, a, b)  # here\nT.copy(b, a)", "destination-last", "T.tile.add(b, a"),
        ("T.tile.mul(a, 2.0, b)", "number-before-tile", "destination first"),
        ('n = T.dyn("n")', "dynamic-is-symbolic", "T.symbolic"),
        ("a[0] = math.exp(a[0])", "cannot-parse", "T.exp"),
        ("for i in T.serial(2): a[i] = [4.0, 0.5][i]", "cannot-parse", "the list itself"),
    ],
)
def test_a_mistake_in_the_a2_dialect(work, code, cure):
    check(A2, work, code, cure)


@pytest.mark.parametrize(
    ("work", "code", "cure"),
    [
        ("simd.vsts(simd.vld(a[0]), a[0])  # here", "address-is-a-register", "address first"),
        ("plain(a)  # here", "operation-dropped", "@T.macro"),
        ("v = simd.vld(a[0])\nsimd.vexp(v)  # here\nsimd.vsts(a[0], v)", "value-unused", "assign"),
        (
            "v = simd.vld(a[0])\nfor i in T.serial(2):\n    v = twice(v)  # here",
            "name-not-carried",
            "simd.alloc_var",
        ),
    ],
)
def test_a_mistake_in_a_vector_function(work, code, cure):
    check(NATIVE, "with T.SimdVF():\n" + textwrap.indent(work, "    "), code, cure)


def test_a_mistake_in_a_macro_is_reported_there():
    (site,) = refusal(A2, "stride(a, 0)").sites
    assert (site.function, site.text) == ("stride", "at += 8")


def test_a_native_kernel_that_is_traced_outside_jit_is_refused_by_compile():
    template = NATIVE.replace("@tilelang.jit(out_idx=[-1])\n", "")
    check(template.replace("return main", "return tilelang.compile(main, 1)"), *IN_BOTH[0])


@pytest.mark.parametrize("use", ["cid * 2", "x[cid, 0]", "T.min(cid, 1)"])
def test_cid_without_vid(use):
    error = refusal(A2.replace("(cid, vid)", "cid"), f"row = {use}")
    assert (error.code, error.sites[0].text[:13]) == ("vid-missing", "with T.Kernel")


@pytest.mark.parametrize("template", [A2, NATIVE], ids=["a2", "native"])
def test_branches_nested_past_pythons_limit(template):
    chain = "".join(f"elif a[0] == {n}:\n    a[1] = {n}\n" for n in range(12))[2:]
    error = refusal(template, chain)
    assert (error.code, error.sites[0].function) == ("nested-too-deeply", "main")
    assert error.sites[0].text.startswith("elif")


@pytest.mark.parametrize("template", [A2, NATIVE], ids=["a2", "native"])
@pytest.mark.parametrize(("blocks", "code"), [(65_536, "block-count"), (0, "no-blocks")])
def test_a_launch_has_1_to_65535_blocks(template, blocks, code):
    error = refusal(template, "pass", blocks)
    assert (error.code, error.sites[0].text[:13]) == (code, "with T.Kernel")


@pytest.mark.parametrize(
    "work",
    [
        "returns(a)",
        "macro(a)",
        "macro(a, 3)\nmacro(a, 4)\nT.tile.mul(a, a, 0.5)",
        "(lambda t: T.tile.add(t, t, t))(a)",
        "for j in T.serial(128):\n    v = a[j]\n    v = v * 2\n    a[j] = v",
        "k = 0\nfor j in range(128):\n    k = j\n    a[k] *= 2",
        "for half in (0, 64):\n    for j in range(64):\n        k = j + half\n        a[k] *= 2",
        "s = 0.0\nfor each in (1.5, 0.5):\n    s += each\nT.tile.mul(a, a, s)",
        "s = 1.0\nif blocks == 1:\n    s = 2.0\nT.tile.mul(a, a, s)",
        "s = 2.0\nif vid == 0:\n    s = 2.0\nT.tile.mul(a, a, s)",
        "if vid == 0:\n    s = 2.0\n    T.tile.mul(a, a, s)\n"
        "else:\n    s = 1.0\n    T.tile.mul(a, a, s + s)",
        "s = 1.0\nfor t in T.serial(1):\n    s = s * 2\n    T.tile.mul(a, a, s)",
        "s = T.alloc_var('float32', init=0)\nfor t in T.serial(2):\n    s = s + 1\n"
        "T.tile.mul(a, a, s)",
        "T.tile.add(b, a, a)\na, b = b, a",
        "tile = b\ntile = a\nT.tile.add(tile, a, a)",
        "T.tile.fill(b, 1)\nb = b[0] * 2\nT.tile.mul(a, a, b)",
    ],
)
def test_a_right_kernel_in_an_odd_style(work):
    assert torch.equal(run(A2, work), 2 * X)


def test_the_pair_may_be_named_and_taken_apart_later():
    template = A2.replace("(cid, vid):", "ids:\n            cid, vid = ids")
    assert torch.equal(run(template, "pass"), X)


def test_a_plain_helper_may_give_a_register():
    loop = "for i in T.serial(2):\n    v = simd.vld(a[i * 64])\n    v = twice(v)\n"
    loop += "    simd.vsts(a[i * 64], v)"
    assert torch.equal(run(NATIVE, "with T.SimdVF():\n" + textwrap.indent(loop, "    ")), 2 * X)
