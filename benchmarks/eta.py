"""The time left of jobs in progress, beside a progress bar's rule: elapsed x left / done.

Each job has up to 3,000 tasks. It is run by a plain heap, and its log is written at 30, 60 and 90%
done, on 32 and 400 workers, as sacct and as a joblog. The error is that of the log of the median
time left. A real campaign is judged by the fit that never saw its source. Give words to run only
the groups that have them, or "speed".
"""

import heapq
import sys
import tempfile
from itertools import groupby, product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from campaigns import Campaign, campaigns, left_out, pinball
from timing import best_times, command
from workloads import SHARED_LOGS, galaxy_workloads, gamma, lognormal, mix, pareto, uniform, weibull

import sched_theory as st

TASKS, ORIGIN = 3000, 1_780_000_000
LAWS = [
    gamma(600, 0.1),
    gamma(600, 0.33),
    gamma(600, 1),
    uniform(60, 600),
    weibull(1.5),
    lognormal(0.5),
    lognormal(1),
    lognormal(1.5),
    pareto(2.5),
    mix((0.95, gamma(100, 0.2)), (0.05, gamma(1000, 0.1))),
]


def run(times, workers):
    free, start = [0.0] * workers, []
    for time in times:
        start.append(heapq.heappop(free))
        heapq.heappush(free, start[-1] + time)
    return np.array(start), start + times


def sacct(start, end, now):
    first, last = (
        np.datetime_as_string((ORIGIN + times).astype("datetime64[s]")) for times in (start, end)
    )
    rows = [
        f"7_{i}|COMPLETED|{first[i]}|{last[i]}"
        if end[i] <= now
        else f"7_{i}|RUNNING|{first[i]}|Unknown"
        for i in np.flatnonzero(start <= now)
    ]
    if len(rows) < len(start):
        rows.append(f"7_[{len(rows)}-{len(start) - 1}]|PENDING|Unknown|Unknown")
    return "\n".join(["JobID|State|Start|End", *rows, ""])


def joblog(start, end, now):
    header = "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n"
    return header + "".join(
        f"{i + 1}\t:\t{ORIGIN + start[i]:.3f}\t{end[i] - start[i]:.3f}\t0\t0\t0\t0\tsim {i}\n"
        for i in np.argsort(end, kind="stable")
        if end[i] <= now
    )


def snapshots(times, path):
    """For each: the errors of the median, mean and bar, and the 95% time over the truth."""
    for workers, share, write in product((32, 400), (0.3, 0.6, 0.9), (sacct, joblog)):
        start, end = run(times, workers)
        now = np.sort(end)[int(share * len(times)) - 1]
        path.write_text(write(start, end, now))
        # A joblog shows its workers only once a task of the second wave has ended.
        is_shown = write is sacct or (end[workers:] <= now).any()
        left = st.eta(path, tasks=len(times), workers=None if is_shown else workers, runs=300)
        true, done = end.max() - now, np.sum(end <= now)
        guesses = left.makespan(confidence=0.5), left.makespan(), now * (len(times) - done) / done
        yield *np.abs(np.log(np.array(guesses) / true)), left.makespan(confidence=0.95) / true


def results_of(campaign):
    with tempfile.TemporaryDirectory() as folder, left_out(campaign.fold):
        return list(snapshots(campaign.times, Path(folder) / "log"))


def groups(rng):
    def galaxy():
        return [Campaign("galaxy", log.durations) for log in galaxy_workloads()]

    def drawn(repeats):
        return [Campaign(name, draw(rng, TASKS)) for name, draw in LAWS * repeats]

    def real():
        """Up to four of each source. As sacct logs whole seconds, the quickest are slowed."""
        long_enough = sorted((c for c in campaigns() if len(c.times) > 600), key=lambda c: c.source)
        sources = (list(some) for _, some in groupby(long_enough, lambda c: c.source))
        chosen = [c for some in sources for c in some[:: -(-len(some) // 4)]]
        return changed(chosen, lambda t: (t[:TASKS] * max(10 / np.median(t[t > 0]), 1)).clip(1))

    def changed(jobs, change):
        return [job._replace(times=change(job.times)) for job in jobs]

    return {
        "laws": lambda: drawn(4),
        "laws, longest first": lambda: changed(drawn(1), lambda t: np.sort(t)[::-1]),
        "laws, shortest first": lambda: changed(drawn(1), np.sort),
        "Galaxy, shuffled": lambda: changed(galaxy() * 2, rng.permutation),
        "Galaxy, real order": galaxy,
        "campaigns, shuffled": lambda: changed(real(), rng.permutation),
        "campaigns, real order": real,
        "campaigns, shortest first": lambda: changed(real(), np.sort),
        "joblog, real order": lambda: [Campaign("joblog", real_joblog())],
    }


def real_joblog():
    log = st.read_log(SHARED_LOGS / "parallel-lepton-zoo.tsv")
    return log.elapsed[np.argsort(log.start)]


def speed(path):
    times = np.random.default_rng(0).gamma(9, 250, 200_000)
    program = sys.executable, "-m", "sched_theory"
    for workers, write in product((400, 26_112), (sacct, joblog)):
        start, end = run(times, workers)
        path.write_text(write(start, end, np.sort(end)[100_000]))
        job = path, "--tasks", "200000", "--workers", str(workers)
        ours, predict, sure, longer = best_times(
            command(*program, "eta", *job),
            command(*program, "predict", *job),
            command(*program, "predict", *job, "--confidence", "0.95"),
            command(*program, "eta", path, "--tasks", "1e6"),
            repeats=2,
        )
        print(
            f"100,000 done on {workers:,} workers, {write.__name__}: {ours:.2f} s, "
            f"{ours / predict:.2f}x predict, {ours / sure:.2f}x with its --confidence; "
            f"of 10^6 tasks, {longer:.2f} s"
        )


def main():
    with tempfile.TemporaryDirectory() as folder, get_context("spawn").Pool(2) as pool:
        for name in groups(None):
            if any(word in name for word in sys.argv[1:] or [""]):
                jobs = groups(np.random.default_rng(1))[name]()
                results = np.concatenate(pool.map(results_of, jobs, 1))
                median, mean, bar = np.median(results[:, :3], axis=0)
                print(
                    f"{name:26} {len(results)} snapshots: error {median:.3f} (of the mean "
                    f"{mean:.3f}), bar {bar:.3f}, ratio {median / bar:.2f}; "
                    f"95% held in {np.mean(results[:, 3] >= 1):.1%}, "
                    f"at {np.median(results[:, 3]):.1f}x the truth, "
                    f"loss {pinball(np.log(results[:, 3])).mean():.3f}",
                    flush=True,
                )
        if sys.argv[1:] in ([], ["speed"]):
            speed(Path(folder) / "log")


if __name__ == "__main__":
    main()
