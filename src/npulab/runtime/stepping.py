"""One core's buffers after each statement, for stepping through a kernel."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from npulab.core.machine import Machine
from npulab.diagnostics.errors import KernelArgumentError, KernelError
from npulab.diagnostics.places import Site
from npulab.ir.chip import whole_blocks
from npulab.ir.dtypes import DTYPES, Array, is_float
from npulab.ir.hardware import Space
from npulab.ir.layout import Layout
from npulab.ir.memory import UNWRITTEN
from npulab.ir.program import Buffer
from npulab.ir.steps import Step, View
from npulab.isa.numerics import widen
from npulab.runtime.launch import Launch

#: Snapshots stop here; the search for the first NaN or inf goes on to the kernel's end.
MAX_STATEMENTS = 2000
_MAX_SNAPSHOT_BYTES = 100_000_000


@dataclass(frozen=True)
class Snapshot:
    """The state just after one statement."""

    site: Site
    #: The buffers and tensors that the statement wrote.
    wrote: tuple[str, ...]
    #: Every UB buffer's contents, with the elements that nothing has written masked.
    buffers: dict[str, Array]


@dataclass(frozen=True)
class NonFinite:
    """The first NaN or infinity that an instruction made, rather than passed on."""

    #: Its place in `Walkthrough.snapshots`.
    statement: int
    site: Site
    buffer: str
    element: int
    value: float


@dataclass(frozen=True, repr=False)
class Walkthrough:
    core: int
    snapshots: tuple[Snapshot, ...]
    #: More than there are snapshots, if the kernel is long.
    n_statements: int
    first_non_finite: NonFinite | None
    #: The fault that stopped the core, if any.
    fault: KernelError | None
    #: How many vector cores the launch has.
    n_cores: int = 1
    #: For each tensor that this core reads, the rows that it reads from, in order.
    rows_read: dict[str, list[int]] = field(default_factory=dict)
    #: The kernel's own file.
    home: str | None = None

    def __repr__(self) -> str:
        return f"<Walkthrough of vector core {self.core}: {self.n_statements:,} statements>"


def walk_through(launch: Launch, layout: Layout, core: int, home: str | None = None) -> Walkthrough:
    if not 0 <= core < launch.n_cores:
        raise KernelArgumentError.of("no-such-core", core=core, last=launch.n_cores - 1)
    recorder, fault = _Recorder(layout), None
    try:
        with np.errstate(all="ignore"):
            launch.run_alone(core, recorder.execute)
    except KernelError as error:
        fault = error
    return Walkthrough(
        core,
        tuple(recorder.snapshots),
        recorder.n_statements,
        recorder.non_finite,
        fault,
        launch.n_cores,
        _rows_of(recorder.loads, launch),
        home,
    )


def _rows_of(loads: list[View], launch: Launch) -> dict[str, list[int]]:
    rows: dict[str, set[int]] = {}
    for view in loads:
        shape = launch.shapes.get(view.buffer, ())
        if len(shape) < 2 or not view.size:
            continue
        if view.picks is None:
            axes = [
                np.arange(n) * stride for n, stride in zip(view.shape, view.strides, strict=True)
            ]
        else:
            axes = [view.picks * view.strides[0]]
        offsets = view.first + sum(np.ix_(*axes))
        found = np.unique(offsets // (shape[-1] * view.buffer.itemsize))
        rows.setdefault(view.buffer.name, set()).update(found.tolist())
    return {name: sorted(found) for name, found in rows.items()}


class _Recorder:
    def __init__(self, layout: Layout) -> None:
        self.snapshots: list[Snapshot] = []
        self.n_statements = 0
        self.non_finite: NonFinite | None = None
        self.loads: list[View] = []
        self._layout = layout
        self._shown = [each.buffer for each in layout.placements if not each.buffer.hidden]
        self._statement: list[Step] = []
        self._bytes_kept = 0

    def execute(self, issued: Step, machine: Machine) -> None:
        # One line may be several instructions; the same instruction again is a loop's next pass.
        if not self._statement or any(
            step.site != issued.site or step.instruction is issued.instruction
            for step in self._statement
        ):
            self._statement = []
            self.n_statements += 1
        self._statement.append(issued)
        self.loads += [view for view in issued.reads if view.buffer.space == Space.GM]
        searching = self.non_finite is None and issued.out.buffer.space == Space.UB
        given = _non_finite_inputs(issued, machine) if searching else (True, True)
        machine.bind(issued)()
        if searching:
            self._search(issued, machine, *given)
        if self.n_statements <= MAX_STATEMENTS and self._bytes_kept < _MAX_SNAPSHOT_BYTES:
            self._snapshot(issued, machine)

    def _search(self, step: Step, machine: Machine, nan_given: Any, inf_given: Any) -> None:
        if not is_float(step.out.dtype):
            return
        values = widen(machine.fixed(step.out))[0]
        made = (np.isnan(values) & np.logical_not(nan_given)) | (
            np.isinf(values) & np.logical_not(inf_given)
        )
        if made.any():
            index = np.argwhere(made)[0]
            element = int(step.out.first + index @ step.out.strides) // step.out.dtype.itemsize
            self.non_finite = NonFinite(
                self.n_statements - 1,
                step.site,
                step.out.buffer.name,
                element,
                float(values[tuple(index)]),
            )

    def _snapshot(self, step: Step, machine: Machine) -> None:
        written = step.out.buffer
        buffers = dict(self.snapshots[-1].buffers) if self.snapshots else {}
        for buffer in self._shown:
            spans = self._layout.spans
            if buffer.name not in buffers or spans[buffer] == spans.get(written):
                buffers[buffer.name] = _contents(buffer, machine.on_chip.bytes_of(buffer)[0])
                self._bytes_kept += buffers[buffer.name].nbytes
        wrote = [each.out.buffer.name for each in self._statement if not each.out.buffer.hidden]
        snapshot = Snapshot(step.site, tuple(dict.fromkeys(wrote)), buffers)
        self.snapshots[self.n_statements - 1 :] = [snapshot]


def _non_finite_inputs(step: Step, machine: Machine) -> tuple[Any, Any]:
    """For each result, whether a NaN goes into it, and whether an infinity does."""
    nan: Any = np.zeros((1, *step.out.shape), bool)
    inf = nan.copy()
    for source in step.sources:
        if isinstance(source, View) and source.buffer.space == Space.GM:
            return True, True  # a load only passes values on
        if not isinstance(source, View | float | np.generic):
            continue
        values = widen(np.asarray(machine.fixed(source)))
        for given, found in ((nan, np.isnan(values)), (inf, np.isinf(values))):
            given |= found if found.shape == given.shape else found.any()
    return nan[0], inf[0]


def _contents(buffer: Buffer, raw: Array) -> Array:
    shape, size = buffer.fixed_shape, buffer.itemsize
    rows, row_bytes = prod(shape[:-1]), shape[-1] * size
    # Copies start each row on a block; a column of single values is packed.
    padded = shape[-1] > 1 and rows * whole_blocks(row_bytes) <= len(raw)
    pitch = whole_blocks(row_bytes) if padded else row_bytes
    kept = raw[: rows * pitch].reshape(rows, pitch)[:, :row_bytes].copy()
    values = kept.view(DTYPES[buffer.dtype]).reshape(shape)
    unwritten = (kept.reshape(*shape, size) == UNWRITTEN).all(-1) & is_float(values.dtype)
    return np.ma.masked_array(widen(values), unwritten)
