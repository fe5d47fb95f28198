"""Checks lists of photons against NumPy, pyarrow and h5py, which both read and write them."""

import json

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sluice as package

PHOTON = np.dtype([("frame", "u8"), ("x", "f8"), ("y", "f8"), ("energy", "f8"), ("shared", "u1")])
FORMATS = ["npy", "parquet", "h5"]
SHAPE = (20, 30)
STATED = ["--shape", "20x30"]


def load(path):
    if path.suffix == ".npy":
        return np.load(path)
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            columns = {name: file[name][:] for name in PHOTON.names}
    else:
        table = pq.read_table(path)
        columns = {name: table[name].to_numpy() for name in table.column_names}
    return np.asarray(np.rec.fromarrays(list(columns.values()), names=list(columns)))


def save(path, photons):
    columns = {name: np.ascontiguousarray(photons[name]) for name in photons.dtype.names}
    if path.suffix == ".npy":
        np.save(path, photons)
    elif path.suffix == ".parquet":
        pq.write_table(pa.table(columns), path, row_group_size=3000)
    else:
        with h5py.File(path, "w") as file:
            file.update(columns)
    return path


def same(a, b):
    assert a.dtype == b.dtype and a.tobytes() == b.tobytes()


def counts_of(photons, zoom):
    edges = [np.arange(side * zoom + 1) / zoom for side in SHAPE]
    return np.histogram2d(photons["y"], photons["x"], edges)[0]


@pytest.fixture(scope="module")
def photons():
    """Photons in the frames from 5 to 404, with positions and energies as fine as a resolver gives them."""
    random, made = np.random.default_rng(1), np.zeros(20_000, PHOTON)
    made["frame"] = np.sort(random.integers(5, 405, len(made)))
    made["y"], made["x"] = (random.integers(0, side * 4096, len(made)) / 4096 for side in SHAPE)
    made["energy"] = np.round(random.normal(8, 0.3, len(made)) * 512) / 512
    made["shared"] = random.choice([1, 2, 255], len(made), p=[0.8, 0.15, 0.05])
    return made


@pytest.fixture(scope="module")
def placed(sluice, tmp_path_factory):
    """The folder of a sparse run with run.clust, tables.json, and its photons as p.npy, p.parquet and p.h5."""
    folder = tmp_path_factory.mktemp("placed")
    run = sluice("synth", "-o", folder, "--shape", "20x30", "--frames", 3000, "--darks", 200, "--photons", 2)
    clusters = folder / "run.clust"
    sluice("find", run["data"], "--dark", run["dark"], "-o", clusters)
    sluice("image", clusters, "--flat", clusters, "--write-tables", folder / "tables.json")
    for ending in FORMATS:
        flags = ["--tables", folder / "tables.json", "--energy", "1190:1400"]
        sluice("image", clusters, *flags, "--photons", folder / f"p.{ending}")
    return folder


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_converting_changes_no_bit(sluice, photons, tmp_path, source, target):
    sluice("convert", save(tmp_path / f"a.{source}", photons), "-o", out := tmp_path / f"b.{target}")
    same(load(out), photons)


@pytest.mark.parametrize("ending", FORMATS)
def test_a_list_states_its_sensor_and_its_empty_frames(sluice, placed, ending):
    listed, info = load(placed / f"p.{ending}"), sluice("info", placed / f"p.{ending}")
    same(listed, np.load(placed / "p.npy"))
    assert listed.dtype == PHOTON and set(listed["shared"]) == {1, 2}
    assert (info["rows"], info["cols"], info["frames"], info["energy_unit"]) == (*SHAPE, 3000, "ADU")
    assert info["empty_frames"] == 3000 - len(set(listed["frame"])) > 100
    assert info["pile_up"]["flux"] == pytest.approx(2 / 600, rel=0.01)  # before the energy window
    assert info["summary"]["placed"] == info["photons"] == len(listed)


def test_other_readers_find_the_frames(placed):
    runs = json.loads(pq.read_metadata(placed / "p.parquet").metadata[b"sluice"])["runs"]
    with h5py.File(placed / "p.h5") as file:
        assert runs == [{"first": 1, "frames": 3000, "photons": len(file["x"])}]
        assert np.array_equal(np.repeat(file["frames/number"], file["frames/count"]), file["frame"])


