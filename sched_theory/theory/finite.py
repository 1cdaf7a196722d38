"""Which finite-size theory a job gets."""

from ..jobs import Job
from .exact import AllAtOnce, EqualTimes
from .launching import Launched
from .ranked import RankedTheory
from .unordered import Unordered


def finite_theory(job: Job) -> RankedTheory:
    """The theory for the job's policy and overheads, or a closed form where there is one."""
    if needs_mean_field(job):
        from .meanfield import MeanField  # loads numba

        return MeanField(job)
    perfect = _perfect_queue(job.ideal)
    return Launched(job, perfect) if job.overheads.gap else perfect


def needs_mean_field(job: Job) -> bool:
    """Whether the queue is sorted, but not by the time for which each task holds its worker."""
    rough = job.is_mispredicted or (job.policy != "unordered" and job.overheads.failure > 0)
    return rough and job.bulk > 0


def _perfect_queue(job: Job) -> RankedTheory:
    if job.law.is_constant:
        return EqualTimes(job)
    if job.bulk == 0:
        return AllAtOnce(job)
    if job.policy == "unordered":
        return Unordered(job)
    from .ordered import Ordered  # loads numba

    return Ordered(job)
