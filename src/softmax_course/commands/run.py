"""`softmax-course run SCRIPT [ARGS]`."""

import argparse
import os
import sys
from pathlib import Path

import npulab


def add_arguments(parser: argparse.ArgumentParser) -> None:
    strictness = parser.add_mutually_exclusive_group()
    for flag, faults, summary in (
        ("--warn", "warn", "report each fault as a warning, and carry on"),
        ("--tolerant", "tolerate", "do so only for the faults that a real chip lets pass unharmed"),
    ):
        strictness.add_argument(
            flag, dest="faults", action="store_const", const=faults, default="raise", help=summary
        )
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help="write an HTML page with each kernel's UB map, timeline and faults",
    )
    parser.add_argument("script", type=Path, metavar="SCRIPT", help="a Python file")
    parser.add_argument(
        "args", nargs=argparse.REMAINDER, metavar="ARGS", help="passed on to the script"
    )


def run(args: argparse.Namespace) -> int:
    if not args.script.is_file():
        print(f"There is no file {args.script}. Give the path of a Python script.", file=sys.stderr)
        return 2
    # The script may change the working directory.
    page = args.report and args.report.absolute()
    if page and (problem := _cannot_write(page, args.script)):
        print(f"Cannot write the report to {args.report}: {problem}.", file=sys.stderr)
        return 2
    from softmax_course.running.runner import run_script

    if not page:
        return run_script(args.script, args.args, args.faults).status
    from softmax_course.running.report import Report

    report = Report(args.script.name)
    with npulab.options(on_compile=report.add_kernel):
        outcome = run_script(args.script, args.args, args.faults, report.add_run)
    page.write_text(report.html(outcome), encoding="utf-8")
    print(f"The report is in {args.report}.", file=sys.stderr)
    return outcome.status


def _cannot_write(page: Path, script: Path) -> str:
    if page.is_dir():
        return "it is a folder"
    if not page.parent.is_dir():
        return "its folder does not exist"
    if page.suffix == ".py" or page.resolve() == script.resolve():
        return "it names a script; give a name that ends in .html"
    return "" if os.access(page if page.exists() else page.parent, os.W_OK) else "it is read-only"
