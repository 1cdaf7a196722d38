"""Slow and plain references that share no code with the product."""

import heapq

import numpy as np


def heap_schedule(durations, workers):
    free = [(0.0, worker) for worker in range(workers)]
    for duration in durations:
        start, worker = free[0]
        heapq.heapreplace(free, (start + duration, worker))
        yield start, start + duration, worker


def brute_force(draw, tasks, workers, policy, runs, seed=0):
    """Start and end times, one row a run. Every run takes its next task in step."""
    times = draw(np.random.default_rng(seed), (runs, tasks)).astype(float)
    if policy != "unordered":
        times = np.sort(times)[:, :: -1 if policy == "longest-first" else 1]
    free, rows, start = np.zeros((runs, workers)), np.arange(runs), np.empty((runs, tasks))
    for task in range(tasks):
        first = free.argmin(axis=1)
        start[:, task] = free[rows, first]
        free[rows, first] += times[:, task]
    return start, start + times


def launched_run(durations, workers, startup, gap):
    """One run with a start-up time and a launcher: (starts, ends)."""
    free, launched, times = [startup] * workers, startup - gap, []
    for duration in durations:
        launched = max(free[0], launched + gap)
        heapq.heapreplace(free, launched + duration)
        times.append((launched, launched + duration))
    return np.array(times).T


def time_and_idle(start, end, workers, rank):
    time = np.sort(end)[:, rank - 1]
    work = np.clip(np.minimum(end, time[:, None]) - start, 0, None).sum(axis=1)
    return time, workers * time - work
