"""Reading synthetic logs, beside pandas.read_csv. With --large, also ten million rows."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from timing import best_times

import sched_theory as st

ROWS = 10**6
FIRST_READ = """
import sched_theory as st, sched_theory.logs.formats, sys, time
def peak(): return int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])
before, began = peak(), time.perf_counter()
st.read_log(sys.argv[1])
print(time.perf_counter() - began, 1024 * (peak() - before))
"""


def first_read(path):
    """Seconds and bytes in a new process, as for a command: a warm heap favours small files."""
    command = [sys.executable, "-c", FIRST_READ, path]
    return min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(2))


def tasks(rows):
    rng = np.random.default_rng(0)
    seconds = rng.gamma(9, 250, rows).round(3)
    start = 1_700_000_000 + np.sort(rng.integers(0, 30 * 86400, rows))
    states = pl.Series(["COMPLETED"] * 18 + ["FAILED", "TIMEOUT"]).gather(rng.integers(0, 20, rows))
    whole = pl.col("seconds").cast(pl.Int64)

    def written(epoch, spelling):
        return pl.from_epoch(epoch).dt.strftime(spelling)

    return pl.DataFrame({"seconds": seconds, "epoch": start, "State": states}).with_columns(
        JobID=pl.format("4711_{}", pl.int_range(rows)),
        JobName=pl.lit("simulate"),
        Elapsed=written(whole, "%H:%M:%S"),
        Start=written(pl.col("epoch"), "%Y-%m-%dT%H:%M:%S"),
        End=written(pl.col("epoch") + whole, "%Y-%m-%dT%H:%M:%S"),
    )


def write_fixed_width(table, path):
    line = pl.format(
        "{} {} {} ",
        pl.col("JobID").str.pad_end(14),
        pl.col("State").str.pad_start(10),
        pl.col("Elapsed").str.pad_start(10),
    )
    header = f"{'JobID':14} {'State':>10} {'Elapsed':>10} \n{'-' * 14} {'-' * 10} {'-' * 10} "
    table.select(line.alias(header)).write_csv(path, quote_style="never")


def columns(*names, separator=",", **renamed):
    return lambda table, path: table.select(*names, **renamed).write_csv(path, separator=separator)


FILES = {
    "CSV, run time only": (columns(runtime="seconds"), {}),
    "CSV, 3 numbers": (columns(id=pl.int_range(pl.len()), size="epoch", runtime="seconds"), {}),
    "CSV, numeric start": (columns(start="epoch", runtime="seconds"), {}),
    "CSV, start and end": (columns("Start", "End", task="JobID", status="State"), {}),
    "sacct, 3 fields": (columns("JobID", "State", "Elapsed", separator="|"), {"sep": "|"}),
    "sacct, 6 fields": (
        columns("JobID", "JobName", "State", "Elapsed", "Start", "End", separator="|"),
        {"sep": "|"},
    ),
    "sacct, fixed width": (write_fixed_width, {"sep": r"\s+", "skiprows": [1]}),
}


def main():
    small = tasks(ROWS)
    large = tasks(10 * ROWS) if "--large" in sys.argv else None
    with tempfile.TemporaryDirectory() as folder:
        path, big = Path(folder) / "small", Path(folder) / "large"
        for name, (write, options) in FILES.items():
            write(small, path)
            ours, peer = best_times(
                lambda: st.read_log(path),
                lambda options=options: pd.read_csv(path, **options),
                repeats=2,
            )
            once, memory = first_read(path)
            line = f"{name:20} {ours:.2f} s, {ours / peer:.2f}x pandas, "
            line += f"memory {memory / path.stat().st_size:.1f}x the file"
            if large is not None:
                write(large, big)
                line += f"; ten times the rows take {first_read(big)[0] / once:.1f}x"
            print(line, flush=True)


if __name__ == "__main__":
    main()
