"""sluice.aare's vectors, files of clusters, etas and interpolation, against aare."""

import json
import subprocess
import sys

import aare
import numpy as np
import pytest

import sluice
import sluice.aare as ours

pytestmark = [pytest.mark.usefixtures("library"), pytest.mark.filterwarnings("error::sluice.DataWarning")]
SHAPE = (30, 40)
LAYOUTS = [(2, "int32"), (3, "int32"), (3, "int16"), (3, "float64"), (5, "float32"), (9, "float64")]
KINDS = ["eta2", "full_eta2", "eta3", "cross_eta3"]


def write_random(path, size=3, dtype="int32", counts=(0, 700, 3, 0, 0, 9000, 1, 250, 0)):
    random = np.random.default_rng(size)
    with open(path, "wb") as file:
        for number, count in enumerate(counts, 10):
            records = np.zeros(count, np.dtype([("x", "u2"), ("y", "u2"), ("data", dtype, (size, size))], align=True))
            records["y"], records["x"] = (random.integers(0, side, count) for side in SHAPE)
            records["data"] = random.uniform(-20, 200, records["data"].shape)
            file.write(np.array([number, count], "u4").tobytes() + records.tobytes())
    return path


def both(path, size=3, dtype="int32", **options):
    return [module.ClusterFile(path, (size, size), dtype, **options) for module in (ours, aare)]


def assert_equal(got, wanted):
    got, wanted = np.array(got), np.array(wanted)
    assert got.dtype.names == wanted.dtype.names
    assert got.dtype == wanted.dtype or "sum" in got.dtype.names and wanted["sum"].dtype == np.int16
    for field in got.dtype.names:
        np.testing.assert_array_equal(got[field], wanted[field], field)


@pytest.mark.parametrize(("size", "dtype"), LAYOUTS)
def test_vectors_and_their_etas(tmp_path, size, dtype):
    a, b = (file.read_clusters(10**6) for file in both(write_random(tmp_path / "a.clust", size, dtype), size, dtype))
    assert_equal(a, b)
    for name in ("size", "cluster_size_x", "cluster_size_y", "fmt", "frame_number"):
        assert getattr(a, name) == getattr(b, name)
    assert (a.size, a.item_size(), a.empty()) == (9954, b.item_size(), False)
    np.testing.assert_allclose(a.sum(), b.sum(), rtol=1e-6)
    assert a.sum().dtype == (np.int32 if dtype == "int16" else b.sum().dtype)
    if dtype != "int16":  # which aare cannot return
        assert_equal(a.sum_2x2(), b.sum_2x2())
    assert_equal(a(mask := a.sum() % 3 < 1), b(mask))
    np.testing.assert_array_equal(ours.hitmap(SHAPE, a), aare.hitmap(SHAPE, b), strict=True)
    functions = [f"calculate_{kind}" for kind in KINDS[: 4 if size == 3 else 2]]
    for name in functions + ["reduce_to_2x2", "reduce_to_3x3"][: (dtype != "int16") + (size > 3)]:
        assert_equal(getattr(ours, name)(a), getattr(aare, name)(b))


def test_single_clusters():
    def script(module):
        vector = module.ClusterVector(cluster_size=(3, 3), dtype=np.int32)
        assert vector.empty() and vector and len(module.calculate_eta2(vector)) == len(vector.sum()) == 0
        for x in range(1500):
            vector.push_back(cluster := module.Cluster(x, 2, np.arange(x, x + 9, dtype=np.int32)))
        np.array(vector, copy=False)["y"][0] = 9
        np.array(vector)["y"][1] = 9
        eta, reduced = module.calculate_eta2(cluster), module.reduce_to_2x2(cluster)
        facts = eta.x, eta.y, eta.c == module.corner.cBottomRight, eta.sum, cluster.max_sum_2x2(), cluster.x, cluster.y
        return facts, reduced.data.tolist(), np.array(vector).tobytes()

    assert script(ours) == script(aare)


def test_vectors_lose_nothing_in_silence():
    vector = ours.ClusterVector(dtype=np.int16)
    vector.push_back(ours.Cluster(50, 1, np.full(9, 30_000)))
    assert vector.sum()[0] == ours.calculate_eta3(vector)["sum"][0] == 270_000
    with pytest.warns(sluice.DataWarning, match="1 cluster lies outside"):
        assert ours.hitmap(SHAPE, vector).sum() == 0
    with pytest.warns(sluice.DataWarning, match="rounded or clipped to fit int16"):
        vector.push_back(ours.Cluster(1, 1, np.full(9, 40_000)))
    with pytest.raises(ValueError, match="2 booleans"):
        vector([0, 1])
    with pytest.raises(ValueError, match="5x5 do not go with those of 3x3"):
        vector.push_back(ours.Cluster(1, 1, np.zeros(25), (5, 5)))
    with pytest.raises(ValueError, match="never enlarged"):
        ours.reduce_to_3x3(ours.reduce_to_2x2(vector))
    with pytest.raises(TypeError, match="of sluice.aare, not a aare"):
        ours.calculate_eta2(aare.ClusterVector())


