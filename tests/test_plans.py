"""Scripts do what their advice assumed. Bash runs them, under a stand-in for the scheduler."""

import errno
import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some
from scipy import stats
from test_runner import records, wait_until

import sched_theory as st
from sched_theory import runner
from sched_theory.model.machines import Machine
from sched_theory.model.queues import QueueRule
from sched_theory.shell import locks, runlog
from sched_theory.shell.selections import as_ranges, from_ranges

pytestmark = pytest.mark.slow

PERFECT = {"startup": 0, "launcher": None}
LAW = "gamma:mean=30m,sd=10m"
LOG = "c.tasks.jsonl"
ONE_NODE = Machine(node_launcher="env")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "1")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)


def write(lines, path="c.txt"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines))
    return path


def counting(count, path="c.txt"):
    return write((f"echo {path} {n} >> ran" for n in range(count)), path)


def ran():
    return [int(line.split()[1]) for line in Path("ran").read_text().splitlines()]


def log_of(times, status="completed", path="c.txt", log=LOG):
    """A synthetic log, as 0.2.0 wrote them. `times` maps commands, from 0, to their run times."""
    commands = Path(path).read_text().splitlines()
    lines = [] if Path(log).exists() else [{"format": runlog.FORMAT, "version": 1}]
    for number, elapsed in times.items():
        ended = {"status": status, "start": 1e9, "elapsed": elapsed, "pilot": True}
        lines.append(
            runlog.names_of(number + 1, 0) | ended | {"digest": runlog.digest(commands[number])}
        )
    with open(log, "a") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)


def bash(script, **env):
    script = script.replace(" run ", " run --address 127.0.0.1 ")
    env = os.environ | {name: str(value) for name, value in env.items()}
    return subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)


def run_array(script, job=1, indices=None):
    last = re.search(r"--array=0-(\d+)", script)
    indices = range(int(last[1]) + 1 if last else 1) if indices is None else indices
    with ThreadPoolExecutor(4) as pool:
        ends = pool.map(
            lambda n: bash(script, SLURM_ARRAY_TASK_ID=n, SLURM_ARRAY_JOB_ID=job), indices
        )
        return [ended.returncode for ended in ends]


def test_a_sweep_from_small_to_large_makes_its_wall_time():
    """The order in which the script really ran the commands is replayed with a sweep's times."""
    advice = st.advise("lognormal:mean=1h,sd=1h", commands=counting(300), machine=ONE_NODE)
    assert bash(advice.script("slurm")).returncode == 0 and sorted(ran()) == [*range(300)]
    law, rng = st.runtimes("lognormal:mean=1h,sd=1h"), np.random.default_rng(0)
    wide = st.forecast(law, tasks=300, workers=30)
    sweeps = [np.sort(law.sample(300, rng=rng)) for _ in range(300)]
    as_written = [st.schedule(times, workers=30).makespan for times in sweeps]
    assert np.mean(as_written) > 1.1 * wide.makespan()
    assert abs(stats.spearmanr(ran(), range(300))[0]) < 0.15
    orders = (runner.pipelines(["x"] * 300).lineup(None, seed, None, True) for seed in range(300))
    orders = [[int(name) - 1 for name in order] for order in orders]
    assert orders[0] == ran()
    ends = [st.schedule(t[o], workers=30).makespan for t, o in zip(sweeps, orders, strict=True)]
    assert np.mean(ends) == pytest.approx(wide.makespan(), rel=0.04)
    assert np.mean(np.array(ends) <= wide.makespan(confidence=0.95)) > 0.91
    log = st.read_log(LOG)
    (run,) = log.runs
    assert log.is_random and (run.tasks, run.workers, run.order, run.left) == (300, 1, "random", 0)
    assert run.walltime == advice.walltime and 0 < run.deadline - run.start <= run.walltime


def test_a_blocks_limit_is_for_a_whole_pipeline_and_is_final():
    write(["sleep 1.5\tsleep 1.5", "sleep 60\ttrue", "[ -e tried ] || ! touch tried\ttrue"])
    terms = {"time_limit": "2.5s", "failure": 0.1, "retries": 2, "workers_per_node": 3}
    script = st.advise("constant:1s", commands="c.txt", machine=ONE_NODE, **terms).script("slurm")
    assert bash(script).returncode == 1
    ends = Counter((r["pipeline"], r["status"]) for r in records(LOG) if "elapsed" in r)
    assert ends["1", "timeout"] == ends["2", "timeout"] == ends["3", "failed"] == 1


