"""A2 kernels from a few lines of text, for tests that need many."""

from itertools import count
from pathlib import Path

from npulab import source

_FRAME = """
import npulab.a2 as tilelang
import npulab.a2.language as T

ROWS = (({rows}, 64), "{dtype}")


@T.prim_func
def main(x: T.Tensor(*ROWS), work: T.Tensor(*ROWS), y: T.Tensor(*ROWS)):
    with T.Kernel({blocks}, is_npu=True) as (cid, vid):
        row = cid * 2 + vid
        a = T.alloc_ub((64,), "{dtype}")
        b = T.alloc_ub((64,), "{dtype}")
        {body}


kernel = tilelang.compile(main, pass_configs={{"tl.ascend_auto_sync": {auto}}}, **{options})
"""
_NUMBERS = count()


def written(*lines, blocks=2, rows=None, dtype="float32", auto=True, **options):
    """It has tensors x, work and y, with a row of 64 for each core, and buffers a and b."""
    text = _FRAME.format(
        body="\n        ".join(lines),
        blocks=blocks,
        rows=rows or 2 * blocks,
        dtype=dtype,
        auto=auto,
        options=options,
    )
    return source.load(text, Path(f"written_{next(_NUMBERS)}.py"), "written").kernel
