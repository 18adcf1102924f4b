"""When TileLang cannot parse a kernel: the learner's line, and what to try."""

import inspect
import re
import traceback
from pathlib import Path

import numpy as np
import tilelang

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelSourceError
from npulab.diagnostics.places import Site

#: By words in TileLang's own message.
_ADVICE = {
    "multiple types of integer divisions": Text("parse.integer-division"),
    "require a scalar integer as the extent": Text("parse.loop-extent"),
    "Cannot use and / or / not operator": Text("parse.python-comparison"),
    "bad operand type for abs()": Text("parse.abs"),
    "for ** or pow()": Text("parse.power"),
    "float() argument must be": Text("parse.to-float"),
    "int() argument must be": Text("parse.to-int"),
    "is used outside its defining region": Text("parse.plain-name"),
    "'Buffer' and ": Text("parse.whole-buffer"),
    " and 'Buffer'": Text("parse.whole-buffer"),
    "using augmented assignment": Text("parse.whole-buffer"),
    "Infinite while loop": Text("parse.constant-condition"),
    "must be real number, not": Text("parse.library-function"),
    "must be Tensor, not": Text("parse.library-function"),
    "loop of ufunc does not support": Text("parse.library-function"),
    "'Buffer' object has no attribute": Text("parse.buffer-method"),
    "buffer is not iterable": Text("parse.not-iterable"),
    "indices must be integers or slices": Text("parse.python-list"),
    "has no attribute 'dyn'": Text("parse.dynamic"),
    "SBlockAllocBuffer": Text("parse.allocation"),
}
_LIBRARIES = (*tilelang.__path__, *np.__path__, str(Path(__file__).parents[1]))


def def_line(file: str, line: int, name: str) -> Site:
    """The `def` line, past any decorators."""
    sites = (Site.at(file, line + skip, name) for skip in range(20))
    return next((s for s in sites if s.text.split()[:1] == ["def"]), Site.at(file, line, name))


def failing_line(error: BaseException, otherwise: Site) -> Site:
    """The innermost line of the learner's own that the error passed through."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = frame.f_code.co_filename
        in_python = file.startswith(str(Path(inspect.__file__).parent)) or file.endswith(".pxi")
        if not file.startswith(_LIBRARIES) and "site-packages" not in file and not in_python:
            site = Site.at(file, line, frame.f_code.co_name)
            if site.text:
                return site
    return otherwise


def explain(error: Exception, site: Site) -> KernelSourceError:
    if isinstance(error, OSError):
        return KernelSourceError.of("source-not-found")
    # TVM's messages end with the cause, after a trace of its own.
    lines = [line for line in str(error).splitlines() if line.strip()] or [""]
    cause = lines[-1 if lines[0].startswith("Traceback") else 0]
    advice = next((a for words, a in _ADVICE.items() if words in cause), Text("parse.general"))
    cause = re.sub(r" when calling: `.*`", "", cause)  # a signature in C++
    return KernelSourceError.of(
        "cannot-parse", site, kind=type(error).__name__, cause=cause.strip(), advice=advice
    )
