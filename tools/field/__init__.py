"""Runs other people's scripts on the virtual core, and tabulates what happens."""
