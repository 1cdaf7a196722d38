"""Whatever the runner is given, only a plan or our own ValueError comes out, and soon."""

import contextlib
import json
import os
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as some

import sched_theory as st
from sched_theory import runner
from sched_theory.runner.journal import history_in, open_journal
from sched_theory.shell.attempts import Attempt

pytestmark = pytest.mark.slow

PACKAGE = Path(st.__file__).parent
JOBS = """<?xml version="1.0" encoding="UTF-8"?><jobs>
<job name="a" batch="slurm"><macro path="m.C" name="one" start_event="1"
event_count="9" add_args="x">
<file input="*.dat" output="o/${file_name:~1}_${counter}.root" parallel_mode="2" merge="true"/>
<file file_input="list" output="${batch_temp_dir}/x"><put command="cp" path="t/${last_number}"/>
<get command="cp" path="g/${counter}"/><clean path="t/${last_number}"/></file></macro>
<macro path="m.C"><file macro_input="one" output="${input}.b"/></macro>
<run mode="global" count="2" config="m.C" logs="log" queue="q" qos="q" hosts="h" priority="1"
memory1="4 GB" core_dump="true"/></job>
<job name="b" dependency="a"><command line="true"/><run count="0"/></job>
<job name="c" dependency="b"><macro path="m.C"><file job_input="a"/><file input="o/*"/>
</macro></job></jobs>"""
PIPELINES = "# two\necho 'a  b' 1\tsleep 1\ncat \"x\" | sort\ttrue\n"
VARIABLES = "input file_name file_dir_name first_number counter user batch_temp_dir HOME NOT_SET"
WORDS = [*"/.*?[]!~$\\'\"#,;&|<>{}:- \t\r\n\0\ufeff\u0663\u00e9\u2028", "..", "**", "[z-a]", "~x"]
WORDS += [*(f"${{{name}}}" for name in VARIABLES.split()), "${input:~2}", "${file_name:-9}"]
WORDS += ["0", "1", "-1", "500", "1e3", "9" * 17, "9" * 5000, "a" * 300, "*/" * 1200, " GB"]
WORDS += ["a", "b", "a/one", "one", "a1.dat", "list", "o", "false", "chain", "root://h/", "utf-16"]
WORDS += ["utf-7", "idna", "hex", "&#0;", "&#xD800;", "<job>", "</job>", "<file/>", "\udcff"]
VALUES = [None, True, -2, 1e308, 10**400, float("nan"), "", "1", "started", "\ud800", [], [[]], {}]
words = some.lists(some.sampled_from(WORDS), max_size=4).map("".join)


@contextlib.contextmanager
def only_our_errors():
    """A library's ValueError is a fault, even with the name of a file or a line put in front."""
    try:
        yield
    except ValueError as error:
        cause = error
        while isinstance(cause, ValueError) and str(error).endswith(str(cause)):
            where = traceback.extract_tb(cause.__traceback__)[-1]
            if not (Path(where.filename).is_relative_to(PACKAGE) and "raise" in where.line):
                raise
            cause = cause.__context__


@some.composite
def damaged(draw, text):
    for _ in range(draw(some.integers(1, 3))):
        at, lost = draw(some.integers(0, len(text))), draw(some.sampled_from([0, 1, 2, 8, 10**6]))
        text = text[:at] + draw(words) + text[at + lost :]
    return text


@some.composite
def with_other_values(draw):
    pieces = JOBS.split('"')
    for _ in range(draw(some.integers(1, 2))):
        at = draw(some.sampled_from(range(1, len(pieces), 2)))
        pieces[at] = draw(some.sampled_from(["", pieces[at]])) + draw(words)
    return '"'.join(pieces)


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("plans")):
        for name in "m.C", "a1.dat", "a2.dat":
            Path(name).touch()
        Path("list").write_text("a1.dat\n")
        yield


def saved(name, text):
    Path(name).write_bytes(os.fsencode(text))
    return name


def check_plan(name, text):
    with only_our_errors():
        plan = runner.read_plan(saved(name, text), resume=True)
        assert str(runner.preview(plan, pilot=1)).encode()
        assert all("\0" not in task.command + "".join(task.writes) for task in plan.tasks)
        return plan


def test_the_originals_are_sound():
    assert len(runner.read_plan(saved("a.xml", JOBS)).tasks) == 21
    assert len(runner.read_plan(saved("a.txt", PIPELINES)).tasks) == 4


@given(damaged(JOBS) | with_other_values())
def test_any_job_file(text):
    check_plan("a.xml", text)


@given(some.sampled_from(["input", "output", "file_input"]), words)
def test_any_path(attribute, path):
    file = {"input": "a1.dat"} if attribute == "output" else {}
    file[attribute] = "".join(f"&#{ord(character)};" for character in path)
    attributes = " ".join(f'{name}="{value}"' for name, value in file.items())
    if plan := check_plan("a.xml", f'<job><macro path="m.C"><file {attributes}/></macro></job>'):
        assert subprocess.run(["bash", "-n", "-c", plan.tasks[0].command]).returncode == 0


@given(damaged("a1.dat\n# two\n$PWD/a2.dat\n"))
def test_any_list(text):
    saved("other", text)
    check_plan("a.xml", '<job><macro path="m.C"><file file_input="other"/></macro></job>')


@given(damaged(PIPELINES))
def test_any_pipelines_file(text):
    check_plan("a.txt", text)


