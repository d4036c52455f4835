"""Limits, cancelling, the trace and threads."""

import numpy as np
import pytest

from bench.reference import Statement
from solvers.outcome import Monitor
from solvers.problem import Start
from tests.core.solving import optimal, run

_rng = np.random.default_rng(0)
X = _rng.normal(size=(3000, 150))
Y = np.sign(X[:, :5].sum(axis=1) + _rng.normal(size=3000))
SPEC = {
    "loss": "logistic",
    "penalty": {"l1": 1e-3},
    "constraints": [{"type": "simplex", "total": 5}],
}


@pytest.mark.parametrize(
    ("status", "how"),
    [
        ("iteration_limit", {"options": {"max_iterations": 1}}),
        ("time_limit", {"options": {"time_limit": 1e-9}}),
        ("cancelled", {"monitor": Monitor(cancelled=lambda: True)}),
    ],
)
def test_a_stop_keeps_a_feasible_point(status, how):
    found, statement = run(X, Y, **SPEC, **how), Statement(X, Y, SPEC)
    assert found.status == status
    assert statement.violation(found.coefficients) <= 1e-8
    assert found.objective == pytest.approx(
        statement.objective(found.coefficients, found.intercept)
    )
    assert found.lower_bound <= optimal(X, Y, **SPEC).objective < found.objective


def test_the_trace_shows_the_gap_falling():
    points = []
    found = optimal(X, Y, monitor=Monitor(points.append), **SPEC)
    assert [point.iteration for point in points] == list(range(found.iterations + 1))
    assert (np.diff([point.lower_bound for point in points]) >= 0).all()
    assert any(1e-6 < point.gap / point.objective < 0.5 for point in points)
    assert points[-1].gap == pytest.approx(found.gap)


def test_an_unreachable_tolerance_ends_and_claims_no_more_than_rounding():
    found = run(X, Y, options={"tolerance": 1e-300}, **SPEC)
    assert found.status == "stalled" or found.gap <= found.rounding
    assert found.gap < 1e-11


@pytest.mark.parametrize("size", [0, 1, -1e200])
def test_any_start_reaches_the_optimum(size):
    start = Start(np.full(150, float(size)), 0.0)
    found = optimal(X, Y, options={"start": start}, **SPEC)
    assert found.objective == pytest.approx(optimal(X, Y, **SPEC).objective, rel=2e-6)


def test_threads_change_only_rounding_and_repeats_nothing():
    one, two, again = (optimal(X, Y, options={"threads": count}, **SPEC) for count in (1, 2, 2))
    assert one.objective == pytest.approx(two.objective, rel=2e-6)
    assert (two.coefficients == again.coefficients).all()
