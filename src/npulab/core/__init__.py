"""The virtual core: it unrolls a program into instructions, and executes them on bytes."""
