"""Checks sluice fit against SciPy and aare, and on measured data."""

import json
import tarfile

import aare
import numpy as np
import pytest
from helpers import unpack
from scipy.optimize import curve_fit, least_squares
from scipy.special import erfc, xlogy

X = np.linspace(800, 1600, 121)


def bell(x, mu, sigma):
    return np.exp(-((x - mu) ** 2) / (2 * sigma**2))


def step(x, mu, sigma):
    return erfc((x - mu) / (np.sqrt(2) * sigma)) / 2


def sharing(x, p0, p1, mu, sigma, n, c):
    return p0 - p1 * x + n * (bell(x, mu, sigma) + c * step(x, mu, sigma))


def sharing_kb(x, p0, p1, mu, sigma, n, c, kb_mean, kb_frac):
    return sharing(x, p0, p1, mu, sigma, n, c) + sharing(x, 0, 0, kb_mean * mu, sigma, n * kb_frac, c)


def rising(x, p0, p1, mu, sigma, a, c):
    return p0 + p1 * x + (1 - step(x, mu, sigma)) * (a + c * (x - mu))


def falling(x, p0, p1, mu, sigma, a, c):
    return p0 + p1 * x + step(x, mu, sigma) * (a + c * (x - mu))


MODELS = {
    "Pol1": (lambda x, p0, p1: p0 + p1 * x, [30, 0.2]),
    "Pol2": (lambda x, p0, p1, p2: p0 + p1 * x + p2 * x**2, [30, 0.2, 1e-4]),
    "Gaussian": (lambda x, a, mu, sigma: a * bell(x, mu, sigma), [900, 1180, 60]),
    "GaussianErfcPlateau": (lambda x, a, s, mu, w: a * bell(x, mu, w) + s * step(x, mu, w), [900, 150, 1180, 60]),
    "GaussianChargeSharing": (sharing, [40, 0.01, 1180, 30, 900, 0.2]),
    "GaussianChargeSharingKb": (sharing_kb, [40, 0.01, 1180, 25, 900, 0.2, 1.11, 0.15]),
    "RisingScurve": (rising, [40, 0.01, 1180, 30, 900, 0.5]),
    "FallingScurve": (falling, [40, 0.01, 1180, 30, 900, -0.5]),
}


@pytest.fixture
def fit(sluice, tmp_path):
    """Fits an array or a file. Keywords are flags whose files hold arrays."""

    def run(cube, model, *flags, **arrays):
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
            flags += (f"--{name}", tmp_path / f"{name}.npy")
        if isinstance(cube, np.ndarray):
            np.save(tmp_path / "cube.npy", cube)
            cube = tmp_path / "cube.npy"
        report = sluice("fit", cube, "--model", model, "-o", tmp_path / "fits.npy", "--force", *flags)
        return np.load(tmp_path / "fits.npy"), report

    return run


def counts(model, shape=(2, 3)):
    function, typical = MODELS[model]
    random = np.random.default_rng(1)
    truths = typical * random.uniform(0.98, 1.02, (*shape, len(typical)))
    return truths, random.poisson(function(X, *np.moveaxis(truths, -1, 0)[..., None]))


