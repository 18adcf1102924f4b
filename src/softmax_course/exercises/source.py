"""A learner's file as text, and as a module that TileLang can read back."""

import ast
import codecs
import hashlib
import io
import linecache
import re
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

MAX_BYTES = 1_000_000
#: A blank is `raise NotImplementedError("TODO: ...")`.
BLANK = "TODO"
#: How the name that a file runs under begins. It is absolute, or TileLang would make it so.
FOLDER = "/<exercise"

# UTF-32's mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read(path: Path) -> str:
    """The file's text with plain newlines, whichever editor saved it."""
    if path.exists() and not path.is_file():
        raise ValueError("this is not a regular file.")
    if path.suffix.lower() == ".ipynb" and path.exists():
        raise ValueError("this is a notebook. Put the exercise's code in a .py file.")
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file is over {MAX_BYTES:,} bytes long, so it is not an exercise.")
    for encoding in _encodings(data):
        with suppress(UnicodeError, LookupError):
            text = data.decode(encoding).lstrip("\ufeff").rstrip("\0\x1a")
            if "\0" not in text:
                return re.sub(r"\r+\n|\r", "\n", text)
    raise ValueError("it holds NUL bytes, so it is not a text file. Save it as plain UTF-8 text.")


def _encodings(data: bytes) -> Iterator[str]:
    yield from (encoding for mark, encoding in _MARKS if data.startswith(mark))
    if data[:200].count(0) > len(data[:200]) // 4:
        yield "utf-16-be" if data[:200:2].count(0) > data[1:200:2].count(0) else "utf-16-le"
    with suppress(SyntaxError):
        yield tokenize.detect_encoding(io.BytesIO(data).readline)[0]
    # GB18030 contains GBK. Latin-1 takes any bytes, and can garble only comments and strings.
    yield from ("utf-8", "gb18030", "latin-1")


def fingerprint(text: str) -> str:
    """Equal for texts that differ only in comments, docstrings and layout."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return hashlib.sha256(ast.unparse(tree).encode(errors="replace")).hexdigest()[:16]


def register(text: str, file_name: str) -> str:
    """A name under which `inspect`, and so TileLang, finds exactly this text.

    It is not the file's path: that may be in an encoding that `inspect` refuses, or change again.
    """
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
    name = f"{FOLDER} {digest}>/{file_name}"
    linecache.cache[name] = (len(text), None, [f"{line}\n" for line in text.split("\n")], name)
    return name


def execute(text: str, name: str, module: ModuleType) -> None:
    exec(compile(text, name, "exec", dont_inherit=True), vars(module))
