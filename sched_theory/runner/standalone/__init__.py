"""Code for the processes that the runner starts.

None of it imports the package, whose numpy and scipy would delay each worker and multiply its
memory.
"""
