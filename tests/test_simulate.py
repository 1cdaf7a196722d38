import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import sched_theory as st

JOB = {"tasks": 30_000, "workers": 500}


def test_one_seed_gives_one_answer_on_any_number_of_threads():
    runs = [st.simulate("exponential:1", runs=50, rng=7, threads=n, **JOB) for n in (1, 2, 5)]
    answers = {(*mc.makespan([0.123, 1]), mc.idle(), mc.busy(60)) for mc in runs}
    assert len(answers) == 1
    assert st.simulate("exponential:1", runs=50, rng=8, **JOB).makespan() != runs[0].makespan()


def test_a_new_question_replays_the_same_runs():
    mc = st.simulate("exponential:1", runs=30, **JOB)
    assert mc.makespan([0.321, 1])[1] == mc.makespan()
    assert len(set(mc.makespans())) == 30
    assert pickle.loads(pickle.dumps(mc)).makespan(0.456) == mc.makespan(0.456)


def test_standard_errors_match_the_exact_variance():
    mc = st.simulate("exponential:1", tasks=50, workers=10, runs=20_000, rng=1)
    variance = 40 / 100 + sum(1 / j**2 for j in range(1, 11))
    assert mc.makespan_error() == pytest.approx(np.sqrt(variance / 20_000), rel=0.03)
    idle_variance = sum((10 / j - 1) ** 2 for j in range(1, 11))
    assert mc.idle_error() == pytest.approx(np.sqrt(idle_variance / 20_000), rel=0.05)


@pytest.mark.parametrize("policy", ["unordered", "shortest-first"])
@pytest.mark.parametrize("law", [stats.gamma(0.5), stats.pareto(1.5), stats.uniform(3, 2)])
def test_draws_follow_the_law(law, policy):
    mc = st.simulate(law, tasks=1, workers=1, policy=policy, runs=100_000, rng=3)
    assert stats.kstest(mc.makespans(), law.cdf).pvalue > 1e-3


def test_memory_does_not_grow_with_runs():
    def peak(runs):
        tracemalloc.start()
        st.simulate("exponential:1", runs=runs, threads=1, **JOB)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(600) < 1.5 * peak(60)


@pytest.mark.parametrize("size", [{"tasks": 10**12}, {"tasks": 10, "runs": 10**11}])
def test_too_large_is_refused(size):
    with pytest.raises(ValueError, match="use forecast"):
        st.simulate("exponential:1", workers=4, **size)


def test_too_few_runs_for_a_confidence_are_refused():
    with pytest.raises(ValueError, match="at least 999 runs"):
        st.simulate("exponential:1", tasks=9, workers=2, runs=200).makespan(confidence=0.999)
