"""sluice.aare's finders, against aare."""

import contextlib
import gc
import re
import threading

import aare
import numpy as np
import pytest
from conftest import ROOT

import sluice
import sluice.aare as ours

pytestmark = [pytest.mark.usefixtures("library"), pytest.mark.filterwarnings("error::sluice.DataWarning")]
SHAPE = (48, 64)


@pytest.fixture(scope="module")
def run(small_run):
    return sluice.open(small_run.dark)[:], sluice.open(small_run.data)[:]


def warmed(kind, darks, **options):
    finder = kind(SHAPE, min_pedestal_samples=200, **options)
    for dark in darks:
        finder.push_pedestal_frame(dark)
    return finder


def found(finder, frames):
    each = []
    for number, frame in enumerate(frames):
        finder.find_clusters(frame, number)
        each.append(finder.steal_clusters())
    return each


def assert_same(got, wanted, least=3000):
    """Demands the same clusters within 1 in 10,000, with values that differ by rounding alone."""
    got, wanted = (
        {(cv.frame_number, int(c["x"]), int(c["y"])): c["data"] for cv in vectors for c in np.array(cv)}
        for vectors in (got, wanted)
    )
    assert len(wanted) >= least
    assert len(got.keys() ^ wanted.keys()) <= len(wanted) // 10_000
    a, b = (np.array([side[key] for key in got.keys() & wanted.keys()]) for side in (got, wanted))
    assert a.dtype == b.dtype
    if a.dtype.kind == "i":
        assert np.abs(a - b).max() <= 1 and np.mean(a != b) < 0.005
    else:
        assert np.abs(a - b).max() < 0.2 and np.median(np.abs(a - b)) < 1e-4


