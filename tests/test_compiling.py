"""numba's cache saves time, and its faults must cost nothing else."""

import errno
import runpy

SOURCE = """from sched_theory._core.compiling import compiled
@compiled
def double(x):
    return 2 * x
"""


def test_a_cache_that_cannot_be_written_or_read_is_done_without(tmp_path, monkeypatch):
    def full_disk(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    def hits():
        double = runpy.run_path(str(source), run_name=__name__)["double"]
        assert double(4) == 8
        return double.stats.cache_hits.total()

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (source := tmp_path / "kernel.py").write_text(SOURCE)
    with monkeypatch.context() as patch:
        patch.setattr("os.replace", full_disk)
        assert hits() == 0
    assert [hits(), hits()] == [0, 1]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert hits() == 0
