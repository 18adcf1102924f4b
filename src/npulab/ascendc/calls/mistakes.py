"""What the program finds wrong for itself: its queues' states, and its own end."""

from collections.abc import Sequence

from npulab.ascendc.crashes import crash_cause, learners_line
from npulab.ascendc.facts import UB_BYTES
from npulab.ascendc.issuer import Issuer, lowers
from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import (
    EndlessLoopError,
    FlagError,
    KernelSourceError,
    OperandError,
    UBOverflowError,
    UnsupportedError,
    fault,
)
from npulab.diagnostics.places import Site
from npulab.ir.layout import overflow_error

_LIMITS = {"calls": "limit.calls", "questions": "limit.questions", "seconds": "limit.seconds"}


@lowers("Crash")
def _crash(issuer: Issuer, number: int, *stack: int) -> None:
    raise KernelSourceError.of("kernel-crash", _last_line(issuer, stack), cause=crash_cause(number))


@lowers("TooLong")
def _too_long(issuer: Issuer, unit: str, most: int, *stack: int) -> None:
    limit = Text(_LIMITS[unit], most=most)
    raise EndlessLoopError.of("block-does-not-end", _last_line(issuer, stack), limit=limit)


@lowers("ScalarHalfArithmetic")
def _half_arithmetic(issuer: Issuer, dtype: str) -> None:
    fault(OperandError.of("scalar-half-arithmetic", issuer.site, dtype=dtype))


@lowers("ScalarBfloat16Cast")
def _bfloat16_cast(issuer: Issuer) -> None:
    fault(OperandError.of("scalar-bfloat16-cast", issuer.site))


@lowers("Assertion")
def _assertion(issuer: Issuer) -> None:
    raise KernelSourceError.of("kernel-assertion", issuer.site)


@lowers("NeverMeets")
def _never_meets(issuer: Issuer, block: int) -> None:
    raise FlagError.of("cores-never-meet", issuer.site, block=block)


@lowers("TooManyToMeet")
def _too_many_to_meet(issuer: Issuer, count: int, most: int) -> None:
    raise FlagError.of("too-many-to-meet", issuer.site, count=count, most=most)


@lowers("Overflow")
def _overflow(issuer: Issuer, number: int, core: int) -> None:
    placements, culprit = issuer.facts.placements, issuer.facts.reader.buffers[number]
    sizes = {each.buffer: each.size for each, first in placements.items() if first == core}
    end = issuer.core.layout.of[culprit].end
    raise overflow_error("buffer-past-ub", culprit, sizes, UB_BYTES, end=end)


@lowers("PoolOverflow")
def _pool_overflow(issuer: Issuer, number: int, used: int, size: int) -> None:
    name = _name(issuer, number)
    raise UBOverflowError.of("buffer-past-pool", issuer.site, name=name, used=used, size=size)


@lowers("TooManyBuffers")
def _too_many_buffers(issuer: Issuer, most: int) -> None:
    raise UBOverflowError.of("too-many-buffers", issuer.site, most=most)


@lowers("CubeMemory")
def _cube_memory(issuer: Issuer) -> None:
    raise UnsupportedError.of("cube-memory", issuer.site)


@lowers("NoTensor")
def _no_tensor(issuer: Issuer) -> None:
    raise KernelSourceError.of("local-tensor-unset", issuer.site)


@lowers("QueueWithoutBuffers")
def _without_buffers(issuer: Issuer) -> None:
    raise KernelSourceError.of("queue-without-buffers", issuer.site)


@lowers("NoFreeBuffer")
def _no_free_buffer(issuer: Issuer, number: int, count: int, queued: int, since: Site) -> None:
    code = "tensor-never-dequeued" if queued else "tensor-never-freed"
    raise FlagError.of(code, issuer.site, since, name=_name(issuer, number), count=count)


@lowers("QueueEmpty")
def _queue_empty(issuer: Issuer, number: int, *held_since: Site) -> None:
    raise FlagError.of("queue-empty", issuer.site, *held_since, name=_name(issuer, number))


@lowers("QueueFull")
def _queue_full(issuer: Issuer, number: int, depth: int) -> None:
    raise FlagError.of("queue-full", issuer.site, name=_name(issuer, number), depth=depth)


@lowers("WrongQueue")
def _wrong_queue(issuer: Issuer, call: str, number: int) -> None:
    raise OperandError.of("wrong-queue", issuer.site, call=call, name=_name(issuer, number))


@lowers("AlreadyFree")
def _already_free(issuer: Issuer, number: int, since: Site) -> None:
    raise OperandError.of("use-after-free", since, issuer.site, name=_name(issuer, number))


@lowers("StillQueued")
def _still_queued(issuer: Issuer, call: str, number: int, since: Site) -> None:
    raise FlagError.of("still-queued", issuer.site, since, call=call, name=_name(issuer, number))


def _name(issuer: Issuer, number: int) -> str:
    """The queue or the TBuf that a buffer belongs to."""
    return issuer.facts.reader.buffers[number].name.partition("[")[0]


def _last_line(issuer: Issuer, stack: Sequence[int]) -> Site:
    """Where the program was; failing that, its last call."""
    facts = issuer.facts
    found = learners_line(facts.child.program, facts.sources, stack)
    return next(
        site for site in (*found, issuer.site, facts.site) if site.text or site is facts.site
    )
