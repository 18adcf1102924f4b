"""`softmax-course doctor`: what is installed, what is wrong, and what to do."""

import argparse
import io
import sys
import textwrap

from softmax_course.doctor.examination import examine

_INDENT = 20
_WRAPPER = textwrap.TextWrapper(100 - _INDENT, break_long_words=False, break_on_hyphens=False)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if there is a problem. A note does not count as one."


def run(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # findings quote paths
    problems = []
    for name, finding in examine():
        paragraphs = f"{finding.text}\n{finding.advice}".splitlines()
        lines = [line for paragraph in paragraphs for line in _WRAPPER.wrap(paragraph)]
        head = f"{finding.level:9}{name}".ljust(_INDENT)
        print(head + f"\n{'':{_INDENT}}".join(lines), flush=True)
        if finding.level == "problem":
            problems.append(name)
    print(f"\nTo mend: {', '.join(problems)}." if problems else "\nThe course is ready to run.")
    return int(bool(problems))
