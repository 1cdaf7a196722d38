"""Real runs on Parsl, with tasks that write down when they run."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

import sched_theory as st
from sched_theory import runner
from sched_theory.runner.journal import open_journal
from sched_theory.shell.attempts import Attempt

pytestmark = pytest.mark.slow

FAKE_ROOT = r"""
# Stands in for ROOT: the "macro" copies its input to its output, and fails on an input "bad".
IFS='"' read -r _ input _ output _ <<< "$3"
printf -v input "${input//%/%%}"; printf -v output "${output//%/%%}"
[[ $(< "$input") != bad ]] && cat "$input" >> "$output" && echo "made $output with $FROM_CONFIG"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def records(path="log.jsonl"):
    """Those of tasks."""
    return [r for r in map(json.loads, Path(path).read_text().splitlines()) if r.get("task")]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_in(folder):
    found = psutil.process_iter(["cwd", "status"])
    return [p for p in found if p.info["cwd"] == str(folder) and p.pid != os.getpid()]


def test_two_stage_follows_the_measured_times_and_its_log_is_read(cli):
    plan = runner.pipelines([f"sleep {first}", "true"] for first in (0.3, 0.1, 0.5))
    seen = []
    report = runner.run(
        plan.on(runner.Local(1)), "log.jsonl", policy="two-stage", progress=seen.append
    )
    assert report.ok and report.completed == 6
    order = ["1/stage1", "2/stage1", "3/stage1", "3/stage2", "1/stage2", "2/stage2"]
    assert [record["task"] for record in records() if "elapsed" in record] == order
    assert seen[-1].total == 6
    assert st.pipeline("log.jsonl").pairs[:, 0] == pytest.approx([0.3, 0.1, 0.5], abs=0.1)
    assert cli("report", "log.jsonl")[0] == 0


def test_failures_retries_and_the_time_limit(cli, folder):
    lines = [
        "{ echo broken >&2; exit 3; } | cat\ttouch never",
        "[ -e tried ] || { touch tried; false; }\ttouch retried",
        "trap '' TERM; [ -e slow ] && exit; touch slow; sleep 60 & sleep 60\ttrue",
    ]
    Path("plan.txt").write_text("\ufeff# a comment\r\n" + "\r\n".join(lines))
    options = "-n", 2, "--retries", 1, "--time-limit", "0.5s", "--log", "log.jsonl"
    status, output, _ = cli("run", "plan.txt", *options)
    assert status == 1 and "1/stage1: exit status 3: broken" in output and "1 skipped" in output
    assert Path("retried").exists() and not Path("never").exists()
    log = st.read_log("log.jsonl")
    assert (len(log.durations), len(log.failed), len(log.censored)) == (4, 3, 0)
    assert log.skipped == {"stopped, and its task was run again": 1}
    assert "broken" in Path("log.jsonl.out").read_text()
    assert not processes_in(folder)


def test_stop_at_logs_the_task_that_it_cuts_short(folder):
    plan = runner.pipelines(["sleep 60", *["sleep 0.1"] * 9]).on(runner.Local(2))
    report = runner.run(plan, "log.jsonl", stop_at=0.9)
    assert (report.ok, report.completed, report.left) == (True, 9, 1)
    assert st.read_log("log.jsonl").censored == pytest.approx([0.9], abs=0.6)
    assert not processes_in(folder)


