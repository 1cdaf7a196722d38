"""Tasks that a log copied in mid-run does not list, against a plain simulation of the run."""

import heapq
import json
import shutil
import subprocess

import numpy as np
import pytest

import sched_theory as st

ORIGIN = 1_700_000_000
JOBLOG = "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n"
LAYOUTS = {
    "parallel": (JOBLOG, "{k}\t:\t{start:.3f}\t{took:.3f}\t0\t0\t0\t0\tsim {k}\n"),
    "nextflow": (
        "task_id\thash\tname\tstatus\tstart\tcomplete\trealtime\n",
        "{k}\taa/{k}\tsim ({k})\tCOMPLETED\t{start_ms}\t{end_ms}\t{took_ms}\n",
    ),
    "table": ("start,end\n", "{start:.3f},{end:.3f}\n"),
}


def run(seed, tasks, slots, pace=0.003, sigma=0.8):
    """The starts and ends of lognormal tasks, with a launcher that needs `pace` for each."""
    took = np.random.default_rng(seed).lognormal(np.log(60), sigma, tasks).round(3)
    free, start = [0.0] * slots, [-pace]
    for each in took:
        start.append(max(heapq.heappop(free), start[-1] + pace))
        heapq.heappush(free, start[-1] + each)
    return np.array(start[1:]), start[1:] + took


def text(layout, start, end, listed):
    header, row = LAYOUTS[layout]
    rows = []
    for i in sorted(listed, key=lambda i: end[i]):
        times = {"start": ORIGIN + start[i], "end": ORIGIN + end[i], "took": end[i] - start[i]}
        rows.append(
            row.format(k=i + 1, **times, **{f"{n}_ms": round(t * 1e3) for n, t in times.items()})
        )
    return header + "".join(rows)


def copied(layout, start, end, ended):
    """The log after so many ends, and the ages of the tasks that are then running."""
    now = np.sort(end)[ended - 1]
    ages = np.sort(now - start[(start < now) & (end > now)])[::-1]
    return text(layout, start, end, np.flatnonzero(end <= now)), ages


def ages_in(log):
    return np.empty(0) if log.running is None else np.sort(log.elapsed[log.running])[::-1]


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **options):
        (tmp_path / "log").write_text(content)
        return st.read_log(tmp_path / "log", **options)

    return write_and_read


@pytest.mark.parametrize("layout", ["parallel", "nextflow"])
@pytest.mark.parametrize(("slots", "pace"), [(32, 0.003), (400, 0.003), (32, 0.2)])
def test_half_way_every_slot_has_a_task_of_the_right_age(read, layout, slots, pace):
    for seed in range(3):
        content, ages = copied(layout, *run(seed, 2000, slots, pace), 1000)
        log = read(content)
        assert ages_in(log) == pytest.approx(ages, abs=0.01 + pace)
        assert (log.slots, len(log.durations), len(log.censored)) == (slots, 1000, len(ages))
        assert f"{len(ages)} tasks in flight" in repr(log)


def test_a_launcher_that_never_fills_the_slots(read):
    content, ages = copied("parallel", *run(0, 2000, 2000, 0.5), 1000)
    found = ages_in(read(content))
    assert len(found) == pytest.approx(len(ages), rel=0.03)
    assert found[:100] == pytest.approx(ages[:100], abs=0.5)


@pytest.mark.parametrize("slots", [16, 200])
def test_near_the_end_the_oldest_are_exact(read, slots):
    for seed in range(5):
        start, end = run(seed, 200, slots)
        content, ages = copied("parallel", start, end, 190)
        listed = np.flatnonzero(end <= np.sort(end)[189])
        gaps = listed.max() + 1 - len(listed)
        found = ages_in(read(content))
        assert found[:gaps] == pytest.approx(ages[:gaps], abs=0.01)
        assert gaps <= len(found) < 16  # the log cannot show just where the queue ran out


