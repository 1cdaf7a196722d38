import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Each test process has a core to itself.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", 40)),
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def shared_logs():
    folder = Path(__file__).resolve().parents[2] / "shared" / "logs"
    if not folder.is_dir():
        pytest.skip("the real logs are absent")
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process, and return (exit status, output, errors)."""
    from sched_theory.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["sched-theory", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
