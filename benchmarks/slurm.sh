#!/usr/bin/env bash
# Tries job scripts and the runner on a real Slurm, whose nodes are all this machine.
#   ./dev benchmarks/slurm.sh [scripts|runner]
# scripts: a block, one with its clean-up, one in two parts, and a bundled array, each unedited.
# runner:  a job file and a sized run, and runs cut short by SIGTERM, SIGKILL and the wall time.
# It runs on the cluster of slurm_cluster.sh, which says what must be installed.
set -euo pipefail
if [[ "${1:-}" != --inside ]]; then
    exec "$(dirname "$0")/slurm_cluster.sh" "$0" --inside "${1:-scripts runner}"
fi
work="$PWD"

await() {
    for _ in $(seq "${2:-300}"); do
        eval "$1" && return
        sleep 0.2
    done
    echo "Gave up on: $1" >&2
    tail "$work"/../*.log >&2
    exit 1
}

cat > cluster.toml <<'TOML'
scheduler = "slurm"
cores_per_node = 4
memory_per_node = "4000M"
gpus_per_node = 2
max_array = 11
[[queue]]
name = "gpu"
max_nodes = 2
max_walltime = "1h"
TOML

# Leaves job.sh, and any commands-2.sh and so on, in the folder $2, for the case $1.
write_scripts() {
    local -A own=(
        [block]="--startup 30s --budget 9"
        [cleanup]="--startup 30s --budget 9 --fraction 90%"
        [parts]="--startup 54s --budget 9 --max-walltime 1m"
        [array]="--startup 30s --array"
    )
    (cd "$2" && sched-theory size uniform:min=0.1s,max=0.8s --machine "$work/cluster.toml" \
        --cores 2 --memory 500M --gpus 1 ${own[$1]} \
        --script slurm --account physics --commands commands.txt > job.sh 2> advice.txt)
}

check_case() {
    local folder="$work/$1 'case' \$x" script
    mkdir "$folder"
    for n in {1..60}; do
        printf 'sleep 0.%d; echo %d "$(hostname):$CUDA_VISIBLE_DEVICES" >> ran\r\n' $((n % 8 + 1)) $n
        ((n % 20)) || printf '\r\n# a comment\r\n'
    done > "$folder/commands.txt"
    write_scripts "$1" "$folder"
    cd "$folder"
    for script in job.sh $(compgen -G "commands-*.sh"); do sbatch --parsable "$script"; done > jobs
    await '[[ -z $(squeue --noheader) ]]' 1500
    for job in $(< jobs); do scontrol --oneliner show job "$job"; done > ended
    if grep -v 'JobState=COMPLETED' ended || ! cut -d' ' -f1 ran | sort -n | cmp - <(seq 60); then
        tail slurm-*.out >&2
        exit 1
    fi
    [[ $(cut -d' ' -f2 ran | sort -u | xargs) == "gpu1:0 gpu1:1 gpu2:0 gpu2:1" ]]
    [[ $1 != cleanup && $1 != parts ]] || grep -q 'of them earlier' "slurm-$job.out"
    echo "$1: 60 commands ran once each, in jobs of" $(grep -oP 'RunTime=\K\S+' ended)
    cd "$work"
}

check_scripts() {
    for kind in block cleanup parts array; do check_case $kind; done
    rm -rf "$TMPDIR"/{pymp,sched-theory-task}-*  # of workers, which srun ends with SIGKILL
}

check_runner() {
    cat > jobs.xml <<'XML'
<jobs>
  <job name="first" batch="slurm">
    <command line="echo $SLURM_JOB_PARTITION $SLURM_MEM_PER_CPU > first"/>
    <run mode="global" queue="cpu" hosts="node2" priority="-5" memory1="200 MB"/>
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
}

for part in $2; do "check_$part"; done
[[ -z $(ls "$TMPDIR") ]]
echo "$(sinfo --version): all runs ended as they should, and no job is left."
