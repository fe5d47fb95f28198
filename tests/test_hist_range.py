"""The range that hist chooses, on a synthetic sensor with real flaws."""

import numpy as np
import pytest

SHAPE = (48, 64)


def spoil(frames, random):
    """Adds stuck and flickering pixels, saturated values, and the tracks of cosmic rays."""
    frames[:, 3, 4], frames[:, 9, 50], frames[:, 40, 7] = 16383, 0, 12000
    frames[::3, 20, 20:50:8] += 7000
    frames.reshape(-1)[random.integers(0, frames.size, 20)] = 16383
    for frame in frames[::25]:
        y, x = random.integers(0, 36, 2)
        frame[y + np.arange(12), x + np.arange(12)] = random.integers(7000, 14000, 12)


def scene(reference, folder, frames=600, flux=0.012, opens=0, kev=8.05, flaws=False, stale=0, wander=0, **sensor):
    s = reference.Sensor(1, SHAPE, **sensor)
    np.save(folder / "dark.npy", s.read(300))
    light = s.light(frames, np.where(np.arange(frames) >= opens, flux, 0), ((kev, 1),))
    data = s.read(frames, light, stale * s.rng.standard_normal(SHAPE) + s.wander(frames, wander, (1, SHAPE[1])))
    if flaws:
        spoil(data, s.rng)
    np.save(folder / "data.npy", data)
    return s.pedestal, s.gain * kev


@pytest.mark.parametrize("darks", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"opens": 200},
        {"opens": 1500, "frames": 1600, "flaws": True},
        {"opens": 200, "kev": 25, "noise": 8},
        {"opens": 200, "kev": 2, "cloud": 0.1},
        {"opens": 200, "flux": 0.3},
        {"opens": 400, "stale": 50, "wander": 12},
        {"flux": 5e-5},
        {"flux": 1e-4, "flaws": True},
        {"flux": 0.1, "flaws": True},
        {"flux": 0.5},
        {"flux": 1.6},
    ],
    ids=str,
)
def test_the_range_holds_the_photon_peak_and_little_more(sluice, reference, tmp_path, darks, settings):
    pedestal, photon = scene(reference, tmp_path, **settings)
    flags = ["--dark", tmp_path / "dark.npy"] if darks else []
    got = sluice("hist", tmp_path / "data.npy", *flags, "--bins", 100, "-o", tmp_path / "h.npy")
    zero = 0 * pedestal if darks else pedestal
    assert np.mean(zero + photon + 50 < got["hi"]) > 0.995 and got["in_range_share"] > 0.99
    piled = 1 + 4 * np.sqrt(settings.get("flux", 0))
    assert got["hi"] < zero.max() + 100 + 1.7 * piled * photon.mean() and got["lo"] > zero.min() - 300


@pytest.mark.parametrize("flaws", [False, True])
def test_without_photons_the_range_would_hold_some(sluice, reference, tmp_path, flaws):
    scene(reference, tmp_path, flux=0, flaws=flaws)
    got = sluice("hist", tmp_path / "data.npy", "--dark", tmp_path / "dark.npy", "-o", tmp_path / "h.npy")
    assert 20 < got["hi"] / reference.ADU_PER_KEV < 30


def test_the_range_of_clusters_holds_the_photon_peak(sluice, reference, tmp_path):
    _, photon = scene(reference, tmp_path, frames=1200, flux=1e-3, opens=900, flaws=True)
    sluice("find", tmp_path / "data.npy", "--dark", tmp_path / "dark.npy", "-o", tmp_path / "c.clust")
    got = sluice("hist", tmp_path / "c.clust", "--sensor", "--bins", 100, "-o", tmp_path / "h.npy")
    assert got["lo"] < 1000 and photon.max() < got["hi"] < 5 * photon.mean()
