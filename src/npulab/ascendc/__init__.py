"""Ascend C on the virtual core: `import npulab.ascendc as ac`, then `ac.load("softmax.cpp")`."""

from npulab.ascendc.library import Library
from npulab.ascendc.loading import load
from npulab.ascendc.operator import Operator
from npulab.ascendc.program import run_program

__all__ = ["Library", "Operator", "load", "run_program"]
