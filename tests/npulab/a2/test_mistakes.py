"""Slips that an author makes in an A2 kernel, and the forms that only look like slips."""

import pytest
import torch

import npulab
import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_course.editing import edited

AUTO = {"tl.ascend_auto_sync": True}
X = torch.arange(256.0).reshape(4, 64)
WORK = "T.tile.abs(a, a)"


@T.macro
def doubled(tile):
    twice = T.alloc_ub((4, 64), "float32")
    T.tile.add(twice, tile, tile)
    T.copy(twice, tile)


def build():
    @T.prim_func
    def main(x: T.Tensor((4, 64), "float32"), y: T.Tensor((4, 64), "float32")):
        with T.Kernel(1, threads=1, is_npu=True) as cid:
            a = T.alloc_ub((4, 64), "float32")
            cube = T.alloc_ub((2, 8, 8), "float32")
            square = T.alloc_ub((16, 16), "float32")
            whole = T.alloc_ub((64,), "int32")
            T.tile.fill(cube, 0)
            T.tile.fill(square, 0)
            T.tile.fill(whole, 0)
            T.copy(x[cid, 0], a)
            T.tile.abs(a, a)
            T.copy(a, y)

    return tilelang.compile(main, out_idx=-1, pass_configs=AUTO)


@pytest.mark.parametrize(
    ("line", "kind", "words"),
    [
        ("T.copy(x[cid * 2.0, 0], a)", npulab.KernelSourceError, "index of x is a float"),
        ("T.copy(x[:, :-8], a)", npulab.OutOfBoundsError, "ends before it starts"),
        ("T.tile.round(a, a, cid - 8)", npulab.OutOfBoundsError, "negative count, -8"),
        ("T.reduce_max(cube, a[0, :])", npulab.OperandError, "first plane"),
        ("T.reduce_max(a[:, 64:], a[0, :4])", npulab.KernelSourceError, "empty source"),
        ("T.copy(a[0, :], a)", npulab.OperandError, "neither broadcasts"),
        ("T.copy(a[:, :8], a[0, :])", npulab.OperandError, "neither broadcasts"),
        ("T.tile.add(a[1:, :], a[1:, :], a[:3, :])", npulab.OperandError, "yet to read"),
        ("T.tile.transpose(square, square)", npulab.OperandError, "in place"),
        ("T.tile.gather(a, square, whole, -8.0)", npulab.OutOfBoundsError, "offset is -8"),
        ("T.tile.brcb_experiment(a, cube, 1, -1, 8)", npulab.OperandError, "stride above 0"),
        (
            "for j in T.Parallel(64): whole[j] = T.truncdiv(whole[j], 7)",
            npulab.OperandError,
            "divides integers",
        ),
        ("assert cid < 1", npulab.UnsupportedError, "assert"),
        ("a[0, 0] = max(a[0, 0], 1)", npulab.KernelSourceError, "use T.min and T.max"),
        ("a[0, 0] = abs(a[0, 0])", npulab.KernelSourceError, "use T.abs"),
        ("a[0, 0] = a[0, 0] ** 2", npulab.KernelSourceError, "use T.pow"),
        ("a[0, 0] = float(cid)", npulab.KernelSourceError, "T.cast"),
        ("a[0, cid / 2] = 0", npulab.KernelSourceError, "divide integers with //"),
        ("a = a * 2", npulab.KernelSourceError, "under T.Parallel"),
    ],
)
def test_a_slip_is_reported_on_its_line(line, kind, words):
    with pytest.raises(kind) as caught:
        edited(build, {WORK: line})()(X)
    error = caught.value
    assert [site.text for site in error.sites] == [line]
    assert words in f"{error.summary} {error.details} {error.next_step}"


@pytest.mark.parametrize("source", ["a[:, 32:]", "a, real_shape=[4, 32]"])
def test_a_reduction_over_part_of_each_loaded_row(source):
    line = f"T.reduce_sum(out=whole[:4], buffer={source})"
    with pytest.raises(npulab.OperandError, match="disagree on where the rows") as caught:
        edited(build, {WORK: line, '"int32"': '"float32"'})()
    assert [site.text for site in caught.value.sites] == [line, "T.copy(x[cid, 0], a)"]


def test_a_destination_may_lie_below_its_source():
    shifted = edited(build, {WORK: "T.tile.abs(a[:3, :], a[1:, :])"})()(X)
    assert torch.equal(shifted, X[[1, 2, 3, 3]])


def test_an_early_return_is_refused():
    with pytest.raises(npulab.KernelSourceError, match="cannot return early") as caught:
        edited(build, {WORK: "if cid > 0: return"})()(X)
    assert caught.value.sites[0].text == "if cid > 0: return"


def test_a_fraction_of_a_block_is_refused():
    with pytest.raises(npulab.KernelSourceError, match=r"got 1\.5 blocks"):
        edited(build, {"T.Kernel(1,": "T.Kernel(3 / 2,"})()


def test_a_macro_that_allocates_cannot_be_used_twice():
    assert torch.equal(edited(build, {WORK: "doubled(a)"})()(X), 2 * X)
    with pytest.raises(npulab.KernelSourceError, match="allocate it once"):
        edited(build, {WORK: "doubled(a); doubled(a)"})()


def test_a_float_serves_as_a_count_and_as_an_elements_index():
    clamped = edited(build, {WORK: "T.tile.clamp_max(a, a, 9.0, 256 / 2)"})()(X)
    assert torch.equal(clamped, torch.cat([X[:2].clamp(max=9), X[2:]]))
    assert edited(build, {WORK: "a[0, 0] = a[1, a[0, 5]]"})()(X)[0, 0] == X[1, 5]


def dealt(domain, cores, group_size):
    """Each tile of the grid gets its turn in the order in which the tiles are dealt."""

    @T.prim_func
    def main(turns: T.Tensor((*domain, 16), "int32")):
        with T.Kernel(cores, threads=1, is_npu=True) as cid:
            turn = T.alloc_var("int32", init=cid)
            for row, column in T.Persistent(domain, cores, cid, group_size):
                turns[row, column, 0] = turn  # a cache line for each
                turn += cores

    turns = torch.full((*domain, 16), -1, dtype=torch.int32)
    tilelang.compile(main, pass_configs=AUTO)(turns)
    return turns[..., 0]


@pytest.mark.parametrize("cores", [1, 3, 5, 8])
def test_a_persistent_loop_deals_tiles_in_bands(cores):
    assert dealt((2, 4), cores, 8).tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert dealt((2, 4), cores, 2).tolist() == [[0, 1, 4, 5], [2, 3, 6, 7]]


@pytest.mark.parametrize(("domain", "cores"), [((1, 2), 3), ((2, 12), 4)])
def test_a_persistent_loop_leaves_its_grid_where_the_forks_does(domain, cores):
    """With spare cores in a single wave, or with a last band that is not full."""
    with pytest.raises(npulab.OutOfBoundsError):
        dealt(domain, cores, 8)
