"""Tasks in flight, which a log that is written at each task's end does not list.

They are the longest, so a pilot without them is too short. Two things give them away: numbers that
are missing from a count of the tasks, and slots that were freed and never seen to be refilled
while other tasks kept starting. A log from which rows were removed has both too, so each needs
further evidence. Where that is lacking, nothing is added.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from .._core.checks import Floats, Ints
from .._core.display import counted
from ..logs.records import Records
from .occupancy import Occupancy, most_at_once, number_runs, resolution, trimmed_ends

_MOST_MISSING = 10**7
_CLEAR_EVIDENCE = 3.0
"""A log-likelihood ratio: twenty to one."""
_JITTER = 3.0
"""How many times its usual interval a busy launcher may take."""
_LAST_ENDS = 20
_LEAST_POOL, _LEAST_REFILLS = 8, 10


@dataclass(frozen=True)
class _Flight:
    """When each task in flight started, and the row of a task like it."""

    start: Floats
    like: Ints
    slots: int | None
    number: Ints | None = None


def add_in_flight(records: Records) -> None:
    """Add a running row for each such task of one file, and say so."""
    first, last, elapsed = map(pl.col, ("start", "end", "elapsed"))
    spans = records.rows.select(first.fill_null(last - elapsed), last.fill_null(first + elapsed))
    start, end = (column.to_numpy() for column in spans)
    if not (end >= start).any():
        return
    now = np.nanmax(end)
    end = np.where(np.isnan(end), now, end)  # tasks that the file shows as running
    find = _by_slots if records.numbers is None else _by_numbers
    if (flight := find(records, start, end)) is None or not (young := flight.start < now).any():
        return
    shared = [name for name in ("line", "stage", "cores", "memory", "gpus") if name in records]
    added = records.rows.select(pl.col(shared).gather(flight.like[young])).with_columns(
        line=pl.lit(0, records.rows["line"].dtype),
        start=flight.start[young],
        end=now,
        inferred=True,
        number=pl.lit(None if flight.number is None else pl.Series(flight.number[young])),
        elapsed=now - flight.start[young],
    )
    records.rows = pl.concat([records.rows, added], how="diagonal_relaxed")
    records.mark_running(pl.col("line") == 0)
    records.slots = flight.slots
    signs = ["gaps in the tasks' numbers"] * (records.numbers is not None)
    signs += [f"the refilling of {counted(flight.slots, 'slot')}"] if flight.slots else []
    records.notes.append(
        f"The log stops in mid-run: {counted(len(added), 'task')} in flight, not listed but "
        f"inferred from {' and '.join(signs)}, {'is' if len(added) == 1 else 'are'} censored."
    )


def _by_numbers(records: Records, start: Floats, end: Floats) -> _Flight | None:
    """For tasks that are numbered from 1 as they are launched."""
    listed = np.sort(np.asarray(records.numbers))
    different = np.count_nonzero(np.diff(listed[listed > 0], prepend=0))
    if not 0 < listed.max(initial=0) - different < _MOST_MISSING:
        return None
    number = records.rows["number"].fill_null(0).to_numpy()
    rows = _last_session(np.flatnonzero((end >= start) & (number > 0)), number, start, end)
    if not len(rows):
        return None
    # A resumed run passes over the numbers that are done.
    distinct, first = np.unique(number[rows], return_index=True)
    rows = rows[first]
    missing = np.flatnonzero(~np.isin(np.arange(1, distinct[-1]), listed)) + 1
    if not len(missing):
        return None
    turn = np.arange(len(distinct)) + np.searchsorted(missing, distinct)
    gaps = np.searchsorted(distinct, missing)
    start, end = start[rows], end[rows]
    if flight := _in_turn(turn, gaps + np.arange(len(gaps)), start, end):
        numbers = np.r_[missing, distinct[-1] + 1 + np.arange(len(flight.start) - len(missing))]
        return _Flight(flight.start, rows[flight.like], flight.slots, numbers)
    if flight := _out_of_turn(gaps, start, end):
        return _Flight(flight.start, rows[flight.like], flight.slots)
    records.notes.append(
        f"{len(missing):,} of the tasks' numbers are missing. Nothing shows that those tasks were "
        "still running, so they are left out."
    )
    return None


def _last_session(rows: Ints, number: Ints, start: Floats, end: Floats) -> Ints:
    """The rows since the last restart: nothing runs, and time passes or the numbers fall back."""
    rows = rows[np.argsort(start[rows], kind="stable")]
    if len(rows) < 2:
        return rows
    pause = start[rows][1:] - np.maximum.accumulate(end[rows])[:-1]
    falls_back = number[rows][1:] <= number[rows][:-1]
    is_long = pause > max(1.0, _JITTER * float(np.median(np.diff(start[rows]))))
    restarts = np.flatnonzero(is_long | ((pause > 0) & falls_back))
    return rows[restarts.max(initial=-1) + 1 :]


def _in_turn(turn: Ints, gaps: Ints, start: Floats, end: Floats) -> _Flight | None:
    """`turn` and `gaps` are the places in the queue, from 0, of listed and of missing tasks.

    On N slots, the task at place k starts with completion k - N, or when the launcher gets to it.
    If rows were removed, their slots come back, and so the pool seems to grow late in the run.
    """
    now, durations, ends = end.max(), end - start, np.sort(end)
    noise = 1.5 * resolution(durations)
    launch = np.minimum.accumulate(start[::-1])[::-1]  # a retry starts out of turn
    level = turn + 1 - np.searchsorted(ends, launch + noise, "right")
    slots, full = max(int(level.max()), 1), int(level.argmax())
    wave = max(int(most_at_once(start, end)), 2)
    intervals = np.diff(launch[:wave]) / np.diff(turn[:wave]) if len(turn) > 1 else np.zeros(1)
    least, pace = np.quantile(intervals, [0.25, 0.5], method="lower")
    # The first tasks are no likelier to be running than those just after them.
    if turn[0] * np.log1p(-wave / (turn[:wave][-1] - turn[0] + 3)) < -3 * _CLEAR_EVIDENCE:
        return None

    def is_prompt(i: int) -> bool:
        """Whether the launcher had no pause up to this task."""
        allowed = _JITTER * least * (turn[i] - turn[0]) + noise + 0.05 * np.median(durations)
        return bool(launch[i] - launch[0] <= allowed)

    # The last tasks of the first wave may be missing, so that only a refill shows their slots.
    is_hidden = full > 0 and level[full] - level[full - 1] < turn[full] - turn[full - 1]
    # Tasks that end together blur the level, but not whether the slots filled before any ended.
    filled = max(int(np.searchsorted(turn, slots)) - 1, 0)
    full = filled if launch[filled] < ends[0] else full - is_hidden
    if not is_prompt(full) or np.mean(start <= launch + noise) < 0.8:
        return None
    after = np.searchsorted(turn, gaps)
    before = np.maximum(after - 1, 0)
    earliest = launch[before] + pace * (gaps - turn[before])
    freed = np.where(gaps >= slots, ends[np.clip(gaps - slots, 0, len(ends) - 1)], -np.inf)
    began = np.minimum(np.maximum(earliest, freed), launch[after])
    has_waited, is_one_wave = not is_prompt(len(turn) - 1), launch[-1] <= ends[0]
    if not has_waited:  # so the slots vouch for nothing, and the ages must
        evidence = _evidence_of_youth(durations, now - start, now - began)
        evidence += _evidence_of_work(np.log(ends - launch[0] + noise), len(gaps), _LAST_ENDS)
        is_young = np.median(now - began) <= 1.5 * durations.max()
        is_possible = is_young and len(turn) > min(len(gaps), _LEAST_REFILLS)
        # In one wave all tasks are of an age, so there is little evidence to be had either way.
        enough = 1 - _CLEAR_EVIDENCE if is_one_wave else 0
        if evidence < (enough if is_possible else _CLEAR_EVIDENCE):
            return None
    queue = ends[turn[-1] + 1 - slots :] if not is_one_wave else ends[:0]
    later = _refills(queue, launch[-1], pace, now, durations, len(gaps))
    like = np.r_[before, np.full(len(later), len(turn) - 1)]
    return _Flight(np.r_[began, later], like, slots if has_waited or is_one_wave else None)


def _out_of_turn(after: Ints, start: Floats, end: Floats) -> _Flight | None:
    """Where tasks overtake each other, or workers come and go. `after` is the row after each gap.

    A gap may be a task that waits, so the slots give the ages. Failing that, each is as old as its
    younger neighbour, if gaps are clearly commoner among young tasks, and few enough to run.
    """
    now, durations = end.max(), end - start
    oldest = 1.5 * durations[np.argsort(end)[-5 * _LAST_ENDS :]].max()
    recent = np.flatnonzero(end >= now - oldest)
    flight = _lost_slots(start[recent], end[recent], is_fixed=False)
    if flight and len(flight.start) <= _JITTER * len(after):
        return _Flight(flight.start, recent[flight.like], None)
    began = np.maximum(start[np.maximum(after - 1, 0)], start[after])
    evidence = _evidence_of_youth(durations, now - start, now - began)
    if evidence < _JITTER * _CLEAR_EVIDENCE or len(after) > _JITTER * most_at_once(start, end):
        return None
    return _Flight(began[now - began <= oldest], after[now - began <= oldest], None)


def _evidence_of_youth(durations: Floats, ages: Floats, missing_ages: Floats) -> float:
    """The log-likelihood ratio of 'a task is missing while it runs' to 'at random'."""
    times, censored = np.sort(durations), np.sort(missing_ages)
    total = len(times) + len(censored)
    at_risk = total - np.arange(len(times)) - np.searchsorted(censored, times)
    kaplan_meier = np.r_[1, np.cumprod(1 - 1 / at_risk)].clip(1 / total, 1 - 1 / total)
    listed, missing = (kaplan_meier[np.searchsorted(times, a, "right")] for a in (ages, censored))
    share = len(censored) / total
    return float(np.log(missing / share).sum() + np.log((1 - listed) / (1 - share)).sum())


def _evidence_of_work(ends: Floats, unseen: int, last: int) -> float:
    """The log-likelihood ratio of 'so many more are running' to 'the run is over'.

    Tasks end at a rate in proportion to those that run, so a run's `last` ends thin out.
    """
    waits = np.diff(ends[-last - 1 :])[::-1] + 1e-12
    alone = np.arange(1, len(waits) + 1)
    likelihoods = [np.log(n / (n @ waits)).sum() for n in (alone + unseen, alone)]
    return float(likelihoods[0] - likelihoods[1])


def _by_slots(records: Records, start: Floats, end: Floats) -> _Flight | None:
    """For tasks of one kind and size: stages that wait for each other leave slots empty too."""
    known = end >= start
    recent = known & (end >= end.max() - _JITTER * np.max(end - start, where=known, initial=0))
    if _lost_slots(start[recent], end[recent]) is None:  # this spares most logs the sorting
        return None
    if any(records.rows[c].n_unique() > 1 for c in ("stage", "cores") if c in records):
        return None
    rows = np.flatnonzero(known)
    run = number_runs(start[rows], end[rows])
    rows = rows[run == run.max()]
    if (flight := _lost_slots(start[rows], end[rows])) is None:
        return None
    return _Flight(flight.start, rows[flight.like], flight.slots)


def _lost_slots(start: Floats, end: Floats, is_fixed: bool = True) -> _Flight | None:
    """A task in each slot that was never seen again, if the log was cut off at work."""
    now, last_start, durations = end.max(), start.max(), end - start
    pool = Occupancy(start, trimmed_ends(start, end))
    in_use = pool.slots_in_use()
    slots, full = int(in_use[0]), int(pool.level.argmax())
    refill = pool.is_start & (np.arange(len(in_use)) > full)
    if slots < _LEAST_POOL or refill.sum() < _LEAST_REFILLS:
        return None
    # Where tasks come and go freely, their number varies by its square root.
    idle = in_use - pool.level
    if is_fixed and (idle[refill].std() > 0.3 * slots**0.5 or idle[refill].mean() > 0.1 * slots):
        return None
    last_in_slot = pool.last_in_each_slot()
    last_in_slot = last_in_slot[np.argsort(end[last_in_slot])]
    freed = end[last_in_slot]
    delay = np.diff(pool.times[full:]) @ idle[full:-1] / refill.sum()
    lost = freed[freed < last_start - _JITTER * delay]
    # In a run that is over, the completions thin out, and idle slots have been so for long.
    if len(lost) < 2 or _evidence_of_work(np.sort(end), len(lost), slots) < _CLEAR_EVIDENCE:
        return None
    if np.mean(np.log(_survival(durations, now - lost, 1))) < -_CLEAR_EVIDENCE:
        return None
    later = _refills(freed[len(lost) :], -np.inf, 0, now, durations, len(lost))
    return _Flight(np.r_[lost, later], last_in_slot[: len(lost) + len(later)], slots)


def _refills(
    freed: Floats, last_start: float, pace: float, now: float, durations: Floats, running: int
) -> Floats:
    """The starts after the last that the log shows, in slots that were `freed` at these times.

    The queue may have run out. The more tasks it still had, the less likely that none of them
    has ended. Beforehand, any number up to that of the tasks so far is as likely as another.
    """
    steps = pace * np.arange(1, len(freed) + 1)
    starts = steps + np.maximum.accumulate(np.maximum(freed - steps, last_start))
    starts = starts[starts < now]
    chance = np.r_[1, np.cumprod(_survival(durations, now - starts, running))]
    chance[-1] *= len(durations)
    return starts[: np.searchsorted(np.cumsum(chance), chance.sum() / 2)]


def _survival(durations: Floats, ages: Floats, running: int) -> Floats:
    """The share of tasks that outlast each age, if those that are running do."""
    longer = len(durations) - np.searchsorted(np.sort(durations), ages, "right")
    return (longer + running) / (len(durations) + running)
