"""Softmax kernels for Ascend NPUs, one idea to a file, behind `softmax()` and `profile()`."""

from softmax_kernels._catalog import build, source
from softmax_kernels._softmax import Profile, profile, softmax

__all__ = ["Profile", "build", "profile", "softmax", "source"]
