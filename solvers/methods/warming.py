"""Calls each of the methods' kernels once with the types that real solves give it."""

from itertools import islice

import numpy as np
from scipy import sparse

from solvers.methods.named import GENERATORS
from solvers.methods.setting import Setting
from solvers.problem import Loss, Method, Options, Penalty, Problem
from solvers.program import program_of

_CASES = (
    ("saga", Penalty(l2=1.0)),
    ("saga", Penalty(l1=1.0)),
    ("saga", Penalty(group=1.0, groups=(np.arange(2),))),
    ("sdca", Penalty(l2=1.0)),
)


def exercise_kernels() -> None:
    for X in (np.eye(2), sparse.eye_array(2, format="csr")):
        for name, penalty in _CASES:
            program = program_of(Problem(X, np.ones(2), Loss("squared"), penalty, intercept=False))
            list(islice(GENERATORS[name](Setting(program, (), Options(Method(name)))), 2))
