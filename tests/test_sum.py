"""sluice sum against NumPy, and against the truth of the reference sensor."""

import csv
import json
import pickle
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from helpers import unpack, wait_for
from scipy.special import erfc
from test_live import beamline_in

import sluice

pytestmark = [pytest.mark.usefixtures("library"), pytest.mark.filterwarnings("ignore::sluice.DataWarning")]

SHAPE, STEPS, EACH = (16, 24), 12, 5
RUNS = ["a.npy", "b.npy"]
RECORD = np.dtype({"names": ["number", "timestamp"], "formats": ["u8", "u8"], "offsets": [0, 24]})


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_run(folder, frames, kept=None, scan="[disabled]"):
    """Writes a run that counts from 1, also as a .npy in which 0xFFFF is absent. Returns the numbers that are kept."""
    sluice.synth(folder, shape=frames.shape[1:], frames=len(frames), darks=2, photons=1)
    master, raw = Path(folder, "data_master_0.json"), Path(folder, "data_d0_f0_0.raw")
    records = np.fromfile(raw, np.uint8).reshape(len(frames), -1)
    heads = records[:, : RECORD.itemsize].view(RECORD)[:, 0]
    heads["timestamp"] = heads["number"] ** 2 % 7
    records[:, -frames[0].nbytes :] = frames.reshape(len(frames), -1).view(np.uint8)
    kept = np.ones(len(frames), bool) if kept is None else kept
    records[kept].tofile(raw)
    fields = {"Scan Parameters": scan, "Frames in File": int(kept.sum()), "Frame Discard Policy": "discard"}
    master.write_text(json.dumps(json.loads(master.read_text()) | fields))
    sluice.convert(master, f"{folder}.npy")
    beside = Path(f"{folder}.npy.json")
    beside.write_text(json.dumps(json.loads(beside.read_text()) | {"most_valid": 0xFFFE}))
    return 1 + np.flatnonzero(kept)


def scan_of(start, stop, step):
    return f"[enabled\ndac vthreshold\nstart {start}\nstop {stop}\nstep {step}\nsettleTime 1ms\n]"


@pytest.fixture
def flawed():
    """Two scans with missing frames, absent values and a mask: the frames with NaN for those, numbers and files."""
    random, frames, numbers = np.random.default_rng(1), [], []
    mask = random.random(SHAPE) < 0.05
    np.save("mask.npy", mask)
    for folder in "ab":
        pixels = random.integers(0, 16000, (STEPS * EACH, *SHAPE)).astype(np.uint16)
        pixels[::7, 3:5], pixels[:, 9, 9] = 0xFFFF, 0xFFFF
        kept = np.arange(len(pixels)) % 11 != 4
        numbers.append(write_run(folder, pixels, kept, scan_of(900, 790, -10)))
        frames.append(np.where((pixels == 0xFFFF) | mask, np.nan, pixels)[kept])
    Path("table.csv").write_text("frame;delay\n" + "".join(f"{n};{n % 4},5\n" for n in range(1, 51)))
    return np.concatenate(frames), np.concatenate(numbers), np.repeat([0, 1], len(numbers[0]))


def read(name):
    """Returns the values of an output, the frames that had each pixel, and its description."""
    if name.endswith(".h5"):
        with h5py.File(name) as file:
            return file["entry/data/data"][:], file["entry/data/present"][:], json.loads(file["description"][()])
    values, present = np.load(name) if name.endswith(".npy") else tifffile.imread(name), name.removesuffix(".npy")
    return values, np.load(f"{present}.present.npy"), json.loads(Path(f"{name}.json").read_text())


def table(name):
    return np.genfromtxt(name, delimiter=",", names=True)


