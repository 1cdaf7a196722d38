"""Estimates from features on real Galaxy workloads, beside their peers."""

import argparse
import resource
from functools import partial

import numpy as np
from campaigns import left_out
from sklearn.ensemble import RandomForestRegressor
from timing import best_times
from workloads import galaxy_workloads

import sched_theory as st

HISTORY, WORKERS = 300, 64


def split(log, rows):
    """The history, the table of the tasks to come, and their true times."""
    rest = np.setdiff1d(np.arange(len(log.elapsed)), rows)
    history, new = ({name: c[each] for name, c in log.extra.items()} for each in (rows, rest))
    return st.TaskLog(log.elapsed[rows], extra=history), new, log.elapsed[rest]


def raw_matrix(*tables):
    """Numbers as they are and categories by number, as a plain forest would get them."""
    columns = []
    for name in tables[0]:
        cells = np.concatenate([table[name] for table in tables])
        is_number = cells.dtype == float
        columns.append(
            np.nan_to_num(cells)
            if is_number
            else np.unique(cells.astype(str), return_inverse=True)[1]
        )
    return np.split(np.transpose(columns), [len(next(iter(tables[0].values())))])


def quantile_forest(history, new):
    """Meinshausen's: the 95% quantile of the history, weighted by shared leaves."""
    old, fresh = raw_matrix(history.extra, new)
    order = np.argsort(history.elapsed)
    forest = RandomForestRegressor(random_state=0).fit(old, history.elapsed)
    weights = np.zeros((len(fresh), len(old)))
    for known, asked in zip(forest.apply(old[order]).T, forest.apply(fresh).T, strict=True):
        shared = asked[:, None] == known
        weights += shared / shared.sum(axis=1, keepdims=True)
    return history.elapsed[order][(weights.cumsum(axis=1) < 0.95 * len(forest)).sum(axis=1)]


def pinball(times, limits):
    error = np.log(np.maximum(times, 0.5) / np.maximum(limits, 0.5))
    return np.maximum(0.95 * error, -0.05 * error).mean()


def reserved(times, ladder):
    tried = np.c_[np.ones(len(times), bool), ladder[:, :-1] < times[:, None]]
    assert (ladder[:, -1] >= times).all()
    return (ladder * tried).sum()


def one_split(history, new, times, rng):
    e, plain = st.estimate(history, tasks=new), st.estimate(history, tasks=len(times))
    shuffled = np.array([st.schedule(rng.permutation(times), WORKERS).makespan for _ in range(20)])
    ordered = st.schedule(times, WORKERS, predictions=e.expected).makespan
    job = {"workers_per_node": WORKERS, "max_nodes": 1, "startup": 0, "launcher": None}
    wall, sorted_wall, plain_wall = (
        st.advise(each, policy=policy, **job).walltime
        for each, policy in ((e, "unordered"), (e, "longest-first"), (plain, "unordered"))
    )
    one_limit = pinball(times, np.quantile(history.elapsed, 0.95))
    return {
        "a 95% limit holds": np.mean(times <= e.limit(0.95)),
        "its pinball loss, over one limit's": pinball(times, e.limit(0.95)) / one_limit,
        "a quantile forest's, likewise": pinball(times, quantile_forest(history, new)) / one_limit,
        "longest-first, over random order": ordered / shuffled.mean(),
        "ladder's hours, over no features'": reserved(times, e.ladder())
        / reserved(times, plain.ladder()),
        "expected work, over the real": e.expected.sum() / times.sum(),
        "the 95% wall time holds": np.mean(shuffled <= wall),
        "it, over no features'": wall / plain_wall,
        "longest-first's wall time holds": ordered <= sorted_wall,
        "that, over no features' unordered": sorted_wall / plain_wall,
    }


def accuracy(splits, seed):
    rng, table = np.random.default_rng(seed), []
    for log in galaxy_workloads():
        draws = (rng.choice(len(log.elapsed), HISTORY, replace=False) for _ in range(splits))
        rows = [one_split(*split(log, chosen), rng) for chosen in draws]
        history, new, times = split(log, np.arange(HISTORY))
        held = np.mean(times <= st.estimate(history, tasks=new).limit(0.95))
        table.append(
            {name: np.mean([r[name] for r in rows]) for name in rows[0]}
            | {"the limit holds, from the first 300": held}
        )
    print("median (mean) over workloads")
    for name in table[0]:
        values = np.array([row[name] for row in table])
        print(f"{name:38}{np.median(values):9.3f} ({values.mean():.2f})")


def speed(splits, seed):
    """A workload's rows, repeated with 10% of noise."""
    rng = np.random.default_rng(seed)

    def resampled(log, size):
        rows = rng.integers(len(log.elapsed), size=size)
        noisy = {
            name: c[rows] * rng.lognormal(0, 0.1, size) if name.endswith("bytes") else c[rows]
            for name, c in log.extra.items()
        }
        return st.TaskLog(log.elapsed[rows] * rng.lognormal(0, 0.1, size), extra=noisy)

    def ours(history, new):
        return st.estimate(history, tasks=new).limit(0.95)

    def peer(history, old, fresh):
        return RandomForestRegressor().fit(old, history.elapsed).predict(fresh)

    for log in galaxy_workloads()[3:11:3]:
        history, new = resampled(log, 10_000), resampled(log, 100_000).extra
        matrices = raw_matrix(history.extra, new)
        own, other = best_times(
            partial(ours, history, new), partial(peer, history, *matrices), repeats=1
        )
        print(f"{len(new)} columns: {own:.1f} s, {other / own:.1f}x as fast as a default forest")
    st.estimate(history, tasks=resampled(log, 10**6).extra).ladder()
    print(
        f"10^6 tasks: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB at most"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["accuracy", "speed"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    with left_out(0):  # the fold of Galaxy
        for part in options.parts:
            {"accuracy": accuracy, "speed": speed}[part](options.splits, options.seed)
