"""What a script gets from `kernel.get_profiler()`: random inputs, a check and a timer."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from npulab import KernelArgumentError
from npulab.ir.program import Buffer
from npulab.runtime.kernel import Kernel
from softmax_course.running.stand_ins.timers import do_bench


class Profiler:
    def __init__(self, kernel: Kernel, tensor_supply_type: Any = None) -> None:
        self.func = kernel
        self._supply = getattr(tensor_supply_type, "name", "Auto")

    def __call__(self, *args: Any) -> Any:
        return self.func(*args)

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        return (func or self.func)(*self._inputs())

    def do_bench(
        self,
        func: Callable[..., Any] | None = None,
        *_: Any,
        input_tensors: Sequence[Any] | None = None,
        **__: Any,
    ) -> float | list[float]:
        inputs = self._inputs(input_tensors)
        return do_bench(lambda: (func or self.func)(*inputs))

    def assert_allclose(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        atol: float = 1e-2,
        rtol: float = 1e-2,
        max_mismatched_ratio: float = 0.01,
    ) -> None:
        # Importing it loads TileLang, which a PyPTO Pro script does without.
        from softmax_course.running.stand_ins.tilelang_fork import utils

        inputs = self._inputs(input_tensors)
        expected, actual = _listed(reference_program(*inputs)), _listed(self.func(*inputs))
        if len(actual) != len(expected):
            raise AssertionError(f"{len(actual)} outputs, but the reference has {len(expected)}.")
        for ours, theirs in zip(actual, expected, strict=True):
            utils.torch_assert_close(ours, theirs, rtol, atol, max_mismatched_ratio)

    def _inputs(self, given: Sequence[Any] | None = None) -> Sequence[Any]:
        return list(map(self._tensor, self.func.inputs)) if given is None else given

    def _tensor(self, param: Any) -> torch.Tensor:
        if not isinstance(param, Buffer) or not all(isinstance(n, int) for n in param.shape):
            raise KernelArgumentError.of("profiler-needs-inputs", name=param.name)
        shape, dtype = param.fixed_shape, getattr(torch, param.dtype)
        if self._supply in ("Zero", "One"):
            values = torch.full(shape, int(self._supply == "One"))
        elif self._supply == "Integer" or not dtype.is_floating_point:
            values = torch.randint(-2 if dtype.is_signed else 0, 3, shape)
        elif self._supply in ("Normal", "Randn"):
            values = torch.randn(shape) - int(self._supply == "Normal")  # the fork's mean is -1
        else:
            values = torch.rand(shape) * 2 - 1
        return values.to("npu", dtype)


def _listed(outputs: Any) -> list[torch.Tensor]:
    return [outputs] if isinstance(outputs, torch.Tensor) else list(outputs or [])
