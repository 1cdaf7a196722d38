import json
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as hs
from scipy import stats

import sched_theory as st

LAW = "gamma:mean=37m,sd=12m"
PERFECT = {"startup": 0, "launcher": None}
PILOT = np.random.default_rng(5).gamma(9.5, 233, 300)
# (queue, least nodes, most nodes, hours), from the facilities' user guides.
RULES = {
    "aurora": [
        ("prod", 256, 1024, 12),
        ("prod", 1025, 1999, 18),
        ("prod", 2000, 10624, 24),
        ("capacity", 1, 16, 168),
    ],
    "polaris": [
        ("prod", 10, 24, 3),
        ("prod", 25, 99, 6),
        ("prod", 100, 496, 24),
        ("capacity", 1, 4, 168),
    ],
    "frontier": [
        ("batch", 1, 91, 2),
        ("batch", 92, 183, 6),
        ("batch", 184, 9472, 12),
        ("extended", 1, 64, 24),
    ],
}
TOML = """workers_per_node = 8
[[queue]]
name = "day"
min_nodes = 2
max_nodes = 9
max_walltime = "24h"
"""


@pytest.mark.slow
@settings(max_examples=25)
@given(hs.integers(500, 20_000), hs.integers(2, 30), hs.sampled_from(["time", "idle", "budget"]))
def test_equal_times_match_an_exhaustive_search(tasks, limit, goal):
    """Tasks of an hour: cost and idle time are a sawtooth that would defeat a bisection."""
    nodes = np.arange(1, math.ceil(tasks / 7) + 1)
    hours = np.ceil(tasks / (7 * nodes)) + 0.1
    cost = nodes * hours
    job = {"tasks": tasks, "workers_per_node": 7, "startup": "6m", "launcher": None}
    if goal == "time":
        a = st.advise("constant:1h", max_walltime=f"{limit}h", **job)
        assert a.node_hours == pytest.approx(cost[hours <= limit].min(), rel=0.005)
    elif goal == "idle":
        a = st.advise("constant:1h", max_idle=limit / 100, **job)
        allowed = 1 - tasks / 7 / cost <= limit / 100
        assert a.nodes == pytest.approx(nodes[hours == hours[allowed].min()].min(), rel=0.005)
    else:
        budget = tasks / 7 * (1 + limit / 100)
        a = st.advise("constant:1h", budget=budget, **job)
        assert a.makespan / 3600 == pytest.approx(hours[cost <= budget].min())


def test_the_wall_time_holds_and_one_node_fewer_would_not():
    a = st.advise(LAW, tasks=3000, workers_per_node=32, max_walltime="6h", failure=0.02)
    job = {"tasks": 3000, "startup": "2m", "launcher": 150, "failure": 0.02, "runs": 2000, "rng": 1}
    chosen, fewer = (st.simulate(LAW, workers=32 * n, **job) for n in (a.nodes, a.nodes - 1))
    assert a.walltime <= 6 * 3600 < fewer.makespan(confidence=0.95)
    assert 0.93 <= np.mean(chosen.makespans() <= a.walltime) <= 0.97
    assert a.node_hours == pytest.approx(a.nodes * chosen.makespan() / 3600, rel=0.005)
    assert a.idle_fraction == pytest.approx(chosen.idle_fraction(), abs=0.005)
    assert a.binding == "max_walltime"


def test_with_no_goal_time_is_weighed_against_cost():
    """With the time W / n + d, time x cost^6 is least where d is a seventh of it."""
    a = st.advise("exponential:1m", tasks=10**6, workers_per_node=32, startup="1h", launcher=None)
    assert a.idle_fraction == pytest.approx(1 / 7, abs=0.03)
    polaris = st.advise(LAW, tasks=20_000, machine="polaris")
    assert polaris.queue == "prod" and polaris.walltime <= 6 * 3600
    a = st.advise(LAW, tasks=20_000, workers_per_node=32)
    for words in "No goal", "start-up 2m", "150 tasks a second", "Queue wait is not modelled":
        assert words in repr(a)
    assert st.advise(LAW, tasks=200, workers_per_node=64).nodes == 1


