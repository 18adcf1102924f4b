"""The kernels in kernels/ascendc/. test_softmax.py gives them the cases that all kernels share."""

import math

import pytest
import torch

import npulab
import npulab.ascendc as ac
import softmax_kernels as sk
from softmax_course import cli, editing, samples
from softmax_course.accuracy import meets_rule
from softmax_kernels._runtime import files


def randn(*shape, dtype=torch.float32):
    return (3 * torch.randn(shape, generator=torch.Generator().manual_seed(1))).to(dtype)


def test_only_safe_waits_for_the_vector_unit():
    x = randn(50, 130)
    runs = [sk.profile(x, kernel) for kernel in ("ascendc_safe", "ascendc_brcb", "ascendc")]
    assert all(meets_rule(run.output, x) for run in runs)
    assert [run.listing.count("GetValue") > 0 for run in runs] == [True, False, False]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_a_whole_vocabulary(dtype):
    x = samples.vocabulary_logits().to(dtype)
    assert meets_rule(sk.softmax(x, kernel="ascendc"), x)


def test_long_rows_with_masks_and_nan_take_no_more_ub():
    x = randn(5, 2**18 + 4101)
    x[0, :200_000], x[1], x[2, -1], x[3, 7] = -math.inf, -math.inf, math.nan, math.inf
    run = sk.profile(x, "ascendc")
    assert meets_rule(run.output, x)
    assert run.ub_bytes == sk.build("ascendc", 1, 4096, "float32").ub_bytes


def test_roundings_do_not_pile_up_over_a_thousand_tiles():
    rising = [torch.linspace(0, top, 2**16) for top in (0.001, 0.01, 1, 100)]
    x = torch.stack(rising + [torch.full((2**16,), value) for value in (0.1, 0.3, 0.55, 0.8)])
    assert meets_rule(sk.profile(x, "ascendc", tile_cols=64).output, x)


def test_a_float16_sum_does_not_overflow():
    assert (sk.softmax(torch.zeros(65_536).half(), kernel="ascendc") == 2**-16).all()


@pytest.mark.slow
def test_more_rows_than_a_launch_has_blocks():
    x = randn(70_000, 3)
    assert meets_rule(sk.softmax(x, kernel="ascendc"), x)


def test_a_row_of_very_many_tiles_is_allowed_more_calls():
    endless = "for (;;) Duplicate(lost, 0.0f, BLOCK);"
    build = editing.edited("ascendc", {"Duplicate(lost, 0.0f, BLOCK);": endless})
    with pytest.raises(npulab.KernelError, match="2,000,000"):
        build(1, 8 * 30_000, "float32", tile_cols=8)(torch.zeros(1, 8 * 30_000))


def test_in_place():
    x = randn(3, 5000)
    y = x.clone()
    assert sk.softmax(y, kernel="ascendc", out=y) is y and meets_rule(y, x)


def test_a_row_that_does_not_fit_points_to_the_tiled_kernel():
    with pytest.raises(npulab.UBOverflowError, match='kernel="ascendc"'):
        sk.softmax(torch.zeros(20_000), kernel="ascendc_brcb")


def test_a_built_kernel_refuses_what_it_was_not_built_for():
    with pytest.raises(ValueError, match=r"\(2, 8\) in float32"):
        sk.build("ascendc", 2, 8, "float32")(torch.zeros(3, 8))
    with pytest.raises(TypeError, match="no setting tile_cols"):
        sk.build("ascendc_safe", 2, 8, "float32", tile_cols=8)


def test_an_edit_to_a_file_or_its_header_takes_effect_at_once(tmp_path, monkeypatch):
    assert cli.main(["start", str(tmp_path)]) == 0
    monkeypatch.chdir(tmp_path / "notebooks")
    x, folder = randn(2, 40), tmp_path / "kernels/ascendc"
    assert meets_rule(sk.softmax(x, kernel="ascendc_brcb"), x)
    terms = (x - x.amax(1, keepdim=True)).exp()

    header = folder / "steps.h"
    header.write_text(header.read_text().replace("Div<float", "Mul<float"))
    torch.testing.assert_close(sk.softmax(x, kernel="ascendc_brcb"), terms * terms.sum(1)[:, None])

    file = folder / "brcb.cpp"
    file.write_text(file.read_text().replace("DivBlock(row, blocks, len);", "// no division"))
    run = sk.profile(x, "ascendc_brcb")
    torch.testing.assert_close(run.output, terms)
    assert "// no division" in run.source
    assert "PairSoftmax" in repr(ac.load(folder / "PairSoftmax"))


def test_export_says_what_to_do_instead(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["export", "ascendc"]) != 0
    assert "kernels/ascendc/online.cpp is Ascend C" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 1e-3), (torch.float32, 1e-6)])
@pytest.mark.parametrize("shape", [(1,), (17,), (8, 2048), (48 * 16 + 1,), (3, 100_003)])
def test_the_operator_project(shape, dtype, tolerance):
    pair = 2 * randn(2, *shape, dtype=dtype)
    y = ac.load(files.path_of("ascendc/PairSoftmax"))(*pair)
    assert (y.double() - pair.double().softmax(0)[0]).abs().max() < tolerance


def test_an_edited_copy_leaves_the_file_alone():
    x = randn(2, 40)
    build = editing.edited("ascendc_brcb", {"Div<float": "Mul<float"})
    assert not meets_rule(build(2, 40, "float32")(x), x)
    assert meets_rule(sk.softmax(x, kernel="ascendc_brcb"), x)


def test_an_edited_project_changes_on_both_sides():
    changes = {"= 8192;...": "= 64;", "Sub(yLocal, bLocal, aLocal": "Sub(yLocal, aLocal, bLocal"}
    operator, pair = editing.load_cpp("ascendc/PairSoftmax", changes), randn(2, 4096)
    assert operator.tiling(*pair).fields["tileLength"] == 16
    torch.testing.assert_close(operator(*pair), pair.softmax(0)[1])
    with pytest.raises(ValueError, match="occurs 0 times"):
        editing.load_cpp("ascendc/PairSoftmax", {"no such words": ""})
    with pytest.raises(ValueError, match="no Ascend C file or project"):
        editing.load_cpp("safe")
