"""The high-level library: calls that stand for many instructions, and take scratch."""

from npulab.ascendc.calls.library import filters, lanewise, norms, rows, softmax

__all__ = ["filters", "lanewise", "norms", "rows", "softmax"]
