"""Checks eta values and positions against aare, and images against their own photons and other readers."""

import aare
import h5py
import numpy as np
import pytest
import tifffile

SHAPE = (60, 80)
KINDS = {"eta2": "eta2", "full-eta2": "full_eta2", "eta3": "eta3", "cross-eta3": "cross_eta3"}
WINDOW = (900, 1500)


@pytest.fixture(scope="module")
def runs(sluice, tmp_path_factory):
    """A chart and a flat field of one sensor, as frames and as clusters."""
    folder = tmp_path_factory.mktemp("runs")
    made = {}
    for name, frames, flag in (("chart", 600, "--pattern=chart"), ("flat", 3000, "--exposure=1")):
        run = sluice("synth", "-o", folder / name, "--shape", "60x80", "--frames", frames, "--gain-spread", 0.02, flag)
        made.setdefault("dark", run["dark"])
        made[f"{name} frames"], made[name], made["gains"] = run["data"], folder / f"{name}.clust", run["gains"]
        sluice("find", run["data"], "--dark", made["dark"], "-o", made[name])
    return made


def read(path, size=3, dtype=np.int32):
    with aare.ClusterFile(path, cluster_size=(size, size), dtype=dtype) as file:
        return file.read_clusters(10**6)


def near_ties(path, size, dtype):
    """Writes clusters whose four blocks differ by rounding alone, or not at all, and some of zeros."""
    random = np.random.default_rng(size)
    fields = [("x", "<u2"), ("y", "<u2"), ("data", dtype, (size, size))]
    records = np.zeros(5000, np.dtype(fields, align=True))
    records["x"] = records["y"] = 5
    records["data"] = random.choice([0.1, 0.7, 1.3, 33.3, -0.6], records["data"].shape)
    records["data"][:10] = 0
    path.write_bytes(np.array([0, len(records)], "<i4").tobytes() + records.tobytes())


def assert_etas_equal(sluice, path, method, size, dtype):
    out = path.with_name("etas.npy")
    sluice("image", path, "--size", size, "--dtype", dtype, "--method", method, "--etas", out, "--force")
    ours = np.load(out)
    theirs = np.asarray(getattr(aare, f"calculate_{KINDS[method]}")(read(path, size, np.dtype(dtype).type)))
    assert len(ours) >= 5000
    for our_field, their_field in (("corner", "c"), ("sum", "sum"), ("eta_x", "x"), ("eta_y", "y")):
        np.testing.assert_array_equal(ours[our_field], theirs[their_field], f"{method}, {our_field}")


@pytest.mark.parametrize("dtype", ["int32", "float32"])
@pytest.mark.parametrize("size", [2, 3, 5, 9])
def test_etas_of_photons_equal_aares(sluice, runs, tmp_path, size, dtype):
    path = tmp_path / "found.clust"
    sluice("find", runs["chart frames"], "--dark", runs["dark"], "--size", max(size, 3), "--values", dtype, "-o", path)
    if size == 2:
        sluice("convert", path, "--reduce", 2, "-o", path := tmp_path / "reduced.clust")
    for method in list(KINDS)[: 4 if size == 3 else 2]:
        assert_etas_equal(sluice, path, method, size, dtype)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
@pytest.mark.parametrize("size", [2, 3, 7])
def test_etas_of_near_ties_equal_aares(sluice, tmp_path, size, dtype):
    near_ties(path := tmp_path / "ties.clust", size, dtype)
    for method in list(KINDS)[: 4 if size == 3 else 2]:
        assert_etas_equal(sluice, path, method, size, dtype)


def off_edge(clusters):
    centres = np.asarray(clusters)
    return (centres["x"] % (SHAPE[1] - 1) > 0) & (centres["y"] % (SHAPE[0] - 1) > 0)


