"""The virtual core: it executes issued instructions on bytes."""
