"""Every kind of evidence against every question. Each cell has the properties below, or is refused.

All the data is synthetic.
"""

import pickle
import re
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest

import sched_theory as st
from sched_theory.pilots import Evidence

SEEN, TASKS, WORKERS = 200, 1500, 100
PERFECT = {"startup": 0, "launcher": None}
NOISE = 0.03
TAIL_NOISE = 0.05
"""Of a limit for the one longest task, when the posterior's 2,000 tails are drawn anew."""


@dataclass(frozen=True)
class Pilot:
    """What was seen, before it is put in any one form."""

    killed_share: float = 0.0
    unit: float = 1.0
    jitter: float = 0.0
    cut_share: float = 0.0
    """The share of the times that a limit cut short. By default a killed task all but ended."""

    @property
    def sizes(self):
        return np.random.default_rng(1).lognormal(0, 0.45, SEEN)

    @property
    def true_times(self):
        noise = np.random.default_rng(2).normal(0, [[0.2], [self.jitter]], (2, SEEN)).sum(axis=0)
        return self.unit * 3000 * self.sizes * np.exp(noise)

    @property
    def times(self):
        return np.minimum(self.true_times, np.quantile(self.true_times, 1 - self.cut_share))

    @property
    def outcome(self):
        is_killed = self.true_times > np.quantile(self.true_times, 1 - self.killed_share)
        return is_killed.astype(np.int8)

    def log(self, rows=slice(None), **more):
        return st.TaskLog(self.times[rows], self.outcome[rows], **more)

    def law(self, text, seconds):
        return text.format(self.unit * seconds * (1 + self.jitter))

    def staged_log(self, has_barrier):
        """Each item has a short stage, then the pilot's. With a barrier, one task ends it all."""
        first = np.full(SEEN, 100.5 * self.unit)  # a log in whole seconds would show its unit
        start, elapsed = np.r_[0 * first, first], np.r_[first, self.times]
        outcome, kind = np.r_[0 * self.outcome, self.outcome], np.repeat([0, 1], SEEN)
        item = np.tile(np.arange(SEEN), 2)
        if has_barrier:
            start, elapsed = np.r_[start, (start + elapsed).max()], np.r_[elapsed, first[0]]
            outcome, kind, item = np.r_[outcome, 0], np.r_[kind, 2], np.r_[item, SEEN]
        return st.TaskLog(
            elapsed,
            outcome.astype(np.int8),
            start=start,
            submit=start,
            kind=kind,
            kinds=("prepare", "solve", "gather")[: 2 + has_barrier],
            pipeline=item,
        )

    def estimates(self, sizes):
        new = np.random.default_rng(3).lognormal(0, 0.45, TASKS)
        return st.estimate(self.log(extra={"size": sizes}), tasks={"size": new})


def twice_as_slow(law):
    return replace(law, times=2 * law.times)


UNEQUAL = np.random.default_rng(4).uniform(0.5, 1.5, SEEN)
CAN_BE_KILLED = {
    "log": lambda p: p.log(),
    "weighted log": lambda p: st.runtimes(p.log(), weights=UNEQUAL),
    "pooled logs": lambda p: [p.log(slice(90)), p.log(slice(90, None))],
    "log mixed with a law": lambda p: st.runtimes(
        [p.log(), p.law("constant:{}", 900)], weights=[3, 1]
    ),
    "log of pipelines": lambda p: p.staged_log(False),
    "log, then a law": lambda p: st.pipeline(p.log(), p.law("exp:{}", 200), correlation=0.5),
    "smaller sample, then a log": lambda p: st.pipeline(
        p.unit * 200 * UNEQUAL[:120], p.log(), correlation=0.5
    ),
    "replaced law": lambda p: twice_as_slow(st.runtimes(p.log())),
    "estimates": lambda p: p.estimates(p.sizes),
    "estimates from useless features": lambda p: p.estimates(UNEQUAL),
    "logged workflow": lambda p: st.dag.from_log(p.staged_log(True), scale=3),
}
KINDS = CAN_BE_KILLED | {
    "named law": lambda p: p.law("lognormal:median={},sigma=0.5", 3000),
    "stages' laws": lambda p: st.pipeline(
        p.law("exp:{}", 200), p.law("gamma:mean={},cv=0.4", 3000), correlation=0.5
    ),
    "array": lambda p: p.times,
    "tally": lambda p: st.runtimes(p.times, weights=np.full(SEEN, 3)),
    "histogram": lambda p: np.histogram(p.times, 12),
    "paired arrays": lambda p: st.pipeline(p.unit * 200 * UNEQUAL, p.times),
    "stated workflow": lambda p: st.dag.chain(p.unit * 200 * UNEQUAL, p.times),
}
WORKFLOWS = "logged workflow", "stated workflow"


