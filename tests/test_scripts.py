"""Machines, and job scripts that bash really runs. benchmarks/slurm.sh gives them to Slurm."""

import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as hs

from sched_theory import runner
from sched_theory.model.machines import Machine, load_machine
from sched_theory.model.needs import Needs, memory_size
from sched_theory.sizing.scripts import Block, JobArray, array_script, block_script

pytestmark = pytest.mark.slow

GIB = 2**30
AURORA, FRONTIER, POLARIS = map(load_machine, ("aurora", "frontier", "polaris"))
ODD_NAME = "-a 'b\" $(touch hacked)\n#PBS -q x\n.txt"
QUEUE = '\n[[queue]]\nname = "q"\nmax_nodes = 9\nmax_walltime = "1h"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "it's {a} $folder").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PBS_O_WORKDIR", str(folder))
    for name in "SLURM_JOB_ID", "SLURM_JOB_NUM_NODES", "PBS_NODEFILE", "CUDA_VISIBLE_DEVICES":
        monkeypatch.delenv(name, raising=False)


def bash(script, **env):
    env = os.environ | {name: str(value) for name, value in env.items()}
    return subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)


def directives(script):
    return re.findall(r"^#(?:PBS|SBATCH) (.*)", script, re.MULTILINE)


@pytest.mark.parametrize(
    ("machine", "needs", "expected"),
    [
        (POLARIS, Needs(), (32, "cores")),
        (POLARIS, Needs(gpus=1), (4, "gpus")),
        (POLARIS, Needs(gpus=0.4), (8, "gpus")),
        (POLARIS, Needs(gpus=1 / 3), (12, "gpus")),
        (POLARIS, Needs(2, 100 * GIB), (5, "memory")),
        (AURORA, Needs(8, gpus=4), (1, "gpus")),
        (FRONTIER, Needs(nodes=1), (1, "nodes")),
        (replace(FRONTIER, workers_per_node=5), Needs(8), (5, "workers_per_node")),
        (Machine(), Needs(8, GIB, 1), (1, "workers_per_node")),
    ],
)
def test_the_scarcest_resource_fills_a_node(machine, needs, expected):
    assert machine.fit(needs) == expected


def machine_of(text):
    Path("site.toml").write_text(text if "[[queue]]" in text else text + QUEUE)
    return load_machine("site.toml")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: POLARIS.fit(Needs(gpus=5)), "has 4 GPUs"),
        (lambda: POLARIS.fit(Needs(memory=600 * GIB)), "has 512 GiB"),
        (lambda: POLARIS.fit(Needs(gpus=1), 32), "has the gpus for 4 tasks"),
        (lambda: POLARIS.fit(Needs(nodes=2)), "span nodes"),
        (lambda: machine_of("workers_per_node = 64").fit(Needs(8)), "write cores_per_node = 64"),
        (lambda: machine_of("cores_per_node = 8").fit(Needs(gpus=1)), "add gpus_per_node"),
        (lambda: machine_of("cores_per_node = 8\nmemory_per_node = 256"), "has no unit"),
        (lambda: machine_of('cores_per_node = 8\ndirectives = ["-x\\nrm"]'), "give options"),
        (lambda: machine_of('cores_per_node = 8\ndirectives = ["-x"]'), "no scheduler"),
        (lambda: machine_of(f'cores_per_node = 8{QUEUE}min_walltime = "2h"'), "swap them"),
        (lambda: memory_size("16"), "write 16M or 16G"),
        (lambda: memory_size(16), "16 bytes"),
        (lambda: memory_size("-1G"), "like 500 MB"),
        (lambda: Needs(cores=float("nan")), "cores is nan"),
        (lambda: array_script(JobArray(tasks=9, walltime=60, machine=AURORA), "slurm"), "runs pbs"),
        (lambda: array_script(JobArray(tasks=1002, walltime=60), "slurm"), "at most 1,001"),
        (
            lambda: array_script(
                JobArray(tasks=3, walltime=60, machine=POLARIS, queue="capacity"), "pbs"
            ),
            "at most 2 ",
        ),
        (
            lambda: array_script(JobArray(tasks=1, walltime=60, account="a\nrm"), "pbs"),
            "no account",
        ),
        (lambda: runner.Allocation(), "inside a Slurm or PBS job"),
        (lambda: runner.preview(runner.pipelines(["a", "b"]), part=(3, 2)), "the part is 3"),
    ],
)
def test_refusals_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_block_asks_for_what_it_assumes_and_what_the_site_requires():
    block = Block(nodes=3, workers_per_node=4, needs=Needs(2, 16 * GIB, 1), walltime=90)
    assert directives(block_script(replace(block, machine=AURORA, queue="capacity"), "pbs")) == [
        "-l select=3:ncpus=208:mem=65536mb:ngpus=4:ompthreads=2",
        "-l walltime=00:05:00",
        "-q capacity",
        "-l place=scatter",
        "-l filesystems=home:flare",
        "-A YOUR_ACCOUNT",
        "-k doe",
    ]
    shared = directives(block_script(replace(block, account="A"), "slurm"))
    assert {"--cpus-per-task=8", "--mem=65536M", "--gpus-per-node=4", "--account=A"} < set(shared)
    whole = directives(block_script(replace(block, machine=FRONTIER), "slurm"))
    assert {"--cpus-per-task=56", "--mem=0", "--exclusive"} < set(whole)


