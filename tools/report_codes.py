"""`python -m tools.report_codes` writes docs/reference/report-codes.md from the catalogue."""

import re
from pathlib import Path
from string import Formatter

from npulab.diagnostics import catalogue

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference" / "report-codes.md"
_INTRODUCTION = """\
# Report codes

The last line of a report is its code. Search this page for it. A word in *italics* stands for a
name, a number or a sentence that the report fills in. [Reports](../learn/reports.md) explains each
kind of error.

`python -m tools.report_codes` writes this page.

| Code | The mistake | The next step |
|---|---|---|
"""


def page() -> str:
    rows = []
    for code, text in sorted(catalogue.english().items()):
        summary, *rest = text.split("\n")
        if rest and "@" not in code:
            rows.append(f"| `{code}` | {_markdown(summary)} | {_markdown(rest[-1])} |\n")
    return _INTRODUCTION + "".join(rows)


def _markdown(template: str) -> str:
    return "".join(
        re.sub(r"([*_|<`\[\\(])", r"\\\1", words) + (f"*{field}*" if field else "")
        for words, field, _, _ in Formatter().parse(template)
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
