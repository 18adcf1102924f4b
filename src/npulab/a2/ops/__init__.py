"""The calls that a kernel makes. Each checks its operands, and chooses instructions."""
