"""Whole kernels in the native 950 dialect: what runs, and what is reported."""

import pytest
import tilelang.ascend.language as T
import torch
from tilelang.ascend.language import simd as S

import npulab
import npulab.native as tilelang

X = torch.randn(8, 128, generator=torch.Generator().manual_seed(0))
MANUAL = {tilelang.PassConfigKey.TL_ENABLE_AUTO_SCHEDULE: False}


def around(body, columns=128, **options):
    """A kernel that gives `body` one row in x, and stores y."""

    @T.prim_func
    def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8, 128), "float32")):
        with T.Kernel(8) as core:
            x = T.alloc_shared((columns,), "float32")
            y = T.alloc_shared((128,), "float32")
            T.copy(x_gm[core, :], x[:128])
            with T.SimdVF():
                body(x, y)
            T.copy(y, y_gm[core, :])

    return tilelang.compile(main, out_idx=-1, **options)


def failure(kind, action):
    with pytest.raises(kind) as caught:
        action()
    assert caught.value.__cause__ is None
    return caught.value, [site.text for site in caught.value.sites]


def test_the_language_is_the_real_one():
    import npulab.native.language as language

    assert language is T
    assert tilelang.language is T


def test_broadcast_exp_and_its_ascend_c():
    @T.macro
    def shift(x, y):
        for i in T.serial(2):
            S.vsts(y[i * 64], S.vexp(S.vsub(S.vld(x[i * 64]), S.vld(x[0], "BRC_B32"))))

    kernel = around(shift)
    torch.testing.assert_close(kernel(X), (X - X[:, :1]).exp())
    assert "simd_inst::vexp(" in kernel.get_kernel_source()
    walk = kernel.step_through(X, core=3)
    torch.testing.assert_close(torch.tensor(walk.snapshots[-1].buffers["y"].data), kernel(X)[3])


def test_parallel_loops_and_reductions():
    @T.prim_func
    def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8, 128), "float32")):
        with T.Kernel(2) as core:
            x = T.alloc_shared((4, 128), "float32")
            top = T.alloc_shared((4,), "float32")
            total = T.alloc_shared((4,), "float32")
            T.copy(x_gm[core * 4, 0], x)
            with T.SimdVF():
                T.reduce_max(x, top, dim=1)
                T.reduce_sum(x, total, dim=1)
                S.mem_bar("VV_ALL")
                for i, j in T.Parallel(4, 128):
                    x[i, j] = (x[i, j] - total[i] / 128) / top[i]
            T.copy(x, y_gm[core * 4, 0])

    expected = (X - X.mean(1, keepdim=True)) / X.amax(1, keepdim=True)
    torch.testing.assert_close(tilelang.compile(main, [1])(X), expected)


def test_each_lowered_instruction_keeps_its_line():
    @T.macro
    def both(x, y):
        for j in T.Parallel(128):
            y[j] = x[j] * 2
        S.mem_bar("VV_ALL")
        for j in T.Parallel(128):
            y[j] = y[j] - x[j]

    steps = around(both).profile(X).groups[0].steps
    line = {step.instruction.name: step.site.text for step in steps}
    assert (line["vmul"], line["vsub"]) == ("y[j] = x[j] * 2", "y[j] = y[j] - x[j]")


def test_a_pipelined_loop_has_versions_and_flags_on_the_right_lines():
    @tilelang.jit(out_idx=[-1], target="ascend")
    def build(stages):
        @T.prim_func
        def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8, 128), "float32")):
            with T.Kernel(2) as core:
                x = T.alloc_shared((128,), "float32")
                y = T.alloc_shared((128,), "float32")
                T.annotate_buffer_versions({x: stages, y: stages})
                for t in T.Pipelined(4, num_stages=stages):
                    T.copy(x_gm[core * 4 + t, :], x)
                    with T.SimdVF():
                        for j in T.Parallel(128):
                            y[j] = x[j] * 2
                    T.copy(y, y_gm[core * 4 + t, :])

        return main

    single, double = build(1).profile(X), build(2).profile(X)
    assert torch.equal(double.output, 2 * X)
    placed = {each.name: (each.buffer.shape, each.address) for each in double.layout.placements}
    assert placed == {"x": ((2, 128), 0), "y": ((2, 128), 1024)}
    assert double.cycles < single.cycles
    loads = [step for step in double.groups[0].steps if step.instruction.pipe.name == "MTE2"]
    assert [step.out.first for step in loads] == [0, 512, 0, 512]
    assert {step.site.text for step in loads} == {"T.copy(x_gm[core * 4 + t, :], x)"}
    waits = {stall.site.text for stall in double.timeline.stalls if stall.pipe.name == "V"}
    assert "with T.SimdVF():" in waits


