"""Which names a statement assigns, and whether later statements need them."""

import ast
from collections.abc import Sequence


def assigned_in(node: ast.AST) -> list[str]:
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return list(dict.fromkeys(each.id for each in names if isinstance(each.ctx, ast.Store)))


def is_needed(name: str, statements: Sequence[ast.stmt]) -> bool | None:
    """True if the name may be read before it is assigned; False if it is assigned first."""
    for stmt in statements:
        match stmt:
            case ast.If() | ast.While():
                header: ast.AST = stmt.test
            case ast.For():
                header = stmt.iter
            case ast.With():
                header = stmt.items[0]
            case ast.AugAssign(target=ast.Name(id=changed)) if changed == name:
                return True
            case _:
                header = stmt
        names = (each for each in ast.walk(header) if isinstance(each, ast.Name))
        if any(each.id == name and isinstance(each.ctx, ast.Load) for each in names):
            return True
        if header is stmt:
            if name in assigned_in(stmt):
                return False
        elif not (isinstance(stmt, ast.For) and name in assigned_in(stmt.target)):
            paths = [is_needed(name, getattr(stmt, part, ())) for part in ("body", "orelse")]
            if any(paths):
                return True
            if paths[0] is False and (isinstance(stmt, ast.With) or paths[1] is False):
                return False
    return None
