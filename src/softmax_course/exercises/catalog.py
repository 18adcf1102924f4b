"""The exercises by name. This imports nothing heavy, so listing them is quick."""

import json
import os
import re
import unicodedata
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path

#: Written by tools/make_exercises.py, from solutions/.
TASKS_FILE = Path(__file__).with_name("tasks.json")


@dataclass(frozen=True)
class Task:
    """What a learner is told about one exercise."""

    name: str
    title: str
    #: The paragraphs of the file's docstring: the task, its goal and its size.
    text: tuple[str, ...]
    hints: tuple[str, ...]
    #: The fingerprint of the file as it is handed out.
    starter: str
    #: Those of its earlier versions, which a learner may still have.
    earlier_starters: tuple[str, ...] = ()
    #: For Ascend C: how each of its files' names ends, the main one first.
    endings: tuple[str, ...] = ()

    @property
    def lesson(self) -> str:
        return self.name[:2]

    @property
    def file(self) -> str:
        return self.files[0]

    @property
    def files(self) -> list[str]:
        return [self.name + ending for ending in self.endings or (".py",)]

    def is_main_file(self, path: Path) -> bool:
        """For a file that is named after this task. Notepad and some upload forms add .txt."""
        if len(self.endings) > 1 and not is_part(path, self.endings[0]):
            return False
        return path.suffix.lower() in (
            (".cpp", ".asc", ".txt") if self.endings else (".py", ".txt")
        )


def is_part(path: Path, ending: str) -> bool:
    """Whether it is the file of a task whose name should end like "_host.cpp"."""
    return Path(ending).stem.lstrip("_") in path.name.lower()


class UnknownExerciseError(ValueError):
    """A name is neither an exercise's nor a lesson's."""


@cache
def tasks() -> dict[str, Task]:
    """Every exercise by its name, in teaching order."""
    listing = json.loads(TASKS_FILE.read_text(encoding="utf-8"), object_hook=_with_tuples)
    return {name: Task(name, **task) for name, task in listing.items()}


def _with_tuples(fields: dict[str, object]) -> dict[str, object]:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in fields.items()}


def identify(path: str | Path) -> Task | None:
    """The exercise that a file is named after, even as `Li Lei 02_Half-UB (1).py.txt`."""
    words = re.sub(r"[\s-]", "_", unicodedata.normalize("NFKC", Path(path).name).lower())
    named = [name for name in tasks() if re.search(rf"(?<![0-9]){name}(?![a-z])", words)]
    return tasks()[max(named, key=len)] if named else None


def select(which: str | int) -> list[Task]:
    """A lesson's exercises by its number, or one exercise by its name."""
    word = str(which).strip()
    if lesson := [task for task in tasks().values() if task.lesson == word.zfill(2)]:
        return lesson
    if task := identify(word):
        return [task]
    raise UnknownExerciseError(unknown(word))


def unknown(word: str) -> str:
    """Say that nothing has this name, and what may have been meant."""
    stem = Path(word).stem
    close = get_close_matches(stem.lower(), tasks(), n=1)
    near = close or [name for name in tasks() if name[:2] == stem[:2]]
    advice = f"Did you mean {' or '.join(near)}?" if near else "`softmax-course check` lists them."
    return f"No exercise is named {stem!r}. {advice}"


def exercise_folder() -> Path | None:
    """The learner's exercises, seen from anywhere in the course or in the JupyterLab serving it."""
    above = [Path(*[".."] * n, "exercises") for n in range(2, len(Path.cwd().parts))]
    for folder in (Path("exercises"), Path("../exercises"), Path(), *above):
        if _holds_exercises(folder):
            return folder
    if root := os.environ.get("JUPYTER_SERVER_ROOT"):  # set in JupyterLab's terminals
        for pattern in ("exercises", "*/exercises"):
            found = list(filter(_holds_exercises, Path(root).expanduser().glob(pattern)))
            if len(found) == 1:
                return found[0]
    return None


def _holds_exercises(folder: Path) -> bool:
    # Unlike `Path.is_file`, this takes a folder that may not be read for an empty one.
    return any(os.path.isfile(folder / task.file) for task in tasks().values())  # noqa: PTH113