def test_eager_style_with_a_symbolic_size_and_scalars():
    @tilelang.jit
    def scale(x_gm, factor: T.float32):
        n = T.dynamic("n")
        x_gm: T.Tensor((n, 128), "float32")
        y_gm = T.empty((n, 128), "float32")
        with T.Kernel(n) as core:
            x = T.alloc_shared((128,), "float32")
            T.copy(x_gm[core, :], x)
            x[1] = x[0] + x_gm[core, 2]
            with T.SimdVF():
                for i in T.serial(2):
                    S.vsts(x[i * 64], S.vmuls(S.vld(x[i * 64]), factor))
            T.copy(x, y_gm[core, :])
        return y_gm

    expected = X.clone()
    expected[:, 1] = X[:, 0] + X[:, 2]
    assert torch.equal(scale(X, 3.0), 3 * expected)
    assert torch.equal(scale(X[:3], 0.5), expected[:3] / 2)


def test_padding_and_atomic_stores():
    @T.prim_func
    def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8,), "float32")):
        with T.Kernel(8) as core:
            x = T.alloc_shared((8,), "float32")
            T.copy(x_gm[core, :5], x[:5], pad_value=2.0)
            T.set_atomic("add", "float32")
            T.copy(x, y_gm)
            T.set_atomic_none()

    y = torch.zeros(8)
    tilelang.compile(main)(X, y)
    torch.testing.assert_close(y, torch.cat([X[:, :5].sum(0), torch.full((3,), 16.0)]))


@pytest.mark.parametrize("order", ["flags", "mutex", "nothing"])
def test_synchronisation_by_hand(order):
    @T.prim_func
    def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8, 128), "float32")):
        with T.Kernel(8) as core:
            x = T.alloc_shared((128,), "float32")
            if order == "mutex":
                T.ascend_get_buf("PIPE_MTE2", 3)
            T.copy(x_gm[core, :], x)
            if order == "mutex":
                T.ascend_rls_buf("PIPE_MTE2", 3)
                T.ascend_get_buf("PIPE_MTE3", 3)
            if order == "flags":
                T.ascend_set_flag("MTE2_MTE3", 0)
                T.ascend_wait_flag("MTE2_MTE3", 0)
            T.copy(x, y_gm[core, :])
            if order == "mutex":
                T.ascend_rls_buf("PIPE_MTE3", 3)

    kernel = tilelang.compile(main, -1, pass_configs=MANUAL)
    if order == "nothing":
        error, lines = failure(npulab.RaceError, lambda: kernel(X))
        assert lines == ["T.copy(x_gm[core, :], x)", "T.copy(x, y_gm[core, :])"]
        assert error.next_step == (
            'put T.ascend_set_flag("MTE2_MTE3", id) after the first, '
            'and T.ascend_wait_flag("MTE2_MTE3", id) before the second.'
        )
    else:
        assert torch.equal(kernel(X), X)


def test_buffers_that_share_bytes_keep_their_own_names():
    @T.prim_func
    def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8, 128), "float32")):
        with T.Kernel(8) as core:
            first = T.alloc_shared((128,), "float32")
            second = T.alloc_shared((128,), "float32")
            third = T.alloc_shared((128,), "float32")
            T.copy(x_gm[core, :], first)
            with T.SimdVF():
                for j in T.Parallel(128):
                    second[j] = first[j] + 1
            with T.SimdVF():
                for j in T.Parallel(128):
                    third[j] = second[j] * 2
            T.copy(third, y_gm[core, :])

    run = tilelang.compile(main, -1).profile(X)
    assert torch.equal(run.output, (X + 1) * 2)
    address = {each.name: each.address for each in run.layout.placements}
    assert address["first"] == address["third"] != address["second"]
    assert f"third@{address['third']}" in run.listing


