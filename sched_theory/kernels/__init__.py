"""The compiled scheduling loops, and their queues. Each module loads numba."""
