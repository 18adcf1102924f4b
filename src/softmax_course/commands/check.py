"""`softmax-course check`: check exercises, open their hints, or show progress."""

import argparse
import io
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from softmax_course.exercises import Result, Task, check_file, identify, progress, tasks
from softmax_course.exercises.catalog import UnknownExerciseError, exercise_folder, select

_NO_FOLDER = (
    "There are no exercises here. Go to the course's folder, name a file, "
    "or lay the course out with `softmax-course start DIR`."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="an exercise's file, a folder of them, an exercise's name or a lesson's number",
    )
    parser.add_argument("--hint", type=int, metavar="N", help="show hint N instead of checking")
    parser.add_argument(
        "--force", action="store_true", help="run a file even if you have not changed it yet"
    )


def run(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # reports quote the learner's lines
    try:
        if args.hint is not None:
            return _hint(args.files, args.hint)
        if not args.files:
            return _progress(args.force)
        paths = [path for word in args.files for path in _paths(word)]
    except (UnknownExerciseError, FileNotFoundError) as error:
        print(error, file=sys.stderr)
        return 2
    results = []
    for path in paths:
        results.append(result := check_file(path, force=args.force))
        print(result, flush=True)
        if not result.passed and result.name in tasks() and len(paths) == 1:
            print(f"For a hint: softmax-course check {result.name} --hint 1")
    return _summarise(results)


def _paths(word: str) -> Iterator[Path]:
    path = Path(word)
    if path.parent == Path("exercises") and not path.parent.exists():
        # An exercise's own command, pasted into a terminal that stands elsewhere in the course.
        path = _folder() / path.name
    if path.is_dir():
        found = sorted(filter(_is_exercise, path.glob("[!.]*")))
        if not found:
            raise FileNotFoundError(f"No file in {word} is named after an exercise.")
        yield from found
    elif path.exists() or path.suffix or len(path.parts) > 1:
        yield path
    else:
        chosen = select(word)
        yield from (_folder() / task.file for task in chosen)


def _is_exercise(file: Path) -> bool:
    task = identify(file)
    return task is not None and task.is_main_file(file) and file.suffix.lower() != ".txt"


def _folder() -> Path:
    folder = exercise_folder()
    if folder is None:
        raise FileNotFoundError(_NO_FOLDER)
    return folder


def _progress(force: bool) -> int:
    folder = _folder()
    results = []
    for task in tasks().values():
        results.append(result := check_file(folder / task.file, force=force))
        print(progress.row(result), flush=True)
    status = _summarise(results)
    if pending := next((result for result in results if not result.passed), None):
        print(f"Next: softmax-course check {folder / tasks()[pending.name].file}")
    return status


def _summarise(results: list[Result]) -> int:
    if len(results) > 1:
        print(progress.tally(results))
    for reminder in progress.reminders(results):
        print(reminder)
    return int(not all(result.passed for result in results))


def _hint(words: list[str], number: int) -> int:
    chosen: list[Task] = [task for word in words for task in select(word)]
    if len(chosen) != 1:
        example = (chosen or list(tasks().values()))[0].name
        print(f"Name one exercise: softmax-course check {example} --hint 1", file=sys.stderr)
        return 2
    task = chosen[0]
    if not 1 <= number <= len(task.hints):
        print(f"{task.name} has hints 1 to {len(task.hints)}.", file=sys.stderr)
        return 2
    print(textwrap.fill(f"Hint {number} of {len(task.hints)}: {task.hints[number - 1]}", 100))
    return 0
