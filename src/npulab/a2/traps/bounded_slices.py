"""A trap in the fork's parser, which mainline's does not have.

In a call such as `T.tile.add(a, b, c[0:64])`, the fork reads a positional argument that is sliced
with both bounds as one element. `T.copy`, keyword arguments and `c[i, :]` are spared.
"""

import ast
import linecache
import sys
import traceback
from functools import lru_cache
from itertools import islice

from npulab.diagnostics.places import Site

#: Where a call ends: its last line and column. Several may start on one line, but end apart.
_End = tuple[int | None, int | None]


def misread_arguments(site: Site, call_name: str) -> dict[int, str]:
    """The position and text of each argument of the present call that the fork would misread."""
    calls = _misread("".join(linecache.getlines(site.file))).get(call_name.rpartition(".")[2])
    for frame, _ in traceback.walk_stack(sys._getframe()) if calls else ():
        code = frame.f_code
        if calls and code.co_name == site.function:
            _, line, _, column = next(islice(code.co_positions(), frame.f_lasti // 2, None))
            return calls.get((line, column), {})
    return {}


@lru_cache(maxsize=32)
def _misread(source: str) -> dict[str, dict[_End, dict[int, str]]]:
    try:
        calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    except SyntaxError:  # a cell with IPython's own syntax
        return {}
    found: dict[str, dict[_End, dict[int, str]]] = {}
    for call in calls:
        texts = {at: ast.unparse(arg) for at, arg in enumerate(call.args) if _bounded(arg)}
        if texts and isinstance(call.func, ast.Attribute) and call.func.attr != "copy":
            found.setdefault(call.func.attr, {})[call.end_lineno, call.end_col_offset] = texts
    return found


def _bounded(arg: ast.expr) -> bool:
    if not isinstance(arg, ast.Subscript):
        return False
    axes = arg.slice.elts if isinstance(arg.slice, ast.Tuple) else [arg.slice]
    return any(isinstance(axis, ast.Slice) and axis.lower and axis.upper for axis in axes)