@pytest.mark.parametrize("shape, frames", [("64x64", 1500), ("400x400", 40)])
@pytest.mark.parametrize("with_gain", [False, True])
def test_parquet_takes_at_most_eight_bytes_a_photon(sluice, tmp_path, shape, frames, with_gain):
    run = sluice("synth", "-o", tmp_path, "--shape", shape, "--frames", frames, "--darks", 100)
    sluice("find", run["data"], "--dark", run["dark"], "-o", clusters := tmp_path / "c.clust")
    np.save(gain := tmp_path / "gain.npy", np.load(run["gains"]) / 8.05)
    low, cut = (0.1, 8.0503) if with_gain else (10, 1180)
    flags = ["--flat", clusters, "--method", "matched", "--energy", f"{low}:{cut}", "--energy", f"{cut}:"]
    for name in ("p.npy", "p.parquet"):
        sluice("image", clusters, *flags, *(["--gain", gain] if with_gain else []), "--photons", tmp_path / name)
    exact, stored = load(tmp_path / "p.npy"), load(tmp_path / "p.parquet")
    assert (tmp_path / "p.parquet").stat().st_size <= 8 * len(stored)
    assert np.allclose(stored["energy"], exact["energy"], rtol=2**-16 * with_gain, atol=0)
    assert np.array_equal(stored["energy"] < cut, exact["energy"] < cut)
    assert np.array_equal(stored["x"], exact["x"]) and np.array_equal(stored["y"], exact["y"])


def test_images_and_counts_are_histograms_of_the_lone_photons(sluice, photons, tmp_path):
    outputs = ["-o", tmp_path / "i.npy", "--photon-counts", tmp_path / "c.npy", "--photons", tmp_path / "p.h5"]
    flags = [*STATED, "--zoom", 8, "--lone", "--energy", "7.5:8", "--energy", "7.9:8.4"]
    report = sluice("image", save(tmp_path / "a.parquet", photons), *flags, *outputs)
    lone = photons[photons["shared"] == 1]
    for image, (low, high) in zip(np.load(tmp_path / "i.npy"), [(7.5, 8), (7.9, 8.4)], strict=True):
        assert np.array_equal(image, counts_of(lone[(lone["energy"] >= low) & (lone["energy"] < high)], 8))
    kept = lone[(lone["energy"] >= 7.5) & (lone["energy"] < 8.4)]
    same(load(tmp_path / "p.h5"), kept)
    assert np.array_equal(np.load(tmp_path / "c.npy"), [counts_of(kept[kept["frame"] == n], 1) for n in range(5, 405)])
    assert (report["photons"], report["placed"]) == (len(photons), len(kept))
    assert report["not_lone"] == report["overlapped"] == len(photons) - len(lone)


def test_counts_have_the_empty_frames(sluice, placed, tmp_path):
    sluice("image", placed / "p.parquet", "--photon-counts", tmp_path / "c.h5")
    with h5py.File(tmp_path / "c.h5") as file:
        counts = file["entry/data/data"][:]
    assert counts.dtype == np.uint16 and counts.shape == (3000, *SHAPE)
    assert np.array_equal(counts.sum((1, 2)), np.bincount(np.load(placed / "p.npy")["frame"], minlength=3001)[1:])


def test_spectra_selections_and_the_share_that_overlapped(sluice, photons, tmp_path):
    path, lone = save(tmp_path / "a.h5", photons), photons[photons["shared"] == 1]
    sluice("hist", path, *STATED, "--lone", "--bins", 16, "--range", "7:9", "-o", tmp_path / "h.npy")
    inside = lone[lone["energy"] != 9]
    edges = [np.arange(21), np.arange(31), np.linspace(7, 9, 17)]
    expected = np.histogramdd([inside["y"], inside["x"], inside["energy"]], edges)[0]
    assert np.array_equal(np.load(tmp_path / "h.npy"), expected)

    flags = ["--lone", "--roi", "3:10,5:", "--energy", "8:", "--frames", ":100"]
    sluice("convert", path, *flags, "-o", tmp_path / "b.npy")
    within = (lone["x"] >= 3) & (lone["x"] < 10) & (lone["y"] >= 5) & (lone["energy"] >= 8) & (lone["frame"] < 105)
    same(np.load(tmp_path / "b.npy"), lone[within])

    info = sluice("info", path, *STATED)
    assert info["pile_up"]["overlapped_share"] == pytest.approx(1 - len(lone) / len(photons), rel=1e-3)
    assert info["pile_up"]["flux"] == pytest.approx(len(photons) / 400 / 600, rel=1e-3)