@pytest.mark.parametrize("selection", ["", "roi", "noise", "roi noise"])
def test_reading_in_any_pieces(tmp_path, selection):
    path = write_random(tmp_path / "clusters.bin")
    noise = np.random.default_rng(0).integers(0, 150, SHAPE, np.int32)

    def script(module, read):
        with module.ClusterFile(path, chunk_size=333) as file:
            if "roi" in selection:
                file.set_roi(module.ROI(5, 25, 0, 12))
            if "noise" in selection:
                file.set_noise_map(noise)
            pieces = [(np.array(cv).tobytes(), file.tell()) for cv in read(file)]
            return pieces, file.read_frame(), file.read_clusters(5).size, file.estimate_n_clusters()

    assert [frame.frame_number for frame in ours.ClusterFile(path).frames()] == list(range(10, 19))
    for read in (iter, lambda f: f.frames(), lambda f: f.chunks(), lambda f: f.chunks(703), lambda f: f.chunks(10**7)):
        got = script(ours, read)
        assert got == script(aare, read)
        assert sum(len(piece[0]) for piece in got[0]) > 40 * 900


def test_misuse_of_a_file_is_refused(tmp_path):
    path = write_random(tmp_path / "a.clust")
    for file in both(path):
        file.read_clusters(5)
        with pytest.raises(RuntimeError):
            file.read_frame()
        with pytest.raises(RuntimeError, match="for writing"):
            file.write_frame(file.read_clusters(1))
        with pytest.raises(ValueError):
            file.chunks(0)
        file.close(), file.close()
        with pytest.raises(RuntimeError, match="for reading"):
            file.read_clusters(1)
    for name in ("noise", "gain"):
        getattr(file := ours.ClusterFile(path), f"set_{name}_map")(np.ones(SHAPE).T)
        with pytest.raises(ValueError, match=f"the {name} map"):
            file.read_clusters(100)
    with pytest.raises(FileNotFoundError, match="b.clust"):
        ours.ClusterFile(tmp_path / "b.clust")
    whole = path.read_bytes()
    for mode in "ra":
        with pytest.raises(ValueError, match="fits 3x3 int32"):
            ours.ClusterFile(path, (5, 5), mode=mode)
    path.write_bytes(whole[:-100])
    for mode in "ra":
        with pytest.raises(sluice.CorruptFileError, match="cut short"):
            ours.ClusterFile(path, mode=mode)
    assert path.read_bytes() == whole[:-100]


@pytest.mark.parametrize(("size", "dtype"), LAYOUTS)
def test_writing_and_appending_copy_a_file(tmp_path, size, dtype):
    path, copy = write_random(tmp_path / "a.clust", size, dtype), tmp_path / "b.clust"
    ours.ClusterFile(copy, (size, size), dtype, mode="w").close()
    assert ours.ClusterFile(copy, (size, size), dtype).read_frame() is None
    for frame in ours.ClusterFile(path, (size, size), dtype).frames():
        with ours.ClusterFile(copy, (size, size), dtype, mode="a") as file:
            file.write_frame(frame)
            assert file.tell() == copy.stat().st_size
    assert copy.read_bytes() == path.read_bytes()


def test_the_json_beside_a_file_never_goes_stale(small_run, tmp_path):
    path, beside = tmp_path / "a.clust", tmp_path / "a.clust.json"
    sluice.Search(small_run.data, dark=small_run.dark).write(path)
    clusters = len(sluice.read_clusters(path))
    with pytest.raises(ValueError, match="3x3 int32, not 3x3 float32"):
        ours.ClusterFile(path, dtype=np.float32)
    never_closed = (
        "import sys, sluice.aare as aare; frame = aare.ClusterFile(sys.argv[1]).read_frame();"
        "file = aare.ClusterFile(sys.argv[1], mode='a'); file.write_frame(frame)"
    )
    subprocess.run([sys.executable, "-c", never_closed, path], check=True)
    first = ours.ClusterFile(path).read_frame()
    assert json.loads(beside.read_text())["clusters"] == len(sluice.read_clusters(path)) == clusters + first.size
    first.frame_number = 2**31
    with pytest.warns(sluice.DataWarning, match="32 signed bits"):
        ours.ClusterFile(path, mode="w").write_frame(first)
    assert not beside.exists() and len(sluice.read_clusters(path, size=3)) == first.size


