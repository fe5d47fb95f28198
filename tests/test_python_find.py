"""Frames, pedestals and the finder from Python give what the command gives."""

import inspect
import json
import pickle
import tracemalloc

import numpy as np
import pytest

import sluice

pytestmark = pytest.mark.filterwarnings("error::sluice.DataWarning")


@pytest.fixture(scope="module")
def pedestal(small_run):
    return sluice.pedestal(small_run.dark, samples=200)


@pytest.fixture(scope="module")
def frames(small_run):
    return sluice.open(small_run.data)[:]


@pytest.fixture(scope="module")
def converted(command, small_run, tmp_path_factory):
    return np.load(command("convert", small_run.data, "-o", tmp_path_factory.mktemp("stack") / "f.npy")["output"])


@pytest.fixture(scope="module")
def clusters(frames, pedestal):
    return sluice.find(frames, pedestal=pedestal)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"size": 7, "sigma": 4.5, "threshold": "fixed"},
        {"values": "float32", "common_mode": "row", "keep_hot": True},
        {"common_mode": "none"},
        {"threshold": "track", "common_mode": "row", "recover_after": 50},
        {"recover": True},
    ],
)
def test_find_gives_the_clusters_of_the_command(command, small_run, tmp_path, options):
    flags = [f"--{name.replace('_', '-')}={str(value).lower()}" for name, value in options.items()]
    flags += ["--dark", small_run.dark, "--samples=200", "--explain"]
    report = command("find", small_run.data, "-o", tmp_path / "c.npy", *flags)
    expected = np.load(tmp_path / "c.npy")
    search = sluice.Search(small_run.data, dark=small_run.dark, samples=200, batch=7, **options)

    found = search.clusters()
    assert len(found) > 1000 and found.dtype == expected.dtype and found.tobytes() == expected.tobytes()
    assert search.summary["clusters"] == report["clusters"] == search.hits.sum()
    assert search.summary.keys() == report.keys() - {"output", "settings"}
    differing = {key for key, value in search.summary.items() if value != report[key]}
    assert differing <= {"batch", "seconds", "frames_per_second", "explain"}
    batches = list(search)
    assert len(batches) == 29 and np.concatenate(batches).tobytes() == expected.tobytes()
    search.write(tmp_path / "c.clust")
    assert sluice.read_clusters(tmp_path / "c.clust").tobytes() == expected.tobytes()
    ours, theirs = (json.loads((tmp_path / f"c.{kind}.json").read_text()) for kind in ("clust", "npy"))
    assert ours["summary"] == theirs["summary"]
    assert ours["settings"].get("recover_after") == theirs["settings"].get("recover_after")
    command("report", tmp_path / "c.clust", "-o", tmp_path / "c.html")


def test_written_clusters_merge(command, small_run, frames, pedestal, tmp_path):
    def merge(*names):
        return command("merge", *(tmp_path / f"{name}.clust" for name in names), "-o", tmp_path / "all.npy", "--force")

    np.save(tmp_path / "backwards.npy", frames[::-1])
    command("find", tmp_path / "backwards.npy", "--dark", small_run.dark, "-o", tmp_path / "command.clust")
    sluice.Search(small_run.data, dark=small_run.dark).write(tmp_path / "file.clust")
    merge("file", "command")
    parts = [sluice.read_clusters(tmp_path / f"{name}.clust") for name in ("command", "file")]
    assert len(np.load(tmp_path / "all.npy")) == sum(map(len, parts))

    mask = np.eye(48, 64)
    for name, given in {"a": frames, "again": frames, "b": frames[::-1]}.items():
        sluice.Search(given, pedestal=pedestal, mask=mask).write(tmp_path / f"{name}.clust")
    sluice.Search(frames[::-1], pedestal=pedestal, mask=mask[::-1]).write(tmp_path / "masked.clust")
    assert merge("a", "b")["frames"] == 400
    for other, why in {"again": "counted twice", "masked": "different masks", "command": "different darks"}.items():
        with pytest.raises(AssertionError, match=why):
            merge("a", other)


