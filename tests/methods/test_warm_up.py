"""No job waits for a kernel to compile."""

import subprocess
import sys

from tests import harness

SCRIPT = """
from solvers.fit import warm_up
from solvers.problem import Model
from tests.compiled import loaded
from tests.methods.problems import NAMED, case
from tests.methods.test_optima import TERMS

warm_up()
before = loaded()
for density in (None, 0.5):
    for loss in ("hinge", "poisson", "multinomial"):
        for terms in ("ridge", "lasso", "groups", "balls"):
            problem = case(loss, density=density, weights=[0] + [1] * 79, **TERMS[terms])
            for name in filter(problem.accepts, NAMED):
                problem.run(name, max_iterations=2)
    for loss in ("squared", "squared_hinge", "multinomial"):
        for kind in ("polynomial", "kernel", "network"):
            case(loss, density=density, **TERMS["ridge"]).run(model=Model(kind), max_iterations=3)
assert loaded() == before, loaded() - before
"""


def test_warm_up_loads_every_kernel_that_methods_and_models_call():
    run = subprocess.run([sys.executable, "-c", SCRIPT], cwd=harness.ROOT, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
