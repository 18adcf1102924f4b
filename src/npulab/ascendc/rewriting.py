"""A learner's C++ files, and the few places in them that an ordinary compiler cannot read.

Every line keeps its number.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from npulab import source
from npulab.diagnostics.places import Site

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'""",
    re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|.)*", re.MULTILINE)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)
_HALF_LITERAL = re.compile(r"(?<![\w.])((?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?)[hH]\b")
_LAUNCH = re.compile(r"((?:\w+::)*(\w+)\s*(?:<[^;{}]*?>)??)\s*<<<([^;]*?)>>>")
_KERNEL = re.compile(r"\b__global__\b[^;{}]*?\bvoid\s+(\w+)\s*\(([^;{}]*)\)\s*\{")


@dataclass(frozen=True)
class KernelDefinition:
    name: str
    parameters: tuple[str, ...]
    site: Site
    #: Its template parameters, such as "typename T".
    template: tuple[str, ...]
    #: The position just after its closing brace.
    end: int

    @property
    def is_template(self) -> bool:
        return bool(self.template)


@dataclass(frozen=True)
class SourceFile:
    path: Path
    text: str

    @cached_property
    def code(self) -> str:
        """The text with its comments and literals blanked out."""
        return _blanked(_COMMENT_OR_LITERAL, self.text)

    @cached_property
    def kernels(self) -> list[KernelDefinition]:
        code, found = _blanked(_DIRECTIVE, self.code), []
        for match in _KERNEL.finditer(code):
            head = re.split(r"[;{}]", code[: match.start(1)])[-1]
            names = tuple(re.findall(r"(\w+)\s*(?:=[^,]*)?(?:,|$)", match[2].strip()))
            site = self.site(code.count("\n", 0, match.start(1)) + 1, match[1])
            listed = re.search(r"\btemplate\s*<(.*)>", head, re.DOTALL)
            template = tuple(each.strip() for each in listed[1].split(",")) if listed else ()
            end = closing_brace(code, match.end())
            found.append(KernelDefinition(match[1], names, site, template, end))
        return found

    def site(self, line: int, function: str) -> Site:
        lines = self.text.split("\n")
        text = lines[line - 1].strip() if 0 < line <= len(lines) else ""
        return Site(str(self.path), line, function, text)

    def rewritten(self) -> str:
        """As plain C++, in which each kernel that is no template enlists itself."""
        edits = [(*m.span(), f"half({m[1]})") for m in _HALF_LITERAL.finditer(self.code)]
        edits += [(*m.span(), _launch(m)) for m in _LAUNCH.finditer(self.code)]
        edits += [
            (each.end, each.end, f' NPULAB_ENTRY("{each.name}", {each.name})')
            for each in self.kernels
            if each.end and not each.is_template
        ]
        text = self.text
        for start, stop, new in sorted(edits, reverse=True):
            lost = text.count("\n", start, stop) - new.count("\n")
            text = text[:start] + new + "\n" * lost + text[stop:]
        return text


class Sources:
    """Some files, and those that they include from beside them or from `folders`.

    `headers` may be included too, and need not be on disk.
    """

    def __init__(
        self,
        files: Iterable[SourceFile],
        folders: Sequence[Path] = (),
        headers: Iterable[SourceFile] = (),
    ) -> None:
        self.roots, self.folders = list(files), folders
        self.files = {each.path: each for each in (*self.roots, *headers)}
        waiting = list(self.files.values())
        for file in waiting:
            for name in _INCLUDE.findall(file.text):
                places = ((each / name).resolve() for each in (file.path.parent, *folders))
                path = next((each for each in places if each.is_file()), None)
                if path and path not in self.files:
                    self.files[path] = read(path)
                    waiting.append(self.files[path])

    def site(self, file: str, line: int, function: str) -> Site:
        function = function.partition("<")[0]
        known = self.files.get(Path(file))
        return known.site(line, function) if known else Site(file, line, function, "")

    def kernel(self, name: str) -> KernelDefinition | None:
        kernels = (each for file in self.files.values() for each in file.kernels)
        return next((each for each in kernels if each.name == name), None)


def read(path: Path) -> SourceFile:
    return SourceFile(path.resolve(), source.read(path))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def _launch(match: re.Match[str]) -> str:
    kernel, name, options = match.groups()
    call = f"[](auto... arguments) {{ {kernel}(arguments...); }}"
    return f'::npulab::launcher("{name}", ::npulab::here(), {call}, {options})'


def closing_brace(code: str, start: int) -> int:
    """0 if the braces do not match, which the compiler will report."""
    depth = 1
    for brace in re.finditer(r"[{}]", code[start:]):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return start + brace.end()
    return 0