@given(some.data())
def test_any_task_log(data):
    plan, log = runner.read_plan(saved("a.xml", JOBS)), Path("a.jsonl")
    log.unlink(missing_ok=True)
    with open_journal(log, plan, resume=False) as journal:
        for task in plan.tasks[:2]:
            journal.claim(task)
            journal.add(task, Attempt("completed", 1.0, 2.0))
    text = log.read_text()
    if data.draw(some.booleans()):
        text = data.draw(damaged(text))
    else:
        records = [json.loads(line) for line in text.splitlines()]
        record = data.draw(some.sampled_from(records))
        record[data.draw(some.sampled_from(list(record)))] = data.draw(some.sampled_from(VALUES))
        text = "".join(json.dumps(record) + "\n" for record in records)
    saved(log, text)
    with only_our_errors():
        assert "nan" not in repr(st.read_log(log).elapsed)
    journal = None
    with only_our_errors():
        assert str(runner.preview(plan, policy="two-stage", resume_from=log))
        with open_journal(log, plan, resume=True) as journal:
            journal.add(plan.tasks[3], Attempt("completed", 1.0, 2.0))
    if journal:
        assert history_in(log, plan).done == journal.history.done | {3: 2.0}


PAST_THE_LIMITS = """
import itertools, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from sched_theory.runner import *
one = pipelines(["true"])
for call in sys.argv[1:]:
    try:
        eval(call)
    except ValueError as error:
        print(error)
"""


def macro(file, attributes=""):
    return f'<macro path="m.C" event_count="999" {attributes}><file {file}/></macro>'


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_refusals_past_each_limit_under_a_cap():
    header = '{"format": "sched-theory task log", "version": 1}\n'
    doubled = 'macro_input="{}" output="${{input}}${{input}}"'
    doubling = macro('output="x"', 'name="0"')
    doubling += "".join(macro(doubled.format(n), f'name="{n + 1}"') for n in range(40))
    singles = "".join(f'<job name="{n}"><command line="true"/></job>' for n in range(2001))
    many = 'file_input="many" output="${counter}"'
    files = {
        "lines.txt": ("\n" * 4_000_001, "over 4,000,000 lines"),
        "stages.txt": ("a\t" * 10**6, "over 100 stages"),
        "command.txt": ("a" + " " * 10**6 + "b", "over 120,000 bytes"),
        "deep.xml": ("<jobs>" * 10**6, "unknown tag <jobs> in <jobs>"),
        "tags.xml": ("<jobs>" + "<job/>" * 500_000, "over 500,000 tags"),
        "jobs.xml": (f"<jobs>{'<job><command/></job>' * 10_001}</jobs>", "over 10,000 jobs"),
        "value.xml": (f'<job name="{"a" * 10**6}"/>', "over 120,000 characters"),
        "large.xml": (" " * (64 * 2**20 + 1), "over 64 MiB"),
        "path.xml": (f"<job>{doubling}</job>", "give 1 to 4,096"),
    }
    for name, (file, attributes, cause) in {
        "parts": ('output="x" parallel_mode="501"', "", "at most 500"),
        "split": (f'{many} parallel_mode="500"', "", "over 2,000,000 tasks"),
        "bytes": (many, f'add_args="{"a" * 110_000}"', "bytes of commands"),
        "pattern": (f'input="{"*/" * 1500}"', "", "over 100 levels"),
        "list": ('file_input="huge"', "", "over 256 MiB"),
    }.items():
        files[f"{name}.xml"] = f"<job>{macro(file, attributes)}</job>", cause
    last = f'<job dependency="{",".join(map(str, range(2001)))}">{macro(many)}</job>'
    files["waits.xml"] = f"<jobs>{singles}{last}</jobs>", "over 20,000,000 waits"
    causes = {f"read_plan({saved(name, text)!r})": cause for name, (text, cause) in files.items()}
    saved("many", "a1.dat\n" * 10_000)
    saved("query.xml", "<job>" + macro('sim_input="a1.dat"') + "</job>")
    saved("deep.jsonl", header + "[" * 10**5 + "\n")
    for name, size in ("huge", 5 * 2**30), ("long.jsonl", 2**30):
        os.truncate(saved(name, header), size)
    causes |= {
        "read_plan('huge')": "over 256 MiB",
        "read_plan('query.xml', database='yes')": "over 256 MiB",
        "pipelines(itertools.repeat(['a'] * 100))": "over 2,000,000 tasks",
        "pipelines([itertools.repeat('a')])": "over 100 stages",
        "run(one, 'huge', resume=True)": "over 4 GiB",
        "run(one, 'long.jsonl', resume=True)": "line 2 is no task's record",
        "run(one, 'deep.jsonl', resume=True)": "line 2 is no task's record",
        "run(one, 'new', retries=101)": "at most 100",
        "run(one, 'new', time_limit='1001d')": "at most 1000d",
        "run(pipelines(['true'] * 100).on(Local(100)), 'new')": "GiB of memory",
        "Local(4097)": "at most 4,096",
        "Cluster('slurm', workers_per_node=4097)": "at most 4,096",
        "Cluster('slurm', nodes=100_001)": "at most 100,000",
        "Cluster('sge', nodes=10_001)": "at most 10,000",
    }
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    command = [sys.executable, "-c", PAST_THE_LIMITS, *causes]
    said = subprocess.check_output(command, env=one_thread, text=True, timeout=120)
    for cause, line in zip(causes.values(), said.splitlines(), strict=True):
        assert cause in line
