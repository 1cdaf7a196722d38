#!/usr/bin/env bash
# Runs a job file and a sized pipeline run on a real one-node Slurm, and cuts runs short by
# SIGTERM, by SIGKILL and by the wall time.
# Needs root, and Debian's slurmctld, slurmd, slurm-client and munge:
#   ./dev benchmarks/slurm.sh
# All of it happens in a network namespace that has only loopback.
set -euo pipefail
if [[ "${1:-}" != --inside ]]; then
    exec unshare --net --uts "$0" --inside
fi
ip link set lo up
# Slurm resolves names with AI_ADDRCONFIG, for which 127.0.0.1 alone does not count as an address.
ip address add 127.0.0.2/8 dev lo
hostname localhost
work="$(mktemp -d)"
chmod 755 "$work"
cd "$work"
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -rf "$work"' EXIT

export SLURM_CONF="$work/slurm.conf"
cat > "$SLURM_CONF" <<CONF
ClusterName=trial
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=cpu Nodes=localhost Default=YES State=UP
CONF
mkdir state spool tmp
export TMPDIR="$work/tmp"
mungekey --create --keyfile munge.key
munged --foreground --key-file "$work/munge.key" --socket "$work/munge.socket" \
    --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" 2> munged.log &
daemons+=($!)

await() {
    for _ in $(seq "${2:-300}"); do
        eval "$1" && return
        sleep 0.2
    done
    echo "Gave up on: $1" >&2
    tail ./*.log >&2
    exit 1
}
await '[[ -S munge.socket ]]'
slurmctld -D 2> slurmctld.log &
daemons+=($!)
slurmd -D 2> slurmd.log &
daemons+=($!)
await '[[ $(sinfo --noheader --format %T) == idle ]]'

cat > jobs.xml <<'XML'
<jobs>
  <job name="first" batch="slurm">
    <command line="echo $SLURM_JOB_PARTITION $SLURM_MEM_PER_CPU > first"/>
    <run mode="global" queue="cpu" hosts="localhost" priority="-5" memory1="200 MB"/>
  </job>
  <job name="second" dependency="first"><command line="cp first second"/></job>
</jobs>
XML
sched-theory run jobs.xml --walltime 10m --address 127.0.0.1
[[ $(< second) == "cpu 200" ]]

for n in {1..60}; do printf 'sleep 0.0%d\tsleep 0.%d\n' $n $n; done > pipelines.txt
on_slurm=(--batch slurm --walltime 10m --address 127.0.0.1)
sched-theory run pipelines.txt "${on_slurm[@]}" --workers 2 --pilot 40
sched-theory run pipelines.txt "${on_slurm[@]}" --resume --policy two-stage \
    --advise --times pipelines.tasks.jsonl --nodes 1 --workers-per-node 4
[[ $(grep -c '"completed"' pipelines.tasks.jsonl) == 120 ]]

echo 'echo $$ > task.pid; exec sleep 300' > long.txt
no_job_is_left='[[ -z $(squeue --noheader) ]] && ! ps -o stat= -p "$(< task.pid)" | grep -qv Z'
for signal in TERM KILL; do
    rm -f task.pid
    sched-theory run long.txt "${on_slurm[@]}" --log "$signal.jsonl" &
    await '[[ -s task.pid ]]'
    kill -$signal $!
    wait $! || [[ $? == $((128 + $(kill -l $signal))) ]]
    await "$no_job_is_left" 50
done

status=0
sched-theory run long.txt "${on_slurm[@]}" --walltime 1m || status=$?
[[ $status == 1 ]]
grep -E '"stopped".*"elapsed": ([345][0-9]\.|60\.0,)' long.tasks.jsonl
await "$no_job_is_left"
[[ -z $(ls "$TMPDIR") ]]
echo "$(sinfo --version): all runs ended as they should, and no job is left."
