"""Histograms, fits, calibration, energies, images and filters from Python give what the command gives."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sluice

pytestmark = pytest.mark.filterwarnings("error::sluice.DataWarning")
SHAPE = (32, 32)


@pytest.fixture(scope="module")
def lab(library, tmp_path_factory):
    """A flat field and a chart on one sensor, with their clusters in files."""
    folder = tmp_path_factory.mktemp("lab")
    flat = sluice.synth(folder / "flat", shape=SHAPE, frames=40_000, gain_spread=0.03)
    chart = sluice.synth(folder / "chart", shape=SHAPE, frames=2000, gain_spread=0.03, pattern="chart", exposure=1)
    sluice.Search(flat.data, dark=flat.dark, threads=1).write(folder / "flat.clust")
    sluice.Search(chart.data, dark=chart.dark, threads=1).write(folder / "chart.clust")
    return folder, flat


def same(ours, path):
    theirs = np.load(path)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert ours.tobytes() == theirs.tobytes()


def test_histogram_of_frames(command, small_run, tmp_path):
    command("hist", small_run.data, "--dark", small_run.dark, "--samples=200", "--bins=50", "-o", tmp_path / "h.npy")
    ours = sluice.histogram(sluice.open(small_run.data)[:], dark=small_run.dark, samples=200, bins=50)
    same(ours.counts, tmp_path / "h.npy")
    ours.save(tmp_path / "again.npy")
    for path in (tmp_path / "h.npy", tmp_path / "again.npy"):
        loaded = sluice.Histogram.load(path)
        same(loaded.counts, tmp_path / "h.npy")
        assert (loaded.range, loaded.quantity, loaded.totals) == (ours.range, "subtracted", ours.totals)


def test_histogram_is_numpys(library):
    values = np.random.default_rng(1).normal(size=(500, 3, 4))
    mask = np.arange(12).reshape(3, 4) == 0
    ours = sluice.histogram(values, bins=8, range=(-2, 2), mask=mask)
    counts, edges = np.histogram(values[:, 1, 2], 8, (-2, 2))
    np.testing.assert_array_equal(ours.counts[1, 2], counts)
    np.testing.assert_array_equal(ours.edges, edges)
    assert ours.totals["masked"] == 500 and ours.totals["above"] == (values[:, ~mask] >= 2).sum()


def test_histogram_of_clusters(command, lab, tmp_path):
    path = lab[0] / "chart.clust"
    clusters = sluice.read_clusters(path)
    command("hist", path, "--bins=40", "-o", tmp_path / "h.npy")
    foreign = np.empty(len(clusters), [("data", ">i4", 9), ("y", "i8"), ("x", "f4"), ("frame", "i4")])
    for name in foreign.dtype.names:
        foreign[name] = clusters[name].reshape(foreign[name].shape)
    for given in (path, clusters, foreign, clusters.repeat(2)[::2]):
        same(sluice.histogram(given, bins=40, shape=SHAPE).counts, tmp_path / "h.npy")
    whole = sluice.histogram([clusters[:100], clusters[100:]], bins=10, range=(0.5, 2000.5), sensor=True)
    np.testing.assert_array_equal(whole.counts[0, 0], np.histogram(clusters["data"].sum((1, 2)), whole.edges)[0])
    foreign["x"][0] = -1
    with pytest.raises(sluice.Error, match="x does not fit"):
        sluice.histogram(foreign, shape=SHAPE)
    with pytest.raises(sluice.Error, match="give `shape`"):
        sluice.histogram(clusters)
    with pytest.raises(sluice.Error, match="outside 4x4"):
        sluice.histogram(clusters, shape=(4, 4))


def test_fit_of_a_histogram(command, small_run, tmp_path):
    spectra = sluice.histogram(small_run.dark, dark=small_run.dark, samples=300, bins=20, range=(-80, 80))
    spectra.save(tmp_path / "h.npy")
    flags = ["--objective=poisson", "--range=-60:", "--bound=sigma=1:", "--start=mu=1"]
    command("fit", tmp_path / "h.npy", "--model=gaussian", *flags, "-o", tmp_path / "fits.npy")
    options = {"objective": "poisson", "range": (-60, None), "bound": {"sigma": (1, np.inf)}, "start": {"mu": 1}}
    for given in (spectra, tmp_path / "h.npy"):
        same(sluice.fit(given, "Gaussian", **options), tmp_path / "fits.npy")


def test_fit_of_arrays_and_scans(library):
    x = np.linspace(-3, 5, 40)
    y = sluice.evaluate("Gaussian", x, {"A": 7, "mu": 1, "sigma": 0.8})
    np.testing.assert_allclose(y, 7 * np.exp(-((x - 1) ** 2) / 1.28))
    scan = y[:, None, None] * np.arange(6).reshape(2, 3)
    for curves in (sluice.open(scan), np.moveaxis(scan, 0, -1).astype(">f8")):
        with pytest.warns(sluice.DataWarning, match="1 of 6 fits failed"):
            fits = sluice.fit(curves, "Gaussian", x=x, errors=np.ones(40, int), fix={"mu": 1})
        np.testing.assert_allclose(fits["A"], [[np.nan, 7, 14], [21, 28, 35]], rtol=1e-4)
    np.testing.assert_allclose(sluice.evaluate("Gaussian", x, fits[0, 1]), y, atol=1e-3)
    with pytest.raises(sluice.Error, match="each needs one x"):
        sluice.fit(y, "Gaussian", x=x[1:])
    with pytest.raises(sluice.Error, match="Lorentz"):
        sluice.fit(y, "Lorentz")


def test_calibrate(command, lab, tmp_path):
    folder, flat = lab
    command("calibrate", folder / "flat.clust", "--energy=8.05", "-o", tmp_path / "gain.npy")
    for given in (folder / "flat.clust", sluice.read_clusters(folder / "flat.clust")):
        ours = sluice.calibrate(given, energy=8.05)
        same(ours.gain, tmp_path / "gain.npy")
    assert ours.offset is None and np.nanmedian(abs(ours.gain * 8.05 / np.load(flat.gains) - 1)) < 0.01

    spectra = sluice.histogram(folder / "flat.clust", bins=200, range=(0, 2000))
    spectra.save(tmp_path / "h.npy")
    doubled = dataclasses.replace(spectra, range=(0, 4000), whole_values=False)
    with pytest.warns(sluice.DataWarning, match="noise peak's width|neighbours' gains"):
        both = sluice.calibrate([tmp_path / "h.npy", doubled], energy=[8.05, 16.1], peak=[1180, 2360])
    assert abs(np.nanmedian(both.offset)) < 5 and np.nanmedian(both.gain) == pytest.approx(1180 / 8.05, rel=0.02)
    with pytest.raises(sluice.Error, match="as many energies"):
        sluice.calibrate([spectra, spectra], energy=8.05)


def test_jungfrau_energy(command, tmp_path):
    rng = np.random.default_rng(2)
    bits, levels = np.array([0, 1, 3], np.uint16) << 14, np.array([3000, 14000, 15000], np.uint16)
    darks = (bits + levels).repeat(100)[:, None, None] + rng.integers(0, 9, (300, 8, 16), np.uint16)
    stage, adc = rng.integers(0, 3, (5, 8, 16)), rng.integers(0, 16000, (5, 8, 16), np.uint16)
    frames = sluice.open(bits[stage] + adc, detector="jungfrau")
    gain = np.array([40, -1.5, -0.1])[:, None, None] * np.ones((8, 16))
    pedestal = sluice.pedestal(sluice.open(darks, detector="jungfrau"), samples=100)

    ours = sluice.energy(frames, pedestal=pedestal, gain=gain)
    expected = (adc - np.choose(stage, pedestal.stages)) / np.choose(stage, gain)
    np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=0.02)

    files = {name: tmp_path / f"{name}.npy" for name in ("pedestal", "gain")}
    pedestal.save(files["pedestal"])
    np.save(files["gain"], gain)
    np.save(tmp_path / "raw.npy", frames)
    flags = [f"--{name}={path}" for name, path in files.items()]
    command("energy", tmp_path / "raw.npy", *flags, "--photon-energy=12.4", "-o", tmp_path / "e.npy")
    same(sluice.energy(frames, photon_energy=12.4, **files), tmp_path / "e.npy")
    same(sluice.energy(frames[:], pedestal=pedestal.stages, gain=gain, photon_energy=12.4), tmp_path / "e.npy")


def test_image_needs_no_flat_field(command, lab, tmp_path):
    chart = lab[0] / "chart.clust"
    report = command("image", chart, "--lone", "--energy=900:1300", "-o", tmp_path / "i.npy")
    ours = sluice.image(chart, method="resolve", lone=True, energy=(900, 1300))
    same(ours.values, tmp_path / "i.npy")
    assert ours.summary["pile_up"] == report["pile_up"] and ours.totals["not_lone"] > 0
    reasons = ("placed", "outside_energy", "not_lone", "off_sensor")
    assert ours.totals["photons"] == sum(ours.totals[reason] for reason in reasons)


@pytest.mark.parametrize("options", [{}, {"flat": "flat"}, {"flat": "flat", "method": "matched"}])
def test_an_image_of_frames_is_that_of_the_command(command, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    run = sluice.synth("run", shape=SHAPE, frames=2000, photons=30)
    options = options | ({"flat": sluice.synth("flat", shape=SHAPE, frames=2000, exposure=1).data} if options else {})
    flags = [f"--{name}={value}" for name, value in options.items()]
    report = command("find", run.data, "--dark", run.dark, "--zoom=3", "--image=i.npy", "--photons=p.npy", *flags)
    before, search = set(tmp_path.iterdir()), sluice.Search(run.data, dark=run.dark)
    ours = search.image(zoom=3, photons=True, **options)
    assert set(tmp_path.iterdir()) == before and search.summary["clusters"] == report["clusters"]
    same(ours.values, "i.npy")
    same(ours.photons, "p.npy")
    assert ours.totals["placed"] == report["imaging"]["placed"]

    ours.save("saved.npy")
    search.write(image="written.npy", photons="written_p.npy", zoom=3, **options)
    for name, theirs in (("saved.npy", "i.npy"), ("written.npy", "i.npy"), ("written_p.npy", "p.npy")):
        for ending in ("", ".json"):
            assert (tmp_path / f"{name}{ending}").read_bytes() == (tmp_path / f"{theirs}{ending}").read_bytes()
    again = search.image(tables=ours.tables, energy=[(None, 1200), (1200, None)], zoom=1)
    assert again.photons is None and again.values.shape == (2, *SHAPE) and again.values.sum() == ours.totals["placed"]


def test_image(command, lab, tmp_path):
    chart, flat = lab[0] / "chart.clust", lab[0] / "flat.clust"
    outputs = ["-o", tmp_path / "i.npy", "--photons", tmp_path / "p.npy", "--write-tables", tmp_path / "t.json"]
    report = command("image", chart, "--flat", flat, "--energy=900:1500", "--zoom=3", *outputs)
    for clusters, even in ((chart, flat), (sluice.read_clusters(chart), sluice.read_clusters(flat))):
        ours = sluice.image(clusters, flat=even, energy=(900, 1500), zoom=3, photons=True, shape=SHAPE)
        same(ours.values, tmp_path / "i.npy")
        same(ours.photons, tmp_path / "p.npy")
        assert ours.totals["placed"] == report["placed"] == len(ours.photons)
    ours.tables.save(tmp_path / "ours.json")
    assert json.loads((tmp_path / "ours.json").read_text()) == json.loads((tmp_path / "t.json").read_text())

    for tables in (ours.tables, tmp_path / "t.json"):
        counts = sluice.image(chart, tables=tables, energy=[(900, 1500), (1500, None)], zoom=3)
        assert counts.values.shape == (2, 96, 96) and counts.values[0].sum() == report["placed"]
    with pytest.raises(sluice.Error, match="learnt without a gain map"):
        sluice.image(chart, tables=ours.tables, gain=np.ones(SHAPE))
    with pytest.raises(sluice.Error, match="sensor of 32x32"):
        sluice.image(chart, flat=flat, gain=np.ones((3, 3)))
    with pytest.warns(sluice.DataWarning, match="taken as 32x32"):
        sluice.image(clusters, flat=even)
    in_kev = sluice.image(chart, flat=flat, gain=np.full(SHAPE, 1180 / 8.05), photons=True)
    assert np.median(in_kev.photons["energy"]) == pytest.approx(8.05, rel=0.03)


def test_filter_is_scipys(library):
    from scipy import ndimage

    frames = np.random.default_rng(3).integers(0, 256, (4, 37, 53), np.uint8)
    blurred = ndimage.correlate(frames.astype(int), np.ones((1, 3, 3), int), mode="nearest") // 9
    np.testing.assert_array_equal(sluice.filter(frames, "blur"), blurred)
    deep = frames.astype(np.uint16) * 4
    np.testing.assert_array_equal(sluice.filter(deep, "blur,threshold=128", scale=(0, 1024)), 255 * (blurred >= 128))
    with pytest.raises(sluice.Error, match="scale"):
        sluice.filter(deep, "blur")
    with pytest.raises(sluice.Error, match="sharpen"):
        sluice.filter(frames, "sharpen")


def test_synth(command, tmp_path):
    options = {"frames": 5, "darks": 2, "energy": 900, "cloud": 0.1, "wander": 9, "drift": 1, "seed": 4}
    flags = [f"--{name}={value}" for name, value in options.items()]
    theirs = command("synth", "-o", tmp_path / "theirs", "--shape=32x32", *flags)
    ours = sluice.synth(tmp_path / "ours", shape=SHAPE, **options)
    np.testing.assert_array_equal(sluice.open(ours.data), sluice.open(theirs["data"]))


FRAMES, LINES = np.zeros((2, 4, 4), np.uint16), np.ones((2, 3), [("p0", "f8"), ("p1", "f8")])


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: sluice.evaluate("Pol1", [1], LINES), "of one curve"),
        (lambda: sluice.evaluate("Pol1", [1], {"p0": 1}), "with p0, p1"),
        (lambda: sluice.evaluate("Pol1", [1], [1, 2]), "with p0, p1"),
        (lambda: sluice.energy(FRAMES, pedestal=["a.npy", "b.npy"], gain="c.npy"), "`pedestal` takes one file"),
        (lambda: sluice.image("a.clust", flat="b.clust", gain=["c.npy", "d.npy"]), "`gain` takes one file"),
        (lambda: sluice.image("a.clust", flat="b.clust", shape=FRAMES.shape), r"shape must be \(rows, columns\)"),
        (lambda: sluice.histogram(FRAMES, range=(0, None)), "range needs both its ends"),
        (lambda: sluice.histogram(FRAMES, bins=np.arange(3)), "bins must be a whole number, not array"),
        (lambda: sluice.calibrate(FRAMES, energy=8), "sluice.histogram counts frames"),
        (lambda: sluice.filter(FRAMES, ["blur"]), "chain must be a string"),
        (lambda: sluice.Frames("a.npy"), "sluice.open"),
    ],
)
def test_usual_mistakes_are_named(library, work, message):
    with pytest.raises((sluice.Error, TypeError), match=message):
        work()


def test_a_histogram_agrees_with_its_edges():
    assert sluice.histogram(np.ones((1, 1, 1)), bins=10, range=(0.9, 1.1)).counts[0, 0, 5] == 1
    edges = sluice.Histogram(np.zeros((1, 1, 97), np.uint32), (-0.7, 12.3)).edges
    values = np.concatenate([edges, np.nextafter(edges, -np.inf)]).reshape(-1, 1, 1)
    assert (sluice.histogram(values, bins=97, range=(-0.7, 12.3)).counts == 2).all()


def test_a_histogram_refuses_an_unknown_quantity():
    with pytest.raises(sluice.Error, match="not 'nonsense'"):
        sluice.Histogram(np.zeros((1, 1, 2), np.uint32), (0, 1), quantity="nonsense")


def test_an_element_names_its_lines():
    sums = np.random.default_rng(1).normal(np.repeat([1182, 1309], [8700, 1300]), 55)
    spectrum = sluice.Histogram(np.histogram(sums, 200, (0, 2000))[0][None, None], (0, 2000), quantity="cluster_sums")
    with pytest.warns(sluice.DataWarning):
        assert sluice.calibrate(spectrum, energy="Cu").gain[0, 0] == pytest.approx(147, rel=0.002)
    with pytest.raises(sluice.Error, match="one of the elements"):
        sluice.calibrate(spectrum, energy=[6.4, "copper"])


def test_salvage_gives_the_report_of_the_command(tmp_path):
    shutil.copytree(Path(__file__).parent.parent / "cmd/sluice/testdata/format-1/files/unfinished", tmp_path / "left")
    assert [(Path(s["output"]).name, s["kept"]) for s in sluice.salvage(tmp_path / "left")["salvaged"]] == [
        ("clusters.parquet", 7),
        ("frames.npy", 7),
    ]
    assert len(sluice.open(tmp_path / "left/frames.npy")) == 7