def test_a_writer_that_is_replaced_leaves_no_stale_json(small_run, tmp_path):
    path = tmp_path / "a.clust"
    sluice.Search(small_run.data, dark=small_run.dark).write(path)
    clusters, first = len(sluice.read_clusters(path)), ours.ClusterFile(path).read_frame()
    for _ in range(3):
        file = ours.ClusterFile(path, mode="a")  # as when a notebook's cell is run again
        file.write_frame(first)
    file.close()
    assert json.loads((tmp_path / "a.clust.json").read_text())["clusters"] == clusters + 3 * first.size
    for mode in "aw":
        file = ours.ClusterFile(path, mode=mode)
        file.write_frame(first)
    assert len(sluice.read_clusters(path, size=3)) == first.size
    first.frame_number = -1
    with pytest.raises(ValueError, match="cannot be -1"):
        file.write_frame(first)


def test_a_full_disk_leaves_the_whole_frames_readable(tmp_path):
    script = """
import resource, sys, sluice.aare as aare
frame, file = aare.ClusterVector(), aare.ClusterFile(sys.argv[1], mode="w")
frame.push_back(aare.Cluster(1, 2, range(9)))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
for frame.frame_number in range(20):
    file.write_frame(frame)
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "a.clust"], capture_output=True, check=False)
    assert b"file too large" in done.stderr
    assert [frame.frame_number for frame in ours.ClusterFile(tmp_path / "a.clust").frames()] == list(range(10))


def test_a_full_disk_is_an_error():
    with pytest.raises(OSError, match="no space"):
        ours.ClusterFile("/dev/full", mode="w").write_frame(ours.ClusterVector())


@pytest.mark.parametrize(("size", "dtype"), [(3, "int32"), (5, "float32"), (3, "float64")])
def test_gains_keep_fractions_and_edges(tmp_path, size, dtype):
    path, gain = write_random(tmp_path / "a.clust", size, dtype), np.random.default_rng(0).uniform(100, 200, SHAPE)
    stored = np.array(ours.ClusterFile(path, (size, size), dtype).read_clusters(10**6))
    files = both(path, size, dtype)
    got, theirs = (np.array(file.set_gain_map(gain) or file.read_clusters(10**6))["data"] for file in files)
    kept = theirs.any((1, 2))
    assert 1000 < kept.sum() < len(kept)
    np.testing.assert_allclose(got[kept], theirs[kept], rtol=1e-6, atol=dtype == "int32")
    padded = np.pad(gain, size // 2, constant_values=np.inf)
    wanted = [c["data"] / padded[c["y"] : c["y"] + size, c["x"] : c["x"] + size] for c in stored]
    np.testing.assert_allclose(got, wanted, rtol=1e-6)
    gain[3, 4] = 0
    with pytest.warns(sluice.DataWarning, match="no positive gain for 1 pixel,"):
        files[0].set_gain_map(gain)


@pytest.fixture(scope="module")
def flat(library, tmp_path_factory):
    """A flat field's file, and the truth of its photons. Their clouds are skewed, and wider at the higher energy."""
    random, count = np.random.default_rng(1), 200_000
    x, y = random.uniform(0, 1, (2, count))
    energy = random.choice([1000, 2000], count)
    cells, width = np.arange(-1, 2)[:, None], np.where(energy == 1000, 0.3, 0.5)
    across, down = np.exp(-0.5 * ((cells + 0.5 - x) / width) ** 2), np.exp(-0.5 * ((cells + 0.5 - y) / 0.35) ** 2)
    shares = np.einsum("ik,jk->kij", down, across)
    shares[:, 2, 2] += 0.2 * shares[:, 1, 2] * x
    records = np.zeros(count, [("x", "u2"), ("y", "u2"), ("data", "f4", (3, 3))])
    records["x"], records["y"] = 7, 20
    records["data"] = shares * (energy / shares.sum((1, 2)))[:, None, None] + random.normal(0, 3, shares.shape)
    path = tmp_path_factory.mktemp("flat") / "flat.clust"
    path.write_bytes(np.array([0, count], "u4").tobytes() + records.tobytes())
    return [file.read_frame() for file in both(path, 3, "float32")], {"x": 7 + x, "y": 20 + y}


