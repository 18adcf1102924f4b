"""PyPTO Pro's kernels outside SIMT functions: tiles, transfers, mutexes and flags."""

import pytest
import torch

import npulab
import npulab.pypto.language as pl
from softmax_course.editing import edited

Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
TILE = pl.TileType(shape=[8, 16], dtype=pl.DT_FP32, valid_shape=[-1, -1])
COLUMN = pl.TileType(shape=[8, 1], dtype=pl.DT_FP32, layout=pl.DN)


def numbers(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)) + 0.5


def streamed():
    """Double-buffered, on any number of cores and any shape up to 16 columns."""

    @pl.jit(auto_mutex=True)
    def kernel(x: Matrix, y: Matrix, scale: pl.DT_FP32):
        inputs = pl.make_tile_group(type=TILE, addrs=0, mutex_ids=[0, 1])
        outputs = pl.make_tile_group(type=TILE, addrs=[1024, 1536], mutex_ids=[2, 3])
        tmp = pl.make_tile(TILE, addr=2048)
        stat = pl.make_tile(COLUMN, addr=2560)
        with pl.section_vector():
            for row in pl.range(pl.get_block_idx() * 8, x.shape[0], pl.get_block_num() * 8):
                a, out = inputs.next(), outputs.next()
                valid = [pl.min(8, x.shape[0] - row), x.shape[1]]
                pl.set_validshape(a, valid)
                pl.set_validshape(out, valid)
                pl.load(a, x, [row, 0])
                pl.mul(out, a, scale)
                pl.store(y, out, [row, 0])
                _ = tmp, stat

    return kernel


def run(changes, x, cores=3):
    y = torch.zeros_like(x)
    edited(streamed, changes)()[None, cores](x, y, 2.0)
    return y


@pytest.mark.parametrize(
    ("code", "reference"),
    [
        ("pl.muls(out, a, scale)", lambda x: 2 * x),
        ("pl.exp(out, a); pl.div(out, out, a)", lambda x: x.exp() / x),
        ("pl.expands(out, 3); pl.axpy(out, a, scale)", lambda x: 3 + 2 * x),
        ("pl.maximum(out, a, 1.0); pl.rsqrt(out, out)", lambda x: x.clamp(min=1).rsqrt()),
        ("pl.sum(stat, a, tmp); pl.expand_div(out, a, stat)", lambda x: x / x.sum(1, True)),
        (
            "pl.row_max(stat, a, tmp); pl.row_expand_sub(out, a, stat)",
            lambda x: x - x.amax(1, True),
        ),
        ("pl.mul(out, a, x[0, 0])", lambda x: x * x[0, 0]),
    ],
)
@pytest.mark.parametrize("shape", [(1, 1), (77, 13)])
def test_tile_operations_on_ragged_shapes(code, reference, shape):
    x = numbers(*shape)
    torch.testing.assert_close(run({"pl.mul(out, a, scale)": code}, x), reference(x))


def test_two_slots_let_a_load_overlap_a_store():
    x = numbers(256, 16)
    single = edited(
        streamed, {"[0, 1]": "[0]", "[1024, 1536], mutex_ids=[2, 3]": "1024, mutex_ids=[0]"}
    )
    one, two = (build()[1].profile(x, x.clone(), 2.0) for build in (single, streamed))
    assert two.cycles < 0.7 * one.cycles
    assert "inputs[0]@0" in two.listing and "inputs[1]@512" in two.listing
    assert two.listing.index("inputs[0]") < two.listing.index("inputs[1]")


