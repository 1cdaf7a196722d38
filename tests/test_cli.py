import json
import subprocess
import sys

import pytest

JOB = ["--tasks", "104,448", "--workers", "26112"]


def test_predict_prints_both_policies_at_each_distinct_fraction(cli):
    status, out, _ = cli("predict", "constant:10m", "--tasks", "1e3", "--workers", 300)
    rows = [line.split() for line in out.splitlines() if line.strip()[:1].isdigit()]
    assert status == 0
    assert [row[0] for row in rows[1:]] == ["99%", "99.9%", "100%"]  # 99.99% is the last task too
    assert rows[-1][1:] == ["40m", "33.3", "83.3%"] * 2
    assert "longest-first, if run times were known" in out


@pytest.mark.slow
def test_predict_and_simulate_agree_on_a_real_log(cli, shared_logs):
    log = shared_logs / "galaxy-stringtie.csv"
    theory, brute = (json.loads(cli(c, log, *JOB, "--json")[1]) for c in ("predict", "simulate"))
    for policy, answer in brute["policies"].items():
        pairs = zip(theory["policies"][policy]["fractions"], answer["fractions"], strict=True)
        for predicted, simulated in pairs:
            slack = 0.005 * simulated["makespan"] + 3 * simulated["makespan_error"]
            assert predicted["makespan"] == pytest.approx(simulated["makespan"], abs=slack)
            assert predicted["occupancy"] == pytest.approx(simulated["occupancy"], abs=0.01)


def test_options_reach_the_forecast(cli, tmp_path):
    (tmp_path / "log.csv").write_text("a,b\n1,10\n2,20\n3,30\n4,40\n")
    options = "--column b --workers 1 --fraction 50% --policy longest-first --confidence 0.9 --json"
    for command in "predict", "simulate":
        document = json.loads(cli(command, tmp_path / "log.csv", *options.split())[1])
        (row,) = document["policies"]["longest-first"]["fractions"]
        assert row["makespan"] == row["makespan_at_confidence"] == 70


def test_infinity_is_null_in_json(cli):
    out = cli("predict", "exponential:1m", *JOB, "--method", "asymptotic", "--json")[1]
    assert json.loads(out)["policies"]["unordered"]["fractions"][-1]["makespan"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict nolaw:mean=1 --tasks 5 --workers 2", "nolaw"),
        ("predict absent.csv --tasks 5 --workers 2", "absent.csv"),
        ("predict constant:1 --tasks 5 --workers 0", "workers is 0"),
        ("predict constant:1 --tasks many --workers 2", "many"),
        ("predict constant:1 --tasks 5 --workers 2 --fraction 99", "0.99 for 99%"),
        ("simulate exponential:1 --tasks 1e12 --workers 2", "forecast"),
    ],
)
def test_bad_input_exits_2(cli, arguments, message):
    status, out, err = cli(*arguments.split())
    assert (status, out) == (2, "")
    assert message in err


def test_heavy_libraries_load_only_when_used():
    heavy = {"numpy", "scipy", "matplotlib", "sympy", "numba", "polars", "networkx", "parsl"}
    code = f"import sys, sched_theory.cli; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_predict_says_what_the_overheads_come_to(cli):
    options = "--tasks 1000 --workers 9 --launcher 2 --failure 10% --retries 1"
    out = cli("predict", "constant:100", *options.split())[1]
    assert "keep about 220 workers busy" in out
    assert "add 10.0% to the work, and about 10.0 tasks" in out


@pytest.mark.parametrize(
    "words",
    [
        "estimate logs --out logs/deep/a.csv",
        "estimate alias --out logs/deep/a.csv",
        "estimate logs --out alias/deep/a.csv",
        "estimate logs --out outside.csv",
        "estimate logs --out hard.csv",
        "estimate logs --plot soft.png",
        "predict logs -n 2 --plot soft.png",
        "predict constant:1 --then logs -n 2 --plot soft.png",
        "simulate logs -n 2 --plot soft.png",
        "backtest logs -n 2 --plot soft.png",
        "eta logs --plot soft.png",
        "eta outside.csv --pilot logs --plot soft.png",
        "report logs -n 2 --html logs/log.html",
    ],
)
def test_no_file_of_an_input_folder_is_replaced(words, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs/deep").mkdir(parents=True)
    logs = [tmp_path / name for name in ("logs/deep/a.csv", "logs/log.html", "outside.csv")]
    for log in logs:
        log.write_text("runtime\n1\n2\n")
    (tmp_path / "alias").symlink_to("logs")
    (tmp_path / "logs/linked.csv").symlink_to("../outside.csv")
    (tmp_path / "soft.png").symlink_to(logs[0])
    (tmp_path / "hard.csv").hardlink_to(logs[0])
    status, _, err = cli(*words.split())
    assert status == 2 and "is a file of the input folder" in err
    assert {log.read_text() for log in logs} == {"runtime\n1\n2\n"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.png", "a.pdf", "a.svg", "a.html"])
def test_a_picture_in_an_input_folder_may_be_drawn_again(name, cli, tmp_path):
    (tmp_path / "a.csv").write_text("runtime\n1\n1\n2\n")
    flag = "--html" if name.endswith("html") else "--plot"
    for _ in range(2):
        assert cli("report", tmp_path, "-n", 2, flag, tmp_path / name)[0] == 0
