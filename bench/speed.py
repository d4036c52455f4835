"""dualgap beside its fastest peer: python -m bench.speed --help"""

import argparse
import json
import logging
import multiprocessing
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import workloads
from bench.peers import peers_of, with_cvxpy
from bench.problems import problem_of
from bench.real import REAL
from solvers.problem import Options
from solvers.solve import solve, warm_up

ACCURACY = 1e-6
VARIANTS = {  # seed, rows, penalty
    "usual": (0, 1, 1),
    "seed 1": (1, 1, 1),
    "seed 2": (2, 1, 1),
    "rows/10": (3, 0.1, 1),
    "rows*5": (4, 5, 1),
    "penalty/10": (5, 1, 0.1),
    "penalty*10": (6, 1, 10),
}


def variant_of(name, variant):
    """None where the variant changes a penalty that the workload does not have."""
    seed, rows, factor = VARIANTS[variant]
    work = workloads.make(name, seed, rows)
    penalty = {key: value * factor for key, value in work.spec.get("penalty", {}).items()}
    if factor != 1 and not penalty:
        return None
    return replace(work, spec=work.spec | {"penalty": penalty})


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def repeats(seconds):
    """Both sides get the best of this many runs."""
    return 5 if seconds < 0.3 else 3 if seconds < 1.5 else 1


def is_accurate(work, answer, optimum):
    if answer[0] is None or workloads.violation(work.spec, answer[0]) > ACCURACY:
        return False
    return workloads.objective(work, *answer) <= optimum * (1 + ACCURACY)


def time_ours(work):
    """Seconds to a certified answer, and the optimum."""

    def run(tolerance=ACCURACY):
        return solve(problem_of(work.X, work.y, work.spec), Options(tolerance=tolerance))

    close = run(1e-9)
    optimum = workloads.objective(work, close.coefficients, close.intercept)
    time.sleep(0.2)  # the BLAS threads of that scoring spin for a while
    seconds, found = timed(run)
    seconds = min([seconds, *(timed(run)[0] for _ in range(repeats(seconds) - 1))])
    assert found.status == "optimal" and found.lower_bound <= optimum * (1 + 1e-12), found.status
    assert is_accurate(work, (found.coefficients, found.intercept), optimum)
    return seconds, optimum


def _tune(peer, work, optimum, rival, send):
    """Tighten the tolerance until the answer is accurate, sending the best time after each run."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    rows = np.unique(np.append(np.unique(work.y, return_index=True)[1][:30], np.arange(30)))
    peer(replace(work, X=work.X[rows], y=work.y[rows]), 1e-2)
    send(None)
    for tolerance in 10.0 ** -np.arange(1, 13):
        seconds, answer = timed(peer, work, tolerance)
        if is_accurate(work, answer, optimum):
            break
        send(None)
    else:
        return
    send(seconds)
    if peer is with_cvxpy or seconds > 1.5 * rival:
        return
    looser, answer = timed(peer, work, 3 * tolerance)
    if is_accurate(work, answer, optimum):
        seconds, tolerance = min(seconds, looser), 3 * tolerance
    for _ in range(repeats(seconds) - 1):
        send(seconds)
        seconds = min(seconds, timed(peer, work, tolerance)[0])
    send(seconds)


def time_peer(peer, work, optimum, rival, cap):
    """Its best seconds; infinite if a run passes `cap` before one is accurate."""
    receiving, sending = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=_tune, args=(peer, work, optimum, rival, sending.send)
    )
    child.start()
    sending.close()
    seconds, patience = np.inf, 30  # for the warm-up
    try:
        while receiving.poll(patience):
            seconds, patience = receiving.recv() or seconds, cap
    except EOFError:
        pass
    child.kill()
    child.join()
    return seconds


def compare(name, variant, work, cvxpy_cap, beaten):
    """`beaten` are peers to leave out."""
    ours, optimum = time_ours(work)
    times = {}
    for label, peer in peers_of(work).items():
        if label in beaten:
            continue
        rival = min(times.values(), default=np.inf)
        times[label] = time_peer(peer, work, optimum, rival, min(1.5 * rival + 0.2, 60))
    if cvxpy_cap:
        times["CVXPY"] = time_peer(with_cvxpy, work, optimum, 0, cvxpy_cap)
    peer = min(times, key=times.get)
    row = {
        "name": name,
        "variant": variant,
        "ours": ours,
        "peer": peer,
        "ratio": times[peer] / ours,
    }
    listed = ", ".join(f"{label} {times[label]:.3f}" for label in sorted(times, key=times.get))
    print(f"{name:18} {variant:11} {ours:7.3f} s {row['ratio']:6.1f}x   {listed}", flush=True)
    return row | {"peers": {label: time for label, time in times.items() if time < np.inf}}


def plot(rows, path):
    import matplotlib.pyplot as plt

    main = sorted(
        (row for row in rows if row["variant"] in ("usual", "real")), key=lambda r: r["ratio"]
    )
    names = [row["name"] for row in main]
    figure, axes = plt.subplots(figsize=(7.5, 1.3 + 0.27 * len(main)), layout="constrained")
    colours = ["#9db8d9" if row["variant"] == "real" else "#3b6fb6" for row in main]
    axes.barh(names, [row["ratio"] - 1 for row in main], left=1, color=colours)
    others = [row for row in rows if row not in main and row["name"] in names]
    ratios, places = [row["ratio"] for row in others], [row["name"] for row in others]
    axes.plot(ratios, places, "k|", label="other seeds, sizes and penalties")
    axes.axvline(1, color="black")
    axes.set(xscale="log", xlabel="times sooner than the fastest peer (pale bars: real data)")
    axes.set_xticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads or real data sets; all by default")
    parser.add_argument("--variants", nargs="*", default=list(VARIANTS), choices=list(VARIANTS))
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument("--cvxpy", type=float, default=10, help="its cap in seconds; 0 skips it")
    parser.add_argument(
        "--all-peers", action="store_true", help="also in variants, those cut off at the usual size"
    )
    parser.add_argument("--json", type=Path, help="write the rows here")
    parser.add_argument("--plot", type=Path, help="draw the ratios here")
    options = parser.parse_args()
    warm_up()
    rows = []
    for name in options.names or [*workloads.WORKLOADS, *(REAL if options.data else ())]:
        beaten = set()
        for variant in ["real"] if name in REAL else options.variants:
            work = REAL[name](options.data) if name in REAL else variant_of(name, variant)
            if work:
                skipped = () if options.all_peers or variant == "rows/10" else beaten
                cap = options.cvxpy * (variant == "usual")
                rows.append(row := compare(name, variant, work, cap, skipped))
                if variant == "usual":
                    beaten = set(peers_of(work)) - set(row["peers"])
                if options.json:
                    options.json.write_text(json.dumps(rows, indent=1))
    for variant in dict.fromkeys(row["variant"] for row in rows):
        ratios = [row["ratio"] for row in rows if row["variant"] == variant]
        mean = np.exp(np.mean(np.log(ratios)))
        print(f"{variant}: geometric mean {mean:.1f}x, lowest {min(ratios):.1f}x")
    if options.plot:
        plot(rows, options.plot)


if __name__ == "__main__":
    main()
