"""What one probe finds."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    #: With a "note" the lessons run, or all but one. With a "problem" they do not.
    level: Literal["ok", "note", "problem", "skipped"]
    text: str
    advice: str = ""
