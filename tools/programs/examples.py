"""Finds a corpus's programs for the A2's vector cores, and how each is built and checked."""

import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_OTHER_UNITS = re.compile(
    r"Matmul|Mmad|LoadData|Fixpipe|__cube__|__mix__|Te::|TPosition::(?:[ABC]1|CO1)|__simt|__simd_vf"
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_CHOICE = r"(?:SCENARIO_NUM|SCENARIO|TESTCASE)"
_SCENARIO = re.compile(r"scenario_?(?:num)?\s*==\s*(\d+)", re.IGNORECASE)
_COMMAND = re.compile(r"^\s*(python3? \S*scripts/\S+\.py|\./\w+)([^#\n;]*)", re.MULTILINE)


class Case(NamedTuple):
    """A program, in one of its scenarios."""

    program: Path
    folder: Path
    scenario: str
    defines: list[str]
    #: As its README gives them: a script with its arguments, or "./" and the program's.
    commands: list[list[str]]


def programs(corpus: Path) -> Iterator[Path]:
    for path in sorted(corpus.rglob("*.asc")):
        code = _code(path)
        if re.search(r"\bmain\s*\(", code) and not _OTHER_UNITS.search(code) and _is_for_a2(path):
            yield path


def cases(program: Path) -> Iterator[Case]:
    """One for each scenario that its CMakeLists.txt accepts for the A2."""
    folder = _home(program)
    cmake = _text(folder / "CMakeLists.txt")
    scenarios = {*re.findall(rf'{_CHOICE}[ =]"?(\d+)', cmake + _instructions(folder))}
    if scenarios:
        scenarios.update(_SCENARIO.findall(_code(program)))
        for first, last in re.findall(r"SCENARIO_NUM.*CACHE.*\((\d+)-(\d+)\)", cmake):
            scenarios.update(map(str, range(int(first), int(last) + 1)))
    for scenario in sorted(scenarios, key=int) or [""]:
        defines = _defines(folder, scenario) if cmake else []
        if defines is not None:
            yield Case(program, folder, scenario, defines, _commands(folder, scenario))


def _is_for_a2(program: Path) -> bool:
    for folder in program.parents[:2]:
        readme, cmake = _text(folder / "README.md"), _text(folder / "CMakeLists.txt")
        if "dav-3510" in cmake and "dav-2201" not in cmake:
            return False
        if products := re.findall(r"^\| *(?:Ascend 950|Atlas).*CANN", readme, re.MULTILINE):
            return any("A2" in each for each in products)
    return True


def _defines(folder: Path, scenario: str) -> list[str] | None:
    chosen = [f"-D{name}={scenario}" for name in ("SCENARIO_NUM", "SCENARIO") if scenario]
    command = ["cmake", *chosen, "-P", str(Path(__file__).with_name("targets.cmake"))]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if "chip;dav-3510" in done.stdout or (
        scenario and done.returncode and "(message)" in done.stderr
    ):
        return None
    words = ";".join(re.findall(r"-- defines;(.*)", done.stdout)).split(";")
    names = (each.removeprefix("-D") for each in words)
    return [each for each in names if re.match(r"[A-Z]\w*(=|$)", each) and each != "PRIVATE"]


def _commands(folder: Path, scenario: str) -> list[list[str]]:
    """All that a run.sh has; of a README, which may show variants, the first use of each."""
    found: dict[object, list[str]] = {}
    for head, rest in _COMMAND.findall(_instructions(folder)):
        name = "./" if head.startswith("./") else f"scripts/{Path(head).name}"
        arguments = shlex.split(re.sub(rf"\$\{{?{_CHOICE}\}}?", scenario, rest))
        found.setdefault((name, rest) if (folder / "run.sh").exists() else name, [name, *arguments])
    commands = [each for each in found.values() if (folder / each[0]).exists()]
    return commands if any(each[0] == "./" for each in commands) else [*commands, ["./"]]


def _home(program: Path) -> Path:
    """A tutorial's answer is built in the folder of its exercise."""
    exercise = Path(*("src" if each == "answer" else each for each in program.parent.parts))
    return exercise if exercise.is_dir() else program.parent


def _instructions(folder: Path) -> str:
    return _text(folder / "run.sh") or _text(folder / "README.md")


def _code(program: Path) -> str:
    """With that of the headers beside it."""
    return _COMMENT.sub("", "".join(map(_text, [program, *program.parent.glob("*.h")])))


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
