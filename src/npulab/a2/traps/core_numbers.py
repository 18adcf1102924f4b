"""`with T.Kernel(...) as cid`, without vid: Python then takes `cid * 2` for a tuple of four."""

import ast


def pair_used_as_number(kernel: ast.FunctionDef, line: int) -> str | None:
    """The name that the `with` on this line gives the pair, if it is computed or indexed with."""
    for block in ast.walk(kernel):
        match block:
            case ast.With(items=items) if block.lineno == line:
                names = {getattr(item.optional_vars, "id", None) for item in items}
                for used in (each for node in ast.walk(block) for each in _as_numbers(node)):
                    if isinstance(used, ast.Name) and used.id in names:
                        return used.id
    return None


def _as_numbers(node: ast.AST) -> list[ast.AST]:
    match node:
        case ast.Subscript(slice=index):
            return list(getattr(index, "elts", [index]))
        case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.Slice():
            return list(ast.iter_child_nodes(node))
        case ast.Assign(targets=[ast.Name()], value=value):
            return [value]
        case ast.Call(func=ast.Attribute(), args=args):
            return list(args)
    return []
