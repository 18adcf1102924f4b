"""From each call that the program records to instructions. Importing a module enlists its calls."""

from npulab.ascendc.calls import (
    casts,
    copies,
    library,
    mistakes,
    rearranging,
    reductions,
    scalars,
    selection,
    synchronisation,
    vector,
)

__all__ = [
    "casts",
    "copies",
    "library",
    "mistakes",
    "rearranging",
    "reductions",
    "scalars",
    "selection",
    "synchronisation",
    "vector",
]