def test_signals_leave_no_process_and_resume_loses_and_repeats_nothing(folder, monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))
    held = "[ -e go ] || { echo >> held; env -i timeout 90 setsid sleep 60; }"
    Path("plan.txt").write_text(
        "\n".join([held, *(f"sleep 0.1; echo {n} >> ran" for n in range(30))])
    )
    command = [sys.executable, "-m", "sched_theory", "run", "plan.txt", "-n", "2"]
    log, ran = Path("plan.tasks.jsonl"), Path("ran")
    ran.touch()
    logged_early = {}
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGKILL:
        before = len(ran.read_text().split())
        process = subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL)
        command = [*dict.fromkeys([*command, "--resume"])]
        wait_until(lambda before=before: len(ran.read_text().split()) > before + 2)
        ours = {each.pid for each in processes_in(folder)}
        listening = [each.laddr.ip for each in psutil.net_connections() if each.pid in ours]
        assert set(listening) <= {"127.0.0.1", "::ffff:127.0.0.1"} and listening
        os.killpg(process.pid, number)
        assert process.wait() == (-number if number == signal.SIGKILL else 128 + number)
        wait_until(lambda: not processes_in(folder), 5 if number == signal.SIGKILL else 0)
        assert not os.listdir("tmp")
        assert len(st.read_log(log).durations) >= 2
        assert (st.read_log(log).running is not None) == (number == signal.SIGKILL)
        last = {record["task"]: record for record in records(log)}
        assert last["1/stage1"]["status"] == ("started" if number == signal.SIGKILL else "stopped")
        assert {f"{int(item) + 2}/stage1" for item in ran.read_text().split()} <= set(last)
        runs = Counter(ran.read_text().split())
        for record in records(log):
            if record["status"] == "completed":
                item = str(int(record["pipeline"]) - 2)
                logged_early.setdefault(item, runs[item])
    with log.open("a") as file:
        file.write('{"task": "31/sta')
    assert st.read_log(log).skipped["last line cut off"] == 1
    Path("go").touch()
    assert subprocess.run(command).returncode == 0
    runs = Counter(ran.read_text().split())
    assert len(runs) == 30 and all(runs[item] == count for item, count in logged_early.items())
    completed = [record["task"] for record in records(log) if record["status"] == "completed"]
    assert len(completed) == len(set(completed)) == 31


def install(monkeypatch, **scripts):
    Path("bin").mkdir()
    for name, script in scripts.items():
        Path("bin", name).write_text(f"#!/bin/bash\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{os.environ['PATH']}")


def test_a_chain_of_three_jobs_gives_every_output_once(cli, folder, monkeypatch):
    install(monkeypatch, root=FAKE_ROOT)
    names = [f"run{n}" for n in range(91)] + ["a b", "it's", 'say "x"', "$(touch hacked)"]
    Path("gen").mkdir()
    for name in [*names, "bad"]:
        Path(f"gen/{name}.dat").write_text(name)
    Path("m.C").touch()
    Path("env.sh").write_text("export FROM_CONFIG=config")
    job = """<job name="{}" dependency="{}"><macro path="m.C">
        <file {} output="{}/${{file_name}}.root">{}</file></macro>
        <run count="2" config="env.sh" logs="jobs.log"/></job>"""
    staging = """<put command="cp" path="tmp/in${counter}"/><clean path="tmp/in${counter}"/>
        <get command="mv" path="final/${file_name}.root"/>"""
    jobs = [
        job.format("ana", "reco", 'input="reco/*.root"', "${batch_temp_dir}", staging),
        job.format("sim", "", 'input="gen/*.dat"', "sim", ""),
        job.format("reco", "sim", 'job_input="sim"', "reco", ""),
        '<job dependency="ana"><command line="touch summary"/><run count="0"/></job>',
    ]
    Path("jobs.xml").write_text(f"<jobs>{''.join(jobs)}</jobs>")
    status, output, _ = cli("run", "jobs.xml", "--json")
    report = json.loads(output)
    assert (status, report["completed"], report["skipped"]) == (1, 285, 3)
    assert {path.stem: path.read_text() for path in Path("final").iterdir()} == {
        n: n for n in names
    }
    assert not [*Path("tmp").iterdir(), *folder.rglob("hacked"), *folder.glob("summary")]
    assert Path("jobs.log").read_text().count("with config") == 285
    log = st.read_log("jobs.tasks.jsonl")
    assert log.select("sim").end.max() <= log.select("reco").start.min()


SPLIT = """<jobs><job name="split"><macro path="m.C" event_count="2">
    <file input="in.dat" output="all.root" parallel_mode="2"/></macro></job>
    <job name="add"><command line="echo 2 > b.new"/></job>
    <job name="late" dependency="add"><macro path="m.C">
    <file input="*.new" output="${file_name}.root"/></macro></job></jobs>"""
HADD = '[[ -e ../mended ]] && cat "${@:3}" > "$2"'


