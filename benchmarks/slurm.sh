#!/usr/bin/env bash
# Tries job scripts and the runner on a real Slurm, whose nodes are all this machine.
#   ./dev benchmarks/slurm.sh [tutorial|scripts|estimates|queues|runner]
# tutorial:  the manual's five steps, with the machine file that Slurm gives.
# scripts:   a block, one with its clean-up, one in two parts, and arrays, each unedited.
# estimates: a block and arrays, for tasks whose times are estimated.
# queues:    arrays in rounds under a QOS, and a block that is preempted.
# runner:    a job file and a sized run, and runs cut short by SIGTERM, SIGKILL and the wall time.
# All commands are synthetic: they sleep.
# It runs on the cluster of slurm_cluster.sh, which says what must be installed.
set -euo pipefail
if [[ "${1:-}" != --inside ]]; then
    exec "$(dirname "$0")/slurm_cluster.sh" "$0" --inside "${1:-tutorial scripts estimates queues runner}"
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

sched-theory machine --out cluster.toml
export POLL_SECONDS=1

enter() {
    cd "$work"
    rm -rf "$TMPDIR"/{pymp,sched-theory-task}-*  # of workers, which srun ends with SIGKILL
    [[ -z ${1:-} ]] || { mkdir "$1"; cd "$1"; }
}

# Leaves the advice in advice.json, and the scripts beside job.sh.
size() {
    sched-theory size "$@" --commands commands.txt --machine "$work/cluster.toml" \
        --script slurm --out job.sh --json > advice.json
}

advised() {
    python -c 'import json, sys; print(eval(sys.argv[1], json.load(open("advice.json"))))' "$1"
}

submit() {
    if [[ -e submit-job.sh ]]; then bash submit-job.sh > jobs; else sbatch job.sh > jobs; fi
}

# Every job has completed, and each of the $2 commands has written its number to `ran` once.
finish() {
    await '[[ -z $(squeue --noheader) ]]' 3000
    for job in $(grep -o '[0-9]*$' jobs); do scontrol --oneliner show job "$job"; done > ended
    if grep -v JobState=COMPLETED ended || ! cut -d' ' -f1 ran | sort -n | cmp - <(seq "$2"); then
        tail ./*.out >&2
        exit 1
    fi
    echo "$1: $2 commands ran once each, in $(wc -l < ended) jobs in $(advised queue)." \
        "The longest ran $(grep -oP 'RunTime=\K\S+' ended | sort | tail -1)."
}

# The most tasks that the log shows at once, in its last run.
most_at_once() {
    python -c 'import sched_theory as st
print(st.postmortem(log := st.read_log("commands.tasks.jsonl"), run=len(log.runs)).workers)'
}

check_tutorial() {
    enter tutorial
    for n in {1..400}; do  # a sweep from short to long
        printf 'sleep %d.%02d; echo %d >> ran\n' $((n / 100)) $((n % 100)) $n
    done > commands.txt
    sched-theory run commands.txt --pilot 100 --workers 16
    size commands.tasks.jsonl --startup 10s --deadline 3m
    [[ $(advised '(tasks, queue)') == "(300, 'cpu')" ]]
    submit
    await '(($(wc -l < ran) >= 200))' 1500
    sched-theory eta commands.tasks.jsonl | tee eta.txt
    grep -q 'making the wall time' eta.txt && grep -q 'of 400 tasks are done' eta.txt
    finish tutorial 400
    echo "Advice expected $(advised 'round(makespan)') s, and asked for $(advised walltime) s."
    sched-theory report commands.tasks.jsonl --html report.html | sed -n 1,7p
}

check_scripts() {
    local -A own=(
        [block]="--startup 30s --budget 9"
        [cleanup]="--startup 30s --budget 9 --fraction 90%"
        [parts]="--startup 54s --budget 9 --max-walltime 1m"
        [array]="--startup 30s --array --queue gpu"
    )
    for kind in block cleanup parts array; do
        enter "$kind 'case' \$x"
        for n in {1..60}; do
            printf 'sleep 0.%d; echo %d "$(hostname):$CUDA_VISIBLE_DEVICES" >> ran\r\n' \
                $((n % 8 + 1)) $n
            ((n % 20)) || printf '\r\n# a comment\r\n'
        done > commands.txt
        size uniform:min=0.1s,max=0.8s --cores 2 --memory 500M --gpus 1 ${own[$kind]}
        submit
        finish $kind 60
        [[ $(cut -d' ' -f2 ran | sort -u | xargs) == "gpu1:0 gpu1:1 gpu2:0 gpu2:1" ]]
        [[ $kind != cleanup && $kind != parts ]] || grep -q 'of them earlier' "slurm-$job.out"
    done
}

check_estimates() {
    for kind in "" --array; do
        enter "estimates$kind"
        python - << 'PYTHON'
import numpy as np
rng = np.random.default_rng(0)
size = rng.lognormal(0, 1.1, 360)
time = size * rng.lognormal(0, 0.1, 360)
np.savetxt("history.csv", np.c_[size, time][:300], "%.3f", ",", header="size,seconds", comments="")
np.savetxt("new.csv", size[300:], "%.3f", header="size", comments="")
np.savetxt("commands.txt", np.c_[time[300:], 1:61], "sleep %.3f; echo %d >> ran")
PYTHON
        sched-theory run commands.txt --pilot 10 --workers 10 > /dev/null
        size history.csv --tasks new.csv --startup 10s --queue cpu $kind
        submit
        finish "estimates$kind" 60
        echo "Advice expected $(advised 'round(makespan)') s for $(advised tasks) tasks."
    done
}

check_queues() {
    enter rounds  # QOS long takes 5 jobs, and runs 2
    for n in {1..12}; do echo "sleep 2 && echo $n >> ran"; done > commands.txt
    size constant:50s --startup 5s --array --queue long --max-walltime 1m
    submit
    finish "$(advised 'arrays[-1]["round"]') rounds" 12
    [[ $(most_at_once) == 2 ]] && grep -q QOS=long ended

    enter throttle
    for n in {1..30}; do echo "sleep 2; echo said $n; echo $n >> ran"; done > commands.txt
    size constant:3h --array --queue scavenge --throttle 2
    for script in job.sh job-?.sh; do sbatch "$script"; done > jobs  # by hand, too, it must hold
    finish "a throttle of 2" 30
    [[ $(most_at_once) == 2 && $(cat ./*.out | grep -c '^said') == 30 ]]
    (($(ls ./*.out | wc -l) <= 2))

    enter limit
    printf 'sleep 300\necho 1 >> ran\n' > commands.txt
    size constant:1s --startup 1s --array --queue cpu
    submit
    await '[[ -z $(squeue --noheader) ]]' 1500
    grep -q '"stopped"' commands.tasks.jsonl
    echo "An element at its wall time logs its task as stopped."

    for kind in "" --array; do
        enter "preempted$kind"
        for n in {1..40}; do echo "sleep 2 && echo $n >> ran"; done > commands.txt
        size constant:2s --queue scavenge $kind
        submit
        await '[[ -s ran ]]' 1500
        srun --partition cpu --nodes 2 --exclusive sleep 3
        # Slurm holds a requeued job back for two minutes.
        for job in $(squeue --noheader --array --format %i); do
            scontrol update "JobId=$job" StartTime=now
        done
        finish "preempted$kind" 40
        grep -q 'Restarts=1' ended
    done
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

for part in $2; do "check_$part"; enter; done
! ls "$TMPDIR" | grep . || exit
echo "$(sinfo --version): all runs ended as they should, and no job is left."