def cube_of(etas, kind, bins=(120, 100), energies=(0, 1300, 2500)):
    ends = (-1.1, 1.1) if "eta3" in kind else (-0.1, 1.1)
    edges = [*(np.linspace(*ends, n + 1) for n in bins), np.array(energies, float)]
    return np.histogramdd([etas["x"], etas["y"], etas["sum"]], edges)[0].copy(), *edges


@pytest.mark.parametrize("rosenblatt", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_positions_are_aares_without_its_half_bin(flat, kind, rosenblatt):
    vectors, truth = flat
    etas = getattr(ours, f"calculate_{kind}")(vectors[0])
    arguments = cube_of(etas, kind)
    a, b = (module.Interpolator(*arguments[rosenblatt:]) for module in (ours, aare))
    if rosenblatt:
        a.rosenblatttransform(arguments[0]), b.rosenblatttransform(arguments[0])
    method = "interpolate" if kind == "eta2" else f"interpolate_{kind}"
    got, wanted = getattr(a, method)(vectors[0]), getattr(b, method)(vectors[1])
    assert got.dtype == wanted.dtype
    np.testing.assert_array_equal(got["energy"], wanted["energy"])
    np.testing.assert_array_equal(a.interpolate(vectors[0], etas), got)
    values = etas["x"], etas["y"], etas["sum"]
    at = tuple(edges.searchsorted(value) - 1 for edges, value in zip(arguments[1:], values, strict=True))
    for axis, table, our_table in (("x", b.get_ietax(), a.get_ietax()), ("y", b.get_ietay(), a.get_ietay())):
        half_bin = np.diff(table, axis="xy".index(axis), prepend=0)[at] / 2
        for shift in (got[axis] - (wanted[axis] - half_bin), our_table[at] - (table[at] - half_bin)):
            assert abs(shift.mean()) < 0.002 and shift.std() < 0.025
        assert np.mean((got[axis] - truth[axis]) ** 2) < np.mean((wanted[axis] - truth[axis]) ** 2)


def test_every_way_to_a_position_agrees(flat):
    clusters = flat[0][0]
    cube, *edges = cube_of(ours.calculate_eta2(clusters), "eta2")
    tables = ours.Interpolator(etacube=cube, xbins=edges[0], ybins=edges[1], ebins=edges[2])
    photons = tables.interpolate(clusters)
    centred = np.array(clusters)["data"].reshape(-1, 9).argmax(1) == 4
    np.testing.assert_array_equal(tables.interpolate(ours.reduce_to_2x2(clusters))[centred], photons[centred])
    densities = ours.Interpolator(cube / cube.sum(), *edges).interpolate(clusters)
    assert 0 < np.std(densities["x"] - photons["x"]) < 0.02

    one, cluster = ours.ClusterVector(dtype="f4"), ours.Cluster(*np.array(clusters)[0].item(), dtype="f4")
    assert len(tables.interpolate(one)) == 0
    one.push_back(cluster)
    eta = ours.calculate_eta2(cluster)
    assert tables.interpolate(one, [eta])[0] == photons[0]
    assert tables.transform_eta_values(eta) == ((photons[0]["x"] + 0.5) % 1, (photons[0]["y"] + 0.5) % 1)
    eta.x = np.nan
    assert np.isnan(tables.interpolate(one, [eta])["x"][0])


def test_energies_that_the_cube_lacks_are_placed(flat):
    clusters, truth = flat[0][0], flat[1]
    cube, *edges = cube_of(ours.calculate_eta3(clusters), "eta3", energies=(0, 1300, 1400))
    assert not cube[..., 1].any()
    with pytest.warns(sluice.DataWarning, match=r"\d+ of 200000 photons lie outside ebins"):
        photons = ours.Interpolator(cube, *edges).interpolate_eta3(clusters)
    assert np.std(photons["y"] - truth["y"]) < 0.03


def test_bad_cubes_are_refused():
    edges, cube = np.arange(3.0), np.ones((2, 2, 2))
    for bad, message in ((cube[:1], "shape"), (0 * cube, "must hold photons"), (np.nan * cube, "must hold photons")):
        with pytest.raises(ValueError, match=message):
            ours.Interpolator(bad, edges, edges, edges)
    with pytest.raises(ValueError, match="ybins must be the rising edges"):
        ours.Interpolator(cube, edges, edges[::-1], edges)
    with pytest.raises(RuntimeError, match="no etacube"):
        ours.Interpolator(edges, edges, edges).interpolate(ours.ClusterVector())
    with pytest.raises(ValueError, match="1 eta for 0 clusters"):
        ours.Interpolator(cube, edges, edges, edges).interpolate(ours.ClusterVector(), [ours.Etai()])
