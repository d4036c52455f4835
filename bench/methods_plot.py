"""Draws every method on one problem, for docs/solvers.md.

python -m bench.methods_plot docs/images/solvers.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from solvers.fit import fit
from solvers.outcome import Monitor
from solvers.problem import Loss, Method, Model, Options, Penalty, Problem

PANELS = {
    "All rows at each step": [
        "gd",
        "nesterov",
        "subgradient",
        "newton",
        "lbfgs",
        "coordinate_descent",
    ],
    "Sampled rows": ["sgd", "sag", "saga", "svrg", "sdca", "miso"],
}
LABELS = {"gd": "gd, projected_gd, proximal_gd", "nesterov": "nesterov, fista"}
PASSES, LEAST = 1000, 1e-10


def problem():
    """Ridge logistic regression with no intercept, which every method accepts."""
    rng = np.random.default_rng(0)
    X = (
        rng.normal(size=(2000, 40))
        * np.geomspace(1, 0.03, 40)
        @ np.linalg.qr(rng.normal(size=(40, 40)))[0]
    )
    y = np.sign(X @ rng.normal(size=40) + rng.logistic(size=2000))
    return Problem(X, y, Loss("logistic"), Penalty(l2=1e-3), intercept=False)


def draw(axes, stated, name, optimum):
    points = []
    fit(stated, Model(), Options(Method(name), LEAST / 10, PASSES), Monitor(points.append))
    points = [point for point in points if point.passes > 0]
    passes = [point.passes for point in points]
    errors = [max(point.objective - optimum, LEAST / 10) for point in points]
    (line,) = axes.plot(passes, errors, label=LABELS.get(name, name))
    if points[-1].bound is not None:
        axes.plot(passes, [point.bound for point in points], "--", color=line.get_color(), lw=1)


def main(path):
    stated = problem()
    optimum = fit(stated, Model(), Options(tolerance=1e-13)).lower_bound
    figure = Figure((10, 4.4), dpi=110, layout="constrained")
    for axes, (title, names) in zip(
        figure.subplots(1, 2, sharey=True), PANELS.items(), strict=True
    ):
        for name in names:
            draw(axes, stated, name, optimum)
        axes.set(title=title, xlabel="passes over the data", xscale="log", yscale="log")
        axes.set(xlim=(1, PASSES), ylim=(LEAST, 10))
        axes.grid(alpha=0.25)
        axes.legend(
            loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, fontsize=8, frameon=False
        )
    figure.axes[0].set_ylabel("F - F*  (dashed: the trace's bound)")
    figure.savefig(path)


if __name__ == "__main__":
    main(sys.argv[1])