def job_of(kind):
    return {} if kind in WORKFLOWS or kind.startswith("estimates") else {"tasks": TASKS}


def by_eta(times, job, unit):
    """Too young a job to say much itself."""
    ages = unit * np.full(WORKERS, 30.5)
    is_running = np.full(WORKERS, True)
    log = st.TaskLog(ages, is_running.astype(np.int8), start=0 * ages, running=is_running)
    left = st.eta(log, tasks=TASKS, workers=WORKERS, pilot=times, runs=1000)
    return left.makespan(confidence=0.95)


def by_chance(times, job, unit):
    """The time at which the chance passes 95%."""
    forecast = st.forecast(times, workers=WORKERS, **job)
    t = forecast.makespan() * np.geomspace(0.9, 10, 600)
    return t[np.argmax(forecast.chance(t) >= 0.95)]


def by_advice(times, job, unit):
    terms = {"workers_per_node": WORKERS, "max_nodes": 1}
    return st.advise(times, **terms, **PERFECT, **job).choice.figures.walltime


def by_array(times, job, unit):
    advice = st.advise_array(times, **PERFECT, **job)
    return advice.needed


def by_saving_curve(times, job, unit):
    return st.saving_curve(times, correlations=[0.8], workers=WORKERS, **job).unordered[0]


def with_confidence(question, **how):
    return lambda times, job, unit: question(times, workers=WORKERS, **how, **job).makespan(
        confidence=0.95
    )


QUESTIONS = {
    "forecast": with_confidence(st.forecast),
    "simulate": with_confidence(st.simulate, rng=0, runs=1000),
    "chance": by_chance,
    "advise": by_advice,
    "advise_array": by_array,
    "saving_curve": by_saving_curve,
    "eta": by_eta,
}
REFUSED = {
    **{(kind, "advise_array"): "array .* is for independent tasks" for kind in WORKFLOWS},
    **{(kind, "saving_curve"): "saving_curve .* is for independent tasks" for kind in WORKFLOWS},
    ("logged workflow", "eta"): "an earlier run of the same workflow",
    ("stated workflow", "eta"): "comes from no log",
    ("estimates", "saving_curve"): "a correlation of their own",
    ("estimates from useless features", "saving_curve"): "a correlation of their own",
}
WALL_TIMES = [name for name in QUESTIONS if name != "saving_curve"]


@cache
def evidence(kind, pilot):
    return KINDS[kind](pilot)


@cache
def answer(kind, question, pilot=Pilot(), **more):
    return QUESTIONS[question](evidence(kind, pilot), job_of(kind) | more, pilot.unit)


def cells(kinds=KINDS, questions=QUESTIONS):
    """Those that are answered. The column of `forecast` is in the fast tier."""
    return pytest.mark.parametrize(
        ("kind", "question"),
        [
            pytest.param(kind, question, marks=() if question == "forecast" else pytest.mark.slow)
            for kind in kinds
            for question in questions
            if (kind, question) not in REFUSED
        ],
    )


@pytest.mark.parametrize(("kind", "question"), REFUSED)
def test_a_cell_with_no_answer_says_why(kind, question):
    with pytest.raises(ValueError, match=REFUSED[kind, question]):
        answer(kind, question)


@cells()
def test_what_changes_nothing_or_little_or_only_the_unit(kind, question):
    usual = answer(kind, question)
    listed = QUESTIONS[question]([evidence(kind, Pilot())], job_of(kind), 1.0)
    assert listed == pytest.approx(usual, rel=1e-9)
    assert answer(kind, question, Pilot(jitter=1e-15)) == pytest.approx(usual, rel=0.01)
    assert answer(kind, question, Pilot(jitter=1e-4)) == pytest.approx(usual, rel=NOISE)
    assert answer(kind, question, Pilot(unit=7.3)) == pytest.approx(7.3 * usual, rel=NOISE)


