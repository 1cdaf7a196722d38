"""Plans, their order and their submit scripts. Only the tests with ROOT run any task."""

import heapq
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sched_theory as st
from sched_theory import runner
from sched_theory.model.policies import POLICIES
from sched_theory.runner.pools import executor_for
from sched_theory.runner.scheduler import Scheduler, State

EXAMPLES = Path(__file__).parents[1] / "examples"
needs_root = pytest.mark.skipif(not shutil.which("root"), reason="ROOT is absent")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "m.C", "a1.dat", "a2.dat":
        Path(name).touch()
    Path("link").symlink_to("a1.dat")
    return tmp_path


def plan_of(text, **options):
    Path("job.xml").write_text(text)
    return runner.read_plan("job.xml", **options)


def job(file, macro="", rest=""):
    return f'<job><macro path="m.C" {macro}>\n<file {file}/></macro>{rest}</job>'


def cleaning(path):
    return job(f'input="a1.dat" output="x"><clean path="{path}"/></file><file')


def command(name, dependency=""):
    return f'<job name="{name}" dependency="{dependency}"><command line="true"/></job>'


def commands_of(plan):
    return [task.command.replace(f"{Path.cwd()}/", "") for task in plan.tasks]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<job>\n<macro path=\u201cm.C\u201d/></job>", "line 2: .*curly quotes"),
        ("<job>\n\n</jobs>", "line 3: malformed"),
        ('<job><command line="a && b"/></job>', "&amp;"),
        ("", "line 1: malformed .* empty"),
        ("<job>\n<makro/></job>", "line 2: unknown tag <makro> in <job>: use macro"),
        (job('inptu="a1.dat"'), "line 2: unknown attribute 'inptu'"),
        ('<!DOCTYPE job [<!ENTITY a "b">]><job><command line="&a;"/></job>', "entities"),
        (f"<jobs>{command('a', 'b')}{command('b', 'a')}</jobs>", "cycle, a -> b -> a"),
        (command("a", "z"), "no job 'z'"),
        (f"<jobs>{command('a')}{command('a')}</jobs>", "two jobs are named"),
        (job('input="none.dat"'), "line 2: the input .* does not exist"),
        (job('input="*.none"'), "gives no files"),
        (job('file_input="none.txt"'), "cannot read the list"),
        (job('input="*.dat" output="out.root"'), "two tasks write"),
        (job('input="a1.dat" output="./a1.dat"'), "is an input"),
        (job('input="link" output="a1.dat"'), "is an input"),
        (job('input="a1.dat" output="m.C"'), "is an input"),
        (job('input="a1.dat"', rest='<run logs="a1.dat"/>'), "logs .* is an input"),
        (job('output="x"', rest='<run logs="x"/>'), "logs .* is an output"),
        (cleaning("${input}"), "line 2: <clean> would delete the input"),
        (cleaning("x"), "<clean> would delete the result"),
        (job('output="${batch_temp_dir}/x"'), "copy it elsewhere with <get>"),
        (job('output="x/${batch_temp_dir}"'), "is no file in"),
        (job('input="${batch_temp_dir}/x"'), "is empty when a task starts"),
        (job('input="a1.dat" output="${file_name:3}"'), "malformed variable"),
        (job('input="**/*.dat"'), "does not reach into folders"),
        ('<?xml version="1.0" encoding="shift_jis"?><job/>', "line 1: .*save the file as UTF-8"),
        (job('input="a1.dat" output="$NOT_SET/x"'), "NOT_SET is not set"),
        (job('input="a1.dat" output="x" parallel_mode="2"'), "event_count"),
        (job('input="a1.dat" start_event="one"'), "start_event is 'one'"),
        (job('sim_input="energy=3"'), "--database"),
        (job("", rest='<run config="none.sh"/>'), "config"),
        (job("", rest='<run mode="global" queue="a; reboot"/>'), "no name of a queue"),
        (job("", rest='<run memory1="4"/>'), "memory1"),
    ],
)
def test_a_bad_file_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        plan_of(text)


def test_all_three_spellings_give_one_call():
    file = 'input="a1.dat" output="${file_name:-1}_${first_number}.root"'
    oldest = f'<job><macro name="m.C" count_event="5" add_args="x"/><file {file}/></job>'
    call = ["""root -b -q 'm.C("a1.dat", "a_1.root", 0, 5, "x")'"""]
    assert commands_of(plan_of(oldest)) == call
    assert commands_of(plan_of(job(file, 'count_event="5" add_args="x"'))) == call
    assert (
        commands_of(plan_of(job(f'{file} event_count="5"', 'event_count="9" add_args="x"'))) == call
    )


