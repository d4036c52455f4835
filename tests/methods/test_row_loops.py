"""The compiled loops, lazy or not, take the steps that plain NumPy takes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from solvers.methods.sampler import Sampler
from solvers.methods.setting import Setting
from solvers.problem import Method, Options, Start
from solvers.program import program_of
from tests.methods.problems import SAMPLING, case

N, D = 150, 40
FACTORS = np.resize([1, 0, 3, 0.2], D).tolist()
TERMS = {
    "none": {},
    "l2": {"penalty": {"l2": 0.02}},
    "strong l2": {"penalty": {"l2": 30.0}},
    "uneven l2": {"penalty": {"l2": 0.05, "factors": FACTORS}},
    "l1": {"penalty": {"l1": 0.003}},
    "both": {"penalty": {"l1": 0.003, "l2": 0.05, "factors": FACTORS}},
    "both in a box": {
        "penalty": {"l1": 0.002, "l2": 1e-4},
        "constraints": [{"type": "box", "lower": np.resize([-0.3, 0, 0.05], D), "upper": 0.2}],
    },
}
RULES = {"sgd": (1.0, 0.0), "sag": (0.0, 1 / N), "saga": (1 - 1 / N, 1 / N), "svrg": (1.0, 0.0)}


def textbook(name, X, y, g, x, picks, step, batch):
    """The last iterate and the sum of them all."""
    classes = len(x) // (D + 1)

    def gradient(i, x):
        z = X[i] @ x.reshape(-1, classes)
        slope = special.softmax(z) - (np.arange(3) == y[i]) if classes > 1 else z - y[i]
        return np.outer(X[i], slope).ravel()

    memory, total = np.array([gradient(i, x) * (name != "sgd") for i in range(N)]), 0.0
    for first in range(0, len(picks), batch):
        i, new = picks[first], np.mean([gradient(i, x) for i in picks[first : first + batch]], 0)
        direction = (new - memory[i]) / (N if name == "sag" else 1) + memory.mean(axis=0)
        if name in ("sag", "saga"):
            memory[i] = new
        v = x - step * direction
        v = np.sign(v) * np.maximum(np.abs(v) - step * g.l1, 0) / (1 + step * g.l2)
        x = np.clip(v, g.lower, g.upper)
        total = total + x
    return x, total


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("loss", ["squared", "multinomial"])
@pytest.mark.parametrize(("name", "batch"), [("sgd", 7), *((name, 1) for name in RULES)])
def test_steps_are_the_textbook_ones(name, batch, loss, terms):
    problem = case(loss, n=N, d=D, density=0.06, intercept=name != "saga", **TERMS[terms])
    rng, dense = np.random.default_rng(1), problem.X.toarray()
    start = Start(rng.normal(size=(D, 3) if loss == "multinomial" else D) / 5)
    picks, expected = rng.integers(N, size=300), None
    for X in (problem.X, dense):
        stated = replace(problem.problem, X=X)
        options = Options(Method(name, batch_size=batch), start=start)
        setting = Setting(program_of(stated), stated.constraints, options)
        sampler = Sampler(setting)
        if name != "sgd":
            sampler.remember(setting.constants.point)
        for part in (picks[:70], picks[70:]):
            sampler.run(part, 0.1, *RULES[name])
        ones, g = np.column_stack([dense, np.ones(N)]), setting.program.g
        expected = expected or textbook(name, ones, problem.y, g, setting.start, picks, 0.1, batch)
        np.testing.assert_allclose(sampler.x, expected[0], atol=1e-10)
        if name == "sgd":
            np.testing.assert_allclose(sampler.total, expected[1], atol=1e-8)


@pytest.mark.parametrize("name", SAMPLING)
def test_a_seed_gives_one_answer_whatever_the_storage_or_threads(name):
    penalty = {"l2": 0.01} if name == "sag" else {"l1": 0.002, "l2": 0.01}
    problem = case("logistic", n=N, d=D, density=0.1, penalty=penalty, intercept=False)
    options = {"max_iterations": 4} | ({"schedule": "inverse_sqrt"} if name == "sgd" else {})
    first = problem.run(name, seed=5, **options).coefficients
    assert np.array_equal(first, problem.run(name, seed=5, threads=1, **options).coefficients)
    assert not np.allclose(first, problem.run(name, seed=6, **options).coefficients)
    dense = replace(problem, X=problem.X.toarray()).run(name, seed=5, **options)
    np.testing.assert_allclose(first, dense.coefficients, atol=1e-10)
