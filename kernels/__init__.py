"""Softmax kernels for Ascend NPUs, one idea to a file, behind `softmax()` and `profile()`."""

from softmax_kernels._catalog import build, source
from softmax_kernels._cpu_launch import cpu_compiler, cpu_source
from softmax_kernels._flash import FlashResult, profile_flash, softmax_flash, softmax_flash_v2
from softmax_kernels._softmax import Profile, profile, softmax
from softmax_kernels.flash_rules import is_basic_block

__all__ = [
    "FlashResult",
    "Profile",
    "build",
    "cpu_compiler",
    "cpu_source",
    "is_basic_block",
    "profile",
    "profile_flash",
    "softmax",
    "softmax_flash",
    "softmax_flash_v2",
    "source",
]