GROUPS = {
    "file": lambda numbers, files: files,
    "step": lambda numbers, files: 900 - 10 * ((numbers - 1) // EACH),
    "block=7": lambda numbers, files: np.arange(len(numbers)) // 7,
    "cycle=3": lambda numbers, files: numbers % 3,
    "header=timestamp": lambda numbers, files: numbers**2 % 7 * 100,
    "table.csv": lambda numbers, files: np.where(numbers <= 50, numbers % 4 + 0.5, np.nan),
}


@pytest.mark.parametrize(("by", "extension"), [*zip(GROUPS, 2 * [".npy", ".h5", ".tif"], strict=True)])
def test_sums_and_means_of_each_group_equal_numpys(command, flawed, by, extension):
    frames, numbers, files = flawed
    keys = GROUPS[by](numbers, files)
    values = np.unique(keys[~np.isnan(keys)])
    sums = np.array([np.nansum(frames[keys == value], 0) for value in values]).astype(np.int64)
    counts = np.array([np.isfinite(frames[keys == value]).sum(0) for value in values])

    report = command("sum", *RUNS, "--mask", "mask.npy", "--by", by, "-o", "s" + extension)
    got, present, described = read("s" + extension)
    assert got.dtype == np.int64 and np.array_equal(got, sums) and np.array_equal(present, counts)
    assert described["groups"] == report["groups"] == command("info", "s" + extension)["groups"]
    assert [(g["value"], g["frames"]) for g in report["groups"]] == [(value, sum(keys == value)) for value in values]
    assert report["ungrouped_frames"] == np.isnan(keys).sum() and report["missing_frames"] == 10
    assert any("--mean allows" in warning for warning in report["warnings"])
    assert np.array_equal(sluice.open("s" + extension)[:], sums)

    command("sum", *RUNS, "--mask", "mask.npy", "--by", by, "--mean", "-o", "m" + extension)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(read("m" + extension)[0], sums / counts)
    loaded = sluice.Sums.load("m" + extension)
    assert np.array_equal(loaded.present, counts) and np.array_equal(loaded.groups.values, values)


def test_one_sum_has_two_axes_and_replaces_the_frames_of_an_earlier_one(command, flawed):
    for name in ("s.npy", "s.h5", "s.tif"):
        command("sum", *RUNS, "--mask", "mask.npy", "-o", name)
        assert np.array_equal(read(name)[0], np.nansum(flawed[0], 0))
    np.save("whole.npy", np.full((3, *SHAPE), 2**31 + 5, np.uint32))
    command("sum", "whole.npy", "-o", "s.npy", "--force")
    got, present, _ = read("s.npy")
    assert (got == 3 * (2**31 + 5)).all() and (present == 3).all()
    command("sum", "whole.npy", "-o", "alone.npy")
    assert sorted(path.name for path in Path().glob("alone*")) == ["alone.npy", "alone.npy.json"]


def test_lost_packets_of_a_receiver_are_allowed_for(command, testdata, tmp_path):
    master = unpack(testdata, "receiver/moench_lost_packets", tmp_path) / "run_master_0.json"
    frames = np.ma.masked_equal(sluice.open(master)[:], 0xFFFF)
    report = command("sum", master, "--mean", "-o", "m.npy", "--series", "s.csv")
    assert report["lost_packets"] == 52 and report["absent_values"] == frames.mask.sum()
    np.testing.assert_array_equal(np.load("m.npy"), frames.sum(0, np.int64) / frames.count(0))
    rows = table("s.csv")
    assert rows["value"][0] == frames[0].sum() and np.isnan(rows["value"][2])
    assert rows["value"][1] == pytest.approx(rows["value"][0], rel=0.002) and 0.95 < rows["present"][1] < 0.97


@pytest.fixture(scope="module")
def lit(reference, tmp_path_factory):
    """A run with an offset since its darks, in which odd frames have a tenth more light, and some are missing."""
    folder, sensor, count = tmp_path_factory.mktemp("lit"), reference.Sensor(2, (48, 48)), 3000
    np.save(folder / "dark.npy", sensor.read(500))
    np.save(folder / "gain.npy", sensor.gain)
    true = sensor.light(count, 0.06 * (1 + 0.1 * ((np.arange(count) + 1) % 2)))
    kept = np.random.default_rng(1).random(count) > 0.03
    numbers = write_run(folder / "run", sensor.read(count, true, 30), kept)
    true[:, 0] += 1
    true = true[np.isin(true[:, 0], numbers) & ((true[:, 1:3] >= 0) & (true[:, 1:3] < 48)).all(1)]
    return folder, folder / "run/data_master_0.json", true, numbers


def test_a_pump_probe_signal_of_a_tenth_reads_true(command, lit):
    folder, run, true, numbers = lit
    off, on = np.bincount(true[:, 0].astype(int) % 2, true[:, 3]) / np.bincount(numbers % 2)
    dark, gain = ["--dark", folder / "dark.npy"], ["--gain", folder / "gain.npy"]
    for flags in (dark, gain, dark + gain):
        report = command("sum", run, *flags, "--by", "cycle=2", "--mean", "-o", "m.npy", "--series", "s.csv", "--force")
        (compared,), images, rows = report["on_off"], np.load("m.npy"), table("s.csv")
        assert compared["ratio"] == pytest.approx(1.1, abs=0.01) and (compared["on"], compared["off"]) == (1, 0)
        assert compared["ratio"] == pytest.approx(on / off, abs=0.004)
        assert compared["ratio_error"] == pytest.approx(1.1 * 2 / np.sqrt(len(true)), rel=0.15)
        assert np.nansum(images, (1, 2)) == pytest.approx(rows["value"])
        assert compared["difference"] == pytest.approx(rows["value"][1] - rows["value"][0])
    assert report["unit"] == "keV" and rows["value"] == pytest.approx([off, on], rel=0.015)
    said = command.run("sum", run, *dark, "--by", "cycle=2", "--region", ":,:", "-o", "said.npy").stdout
    assert re.search(r"1 minus 0: \d+ ± \d+ in a frame, and a ratio of 1\.\d+ ± 0\.00\d+", said)


def test_calibrated_sums_are_those_of_the_frames_of_energy(command, lit):
    folder, run, *_ = lit
    flags = [run, "--frames", ":300", "--dark", folder / "dark.npy", "--gain", folder / "gain.npy"]
    command("energy", *flags, "-o", "kev.npy")
    expected = np.load("kev.npy").sum(0, np.float64)
    command("sum", *flags, "-o", "s.npy")
    np.testing.assert_allclose(np.load("s.npy"), expected, atol=1e-4, rtol=0)
    command("energy", *flags, "--values", "int32", "-o", "steps.npy")
    for data in (flags, ["kev.npy"], ["steps.npy"]):
        assert command("sum", *data, "--photon-energy", 8, "-o", "s.npy", "--force")["unit"] == "photons"
        np.testing.assert_allclose(np.load("s.npy"), expected / 8, atol=0.01, rtol=0)
    command("energy", *flags, "--photon-energy", 8, "-o", "rounded.npy")
    assert command("sum", "rounded.npy", "-o", "again.npy")["unit"] == "photons"
    assert np.array_equal(np.load("again.npy"), np.load("rounded.npy").sum(0))


def test_floats_and_photon_counts_may_have_darks():
    random = np.random.default_rng(6)
    floats = random.normal(5, 1, (300, *SHAPE)).astype(np.float32)
    means = sluice.sum(floats + 2, dark=floats, mean=True).values
    assert means == pytest.approx(np.full(SHAPE, 2), abs=0.05)
    counts = random.poisson(3, (300, *SHAPE)).astype(np.uint32)
    assert np.array_equal(sluice.sum(counts, dark=0 * counts), counts.sum(0))


def test_a_series_has_each_region_in_each_frame(command):
    frames = np.random.default_rng(2).poisson(30, (40, *SHAPE)).astype(np.uint16)
    numbers = write_run("a", frames, np.arange(40) != 7)
    command("sum", RUNS[0], "--region", "0:10,2:9", "--region", "5:,:", "--series", "s.csv")
    rows, frames = table("s.csv").reshape(-1, 2), frames[numbers - 1]
    assert np.array_equal(rows["value"].T, [frames[:, 2:9, :10].sum((1, 2)), frames[:, :, 5:].sum((1, 2))])
    assert np.array_equal(rows["frame"][:, 0], numbers) and np.array_equal(
        rows["timestamp"][:, 1], numbers**2 % 7 * 100
    )
    assert rows["region"][0].tolist() == [0, 1] and rows["pixels"][0].tolist() == [70, 19 * 16]
    assert np.mean(rows["error"] / np.sqrt(rows["value"])) == pytest.approx(1, abs=0.2)
    assert command("info", "s.csv")["points"] == 39


def test_rings_give_a_radial_profile_though_pixels_are_masked(command):
    y, x = np.indices(SHAPE)
    rings = np.hypot(x - 11.5, y - 7.5).astype(int) * 2
    np.save("rings.npy", rings)
    np.save("mask.npy", x < 6)
    np.save("data.npy", np.broadcast_to(100 + rings, (6, *SHAPE)).astype(np.uint16))
    flags = ["data.npy", "--regions", "rings.npy", "--mask", "mask.npy", "--mean"]
    report = command("sum", *flags, "--by", "file", "--series", "s.csv")
    rows = table("s.csv")
    assert np.array_equal(rows["region"], np.unique(rings)[1:]) and np.array_equal(
        rows["per_pixel"], 100 + rows["region"]
    )
    assert np.array_equal(rows["value"], rows["per_pixel"] * [np.sum((rings == r) & (x >= 6)) for r in rows["region"]])
    command("sum", *flags, "-o", "m.npy")
    kept = json.loads(Path("m.npy.json").read_text())["region_values"]
    assert [v["value"] for v in kept] == [v["value"] for v in report["region_values"]] == rows["value"].tolist()
    np.save("many.npy", 1 + np.arange(rings.size).reshape(SHAPE))
    assert "--series" in command("sum", "data.npy", "--regions", "many.npy", "-o", "n.npy")["warnings"][0]


def test_photons_and_clusters_are_counted_in_windows_for_each_point(command, small_run):
    command("find", small_run.data, "--dark", small_run.dark, "-o", "c.clust", "--photons", "p.npy")
    photons, clusters = np.load("p.npy"), sluice.read_clusters("c.clust")
    Path("map.csv").write_text(
        "first,last,y,x\n" + "".join(f"{1 + 50 * i},{50 + 50 * i},{i // 2},{i % 2}\n" for i in range(4))
    )
    low, left = photons["energy"] < 1150, photons["x"] < 20
    windows = ["--energy", ":1150", "--energy", "1150:", "--region", "0:20,:", "--region", ":,:"]
    chosen = [low & left, ~low & left, low, ~low]

    command("sum", "p.npy", *windows, "--by", "map.csv", "--series", "map_counts.csv")
    rows = table("map_counts.csv").reshape(4, 4)
    assert np.array_equal(rows["value"].T, [np.bincount((photons["frame"][c].astype(int) - 1) // 50) for c in chosen])
    assert rows["y"][:, 0].tolist() == [0, 0, 1, 1] and rows["window"][0].tolist() == [0, 1, 0, 1]
    by_frame = sluice.sum("p.npy", energy=[(None, 1150), (1150, None)], region=["0:20,:", ":,:"]).series.values
    expected = [np.bincount(photons["frame"][c].astype(int) - 1, minlength=200) for c in chosen]
    assert np.array_equal(by_frame.reshape(200, 4).T, expected)

    def image(rows):
        return np.histogram2d(rows["y"], rows["x"], (range(49), range(65)))[0]

    report = command("sum", "p.npy", "--energy", "1150:", "--lone", "-o", "p_sum.npy")
    assert np.array_equal(np.load("p_sum.npy"), image(photons[~low & (photons["shared"] == 1)]))
    assert report["counted"][0]["inside"] == np.load("p_sum.npy").sum()
    assert np.asarray(sluice.sum(clusters, shape=(48, 64))).sum() == pytest.approx(len(photons), rel=0.01)
    assert "only to frames" in command.fails("sum", "p.npy", "--dark", small_run.dark, "-o", "no.npy")
    assert "--series" in command.fails("sum", "p.npy", *windows, "-o", "no.npy")


def test_a_users_text_stays_text(command):
    np.save("data.npy", np.ones((4, 2, 2), np.uint16))
    texts = ["=HYPERLINK(1)", '+a,"b"\x1b[2J']
    with open("t.csv", "w", newline="") as file:
        csv.writer(file).writerows([["frame", "@name", "value"], *([n, texts[n % 2], -1.5] for n in range(4))])
    said = command.run("sum", "data.npy", "--by", "t.csv", "-o", "s.h5", "--series", "s.csv").stdout
    with open("s.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert sorted(row["'@name"] for row in rows) == sorted("'" + text for text in texts)
    assert [(row["group_value"], row["value"]) for row in rows] == 2 * [("-1.5", "8")]
    assert "minus" in said and "\x1b" not in said + command.run("info", "s.h5").stdout
    assert sorted(sluice.Series.load("s.csv").groups.columns["@name"]) == sorted(texts)


@pytest.mark.parametrize(("off", "on"), [("off", "on"), ("unpumped", "pumped"), ("no laser", "laser"), (0, 1)])
def test_on_is_told_from_off(off, on):
    frames = np.array([1, 3, 1, 3, 1], np.uint16).reshape(5, 1, 1)
    sums = sluice.sum(frames, by={"frame": range(5), "state": [off, on, off, on, off]}, series=True)
    (compared,) = sums.summary["on_off"]
    assert (compared["on"], compared["difference"], compared["ratio"]) == (on, 2, 3)


def test_what_cannot_fit_is_refused_at_once_with_its_size(command):
    np.save("data.npy", np.zeros((2, 2000, 2000), np.uint16))
    said = command.fails("sum", "data.npy", "--dark", "data.npy", "--by", "cycle=100000", "-o", "s.npy")
    assert re.search(r"100,000 groups .* 3200\.0 GB", said) and [path.name for path in Path().iterdir()] == ["data.npy"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--series"),
        ("-o s.png", ".npy, .h5 or .tif"),
        ("--series s.txt", ".csv"),
        ("--by t.csv --series t.csv --force", "it is an input"),
        ("--photon-energy 8 -o s.npy", "--gain"),
        ("--common-mode row -o s.npy", "--dark"),
        ("--size 3 -o s.npy", "holds frames"),
        ("--count --photon-energy 8 -o s.npy", "count each photon"),
    ],
)
def test_refusals_name_their_cause(command, flags, cause):
    np.save("data.npy", np.zeros((2, 2, 2), np.uint16))
    Path("t.csv").write_text("frame,x\n0,1\n1,2\n")
    assert cause in command.fails("sum", "data.npy", *flags.split())
    assert len(list(Path().iterdir())) == 2


@pytest.mark.parametrize("objective", ["chi2", "poisson"])
@pytest.mark.parametrize("mean", [False, True])
def test_a_scan_with_missing_frames_and_absent_pixels_fits_true(command, mean, objective):
    random, thresholds = np.random.default_rng(3), np.repeat(np.arange(1400, 995, -10), 8)
    edges = random.uniform(1150, 1250, (4, 4))
    frames = np.rint(20 + 2000 * erfc((thresholds[:, None, None] - edges) / 30 / np.sqrt(2))).astype(np.uint16)
    frames[random.random(frames.shape) < 0.2] = 0xFFFF
    kept = random.random(len(frames)) < 0.7
    kept[[0, -1]] = True
    write_run("a", frames, kept, scan_of(1400, 1000, -10))
    command("sum", RUNS[0], "--by", "step", *["--mean"] * mean, "-o", "s.npy")
    command("fit", "s.npy", "--model", "FallingScurve", "--objective", objective, "-o", "e.npy")
    fits = np.load("e.npy")
    assert abs(fits["mu"] - edges).max() < 0.1 and abs(fits["sigma"] - 30).max() < 0.1
    assert fits["A"] == pytest.approx(np.full((4, 4), 4000 if mean else 4000 * 8), rel=0.002)
    sums = sluice.sum(RUNS[0], by="step", mean=mean)
    assert sluice.fit(sums, "FallingScurve", objective=objective).tobytes() == fits.tobytes()


@pytest.mark.parametrize(
    ("archive", "master", "model"),
    [
        ("public/hdf5maker", "TiScan_master_0.raw", "FallingScurve"),
        ("receiver/moench_scan", "run_master_0.json", "Pol1"),
    ],
)
def test_recorded_scans_fit_as_their_frames_do(command, testdata, tmp_path, archive, master, model):
    master = unpack(testdata, archive, tmp_path) / master
    command("sum", master, "--by", "step", "-o", "s.npy")
    assert command("fit", "s.npy", "--model", model, "-o", "summed.npy")["failed"] < 200
    command("fit", master, "--model", model, "-o", "direct.npy")
    assert same("summed.npy", "direct.npy")
    command("sum", master, "-o", "one.npy")
    assert "no groups" in command.fails("fit", "one.npy", "--model", model, "-o", "none.npy")


def same(first, *others):
    return all(Path(first).read_bytes() == Path(other).read_bytes() for other in others)


@pytest.mark.parametrize("by", [None, "cycle=3"])
def test_the_command_live_python_and_a_task_agree(command, small_run, tmp_path, by):
    np.save("gain.npy", np.full((48, 64), 150.0))
    np.save("mask.npy", np.eye(48, 64))
    options = {"dark": small_run.dark, "gain": "gain.npy", "mask": "mask.npy", "region": "3:30,:"}
    options |= {"by": by} if by else {}
    flags = [f"--{name}={value}" for name, value in options.items()] + ["--mean"]
    reports = [command("sum", small_run.data, *flags, "-o", "command.npy", "--series", "command.csv")]

    Path("live.npy").touch()
    with beamline_in(command, tmp_path) as beamline:
        replay, addresses = beamline.replay(small_run.data, "--fps", 2000)
        live = beamline.start(
            "live", *addresses, "--once", "--stage=sum", *flags, "-o", "live.npy", "--series=live.csv"
        )
        reports.append(live.finish()["acquisitions"][0]["result"])
        replay.finish()
    assert (reports[1]["output"], reports[1]["series"]) == ("live_2.npy", "live_2.csv")

    held = pickle.loads(pickle.dumps(sluice.sum(small_run.data, mean=True, **options)))
    held.save("saved.npy")
    held.series.save("saved.csv")
    written = sluice.sum(small_run.data, mean=True, output="python.npy", series="python.csv", **options)
    np.testing.assert_array_equal(written.values, held.values)
    np.testing.assert_array_equal(written.series.errors, held.series.errors)

    submit = ["submit", "sum", small_run.data, *flags, "-o", "task.npy"]
    command(*submit, "--plan-only")
    reports += [held.summary, written.summary, command(*submit, "--task", 0)]
    assert same("command.npy", "live_2.npy", "saved.npy", "python.npy", "task.npy.parts/part-0000.npy")
    assert same("command.csv", "live_2.csv", "saved.csv", "python.csv")
    incidental = set("output series seconds frames_per_second explain batch threads device_reason warnings".split())
    essences = [{key: value for key, value in report.items() if key not in incidental} for report in reports]
    assert all(essence == essences[0] for essence in essences)


def journal_count(name):
    lines = [line for journal in Path().glob(f"{name}.*.journal") for line in journal.read_text().splitlines(True)]
    return max([0] + [json.loads(line).get("count", 0) for line in lines if line.endswith("\n")])


@pytest.mark.parametrize("name", ["live.npy", "live.h5"])
def test_a_stream_that_is_killed_leaves_its_checkpoints(command, tmp_path, name):
    frames = np.random.default_rng(4).integers(0, 9000, (90, *SHAPE)).astype(np.uint16)
    np.save("mask.npy", np.eye(*SHAPE))
    with beamline_in(command, tmp_path) as beamline:
        live, publisher = beamline.live(
            "--stage", "sum", "--by=block=40", "--mask=mask.npy", "-o", name, "--series", "live.csv"
        )
        publisher.acquire(frames, first=0, end=False)
        wait_for(lambda: journal_count(name) == journal_count("live.csv") == 90, 30)
    assert len(command("salvage", ".")["salvaged"]) == 2
    whole, saved = sluice.sum(frames, by="block=40", mask="mask.npy", series=True), sluice.Sums.load(name)
    assert np.array_equal(saved.values, whole.values) and np.array_equal(saved.present, whole.present)
    assert np.array_equal(sluice.Series.load("live.csv").values, whole.series.values)
    assert not list(Path().glob("*.unfinished"))


def test_a_stream_that_is_killed_leaves_the_rows_of_its_frames(command, tmp_path):
    frames = np.random.default_rng(5).integers(0, 9000, (900, *SHAPE)).astype(np.uint16)
    with beamline_in(command, tmp_path) as beamline:
        live, publisher = beamline.live("--stage", "sum", "--series", "live.csv")
        publisher.acquire(frames, first=0, end=False)
        wait_for(lambda: journal_count("live.csv") >= 900 - 256, 30)
    (saved,) = command("salvage", ".")["salvaged"]
    series = sluice.Series.load("live.csv")
    assert np.array_equal(series.values[:, 0], frames[: saved["kept"]].sum((1, 2))) and series.description["cut_short"]


def test_python_has_every_option(command):
    flags = set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", command.run("sum", "--help").stdout, re.MULTILINE))
    reading = set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", command.run("info", "--help").stdout, re.MULTILINE))
    keywords = {name.replace("_", "-") for name in sluice.sum.__kwdefaults__}
    assert flags - reading - keywords == {"frames", "explain"}
