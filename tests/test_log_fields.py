"""What a log keeps beside its run times. All files here are synthetic."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import sched_theory as st
from sched_theory.logs import read_table


@pytest.fixture
def saved(tmp_path):
    def save(text, name="log"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def lists(columns):
    return {name: [None if x != x else x for x in c.tolist()] for name, c in columns.items()}


def test_other_columns_stay_with_their_rows(saved):
    first = saved('stage;size;note;runtime\na;1,5;"x\ny";1\n# c\nb;2;y;\nb;NA;;3\n', "1")
    second = saved("runtime,size,stage\n4,7,b\n", "2")
    log = st.read_log([first, second])
    expected = {"stage": ["a", "b", "b"], "size": [1.5, None, 7], "note": ["x\ny", None, None]}
    assert lists(log.extra) == expected
    for chosen in (
        log.select("b"),
        pickle.loads(pickle.dumps(st.read_log([first, second], name="b"))),
    ):
        assert lists(chosen.columns())["size"] == [None, 7]
    assert log.to_polars()["note"].to_list() == expected["note"]


def test_holding_falls_back_on_the_run_time():
    log = st.TaskLog(np.array([1.0, 2, 3]), held=np.array([5, np.nan, 7]))
    assert log.subset(np.array([True, True, False]), "why").holding.tolist() == [5, 2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sample,type\na,bam\nb,sam\n", {"sample": ["a", "b"], "type": ["bam", "sam"]}),
        ("New tasks\n\nid;size;\na;1,5;\nb;;\n", {"id": ["a", "b"], "size": [1.5, None]}),
        ("id,size\na,NA\nb,-2e3\n", {"id": ["a", "b"], "size": [None, -2000]}),
        ("Made by,me\n\nid,size\na,1\n", {"id": ["a"], "size": [1]}),
        ("id,size\na,#DIV/0!\nb,\uff12\n", {"id": ["a", "b"], "size": [None, 2]}),
        ("id,command\na,x | y | z\nb,w\n", {"id": ["a", "b"], "command": ["x | y | z", "w"]}),
        ("id,size\n,-\na,1\n", {"id": ["a"], "size": [1]}),
        ("sample\na\nb\n", {"sample": ["a", "b"]}),
        ("size\n5\n7\n", {"size": [5, 7]}),
        (",x,x\n0,1.2.3,2\n", {"1": [0], "x": ["1.2.3"], "x.1": [2]}),
        ("a,5\nb,7", {"1": ["a", "b"], "2": [5, 7]}),
    ],
)
def test_any_table(saved, text, expected):
    assert lists(read_table(saved(text))) == expected


def test_a_table_as_it_is_written(saved):
    path = saved('id,size\n007,"1,250"\nNA,\n')
    assert lists(read_table(path, text=True)) == {"id": ["007", "NA"], "size": ["1,250", ""]}
    with pytest.raises(ValueError, match=r"line 2.*--decimal"):
        read_table(path)
    assert read_table(path, decimal=".")["size"][0] == 1250


FORKING = """
import multiprocessing, sys, sched_theory as st
def work(path):
    try:
        return float(st.read_log(path).durations.sum() + log.extra["size"].sum())
    except ValueError as error:
        return "check the path" in str(error)
log = st.read_log(sys.argv[1])
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(work, [sys.argv[1], sys.argv[1] + "x"]).get(50))
"""


@pytest.mark.slow
def test_a_forked_process_reads_logs(saved):
    command = [sys.executable, "-c", FORKING, saved("size,runtime\n1,20\n2,30\n")]
    assert subprocess.check_output(command, text=True, timeout=60) == "[53.0, True]\n"
