#!/usr/bin/env bash
# Holds the file of `sched-theory machine` against a real Slurm, as the user nobody.
#   ./dev benchmarks/slurm_rules.sh
# Slurm must accept a job at each written limit, and refuse one just past it. Real jobs check the
# charges and the jobs at once. Saved output must give the same file as asking.
# It runs on the cluster of slurm_cluster.sh, with more partitions and rules.
set -euo pipefail
if [[ "${1:-}" != --inside ]]; then
    exec "$(dirname "$0")/slurm_cluster.sh" "$0" --inside
fi
{
    # Without DenyOnLimit, a job past a limit is accepted and then waits for ever.
    sacctmgr -i modify qos normal set Flags=DenyOnLimit
    sacctmgr -i add qos part MaxWall=10 MaxTRES=node=1 MaxJobsPerUser=3 Flags=DenyOnLimit
    sacctmgr -i add qos over MaxWall=20 MaxJobsPerUser=1 MaxTRESPerUser=gres/gpu=3 \
        Flags=DenyOnLimit,OverPartQOS
    sacctmgr -i add qos lifted MaxWall=3:00:00 GrpTRES=cpu=8 UsageFactor=2 \
        Flags=DenyOnLimit,PartitionTimeLimit,PartitionMaxNodes,PartitionMinNodes
    sacctmgr -i add account lab Parent=physics MaxSubmitJobs=9
    sacctmgr -i add user nobody Account=lab QOS=normal,long,over,lifted MaxJobs=4
    sacctmgr -i add user nobody Account=lab Partition=own QOS=normal MaxWall=7 MaxTRES=cpu=2
} > accounts.log
cat >> "$SLURM_CONF" <<'CONF'
PriorityFlags=MAX_TRES
PartitionName=DEFAULT MaxTime=1:00:00 PriorityTier=1 PreemptMode=OFF
PartitionName=ruled Nodes=node[1-2] QOS=part
PartitionName=own Nodes=node[1-2]
PartitionName=single Nodes=node[1-2] MaxNodes=1 DenyQos=long,over
PartitionName=wide Nodes=node[1-2] MinNodes=2 OverSubscribe=EXCLUSIVE AllowQos=normal,lifted
PartitionName=slice Nodes=smt1 MaxCPUsPerNode=6 MaxMemPerNode=3000 AllowQos=normal TRESBillingWeights=CPU=1,Mem=4G
PartitionName=mixed Nodes=node[1-2],gpu1,smt1 AllowQos=normal
PartitionName=down Nodes=node1 State=DRAIN
PartitionName=staff Nodes=node1 AllowGroups=root
PartitionName=denied Nodes=node1 DenyAccounts=lab
PartitionName=parent Nodes=node1 AllowAccounts=physics
PartitionName=admins Nodes=node1 RootOnly=YES
PartitionName=reserved Nodes=node1 ReqResv=YES
CONF
scontrol reconfigure
sleep 3
chown nobody . "$TMPDIR"

SINFO_FORMAT=%P SACCT_FORMAT=JobID SLURM_TIME_FORMAT=%s sched-theory machine --out live.toml > table
(scontrol show config; scontrol show partition; scontrol show node) > saved.txt
(sacctmgr -p show qos; sacctmgr -p show user root; sacctmgr -p show assoc users=root) >> saved.txt
sched-theory machine saved.txt --out saved.toml > table
diff <(grep -vE '^(#|source)' live.toml) <(grep -vE '^(#|source)' saved.toml)
for form in '-N -l' '-o %all' '-e -O partition,cpus,memory,gres,time,nodes'; do
    sinfo $form | sched-theory machine - | grep 'memory_per_node = "4000M"' > table
done

python - <<'PYTHON'
import grp
import math
import os
import pwd
import re
import subprocess
import time
from pathlib import Path

from sched_theory.model.queues import HARDWARE
from sched_theory.model.slurm import ask_slurm, machine_file


def run(line):
    return subprocess.run(line.split(), capture_output=True, text=True)


def cancel():
    run("scancel --me")
    while run("squeue -h").stdout:
        time.sleep(0.2)


def expect(is_accepted, options):
    global trials
    trials += 1
    # --test-only overlooks the flags that lift a partition's limits on nodes.
    is_real = re.match("-p (single|wide) -q lifted", options)
    done = run(f"sbatch {'-o /dev/null' if is_real else '--test-only'} --wrap=true {options}")
    if is_real:
        cancel()
    if (done.returncode == 0) != is_accepted:
        wrong.append(f"{options}: {done.stderr.strip()}")


