"""Five-fold, 50-point cross-validation through HTTP, beside LassoCV and LogisticRegressionCV.

    python -m bench.cross_validation [CASE ...] [--scale 0.1] [--seed 1]

Our time runs from submitting to having the result in the client. It counts the grid, the folds, the
path on all rows and the refit, each certified to 1e-6. It is given for data that the service holds,
and for arrays that the client has to upload first. The peer is handed our grid. Its time is the
best over its solvers and `n_jobs`, at the loosest tolerance that brings every point of one fold's
path within 1e-6 of the optimum.
"""

import argparse
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import LassoCV, LogisticRegressionCV, lasso_path
from sklearn.model_selection import KFold, StratifiedKFold

from bench import workloads
from dualgap import Client
from dualgap.settings import usable_cores
from tests import harness

FOLDS, POINTS, ACCURACY = 5, 50, 1e-6
TOLERANCES = 10.0 ** -np.arange(2, 11)


@dataclass(frozen=True)
class Case:
    loss: str
    penalty: str
    rows: int
    columns: int
    solvers: tuple[str, ...] = ("coordinate descent",)


CASES = {
    "lasso_tall": Case("squared", "l1", 200_000, 200),
    "lasso_wide": Case("squared", "l1", 500, 5000),
    "logistic_tall": Case("logistic", "l2", 50_000, 100, ("newton-cholesky", "lbfgs")),
    "logistic_wide": Case("logistic", "l2", 500, 5000, ("newton-cg", "lbfgs")),
}


def make(case, scale, seed):
    random = np.random.default_rng(seed)
    X, _ = workloads.correlated(random, int(case.rows * scale), case.columns)
    z = workloads.signal(random, X, density=min(0.3, 30 / case.columns))
    if case.loss == "logistic":
        return X, workloads.labels(random, 3 * z)
    return X, z + 0.5 * random.standard_normal(len(X))


def peer(case, values, rows, **options):
    if case.loss == "squared":
        del options["solver"]
        return LassoCV(alphas=values, max_iter=10**5, **options)
    return LogisticRegressionCV(
        Cs=1 / (values * rows),
        l1_ratios=(0,),
        scoring="neg_log_loss",
        max_iter=10**4,
        use_legacy_attributes=False,
        **options,
    )


def peer_path(case, X, y, values, solver, tol):
    """Each point's coefficients and intercept, as the peer finds them inside a fold."""
    if case.loss == "squared":
        means = X.mean(axis=0)
        W = lasso_path(X - means, y - y.mean(), alphas=values, tol=tol, max_iter=10**5)[1].T
        return zip(W, y.mean() - W @ means, strict=True)
    every = np.arange(len(y))
    model = peer(case, values, len(y), solver=solver, tol=tol, cv=[(every, every)], refit=False)
    return [(row[:-1], row[-1]) for row in model.fit(X, y).coefs_paths_[0, 0, :, 0]]


def loosest_tolerance(case, X, y, exact, solver, hopeless):
    """None once a single fold takes longer than `hopeless` seconds."""
    values = np.array([point.value for point in exact.points])
    for tol in TOLERANCES:
        seconds, path = best_of(1, lambda tol=tol: peer_path(case, X, y, values, solver, tol))
        if seconds > hopeless:
            return None
        for point, fit in zip(exact.points, path, strict=True):
            spec = {"loss": case.loss, "penalty": {case.penalty: point.value}}
            objective = workloads.objective(workloads.Workload(X, y, spec), *fit)
            if objective > point.objective * (1 + ACCURACY):
                break
        else:
            return tol
    return TOLERANCES[-1]  # short of the accuracy, so this flatters the peer


def best_of(repeats, call):
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        value = call()
        seconds.append(time.perf_counter() - began)
        if seconds[-1] > 5:
            break
    return min(seconds), value


def measure(client, case, X, y):
    path = {"penalty": case.penalty, "count": POINTS}
    study, dataset = {"loss": case.loss, "path": path, "folds": FOLDS}, client.upload(X, y)
    stored, result = best_of(3, lambda: client.study(dataset, **study))
    from_arrays, _ = best_of(3, lambda: client.study(X, y, **study))
    assert all(point.status == "optimal" for point in result.points), result.warnings
    assert not any("fits ended" in warning for warning in result.warnings), result.warnings
    values = np.array([point.value for point in result.points])

    folds = (KFold if case.loss == "squared" else StratifiedKFold)(FOLDS)
    train = next(folds.split(X, y))[0]
    path = {"penalty": case.penalty, "values": values}
    exact = client.study(X[train], y[train], loss=case.loss, path=path, tolerance=1e-9)
    times = {}
    for solver in case.solvers:
        hopeless = min(times.values(), default=np.inf)
        tol = loosest_tolerance(case, X[train], y[train], exact, solver, hopeless)
        for jobs in {1, usable_cores()} if tol else ():
            model = peer(case, values, len(train), solver=solver, tol=tol, cv=folds, n_jobs=jobs)
            label = f"{solver}, tol {tol:g}, n_jobs {jobs}"
            times[label] = best_of(3, lambda model=model: model.fit(X, y))[0]
    fastest = min(times, key=times.get)
    return stored, from_arrays, times[fastest], fastest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        service = harness.Service(Path(folder))
        try:
            print("| input | shape | uploaded | from arrays | scikit-learn | its best setting |")
            print("|---|---|---|---|---|---|")
            for name in arguments.cases:
                X, y = make(CASES[name], arguments.scale, arguments.seed)
                *ours, theirs, setting = measure(Client(service.url), CASES[name], X, y)
                figures = "".join(f"{s:.2f} s ({theirs / s:.1f}x) | " for s in ours)
                figures += f"{theirs:.2f} s"
                print(
                    f"| {name} | {len(X):,} x {X.shape[1]:,} | {figures} | {setting} |", flush=True
                )
        finally:
            service.stop()


if __name__ == "__main__":
    main()
