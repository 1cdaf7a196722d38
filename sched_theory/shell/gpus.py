"""The variables that show a worker its own part of the GPUs that its node was given."""

import math
import os
from fractions import Fraction
from typing import NamedTuple

_CUDA, _ROCR, _LEVEL_ZERO = "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"
_HIP, _HIERARCHY = "HIP_VISIBLE_DEVICES", "ZE_FLAT_DEVICE_HIERARCHY"
_AMD_DRIVER, _NVIDIA_DRIVER = "/dev/kfd", "/dev/nvidiactl"


class GpuShare(NamedTuple):
    gpus: Fraction
    """For each worker."""
    tiles: int = 1
    """Of each Intel GPU."""

    def variables(self, rank: int) -> dict[str, str]:
        """HIP takes CUDA's list for its own, and vLLM refuses two that differ."""
        if _is_amd():  # those two count within ROCr's list, which hides the rest from every API
            own = ",".join(map(str, range(math.ceil(self.gpus))))
            return {_ROCR: _part(_ROCR, rank, self.gpus)} | dict.fromkeys(
                (_CUDA, _HIP, "GPU_DEVICE_ORDINAL"), own
            )
        # Unset, it is flat. A user who has not chosen that expects a GPU to be one device.
        hierarchy = os.environ.get(_HIERARCHY, "COMPOSITE")
        devices = self.gpus * (1 if hierarchy.upper() == "COMPOSITE" else self.tiles)
        return (
            dict.fromkeys((_CUDA, _HIP), _part(_CUDA, rank, self.gpus))
            | {_LEVEL_ZERO: _part(_LEVEL_ZERO, rank, devices)}
            | ({_HIERARCHY: hierarchy} if self.tiles > 1 else {})
        )


def _is_amd() -> bool:
    """Slurm sets every vendor's list, unless the site has told it which GPUs it has."""
    if os.environ.get(_ROCR) and not os.environ.get(_CUDA):
        return True
    return os.path.exists(_AMD_DRIVER) and not os.path.exists(_NVIDIA_DRIVER)


def _part(name: str, rank: int, share: Fraction) -> str:
    first = int(rank * share)
    places = range(first, first + math.ceil(share))
    given = os.environ[name].split(",") if os.environ.get(name) else range(places.stop)
    if len(given) < places.stop:
        raise ValueError(f"{name} lists too few GPUs: give fewer --workers-per-node")
    return ",".join(str(given[place]) for place in places)
