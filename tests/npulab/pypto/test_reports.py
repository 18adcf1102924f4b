"""One wrong line at a time: each gets its own code, and a report with its fields filled in."""

import linecache

import pytest
import torch

import npulab
import npulab.pypto.language as pl

KERNEL = """
@pl.vector_function(mode="simt", max_threads=64)
def work(a, h, x):
    t = pl.simt.linear_thread_idx()
    {in_thread}

@pl.jit
def kernel(x: pl.Tensor[[8, 64], pl.DT_FP32]):
    kind = pl.TileType([8, 64], pl.DT_FP32)
    a = pl.make_tile(kind, addr=0)
    h = pl.make_tile(pl.TileType([8, 64], pl.DT_FP16), addr=4096)
    n = pl.make_tile(pl.TileType([8, 64], pl.DT_INT32), addr=8192)
    one = pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=12288)
    group = pl.make_tile_group(type=kind, addrs=16384, depth=2)
    core = pl.get_block_idx()
    with pl.section_vector():
        {in_kernel}
"""

IN_KERNEL = [
    ("pl.lod(a)", "misspelt-name", "did you mean load"),
    ("pl.matmul(a)", "no-such-name", "docs/reference/pypto.md"),
    ("a = pl.add(a, a, a)", "tile-assigned-nothing", "without `a =`"),
    ("a[0, 0] == 0.0", "value-unused", "a single ="),
    ("pl.exp(a)", "call-arguments", "call it as pl.exp(out, src)."),
    ("pl.exp(n, n)", "tile-needs-floats", "pl.exp takes floats, not int32."),
    ("pl.add(a, a, h)", "tile-dtypes-differ", "tiles of float32 and float16."),
    ("pl.add(a, a, one)", "no-broadcast", "a 1 x 8 float32 tile over a 8 x 64 float32 tile"),
    ("pl.exp(a, group)", "tile-expected", "argument 2 of pl.exp must be a tile"),
    ("pl.sum(one, a, a)", "one-value-a-row", "a tile of shape [8, 1]."),
    ("pl.sum(one, a, a, dim=1)", "one-value-a-column", "a tile of shape [1, 64]."),
    (
        "pl.store(x, x, [0, 0])",
        "tile-expected",
        "second argument must be a tile, but is the tensor",
    ),
    ("pl.load(a, x, 0)", "offset-count", "a list such as [0, 0]."),
    ("pl.load(h, x, [0, 0])", "transfer-converts", "between float32 and float16."),
    ("pl.set_validshape(a, [core])", "valid-shape-form", "is [a run-time int64 number]."),
    ("pl.set_validshape(a, [9, 1])", "valid-length-outside", "9 does not fit an axis of 8."),
    ("pl.make_tile(kind, addr=40)", "tile-misaligned", "move it up to 0x0040."),
    ("pl.make_tile(kind, addr=0, size=[1, 2])", "tile-size-too-small", "size=[1, 2]"),
    ("pl.make_tile(pl.TileType([2, 9], pl.DT_FP32), addr=0)", "tile-row-not-whole-blocks", "36"),
    ("pl.make_tile(pl.TileType([9, 1], pl.DT_FP32), addr=0)", "tile-column-not-whole-blocks", "16"),
    ("a[0]", "index-count", "has 2 axes, but was given 1 indices."),
    ("a[0, 0.5]", "not-an-integer", "an index must be an integer, but is 0.5."),
    ("group[2]", "no-such-tile", "from 0 to 1."),
    ("pl.expands(group[core + 2], 0)", "tile-outside-group", "the index was 2."),
    ("pl.printf('%d %d', 1)", "format-mismatch", "not enough arguments"),
    ("pl.pto_assert(core > 0, '{core} is %d', core)", "assertion-fails", "{core} is 0"),
    ("pl.range(0, 4, 0)", "zero-step", "step is 0."),
    ("s = pl.struct(v=0); s.v = 0.5", "variable-type-changes", "v cannot become 0.5"),
    ("float(core)", "python-call-at-run-time", "float is Python's"),
    ("work[128](a, h, x)", "over-max-threads", "128 threads exceed work's max_threads, 64."),
    ("work[2, core](a, h, x)", "thread-block-shape", "2 x a run-time int64 number threads."),
]
IN_THREAD = [
    ("pl.exp(a, a)", "not-for-threads", "pl.exp cannot be used inside a SIMT function."),
    ("a[0, pl.simt.thread_idx()] = 1", "axis-missing", "pl.simt.thread_idx().x"),
    ("if pl.simt.thread_idx() == 0: pass", "axis-missing", "pl.simt.thread_idx().x"),
    ("i = 2 * pl.simt.block_dim()", "axis-missing", ".x, .y and .z"),
    ("pl.simt.exp(a[0, t])", "value-unused", "throws it away"),
    ("pl.simt.warp_reduce_add(a[0, t])", "value-unused", "throws it away"),
    ("pl.exp(t)", "call-arguments-in-thread", "a thread works on single numbers"),
    ("pl.simt.exp(t)", "thread-needs-floats", "not a run-time uint32 number."),
    ("pl.simt.max(a[0, 0], t)", "thread-mixed-dtypes", "float32 number and a run-time uint32"),
    ("pl.simt.atomic_sub(h[0, 0], 1)", "atomic-dtype", "cannot update float16 here."),
    ("pl.simt.atomic_xor(x[0, 0], 1)", "atomic-dtype", "cannot update float32 here."),
    ("pl.simt.atomic_add(a, 1)", "atomic-needs-element", "not the tile a."),
    ("pl.simt.warp_reduce_add(t > 0)", "warp-reduction-dtype", "a run-time bool number."),
    ("a[t, 0] = 1", "thread-index-outside", "thread 8 asks for a[8, 0]."),
    ("a[0, t - 1] = 1", "thread-index-negative", "`if index >= 0:`"),
    ("for i in pl.range(200000): pass", "thread-loop-too-long", "200,000 times."),
    ("while t >= 0: pass", "thread-loop-endless", "Thread 0 is still in it after 10,000 passes."),
]


def refusal(in_kernel="work[32](a, h, x)", in_thread="pass"):
    text, file = KERNEL.format(in_kernel=in_kernel, in_thread=in_thread), "<mistake>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    names = {"pl": pl}
    exec(compile(text, file, "exec"), names)
    with pytest.raises(npulab.KernelError) as caught:
        names["kernel"][1](torch.zeros(8, 64))
    return caught.value


def check(error, line, code, words):
    assert (error.code, error.sites[0].text) == (code, line)
    assert words in f"{error.summary} {error.details} {error.next_step}"


@pytest.mark.parametrize(("line", "code", "words"), IN_KERNEL)
def test_a_mistake_in_a_kernel(line, code, words):
    check(refusal(in_kernel=line), line, code, words)


@pytest.mark.parametrize(("line", "code", "words"), IN_THREAD)
def test_a_mistake_in_a_thread(line, code, words):
    check(refusal(in_thread=line), line, code, words)
