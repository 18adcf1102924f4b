"""Races, unwritten reads and shared bytes in global memory, however the cores are grouped."""

import random
from itertools import combinations

import pytest
import tilelang.ascend.language as N
import torch

import npulab
import npulab.native
import npulab.pypto.language as pl
import softmax_kernels as sk
from npulab.runtime import launch
from npulab.sanitizer import footprints, sharing
from softmax_course.editing import edited
from tests.written_kernels import written

X = torch.arange(1.0, 257).reshape(4, 64)
LOAD, STORE, WAIT = "T.copy(x[row, :], a)", "T.copy(a, y[row, :])", "T.barrier_all()"
MADE = {"workspace_idx": 1, "out_idx": 2}
GROUPINGS = {
    "together": [],
    "in waves": [(launch, "_MAX_CORES_PLANNED", 1), (sharing, "_MAX_SET_ASIDE", 0)],
    "in pieces": [(footprints, "_MAX_RUNS", 1), (launch, "_WORKING_SET", 1)],
    "alone": [(launch, "_MAX_STEPS_PLANNED", 0), (launch, "_STEPS_BETWEEN_TICKS", 1)],
}


@pytest.fixture(params=GROUPINGS)
def grouping(request, monkeypatch):
    for change in GROUPINGS[request.param]:
        monkeypatch.setattr(*change)


def report(kernel, *args):
    with pytest.raises(npulab.KernelError) as caught:
        kernel(*args)
    return caught.value


def lines_of(error):
    return [site.text for site in error.sites]


def tensors():
    return X.clone(), torch.zeros(4, 64), torch.zeros(4, 64)


def tolerated(kernel, *args):
    """The codes of the warnings."""
    warnings = []
    with npulab.options(faults="tolerate", on_warning=warnings.append):
        kernel(*args)
    return [text.split()[-1] for text in warnings]


def test_a_race_between_pipes_on_one_core_of_many(grouping):
    lines = ["T.copy(a, work[row, :])", "T.copy(work[6 - row, :], b)"]
    kernel = written(LOAD, WAIT, *lines, rows=7, auto=False)
    error = report(kernel, *torch.zeros(3, 7, 64))
    assert (error.code, lines_of(error)) == ("race-read-after-write", lines)
    assert "elements 192 to 255" in error.details


def test_accesses_that_agree_on_the_first_core_are_both_remembered():
    loads = ["T.copy(work[row * 4 + 1, :], b)", "T.copy(work[row * 2 + 1, :], a)"]
    late = "T.copy(c, work[row * 5, :])"
    fill = ['c = T.alloc_ub((64,), "float32")', "T.tile.fill(c, 0)", WAIT]
    error = report(
        written(*fill, *loads, late, blocks=1, rows=8, auto=False), *torch.ones(3, 8, 64)
    )
    assert (error.code, lines_of(error)) == ("race-write-after-read", [loads[0], late])


@pytest.mark.parametrize("seed", range(12))
def test_cores_conflict_as_the_definition_says(seed, grouping):
    """Each core loads and stores random pieces of one tensor; the stores hold the core's number."""
    chance = random.Random(seed)
    lines, uses = ['T.tile.fill(a, T.cast(row, "float32"))'], [{}, {}, {}, {}]
    for kind in chance.choices("rww", k=3):
        step, first = chance.choice([1, 2, 4]), chance.randrange(4)
        column, length = chance.randrange(0, 48, 8), chance.choice([1, 8, 16])
        piece = f"work[row * {step} + {first}, {column} : {column + length}]"
        own = f"{'b' if kind == 'r' else 'a'}[:{length}]"
        lines += [WAIT, f"T.copy({piece}, {own})" if kind == "r" else f"T.copy({own}, {piece})"]
        for core, used in enumerate(uses):
            for element in range(column, column + length):
                used.setdefault((core * step + first, element), set()).add(kind)
    codes = set()
    for one, other in combinations(uses, 2):
        for element in one.keys() & other.keys():
            pairs = {"".join(sorted(a + b)) for a in one[element] for b in other[element]}
            codes |= {{"rw": "cores-race", "ww": "cores-clash"}[pair] for pair in pairs - {"rr"}}
    kernel = written(*lines, rows=16, auto=False)
    if codes:
        assert report(kernel, *torch.zeros(3, 16, 64)).code in codes
    else:
        kernel(*torch.zeros(3, 16, 64))


