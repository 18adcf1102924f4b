"""The instruction set: each instruction once, with its types, effects, pipe and price."""
