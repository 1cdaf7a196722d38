"""Which finite-size theory a job gets."""

from ..model.job import Job
from .exact import AllAtOnce, EqualTimes
from .launching import Launched
from .ranked import RankedTheory
from .unordered import RenewalTheory


def finite_theory(job: Job) -> RankedTheory:
    """The theory for the job's policy and overheads, or a closed form where there is one."""
    if not (job.policy.has_theory(job.workload) or job.policy.needs_predictions):
        raise ValueError(f"{job.policy.name} is answered only by simulation: use method 'auto'")
    if needs_mean_field(job):
        from .meanfield import MeanField  # loads numba

        return MeanField(job)
    perfect = _perfect_queue(job.ideal)
    return Launched(job, perfect) if job.overheads.gap else perfect


def needs_mean_field(job: Job) -> bool:
    """Whether the queue is sorted, but not by the time for which each task holds its worker."""
    rough = abs(job.sortedness) < 1 or job.overheads.failure > 0
    return job.sortedness != 0 and rough and job.bulk > 0


def _perfect_queue(job: Job) -> RankedTheory:
    if job.law.is_constant:
        return EqualTimes(job)
    if job.bulk == 0:
        return AllAtOnce(job)
    if not job.sortedness:
        return RenewalTheory(job)
    from .ordered import SortedTheory  # loads numba

    return SortedTheory(job)