def test_no_file_is_lost_to_a_rerun_a_failed_merge_or_a_late_input(cli, monkeypatch):
    install(monkeypatch, root=FAKE_ROOT, hadd=HADD)
    files = {"jobs.xml": SPLIT, "m.C": "", "in.dat": "x", "a.new": "1", "all.root": "precious"}
    for name, text in files.items():
        Path(name).write_text(text)
    assert "would be refused" in cli("run", "jobs.xml", "--dry-run")[1]
    status, _, errors = cli("run", "jobs.xml")
    assert status == 2 and "all.root' exists" in errors and "--overwrite" in errors
    assert Path("all.root").read_text() == "precious" and not Path("jobs.tasks.jsonl").exists()

    status, output, _ = cli("run", "jobs.xml", "--overwrite")
    assert status == 1 and "split/1/merge: exit status 1" in output and "other files" in output
    assert sorted(map(str, Path().glob("*.root"))) == ["all__1.root", "all__2.root"]

    Path("b.root").write_text("precious")
    assert "b.root' exists" in cli("run", "jobs.xml", "--resume")[2]
    Path("b.root").unlink()
    Path("mended").touch()
    Path("all.root").write_text("half of it, as a node that crashes leaves it")
    assert cli("run", "jobs.xml", "--resume")[0] == 0
    made = {path.name: path.read_text() for path in Path().glob("*.root*")}
    assert made == {"all.root": "xx", "a.root": "1", "b.root": "2\n"}

    log = Path("jobs.tasks.jsonl")
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(line for line in lines if '"stage": "split/merge"' not in line))
    assert "is gone" in cli("run", "jobs.xml", "--resume")[1]
    assert Path("all.root").read_text() == "xx"


def test_a_refused_batch_job_ends_the_run_with_its_cause(cli, monkeypatch):
    install(monkeypatch, sbatch="echo 'invalid partition' >&2; exit 1", sacct="exit 1")
    Path("plan.txt").write_text("true")
    command = "run", "plan.txt", "--batch", "slurm", "--address", "127.0.0.1"
    status, _, errors = cli(*command)
    assert status == 2 and "give --walltime" in errors
    status, output, _ = cli(*command, "--walltime", "1h")
    assert status == 1 and "invalid partition" in output and "1 left" in output
    assert records("plan.tasks.jsonl") == []
    assert {Path(f).stat().st_mode & 0o777 for f in ("runinfo", *Path().rglob("certificates"))} == {
        0o700
    }


def test_resume_needs_a_log_that_no_other_run_holds(monkeypatch):
    monkeypatch.setattr("sched_theory.shell.locks._LOCK_WAIT", 0.1)
    plan = runner.pipelines(["touch ran"])
    with pytest.raises(ValueError, match="no log"):
        runner.run(plan, "log.jsonl", resume=True)
    with (
        open_journal(Path("log.jsonl"), plan, resume=False),
        pytest.raises(ValueError, match="another run"),
    ):
        runner.run(plan, "log.jsonl", resume=True)


def test_resume_refuses_a_summary_of_a_job_that_has_grown():
    Path("jobs.xml").write_text(
        """<jobs><job name="a"><macro path="m.C"><file input="*.dat"/></macro></job>
        <job name="sum" dependency="a"><command line="true"/></job></jobs>"""
    )
    for name in "m.C", "1.dat":
        Path(name).touch()
    plan = runner.read_plan("jobs.xml")
    with open_journal(Path("log.jsonl"), plan, resume=False) as journal:
        for task in plan.tasks:
            journal.add(task, Attempt("completed", 1.0, 2.0))
    edited = "\ufeff" + Path("log.jsonl").read_text().strip().replace("\n", "\r\n\r\n")
    Path("log.jsonl").write_bytes(edited.encode())
    assert runner.run(plan, "log.jsonl", resume=True).resumed == 2
    assert Path("log.jsonl").read_bytes() == edited.encode() + b"\n"
    Path("2.dat").touch()
    with pytest.raises(ValueError, match="'sum' completed, but it needs 'a'"):
        runner.run(runner.read_plan("jobs.xml"), "log.jsonl", resume=True)


def test_a_log_is_never_overwritten(cli):
    Path("plan.txt").write_text("touch ran")
    Path("log.jsonl").write_text("precious")
    for options, message in ((), "exists"), (("--resume",), "no task log"):
        status, _, errors = cli("run", "plan.txt", "--log", "log.jsonl", *options)
        assert status == 2 and message in errors
    assert Path("log.jsonl").read_text() == "precious" and not Path("ran").exists()


