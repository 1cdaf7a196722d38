"""Synthetic evidence as people bring it, each with a brute-force run of the real job.

A situation takes a generator and a folder. It returns the evidence, the keywords for `advise`, and
a function that makes one real run and gives its makespan.
"""

import heapq

import numpy as np
from oracles import launched_run
from scipy import stats
from scipy.special import ndtr

import sched_theory as st

TASKS, WORKERS, PILOT, STARTUP = 4000, 200, 300, 120
SITUATIONS = {}


def situation(make):
    SITUATIONS[make.__name__] = make
    return make


def run_of(draw, rng, gap=1 / 150):
    return lambda: launched_run(draw(rng, TASKS).tolist(), WORKERS, STARTUP, gap)[1].max()


def usual(rng, size):
    return rng.lognormal(np.log(600), 0.5, size)


def joblog(folder, times, workers, finished, gap=0.004):
    """GNU parallel's log, as it stands once this many tasks have ended."""
    start, end = launched_run(times.tolist(), workers, 1.7e9, gap)
    rows = [
        f"{n + 1}\t:\t{start[n]:.3f}\t{times[n]:.3f}\t0\t0\t0\t0\twork {n}\n"
        for n in np.argsort(end)[:finished]
    ]
    header = "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n"
    (path := folder / "joblog.tsv").write_text(header + "".join(rows))
    return path


@situation
def joblog_with_190_of_200_ended(rng, folder):
    return joblog(folder, usual(rng, 200), 100, 190), {}, run_of(usual, rng)


@situation
def joblog_with_1000_of_2000_ended(rng, folder):
    return joblog(folder, usual(rng, 2000), 400, 1000), {}, run_of(usual, rng)


@situation
def joblog_that_starts_5_a_second(rng, folder):
    def short(rng, size):
        return rng.gamma(9, 10 / 9, size)

    return joblog(folder, short(rng, PILOT), 16, PILOT, 0.2), {}, run_of(short, rng, 0.2)


@situation
def one_attempt_in_100_hangs(rng, folder):
    def retried(rng, size):
        return rng.normal(600, 20, size) + 6000 * (rng.geometric(0.99, size) - 1)

    hangs = rng.random(500) < 0.01
    times = np.where(hangs, 6000, rng.normal(600, 20, 500))
    return st.TaskLog(times, (2 * hangs).astype(np.int8)), {}, run_of(retried, rng)


@situation
def the_longest_run_out_of_memory(rng, folder):
    """They fail near their end, and complete on a retry with more."""
    limit = 600 * np.exp(0.5 * 1.645)

    def retried(rng, size):
        times = usual(rng, size)
        return times * np.where(times > limit, 2, 1)

    times = usual(rng, PILOT)
    return st.TaskLog(times, (2 * (times > limit)).astype(np.int8)), {}, run_of(retried, rng)


@situation
def a_fifth_of_attempts_fail(rng, folder):
    def retried(rng, size):
        return rng.normal(600, 20, size) * np.minimum(rng.geometric(0.8, size), 4)

    failed = (2 * (rng.random(PILOT) < 0.2)).astype(np.int8)
    return st.TaskLog(rng.normal(600, 20, PILOT), failed), {}, run_of(retried, rng)


@situation
def a_log_of_stages(rng, folder):
    first, second = usual(rng, (2, PILOT))
    rows = (f"{n},a,{first[n]}\n{n},b,{second[n]}\n" for n in range(PILOT))
    (path := folder / "stages.csv").write_text("pipeline,stage,runtime\n" + "".join(rows))
    return path, {}, run_of(lambda rng, size: usual(rng, (2, size)).sum(axis=0), rng)


@situation
def a_trace_with_staging(rng, folder):
    def held(rng, size):
        return 50 + rng.gamma(9, 10 / 9, size)

    times = held(rng, PILOT)
    real = 1000 * (times - 50)
    start, end = (1000 * each for each in launched_run(times.tolist(), 20, 1.7e9, 0.001))
    rows = (
        f"{n + 1}\tab/{n:06}\tCOMPLETED\t{start[n]:.0f}\t{end[n]:.0f}\t{real[n]:.0f}\n"
        for n in range(PILOT)
    )
    header = "task_id\thash\tstatus\tstart\tcomplete\trealtime\n"
    (path := folder / "trace.txt").write_text(header + "".join(rows))
    return path, {}, run_of(held, rng)


