"""Sets of bytes in global memory, as tables with one row for each run of consecutive bytes.

A table's size follows the number of separate runs, however large the tensors are.
"""

import numpy as np

from npulab.ir.dtypes import Array
from npulab.ir.steps import View

#: A table's columns. The last two say who touched the run, and on which line.
START, END, CORE, SITE = range(4)
#: The core of a run that was joined from those of several.
SEVERAL = -1
NOTHING: Array = np.empty((0, 4), np.int64)
#: More than any address, so that runs which are shifted by multiples of it never touch.
_APART = 2**42


def of_view(view: View) -> Array:
    """The bytes of a view, counted from its offset."""
    length = view.dtype.itemsize
    if view.picks is not None:
        return union(table(view.picks * length, length))
    axes = sorted((stride, n) for stride, n in zip(view.strides, view.shape, strict=True) if n > 1)
    starts = np.zeros(1, np.int64)
    for stride, count in axes:
        if 0 <= stride <= length:
            length += (count - 1) * stride
        else:
            starts = (np.arange(count)[:, None] * stride + starts).ravel()
    return table(starts, length)


def table(starts: Array, length: int) -> Array:
    runs = np.zeros((len(starts), 4), np.int64)
    runs[:, START] = starts
    runs[:, END] = runs[:, START] + length
    return runs


def moved(runs: Array, distance: int | Array) -> Array:
    result = runs.copy()
    result[:, START] += distance
    result[:, END] += distance
    return result


def union(runs: Array, apart: int | None = None) -> Array:
    """Join the runs that touch, in order. Those that differ in column `apart` stay separate."""
    if len(runs) < 2:
        return runs
    shift = 0 if apart is None else runs[:, apart] * _APART
    starts = runs[:, START] + shift
    order = np.argsort(starts, kind="stable")
    reach = np.maximum.accumulate((runs[:, END] + shift)[order])
    firsts = np.flatnonzero(np.concatenate(([True], starts[order[1:]] > reach[:-1])))
    joined: Array = runs[order[firsts]]
    joined[:, END] = np.maximum.reduceat(runs[order, END], firsts)
    cores = runs[order, CORE]
    joined[np.minimum.reduceat(cores, firsts) != np.maximum.reduceat(cores, firsts), CORE] = SEVERAL
    return joined


def holds(runs: Array, addresses: Array) -> Array:
    """For each address, whether a union has it."""
    return np.asarray(np.searchsorted(runs[:, :CORE].ravel(), addresses, "right") % 2 == 1)


def parts(runs: Array, other: Array, inside: bool) -> Array:
    """Of one union, the parts that lie inside another, or those that lie outside it."""
    edges = np.union1d(runs[:, :CORE], other[:, :CORE])
    starts, ends = edges[:-1], edges[1:]
    kept = holds(runs, starts) & (holds(other, starts) == inside)
    result: Array = runs[np.searchsorted(runs[:, START], starts[kept], "right") - 1]
    result[:, START], result[:, END] = starts[kept], ends[kept]
    return result


def rest_of_lines(runs: Array, line: int) -> Array:
    """For each core, the bytes that it leaves out of the lines which it touches."""
    own = union(moved(runs, runs[:, CORE] * _APART))
    lines = own.copy()
    lines[:, START] -= lines[:, START] % line
    lines[:, END] += -lines[:, END] % line
    rest = parts(union(lines), own, inside=False)
    return moved(rest, -rest[:, CORE] * _APART)


def meeting(these: Array, those: Array) -> tuple[Array, Array] | None:
    """A run of each table, such that they share a byte and belong to different cores."""
    if not len(these) or not len(those):
        return None
    these = these[np.argsort(these[:, START], kind="stable")]
    ends, cores = these[:, END], these[:, CORE]
    # Up to each run: how far any reaches, on which core, and how far those of other cores reach.
    reach = np.maximum.accumulate(ends)
    leader = cores[np.maximum.accumulate(np.where(ends == reach, np.arange(len(ends)), 0))]
    behind = np.where(cores != leader, ends, 0)
    overtaken = np.flatnonzero(leader[1:] != leader[:-1])
    behind[overtaken + 1] = reach[overtaken]
    behind = np.maximum.accumulate(behind)

    last = np.searchsorted(these[:, START], those[:, END]) - 1
    foreign_reach = np.where(leader[last] != those[:, CORE], reach[last], behind[last])
    met = np.flatnonzero((last >= 0) & (foreign_reach > those[:, START]))
    if not len(met):
        return None
    that = those[met[0]]
    return these[np.argmax((ends > that[START]) & (cores != that[CORE]))], that
