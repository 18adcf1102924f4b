"""Ascend C on the virtual core: `import npulab.ascendc as ac`, then `ac.load("softmax.cpp")`."""

from npulab.ascendc.library import Library, load
from npulab.ascendc.program import run_program

__all__ = ["Library", "load", "run_program"]
