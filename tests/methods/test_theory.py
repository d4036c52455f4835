"""The methods behave as their theorems say."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize

from solvers.methods.sampler import Sampler
from solvers.methods.setting import Setting
from solvers.problem import Method, Options, Start
from solvers.program import program_of
from tests.methods.problems import Case, bounds, case

BALL = {"constraints": [{"type": "l2_ball", "radius": 0.5}], "intercept": False}


def conditioned(condition, loss="squared", n=200, d=20):
    """Data whose Gram matrix has eigenvalues from 1 down to 1 / condition."""
    rng = np.random.default_rng(0)
    left = np.linalg.qr(rng.normal(size=(n, d)))[0] * np.sqrt(n)
    right = np.linalg.qr(rng.normal(size=(d, d)))[0]
    X = left * np.geomspace(1, condition**-0.5, d) @ right
    y = left.sum(axis=1) / np.sqrt(d) + rng.normal(size=n)
    return Case(X, y if loss == "squared" else np.sign(y), {"loss": loss, "intercept": False})


def growth(name, loss):
    """The power of the condition number that the iterations follow."""
    conditions = [10, 100, 1000]
    runs = [conditioned(each, loss).run(name, max_iterations=10**6) for each in conditions]
    assert {run.status for run in runs} == {"optimal"}
    return np.polyfit(np.log(conditions), np.log([run.iterations for run in runs]), 1)[0]


def test_iterations_follow_the_condition_number():
    assert growth("gd", "squared") == pytest.approx(1, abs=0.1)
    assert growth("nesterov", "squared") == pytest.approx(0.5, abs=0.1)
    assert growth("gd", "logistic") == pytest.approx(1, abs=0.15)
    assert growth("newton", "logistic") == pytest.approx(0, abs=0.05)


def test_newton_doubles_its_digits():
    problem = conditioned(1e6, "logistic")
    errors = problem.errors(problem.run("newton", tolerance=1e-12))
    errors = errors[errors > 1e-10]
    assert len(errors) >= 4 and (errors[2:] <= 20 * errors[1:-1] ** 2).all()


def test_the_constants_are_those_of_the_theorems():
    weights, factors = np.arange(80) % 3 + 1.0, [1, 2, 0.5, 1, 1, 1]
    problem = case("logistic", penalty={"l2": 0.1, "factors": factors}, weights=weights)
    ones = np.column_stack([problem.X, np.ones(80)])
    for X, mu in ((ones, 0.0), (problem.X, 0.05)):
        spec = problem.spec | {"intercept": not mu}
        found = replace(problem, spec=spec).run("gd", radius=2.0).analysis
        L = np.linalg.eigvalsh(X.T * weights @ X / weights.sum())[-1] / 4 + 0.2
        assert found["smoothness"] == pytest.approx(L) and found["radius"] == 2
        assert found["strong_convexity"] == pytest.approx(mu)
        assert found["condition_number"] == (pytest.approx(L / mu) if mu else None)
    assert conditioned(100).run("gd").analysis["condition_number"] == pytest.approx(100)


def test_lanczos_does_not_understate_the_smoothness():
    problem = case("logistic", n=300, d=150, density=0.1, penalty={"l2": 0.1}, intercept=False)
    L = np.linalg.norm(problem.X.toarray(), 2) ** 2 / 300 / 4 + 0.1
    assert L <= problem.run("gd").analysis["smoothness"] <= L * (1 + 1e-6)


@pytest.mark.parametrize("name", ["gd", "projected_gd", "proximal_gd", "nesterov", "fista"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_the_error_stays_under_the_stated_bound(name, loss):
    problem = conditioned(300, loss)
    R = float(np.linalg.norm(problem.minimiser[0])) * 1.0001
    found = problem.run(name, radius=R, max_iterations=300, tolerance=1e-9)
    L, mu = found.analysis["smoothness"], found.analysis["strong_convexity"]
    t, first = np.arange(1, len(found.trace)), found.trace[0].objective
    E0 = first - np.array([point.lower_bound for point in found.trace[1:]])
    if name.endswith("gd"):
        stated = (1 - mu / L) ** t * E0 if mu else L * R**2 / (2 * t)
    elif mu:
        stated = (1 - np.sqrt(mu / L)) ** t * (E0 + mu * R**2 / 2)
    else:
        stated = 2 * L * R**2 / (t + 1) ** 2
    assert (mu > 0) == (loss == "squared") and not found.warnings
    np.testing.assert_allclose(bounds(found)[1:], stated, rtol=1e-9)
    assert (problem.errors(found) <= bounds(found) + 1e-10).all()


def test_gradient_descent_meets_its_bound_on_the_worst_start():
    """Along the flattest direction the error falls by (1 - mu / L)^2 a step, and no faster."""
    problem = conditioned(50)
    flattest = np.linalg.svd(problem.X)[2][-1]
    start = Start(np.linalg.lstsq(problem.X, problem.y)[0] + flattest)
    errors = problem.errors(problem.run("gd", start=start, max_iterations=30))
    np.testing.assert_allclose(errors[1:] / errors[:-1], (1 - 1 / 50) ** 2, rtol=1e-5)


@pytest.mark.parametrize("name", ["gd", "nesterov", "subgradient"])
def test_the_predicted_iterations_suffice(name):
    problem = case("huber", penalty={"l2": 0.5}, intercept=False)
    tolerance = 0.05 if name == "subgradient" else 1e-8
    predicted = problem.run(name, tolerance=tolerance).analysis["predicted_iterations"]
    found = problem.run(name, tolerance=tolerance, max_iterations=predicted)
    assert found.status == "optimal" and 0 < found.iterations <= predicted < 10**5


@pytest.mark.parametrize("loss", ["hinge", "absolute", "max_absolute"])
def test_the_subgradient_method_ends_within_R_G_over_root_T(loss):
    problem, T = case(loss, **BALL), 400
    found = problem.run("subgradient", max_iterations=T, tolerance=1e-12)
    R, G, t = found.analysis["radius"], found.analysis["lipschitz"], np.arange(1, T + 1)
    h, errors = R / (G * np.sqrt(T)), problem.errors(found)
    np.testing.assert_allclose(bounds(found)[1:], (R**2 + t * h**2 * G**2) / (2 * t * h))
    assert R == 0.5 and (errors <= bounds(found) + 1e-9).all() and (np.diff(errors) <= 0).all()


@pytest.mark.parametrize(
    ("loss", "spec"),
    [
        ("hinge", BALL),
        ("squared", BALL),
        ("logistic", {"penalty": {"l1": 0.01, "l2": 0.1}, "intercept": False}),
    ],
)
def test_sgd_stays_under_its_bound_on_average(loss, spec):
    problem = case(loss, **spec)
    runs = [problem.run("sgd", seed=seed, max_iterations=20) for seed in range(15)]
    R, G = runs[0].analysis["radius"], runs[0].analysis["lipschitz"]
    assert runs[0].trace[-1].bound == pytest.approx(R * G / np.sqrt(20 * 80))
    mean = np.mean([problem.errors(run) for run in runs], axis=0)
    assert (mean <= bounds(runs[0]) + 1e-9).all() and mean[-1] < mean[0] / 5


@pytest.mark.parametrize("name", ["sag", "saga", "svrg", "sdca", "miso"])
def test_variance_reduction_converges_linearly_where_sgd_does_not(name):
    problem = case("logistic", n=300, d=10, penalty={"l2": 0.01}, intercept=False)

    def passes(name, tolerance, **options):
        found = problem.run(name, tolerance=tolerance, max_iterations=200, **options)
        return found.iterations if found.status == "optimal" else np.inf

    # Each four digits cost about the same, and all of them fit (n + L_max / mu) log(1 / eps).
    four, eight, twelve = (passes(name, 10.0**-digits) for digits in (4, 8, 12))
    assert twelve - eight <= 2 * (eight - four) <= 4 * four
    L_max = (problem.X**2).sum(axis=1).max() / 4 + 0.01
    assert twelve * 300 <= (300 + L_max / 0.01) * np.log(1e12)
    assert passes("sgd", 1e-3, schedule="inverse_linear") < 200
    assert passes("sgd", 1e-6, schedule="inverse_linear") == np.inf


@pytest.mark.parametrize("batch", [1, 4, 16])
def test_a_batch_divides_the_variance_of_the_gradient(batch):
    """A step of 1 from 0 ends at minus the sampled gradient."""
    problem = case("squared", n=4800, intercept=False)
    options = Options(Method("sgd", batch_size=batch))
    sampler, gradients = Sampler(Setting(program_of(problem.problem), (), options)), []
    for picks in np.concatenate([sampler.draw() for _ in range(batch)]).reshape(-1, batch)[:2000]:
        sampler.x[:] = 0
        sampler.run(picks, 1.0, 1.0, 0.0)
        gradients.append(-sampler.x[:-1])
    of_rows = -problem.X * problem.y[:, None]
    np.testing.assert_allclose(np.mean(gradients, axis=0), of_rows.mean(axis=0), atol=0.1)
    assert np.var(gradients, axis=0).sum() == pytest.approx(of_rows.var(axis=0).sum() / batch, 0.15)


def test_one_pass_meets_its_bound_on_fresh_data():
    def draw(seed, n):
        rng = np.random.default_rng(seed)
        X = rng.choice([-1.0, 1.0], (n, 5)) / np.sqrt(5)  # every row has norm 1
        return X, np.sign(X @ [3, -2, 1, 0, 0] + rng.logistic(size=n))

    fresh, labels = draw(999, 100_000)

    def risk(w):
        return np.logaddexp(0, -labels * (fresh @ w)).mean()

    inside = {"type": "ineq", "fun": lambda w: 9 - w @ w}
    least = optimize.minimize(risk, np.zeros(5), constraints=inside, tol=1e-9).fun
    spec = {"loss": "logistic", **BALL, "constraints": [{"type": "l2_ball", "radius": 3}]}
    for n in (400, 6400):
        problems = [Case(*draw(seed, n), spec) for seed in range(10)]
        runs = [problem.run("sgd", one_pass=True) for problem in problems]
        last = runs[0].trace[-1]
        assert (last.iteration, last.passes, runs[0].oracle_calls["gradient"]) == (1, 1, n)
        assert last.bound == pytest.approx(3 / np.sqrt(n))
        assert 0 < np.mean([risk(run.coefficients) for run in runs]) - least <= last.bound
        assert runs[0].analysis["estimation_bound"] == pytest.approx(2 * 3 / np.sqrt(n))
        optimism = np.mean([risk(run.coefficients) - run.objective for run in runs])
        assert optimism <= runs[0].analysis["estimation_bound"]
    assert risk(np.zeros(5)) - least > 3 * last.bound  # so that doing nothing would fail
