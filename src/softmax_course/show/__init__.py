"""What the lessons display besides figures: source, diffs, tables, reports and step-throughs."""

from softmax_course.show.text import code, diff, report, source, table, verdict
from softmax_course.show.walkthrough import steps

__all__ = ["code", "diff", "report", "source", "steps", "table", "verdict"]
