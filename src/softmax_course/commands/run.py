"""`softmax-course run SCRIPT [ARGS]`."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--warn", action="store_true", help="report each fault as a warning, and carry on"
    )
    parser.add_argument("script", type=Path, metavar="SCRIPT", help="a Python file")
    parser.add_argument(
        "args", nargs=argparse.REMAINDER, metavar="ARGS", help="passed on to the script"
    )


def run(args: argparse.Namespace) -> int:
    if not args.script.is_file():
        print(f"There is no file {args.script}. Give the path of a Python script.", file=sys.stderr)
        return 2
    from softmax_course.scripts.runner import run_script

    return run_script(args.script, args.args, args.warn).status