def assert_agrees(record, names, values, errors):
    assert record["status"] == 0
    assert np.all(np.abs([record[name] for name in names] - values) < 0.02 * errors)
    np.testing.assert_allclose([record[f"{name}_error"] for name in names], errors, rtol=0.01)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_chi2_agrees_with_scipy(fit, model, weighted):
    truths, y = counts(model)
    sigma = np.sqrt(y + 1.0) if weighted else np.ones(y.shape)
    fits, report = fit(y, model, x=X, **({"errors": sigma} if weighted else {}))
    function = MODELS[model][0]
    for pixel in np.ndindex(fits.shape):
        values, covariance = curve_fit(function, X, y[pixel], truths[pixel], sigma[pixel], absolute_sigma=weighted)
        assert_agrees(fits[pixel], report["parameters"], values, np.sqrt(np.diag(covariance)))
        chi2 = np.sum(((y[pixel] - function(X, *values)) / sigma[pixel]) ** 2)
        assert fits[pixel]["chi2"] == pytest.approx(chi2, rel=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_poisson_agrees_with_scipy(fit, model):
    truths, y = counts(model, (3,))
    fits, report = fit(y, model, "--x", "800:1600", "--objective", "poisson")
    function = MODELS[model][0]

    def deviances(p, observed):
        f = function(X, *p)
        return np.sign(observed - f) * np.sqrt(np.abs(2 * (f - observed + xlogy(observed, observed / f))))

    for record, truth, observed in zip(fits, truths, y, strict=True):
        best = least_squares(deviances, truth, args=(observed,), x_scale=np.abs(truth), ftol=1e-13)
        expected = function(X, *best.x)
        _, fisher = curve_fit(function, X, expected, best.x, np.sqrt(expected), absolute_sigma=True)
        assert_agrees(record, report["parameters"], best.x, np.sqrt(np.diag(fisher)))
        assert record["chi2"] == pytest.approx(2 * best.cost, rel=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_parameters_are_aares(fit, model):
    truth, theirs = np.array(MODELS[model][1], float), getattr(aare, model)()
    fits, report = fit(np.asarray(theirs(X, truth)), model, x=X)
    assert report["parameters"] == list(theirs.par_names)
    np.testing.assert_allclose([fits[name][0] for name in report["parameters"]], truth, rtol=1e-4)


def test_fixed_bounded_and_ranged_agree_with_scipy(fit):
    y = counts("GaussianChargeSharing", ())[1]
    flags = "--fix", "p0=30,p1=0", "--bound", "sigma=:27", "--start", "mu=1170", "--range", "1000:1400"
    fits, _ = fit(y, "gaussian-charge-sharing", *flags, x=X)
    inside = (X >= 1000) & (X < 1400)
    values, _ = curve_fit(lambda x, mu, n, c: sharing(x, 30, 0, mu, 27, n, c), X[inside], y[inside], [1180, 900, 0.2])
    np.testing.assert_allclose(fits[["mu", "N", "C"]][0].tolist(), values, rtol=1e-3)
    assert fits[["p0", "sigma", "p0_error", "sigma_error", "points", "status"]][0].tolist() == (30, 27, 0, 0, 60, 1)


def test_failures_are_nan_and_masked_points_are_ignored(fit):
    y = counts("Gaussian")[1].astype(np.float32)
    errors = np.ones(len(X))
    errors[50] = 0
    clean, _ = fit(y, "Gaussian", x=X, errors=errors)
    y[..., 50], y[0, 1], y[1, 2] = np.nan, 0, np.nan
    fits, report = fit(np.asfortranarray(y), "Gaussian", x=X, errors=errors)
    assert fits["status"].tolist() == [[0, 3, 0], [0, 0, 2]]
    assert report["statuses"] == {"converged": 4, "flat": 1, "too_few_points": 1}
    assert report["skipped_points"] == 5 + len(X)
    good = fits["status"] == 0
    assert np.isnan(fits["mu"][~good]).all() and (fits[good] == clean[good]).all()


@pytest.mark.parametrize("flag", ["--x", "--errors"])
def test_lengths_must_agree(sluice, tmp_path, flag):
    np.save(tmp_path / "y.npy", np.ones((2, 2, 10)))
    np.save(tmp_path / "short.npy", np.arange(9))
    out = tmp_path / "fits.npy"
    message = sluice.fails("fit", tmp_path / "y.npy", "--model", "Pol1", flag, tmp_path / "short.npy", "-o", out)
    assert "short.npy has the shape [9]" in message and "10" in message and not out.exists()


def test_a_stack_is_a_scan_with_absent_pixels(fit):
    y = counts("RisingScurve")[1].astype(np.uint16)
    y[1, 1, 7] = 0xFFFF
    want, _ = fit(np.where(y == 0xFFFF, np.nan, y), "RisingScurve", x=X)
    got, report = fit(np.moveaxis(y, -1, 0), "RisingScurve", "--scan", x=X)
    assert (got == want).all() and report["skipped_points"] == 1


@pytest.mark.parametrize("bins", [20, 80, 300])
def test_bins_of_whole_values_shift_nothing(sluice, fit, tmp_path, bins):
    frames = np.rint(np.random.default_rng(2).normal(1000, 12, (100_000, 1, 2))).astype(np.uint16)
    np.save(tmp_path / "frames.npy", frames)
    sluice("hist", tmp_path / "frames.npy", "--bins", bins, "--range", "940:1060", "-o", tmp_path / "h.npy")
    fits, _ = fit(tmp_path / "h.npy", "Gaussian", "--objective", "poisson")
    np.testing.assert_allclose(fits["mu"], frames.mean(axis=0), atol=0.02)
    assert (fits["chi2"] < 2 * fits["points"]).all()


@pytest.mark.parametrize(
    ("model", "flags", "within"),
    [("Gaussian", ("--range", "1120:1240"), 2), ("Gaussian", (), 9), ("GaussianChargeSharingKb", (), 9)],
)
def test_finds_the_measured_copper_peak(fit, testdata, model, flags, within):
    """Its top is at 1182 ADU. It leans to the right, so a fit of all of it lies a little higher."""
    spectrum = json.loads((testdata / "moench/validation_tiers_cpu_spectrum.json").read_text())
    y = np.array(spectrum["counts"])
    fits, _ = fit(y, model, *flags, x=spectrum["edge0"] + spectrum["bin_width"] * (np.arange(len(y)) + 0.5))
    assert fits["mu"][0] == pytest.approx(1182, abs=within)


def test_the_measured_threshold_scan_without_a_range(fit, testdata, tmp_path):
    master = unpack(testdata, "public/hdf5maker", tmp_path) / "TiScan_master_0.raw"
    ranged, _ = fit(master, "FallingScurve", "--range", "1060:1300")
    fits, report = fit(master, "FallingScurve")
    assert report["failed"] < 200 and report["beyond_noise"] > 2100
    assert np.mean(fits["A"] > 5000) < 0.005, "the noise has hundreds of times the photons' counts"
    both = (ranged["mu"] > 1100) & (ranged["mu"] < 1200)
    assert np.mean(abs(fits["mu"] - ranged["mu"])[both] < 10) > 0.95
    assert np.nanmean(fits["mu"][both]) == pytest.approx(ranged["mu"][both].mean(), abs=3)


def test_the_measured_threshold_scan(sluice, fit, testdata, tmp_path):
    with tarfile.open(testdata / "public/hdf5maker.tar.xz") as archive:
        archive.extractall(tmp_path, [member for member in archive if "TiScan" in member.name], filter="data")
    master = tmp_path / "hdf5maker/TiScan_master_0.raw"
    fits, report = fit(master, "FallingScurve", "--range", "1060:1300")
    assert fits.shape == (1, 2560) and report["failed"] < 350
    sluice("convert", master, "-o", tmp_path / "scan.npy")
    dac, scan = np.arange(1600, 899, -1), np.load(tmp_path / "scan.npy")[:, 0]
    inside = (dac >= 1060) & (dac < 1300)
    for channel in (100, 700, 2000):
        start = [500, -0.3, 1140, 20, 1000, -3]
        values, covariance = curve_fit(falling, dac[inside], scan[inside, channel], start)
        assert_agrees(fits[0, channel], report["parameters"], values, np.sqrt(np.diag(covariance)))