def test_what_is_unknown_is_marked_and_a_body_can_be_appended():
    block = Block(nodes=1, workers_per_node=1, walltime=60, machine=POLARIS)
    script = block_script(block, "pbs")
    assert script.count("# TODO") == 3 and bash(script + "\necho ran").stdout == "ran\n"
    known = replace(block, account="A", filesystems="home", commands="c.txt")
    assert "TODO" not in block_script(known, "pbs")


def test_array_directives():
    def of(**job):
        return directives(array_script(JobArray(tasks=10, walltime=60, **job), "pbs"))

    assert {"-J 0-3", "-r y"} < set(of(bundle=3))
    assert "-J 0-9%2" in of(throttle=2)
    assert not [line for line in of(bundle=10) if line.startswith("-J")]


def test_an_element_runs_all_its_commands_and_fails_if_one_did():
    lines = [
        "false | cat\techo never",
        "cat; echo \"it's\" '$x' \\\\n",
        "echo 3",
        "echo 4",
        "echo 5",
    ]
    Path(ODD_NAME).write_text("\n".join(lines))
    array = JobArray(tasks=5, bundle=3, walltime=60, commands=ODD_NAME, notes=("a\nexit",))
    script = array_script(array, "pbs")
    first, second = (bash(script, PBS_ARRAY_INDEX=index) for index in (0, 1))
    assert (first.returncode, first.stdout) == (1, "it's $x \\n\n3\n")
    assert (second.returncode, second.stdout) == (0, "4\n5\n")
    assert "-q x" not in directives(script) and not Path("hacked").exists()
    chosen = array_script(replace(array, selection=[4, 2, 3], bundle=2, log="new"), "slurm")
    assert [bash(chosen, SLURM_ARRAY_TASK_ID=n).stdout for n in (0, 1)] == ["5\n3\n", "4\n"]
    Path(ODD_NAME).write_text("\n".join(lines[1:]))
    changed = bash(script, PBS_ARRAY_INDEX=0)
    assert (changed.returncode, changed.stdout) == (2, "") and "5 commands" in changed.stderr


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(hs.data(), hs.integers(1, 2), hs.integers(1, 4))
def test_an_array_and_the_runner_agree_on_what_a_command_is(data, stages, lines):
    def any_of(*options):
        return data.draw(hs.sampled_from(options))

    text = any_of("", "\ufeff")
    for line in range(lines):
        end = any_of("\n", "\r\n", "\r")
        cells = [f"echo {line}.{n}" + any_of("", " '#é'", " # note") for n in range(stages)]
        text += any_of("", end, f" \t{end}", f"\t # note{end}") + any_of("", " ", "\t", " \t ")
        text += (
            any_of("\t", "\t\t", " \t \t ").join(cells) + any_of("", " ", "\t", "\t #x\techo") + end
        )
    Path("c.txt").write_bytes(text.rstrip(any_of("", "\r\n")).encode())
    Path("c.tasks.jsonl").unlink(missing_ok=True)
    array = JobArray(tasks=lines, bundle=9, walltime=60, commands="c.txt")
    expected = bash("\n".join(task.command for task in runner.read_plan("c.txt").tasks)).stdout
    assert bash(array_script(array, "slurm")).stdout == expected and array.tasks == lines


def test_two_parts_and_a_clean_up_complete_each_command_once(monkeypatch):
    """The stand-in for mpiexec starts a node's workers twice, on this machine."""
    Path("nodes").write_text("a\na\nb\n")
    Path("launch").write_text('#!/bin/bash\nfor _ in $(seq $1); do "${@:2}" & done; wait')
    Path("launch").chmod(0o755)
    monkeypatch.setenv("PBS_NODEFILE", "nodes")
    lines = [f"echo {n} $ZE_AFFINITY_MASK $OMP_NUM_THREADS >> ran" for n in range(12)]
    lines[0] = f"until [ -e go ]; do sleep 0.1; done; {lines[0]}"
    Path(ODD_NAME).write_text("\n".join(lines))
    machine = Machine(node_launcher="./launch {nodes}")
    block = Block(nodes=2, workers_per_node=1, needs=Needs(3, gpus=2), walltime=60, machine=machine)
    block = replace(block, commands=ODD_NAME, log="log")

    def ran_after(**changes):
        script = block_script(replace(block, **changes), "pbs")
        result = bash(script.replace(" run ", " run --address 127.0.0.1 "))
        assert result.returncode == 0, result
        return sorted(
            int(line.removesuffix(" 0,1 3")) for line in Path("ran").read_text().splitlines()
        )

    assert ran_after(part=(1, 2), stop_at=0.8) == [2, 4, 6, 8, 10]
    assert ran_after(part=(2, 2), resumes=True) == [*range(1, 12)]
    Path("go").touch()
    assert ran_after(resumes=True) == [*range(12)]
    statuses = [json.loads(line).get("status") for line in Path("log").read_text().splitlines()]
    assert (statuses.count("completed"), statuses.count("stopped")) == (12, 1)
    assert not Path("hacked").exists()


@pytest.mark.parametrize(
    ("launcher", "cause"),
    [("bash -c 'echo refused >&2; exit 1'", "refused"), ("bash -c 'sleep 60'", "not reported")],
)
def test_an_allocation_is_given_back_if_no_worker_comes(monkeypatch, launcher, cause):
    monkeypatch.setattr(
        "sched_theory.runner.pools._START_UP_LIMIT", 60 if cause == "refused" else 0.5
    )
    allocation = runner.Allocation(nodes=1, node_launcher=launcher, address="127.0.0.1")
    report = runner.run(runner.pipelines(["true"]).on(allocation), "log")
    assert report.left == 1 and cause in report.fault