def test_a_split_covers_each_event_once():
    file = 'input="a1.dat" output="o.root" parallel_mode="3" start_event="10" event_count="8"'
    plan = plan_of(job(file))
    assert [text.partition('", "')[2] for text in commands_of(plan)[:3]] == [
        "o__1.root\", 10, 2)'",
        "o__2.root\", 12, 3)'",
        "o__3.root\", 15, 3)'",
    ]
    assert plan.tasks[3].needs == (0, 1, 2)


def test_inputs_from_a_list_a_database_and_an_earlier_macro():
    Path("list").write_text("\ufeffa1.dat\r\n\r\n")
    plan = plan_of(
        """<job><macro path="m.C" name="one"><file file_input="list" output="o${counter}"/>
        <file sim_input="a2.dat" output="o${counter}"/></macro>
        <macro path="m.C"><file macro_input="one" output="${input}.b"/></macro></job>""",
        database="echo",
    )
    assert [Path(task.output).name for task in plan.tasks] == ["o1", "o2", "o1.b", "o2.b"]
    assert [task.needs for task in plan.tasks] == [(), (), (0,), (1,)]


def test_on_resume_a_pattern_passes_over_the_outputs_of_the_run():
    text = job('input="*.dat" output="${file_name}_out.dat"')
    first = plan_of(text)
    Path("a1_out.dat").touch()
    assert plan_of(text, resume=True).tasks == first.tasks


def test_a_pattern_passes_over_unfinished_outputs():
    Path("a3.dat.unfinished").touch()
    assert len(plan_of(job('input="a*"')).tasks) == 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffecho  1\techo 'a  cat'\r\n\r\n",
        "# first\r  echo  1 \t\t echo 'a  cat'\t# last\t.\r",
    ],
)
def test_a_pipelines_file_as_editors_save_it(text):
    Path("plan.txt").write_bytes(text.encode())
    assert commands_of(runner.read_plan("plan.txt")) == ["echo  1", "echo 'a  cat'"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"#\nrm tmp    cat result", "line 2: several spaces stand before the program 'cat'"),
        (b"rm a\tcat b\nrm c cat d", "lines 1 and 2 have 2 and 1 stages"),
        (b"rm -r \\\n  folder", "line 1: .* write each command whole"),
        (b'"echo ""a"""\t"true"', "as a spreadsheet saves it"),
        ("sleep\xa01".encode(), "no-break space"),
        (b"simulate 1 &", "not in the background"),
        ("true\ntouch \u00e9".encode("cp1252"), "line 2 is not UTF-8"),
        ("true".encode("utf-16"), "line 1 is not UTF-8"),
    ],
)
def test_a_pipelines_file_that_would_run_other_commands_is_refused(data, message):
    Path("plan.txt").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        runner.read_plan("plan.txt")


def test_a_pilot_takes_whole_pipelines_and_their_preparation():
    work = """<job name="work" dependency="setup"><macro path="m.C" event_count="4">
        <file input="*.dat" output="${file_name}.root" parallel_mode="2"/></macro></job>"""
    plan = plan_of(f"<jobs>{command('setup')}{work}{command('sum', 'work')}</jobs>")
    stages = [task.stage for task in runner.preview(plan, pilot=1).tasks]
    assert stages == ["setup", "work", "work", "work/merge"]


def test_a_pilots_share_counts_only_its_own_pipelines():
    scheduler = Scheduler(
        runner.pipelines(["true"] * 3), POLICIES["unordered"], {0: 1.0, 1: 1.0}, {"2": 0, "3": 1}
    )
    assert scheduler.completed_pipelines == 1


def test_a_config_that_fails_stops_its_task():
    Path("env.sh").write_text("false")
    setup = plan_of(job("", rest='<run config="env.sh"/>')).jobs[0].setup
    assert subprocess.run(["bash", "-c", f"{setup}touch ran"]).returncode == 1
    assert not Path("ran").exists()


def replayed(plan, policy, times, workers):
    """The makespan if each task took exactly its time."""
    scheduler, running, now = Scheduler(plan, POLICIES[policy], {}, None), [], 0.0
    backend = plan.jobs[0].backend
    while scheduler.open_on.total():
        while len(running) < workers and scheduler.has_ready(backend):
            index = scheduler.take(backend)[1]
            heapq.heappush(running, (now + times[index], index))
        now, index = heapq.heappop(running)
        scheduler.settle(index, State.COMPLETED, times[index])
    return now


