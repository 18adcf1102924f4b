"""Lock step, arithmetic, the step-through view and the progress bar."""

import io
import sys
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import npulab
import npulab.a2 as tilelang
import npulab.a2.language as T
import softmax_kernels as sk
from npulab.isa import numerics
from npulab.runtime import launch, progress
from softmax_course import show
from softmax_course.editing import edited

AUTO = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}


@tilelang.jit(out_idx=[-1], pass_configs=AUTO)
def uneven(n_rows):
    """Adds r to row r, r % 3 + 1 times. Each pair of cores takes its rows in reverse."""
    shape = (n_rows, 24)

    @T.prim_func
    def main(x_gm: T.Tensor(shape, "float32"), y_gm: T.Tensor(shape, "float32")):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + 1 - vid
            x_ub = T.alloc_ub((1, 24), "float32")
            T.copy(x_gm[row, :], x_ub)
            for _ in T.serial(row % 3 + 1):
                T.tile.add(x_ub, x_ub, T.cast(row, "float32"))
            T.copy(x_ub, y_gm[row, :])

    return main


@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"_WORKING_SET": 500},
        {"_MAX_CORES_PLANNED": 7},
        {"_MAX_OFFSETS_PLANNED": 9},
        {"_MAX_STEPS_PLANNED": 1, "_STEPS_BETWEEN_TICKS": 2},
    ],
    ids=str,
)
def test_cores_that_differ_give_the_same_result_however_they_are_grouped(limits, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(launch, name, value)
    x, row = torch.arange(41 * 24.0).reshape(41, 24), torch.arange(41.0)[:, None]
    run = uneven(41).profile(x)
    assert torch.equal(run.output, x + row * (row % 3 + 1))
    assert (run.n_cores, run.bytes_loaded, run.bytes_stored) == (42, x.nbytes, x.nbytes)
    with pytest.raises(npulab.OutputClashError):
        edited(uneven, {"y_gm[row, :]": "y_gm[row % 40, :]"})(41)(x)


@tilelang.jit(out_idx=[-1], pass_configs=AUTO)
def row_sums(n_cols):
    @T.prim_func
    def main(x_gm: T.Tensor((2, n_cols), "float32"), y_gm: T.Tensor((2, 1), "float32")):
        with T.Kernel(1, is_npu=True) as (_cid, vid):
            x_ub = T.alloc_ub((1, n_cols), "float32")
            total = T.alloc_ub((1, 1), "float32")
            T.copy(x_gm[vid, :], x_ub)
            T.reduce_sum(x_ub, total)
            T.copy(total, y_gm[vid, :])

    return main


def sum_as_the_vendor_does(values):
    """Fold the tail onto the largest smaller power of two, then add neighbours."""
    values = list(values)
    if len(values) > 64:
        head = max(2**k for k in range(20) if 2**k < len(values))
        values, tail = values[:head], values[head:]
        values[: len(tail)] = [a + b for a, b in zip(values, tail, strict=False)]
    while len(values) > 1:
        values = [sum(values[i + 1 : i + 2], values[i]) for i in range(0, len(values), 2)]
    return values[0]


@settings(max_examples=15)
@given(st.sampled_from([1, 2, 63, 64, 65, 128, 4096]) | st.integers(1, 5000))
def test_a_float32_sum_has_the_vendors_order_bit_for_bit(n_cols):
    x = torch.randn(2, n_cols, generator=torch.Generator().manual_seed(n_cols)) ** 5
    expected = [sum_as_the_vendor_does(row) for row in x.numpy()]
    assert row_sums(n_cols)(x).flatten().tolist() == expected


@given(
    st.floats(-1000, 1000, width=32) | st.sampled_from([1 + 2**-11, -1 - 2**-11, 1 + 3 * 2**-11]),
    st.sampled_from(["CAST_RINT", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC", "CAST_ROUND"]),
)
def test_each_rounding_mode_picks_its_neighbour(value, mode):
    nearest = np.float16(value)
    around = [nearest, *(np.nextafter(nearest, np.float16(end)) for end in (-np.inf, np.inf))]
    exact = {Fraction(float(each)): int(each.view(np.uint16)) % 2 for each in around}
    target = Fraction(value)
    below, above = max(v for v in exact if v <= target), min(v for v in exact if v >= target)
    expected = {
        "CAST_FLOOR": below,
        "CAST_CEIL": above,
        "CAST_TRUNC": min(below, above, key=abs),
        "CAST_RINT": min(below, above, key=lambda v: (abs(v - target), exact[v])),
        "CAST_ROUND": min(below, above, key=lambda v: (abs(v - target), -abs(v))),
    }[mode]
    out = np.empty(1, np.float16)
    with np.errstate(all="ignore"):
        numerics.cast(out, np.float32([value]), mode)
    assert Fraction(float(out[0])) == expected


def test_saturation_clips_every_node_of_a_half_sum():
    values = np.float16([[60_000, 60_000, -30_000, 100]])
    with np.errstate(all="ignore"):
        assert np.isinf(numerics.tree_sum(values)).all()
        with npulab.options(half_overflow="saturate"):
            # The vendor's documents give about 35,604 for these four.
            assert numerics.tree_sum(values).item() == pytest.approx(35_604, abs=32)


def test_saturation_leaves_float32_alone():
    with npulab.options(half_overflow="saturate"):
        assert sk.softmax(torch.tensor([100.0]), kernel="naive").isnan().all()
        assert sk.softmax(torch.tensor([100.0]).half(), kernel="naive").item() == 1


def test_an_unknown_option_value_is_refused():
    with pytest.raises(ValueError, match="saturate"), npulab.options(half_overflow="clip"):
        pass


def test_stepping_through_the_chosen_core():
    x = torch.tensor([[0.0, 1.0], [0.0, 1.0], [2.0, 99.0]])
    kernel = sk.build("naive", 3, 2, torch.float32)
    assert kernel.step_through(x, core=1).first_non_finite is None
    walk = kernel.step_through(x, core=2)
    wrote = [snapshot.wrote[0] for snapshot in walk.snapshots]
    assert wrote == ["x_ub", "exp_ub", "row_sum", "sum_tile", "y_ub", "y_gm"]
    assert walk.snapshots[0].buffers["x_ub"].tolist() == [[2, 99]]
    assert walk.snapshots[0].buffers["exp_ub"].tolist() == [[None, None]]
    found = walk.first_non_finite
    assert (found.site.text, found.element, found.value) == ("T.tile.exp(exp_ub, x_ub)", 1, np.inf)
    assert "← first inf" in repr(show.steps(walk))
    with pytest.raises(npulab.KernelArgumentError, match="0 to 3"):
        kernel.step_through(x, core=4)


def test_stepping_keeps_what_came_before_a_fault_and_shows_text_as_text():
    broken = edited(row_sums, {"T.reduce_sum(x_ub, total)": "T.tile.abs(x_ub, x_ub)  # <b>&"})
    walk = broken(8).step_through(-torch.ones(2, 8))
    assert isinstance(walk.fault, npulab.UninitializedError)
    assert walk.snapshots[-1].buffers["x_ub"].sum() == 8
    html = show.steps(walk).rich
    assert "&lt;b&gt;&amp;" in html
    assert "UninitializedError" in html


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "wanted", "shown"),
    [(Terminal, True, True), (Terminal, False, False), (io.StringIO, True, False)],
)
def test_a_long_run_shows_a_bar_only_to_a_person(stream, wanted, shown, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    monkeypatch.setattr(sys, "stderr", stream())
    with npulab.options(progress=wanted):
        sk.softmax(torch.zeros(64, 64))
    assert ("on the virtual core" in sys.stderr.getvalue()) is shown


@tilelang.jit(out_idx=[-1], pass_configs=AUTO)
def sliding(out_step, read_start, read_step):
    @T.prim_func
    def main(x_gm: T.Tensor((2, 256), "float32"), y_gm: T.Tensor((2, 256), "float32")):
        with T.Kernel(1, is_npu=True) as (_cid, vid):
            x_ub = T.alloc_ub((256,), "float32")
            ones = T.alloc_ub((16,), "float32")
            T.copy(x_gm[vid, :], x_ub)
            T.tile.fill(ones, 1.0)
            for k in T.serial(5):
                to, start = k * out_step, read_start + k * read_step
                T.tile.add(dst=x_ub[to : to + 16], src0=x_ub[start : start + 16], src1=ones)
            T.copy(x_ub, y_gm[vid, :])

    return main


@pytest.mark.parametrize(
    "pattern", [(16, 0, 16), (32, 0, 32), (8, 0, 8), (0, 0, 0), (16, 0, 0), (32, 16, 16)], ids=str
)
def test_a_loop_gives_what_its_passes_give_one_by_one(pattern):
    out_step, read_start, read_step = pattern
    x = torch.arange(512.0).reshape(2, 256)
    expected = x.clone()
    for k in range(5):
        expected[:, k * out_step :][:, :16] = expected[:, read_start + k * read_step :][:, :16] + 1
    assert torch.equal(sliding(*pattern)(x), expected)
