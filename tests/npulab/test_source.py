"""Reading, loading and fingerprinting a learner's file."""

import inspect
import linecache
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npulab import source

ENGLISH = "total = total + row  # Keep the running sum of the row.\n" * 60


@settings(max_examples=60)
@given(
    st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff")),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
)
def test_decoding_gives_back_the_text(comment, encoding, mark, newline):
    text = f"x = 1\ny = 2\n# {comment}\n"
    assert source.decode((mark + text.replace("\n", newline)).encode(encoding)) == text


@pytest.mark.parametrize("body", ["", ENGLISH], ids=["short", "long"])
@pytest.mark.parametrize("line", ["# {}\n", "print('{}')\n"])
@pytest.mark.parametrize(
    ("head", "encoding", "word"),
    [
        *(("", "gbk", word) for word in ["和", "平方", "先取负数", "减去最大值，防止溢出"]),
        ("# -*- coding: utf-8 -*-\n", "gbk", "平方"),
        ("# coding=cp936\n", "gbk", "小"),  # Its two bytes are valid UTF-8 as well.
        ("#!/usr/bin/env python\n# coding: big5\n", "big5", "測試"),
        ("# coding: cp1251\n", "cp1251", "сумма"),
        ("# coding: none-such\n", "utf-8", "平方"),
        ("", "latin-1", "café"),
    ],
)
def test_one_word_in_an_older_encoding_is_read_exactly(body, line, head, encoding, word):
    text = head + body + line.format(word)
    assert source.decode(text.encode(encoding)) == text


def test_padding_is_dropped_and_other_nul_bytes_are_refused():
    assert source.decode(b"") == source.decode(b"\xef\xbb\xbf") == ""
    assert source.decode(b"x = 1\n\x1a\0\0") == "x = 1\n"
    with pytest.raises(ValueError, match="not a text file"):
        source.decode(b"PK\x03\x04\x14\x00\x00\x00\xff\xd8")


def test_each_version_of_a_file_keeps_its_own_lines(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", None)
    texts = [f"\f\n# \u2028\ndef f():\n    return '{word}'\n" for word in ("一", "二")]
    modules = [source.load(text, tmp_path / "mine.py", "mine") for text in texts]
    linecache.checkcache()

    for module, word in zip(modules, "一二", strict=True):
        assert inspect.getsourcelines(module.f) == (["def f():\n", f"    return '{word}'\n"], 3)
        assert module.f.__code__.co_filename.endswith("/mine.py")


def test_a_text_registered_in_place_holds_until_the_file_changes(tmp_path):
    path = tmp_path / "script.py"
    path.write_text("x = '最大'\n", encoding="gbk")
    assert source.register_in_place(source.read(path), path) == str(path)
    linecache.checkcache()
    assert linecache.getline(str(path), 1) == "x = '最大'\n"

    path.write_text("y = 2\n")
    linecache.checkcache()
    assert linecache.getline(str(path), 1) == "y = 2\n"


def test_neighbours_are_read_afresh_and_forgotten(tmp_path):
    (tmp_path / "my_tools").mkdir()
    (tmp_path / "my_tools/__init__.py").write_text("from .sizes import N")
    search_path = list(sys.path)
    for n in (1, 2):
        (tmp_path / "my_tools/sizes.py").write_text(f"N = {n}")
        with source.neighbours_importable(tmp_path / "main.py"):
            assert n == __import__("my_tools").N
    assert sys.path == search_path and not {"my_tools", "my_tools.sizes"} & set(sys.modules)


def test_a_fingerprint_sees_code_alone():
    plain = source.fingerprint("def f(x):\n    return x + 1")
    assert source.fingerprint('"""A."""\ndef f( x ):\n  "B."\n  return (x+1)  # C') == plain
    assert source.fingerprint("def f(x):\n    return x + 1.0") != plain


@pytest.mark.parametrize(
    "line",
    [
        "import near",
        "from near import N",
        "from . import near",
        "from .near import N",
        "import package.far",
        "from package import far",
        "from package.far import N",
    ],
)
def test_a_fingerprint_follows_imports(tmp_path, line):
    (tmp_path / "lib").mkdir()
    files = {"main": f"import os\n{line}", "near": "from package import far", "other": "N = 1"}
    files |= {"lib/far": "from ..lib.last import N", "lib/last": "from . import far\nN = 1"}

    def after(**changes):
        for name, text in (files | changes).items():
            (tmp_path / f"{name}.py").write_text(text)
        return source.fingerprint_with_imports(tmp_path / "main.py", {"package": tmp_path / "lib"})

    assert after() == after(other="N = 2") != after(**{"lib/last": "from . import far\nN = 2"})
    assert after(main="import os") == source.fingerprint("import os")


def test_it_needs_only_the_standard_library_until_it_decodes():
    subprocess.run([sys.executable, "-I", "-S", source.__file__], check=True)
