"""The learner's lines, for statements that lowering leaves with only the line of their loop."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tilelang.ir import get_stmt_span
from tvm import tirx

from npulab.diagnostics.places import Site
from npulab.ir.program import Block, Op, Sync
from npulab.tir.lowering import nodes

_SOURCE_INDEX = "tl.vf_source_index"


class Lines:
    """Finds them in the kernel as it was written. `site_of` turns a span into a site."""

    def __init__(self, written: Any, site_of: Callable[[Any], Site]) -> None:
        self._site_of = site_of
        self._copies: dict[tuple[str, str], list[Site]] = defaultdict(list)
        self._functions: dict[int, Any] = {}
        self._kept: set[Site] = set()
        self._expanded: deque[Site] = deque()
        #: The line of `T.Kernel`.
        self.launch: Site | None = None
        for node in nodes(written.body):
            if isinstance(node, tirx.For) and node.kind == tirx.ForKind.THREAD_BINDING:
                self.launch = self.launch or self._own(node)
            elif isinstance(node, tirx.SBlock) and _SOURCE_INDEX in node.annotations:
                self._functions[int(node.annotations[_SOURCE_INDEX])] = node
            elif is_copy(node) and (site := self._own(node)):
                source, out = (getattr(arg, "args", [arg])[0] for arg in node.value.args[:2])
                self._copies[source.buffer.name, out.buffer.name].append(site)

    def of_copy(self, source: str, out: str, given: Site) -> Site:
        candidates = self._copies.get((source, out), [given])
        site = next((each for each in candidates if each.line >= given.line), candidates[0])
        # Copies between the same two buffers keep their order, so the next takes the next line.
        candidates.append(candidates.pop(candidates.index(site)))
        return site

    def enter(self, lowered: Any, given: Site) -> Site:
        """Start on a vector function; the result is its own line."""
        self._kept, self._expanded = set(), deque()
        written = self._functions.get(int(lowered.annotations.get(_SOURCE_INDEX, -1)))
        if written is None:
            return given
        inside = nodes(written.body)
        parallel = {
            node
            for loop in inside
            if isinstance(loop, tirx.For) and loop.kind == tirx.ForKind.PARALLEL
            for node in nodes(loop.body)
            if isinstance(node, tirx.BufferStore)
        }
        for node in filter(_is_simple, inside):
            if site := self._own(node):
                expands = node in parallel or ".tileop." in _called(node)
                (self._expanded.append if expands else self._kept.add)(site)
        return self._own(written) or given

    def inside(self, node: Any, given: Site) -> Site:
        """A fill, a reduction or a line under T.Parallel becomes instructions up to one store."""
        if not _is_simple(node) or self._own(node) in self._kept or not self._expanded:
            return given
        site = self._expanded[0]
        if _called(node).endswith("vsts"):
            self._expanded.rotate(-1)
        return site

    def _own(self, node: Any) -> Site | None:
        return self._site_of(span) if (span := get_stmt_span(node)) else None


def flags_beside_their_work(block: Block) -> Block:
    """Give each of the compiler's flags the line of the work that it announces or holds back."""
    statements = list(block)
    for index, stmt in enumerate(block):
        if isinstance(stmt, Sync) and stmt.target is not None and "_flag" not in stmt.site.text:
            waits = stmt.kind == "wait"
            pipe = stmt.target if waits else stmt.source
            nearby = block[index:] if waits else block[index::-1]
            work = next((op for op in nearby if isinstance(op, Op) and op.pipe == pipe), stmt)
            statements[index] = replace(stmt, site=work.site)
    return tuple(statements)


def is_copy(node: Any) -> bool:
    return _called(node).endswith("copy")


def _is_simple(node: Any) -> bool:
    return isinstance(node, tirx.Bind | tirx.BufferStore | tirx.Evaluate)


def _called(node: Any) -> str:
    is_call = isinstance(node, tirx.Evaluate) and isinstance(node.value, tirx.Call)
    return str(node.value.op.name) if is_call else ""
