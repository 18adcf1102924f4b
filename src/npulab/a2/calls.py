"""What every call of the dialect does: check its operands, and become a statement."""

import warnings
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import Any, NoReturn

import numpy as np

from npulab.a2 import slices
from npulab.core import scalars
from npulab.core.steps import View
from npulab.errors import KernelSourceError, KernelWarning, OperandError, UnsupportedError
from npulab.frontend import Parser
from npulab.numerics import DTYPES
from npulab.program import Expr, Load, Op, Pipe, Region

FLOATS = ("float16", "float32")
NUMBERS = (*FLOATS, "int16", "int32")


class Call:
    """One call in a kernel's source, such as `T.tile.add(...)`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._parser = Parser.active()
        self.site = self._parser.site
        #: Slices that the fork takes for elements. An operation removes those that it handles.
        self.misread = dict(slices.misread_arguments(self.site, name))

    def operand(self, value: Any) -> Region | Expr:
        return self._parser.operand(value)

    def buffer(self, value: Any, role: str) -> Region:
        region = self.operand(value)
        if not isinstance(region, Region):
            self.refuse(
                f"needs a buffer as its {role}, but got a single value.",
                "pass a buffer from T.alloc_ub, or a slice such as x_ub[0, :].",
            )
        return region

    def ub(self, value: Any, role: str) -> Region:
        """An operand that must be a UB buffer, or a slice of one."""
        region = self.buffer(value, role)
        if region.buffer.space != "ub":
            self.refuse(
                f"works on UB, but its {role}, {region.buffer.name}, is in global memory.",
                "bring the data into a buffer from T.alloc_ub with T.copy, and pass that.",
            )
        return region

    def number(self, value: Any, role: str) -> Expr:
        number = self.operand(value)
        if isinstance(number, Region) and number.buffer.shape == (1,):
            return Load(number.buffer, (0,))
        if isinstance(number, Region):
            self.refuse(f"needs a number as its {role}, but got a buffer.", "check the order.")
        return number

    def count(self, value: Any, role: str = "count") -> Expr:
        """A whole number. The fork passes a float on as it is, and C++ cuts its fraction off."""
        number = self.number(value, role)
        if isinstance(number, float) or "float" in getattr(number, "dtype", ""):
            return scalars.apply("Cast", "int32", number)
        return number

    def choice(self, value: Any, accepted: Collection[Any], role: str) -> None:
        if value not in accepted:
            self.refuse(
                f"has no {role} {value!r}.", f"use one of {', '.join(map(repr, accepted))}."
            )

    def same_dtype(self, *regions: Region, among: Collection[str] | None = None) -> None:
        dtypes = {region.buffer.dtype for region in regions}
        if len(dtypes) > 1:
            found = ", ".join(
                dict.fromkeys(f"{r.buffer.name} is {r.buffer.dtype}" for r in regions)
            )
            self.refuse(f"needs operands of one dtype: {found}.", "convert with T.tile.cast first.")
        if among is not None and not dtypes <= set(among):
            self.refuse(
                f"has no {dtypes.pop()} form on A2, only {', '.join(among)}.",
                "convert with T.tile.cast first.",
            )

    def same_size(self, out: Region, *sources: Region) -> None:
        for source in sources:
            if None not in (out.size, source.size) and out.size != source.size:
                raise self.mismatch(out, source)

    def mismatch(self, out: Region, source: Region) -> OperandError:
        return OperandError(
            f"{self.name} got operands of different sizes.",
            [self.site],
            f"{describe(out)} has {out.size:,} elements, and {describe(source)} has "
            f"{source.size:,}. The instruction runs straight through {out.size:,} elements of "
            "each operand: it does not broadcast.",
            "make the operands the same size; T.tile.broadcast spreads one value over a row.",
        )

    def taken_for_element(self, position: int) -> OperandError | None:
        """The fault, if the fork would silently make a scalar of this argument."""
        if set(self.misread) != {position}:
            return None
        return OperandError(
            f"the vendor's compiler takes {self.misread.pop(position)} for one element.",
            [self.site],
            "Its parser misreads a positional slice with both bounds. It would fetch one value "
            "with GetValue and use that for every element, without a word.",
            slices.CURE,
        )

    def refuse(self, problem: str, next_step: str) -> NoReturn:
        raise KernelSourceError(f"{self.name} {problem}", [self.site], next_step=next_step)

    def emit(
        self,
        lower: Callable[..., None],
        *operands: Any,
        pipe: Pipe = Pipe.V,
        scratch: int = 0,
        traits: Collection[str] = (),
    ) -> Any:
        """The call's value in TileLang's IR. The destination is the first operand."""
        for text in self.misread.values():
            refusal = KernelSourceError(
                f"this runs here, but the vendor's compiler refuses {text} as it is written.",
                [self.site],
                "Its parser takes a positional slice with both bounds for one element.",
                slices.CURE,
            )
            warnings.warn(str(refusal), KernelWarning, stacklevel=1)
        op = Op(self.name, pipe, lower, operands, self.site, scratch, frozenset(traits))
        return self._parser.emit(op)


def describe(region: Region) -> str:
    extent = ", ".join(str(n) if isinstance(n, int) else "?" for n in region.extent)
    return f"{region.buffer.name} ({extent})"


def bytes_in(region: Region) -> int:
    """The region's bytes, or the whole buffer's if its size is known only at run time."""
    size = region.size if region.size is not None else Region.whole(region.buffer).size
    return (size or 0) * region.buffer.itemsize


def constant(value: Any, dtype: str) -> Any:
    """A scalar operand, rounded to the dtype of the instruction that takes it."""
    if isinstance(value, View):
        return value
    converted = np.asarray(value).astype(DTYPES[dtype])
    return converted if converted.ndim else converted[()]


def unsupported(name: str, known: Collection[str]) -> UnsupportedError:
    """The error for a name that the dialect lacks."""
    prefix, _, last = name.rpartition(".")
    close = get_close_matches(last, known, n=1, cutoff=0.75)
    return UnsupportedError(
        f"the virtual core does not support {name}.",
        next_step=f"did you mean {prefix}.{close[0]}?"
        if close
        else "see docs/operations.md for what it supports.",
    )
