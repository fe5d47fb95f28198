"""Batch jobs of sums and spectra give the bytes of one command."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

SHAPE = (12, 16)
RUNS = ["run_9.npy", "run_10.npy"]
FIXED = ["--dark", "dark.npy", "--threshold", "fixed"]
REGIONS = ["--region", "0:8,0:6", "--region", "4:16,2:12"]
HIST = ["hist", "--bins", 200]


@pytest.fixture(autouse=True)
def here(reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sensor = reference.Sensor(2, SHAPE)
    np.save("dark.npy", sensor.read(200))
    np.save("gain.npy", sensor.gain)
    np.save("labels.npy", np.indices(SHAPE)[0] // 4)
    for name, frames in zip(RUNS, (500, 400), strict=True):
        np.save(name, sensor.read(frames, sensor.light(frames, 0.02)))
    Path("t.csv").write_text("frame,motor\n" + "".join(f"{n},{n // 70}\n" for n in range(30, 200)))


def complete(sluice, *args):
    script = sluice.run("submit", *args, "--plan-only")
    assert script.returncode == 0, script.stderr
    done = subprocess.run(["bash", "-e"], input=script.stdout, text=True, check=False, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert sluice("submit", *args, "--plan-only")["complete"]


def sidecar(path):
    return json.loads(Path(f"{path}.json").read_text())


def same(a, b):
    return Path(a).read_bytes() == Path(b).read_bytes()


@pytest.mark.parametrize(
    "job",
    [
        ["sum"],
        ["sum", "--mean", "--by", "t.csv"],
        ["sum", *FIXED, "--gain", "gain.npy", "--mean", "--by", "block=200", *REGIONS],
        ["sum", *FIXED, "--gain", "gain.npy", "--photon-energy", 8.05, "--by", "file"],
        [*HIST, "--range", "4000:6400", "--by", "t.csv"],
        [*HIST, *FIXED, "--gain", "gain.npy", "--range", "-2:12", "--by", "cycle=3", "--regions", "labels.npy"],
    ],
)
def test_shards_give_the_bytes_of_one_command(sluice, job):
    sluice(*job, *RUNS, "-o", "one.npy")
    complete(sluice, *job, *RUNS, "-o", "all.npy", "--one-run", "--shards", 4)
    assert same("all.npy", "one.npy")
    one, merged = sidecar("one.npy"), sidecar("all.npy")
    for key in ("frames", "groups", "ungrouped_frames", "regions", "peaks", "in_range", "unit", "summary"):
        assert merged.get(key) == one.get(key), key


@pytest.mark.parametrize("by", ["cycle=3", "t.csv", "file"])
@pytest.mark.parametrize("runs", [RUNS, sorted(RUNS)])
def test_frames_count_on_from_file_to_file_as_in_one_command(sluice, by, runs):
    sluice("sum", *runs, "--by", by, "-o", "one.npy")
    complete(sluice, "sum", *runs, "--by", by, "-o", "all.npy")
    assert same("all.npy", "one.npy") and sidecar("all.npy")["groups"] == sidecar("one.npy")["groups"]
    assert len(json.loads(Path("all.npy.parts/plan.json").read_text())["tasks"]) == 2


def test_whole_runs_merge_with_their_further_arrays(sluice):
    mask = np.zeros(SHAPE, np.uint8)
    mask[3, 4] = 1
    np.save("mask.npy", mask)
    flags = ["--mask", "mask.npy", "--by", "cycle=2", *REGIONS]
    sluice("sum", RUNS[0], *flags, "-o", "s_9.npy", "--series", "groups.csv")
    sluice("sum", RUNS[1], *flags, "-o", "s_10.h5")
    assert Path("s_9.present.npy").exists()
    merged = sluice("merge", *Path().glob("s_*"), "-o", "all.npy", "--series", "all.csv")
    assert merged["parts"] == ["s_9.npy", "s_10.h5"]
    frames = np.concatenate([np.load(run) for run in RUNS]).astype(np.int64) * (mask == 0)
    np.testing.assert_array_equal(np.load("all.npy"), [frames[phase::2].sum(0) for phase in (0, 1)])
    rows = np.genfromtxt("all.csv", delimiter=",", names=True)
    assert list(rows["value"][::2]) == [frames[phase::2, :6, :8].sum() for phase in (0, 1)]
    assert "counted twice" in sluice.fails("merge", "all.npy", "s_9.npy", "-o", "none.npy")
    assert "rows do not add up" in sluice.fails("merge", "groups.csv", "-o", "none.csv")


def test_dask_runs_sums_and_spectra(command):
    from distributed import Client

    import sluice.dask

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=2, **addresses) as client:
        sluice.dask.sum(client, RUNS, "s.npy", by="file", region=[((0, 8), (0, 6)), ((4, None), (2, 12))])
        sluice.dask.histogram(client, RUNS, "h.npy", range=(4000, 6400), bins=200, regions=np.load("labels.npy"))
    np.testing.assert_array_equal(np.load("s.npy"), [np.load(run).sum(0) for run in RUNS])
    assert [region["pixels"] for region in sidecar("s.npy")["regions"]] == [48, 120]
    command(*HIST, *RUNS, "--range", "4000:6400", "--regions", "labels.npy", "-o", "one.npy")
    assert same("h.npy", "one.npy")


@pytest.mark.parametrize("sums", [False, True])
@pytest.mark.parametrize("by", [[], ["--by", "t.csv"]])
def test_shards_give_the_series_of_one_command(sluice, by, sums):
    job = ["sum", *RUNS, *FIXED, *REGIONS, *by]
    sluice(*job, "--series", "one.csv", "-o", "one.h5")
    complete(sluice, *job, "--series", "all.csv", *["-o", "all.h5"] * sums, "--one-run", "--shards", 4)
    one, merged = (np.genfromtxt(name, delimiter=",", names=True) for name in ("one.csv", "all.csv"))
    assert len(one) == (6 if by else 1800)
    for column in one.dtype.names:  # each shard estimates the errors of single frames for itself
        np.testing.assert_allclose(merged[column], one[column], rtol=0.5 if "error" in column and not by else 0)


def test_shards_of_energies_are_cut_between_their_sums(sluice):
    job = ["energy", RUNS[0], *FIXED, "--gain", "gain.npy", "--sum", 7]
    sluice(*job, "-o", "one.npy")
    complete(sluice, *job, "-o", "all.npy", "--shards", 3)
    assert same("all.npy", "one.npy") and len(np.load("all.npy")) == 500 // 7
    assert sidecar("all.npy")["runs"] == sidecar("one.npy")["runs"]
