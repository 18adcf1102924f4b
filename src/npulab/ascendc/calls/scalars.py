"""The scalar unit's own reads and writes, and DumpTensor."""

from math import prod
from typing import Any

from npulab.ascendc.issuer import Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.ir.dtypes import Array
from npulab.ir.steps import View
from npulab.isa import scalars
from npulab.isa.numerics import widen


@lowers("GetValue")
@lowers("ReadInput")
def _get_value(issuer: Issuer, element: Tensor) -> View:
    bits = element.read_as(f"uint{8 * element.itemsize}")
    register = issuer.core.register(issuer.site, bits.dtype.name)
    issuer.issue(scalars.GET_VALUE, register, bits.flat(1))
    return register


@lowers("SetValue")
def _set_value(issuer: Issuer, element: Tensor, value: Any) -> None:
    issuer.issue(scalars.SET_VALUE, element.flat(1), value)


@lowers("DumpTensor")
def _dump(issuer: Issuer, tensor: Tensor, desc: int, count: int, *shape: int) -> View:
    def show(values: Array) -> None:
        place = f"name={tensor.buffer.name}, position={tensor.buffer.space.upper()}"
        print(f"DumpTensor: desc={desc}, data_type={tensor.dtype.name}, {place}")
        print(widen(values[0]).reshape(shape if shape and prod(shape) == count else -1))

    register = issuer.core.register("DumpTensor", "uint32")
    issuer.barrier(None)
    issuer.issue(scalars.SET_VALUE, register, 0)
    issuer.issue(scalars.output("DumpTensor", show), register, tensor.flat(count))
    return register
