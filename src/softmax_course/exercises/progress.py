"""Several results in a few lines, for the command line and for a notebook alike."""

from collections.abc import Sequence

from softmax_course.exercises.catalog import tasks
from softmax_course.exercises.result import Result


def row(result: Result) -> str:
    """One exercise's line in the table of the whole course."""
    width = max(map(len, tasks()))
    note = result.reason if result.status == "failed" else tasks()[result.name].title
    return f"{result.name:{width}}  {result.status:8}  {note}"


def tally(results: Sequence[Result]) -> str:
    return f"{sum(result.passed for result in results)} of {len(results)} passed."


def reminders(results: Sequence[Result]) -> list[str]:
    if any(result.status == "unsolved" for result in results):
        return ["If you have edited an unsolved file, save it (Ctrl+S) and check again."]
    return []
