"""Compiling saves time, and must cost nothing else."""

import errno
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sched_theory as st
from sched_theory._core import compiling  # noqa: F401  With numba loaded, loops are compiled.
from sched_theory.theory import meanfield, ordered

SOURCE = """from sched_theory._core.compiling import compiled
@compiled
def double(x):
    return 2 * x
"""


def test_a_cache_that_cannot_be_written_or_read_is_done_without(tmp_path, monkeypatch):
    def full_disk(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    def hits():
        double = runpy.run_path(str(source), run_name=__name__)["double"]
        assert double(4) == 8
        return double.stats.cache_hits.total()

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (source := tmp_path / "kernel.py").write_text(SOURCE)
    with monkeypatch.context() as patch:
        patch.setattr("os.replace", full_disk)
        assert hits() == 0
    assert [hits(), hits()] == [0, 1]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert hits() == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "question",
    [
        "size pilot.csv --tasks 20000 --machine polaris",
        "size gamma:mean=37m,sd=12m --tasks 3000",
        "predict pilot.csv --tasks 5000 --workers 200 --confidence 0.95",
    ],
)
def test_a_common_question_does_not_load_numba(question):
    code = (
        "import sys; from sched_theory._core import tiers; from sched_theory.cli import program; "
        "tiers._PATIENCE = 1e9; program(standalone_mode=False); sys.exit('numba' in sys.modules)"
    )
    examples = Path(__file__).parents[1] / "examples"
    subprocess.run([sys.executable, "-c", code, *question.split()], cwd=examples, check=True)


def test_a_loop_gives_one_answer_whether_or_not_it_is_compiled(monkeypatch):
    def answers():
        job = {"tasks": 9000, "workers": 1000, "policy": "longest-first", "launcher": 5}
        f = st.forecast("gamma:mean=10m,sd=5m", method="finite", **job)
        return np.r_[f.makespan([0.5, 1]), f.idle([0.95]), f.makespan(confidence=0.95)]

    fast = answers()
    monkeypatch.setattr(ordered, "flow", ordered.flow.__wrapped__)
    monkeypatch.setattr(meanfield, "_start", meanfield._start.__wrapped__)
    assert answers() == pytest.approx(fast, rel=1e-9)
