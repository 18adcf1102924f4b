"""Wrong variants of a kernel's source, each one slip away from it."""

import ast
import re
from typing import NamedTuple

#: For each kind of slip, what is written and what is put in its place.
SLIPS = {
    "wrong operator": {
        r"\.add\(": ".sub(",
        r"\.sub\(": ".add(",
        r"\.mul\(": ".add(",
        r"\.div\(": ".mul(",
        r"\.max\(": ".min(",
        r"\.min\(": ".max(",
        r"tile\.(exp|sqrt)\(": "tile.abs(",
        r"simt\.(exp|sqrt)\(": "simt.abs(",
        r"\.ln\(": ".sqrt(",
        r"reduce_max\(": "reduce_min(",
        r"reduce_(min|sum|add)\(": "reduce_max(",
        r"expand_(sub|div)_": "expand_mul_",
        r"atomic_add": "atomic_max",
        r"flash_v2$": "flash",
    },
    "wrong padding": {r"pad_value=-?T.infinity\(dtype\)": "pad_value=0.0", r"e=0\.0": "e=1.0"},
    "dropped tail": {r"T\.ceildiv\(": "T.floordiv("},
    "wrong start": {r"-3.4028234e38": "-T.infinity(dtype)", r"(?<=, )0\.0\)": "1.0)"},
    "no max subtracted": {r"mine - row_max": "mine"},
    "wrong slot": {r"\[slot, ": "[0, ", r"\[1 - slot, ": "[slot, "},
}
DELETIONS = {
    "deleted barrier": r"_flag\(|barrier\(|syncthreads\(",
    "dropped rescale": r"mul\((row_sum|total|sum_[ab]), \1, ",
    "no max subtracted": r"tile\.(sub\(x_ub, x_ub, (spread|max_tile)|row_expand_sub.*x_ub)",
    "deleted step": r"^(T|pl\.simt)\.",
}


class Mutant(NamedTuple):
    kind: str
    #: The changed line, before and after.
    change: str
    text: str


def mutants(text):
    """Every variant of the function `build` in this text."""
    lines = text.splitlines()
    build = next(node for node in ast.parse(text).body if getattr(node, "name", "") == "build")

    def changed(kind, first, last, *new):
        old = lines[first - 1].partition("#")[0].strip()
        after = "; ".join(line.partition("#")[0].strip() for line in new)
        return Mutant(
            kind, f"{old} -> {after}", "\n".join([*lines[: first - 1], *new, *lines[last:]])
        )

    for number in range(build.lineno, build.end_lineno + 1):
        code = lines[number - 1].partition("#")[0].rstrip()
        for kind, slips in SLIPS.items():
            for pattern, wrong in slips.items():
                if re.search(pattern, code):
                    yield changed(kind, number, number, re.sub(pattern, wrong, code, count=1))

    for node in ast.walk(build):
        if not isinstance(node, ast.Expr | ast.Assign):
            continue
        code, indent, span = (
            ast.unparse(node),
            " " * node.col_offset,
            (node.lineno, node.end_lineno),
        )
        for kind, pattern in DELETIONS.items():
            if isinstance(node, ast.Expr) and re.search(pattern, code):
                yield changed(kind, *span, f"{indent}pass")
                break
        if store := re.match(r"T\.copy\((\w+)(\[.*?\])?, \w+_gm\[", code):
            zero = [f"T.tile.fill({store[1]}, 0.0)", code]
            yield changed("all-zero output", *span, *(indent + line for line in zero))
        elif code.startswith("x[0, tid] ="):
            yield changed("all-zero output", *span, f"{indent}x[0, tid] = 0.0")
