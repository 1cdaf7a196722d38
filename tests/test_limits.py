"""Whatever is typed or asked, only an answer or our own ValueError comes out."""

import gzip
import math
import os
import re
import shutil
import subprocess
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

import extremes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some
from scipy import stats

import sched_theory as st
from sched_theory._core import memory
from sched_theory._core.units import format_duration, seconds
from sched_theory.model.machines import load_machine
from sched_theory.model.needs import Needs
from sched_theory.shell.commands import read_commands

pytestmark = pytest.mark.slow
PACKAGE = Path(st.__file__).parent
EXAMPLES = Path(__file__).parents[1] / "examples"
LOGS = sorted(Path(__file__).with_name("logs").iterdir())
TABLES = [
    b"task,start,end,status\na_1,2024-01-31 14:30:00,2024-01-31 14:35:00,ok\na_2,2024-01-31 "
    b"14:31:00,2024-01-31 14:39:00,killed\n",
    b'name;runtime (min);worker;cores\n"a";1,5;1;2\nb;2,25;2;2\n',
    b"start\tend\texit_code\n10:00:00\t10:05:00\t0\n23:59:00\t00:01:00\t1\n",
    b"start end pipeline stage\n1700000000 1700000060 1 a\n1700000060 1700000090 1 b\n",
    b"12\n3m 5s\n00:01:02\n",
    b'{"schemaVersion":"1.3","workflow":{"tasks":[{"name":"a","runtime":1.5,"cores":1}]}}',
    b'{"s": 1.5, "h:m:s": "0:00:01", "rule_name": "a"}\n',
]
NUMBERS = ["0", "1", "2", "0.5", "37", "1e-9", "1e9", "1e-320", "1e99", "1e308", "1e999", "-1"]
NUMBERS += ["nan", "inf", "", "9" * 400, "1.0000001", "\u0663", "1_0"]
MARKS = [*",;|\t\n \"'#:-+.=*[]{}\0\u00b5\ufeff", "m", "h", "d", "PT", "%", "null", "true", "[]"]
FORMS = """constant,mean exponential,median gamma,mean,sd gamma,shape,scale gamma,cv,median
    lognormal,median,sigma lognormal,mean,sd normal,mean,sd pareto,shape,min pareto,mean,sd
    uniform,min,max uniform,mean,sd weibull,mean,cv weibull,shape,median"""
CLOCKS = ["{}h{}m{}s", "{}:{:02}:{:02}", "{} hours {} min {} sec", "PT{}H{}M{}S"]
number = some.sampled_from(NUMBERS)
piece = some.sampled_from(NUMBERS + MARKS)


@contextmanager
def only_our_errors():
    """A library's own ValueError names no remedy, so it counts as a fault."""
    try:
        yield
    except ValueError as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        if not (Path(where.filename).is_relative_to(PACKAGE) and where.line.startswith("raise")):
            raise


@some.composite
def damaged(draw, originals):
    data = draw(some.sampled_from(originals))
    for _ in range(draw(some.integers(1, 3))):
        at, lost = draw(some.integers(0, len(data))), draw(some.sampled_from([0, 1, 2, 8, 10**6]))
        data = data[:at] + draw(piece).encode() + data[at + lost :]
    return data


@some.composite
def law_strings(draw):
    name, *keys = draw(some.sampled_from(FORMS.split())).split(",")
    return f"{name}:" + ",".join(f"{key}={draw(number)}" for key in keys)


@given(some.lists(piece, max_size=6).map("".join))
def test_any_duration(text):
    with only_our_errors():
        value = seconds(text)
        assert seconds(format_duration(value)) == pytest.approx(value, rel=0.05)


