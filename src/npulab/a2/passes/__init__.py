"""What the fork's compiler does to a kernel, one pass to a module. `compiler` gives the order."""
