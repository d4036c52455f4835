"""The tools that a user would otherwise reach for. Each takes a workload and a tolerance."""

from functools import partial

import celer
import glum
import numpy as np
import piqp
import rehline
import statsmodels.api as sm
from cyanure import estimators as cyanure
from scipy import optimize, sparse, special
from sklearn import linear_model, svm

from bench.reference import Statement
from bench.workloads import tagged

MANY = 100_000  # iterations: the tolerance decides when to stop


def _terms(work):
    """Rows, l1, l2 and whether there is an intercept."""
    penalty = work.spec.get("penalty", {})
    return len(work.y), penalty.get("l1", 0), penalty.get("l2", 0), work.spec.get("intercept", True)


def _fitted(model, work):
    model.fit(work.X, work.y)
    w, b = np.asarray(model.coef_), np.squeeze(getattr(model, "intercept_", 0.0))
    return np.squeeze(w if len(w) == work.X.shape[1] else w.T), b


def ridge(solver, work, tol):
    n, _, l2, intercept = _terms(work)
    return _fitted(
        linear_model.Ridge(n * l2, fit_intercept=intercept, solver=solver, tol=tol), work
    )


def lasso(kind, work, tol):
    _, l1, _, intercept = _terms(work)
    return _fitted(kind(l1, fit_intercept=intercept, tol=tol, max_iter=MANY), work)


def logistic(solver, work, tol, **options):
    n, l1, l2, intercept = _terms(work)
    if solver == "liblinear":  # it penalises the intercept, less so the larger this is
        options["intercept_scaling"] = 1000
    model = linear_model.LogisticRegression(
        C=1 / (n * (l1 + l2)), l1_ratio=l1 / (l1 + l2), fit_intercept=intercept, solver=solver,
        tol=tol, max_iter=MANY, random_state=0, **options,
    )  # fmt: skip
    return _fitted(model, work)


def celer_logistic(work, tol):
    n, l1, _, _ = _terms(work)
    return _fitted(celer.LogisticRegression(C=1 / (n * l1), tol=tol, max_iter=1000), work)


def with_cyanure(work, tol):
    _, l1, l2, intercept = _terms(work)
    penalty, strength = ("l1", l1) if l1 else ("l2", l2)
    if constraints := work.spec.get("constraints"):
        penalty, strength = "l1-ball", constraints[0]["radius"]
    model = cyanure.Classifier(
        "logistic", penalty, intercept, tol, lambda_1=strength, verbose=False, safe=False
    )
    return _fitted(model, work)


def with_glum(family, work, tol):
    _, l1, l2, intercept = _terms(work)
    model = glum.GeneralizedLinearRegressor(
        family=family, alpha=l1 + l2, l1_ratio=l1 / (l1 + l2), fit_intercept=intercept,
        gradient_tol=tol, max_iter=1000,
    )  # fmt: skip
    model.fit(work.X, np.maximum(work.y, 0))
    return model.coef_, model.intercept_


def linear_svc(work, tol):
    n, _, l2, _ = _terms(work)
    model = svm.LinearSVC(loss="hinge", C=1 / (n * l2), fit_intercept=False, tol=tol, max_iter=MANY)
    return _fitted(model, work)


def with_rehline(work, tol):
    n, _, l2, _ = _terms(work)
    return _fitted(
        rehline.plqERM_Ridge({"name": "svm"}, C=1 / (n * l2), tol=tol, max_iter=MANY), work
    )


def quantreg(work, tol):
    X = np.column_stack([work.X, np.ones(len(work.y))])
    found = sm.QuantReg(work.y, X).fit(work.spec["loss"]["tau"], p_tol=tol, max_iter=MANY).params
    return found[:-1], found[-1]


def gram_piqp(work, tol):
    """Least squares on the orthant, or on the simplex with a cap."""
    X, d = work.X, work.X.shape[1]
    kinds = {c["type"]: c for c in work.spec["constraints"]}
    gram = X.T @ X
    size, limits = gram.diagonal().mean(), {"x_l": np.zeros(d)}
    if "simplex" in kinds:
        limits |= {"A": np.ones((1, d), order="F"), "b": np.ones(1)}
        limits |= {"x_u": np.full(d, kinds["box"]["upper"])}
    solver = piqp.DenseSolver()
    settings = solver.settings
    settings.eps_abs = settings.eps_rel = tol
    settings.eps_duality_gap_abs = settings.eps_duality_gap_rel = tol
    solver.setup(gram.T / size, -(work.y @ X) / size, **limits)
    solver.solve()
    return solver.result.x, 0.0


def nnls(work, tol):
    return optimize.nnls(work.X, work.y)[0], 0.0


