"""A trap in the fork's parser, which mainline's does not have.

In a call such as `T.tile.add(a, b, c[0:64])`, the fork reads a positional argument that is sliced
with both bounds as one element. `T.copy`, keyword arguments and `c[i, :]` are spared.
"""

import ast
import linecache
from functools import lru_cache

from npulab.diagnostics.places import Site


def misread_arguments(site: Site, call_name: str) -> dict[int, str]:
    """The position and the text of each argument at this site that the fork would misread."""
    source = "".join(linecache.getlines(site.file))
    return _misread(source).get((site.line, call_name.rpartition(".")[2]), {})


@lru_cache(maxsize=32)
def _misread(source: str) -> dict[tuple[int, str], dict[int, str]]:
    try:
        calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    except SyntaxError:  # a cell with IPython's own syntax
        return {}
    return {
        (call.lineno, call.func.attr): {
            position: ast.unparse(arg) for position, arg in enumerate(call.args) if _bounded(arg)
        }
        for call in calls
        if isinstance(call.func, ast.Attribute) and call.func.attr != "copy"
    }


def _bounded(arg: ast.expr) -> bool:
    if not isinstance(arg, ast.Subscript):
        return False
    axes = arg.slice.elts if isinstance(arg.slice, ast.Tuple) else [arg.slice]
    return any(isinstance(axis, ast.Slice) and axis.lower and axis.upper for axis in axes)
