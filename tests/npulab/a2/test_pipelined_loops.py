"""`T.Pipelined`: its results, its agreement with the fork, and the fork's traps."""

import pytest
import torch

import npulab
from npulab.ir.hardware import Pipe
from npulab.ir.program import Op, walk
from softmax_course import vendor
from tests.pipelined_loops import build, scaled, total

LOOPS = [
    *(("plain", trips, stages) for trips in (1, 2, 3, 7) for stages in (1, 2, 3)),
    *((form, trips, 2) for form in ("late start", "inner loop") for trips in (1, 7)),
    *((form, trips, 0) for form in ("three stages", "backwards") for trips in (3, 7)),
]


def rows(trips, seed=0, width=64):
    return torch.randn(2, trips, width, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(("form", "trips", "stages"), LOOPS)
def test_reordering_keeps_the_result(form, trips, stages):
    a, b = rows(trips), rows(trips, 1)
    torch.testing.assert_close(build(form, trips, stages)(a, b), 2 * a + b)


def test_a_length_known_only_at_launch():
    kernel = build("plain", None, 2)
    for trips in (1, 2, 3, 6):
        a, b = rows(trips), rows(trips, 1)
        assert torch.equal(kernel(a, b), 2 * a + b)


@pytest.mark.parametrize("stages", [1, 2, 3])
def test_a_sum_is_carried_through_the_passes(stages):
    a = rows(8)
    torch.testing.assert_close(total(8, stages)(a), a.sum(1))


@pytest.mark.parametrize("stages", [1, 2, 3])
def test_each_stage_adds_a_version_of_what_is_loaded(stages):
    sizes = {each.name: each.size for each in build("plain", 8, stages).layout.placements}
    assert sizes == {"a_ub": 256 * stages, "b_ub": 256 * stages, "twice": 256, "y_ub": 256}


@pytest.mark.parametrize(("name", "factory"), [("loop", build), ("total", total)])
def test_loads_work_and_stores_come_in_the_forks_order(name, factory):
    pipes = {"call copy_gm_to_ub": Pipe.MTE2, "call copy_ub_to_gm": Pipe.MTE3}
    for case in vendor.record(f"pipelined_{name}").cases:
        kernel = factory(*case.args)
        ours = [stmt.pipe for stmt, _ in walk(kernel.program.body) if isinstance(stmt, Op)]
        assert ours == [pipes.get(s, Pipe.V) for s in case.statements if s.startswith("call")]
        sizes = {each.name: each.size for each in kernel.layout.placements}
        assert sizes == {buffer.name: buffer.bytes for buffer in case.buffers}


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        (("in place", 8, 2), npulab.KernelSourceError, "cannot load into a_ub and also write it"),
        (("too early", 8, 0), npulab.KernelSourceError, "would read a_ub before it is written"),
        (("too few", 8, 0), npulab.KernelSourceError, "has 5 statements"),
        (("plain", 8, 10**6), npulab.KernelSourceError, "stages from 0 to 64"),
        (("backwards", 2, 0), npulab.OperandError, "runs twice"),
        (("used outside", 8, 2), npulab.OperandError, "a_ub needs 2 versions"),
        (("plain", 8, 2, 100), npulab.MisalignedError, "second version of a_ub"),
        (("plain", 8, 2, 10_000), npulab.UBOverflowError, "2 x 10,000"),
    ],
)
def test_a_loop_that_cannot_be_pipelined_says_why(args, error, message):
    with pytest.raises(error, match=message):
        build(*args)


def test_a_buffer_used_outside_gives_the_forks_wrong_answer_if_let_pass():
    a, b = rows(8), rows(8, 1)
    with npulab.options(faults="warn"), pytest.warns(npulab.KernelWarning):
        y = build("used outside", 8, 2)(a, b)
    assert torch.equal(y[:, 0], 2 * a[:, 1] + b[:, 0])  # the second load has overwritten the first


def test_an_element_operand_cannot_have_versions():
    a = rows(4)
    assert torch.equal(scaled(4, 1)(a), a * a[..., 1:2])
    with pytest.raises(npulab.OperandError, match="always read from its first version"):
        scaled(4, 2)
