"""Launches a program: it issues the instructions, and has them checked, executed and timed."""
