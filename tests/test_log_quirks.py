"""What each scheduler's files hold beyond a run time. All files here are synthetic."""

import json

import numpy as np
import pytest

import sched_theory as st

GIB = 2.0**30
DAY = "2026-03-02T"
NINE = 1772442000  # 09:00 on that day, in UTC


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "log").write_text(text)
        return st.read_log(tmp_path / "log", **options)

    return write_and_read


def check(log, expected):
    for name, value in expected.items():
        found = getattr(log, name)
        found = found.tolist() if isinstance(found, np.ndarray) else found
        is_text = name == "name"
        assert found == (value if is_text else pytest.approx(value, nan_ok=True, abs=1e-3)), name


def pbs(clock, kind, job, rest=""):
    return f"03/02/2026 {clock};{kind};{job}.head;{rest}\n"


def pending(*ids, header="JobID|State|Elapsed"):
    """What sacct prints of an array that has one task done, and these rows waiting."""
    rows = "".join(f"{job}|PENDING|00:00:00\n" for job in ids)
    return f"{header}\n7_0|COMPLETED|00:00:09\n{rows}"


def subjob(job, name="a"):
    rest = f"jobname={name} start={NINE} end={NINE + 9} Exit_status=0 "
    return pbs("09:00:09", "E", job, f"{rest}resources_used.walltime=00:00:09")


def condor(code, job, clock, *body):
    lines = "".join(f"\t{line}\n" for line in body)
    return f"{code:03} (5.{job:03}.000) 2026-03-02 {clock} Event\n{lines}...\n"


def qacct(job, failed, seconds, **more):
    fields = {"qname": "q", "jobnumber": job, "taskid": 1, "slots": 4, "failed": failed}
    fields |= {"exit_status": 137 * bool(failed), "ru_wallclock": seconds, **more}
    return "=" * 20 + "\n" + "".join(f"{key:13}{value}\n" for key, value in fields.items())


def slurm_job(number, state, elapsed, **more):
    time = {"elapsed": elapsed, "start": NINE if elapsed else 0, "end": 0, "submission": NINE - 5}
    time["limit"] = {"set": True, "infinite": False, "number": 30}
    return {"job_id": number, "name": "a|b", "state": state, "time": time, **more}