@given(
    law_strings()
    | some.builds("{}*{} + {}*{}".format, number, law_strings(), number, law_strings())
)
def test_any_law_string(text):
    with only_our_errors():
        law = st.runtimes(text)
        assert 0 < law.mean() < math.inf and np.isfinite(law.times).all()
        assert "nan" not in repr(law).replace(law.description, "")
        assert 0 < st.forecast(law, tasks=10**6, workers=1000).makespan() < math.inf


@given(some.integers(0, 400), some.integers(0, 59), some.integers(0, 59), some.sampled_from(CLOCKS))
def test_a_valid_duration_is_read(hours, minutes, secs, form):
    assert seconds(form.format(hours, minutes, secs)) == 3600 * hours + 60 * minutes + secs


@given(
    some.sampled_from(["gamma", "lognormal", "weibull", "pareto"]),
    some.floats(1e-6, 1e9),
    some.floats(0.01, 1),
)
def test_a_valid_law_string_is_answered(name, mean, cv):
    f = st.forecast(f"{name}:mean={mean},sd={mean * cv}", tasks=10**6, workers=10)
    assert f.makespan() == pytest.approx(10**5 * mean, rel=0.01)


@given(
    times=some.lists(some.floats(0.01, 1e6), min_size=2, max_size=30),
    separator=some.sampled_from(",\t|"),
    end=some.sampled_from(["\n", "\r\n", "\n\n"]),
    heading=some.sampled_from(["runtime", "Elapsed", "DURATION_S"]),
)
def test_a_valid_table_is_read(tmp_path_factory, times, separator, end, heading):
    rows = [("task", heading), *((f"t{n}", repr(time)) for n, time in enumerate(times))]
    path = tmp_path_factory.getbasetemp() / "valid.txt"
    path.write_bytes("".join(separator.join(row) + end for row in rows).encode())
    assert st.read_log(path).durations.tolist() == times