def test_the_job_after_a_pilot_is_sized_run_and_watched(cli):
    gate = "[ ! -e hold ] || [ $(wc -l < ran) -lt 60 ] || until [ -e go ]; do sleep 0.05; done"
    write(f"echo c {n} >> ran; sleep 0.06; {gate}" for n in range(80))
    assert cli("run", "c.txt", "--pilot", 40, "-n", 2)[0] == 0
    Path("site.toml").write_text(
        'cores_per_node = 3\nnode_launcher = "env"\n[[queue]]\nname = "q"\nmax_nodes = 1\n'
        'max_walltime = "unlimited"'
    )
    job = "--commands", "c.txt", "--machine", "site.toml", "--script", "slurm", "--out", "job.sh"
    status, advice, error = cli("size", LOG, *job)
    assert status == 0 and "All 40 tasks" in advice, error
    assert "has left 40 tasks" in cli("eta", LOG)[1]
    Path("hold").touch()
    with ThreadPoolExecutor() as pool:
        ended = pool.submit(bash, Path("job.sh").read_text())
        try:
            wait_until(lambda: Path("ran").read_text().count("\n") >= 60, 120)
            left, report = st.eta(LOG), st.postmortem(LOG)
        finally:
            Path("go").touch()
    assert (left.state.tasks, left.workers, left.walltime) == (
        80,
        3,
        st.read_log(LOG).runs[1].walltime,
    )
    assert (report.workers, len(report.log.elapsed) + report.log.waiting) == (3, 40)
    assert ended.result().returncode == 0 and sorted(ran()) == [*range(80)]
    assert st.postmortem(LOG).workers == 3 and st.postmortem(LOG, run=1).workers == 2
    assert "finished" in cli("eta", LOG)[1] and "as completed" in cli("size", LOG, *job)[2]


def test_a_stop_is_a_share_of_the_tasks_that_were_sized():
    counting(100)
    log_of(dict.fromkeys(range(50), 1.0))
    advice = st.advise(LAW, commands="c.txt", fraction=0.8, machine=ONE_NODE)
    assert bash(advice.script("slurm")).returncode == 0
    assert sum(record["status"] == "completed" for record in records(LOG)) in (90, 91)


def test_arrays_skip_the_pilot_resume_and_share_one_log(cli):
    write(f"echo c {n} >> ran" + "; [ -e mended ]" * (n == 7) for n in range(40))
    log_of(dict.fromkeys(range(0, 40, 4), 1.0))
    advice = st.advise_array("constant:3h", commands="c.txt", machine=Machine(max_array=10))
    scripts = advice.scripts("slurm")
    assert advice.tasks == 30 and len(scripts) == 3
    codes = run_array(scripts[0], 1) + run_array(scripts[1], 2, range(5))
    assert set(ran()) == {*advice.arrays[0].tasks, *advice.arrays[1].tasks[:5]}
    assert st.read_log(LOG).waiting == 15 and st.eta(LOG, workers=4).state.tasks == 40
    codes += run_array(scripts[1], 2, range(5, 10)) + run_array(scripts[2], 3)
    assert sum(codes) == 1 and sorted(ran()) == [n for n in range(40) if n % 4]
    assert len(st.read_log(LOG).runs) == 2 and len(st.postmortem(LOG, run=2).log.elapsed) == 30
    Path("mended").touch()
    assert not any(code for job, script in enumerate(scripts, 4) for code in run_array(script, job))
    assert ran()[30:] == [7] and [run.tasks for run in st.read_log(LOG).runs[1:]] == [30, 1]
    assert sorted(os.listdir()) == [LOG, "c.txt", "mended", "ran"]
    assert cli("run", "c.txt", "--resume")[0] == 0 and len(ran()) == 31


