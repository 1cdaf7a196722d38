"""Reading in a forked process, where polars would wait for ever for its parent's threads."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")
_lost_threads = False


def fork_safe(read: Callable[_Arguments, _Answer]) -> Callable[_Arguments, _Answer]:
    """After a fork from a process that had polars, have a new interpreter call `read`."""

    @wraps(read)
    def guarded(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Answer:
        if not _lost_threads:
            return read(*args, **kwargs)
        done = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            input=pickle.dumps((guarded, args, kwargs)),
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            check=True,
        )
        answer: _Answer = pickle.loads(done.stdout)
        if isinstance(answer, ValueError):
            raise answer
        return answer

    return guarded


def serve() -> None:
    """Answer one call of `fork_safe`."""
    read, args, kwargs = pickle.load(sys.stdin.buffer)
    try:
        answer = read(*args, **kwargs)
    except ValueError as error:
        answer = ValueError(str(error))
    pickle.dump(answer, sys.stdout.buffer)


def _note_fork() -> None:
    global _lost_threads
    _lost_threads = "polars" in sys.modules


os.register_at_fork(after_in_child=_note_fork)
