"""`softmax_flash` and `softmax_flash_v2`, against their formulas in float64."""

import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import softmax_kernels as sk
from softmax_course import accuracy, samples, vendor
from softmax_kernels._runtime import files

FLASH = {1: sk.softmax_flash, 2: sk.softmax_flash_v2}
FORMS = [(torch.float32,) * 2, (torch.float16, torch.float32), (torch.float16,) * 2]
both_versions = pytest.mark.parametrize("version", FLASH)
INF = torch.inf


def random(*shape, dtype=torch.float32, seed=0):
    return (3 * torch.randn(shape, generator=torch.Generator().manual_seed(seed))).to(dtype)


def formulas(version, src, in_max=None, in_sum=None):
    x = src.double()
    old_max = torch.tensor(-INF) if in_max is None else in_max[..., :1].double()
    old_sum = 0.0 if in_sum is None else in_sum[..., :1].double()
    top = torch.maximum(x.amax(-1, keepdim=True), old_max)
    terms, moved = (x - top).exp(), (old_max - top).exp()
    total = moved * old_sum + terms.sum(-1, keepdim=True)
    if version == 1:
        return terms / total, top, total, moved * old_sum / total
    return terms, top, total, moved


def assert_follows(found, expected):
    for ours, exact in zip(found, expected, strict=False):
        assert accuracy.error_ratio(ours, exact.expand(ours.shape)).max() <= 1


def combined(version, blocks, **options):
    """The whole rows' softmax in float64, by the version's own rule."""
    parts, state = [], ()
    for block in blocks:
        dst, *state, exp_max = FLASH[version](block, *state, **options)
        if exp_max is not None:
            parts = [torch.cat(parts, -1) * exp_max[..., :1]]
        parts.append(dst.double())
    whole = torch.cat(parts, -1)
    return whole if version == 1 else whole / state[1][..., :1]


