"""Peak memory, and time at ten times the rows: python -m bench.scaling [WORKLOAD ...]

Needs Linux. Each solve runs in a new process that holds nothing but the data.
"""

import multiprocessing
import pickle
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from scipy import sparse

from bench import workloads
from bench.problems import problem_of
from solvers.solve import solve, warm_up


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def size_of(work):
    X = work.X
    arrays = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
    return work.y.nbytes + sum(array.nbytes for array in arrays)


def measure(path):
    """The peak above the warmed interpreter as a multiple of the data, and the seconds."""
    warm_up()
    interpreter = resident("VmRSS")
    with open(path, "rb") as file:
        work = pickle.load(file)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    found = solve(problem_of(work.X, work.y, work.spec))
    assert found.status == "optimal", found.status
    peak = (resident("VmHWM") - interpreter) / size_of(work)
    return peak, min(found.seconds, solve(problem_of(work.X, work.y, work.spec)).seconds)


def run(name, scale):
    context = multiprocessing.get_context("spawn")
    with tempfile.NamedTemporaryFile() as file, ProcessPoolExecutor(1, context) as pool:
        work = workloads.make(name, scale=scale)
        pickle.dump(work, file, protocol=5)
        file.flush()
        return size_of(work) / 1e6, *pool.submit(measure, file.name).result()


if __name__ == "__main__":
    print("| workload | data, MB | peak / data | at 10x rows | time at 10x rows |")
    for name in sys.argv[1:] or workloads.WORKLOADS:
        (size, peak, usual), (_, large_peak, large) = run(name, 1), run(name, 10)
        cells = f"{size:.0f} | {peak:.2f} | {large_peak:.2f} | {large / usual:.1f}x"
        print(f"| `{name}` | {cells} |", flush=True)
