"""An image for each group of frames, against NumPy's histogram of the photons and the truth of the reference sensor."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from helpers import wait_for

SHAPE, FRAMES = (24, 32), 1200
WINDOWS = [(600, 1250), (1100, 3000)]
ENERGY = [word for low, high in WINDOWS for word in ("--energy", f"{low}:{high}")]
FIND = ["find", "data.h5", "--dark", "dark.npy"]


def save_numbered(sluice, path, frames, kept):
    """Frames count from 0, and only those that are kept are there."""
    np.save("all.npy", frames[kept])
    sluice("convert", "all.npy", "-o", path)
    with h5py.File(path, "r+") as file:
        file["entry/data/frame_number"][:] = np.flatnonzero(kept)


@pytest.fixture(scope="module")
def made(sluice, reference, tmp_path_factory):
    sensor = reference.Sensor(3, SHAPE)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("groups"))
        np.save("dark.npy", sensor.read(300))
        np.save("flat.npy", sensor.read(1500, sensor.light(1500, 0.02)))
        frames = sensor.read(FRAMES, sensor.light(FRAMES, 0.01 + 0.01 * (np.arange(FRAMES) % 3)))
        save_numbered(sluice, "data.h5", frames, np.arange(FRAMES) % 97 != 5)
        sluice(*FIND, "-o", "data.clust", "--photons", "photons.npy")
    return folder


@pytest.fixture(autouse=True)
def here(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def histogram(photons, zoom=4):
    bins = [side * zoom for side in SHAPE]
    chosen = [photons[(photons["energy"] >= low) & (photons["energy"] < high)] for low, high in WINDOWS]
    return np.array([np.histogram2d(p["y"], p["x"], bins, [(0, side) for side in SHAPE])[0] for p in chosen])


def sidecar(path):
    return json.loads(Path(f"{path}.json").read_text())


@pytest.mark.parametrize(
    "job",
    [
        [*FIND, "--image"],
        [*FIND, "--lone", "--image"],
        [*FIND, "--method", "matched", "--image"],
        ["image", "data.clust", "-o"],
        ["image", "data.clust", "--method", "eta2", "-o"],
        ["image", "photons.npy", "-o"],
    ],
)
def test_each_group_is_the_histogram_of_its_photons(sluice, job):
    sluice(*job, "whole.npy", *ENERGY, "--photons", "listed.npy")
    report = sluice(*job, "groups.npy", *ENERGY, "--by", "cycle=3", "--threads", 3)
    images, photons = np.load("groups.npy"), np.load("listed.npy")
    np.testing.assert_array_equal(images, [histogram(photons[photons["frame"] % 3 == phase]) for phase in range(3)])
    np.testing.assert_array_equal(images.sum(0), np.load("whole.npy"))
    numbers = np.flatnonzero(np.arange(FRAMES) % 97 != 5)
    for described in (report, sidecar("groups.npy")):
        assert [group["frames"] for group in described["groups"]] == list(np.bincount(numbers % 3))
        assert described["group_photons"] == images.sum((2, 3)).tolist()


def test_frames_that_a_table_lacks_are_counted_and_stay_in_the_lists(sluice):
    Path("table.csv").write_text("frame,delay\n" + "".join(f"{n},{5 - n // 200}\n" for n in range(100, 600)))
    sluice(*FIND, *ENERGY, "--image", "whole.npy", "--photons", "all.parquet")
    report = sluice(*FIND, *ENERGY, "--image", "i.npy", "--photons", "p.parquet", "-o", "c.clust", "--by", "table.csv")
    assert Path("p.parquet").read_bytes() == Path("all.parquet").read_bytes()
    assert Path("c.clust").read_bytes() == Path("data.clust").read_bytes()
    photons, images = np.load("photons.npy"), np.load("i.npy")
    for image, (first, end) in zip(images, [(400, 600), (200, 400), (100, 200)], strict=True):
        np.testing.assert_array_equal(image, histogram(photons[(photons["frame"] >= first) & (photons["frame"] < end)]))
    assert [group["value"] for group in report["groups"]] == [3, 4, 5] and report["ungrouped_frames"] == 693
    assert report["ungrouped_photons"] == (np.load("whole.npy") - images.sum(0)).sum((1, 2)).tolist()

    Path("other.csv").write_text("frame,delay\n5000,1\n")
    assert "other.csv has no value for any" in sluice.fails(*FIND, "--image", "none.npy", "--by", "other.csv")
    assert not list(Path().glob("none*"))


def test_a_flat_field_corrects_every_group_alike(sluice):
    flags = [*FIND, *ENERGY, "--flat", "flat.npy"]
    for name, more in {"whole": [], "one": ["--by", "file"], "groups": ["--by", "cycle=3"]}.items():
        sluice(*flags, "--image", f"{name}.npy", *more)
    sluice(*flags, "--image", "counts.npy", "--by", "cycle=3", "--counts")
    whole, counts = np.load("whole.npy"), np.load("counts.npy")
    np.testing.assert_array_equal(np.load("one.npy"), whole[None], strict=True)
    factors = whole / np.maximum(counts.sum(0), 1)
    assert factors[factors > 0].std() > 0.01
    np.testing.assert_allclose(np.load("groups.npy"), counts * factors, rtol=1e-6)


@pytest.mark.parametrize("energy", [[], ENERGY])
def test_every_format_holds_the_groups(sluice, energy):
    for extension in ("npy", "h5", "tif", "png"):
        sluice("image", "photons.npy", "--zoom", 1, "--by", "cycle=3", *energy, "-o", f"i.{extension}")
    images = np.load("i.npy")
    assert images.shape == ((3, 2, *SHAPE) if energy else (3, *SHAPE))
    with h5py.File("i.h5") as file:
        np.testing.assert_array_equal(file["entry/data/data"], images, strict=True)
        assert list(file["entry/data/group"]) == [0, 1, 2]
    np.testing.assert_array_equal(tifffile.imread("i.tif"), images.reshape(-1, *SHAPE))
    sluice("convert", "i.h5", "-o", "back.npy")
    np.testing.assert_array_equal(np.load("back.npy"), images.reshape(-1, *SHAPE))
    whites = np.reshape(sidecar("i.png")["white"], (3, -1))
    assert (whites == whites[0]).all() and whites[0, 0] > images[0].mean()


def test_what_cannot_be_grouped_is_refused(sluice):
    assert "needs --image" in sluice.fails(*FIND, "-o", "c.clust", "--by", "cycle=2")
    assert "needs --image" in sluice.fails(*FIND, "--photons", "p.npy", "--by", "cycle=2")
    assert "needs -o" in sluice.fails("image", "data.clust", "--photons", "p.npy", "--by", "cycle=2")
    refusal = sluice.fails(*FIND, "--image", "i.npy", "--zoom", 64, "--by", "cycle=1000000")
    assert "each of 1,000,000 groups" in refusal and "12582.9 GB of memory" in refusal


@pytest.mark.parametrize("method", ["resolve", "matched"])
def test_the_steps_of_a_header_are_found_in_frames_and_behind_lists(sluice, method):
    with h5py.File("data.h5", "r+") as file:
        file["entry/data/event_code"] = (file["entry/data/frame_number"][:] % 3 * 7).astype(np.uint8)
    flags = [*FIND, "--method", method, "--image"]
    sluice(*flags, "cycle.npy", "--by", "cycle=3")
    report = sluice(*flags, "code.npy", "--by", "header=event_code", "--photons", "p.parquet", "--batch", 7)
    assert [group["value"] for group in report["groups"]] == [0, 7, 14]
    sluice("image", "p.parquet", "-o", "list.npy", "--by", "header=event_code")
    assert Path("cycle.npy").read_bytes() == Path("code.npy").read_bytes() == Path("list.npy").read_bytes()


@pytest.mark.parametrize("method", ["resolve", "matched"])
def test_a_stream_that_is_killed_leaves_the_groups_of_its_checkpoint(beamline, sluice, method):
    frames = np.load("flat.npy")
    flags = ["--dark", "dark.npy", "--flat", "data.clust", "--method", method, "--by", "block=400"]
    live, publisher = beamline.live("--stage", "find", *flags, "--image", "live.npy")
    publisher.acquire(frames, first=0, end=False)
    wait_for(lambda: any(b'"count":1500' in path.read_bytes() for path in Path().glob("live.npy*.journal")), 30)
    live.process.kill()
    live.process.wait()
    sluice("salvage", ".")
    sluice("find", "flat.npy", *flags, "--image", "file.npy")
    assert [group["frames"] for group in sidecar("live.npy")["groups"]] == [400, 400, 400, 300]
    assert Path("live.npy").read_bytes() == Path("file.npy").read_bytes()


def test_a_signal_of_a_tenth_reads_true_at_a_high_flux(sluice, reference):
    sensor, frames = reference.Sensor(5, (48, 48)), 4000
    np.save("dark.npy", sensor.read(500))
    np.save("flat.npy", sensor.read(1500, sensor.light(1500, 0.02)))
    true = sensor.light(frames, 0.06 * (1 + 0.1 * (np.arange(frames) % 2)))
    kept = np.random.default_rng(1).random(frames) > 0.03
    save_numbered(sluice, "run.h5", sensor.read(frames, true), kept)
    true = true[kept[true[:, 0].astype(int)] & ((true[:, 1:3] >= 0) & (true[:, 1:3] < 48)).all(1)]
    off, on = np.bincount(true[:, 0].astype(int) % 2) / np.bincount(np.flatnonzero(kept) % 2)

    find = ["find", "run.h5", "--dark", "dark.npy"]
    for job in (
        [*find, "-o", "run.clust", "--photons", "run.parquet", "--image"],
        [*find, "--energy", "1000:1450", "--flat", "flat.npy", "--image"],
        ["image", "run.parquet", "-o"],
        ["image", "run.clust", "-o"],
    ):
        report = sluice(*job, "i.npy", "--by", "cycle=2", "--force")
        rates = np.nansum(np.load("i.npy"), (1, 2), float) / [group["frames"] for group in report["groups"]]
        assert rates[1] / rates[0] - on / off + 0.1 == pytest.approx(0.1, abs=0.007), job


def test_python_gives_the_same(command):
    import sluice

    command(*FIND, *ENERGY, "--image", "i.npy", "--by", "cycle=3")
    image = sluice.Search("data.h5", dark="dark.npy").image(energy=WINDOWS, by="cycle=3")
    np.testing.assert_array_equal(image.values, np.load("i.npy"), strict=True)
    assert list(image.groups.values) == [0, 1, 2]
    image.save("saved.npy")
    assert Path("saved.npy").read_bytes() == Path("i.npy").read_bytes()
    assert sidecar("saved.npy")["group_photons"] == sidecar("i.npy")["group_photons"]

    numbers = np.arange(FRAMES)
    by = {"frame": numbers, "laser": np.where(numbers % 3, "on", "off")}
    listed = sluice.image("photons.npy", energy=WINDOWS[0], by=by)
    assert list(listed.groups.values) == ["off", "on"]
    np.testing.assert_array_equal(listed.values, [image.values[0, 0], image.values[1:, 0].sum(0)])
    assert sluice.image("photons.npy").groups is None
