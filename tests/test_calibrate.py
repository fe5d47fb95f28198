"""Goes from synthetic runs to gain maps, as a user would."""

import numpy as np
import pytest
from helpers import unseal
from scipy.special import ndtr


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
    assert report["warnings"] == [] and not np.load(report["mask_file"]).any()
    np.testing.assert_allclose(np.load(report["noise_file"]), 17.5, rtol=0.03)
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
    unseal(files[1])
    report = sluice("calibrate", *files, "--energy", "8.05,16.1", "-o", tmp_path / "gain.npy")
    gain, truth = np.load(report["output"]), np.load(low["gains"]) / 8.05
    truth[3, 5] = np.nan
    np.testing.assert_allclose(gain, truth, rtol=0.01)
    assert np.nanmedian(np.load(report["offset_file"])) == pytest.approx(0, abs=3)
    assert np.argwhere(np.load(report["mask_file"])).tolist() == [[3, 5]]

    clusters, first = tmp_path / "c.clust", ("--frames", "0:100")
    found = sluice("find", low["data"], "--dark", low["dark"], "--mask", report["mask_file"], *first, "-o", clusters)
    assert found["masked_pixels"] == 1
    sluice("convert", clusters, "--noise-map", report["noise_file"], "-o", tmp_path / "kept.clust")
    assert "order of their energies" in sluice.fails(
        "calibrate", *files, "--energy", "16.1,8.05", "-o", tmp_path / "swapped.npy"
    )


def own_run(folder, gain, noise, lines=(8.05,), flux=0.05, cloud=0.08, frames=20_000):
    """Whole frames of a sensor that owes nothing to synth. Returns their flags and the gains."""
    random, rows, cols = np.random.default_rng(1), 5, 8
    gains, pedestal = random.normal(gain, 0.05 * gain, (rows, cols)), random.normal(3000, 200, (rows, cols))
    photons = int(frames * flux * (rows + 2) * (cols + 2))

    def shares(pixels):
        return np.diff(ndtr((np.arange(pixels + 1) - random.uniform(-1, pixels + 1, (photons, 1))) / cloud))

    charge = np.zeros((1000 + frames, rows, cols))
    each = random.choice(lines, (photons, 1, 1)) * shares(rows)[:, :, None] * shares(cols)[:, None, :]
    np.add.at(charge, 1000 + random.integers(0, frames, photons), each)
    values = np.rint(random.normal(pedestal + gains * charge, noise)).astype(np.uint16)
    np.save(folder / "dark.npy", values[:1000])
    np.save(folder / "data.npy", values[1000:])
    return (folder / "data.npy", "--dark", folder / "dark.npy"), gains


def calibrate(sluice, folder, run, *flags, first="hist", peak=()):
    between = folder / ("h.npy" if first == "hist" else "c.clust")
    sluice(first, *run, *flags, "-o", between, "--force")
    report = sluice("calibrate", between, "--energy", 8.05, *peak, "-o", folder / "gain.npy", "--force")
    return np.load(report["output"]), "\n".join(report["warnings"])


@pytest.mark.parametrize("flags", [(), ("--range", "9:39")])
def test_bins_narrower_than_an_adu_are_no_peaks(sluice, tmp_path, flags):
    run, truth = own_run(tmp_path, gain=3, noise=0.8)
    np.testing.assert_allclose(calibrate(sluice, tmp_path, run, *flags)[0], truth, rtol=0.01)
    assert "bins of 1 ADU" in calibrate(sluice, tmp_path, run, "--bins", 60, "--range", "-9:39")[1]


def test_a_line_near_the_noise(sluice, tmp_path):
    run, truth = own_run(tmp_path, gain=11.4, noise=12)
    gain, warnings = calibrate(sluice, tmp_path, run)
    assert abs(np.nanmean(gain / truth) - 1) < 0.02 and "above the noise" in warnings


def test_a_second_line_is_pointed_out(sluice, tmp_path):
    run, truth = own_run(tmp_path, gain=40, noise=12, lines=(8.05, 17.48, 17.48))
    assert "strong ones at" in calibrate(sluice, tmp_path, run)[1]
    gain, warnings = calibrate(sluice, tmp_path, run, peak=("--peak", 320))
    np.testing.assert_allclose(gain, truth, rtol=0.03)
    assert "strong ones" not in warnings


@pytest.mark.parametrize(
    ("first", "sensor", "warning"),
    [
        ("hist", {"flux": 1.5, "frames": 2000}, "use a lower flux"),
        ("find", {"flux": 0.1, "cloud": 0.27, "frames": 8000}, "another photon's charge"),
        ("find", {"flux": 0.015, "cloud": 0.45, "frames": 40_000}, "hard to tell apart"),
    ],
)
def test_biased_gains_draw_a_warning(sluice, tmp_path, first, sensor, warning):
    run, _ = own_run(tmp_path, gain=147, noise=17.5, **sensor)
    assert warning in calibrate(sluice, tmp_path, run, first=first)[1]


@pytest.mark.parametrize(
    ("first", "lines", "names"),
    [
        ("find", ((6.4, 0.88), (7.06, 0.12)), ("6.4", "Fe")),
        ("find", ((4.51, 0.88), (4.93, 0.12)), ("4.51", "Ti")),
        ("find", ((6.4, 1),), ("6.4",)),
        ("find", ((4.51, 1),), ("4.51",)),
        ("hist", ((4.51, 0.88), (4.93, 0.12)), ("4.51", "Ti")),
    ],
)
def test_k_beta_does_not_move_the_gains(sluice, reference, tmp_path, first, lines, names):
    s = reference.Sensor(1, (16, 16), cloud=0.3 if first == "find" else 0.08)
    np.save(tmp_path / "dark.npy", s.read(1000))
    np.save(tmp_path / "data.npy", s.read(50_000, s.light(50_000, 0.012, lines)))
    sluice(first, tmp_path / "data.npy", "--dark", tmp_path / "dark.npy", "-o", tmp_path / "between.npy")
    for name in names:
        report = sluice("calibrate", tmp_path / "between.npy", "--energy", name, "-o", tmp_path / "gain.npy", "--force")
        assert np.mean(np.load(report["output"]) / s.gain) == pytest.approx(1, abs=0.003)
        assert (report["lines"][0].get("k_beta", 0) > 0.1) == (len(lines) == 2)
