"""What a script imports from `pypto_pro.runtime`."""