def test_the_manuals_script_gives_the_same_under_both_imports(tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/aare.md").read_text(), re.DOTALL)
    sluice.synth(tmp_path / "run", shape=(60, 80), frames=2000, darks=1100, photons=30, drift=0.002)
    results = []
    for text in (script, script.replace("import sluice.aare as aare", "import aare")):
        with contextlib.chdir(tmp_path):
            exec(text, names := {})
        results.append(names | {"frames": list(aare.ClusterFile(tmp_path / "run.clust").frames())})
    got, wanted = results
    assert (got["aare"], wanted["aare"]) == (ours, aare)
    assert_same(got["frames"], wanted["frames"], least=50_000)
    assert abs(len(got["photons"]) - len(wanted["photons"])) <= 5
    a, b = (np.histogram2d(r["photons"]["y"], r["photons"]["x"], (6, 8), [(0, 60), (0, 80)])[0] for r in results)
    np.testing.assert_allclose(a, b, rtol=0.02)


@pytest.mark.parametrize(("size", "dtype"), [(3, "int16"), (3, "float64"), (5, "float32"), (7, "int32"), (9, "int32")])
def test_every_layout_and_its_pedestal(run, size, dtype):
    a, b = (warmed(m.ClusterFinder, run[0], cluster_size=(size, size), dtype=dtype, n_sigma=4.5) for m in (ours, aare))
    got, wanted = found(a, run[1]), found(b, run[1])
    assert np.array(got[0]).dtype == np.array(wanted[0]).dtype
    assert_same(got, wanted)
    for plane in ("pedestal", "noise"):
        assert np.quantile(np.abs(getattr(a, plane) - getattr(b, plane)), 0.99) < 1e-3


def test_changes_between_frames(run):
    darks, data = run
    mean = darks.mean(0)
    noisier = np.rint(mean + 3 * (darks - mean)).astype(np.uint16)

    def script(module):
        finder = warmed(module.ClusterFinder, darks)
        stages = [found(finder, data[:40])]
        for dark in noisier:
            finder.push_pedestal_frame(dark)
        stages.append(found(finder, noisier[:5]))
        finder.update_threshold()
        stages.append(found(finder, np.maximum(noisier[:40], data[:40])))
        finder.nSigma = 12
        stages.append(found(finder, data[:40]))
        finder.clear_pedestal()
        assert not finder.pedestal_ready
        for dark in darks[100:]:
            finder.push_pedestal_frame(dark + 7)
        assert finder.pedestal_ready and finder.nSigma == 12
        return [*stages, found(finder, data[:40] + 7)]

    for got, wanted in zip(script(ours), script(aare), strict=True):
        assert_same(got, wanted, least=200)


def test_clusters_pile_up_until_stolen(run):
    def script(module):
        finder = warmed(module.ClusterFinder, run[0])
        for frame in run[1]:
            finder.find_clusters(frame, frame_number=77)
        taken, rest = finder.steal_clusters(realloc_same_capacity=True), finder.steal_clusters()
        return taken.size, taken.frame_number, np.array(taken)[["x", "y"]].tolist(), rest.size, rest.frame_number

    assert script(ours) == script(aare)


def test_clusters_are_those_of_find_to_the_byte(run):
    darks, data = run[0][:200], run[1]
    finder = warmed(ours.ClusterFinder, darks, dtype=np.float32)
    first = found(finder, data[:90])
    assert finder.noise.shape == SHAPE  # looking changes nothing
    got = np.concatenate([np.array(cv) for cv in first + found(finder, data[90:])])
    wanted = sluice.find(data, dark=darks, samples=200, threshold="fixed", values="float32")
    for field in got.dtype.names:
        np.testing.assert_array_equal(got[field], wanted[field])


def collected(module, run, threads, path=None):
    finder = warmed(module.ClusterFinderMT, run[0], n_threads=threads)
    assert finder.pedestal_ready() and finder.cluster_size == (3, 3)
    receiver = module.ClusterCollector(finder) if path is None else module.ClusterFileSink(finder, path)
    for number, frame in enumerate(run[1]):
        finder.find_clusters(frame, number)
    finder.sync()
    finder.stop()
    receiver.stop()
    assert finder.pedestal().shape == finder.noise(0).shape == SHAPE
    return receiver.steal_clusters() if path is None else list(aare.ClusterFile(path).frames())


@pytest.mark.parametrize("threads", [1, 3])
def test_any_number_of_threads_gives_aares_serial_clusters(run, tmp_path, threads):
    wanted = collected(aare, run, 1)
    for got in (collected(ours, run, threads), collected(ours, run, threads, tmp_path / "a.clust")):
        assert [cv.frame_number for cv in got] == list(range(200))
        assert_same(got, wanted)


def test_clusters_wait_for_a_receiver_and_are_missed_without_one(run):
    finder = warmed(ours.ClusterFinderMT, run[0])
    finder.find_clusters(run[1][0], 5)
    collector = ours.ClusterCollector(finder)
    finder.find_clusters(run[1][1], 6)
    collector.stop()
    finder.find_clusters(run[1][2], 7)
    assert [cv.frame_number for cv in collector.steal_clusters()] == [5, 6]
    assert collector.steal_clusters() == []
    with pytest.warns(sluice.DataWarning, match=r"\d+ clusters .* reached no ClusterCollector"):
        del finder, collector
        gc.collect()


def test_a_receiver_that_is_cut_off_is_reported(tmp_path):
    finder = ours.ClusterFinderMT(SHAPE)
    ours.ClusterCollector(finder).stop()
    ours.ClusterCollector(finder)
    with pytest.warns(sluice.DataWarning, match="gets no more clusters"):
        ours.ClusterFileSink(finder, tmp_path / "a.clust")


def test_python_threads_lose_no_frame(run):
    finder = warmed(ours.ClusterFinderMT, run[0])
    collector = ours.ClusterCollector(finder)

    def feed(first):
        for number in range(first, 200, 4):
            finder.find_clusters(run[1][number], number)
            finder.update_threshold()

    threads = [threading.Thread(target=feed, args=(first,)) for first in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    frames = collector.steal_clusters()
    assert sorted(cv.frame_number for cv in frames) == list(range(200))
    for cv in frames:
        clusters, frame = np.array(cv), run[1][cv.frame_number]
        assert cv.size > 10
        centres = (frame - finder.pedestal())[clusters["y"], clusters["x"]]
        np.testing.assert_allclose(clusters["data"][:, 1, 1], centres, atol=8)


def test_other_layouts_and_types_of_frames_are_converted(run):
    frame = run[1][0]
    forms = (frame, np.asfortranarray(frame), frame.astype(">u2"), frame.astype(np.int64), frame.astype(float).tolist())
    results = {np.array(found(warmed(ours.ClusterFinder, run[0]), [form])[0]).tobytes() for form in forms}
    assert len(results) == 1 and len(results.pop()) > 400


def test_bad_input_is_refused(run):
    finder = ours.ClusterFinder(SHAPE)
    finder.push_pedestal_frame(run[0][0])
    for early in (lambda: finder.find_clusters(run[1][0]), lambda: finder.pedestal, finder.update_threshold):
        with pytest.raises(RuntimeError, match="has 1 of its 1000 dark frames"):
            early()
    with pytest.raises(ValueError, match=r"\(64, 48\), not \(48, 64\)"):
        finder.push_pedestal_frame(run[0][0].T)
    with pytest.raises(ValueError, match="number cannot be -1"):
        finder.find_clusters(run[1][0], -1)
    for value in (-1, 65536, 0.5, np.nan):
        with pytest.raises(ValueError, match="no uint16 ADC gives"):
            finder.push_pedestal_frame(np.full(SHAPE, value))
    for options, message in (
        ({"cluster_size": (2, 2)}, "3, 5, 7 or 9, not 2"),
        ({"cluster_size": (3, 5)}, "cluster_size is"),
        ({"dtype": np.uint8}, "not uint8"),
        ({"n_sigma": 0}, "sigma cannot be 0"),
        ({"min_pedestal_samples": 1}, "from 2 to 65536 samples"),
        ({"image_size": (0, 4)}, "no pixels"),
        ({"image_size": (1, 70_000)}, "limit of 65536"),
    ):
        with pytest.raises(ValueError, match=message):
            ours.ClusterFinder(**{"image_size": SHAPE} | options)


def test_lost_packets_are_not_photons(run):
    finder, frame = warmed(ours.ClusterFinder, run[0]), run[1][0].copy()
    frame[8:16] = 0xFFFF
    with pytest.warns(sluice.DataWarning, match="frame 0 has 512 pixels of 0xFFFF") as warnings:
        rows = np.array(found(finder, [frame, frame])[0])["y"]
    assert len(warnings) == 1 and len(rows) > 10 and not np.isin(rows, range(8, 16)).any()


def test_darks_with_photons_are_reported(run):
    with pytest.warns(sluice.DataWarning, match="seem to contain photons"):
        warmed(ours.ClusterFinder, run[1])


@pytest.mark.parametrize(("rows", "frames"), [(48, 20), (12, 300)])
def test_a_stalled_pedestal_is_reported_as_by_find(run, rows, frames):
    darks, data = run[0][:200], np.tile(run[0], (2, 1, 1))[: 50 + frames]
    data[50:, :rows] -= 200
    search = sluice.Search(data, dark=darks, samples=200, threshold="fixed")
    with pytest.warns(sluice.DataWarning):
        search.clusters()
    (stall,) = search.summary["health"]["stalls"]
    assert stall["frame"] == 50
    with pytest.warns(sluice.DataWarning, match=f"following at frame 50: .* {stall['pixels']} pixels") as warnings:
        found(warmed(ours.ClusterFinder, darks), data)
    assert len(warnings) == 1


@pytest.mark.parametrize("name", ["Pedestal", "Pedestal_f", "Pedestal_i16"])
def test_a_pedestal_on_its_own(run, name):
    darks, data = run

    def script(module):
        pedestal, seen = getattr(module, name)(*SHAPE, 200), []
        assert (pedestal.rows, pedestal.cols, pedestal.n_samples) == (*SHAPE, 200)
        for part in (darks[:7], darks[7:199], darks[199:200], darks[200:]):
            for dark in part:
                pedestal.push(dark)
            seen += [pedestal.mean(), pedestal.std()]
        for frame in data[:20]:
            pedestal.push_with_threshold(frame, np.full(SHAPE, 60, seen[0].dtype))
        seen += [pedestal.mean(), data[0] - pedestal]
        pedestal.clear()
        for dark in darks[:150]:
            pedestal.push(dark + 9)
        return [*seen, pedestal.mean()]

    with pytest.warns(sluice.DataWarning, match="only 7 dark frames"):
        planes = script(ours)
    for got, wanted in zip(planes, script(aare), strict=True):
        assert got.dtype == wanted.dtype
        off = np.abs(got - wanted.astype(float))
        assert off.max() <= 1 and np.quantile(off, 0.9) < 2e-3


def test_a_pedestal_says_what_it_lacks(run):
    pedestal = ours.Pedestal(*SHAPE)
    pedestal.push(run[0][0])
    with pytest.raises(RuntimeError, match="has 1 frame,"):
        pedestal.mean()
    with pytest.raises(RuntimeError, match="1 of its 1000"):
        pedestal.push_with_threshold(run[0][1], np.ones(SHAPE))


def test_every_name_of_aare_is_there_or_says_what_to_use():
    for name in set(dir(aare)) - set(ours.__all__) - {"np", "factory"}:
        if not name.startswith("_"):
            with pytest.raises(AttributeError, match=f"has no {name}: .*docs/aare.md"):
                getattr(ours, name)
    assert set(ours.__all__) <= set(dir(aare))
    with pytest.raises(ImportError, match="use sluice.fit"):
        from sluice.aare import Gaussian  # noqa: F401
