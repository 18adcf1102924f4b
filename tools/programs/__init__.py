"""Runs other people's Ascend C programs, unmodified, by their own checks."""