@situation
def two_pilots(rng, folder):
    return [st.runtimes(half) for half in usual(rng, (2, PILOT // 2))], {}, run_of(usual, rng)


@situation
def a_histogram(rng, folder):
    return np.histogram(usual(rng, PILOT), 20), {}, run_of(usual, rng)


@situation
def weights_of_one(rng, folder):
    return st.runtimes(usual(rng, PILOT), weights=np.ones(PILOT)), {}, run_of(usual, rng)


def cached_stages(rng, size):
    one, two = rng.multivariate_normal([0, 0], [[1, 0.98], [0.98, 1]], size).T
    first = np.where(rng.random(size) < 0.01, 1.0, 60 + 120 * ndtr(one))
    return first, 1500 * np.exp(0.4 * two)


@situation
def two_stages_with_some_cached(rng, folder):
    def run():
        first, second = cached_stages(rng, TASKS)
        _, end = launched_run(first.tolist(), 1000, STARTUP, 1 / 150)
        free = np.sort(end)[-1000:].tolist()
        for task in np.argsort(-first):  # first stages are short, so each is soon ready
            heapq.heapreplace(free, max(free[0], end[task]) + second[task])
        return max(free)

    keywords = {"policy": "two-stage", "workers_per_node": 1000}
    return st.pipeline(*cached_stages(rng, PILOT)), keywords, run


@situation
def predictions_with_some_cached(rng, folder):
    def in_order(rng, size):
        predicted, times = cached_stages(rng, size)
        return times[np.argsort(-predicted)]

    predicted, times = cached_stages(rng, PILOT)
    return times, {"policy": "longest-first", "predictions": predicted}, run_of(in_order, rng)


def drawn_from(law, rng):
    return (
        law.rvs(PILOT, random_state=rng),
        {},
        run_of(lambda r, n: law.rvs(n, random_state=r), rng),
    )


@situation
def log_logistic(rng, folder):
    return drawn_from(stats.fisk(5, scale=600), rng)


@situation
def burr(rng, folder):
    return drawn_from(stats.burr12(8, 0.5, scale=600), rng)


@situation
def cut_down_to_minutes(rng, folder):
    mean, sd = rng.uniform(300, 900), rng.choice([3, 10, 30])

    def narrow(rng, size):
        return rng.normal(mean, sd, size)

    return narrow(rng, PILOT) // 60 * 60, {}, run_of(narrow, rng)


def array_of(draw, rng, seen):
    """For `advise_array`, whose limit must hold the longest of 3,000 tasks."""
    return seen(draw(rng, 100)), {"array": True}, lambda: STARTUP + draw(rng, 3000).max()


@situation
def array_in_whole_hours(rng, folder):
    return array_of(lambda r, n: r.gamma(9, 480, n), rng, lambda t: t // 3600 * 3600)


@situation
def array_with_instant_exits(rng, folder):
    def draw(rng, size):
        return np.where(rng.random(size) < 0.9, rng.uniform(0.1, 1, size), rng.gamma(9, 480, size))

    return array_of(draw, rng, np.asarray)


def held_and_margin(name, pilots, runs, folder, seed=0):
    """The share of real runs within the advice, and its median ratio to their 95% time."""
    rng, held, margins = np.random.default_rng(seed), [], []
    for _ in range(pilots):
        evidence, keywords, run = SITUATIONS[name](rng, folder)
        if keywords.pop("array", False):
            advice = st.advise_array(evidence, tasks=3000)
        else:
            terms = {"tasks": TASKS, "workers_per_node": WORKERS, "max_nodes": 1} | keywords
            advice = st.advise(evidence, **terms)
        real = np.array([run() for _ in range(runs)])
        held.append(np.mean(real <= advice.walltime))
        margins.append(advice.walltime / np.quantile(real, 0.95))
    return float(np.mean(held)), float(np.median(margins))