def test_merge_joins_runs_in_the_order_of_their_names(sluice, photons, placed, tmp_path):
    parts = [save(tmp_path / "run_10.npy", photons[:500]), save(tmp_path / "run_9.h5", photons[500:])]
    sluice("merge", *parts, "-o", tmp_path / "all.parquet")
    same(load(tmp_path / "all.parquet"), np.roll(photons, -500))

    np.save(tmp_path / "gain.npy", np.full(SHAPE, 147.0))
    flags = ["--flat", placed / "run.clust", "--gain", tmp_path / "gain.npy", "--photons", tmp_path / "kev.npy"]
    sluice("image", placed / "run.clust", *flags)
    assert "has energies in" in sluice.fails("merge", placed / "p.npy", tmp_path / "kev.npy", "-o", tmp_path / "x.npy")


@pytest.mark.parametrize("ending", ["npy", "parquet"])
def test_a_list_that_was_filtered_in_place_keeps_its_sensor(sluice, placed, tmp_path, ending):
    sluice("convert", placed / "p.npy", "-o", path := tmp_path / f"p.{ending}")
    left = load(path)["x"] < 10
    if ending == "npy":
        np.save(path, np.load(path)[left])
    else:
        pq.write_table(pq.read_table(path).filter(pa.array(left)), path)  # which keeps the metadata
    report = sluice("image", path, "--zoom", 1, "-o", tmp_path / "i.npy")
    assert np.array_equal(np.load(tmp_path / "i.npy"), counts_of(load(placed / "p.npy")[left], 1))
    assert "describes other rows" in report["warnings"][0]


@pytest.mark.parametrize("ending", FORMATS)
def test_other_types_and_columns_are_read(sluice, photons, tmp_path, ending):
    types = [("index", "i8"), ("energy", "f4"), ("y", "f4"), ("x", "f4"), ("frame", "i4")]
    theirs, expected = np.zeros(len(photons), types), photons.copy()
    for name in ("frame", "x", "y", "energy"):
        theirs[name] = photons[name]
    expected["shared"] = 1
    sluice("convert", save(tmp_path / f"a.{ending}", theirs), "-o", tmp_path / "b.npy")
    same(np.load(tmp_path / "b.npy"), expected)


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize(
    "field, value, cause",
    [("x", np.nan, "x = NaN"), ("y", 20, "sensor of 20x30"), ("energy", np.inf, "energy +Inf"), ("shared", 0, "= 0")],
)
def test_a_bad_photon_is_refused(sluice, photons, tmp_path, ending, field, value, cause):
    bad = photons.copy()
    bad[field][-1] = value
    path = save(tmp_path / f"bad.{ending}", bad)
    for command in ("image", "hist", "convert"):
        said = sluice.fails(command, path, *STATED, "-o", tmp_path / "out.npy")
        assert path.name in said and cause in said
    assert not (tmp_path / "out.npy").exists()


@pytest.mark.parametrize("ending", FORMATS)
def test_a_bad_file_is_refused(sluice, photons, placed, tmp_path, ending):
    whole = (placed / f"p.{ending}").read_bytes()
    (cut := tmp_path / f"cut.{ending}").write_bytes(whole[: len(whole) // 2])
    said = sluice.fails("image", cut, "-o", tmp_path / "out.npy")
    assert cut.name in said and ("damaged" in said or "truncated" in said)

    whole_x = photons.astype([(name, "i4" if name == "x" else PHOTON[name]) for name in PHOTON.names])
    said = sluice.fails("image", save(tmp_path / f"wrong.{ending}", whole_x), "-o", tmp_path / "out.npy")
    assert f"wrong.{ending}" in said and "the floats x, y and energy" in said


@pytest.mark.usefixtures("library")
def test_python_takes_arrays_and_files(photons, placed, tmp_path):
    same(package.read_photons(placed / "p.parquet"), np.load(placed / "p.npy"))
    lone = photons[photons["shared"] == 1]
    image = package.image(photons, shape=SHAPE, zoom=2, lone=True, photons=True)
    assert np.array_equal(image.values, counts_of(lone, 2)) and image.tables is None
    assert image.totals["not_lone"] == len(photons) - len(lone)
    same(image.photons, lone)
    image.save(tmp_path / "i.tif")

    corrected = package.image([placed / "p.h5", photons[["y", "x", "energy", "frame"]]], flat=photons, zoom=1)
    assert corrected.values.dtype == np.float32
    assert corrected.totals["placed"] == len(photons) + len(np.load(placed / "p.npy"))
    assert package.histogram(photons, sensor=True, lone=True, range=(0, 20)).counts.sum() == len(lone)
    package.convert(photons, tmp_path / "lone.parquet", lone=True, shape=SHAPE)
    same(package.read_photons(tmp_path / "lone.parquet"), lone)
    with pytest.raises(package.Error, match=r"the array of photons.*not on the sensor"):
        package.image(photons, shape=(20, 29))
    with pytest.raises(package.Error, match="`method` is for clusters"):
        package.image(photons, method="eta2")
