"""What a launch leaves undone: elements of an output that no core writes."""

from collections.abc import Sequence
from math import prod

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import UnwrittenOutputError, fault
from npulab.diagnostics.places import Site
from npulab.ir.hardware import Pipe, Space
from npulab.ir.program import Buffer
from npulab.ir.steps import Step
from npulab.sanitizer import stretches
from npulab.sanitizer.footprints import Use
from npulab.sanitizer.sharing import SharingCheck
from npulab.sanitizer.stretches import END, START
from npulab.sanitizer.tensors import TensorMap


def check_complete(
    tensor: Buffer, tensors: TensorMap, sharing: SharingCheck, kernel: Site, n_cores: int
) -> None:
    shape, (memory, start) = tensors.shapes[tensor], tensors.places[tensor]
    whole = stretches.table(np.array([start]), prod(shape) * tensor.itemsize)
    gaps = stretches.parts(whole, sharing.written(memory), inside=False)
    if not len(gaps) or sharing.first_use(tensor, Use.ATOMIC):
        return
    store = sharing.first_use(tensor, Use.WRITE)
    load = None if store else sharing.first_use(tensor, Use.READ)
    if load and load.tensor is tensor:
        fault(only_read(tensor, load.site))
        return
    error = UnwrittenOutputError.of(
        "output-partly-unwritten" if store else "output-unwritten",
        kernel,
        *([store.site] if store else []),
        name=tensor.name,
        size=prod(shape),
        shape=shape,
        missing=-(-int((gaps[:, END] - gaps[:, START]).sum()) // tensor.itemsize),
        first=tensors.element(tensor, gaps[0, START]),
        last=tensors.element(tensor, gaps[-1, END] - 1),
        cores=n_cores,
        cure=Text("cover-the-output"),
    )
    fault(error)


def load_over_result(steps: Sequence[Step]) -> Step | None:
    """The last step, if it loads over what was just computed: a store the wrong way round."""
    if not steps or steps[-1].instruction.pipe != Pipe.MTE2:
        return None
    load = steps[-1]
    from_tensor = any(view.buffer.space == Space.GM for view in load.reads)
    computed = any(
        step.out.buffer is load.out.buffer and step.instruction.pipe == Pipe.V and step.reads
        for step in steps
    )
    return load if from_tensor and computed else None


def only_read(tensor: Buffer, site: Site) -> UnwrittenOutputError:
    cure = Text("store-not-load", name=tensor.name)
    return UnwrittenOutputError.of("output-only-read", site, name=tensor.name, cure=cure)