@given(data=damaged(TABLES + [path.read_bytes() for path in LOGS]))
def test_any_log(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.log"
    path.write_bytes(data)
    with only_our_errors():
        log = st.read_log(path)
        assert np.isfinite(log.elapsed).all() and (log.elapsed >= 0).all()
        assert repr(log)


@pytest.mark.parametrize(
    "data", TABLES + [p.read_bytes() for p in LOGS if p.suffix != ".sql"], ids=len
)
def test_the_logs_that_get_damaged_are_read_when_whole(tmp_path, data):
    (tmp_path / "whole.log").write_bytes(data)
    assert st.read_log(tmp_path / "whole.log").durations.sum() > 0


MACHINES = [EXAMPLES / "cluster.toml", *sorted(PACKAGE.glob("model/presets/*.toml"))]
slow = settings(max_examples=max(settings().max_examples // 4, 1))


@given(data=damaged([path.read_bytes() for path in MACHINES]))
def test_any_machine_file(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_bytes(data)
    with only_our_errors():
        assert all(queue.max_walltime > 0 for queue in load_machine(path).queues)


@given(cores=number, size=number, unit=some.sampled_from(["", "G", " MiB"]), gpus=number)
def test_any_node(tmp_path_factory, cores, size, unit, gpus):
    path = tmp_path_factory.getbasetemp() / "node.toml"
    usual = {"cores_per_node": 16, "memory_per_node": '"64G"', "gpus_per_node": 2}
    for key, value in zip(usual, [cores, f'"{size}{unit}"', gpus], strict=True):
        lines = (f"{name} = {each}\n" for name, each in (usual | {key: value}).items())
        path.write_text("".join(lines), encoding="utf-8")
        with only_our_errors():
            assert 1 <= load_machine(path).fit(Needs(cores=2, memory=2**30, gpus=1))[0] <= 64


@given(data=damaged([b"./sim 1\n# a note\n./sim 'a b' > out\n", b"gen 1\treco 1\ngen 2\treco 2\n"]))
def test_any_commands_file(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "commands.txt"
    path.write_bytes(data)
    with only_our_errors():
        assert len(read_commands(path)) == len(st.runner.read_plan(path).pipeline_sizes)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "history.csv"
    path.write_text("\n".join((EXAMPLES / "history.csv").read_text().splitlines()[:61]) + "\n")
    return path


@slow
@given(data=damaged([b"sample,input_mb,mode\na,634.4,fast\nb,151.9,thorough\nc,434.4,fast\n"]))
def test_any_table_of_tasks(history, data):
    (path := history.with_name("tasks.csv")).write_bytes(data)
    with only_our_errors():
        found = st.estimate(history, tasks=path)
        assert (found.median > 0).all() and np.isfinite([found.expected, found.limit(0.9)]).all()
        found.write(path.with_name("out.csv"), 0.9)


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        (["634 MB", "152 MB"], "units in one table, as in '634 MB'"),
    ],
)
def test_a_size_that_would_be_misread_is_refused(history, tmp_path, sizes, cause):
    (tmp_path / "new.csv").write_text("input_mb,mode\n" + "".join(f"{s},fast\n" for s in sizes))
    with pytest.raises(ValueError, match=cause):
        st.estimate(history, tasks=tmp_path / "new.csv")


def test_the_decimal_mark_holds_for_the_table_of_tasks(history, tmp_path, cli):
    old, new, out = (tmp_path / name for name in ("old.csv", "new.csv", "out.csv"))
    old.write_text(history.read_text().replace(",", ";").replace(".", ","))
    new.write_text("input_mb;mode\n1.250;fast\n")
    assert cli("estimate", old, "-m", new, "--decimal", ",", "--out", out)[0] == 0
    clean = st.estimate(history, tasks={"input_mb": [1250], "mode": ["fast"]})
    assert st.logs.read_table(out)["median_s"] == pytest.approx(clean.median, rel=1e-4)


@slow
@given(data=damaged([(EXAMPLES / "running.txt").read_bytes()]))
def test_any_job_in_progress(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "running.txt"
    path.write_bytes(data)
    with only_our_errors():
        assert 0 <= st.eta(path, runs=20).makespan() < math.inf


@slow
@given(data=damaged([(EXAMPLES / "trace.txt").read_bytes()]), scale=some.floats(0.01, 3))
def test_any_trace_at_any_scale(tmp_path_factory, data, scale):
    path = tmp_path_factory.getbasetemp() / "trace.txt"
    path.write_bytes(data)
    with only_our_errors():
        assert 0 < st.forecast(path, scale=scale, runs=2).makespan() < math.inf


@pytest.mark.parametrize("scale", [0.05, 0.3, 0.5])
def test_a_stage_that_one_item_reached_survives_a_small_scale(tmp_path, scale):
    lines = (EXAMPLES / "trace.txt").read_text().splitlines(keepends=True)
    aligned = next(n for n, line in enumerate(lines) if "align" in line)
    (path := tmp_path / "trace.txt").write_text("".join(lines[: aligned + 1]))
    workflow = st.dag.from_log(path, scale=scale)
    assert np.bincount(workflow.stage)[1:].tolist() == [1, 1]
    assert st.forecast(workflow).makespan() > 3000  # the index, and then the one alignment


@pytest.mark.parametrize("name", ["tasks", "workers", "now", "walltime", "estimates", "scale"])
def test_any_argument_for_a_log(name):
    ask, path = (st.forecast, "trace.txt") if name == "scale" else (st.eta, "running.txt")
    log = st.read_log(EXAMPLES / path)
    for value in [*ODD, 10**12]:
        with only_our_errors():
            assert 0 < ask(log, runs=20, **{name: value}).makespan() < 1e120, value


V1, V2 = "memory/{}/memory.limit_in_bytes".format, "{}/memory.max".format


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/slurm/job_7/step_0/task_0", {V2("slurm/job_7"): 4096, V2("slurm/job_7/step_0"): 8192,
                                           V2("slurm/job_7/step_0/task_0"): "max"}),
        ("5:cpu,cpuacct:/other\n4:memory:/slurm/job_7\n0::/",
         {V1("."): 2**63 - 4096, V1("slurm/job_7"): 4096, V1("other"): 2}),
        ("4:memory:/docker/a:b", {V1("."): 4096}),
        ("0::/", {V2("."): 4096}),
    ],
)  # fmt: skip
def test_half_of_a_cgroups_least_limit_is_allowed(tmp_path, monkeypatch, groups, files):
    assert memory.cgroup_limits(tmp_path / "no proc") == ()
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    limits = memory.cgroup_limits(tmp_path)
    monkeypatch.setattr(memory, "cgroup_limits", lambda: limits)
    assert memory.memory_allowed() == 2048


