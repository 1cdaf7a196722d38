"""Every public function and command on three sizes, beside a baseline, with its peak memory.

`cold` runs each command on a terminal with no compiled code cached. It needs Linux.
"""

import argparse
import contextlib
import multiprocessing
import os
import pty
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

from catalogue import BASELINES, COMMANDS, FUNCTIONS, PROGRAM, SYMBOLIC, Inputs, left_out
from timing import best_times

SIZES = (1000, 100_000, 1_000_000)


def in_own_process(function, *arguments):
    """So that no measurement inherits another's heap, and this process stays small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def resident(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def time_function(name, baseline, inputs):
    """For each size: the time, the baseline's, and the KiB that one call adds at its peak."""
    make = SYMBOLIC.get(name) or FUNCTIONS[baseline][name]
    make(inputs[0])()  # imports and compiles
    for given in inputs:
        ours = make(given)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, began = resident("VmRSS"), time.perf_counter()
        ours()
        memory, once = resident("VmHWM") - before, time.perf_counter() - began
        yield *best_times(ours, BASELINES[baseline](given), repeats=2 * (once < 1)), memory


def function_row(*arguments):
    return list(time_function(*arguments))


def command_line(name, given):
    return list(map(str, [PROGRAM, name.split()[0], *COMMANDS[name](given)]))


def on_a_terminal(arguments, **environment):
    """The time, the longest silence, and the peak KiB."""
    screen, terminal = pty.openpty()
    events = [time.perf_counter()]
    environment = os.environ | {"TERM": "xterm"} | environment
    process = subprocess.Popen(arguments, stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    with contextlib.suppress(OSError):  # how a terminal says that its last user has gone
        while os.read(screen, 2**16):
            events.append(time.perf_counter())
    os.close(screen)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, arguments
    events.append(time.perf_counter())
    silence = max(later - earlier for earlier, later in pairwise(events))
    return events[-1] - events[0], silence, usage.ru_maxrss


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_times(name, baseline, measured):
    cells = (
        f"{float(f'{1000 * ours:.2g}'):,g} ms, {float(f'{ours / peer:.2g}'):,g}x, {kib / 1024:,.0f}"
        for ours, peer, kib in measured
    )
    print_row(f"`{name}`", baseline, *cells)


def functions(inputs, wanted):
    for baseline, group in FUNCTIONS.items():
        for name in filter(wanted, group):
            print_times(name, baseline, in_own_process(function_row, name, baseline, inputs))
    for name in filter(wanted, SYMBOLIC):
        print_times(name, "integrate", in_own_process(function_row, name, "integrate", inputs[:1]))


def commands(inputs, wanted):
    for name in filter(wanted, COMMANDS):
        baseline, measured = "xargs" if name == "run" else "scipy.stats", []
        for given in inputs:
            runs = [on_a_terminal(in_own_process(command_line, name, given)) for _ in range(2)]
            (peer,) = best_times(BASELINES[baseline](given), repeats=1)
            measured.append((min(runs)[0], peer, min(runs)[2]))
        print_times(f"sched-theory {name}", baseline, measured)


def cold(inputs, wanted):
    print("\nThe first call's time, its ratio to the next call's, and its longest silence")
    for name in filter(wanted, COMMANDS):
        cells = []
        for given in inputs:
            with tempfile.TemporaryDirectory() as cache:
                first, later = (
                    on_a_terminal(in_own_process(command_line, name, given), NUMBA_CACHE_DIR=cache)
                    for _ in range(2)
                )
            cells.append(f"{first[0]:.1f} s, {first[0] / later[0]:.1f}x, {first[1]:.1f} s")
        print_row(f"`{name}`", *cells)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (functions, commands, cold)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--only", default="", help="time just the names that hold this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    options = parser.parse_args()
    assert not (missing := in_own_process(left_out)), missing
    print(f"For {options.sizes} tasks: the time, its ratio to the baseline's, and peak MiB")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = [Inputs(size, Path(scratch), options.seed) for size in options.sizes]
        for part in options.part or parts:
            parts[part](inputs, lambda name: options.only in name)
