"""Random problems against CVXPY, looking for false claims: python -m bench.sweep --help"""

import argparse
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from bench.cases import case
from bench.problems import problem_of
from bench.reference import Statement
from solvers.problem import Options
from solvers.solve import solve, warm_up

TOLERANCE = 1e-6


@dataclass
class Verdict:
    status: str
    seconds: float
    solvable: bool = False
    confirmed: bool = False  # CVXPY reached the same value, or also found nothing feasible
    faults: list[str] = field(default_factory=list)


def _rivals(statement, found):
    """CVXPY's status, point, objective and violation. If asked again, it is rescaled."""
    attempts = [None]
    if found.coefficients is not None:
        sizes = np.abs(found.coefficients).reshape(statement.d, -1).max(axis=1)
        attempts.append(np.where(sizes > 0, sizes, statement.natural_sizes()))
    for sizes in attempts:
        status, w, b = statement.cvxpy(sizes, tol_gap_abs=1e-10, tol_feas=1e-10, max_iter=150)
        if w is None:
            yield status, w, np.inf, np.inf
        else:
            yield status, w, statement.objective(w, b), statement.violation(w)


def _check_point(statement, found, faults):
    value = statement.objective(found.coefficients, found.intercept)
    floor = 1e-6 * statement.constant_loss()
    # The plain Poisson formula cancels, which leaves an error near 1e-15 of the constant's loss.
    if not abs(value - found.objective) <= 1e-10 * value + 1e-8 * floor + 2 * found.rounding:
        faults.append(f"reports {found.objective!r} where the objective is {value!r}")
    if (broken := statement.violation(found.coefficients)) > 1e-8:
        faults.append(f"breaks a constraint by {broken:.1e}")
    allowed = TOLERANCE * max(found.objective, floor) * 1.001 + found.rounding
    if found.status == "optimal" and not found.objective - found.lower_bound <= allowed:
        faults.append("is called optimal with too wide a gap")
    return floor


def judge(X, y, spec, time_limit=20):
    found = solve(problem_of(X, y, spec), Options(time_limit=time_limit))
    statement, verdict = Statement(X, y, spec), Verdict(found.status, found.seconds)
    feasible = found.coefficients is not None
    floor = _check_point(statement, found, verdict.faults) if feasible else 0.0
    runs_away = feasible and statement.runs_away()
    if found.status == ("optimal" if runs_away else "no_minimizer"):
        verdict.faults.append(f"is wrongly called {found.status}")
    for status, w, value, broken in _rivals(statement, found):
        if found.status == "infeasible":
            verdict.confirmed = status.startswith("infeasible")
            if broken <= 1e-9:
                verdict.faults.append("is called infeasible, and CVXPY has a feasible point")
        elif feasible and broken <= 1e-7:
            size = max(found.objective, 1e3 * floor)
            ceiling, bound = value + 1e-10 * size + found.rounding, found.lower_bound
            if bound > ceiling and broken > 0:
                # CVXPY's point is slightly infeasible, so it can refute only a problem it meets.
                loosened = problem_of(X, y, statement.loosened_for(w))
                bound = solve(loosened, Options(time_limit=time_limit)).lower_bound or 0.0
            if bound > ceiling:
                verdict.faults.append(f"bounds at {bound!r}, above CVXPY's {value!r}")
            verdict.confirmed = abs(value - found.objective) <= 10 * TOLERANCE * size
        elif not feasible:
            feasible = not status.startswith("infeasible")
            break
        if verdict.confirmed:
            break
    verdict.confirmed |= runs_away and found.status == "no_minimizer"
    verdict.solvable = feasible and not runs_away
    return verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=8000, help="the first seed")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--rows", type=int, default=1, help="multiplies the number of rows")
    options = parser.parse_args()
    warm_up()
    verdicts = []
    for seed in range(options.first, options.first + options.count):
        with np.errstate(all="ignore"):
            verdicts.append(verdict := judge(*case(seed, options.rows)))
        if verdict.faults or verdict.status not in ("optimal", "infeasible", "no_minimizer"):
            print(f"seed {seed}: {verdict.status}", *verdict.faults, flush=True)
    solvable = [verdict.status == "optimal" for verdict in verdicts if verdict.solvable]
    seconds = [verdict.seconds for verdict in verdicts]
    print(dict(Counter(verdict.status for verdict in verdicts)))
    print(f"optimal: {sum(solvable)} of {len(solvable)} with a solution ({np.mean(solvable):.2%})")
    print(f"confirmed by the reference: {sum(verdict.confirmed for verdict in verdicts)}")
    print(f"false claims: {sum(bool(verdict.faults) for verdict in verdicts)}")
    print(f"seconds: median {np.median(seconds):.3f}, longest {max(seconds):.1f}")
    raise SystemExit(any(verdict.faults for verdict in verdicts) or np.mean(solvable) < 0.995)


if __name__ == "__main__":
    main()