@both_versions
@pytest.mark.parametrize(("dtype", "stats"), FORMS)
@pytest.mark.parametrize("shape", [(1, 1), (33, 130), (2, 3, 128), (3, 1984), (9, 1985)])
def test_all_four_outputs_follow_the_formulas(version, dtype, stats, shape):
    a, b = random(2, *shape, dtype=dtype)
    first = FLASH[version](a, stats_dtype=stats)
    assert first.exp_max is None
    assert_follows(first[:3], formulas(version, a))
    second = FLASH[version](b, first.row_max, first.row_sum)
    assert_follows(second, formulas(version, b, first.row_max, first.row_sum))
    assert (second.dst.shape, second.dst.dtype) == (shape, dtype)
    for statistic in (*first[1:3], *second[1:]):
        assert statistic.dtype == stats
        assert statistic.shape == (*shape[:-1], 32 // stats.itemsize)
        assert (statistic == statistic[..., :1]).all()


@st.composite
def splits(draw):
    widths = draw(st.lists(st.sampled_from([0, 1, 7, 64, 65, 130, 2050]), min_size=1, max_size=6))
    widths[0] = max(widths[0], 1)
    masks = [draw(st.lists(st.booleans(), min_size=3, max_size=3)) for _ in widths]
    offsets = [draw(st.sampled_from([0, 0, -20, 20])) for _ in widths]
    return widths, masks, offsets, draw(st.integers(0, 999)), draw(st.sampled_from([0, -900, 900]))


@both_versions
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(split=splits())
def test_any_split_gives_the_whole_rows_softmax(version, split):
    widths, masks, offsets, seed, level = split
    x = random(3, sum(widths), seed=seed) + level
    blocks = x.split(widths, -1)
    for number, (block, rows, offset) in enumerate(zip(blocks, masks, offsets, strict=True)):
        block += offset
        if version == 2 or number > 0:
            block[torch.tensor(rows)] = -INF
    assert accuracy.meets_rule(combined(version, blocks).float(), x)


@pytest.mark.parametrize("width", [64, 2000])
@pytest.mark.parametrize(("dtype", "stats"), FORMS)
def test_a_leading_masked_block_poisons_v1_alone(width, dtype, stats):
    x = torch.zeros(2, 3 * width, dtype=dtype)
    x[0, : 2 * width] = -INF
    v1, v2 = (combined(v, x.split(width, -1), stats_dtype=stats) for v in FLASH)
    assert v1[0].isnan().all() and v1[1].isfinite().all()
    assert accuracy.meets_rule(v2.to(dtype), x)
    dst, row_max, row_sum, _ = sk.softmax_flash_v2(x[:, :width], stats_dtype=stats)
    assert (dst[0] == 0).all() and (row_max[0] == -INF).all() and (row_sum[0] == 0).all()


@both_versions
@pytest.mark.parametrize("width", [65, 2100])
def test_hard_rows_stay_in_their_own_row(version, width):
    x = random(7, 2 * width)
    x[0], x[1, 3], x[2, -1], x[3], x[4] = -INF, INF, torch.nan, -5.0, torch.finfo().min
    x[5] += 1000
    assert accuracy.meets_rule(combined(version, x.split(width, -1)).float(), x)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_v1_without_update_is_the_plain_softmax(dtype):
    x = samples.attention_scores().to(dtype)
    assert torch.equal(sk.softmax_flash(x).dst, sk.softmax(x, kernel="brcb"))


@both_versions
def test_the_widest_block(version):
    x = torch.stack([random(2**18), torch.linspace(-9, 0, 2**18), torch.full((2**18,), -0.1)])
    x[2, 0] = 0
    assert_follows(FLASH[version](x)[:3], formulas(version, x))


@both_versions
def test_a_long_chain_of_half_blocks_stays_accurate(version):
    x = torch.stack([random(2**15), torch.linspace(-4, 4, 2**15)]).half()
    found, exact = combined(version, x.split(128, -1)), accuracy.reference(x)
    # V1's dst is subnormal in float16 here, where one rounding is absolute.
    assert ((found - exact).abs() <= 2**-10 * exact + 2**-25).all()


def test_half_statistics_overflow_where_float_ones_do_not():
    zeros = torch.zeros(1, 65536, dtype=torch.float16)
    assert sk.softmax_flash_v2(zeros).row_sum[0, 0] == 65536
    assert sk.softmax_flash_v2(zeros, stats_dtype=torch.float16).row_sum[0, 0] == INF


@both_versions
def test_causal_attention_on_a_real_head(version):
    q, k, v = samples.attention_head()
    future = torch.ones(128, 128, dtype=torch.bool).triu(1)
    scores = (q @ k.T / 8).masked_fill(future, -INF)
    out, state = 0, ()
    for start, end in pairwise([0, 48, 96, 128]):
        dst, *state, exp_max = FLASH[version](scores[:, start:end], *state)
        out = dst @ v[start:end] + (0 if exp_max is None else out * exp_max[:, :1])
    out = out if version == 1 else out / state[1][:, :1]
    exact = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(out, exact)


@both_versions
@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.T, lambda x: x[:, ::2], lambda x: x[:1].expand(16, 16)]
)
def test_views_work_and_no_input_changes(version, view):
    src = view(random(16, 16))
    inputs = [src, random(16, 1).expand(16, 8), torch.ones(16, 8)]
    before = [each.clone() for each in inputs]
    found = FLASH[version](*inputs)
    assert_follows(found, formulas(version, *before))
    for each in found:
        each.fill_(7)
    assert all(map(torch.equal, inputs, before))


def test_numpy_in_gives_numpy_out():
    x = random(3, 40).numpy()
    first = sk.softmax_flash(x[:, :20].astype(np.float16), stats_dtype=np.float16)
    second = sk.softmax_flash(x[:, 20:].astype(np.float16), first.row_max, first.row_sum)
    assert all(isinstance(each, np.ndarray) and each.dtype == np.float16 for each in second)


