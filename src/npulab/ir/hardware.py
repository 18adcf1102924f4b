"""The memories of a vector core, and the pipes that work on them."""

from enum import IntEnum, StrEnum


class Space(StrEnum):
    """Where a buffer lies."""

    #: Global memory, which holds the tensors and which all cores share.
    GM = "gm"
    #: A vector core's own Unified Buffer.
    UB = "ub"
    REGISTER = "register"


class Pipe(IntEnum):
    """The queues of a vector core. Each starts its instructions in order; none awaits another."""

    S = 0
    V = 1
    MTE2 = 2
    MTE3 = 3

    @property
    def lower(self) -> str:
        """Its name as the A2 dialect spells it."""
        return self.name.lower()


#: The pipes that move data to and from global memory.
TRANSFER_PIPES = (Pipe.MTE2, Pipe.MTE3)
