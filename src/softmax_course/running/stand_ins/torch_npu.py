"""What a script gets from `import torch_npu`, and finds at `torch.npu`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

import torch

from softmax_course.running.stand_ins.namespaces import missing, namespace, nothing, refusal
from softmax_course.running.stand_ins.timers import Event

__version__ = torch.__version__
#: A 910B1 has 24 AI cores, each with two vector cores. Source: PyPTO, `A2A3.ini`.
_A2 = {"name": "Ascend910B1 (virtual)", "cube_core_num": 24, "vector_core_num": 48}
#: Source: PyPTO, `950PR_958x.ini`.
_A950 = {"name": "Ascend950PR (virtual)", "cube_core_num": 32, "vector_core_num": 64}
_properties = SimpleNamespace(**_A2)


@contextmanager
def starting_as_a2() -> Iterator[None]:
    """Each script finds an A2, whatever the one before it imported."""
    vars(_properties).update(_A2)
    yield


def become_950() -> None:
    """For a script that has imported a language which only the 950 runs."""
    vars(_properties).update(_A950)


class _Stream:
    """A kernel has finished when its call returns, so every stream is the same."""

    npu_stream = 0
    __init__ = synchronize = wait_stream = wait_event = nothing


def _no_graphs(name: str) -> Any:
    return refusal("script-records-graph", f"torch.npu.{name}")


npu = namespace(
    "torch.npu",
    is_available=lambda: True,
    is_initialized=lambda: True,
    is_bf16_supported=lambda: True,
    device_count=lambda: 1,
    current_device=lambda: 0,
    get_device_name=lambda device=None: _properties.name,
    get_device_properties=lambda device=None: _properties,
    manual_seed=torch.manual_seed,
    manual_seed_all=torch.manual_seed,
    Event=Event,
    Stream=_Stream,
    current_stream=_Stream,
    default_stream=_Stream,
    stream=nullcontext,
    device=nullcontext,
    config=SimpleNamespace(allow_internal_format=False),
    NPUGraph=_no_graphs("NPUGraph"),
    graph=_no_graphs("graph"),
    **dict.fromkeys(
        ("init", "synchronize", "set_device", "set_stream", "empty_cache", "set_compile_mode"),
        nothing,
    ),
)


def _operator(name: str) -> Any:
    if not name.startswith("npu_"):
        raise missing(f"torch_npu.{name}")
    return refusal("script-needs-cann", f"torch_npu.{name}")


__getattr__ = _operator
#: `torch.ops.npu` has the same operators.
operators = namespace("torch.ops.npu")
vars(operators)["__getattr__"] = _operator
