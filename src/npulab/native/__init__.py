"""Stands in for mainline `tilelang` on the Ascend 950: `import npulab.native as tilelang`."""

from tilelang import PassConfigKey

from npulab.native import language
from npulab.native.compiler import compile, jit

__all__ = ["PassConfigKey", "compile", "jit", "language"]