@pytest.mark.parametrize(("reader", "writer"), [(0, 3), (3, 0)])
def test_a_read_races_with_a_write_in_another_group(reader, writer, grouping):
    read, write = "T.copy(work[0, :], b)", "T.copy(a, work[0, :])"
    branches = [f"if row == {reader}:", f"    {read}", f"if row == {writer}:", f"    {write}"]
    error = report(written(LOAD, *branches, STORE), *tensors())
    assert (error.code, lines_of(error)) == ("cores-race", [write, read])
    assert f"core {writer} writes work[0, 0], vector core {reader} reads" in error.details


def test_atomic_updates_go_together_but_not_with_a_store(grouping):
    add = "T.tile.atomic_add(y[0, :], a)"
    x, work, y = tensors()
    written(LOAD, add)(x, work, y)
    assert torch.equal(y[0], X.sum(0))
    clearing = written(LOAD, "if row == 0:", f"    {STORE}", WAIT, add)
    assert report(clearing, *tensors()).code == "store-meets-atomic"
    assert "torch.zeros" in report(written(LOAD, add, **MADE), X).next_step


def test_equal_stores_are_forgiven_by_their_last_bytes(grouping):
    first = ['T.tile.fill(b, T.cast(row, "float32"))', "T.copy(b[:8], y[cid, 8:16])", WAIT]
    kernel = written(*first, LOAD, "T.copy(a, y[cid, :])")
    x, work, y = tensors()
    x[1], x[3] = x[0], x[2]
    assert report(kernel, x, work, y).code == "equal-stores"
    assert tolerated(kernel, x, work, y) == ["equal-stores"]
    assert torch.equal(y[:2], X[::2])
    x[3, 63] = 0
    with pytest.raises(npulab.OutputClashError, match=r"y\[1, 63\].*\s+wait"):
        tolerated(kernel, x, work, y)


@pytest.mark.parametrize("own", ["cid", "row // 2 + vid * vid - vid"])
def test_equal_stores_are_not_forgiven_where_a_core_reads_them(own, grouping):
    lines = [f"T.copy(x[{own}, :], a)", f"T.copy(a, y[{own}, :])", WAIT]
    assert len(tolerated(written(*lines, "T.copy(y[3, :], b)"), *tensors())) == 1
    with pytest.raises((npulab.RaceError, npulab.OutputClashError)):
        tolerated(written(*lines, "T.copy(y[cid, :], b)"), *tensors())


def test_a_scalar_store_needs_a_line_of_its_own(grouping):
    x, work, y = tensors()
    written("y[0, row * 16 + 3] = x[row, 0]")(x, work, y)
    assert torch.equal(y[0, 3::16], X[:, 0])
    assert report(written("y[0, row * 8] = x[row, 0]"), x, work, y).code == "cores-share-a-line"
    mixed = [
        LOAD,
        "if row == 0:",
        "    y[0, 0] = 1",
        "if row == 3:",
        "    T.copy(a[:8], y[0, 8:16])",
    ]
    assert report(written(*mixed), x, work, y).code == "cores-share-a-line"
    assert tolerated(written("y[0, row // 2 * 16] = x[cid, 0] + 0 * vid"), x, work, y)