def test_an_element_keeps_to_the_limit_and_the_retries_that_were_advised():
    write(["sleep 60", "echo >> tried; [ $(wc -l < tried) = 3 ]", "false", "true"])
    terms = {"time_limit": "1s", "failure": 0.2, "retries": 2, "machine": Machine(max_array=1)}
    (script,) = st.advise_array("constant:1s", commands="c.txt", **terms).scripts("slurm")
    assert run_array(script) == [1]
    ends = Counter((r["pipeline"], r["status"]) for r in records(LOG) if "elapsed" in r)
    assert ends == {
        ("1", "timeout"): 1,
        ("2", "failed"): 2,
        ("2", "completed"): 1,
        ("3", "failed"): 3,
        ("4", "completed"): 1,
    }


def test_an_element_at_its_wall_time_logs_what_it_cuts_short():
    write(["touch began; sleep 60"] * 2)
    script = st.advise_array("constant:1s", commands="c.txt", machine=Machine(max_array=1))
    element = subprocess.Popen(["bash", "-c", script.script("slurm")])
    wait_until(Path("began").exists)
    element.terminate()
    assert element.wait() == 128 + signal.SIGTERM
    assert [record["status"] for record in records(LOG)] == ["started", "stopped"]


def test_an_element_loads_no_numpy_and_advice_nothing_of_posix():
    script = st.advise_array("constant:1s", commands=counting(1)).script("slurm")
    loaded = bash(script, PYTHONPROFILEIMPORTTIME=1).stderr
    posix = "import sys, sched_theory as st; sys.modules['fcntl'] = None; st.advise"
    assert subprocess.run([sys.executable, "-c", posix]).returncode == 0
    assert ran() == [0] and "psutil" in loaded and "numpy" not in loaded


@pytest.mark.parametrize(
    "terms", [{"failure": 0.1}, {"time_limit": 2400}, {"failure": 0.3, "time_limit": 1800}]
)
def test_a_bundles_limit_is_the_quantile_of_what_its_element_does(terms):
    advice = st.advise_array(LAW, tasks=600, machine=Machine(max_array=200), **terms)
    rng = np.random.default_rng(0)
    times = rng.gamma(9, 200, (2000, 200, 3)).clip(max=terms.get("time_limit"))
    times *= np.minimum(rng.geometric(1 - terms.get("failure", 0), times.shape), 4)
    longest = times.sum(axis=2).max(axis=1) + 120
    assert advice.arrays[0].walltime == pytest.approx(np.quantile(longest, 0.95), rel=0.025)
    assert advice.makespan == pytest.approx(longest.mean(), rel=0.01)


def test_a_pilots_allowance_knows_of_bundles_and_limits_whatever_the_overheads():
    pilot = np.random.default_rng(0).gamma(9, 2, 60)
    plain, paying = (
        st.advise_array(pilot, tasks=300_000, **PERFECT | {"startup": startup}).arrays[0].walltime
        for startup in (0, 60)
    )
    assert paying == pytest.approx(plain + 60, abs=60)
    capped = st.advise_array(100 * pilot, tasks=3000, time_limit=2400).arrays[0]
    assert capped.bundle == 3 and capped.walltime < 1.25 * 3 * 2400


def replayed(advice, rng):
    """A queue that starts each array's elements as its throttle allows, round after round."""
    at_once, total = 0, 0.0
    for _, parts in groupby(advice.arrays, lambda part: part.round):
        parts = list(parts)
        at_once = max(at_once, sum(part.throttle or part.elements for part in parts))
        total += max(
            st.schedule(
                120 + rng.gamma(9 * part.bundle, 200, part.elements),
                workers=part.throttle or part.elements,
            ).makespan
            for part in parts
        )
    return at_once, total


@pytest.mark.parametrize("throttle", [1, 2, 9, 97, 100, 1999])
def test_a_throttle_holds_and_is_used(throttle):
    advice, rng = st.advise_array(LAW, tasks=5000, throttle=throttle), np.random.default_rng(0)
    at_once, times = np.array([replayed(advice, rng) for _ in range(100)]).T
    assert 0.98 * throttle <= at_once[0] == advice.throttle <= throttle
    assert advice.makespan == pytest.approx(times.mean(), rel=0.01)
    assert np.mean(times <= advice.makespan_at_confidence) >= 0.89
    assert sorted(n for part in advice.arrays for n in part.tasks) == [*range(5000)]


