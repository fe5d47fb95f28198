"""What only a whole process shows: its memory, and what signals and a full disk leave behind."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def run(sluice, tmp_path_factory):
    return sluice("synth", "-o", tmp_path_factory.mktemp("run"), "--frames", 300, "--darks", 100)


def repeated(run, times):
    """Returns so many runs that share one data file."""
    master = Path(run["data"])
    copies = [master.with_name(f"copy{i}_master_0.json") for i in range(times)]
    for i, copy in enumerate(copies):
        if not copy.exists():
            copy.write_text(master.read_text())
            master.with_name(f"copy{i}_d0_f0_0.raw").symlink_to("data_d0_f0_0.raw")
    return copies


def start(sluice, run, out, repeats, *flags, **options):
    command = [sluice.binary, "find", *repeated(run, repeats), "--dark", run["dark"], "--device", "cpu", "-o", out]
    return subprocess.Popen([*command, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("size", ["3", "9"])
def test_memory_is_small_and_does_not_grow(sluice, run, tmp_path, size):
    peaks = []
    for repeats in (1, 5):
        # A child's peak counts the process that forked it, so a small one does the forking.
        measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
        command = [sluice.binary, "find", *repeated(run, repeats), "--dark", run["dark"], "--device", "cpu"]
        command += ["--size", size, "-o", tmp_path / "out.clust"]
        done = subprocess.run([sys.executable, "-c", measure, *command], check=True, capture_output=True, text=True)
        peaks.append(int(done.stdout.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e3))
        (tmp_path / "out.clust").unlink()
        (tmp_path / "out.clust.json").unlink()
    print(f"peak memory {peaks} MB")
    assert max(peaks) < 500
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_old_output(sluice, run, tmp_path, how):
    out = tmp_path / "out.clust"
    out.write_text("old")
    with start(sluice, run, out, 200, "--force") as process:
        while not any(partial.stat().st_size for partial in tmp_path.glob(".*")):
            assert process.poll() is None
            time.sleep(0.01)
        for _ in range(20):  # timeout(1) and a closing terminal repeat theirs
            process.send_signal(how)
            time.sleep(0.0001)
        message = process.stderr.read()
    assert process.returncode != 0
    assert out.read_text() == "old"
    assert [path.name for path in tmp_path.glob("out*")] == ["out.clust"]
    if how != signal.SIGKILL:
        assert process.returncode in (1, -how)  # an echo may come after it has tidied up
        assert "stopped after" in message
        assert os.listdir(tmp_path) == ["out.clust"]


@pytest.mark.parametrize("name", ["out.clust", "out.parquet", "out.npy", "out.h5"])
def test_a_full_disk_leaves_nothing(sluice, run, tmp_path, name):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    with start(sluice, run, tmp_path / name, 1, preexec_fn=limit_files) as process:
        message = process.stderr.read()
    assert process.returncode == 1
    assert name in message
    assert os.listdir(tmp_path) == []