CASES = {
    "sacct: resources": (
        "JobID|State|Elapsed|ExitCode|Submit|Timelimit|MaxRSS|AllocTRES\n"
        f"1|COMPLETED|00:00:40|0:0|{DAY}09:00:00|1-00:00:00||cpu=4,gres/gpu:a100=2,mem=1.50G,node=2\n"
        "1.batch|COMPLETED|00:00:40|0:0|||1024K|\n1.0|COMPLETED|00:00:39|0:0|||2G|\n"
        f"2|FAILED|00:00:09|0:11|{DAY}09:00:07|UNLIMITED||cpu=1,mem=512M,node=1\n",
        {"cores": [4, 1], "gpus": [2, 0], "nodes": [2, 1], "memory": [1.5 * GIB, GIB / 2]}
        | {"peak_memory": [2 * GIB, np.nan], "time_limit": [86400, np.nan]}
        | {"exit_code": [0, 139], "submit": [NINE, NINE + 7]},
    ),
    "sacct: older memory": (
        "JobID|State|Elapsed|NCPUS|NNodes|ReqMem|TimelimitRaw\n1|COMPLETED|00:00:40|2K|16|1Gn|90\n"
        "2|COMPLETED|00:00:40|4|1|2Gc|90\n",
        {"cores": [2048, 4], "memory": [16 * GIB, 8 * GIB], "time_limit": [5400, 5400]},
    ),
    "sacct: requeued, resized, running and waiting": (
        "JobID|State|Elapsed\n1|PREEMPTED|00:00:05\n1|RESIZING|00:00:10\n1|RESIZING|00:00:20\n"
        "1|COMPLETED|00:00:30\n2_1|RUNNING|00:00:07\n2_[2,4-10:2%3]|PENDING|00:00:00\n"
        "3|PENDING|00:00:00\n4_[1-9]|CANCELLED|00:00:00\n5|COMPLETED|-0:00:01\n",
        {"elapsed": [60, 7], "running": [False, True], "waiting": 6, "task": [0, 1]},
    ),
    "sacct: a heterogeneous job": (
        "JobID|State|Elapsed|AllocCPUS\n8+0|COMPLETED|00:00:10|2\n8+1|FAILED|00:00:12|6\n"
        "9|COMPLETED|00:00:03|1\n",
        {"durations": [3], "failed": [12], "cores": [8, 1]},
    ),
    "sacct: a dead step, and a helper that is cancelled": (
        "JobID|State|Elapsed|ExitCode\n1|COMPLETED|00:01:00|0:0\n1.0|COMPLETED|00:00:01|0:0\n"
        "1.1|FAILED|00:00:58|3:0\n2|COMPLETED|00:02:00|0:0\n2.0|CANCELLED|00:02:00|0:15\n"
        "2.1|COMPLETED|00:01:58|0:0\n",
        {"durations": [120], "failed": [60], "exit_code": [3, 0]},
    ),
    "sacct: suspended": (
        f"JobID|State|Start|End|Suspended\n1|COMPLETED|{DAY}09:00:00|{DAY}10:00:00|00:45:00\n",
        {"durations": [900]},
    ),
    "sacct: no header, and CPUTime before Elapsed": (
        f"1|COMPLETED|00:04:04|{DAY}09:01:01|{DAY}08:00:00|{DAY}09:00:00|00:01:01\n",
        {"durations": [61], "start": [NINE]},
    ),
    "sacct: bars in a later field": (
        "JobID|JobName|State|Elapsed|SubmitLine\n1|a|COMPLETED|00:00:05|x | y\n"
        "2|b|c|COMPLETED|00:00:06|z\n",
        {"durations": [5, 6], "name": ["a", "b|c"]},
    ),
    "sacct: JSON": (
        json.dumps(
            {
                "jobs": [
                    slurm_job(1, {"current": "TIMEOUT"}, 1800),
                    slurm_job(
                        2,
                        {"current": ["COMPLETED"]},
                        70,
                        tres={"allocated": [{"type": "mem", "name": "", "count": 1024}]},
                    ),
                    slurm_job(3, {"current": ["PENDING"]}, 0, array={"job_id": 3, "task": "1-5"}),
                ]
            },
            indent=1,
        ),
        {"durations": [70], "censored": [1800], "waiting": 5, "memory": [np.nan, GIB]}
        | {"time_limit": [1800, 1800], "submit": [NINE - 5] * 2},
    ),
    "nextflow: few fields": ("name\trealtime\na\t1500\n", {"durations": [1.5]}),
    "a table that only looks like it": ("name\trealtime\na\t1.5\n", {"durations": [1.5]}),
    "nextflow: a script with tabs, and a retry": (
        "task_id\tname\tstatus\texit\tscript\trealtime\tmemory\ttime\n"
        '1\tx (a)\tFAILED\t143\t\n\tcut -d"\t" f\n\n\t\t\t\t\tsort\n  \t1m\t2 GB\t1m\n'
        "2\tx (a)\tCOMPLETED\t0\t\n  cut\n  \t1m 30s\t4 GB\t2m\n",
        {"elapsed": [90], "memory": [4 * GIB], "time_limit": [120]},
    ),
    "nextflow: staging, and names that repeat": (
        "name\tstatus\tstart\tcomplete\trealtime\n"
        + "".join(
            f"x\t{status}\t{(NINE + a) * 1000}\t{(NINE + b) * 1000}\t4000\n"
            for status, a, b in [("FAILED", 0, 9), ("COMPLETED", 1, 30), ("COMPLETED", 10, 20)]
        ),
        {"elapsed": [4, 4, 4], "holding": [9, 29, 10], "task": [0, 1, 0]},
    ),
    "pbs: aborted, queued and running": (
        pbs("03:00:00", "Q", 1)
        + pbs("03:00:00", "Q", 3)
        + pbs("03:00:00", "Q", 3)
        + pbs("03:00:00", "S", 1, f"start={NINE} exec_host=a/0*4+b/0*4 Resource_List.mem=2gb ")
        + pbs("03:00:00", "S", 2, f"start={NINE} Resource_List.nodes=2:ppn=3:gpus=1 ")
        + pbs("03:00:45", "A", 1),
        {"censored": [45, 45], "running": [False, True], "waiting": 1, "cores": [8, 6]}
        | {"gpus": [np.nan, 2], "memory": [2 * GIB, np.nan]},
    ),
    "qacct: limits of time and of memory": (
        qacct(1, "44 : execd enforced h_rt limit", 60, category="-l h_rt=60,h_vmem=2G -pe smp 4")
        + qacct(2, "46 : execd enforced h_vmem limit", 9, ru_maxrss=2048)
        + qacct(3, 25, 5)
        + qacct(3, 0, 30),
        {"durations": [30], "censored": [60], "failed": [9], "exit_code": [137, 137, 0]}
        | {"memory": [8 * GIB, np.nan, np.nan], "peak_memory": [np.nan, 2**21, np.nan]},
    ),
    "htcondor: a failure, an eviction, a suspension and a job that waits": (
        condor(0, 0, "09:00:00")
        + condor(0, 1, "09:00:00")
        + condor(1, 0, "09:00:00", "Cpus = 2")
        + condor(
            4, 0, "09:00:10", "(0) Job was requeued", "(1) Normal termination (return value 2)"
        )
        + condor(1, 0, "09:01:00")
        + condor(4, 0, "09:01:30", "(0) Job was not checkpointed.")
        + condor(1, 0, "09:02:00")
        + condor(10, 0, "09:02:10")
        + condor(11, 0, "09:03:10")
        + condor(
            5,
            0,
            "09:04:00",
            "(1) Normal termination (return value 0)",
            "   Cpus        :          4     4",
            "   Memory (MB) :  512  1024  2048",
        ),
        {"durations": [60], "censored": [], "failed": [10], "cores": [2, 4], "waiting": 1}
        | {"memory": [np.nan, GIB], "peak_memory": [np.nan, GIB / 2], "task": [0, 0]},
    ),
    "swf: parts with no summary": (
        "; Version: 2.2\n1 3 0 30 -1 -1 1024 4 99 2048 2 1 1 1 1 1 -1 -1\n"
        "1 -1 5 12 -1 -1 1024 4 99 2048 4 1 1 1 1 1 -1 -1\n",
        {"failed": [42], "cores": [4], "memory": [2**23], "time_limit": [99], "submit": [3]},
    ),
    "snakemake": (
        '{"s": 9, "h:m:s": "0:00:09", "max_rss": 2, "threads": 6, "resources": {"runtime": 5}}\n',
        {"cores": [6], "peak_memory": [2**21], "time_limit": [300]},
    ),
    "wfformat": (
        '{"workflow": {"tasks": [{"name": "a", "runtime": 2, "cores": 3.0, "memoryInBytes": 70}]}}',
        {"cores": [3], "peak_memory": [70]},
    ),
    "parallel --resume-failed": (
        "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n"
        f"1\t:\t{NINE}.000\t5.000\t0\t0\t-1\t15\ta\n2\t:\t{NINE}.000\t1.000\t0\t0\t0\t11\tb\n"
        f"1\t:\t{NINE + 60}.000\t8.000\t0\t0\t0\t0\ta\n"
        f"2\t:\t{NINE + 60}.000\t2.000\t0\t0\t0\t0\tb\n",
        {"elapsed": [1, 8, 2], "exit_code": [139, 0, 0], "task": [1, 0, 1]},
    ),
    "table": (
        "id,attempt,status,runtime,mem_gb,max_rss,gpus,threads,time_limit_min\n"
        "a,1,preempted,5,2,,1,4,3\na,2,done,9,2,1.5G,1,4,3\nb,1,queued,,2,,1,4,3\n"
        "c,1,running,4,2,77,0,4,3\n",
        {"elapsed": [9, 4], "running": [False, True], "waiting": 1, "memory": [2 * GIB] * 2}
        | {"peak_memory": [1.5 * GIB, np.nan], "gpus": [1, 0], "cores": [4, 4]}
        | {"time_limit": [180, 180]},
    ),
    "table: a worker held for longer": (
        f"start,end,runtime\n{NINE},{NINE + 60},10\n",
        {"durations": [10], "holding": [60]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_a_file_gives_is_kept(read, case):
    text, expected = CASES[case]
    check(read(text), expected)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (f"1|COMPLETED|{DAY}07:00:00|{DAY}09:00:00|00:01:30\n", "JobID,State,Submit,Start,Elapsed"),
        (f"1|COMPLETED|{DAY}09:00:00|{DAY}09:01:30|\n", "jobid%20,state,start,end"),
        ("1|COMPLETED|2|00:03:00|00:01:30\n", ["JobID", "State", "NCPUS", "CPUTime", "Elapsed"]),
    ],
)
def test_ambiguous_fields_are_asked_for(read, text, fields):
    with pytest.raises(ValueError, match="--fields"):
        read(text)
    assert read(text, fields=fields).durations.tolist() == [90]


def test_fields_name_any_table_with_no_header(read):
    log = read("a,7,1.5\nb,8,2\n", fields="name,size,runtime_min")
    assert (log.durations.tolist(), log.extra["size"].tolist()) == ([90, 120], [7, 8])
    with pytest.raises(ValueError, match=r"line 1 has 3 cells.*names 2"):
        read("a,7,1.5\n", fields="name,runtime")
    with pytest.raises(ValueError, match="it has a header"):
        read("name,runtime\na,1\n", fields="name,runtime")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"# Version: 8\nq:n1:g:u:sim:7:sge:0:{NINE}:{NINE}:{NINE}:0:0:9\n", "qacct -j"),
        (f'"JOB_FINISH" "10.1" {NINE} 7 501 33554450 1 {NINE}\n', "lsb.acct"),
        ('<?xml version="1.0"?>\n<testsuites>\n<testcase time="1.5"/>\n', "JUnit XML"),
        ('{"runs": [{"name": "workflow", "seconds": 5}]}', "JSON of an unknown kind"),
        pytest.param(json.dumps({"a": [1] * 10**5}), "JSON of an unknown kind", id="long"),
        ('[\n {"runtime": 5}\n]\n', "JSON of an unknown kind"),
        ("JobID|State|CPUTimeRAW\n1|COMPLETED|500\n", "--format=JobID,State,Start"),
        ("CPUTimeRAW\n500\n", "CPU totals or limits"),
        ("a,cpu_time,b,Timelimit\n1,2,3,4\n", "one of 'a', 'b' with"),
        ("1|COMPLETED|4|00:04:04\n2|COMPLETED|4|00:08:12\n", "--fields"),
    ],
)
def test_what_holds_no_run_times_says_so(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_cpu_total_cannot_be_chosen(read):
    with pytest.raises(ValueError, match="CPU totals or limits"):
        read("JobID|State|CPUTimeRAW\n1|COMPLETED|500\n", column="CPUTimeRAW")


@pytest.mark.parametrize("lateness", [0, 30])
def test_a_pile_up_at_the_top_is_a_time_limit(read, lateness):
    rng = np.random.default_rng(0)
    times = rng.lognormal(7, 1.2, 200).round()
    logged = np.where(times >= 3600, 3600 + rng.integers(0, lateness + 1, 200), times)
    text = "".join(f"{t}\n" for t in logged)
    assert len(read(text).censored) == np.sum(times >= 3600) > 20
    assert len(read(text, success="*").durations) == 200


def test_rounded_narrow_and_bounded_times_have_no_pile_up(read):
    rng = np.random.default_rng(0)
    for times in (
        np.ceil(rng.exponential(2, 300)) * 3600,
        rng.integers(1, 31, 300) * 60,
        rng.normal(3610, 10, 300),
        rng.uniform(0, 3650, 3000),
        np.r_[rng.uniform(0, 1, 270), [600] * 30],
    ):
        assert not len(read("".join(f"{t}\n" for t in times)).censored)


QUIRKS = {
    "condor-retry.log": {"failed": [1800], "durations": [600], "cores": [1, 8]},
    "nextflow-raw-few-fields.txt": {"durations": [600, 900, 700]},
    "nextflow-script.txt": {"durations": [600, 1200]},
    "nextflow-staging.txt": {"holding": [59.275, 60.165, 60.735, 60.643, 60.564]},
    "pbs-abort.log": {"censored": [60]},
    "pbs-polaris.log": {"cores": [64, 64], "nodes": [1, 1]},
    "qacct-uge44.txt": {"durations": [600], "censored": [3601]},
    "sacct-alloctres.txt": {"cores": [8, 8], "memory": [16 * GIB] * 2},
    "sacct-bar-in-name.txt": {"durations": [600, 1200, 1800]},
    "sacct-exitonly.txt": {"durations": [600], "censored": [3612]},
    "sacct-gpu.txt": {"gpus": [1] * 3, "memory": [60 * GIB] * 3},
    "sacct-het.txt": {"cores": [9, 9]},
    "sacct-negative.txt": {"durations": [600, 1200]},
    "sacct-nohead-limit.txt": {"durations": [600, 1200, 900]},
    "sacct-nostate-pending.txt": {"durations": [600, 720], "waiting": 898},
    "sacct-resize.txt": {"durations": [3600, 3000], "censored": [], "waiting": 7},
    "sacct-step-killed.txt": {"durations": [600], "censored": [3480], "failed": [20]},
    "sacct-suspended.txt": {"durations": [600, 1200, 1800, 900]},
    "sacct.json": {"durations": [600]},
    "snakemake-threads.tsv": {"cores": [8] * 5},
    "swf-parts.swf": {"durations": [100, 5000, 200]},
    "table-capped.csv": {"censored": [10000] * 15},
    "torque-ppn.log": {"cores": [8, 8]},
    "wf-cores.json": {"cores": [8, 8]},
}


def test_the_shared_quirks(shared_logs):
    for name, expected in QUIRKS.items():
        check(st.read_log(shared_logs / "quirks" / name), expected)
    with pytest.raises(ValueError, match="--fields"):
        st.read_log(shared_logs / "quirks" / "sacct-nohead-submit.txt")


def test_real_logs_of_whole_runs_gain_no_tasks(shared_logs):
    paths = [*shared_logs.glob("workflows/*"), *shared_logs.glob("[hnps]*-*.*")]
    assert len(paths) > 10
    for path in paths:
        assert "mid-run" not in repr(st.read_log(path)), path.name


def test_a_real_trace_that_is_cut_short(shared_logs, read):
    path = shared_logs / "workflows" / "rangeland-10-nodes.txt"
    whole, log = st.read_log(path), read("".join(path.read_text().splitlines(True)[:1001]))
    ages = whole.end[:1000].max() - whole.start[1000:]
    assert log.running.sum() == pytest.approx(np.sum(ages > 0), abs=1)
    assert log.censored.sum() == pytest.approx(ages[ages > 0].sum(), rel=0.1)


ARRAY = pbs("08:00:00", "Q", "7[]", "jobname=a array_indices=0-98:2 ") + subjob("7[0]")
RAN = condor(0, 0, "09:00:00") + condor(1, 0, "09:00:00") + condor(0, 1, "09:00:00")
LATE = condor(35, -1, "09:00:00") + RAN
HISTORY = """\
 ID     OWNER          SUBMITTED   RUN_TIME     ST COMPLETED   CMD
  12.10  ann             3/6  08:00  10+01:00:00 C   3/16 09:01 /work/sim --size 1.5 a/b
  12.9   ann            12/31 23:59   0+00:00:50 X         ???  /work/sim 9
  12.3   ann             3/6  08:00   0+00:00:00 X         ???  /work/sim 3
  12.2   ann             3/6  08:00   0+00:01:30 C   3/6  08:02 /work/sim 2
"""


def as_json(task):
    waits = slurm_job(7, {"current": ["PENDING"]}, 0, array={"job_id": 7, "task": task})
    return json.dumps({"jobs": [slurm_job(8, {"current": ["COMPLETED"]}, 9), waits]})


def in_columns(job):
    rows = ("JobID", "State", "Elapsed"), ("-" * 12, "-" * 10, "-" * 10)
    rows += ("7_0", "COMPLETED", "00:00:09"), (job, "PENDING", "00:00:00")
    return "".join(f"{a:12} {b:>10} {c:>10} \n" for a, b, c in rows)


WAITING = {
    "ranges with steps and throttles": ([pending("7_[1-9:2,20%3]", "8_[0-9]", "7_12", "9")], 18),
    "a mask": ([pending("7_[0x0F2%2]")], 5),
    "a mask in JSON": ([as_json("0xFF0")], 8),
    "no range in JSON": ([as_json("")], None),
    "a list that Slurm cut": ([pending("7_[1-3,5-...%2]")], None),
    "a mask that Slurm cut": ([pending("7_[0xFFF...]")], None),
    "a column that cuts the range": ([in_columns("7_[100-1999+")], None),
    "a column that cuts before it": ([in_columns("7000000000_+")], None),
    "a column that cuts the throttle": ([in_columns("7_[10-99%10+")], 90),
    "a cut, and no State": (
        [f"JobID|Start|End\n6|{DAY}09:00:00|{DAY}09:00:09\n7_[100-1999+|Unknown|Unknown\n"],
        None,
    ),
    "commas between fields too": ([pending("7_[1,3-9]").replace("|", ",")], None),
    "raw ids": ([pending("6", header="JobIDRaw|State|Elapsed")], None),
    "a later export": ([pending("7_[1-2]"), pending().replace("7_0", "7_2")], 1),
    "a later export that is whole": ([pending("7_[1,3,...]"), pending("7_[5-9]")], 5),
    "pbs: two arrays": ([ARRAY + pbs("09:00:00", "Q", "8[]", "array_indices=1-5 ")], 54),
    "pbs: a deleted subjob": ([ARRAY + pbs("09:01:00", "D", "7[4]")], 48),
    "pbs: a deleted array": ([ARRAY + pbs("09:01:00", "D", "7[]")], 0),
    "pbs: a subjob that is queued too": ([ARRAY + pbs("09:01:00", "Q", "7[4]")], 49),
    "pbs: a file a day": ([ARRAY, subjob("7[2]") + pbs("09:01:00", "D", "7[4]")], 47),
    "pbs: no start on the first day": ([ARRAY.splitlines(True)[0], subjob("7[2]")], 49),
    "pbs: the second day alone": ([subjob("7[2]")], None),
    "pbs: an end on the second day": ([ARRAY, subjob("7[2]") + subjob("7[]")], 0),
    "torque": (
        [
            "".join(pbs("08:00:00", "Q", f"7[{i}]", "queue=q") for i in ("", 0, 1, 2))
            + subjob("7[0]")
        ],
        2,
    ),
    "htcondor: late materialization": ([LATE], None),
    "htcondor: all materialized": ([LATE + condor(36, -1, "09:00:09", "Materialized 2 jobs")], 1),
    "htcondor: a DAG": ([RAN + condor(0, 2, "09:00:09", "DAG Node: b")], None),
    "condor_history": ([HISTORY], None),
}


@pytest.mark.parametrize("case", WAITING)
def test_the_tasks_that_wait_are_counted_or_asked_for(case, tmp_path):
    files, waiting = WAITING[case]
    for number, text in enumerate(files):
        (tmp_path / str(number)).write_text(text)
    log = st.read_log(tmp_path)
    assert (None if log.hides_waiting else log.waiting) == waiting


def test_an_array_of_another_name_hides_nothing(read):
    log = read(ARRAY + subjob("8[5]", "b"), name="a")
    assert (log.waiting, log.hides_waiting, log.counts_threads) == (49, False, True)
    assert read(pending()).counts_threads and not read(HISTORY).counts_threads


def test_condor_history_as_it_is_met(read):
    summary = "\n4 jobs; 2 completed, 2 removed, 0 idle, 0 running, 0 held, 0 suspended\n"
    cut = "  12.1   ann             3/6  08:00   0+00:0"
    for text in HISTORY, HISTORY.split("\n", 1)[1], HISTORY + summary, HISTORY + cut:
        check(read(text), {"durations": [90, 867600], "censored": [50], "name": ["sim"] * 3})
    with pytest.raises(ValueError, match="condor_q lists no job that has ended"):
        read("12.0   ann   3/6  08:00   0+00:01:30 R  0   0.3 sim\n")