@pytest.mark.slow
@pytest.mark.parametrize("machine", RULES)
@pytest.mark.parametrize(("tasks", "deadline"), [(500, None), (60_000, "9h"), (3 * 10**7, None)])
def test_advice_never_lands_in_a_hole(machine, tasks, deadline):
    a = st.advise(LAW, tasks=tasks, machine=machine.upper(), deadline=deadline)
    for option in filter(None, [a, a.two_jobs, *a.options]):
        assert any(
            option.queue == name
            and least <= option.nodes <= most
            and option.walltime <= 3600 * hours
            for name, least, most, hours in RULES[machine]
        )


def test_the_confidence_covers_every_job_of_a_split_campaign():
    a = st.advise(LAW, tasks=9000, workers_per_node=20, max_nodes=5, max_walltime="8h", **PERFECT)
    assert a.jobs == 9
    mc = st.simulate(LAW, tasks=a.tasks_per_job, workers=a.workers, runs=20_000, rng=1)
    assert np.mean(mc.makespans() <= a.walltime) ** a.jobs == pytest.approx(0.95, abs=0.015)


@pytest.mark.slow
def test_a_conflict_is_named_with_the_nearest_choice():
    with pytest.raises(st.InfeasibleError, match=r"deadline of 3h.*limit of 10 nodes") as error:
        st.advise(
            "constant:1h", tasks=400, workers_per_node=10, max_nodes=10, deadline="3h", **PERFECT
        )
    assert (error.value.nearest.nodes, error.value.nearest.walltime) == (10, 4 * 3600)
    with pytest.raises(ValueError, match="no queue allows over 1d 0h"):
        st.advise("constant:30h", tasks=5, machine="frontier")
    for limit in {"machine": "frontier"}, {"max_walltime": "6h"}, {"deadline": "6h"}:
        with pytest.raises(ValueError, match=r"alone need 1d 6h. 99% of the tasks would fit"):
            st.advise("0.993*constant:1h + 0.007*constant:30h", tasks=50_000, **limit)


def test_a_huge_campaign_gets_two_jobs_within_the_limits():
    a = st.advise(PILOT, tasks=10**6, machine="aurora", deadline="12h", launcher="parsl")
    assert a.fraction <= 1 - 3 / 300
    assert a.cleanup.tasks == pytest.approx(10**6 * (1 - a.fraction))
    assert a.walltime + a.cleanup.jobs * a.cleanup.walltime <= 12 * 3600
    assert a.pilot.may_exceed == pytest.approx(3 * 10**6 / 300, rel=0.01)
    # The mean's error falls as 1 / sqrt(n), and the share of unseen tasks as 1 / n.
    assert 2 * 300 <= a.pilot.size_to_halve <= 4 * 300
    assert st.advise(PILOT, tasks=10**6, max_nodes=9, fraction=1).cleanup is None


def test_the_two_job_plan_against_real_leftovers():
    a = st.advise(
        "lognormal:median=10m,sigma=1", tasks=20_000, workers_per_node=20, max_idle=0.5, **PERFECT
    )
    plan, rng, costs = a.two_jobs, np.random.default_rng(1), []
    for _ in range(150):
        times = 600 * rng.lognormal(0, 1, 20_000)
        end = st.schedule(times, a.workers).end
        stop = np.sort(end)[-plan.tasks - 1]
        second = st.schedule(rng.permutation(times[end > stop]), plan.nodes * 20).makespan
        costs.append((a.nodes * stop + plan.nodes * second) / 3600)
    assert plan.total_node_hours == pytest.approx(np.mean(costs), rel=0.02)
    assert plan.saving == pytest.approx(a.node_hours - plan.total_node_hours)


def test_longest_first_gets_a_wall_time_only_for_a_stated_correlation():
    job = {"tasks": 3000, "workers_per_node": 32, "max_walltime": "6h", **PERFECT}
    assert st.advise(LAW, **job).longest_first.walltime is None
    with pytest.raises(ValueError, match="correlation"):
        st.advise(LAW, policy="longest-first", **job)
    order = {"policy": "longest-first", "correlation": 0.8}
    a = st.advise(LAW, **order, **job)
    runs = st.simulate(LAW, tasks=3000, workers=a.workers, runs=2000, rng=1, **order).makespans()
    assert 0.92 <= np.mean(runs <= a.walltime) <= 0.995