@pytest.mark.parametrize("steered", [False, True])
def test_an_unwritten_read_is_reported_where_it_matters(steered, grouping):
    mask = 'm = T.alloc_ub((32,), "uint8")'
    select = [mask, 'T.tile.compare(m, a, 0.0, "GT")']
    select += ['T.tile.select(a, m, a, 0.0, "VSEL_TENSOR_SCALAR_MODE")']
    half = [LOAD, *select * steered, "T.copy(a[:32], work[row, 0:32])", WAIT]
    load = "T.copy(work[row, :], b)"
    unused = written(*half, load, "T.copy(b[:32], a[:32])", STORE, **MADE)
    assert torch.equal(unused(X), X)
    error = report(written(*half, load, "T.tile.add(a, a, b)", STORE, **MADE), X)
    assert (error.code, lines_of(error)) == ("tensor-read-before-write", [load, STORE])

    load = "T.copy(work[row, row // 3 * 8 : row // 3 * 8 + 32], a[:32])"
    error = report(written(*half, load, STORE, **MADE), X)
    assert "from 224 to 231" in error.details


def test_a_core_may_print_what_others_write(capsys):
    assert torch.equal(written(LOAD, STORE, "T.dump_tensor(y, 1, 256)", **MADE)(X), X)
    assert capsys.readouterr().out.count("DumpTensor") == 4


def test_a_tensor_that_the_caller_gives_is_written():
    kernel = written(LOAD, "T.copy(y[row, :], b)", "T.tile.add(a, a, b)", STORE, **MADE)
    assert report(kernel, X).code == "tensor-read-before-write"
    assert torch.equal(kernel(X, out=torch.ones(4, 64)), X + 1)


def test_arguments_that_share_memory(grouping):
    both, kernel = torch.arange(320.0).reshape(5, 64), written(LOAD, "T.tile.add(a, a, a)", STORE)
    x = X.clone()
    kernel(x, torch.zeros(4, 64), x)
    assert torch.equal(x, 2 * X)
    error = report(kernel, both[:4], x, both[1:])
    assert error.code == "cores-race" and "x and y share memory" in error.details

    unordered = written("T.tile.fill(b, 0)", WAIT, LOAD, "T.copy(b, y[row, :])", auto=False)
    unordered(*tensors())
    assert report(unordered, x, torch.zeros(4, 64), x).code == "race-write-after-read"


@pytest.mark.parametrize("name", ["naive", "safe", "online", "pipelined", "simt", "tuned"])
@pytest.mark.parametrize("shape", [(5, 33), (130, 1000)])
def test_the_courses_kernels_work_in_place(name, shape):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    expected = x.softmax(-1)
    torch.testing.assert_close(sk.softmax(x, kernel=name, out=x), expected)


def native(offset=0, stop=1, out_idx=None):
    @N.prim_func
    def main(x: N.Tensor((4, 64), "float32"), y: N.Tensor((4, 64), "float32")):
        with N.Kernel(4) as core:
            a = N.alloc_shared((1, 64), "float32")
            N.copy(x[(core + offset) % 4 : (core + offset) % 4 + stop, :], a)
            N.copy(a, y[core : core + 1, :])

    return npulab.native.compile(main, out_idx=out_idx)


def test_the_native_dialect():
    x = X.clone()
    native()(x, x)
    assert report(native(offset=1), x, x).code == "cores-race"
    assert report(native(out_idx=0), x).code == "tensor-read-before-write"
    error = report(native, 0, 0)
    assert error.code == "empty-slice" and "stop" in error.sites[0].text


def pypto():
    @pl.jit(auto_mutex=True)
    def kernel(x: pl.Tensor[[4, 64], pl.DT_FP32], y: pl.Tensor[[4, 64], pl.DT_FP32]):
        kind = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32, valid_shape=[-1, -1])
        tiles = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0])
        with pl.section_vector():
            row, a = pl.get_block_idx(), tiles.next()
            pl.load(a, x, [row, 0])
            pl.store(y, a, [row, 0])

    return kernel


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("x, [row, 0]", "y, [3 - row, 0]", "cores-race"),
        ("pl.store(y, a, [row, 0])", "y[0, row] = 1.0", "cores-share-a-line"),
        ("y, a, [row, 0]", "y, a, [0, 0]", "equal-stores"),
        ("pl.load(", "pl.set_validshape(a, [row - row, 64]); pl.load(", "empty-slice"),
    ],
)
def test_pypto(old, new, code):
    assert report(edited(pypto, {old: new})()[4], torch.ones(4, 64), X.clone()).code == code