def test_find_has_the_signature_of_search():
    assert inspect.signature(sluice.find).parameters == inspect.signature(sluice.Search).parameters
    assert pickle.loads(pickle.dumps(sluice.find)) is sluice.find


@pytest.mark.parametrize(
    "key",
    [3, -1, np.int64(5), np.s_[:], np.s_[10:20], np.s_[190:999], np.s_[5:5], np.s_[::7], np.s_[50:3:-4], np.s_[...]]
    + [np.s_[3, 4, 5], np.s_[:9, 2:5], np.s_[..., 7], np.s_[4, ..., 1:3], np.s_[::-3, 4, 5], np.s_[:, [1, 2], [3, 4]]]
    + [[7, -1, 7], np.arange(200) % 9 == 0, np.s_[[9, 2], 3, 4:8], np.s_[..., 1, 2, 3], np.s_[5:5, 3], []],
)
def test_indexing_is_numpys(small_run, converted, key):
    np.testing.assert_array_equal(sluice.open(small_run.data)[key], converted[key], strict=True)


def test_one_pixel_is_read_without_holding_the_run(library):
    run = sluice.open(np.broadcast_to(np.arange(1000, dtype="u2")[:, None, None], (1000, 200, 400)).copy())
    tracemalloc.start()
    series, peak = run[:, 3, 4], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert series.tolist() == list(range(1000)) and peak < 40e6
    with pytest.raises(IndexError, match="only with numbers and slices"):
        run[[1, 2], [3, 4], [5, 6]]


def test_a_path_in_a_message_is_left_as_it_is(library):
    with pytest.raises(FileNotFoundError, match="run --old.npy"):
        sluice.open("run --old.npy")


def test_parts_keep_their_numbers_and_outlive_the_whole(small_run, frames, pedestal):
    with sluice.open(small_run.data) as run:
        assert (run.shape, run.dtype, run.detector) == ((200, 48, 64), np.uint16, "moench")
        part = run.part(20, 60).part(-10)
        with pytest.warns(sluice.DataWarning, match="no frames"):
            assert len(run.part(5, 5)) == len(sluice.find(run.part(5, 5), pedestal=pedestal)) == 0
        with pytest.raises(sluice.Error, match="has 200 frames, counted from 0, so none starts a range at 200"):
            run.part(200)
        with pytest.warns(sluice.DataWarning, match="part of .* has 10 frames, so the range 4:11 stops at 10"):
            assert len(part.part(4, 11)) == 6
        with pytest.raises(IndexError, match="outside the 200 frames"):
            run[200]
    with pytest.raises(sluice.Error, match="is closed"):
        run[0]
    for each in (part, pickle.loads(pickle.dumps(part))):
        assert each.numbers().tolist() == list(range(51, 61))
        np.testing.assert_array_equal(list(each), frames[50:60])
        assert set(sluice.find(each, pedestal=pedestal)["frame"]) == set(range(51, 61))


def test_several_files_are_one_run(frames, pedestal, clusters, tmp_path):
    paths = [tmp_path / "a é.npy", str(tmp_path / "b.npy")]
    np.save(paths[0], frames[:80])
    np.save(paths[1], frames[80:])
    np.testing.assert_array_equal(sluice.find(paths, pedestal=pedestal)["data"], clusters["data"])
    with pytest.raises(sluice.Error, match="counted twice"):
        sluice.open([paths[0], paths[0]])


def unaligned(frames):
    return np.frombuffer(b"\0" + frames.tobytes(), frames.dtype, offset=1).reshape(frames.shape)


