"""Runs a program on all its cores.

Cores that issue the same instructions, and differ only in where they point in global memory, form
a group. A group is unrolled and checked once, then executed a few cores at a time, in lock step,
so that their UBs stay in the CPU's cache.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from npulab.core.fusion import fused
from npulab.core.machine import Machine
from npulab.diagnostics.errors import fault
from npulab.diagnostics.places import Site
from npulab.ir.dtypes import Array
from npulab.ir.hardware import TRANSFER_PIPES
from npulab.ir.layout import Layout
from npulab.ir.program import Buffer, Program, Var
from npulab.ir.steps import Issued, Step, View
from npulab.isa.numerics import widen
from npulab.runtime.progress import Progress
from npulab.runtime.run import Group
from npulab.runtime.unroll import Diverged, NeedsData, Unroller
from npulab.sanitizer import blanks
from npulab.sanitizer.empties import EmptySliceCheck
from npulab.sanitizer.footprints import Use
from npulab.sanitizer.outputs import check_complete, load_over_result, only_read
from npulab.sanitizer.races import RaceCheck
from npulab.sanitizer.sharing import SharingCheck
from npulab.sanitizer.tensors import TensorMap
from npulab.sanitizer.undefined import UndefinedCheck

#: UB bytes to work on at a time: few enough to stay in cache, enough to outweigh each call.
_WORKING_SET = 2_000_000
_MAX_LOCK_STEP = 4096
#: These three bound the memory that a plan takes.
_MAX_CORES_PLANNED = 16_384
_MAX_STEPS_PLANNED = 1_000_000
_MAX_OFFSETS_PLANNED = 1_000_000
_MAX_BOUND = 20_000
_STEPS_BETWEEN_TICKS = 2048


class _TooLong(Exception):
    """The instructions are too many to keep."""


class Launch:
    """One call of a kernel. `tensors` holds each tensor's bytes.

    The `outputs` must be wholly written by the end. The `unwritten` tensors hold nothing at first.
    """

    def __init__(
        self,
        program: Program,
        layout: Layout,
        tensors: dict[Buffer, Array],
        arguments: dict[Var, Any],
        outputs: Sequence[Buffer],
        record: bool,
        unwritten: Collection[Buffer] = (),
    ) -> None:
        self._program, self._layout = program, layout
        self._tensors, self._arguments = tensors, arguments
        self._outputs, self._unwritten, self._record = outputs, unwritten, record
        self._empties = EmptySliceCheck()
        self._reversed_store: Step | None = None
        self.groups: list[Group] = []
        host = self._unroller(np.zeros(1, np.int64), lambda issued: None)
        self.n_cores: int = max(host.number(program.core_count), 0)
        self.shapes = {tensor: host.shape_of(tensor) for tensor in tensors}
        self._map = TensorMap(tensors, self.shapes)
        self._sharing = SharingCheck(program, self._map)
        self._progress = Progress(program.name, self.n_cores)

    def run(self) -> None:
        cores_left = self.n_cores
        with np.errstate(all="ignore"), self._progress:
            for first in range(0, self.n_cores, _MAX_CORES_PLANNED):
                wave = np.arange(first, min(first + _MAX_CORES_PLANNED, self.n_cores))
                for cores, steps in self._plan(wave):
                    cores_left -= len(cores)
                    if steps is None:
                        for core in cores:
                            self.run_alone(int(core))
                        continue
                    if not cores_left:
                        self._empties.finish()  # ahead of the faults that an empty slice leads to
                    self._run_group(cores, steps)
            self._check_whole()

    def run_alone(self, core: int, execute: Callable[[Step, Machine], None] | None = None) -> None:
        """Check and execute one core's instructions as they issue, so that data can steer them."""
        cores = np.array([core])
        machine = Machine(self._layout, self._tensors, 1)
        races = RaceCheck(self._program, self._layout, self._map, cores)
        undefined = self._undefined_check(self._unwritten, [0], machine)
        bound: dict[Step, Callable[[], None]] = {}
        recorded: list[Issued] = []
        shown = 0.0

        def execute_bound(step: Step, machine: Machine) -> None:
            nonlocal shown
            if step not in bound:
                if len(bound) > _MAX_BOUND:
                    bound.clear()
                bound[step] = machine.bind(step)
                self._progress.advance(unroller.share_done - shown)
                shown = unroller.share_done
            bound[step]()

        def receive(issued: Issued) -> None:
            races.see(issued)
            if isinstance(issued, Step):
                undefined.see(issued)
                self._sharing.see(issued)
                (execute or execute_bound)(issued, machine)
            if self._record:
                recorded.append(issued)

        def read(register: View, site: Site) -> Any:
            undefined.check_steering(register, site)
            values = widen(machine.fixed(register))[0]
            return values.item() if values.size == 1 else values.copy()

        unroller = self._unroller(cores, receive, read)
        with self._sharing.alone(core):
            unroller.run()
            races.finish()
        self._finish(cores, recorded)
        self._progress.advance(1 - shown)

    def _unroller(self, cores: Array, receive: Any, read: Any = None) -> Unroller:
        return Unroller(
            self._program, self._layout, cores, self._arguments, receive, read, self._empties
        )

    def _undefined_check(
        self, unwritten: Collection[Buffer], positions: Sequence[int], machine: Machine | None
    ) -> UndefinedCheck:
        """For the cores at these positions of their group."""
        values_of = machine.fixed if machine else None
        followed = blanks.Blanks(unwritten, positions)
        return UndefinedCheck(self._layout, len(positions), values_of, followed, self._is_input)

    def _is_input(self, tensor: Buffer) -> bool:
        return tensor not in self._unwritten and tensor not in self._outputs

    def _check_whole(self) -> None:
        """What can be judged only once every core has run."""
        self._empties.finish()
        self._sharing.finish()
        if (load := self._reversed_store) and not any(
            self._sharing.first_use(tensor, use)
            for tensor in self._tensors
            for use in (Use.WRITE, Use.ATOMIC)
        ):
            fault(only_read(load.reads[0].buffer, load.site))
        for tensor in self._outputs:
            check_complete(tensor, self._map, self._sharing, self._program.site, self.n_cores)

    def _plan(self, wave: Array) -> Iterator[tuple[Array, list[Issued] | None]]:
        """Split the cores into groups, each with its instructions if they can be known ahead."""
        waiting = [wave]
        while waiting:
            cores = waiting.pop()
            steps: list[Issued] | None = None
            try:
                steps = self._unroll(cores)
            except Diverged as split:
                _, firsts = np.unique(split.values, return_index=True)
                for first in sorted(firsts, reverse=True):
                    waiting.append(cores[split.values == split.values[first]])
                continue
            except (NeedsData, _TooLong):
                pass
            yield cores, steps

    def _unroll(self, cores: Array) -> list[Issued]:
        steps: list[Issued] = []
        offsets = 0

        def receive(issued: Issued) -> None:
            nonlocal offsets
            steps.append(issued)
            if type(issued) is Step and issued.instruction.pipe in TRANSFER_PIPES:
                offsets += len(cores)
                if offsets > _MAX_OFFSETS_PLANNED and len(cores) > 1:
                    raise Diverged(np.arange(len(cores)) < len(cores) // 2)
            if len(steps) % _STEPS_BETWEEN_TICKS == 0:
                self._progress.advance(0)
                if len(steps) > _MAX_STEPS_PLANNED:
                    raise _TooLong

        self._unroller(cores, receive).run()
        return steps

    def _run_group(self, cores: Array, issued: list[Issued]) -> None:
        races = RaceCheck(self._program, self._layout, self._map, cores)
        for number, each in enumerate(issued):
            races.see(each)
            if number % _STEPS_BETWEEN_TICKS == 0:
                self._progress.advance(0)
        races.finish()
        steps = [each for each in issued if type(each) is Step]
        together = self._sharing.admits(steps, cores)
        self._reversed_store = self._reversed_store or load_over_result(steps)
        unwritten = blanks.read_by(steps, self._unwritten)
        # Which bytes of UB are defined follows from the steps, unless data picks among them.
        steered = any(step.instruction.steered for step in steps)
        if not steered:
            for position in blanks.unlike_positions(steps, unwritten, len(cores)):
                undefined = self._undefined_check(unwritten, [position], None)
                for step in steps:
                    undefined.see(step)
                self._progress.advance(0)
            steps = fused(steps, self._layout)

        width = min(max(_WORKING_SET // max(self._layout.ub_bytes, 1), 1), _MAX_LOCK_STEP)
        width = width if together else 1
        machine, calls = None, []
        for first in range(0, len(cores), width):
            n_cores = min(width, len(cores) - first)
            if machine is None or machine.n_cores != n_cores:
                machine = Machine(self._layout, self._tensors, n_cores)
                bound = {step: machine.bind(step) for step in set(steps)}
                calls = [bound[step] for step in steps]
            machine.first = first
            with nullcontext() if together else self._sharing.alone(int(cores[first])):
                for step in () if together else steps:
                    self._sharing.see(step, first)
                if steered:
                    positions = range(first, first + n_cores)
                    undefined = self._undefined_check(unwritten, positions, machine)
                    for step, call in zip(steps, calls, strict=True):
                        undefined.see(step)
                        call()
                    self._progress.advance(n_cores)
                else:
                    self._execute(calls, n_cores)
        self._finish(cores, issued)

    def _execute(self, calls: list[Callable[[], None]], n_cores: int) -> None:
        for start in range(0, len(calls), _STEPS_BETWEEN_TICKS):
            some = calls[start : start + _STEPS_BETWEEN_TICKS]
            for call in some:
                call()
            self._progress.advance(n_cores * len(some) / len(calls))

    def _finish(self, cores: Array, issued: list[Issued]) -> None:
        if self._record:
            self.groups.append(Group(cores, tuple(issued)))
