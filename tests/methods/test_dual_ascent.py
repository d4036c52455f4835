"""`auto`'s dual coordinate ascent proves CVXPY's optimum by itself, or hands over."""

import numpy as np
import pytest

from solvers.engine import dual_ascent
from solvers.program import program_of
from solvers.run import Run, running
from tests.methods.problems import case

TERMS = {
    "ridge": {"penalty": {"l2": 0.02}},
    "no intercept": {"penalty": {"l2": 0.02}, "intercept": False},
    "everything": {
        "penalty": {"l1": 1e-3, "l2": 0.02, "factors": np.resize([1, 3], 1600)},
        "constraints": [{"type": "box", "lower": -0.02, "upper": 0.1}],
        "weights": np.arange(120) % 3,
        "offset": np.sin(np.arange(120)) / 4,
    },
}


def wide(loss, terms):
    return case(loss, n=120, d=1600, density=0.01, **TERMS[terms])


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("loss", ["hinge", "quantile", "logistic", "huber"])
def test_it_proves_the_optimum(monkeypatch, loss, terms):
    monkeypatch.setattr(dual_ascent, "_SMOOTH_PASSES", 600)
    problem = wide(loss, terms)
    program = program_of(problem.problem)
    assert dual_ascent.suits_dual_ascent(program, cold=True)
    with running(Run()):
        for found in dual_ascent.dual_ascent(program, np.zeros(1601), 1e-6):
            assert found.lower <= problem.optimum * (1 + 1e-8)
            if found.within(1e-6):
                break
    assert found.within(1e-6) and problem.statement.violation(found.x[:-1]) == 0
    objective = problem.statement.objective(found.x[:-1], found.x[-1])
    assert objective == pytest.approx(problem.optimum, 2e-6)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_the_next_mechanism_finishes_what_it_gives_up(monkeypatch, loss):
    monkeypatch.setattr(dual_ascent, "_SMOOTH_PASSES", 1)
    monkeypatch.setattr(dual_ascent, "_KINKED_PASSES", 1)
    problem = wide(loss, "ridge")
    found = problem.run()
    assert found.status == "optimal" and found.iterations > 0
    assert found.objective == pytest.approx(problem.optimum, 2e-6)
