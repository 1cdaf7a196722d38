"""What a job's overheads come to, in words."""

from ..jobs import Job


def overhead_notes(job: Job) -> str:
    """The workers that the launcher can feed, and the cost of failures."""
    overheads, notes = job.overheads, []
    if overheads.gap and not job.policy.startswith("two-stage"):
        fed = overheads.launcher * job.ideal.law.mean()
        notes.append(f"The launcher can keep about {fed:,.0f} workers busy.")
    if overheads.failure:
        counts, chances = overheads.attempts
        lost = job.tasks * overheads.failure ** (overheads.retries + 1)
        notes.append(
            f"Failures add {counts @ chances - 1:.1%} to the work, and about {lost:,.1f} tasks "
            "run out of retries."
        )
    return "\n".join(notes)
