"""A report as data, and in another language."""

import gettext
import io
import pickle
import unicodedata

import pytest
from babel.messages import Catalog, mofile

import npulab
from npulab.diagnostics.catalogue import english
from npulab.diagnostics.places import Site
from npulab.ir.hardware import Space
from npulab.ir.layout import overflow_error
from npulab.ir.program import Buffer

SITE = Site("/somewhere/kernel.py", 7, "main", "T.copy(x[9, :], x_ub)")


def outside(name="x"):
    fields = {"name": name, "shape": (4, 8), "axis": 0, "last": 3, "index": 9000}
    return npulab.OutOfBoundsError.of("index-outside", SITE, **fields)


def translated(**texts):
    catalog, file = Catalog("zh_CN"), io.BytesIO()
    for code, text in texts.items():
        catalog.add(english()[code], text, context=code)
    mofile.write_mo(file, catalog)
    return npulab.options(translations=gettext.GNUTranslations(io.BytesIO(file.getvalue())))


def columns(line):
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in line)


def test_a_report_is_its_code_fields_and_places():
    error = outside()
    assert (error.code, error.diagnostic.places) == ("index-outside", (SITE,))
    assert error.diagnostic.fields["index"] == 9000
    assert error.report == (
        "OutOfBoundsError: an index lies outside x.\n"
        "  In main, line 7 of kernel.py:\n"
        "      T.copy(x[9, :], x_ub)\n"
        "  x has shape (4, 8), so axis 0 runs from 0 to 3, but this line asks for index 9,000.\n"
        "  Next: check the index arithmetic and the loop's bounds, above all on the last pass.\n"
        "  Code: index-outside"
    )
    assert pickle.loads(pickle.dumps(error)).report == error.report


def test_a_field_stays_text():
    assert outside("{shape}%s").summary == "an index lies outside {shape}%s."


def test_a_report_may_still_be_made_of_text():
    error = npulab.RaceError("late.", [SITE], "Why.", "wait.")
    assert error.code is None and error.report.endswith("x_ub)\n  Why.\n  Next: wait.")


def test_chinese_is_wrapped_by_display_width():
    with translated(**{"index-outside": "索引超出了 {name}。\n" + "形状不对。" * 30 + "\n检查。"}):
        lines = outside().report.splitlines()
    assert lines[0] == "OutOfBoundsError: 索引超出了 x。"
    assert 90 < max(map(columns, lines)) <= 100
    assert "".join(line.strip() for line in lines[3:-2]) == "形状不对。" * 30


def test_a_table_lines_up_by_display_width():
    buffers = [Buffer(name, (8,), "float32", Space.UB, SITE) for name in ("输入缓冲区", "y")]
    with translated(**{"table.total": "合计"}):
        sizes = dict.fromkeys(buffers, 32)
        error = overflow_error("ub-overflow", buffers[0], sizes, 32, size=32, largest=0, notes=[])
    table = error.details.splitlines()[1:]
    assert len(table) == 5 and "合计" in table[3] and len(set(map(columns, table))) == 1


def test_an_unknown_option_is_refused_and_changes_nothing():
    with pytest.raises(TypeError, match="'fault'"), npulab.options(faults="warn", fault="warn"):
        pass
    with pytest.raises(npulab.OutOfBoundsError):
        npulab.diagnostics.errors.fault(outside())