def test_each_policy_is_the_simulators():
    first, noise = np.random.default_rng(1).lognormal(0, 0.5, (2, 200))
    times = np.c_[first, 4 * first * noise**0.3]
    whole = times.sum(axis=1)
    simulated = {
        "unordered": st.schedule(whole, 16).makespan,
        "longest-first": st.schedule(whole, 16, predictions=first).makespan,
        "two-stage": st.simulate(st.pipeline(*times.T), workers=16, policy="two-stage").makespan(),
    }
    for policy, expected in simulated.items():
        estimates = first if policy == "longest-first" else None
        plan = runner.pipelines([["a", "b"]] * 200, estimates=estimates)
        tolerance = 0.02 if policy == "two-stage" else 1e-9  # that one is a mean over orders
        assert replayed(plan, policy, times.ravel(), 16) == pytest.approx(expected, rel=tolerance)


def test_a_dry_run_prints_tasks_and_forecast_and_writes_nothing(cli, folder):
    Path("plan.txt").write_text("touch ran\n" * 10)
    before = set(folder.iterdir())
    status, output, _ = cli("run", "plan.txt", "--dry-run", "-n", 4, "--times", "constant:1m")
    assert status == 0 and "10/stage1: touch ran" in output and " 3m " in output
    assert set(folder.iterdir()) == before


def test_a_small_log_with_other_stage_names_is_forecast_as_pipelines():
    rows = "".join(f"{n},gen,10\n{n},reco,50\n" for n in range(5))
    Path("pilot.csv").write_text(f"pipeline,stage,runtime_s\n{rows}")
    plan = runner.pipelines([["a", "b"]] * 8).on(runner.Local(4))
    preview = runner.preview(plan, "pilot.csv", policy="two-stage")
    assert preview.ends["pipelines"] == pytest.approx(120) and "two-stage" in str(preview)


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("slurm", "--nodes=2|--time=91|--nodelist=a,b|--nice=5|--mem-per-cpu=512M|--partition=q"),
        ("sge", "-l h_rt=01:31:00|-pe smp 4|-p -5|-l h_vmem=512M|-q q"),
        ("torque", "-l walltime=01:31:00|-l nodes=a:ppn=4+b:ppn=4|-l pmem=512mb|pbsdsh -u /|-q q"),
        ("pbspro", "select=1:ncpus=4:mem=2048mb:host=a+1:ncpus=4:mem=2048mb:host=b|pbsdsh -- /"),
    ],
)
def test_submit_scripts(system, expected, folder, monkeypatch):
    keep = 'echo "$@" > sent; for last; do :; done; cat "$last" >> sent; echo Submitted batch job 1'
    for name, script in ("sbatch", keep), ("qsub", keep), ("sacct", "false"):
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    settings = {"queue": "q", "hosts": ("a", "b"), "priority": -5, "memory": 512}
    cluster = runner.Cluster(system, 2, 4, walltime="1h30m1s", address="127.0.0.1", **settings)
    executor = executor_for(cluster, folder)
    executor.provider.script_dir = str(folder)
    executor.provider.submit(executor.launch_cmd, 1)
    assert [part for part in expected.split("|") if part not in Path("sent").read_text()] == []
    assert executor.encrypted and executor.prefetch_capacity == 0


def events_in(path):
    script = f"""auto *t = (TTree *)TFile::Open("{path}")->Get("events"); int e;
        t->SetBranchAddress("event", &e); for (int i = 0; t->GetEntry(i); i++) printf("%d ", e);"""
    root = ["root", "-l", "-b", "-q", "-e", " ".join(script.split())]
    return list(map(int, subprocess.run(root, capture_output=True, check=True).stdout.split()))


@needs_root
def test_real_root_splits_merges_and_chains(cli, folder):
    shutil.copytree(EXAMPLES / "jobs", folder, dirs_exist_ok=True)
    assert cli("run", "jobs.xml")[0] == 0
    assert events_in("out/events.root") == list(range(1000))
    assert events_in("out/events_even.root") == list(range(100, 900, 2))
    assert not list(Path("out").glob("events__*"))


@needs_root
def test_real_root_gets_odd_names_unchanged():
    name = """a b'c"d $(touch hacked);>\\é.dat"""
    Path("in").mkdir()
    Path("in", name).touch()
    Path("m.C").write_text("void m(const char *a, const char *b) { std::ofstream(b) << a; }")
    file = """input="in/*" output="${batch_temp_dir}/${file_name_with_ext}">
        <get path="out/${file_name_with_ext}"/></file><file input="m.C" output="out/m" """
    assert runner.run(plan_of(job(file)), "log").ok
    assert Path("out", name).read_text() == str(Path("in", name).absolute())
