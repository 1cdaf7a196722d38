"""Which finite-size theory a job gets."""

from ..jobs import Job
from .exact import AllAtOnce, EqualTimes
from .ranked import RankedTheory
from .unordered import Unordered


def finite_theory(job: Job) -> RankedTheory:
    """The theory for the job's policy, or a closed form where there is one."""
    if job.law.times[0] == job.law.times[-1]:
        return EqualTimes(job)
    if job.bulk == 0:
        return AllAtOnce(job)
    if job.policy == "unordered":
        return Unordered(job)
    from .ordered import Ordered  # loads numba

    return Ordered(job)
