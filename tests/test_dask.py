"""Jobs on a real Dask LocalCluster."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import stalled_pipe, wait_for

import sluice
import sluice.dask

# Task 2 waits on the pipe, if it is there, and says which processes it and its worker are.
WRAPPER = """#!/bin/sh
if [ "$5" = 2 ] && [ -p pipe ] && [ ! -e pids ]; then
  exec 2>pipe
  echo $$ $PPID >pids.new && mv pids.new pids
fi
exec "{program}" "$@"
"""


@pytest.fixture(scope="module")
def client(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    wrapper = folder / "sluice"
    wrapper.write_text(WRAPPER.format(program=command.binary))
    wrapper.chmod(0o755)
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    preload = f"import sluice._command; sluice._command.PROGRAM = {str(wrapper)!r}\n"
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, local_directory=folder, preload=[preload], **addresses
        ) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture
def run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return command("synth", "-o", "it's a run", "--shape", "24x32", "--frames", 6000, "--darks", 90, "--drift", 0.004)


@contextlib.contextmanager
def held_job(client, run):
    """Starts a job, and yields it while task 2 is held in mid-work, with that task's process and its worker's."""
    with ThreadPoolExecutor() as pool, stalled_pipe("pipe"):
        job = pool.submit(find, client, run)
        wait_for(lambda: job.done() or Path("pids").exists() and len(written()) >= 2 and half_written())
        assert not job.done(), job.result()
        yield job, *map(int, Path("pids").read_text().split())


def find(client, run, **options):
    return sluice.dask.find(client, run["data"], "out.parquet", dark=run["dark"], samples=90, shards=4, **options)


def written():
    return {part.name: part.stat().st_mtime_ns for part in Path("out.parquet.parts").glob("part-*.clust")}


def half_written():
    return list(Path("out.parquet.parts").glob(".sluice-*.partial"))


def check_merged(command, run, info):
    whole = command("find", run["data"], "--dark", run["dark"], "--samples", 90, "-o", "whole.clust")
    assert (info["frames"], info["missing_frames"], info["frames_out_of_order"]) == (6000, 0, 0)
    compared = json.loads(command.run("compare", "whole.clust", "out.parquet", "--tolerance", 1, "--json").stdout)
    assert compared["only_in_a"] + compared["only_in_b"] + compared["values_differ"] <= whole["clusters"] / 10_000


def test_a_killed_task_alone_is_rerun_and_no_frame_is_lost(client, command, run):
    with held_job(client, run) as (job, task, _):
        os.kill(task, signal.SIGKILL)
        with pytest.raises(sluice.Error, match=r"1 of 4 tasks failed.*\[2\].*killed by signal 9"):
            job.result()
    before, steps = written(), []
    assert len(before) == 3 and not Path("out.parquet").exists()
    with pytest.warns(sluice.DataWarning, match="only 90 dark frames"):
        info = find(client, run, progress=lambda *step: steps.append(step))
    assert steps == [("tasks", 4, 4)] and before.items() < written().items() and not half_written()
    check_merged(command, run, info)
    assert find(client, run) == info


@pytest.mark.filterwarnings("ignore::sluice.DataWarning")
def test_dask_itself_reruns_the_task_of_a_killed_worker(client, command, run):
    with held_job(client, run) as (job, _, worker):
        os.kill(worker, signal.SIGKILL)
        check_merged(command, run, job.result())


def test_histogram_merges_exactly(client, command, run):
    command("hist", run["data"], "--bins", 64, "--range", "-0.5:6400", "--frames", "100:", "-o", "whole.npy")
    options = {"bins": 64, "range": (-0.5, 6400), "frames": (100, None), "shards": 3, "force": False}
    assert sluice.dask.histogram(client, [Path(run["data"])], "out.npy", **options)["frames"] == 5900
    np.testing.assert_array_equal(np.load("out.npy"), np.load("whole.npy"))


def test_keywords_of_the_pedestal_reach_the_tasks(client, command, run):
    flags = ["--bins", 64, "--range", "-100:1500", "--threshold", "auto", "--common-mode", "row", "--keep-hot"]
    command("hist", run["data"], *flags, "-o", "whole.npy")
    options = {"bins": 64, "range": (-100, 1500), "threshold": "auto", "common_mode": "row", "keep_hot": True}
    sluice.dask.histogram(client, run["data"], "out.npy", shards=2, **options)
    np.testing.assert_array_equal(np.load("out.npy"), np.load("whole.npy"))
    assert json.loads(Path("out.npy.json").read_text())["settings"]["keep_hot"]


def test_bad_arguments_fail_before_any_task(client, run):
    with pytest.raises(sluice.Error, match="every worker can reach"):
        sluice.dask.find(client, np.zeros((2, 4, 4)), "out.clust", dark=run["dark"])
    with pytest.raises(sluice.Error, match="unknown keyword `sigmas`"):
        find(client, run, sigmas=4)
    assert not list(Path().glob("out.*"))


def test_the_package_does_not_need_dask(library):
    subprocess.run([sys.executable, "-c", "import sys, sluice; assert 'distributed' not in sys.modules"], check=True)
