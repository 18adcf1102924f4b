"""Runs a script that was written for the vendor's toolchain, unmodified, on the virtual core."""