def test_the_launcher_is_named_when_it_is_the_limit():
    assert "launcher is the limit" in repr(
        st.advise("exponential:2s", tasks=10**6, machine="aurora", budget=1000)
    )


def test_an_array_of_exponential_tasks():
    job = {"tasks": 1000, "throttle": 10, "startup": "1m", "launcher": None}
    a = st.advise_array("exponential:1h", **job)
    assert a.needed == pytest.approx(60 - 3600 * math.log(1 - 0.95 ** (1 / 1000)), rel=1e-3)
    capped = st.advise_array("exponential:1h", max_walltime="2h1m", **job)
    assert capped.timeouts == pytest.approx(1000 * math.exp(-2), rel=1e-3)
    assert capped.makespan == pytest.approx(100 * (60 + 3600 * (1 - math.exp(-2))), rel=0.015)
    assert "#SBATCH --array=0-999%10\n#SBATCH --time=02:01:00" in capped.script("slurm")
    assert "#PBS -J 0-999%10\n#PBS -l walltime=02:01:00" in capped.script("pbs")


def test_size_with_a_rules_file(cli, tmp_path):
    (rules := tmp_path / "site.toml").write_text(TOML)
    job = "size", "constant:1h", "--tasks", 144, "--machine", rules
    assert cli(*job, "--script", "slurm")[1].splitlines()[:4] == [
        "#!/bin/bash",
        "#SBATCH --nodes=9",
        "#SBATCH --time=02:03:00",
        "#SBATCH --partition=day",
    ]
    assert (
        "#PBS -l select=9:ncpus=8:ompthreads=1\n#PBS -l walltime=02:03:00\n#PBS -q day"
        in cli(*job, "--script", "pbs")[1]
    )
    document = json.loads(cli(*job, "--json", "--plot", tmp_path / "size.png")[1])
    assert (document["nodes"], document["binding"]) == (9, "queue")
    assert (tmp_path / "size.png").read_bytes().startswith(b"\x89PNG")


def test_predict_at_a_wall_time(cli):
    options = "--tasks 100 --workers 40 --walltime 90m --workers-per-node 10 --json"
    policies = json.loads(cli("predict", "constant:1h", *options.split())[1])["policies"]
    expected = {"finished": 40, "killed": 40, "never_started": 20, "lost_node_hours": 2}
    assert policies["unordered"]["at_walltime"] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("workers_per_node = 8", "", "no workers_per_node"),
        ("max_nodes = 9", "", "'day' has no max_nodes"),
        ("max_nodes = 9", "max_nodes = 1", "min_nodes of queue 'day' is 2"),
        ("max_nodes", "max_node", "unknown field 'max_node'"),
        ('"24h"', "24", "max_walltime of queue 'day' '24' has no unit"),
        ('"24h"', '"24:00"', "hours:minutes"),
        ('"day"', '"day; rm -rf ~"', "only letters"),
        ('"day"', "day", "line 3"),
        ('"24h"\n', '"24h"\n' + TOML.partition("\n")[2], "two rules for 2 nodes"),
    ],
)
def test_a_bad_rules_file_is_explained(tmp_path, old, new, message):
    (rules := tmp_path / "site.toml").write_text(TOML.replace(old, new))
    with pytest.raises(ValueError, match=message):
        st.advise(LAW, tasks=9, machine=rules)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-walltime 90", "'90' has no unit"),
        ("--deadline 1:30", "hours:minutes"),
        ("--budget 500h", "'500h' is not plainly node-hours"),
        ("--machine summit", "aurora, frontier, polaris"),
        ("--machine aurora --queue big", "prod, capacity"),
        ("--max-idle 15", "max_idle is 15"),
        ("--throttle 5", "needs --array"),
        ("--array --budget 5", "does not go with"),
    ],
)
def test_bad_input_to_size_exits_2(cli, options, message):
    status, _, err = cli("size", LAW, "--tasks", 100, *options.split())
    assert status == 2
    assert message in err


def test_options_name_the_limits_that_they_break():
    a = st.advise(
        "constant:1h", tasks=640, workers_per_node=10, deadline="8h1m", startup="1m", launcher=None
    )
    assert {o.nodes < 8 for o in a.options} == {True, False}
    for option in a.options:
        assert option.breaks == (("deadline",) if option.nodes < 8 else ())
    assert "over the limit" in repr(a)