@pytest.mark.parametrize("slots", [32, 100])
def test_freed_slots_show_them_in_a_log_with_no_numbers(read, slots):
    content, ages = copied("table", *run(1, 2000, slots), 1000)
    log = read(content)
    assert (log.slots, ages_in(log)) == (slots, pytest.approx(ages, abs=0.01))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_nothing_is_invented_for_a_run_that_is_over(read, layout):
    for seed, (slots, sigma) in enumerate([(4, 1), (16, 0.02), (16, 0.8), (64, 1.5), (500, 0.8)]):
        start, end = run(seed, 500, slots, sigma=sigma)
        every = np.arange(500)
        some = np.random.default_rng(seed).random(500)
        filtered = [every[some > 0.01], every[some > 0.3], every[::2], every[250:]]
        for listed in [every, *filtered[: 4 * (slots < 500)]]:
            assert read(text(layout, start, end, listed)).running is None


def test_nor_for_workers_with_lists_of_their_own_or_a_shared_cluster(read):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        took = rng.lognormal(4, 0.8, (16, 30))
        end = took.cumsum(axis=1).ravel()
        assert read(text("table", end - took.ravel(), end, range(480))).running is None
        start = rng.uniform(0, 2000, 480)
        end = start + took.ravel()
        assert read(text("table", start, end, np.flatnonzero(end < 1500))).running is None


def test_a_resumed_joblog(read):
    start, end = run(0, 600, 16)
    first, _ = copied("parallel", start, end, 200)
    left = np.flatnonzero(end > np.sort(end)[199])
    start[left], end[left] = (times + np.sort(end)[199] + 0.5 for times in run(1, 400, 8))
    assert read(first + text("parallel", start, end, left)[len(JOBLOG) :]).running is None
    now = np.sort(end[left])[150]
    log = read(first + text("parallel", start, end, left[end[left] <= now])[len(JOBLOG) :])
    ages = np.sort(now - start[(start < now) & (end > now)])[::-1]
    assert (log.slots, ages_in(log)) == (8, pytest.approx(ages, abs=0.01))


def test_an_early_copy_beside_the_whole_log_adds_nothing(tmp_path):
    start, end = run(0, 300, 16)
    for ended in 100, 300:
        (tmp_path / str(ended)).write_text(copied("parallel", start, end, ended)[0])
    log = st.read_log(tmp_path)
    assert (len(log.durations), len(log.censored)) == (300, 0)


def test_the_runners_log_after_a_kill_and_after_resuming(read):
    def record(task, status, **fields):
        return json.dumps({"task": f"{task}/sim", "status": status, **fields}) + "\n"

    def ended(task, status, start, elapsed):
        return record(task, status, stage="sim", start=ORIGIN + start, elapsed=elapsed)

    log = '{"format": "sched-theory task log", "version": 1}\n'
    log += record(1, "started", writes=[], start=ORIGIN) + record(2, "started", writes=[])
    log += ended(2, "completed", 0, 5) + record(3, "started", writes=["x"])
    log += ended(4, "stopped", 1, 6) + ended(5, "completed", 2, 7)
    killed = read(log, name="sim")
    assert (ages_in(killed).tolist(), sorted(killed.censored)) == ([9, 4], [4, 6, 9])
    log += "".join(ended(task, "completed", 20, 30) for task in (1, 3, 4))
    resumed = read(log)
    assert (len(resumed.durations), len(resumed.censored), len(resumed.failed)) == (5, 0, 0)


@pytest.mark.skipif(not shutil.which("parallel"), reason="needs GNU parallel")
def test_against_gnu_parallel(tmp_path, read):
    sleeps = np.random.default_rng(0).uniform(0.1, 0.4, 30).round(2)
    sleeps[[2, 13]] = 2.5
    joblog = tmp_path / "joblog"
    command = ["parallel", "-j6", "--joblog", joblog, "sleep", ":::", *map(str, sleeps)]
    subprocess.run(command, check=True, env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"})
    whole = st.read_log(joblog)
    assert whole.running is None
    log = read("".join(joblog.read_text().splitlines(keepends=True)[:19]))
    now = whole.end[:18].max()
    ages = np.sort(now - whole.start[18:])[::-1]
    assert (log.slots, ages_in(log)[:4]) == (6, pytest.approx(ages[:4], abs=0.15))
