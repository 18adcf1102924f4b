"""What a file must be to count as an exercise."""

from pathlib import Path

from npulab.source import decode

MAX_BYTES = 1_000_000
#: A blank is `raise NotImplementedError("TODO: ...")`.
BLANK = "TODO"


def read(path: Path) -> str:
    """The file's text. What cannot be an exercise is refused before it is read to the end."""
    if path.exists() and not path.is_file():
        raise ValueError("this is not a regular file.")
    if path.suffix.lower() == ".ipynb" and path.exists():
        raise ValueError("this is a notebook. Put the exercise's code in a .py file.")
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file is over {MAX_BYTES:,} bytes long, so it is not an exercise.")
    return decode(data)
