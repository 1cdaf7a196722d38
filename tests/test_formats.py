"""The samples in tests/logs are synthetic; qacct.txt is the real qacct's print of such records."""

import csv
import gzip
import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as some
from test_limits import only_our_errors

import sched_theory as st
from sched_theory.logs import FORMATS

FOLDER = Path(__file__).with_name("logs")
SAMPLES = sorted(p.name for p in FOLDER.iterdir() if p.suffix != ".sql" and "snake" not in p.name)
COMPLETED, CENSORED, FAILED = [90, 867600], [50], [7]
PARSL_FIELDS = ["try.run_id", "try.hostname", "try.task_executor", "try.task_try_time_running"]
PARSL_FIELDS += ["task.task_func_name", "status.timestamp", "status.task_status_name"]


def outcomes(log):
    return log.durations.tolist(), log.censored.tolist(), log.failed.tolist()


def saved(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_tells_the_same_story(name, tmp_path):
    data = (FOLDER / name).read_bytes()
    windows = b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")
    for content in data, gzip.compress(data), windows, data.rstrip(), data + b"\0" * 99:
        assert outcomes(st.read_log(saved(tmp_path / "log", content))) == (
            COMPLETED,
            CENSORED,
            FAILED,
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_a_cut_never_gives_a_wrong_time_unannounced(name, tmp_path):
    data = (FOLDER / name).read_bytes()
    for length in range(len(data) - 120, len(data), 3):
        log = st.read_log(saved(tmp_path / "log", data[:length]))
        assert len(log.elapsed)
        assert "cut off" in repr(log) or not data[:length].rsplit(b"\n")[-1].strip()
        # In so short a trace nothing shows that a last cell such as 10d once went on.
        assert set(log.durations) <= set(COMPLETED) or name.startswith("nextflow")


def test_a_cut_gzip_stream_is_read_up_to_there(tmp_path):
    rows = "".join(f"{i},{i}.5\n" for i in range(5000))
    log = st.read_log(saved(tmp_path / "log", gzip.compress(f"id,runtime\n{rows}".encode())[:-900]))
    assert 4000 < len(log.durations) < 5000
    assert log.durations.tolist() == [i + 0.5 for i in range(len(log.durations))]
    assert log.skipped == {"last line cut off": 1}


@pytest.mark.parametrize("format", FORMATS)
def test_the_wrong_format_is_no_crash(format, tmp_path):
    plain = saved(tmp_path / "plain", "id,runtime\n1,90\n")
    for path in plain, saved(tmp_path / "empty", ""), *(FOLDER / name for name in SAMPLES):
        with suppress(ValueError):
            assert len(st.read_log(path, format=format).elapsed)


@pytest.mark.parametrize("name", ["sacct-parsable.txt", "sacct-fixed.txt", "nextflow-human.txt"])
def test_every_row_is_accounted_for(name):
    log = st.read_log(FOLDER / name)
    rows = [line for line in (FOLDER / name).read_text().splitlines()[1:] if line[0] != "-"]
    assert len(log.elapsed) + sum(log.skipped.values()) == len(rows)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("|", "^|^"),
        lambda text: text.replace("|", ";"),
        lambda text: text.replace("JobID", "Job ID"),
        lambda text: text.replace("\n", "|\n"),
        lambda text: text.split("\n", 1)[1],
        lambda text: text.split("\n", 1)[1].replace(" by 501", "+").replace("|", "   "),
        lambda text: text + "Job ID: 71\nState: COMPLETED (exit code 0)\nCPU Utilized: 00:00:01\n",
        lambda text: text.replace("71_4|sim", "71_4|a | b").replace("71_3|sim", "71_3|a\nb|c"),
    ],
)
def test_sacct_as_it_is_met(change, tmp_path):
    text = change((FOLDER / "sacct-parsable.txt").read_text())
    assert outcomes(st.read_log(saved(tmp_path / "log", text))) == (COMPLETED, CENSORED, FAILED)