@T.macro
def misaligned(x, y):
    for i in T.serial(2):
        S.vsts(y[i * 64], S.vld(x[i * 3]))


@T.macro
def read_too_far(x, y):
    for i in T.serial(2):
        S.vsts(y[i * 64], S.vld(x[i * 72]))


@T.macro
def write_too_far(x, y):
    for i in T.serial(3):
        S.vsts(y[i * 64], S.vld(x[0]))


@T.macro
def load_too_soon(x, y):
    S.vsts(y[0], S.vld(x[0]))
    S.vsts(y[64], S.vld(y[0]))


@T.macro
def store_too_soon(x, y):
    S.vsts(y[0], S.vld(x[0]))
    S.vsts(x[0], S.vdup(0.0, "float32"))


@T.macro
def store_twice(x, y):
    T.fill(y, 0.0)
    S.vsts(y[64], S.vld(x[0]))


@T.macro
def half_written(x, y):
    S.vsts(y[0], S.vld(x[0]))


@T.macro
def no_start(x, y):
    total = S.alloc_var("float32")
    for i in T.serial(2):
        total = S.vadd(total, S.vld(x[i * 64]))
        S.vsts(y[i * 64], total)


@T.macro
def endless(x, y):
    for i in T.serial(2**30):
        S.vsts(y[i % 2 * 64], S.vld(x[0]))


@T.macro
def squeeze(x, y):
    S.vsts(y[0], S.vsqz(S.vld(x[0])))


@T.macro
def crooked_store(x, y):
    S.vsts(y[3], S.vld(x[0]))


@T.macro
def mask_from_ub(x, y):
    first = S.update_mask(T.cast(x[0], "int32"))
    S.vsts(y[0], S.vld(x[0]), first)


@T.macro
def hybrid_rounding(x, y):
    S.vsts(y[0], S.vcvt(S.vcvt(S.vld(x[0]), "float16", round="ROUND_H"), "float32"))


@pytest.mark.parametrize(
    ("body", "kind", "line", "words"),
    [
        (misaligned, npulab.MisalignedError, "x[i * 3]", "starts at element 3,"),
        (read_too_far, npulab.OutOfBoundsError, "x[i * 72]", "from element 72 to element 135"),
        (write_too_far, npulab.OutOfBoundsError, "y[i * 64]", "write runs outside y"),
        (load_too_soon, npulab.RaceError, "S.vsts(y[0]", 'mem_bar("VST_VLD")'),
        (store_too_soon, npulab.RaceError, "S.vld(x[0])", 'mem_bar("VLD_VST")'),
        (store_twice, npulab.RaceError, "T.fill", 'mem_bar("VST_VST")'),
        (half_written, npulab.UninitializedError, "T.copy(y,", "from 64 to 127"),
        (no_start, npulab.UninitializedError, "S.vadd(total", "total is read before"),
        (endless, npulab.EndlessLoopError, "2**30", "1,073,741,824 times"),
        (squeeze, npulab.UnsupportedError, "S.vsqz", "T.simd.vsqz"),
        (crooked_store, npulab.MisalignedError, "y[3]", "store to y is misaligned"),
        (mask_from_ub, npulab.UnsupportedError, "update_mask", "that is read from UB. "),
        (hybrid_rounding, npulab.UnsupportedError, "ROUND_H", "use one of ROUND_R, "),
    ],
)
def test_what_the_compiler_is_silent_about(body, kind, line, words):
    error, lines = failure(kind, lambda: around(body)(X))
    assert line in lines[0]
    assert words in f"{error.summary} {error.details} {error.next_step}"


def test_a_fault_can_be_let_pass():
    with npulab.options(faults="warn"), pytest.warns(npulab.KernelWarning, match="outside y"):
        y = around(write_too_far)(X)
    assert torch.equal(y, X[:, :64].repeat(1, 2))


