"""From each call that the program records to instructions. Importing a module enlists its calls."""

from npulab.ascendc.calls import (
    copies,
    library,
    mistakes,
    reductions,
    scalars,
    synchronisation,
    vector,
)

__all__ = ["copies", "library", "mistakes", "reductions", "scalars", "synchronisation", "vector"]
