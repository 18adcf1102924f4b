"""Generate exercises/ and the checker's list of tasks from solutions/.

    python -m tools.make_exercises [--check]

docs/internals/maintaining.md describes the marks in a solution.
"""

import argparse
import ast
import json
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

from npulab.source import fingerprint
from softmax_course.exercises import ascend_c
from softmax_course.exercises.catalog import TASKS_FILE
from softmax_course.exercises.source import BLANK

ROOT = Path(__file__).parent.parent
#: How the names of an operator project's three files end.
_PROJECT = ("_kernel.cpp", "_host.cpp", "_tiling.h")
_PART = re.compile(
    r"^(?P<indent> *)(?P<mark>#|//) BEGIN SOLUTION(?:: (?P<todo>.*))?\n(?P<solution>(?:.*\n)*?)"
    r"(?: *(?P=mark) STARTER\n(?P<starter>(?:.*\n)*?))? *(?P=mark) END SOLUTION\n",
    re.MULTILINE,
)
_HINT = re.compile(r"^(?:#|//) HINT: (.*\n(?:(?:#|//)  .*\n)*)", re.MULTILINE)
_STEP = re.compile(r"^(?:#|//) STEP: (\d+)\n", re.MULTILINE)
#: The editor's grammar knows no tuple after `as`. With the comma, it finds the block all the same.
_COMMA_NOTE = """

# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
"""


def exercise_text(solution: str, is_python: bool = True) -> str:
    """The file as it is handed out: no solution, and no hints."""
    text = _PART.sub(_starter, _STEP.sub("", _HINT.sub("", solution))).rstrip() + "\n"
    text = re.sub(r"\n{4,}", "\n\n\n", text)
    if "import npulab.a2" in text:
        text = text.replace(" as (cid, vid):", " as (cid, vid,):") + _COMMA_NOTE
    if is_python and (codes := _unused_until_solved(text)):
        text += f"\n\n# Some names are unused until your code uses them.\n# ruff: noqa: {codes}\n"
    return text


def _starter(part: re.Match[str]) -> str:
    indent, mark, todo = part["indent"], part["mark"], part["todo"]
    if part["starter"] is not None:
        code = re.sub(rf"(?m)^( *){mark} ?", r"\1", part["starter"])
        return (f"{indent}{mark} {BLANK}: {todo}\n" if todo else "") + re.sub(r"(?m) +$", "", code)
    blank = 'raise NotImplementedError("{}")' if mark == "#" else '#error "{}"'
    return indent + blank.format(f"{BLANK}: {todo}") + "\n" if todo else ""


def _unused_until_solved(text: str) -> str:
    nodes = list(ast.walk(ast.parse(text)))
    codes = set()
    for scope in nodes:
        if not isinstance(scope, ast.Module | ast.FunctionDef):
            continue
        inside = list(ast.walk(scope))
        used = {n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        for node in inside:
            match node:
                case ast.alias() if (node.asname or node.name) not in used:
                    codes.add("F401")
                case ast.Assign(targets=[ast.Name(id=name)]) if name not in used:
                    codes |= {"F841"} if isinstance(scope, ast.FunctionDef) else set()
    return ", ".join(sorted(codes))


def _task(path: Path, solutions: dict[str, str], exercises: dict[str, str]) -> dict[str, Any]:
    """`path` is the main file, which holds the task and the hints."""
    solution, exercise = solutions[path.name], "".join(exercises.values())
    if path.suffix == ".py":
        about = ast.get_docstring(ast.parse(solution))
        solved, starter = fingerprint(solution), fingerprint(exercise)
    else:
        about = solution.removeprefix("/*").partition("*/")[0].strip()
        solved, starter = ascend_c.fingerprint(solutions), ascend_c.fingerprint(exercises)
    title, *paragraphs, command = (about or "\n\n").split("\n\n")
    hints = [" ".join(re.sub(r"\n(#|//)", " ", hint).split()) for hint in _HINT.findall(solution)]
    text = [each if each.startswith(" ") else " ".join(each.split()) for each in paragraphs]
    needs = {
        "a paragraph that starts with `Goal:`": any(each.startswith("Goal:") for each in text),
        "a paragraph that starts with `Size:`": any(each.startswith("Size:") for each in text),
        "its check command last in the docstring": f"check exercises/{path.name}" in command,
        "at least two hints": len(hints) > 1,
        "a part marked as the solution": solved != starter,
        "marks that pair up": "SOLUTION" not in exercise,
    }
    if lacking := [need for need, met in needs.items() if not met]:
        raise SystemExit(textwrap.fill(f"solutions/{path.name} needs {'; '.join(lacking)}.", 100))
    return {"title": title, "text": text, "hints": hints, "starter": starter}


def _teaching_order(path: Path) -> tuple[str, int, str]:
    step = _STEP.search(path.read_text(encoding="utf-8"))
    return path.name[:2], int(step[1]) if step else 0, path.name


def generated(root: Path = ROOT) -> dict[Path, str]:
    """Every generated file, with the text that it should hold."""
    files: dict[Path, str] = {}
    tasks = {}
    listing = root / "src/softmax_course/exercises" / TASKS_FILE.name
    before = json.loads(listing.read_text(encoding="utf-8")) if listing.exists() else {}
    mains = [*root.glob("solutions/*.py"), *root.glob("solutions/*.cpp")]
    for path in sorted((p for p in mains if not p.name.endswith(_PROJECT[1])), key=_teaching_order):
        endings = _PROJECT if path.name.endswith(_PROJECT[0]) else (path.suffix,)
        name = path.name.removesuffix(endings[0])
        solutions = {name + end: path.with_name(name + end).read_text("utf-8") for end in endings}
        exercises = {n: exercise_text(text, path.suffix == ".py") for n, text in solutions.items()}
        files |= {root / "exercises" / file: text for file, text in exercises.items()}
        task = tasks[name] = _task(path, solutions, exercises)
        if path.suffix != ".py":
            task["endings"] = endings
        old = before.get(name, task)
        if earlier := {old["starter"], *old.get("earlier_starters", ())} - {task["starter"]}:
            task["earlier_starters"] = sorted(earlier)
    return files | {listing: json.dumps(tasks, indent=1, ensure_ascii=False) + "\n"}


def drifted(root: Path = ROOT) -> list[Path]:
    """The generated files that are missing, differ, or have no solution."""
    files = generated(root)
    strays = [path for path in root.glob("exercises/[0-9]*.*") if path not in files]
    return strays + [
        path
        for path, text in files.items()
        if not path.is_file() or path.read_text(encoding="utf-8") != text
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description="Generate exercises/ from solutions/.")
    parser.add_argument("--check", action="store_true", help="change nothing; exit 1 on any drift")
    check = parser.parse_args().check
    files, stale = generated(), drifted()
    for path in stale:
        name = path.relative_to(ROOT)
        if path not in files:
            print(f"{name} has no solution: remove it, or add one")
        elif check:
            print(f"{name} differs from what solutions/ gives")
        else:
            path.write_text(files[path], encoding="utf-8")
            print(f"wrote {name}")
    return int(bool(drifted()))


if __name__ == "__main__":
    sys.exit(main())
