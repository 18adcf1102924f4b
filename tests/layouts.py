"""The same Python in other layouts: every one valid, and none that a formatter would leave."""

import ast
import io
import random
import tokenize

INDENTS = (" ", "  ", "   ", " " * 4, " " * 8, "\t", "\t\t")
MARGINS = ("", " ", "\t", "\t\t\t", " " * 3, " " * 40)
COMMENTS = (
    "#           raise SystemExit",
    "#\t\t\traise SystemExit",
    "# 注释: def main():",
    '#""" \\',
    "#",
    "",
    "\f",
)


def scrambled(text, seed):
    """With other indents, comments anywhere, and lines broken or joined at random."""
    rng, tree = random.Random(seed), ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and rng.random() < 0.3:
            del node.body[: ast.get_docstring(node) is not None and len(node.body) > 1]
            node.body.insert(0, ast.Expr(ast.Constant("Words\nat the margin.\n")))
    plain = ast.unparse(tree) + "\n"

    def comment():
        return rng.choice(MARGINS) + rng.choice(COMMENTS) + "\n"

    lines, indents, line, brackets, in_string, end = [], [""], "", 0, 0, (1, 0)
    starts = [0, 0]
    for each in plain.split("\n"):
        starts.append(starts[-1] + len(each) + 1)
    for token in tokenize.generate_tokens(io.StringIO(plain).readline):
        kind = tokenize.tok_name[token.type]
        if kind == "INDENT":
            step = rng.choice(INDENTS)
            # Python refuses a tab after spaces only where the widths would be ambiguous.
            indents.append(indents[-1] + (" " if " " in indents[-1] and "\t" in step else step))
        elif kind == "DEDENT":
            indents.pop()
        elif kind == "NEWLINE":
            lines.append(indents[-1] + line + rng.choice(["\n", "  \n", "  # (\n"]))
            lines += [comment() for _ in range(rng.choice([0, 0, 1, 2]))]
            line = ""
        elif kind not in ("NL", "ENDMARKER"):
            if in_string:  # from Python 3.12 on, an f-string is many tokens
                line += plain[starts[end[0]] + end[1] : starts[token.end[0]] + token.end[1]]
            else:
                if line and rng.random() < 0.15:
                    line += ("\n" + comment() if brackets else "\\\n") + rng.choice(MARGINS)
                line += " " * bool(line) + token.string
                brackets += (token.string in "([{") - (token.string in ")]}")
            in_string += (kind == "FSTRING_START") - (kind == "FSTRING_END")
            end = token.end
    return "".join(lines)
