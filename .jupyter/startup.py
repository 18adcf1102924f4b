"""A kernel runs this before its first cell, so that Stop cannot cut even `import torch` short."""

__import__("npulab")  # binds no name, which would hide a missing import in a lesson
