"""The real `tilelang.ascend.language`, under the name that every dialect gives its language."""

import sys

import tilelang.ascend.language

sys.modules[__name__] = tilelang.ascend.language