def test_sacct_with_its_default_fields_says_what_to_ask_for(tmp_path):
    text = "JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n7|a|b|c|1|COMPLETED|0:0\n"
    with pytest.raises(ValueError, match="--format=JobID,State"):
        st.read_log(saved(tmp_path / "log", text))


def test_tabs_in_the_first_command_of_a_joblog(tmp_path):
    text = (FOLDER / "parallel.tsv").read_text().replace("a\tb", "a\tb\tc\td")
    assert outcomes(st.read_log(saved(tmp_path / "log", text))) == (COMPLETED, CENSORED, FAILED)


def test_steps_and_cached_tasks_count_on_request():
    assert st.read_log(FOLDER / "sacct-parsable.txt", steps=True).durations.tolist() == [80]
    assert 0.5 in st.read_log(FOLDER / "nextflow-human.txt", cached=True).durations


def test_nextflow_starts_follow_from_its_default_fields():
    log = st.read_log(FOLDER / "nextflow-human.txt")
    assert (log.start - 1709287200).tolist() == [30, 5, 1, 3600]


def test_a_job_in_two_files_counts_once(tmp_path):
    start, end = (FOLDER / "pbs.log").read_text().splitlines(keepends=True)[1:3]
    days = [saved(tmp_path / "1", start), saved(tmp_path / "2", end)]
    assert outcomes(st.read_log(days)) == ([90], [], [])
    copy = saved(tmp_path / "copy", (FOLDER / "sacct-parsable.txt").read_bytes())
    log = st.read_log([FOLDER / "sacct-parsable.txt", copy, copy])
    assert (outcomes(log), log.skipped["listed twice"]) == ((COMPLETED, CENSORED, FAILED), 4)


def test_a_folder_of_snakemake_benchmarks(tmp_path):
    for i in range(4):
        saved(tmp_path / "align" / f"{i}.tsv", f"s\th:m:s\tmax_rss\n{i}.5\t0:00:0{i}\tNA\n")
    saved(tmp_path / "call.jsonl", '{"h:m:s": "0:00:09", "s": 9.25}\n')
    saved(tmp_path / "README", "Benchmarks\nof the second attempt\n")
    saved(tmp_path / "result.out", "42\n")
    saved(tmp_path / "summary", "Two files gave no run times: a, b, c\n1,2,3,4\n")
    log = st.read_log(tmp_path)
    assert (log.durations.tolist(), log.kinds) == ([0.5, 1.5, 2.5, 3.5, 9.25], ("align", "call"))
    assert "README, result.out, summary" in repr(log)


def test_a_folder_of_bare_lists(tmp_path):
    for name in "5", "7":
        saved(tmp_path / name, f"{name}\n")
    assert st.read_log(tmp_path).durations.tolist() == [5, 7]


@pytest.mark.parametrize(
    "workflow",
    [
        {"jobs": [{"name": "sim_ID01", "runtime": 1.5}]},
        {"tasks": [{"name": "x", "category": "sim", "runtimeInSeconds": 1.5}]},
        {
            "specification": {"tasks": [{"id": "a", "name": "sim_00000001"}]},
            "execution": {"tasks": [{"id": "a", "runtimeInSeconds": 1.5, "machines": ["n1"]}]},
        },
    ],
)
def test_each_version_of_wfformat(workflow, tmp_path):
    log = st.read_log(saved(tmp_path / "log", json.dumps({"workflow": workflow})))
    assert (log.durations.tolist(), log.kinds) == ([1.5], ("sim",))


def test_parsl_gives_the_sleeps_and_leaves_its_database_alone(tmp_path):
    path = tmp_path / "monitoring #1.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript((FOLDER / "parsl.sql").read_text())
    before = path.read_bytes()
    log = st.read_log(path)
    assert sorted(log.durations) == pytest.approx([0.25, 0.5, 0.6, 0.7], abs=0.005)
    assert log.failed == pytest.approx([0.3, 0.3], abs=0.005)
    assert list(log.skipped.values()) == [1, 1, 1]  # cached, a join, and a failed dependency
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_real_logs_match_their_manifest(shared_logs):
    with open(shared_logs / "manifest.tsv") as manifest:
        for row in csv.DictReader(manifest, delimiter="\t"):
            durations = st.read_log(shared_logs / row["file"]).durations
            expected = int(row["completed"]), pytest.approx(float(row["sum_seconds"]), abs=1e-3)
            assert (len(durations), durations.sum()) == expected, row["file"]


