"""The UB map of a lowered kernel, by the learner's names.

The compiler turns every buffer into an offset in one array, and buffers may share bytes. The same
access before and after that pass tells whose it is, and the difference is the buffer's address.
"""

from dataclasses import replace
from math import prod
from typing import Any

from tvm import arith, tirx

from npulab.diagnostics.errors import KernelError, UnsupportedError
from npulab.ir.chip import whole_blocks
from npulab.ir.hardware import Space
from npulab.ir.layout import Layout, Placement, overflow_error
from npulab.ir.program import Buffer
from npulab.isa.chips import A950
from npulab.tir.lowering import UB_SCOPES, Lowered, declared_buffers, header_of, nodes


class Placer:
    def __init__(self, lowered: Lowered) -> None:
        self._header = header_of(lowered.written)
        self._declared = declared_buffers(lowered.written)
        #: The bytes from one version of a buffer to the next.
        self.pitches: dict[Buffer, int] = {}
        self._placed: dict[Any, Placement] = {}
        self._owners: dict[Any, Placement] = {}

        unplaced = nodes(lowered.unplaced.body)
        allocations = {n.buffer.data: n.buffer for n in unplaced if isinstance(n, tirx.AllocBuffer)}
        before, after = _accesses(unplaced), _accesses(nodes(lowered.device.body))
        if len(before) != len(after):
            raise UnsupportedError.of("buffers-not-followed", self._header)
        for old, new in zip(before, after, strict=True):
            data, dtype, old_offset = parts_of(old)
            if data not in self._placed:
                address = _at_zero(parts_of(new)[2] - old_offset) * dtype.bits // 8
                self._placed[data] = self._place(allocations[data], address)
            self._owners[new] = self._placed[data]
        self.layout = Layout(tuple(self._placed.values()), A950.ub_capacity)

    def owner(self, access: Any) -> Placement | None:
        """The buffer behind a pointer, a load or a store of the device function, if it is in UB."""
        return self._owners.get(access)

    def faults(self) -> list[KernelError]:
        layout = self.layout
        ordered = sorted(layout.placements, key=lambda each: each.address)
        culprit = next((each for each in ordered if each.end > layout.capacity), None)
        if culprit is None:
            return []
        sizes = {each.buffer: each.size for each in ordered}
        return [
            overflow_error(
                "ub-overflow-unchecked", culprit.buffer, sizes, layout.capacity, end=culprit.end
            )
        ]

    def _place(self, allocation: Any, address: int) -> Placement:
        size = whole_blocks(prod(map(int, allocation.shape)) * allocation.dtype.bits // 8)
        same = [buffer for data, buffer in self._declared if data.same_as(allocation.data)]
        named = [buffer for _, buffer in self._declared if buffer.name == allocation.name]
        scratch = Buffer(allocation.name, (size,), "uint8", Space.UB, self._header, hidden=True)
        buffer = [*same, *named, scratch][0]
        n_bytes = prod(buffer.fixed_shape) * buffer.itemsize
        versions = max(size // whole_blocks(n_bytes), 1)
        pitch = size // versions
        if versions > 1:
            one = buffer.shape if pitch == n_bytes else (pitch // buffer.itemsize,)
            buffer = replace(buffer, shape=(versions, *one))
        self.pitches[buffer] = pitch
        return Placement(buffer, address, size)


def is_pointer(node: Any) -> bool:
    return isinstance(node, tirx.Call) and node.op.name.endswith("tvm_access_ptr")


def parts_of(access: Any) -> tuple[Any, Any, Any]:
    """The variable, the dtype and the offset in elements of a pointer, a load or a store."""
    if is_pointer(access):
        return access.args[1], access.args[0].dtype, access.args[2]
    index = access.indices[0]
    return access.buffer.data, access.buffer.dtype, getattr(index, "base", index)


def _accesses(found: list[Any]) -> list[Any]:
    return [
        node
        for node in found
        if (is_pointer(node) or isinstance(node, tirx.BufferLoad | tirx.BufferStore))
        and parts_of(node)[0].type_annotation.storage_scope in UB_SCOPES
    ]


def _at_zero(expr: Any) -> int:
    """The value of an expression in which the variables and the loads cancel out."""

    def zero(node: Any) -> Any:
        return tirx.const(0, node.dtype)

    only = ["tirx.Var", "tirx.BufferLoad"]
    constant = tirx.stmt_functor.ir_transform(tirx.Evaluate(expr), zero, None, only).value
    return int(arith.Analyzer().simplify(constant))
