"""PyPTO Pro on the virtual core: `import npulab.pypto.language as pl` for `pypto_pro.language`."""

from npulab.pypto import language
from npulab.pypto.launcher import JitKernel, Launcher, jit

__all__ = ["JitKernel", "Launcher", "jit", "language"]
