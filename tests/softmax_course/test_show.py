"""What the lessons display."""

from types import SimpleNamespace

import pytest

import npulab
from softmax_course import show


def text(source):
    return SimpleNamespace(source=source)


def test_a_diff_skips_docstrings_and_indentation():
    before = text('"""Old."""\nload()\nwork()\nstore()\n')
    after = text('"""New."""\nfor t in tiles:\n    load()\n    more()\nstore()\n')
    lines = ["+for t in tiles:", "     load()", "-work()", "+    more()", " store()"]
    assert repr(show.diff(before, after)).splitlines() == lines


def test_text_stays_text():
    assert "a &lt; b" in show.diff(text("pass\n"), text("a < b\n")).rich
    assert "<td>&lt;i&gt;</td><td>1,024</td>" in show.table(["a", "b"], [("<i>", 1024)]).rich
    assert show.code("```\n<b>").rich.startswith("````python\n")


def test_an_expected_report_must_come():
    with pytest.raises(AssertionError, match="RaceError"), show.report(npulab.RaceError):
        pass
