"""A synthetic workload of the paper's kind, fitted to the unordered theory column of its Table I.

Each pipeline has a whole number of events, and both its stages take time in proportion to that.
A few second stages are slow, which the first stage does not foretell. Four numbers are fitted: the
time an event takes, the second stage's noise, and the size and spread of the slowdown. The mean
number of events and the slow share are round values that let that column fit. The first stage's
share and noise are assumptions.
"""

import numpy as np
from scipy.optimize import least_squares

import sched_theory as st

TASKS, WORKERS_PER_NODE, NODES = 104_448, 102, 256
WORKERS = NODES * WORKERS_PER_NODE
FRACTIONS = np.array([0.99, 0.999, 0.9999])

# Table I of Wester, Tummalapalli and Simpson: T_p in minutes and phi_p in percent.
PUBLISHED = {
    ("unordered", "theory"): ([157.2, 172.8, 199.1], [7.1, 14.7, 25.9]),
    ("unordered", "simulator"): ([166.2, 179.6, 234.7], [11.3, 17.9, 37.1]),
    ("unordered", "real run"): ([166.7, 176.6, 212.1], [11.0, 15.9, 30.0]),
    ("two-stage", "theory"): ([153.3, 153.6, 153.6], [4.5, 4.0, 4.0]),
    ("two-stage", "simulator"): ([157.4, 157.6, 228.6], [2.2, 2.3, 32.6]),
    ("two-stage", "real run"): ([161.8, 164.6, 214.7], [4.1, 6.7, 27.7]),
}

MEAN_EVENTS, FIRST_SHARE, FIRST_NOISE, SLOW_SHARE = 10, 0.2, 0.02, 0.005
# Fitted to PUBLISHED["unordered", "theory"] alone. Run this file to fit them again.
FITTED = (220.91031, 0.08008, 0.0, 0.67668)


def table_column(answer):
    """T_p in minutes and phi_p in percent, for a forecast or one run."""
    return np.array([answer.makespan(FRACTIONS) / 60, 100 * (1 - answer.occupancy(FRACTIONS))])


def paper_theory(totals, policy="unordered"):
    law = st.runtimes(totals, tail=None)
    return st.forecast(law, workers=WORKERS, policy=policy, method="asymptotic")


def stages(parameters=FITTED):
    """The run times of the first and second stages, in seconds."""
    per_event, second_noise, slowdown, slowdown_spread = parameters
    rng = np.random.default_rng(2026)
    events = 1 + rng.poisson(MEAN_EVENTS - 1, TASKS)
    noise = rng.standard_normal((3, TASKS))
    slow = rng.random(TASKS) < SLOW_SHARE
    first = FIRST_SHARE * np.exp(FIRST_NOISE * noise[0])
    second = np.exp(second_noise * noise[1] + slow * (slowdown + slowdown_spread * noise[2]))
    return per_event * events * np.array([first, (1 - FIRST_SHARE) * second])


def fit():
    def misfit(parameters):
        column = table_column(paper_theory(stages(parameters).sum(axis=0)))
        return (column - PUBLISHED["unordered", "theory"]).ravel()

    scale = [100, 0.1, 0.3, 0.2]
    return least_squares(misfit, [155, 0.1, 0.3, 0.2], bounds=(0, np.inf), x_scale=scale).x


if __name__ == "__main__":
    print(fit().round(5).tolist())
