"""Advice that several dialects share, and the parts of it that they reword."""

import re

#: The A2 dialect's words in the sanitizer's advice.
FLAG_CALL = re.compile(r'T\.(set|wait)_flag\("(\w+)", "(\w+)", (\w+)\)')
PIPE_BARRIER = re.compile(r'T\.pipe_barrier\("(\w+)"\)')
ONLY_ON_A2 = " On A2 the index must depend on both cid and vid."

_BY_CAUSE = {
    "multiple types of integer divisions": "divide integers with //, or T.ceildiv to round up.",
    "require a scalar integer as the extent": "give the loop whole numbers: divide with //, not /.",
    "Cannot use and / or / not operator": (
        "use T.min and T.max: Python's own functions cannot compare values that are known only "
        "when the kernel runs."
    ),
    "bad operand type for abs()": "use T.abs.",
    "for ** or pow()": "use T.pow, or multiply.",
    "float() argument must be": 'convert with T.cast(value, "float32").',
    "int() argument must be": 'convert with T.cast(value, "int32").',
    "is used outside its defining region": (
        "make it with T.alloc_var: a plain name lasts only to the end of the loop or branch that "
        "assigns it."
    ),
    **dict.fromkeys(
        ("'Buffer' and ", " and 'Buffer'", "using augmented assignment"),
        "work on its elements under T.Parallel, or call an operation: a whole buffer has no "
        "operators.",
    ),
}


def for_parse_error(cause: str) -> str:
    """What to try when TileLang cannot parse a line, by what its own message says."""
    general = "check its names, the number of indices, and the order of its arguments."
    return next((advice for words, advice in _BY_CAUSE.items() if words in cause), general)
