"""What one attempt does with its output and its processes, here without Parsl."""

import os
import signal
import sys
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from sched_theory.shell import attempts, gpus

pytestmark = pytest.mark.slow


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "PARSL_WORKER_POOL_ID", "PARSL_WORKER_RANK":
        monkeypatch.setenv(name, "0")
    monkeypatch.setattr(attempts, "_BACKGROUND_GRACE", 0.5)

    def run(script, output="out", limit=None, gpus=None):
        output = output and os.path.abspath(output)
        return attempts.attempt("task", script, ".", output, "said", limit, gpus)[0]

    return run


def test_a_stale_output_does_not_pass_as_written(attempt):
    Path("out").write_text("stale")
    assert "did not write" in attempt("true").error


@pytest.mark.parametrize("ending", ["false", "sleep 60", "kill -TERM $PPID; sleep 60"])
def test_half_an_output_is_set_aside_until_a_whole_one_comes(attempt, ending):
    passed_on = []
    former = signal.signal(signal.SIGTERM, lambda *_: passed_on.append(os.listdir()))
    try:
        assert attempt(f"echo half > out; {ending}", limit=0.3).status != "completed"
    finally:
        signal.signal(signal.SIGTERM, former)
    assert passed_on == [["out.unfinished"]] * ("kill" in ending)
    assert os.listdir() == ["out.unfinished"]
    assert attempt("echo whole >> out").status == "completed"
    assert os.listdir() == ["out"] and Path("out").read_text() == "whole\n"


def test_an_output_that_is_no_plain_file_stays(attempt):
    os.mkfifo("pipe")
    Path("folder").mkdir()
    for name in "pipe", "folder":
        assert attempt("false", name).status == "failed"
    assert sorted(os.listdir()) == ["folder", "pipe"]


def test_background_work_is_awaited_briefly_and_else_fails_the_task(attempt):
    assert attempt("echo x > >(sleep 0.1; cat > out)").status == "completed"
    assert attempt("sleep 60 & kill $!", None).status == "completed"
    assert "background" in attempt("sleep 60 &", None).error


def test_the_temporary_folder_is_the_attempts_own(attempt):
    attempt('ls -ld "$BATCH_TEMP_DIR"; echo "$BATCH_TEMP_DIR"; touch "$BATCH_TEMP_DIR/x"')
    *_, mode, folder = Path("said").read_text().splitlines()
    assert mode.startswith("drwx------") and not Path(folder).exists()


SLEEPER = "bash -c 'echo $$ > pid; exec sleep 60'"


@pytest.mark.parametrize(
    ("script", "status"),
    [
        (f"timeout 20 {SLEEPER} > file", "timeout"),
        (f"setsid --wait {SLEEPER}; true", "timeout"),
        (f"(env -i setsid {SLEEPER} &); sleep 60", "timeout"),
        (f"(setsid {SLEEPER} &); until [ -s pid ]; do :; done; false", "failed"),
    ],
)
def test_no_process_outlives_its_attempt_by_leaving_the_group(attempt, script, status):
    assert attempt(script, None, limit=0.4).status == status
    assert not psutil.pid_exists(int(Path("pid").read_text()))


def test_at_the_limit_a_program_has_a_second_to_tidy_up(attempt):
    tidy = "trap 'sleep 0.2; touch tidy; exit' TERM; sleep 60 & wait"
    assert attempt(f'setsid --wait bash -c "{tidy}"; true', None, limit=0.3).status == "timeout"
    assert Path("tidy").exists()


FLAT, ROCR = {"ZE_FLAT_DEVICE_HIERARCHY": "FLAT"}, {"ROCR_VISIBLE_DEVICES": "4,5,6,7"}


@pytest.mark.parametrize(
    ("rank", "share", "tiles", "given", "expected"),
    [
        (2, 1, 1, {}, "2/2//2"),
        (1, 2, 1, {}, "2,3/2,3//2,3"),
        (3, Fraction(1, 3), 1, {}, "1/1//1"),
        (1, 1, 1, {"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b"}, "GPU-b/GPU-b//1"),
        (3, 1, 1, ROCR, "0/0/7/"),
        (1, 2, 1, ROCR, "0,1/0,1/6,7/"),
        (5, 1, 2, {"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}, "5/5//5"),
        (5, 1, 2, FLAT, "5/5//10,11"),
        (11, Fraction(1, 2), 2, FLAT, "5/5//11"),
        (5, 1, 1, FLAT, "5/5//5"),
    ],
)
def test_a_worker_sees_only_its_own_gpus(attempt, monkeypatch, rank, share, tiles, given, expected):
    names = [f"{maker}_VISIBLE_DEVICES" for maker in ("CUDA", "HIP", "ROCR")] + ["ZE_AFFINITY_MASK"]
    monkeypatch.setattr(gpus, "_AMD_DRIVER", "absent")
    for name in *names, *FLAT:
        monkeypatch.delenv(name, raising=False)
    for name, value in (given | {"PARSL_WORKER_RANK": str(rank)}).items():
        monkeypatch.setenv(name, value)
    attempt(f"echo ${'/$'.join(names)} > out", gpus=gpus.GpuShare(Fraction(share), tiles))
    assert Path("out").read_text().strip() == expected


def test_peak_memory_and_cpu_time_are_of_all_a_tasks_processes(attempt, monkeypatch):
    """Each process holds its memory until the attempt has looked at all three."""
    size, measure = 600 * 2**20, attempts._memory

    def look(processes):
        was_held = len(list(Path().glob("held-*"))) == 3
        memory = measure(processes)
        return (was_held and Path("seen").touch()) or memory

    monkeypatch.setattr(attempts, "_memory", look)
    monkeypatch.setattr(attempts.resource, "getrusage", lambda _: SimpleNamespace(ru_maxrss=2**50))
    Path("hold.py").write_text(
        f"import os, time; held = b'x' * {size // 3}; open(f'held-{{os.getpid()}}', 'w')\n"
        "while time.process_time() < 0.5: pass\n"
        "while not os.path.exists('seen'): time.sleep(0.02)"
    )
    ended = attempt(f"for _ in 1 2 3; do '{sys.executable}' hold.py & done; wait", None)
    assert size < ended.peak_memory < 1.2 * size and 1.49 < ended.cpu_time < 5


@pytest.mark.parametrize(("is_job_ended", "status"), [(True, "stopped"), (False, "failed")])
def test_a_task_that_gets_the_schedulers_signal_first_has_not_failed(
    attempt, monkeypatch, is_job_ended, status
):
    """The attempt's own signal comes only once it waits for one."""
    sleep = attempts.time.sleep
    monkeypatch.setattr(
        attempts.time,
        "sleep",
        lambda s: signal.raise_signal(signal.SIGTERM) if is_job_ended else sleep(s),
    )
    former = signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        assert attempt("kill -TERM $$", None).status == status
    finally:
        signal.signal(signal.SIGTERM, former)
