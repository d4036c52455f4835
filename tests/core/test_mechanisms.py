"""Shapes large enough to reach each of auto's mechanisms, against independent answers."""

import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pytest
from scipy import sparse

from bench import workloads
from bench.problems import problem_of
from bench.reference import Statement
from bench.sweep import judge
from solvers import separation
from solvers.program import program_of
from solvers.run import Run, running
from tests import harness
from tests.core.solving import optimal


def tall(loss, rows=6000, columns=12):
    rng = np.random.default_rng(0)
    X, scales = workloads.correlated(rng, rows, columns, decades=3)
    z = workloads.signal(rng, X, scales)
    return X, workloads.labels(rng, 2 * z) if loss in ("hinge", "logistic") else z + rng.normal(
        size=rows
    )


def wide(loss, columns=600, rows=60):
    X, y = tall(loss, rows, columns)
    return X / X.std(axis=0), y


def text(loss, rows=300, columns=5000):
    rng = np.random.default_rng(0)
    X = workloads.documents(rng, rows, columns, 25)
    return sparse.csr_array(X), workloads.labels(rng, workloads.signal(rng, X, strength=3))


GROUPS = {"group": 0.05, "groups": np.arange(600).reshape(-1, 4).tolist()}
SMALL_BOX = {"type": "box", "lower": 0, "upper": 0.1}
SHAPES = {
    "band of rows": (tall, "absolute", {"constraints": [{"type": "nonnegative"}]}),
    "band of rows, hinge": (tall, "hinge", {"penalty": {"l1": 1e-3}}),
    "largest residuals": (tall, "max_absolute", {}),
    "sharp huber": (tall, {"type": "huber", "delta": 1e-3}, {}),
    "working set": (wide, "logistic", {"penalty": {"l1": 0.01}}),
    "working set, kink": (wide, "absolute", {"penalty": {"l1": 0.05}}),
    "working set, groups": (wide, "squared", {"penalty": GROUPS}),
    "working set, sparse groups": (wide, "logistic", {"penalty": GROUPS | {"l1": 0.01}}),
    "working set, ball": (wide, "logistic", {"constraints": [{"type": "l1_ball", "radius": 3}]}),
    "working set, simplex": (wide, "squared", {"constraints": [{"type": "simplex"}]}),
    "working set, two balls": (wide, "squared", {"constraints": [
        {"type": "l1_ball", "radius": 2},
        {"type": "l1_ball", "radius": 0.5, "on": list(range(200))},
    ]}),
    "working set, ball over unequal columns": (
        partial(tall, rows=80, columns=300), "logistic",
        {"constraints": [{"type": "l1_ball", "radius": 0.5}]},
    ),
    "working set, capped simplex": (
        partial(wide, rows=300, columns=260), "squared",
        {"constraints": [{"type": "simplex"}, {"type": "box", "upper": 0.02}]},
    ),
    "dual ascent, smooth": (text, "logistic", {"penalty": {"l2": 1e-5}}),
    "dual ascent": (text, "hinge", {"penalty": {"l2": 1e-3}}),
    "secants": (text, "logistic", {"penalty": {"l2": 1e-3, "factors": [0] + [1] * 4999}}),
    "secants, l1": (text, "logistic", {"penalty": {"l1": 1e-3, "l2": 1e-4}}),
    "implicit Hessian": (text, "squared", {"constraints": [SMALL_BOX]}),
    "Lagrangian, ball": (text, "logistic", {"constraints": [{"type": "l2_ball", "radius": 5}]}),
    "Lagrangian, kink and row": (text, "hinge", {
        "penalty": {"l2": 1e-2},
        "constraints": [{"type": "halfspace", "a": np.ones(5000), "b": -5.0}],
    }),
}  # fmt: skip


@pytest.mark.parametrize("name", SHAPES)
def test_against_cvxpy(name):
    make, loss, spec = SHAPES[name]
    verdict = judge(*make(loss), {"loss": loss, **spec}, time_limit=None)
    assert (verdict.status, verdict.faults, verdict.confirmed) == ("optimal", [], True)


