"""A workflow as a workload: tasks that wait for one another, packed on like nodes.

The modules that import `dag` load the simulator, so they are imported on first use.
"""
