"""The chips, as data. Every figure names its source."""

from dataclasses import dataclass

# Vector instructions address UB in blocks, and handle eight blocks in one repeat.
# Source: asc-devkit, `SIMD_compute/high_dim_split.md`.
BLOCK_BYTES = 32
REPEAT_BYTES = 256


@dataclass(frozen=True)
class Chip:
    """What one vector core offers a kernel."""

    name: str
    ub_capacity: int
    event_ids: int
    #: Whether a vector instruction sees the result of the one before it without a barrier.
    vector_in_order: bool


A2 = Chip(
    name="a2",
    ub_capacity=196_352,  # tilelang-ascend, `ascend_memory_planning.cc`
    event_ids=8,  # tilelang-ascend, `ascend_sync_insert.cc`
    vector_in_order=False,  # the same file puts a barrier between dependent vector instructions
)

A950 = Chip(
    name="950",
    ub_capacity=253_952,  # TileLang, `src/ascend/target_utils.h`
    event_ids=8,  # TileLang, `src/ascend/transform/ascend_pipe.h`
    vector_in_order=True,  # tilelang-ascend, `ascend_sync_insert.cc`, leaves that barrier out
)


def whole_blocks(n_bytes: int) -> int:
    """Round a byte count up to whole 32-byte blocks."""
    return -(-n_bytes // BLOCK_BYTES) * BLOCK_BYTES
