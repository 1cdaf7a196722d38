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
    last = corners[corners[:, 1] < 0.5 / 4000, 0]
    runs = st.simulate("exponential:10s", runs=2000, rng=1, **JOB).makespans()
    assert np.mean((last.min() <= runs) & (runs <= last.max())) == pytest.approx(0.8, abs=0.03)


def test_a_curve_lies_in_its_band_and_reaches_the_last_task(ax):
    # A few giants make long plateaus, which a coarse band once cut across.
    times = np.r_[np.random.default_rng(1).uniform(5, 10, 2000), 60, 80, 100]
    runs = st.simulate(times, workers=500, policy="longest-first", correlation=0.9, runs=99, rng=1)
    t, height = plots.remaining_work(runs, ax=ax).lines[0].get_data()
    corners = ax.collections[0].get_paths()[0].vertices
    for x, y in zip(t[1:], height[1:], strict=True):
        edges = corners[corners[:, 1] == y, 0]
        assert edges.min() <= x <= edges.max()
    assert ax.get_xlabel() == "time (s)"
    assert t[height > 0.5 / 2003].max() == pytest.approx(np.median(runs.makespans()), rel=0.01)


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


@pytest.mark.parametrize("name", plots.__all__)
def test_a_picture_is_documented(name):
    assert all(part in getattr(plots, name).__doc__ for part in ("Parameters", "Returns", ">>>"))
    assert f"`{name}(" in (Path(__file__).parents[1] / "docs" / "figures.md").read_text()
