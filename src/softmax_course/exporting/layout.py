"""The same code, laid out so that the vendors' parsers cannot misread it.

Each cuts a function out of its file and takes the `def`'s indent off every line. That goes wrong
wherever a line is indented less, or with tabs: a comment, a continuation, or part of a string.
"""

import ast
import io
import tokenize
from collections.abc import Iterator

_INDENT = 4
_BLANK = " \t\f"


def safe(text: str) -> str:
    """Indented with spaces, and no line less than its statement. Every comment is kept."""
    text = _without_risky_strings(text)
    lines = text.split("\n")
    for first, start, last, depth in _statements(text):
        shift = depth - _width(lines[start])
        for number in range(first, last + 1):
            code = lines[number].lstrip(_BLANK)
            if number < start and code == "\\":  # it would set the statement's indent
                code = ""
            width = max(depth, _width(lines[number]) + shift)
            lines[number] = " " * width + code if code else ""
    return "\n".join(lines)


def _width(line: str) -> int:
    indent = line[: len(line) - len(line.lstrip(_BLANK))]
    return len(indent.rpartition("\f")[2].expandtabs())


def _statements(text: str) -> Iterator[tuple[int, int, int, int]]:
    """The lines of each indented statement, and its indent.

    They count from 0: the first of the comments above it, its own first, and its last.
    """
    first, start, depth = 0, None, 0
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type in (tokenize.INDENT, tokenize.DEDENT):
            depth += _INDENT if token.type == tokenize.INDENT else -_INDENT
        elif token.type == tokenize.NEWLINE and start is not None:
            if depth:
                yield first, start, token.start[0] - 1, depth
            first, start = token.start[0], None
        elif start is None and token.type not in (tokenize.COMMENT, tokenize.NL):
            start = token.start[0] - 1


def _without_risky_strings(text: str) -> str:
    """Put each string that runs over a line's end on one line, but for docstrings."""
    lines = text.encode().split(b"\n")
    strings = sorted(_strings(ast.parse(text)), key=lambda node: (node.lineno, node.col_offset))
    for node in reversed(strings):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        ends = [each.endswith(b"\\") for each in lines[first:last]]
        quoted = b"".join(lines[first : last + 1])
        if ends and (any(ends) or b'"""' in quoted or b"'''" in quoted):
            one_line = ast.unparse(node).encode()
            joined = lines[first][: node.col_offset] + one_line + lines[last][node.end_col_offset :]
            lines[first : last + 1] = [joined]
    return b"\n".join(lines).decode()


def _strings(node: ast.AST) -> Iterator[ast.expr]:
    match node:
        case ast.Expr(value=ast.Constant(value=str())):
            pass  # it has no use at run time, so it can be indented as comments are
        case ast.JoinedStr() | ast.Constant(value=str() | bytes()):
            yield node
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _strings(child)