@settings(max_examples=25)
@given(some.integers(1, 400), some.integers(1, 30), some.integers(1, 60), some.integers(1, 70))
def test_no_round_breaks_a_rule(tasks, largest, queued, throttle):
    queue = QueueRule("q", max_walltime=4 * 3600, max_queued=queued)
    machine = Machine(queues=(queue,), max_array=largest, max_jobs=100)
    try:
        advice = st.advise_array("constant:1h", tasks=tasks, throttle=throttle, machine=machine)
    except st.InfeasibleError:
        assert tasks > 3 * 20 * min(queued, 50)
        return
    assert sorted(n for part in advice.arrays for n in part.tasks) == [*range(tasks)]
    for _, parts in groupby(advice.arrays, lambda part: part.round):
        parts = list(parts)
        assert sum(part.elements for part in parts) <= min(queued, 50)
        assert sum(part.throttle or part.elements for part in parts) <= throttle
        assert all(part.elements <= largest and part.bundle <= 3 for part in parts)


def test_one_at_a_time_takes_as_long_as_the_work():
    examples = Path(__file__).parents[1] / "examples"
    estimates = st.estimate(examples / "history.csv", tasks=examples / "new.csv")
    machine = Machine(queues=(QueueRule("q", max_running=1),))
    advice = st.advise_array(estimates, machine=machine)
    assert advice.makespan / 3600 == pytest.approx(advice.task_hours, rel=0.02)


def test_estimates_keep_their_rows_when_some_commands_have_run():
    rng = np.random.default_rng(0)
    sizes = rng.uniform(1, 100, 200)
    history = {"size": sizes, "seconds": 60 * sizes * rng.lognormal(0, 0.05, 200)}
    estimates = st.estimate(history, tasks={"size": sizes[:40]})
    counting(40)
    log_of(dict.fromkeys(range(10), 1.0))
    left = 10 + np.argsort(-sizes[10:40])
    advice = st.advise(estimates, commands="c.txt", machine=ONE_NODE, max_nodes=1)
    assert advice.makespan == pytest.approx(60 * sizes[left].sum(), rel=0.04)
    arrays = st.advise_array(estimates, commands="c.txt").arrays
    assert sorted(n for part in arrays for n in part.tasks) == sorted(left)
    assert all(part.walltime > 60 * sizes[list(part.tasks)].max() for part in arrays)
    assert bash(advice.script("slurm")).returncode == 0
    assert stats.spearmanr(ran(), left)[0] > 0.9 or sizes[ran()] == pytest.approx(
        sizes[left], abs=3
    )


def test_tasks_that_were_cut_short_count_as_long_ones():
    """An exponential task that has lasted 5 h takes 5 h and a fresh draw."""
    counting(100)
    log_of(dict.fromkeys(range(80), 3600.0))
    log_of(dict.fromkeys(range(80, 100), 5 * 3600.0), "stopped")
    advice = st.advise_array("exponential:1h", commands="c.txt", **PERFECT)
    assert advice.needed / 3600 == pytest.approx(5 - np.log(1 - 0.95 ** (1 / 20)), rel=0.01)
    with pytest.raises(ValueError, match="give its task log"):
        st.advise("uniform:min=1m,max=1h", commands="c.txt")


def test_an_edited_file_is_refused_before_the_queue(cli):
    counting(30)
    log_of({3: 1.0})
    write(["true", *Path("c.txt").read_text().splitlines()[:-1]])
    for array in (), ("--array",):
        status, _, error = cli("size", LAW, "--commands", "c.txt", *array)
        assert status == 2 and "'4/stage1' completed, but now" in error
    assert "All 30 tasks" in cli("size", LAW, "--commands", "c.txt", "--log", "new.jsonl")[1]


def test_files_of_one_name_keep_their_logs_apart(cli):
    files = [counting(6, f"{folder}/c.txt") for folder in "ABC"]
    assert cli("run", files[0], "--pilot", 2, "-n", 1)[0] == 0 and Path(LOG).exists()
    advices = [st.advise_array("constant:1s", commands=file) for file in files]
    assert [advice.tasks for advice in advices] == [4, 6, 6]
    assert not any(code for advice in advices for code in run_array(advice.script("slurm")))
    assert len({*Path("ran").read_text().splitlines()}) == len(ran()) == 18
    assert all("6 of them earlier" in cli("run", file, "--resume")[1] for file in files)