def test_advice_allows_for_the_failures_in_its_log():
    """One attempt in five fails, so a task takes 1 + 0.2 + 0.04 + 0.008 attempts."""
    log = st.TaskLog(np.full(500, 600.0), np.int8([2, 0, 0, 0, 0] * 100))
    job = {"tasks": 6000, "max_nodes": 1, "workers_per_node": 2, **PERFECT}
    for times in log, st.runtimes(log), st.runtimes(log, tail=None):
        assert st.advise(times, **job).makespan == pytest.approx(3000 * 600 * 1.248, rel=0.002)
    assert "--failure 0" in repr(st.advise(log, **job))
    assert st.advise(log, failure=0, **job).makespan == pytest.approx(3000 * 600, rel=0.002)
    array = st.advise_array(log, tasks=60, **PERFECT)
    assert array.task_hours == pytest.approx(10 * 1.248, rel=0.002)


@pytest.mark.slow
def test_a_node_takes_only_the_tasks_that_fit_its_cores():
    log = st.TaskLog(PILOT, cores=np.full(len(PILOT), 8))
    job = {"tasks": 3000, "machine": "frontier"}
    a = st.advise(log, **job)
    assert a.workers == a.nodes * 56 // 8
    assert "8 cores" in repr(a)
    assert st.advise(log, workers_per_node=3, **job).workers_per_node == 3
    with pytest.raises(ValueError, match="needs 64 cores, and a node of Frontier has 56"):
        st.advise(st.TaskLog(PILOT, cores=np.full(len(PILOT), 64)), **job)


def test_a_clean_up_that_no_job_can_hold_says_so():
    """The longest of 20,000 such tasks takes about 9 hours."""
    job = {"tasks": 20_000, "workers_per_node": 20, "fraction": 0.99}
    a = st.advise("lognormal:median=10m,sigma=1", max_walltime="4h", **job)
    assert a.two_jobs.walltime == 4 * 3600
    assert a.two_jobs.needed > 9 * 3600
    assert "may not finish" in repr(a)


def test_an_array_cannot_finish_before_its_longest_task():
    a = st.advise_array(PILOT, tasks=5000, **PERFECT)
    assert a.makespan_at_confidence == pytest.approx(a.needed, rel=0.002)
    capped = st.advise_array(PILOT, tasks=5000, max_walltime="1h", **PERFECT)
    assert capped.makespan_at_confidence == pytest.approx(3600)


HUGE = 900 * np.random.default_rng(1).lognormal(0, 0.6, 500)


@pytest.mark.slow
def test_no_node_is_taken_that_buys_nothing():
    """The launcher feeds 150 x 1,000 workers, or about 1,500 nodes."""
    a = st.advise(HUGE, tasks=2 * 10**6, machine="aurora", budget=9000)
    assert a.nodes < 1600 and a.total_node_hours <= 9000 and a.total_walltime < 24 * 3600
    assert 1400 < st.advise(HUGE, tasks=2 * 10**6, machine="aurora", budget=1e5).nodes < 1600
    lines = repr(a).splitlines()
    assert lines[0].startswith("Ask for") and lines[1].startswith("Then ask for")
    assert "within the first job" in lines[2] and "in all" in lines[3]


def test_a_wider_clean_up_meets_a_deadline():
    a = st.advise(HUGE, tasks=2 * 10**6, machine="aurora", deadline="12h")
    assert a.cleanup.nodes >= 256 and a.total_walltime <= 12 * 3600


@pytest.mark.slow
@pytest.mark.parametrize(
    "request_",
    [
        "-m 20000 --machine frontier --deadline 1h --budget 100",
        "-m 20000 --machine polaris --max-idle 0.1% --deadline 2d",
        "-m 2e6 --machine aurora --deadline 2h",
    ],
)
def test_the_change_that_a_refusal_names_works(cli, tmp_path, request_):
    np.savetxt(pilot := tmp_path / "pilot.txt", HUGE)
    status, _, err = cli("size", pilot, *request_.split())
    assert status == 2
    for change in re.findall(r"[Gg]ive (--.*?), which allows", err) or [None]:
        assert cli("size", pilot, *request_.split(), *change.replace(" and", "").split())[0] == 0


