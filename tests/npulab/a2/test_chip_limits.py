"""What the A2 and its C++ compiler lack, and the nearest thing that they have."""

import pytest
import torch

import npulab
import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_course.editing import edited

AUTO = {"tl.ascend_auto_sync": True}
ESTIMATES = {"reciprocal": torch.reciprocal, "rsqrt": torch.rsqrt}
WORK = "T.copy(a, b)"


def build(n, source, out, settings):
    @T.prim_func
    def main(x: T.Tensor((1, n), source), y: T.Tensor((1, n), out)):
        with T.Kernel(1, threads=1, is_npu=True):
            a = T.alloc_ub((1, n), source)
            b = T.alloc_ub((1, n), out)
            T.copy(x, a)
            T.tile.fill(b, 0)
            T.copy(a, b)
            T.copy(b, y)

    return tilelang.compile(main, out_idx=-1, pass_configs=settings)


def profile(work, x, out=None, settings=AUTO):
    source = str(x.dtype).removeprefix("torch.")
    work = work.replace("\n", "\n" + " " * 12)
    kernel = edited(build, {WORK: work})(len(x), source, out or source, settings)
    return kernel.profile(x[None])


def run(work, x, out=None):
    return profile(work, x, out).output[0]


def refusal(work, x, out=None):
    with pytest.raises(npulab.KernelError) as caught:
        run(work, x, out)
    assert caught.value.sites[0].text == work
    return caught.value


def ones(dtype, n=64):
    return torch.ones(n, dtype=getattr(torch, dtype))


@pytest.mark.parametrize(
    ("source", "out", "mode", "cure"),
    [
        ("float32", "bfloat16", "CAST_NONE", "CAST_RINT"),
        ("float32", "bfloat16", "CAST_ODD", "CAST_RINT"),
        ("float16", "float32", "CAST_RINT", "CAST_NONE"),
        ("bfloat16", "float32", "CAST_RINT", "CAST_NONE"),
        ("float32", "int32", "CAST_NONE", "CAST_RINT"),
        ("float32", "float32", "CAST_NONE", "T.copy"),
        ("float16", "float16", "CAST_NONE", "T.copy"),
        ("float16", "bfloat16", "CAST_RINT", "a float32 buffer"),
        ("float32", "int8", "CAST_RINT", "a float16 buffer"),
        ("bfloat16", "int8", "CAST_RINT", "T.cast"),
    ],
)
def test_a_cast_that_the_chip_lacks(source, out, mode, cure):
    assert cure in refusal(f'T.tile.cast(b, a, "{mode}", n)', ones(source), out).next_step
    if cure.startswith("CAST"):
        assert torch.equal(run(f'T.tile.cast(b, a, "{cure}", n)', ones(source), out), ones(out))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("name", ESTIMATES)
def test_an_estimate_is_good_to_about_three_digits(name, dtype):
    x = torch.logspace(-3, 3, 8192).to(dtype)
    error = run(f"T.tile.{name}(b, a)", x) / ESTIMATES[name](x.double()) - 1
    assert 2e-3 < error.abs().max() < 3.5e-3
    ends = torch.tensor([0, -0.0, torch.inf, -torch.inf, torch.nan] + [0] * 11, dtype=dtype)
    torch.testing.assert_close(
        run(f"T.tile.{name}(b, a)", ends), ESTIMATES[name](ends), equal_nan=True
    )


@pytest.mark.parametrize(
    ("name", "given", "printed"),
    [
        (
            "reciprocal",
            [-7.152, -7.24, 1.771, -1.339, 4.473],
            [-0.1396, -0.1382, 0.5645, -0.748, 0.2231],
        ),
        ("rsqrt", [0.8335, 2.2, 2.672, 2.312, 5.36], [1.094, 0.676, 0.6113, 0.6562, 0.4316]),
    ],
)
def test_an_estimate_gives_the_results_that_the_vendor_prints(name, given, printed):
    result = run(f"T.tile.{name}(b, a)", torch.tensor(given * 16).half())
    assert torch.equal(result[:5], torch.tensor(printed).half())


