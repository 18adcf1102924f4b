"""An operator project's folder: which of its files are one operator's host code and kernel."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from npulab.ascendc import rewriting
from npulab.ascendc.rewriting import KernelDefinition, SourceFile, Sources
from npulab.diagnostics.errors import KernelSourceError

_ADDED = re.compile(r"\bOP_ADD\s*\(\s*(\w+)")
_MENTIONED = re.compile(r"\b(?:OP_ADD|(?:DEVICE_)?IMPL_OP\w*)\s*\(\s*(\w+)")


@dataclass(frozen=True)
class Project:
    name: str
    host: Sources
    kernel: Sources
    definition: KernelDefinition


def read(folder: Path, name: str | None = None) -> Project:
    """`name` chooses among several operators."""
    host, kernel = (folder.resolve() / part for part in ("op_host", "op_kernel"))
    folders = (folder.resolve(), host, kernel)
    if host.is_dir() and kernel.is_dir():
        return of_files(_files(host), _files(kernel), name, folders)
    # A small project may keep its host and kernel files side by side.
    files = _files(folders[0], "*")
    hosts = [file for file in files if _MENTIONED.search(file.code)]
    if not (hosts and any(file.kernels for file in files)):
        raise KernelSourceError.of("not-a-project", folder=str(folder))
    return of_files(hosts, files, name, folders[:1])


def of_files(
    hosts: Sequence[SourceFile],
    kernels: Sequence[SourceFile],
    name: str | None = None,
    folders: Sequence[Path] = (),
    headers: Sequence[SourceFile] = (),
) -> Project:
    """`folders` are searched for includes; the first is the project's own."""
    folder = folders[0] if folders else "."
    names = sorted({each for file in hosts for each in _ADDED.findall(file.code)})
    if not names:
        raise KernelSourceError.of("no-operator", folder=str(folder))
    name = name or (names[0] if len(names) == 1 else "")
    if name not in names:
        raise KernelSourceError.of("choose-operator", folder=str(folder), known=", ".join(names))
    own = [file for file in hosts if set(_MENTIONED.findall(file.code)) <= {name}]
    entries = [(file, each) for file in kernels for each in file.kernels]
    # The vendor's build looks for the operator's name in lower case, with "_" between its words.
    named = [pair for pair in entries if pair[1].name.replace("_", "").lower() == name.lower()]
    if not named and (len(entries) != 1 or len(names) > 1):
        wanted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
        raise KernelSourceError.of("no-operator-kernel", name=name, wanted=wanted)
    file, definition = (named or entries)[0]
    return Project(
        name, Sources(own, folders, headers), Sources([file], folders[::-1], headers), definition
    )


def _files(folder: Path, pattern: str = "**/*") -> list[SourceFile]:
    paths = (
        path for path in sorted(folder.glob(pattern)) if path.suffix in (".cpp", ".cc", ".asc")
    )
    return [
        rewriting.read(path)
        for path in paths
        if not any(
            part.startswith((".", "build", "op_api"))
            for part in path.relative_to(folder).parts[:-1]
        )
    ]
