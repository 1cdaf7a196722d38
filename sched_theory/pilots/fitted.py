"""The constants of a pilot's allowance that were fitted to data, and the data of each.

Each was set by trial until wall times held. "The synthetic laws" are those of benchmarks/pilots.py
and evidence.py. "Ten Galaxy workloads" are every other one, by name, of the twenty that
benchmarks/evidence.py reads; it reports the rest apart.
"""

# The prior for a tail's decay, and its centre for a mode of only a few tasks. The odds of each
# Burr form against all decays, and the odds that a tail owes nothing to the body below it.
# Fitted on the synthetic laws.
USUAL_DECAY, USUAL_DECAY_SD, DECAY_OF_FEW = 0.55, 0.3, 0.8
BURR_ODDS, BODY_DOUBT = (2.5, 1.5, 1.5, 0.1), 0.1

# The chance that a spacing is a gap below a mode of a few tasks, and how much wider that is.
# Fitted on the synthetic laws that have two modes.
GAP_CHANCE, GAP_WIDTH = 0.01, 30.0

# Below killed tasks, spacings this many times as wide as those above them part two modes. Fitted on
# the synthetic law with a 10% slow mode.
VALLEY_DEPTH = 4.0

# The share of the posterior with stragglers past a tight top, and their most reach over the
# longest time. Fitted on a Nextflow trace of the rangeland workflow.
STRAGGLER_CHANCE, STRAGGLER_SCALE = 0.2, 0.125

# Their least reach where the body is wide. Fitted on a Galaxy log of StringTie.
WIDE_STRAGGLER = 0.2

# The sd of the log of a task's run time from one run of a workflow to the next, and of a whole
# run's pace. Set at about twice what the rangeland workflow shows on 3 and on 10 nodes.
RERUN_TASK_SD, RERUN_SD = 0.1, 0.02

# A workflow's stage of only a few tasks is taken as lognormal. Its sigma starts from this guess,
# which weighs as much as this many tasks. Both were chosen beforehand.
USUAL_SIGMA, WEIGHT_OF_USUAL_SIGMA = 0.3, 3

# A run that keeps r times as many cores busy is slower by r ** b, where b is half-normal with this
# scale. Fitted on the same two runs, and on that workflow's makespan on 20 nodes.
CROWDING_SD = 0.055

# The longest tasks that place the tail's onset. Fitted on ten Galaxy workloads.
ONSET_TASKS = 10

# Each pair is the range over which a trait sets in; `tail_forms.Traits` defines them. Fitted on
# the synthetic laws and ten Galaxy workloads.
BODY, WIDE_BODY, MISFIT, POWER_LIKE = (0.4, 0.7), (1.4, 1.7), (1.6, 2.4), (0.15, 0.5)
STEEP_TOP, STEEP_MIX = (0.27, 0.35), (0.3, 0.38)

# The log odds that power laws lose where a steep top lies over a lognormal or Weibull body.
# Fitted on the synthetic laws.
POWER_DISCOUNT = 7

# In a mix of kinds with a steep top, the tail's rate has MIX_ODDS of being near MIX_RATE, or near
# MIX_SHARE of the top's rate if that is more. Fitted on ten Galaxy workloads; the share also on a
# lognormal law of sigma 2.
MIX_ODDS, MIX_RATE, MIX_RATE_SD, MIX_SHARE = 3000, 0.465, 0.03, 0.58

# Where the longest were killed: what is added to that rate, and the ranges of misfit and of the
# top's rate over which that sets in. Fitted on ten Galaxy workloads with their top 5% killed.
RATE_IF_KILLED, CUT_MISFIT, CUT_RATE = 0.17, (1.6, 2.4), (0.3, 0.38)

# The sd of the log of a campaign's pace, over the drift within its pilot, and its most. Fitted on
# stretches of 300 tasks of ten Galaxy workloads.
DRIFT, MOST_DRIFT = 0.7, 0.7

# A kind of task that the pilot missed: how many the pilot would have held on average, and how
# much slower they are. Fitted on synthetic laws with a 0.1% mode five times slower.
MISSED_TASKS, MISSED_SLOWDOWN = 1.6, 5.0

# How far the worst prediction's error exceeds a normal one. Fitted on the uniform stages of
# benchmarks/two_stage.py.
SURPRISE_MARGIN = 1.5

# The weight of tasks that no prediction foresees, beyond those that the pilot shows. Fitted on
# synthetic pipelines with 1% of first stages cached.
UNSEEN_SURPRISES = 0.15

# What is added to each task's own spread of errors, against the typical task's, and the most that
# it may be. Fitted on ten Galaxy workloads.
SPREAD_FLOOR, MOST_SPREAD = 0.3, 2.0

# The spread that a task gains for each e-fold of size beyond the history's, or for a category that
# the history lacks, in log time. Fitted on the first 300 tasks of ten Galaxy workloads.
BEYOND_SPREAD, NOVEL_SPREAD = 0.5, 0.5

# What every task gains for each unit of drift within the history. Fitted on stretches of 300 tasks
# of ten Galaxy workloads.
DRIFT_SPREAD = 0.5

# For a job of estimated tasks: how many of them the history's own tail puts past their ceiling.
# Features also shrink the uncertainty as a larger pilot would, and KNOWN_TASKS is the most that
# they can add to its size, as a multiple of it. Both were fitted on ten Galaxy workloads.
BEYOND_CEILING, KNOWN_TASKS = 0.5, 2.0

# How far chance alone moves the longest prediction between two sets of tasks, upwards and
# downwards, in log time. Fitted on ten Galaxy workloads.
CHANCE_RISE, CHANCE_FALL = 2.0, 0.6

# For a job in progress whose run times differ between stretches: the twelfths of its log over which
# the latest level fades, and the error of its pace over the sd of the levels. Then the error of a
# steady trend, over the change that it foretells. All were chosen beforehand, and checked on ten
# Galaxy workloads in their real order and on the sorted synthetic laws of benchmarks/eta.py.
FADING_BLOCKS, STRETCH_ERROR, TREND_ERROR = 2.0, 0.7, 0.5

# Where its oldest tasks are still running: the most chance of a power tail beyond them, and the
# median and log sd of its index. The chance sets in over a range of the later half's share of the
# cumulative hazard, which is 0.5 for an exponential law. Fitted on ten Galaxy workloads, shuffled,
# and the synthetic laws of benchmarks/eta.py.
HIDDEN_CHANCE, HIDDEN_INDEX, HIDDEN_INDEX_SD, FALLING_HAZARD = 0.45, 1.8, 0.2, (0.35, 0.55)
