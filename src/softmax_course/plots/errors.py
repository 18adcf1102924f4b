"""Error against a float64 reference."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from softmax_course.plots.style import ALARM, FAINT, figure, look

_RULE = "worst error ÷ what the rule allows"


def error(
    x: Any,
    series: Mapping[str, Any],
    *,
    title: str,
    xlabel: str,
    ylabel: str = _RULE,
    limit: float | None = 1.0,
    limit_label: str = "the accuracy rule",
    log_x: bool = False,
    lines: bool = True,
) -> Figure:
    """Errors on a log scale, against the limit. NaN and inf get a band at the top.

    Each label starts with its kernel's name. Exact results are drawn on the bottom edge.
    """
    fig, ax = figure(title)
    x = np.asarray(x, float)
    values = {label: np.asarray(each, float) for label, each in series.items()}
    usable = np.concatenate([*values.values(), [limit or np.nan]])
    usable = usable[np.isfinite(usable) & (usable > 0)]
    low, high = (usable.min(), usable.max()) if len(usable) else (1.0, 1.0)
    margin = max((high / low) ** 0.08, 1.3)
    low, high = low / margin, high * margin

    seen: list[dict[str, Any]] = []
    for position, (label, y) in enumerate(values.items()):
        style = look(label, position)
        again = style in seen  # the same kernel once more, in another dtype
        seen.append(dict(style))
        style |= {"markersize": 5 if lines else 4, "markerfacecolor": "white" if again else None}
        line = ("--" if again else "-") if lines else "none"
        finite = np.isfinite(y)
        shown = np.where(finite, np.maximum(y, low), np.nan)
        ax.plot(x, shown, linestyle=line, label=label, clip_on=False, **style)
        ax.plot(x[~finite], np.full((~finite).sum(), high * margin), linestyle="none", **style)

    broken = any(not np.isfinite(y).all() for y in values.values())
    ax.set(yscale="log", ylim=(low, high * margin**2 if broken else high))
    if broken:
        ax.axhspan(high, high * margin**2, color=ALARM, alpha=0.08, label="NaN or inf")
    if limit is not None:
        ax.axhline(limit, color=FAINT, linestyle="--", linewidth=1.2, label=limit_label)
    if log_x:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(alpha=0.2)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return fig
