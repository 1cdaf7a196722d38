"""What is asked about: a workload, a policy and a cluster, which make a `Job`."""
