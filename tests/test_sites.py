"""Advice on clusters whose queues differ, and what real sites require."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import sched_theory as st

LAW = "gamma:mean=30m,sd=10m"
FAULTS = Path(__file__).parents[2] / "shared/logs/faults"
needs_faults = pytest.mark.skipif(not FAULTS.exists(), reason="the shared logs are absent")


@pytest.fixture
def site(tmp_path):
    def write(machine="", **queues):
        text = f'scheduler = "slurm"\ncores_per_node = 16\nmemory_per_node = "64G"\n{machine}\n'
        for name, fields in queues.items():
            fields = {"name": name, "max_nodes": 50, "max_walltime": "unlimited"} | fields
            text += "[[queue]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in fields.items())
        (tmp_path / "site.toml").write_text(text)
        return tmp_path / "site.toml"

    return write


@pytest.mark.parametrize("advise", [st.advise, st.advise_array])
def test_the_cheapest_queue_that_has_the_hardware_is_chosen(site, advise):
    machine = site(
        'account = "physics"',
        gpu={"gpus_per_node": 4, "charge": 0.9},
        dear={"charge": 2},
        large={"memory_per_node": "1T", "cores_per_node": 64, "charge": 1.5, "qos": "big"},
        plain={},
        spare={"charge": 0.1, "preemptible": True},
    )
    job = {"tasks": 800, "machine": machine}
    chosen = [advise(LAW, **job, **needs) for needs in ({}, {"gpus": 1}, {"memory": "100G"})]
    assert [advice.queue for advice in chosen] == ["plain", "gpu", "large"]
    assert "--partition=large\n#SBATCH --qos=big\n" in chosen[2].script("slurm")
    assert "--account=physics" in chosen[0].script("slurm") and "QOS big" in repr(chosen[2])
    with pytest.raises(ValueError, match=r"no queue takes the job.*2048 GiB"):
        advise(LAW, **job, memory="2T")


def test_a_budget_in_core_hours_is_what_the_queue_charges(site):
    job = {"tasks": 2000, "machine": site(only={"charge": 2})}
    in_nodes = st.advise(LAW, budget=75, **job)
    for budget in "2400 core-hours", "2,400 CPU hours":
        advice = st.advise(LAW, budget=budget, **job)
        assert advice.nodes == in_nodes.nodes and 2200 < advice.core_hours <= 2400
    with pytest.raises(st.InfeasibleError, match="budget of 1,000 core-hours") as refusal:
        st.advise(LAW, budget="1000 core-hours", **job)
    enough = re.search("--budget '(.*?)'", str(refusal.value))[1]
    assert st.advise(LAW, budget=enough, **job).core_hours == pytest.approx(2000, rel=0.02)


def test_a_known_wait_counts_against_a_deadline(site):
    machine = site(slow={"wait": "10h"}, quick={"wait": "1h", "charge": 3})
    job = {"tasks": 800, "machine": machine, "startup": 0, "launcher": None}
    for hours, queue, nodes in (20, "slow", 5), (10.5, "quick", 5), (2, "quick", 50):
        advice = st.advise("constant:1h", deadline=hours * 3600, **job)
        assert advice.queue == queue and advice.nodes >= nodes
        assert advice.wait + advice.total_walltime <= hours * 3600
    with pytest.raises(st.InfeasibleError, match=r"usual wait of 1h 0m.*--deadline 2h"):
        st.advise("constant:1h", deadline="90m", **job)


@pytest.mark.slow
def test_each_of_several_jobs_waits(site):
    machine = site(only={"wait": "3h", "max_walltime": "2h", "max_nodes": 10})
    advice = st.advise("constant:1h", tasks=480, machine=machine, deadline="13h")
    assert (advice.jobs, advice.wait) == (3, 9 * 3600)
    with pytest.raises(st.InfeasibleError):
        st.advise("constant:1h", tasks=480, machine=machine, deadline="12h")
    pilot = np.random.default_rng(0).gamma(9, 20, 100)
    two = st.advise(pilot, tasks=20_000, machine=site(only={"wait": "3h"}), deadline="9h")
    assert two.cleanup and two.wait == 6 * 3600 and two.total_walltime <= 3 * 3600


@pytest.mark.parametrize(
    ("caps", "needs", "at_once"),
    [
        ({"max_cores": 40}, {}, 32),
        ({"max_cores": 6}, {"cores": 2}, 3),
        ({"max_gpus": 4}, {"gpus": 1}, 4),
    ],
)
def test_a_users_cap_on_cores_or_gpus_holds(site, caps, needs, at_once):
    job = {"tasks": 900, "machine": site(only=caps | {"gpus_per_node": 2})} | needs
    assert st.advise(LAW, max_idle=0.9, **job).workers == at_once
    assert st.advise_array(LAW, **job).throttle == (at_once if needs else 40)


@pytest.mark.parametrize("array", [(), ("--array", "--gpus", 4)])
def test_a_preemptible_queue_gets_no_promise(cli, array):
    job = "size", LAW, "--tasks", 60, "--machine", "polaris", "--queue", "preemptable", *array
    _, script, advice = cli(*job, "--script", "pbs")
    assert "% confidence" not in advice and "at most" not in advice and "preempted" in advice
    assert script.count("#PBS -r y") == 1
    assert json.loads(cli(*job, "--json")[1])["confidence"] is None


def sacct(tmp_path, cpus):
    rows = (f"{n}|COMPLETED|{1000 + n}|{cpus}\n" for n in range(100))
    (tmp_path / "sacct.txt").write_text("".join(["JobID|State|ElapsedRaw|AllocCPUS\n", *rows]))
    return tmp_path / "sacct.txt"


@pytest.mark.parametrize("cpus", [2, 8, 32])
def test_logged_cpus_survive_a_round_trip(site, tmp_path, cpus):
    for machine in site(only={"threads_per_core": 2}), site("threads_per_core = 2", only={}):
        advice = st.advise_array(sacct(tmp_path, cpus), tasks=200, machine=machine)
        assert f"--cpus-per-task={cpus}\n" in advice.script("slurm")


@pytest.mark.parametrize(("machine", "cpus"), [("frontier", 112), ("aurora", 208), ("polaris", 64)])
def test_all_of_a_nodes_threads_are_a_whole_node(tmp_path, machine, cpus):
    advice = st.advise(sacct(tmp_path, cpus), tasks=200, machine=machine)
    assert (advice.needs.nodes, advice.workers_per_node) == (1, 1)
    assert machine != "frontier" or "--cpus-per-task=56" in advice.script("slurm")


def test_a_script_for_aurora(tmp_path):
    (commands := tmp_path / "c.txt").write_text("true\n" * 50)
    script = st.advise(LAW, commands=commands, machine="aurora", gpus=1).script("pbs")
    assert (
        script.startswith("#!/bin/bash -l\n") and "-V" not in script and "--gpu-tiles 2" in script
    )
    with pytest.raises(ValueError, match="has 894 GiB"):
        st.advise(LAW, tasks=9, machine="aurora", memory="1000G")


@needs_faults
def test_the_shared_faults():
    left = st.eta(FAULTS / "pilot-then-job.tasks.jsonl", tasks=300, walltime="6h")
    assert left.state.elapsed / 3600 == pytest.approx(1.6, abs=0.1)
    assert left.as_dict()["walltime"]["chance"] > 0.95
    advice = st.advise_array(FAULTS / "long-tasks.csv", tasks=6050, machine=FAULTS / "site.toml")
    assert advice.arrays[-1].round == 2


def test_a_queue_for_gpus_takes_no_job_without_them(site):
    machine = site(small={"max_nodes": 1}, gpu={"gpus_per_node": 4, "min_gpus": 1})
    assert st.advise(LAW, tasks=99, machine=machine, deadline="2h", gpus=0.5).queue == "gpu"
    with pytest.raises(st.InfeasibleError, match="In small"):
        st.advise(LAW, tasks=99, machine=machine, deadline="2h")
