"""A workflow as a workload: tasks that wait for one another, packed on like nodes.

`runs`, `rivals`, `remainders` and `bottlenecks` load the simulator, so they are imported on first
use.
"""
