"""What is to be exported. Quick to import, so that a bad request is refused at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field

#: The script keeps several float64 copies of its tensors.
MAX_ELEMENTS = 2**27
_NOT_KERNELS = {
    "auto": "auto is not a kernel: it chooses one by the row's length and the chip. Export brcb "
    "for rows of up to 1,984 columns, online for longer ones, or tuned for a 950.",
    "cpu": "The cpu kernel is compiled for this computer's CPU, so there is no NPU script of it. "
    'Call sk.softmax(x, kernel="cpu"), or export brcb, online or tuned.',
}


class ExportError(Exception):
    """Why there is no script, and what to do."""


@dataclass(frozen=True)
class Request:
    """The options of `softmax-course export`. None leaves the choice to the kernel."""

    kernel: str
    shape: tuple[int, int] | None = None
    dtype: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    entry: str | None = None
    reference: str | None = None
    outputs: int = 1
    rtol: float | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        if self.kernel in _NOT_KERNELS:
            raise ExportError(_NOT_KERNELS[self.kernel])
        if clash := {"n_rows", "n_cols", "dtype"} & set(self.settings):
            raise ExportError(f"Give {min(clash)} with --shape or --dtype, not with --set.")
        if self.outputs < 1:
            raise ExportError("--outputs is at least 1, or there would be nothing to check.")
        n_rows, n_cols = self.shape or (1, 1)
        if min(n_rows, n_cols) < 1:
            raise ExportError("A kernel needs at least one row and one column.")
        if n_rows * n_cols > MAX_ELEMENTS:
            raise ExportError(
                f"{n_rows:,} x {n_cols:,} is over {MAX_ELEMENTS:,} elements (2**27), too many for "
                "the script to check in float64. Export fewer rows."
            )
