"""What `doctor` knows. Only the standard library is imported until a probe runs."""
