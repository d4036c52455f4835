"""The named methods and the kernel model beside scikit-learn.

python -m bench.methods passes     a pass of sgd, sag and saga, dense and sparse
python -m bench.methods kernels    kernel ridge and the kernel SVM
"""

import argparse
import time
import warnings

import numpy as np
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from solvers.fit import fit, warm_up
from solvers.outcome import Monitor
from solvers.problem import Loss, Method, Model, Options, Penalty, Problem

PASSES = 10
L1_SHARE = {"l2": 0.0, "l1": 1.0, "elasticnet": 0.15}
RUNS = (
    ("sgd", "l2"),
    ("sgd", "l1"),
    ("sgd", "elasticnet"),
    ("sag", "l2"),
    ("saga", "l2"),
    ("saga", "l1"),
)


def timed(call, repeats):
    """The least time, and the last answer."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - began)
    return min(times), answer


def labelled_rows(rng, n, is_sparse):
    """Rows of norm about 1: 100 dense columns, or about 50 of 50,000 words with Zipf's law."""
    if is_sparse:
        words = (50_000 ** rng.random(60 * n)).astype(np.int32) - 1
        starts = np.arange(0, 60 * n + 1, 60, dtype=np.int32)
        X = sparse.csr_array((np.ones(60 * n), words, starts), (n, 50_000))
        X.sum_duplicates()
        X.data = rng.random(X.nnz) / 4
    else:
        X = rng.normal(size=(n, 100)) / 10
    z = X @ rng.normal(size=X.shape[1])
    return X, np.sign(3 * (z - z.mean()) + rng.logistic(size=n))


def peer(name, penalty, strength, n, passes):
    if name == "sgd":  # without averaging, which would slow it
        return SGDClassifier("log_loss", penalty=penalty, alpha=strength, max_iter=passes, tol=None)
    return LogisticRegression(
        C=1 / (n * strength), l1_ratio=L1_SHARE[penalty], solver=name, max_iter=passes, tol=0
    )


def time_passes(X, y, name, penalty, repeats):
    """Seconds a pass and for a whole run, ours and then scikit-learn's."""
    n, each = len(y), []
    problem = Problem(
        X, y, Loss("logistic"), Penalty(l1=L1_SHARE[penalty] / n, l2=(1 - L1_SHARE[penalty]) / n)
    )
    options = Options(Method(name), tolerance=1e-9, max_iterations=PASSES)

    def ours():
        points = []
        fit(problem, Model(), options, Monitor(points.append))
        # The certificate works between many of the passes, so take their lower quartile.
        each.append(np.quantile(np.diff([point.seconds for point in points]), 0.25))

    def theirs(passes):
        return timed(lambda: peer(name, penalty, 1 / n, n, passes).fit(X, y), repeats)[0]

    whole = timed(ours, repeats)[0]
    # Its sparse SAGA with l1 replays missed steps one by one, and would take many minutes.
    most = 2 if (name, penalty, sparse.issparse(X)) == ("saga", "l1", True) else PASSES
    first, all_ = theirs(1), theirs(most)
    per_pass = (all_ - first) / (most - 1)
    return min(each), whole, per_pass, all_ + (PASSES - most) * per_pass


def passes(n, seed, repeats):
    print(f"Logistic loss on {n:,} rows. Our pass is the lower quartile of {PASSES}, and includes")
    print(
        f"scoring its point. Our {PASSES} passes also include the constants and the certificate.\n"
    )
    print(
        f"| data | method | pass, ms | scikit-learn | ratio | {PASSES} passes, s | scikit-learn |"
    )
    print("|---|---|---|---|---|---|---|")
    for kind in ("dense", "sparse"):
        X, y = labelled_rows(np.random.default_rng(seed), n, kind == "sparse")
        for name, penalty in RUNS:
            each, whole, peer_each, peer_whole = time_passes(X, y, name, penalty, repeats)
            print(
                f"| {kind} | {name}, {penalty} | {1e3 * each:.1f} | {1e3 * peer_each:.1f} | "
                f"{peer_each / each:.1f}x | {whole:.2f} | {peer_whole:.2f} |",
                flush=True,
            )


def kernel_objective(K, y, loss, l2, a, intercept):
    z = K @ a + intercept
    losses = (z - y) ** 2 / 2 if loss == "squared" else np.maximum(1 - y * z, 0)
    return losses.mean() + l2 * a @ K @ a / 2


def time_kernel(X, y, loss, C, repeats):
    """Seconds and objective, ours and then scikit-learn's with its default tolerance."""
    (n, d), is_svm = X.shape, loss == "hinge"
    problem = Problem(X, y, Loss(loss), Penalty(l2=1 / (n * C)), intercept=is_svm)
    seconds, found = timed(lambda: fit(problem, Model("kernel", gamma=1 / d)), repeats)
    assert found.status == "optimal"
    other = SVC(C=C, gamma=1 / d) if is_svm else KernelRidge(1 / C, kernel="rbf", gamma=1 / d)
    peer_seconds, a = timed(lambda: other.fit(X, y), repeats)[0], np.zeros(n)
    a[other.support_ if is_svm else slice(None)] = other.dual_coef_.ravel()
    scored = (rbf_kernel(X, gamma=1 / d), y, loss, problem.penalty.l2)
    ours = kernel_objective(*scored, found.coefficients, found.intercept)
    theirs = kernel_objective(*scored, a, other.intercept_[0] if is_svm else 0.0)
    return seconds, ours, peer_seconds, theirs


def kernels(n, seed, repeats):
    print(f"The exact rbf kernel on {n:,} rows of 20 features, with l2 = 1 / (n C).\n")
    print("| peer | C | certified, s | peer, s | ratio | peer's objective over ours, less 1 |")
    print("|---|---|---|---|---|---|")
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 20))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] + rng.normal(size=n) / 2
    for name, loss, targets in (("KernelRidge", "squared", y), ("SVC", "hinge", np.sign(y))):
        for C in (1, 100):
            seconds, ours, peer_seconds, theirs = time_kernel(X, targets, loss, C, repeats)
            print(
                f"| {name} | {C} | {seconds:.2f} | {peer_seconds:.2f} | "
                f"{peer_seconds / seconds:.1f}x | {theirs / ours - 1:.0e} |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["passes", "kernels"])
    parser.add_argument("--rows", type=int, help="100,000 for passes and 5,000 for kernels")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=2)
    given = parser.parse_args()
    warm_up()
    run, rows = (passes, 100_000) if given.part == "passes" else (kernels, 5000)
    with warnings.catch_warnings(action="ignore"):  # scikit-learn's, that it has not converged
        run(given.rows or rows, given.seed, given.repeats)


if __name__ == "__main__":
    main()
