"""The 950's instructions on vector registers. The last axis of a register is its lanes."""