def running(options, count):
    """The jobs' resources, once so many run and Slurm has had the time to start one more."""
    run(f"sbatch --output=/dev/null {options} sleep.sh")
    for _ in range(150):
        if len(run("squeue -h -t R").stdout.splitlines()) >= count:
            break
        time.sleep(0.2)
    time.sleep(1.5 * ("--array" in options))
    found = run("squeue -h -t R -O tres-alloc:200").stdout.split()
    cancel()
    return found


# root may use any QOS. The imports come first, as others may be unable to read the install.
machine_file(ask_slurm())
os.setgroups([])
os.setgid(grp.getgrnam("nogroup").gr_gid)
os.setuid(pwd.getpwnam("nobody").pw_uid)
Path("sleep.sh").write_text("#!/bin/sh\nexec sleep 100\n")
machine, wrong, trials = machine_file(ask_slurm()).machine, [], 0
for name in "private", "down", "staff", "denied", "parent", "admins", "reserved":
    assert name not in {queue.name for queue in machine.queues}, name
    expect(False, f"-p {name}")
for name in {queue.name for queue in machine.queues}:
    for qos in "normal", "long", "over", "lifted", "part":
        if (name, qos) not in {(queue.name, queue.qos or "normal") for queue in machine.queues}:
            expect(False, f"-p {name} -q {qos} -N {1 + (name == 'wide')} -t 1")
assert {queue.name for queue in machine.queues if queue.preemptible} == {"scavenge"}

for queue in machine.queues:
    node = {name: getattr(machine, name) for name in HARDWARE} | queue.hardware
    cores, threads, memory, gpus, _ = node.values()
    where = f"-p {queue.name}" + f" -q {queue.qos}" * bool(queue.qos)
    small, wide = (f"{where} -N {nodes} -t 1" for nodes in (queue.min_nodes, queue.max_nodes))
    cpus = min(cores, queue.max_cores // queue.min_nodes) * threads
    full = f"-c {cpus} --mem={memory / 2**20:.0f}" + f" --gpus-per-node={gpus}" * bool(gpus)
    expect(True, f"{small} {full}")
    expect(True, wide)
    if queue.max_nodes * cores <= queue.max_cores and queue.max_nodes * gpus <= queue.max_gpus:
        expect(True, f"{wide} {full}")
    if queue.name != "mixed":  # whose larger nodes can give more
        expect(False, f"{small} -c {cores * threads + 1}")
        expect(False, f"{small} --mem={memory / 2**20 + 1:.0f}")
        expect(False, f"{small} --gpus-per-node={gpus + 1}")
    expect(False, f"{small} -N {queue.max_nodes + 1} {full}")
    if queue.min_nodes > 1:
        expect(False, f"{small} -N {queue.min_nodes - 1}")
    minutes = round(min(queue.max_walltime / 60, 500_000))
    expect(True, f"{small} -t {minutes}")
    expect(math.isinf(queue.max_walltime), f"{small} -t {minutes + 1}")
    for extra, is_accepted in (0, True), (1, False):
        expect(is_accepted, f"{small} -a 0-{machine.largest_array(queue) - 1 + extra}")
        if queue.max_nodes * cores >= queue.max_cores:
            expect(is_accepted, f"{wide} -n {queue.max_cores * threads + extra}")
        if gpus:
            expect(is_accepted, f"{wide} -G {queue.max_gpus + extra}")

    if cpus == cores * threads and queue.name != "mixed":
        factor = {"long": 1.5, "lifted": 2}.get(queue.qos, 1)
        billed = int(re.search(r"billing=(\d+)", running(f"{small} {full}", 1)[0])[1])
        if billed != int(queue.charge * cores * queue.min_nodes / factor + 0.01):
            wrong.append(f"{queue.label}: billing={billed}, and charge = {queue.charge}")
    if queue.name in ("cpu", "ruled"):
        jobs = len(running(f"{small} --array=0-4", queue.max_running))
        if jobs != queue.max_running:
            wrong.append(f"{queue.label}: {jobs} jobs ran, and max_running = {queue.max_running}")
assert all(queue.wait for queue in machine_file(ask_slurm()).machine.queues if queue.name == "cpu")
print(*wrong, f"{len(machine.queues)} queues, {trials} trials, {len(wrong)} wrong", sep="\n")
raise SystemExit(bool(wrong))
PYTHON
echo "$(sinfo --version) agrees with the file."
