"""A job's convergence as SVG."""

import io
import math
from sys import float_info
from typing import Any

import orjson

from app.replies import trace_points
from dualgap.store import Store

Point = dict[str, Any]

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "dualgap",  # the same trace gives the same bytes
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e4e7ec",
}
_LINES: dict[str, dict[str, Any]] = {
    "gap": {"label": "proved gap", "color": "#2457d6", "zorder": 3},
    "excess": {
        "label": "objective above the best lower bound",
        "color": "#0e9a7680",
        "linewidth": 4,
    },
    "bound": {"label": "the theorem's bound on that", "color": "#c2620a", "linestyle": "--"},
}


def draw(store: Store, owner: str, job_id: str, across: str) -> bytes:
    points = trace_points(store.jobs.get(owner, job_id, part="trace"))
    job = store.jobs.get(owner, job_id, part="summary")
    result = orjson.loads(job.summary or b"{}")
    title = f"{result['solver']}: {result['status']}" if result else job.state
    return plot(curves(points, across, result.get("lower_bound")), title, across)


def curves(
    points: list[Point], across: str, final_bound: float | None = None
) -> dict[str, list[tuple[float, float]]]:
    """A log scale has no 0, so a smaller difference is drawn at the objective's rounding error."""
    # No loss or penalty is negative, so 0 is a lower bound where no other is known.
    best = max([final_bound or 0, *(point["lower_bound"] or 0 for point in points)])
    lines: dict[str, list[tuple[float, float]]] = {name: [] for name in _LINES}
    for point in points:
        if (objective := point["objective"]) is None:
            continue
        heights = {"gap": point["gap"], "excess": objective - best, "bound": point["bound"]}
        for name, height in heights.items():
            if height is not None and (height := max(height, float_info.epsilon * objective)) > 0:
                lines[name].append((point[across], height))
    return {name: line for name, line in lines.items() if line}


def plot(lines: dict[str, list[tuple[float, float]]], title: str, across: str) -> bytes:
    # Imported here, so that only a process that draws pays for it.
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    with rc_context(_STYLE):
        figure = Figure(figsize=(7.2, 4.2))
        axes = figure.add_axes((0.09, 0.21, 0.88, 0.7), xlabel=across)
        axes.set_title(title, loc="left")
        # Exponents on a linear axis: a log axis overflows on a trace that diverged.
        for name, line in lines.items():
            style = {"marker": "." if len(line) <= 60 else "", **_LINES[name]}
            axes.plot([x for x, _ in line], [math.log10(y) for _, y in line], gid=name, **style)
        low, high = axes.get_ylim()
        axes.set_ylim(math.floor(low), math.ceil(high))
        axes.yaxis.set_major_locator(MaxNLocator(8, integer=True))
        axes.yaxis.set_major_formatter("1e{x:.0f}")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=across == "iteration"))
        if lines:
            figure.legend(loc="lower center", ncols=3, frameon=False, fontsize=9)
        else:
            axes.set_axis_off()
            figure.text(0.5, 0.5, "The trace has no gap above zero to draw.", ha="center")
        picture = io.BytesIO()
        unsaid = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(picture, format="svg", metadata={**unsaid, "Title": title})
    return picture.getvalue()
