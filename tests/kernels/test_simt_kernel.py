"""The PyPTO Pro softmax kernels, against float64."""

import inspect
import subprocess
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import npulab
import softmax_kernels as sk
from softmax_course import accuracy
from softmax_course.editing import edited
from softmax_course.running.runner import run_script
from softmax_kernels import simd_rows, simt, simt_row

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
INF = float("inf")


def logits(*shape, dtype=torch.float32, seed=0):
    return (6 * torch.randn(shape, generator=torch.Generator().manual_seed(seed))).to(dtype)


def assert_right(x):
    assert accuracy.meets_rule(sk.softmax(x, kernel="simt"), x)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 256), (5, 130), (3, 5000), (1, 1), (33, 128), (131, 33)])
def test_simt_meets_the_rule(shape, dtype):
    assert_right(logits(*shape, dtype=dtype))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 150), st.integers(1, 1600), st.sampled_from(DTYPES), st.integers(0, 99))
def test_any_shape_in_any_order_of_atomics(n_rows, n_cols, dtype, seed):
    with npulab.options(seed=seed):
        assert_right(logits(n_rows, n_cols, dtype=dtype, seed=seed))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("column", [0, 77])
def test_a_bad_row_spoils_only_itself(dtype, column):
    x = logits(6, 130, dtype=dtype)
    x[1], x[2, column], x[3, column], x[4, column] = -INF, INF, torch.nan, -INF
    assert sk.softmax(x, kernel="simt").isnan().all(1).tolist() == [0, 1, 1, 1, 0, 0]
    assert_right(x)


@pytest.mark.parametrize(
    "x",
    [
        torch.tensor([[1000.0, 1001.0]]),
        torch.full((2, 130), -5.0),
        torch.zeros(1, 4096, dtype=torch.float16),
        torch.zeros(1, 65_536, dtype=torch.float16),
        torch.cat([torch.full((65_536,), -INF), torch.zeros(4464)]).bfloat16(),
        logits(40, 30).T,
        logits(70_000, 2),
    ],
    ids=["large", "ragged", "stalls", "overflows", "masked prefix", "strided", "many rows"],
)
def test_hard_cases(x):
    assert_right(x)


@pytest.mark.parametrize(("dtype", "longest"), [("float32", 55_288), ("float16", 110_576)])
def test_the_longest_row_fills_ub(dtype, longest):
    assert sk.build("simt", 1, longest, dtype).layout.ub_bytes == 221_184
    assert f"{longest:,}" in simt.__doc__
    with pytest.raises(npulab.UBOverflowError, match=r"(?s)x_ub .*total.*UB holds +221,184"):
        sk.build("simt", 1, longest + 1, dtype)


def test_a_warp_makes_one_atomic_for_each_statistic():
    profile = sk.profile(logits(1, 5000), kernel="simt")
    atomics = ("simt.atomic_max", "simt.atomic_add")
    steps = [step for step in profile.groups[0].steps if step.instruction.name in atomics]
    assert [step.out.size for step in steps] == [512 // 32] * 2
    assert (profile.chip, profile.bytes_loaded, profile.bytes_stored) == ("950", 20_000, 20_000)


@pytest.mark.parametrize("which", range(3))
@pytest.mark.parametrize(
    ("build", "args"), [(simt_row.build, ()), (simt.build, (1, 256, "float32"))]
)
def test_every_barrier_is_needed(build, args, which):
    text, barrier = inspect.getsource(build), "pl.simt.syncthreads()"
    parts = text.split(barrier)
    assert len(parts) == 4
    without = "pass".join([barrier.join(parts[: which + 1]), barrier.join(parts[which + 1 :])])
    with pytest.raises(npulab.RaceError) as caught:
        edited(build, {text: without})(*args).with_output()(logits(1, 256))
    first, second = (site.text for site in caught.value.sites)
    expected = [("MAX] =", "atomic_max"), ("atomic_max", "MAX]"), ("atomic_add", "SUM]")][which]
    assert expected[0] in first and expected[1] in second


def test_the_seed_changes_only_the_last_bits():
    x, results = logits(1, 256) / 6, []
    for seed in (0, 0, 1, 2, 3, 4):
        with npulab.options(seed=seed):
            results.append(simt_row.build().with_output()(x))
    assert all(accuracy.meets_rule(y, x) for y in results)
    assert torch.equal(results[0], results[1])
    assert not all(torch.equal(results[0], y) for y in results[2:])


@pytest.mark.parametrize("shape", [(1, 1), (8, 256), (1003, 130), (3, 3960)])
def test_tile_code_meets_the_rule(shape):
    x = logits(*shape)
    assert accuracy.meets_rule(simd_rows.build(*shape).with_output()(x), x)


def test_tile_code_has_all_of_ub():
    with pytest.raises(npulab.UBOverflowError, match="253,952"):
        simd_rows.build(8, 3961).with_output()


def test_a_script_for_the_real_package_runs(tmp_path, capsys):
    script, runs = tmp_path / "softmax.py", []
    script.write_text(
        inspect.getsource(simt_row).replace("npulab.pypto", "pypto_pro")
        + """
import torch, torch_npu
for shift in (0, 100, -100):
    x = torch.randn(1, N, device="npu:0") + shift
    y = torch.empty_like(x)
    build()(x, y)
    torch.testing.assert_close(y, x.softmax(-1), rtol=2e-5, atol=0)
print("agrees")
"""
    )
    assert run_script(script, on_run=runs.append).status == 0
    assert "agrees" in capsys.readouterr().out
    assert [[tile.address for tile in run.layout.placements] for run in runs] == [
        [0x0000, 0x0400, 0x0800]
    ] * 3


def test_stepping_through_ends_with_the_result_in_ub():
    walk = sk.build("simt", 1, 40, "float32").step_through(logits(1, 40))
    assert walk.fault is None and walk.first_non_finite is None
    assert walk.snapshots[-1].buffers["x_ub"].sum() == pytest.approx(1)


@pytest.mark.slow
def test_the_dialect_does_without_tilelang():
    code = "import sys, npulab.pypto; sys.exit('tilelang' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