@pytest.mark.parametrize(
    ("old", "new", "error", "words"),
    [
        ("auto_mutex=True", "auto_mutex=False", npulab.RaceError, "pl.system.sync_src"),
        ("mutex_ids=[2, 3]", "depth=2", npulab.RaceError, "give the tile a mutex"),
        ("[1024, 1536]", "[256, 1536]", npulab.KernelError, "share addresses|overlap"),
        ("[1024, 1536]", "[1028, 1536]", npulab.MisalignedError, "0x0420"),
        ("TILE, addr=2048", "pl.TileType([2, 9], pl.DT_FP32), addr=2048",
         npulab.MisalignedError, "pad it to 16"),
        ("addr=2048", "addr=253_472", npulab.UBOverflowError, "253,952"),
        ("[2, 3]", "[2, 32]", npulab.KernelSourceError, "0 to 31"),
        ("[1024, 1536]", "[1024]", npulab.KernelSourceError, "one address"),
        ("pl.min(8, x.shape[0] - row)", "8", npulab.OutOfBoundsError, "outside x"),
        ("x.shape[1]]", "17]", npulab.OutOfBoundsError, "axis of 16"),
        ("inputs.next()", "inputs[row // 8]", npulab.OutOfBoundsError, "outside its group"),
        ("inputs.next()", "inputs", npulab.KernelSourceError, r"\.current\(\)"),
        ("pl.load(a, x, [row, 0])", "pl.load(x, a, [row, 0])", npulab.KernelSourceError, "first"),
        ("pl.load(a, x, [row, 0])", "pl.load(a, x)", npulab.KernelSourceError, "offsets"),
        ("pl.load(a, x, [row, 0])", "pass", npulab.UninitializedError, "inputs"),
        ("pl.mul(out, a, scale)", "pl.sub(out, a, stat)", npulab.KernelSourceError, "expand_sub"),
        ("pl.mul(out, a, scale)", "pl.sum(stat, a, tmp, dim=1)", npulab.KernelSourceError, "torch"),
        ("pl.mul(out, a, scale)", "pl.matmul(out, a, a)", npulab.UnsupportedError, "pl.matmul"),
        ("pl.mul(out, a, scale)", "pl.simt.syncthreads()", npulab.KernelSourceError, "only inside"),
        ("pl.mul(out, a, scale)", "pl.pto_assert(row < 0, 'row %d', row)",
         npulab.KernelError, "row 0"),
        ("pl.get_block_idx() * 8", "0", npulab.OutputClashError, "two cores"),
        ("scale: pl.DT_FP32", "scale", npulab.KernelSourceError, "needs a type"),
        ("auto_mutex=True", "arch='a2'", npulab.UnsupportedError, "3510"),
    ],
)  # fmt: skip
def test_mistakes_are_reported_in_the_dialects_own_words(old, new, error, words):
    with pytest.raises(error) as caught:
        run({old: new}, numbers(77, 13))
    assert caught.match(words.replace(" ", r"\s+"))
    assert caught.value.sites and "T." not in caught.value.next_step


def by_hand():
    def after(first, second):
        pl.system.sync_src(set_pipe=first, wait_pipe=second, event_id=0)
        pl.system.sync_dst(set_pipe=first, wait_pipe=second, event_id=0)

    @pl.simt.function(max_threads=128)
    def transpose(a: pl.Tile[[8, 16], pl.DT_FP32], b, shift: pl.DT_FP32):
        t = pl.simt.thread_idx()
        b[t.x, t.y] = a[t.y, t.x] + shift

    @pl.jit(arch="a5", auto_mutex=False)
    def kernel(x: pl.Tensor[[8, 16], pl.DT_FP32], y: pl.Tensor[[16, 8], pl.DT_FP32]):
        a = pl.make_tile(TILE, addr=0, size=512)
        b = pl.make_tile(pl.TileType([16, 8], pl.DT_FP32), addr=512)
        with pl.section_vector():
            pl.load(a, x, [0, 0])
            after(pl.PipeType.MTE2, pl.PipeType.V)
            pl.simt.launch(transpose, threads=(16, 8), args=(a, b, x[0, 0]))
            after(pl.PipeType.V, pl.PipeType.MTE3)
            pl.store(y, b, [0, 0])

    return kernel


def test_flags_by_hand_and_the_older_spellings():
    x = numbers(8, 16)
    assert torch.equal(by_hand()[1].with_output()(x), x.T + x[0, 0])


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("after(pl.PipeType.MTE2, pl.PipeType.V)", "pass", npulab.RaceError),
        ("after(pl.PipeType.V, pl.PipeType.MTE3)", "pass", npulab.RaceError),
        ("pl.system.sync_src(", "dict(", npulab.FlagError),
        ("addr=512", "addr=480", npulab.OverlapError),
        ("addr=512", "addr=221_184 - 480", npulab.UBOverflowError),
        ("max_threads=128", "max_threads=64", npulab.KernelSourceError),
        ("args=(a, b,", "args=(b, a,", npulab.KernelSourceError),
    ],
)
def test_mistakes_around_a_launch(old, new, error):
    with pytest.raises(error):
        edited(by_hand, {old: new})()[1].with_output()(numbers(8, 16))


def sharing():
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        a = pl.make_tile_group(type=TILE, addrs=0, mutex_ids=[0]).current()
        b = pl.make_tile_group(type=TILE, addrs=0, mutex_ids=[0]).current()
        pl.load(a, x, [0, 0])
        pl.store(y, a, [0, 0])
        pl.load(b, x, [8, 0])
        pl.store(y, b, [8, 0])

    return kernel


