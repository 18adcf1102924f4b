"""What import-linter's contracts do not say."""

import graphlib
import re
import tomllib
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[2]


def test_the_picture_shows_the_contract():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]
    [layers] = [each["layers"] for each in contracts["contracts"] if "containers" in each]
    page = (ROOT / "docs/internals/architecture.md").read_text("utf-8")
    drawn = re.findall(r"^│(.*)│", page, re.MULTILINE)
    assert [row.strip().replace("│", "|") for row in drawn] == layers
    assert not any("ignore_imports" in each for each in contracts["contracts"])


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("npulab", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("npulab.ir.program") < order.index("npulab.runtime.launch")
