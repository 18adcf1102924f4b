"""The high-level library: calls that stand for many instructions, and take scratch."""

from npulab.ascendc.calls.library import softmax

__all__ = ["softmax"]