def test_tiles_may_take_turns_at_an_address_but_not_overwrite_live_data():
    x, y = numbers(16, 16), torch.zeros(16, 16)
    sharing()(x, y)
    assert torch.equal(x, y)
    with pytest.raises(npulab.OverlapError) as caught:
        edited(sharing, {"store(y, b": "store(y, a"})()(x, y)
    assert [site.text[:8] for site in caught.value.sites[:2]] == ["pl.load(", "pl.store"]


def test_padding_casts_transposed_loads_and_adding_stores():
    @pl.jit
    def kernel(x: pl.Tensor[[pl.STATIC, 5], pl.DT_FP16], y: Matrix):
        half = pl.TileType([8, 16], pl.DT_FP16, valid_shape=[5, x.shape[0]])
        narrow = pl.make_tile_group(type=half, addrs=0, mutex_ids=[0]).current()
        wide = pl.make_tile(pl.TileType([8, 16], pl.DT_FP32, valid_shape=[5, x.shape[0]]), addr=256)
        padded = pl.TileType([8, 16], pl.DT_FP32, pad=pl.TilePad.min)
        out = pl.make_tile_group(type=padded, addrs=768, mutex_ids=[1]).current()
        pl.load(narrow, x, [0, 0], order=[1, 0])
        pl.cast(wide, narrow, mode=pl.RoundMode.CAST_NONE)
        pl.fillpad(out, wide)
        pl.store_tile(y, out, [1, 0], atomic=pl.AtomicType.AtomicAdd)

    for n_rows in (3, 11):
        x, y, expected = numbers(n_rows, 5).half(), torch.ones(16, 16), torch.ones(16, 16)
        kernel[None, 2](x, y)
        expected[8:] = -torch.inf
        expected[8:13, :n_rows] = 1 + 2 * x.T.float()
        assert torch.equal(y, expected)


def test_scalar_code_steered_by_data(capsys):
    @pl.jit
    def kernel(x: Matrix, y: Matrix, limit: pl.DT_FP32 = 3.0):
        state = pl.struct("State", total=0.0, count=0)
        while state.total < limit:
            state.total += pl.getval(x, state.count)
            state.count += 1
        pl.setval(y, 1, state.total)
        pl.printf("%d terms, %.1f\n", state.count, state.total)

    y = torch.zeros(1, 2)
    kernel(torch.full((2, 3), 0.75), y=y)
    assert y.tolist() == [[0, 3]] and capsys.readouterr().out == "4 terms, 3.0\n"


@pytest.mark.parametrize("cores", [0, -1, 1.5, (None, None)])
def test_bad_core_counts(cores):
    with pytest.raises(npulab.KernelArgumentError, match="cores"):
        streamed()[cores]


def test_bad_arguments():
    x = numbers(8, 16)
    with pytest.raises(npulab.KernelArgumentError, match="outputs included"):
        streamed()(x)
    with pytest.raises(npulab.KernelArgumentError, match="float16"):
        streamed()(x.half(), x, 1.0)
    with pytest.raises(npulab.KernelSourceError, match="only inside a kernel"):
        pl.get_block_idx()


def test_data_can_choose_the_tile():
    @pl.jit
    def kernel(x: Matrix, choice: pl.Tensor[[4], pl.DT_INT32], y: Matrix):
        group = pl.make_tile_group(type=TILE, addrs=0, mutex_ids=[0, 1])
        for i in pl.range(2):
            pl.load_tile(group[i], x, [i, 0])
        copy = pl.make_tile_group(type=TILE, addrs=1024, mutex_ids=[2]).current()
        for i in pl.range(4):
            pl.move(copy, group[choice[i]])
            pl.store_tile(y, copy, [i, 0])

    x, choice = numbers(2, 8, 16), torch.tensor([1, 0, 0, 1], dtype=torch.int32)
    y = torch.zeros(32, 16)
    kernel(x.view(16, 16), choice, y)
    assert torch.equal(y.view(4, 8, 16), x[choice])


def test_a_helper_that_is_defined_again_takes_effect():
    @pl.jit
    def kernel(y: Matrix):
        y[0, 0] = helper()

    y = torch.zeros(1, 1)
    for value in (1.0, 2.0):

        def helper(value=value):
            return value

        kernel(y)
        assert y.item() == value


def test_a_tensor_with_too_few_axes_is_named():
    with pytest.raises(npulab.KernelArgumentError, match=r"x has shape \(16,\).* 2 axes"):
        run({}, numbers(16))
