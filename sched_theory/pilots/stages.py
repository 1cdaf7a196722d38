"""Evidence about the stages of a pipeline: seen together in one record, or known apart."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..laws import Law, copula, curves
from ..logs import Outcome
from ..model.workloads import CoupledStages, Workload
from .evidence import Evidence, InParts, draws_from
from .posterior import Posterior
from .samples import Sample, observations_like

_MOST_PIPELINES = 10**7


@dataclass(frozen=True, eq=False)
class CoupledEvidence(InParts, Evidence):
    """Evidence for each stage, and a Gaussian copula of one rank correlation.

    Stages that were sampled apart are known as well as the smallest of the samples. So that one's
    rows are kept as they are, and each gains a time for every other stage.
    """

    correlation: float

    @cached_property
    def law(self) -> Law:
        if self.paired:
            return self.paired.law
        laws = [part.law for part in self.parts]
        description = " then ".join(law.description for law in laws)
        return replace(copula.total(laws, self.correlation), description=description)

    @cached_property
    def posterior(self) -> Posterior | None:
        """The pairs do not show the rounding of most stages, so that is added."""
        if not (self.paired and (posterior := self.paired.posterior)):
            return None
        samples = [part for part in self.parts if isinstance(part, Sample) and not part.is_exact]
        step = sum(sample.rounding.step for sample in samples) - self.paired.rounding.step
        return replace(
            posterior,
            draws=partial(curves.rescaled, posterior.draws, max(step, 0) / 2, 1.0),
            has_hangs=any(part.posterior and part.posterior.has_hangs for part in self.parts),
        )

    def workload(self, tasks: int | None) -> Workload:
        if self.paired:
            return self.paired.workload(tasks)
        count, laws = draws_from(self.law, tasks).tasks, tuple(part.law for part in self.parts)
        return CoupledStages(self.law, count, laws=laws, coupling=self.correlation)

    def describe(self) -> str:
        return self.paired.describe() if self.paired else str(self.law)

    @cached_property
    def paired(self) -> Sample | None:
        """The pipelines that the stages' samples make; None if every law was stated."""
        if not self.records:
            return None
        parts = [part.unrounded if isinstance(part, Sample) else part for part in self.parts]
        anchor = parts[self._anchor]
        if isinstance(anchor, Sample):
            kept = anchor.seen.one_row_a_task(_MOST_PIPELINES)
        else:
            kept = observations_like(anchor, _size_of(anchor))
        stages = [
            kept if number == self._anchor else observations_like(part, len(kept.times), np.inf)
            for number, part in enumerate(parts)
        ]
        table = np.column_stack([stage.times for stage in stages])
        rows = copula.pairing(table, self.correlation)
        kept = kept.select(rows[:, self._anchor])
        is_killed = np.take_along_axis(np.column_stack([s.is_killed for s in stages]), rows, axis=0)
        outcome = np.where(is_killed.any(axis=1), np.int8(Outcome.CENSORED), kept.outcome)
        if not (outcome == Outcome.COMPLETED).any():
            raise ValueError(
                "so many tasks were killed that no pipeline would complete all its stages: rerun "
                "the pilots with a longer time limit"
            )
        seen = replace(
            kept,
            stage_times=np.take_along_axis(table, rows, axis=0),
            outcome=outcome,
            source="",
            is_exact=self.is_exact,
            usage=self.usage,
        )
        # If one stage's pilot is a stretch, so is that of the pipelines.
        samples = (part for part in self.parts if isinstance(part, Sample) and not part.is_exact)
        worst = max(samples, key=lambda sample: sample.order.stretch, default=None)
        return Sample(seen, order_from=worst.seen if worst else None)

    @cached_property
    def _anchor(self) -> int:
        """The smallest of the pilots or, of equal ones, that of the longest stage."""
        sampled = [number for number, part in enumerate(self.parts) if part.records]

        def rank(number: int) -> tuple[bool, float, float]:
            part = self.parts[number]
            return part.is_exact, _size_of(part), -part.exact.law.mean()

        return min(sampled, key=rank)


def sample_of(evidence: Evidence) -> Sample | None:
    """The one table of tasks or pipelines that the evidence comes down to, if there is one."""
    if isinstance(evidence, CoupledEvidence):
        return evidence.paired
    return evidence if isinstance(evidence, Sample) else None


def stages_of(evidence: Evidence) -> tuple[Evidence, ...]:
    """What is known of each stage. A task in one piece has one."""
    if isinstance(evidence, CoupledEvidence):
        return evidence.parts
    if not isinstance(evidence, Sample) or evidence.seen.stages == 1:
        return (evidence,)
    # An unfinished pipeline was cut short in the last stage that it began, and ran no later one.
    seen, stages = evidence.seen, np.arange(evidence.seen.stages)
    last_begun = np.where(seen.stage_times > 0, stages, 0).max(axis=1)
    last_begun[seen.is_completed] = len(stages)
    samples: list[Evidence] = []
    for stage in stages:
        outcome = np.where(last_begun == stage, seen.outcome, np.int8(Outcome.COMPLETED))
        alone = replace(seen, stage_times=seen.stage_times[:, [stage]], outcome=outcome, source="")
        has_run = np.where(seen.is_hung, last_begun == stage, last_begun >= stage)
        samples.append(Sample(alone.select(has_run)))
    return tuple(samples)


def correlations_of(evidence: Evidence) -> tuple[float, ...]:
    """Spearman's, of each stage with the next."""
    if sample := sample_of(evidence):
        return copula.rank_correlations(sample.completed_stages)
    if isinstance(evidence, CoupledEvidence):
        return (evidence.correlation,) * (len(evidence.parts) - 1)
    return ()


def recoupled(evidence: Evidence, correlation: float) -> Evidence:
    """The same stages, going together more or less closely."""
    return CoupledEvidence(stages_of(evidence), correlation)


def _size_of(evidence: Evidence) -> float:
    return min(record.size for record in evidence.records)
