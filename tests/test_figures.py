"""The papers' figures. CI draws them all; these tests check what they rest on."""

import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from scipy import stats

import sched_theory as st

pytestmark = pytest.mark.slow

FIGURES = Path(__file__).parents[1] / "figures"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(FIGURES)
    return importlib.import_module


def test_the_synthetic_workload_gives_the_theory_column_of_table_1(load):
    totals = st.runtimes(load("workload").stages().sum(axis=0))
    f = st.forecast(totals, tasks=104_448, workers=26_112, method="asymptotic")
    p = [0.99, 0.999, 0.9999]
    assert f.makespan(p) / 60 == pytest.approx([157.2, 172.8, 199.1], abs=0.5)
    assert 100 * f.idle_fraction(p) == pytest.approx([7.1, 14.7, 25.9], abs=0.3)


def test_fig_7_holds_the_work_equal_where_it_says_so(load):
    sweeps = load("sweeps")
    for law in sweeps.rescaled, sweeps.gamma:
        for stages in sweeps.cases(law, 40).values():
            assert sum(stages).mean() == pytest.approx(20, rel=1e-3)
    assert sweeps.gamma(10, 40).std() == pytest.approx(40, rel=0.01)
    literal = stats.truncnorm(-10 / 40, float("inf"), 10, 40).mean()
    assert sweeps.truncated(10, 40).mean() == pytest.approx(literal, rel=1e-3)


def test_the_script_writes_a_figure_and_its_numbers(tmp_path):
    command = [sys.executable, FIGURES / "regenerate.py", "--out", tmp_path, "--only", "speed-up"]
    subprocess.run(command, check=True)
    assert (tmp_path / "speed-up.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "speed-up.pdf").read_bytes().startswith(b"%PDF")
    table = pl.read_csv(tmp_path / "speed-up.csv")
    assert table.row(0) == pytest.approx((1, 1, 1))  # one processor gains nothing
    assert (table["by_file"] <= table["processors"] + 1e-9).all()


@pytest.mark.parametrize(
    "path", sorted(FIGURES.parent.glob("notebooks/*.ipynb")), ids=lambda p: p.stem
)
def test_a_notebook_is_saved_with_its_results_and_no_paths(path):
    cells = [cell for cell in json.loads(path.read_text())["cells"] if cell["cell_type"] == "code"]
    assert all(cell["execution_count"] for cell in cells), "run notebooks/refresh.py"
    shown = [out.get("data", out) for cell in cells for out in cell["outputs"]]
    assert any({"image/png", "text/latex"} & set(each) for each in shown)
    text = json.dumps([each | {"image/png": ""} for each in shown])
    assert not re.findall(r"(?<![\w.<!])/\w+/\w+", text)