@pytest.mark.parametrize("shape", [(), (5,), (0, 8), (4, 0), (2, 0, 3)])
def test_shapes_with_little_or_nothing_to_do(shape):
    x = torch.zeros(shape)
    first = sk.softmax_flash_v2(x)
    second = sk.softmax_flash_v2(x, first.row_max, first.row_sum)
    assert torch.equal(second.dst, torch.ones(shape))
    assert torch.equal(second.row_sum, torch.full((*shape[:-1], 8), 2.0 * (1, *shape)[-1]))


X, STAT = torch.zeros(4, 16), torch.ones(4, 8)
HALF_STAT = torch.ones(4, 16).half()


@both_versions
@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        (([1.0],), TypeError, "src is a list"),
        ((X.double(),), TypeError, "takes float16 or float32"),
        ((X.bfloat16(),), TypeError, "takes float16 or float32"),
        ((X.clone().requires_grad_(),), ValueError, "requires grad"),
        ((torch.zeros(1).expand(2**18 + 1),), ValueError, "262,144. Split it"),
        ((torch.zeros(1).expand(2**27, 1),), ValueError, "rows; the limit"),
        ((X, STAT), ValueError, "go together"),
        ((X, None, STAT), ValueError, "go together"),
        ((X, 0.0, 1.0), TypeError, "in_max is a float"),
        ((X, STAT[:, :1], STAT), ValueError, r"must have \(4, 8\)"),
        ((X, STAT, STAT[:3]), ValueError, "in_sum has shape"),
        ((X, STAT.cumsum(1), STAT), ValueError, "one value in all 32 bytes"),
        ((X, STAT, -STAT), ValueError, "Check the order"),
        ((X, HALF_STAT, HALF_STAT), TypeError, "all float16 when src is"),
        ((X.half(), STAT, HALF_STAT), TypeError, "must all be float32"),
    ],
)
def test_bad_arguments_name_the_cause(version, args, error, message):
    with pytest.raises(error, match=message):
        FLASH[version](*args)


@pytest.mark.parametrize(
    ("shape", "dtype", "expected"),
    [
        ((8, 64), torch.float32, True),
        ((8, 64), torch.float16, False),
        ((16, 192), "float16", True),
        ((8, 1984), np.float32, True),
        ((8, 2048), "float32", False),
        ((8, 96), "float32", False),
        ((12, 128), "float32", False),
        ((0, 128), "float32", False),
    ],
)
def test_the_basic_block_rule(shape, dtype, expected):
    assert sk.is_basic_block(*shape, dtype) is expected


@both_versions
def test_a_profile_has_the_output_and_the_forks_ub_bytes(version):
    x = samples.attention_scores()
    run = sk.profile_flash(x, version=version)
    assert torch.equal(run.output.dst, FLASH[version](x).dst)
    recorded = vendor.record("flash").case(256, 256, "float32", version, "float32")
    assert (run.ub_bytes, run.scalar_waits) == (recorded.ub_bytes, 0)
    assert ("Div" in run.listing) == (version == 1)


@pytest.mark.parametrize("name", ["flash", "flash_wide", "flash_example"])
def test_the_fork_reads_no_value_back(name):
    assert {(case.refusal, case.get_values) for case in vendor.record(name).cases} == {(None, 0)}


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("flash_tiles.py", "T.tile.exp(out, out)", "T.tile.abs(out, out)"),
        ("flash.py", '-T.infinity("float32")', "0.0"),
    ],
)
def test_an_edit_is_noticed_and_so_is_its_undoing(file, old, new, tmp_path, monkeypatch):
    for path in Path(sk.__file__).parent.glob("*.py"):
        shutil.copy(path, tmp_path)
    x, edited = random(3, 10), tmp_path / file
    before = sk.softmax_flash(x).dst
    with monkeypatch.context() as patch:
        patch.setattr(files, "path_of", lambda name: tmp_path / f"{name}.py")
        edited.write_text(edited.read_text().replace(old, new))
        assert not torch.allclose(sk.softmax_flash(x).dst, before)
    assert torch.equal(sk.softmax_flash(x).dst, before)
    from softmax_kernels.flash_tiles import shifted_exp

    assert "tile.exp" in shifted_exp.source  # a learner's kernel gets the restored blocks too
