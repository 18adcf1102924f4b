"""A program with a `main()` of its own, which allocates, launches and checks for itself."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from npulab.ascendc import compiler, rewriting
from npulab.ascendc.child import Child
from npulab.ascendc.library import mirrors_an_input
from npulab.ascendc.replay import Replay
from npulab.ascendc.rewriting import Sources
from npulab.diagnostics.errors import UnwrittenOutputError, fault
from npulab.ir.memory import UNWRITTEN


def run_program(
    path: str | PathLike[str], args: Sequence[str] = (), defines: Sequence[str] = ()
) -> int:
    """Compile and run it in the working folder. The result is its exit status.

    Each of `defines` is NAME or NAME=VALUE, as for a compiler's -D.
    """
    return run(Sources([rewriting.read(Path(path).expanduser())]), args, defines)


def run(sources: Sources, args: Sequence[str] = (), defines: Sequence[str] = ()) -> int:
    pairs = (each.split("=", 1) if "=" in each else (each, "1") for each in defines)
    program = compiler.build(sources, "".join(f"#define {name} {value}\n" for name, value in pairs))
    with Child(None) as child:
        child.start(program, args)
        while (replay := Replay(child, sources)).begin():
            _launch(replay)
        return child.status


def _launch(replay: Replay) -> None:
    fresh = {tensor for tensor, raw in replay.facts.memory.items() if raw[:32].min() == UNWRITTEN}
    try:
        replay.run(lambda t, read: t in fresh & replay.written and mirrors_an_input(t, read))
    except UnwrittenOutputError as error:
        error.harmless = True  # only the program knows how much of its allocation it will read
        fault(error)
    replay.finish()