@pytest.mark.parametrize("transform", ["rosenblatt", "conditional"])
@pytest.mark.parametrize("method", KINDS)
def test_positions_agree_with_aare_within_a_table_bin(sluice, runs, tmp_path, method, transform):
    calculate = getattr(aare, f"calculate_{KINDS[method]}")
    edges = np.linspace(-1.2, 1.2, 122) if "eta3" in method else np.linspace(-0.3, 1.3, 82)
    energies = np.array(WINDOW) - 0.5
    flat, chart = read(runs["flat"]), read(runs["chart"])
    etas = np.asarray(calculate(flat))[off_edge(flat)]
    cube = np.histogramdd([etas["x"], etas["y"], etas["sum"]], [edges, edges, energies])[0].copy()
    tables = aare.Interpolator(cube, edges, edges, energies)
    if transform == "rosenblatt":
        tables.rosenblatttransform(cube)

    etas = np.asarray(calculate(chart))
    inside = (etas["sum"] > energies[0]) & (etas["sum"] < energies[1])
    interpolate = "interpolate" if method == "eta2" else f"interpolate_{KINDS[method]}"
    theirs, etas = getattr(tables, interpolate)(chart(inside)), etas[inside]
    flags = ("--method", method, "--transform", transform, "--dither", "none", "--energy", "{}:{}".format(*WINDOW))
    sluice("image", runs["chart"], "--flat", runs["flat"], *flags, "--photons", tmp_path / "photons.npy")
    ours = np.load(tmp_path / "photons.npy")
    np.testing.assert_array_equal(ours["energy"], theirs["energy"])

    # aare gives every photon of a bin the position of the bin's upper end, and its tables are noisy.
    i, j = (np.searchsorted(edges, etas[axis]) - 1 for axis in "xy")
    for axis, table, others in (("x", tables.get_ietax(), cube.sum(0)[j]), ("y", tables.get_ietay(), cube.sum(1)[i])):
        step = np.diff(table[..., 0], axis="xy".index(axis), prepend=0)[i, j]
        noise = 1.5 / np.sqrt(1 + others[:, 0])
        shift = ours[axis] - (theirs[axis] - step / 2)
        assert np.mean(np.abs(shift) <= step / 2 + noise) > 0.99
        assert abs(shift.mean()) < 0.002
        assert shift.std() < 0.03


def test_an_image_is_the_histogram_of_its_photons(sluice, runs, tmp_path):
    windows = [(0.8, 1.2), (1.1, 3)]
    flags = [f"--energy={low}:{high}" for low, high in windows] + ["--gain", runs["gains"], "--zoom", 7, "--counts"]
    image, listed = tmp_path / "image.npy", tmp_path / "photons.npy"
    report = sluice("image", runs["chart"], "--flat", runs["flat"], *flags, "--photons", listed, "-o", image)
    photons = np.load(listed)
    assert photons.dtype.names == ("frame", "x", "y", "energy", "shared")
    assert report["placed"] == len(photons) == report["photons"] - report["outside_energy"] - report["off_sensor"]
    assert abs(np.median(photons["energy"]) - 1) < 0.01
    for counts, (low, high) in zip(np.load(image), windows, strict=True):
        p = photons[(photons["energy"] >= low) & (photons["energy"] < high)]
        want = np.zeros((7 * SHAPE[0], 7 * SHAPE[1]), np.uint32)
        np.add.at(want, ((7 * p["y"]).astype(int), (7 * p["x"]).astype(int)), 1)
        np.testing.assert_array_equal(counts, want)


def test_every_format_holds_the_same_image(sluice, runs, tmp_path):
    for extension in ("npy", "tif", "h5"):
        sluice("image", runs["chart"], "--flat", runs["flat"], "--zoom", 3, "-o", tmp_path / f"image.{extension}")
    image = np.load(tmp_path / "image.npy")
    assert image.shape == (180, 240) and image.dtype == np.float32 and np.isfinite(image).all()
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "image.tif").squeeze(), image)
    with h5py.File(tmp_path / "image.h5") as file:
        np.testing.assert_array_equal(file["entry/data/data"][0], image)