ODD = [None, "x", [], [0.9, 0.95], np.array([0.9, 0.95]), [[1], [1, 2]], {}, 1j, True]
ODD += [-1, 0, math.nan, math.inf, 10**400, 1e300, 1e-300]
CALLS = {
    st.forecast: "times tasks workers policy method runs rng correlation predictions startup "
    "overhead launcher failure retries",
    st.advise: "times workers_per_node machine queue fraction confidence max_walltime max_nodes "
    "deadline budget max_idle",
}


@pytest.mark.parametrize(
    ("function", "name"), [(f, name) for f, names in CALLS.items() for name in names.split()]
)
def test_any_argument(function, name):
    usual = {"times": "constant:1m", "tasks": 4} | (
        {"workers": 2} if "workers " in CALLS[function] else {}
    )
    assert _time(function(**usual)) >= 120
    for value in ODD:
        with only_our_errors():
            assert 0 < np.max(_time(function(**usual | {name: value}))) < 1e120, value


def _time(answer):
    return answer.walltime if isinstance(answer, st.Advice) else answer.makespan()


@pytest.mark.parametrize(
    "question", ["makespan", "idle", "completed", "at_walltime", "chance", "confidence"]
)
def test_any_question(question):
    f = st.forecast("exponential:1m", tasks=4000, workers=100)
    ask = getattr(f, question, lambda level: f.makespan(confidence=level))
    assert ask(3000 if question == "chance" else 0.999)
    for value in ODD:
        with only_our_errors():
            assert "nan" not in repr(ask(value)), value