@pytest.mark.parametrize("name", workloads.WORKLOADS)
def test_workloads_agree_with_the_plain_objective(name):
    """At a tenth of the rows. A far tighter solve shows whether the bound held."""
    work = workloads.make(name, 7, 0.1)
    found = optimal(work.X, work.y, **work.spec)
    tighter = optimal(work.X, work.y, options={"tolerance": 1e-10}, **work.spec)
    value = workloads.objective(work, found.coefficients, found.intercept)
    assert found.objective == pytest.approx(value, rel=1e-11)
    assert workloads.violation(work.spec, found.coefficients) <= 1e-9
    best = workloads.objective(work, tighter.coefficients, tighter.intercept)
    assert found.lower_bound <= best * (1 + 1e-12) <= value * (1 + 2e-10)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 8])
def test_sampled_curvature_against_scikit_learn(classes, store):
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(1)
    X = rng.normal(size=(10_000, 40)) * (rng.random((10_000, 40)) < 0.12)
    y = (X @ rng.normal(size=(40, classes)) + rng.gumbel(size=(10_000, classes))).argmax(axis=1)
    y, loss = (2.0 * y - 1, "logistic") if classes == 2 else (1.0 * y, "multinomial")
    with warnings.catch_warnings(action="ignore"):
        model = LogisticRegression(C=1, tol=1e-9, solver="newton-cg").fit(sparse.csr_array(X), y)
    spec = {"loss": loss, "penalty": {"l2": 1e-4}}
    best = Statement(X, y, spec).objective(np.squeeze(model.coef_.T), model.intercept_)
    found = optimal(store(X), y, **spec)
    assert found.lower_bound <= best <= found.objective * (1 + 1e-12) <= best * (1 + 2e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_means_of_text_cost_no_extra_passes(classes):
    from sklearn.linear_model import LogisticRegression

    X, rng = text("logistic", 24_000, 5000)[0], np.random.default_rng(2)
    scores = 3 * X @ rng.normal(size=(5000, classes)) + rng.gumbel(size=(24_000, classes))
    y = scores.argmax(axis=1) * 1.0
    y, loss = (2 * y - 1, "logistic") if classes == 2 else (y, "multinomial")
    model = LogisticRegression(C=1 / (24_000 * 1e-5), tol=1e-9, solver="newton-cg").fit(X, y)
    spec = {"loss": loss, "penalty": {"l2": 1e-5}}
    best = Statement(X, y, spec).objective(np.squeeze(model.coef_.T), model.intercept_)
    found = optimal(X, y, **spec)
    assert found.lower_bound <= best <= found.objective * (1 + 1e-12)
    assert found.solver == "lbfgs" and found.oracle_calls["gradient"] <= 18


def test_a_working_set_too_large_to_copy_against_scikit_learn():
    from sklearn.linear_model import Lasso

    X, y = wide("squared", columns=700, rows=1500)
    model, spec = Lasso(0.01, tol=1e-12, max_iter=10**5).fit(X + 5, y), {"penalty": {"l1": 0.01}}
    best = Statement(X + 5, y, {"loss": "squared", **spec}).objective(model.coef_, model.intercept_)
    found = optimal(X + 5, y, **spec)
    assert found.lower_bound <= best * (1 + 1e-12) and found.objective <= best * (1 + 1e-6)
    assert np.count_nonzero(found.coefficients) == np.count_nonzero(model.coef_) > 700 / 6


def test_a_search_for_separation_that_runs_out_of_time_decides_nothing():
    X = np.random.default_rng(0).normal(size=(200, 30))
    program = program_of(problem_of(X, np.sign(X[:, 0]), {"loss": "logistic"}))
    assert separation.find_runaway(program, np.zeros(200), 1.0)
    with running(Run(seconds_left=lambda: 0.0)), pytest.raises(separation.Undecided):
        separation.find_runaway(program, np.zeros(200), 1.0)


WARMED = """
from bench.cases import case
from solvers.solve import warm_up
from tests.compiled import loaded
from tests.core.solving import run
from tests.core.test_mechanisms import SHAPES, tall, text, wide

warm_up()
before, brief = loaded(), {"max_iterations": 2}
for make, loss, spec in SHAPES.values():
    run(*make(loss), loss, options=brief, **spec)
for X, y in (tall("logistic", 30_000, 40), text("logistic")):
    run(X, y + 1, "multinomial", options=brief, penalty={"l2": 0.1})
    run(X, y, "logistic", options=brief, penalty={"l1": 1e-3})
run(*wide("squared", 700, 1500), penalty={"l1": 0.01})
for X, y, spec in map(case, range(40, 50)):
    run(X, y, options=brief, **spec)
assert loaded() == before, loaded() - before
"""


def test_warm_up_loads_every_kernel():
    done = subprocess.run([sys.executable, "-c", WARMED], cwd=harness.ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
