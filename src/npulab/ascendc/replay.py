"""One launch: the program's records become instructions, for the same runtime as every dialect.

The program runs ahead of us. If it finishes the launch, blocks with equal records run together.
If it has to ask for a value, each block runs alone, and the program waits for each answer.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np

import npulab.ascendc.calls  # noqa: F401
from npulab.ascendc import ordering
from npulab.ascendc.calls.synchronisation import meeting_register
from npulab.ascendc.child import Child, Kind, Message
from npulab.ascendc.crashes import host_crash
from npulab.ascendc.facts import UB_BYTES, Facts, GrowingLayout
from npulab.ascendc.issuer import CALLS, Issuer
from npulab.ascendc.operands import Tensor
from npulab.ascendc.records import Call, split
from npulab.ascendc.rewriting import Sources
from npulab.diagnostics.errors import KernelArgumentError, KernelSourceError, OperandError, fault
from npulab.ir.dtypes import DTYPES, is_float
from npulab.ir.hardware import Pipe, Space
from npulab.ir.program import AUTOMATIC_FLAGS, COMPILER_ORDERS, Buffer, Op, Program, Sync, Var
from npulab.ir.steps import Issued, PerCore, Step, View
from npulab.isa.chips import A2
from npulab.runtime.meeting import MeetingLaunch
from npulab.runtime.options import current, options
from npulab.runtime.run import Run
from npulab.runtime.unroll import Unroller

_MAX_REMEMBERED = 20_000
_MAX_BEFORE_A_STOP = 10_000
#: Given the tensors that the kernel has read so far, whether it must write all of this one.
IsOutput = Callable[[Buffer, set[Buffer]], bool]


class Replay:
    def __init__(
        self,
        child: Child,
        sources: Sources,
        given: dict[int, tuple[tuple[int, ...], str]] | None = None,
    ) -> None:
        self.facts = Facts(child, sources, given or {})
        self.read: set[Buffer] = set()
        self.written: set[Buffer] = set()
        self._child = child
        self._messages: deque[Message] = deque()
        self._lowered: dict[bytes, tuple[list[Issued], list[ordering.Access]]] = {}
        self._outputs: list[Buffer] = []
        self._distinct: dict[bytes, bytes] = {}

    def begin(self) -> bool:
        """Take all that the program can tell without an answer. False if it has ended instead."""
        while message := self._receive():
            self._messages.append(message)
            if message.kind != Kind.BLOCK_ENDS:
                break
        if message and not hasattr(self.facts, "name"):
            self._outside_a_kernel(message)
        return message is not None

    def run(
        self, is_output: IsOutput, unwritten: Collection[Buffer] = (), record: bool = False
    ) -> Run:
        facts, self._is_output = self.facts, is_output
        self._outputs[:] = [each for each in facts.memory if is_output(each, self.read)]
        self._together = self._messages[-1].kind == Kind.LAUNCH_ENDS
        layout = facts.layout()
        if self._together:
            kinds: dict[bytes, int] = {}
            self._blocks = list(self._messages)
            self._kinds = np.array([kinds.setdefault(m.records, len(kinds)) for m in self._blocks])
        else:
            layout = facts.growing = GrowingLayout(layout.placements, UB_BYTES)
        program = self._program()
        sizes: dict[Any, Any] = {tensor: len(raw) for tensor, raw in facts.memory.items()}
        observer = current().on_run
        launch = self._launch = MeetingLaunch(
            program, layout, facts.memory, sizes, self._outputs, record or bool(observer), unwritten
        )
        with options(dialect="ascendc"):
            launch.run()
        run = Run(program, facts.layout(core=0), tuple(launch.groups), None)
        if observer:
            observer(run)
        return run

    def finish(self) -> None:
        """Let the program go on past the launch."""
        if not self._together:
            self._next()
        self._child.answer()

    def _program(self) -> Program:
        facts, core = self.facts, Var("core")
        # On a transfer pipe, so that the runtime never reuses its instructions.
        body = (Op(facts.name, Pipe.MTE2, self._lower, (core,), facts.site),)
        buffers = tuple(facts.reader.buffers.values())
        traits = frozenset([COMPILER_ORDERS, AUTOMATIC_FLAGS])
        parts = (tuple(facts.memory), buffers, core, facts.n_cores, body, facts.site, traits)
        return Program(facts.name, A2, *parts)

    def _receive(self) -> Message | None:
        while (message := self._child.receive()) and message.kind == Kind.FACTS:
            self.facts.learn(message.records)
        if message and message.kind == Kind.BLOCK_ENDS and not self.facts.growing:
            # Blocks with equal records share one copy of them.
            return message._replace(
                records=self._distinct.setdefault(message.records, message.records)
            )
        return message

    def _next(self) -> Message:
        message = self._messages.popleft() if self._messages else self._receive()
        if message is None:
            raise KernelSourceError.of("program-ended", self.facts.site, status=self._child.status)
        return message

    def _lower(self, core: Unroller, numbers: PerCore) -> None:
        orderer = ordering.Orderer()
        if self._together:
            core.uniform(self._kinds[numbers])
            blocks = [self._blocks[number] for number in np.atleast_1d(numbers)]
            offsets = np.stack([block.offsets for block in blocks], -1)
            each = iter(offsets if len(blocks) > 1 else offsets[:, 0].tolist())
            self._issue(core, split(blocks[0].records), each, orderer)
            return
        core.run_alone()
        while True:
            message = self._next()
            records = list(split(message.records))
            if message.kind == Kind.BLOCK_STOPS and len(records) > _MAX_BEFORE_A_STOP:
                # The last record says why it stopped. An endless loop must not delay that.
                records[_MAX_BEFORE_A_STOP:-1] = []
            register = self._issue(core, records, iter(message.offsets.tolist()), orderer)
            if message.kind == Kind.BLOCK_ENDS:
                return
            self._child.answer(core.uniform(register))
            if register is meeting_register(core):
                self._launch.meet(int(numbers))

    def _issue(
        self,
        core: Unroller,
        records: Iterable[bytes],
        offsets: Iterator[PerCore],
        orderer: ordering.Orderer,
    ) -> View | None:
        """The result is the register that holds the last call's answer, if it has one."""
        register = None
        for record in records:
            if known := self._lowered.get(record):
                issued, accesses = known
            else:
                call = self.facts.reader.call(record, offsets)
                core.site = call.site
                issuer, in_ub = Issuer(core, self.facts, call.name), self._check_tensors(call)
                register = CALLS[call.name](issuer, *call.operands)
                issued, accesses = issuer.issued, ordering.accesses(issuer.issued, core.layout)
                if not in_ub:
                    self._note_tensors(issued)
                elif register is None and len(self._lowered) < _MAX_REMEMBERED:
                    self._lowered[record] = issued, accesses
            for sync in orderer.before(accesses, issued[0].site) if accesses else ():
                core.push(sync)
            for each in issued:
                core.push(orderer.see(each) if type(each) is Sync else each)
        return register

    def _check_tensors(self, call: Call) -> bool:
        """Whether all the call's tensors lie in UB."""
        tensors = [each for each in call.operands if isinstance(each, Tensor)]
        for tensor in tensors:
            buffer, dtype = tensor.buffer, tensor.dtype
            if tensor.freed:
                fault(OperandError.of("use-after-free", tensor.freed, call.site, name=buffer.name))
            given = DTYPES[buffer.dtype]
            ours = self.facts.offsets.get(buffer) in self.facts.given
            if ours and dtype != given and is_float(dtype) and is_float(given):
                fields = {"name": buffer.name, "given": given.name, "dtype": dtype.name}
                fault(KernelArgumentError.of("tensor-read-as-other-type", call.site, **fields))
        return all(tensor.buffer.space is Space.UB for tensor in tensors)

    def _note_tensors(self, issued: list[Issued]) -> None:
        known = len(self.read) + len(self.written)
        for step in (each for each in issued if isinstance(each, Step)):
            self.read.update(view.buffer for view in step.reads if view.buffer.space is Space.GM)
            self.written.update([step.out.buffer] if step.out.buffer.space is Space.GM else [])
        if len(self.read) + len(self.written) > known:
            self._outputs[:] = [t for t in self.facts.memory if self._is_output(t, self.read)]

    def _outside_a_kernel(self, message: Message) -> None:
        """The host's own code has crashed, or has called what only a kernel may."""
        *_, last = split(message.records)
        call = self.facts.reader.call(last, iter(message.offsets.tolist()))
        if call.name == "BlockCount":
            count, most = call.operands
            raise KernelArgumentError.of("launch-block-count", call.site, count=count, most=most)
        if call.name == "Crash":
            raise host_crash(self._child.program, self.facts.sources, *call.operands)
        raise KernelSourceError.of("kernel-called-as-function", call.site)