def test_overlapping_exports_count_once(tmp_path):
    rows = [f"{i * i % 101}\n" for i in range(1, 50)]
    for name, part in ("a", rows[20:]), ("b", rows[:30]), ("c", rows[:12]), ("d", rows[:30]):
        saved(tmp_path / name, "runtime\n" + "".join(part))
    assert sorted(st.read_log(tmp_path).durations) == sorted(map(float, rows))
    export = (FOLDER / "sacct-parsable.txt").read_text()
    assert outcomes(st.read_log(saved(tmp_path / "e", export * 2))) == (COMPLETED, CENSORED, FAILED)


def test_a_file_and_its_gzip_count_once_and_equal_tasks_do_not(tmp_path):
    for name in "a", "b":
        saved(tmp_path / name, "runtime\n" + "60\n" * 20)
    saved(tmp_path / "a.gz", gzip.compress((tmp_path / "a").read_bytes()))
    log = st.read_log(tmp_path)
    assert (len(log.durations), log.skipped) == (40, {"listed twice": 20})


def test_a_cached_task_is_not_counted_beside_the_run_that_made_it(tmp_path):
    first = (FOLDER / "nextflow-human.txt").read_text()
    traces = (
        saved(tmp_path / "1", first),
        saved(tmp_path / "2", first.replace("COMPLETED", "CACHED")),
    )
    assert sorted(st.read_log(traces, cached=True).durations) == [0.5, *COMPLETED]


def test_an_allocation_of_many_steps_needs_a_choice(tmp_path):
    steps = "".join(f"7.{i}|COMPLETED|00:00:30\n" for i in range(20))
    path = saved(tmp_path / "log", "JobID|State|Elapsed\n7|COMPLETED|00:05:00\n" + steps)
    with pytest.raises(ValueError, match=r"20 steps of srun in 1 job.*--steps.*--jobs"):
        st.read_log(path)
    assert st.read_log(path, steps=True).durations.tolist() == [30] * 20
    assert st.read_log(path, steps=False).durations.tolist() == [300]


def test_with_no_state_a_job_at_its_limit_is_censored(tmp_path):
    text = (
        "JobID|Elapsed|Timelimit\n1|00:01:30|01:00:00\n2|01:00:12|01:00:00\n3|00:00:05|UNLIMITED\n"
    )
    assert outcomes(st.read_log(saved(tmp_path / "log", text))) == ([90, 5], [3612], [])


def test_the_memory_limit_covers_the_whole_log(tmp_path, monkeypatch):
    monkeypatch.setattr("sched_theory._core.memory.memory_allowed", lambda: 10**6)
    saved(tmp_path / "output.root", bytes(10**6))
    saved(tmp_path / "a", "runtime\n" + "60\n" * 10**4)
    assert len(st.read_log(tmp_path).durations) == 10**4
    saved(tmp_path / "b", "runtime\n" + "61\n" * 10**4)
    with pytest.raises(ValueError, match="the files before it"):
        st.read_log(tmp_path)


@given(
    some.lists(
        some.tuples(
            some.sampled_from(PARSL_FIELDS),
            some.sampled_from([None, "", "x", 0, -1, 1e300, b"\xff", "0001-01-01 00:00:00"]),
            some.integers(1, 3),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_any_parsl_database(tmp_path_factory, damage):
    path = tmp_path_factory.mktemp("parsl") / "monitoring.db"
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript((FOLDER / "parsl.sql").read_text())
        for field, value, every in damage:
            table, column = field.split(".")
            change = f"UPDATE OR IGNORE {table} SET {column} = ? WHERE rowid % ? = 0"
            database.execute(change, (value, every))
        path.write_bytes(database.commit() or database.serialize())
    with only_our_errors():
        log = st.read_log(path)
        assert (log.elapsed >= 0).all() and "nan" not in repr(log)
