"""A slice of the sweep against CVXPY, and the seeds on which it once failed."""

import pytest

from bench import sweep
from bench.cases import case

ONCE_FAILED = {
    32: "constraints force a start at which exp overflows",
    134: "a constant column at the end of a monotone chain",
    171: "slopes pressed against their limits",
    182: "monotone coefficients that are all rounding noise",
    217: "nonnegative multinomial, which is flat along the classes",
    240: "a simplex across columns of very different size",
    279: "max_absolute with a residual near 0",
    320: "a monotone chain across 15 decades",
    329: "an equality that forces a wild start",
    772: "snapping an entry that a monotone chain ties to a stiff one",
    1100: "an exact fit, whose digits never settle",
    1456: "a box that misses a ball, across 19 decades",
    1926: "dual values that a tight solve spoils",
    2293: "a runaway that shows only once the loss is near 0",
    2382: "an interior point that starts too small",
    2608: "a perfect fit, where the best slopes are 0",
    2755: "equalities so sensitive that CVXPY's near miss scores lower",
    3012: "an l1 that is faint beside columns of size 1e11",
    3331: "a runaway along rows that span 18 decades",
    4354: "a runaway that an early look misses",
    4388: "gamma, started where it is linear",
    5412: "least squares from a wild feasible point",
    5647: "a perfect fit whose slopes are tiny",
}
QUICK = [seed for seed in range(176) if case(seed)[0].shape[1] < 110]


@pytest.mark.parametrize("seed", sorted({*QUICK, *ONCE_FAILED}))
def test_no_false_claim_and_no_stall(seed):
    verdict = sweep.judge(*case(seed), time_limit=None)
    assert not verdict.faults
    assert verdict.status in (("optimal",) if verdict.solvable else ("infeasible", "no_minimizer"))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda s: {"lower_bound": s.objective * 1.001}, "above CVXPY"),
        (lambda s: {"objective": s.objective * 0.999}, "where the objective is"),
        (lambda s: {"lower_bound": 0.0}, "too wide a gap"),
        (lambda s: {"coefficients": s.coefficients - 1}, "breaks a constraint"),
        (lambda s: {"status": "no_minimizer"}, "wrongly called"),
        (lambda s: {"status": "infeasible", "coefficients": None}, "has a feasible point"),
    ],
)
def test_the_judge_notices_a_false_claim(change, fault, monkeypatch):
    def lying(*arguments, honest=sweep.solve):
        found = honest(*arguments)
        vars(found).update(change(found))
        return found

    monkeypatch.setattr(sweep, "solve", lying)
    X, y, _ = case(0)
    spec = {"loss": "squared", "penalty": {"l2": 0.1}, "constraints": [{"type": "nonnegative"}]}
    assert any(fault in found for found in sweep.judge(X, y, spec).faults)
