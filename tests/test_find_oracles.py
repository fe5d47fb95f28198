"""The finder against the float64 statement of its rule, and against aare."""

import importlib.util

import aare
import numpy as np
import pytest
from helpers import unpack


def read_clust(path, size, dtype):
    """Yields x, y and the values of each frame's clusters."""
    record = np.dtype([("x", "<u2"), ("y", "<u2"), ("data", dtype, size * size)])
    data, at = path.read_bytes(), 0
    while at < len(data):
        rows = np.frombuffer(data, record, int(np.frombuffer(data, "<u4", 1, at + 4)[0]), at + 8)
        yield rows["x"], rows["y"], rows["data"]
        at += 8 + rows.nbytes


def keyed(frames):
    """Returns a key for each cluster, which rises with its frame, y and x, and its values."""
    keys, values = [], []
    for position, (x, y, cells) in enumerate(frames):
        if len(x):
            keys.append(position << 32 | y.astype(np.int64) << 16 | x.astype(np.int64))
            values.append(cells.reshape(len(x), -1))
    return np.concatenate(keys), np.concatenate(values)


def assert_agree(ours, theirs, least):
    """At most 1 cluster in 10,000 is missing, extra or off by more than 1 ADU."""
    (our_keys, our_values), (their_keys, their_values) = keyed(ours), keyed(theirs)
    assert (np.diff(our_keys) > 0).all()
    assert len(their_keys) >= least
    common, in_ours, in_theirs = np.intersect1d(our_keys, their_keys, return_indices=True)
    off = np.abs(our_values[in_ours] - their_values[in_theirs]).max(axis=1) > 1
    differing = len(our_keys) + len(their_keys) - 2 * len(common) + int(off.sum())
    print(f"{differing} of {len(their_keys)} clusters differ")
    assert differing <= len(their_keys) / 10_000


def frames_of(master):
    with aare.File(master) as file:
        return file.read_n(file.total_frames)


