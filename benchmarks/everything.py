"""Each question through the library and the command line, on a small and a large synthetic log."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_times, command

import sched_theory as st

SIZES = (1000, 1_000_000)
EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def write_inputs(tasks, rng):
    """Weibull run times that grow with a size, five for each worker."""
    size = rng.lognormal(5, 0.5, tasks)
    times = 4 * size * rng.weibull(4, tasks)
    run = st.schedule(times, tasks // 5)
    log = pd.DataFrame({"start": run.start, "runtime_s": times, "size": size}).round(3)
    log.to_csv("log.csv", index=False)
    log[run.end < run.makespan / 3].to_csv("so-far.csv", index=False)
    log[["runtime_s", "size"]][:10_000].to_csv("history.csv", index=False)
    log[["size"]].to_csv("new.csv", index=False)


def questions(tasks):
    """For each name: the function, its first argument, and the options of both interfaces."""
    job = {"tasks": tasks, "workers": tasks // 5}
    workflow = {"scale": tasks // 120, "nodes": 20, "machine": str(EXAMPLES / "cluster.toml")}
    return {
        "predict": (st.forecast, "log.csv", job | {"policy": "unordered"}),
        "simulate 100 runs": (st.simulate, "log.csv", job | {"policy": "unordered", "runs": 100}),
        "size": (st.advise, "log.csv", {"tasks": tasks, "machine": "polaris"}),
        "backtest": (st.backtest, "log.csv", {"workers": tasks // 5, "pilot": 200}),
        "estimate": (st.estimate, "history.csv", {"tasks": "new.csv"}),
        "eta": (st.eta, "so-far.csv", job),
        "report": (st.report.postmortem, "log.csv", {}),
        "predict a workflow": (st.forecast, str(EXAMPLES / "trace.txt"), workflow),
    }


def as_command(name, path, options, **environment):
    """Its seconds, and its peak MiB."""
    words = [name.split()[0], path, *(f"--{key}={value}" for key, value in options.items())]
    # A small process starts it, since a child's peak counts its parent's memory.
    watcher = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    python, began = sys.executable, time.perf_counter()
    peak = subprocess.check_output(
        [python, "-Sc", watcher, python, "-m", "sched_theory", *words], env=os.environ | environment
    )
    return time.perf_counter() - began, int(peak) / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    rng, rows = np.random.default_rng(parser.parse_args().seed), {}
    (unit,) = best_times(command(sys.executable, "-c", "import scipy.stats"), repeats=2)
    print(f"Python takes {unit:.2f} s to start and import scipy.stats")
    for tasks in SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(tasks, rng)
            for name, (ask, path, options) in questions(tasks).items():
                (call,) = best_times(lambda: repr(ask(path, **options)), repeats=1)  # noqa: B023
                whole, peak = as_command(name, path, options)
                cells = rows.setdefault(name, [])
                if tasks == SIZES[0]:
                    cache = str(Path(folder, name))
                    cells.append(f"{as_command(name, path, options, NUMBA_CACHE_DIR=cache)[0]:.0f}")
                cells += [f"{call:.2f}", f"{whole:.1f}", *[f"{peak:,.0f}"] * (tasks == SIZES[-1])]
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")
