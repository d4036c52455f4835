"""From a CSV file of 30 mixed columns to a certified answer, beside pandas + scikit-learn.

python -m bench.table [--rows 100000 1000000] [--repeats 3] [--all-peers]

Each side is a whole command in a new process, so its start and imports count. Both answers are
scored with one objective, and the peer counts only where it is within 1e-6 of the optimum.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

L2 = 1e-4
LEVELS = (2, 3, 4, 5, 8, 12, 16, 24, 50, 100)
TOLERANCES = (1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-8)
FASTEST_PEER = ("pyarrow", "newton-cholesky", "sparse")
PEERS = list(product(("pyarrow", "c"), ("newton-cholesky",), ("dense", "sparse")))
PEERS += [("pyarrow", solver, "sparse") for solver in ("lbfgs", "newton-cg", "liblinear")]


def write_table(path, rows, seed):
    """13 decimal columns on many scales, 6 of counts, 10 of text, some with gaps, and a label."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(seed)
    shared, z, columns = random.normal(size=rows), np.full(rows, -0.7), {}

    def add(name, values, effect, has_gaps):
        z[:] += effect
        columns[name] = pa.array(values, mask=random.random(rows) < 0.02 if has_gaps else None)

    for j in range(19):
        base = 0.5 * shared + random.normal(size=rows)
        if j < 13:
            values = np.round((base + j % 3) * 10.0 ** (j % 5 - 1), 4 - j % 5)
        else:
            values = random.poisson(np.exp(0.4 * base) * 3 ** (j - 13))
        add(f"number{j}", values, 0.25 * random.normal() * base, j % 6 == 0)
    for j, count in enumerate(LEVELS):
        shares = 1 / np.arange(1, count + 1)
        codes = random.choice(count, rows, p=shares / shares.sum())
        words = np.array([f"{'abcdefghij'[j]}_kind{level}" for level in range(count)])
        add(f"text{j}", words[codes], 0.3 * random.normal(size=count)[codes], j % 5 == 0)
    columns["outcome"] = np.where(z + random.logistic(size=rows) > 0, "yes", "no")
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), path, options)


def objectives(path, answers):
    import numpy as np

    from bench.table_peer import encode

    X, y, names = encode(path)
    for answer in answers:
        by_name = dict(zip(answer["features"], answer["coefficients"], strict=True))
        w = np.array([by_name[name] for name in names])
        margins = np.where(y, 1, -1) * (X @ w + answer["intercept"])
        yield float(np.logaddexp(0, -margins).mean() + L2 / 2 * w @ w)


def measure(*command):
    """Seconds, peak resident bytes (mapped files included) and the JSON that it prints."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0, (command, output[:500])
    return time.perf_counter() - began, usage.ru_maxrss * 1024, json.loads(output)


def apart(expression):
    """A child's peak memory starts at its parent's, so this process holds no data."""
    code = f"import json; from bench.table import *; print(json.dumps({expression}))"
    return measure("-c", code)[2]


def ours(path):
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        job = ("--target", "outcome", "--loss", "logistic", "--l2", L2, "--missing", "mean")
        return measure("-m", "app.cli", "solve", path, *job, "--data-dir", folder, "--json")


def through_http(path):
    """Seconds for the upload and the job, on a service that is already running."""
    from dualgap import Client
    from tests.harness import Service

    job = {"target": "outcome", "loss": "logistic", "penalty": {"l2": L2}, "missing": "mean"}
    with tempfile.TemporaryDirectory() as folder:
        service, times = Service(Path(folder), workers=1), []
        try:
            with Client(service.url) as client:
                for _ in range(3):
                    began = time.perf_counter()
                    assert client.solve(Path(path), **job).status == "optimal"
                    times.append(time.perf_counter() - began)
        finally:
            service.stop()
    return min(times)


def peer(path, choice, lower_bound, repeats):
    """Its best run at the loosest tolerance that is accurate enough; None if none is."""
    for tolerance in TOLERANCES:
        command = ("-m", "bench.table_peer", path, L2, *choice, tolerance)
        first = measure(*command)
        if score(path, first[2]) - lower_bound <= 1e-6 * lower_bound:
            runs = [first, *(measure(*command) for _ in range(repeats - 1))]
            return *min(run[:2] for run in runs), tolerance
    return None


def score(path, answer):
    saved = path.with_suffix(".json")
    saved.write_text(json.dumps(answer))
    return apart(f"next(objectives({str(path)!r}, [json.load(open({str(saved)!r}))]))")


def compare(path, rows, arguments):
    apart(f"write_table({str(path)!r}, {rows}, {arguments.seed})")
    runs = [ours(path) for _ in range(arguments.repeats)]
    seconds, memory, result = min(runs, key=lambda run: run[0])
    assert result["status"] == "optimal", result["message"]
    assert abs(score(path, result) - result["objective"]) <= 1e-9 * result["objective"]
    size = path.stat().st_size
    print(f"{rows:,} rows, {size / 1e6:.0f} MB, {len(result['features'])} features")
    print(f"  dualgap: {seconds:.2f} s ({result['seconds']:.2f} s solving), {memory / 1e6:.0f} MB")
    print(f"  dualgap, already serving: {apart(f'through_http({str(path)!r})'):.2f} s")
    for choice in PEERS if arguments.all_peers else [FASTEST_PEER]:
        label = f"  pandas + scikit-learn ({', '.join(choice)})"
        if found := peer(path, choice, result["lower_bound"], arguments.repeats):
            taken, held, tolerance = found
            figures = f"{taken:.2f} s, {held / 1e6:.0f} MB at tol={tolerance:g}"
            print(f"{label}: {figures}; dualgap is {taken / seconds:.1f}x sooner", flush=True)
        else:
            print(f"{label}: never within 1e-6", flush=True)
    return size, seconds, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--all-peers", action="store_true", help="not only the fastest")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        apart(f"write_table({str(path)!r}, 5_000, 0)")
        ours(path)  # fills the compile cache
        figures = [compare(path, rows, arguments) for rows in arguments.rows]
    if len(figures) > 1:
        growth = (last / first for first, last in zip(figures[0], figures[-1], strict=True))
        print("Growth: the file {:.1f}x, time {:.1f}x, memory {:.1f}x".format(*growth))


if __name__ == "__main__":
    main()
