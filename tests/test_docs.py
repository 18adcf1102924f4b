"""Every link in the manual and the lessons leads somewhere, and the README lists every page."""

import re
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
DOCS = sorted(ROOT.glob("docs/*.md"))
LESSONS = sorted(ROOT.glob("notebooks/*.ipynb"))


def prose(path):
    if path.suffix == ".md":
        return re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    cells = nbformat.read(path, as_version=4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def links(path):
    text = re.sub(r"`[^`\n]*`", "code", prose(path))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def anchors(path):
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", [ROOT / "README.md", *DOCS, *LESSONS], ids=lambda path: path.name)
def test_links(path):
    for link in links(path):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_every_page_and_lesson():
    linked = {ROOT / link for link in links(ROOT / "README.md")}
    assert [path.name for path in (*DOCS, *LESSONS) if path not in linked] == []
