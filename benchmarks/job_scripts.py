"""Writes the scripts that slurm.sh submits, in the order of their submission.

    job_scripts.py block|cleanup|parts|array FOLDER

It reads FOLDER/commands.txt and cluster.toml, and writes FOLDER/1.sh, FOLDER/2.sh and so on.
"""

import sys
from dataclasses import replace
from pathlib import Path

from sched_theory.model.commands import count_commands
from sched_theory.model.machines import load_machine
from sched_theory.model.needs import Needs, memory_size
from sched_theory.sizing.scripts import Block, JobArray, array_script, block_script


def scripts(kind, folder):
    machine, needs = load_machine("cluster.toml"), Needs(2, memory_size("500M"), gpus=1)
    job = {"walltime": 120, "needs": needs, "machine": machine, "queue": "cpu", "account": "A"}
    job["commands"] = "commands.txt"
    if kind == "array":
        tasks = count_commands(folder / "commands.txt")
        return [array_script(JobArray(tasks=tasks, bundle=9, **job), "slurm")]
    block = Block(nodes=2, workers_per_node=machine.fit(needs)[0], **job)
    blocks = {
        "block": [block],
        "cleanup": [replace(block, stop_at=0.9), replace(block, nodes=1, resumes=True)],
        "parts": [replace(block, part=(1, 2)), replace(block, part=(2, 2), resumes=True)],
    }
    return [block_script(each, "slurm") for each in blocks[kind]]


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    for number, script in enumerate(scripts(sys.argv[1], folder), 1):
        (folder / f"{number}.sh").write_text(script + "\n")