@cells(questions=[name for name in WALL_TIMES if name != "eta"])
def test_an_endless_time_limit_changes_nothing(kind, question):
    limited = answer(kind, question, time_limit="100000h")
    assert limited == pytest.approx(answer(kind, question), rel=0.01)


@cells([kind for kind in KINDS if kind not in WORKFLOWS], ["forecast", "simulate", "advise"])
def test_under_a_limit_that_stops_every_task_the_job_runs_in_waves(kind, question):
    assert answer(kind, question, time_limit="1m") == pytest.approx(TASKS / WORKERS * 60, rel=0.01)


@cells(CAN_BE_KILLED, WALL_TIMES)
def test_killing_tasks_never_shortens_a_wall_time(kind, question):
    """The logged times stay as they are, as hiding a long one may rightly shorten it."""
    for killed, cut in (0.005, 0), (0.03, 0), (0.1, 0.1):
        completed = answer(kind, question, Pilot(cut_share=cut))
        assert answer(kind, question, Pilot(killed, cut_share=cut)) > (1 - TAIL_NOISE) * completed


@cells(CAN_BE_KILLED, [name for name in WALL_TIMES if name != "eta"])
def test_a_pilot_that_was_largely_killed_is_refused_in_every_form(kind, question):
    with pytest.raises(ValueError, match=r"80 of the pilot's 200 tasks were killed|too many"):
        answer(kind, question, Pilot(0.4, cut_share=0.4))


@cells(["log"])
def test_unit_weights_and_an_empty_stage_change_nothing(kind, question):
    for pilot in Pilot(), Pilot(0.1):
        log, usual = pilot.log(), answer(kind, question, pilot)
        for same in (
            st.runtimes(log, weights=np.ones(SEEN)),
            st.runtimes(log, weights=np.full(len(log.durations), 0.3)),
            st.runtimes([log], weights=[5]),
            st.pipeline(log, "constant:0s", correlation=0.5),
            st.pipeline("constant:0s", log, correlation=0.5),
        ):
            assert QUESTIONS[question](same, job_of(kind), 1.0) == pytest.approx(usual, rel=0.01)


@pytest.mark.parametrize("kind", [kind for kind in CAN_BE_KILLED if kind not in WORKFLOWS])
def test_every_conversion_carries_the_killed_tasks(kind):
    law = pickle.loads(pickle.dumps(st.runtimes(evidence(kind, Pilot(0.1)))))
    assert sum(record.is_killed.sum() for record in law.evidence.records) == 0.1 * SEEN
    with pytest.raises(ValueError, match="no exact law"):
        QUESTIONS["forecast"](st.runtimes(law, tail=None), job_of(kind), 1.0)


@pytest.mark.parametrize("kind", [kind for kind in CAN_BE_KILLED if kind not in WORKFLOWS])
def test_an_exact_law_needs_no_allowance(kind):
    exact = st.runtimes(evidence(kind, Pilot()), tail=None)
    runs = st.simulate(exact, workers=WORKERS, rng=0, runs=1000, **job_of(kind))
    held = runs.makespan(confidence=0.95)
    assert held == pytest.approx(np.quantile(runs.makespans(), 0.95), rel=0.005)
    assert held < 0.99 * answer(kind, "forecast")


@pytest.mark.parametrize("kind", KINDS)
def test_no_chance_is_claimed_that_would_be_refused_as_a_confidence(kind):
    forecast = st.forecast(evidence(kind, Pilot()), workers=WORKERS, **job_of(kind))
    most = forecast.chance(1000 * forecast.makespan())
    assert most > 0.98
    assert forecast.makespan(confidence=min(most, 0.9999)) < 1000 * forecast.makespan()


def test_every_kind_of_evidence_is_in_the_table():
    def descendants(kind):
        return {*kind.__subclasses__()}.union(*map(descendants, kind.__subclasses__()))

    tried = {
        type(st.forecast(evidence(k, Pilot()), workers=9, **job_of(k)).evidence) for k in KINDS
    }
    assert {kind.__name__ for kind in descendants(Evidence) - tried} == {"SoFar"}  # that of `eta`


def held(times):
    return QUESTIONS["forecast"](times, {"tasks": TASKS}, 1.0)


