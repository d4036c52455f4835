"""Every named method on seeded awkward problems: none may crash or claim what is false.

    python -m bench.methods_sweep [FIRST_SEED] [COUNT]

On badly scaled data a textbook method is expected to run out of iterations, and to say so.
"""

import json
import sys
from collections import Counter, defaultdict
from dataclasses import asdict

from bench.cases import case
from bench.problems import problem_of
from bench.reference import Statement
from solvers.catalogue import METHODS, refusal
from solvers.fit import fit
from solvers.outcome import Monitor
from solvers.problem import Method, Model, Options


def faults(statement, found, trace, best):
    """`best` is the answer of `auto`, which the sweep against CVXPY vouches for."""
    json.dumps([asdict(found), *map(asdict, trace)], allow_nan=False, default=lambda a: a.tolist())
    if (found.status == "infeasible") != (best.status == "infeasible"):
        yield "feasibility"
    if found.coefficients is None or best.coefficients is None:
        return
    objective = statement.objective(found.coefficients, found.intercept)
    slack = 1e-9 * objective + 10 * (found.rounding + best.rounding) + 1e-15 * trace[0].objective
    checks = {
        "objective": abs(objective - found.objective) <= slack,
        "constraints": statement.violation(found.coefficients) <= 1e-8,
        "lower bound": found.lower_bound <= best.objective + slack,
        "optimal": found.status != "optimal" or best.status != "no_minimizer",
        "diverged": found.status != "diverged",
        "bound": found.solver == "sgd"
        or all(
            point.objective - best.objective <= point.bound + slack + 1e-9 * point.objective
            for point in trace
            if point.bound is not None and point.objective is not None
        ),
    }
    yield from (name for name, holds in checks.items() if not holds)


def main(first=0, count=200):
    statuses, failures = defaultdict(Counter), 0
    for seed in range(first, first + count):
        X, y, spec = case(seed)
        problem, statement = problem_of(X, y, spec), Statement(X, y, spec)
        best = fit(problem, Model())
        for name in [*METHODS][1:]:
            if refusal(problem, Model(), Method(name)):
                continue
            trace, most = [], 30 if name in ("sgd", "sag", "saga", "svrg") else 100
            options = Options(Method(name), max_iterations=most, time_limit=1.0)
            found = fit(problem, Model(), options, Monitor(trace.append))
            statuses[name][found.status] += 1
            for fault in faults(statement, found, trace, best):
                failures += 1
                print(f"seed {seed}, {name}: {fault}", flush=True)
    for name, counts in statuses.items():
        print(f"{name:20}{dict(counts.most_common())}")
    print(f"{sum(c.total() for c in statuses.values())} runs, {failures} false claims")
    return failures


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