@pytest.mark.slow
def test_a_tasks_needs_come_from_the_log_or_the_user():
    each = np.ones(len(PILOT))
    log = st.TaskLog(PILOT, gpus=each, memory=60 * 2**30 * each)
    job = {"tasks": 3000, "machine": "polaris"}
    on_gpus, plain = st.advise(log, **job), st.advise(log, gpus=0, memory="1G", **job)
    assert (on_gpus.workers_per_node, on_gpus.fills_node) == (4, "gpus")
    assert on_gpus.node_hours == pytest.approx(8 * plain.node_hours, rel=0.15)
    assert "fills its GPUs" in repr(on_gpus) and ":ngpus=4" in on_gpus.script("pbs")
    assert st.advise(log, gpus=0, **job).workers_per_node == 8
    threads = st.TaskLog(PILOT, cores=np.full(len(PILOT), 64))
    assert st.advise(threads, **job).workers_per_node == 1


def test_the_shortest_wall_time_and_the_jobs_that_may_run_are_kept():
    assert st.advise("constant:10s", tasks=20, machine="polaris").walltime == 300
    array = st.advise_array("constant:10m", tasks=100, machine="polaris")
    assert (array.throttle, array.arrays[0].elements) == (1, 2)
    assert array.makespan == pytest.approx(100 * 600 + 2 * 120, rel=1e-3)
    with pytest.raises(st.InfeasibleError, match="leave out --array"):
        st.advise_array(LAW, tasks=1000, machine="polaris")


def test_a_bundles_limit_is_the_quantile_of_its_sum():
    a = st.advise_array("exponential:1m", tasks=20_000, **PERFECT)
    (array,) = a.arrays
    assert (array.bundle, array.elements) == (20, 1000)
    needed = stats.gamma(20, scale=60).ppf(0.95**0.001)
    assert needed <= array.walltime < 1.005 * needed + 60
    long = st.advise_array("constant:5h", tasks=2500)
    assert [(len(part.tasks), part.bundle) for part in long.arrays] == [
        (834, 1),
        (834, 1),
        (832, 1),
    ]


def test_a_bundles_limit_from_a_pilot_holds():
    rng, held = np.random.default_rng(0), []
    for _ in range(15):
        (array,) = st.advise_array(rng.lognormal(3, 0.6, 300), tasks=30_000, **PERFECT).arrays
        longest = rng.lognormal(3, 0.6, (10, 1000, 30)).sum(axis=2).max(axis=1)
        held += list(array.walltime / longest)
    assert np.mean(np.array(held) >= 1) >= 0.92 and np.median(held) < 2.5


@pytest.mark.slow
def test_size_writes_a_script_for_each_job_and_replaces_no_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work.txt").write_text("true\n" * 2000)
    job = "size", LAW, "--workers-per-node", 8, "--fraction", "99%", "--script", "slurm"
    status, out, err = cli(*job, "--commands", "work.txt", "--account", "A")
    assert status == 0 and "--stop-at 0.99" in out and "then work-2.sh" in err
    assert "--resume" in (tmp_path / "work-2.sh").read_text()
    assert "would replace work-2.sh" in cli(*job, "--commands", "work.txt", "--account", "B")[2]
    assert cli(*job, "--commands", "work.txt", "--out", "job.sh")[0] == 0
    assert sorted(path.name for path in tmp_path.glob("job*")) == ["job-2.sh", "job.sh"]
    assert "2,000 commands" in cli(*job, "--commands", "work.txt", "--tasks", 500)[2]
    assert "runs pbs" in cli("size", LAW, "-m", 9, "--machine", "aurora", "--script", "slurm")[2]


def test_the_words_agree_with_the_figures():
    a = st.advise(PILOT, tasks=1000, workers_per_node=8, max_nodes=1)
    request, promise, expected = repr(a).splitlines()[:3]
    assert request.startswith("Ask for") and expected.startswith("Expect")
    assert promise == "All 1,000 tasks finish within that wall time, with 95% confidence."
    assert a.pilot.total_margin == pytest.approx(a.walltime - a.makespan)
    # No larger pilot is worth it for so small a campaign, and 8 workers leave no drain to save.
    assert a.pilot.size_to_halve is None
    assert "halve that" not in repr(a) and "save" not in repr(a)