@pytest.mark.parametrize("route", ["forecast", "simulate", "advise"])
@settings(max_examples=max(settings().max_examples // 8, 1))
@given(seed=some.integers(0, 10**6))
def test_extreme_jobs(route, seed):
    try:
        extremes.ask(route, seed)
    except ValueError as error:
        assert isinstance(error, st.InfeasibleError) or re.search(
            extremes.FAIR_REFUSALS, str(error)
        )


def test_mostly_zeros_under_a_launcher():
    f = st.forecast("0.9*constant:0 + 0.1*constant:1s", tasks=10**6, workers=10**6, launcher=100)
    assert f.makespan() == pytest.approx(10**4, rel=0.01)


def test_the_first_of_very_many_tasks_on_one_worker():
    f = st.forecast("exponential:1e9", tasks=10**9, workers=1, policy="shortest-first")
    assert f.makespan(1e-9) == pytest.approx(f.job.law.isf(1 - 1e-9), rel=0.05)


def test_advice_at_a_confidence_that_no_brief_simulation_shows():
    job = {"tasks": 100, "max_nodes": 1, "startup": 0, "launcher": None}
    advice = st.advise("exponential:10m", confidence=1 - 1e-6, **job)
    assert advice.walltime == pytest.approx(stats.gamma(100, scale=600).isf(1e-6), rel=0.04)


PAST_THE_LIMITS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
import sched_theory as st
from sched_theory.shell.commands import read_commands
for call in sys.argv[1:]:
    try:
        eval(call)
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_refusals_past_each_limit_under_a_cap(tmp_path):
    (tmp_path / "packed.gz").write_bytes(gzip.compress(b"1\n" * 2**20) * 2**11)
    (tmp_path / "deep.json").write_text('{"workflow":' + "[" * 10**6)
    (tmp_path / "deep.toml").write_text("a = " + "[" * 10**5)
    for name in "huge.csv", "huge.toml":
        with (tmp_path / name).open("wb") as sparse:
            sparse.truncate(5 * 2**30)
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    law = "'exponential:1m'"
    causes = {
        f"st.forecast({law}, tasks=10**12 + 1, workers=1)": "at most 1,000,000,000,000",
        f"st.forecast({law}, tasks=1, workers=10**13)": "at most 1,000,000,000,000",
        f"st.forecast({law}, tasks=1, workers=1, retries=101)": "at most 100",
        f"st.forecast({law}, tasks=1, workers=1, startup=1e101)": "at most 1e+100",
        f"st.simulate({law}, tasks=10**9, workers=1)": "GiB of memory",
        f"st.simulate({law}, tasks=10, workers=1, runs=10**9)": "GiB of memory",
        f"st.simulate({law}, tasks=10**6, workers=1, runs=10**6 + 1)": "tasks in all",
        f"st.runtimes({law}).sample(10**10)": "GiB of memory",
        f"st.runtimes('+'.join([{law}] * 101))": "at most 100",
        f"st.pipeline(*[{law}] * 21, correlation=0)": "at most 20",
        "st.read_log('huge.csv')": "over 4 GiB",
        "st.read_log('packed.gz')": "GiB of memory",
        "st.read_log('deep.json')": "nest",
        f"st.advise({law}, tasks=1, machine='huge.toml')": "over 1 MiB",
        f"st.advise({law}, tasks=1, machine='deep.toml')": "nest",
        "st.dag.System([2**24 + 1])": "at most 16,777,216",
        "st.estimate('history.csv', tasks=10**7 + 1)": "at most 10,000,000",
        "st.estimate('history.csv', tasks='huge.csv')": "over 4 GiB",
        "st.eta('running.txt', runs=10**5 + 1)": "at most 100,000",
        "st.forecast('trace.txt', scale=10**5)": "GiB of memory",
        "st.forecast('trace.txt', scale=10**7)": "at most 200,000,000",
        "st.advise(1, commands='huge.csv')": "over 256 MiB",
        "st.dag.chain([1]).copies(10**9)": "at most 200,000,000",
    }
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    command = [sys.executable, "-c", PAST_THE_LIMITS, *causes]
    said = subprocess.check_output(command, cwd=tmp_path, env=one_thread, text=True, timeout=60)
    for cause, line in zip(causes.values(), said.splitlines(), strict=True):
        assert cause in line


@pytest.mark.parametrize("usual", ["constant:10m", "gamma:mean=10m,sd=3s", "gamma:mean=10m,sd=30s"])
def test_a_rare_hang_among_nearly_equal_tasks(usual):
    f = st.forecast(f"1*{usual} + 3e-5*constant:1d", tasks=21_000, workers=500, method="finite")
    # Hung tasks start as a Poisson process over the 42 waves, and the last of them ends the job.
    hung, waves = 21_000 * 3e-5, 42 * 600
    last_start = waves * (1 + np.expm1(-hung) / hung)
    expected = np.exp(-hung) * waves - np.expm1(-hung) * 86_400 + last_start
    assert f.makespan() == pytest.approx(expected, rel=0.02)


def test_giants_too_rare_to_turn_up_leave_the_usual_times_alone():
    law = "1*constant:1e-6 + 1e-9*constant:1e9"
    f = st.forecast(law, tasks=21_000, workers=10)
    assert f.makespan([0.5, 1]) == pytest.approx([1.05e-3, 21_000], rel=0.01)
    assert st.forecast(law, tasks=21_000, workers=10, method="finite").makespan() < 21_001
