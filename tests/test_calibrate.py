"""Goes from synthetic runs to gain maps, as a user would."""

import numpy as np
import pytest


def synthesise(sluice, folder, *flags, frames=96_000):
    """By default the standard run's flux, until each pixel has had 1500 photons."""
    shape = "--shape", "16x16", "--photons", 4
    return sluice("synth", "-o", folder, *shape, "--frames", frames, "--gain-spread", 0.05, *flags)


def spectra(sluice, run, out, limits="-200:1800"):
    sluice("hist", run["data"], "--dark", run["dark"], "--bins", 200, "--range", limits, "-o", out)
    return out


def rms_error(gain, run):
    return np.sqrt(np.mean((np.load(gain) * 8.05 / np.load(run["gains"]) - 1) ** 2))


def test_gains_from_single_pixels(sluice, tmp_path):
    run = synthesise(sluice, tmp_path, "--cloud", 0.08)
    gain = tmp_path / "gain.npy"
    report = sluice("calibrate", spectra(sluice, run, tmp_path / "h.npy"), "--energy", 8.05, "-o", gain)
    assert rms_error(gain, run) < 0.002
    assert report["warnings"] == [] and not np.load(report["mask"]).any()
    np.testing.assert_allclose(np.load(report["noise"]), 17.5, rtol=0.03)
    for plot in ("gain_maps.png", "gain_fits.png"):
        assert (tmp_path / plot).read_bytes().startswith(b"\x89PNG")


def test_gains_from_clusters(sluice, tmp_path):
    run, gain, clusters = synthesise(sluice, tmp_path), tmp_path / "gain.npy", tmp_path / "run.clust"
    single = spectra(sluice, run, tmp_path / "h.npy")
    assert "clusters" in sluice.fails("calibrate", single, "--energy", 8.05, "-o", gain)
    assert not list(tmp_path.glob("gain*"))

    sluice("find", run["data"], "--dark", run["dark"], "-o", clusters)
    assert sluice("calibrate", clusters, "--energy", 8.05, "-o", gain)["warnings"] == []
    assert rms_error(gain, run) < 0.005

    sluice("hist", clusters, "--bins", 200, "--range", "0:2000", "-o", tmp_path / "sums.npy")
    report = sluice("calibrate", tmp_path / "sums.npy", "--energy", 8.05, "-o", gain, "--force")
    assert 0.015 < rms_error(gain, run) < 0.03 and "neighbours' gains" in report["warnings"][-1]


def test_two_files_give_an_offset_and_other_commands_read_the_maps(sluice, tmp_path):
    low = synthesise(sluice, tmp_path / "low", "--cloud", 0.05, frames=30_000)
    high = synthesise(sluice, tmp_path / "high", "--cloud", 0.05, "--energy", 2360, frames=30_000)
    files = spectra(sluice, low, tmp_path / "low.npy"), spectra(sluice, high, tmp_path / "high.npy", "-200:3200")
    counts = np.load(files[1], mmap_mode="r+")
    counts[3, 5] = 0
    counts.flush()
    report = sluice("calibrate", *files, "--energy", "8.05,16.1", "-o", tmp_path / "gain.npy")
    gain, truth = np.load(report["output"]), np.load(low["gains"]) / 8.05
    truth[3, 5] = np.nan
    np.testing.assert_allclose(gain, truth, rtol=0.01)
    assert np.nanmedian(np.load(report["offset"])) == pytest.approx(0, abs=3)
    assert np.argwhere(np.load(report["mask"])).tolist() == [[3, 5]]

    clusters, first = tmp_path / "c.clust", ("--frames", "0:100")
    found = sluice("find", low["data"], "--dark", low["dark"], "--mask", report["mask"], *first, "-o", clusters)
    assert found["masked_pixels"] == 1
    sluice("convert", clusters, "--noise-map", report["noise"], "-o", tmp_path / "kept.clust")
    assert "order of their energies" in sluice.fails(
        "calibrate", *files, "--energy", "16.1,8.05", "-o", tmp_path / "swapped.npy"
    )
