"""A launch has at most 65,535 blocks, and the course's functions take more rows than that."""

import pytest
import torch

import npulab
import softmax_kernels as sk
from softmax_kernels._runtime import catalog, files, splitting


def scores(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_softmax_profile_and_build_split_their_launch():
    x = scores(140_000, 8)
    y, run = sk.softmax(x, kernel="safe"), sk.profile(x, kernel="safe")
    built = sk.build("safe", *x.shape, "float32")

    torch.testing.assert_close(y, x.softmax(-1))
    assert torch.equal(run.output, y) and torch.equal(built(x), y)
    assert (run.n_cores, run.bytes_loaded, run.shape) == (140_000, x.nbytes, (140_000, 8))
    assert run.cycles == pytest.approx(2 * sk.profile(x[:70_000], kernel="safe").cycles, rel=0.01)
    assert built.layout.ub_bytes == run.ub_bytes
    *_, last = built.step_through(x, core=139_999).snapshots
    assert last.buffers["y_ub"].tolist() == y[-1:].tolist()
    with pytest.raises(npulab.KernelArgumentError):
        built(scores(140_001, 8))


@pytest.mark.slow
def test_auto_and_flash_split_theirs():
    x = scores(16 * 65_535 + 5, 8)
    torch.testing.assert_close(sk.softmax(x), x.softmax(-1))
    result = sk.softmax_flash_v2(x)
    torch.testing.assert_close(result.dst / result.row_sum, x.softmax(-1))
    assert torch.equal(sk.profile_flash(x).output.row_max[:, 0], x.amax(-1))


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "flash",
        "flash_wide",
        *(n for n, e in catalog.CATALOG.items() if e.chip == "a2" and not e.cpp),
    ],
)
def test_a_launch_is_as_full_as_it_may_be(name):
    most = splitting.rows_a_launch(name, 2**24)
    program = catalog.compiled(files.read(name), most, 64, "float32").program
    blocks = program.core_count // 2
    assert blocks == 65_535 or (most == 2**24 and blocks < 65_535)
