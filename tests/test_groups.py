"""Where the steps of a scan come from: masters of every form, and the frames behind a list."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import unpack

SCAN = "[enabled\ndac vthreshold\nstart 900\nstop 600\nstep -100\nsettleTime 1ms\n]"
MEMBERS = ("enable", "dacInd", "startOffset", "stopOffset", "stepSize", "dacSettleTime_ns")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def groups(report):
    return [(group["value"], group["frames"]) for group in report["groups"]]


@pytest.mark.parametrize("scan", [SCAN, np.array((1, 5, 900, 600, -100, 0), [(name, "<i4") for name in MEMBERS])])
def test_a_receivers_hdf5_scan_keeps_its_steps_around_a_hole(sluice, testdata, tmp_path, scan):
    master = unpack(testdata, "receiver/hdf5_moench_discarded", tmp_path) / "run_master_0.h5"
    with h5py.File(master, "r+") as file:
        del file["entry/instrument/detector/Scan Parameters"]
        file["entry/instrument/detector/Scan Parameters"] = scan
    report = sluice("sum", master, "--by", "step", "-o", "steps.npy")
    assert groups(report) == [(600, 1), (700, 1), (900, 1)] and report["ungrouped_frames"] == 1
    assert groups(sluice("sum", master, "--by", "cycle=2", "-o", "phases.npy")) == [(0, 1), (1, 2)]


def test_lists_take_their_steps_from_the_frames_that_they_name(sluice):
    masters = [f"{name}/data_master_0.json" for name in "ab"]
    for exposure, master in enumerate(map(Path, masters)):
        sluice("synth", "-o", master.parent, "--shape", "16x16", "--frames", 400, "--exposure", exposure)
        master.write_text(json.dumps(json.loads(master.read_text()) | {"Scan Parameters": SCAN}))
    find = ["find", *masters, "--dark", "a/dark_master_0.json", "--frames", "50:"]
    direct = sluice(*find, "--by", "step", "--image", "direct.npy", "-o", "run.clust", "--photons", "run.parquet")
    assert groups(direct) == [(600, 200), (700, 200), (800, 200), (900, 150)]
    sluice("image", "run.clust", "--photons", "placed.npy")
    for name in ("run.clust", "placed.npy", "run.parquet"):
        assert groups(sluice("image", name, "--by", "step", "-o", "list.npy", "--force")) == groups(direct)
    assert np.array_equal(np.load("list.npy"), np.load("direct.npy"))

    shutil.copy("a/data_d0_f0_0.raw", "b")
    assert "no longer has those frames" in sluice.fails("image", "run.parquet", "--by", "step", "-o", "other.npy")
    shutil.rmtree("b")
    assert "is neither there nor beside" in sluice.fails("image", "run.parquet", "--by", "step", "-o", "other.npy")
