"""Source, diffs, tables and reports. Each has a plain form too, for terminals."""

import ast
import difflib
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from types import FunctionType, ModuleType
from typing import Any

import softmax_kernels
from npulab import KernelError

_DIFF_COLORS = {"+": "rgba(46, 160, 67, 0.18)", "-": "rgba(248, 81, 73, 0.18)"}


@dataclass(frozen=True, repr=False)
class Shown:
    """Text with a richer form for Jupyter. Put it on a cell's last line."""

    plain: str
    rich: str
    mime: str = "text/html"

    def __repr__(self) -> str:
        return self.plain

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": self.plain, self.mime: self.rich}


def code(text: str, language: str = "python") -> Shown:
    """Code, highlighted by the notebook in its own theme."""
    text = text.strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Shown(text, f"{fence}{language}\n{text}\n{fence}", "text/markdown")


def source(kernel: Any) -> Shown:
    """A kernel's file, by name or module; or, given a profile, the text that really ran."""
    return code(_text_of(kernel))


def diff(before: Any, after: Any, context: int = 2) -> Shown:
    """The change between two kernels, each a name, a profile, a module or a `build`."""
    # The docstrings always differ, and would bury the change.
    old, new = (_without_docstring(_text_of(kernel)) for kernel in (before, after))
    lines = list(_changes(old, new, context))[1:] or ["(no change)"]
    rows = "".join(
        f'<div style="background-color: {_DIFF_COLORS.get(line[0], "transparent")}">'
        f"{escape(line)}</div>"
        for line in lines
    )
    return Shown("\n".join(lines), f'<pre style="margin: 0">{rows}</pre>')


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Shown:
    """A table, with thousands separated and floats to three digits."""
    cells = [list(header), *([_format(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    plain = "\n".join("  ".join(map(str.rjust, row, widths)) for row in cells)
    head, *body = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for row, tag in zip(cells, ["th", *["td"] * (len(cells) - 1)], strict=True)
    )
    return Shown(plain, f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>")


@contextmanager
def report(expected: type[KernelError]) -> Iterator[None]:
    """Run a block that is meant to fail in this way, and print its report."""
    try:
        yield
    except expected as error:
        print(error.report)
    else:
        raise AssertionError(f"This cell was meant to end in {expected.__name__}, but it passed.")


def _changes(old: list[str], new: list[str], context: int) -> Iterator[str]:
    """A line that has only moved into a loop or a branch counts as unchanged."""
    before, after = ([line.strip() for line in lines] for lines in (old, new))
    for hunk in difflib.SequenceMatcher(None, before, after, False).get_grouped_opcodes(context):
        yield "  ⋮"
        for kind, old_start, old_end, new_start, new_end in hunk:
            if kind != "equal":
                yield from (f"-{line}" for line in old[old_start:old_end])
            yield from (
                f"{' ' if kind == 'equal' else '+'}{line}" for line in new[new_start:new_end]
            )


def _text_of(kernel: Any) -> str:
    if isinstance(kernel, ModuleType | FunctionType):
        return inspect.getsource(kernel)
    return softmax_kernels.source(kernel) if isinstance(kernel, str) else str(kernel.source)


def _without_docstring(text: str) -> list[str]:
    module = ast.parse(text)
    skip = module.body[0].end_lineno if ast.get_docstring(module) else 0
    return text.splitlines()[skip:]


def _format(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.3g}"
