import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import sched_theory as st
from sched_theory import plots

JOB = {"tasks": 4000, "workers": 1000}


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_density_is_drawn_in_the_units_of_its_axis(ax):
    assert plots.runtime_law("uniform:min=0,max=1h", ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("run time (min)", "density (per min)")
    plain, biased = (patch.get_data() for patch in ax.patches)
    assert plain.values[:100] == pytest.approx(1 / 60)
    assert biased.values[:100] == pytest.approx((biased.edges[:100] + biased.edges[1:101]) / 3600)


def test_the_residual_of_equal_times_is_uniform(ax):
    t, share = plots.residual_law("constant:100s", ax=ax).lines[0].get_data()
    assert share == pytest.approx(np.minimum(t, 100))


def test_the_band_holds_its_share_of_runs(ax):
    plots.remaining_work(st.forecast("exponential:10s", **JOB), confidence=0.8, ax=ax)
    corners = ax.collections[0].get_paths()[0].vertices
    last = corners[np.isclose(corners[:, 1], 1 / 4000), 0]
    runs = st.simulate("exponential:10s", runs=2000, rng=1, **JOB).makespans(3999 / 4000)
    assert np.mean((last.min() <= runs) & (runs <= last.max())) == pytest.approx(0.8, abs=0.03)


def test_forecasts_with_no_spread_get_no_band(ax):
    shown = [st.forecast("exponential:1m", method="asymptotic", **JOB), st.forecast([5, 9], **JOB)]
    plots.occupancy(shown, ax=ax)
    assert (len(ax.lines), len(ax.collections)) == (2, 0)


def test_stage_correlation_counts_the_pairs(ax):
    first = np.random.default_rng(1).uniform(1, 9, 10**5)
    plots.stage_correlation(st.pipeline(first, 3 * first), ax=ax)
    assert ax.collections[0].get_array().sum() == 10**5
    with pytest.raises(ValueError, match="no observed pairs"):
        plots.stage_correlation(st.runtimes(first), ax=ax)


def test_strong_scaling_of_equal_times():
    axes = Figure().subplots(2)
    plots.strong_scaling("constant:1h", tasks=100, nodes=[1, 3, 20], workers_per_node=10, ax=axes)
    assert axes[0].lines[0].get_ydata() == pytest.approx([10, 4, 1])
    assert axes[1].lines[0].get_ydata() == pytest.approx([100, 250 / 3, 50])


@pytest.mark.parametrize("command", ["predict", "simulate"])
def test_a_command_draws_and_never_over_its_log(cli, tmp_path, command):
    (log := tmp_path / "log.txt").write_text("1\n2\n3\n")
    assert cli(command, log, "--workers", 2, "--plot", tmp_path / "job.svg")[0] == 0
    assert "<svg" in (tmp_path / "job.svg").read_text()
    assert cli(command, log, "--workers", 2, "--plot", log)[0] == 2
    assert log.read_text() == "1\n2\n3\n"


def test_the_synthetic_workload_gives_the_theory_column_of_table_1(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parents[1] / "figures"), *sys.path])
    import workload

    totals = st.runtimes(workload.stages().sum(axis=0))
    f = st.forecast(totals, tasks=104_448, workers=26_112, method="asymptotic")
    p = [0.99, 0.999, 0.9999]
    assert f.makespan(p) / 60 == pytest.approx([157.2, 172.8, 199.1], abs=0.5)
    assert 100 * f.idle_fraction(p) == pytest.approx([7.1, 14.7, 25.9], abs=0.3)
