"""Where a launch's tensors lie, so that two arguments with the same bytes count as one memory."""

from math import prod
from typing import NamedTuple

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.ir.dtypes import Array
from npulab.ir.program import Buffer


class Place(NamedTuple):
    #: The lowest of the tensors that overlap, which stands for them all.
    memory: Buffer
    #: Bytes from the start of that tensor.
    start: int


class TensorMap:
    def __init__(self, tensors: dict[Buffer, Array], shapes: dict[Buffer, tuple[int, ...]]) -> None:
        self.bytes, self.shapes = tensors, shapes
        self.places: dict[Buffer, Place] = {}
        addresses = {tensor: raw.ctypes.data for tensor, raw in tensors.items()}
        end = -1
        for tensor in sorted(tensors, key=addresses.__getitem__):
            if addresses[tensor] >= end:
                memory = tensor
            self.places[tensor] = Place(memory, addresses[tensor] - addresses[memory])
            end = max(end, addresses[tensor] + tensors[tensor].nbytes)

    def element(self, tensor: Buffer, address: int) -> str:
        """The name of the element at this address of the tensor's memory."""
        shape = self.shapes[tensor]
        position = (address - self.places[tensor].start) // tensor.itemsize
        index = np.unravel_index(position, shape) if 0 <= position < prod(shape) else (position,)
        return f"{tensor.name}[{', '.join(map(str, index))}]"


def same_memory(tensor: Buffer, other: Buffer) -> list[Text]:
    """The note for a report in which accesses to these two tensors meet."""
    return [] if tensor is other else [Text("same-memory", name=tensor.name, other=other.name)]