@pytest.mark.parametrize(
    ("system", "program", "dependency"),
    [("slurm", "sbatch", "--dependency=afterany:"), ("pbs", "qsub", "depend=afterany:")],
)
def test_one_command_submits_all_in_turn_and_waits_for_room(system, program, dependency):
    """The stand-ins fail to answer once, then say that a job is there, and then that it is not."""
    asked = 'echo "asked $*" >> calls; n=$(grep -c asked calls); [ $n = 1 ] && exit 1; '
    for name, body in {
        program: f'echo "$*" >> calls; echo $(grep -vc asked calls){";c" * (system == "slurm")!r}',
        "squeue": f"{asked}[ $n = 2 ] && echo 2; true",
        "qstat": f"{asked}[ $n = 2 ] || exit 35",
    }.items():
        Path(write([f"#!/bin/bash\n{body}"], f"bin/{name}")).chmod(0o755)
    machine = Machine(queues=(QueueRule("q", max_nodes=1, max_walltime=4000, max_queued=2),))
    advice = st.advise("constant:1h", commands=counting(4), machine=machine)
    assert "nohup bash 'submit-my job.sh' &" in advice.write_scripts("my job.sh", system)
    ended = bash("bash submit-my\\ job.sh", PATH=f"bin:{os.environ['PATH']}", POLL_SECONDS=0)
    calls = Path("calls").read_text().splitlines()
    assert ended.returncode == 0 and ["asked" in call for call in calls] == [0, 0, 1, 1, 1, 0, 0]
    assert [call.partition(dependency)[2] for call in calls if "asked" not in call] == [
        *("", "1 ./my job-2.sh", "", "3 ./my job-4.sh")
    ]


def test_writing_scripts_loses_no_file_and_leaves_none_stale(cli):
    def size(arrays, out="a.sh"):
        job = "constant:5h", "--tasks", 1000 * arrays, "--array", "--script", "slurm"
        return cli("size", *job, "--out", out)

    Path("a-2.sh").write_text("mine")
    assert "would replace a-2.sh" in size(3)[2] and os.listdir() == ["a-2.sh"]
    assert "a-2.sh is no part" in size(1)[1] and Path("a-2.sh").read_text() == "mine"
    assert size(1, "a-2.sh")[0] == 0 and Path("a-2.sh.~1~").read_text() == "mine"
    assert "would replace a-2.sh" in size(3)[2]
    for path in Path().iterdir():
        path.unlink()
    assert size(4)[0] == 0 and len(os.listdir()) == 5
    Path("a-4.sh").write_text(edited := "module load x\n" + Path("a-4.sh").read_text())
    assert size(2)[0] == 0 and sorted(os.listdir()) == [
        "a-2.sh",
        "a-4.sh.~1~",
        "a.sh",
        "submit-a.sh",
    ]
    assert size(1)[0] == 0 and sorted(os.listdir()) == ["a-4.sh.~1~", "a.sh"]
    assert Path("a-4.sh.~1~").read_text() == edited


