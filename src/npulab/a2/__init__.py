"""Stands in for `tilelang` of tilelang-ascend, the A2/A3 fork: `import npulab.a2 as tilelang`."""

from npulab.a2 import language
from npulab.a2.compiler import PassConfigKey, compile, jit

__all__ = ["PassConfigKey", "compile", "jit", "language"]