def test_rsqrt_under_parallel_is_the_same_estimate():
    x = torch.linspace(1, 4, 64)
    parallel = run("for j in T.Parallel(n): b[0, j] = T.rsqrt(a[0, j])", x)
    assert torch.equal(parallel, run("T.tile.rsqrt(b, a)", x))


@pytest.mark.parametrize(
    ("work", "dtype"),
    [
        ("b[0, 0] = a[0, 1] + a[0, 2]", "float16"),
        ("if a[0, 1] > 0: b[0, 0] = 1", "float16"),
        ("T.tile.mul(b, a, a[0, 0] * 2)", "float16"),
        ("for j in T.serial(n): b[0, j] = -a[0, j]", "float16"),
        ("b[0, 0] = a[0, 1] * a[0, 2]", "bfloat16"),
        ('b[0, 0] = T.cast(a[0, 1], "float32") + 1', "bfloat16"),
    ],
)
def test_the_scalar_unit_has_no_16_bit_arithmetic(work, dtype):
    assert refusal(work, ones(dtype)).code == f"scalar-{dtype}"


@pytest.mark.parametrize(
    ("work", "dtype"),
    [
        ('b[0, 0] = T.cast(a[0, 1], "float32") * 3', "float16"),
        ("for j in T.Parallel(n): b[0, j] = a[0, j] * 3", "float16"),
        ("a[0, 1] = 3; b[0, 0] = a[0, 1]", "bfloat16"),
    ],
)
def test_16_bit_floats_may_be_moved_converted_or_left_to_the_vector_unit(work, dtype):
    assert run(work, ones(dtype))[0] == 3


@pytest.mark.parametrize(("dtype", "most"), [("float32", 32 * 64), ("float16", 64 * 128)])
def test_sum_experiment_has_128_bytes_of_scratch(dtype, most):
    work, x = "T.tile.sum_experiment(b, a, [1, n, {}])", ones(dtype, 2 * most)
    assert run(work.format(most), x)[0] == most
    assert refusal(work.format(most + 1), x).code == "sum-scratch-past-ub"


def test_integers_are_compared_only_for_equality():
    x = torch.arange(64, dtype=torch.int32)
    assert run('T.tile.compare(b, a, 2, "EQ")', x, "uint8")[0] == 0b100
    assert refusal('T.tile.compare(b, a, 2, "LT")', x, "uint8").code == "compare-integers"


@pytest.mark.parametrize(
    "work",
    [
        "T.tile.bitwise_and(b, a, a)",
        "T.tile.bitwise_or(b, a, a)",
        "for j in T.Parallel(n): b[0, j] = a[0, j] & b[0, j]",
    ],
)
def test_and_and_or_count_16_bit_elements(work):
    assert refusal(work, ones("int32")).code == "bitwise-counts-halves"


def test_a_float16_sum_cannot_keep_the_old_result():
    work = "T.reduce_{}(a, out=b[0, :1], clear=False)"
    assert refusal(work.format("sum"), ones("float16")).code == "half-sum-not-cleared"
    assert run(work.format("sum"), ones("float32"))[0] == 64
    assert run(work.format("max"), ones("float16"))[0] == 1


def test_auto_sync_vs_leaves_only_the_copies_flags_to_the_author():
    def order(first, second):
        return f'T.set_flag("{first}", "{second}", 0); T.wait_flag("{first}", "{second}", 0)\n'

    work = "T.tile.add(b, a, a)\nb[0, 0] = b[0, 1]\nT.tile.mul(b, b, 2)\nT.tile.add(b, b, 1)\n"
    flagged, x = order("MTE2", "V") + work + order("V", "MTE3"), torch.arange(64.0)
    settings = {"tl.ascend_auto_sync_vs": True}
    ran = profile(flagged, x, settings=settings)
    assert ran.output[0, :3].tolist() == [5, 5, 9]
    syncs = [each for each in ran.program.body if getattr(each, "automatic", False)]
    pairs = [
        (s.source.name, (s.source if s.target is None else s.target).name)
        for s in syncs
        if s.kind != "wait"
    ]
    assert pairs == [("V", "V"), ("V", "S"), ("S", "V"), ("V", "V")]
    for text, given in ((work, settings), (flagged, {})):
        with pytest.raises(npulab.RaceError):
            profile(text, x, settings=given)