@pytest.mark.parametrize("number", [524, errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_run_goes_on_and_still_keeps_others_out(monkeypatch, number):
    def refuse(*_):
        raise OSError(number, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(locks, "_RENEWAL", 0.02)
    plan = runner.pipelines(["true"]).on(runner.Local(1))
    log_of({}, path=counting(0))
    with locks.lease(Path(LOG)), pytest.raises(ValueError, match="another run"):
        runner.run(plan, LOG, resume=True)
    monkeypatch.setattr(locks, "_LAPSE", 0.1)
    Path(f"{LOG}.lock").write_text("of a run that was killed")
    assert runner.run(plan, LOG, resume=True).ok and not Path(f"{LOG}.lock").exists()


def test_a_lease_has_one_holder_at_a_time():
    Path("count").write_text("0")

    def add():
        for _ in range(25):
            with locks.lease(Path("count")):
                Path("count").write_text(str(int(Path("count").read_text()) + 1))

    threads = [threading.Thread(target=add) for _ in range(8)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert Path("count").read_text() == "200"


@given(some.lists(some.integers(0, 30), unique=True))
def test_ranges_keep_the_commands_and_their_order(numbers):
    assert list(from_ranges(as_ranges(numbers), 31)) == numbers


def test_logs_of_earlier_releases_open_part_into_runs_and_resume(cli):
    """0.1.0 wrote no record at a task's start. Neither it nor 0.2.0 stated its runs."""
    commands = Path(counting(40)).read_text().splitlines()
    for has_starts in False, True:
        lines = [{"format": "sched-theory task log", "version": 1}]
        for n in range(30):
            names = {"task": f"{n + 1}/stage1", "stage": "stage1", "pipeline": str(n + 1)}
            pool, start = ("pilot", 100.0 * n) if n < 10 else ("job", 300 + 100.0 * n)
            lines += [names | {"status": "started", "start": start, "writes": []}] * has_starts
            where = {"host": "n1", "worker": f"{pool}/0", "digest": runlog.digest(commands[n])}
            lines.append(names | {"status": "completed", "start": start, "elapsed": 100} | where)
        write(map(json.dumps, lines), LOG)
        assert st.eta(LOG, tasks=40).state.elapsed == pytest.approx(2000)
        assert st.postmortem(LOG).idle.gaps == pytest.approx(0)
        assert cli("run", "c.txt", "--resume", "-n", 1)[0] == 0 and ran()[-10:] == [*range(30, 40)]
        assert np.bincount(st.read_log(LOG).run).tolist() == [10, 20, 10]


def test_the_runners_own_memory_is_asked_for_and_busy_cores_are_kept():
    log = st.TaskLog(np.full(50, 60.0), peak_memory=np.full(50, 2e7), busy_cores=np.full(50, 3.6))
    advice = st.advise(log, commands=counting(99), machine=Machine(cores_per_node=8))
    assert (advice.needs.cores, advice.workers_per_node) == (4, 2)
    assert int(re.search(r"--mem=(\d+)M", advice.script("slurm"))[1]) > 500
    node = Machine(cores_per_node=16, memory_per_node=1000 * 2**20 * 16)
    for memory, asked in (None, "3800M"), ("2G", "2048M"):
        array = st.advise_array(log, tasks=99, machine=node, memory=memory)
        assert f"--mem={asked}" in array.script("slurm")


def test_eta_finds_each_estimate_in_a_shuffled_run():
    times = np.geomspace(10, 1000, 200)
    order = np.random.default_rng(1).permutation(200)
    whole = st.schedule(times[order], workers=4)
    lines = [
        {"format": runlog.FORMAT, "version": 1},
        runlog.Run(0.0, 200, 4, "unordered", "random").record(),
    ]
    now = np.sort(whole.end)[99]
    for row, start, end in zip(order, whole.start, whole.end, strict=True):
        ended = {"status": "completed", "elapsed": times[row]} if end <= now else {}
        began = {"status": "started", "start": start, "writes": []}
        lines += [runlog.names_of(row + 1, 0) | began | ended] * bool(start <= now)
    estimates = times * np.random.default_rng(2).lognormal(0, 0.02, 200)
    left = st.eta(write(map(json.dumps, lines), LOG), estimates=estimates)
    assert left.makespan(confidence=0.5) == pytest.approx(whole.makespan - now, rel=0.1)


@pytest.mark.parametrize("kept", [slice(None, None, 2), slice(300), slice(-300, None)])
def test_the_rest_of_a_table_gets_the_advice_of_a_table_of_the_rest(kept):
    rng = np.random.default_rng(0)
    past, new = rng.lognormal(3, 0.7, 400), np.sort(rng.lognormal(3, 0.7, 1000))
    history = {"size": past, "seconds": 60 * past * rng.lognormal(0, 0.2, 400)}
    counting(1000)
    log_of(dict.fromkeys({*range(1000)} - {*range(1000)[kept]}, 1.0))
    job = {"workers_per_node": 16, "max_nodes": 1}
    rest = st.advise(st.estimate(history, tasks={"size": new}), commands="c.txt", **job)
    afresh = st.advise(st.estimate(history, tasks={"size": new[kept]}), **job)
    assert rest.makespan == pytest.approx(afresh.makespan, rel=0.01)
    assert rest.walltime == pytest.approx(afresh.walltime, rel=0.02)