@pytest.mark.parametrize("kept", [64, 65])
def test_unwritten_lanes_matter_only_if_a_mask_lets_them_through(kept):
    @T.macro
    def tail(x, y):
        wanted = S.vcmps(S.vci(56, "int32"), kept, op="lt")
        S.vsts(y[0], S.vld(x[0]))
        S.vsts(y[64], S.vsel(S.vld(x[120]), S.vdup(0.0, "float32"), wanted))

    kernel = around(tail, columns=192)
    if kept == 64:
        assert torch.equal(kernel(X)[:, 64:], torch.cat([X[:, 120:], torch.zeros(8, 56)], 1))
    else:
        failure(npulab.UninitializedError, lambda: kernel(X))


@pytest.mark.parametrize("passes", [1, 4])
def test_ub_overflow_whether_or_not_the_compiler_notices(passes):
    @T.prim_func
    def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8, 128), "float32")):
        with T.Kernel(2) as core:
            huge = T.alloc_shared((64_000,), "float32")
            for t in T.Pipelined(passes, num_stages=2):
                T.copy(x_gm[core * 4 + t, :], huge[:128])
                T.copy(huge[:128], y_gm[core * 4 + t, :])

    error, lines = failure(npulab.UBOverflowError, lambda: tilelang.compile(main, -1))
    assert lines == ['huge = T.alloc_shared((64_000,), "float32")']
    assert "256,000" in error.details


def test_a_refusal_of_the_compiler_is_one_message(capfd):
    @T.macro
    def exp(x, y):
        for j in T.Parallel(128):
            y[j] = T.exp(x[j])

    error, _ = failure(npulab.KernelSourceError, lambda: around(exp))
    assert "T.exp(x[j])" in error.details
    assert "T.simd.vexp" in error.next_step
    assert capfd.readouterr().err == ""


def test_a_parse_error_names_the_line():
    @tilelang.jit(out_idx=[-1])
    def build():
        @T.prim_func
        def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8, 128), "float32")):
            with T.Kernel(8) as core:
                T.copy(x_gm[core, :], missing)  # noqa: F821

        return main

    _, lines = failure(npulab.KernelSourceError, build)
    assert "missing" in lines[0]


def test_threads_other_targets_and_other_objects_are_refused():
    @T.prim_func
    def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8, 128), "float32")):
        with T.Kernel(8) as core, T.SimtVF(threads=128):
            for j in T.Parallel(128):
                y_gm[core, j] = x_gm[core, j]

    assert "T.SimtVF" in failure(npulab.UnsupportedError, lambda: tilelang.compile(main))[0].summary
    failure(npulab.UnsupportedError, lambda: tilelang.compile(main, target="cuda"))
    failure(npulab.KernelSourceError, lambda: tilelang.compile(print))


def test_a_factory_keeps_its_own_errors():
    @tilelang.jit
    def build(n):
        raise ValueError(f"{n} is odd")

    with pytest.raises(ValueError, match="3 is odd"):
        build(3)


def test_a_tensor_with_gaps_is_refused():
    @T.prim_func
    def main(x_gm: T.StridedTensor((4, 64), (128, 1), "float32")):
        with T.Kernel(1):
            x_gm[1, 0] = 1.0

    assert "x_gm" in failure(npulab.UnsupportedError, lambda: tilelang.compile(main))[0].summary


def test_flags_past_the_eighth_become_mutexes():
    @T.prim_func
    def main(x_gm: T.Tensor((8, 128), "float32"), y_gm: T.Tensor((8, 128), "float32")):
        with T.Kernel(1):
            a = T.alloc_shared((128,), "float32")
            b = T.alloc_shared((128,), "float32")
            y = T.alloc_shared((128,), "float32")
            T.annotate_buffer_versions({a: 6, b: 6, y: 2})
            for t in T.Pipelined(8, num_stages=6):
                T.copy(x_gm[t, :], a)
                with T.SimdVF():
                    for j in T.Parallel(128):
                        y[j] = a[j]
                T.copy(x_gm[7 - t, :], b)
                with T.SimdVF():
                    for j in T.Parallel(128):
                        y[j] = y[j] + b[j]
                T.copy(y, y_gm[t, :])

    run = tilelang.compile(main, -1).profile(X)
    assert "GetBuf" in run.listing
    assert torch.equal(run.output, X + X.flip(0))
