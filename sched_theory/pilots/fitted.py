"""The constants of a pilot's allowance that were fitted to data, and the data of each.

Each was set by trial until wall times held. "The synthetic laws" are those of benchmarks/pilots.py.
"""

# The prior for a tail's decay, and how far the decay over a sample's top half may be from it.
# Fitted on the synthetic laws.
USUAL_DECAY, USUAL_DECAY_SD, DECAY_DRIFT = 0.55, 0.3, 0.2

# The chance that a spacing is a gap below a mode of a few tasks, and how much wider that is.
# Fitted on the synthetic laws that have two modes.
GAP_CHANCE, GAP_WIDTH = 0.01, 30.0

# The share of the posterior with stragglers past a tight top, and their most reach over the
# longest time. Fitted on a Nextflow trace of the rangeland workflow.
STRAGGLER_CHANCE, STRAGGLER_SCALE = 0.2, 0.125

# A kind of task that the pilot missed: how many the pilot would have held on average, and how
# much slower they are. Fitted on synthetic laws with a 0.1% mode five times slower.
MISSED_TASKS, MISSED_SLOWDOWN = 1.6, 5.0

# How far the worst prediction's error exceeds a normal one. Fitted on the uniform stages of
# benchmarks/two_stage.py.
SURPRISE_MARGIN = 1.5
