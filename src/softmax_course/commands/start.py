"""`softmax-course start DIR`: lay the course out in a folder of the learner's own."""

import argparse
import io
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from softmax_course import workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="a new folder, or one to bring up to date"
    )
    parser.add_argument("--solutions", action="store_true", help="also copy the finished exercises")


def run(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for the folder's name
    folder: Path = args.folder
    try:
        if folder.resolve() == workspace.material_root():
            print(f"{folder} holds the course's originals. Name another folder.", file=sys.stderr)
            return 2
        changes = workspace.lay_out(workspace.material(), folder, solutions=args.solutions)
    except OSError as error:
        print(_explain(error, folder), file=sys.stderr)
        return 1
    print(*_report(changes, folder), sep="\n")
    return 0


def _explain(error: OSError, folder: Path) -> str:
    if error.errno is None:
        return str(error)
    if isinstance(error, FileExistsError | NotADirectoryError):
        return f"A file is in the way of the folder {error.filename}. Move it, or name another DIR."
    return (
        f"Cannot lay the course out in {folder}: {error.strerror}. No edit was lost. "
        "Name a folder that you can write to, on a disk with room."
    )


def _report(changes: workspace.Changes, folder: Path) -> Iterator[str]:
    yield from (f"Updated {name}" for name in changes.updated)
    for name in changes.kept:
        newer = " The course has a newer version." if name in changes.behind else ""
        yield f"Kept your {name}.{newer}"
    yield from (f"Kept {name}, which is no longer part of the course." for name in changes.retired)
    yield (
        f"{folder}: {len(changes.added)} added, {len(changes.updated)} updated, "
        f"{len(changes.current)} already up to date, {len(changes.kept + changes.retired)} kept."
    )
    if changes.kept:
        yield "For a fresh copy of a kept file, rename yours and run this again."
    yield f"Next: cd {shlex.quote(str(folder))} && jupyter lab"
    yield "Then open notebooks/00_ai_core.ipynb."
