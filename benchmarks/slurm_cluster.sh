#!/usr/bin/env bash
# Runs a command on a real Slurm cluster with accounting, whose nodes are all this machine.
#   benchmarks/slurm_cluster.sh COMMAND...
# The command starts in a fresh folder, so give its files by their full paths.
# Needs root, and Debian's slurmctld, slurmd, slurm-client, slurmdbd, munge, mariadb-server and
# iproute2. Each cluster has its own folder, processes and network, which is only loopback.
#
#   partition  nodes                                    rules
#   cpu        node[1-2]: 4 CPUs, 4000M                 the default; 1 h
#   gpu        gpu[1-2]: 4 CPUs, 4000M, 2 GPUs          2 h; a full node is billed as 24 CPUs
#   long       smt1: 4 cores of 2 threads, 8000M        no time limit; only with --qos=long
#   scavenge   node[1-2]                                4 h; a quarter of the price; cpu preempts it
#   private    node2                                    only for the account chemistry
set -euo pipefail
if [[ "${1:?give a command to run on the cluster}" != --inside ]]; then
    # A socket's path must be short, which $TMPDIR need not be.
    site="$(mktemp -d /tmp/slurm.XXXXXX)"
    trap 'rmdir "$site"' EXIT
    [[ $1 != */* ]] || set -- "$(realpath --no-symlinks "$1")" "${@:2}"
    # When the first process of a PID namespace ends, so do the daemons and any jobs.
    setpriv --pdeathsig KILL unshare --net --uts --ipc --pid --kill-child --mount-proc \
        "$0" --inside "$site" "$@"
    exit
fi
site="$2"
shift 2
ip link set lo up
# Slurm resolves names with AI_ADDRCONFIG, for which 127.0.0.1 alone does not count as an address.
ip address add 127.0.0.2/8 dev lo
hostname localhost
# These files go with the namespace, even if a signal leaves the daemons no time to stop.
mount -t tmpfs -o mode=755 tmpfs "$site"
cd "$site"
nodes=(node1 node2 gpu1 gpu2 smt1)
echo "127.0.0.1 localhost ${nodes[*]}" > hosts
mount --bind hosts /etc/hosts
mkdir state work tmp database-tmp "${nodes[@]/#/spool-}"

export SLURM_CONF="$site/slurm.conf"
cat > "$SLURM_CONF" <<CONF
ClusterName=trial
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$site/munge.socket
StateSaveLocation=$site/state
SlurmdSpoolDir=$site/spool-%n
SlurmctldPidFile=$site/slurmctld.pid
SlurmdPidFile=$site/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MaxArraySize=11
GresTypes=gpu
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStoragePass=$site/munge.socket
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu
EnforcePartLimits=ALL
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=node[1-2] Port=[6821-6822] CPUs=4 RealMemory=4000
NodeName=gpu[1-2] Port=[6823-6824] CPUs=4 RealMemory=4000 Gres=gpu:2
NodeName=smt1 Port=6825 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=8000
PartitionName=DEFAULT State=UP PriorityTier=2
PartitionName=cpu Nodes=node[1-2] Default=YES MaxTime=1:00:00
PartitionName=gpu Nodes=gpu[1-2] MaxTime=2:00:00 TRESBillingWeights=CPU=1,GRES/gpu=10
PartitionName=long Nodes=smt1 MaxTime=UNLIMITED AllowQos=long
PartitionName=scavenge Nodes=node[1-2] MaxTime=4:00:00 PriorityTier=1 TRESBillingWeights=CPU=0.25
PartitionName=private Nodes=node2 AllowAccounts=chemistry
CONF
cat > slurmdbd.conf <<CONF
AuthInfo=socket=$site/munge.socket
DbdHost=localhost
PidFile=$site/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
CONF
chmod 600 slurmdbd.conf
# Slurm takes any device file for a GPU. These are copies of /dev/null.
mknod device0 c 1 3
mknod device1 c 1 3
echo "NodeName=gpu[1-2] Name=gpu File=$site/device[0-1]" > gres.conf

await() {
    for _ in $(seq 600); do
        eval "$1" &> awaited.log && return
        sleep 0.2
    done
    echo "Gave up on: $1" >&2
    tail ./*.log >&2
    exit 1
}
trap 'exit 130' INT
trap 'exit 143' TERM
mungekey --create --keyfile munge.key
munged --foreground --key-file "$site/munge.key" --socket "$site/munge.socket" \
    --pid-file "$site/munge.pid" --seed-file "$site/munge.seed" 2> munged.log &
database=(--no-defaults --user=root --datadir="$site/database" --tmpdir="$site/database-tmp"
    --innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0)
mariadb-install-db "${database[@]}" --auth-root-authentication-method=normal --skip-test-db \
    &> database.log || { cat database.log >&2; exit 1; }
mariadbd "${database[@]}" --bind-address=127.0.0.1 --socket="$site/database.socket" \
    &>> database.log &
await '[[ -S munge.socket && -S database.socket ]]'
slurmdbd -D &> slurmdbd.log &
await 'sacctmgr show qos'
user="$(id -un)"
{
    sacctmgr -i add cluster trial
    sacctmgr -i add qos long MaxTRESPerUser=cpu=6 MaxJobsPerUser=2 MaxSubmitJobsPerUser=5 \
        UsageFactor=1.5 Flags=DenyOnLimit
    sacctmgr -i add account physics,chemistry
    sacctmgr -i add user "$user" Account=physics QOS=normal,long DefaultQOS=normal
    sacctmgr -i modify user "$user" set DefaultAccount=physics
} &> accounts.log || { cat accounts.log >&2; exit 1; }
slurmctld -D &> slurmctld.log &
for node in "${nodes[@]}"; do
    unshare --uts bash -c "hostname $node; exec slurmd -D -N $node" &> "$node.log" &
done
await '[[ $(sinfo --noheader --format %T) == idle ]]'

cd work
TMPDIR="$site/tmp" "$@"