def test_a_replaced_law_is_that_of_slower_tasks():
    times = Pilot().times
    assert held(twice_as_slow(st.runtimes(times))) == pytest.approx(held(2 * times), rel=NOISE)
    law = st.runtimes("uniform:min=1m,max=2m")
    assert held(twice_as_slow(law)) == pytest.approx(held("uniform:min=2m,max=4m"))


@pytest.mark.parametrize("direction", [1, -1])
def test_a_sorted_pilot_with_a_few_rows_out_of_place_is_still_sorted(direction):
    times = np.sort(Pilot().times)[::direction]
    swapped, moved = times.copy(), np.r_[times[5:], times[:5]]
    swapped[[70, 71]] = times[[71, 70]]
    for nearly_sorted in times, swapped, moved:
        assert held(nearly_sorted) == pytest.approx(held(Pilot().times))


def test_pilots_are_pooled_in_any_order_and_count_for_less_if_they_differ():
    quick, slow = Pilot().times[:100], 2 * Pilot().times[100:]
    assert held([quick, slow]) == pytest.approx(held([slow, quick]))
    shuffled = np.random.default_rng(0).permutation(np.r_[quick, slow])
    assert held([slow, quick]) > 1.1 * held(shuffled)


def test_a_stage_brings_its_drift_and_its_rounding_into_a_pipeline():
    drifting = Pilot().times * np.repeat(np.random.default_rng(0).lognormal(0, 0.5, 10), 20)
    in_hours = (3 * Pilot().times) // 3600 * 3600
    for times in drifting, in_hours:
        for other in "constant:1.5s", st.TaskLog(UNEQUAL), st.TaskLog(UNEQUAL[:150]):
            staged = held(st.pipeline(other, st.TaskLog(times), correlation=0))
            assert staged == pytest.approx(held(times), rel=0.15)


def test_a_workflow_is_never_pooled_unasked():
    trace = Pilot().staged_log(True)
    whole = st.forecast(trace, workers=1000)
    assert whole.makespan() == pytest.approx(Pilot().times.max() + 201)
    assert st.forecast([[trace]], workers=1000).makespan() == whole.makespan()
    for pool in (
        lambda: st.forecast([trace, trace], workers=1000),
        lambda: st.advise([Pilot().times, trace], tasks=TASKS),
        lambda: st.pipeline(trace, "constant:1s", correlation=0),
        lambda: st.saving_curve(trace, workers=1000),
        lambda: st.plots.strong_scaling(trace, nodes=[1, 2], ax=None),
    ):
        with pytest.raises(ValueError, match=r"is a workflow.*--name"):
            pool()


def test_a_killed_log_is_refused_with_a_further_stage_too(cli, shared_logs):
    words = "size", shared_logs / "faults" / "killed.csv", "--tasks", 5000
    plain, staged = cli(*words), cli(*words, "--then", "constant:1s", "--correlation", 0.5)
    assert plain[0] == 2 and "were killed" in plain[2]
    assert staged == plain


def test_a_workflow_with_killed_tasks_is_refused_a_confidence(cli, shared_logs):
    def predict(name, *more):
        return cli("predict", shared_logs / "faults" / name, "-n", 1000, "--scale", 2, *more)

    status, _, error = predict("workflow-killed.csv", "--confidence", "95%")
    assert status == 2 and re.search("stage 'b', 66 of .* 200 tasks were killed", error)
    assert "66 killed tasks" in predict("workflow-killed.csv")[1]
    assert predict("workflow-not-killed.csv", "--confidence", "95%")[0] == 0


def test_independent_tasks_fill_the_nodes_of_a_machine():
    on_nodes = st.forecast("constant:1m", tasks=200, nodes=3, machine="polaris")
    assert (on_nodes.workers, on_nodes.makespan()) == (3 * 32, 180)
    assert on_nodes.node_hours == pytest.approx(3 * 180 / 3600)


def test_a_run_is_not_planned_as_one_of_several_jobs(cli, tmp_path):
    (tmp_path / "plan.txt").write_text("true\n" * 600)
    words = "run", tmp_path / "plan.txt", "--batch", "slurm", "--advise", "--dry-run"
    words += "--times", "constant:10m", "--workers-per-node", 10, "--nodes", 1
    status, _, error = cli(*words, "--walltime", "2h")
    assert status == 2 and "6 jobs in a row, and a run submits only one" in error
    assert cli(*words, "--walltime", "12h")[0] == 0
