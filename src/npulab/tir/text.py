"""Gives TileLang a function's true syntax tree, however its text is laid out.

TileLang cuts the width of the `def`'s indent off every line, whatever stands there: the `#` of a
comment at the margin, or the minus sign after a tab. It has no hook, so `install` replaces its
reader, for kernels and macros alike.
"""

import ast
import pickle
from typing import Any

from tilelang.language.eager import utils

from npulab import source
from npulab.diagnostics.errors import KernelSourceError
from npulab.diagnostics.places import Site

_compiled_object = utils.get_compiled_object


def install() -> None:
    utils.get_ast, utils.get_compiled_object = _tree, _compiled


def _tree(function: Any) -> ast.Module:
    # TileLang rewrites the tree in place. A pickle copies it several times faster than deepcopy.
    return ast.Module([pickle.loads(pickle.dumps(source.definition(function)))], [])


def _compiled(*args: Any, **kwargs: Any) -> Any:
    """TileLang makes two Python loops of each `if`, so a valid function may no longer compile."""
    try:
        return _compiled_object(*args, **kwargs)
    except RuntimeError as error:
        cause = error.__cause__
        if isinstance(cause, SyntaxError) and "nested blocks" in cause.msg:
            site = Site.at(cause.filename or "", cause.lineno or 0, _name_at(args[0], cause.lineno))
            raise KernelSourceError.of("nested-too-deeply", site) from None
        raise


def _name_at(tree: ast.AST, line: int | None) -> str:
    """The innermost function that has a statement on this line."""
    *_, innermost = (
        node.name
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        and any(getattr(each, "lineno", None) == line for each in ast.walk(node))
    )
    return innermost