def _logistic_loss(work, x):
    """The value and the gradient, with the intercept last."""
    margins = work.y * (work.X @ x[:-1] + x[-1])
    slopes = -work.y * special.expit(-margins) / len(margins)
    return np.logaddexp(0, -margins).mean(), np.append(slopes @ work.X, slopes.sum())


def slsqp(work, tol):
    l2, constraints = np.append(np.full(work.X.shape[1], _terms(work)[2]), 0), []
    for c in work.spec["constraints"]:
        A, b = np.pad(c["A"], ((0, 0), (0, 1))), np.array(c["b"])
        kind = "eq" if c["type"] == "linear_equality" else "ineq"
        constraints += [
            {"type": kind, "fun": lambda x, A=A, b=b: b - A @ x, "jac": lambda x, A=A: -A}
        ]

    def penalised(x):
        value, gradient = _logistic_loss(work, x)
        return value + l2 @ x**2 / 2, gradient + l2 * x

    options = {"ftol": tol, "maxiter": MANY}
    x = optimize.minimize(
        penalised, 0 * l2, jac=True, method="SLSQP", constraints=constraints, options=options
    ).x
    return x[:-1], x[-1]


def fista(work, tol):
    """Restarted FISTA on an l1 ball, with a step that follows the curvature it meets."""
    radius = work.spec["constraints"][0]["radius"]

    def project(x):
        falling = np.sort(np.abs(x[:-1]))[::-1]
        level = max(((np.cumsum(falling) - radius) / np.arange(1, len(x))).max(), 0)
        return np.append(np.sign(x[:-1]) * np.maximum(np.abs(x[:-1]) - level, 0), x[-1])

    X, y = work.X, work.y
    x = ahead = np.zeros(X.shape[1] + 1)
    z = z_ahead = np.zeros(len(y))
    step, momentum = 1.0, 1.0
    while True:
        value = np.logaddexp(0, -y * z_ahead).mean()
        slopes = -y * special.expit(-y * z_ahead) / len(y)
        gradient, step = np.append(slopes @ X, slopes.sum()), step * 1.1
        while True:
            new = project(ahead - step * gradient)
            move, z_new = new - ahead, X @ new[:-1] + new[-1]
            if np.logaddexp(0, -y * z_new).mean() <= value + move @ (gradient + move / step / 2):
                break
            step /= 2
        if np.abs(move).max() <= tol * step:
            return new[:-1], new[-1]
        before = 1.0 if move @ (new - x) < 0 else momentum
        momentum = (1 + np.sqrt(1 + 4 * before**2)) / 2
        push = (before - 1) / momentum
        ahead, z_ahead, x, z = new + push * (new - x), z_new + push * (z_new - z), new, z_new


def with_cvxpy(work, tol):
    return Statement(work.X, work.y, work.spec).cvxpy()[1:]


def _logistic_peers(work, loss):
    _, l1, _, intercept = _terms(work)
    wide, found = work.X.shape[1] > 2500, {}
    if not l1:
        solvers = ["lbfgs", "newton-cg"] if wide else ["newton-cholesky", "lbfgs", "newton-cg"]
        found = {f"scikit-learn {name}": partial(logistic, name) for name in solvers}
    if loss == "multinomial":
        return {"cyanure": with_cyanure} | found
    liblinear = {"LIBLINEAR": partial(logistic, "liblinear")}
    if not l1:
        liblinear["LIBLINEAR dual"] = partial(logistic, "liblinear", dual=True)
    elif not intercept:
        liblinear["celer"] = celer_logistic
    others = {"cyanure": with_cyanure} | ({} if wide else {"glum": partial(with_glum, "binomial")})
    return liblinear | others | found if sparse.issparse(work.X) else found | others | liblinear


def peers_of(work):
    """Every peer that can state this problem, the likely winners first."""
    loss, l1 = tagged(work.spec["loss"])["type"], _terms(work)[1]
    kinds = {c["type"] for c in work.spec.get("constraints", ())}
    if kinds == {"l1_ball"}:
        return {"FISTA in NumPy": fista, "cyanure": with_cyanure}
    if kinds and loss == "squared":
        return {"Gram + PIQP": gram_piqp} | ({"SciPy nnls": nnls} if len(kinds) == 1 else {})
    if kinds:
        return {"SciPy SLSQP": slsqp}
    if loss == "squared" and l1:
        return {
            "celer": partial(lasso, celer.Lasso),
            "scikit-learn": partial(lasso, linear_model.Lasso),
        }
    if loss == "squared":
        return {f"scikit-learn {name}": partial(ridge, name) for name in ("cholesky", "lsqr")}
    if loss in ("logistic", "multinomial"):
        return _logistic_peers(work, loss)
    return {
        "poisson": {"glum": partial(with_glum, "poisson")},
        "hinge": {"ReHLine": with_rehline, "LIBLINEAR": linear_svc},
        "quantile": {"statsmodels": quantreg},
    }[loss]
