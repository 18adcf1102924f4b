"""In a notebook, Stop waits for an import to end: half of TileLang cannot be imported again."""

import signal
import sys
import threading
from types import FrameType
from typing import Any

#: The last of these presses goes through, since the import may be one that never ends.
_PRESSES = 3


def protect_imports() -> None:
    """From now on, in every cell. A script is left alone, as an interrupt ends it anyway."""
    ipython = sys.modules.get("IPython")
    if shell := ipython and ipython.get_ipython():
        shell.events.register("pre_execute", _arm)  # Jupyter resets the handler for each cell
        _arm()


def _arm() -> None:
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _Handler())


class _Handler:
    def __init__(self) -> None:
        self._presses = 0

    def __call__(self, _: int, frame: FrameType | None) -> None:
        importer = _importer(frame)
        if importer is None:
            raise KeyboardInterrupt
        self._presses += 1
        if self._presses >= _PRESSES:
            raise KeyboardInterrupt(
                "An import was cut short. Restart the kernel (Kernel > Restart Kernel)."
            )
        importer.f_trace = self._deliver
        sys.settrace(lambda *_: None)  # or no frame's own trace function is called

    def _deliver(self, frame: FrameType, event: str, detail: Any) -> None:
        self._presses = 0
        sys.settrace(None)
        if event != "exception" or detail[0] is not KeyboardInterrupt:
            raise KeyboardInterrupt


def _importer(frame: FrameType | None) -> FrameType | None:
    """The frame that began the outermost import under way, if any is."""
    found = None
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            found = frame.f_back
        frame = frame.f_back
    return found
