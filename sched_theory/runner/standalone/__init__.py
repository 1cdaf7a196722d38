"""Scripts for the processes that the runner starts.

Of the package they import only `shell`, as numpy and scipy would delay each worker and multiply its
memory.
"""