LAYOUTS = {
    "read-only": lambda frames: np.frombuffer(frames.tobytes(), frames.dtype).reshape(frames.shape),
    "fortran": np.asfortranarray,
    "region": lambda frames: np.pad(frames, 2)[2:-2, 2:-2, 2:-2],
    "reversed": lambda frames: frames[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "big-endian": lambda frames: frames.astype(">u2"),
    "big-endian, wide and strided": lambda frames: frames.astype(">i8").repeat(2, axis=2)[:, :, ::2],
    "unaligned": unaligned,
    "int32": lambda frames: frames.astype(np.int32),
    "list of frames": list,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_clusters(frames, pedestal, clusters, layout):
    assert sluice.find(LAYOUTS[layout](frames), pedestal=pedestal).tobytes() == clusters.tobytes()


def test_mapped_array(frames, pedestal, clusters, tmp_path):
    np.save(tmp_path / "f.npy", frames)
    assert sluice.find(np.load(tmp_path / "f.npy", mmap_mode="r"), pedestal=pedestal).tobytes() == clusters.tobytes()


def test_arrays_are_not_copied(frames):
    mine = frames.copy()
    opened = sluice.open(mine)
    mine[3, 4, 5] = 77
    del mine
    assert opened[3, 4, 5] == 77


def test_one_frame(frames, pedestal, clusters):
    assert sluice.find(frames[0], pedestal=pedestal).tobytes() == clusters[clusters["frame"] == 0].tobytes()


def test_pedestal(command, small_run, frames, pedestal, clusters, tmp_path):
    darks = sluice.open(small_run.dark)[:200]
    np.testing.assert_allclose(sluice.pedestal(darks, samples=200).mean, darks.mean(axis=0), atol=1e-3)

    pedestal.save(tmp_path / "mine.npy")
    command("pedestal", small_run.dark, "--samples=200", "-o", tmp_path / "theirs.npy")
    assert (tmp_path / "mine.npy").read_bytes() == (tmp_path / "theirs.npy").read_bytes()
    for same in (
        tmp_path / "mine.npy",
        sluice.Pedestal.load(tmp_path / "theirs.npy"),
        pickle.loads(pickle.dumps(pedestal)),
    ):
        assert sluice.find(frames, pedestal=same).tobytes() == clusters.tobytes()
    with pytest.raises(FileExistsError, match="give `force`"):
        pedestal.save(tmp_path / "mine.npy")
    with pytest.raises(sluice.Error, match="it is an input"):
        sluice.Search(frames, pedestal=tmp_path / "mine.npy").write(tmp_path / "mine.npy", force=True)


def test_a_run_goes_on_from_the_last_pedestal(frames, pedestal, clusters):
    search = sluice.Search(frames[:120], pedestal=pedestal)
    parts = [search.clusters(), sluice.find(sluice.open(frames).part(120), pedestal=search.pedestal)]
    np.testing.assert_array_equal(np.concatenate(parts), clusters)


def test_mask_leaves_the_pedestal_as_it_was(frames, pedestal, tmp_path):
    mask = np.zeros((48, 64))
    mask[:, :10] = 256
    np.save(tmp_path / "mask.npy", mask)
    for given in (mask, mask > 0, tmp_path / "mask.npy"):
        search = sluice.Search(frames, pedestal=pedestal, mask=given)
        assert search.clusters()["x"].min() == 10 and search.summary["masked_pixels"] == 480
    assert np.isfinite(pedestal.mean).all()


def test_losses_are_warnings_at_the_callers_line(small_run, frames):
    stuck = frames.copy()
    stuck[:, 5, 6] = 15000
    with pytest.warns(sluice.DataWarning, match="stuck") as caught:
        sluice.find(stuck, dark=small_run.dark, samples=300)
    assert caught[0].filename == __file__


def test_bad_pixels_become_a_mask(command, small_run, frames, pedestal, tmp_path):
    stuck, given = frames.copy(), np.arange(48 * 64).reshape(48, 64) == 9
    stuck[:, 5, 6] = 15000
    search = sluice.Search(stuck, pedestal=pedestal, mask=given)
    with pytest.raises(RuntimeError, match="after clusters"):
        _ = search.mask
    with pytest.warns(sluice.DataWarning, match="Search.mask marks") as caught:
        search.clusters()
    assert search.summary["warnings"] == [str(each.message) for each in caught]
    assert search.summary["health"]["stuck"] == {"count": 1, "pixels": [{"x": 6, "y": 5}]}
    assert np.argwhere(search.mask).tolist() == [[0, 9], [5, 6]]
    assert len(sluice.find(stuck, pedestal=pedestal, mask=search.mask)) > 1000  # and no warning
    with pytest.warns(sluice.DataWarning, match="leaves out 3070 of 3072 pixels"):
        sluice.find(frames, pedestal=pedestal, mask=~search.mask)


def test_open_runs_are_never_read_to_make_an_array(small_run, monkeypatch):
    run = sluice.open(small_run.data)
    monkeypatch.delattr(sluice.Frames, "_read")
    assert sluice.open(run.part(5)).numbers()[0] == 6
    with pytest.raises(sluice.Error, match="open already"):
        sluice.open(run, gap_pixels=True)
    for mixed in ([run, run], (run, small_run.data), [np.zeros((2, 48, 64)), np.zeros((3, 48, 64))]):
        with pytest.raises(TypeError, match="to join runs, give their paths"):
            sluice.find(mixed, dark=small_run.dark)


@pytest.mark.parametrize(
    ("change", "exception", "message"),
    [
        ({"frames": "nowhere.npy"}, FileNotFoundError, "nowhere.npy"),
        ({"frames": np.zeros((2, 48, 64), complex)}, TypeError, "not complex128"),
        ({"frames": np.zeros((2, 48, 64), np.float16)}, TypeError, "not float16"),
        ({"frames": np.ma.zeros((2, 48, 64))}, TypeError, "masked array"),
        ({"frames": None}, TypeError, "real numbers"),
        ({"frames": iter([])}, TypeError, "list_iterator; make it a list"),
        ({"frames": []}, sluice.Error, "axes"),
        ({"frames": np.zeros((2, 0, 64), np.uint16)}, sluice.Error, "0x64"),
        ({"frames": np.zeros((2, 64, 48), np.uint16)}, sluice.Error, "48x64"),
        ({"frames": np.full((2, 48, 64), 70000)}, sluice.Error, "70000"),
        ({"pedestal": None, "threshold": "track"}, sluice.Error, "needs either `dark`"),
        ({"pedestal": None, "frames": np.zeros((3, 48, 64), np.uint16)}, sluice.Error, "3 frames, too few"),
        ({"threshold": "clever"}, sluice.Error, "auto, track or fixed"),
        ({"keep_hot": 1}, TypeError, "keep_hot must be True or False"),
        ({"pedestal": np.zeros((48, 64))}, TypeError, "a Pedestal or its file"),
        (
            {"pedestal": sluice.Pedestal(np.zeros((48, 64)), np.ones((64, 48)))},
            sluice.Error,
            "noise must have the shape",
        ),
        ({"dark": np.zeros((2, 48, 64), np.uint16)}, sluice.Error, "not both"),
        ({"size": 4}, sluice.Error, "3, 5, 7 or 9"),
        ({"size": 3.5}, TypeError, "size must be a whole number, not 3.5"),
        ({"sigma": 0}, sluice.Error, "cannot be 0"),
        ({"sigma": np.nan}, sluice.Error, "sigma cannot be nan"),
        ({"recover_after": True}, TypeError, "recover_after must be a whole number, not True"),
        ({"samples": 0}, sluice.Error, "`samples` must be from 2"),
        ({"threads": -1}, sluice.Error, "threads"),
        ({"device": "tpu"}, sluice.Error, "tpu"),
        ({"common_mode": "row"}, sluice.Error, "measure it again"),
        ({"mask": np.zeros((3, 3))}, sluice.Error, "3x3"),
        ({"mask": np.zeros((0, 3))}, sluice.Error, "0x3"),
    ],
)
def test_bad_arguments(frames, pedestal, change, exception, message):
    with pytest.raises(exception, match=message):
        sluice.find(**{"frames": frames, "pedestal": pedestal} | change)


def test_damaged_file(library, tmp_path):
    (tmp_path / "f.npy").write_bytes(b"\x93NUMPY\x01\x00\x10\x00{'descr': nonsense")
    with pytest.raises(sluice.CorruptFileError, match="f.npy"):
        sluice.open(tmp_path / "f.npy")
