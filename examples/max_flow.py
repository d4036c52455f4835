"""Maximum flow as a plain job: python examples/max_flow.py [GRAPH.max]

Send one unit from source to sink so that the fullest arc is as empty as can be. Scaled until that
arc is full, this is a maximum flow. A graph file is in the DIMACS format.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import sparse

from dualgap import Client

SMALL_GRAPH = """
p max 4 5
n 1 s
n 4 t
a 1 2 3
a 1 3 2
a 2 3 5
a 2 4 2
a 3 4 4
"""


def flow_job(text):
    """X, y and the job's other fields."""
    lines = [words for line in text.splitlines() if (words := line.split())]
    nodes = next(int(words[2]) for words in lines if words[0] == "p")
    ends = {words[2]: int(words[1]) - 1 for words in lines if words[0] == "n"}
    arcs = np.array([words[1:] for words in lines if words[0] == "a"], float)
    tails, heads, capacities = arcs[arcs[:, 2] > 0].T
    identity = sparse.eye_array(nodes, format="csc")
    outflow = identity[:, tails.astype(int) - 1] - identity[:, heads.astype(int) - 1]
    supply = np.zeros(nodes)
    supply[[ends["s"], ends["t"]]] = 1, -1
    constraints = [{"type": "nonnegative"}, {"type": "linear_equality", "A": outflow, "b": supply}]
    job = {"loss": "max_absolute", "intercept": False, "constraints": constraints}
    return sparse.diags_array(1 / capacities, format="csr"), 0 * capacities, job


if __name__ == "__main__":
    X, y, job = flow_job(Path(sys.argv[1]).read_text() if sys.argv[1:] else SMALL_GRAPH)
    result = Client().solve(X, y, **job)
    if result.status == "infeasible":
        print("The maximum flow is 0: no path leads from the source to the sink.")
    elif result.status == "optimal":
        print(f"The maximum flow is {1 / result.objective:.6g}.")
    else:
        sys.exit(result.message)
