"""The Ascend C that the vendor's compiler made of our kernels, against the kernels themselves."""

import re
from importlib import import_module
from pathlib import Path

import pytest
import torch

import softmax_course
from npulab.ascendc import rewriting
from npulab.ascendc.library import Library

RECORDED = sorted(Path(softmax_course.__file__).parent.glob("data/vendor/*/*.cpp"))
STAND_IN = Path(__file__).parent.resolve() / "fork"


def test_there_are_recordings():
    assert RECORDED


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_recorded_cpp_gives_the_bits_of_the_a2_dialect(path):
    name, generator = path.parent.name, torch.Generator().manual_seed(0)
    arguments = [int(each) if each.isdigit() else each for each in path.stem.split("_")]
    inputs = [torch.randn(arguments[:2], generator=generator) * 4]
    if name == "add":
        inputs.append(torch.randn(arguments[:2], generator=generator))
    if name == "flash":
        statistics = torch.rand(2, arguments[0], 1, generator=generator) * 20
        inputs += statistics.expand(-1, -1, 8).contiguous()
    wanted = import_module(f"softmax_kernels.{name}").build(*arguments)(*inputs)
    wanted = [wanted] if isinstance(wanted, torch.Tensor) else wanted

    file = rewriting.read(path)
    kernel, blocks = re.search(r"(\w+)<<<(\d+)", file.text).groups()
    outputs = [torch.zeros_like(each) for each in wanted]
    library = Library(rewriting.Sources([file], [STAND_IN]))
    getattr(library, kernel)[int(blocks)](*inputs, *outputs, 0)

    for got, want in zip(outputs, wanted, strict=True):
        assert torch.equal(got.view(torch.int32), want.view(torch.int32))
