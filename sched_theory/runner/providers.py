"""A `Cluster` as one of Parsl's providers."""

import math
from collections.abc import Callable
from typing import Any

from parsl.launchers import SimpleLauncher, SrunLauncher, WrappedLauncher
from parsl.providers import GridEngineProvider, PBSProProvider, SlurmProvider, TorqueProvider
from parsl.providers.base import ExecutionProvider

from .._core.units import seconds
from .backends import Cluster

_COMMAND_TIMEOUT = 120
_HIGHEST_PBS_PRIORITY = 1023


def provider_for(cluster: Cluster) -> ExecutionProvider:
    """Each node of each batch job runs one of Parsl's worker pools."""
    minutes = math.ceil(seconds(cluster.walltime or 0) / 60)
    common = {
        "walltime": f"{minutes // 60:02}:{minutes % 60:02}:00",
        "cmd_timeout": _COMMAND_TIMEOUT,
        "nodes_per_block": cluster.nodes,
        "init_blocks": cluster.batch_jobs,
        "max_blocks": cluster.batch_jobs,
    }
    return _PROVIDERS[cluster.system](cluster, common)


def _slurm(cluster: Cluster, common: dict[str, Any]) -> ExecutionProvider:
    options = {
        "--nodelist={}": ",".join(cluster.hosts),
        "--nice={}": -cluster.priority,
        "--mem-per-cpu={}M": cluster.memory,
    }
    return SlurmProvider(
        partition=cluster.queue,
        account=cluster.account,
        qos=cluster.qos,
        cores_per_node=cluster.workers_per_node,
        exclusive=False,
        scheduler_options=_directives("#SBATCH", options, cluster),
        # In Slurm 22.05, srun does not inherit this from sbatch.
        launcher=SrunLauncher(overrides=f"--cpus-per-task={cluster.workers_per_node}"),
        **common,
    )


def _sge(cluster: Cluster, common: dict[str, Any]) -> ExecutionProvider:
    names_its_pe = any(directive.startswith("-pe ") for directive in cluster.directives)
    slots = None if names_its_pe or cluster.workers_per_node == 1 else cluster.workers_per_node
    options = {
        "-V": True,
        "-pe smp {}": slots,
        "-A {}": cluster.account,
        "-l hostname={}": "|".join(cluster.hosts),
        "-p {}": cluster.priority,
        "-l h_vmem={}M": cluster.memory,
    }
    return GridEngineProvider(
        queue=cluster.queue,
        scheduler_options=_directives("#$", options, cluster),
        launcher=SimpleLauncher(),
        **common | {"nodes_per_block": 1},
    )


def _torque(cluster: Cluster, common: dict[str, Any]) -> ExecutionProvider:
    options = _pbs_options(cluster) | {"-l pmem={}mb": cluster.memory, "-l qos={}": cluster.qos}
    provider = TorqueProvider(
        queue=cluster.queue,
        account=cluster.account,
        scheduler_options=_directives("#PBS", options, cluster),
        launcher=WrappedLauncher("pbsdsh -u") if cluster.nodes > 1 else SimpleLauncher(),
        **common,
    )
    # The provider has no argument for hosts, and always asks for one processor on each node.
    nodes = "+".join(
        f"{n}:ppn={cluster.workers_per_node}" for n in cluster.hosts or [cluster.nodes]
    )
    script = provider.template_string.replace("${nodes_per_block}:ppn=${tasks_per_node}", nodes)
    # Its job names are longer than the 15 characters that Torque's manual allows.
    provider.template_string = script.replace("-N ${jobname}", "-N sched-theory")
    return provider


def _pbspro(cluster: Cluster, common: dict[str, Any]) -> ExecutionProvider:
    options = _pbs_options(cluster) | {"-l place=scatter": cluster.nodes > 1}
    chunk = f":mem={cluster.memory * cluster.workers_per_node}mb" if cluster.memory else ""
    if cluster.hosts:  # one chunk for each host, of which the provider begins the first
        another = f"+1:ncpus={cluster.workers_per_node}"
        chunk = another.join(f"{chunk}:host={host}" for host in cluster.hosts)
        common = common | {"nodes_per_block": 1}
    return PBSProProvider(
        queue=cluster.queue,
        account=cluster.account,
        cpus_per_node=cluster.workers_per_node,
        select_options=chunk,
        scheduler_options=_directives("#PBS", options, cluster),
        launcher=WrappedLauncher("pbsdsh --") if cluster.nodes > 1 else SimpleLauncher(),
        **common,
    )


def _pbs_options(cluster: Cluster) -> dict[str, Any]:
    return {"-V": True, "-p {}": min(cluster.priority, _HIGHEST_PBS_PRIORITY)}


def _directives(prefix: str, options: dict[str, Any], cluster: Cluster) -> str:
    """A line for each option that has a value, and for each of the user's own."""
    chosen = [option.format(value) for option, value in options.items() if value]
    return "\n".join(f"{prefix} {option}" for option in (*chosen, *cluster.directives))


_PROVIDERS: dict[str, Callable[[Cluster, dict[str, Any]], ExecutionProvider]] = {
    "slurm": _slurm,
    "sge": _sge,
    "torque": _torque,
    "pbspro": _pbspro,
}
