"""Histograms against exact integer binning in NumPy, and tracking against aare."""

import json
import os

import aare
import numpy as np
import pytest


def counted(bins_of_values, keep, bins):
    """Counts (frames, rows, columns) of bin numbers into (rows, columns, bins)."""
    counts = np.zeros((*keep.shape[1:], bins), np.uint32)
    _, y, x = np.nonzero(keep)
    np.add.at(counts, (y, x, bins_of_values[keep]), 1)
    return counts


def binned_exactly(values, bins, lo, hi):
    values = values.astype(np.int64)
    return counted((values - lo) * bins // (hi - lo), (values >= lo) & (values < hi), bins)


@pytest.mark.parametrize(
    ("dtype", "bins", "lo", "hi"),
    [
        ("uint16", 100, 0, 200),
        ("uint16", 997, 0, 65536),
        ("uint32", 1000, 17, 2**32),
        ("float32", 49, 0, 49 * 49),
        ("int32", 7, -1000, 333),
        ("uint8", 256, 0, 256),
    ],
)
def test_counts_equal_integer_binning(sluice, tmp_path, device, dtype, bins, lo, hi):
    frames = np.random.default_rng(1).integers(lo - 20, hi + 20, (300, 13, 21)).astype(dtype)
    np.save(tmp_path / "frames.npy", frames)
    out = tmp_path / "out.npy"
    summary = sluice("hist", tmp_path / "frames.npy", "--bins", bins, "--range", f"{lo}:{hi}", *device, "-o", out)
    counts = np.load(out)
    assert counts.dtype == np.uint32
    np.testing.assert_array_equal(counts, binned_exactly(frames, bins, lo, hi))
    wide = frames.astype(np.int64)
    assert (summary["below"], summary["above"]) == ((wide < lo).sum(), (wide >= hi).sum())
    edges = json.loads((tmp_path / "out.npy.json").read_text())["edges"]
    np.testing.assert_allclose(edges, np.linspace(lo, hi, bins + 1))


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not os.environ.get("SLUICE_REQUIRE_GPU"):
        pytest.skip("SLUICE_REQUIRE_GPU is not set")
    return "--device", request.param


@pytest.fixture(scope="module")
def run(sluice, tmp_path_factory):
    return sluice("synth", "-o", tmp_path_factory.mktemp("run"), "--shape", "16x24", "--frames", 2000, "--drift", 0.01)


def test_tracking_agrees_with_aare(sluice, run, tmp_path, device):
    out = tmp_path / "out.npy"
    flags = ["--threshold", "track", "--bins", 200, "--range", "-200:1800", *device]
    sluice("hist", run["data"], "--dark", run["dark"], *flags, "-o", out)
    theirs = aare.PedestalTrackingPixelHistogram(rows=16, cols=24, n_bins=200, xmin=-200, xmax=1800, n_sigma=3)
    for frame in aare.RawFile(run["dark"]).read()[1]:
        theirs.push_pedestal_no_update(frame)
    theirs.update_mean()
    for frame in aare.RawFile(run["data"]).read()[1]:
        theirs.fill_async(frame)
    theirs.flush()
    # aare rounds the mean to float32, which moves a few values across an edge.
    assert np.abs(np.load(out).astype(int) - theirs.values()).sum() < 1e-3 * 2000 * 16 * 24


def test_a_guessed_range_holds_nearly_everything(sluice, run, tmp_path):
    for flags in ([], ["--dark", run["dark"]]):
        summary = sluice("hist", run["data"], "--bins", 100, *flags, "-o", tmp_path / "out.npy", "--force")
        assert 0.99 < summary["in_range_share"] < 1
        assert not flags or summary["hi"] > 1.1 * 1180
        assert np.load(tmp_path / "out.npy").sum() == summary["in_range"]


def test_cluster_sums_by_pixel_and_for_the_sensor(sluice, run, tmp_path):
    clusters, out, flags = tmp_path / "clusters.npy", tmp_path / "out.npy", ["--bins", 50, "--range", "1000:1500"]
    sluice("find", run["data"], "--dark", run["dark"], "-o", clusters)
    rows = np.load(clusters)
    rows = rows[(rows["frame"] > 100) & (rows["frame"] <= 1500)]
    sums = rows["data"].reshape(len(rows), -1).sum(axis=1)
    keep = (sums >= 1000) & (sums < 1500)
    want = np.zeros((16, 24, 50), np.uint32)
    np.add.at(want, (rows["y"][keep], rows["x"][keep], (sums[keep] - 1000) // 10), 1)

    sluice("hist", clusters, *flags, "--frames", "100:1500", "-o", out)
    np.testing.assert_array_equal(np.load(out), want)
    sluice("hist", clusters, *flags, "--frames", "100:1500", "--sensor", "-o", out, "--force")
    np.testing.assert_array_equal(np.load(out).ravel(), want.sum(axis=(0, 1)))
