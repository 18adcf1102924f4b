"""The library's calls whose every result comes from one lane of each source."""

from typing import Any

from npulab.ascendc.calls.library.routine import Routine, Scratch
from npulab.ascendc.issuer import Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.isa import library

#: The reference allows none of these calls to work in place. These two are known to go wrong,
#: since they read the source again after they have written the destination.
_NEVER_IN_PLACE = ("Silu", "Swish")


@lowers("Routine")
def _routine(
    issuer: Issuer, name: str, scratch: Scratch, least: int, count: int, out: Tensor, *sources: Any
) -> None:
    issuer.name, instruction = name, library.LANEWISE[name]
    issuer.require_type(instruction, out)
    call, results = Routine(issuer, scratch, least), out.flat(count)
    values = [each.flat(count) if isinstance(each, Tensor) else each for each in sources]
    names = ["srcTensor"] if len(sources) == 1 else ["src0Tensor", "src1Tensor"]
    read = {n: v for n, v, s in zip(names, values, sources, strict=False) if isinstance(s, Tensor)}
    in_place = [] if name in _NEVER_IN_PLACE else [("dstTensor", each) for each in read]
    call.keep_apart({"dstTensor": results}, read, in_place)
    call.step(instruction, results, *values)
    call.spoil_scratch(least)
