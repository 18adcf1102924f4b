"""TileLang makes its cache folder as it is imported, and crashes if the home is read-only."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

VARIABLE = "TILELANG_CACHE_DIR"
DEFAULT = "~/.tilelang/cache"
_STAND_IN = "npulab-stand-in-"


def can_write(folder: str) -> bool:
    """Whether files can be made in the folder, once it has been made itself."""
    try:
        path = Path(folder).expanduser().absolute()
        nearest = next(each for each in (path, *path.parents) if each.exists() or each.is_symlink())
        return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
    except (OSError, RuntimeError):  # a parent cannot be searched, or the user has no home
        return False


def chosen_by_user() -> str | None:
    """The variable's value, unless this process or a parent has set it to a temporary folder."""
    value = os.environ.get(VARIABLE)
    return None if value and Path(value).name.startswith(_STAND_IN) else value


def replace_if_read_only() -> None:
    """Give TileLang a temporary folder. Nothing is lost: the virtual core caches nothing there."""
    if VARIABLE not in os.environ and not can_write(DEFAULT):
        folder = os.environ[VARIABLE] = tempfile.mkdtemp(prefix=_STAND_IN)
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
