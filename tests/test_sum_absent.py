"""sluice sum where pixels are masked, absent or saturated, against the truth."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from test_sum import table

import sluice

pytestmark = [pytest.mark.usefixtures("library"), pytest.mark.filterwarnings("ignore::sluice.DataWarning")]

SHAPE, FRAMES = (32, 32), 1000


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def on_sensor(photons):
    return photons[((photons[:, 1:3] >= 0) & (photons[:, 1:3] < SHAPE[::-1])).all(1)]


def record(reference, light):
    """Saves the darks, and returns the frames and the true photons that a function of the sensor gives."""
    sensor = reference.Sensor(1, SHAPE)
    np.save("dark.npy", sensor.read(500))
    np.save("gain.npy", sensor.gain)
    photons = light(sensor)
    return sensor.read(FRAMES, photons), on_sensor(photons)


def series(command, *arguments):
    report = command("sum", *arguments, "--series", "s.csv", "--force")
    return table("s.csv"), report


@pytest.fixture
def halved(reference):
    """A run whose second half is brighter, and lacks the upper half of the sensor, which has a third of the light."""

    def light(sensor):
        photons = sensor.light(FRAMES, np.repeat([0.02, 0.03], FRAMES // 2))
        return photons[(photons[:, 2] >= 16) | (sensor.rng.random(len(photons)) < 0.5)]

    frames, true = record(reference, light)
    frames[FRAMES // 2 :, :16] = 0xFFFF
    np.save("run.npy", frames)
    return np.bincount(true[:, 0].astype(int) * 2 // FRAMES)


def test_counts_allow_for_what_frames_lack(command, halved):
    command("find", "run.npy", "--dark", "dark.npy", "--photons", "p.parquet", "-o", "c.clust")
    command("image", "c.clust", "--photons", "placed.npy")
    for data in (["p.parquet"], ["c.clust"], ["placed.npy"], ["run.npy", "--dark", "dark.npy", "--count"]):
        rows, report = series(command, *data, "--by", "block=500")
        assert rows["value"] == pytest.approx(halved, rel=0.03) and report["absent_values"] == 500 * 512
        assert rows["present"] == pytest.approx([1, 2 / 3], abs=0.02)
    means = sluice.sum("p.parquet", mean=True)
    assert (means.present[:16] == 500).all() and means.values[:16].mean() == pytest.approx(0.01, rel=0.06)

    command("convert", "p.parquet", "--frames", "400:600", "-o", "cut.npy")
    np.save("clean.npy", np.load("run.npy")[100:200])
    command("find", "clean.npy", "--dark", "dark.npy", "--photons", "clean_photons.npy")
    assert "absences" not in Path("clean_photons.npy.json").read_text()
    command("merge", "clean_photons.npy", "cut.npy", "-o", "merged.npy")
    for data in (["merged.npy"], ["p.parquet", "--frames", "300:600"]):
        rows, _ = series(command, *data, "--region", ":,0:8")
        assert np.array_equal(np.isnan(rows["value"]), np.arange(300) >= 200)


def test_a_list_that_cannot_say_where_has_its_losses_repeated(command, halved):
    command("find", "run.npy", "--dark", "dark.npy", "-o", "c.clust")
    described = json.loads(Path("c.clust.json").read_text())
    described["summary"].pop("absences")
    Path("c.clust.json").write_text(json.dumps(described))
    assert "absent pixel values 256,000" in " ".join(series(command, "c.clust")[1]["warnings"])


def test_a_list_keeps_its_mask(command, reference):
    frames, true = record(reference, lambda sensor: sensor.light(FRAMES, 0.02))
    np.save("run.npy", frames)
    np.save("half.npy", np.indices(SHAPE)[0] < 16)
    flags = ["run.npy", "--dark", "dark.npy", "--mask", "half.npy"]
    command("find", *flags, "--photons", "p.parquet")
    for data in (["p.parquet"], [*flags, "--count"]):
        row, _ = series(command, *data, "--by", "file")
        assert row["pixels"] == 512 and row["per_pixel"] == pytest.approx(np.sum(true[:, 2] >= 16) / 512e3, rel=0.03)


def test_clusters_are_resolved(command, reference):
    frames, true = record(reference, lambda sensor: sensor.light(FRAMES, np.tile([0.04, 0.08], FRAMES // 2)))
    np.save("run.npy", frames)
    command("find", "run.npy", "--dark", "dark.npy", "-o", "c.clust")
    off, on = np.bincount(true[:, 0].astype(int) % 2)
    rows, report = series(command, "c.clust", "--by", "cycle=2")
    assert report["on_off"][0]["ratio"] == pytest.approx(on / off, rel=0.02)
    command("image", "c.clust", "--by", "cycle=2", "--counts", "-o", "i.npy")
    assert np.array_equal(rows["value"], np.load("i.npy").sum((1, 2)))
    command("convert", "c.clust", "--reduce", 2, "-o", "two.clust")
    row, report = series(command, "two.clust", "--by", "file")
    assert row["value"] == len(sluice.read_clusters("two.clust")) and "overlap" in report["warnings"][0]


def test_pixels_that_no_frame_has_count_as_masked(command):
    frames = np.random.default_rng(1).poisson(100, (50, 20, 20)).astype("u4")
    total = frames[:, :12].sum()
    frames[:, 12:] = 2**32 - 1
    np.save("gap.npy", frames)
    row, _ = series(command, "gap.npy", "--by", "file")
    assert (row["value"], row["pixels"], row["present"]) == (total, 240, 1)
    assert row["error"] == pytest.approx(total**0.5, rel=0.3)


def rocking_curve():
    y, x = np.indices((16, 16)) - 8
    heights = 1.2e5 * np.exp(-0.5 * ((np.arange(41) - 20) / 3) ** 2)
    return np.random.default_rng(0).poisson(heights[:, None, None] * np.exp(-2 * (x**2 + y**2)) + 5).astype("u4")


def test_errors_of_counts_are_at_least_poissons_and_never_0(command):
    for frames in (rocking_curve(), rocking_curve()[:3]):
        np.save("run.npy", frames)
        rows, _ = series(command, "run.npy")
        assert (rows["error"] >= 0.999 * rows["value"] ** 0.5).all()
    np.save("run.npy", np.full((3, 16, 16), 5000, "u2"))
    assert np.isnan(series(command, "run.npy")[0]["error"]).all()


def test_an_overflow_gives_a_marked_lower_bound(command):
    true = rocking_curve()
    over = true > 60000
    np.save("run.npy", np.where(over, 2**32 - 1, true).astype("u4"))
    with h5py.File("limited.h5", "w") as file:
        file["entry/data/data"], file["entry/instrument/detector/saturation_value"] = true.astype("i4"), 60000
    for name in ("run.npy", "limited.h5"):
        rows, report = series(command, name)
        assert np.array_equal(rows["saturated"], over.sum((1, 2))) and "lower bounds" in " ".join(report["warnings"])
        assert np.array_equal(rows["value"], np.where(over, 0, true).sum((1, 2)))
        assert np.array_equal(np.isnan(rows["error"]), over.any((1, 2)))


def test_a_spot_that_saturates_has_no_difference(command, reference):
    def light(sensor):
        pumped = np.repeat(np.arange(1, FRAMES, 2), 30)
        spot = np.c_[pumped, sensor.rng.normal(16.5, 0.1, (len(pumped), 2)), np.full(len(pumped), 8.05)]
        return np.r_[sensor.light(FRAMES, 0.01), spot]

    frames, _ = record(reference, light)
    np.save("run.npy", frames)
    flags = ["--dark", "dark.npy", "--gain", "gain.npy", "--region", "14:19,14:19", "--region", "0:9,:"]
    rows, report = series(command, "run.npy", *flags, "--by", "cycle=2", "--mean")
    assert rows["saturated"].tolist() == [0, 0, np.sum(frames == 16383), 0] and 0 < rows["value"][2] < 241.5
    assert report["on_off"][0]["difference"] is None and abs(report["on_off"][1]["difference"]) < 3