def test_resume_refuses_other_commands_and_the_reader_other_versions():
    plan = runner.pipelines(["echo 1"])
    with open_journal(Path("log.jsonl"), plan, resume=False) as journal:
        journal.add(plan.tasks[0], Attempt("completed", 1.0, 2.0))
    assert runner.run(plan, "log.jsonl", resume=True).resumed == 1
    with pytest.raises(ValueError, match="another command"):
        runner.run(runner.pipelines(["echo 2"]), "log.jsonl", resume=True)
    text = Path("log.jsonl").read_text()
    for changed, message in (text.replace('n": 1', 'n": 2'), "version 2"), (text + "{\n", "line 3"):
        Path("log.jsonl").write_text(changed)
        with pytest.raises(ValueError, match=message):
            st.read_log("log.jsonl")


def test_without_parsl_a_dry_run_works_and_a_run_says_what_to_install():
    Path("plan.txt").write_text("true")
    script = "import sys; sys.modules['parsl'] = None; from sched_theory.cli import main; main()"
    command = [sys.executable, "-c", script, "run", "plan.txt"]
    assert subprocess.run([*command, "--dry-run"]).returncode == 0
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 2 and "[run]" in refused.stderr


def test_only_attempts_with_a_worker_are_logged_as_started():
    """After brief tasks, Parsl holds more than it can run."""
    plan = runner.pipelines(["true"] * 40 + ["sleep 0.15"] * 8).on(runner.Local(2))
    assert runner.run(plan, "log.jsonl").ok
    running = {}
    for record in records():
        if record["status"] == "started":
            running[record["task"]] = record["start"]
            assert len(running) <= 3  # a result may overtake the one before it
        else:
            assert running.pop(record["task"]) == pytest.approx(record["start"], abs=0.14)
    assert not running


def test_an_awkward_tmpdir_and_an_unwritable_out_file_cost_no_task(folder, monkeypatch):
    (long := folder / ("a b" * 40)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    Path("plan.txt").write_text('echo said; echo "$BATCH_TEMP_DIR" >> ran\n' * 2)
    Path("plan.tasks.jsonl.out").mkdir()
    command = [sys.executable, "-m", "sched_theory", "run", "plan.txt", "-n", "1", "--retries", "1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "plan.tasks.jsonl.out cannot be written" in result.stdout
    assert [Path(line).parent for line in Path("ran").read_text().splitlines()] == [long] * 2
    assert [record["status"] for record in records("plan.tasks.jsonl")][1::2] == ["completed"] * 2


def test_a_log_that_fills_up_stops_the_run_and_can_be_resumed(cli):
    Path("plan.txt").write_text("\n".join(f"echo {n} >> ran" for n in range(300)))
    command = "run", "plan.txt", "-n", "1"
    result = subprocess.run(
        [sys.executable, "-m", "sched_theory", *command],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000)),
    )
    assert result.returncode == 1 and "log plan.tasks.jsonl cannot be written" in result.stdout
    logged = sum(record["status"] == "completed" for record in records("plan.tasks.jsonl"))
    assert 0 < logged < 300 and f"{logged} tasks completed" in result.stdout
    assert cli(*command, "--resume")[0] == 0
    runs = Counter(Path("ran").read_text().split())
    assert len(runs) == 300 and all(runs[str(n)] == 1 for n in range(logged))
    status, _, errors = cli(*command, "--log", "plan.txt/log")
    assert status == 2 and "cannot be written" in errors and "--log" in errors


def test_the_progress_line_forecasts_the_finish(monkeypatch):
    monkeypatch.setattr("sched_theory.runner.countdowns._PERIOD", 0.0)
    st.eta(Path(__file__).parents[1] / "examples" / "running.txt", runs=20).makespan()  # compiles
    ends = []
    runner.run(
        runner.pipelines([["sleep 0.1"]] * 70).on(runner.Local(2)),
        "log.jsonl",
        progress=lambda now: now.remaining and ends.append(time.time() + now.remaining),
    )
    assert ends[0] == pytest.approx(st.read_log("log.jsonl").end.max(), abs=1.5)
