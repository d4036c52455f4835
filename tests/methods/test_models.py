"""Polynomial, kernel and network models, against scikit-learn, CVXPY and finite differences."""

import subprocess
import sys
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC

from solvers.catalogue import LOSSES, NETWORK_METHODS, SMOOTH, refusal
from solvers.fit import decision_values, fit_grid, fit_path
from solvers.losses import mean_loss
from solvers.models import kernel_dual, monomials
from solvers.models.network import NetworkModel
from solvers.problem import Method, Model
from tests import harness
from tests.methods.problems import PARAMETERS, Case, case, targets

KERNEL = Model("kernel", gamma=0.3)
NETWORK = Model("network", hidden=(6,))


def curved(loss, n=60, seed=0, **spec):
    """Targets that no linear model fits."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    y = targets(rng, loss, 2 * np.tanh(2 * X[:, 0] * X[:, 1]))
    return Case(X, y, {"loss": {"type": loss, **PARAMETERS.get(loss, {})}, **spec})


def predictions(model, found, X):
    return decision_values(model, found.model_state, found.coefficients, found.intercept, X)


def assert_predicts_its_own_loss(problem, model, found):
    stated = problem.problem
    z = (predictions(model, found, problem.X).T + problem.spec.get("offset", 0)).T
    assert mean_loss(stated.loss, stated.y, z, stated.weights) == pytest.approx(found.loss, 1e-7)


def in_features(problem, K):
    """The linear problem in features whose inner products are K."""
    values, vectors = np.linalg.eigh(K)
    return replace(problem, X=vectors * np.sqrt(np.maximum(values, 0)))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("degree", [1, 2, 4])
def test_monomials_are_scikit_learns(store, degree):
    X = case("squared", d=3, density=0.6).X.toarray()
    expected = PolynomialFeatures(degree, include_bias=False).fit(X)
    found = monomials.expand(store(X), degree)
    assert sparse.issparse(found) == (store is sparse.csr_array)
    np.testing.assert_allclose(sparse.csr_array(found).toarray(), expected.transform(X))
    names = [name.replace(" ", "*") for name in expected.get_feature_names_out(list("abc"))]
    assert monomials.names("abc", degree) == names


@pytest.mark.parametrize("name", ["auto", "fista"])
def test_a_polynomial_is_certified_under_constraints(name):
    terms = {"penalty": {"l1": 0.01}, "constraints": [{"type": "nonnegative", "on": [0, 4, 8]}]}
    problem, model = curved("logistic", **terms), Model("polynomial")
    found = problem.run(name, model)
    expanded = replace(problem, X=PolynomialFeatures(include_bias=False).fit_transform(problem.X))
    assert found.status == "optimal" and found.objective == pytest.approx(expanded.optimum, 2e-6)
    assert found.features[found.coefficients.argmax()] == "x0*x1"
    assert_predicts_its_own_loss(problem, model, found)


def test_a_polynomial_that_overflows_says_so():
    problem = curved("squared")
    found = replace(problem, X=problem.X * 1e40).run(model=Model("polynomial", degree=9))
    assert found.status == "stalled" and found.coefficients is None and "degree" in found.message


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize(("d", "density"), [(4, None), (30, 0.3), (1200, 0.01)])
def test_kernel_ridge_is_scikit_learns(kernel, d, density):
    problem = case("squared", d=d, density=density, penalty={"l2": 1e-3}, intercept=False)
    model, fresh = Model("kernel", kernel=kernel, gamma=0.1), case("squared", 1, 9, d, density).X
    found = problem.run(model=model)
    expected = KernelRidge(80 * 1e-3, kernel=kernel, gamma=0.1).fit(problem.X, problem.y)
    assert found.status == "optimal" and "exact on all 80 rows" in found.message
    np.testing.assert_allclose(found.coefficients, expected.dual_coef_, atol=1e-9)
    for X in (sparse.csr_array(fresh), sparse.csr_array(fresh).toarray()):
        np.testing.assert_allclose(predictions(model, found, X), expected.predict(fresh), atol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l2", [1e-3, 1e-9])
def test_kernel_ridge_by_conjugate_gradients(monkeypatch, l2, intercept):
    spec = {"penalty": {"l2": l2}, "intercept": intercept, "weights": np.arange(600) % 3 + 1}
    problem = curved("squared", 600, **spec)
    factored = problem.run(model=KERNEL)
    monkeypatch.setattr(kernel_dual, "_FACTORED_ROWS", 0)
    found = problem.run(model=KERNEL)
    assert found.status == "optimal" and found.iterations > factored.iterations
    assert found.lower_bound * (1 - 1e-9) <= factored.objective <= found.objective * (1 + 1e-9)
    assert_predicts_its_own_loss(problem, KERNEL, found)


def test_the_kernel_svm_is_scikit_learns():
    problem, fresh = curved("hinge", 300, penalty={"l2": 1 / 3000}), curved("hinge", seed=1).X
    found = problem.run(model=KERNEL, tolerance=1e-10)
    expected = SVC(C=10, gamma=0.3, tol=1e-8).fit(problem.X, problem.y)
    assert (found.status, found.solver) == ("optimal", "smo")
    assert np.array_equal(np.flatnonzero(found.coefficients), np.sort(expected.support_))
    z = predictions(KERNEL, found, fresh)
    np.testing.assert_allclose(z, expected.decision_function(fresh), atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("plain", [True, False])
def test_an_exact_kernel_is_certified_with_every_loss(loss, plain):
    spec = {"penalty": {"l2": 3e-3}, "intercept": plain}
    if not plain and loss not in ("max_absolute", "multinomial"):
        spec |= {"weights": np.arange(60) % 3, "offset": np.sin(np.arange(60)) / 3}
    problem = curved(loss, **spec)
    problem.X[1] = problem.X[2]  # a repeated row leaves the kernel singular
    best = in_features(problem, pairwise_kernels(problem.X, metric="rbf", gamma=0.3)).optimum
    for name in filter(problem.accepts, ("auto", "nesterov", "sdca")):
        found = problem.run(name, KERNEL)
        assert found.status == "optimal", name
        assert found.lower_bound <= best * (1 + 1e-8) and found.objective <= best * (1 + 1.01e-6)
        assert found.objective >= best * (1 - 1e-7)
        assert_predicts_its_own_loss(problem, KERNEL, found)


def test_a_factorisation_takes_over_where_pairs_are_slow():
    problem = curved("absolute", 150, penalty={"l2": 1e-8})
    found = problem.run(model=KERNEL)
    best = in_features(problem, pairwise_kernels(problem.X, metric="rbf", gamma=0.3)).optimum
    assert found.status == "optimal" and found.solver != "smo"
    assert found.objective == pytest.approx(best, 2e-6)
    assert [point.iteration for point in found.trace] == list(range(found.iterations + 1))
    assert np.diff([point.seconds for point in found.trace]).min() >= 0


def test_nystrom_is_optimal_in_its_span_and_nears_the_exact_kernel():
    problem = curved("logistic", 200, penalty={"l2": 1e-3})
    exact, excesses = problem.run(model=KERNEL).objective, []
    for rank in (5, 30, 150):
        model = replace(KERNEL, rank=rank)
        found = problem.run(model=model)
        assert f"Nystrom approximation on {rank} of 200 rows" in found.message
        assert found.status == "optimal" and found.analysis["kernel_rank"] == rank
        assert_predicts_its_own_loss(problem, model, found)
        excesses.append(found.objective / exact - 1)
    assert excesses[0] > excesses[1] > excesses[2] > -1e-6 and excesses[2] < 1e-2

    found = problem.run(model=replace(KERNEL, rank=30))
    rows = [int(name.removeprefix("row ")) for name in found.features]
    K = pairwise_kernels(problem.X, problem.X[rows], metric="rbf", gamma=0.3)
    spanned = replace(problem, X=K @ np.linalg.inv(np.linalg.cholesky(K[rows])).T)
    assert found.objective == pytest.approx(spanned.optimum, 2e-6)
    assert problem.run(model=replace(KERNEL, rank=30), seed=1).features != found.features


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_kernel_does_not_depend_on_units(kernel, store):
    problem, model = curved("squared", penalty={"l2": 1e-3}), Model("kernel", kernel=kernel)
    moved = replace(problem, X=store(problem.X * 1e3 + 1e9))
    assert moved.run(model=model).objective == pytest.approx(problem.run(model=model).objective)
    problem = replace(problem, spec=problem.spec | {"standardize": True})
    uneven = replace(problem, X=store(problem.X * [1e-8, 1, 1e12]))
    assert uneven.run(model=model).objective == pytest.approx(problem.run(model=model).objective)


@pytest.mark.parametrize("loss", sorted(SMOOTH))
@pytest.mark.parametrize("activation", ["tanh", "relu", "sigmoid"])
def test_a_networks_gradient_is_its_slope(loss, activation):
    spec = {"penalty": {"l2": 0.01}, "weights": np.arange(80) % 3, "offset": np.arange(80) / 99}
    problem = case(loss, d=40, density=0.08 if activation == "tanh" else None, **spec)
    built = NetworkModel(problem.problem, Model("network", hidden=(4, 3), activation=activation), 0)
    net, x = built.net, built.start
    move = 1e-6 * np.random.default_rng(0).normal(size=len(x))
    assert net(x)[1] @ move == pytest.approx((net(x + move)[0] - net(x - move)[0]) / 2, 1e-5)


@pytest.mark.parametrize("loss", sorted(SMOOTH))
def test_a_network_ends_stationary_and_beats_a_line(loss):
    problem = curved(loss, 200, penalty={"l2": 1e-3})
    found = problem.run(model=NETWORK)
    assert found.status == "stationary" and 0 < found.gradient_norm <= 1e-6
    assert found.lower_bound is None and found.gap is None and found.trace[-1].gap is None
    assert found.loss < 0.85 * problem.run().loss
    assert_predicts_its_own_loss(problem, NETWORK, found)
    weights = np.append(found.model_state["layer0"][:-1], found.coefficients)
    assert found.objective == pytest.approx(found.loss + 1e-3 / 2 * weights @ weights)


@pytest.mark.parametrize("name", NETWORK_METHODS)
def test_each_method_trains_a_network_and_a_seed_repeats_it(name):
    problem = curved("squared", 200, penalty={"l2": 1e-3})
    options = {"batch_size": 10, "max_iterations": 60} if name == "sgd" else {"max_iterations": 200}
    found, again = (problem.run(name, NETWORK, **options) for _ in range(2))
    assert found.loss < 0.5 * problem.run().loss
    assert np.array_equal(found.coefficients, again.coefficients)
    if name != "auto":
        assert problem.run(name, NETWORK, step=1e4).status == "diverged"


def test_a_network_does_not_depend_on_units():
    problem = curved("squared")
    scaled = Case(problem.X * [1e-8, 1, 1e9] + [0, 0, 1e12], problem.y * 1e6 + 1e8, problem.spec)
    found, expected = (each.run(model=NETWORK, max_iterations=15) for each in (scaled, problem))
    assert found.loss == pytest.approx(1e12 * expected.loss, 1e-4)
    assert found.gradient_norm == pytest.approx(expected.gradient_norm, 1e-2)


def test_relu_settles_and_does_not_claim_to_be_stationary():
    model = replace(NETWORK, activation="relu")
    found = curved("squared", 200, penalty={"l2": 1e-3}).run(model=model)
    assert found.status == "stalled" and "relu" in found.message and found.gradient_norm > 1e-6


MODELS = [Model("polynomial"), KERNEL, replace(KERNEL, rank=20), NETWORK]


@pytest.mark.parametrize("model", MODELS, ids=["polynomial", "exact", "nystrom", "network"])
@pytest.mark.parametrize("loss", ["squared", "squared_hinge"])
def test_a_path_gives_what_single_fits_give(model, loss):
    problem = curved(loss)
    grid = fit_grid(problem.problem, model, "l2", 4)
    path = list(fit_path(problem.problem, model, "l2", grid[:3]))
    assert path[0].loss > 1.3 * path[-1].loss
    for value, found in zip(grid, path, strict=False):
        single = curved(loss, penalty={"l2": value}).run(model=model)
        assert found.status == single.status and found.features == single.features
        assert found.objective == pytest.approx(single.objective, 2e-6)
        assert_predicts_its_own_loss(problem, model, found)


@pytest.mark.parametrize("model", MODELS, ids=["polynomial", "exact", "nystrom", "network"])
@pytest.mark.parametrize("loss", ["squared", "huber", "logistic"])
def test_a_stop_at_any_moment_is_clean(model, loss):
    problem, statuses = curved(loss, penalty={"l2": 1e-3}), set()
    for moment in range(0, 60, 3):
        calls = count()
        found = problem.run(model=model, cancelled=lambda: next(calls) >= moment)  # noqa: B023
        statuses.add(found.status)
        if found.coefficients is not None:
            assert_predicts_its_own_loss(problem, model, found)
    assert "cancelled" in statuses and statuses <= {"cancelled", "optimal"}


@pytest.mark.parametrize(
    ("problem", "model", "name", "why"),
    [
        (curved("squared"), KERNEL, "auto", "l2 penalty, or a rank"),
        (curved("squared", penalty={"l1": 1}), KERNEL, "auto", "not l1"),
        (curved("squared", 20_001, penalty={"l2": 1}), KERNEL, "auto", "Nystrom"),
        (curved("hinge"), NETWORK, "auto", "kink"),
        (curved("squared"), NETWORK, "saga", "auto, gd, lbfgs, sgd"),
    ],
)
def test_refusals(problem, model, name, why):
    assert why in refusal(problem.problem, model, Method(name))


def test_predicting_loads_no_compiled_code():
    code = "import sys, solvers.models; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=harness.ROOT, check=True)
