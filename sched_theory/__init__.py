"""How long, how idle and how many nodes, for many tasks with random run times."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ._core import threads as _threads

if TYPE_CHECKING:
    from ._api import *  # noqa: F403

_threads.limit_libraries(_threads.pool_size())


def __getattr__(name: str) -> Any:
    """Everything loads on first use, so that a worker or an array's element needs no numpy."""
    if name.isidentifier() and find_spec(f"{__name__}.{name}"):
        return import_module(f"{__name__}.{name}")
    api = import_module(f"{__name__}._api")
    if name not in ("__all__", *api.__all__):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(api, name)


def __dir__() -> list[str]:
    return [*globals(), *__getattr__("__all__")]