@pytest.fixture(scope="module")
def run(sluice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    made = sluice("synth", "-o", folder, "--shape", "131x157", "--frames", 600, "--darks", 250, "--drift", 0.02)
    return made | {"dark_frames": frames_of(made["dark"]), "data_frames": frames_of(made["data"])}


@pytest.fixture(scope="module")
def reference(testdata):
    spec = importlib.util.spec_from_file_location("finder", testdata.parent / "reference" / "finder.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.find


@pytest.mark.parametrize("threshold", ["track", "fixed"])
@pytest.mark.parametrize("size", [3, 5, 7, 9])
def test_equals_the_reference(sluice, run, reference, tmp_path, size, threshold):
    out = tmp_path / "out.clust"
    flags = ["--samples", 250, "--size", size, "--threshold", threshold]
    sluice("find", run["data"], "--dark", run["dark"], *flags, "-o", out)
    theirs = reference(run["dark_frames"], run["data_frames"], size, track=threshold == "track")
    assert_agree(read_clust(out, size, "<i4"), theirs, least=100_000)


@pytest.mark.parametrize(("size", "dtype"), [(3, "int32"), (5, "float32"), (7, "int32"), (9, "int32")])
def test_equals_aare_with_more_darks_than_samples(sluice, run, tmp_path, size, dtype):
    out = tmp_path / "out.clust"
    flags = ["--samples", 200, "--size", size, "--threshold", "fixed", "--values", dtype]
    sluice("find", run["data"], "--dark", run["dark"], *flags, "-o", out)

    layout = {"cluster_size": (size, size), "dtype": getattr(np, dtype)}
    finder = aare.ClusterFinder((131, 157), min_pedestal_samples=200, **layout)
    for frame in run["dark_frames"]:
        finder.push_pedestal_frame(frame)
    ours, theirs = [], []
    with aare.ClusterFile(out, **layout) as file:
        for position, frame in enumerate(run["data_frames"]):
            finder.find_clusters(frame)
            read = file.read_frame()
            assert read.frame_number == position + 1
            for clusters, vector in [(ours, read), (theirs, finder.steal_clusters(realloc_same_capacity=True))]:
                rows = np.array(vector)
                clusters.append((rows["x"], rows["y"], rows["data"]))
    assert_agree(ours, theirs, least=100_000)


@pytest.fixture(scope="module")
def jungfrau(testdata, tmp_path_factory):
    return unpack(testdata, "public/aare_jungfrau", tmp_path_factory.mktemp("jungfrau"))


@pytest.mark.parametrize("name", ["single", "double"])
def test_measured_jungfrau_equals_the_reference(sluice, reference, jungfrau, tmp_path, name):
    # These runs are dark, so a low threshold supplies the clusters.
    master, out = jungfrau / f"jungfrau_{name}_master_0.json", tmp_path / "out.clust"
    frames = frames_of(master)
    np.save(tmp_path / "frames.npy", frames)
    flags = ["--sigma", 2.1, "--samples", 10, "--threshold", "track"]
    summary = sluice("find", master, "--dark", master, *flags, "-o", tmp_path / "raw.clust")
    assert summary["switched_pixels"] + summary["absent_pixels"] == (frames > 0x3FFF).sum()
    sluice("find", tmp_path / "frames.npy", "--dark", tmp_path / "frames.npy", *flags, "-o", out)
    assert_agree(read_clust(out, 3, "<i4"), reference(frames, frames, sigma=2.1), least=10_000)


@pytest.mark.parametrize("name", ["single", "double"])
def test_common_mode_steadies_measured_jungfrau(sluice, jungfrau, tmp_path, name):
    master = jungfrau / f"jungfrau_{name}_master_0.json"
    frames = frames_of(master).astype(float)
    plain = sluice("pedestal", master, "-o", tmp_path / "plain.npy")
    steady = sluice("pedestal", master, "--common-mode", "256x64", "-o", tmp_path / "steady.npy")
    print(f"median noise {plain['median_noise']:.1f} -> {steady['median_noise']:.1f}")
    assert steady["median_noise"] < 0.9 * plain["median_noise"]

    blocks = np.where(frames > 0x3FFF, np.nan, frames - np.load(tmp_path / "plain.npy")[0]).reshape(10, 2, 256, 16, 64)
    corrected = (blocks - np.nanmedian(blocks, axis=(2, 4), keepdims=True)).reshape(frames.shape)
    assert np.nanmax(np.abs(np.load(tmp_path / "steady.npy")[1] - np.maximum(corrected.std(axis=0), 12**-0.5))) < 0.2


@pytest.mark.parametrize(
    ("case", "frames", "lost_packets", "absent"),
    [
        ("moench_single", 3, 0, 0),
        ("moench_split", 7, 0, 0),
        ("moench_2if", 3, 0, 0),
        ("moench_lost_packets", 4, 52, 52 * 3200),
        ("moench_lost_nopad", 4, 2, 2 * 3200),
        ("v7_moench", 3, 0, 0),
        ("jungfrau_single", 3, 0, 0),
        ("jungfrau_2mod", 3, 0, 0),
        ("jungfrau_2x2_2if", 2, 0, 0),
    ],
)
def test_runs_on_receiver_files(sluice, testdata, tmp_path, case, frames, lost_packets, absent):
    (master,) = unpack(testdata, f"receiver/{case}", tmp_path).glob("*_master_*.json")
    flags = ["--sigma", 0.5]
    summary = sluice("find", master, "--dark", master, *flags, "-o", tmp_path / "raw.clust")
    assert (summary["frames"], summary["lost_packets"], summary["absent_pixels"]) == (frames, lost_packets, absent)
    assert summary["clusters"] > 0

    stack = tmp_path / "frames.npy"
    sluice("convert", master, "-o", stack)
    sluice("find", stack, "--dark", stack, *flags, "-o", tmp_path / "converted.clust")
    assert (tmp_path / "raw.clust").read_bytes() == (tmp_path / "converted.clust").read_bytes()
