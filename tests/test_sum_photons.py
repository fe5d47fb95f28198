"""sluice sum on frames with photons: against find, and against the truth of the reference sensor."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import wait_for
from test_live import beamline_in
from test_sum import journal_count, same, scan_of, table, write_run

import sluice

pytestmark = [pytest.mark.usefixtures("library"), pytest.mark.filterwarnings("ignore::sluice.DataWarning")]

SHAPE, KEV = (32, 32), 8.05
WINDOWS = ["--energy", "5.5:7.2", "--energy", "7.2:9"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def on_sensor(photons):
    return photons[((photons[:, 1:3] >= 0) & (photons[:, 1:3] < SHAPE[::-1])).all(1)]


@pytest.fixture(scope="module")
def alloy(reference, tmp_path_factory):
    """A run of iron and copper with missing frames: its master, the options that calibrate it, and its true photons."""
    folder, sensor, count = tmp_path_factory.mktemp("alloy"), reference.Sensor(7, SHAPE), 600
    np.save(folder / "dark.npy", sensor.read(500))
    np.save(folder / "gain.npy", sensor.gain)
    true = sensor.light(count, 0.02, ((6.4, 0.4), (KEV, 0.6)))
    numbers = write_run(folder / "run", sensor.read(count, true, 30), np.arange(count) % 50 != 7, scan_of(1, 6, 1))
    flags = ["--dark", folder / "dark.npy", "--gain", folder / "gain.npy"]
    return folder / "run/data_master_0.json", flags, on_sensor(true[np.isin(true[:, 0] + 1, numbers)])


def test_one_command_counts_as_two_do(command, alloy):
    run, flags, true = alloy
    command("find", run, *flags, "--photons", "p.npy")
    for choice in (["--count"], ["--lone", "--by", "cycle=2"], [*WINDOWS[:2], "--by", "step"]):
        command("sum", "p.npy", *choice, "-o", "two.npy", "--force")
        command("sum", run, *flags, *choice, "-o", "one.npy", "--force")
        assert same("one.npy", "two.npy")

    choice = [*WINDOWS, "--region", "0:9,:", "--region", ":,:"]
    command("sum", "p.npy", *choice, "--series", "two.csv")
    report = command("sum", run, *flags, *choice, "--series", "one.csv")
    one, two = table("one.csv"), table("two.csv")
    assert all(np.array_equal(one[column], two[column]) for column in ("frame", "region", "window", "value", "error"))
    assert np.array_equal(one["timestamp"], one["frame"] ** 2 % 7 * 100) and report["missing_frames"] == 12
    by_time = sluice.sum(run, dark=flags[1], count=True, by="header=timestamp")
    assert by_time.groups.values.tolist() == [0, 100, 200, 400]
    counts = [window["inside"] for window in report["counted"]]
    assert counts == pytest.approx([np.sum(true[:, 3] == line) for line in (6.4, KEV)], rel=0.05)
    assert sum(counts) == pytest.approx(len(true), rel=0.01)


@pytest.mark.parametrize("by", [None, "block=100"])
def test_live_python_and_a_job_count_as_the_command_does(command, alloy, tmp_path, by):
    run, flags, _ = alloy
    held = sluice.sum(run, dark=flags[1], gain=np.load(flags[3]), energy=[(5.5, 7.2), (7.2, 9)], by=by)
    held.series.save("python.csv")
    flags = [*flags, *WINDOWS] + ["--by", by] * bool(by)
    command("sum", run, *flags, "--series", "command.csv")
    with beamline_in(command, tmp_path) as beamline:
        replay, addresses = beamline.replay(run, "--fps", 4000)
        beamline.start("live", *addresses, "--once", "--stage=sum", *flags, "--series=live.csv").finish()
        replay.finish()
    submit = ["submit", "sum", run, *flags, "--series", "job.csv", "--shards", 2]
    command(*submit, "--plan-only")
    for task in range(2):
        command(*submit, "--task", task)
    command("merge", "job.csv.parts", "-o", "job.csv")
    assert same("command.csv", "python.csv", "live.csv", "job.csv")
    assert json.loads(Path("job.csv.json").read_text())["energy_windows"] == WINDOWS[1::2]


SENSORS = {"MOENCH": {}, "JUNGFRAU": {"noise": 35, "cloud": 0.1}}


@pytest.mark.parametrize("kind", SENSORS)
@pytest.mark.parametrize("flux", [0.005, 0.06, 0.3, 0.6, 1, 3])
def test_the_energy_of_a_photon_gives_their_true_number(reference, kind, flux):
    sensor, count = reference.Sensor(3, SHAPE, **SENSORS[kind]), int(np.clip(20 / flux, 40, 2000))
    dark, true = sensor.read(1000), sensor.light(count, flux, ((KEV, 1),))
    sums = sluice.sum(sensor.read(count, true), dark=dark, gain=sensor.gain, photon_energy=KEV)
    assert sums.unit == "photons" and np.nansum(sums.values) == pytest.approx(len(on_sensor(true)), rel=0.01)


@pytest.mark.parametrize("flaw", ["in the darks too", "in the data", "hum", "short steps"])
@pytest.mark.parametrize("size", [8, 50])
def test_what_moves_the_whole_pedestal_is_no_signal(reference, flaw, size):
    sensor, count = reference.Sensor(size, SHAPE), 900
    dark = sensor.read(200, shift=sensor.wander(200, size * (flaw == "in the darks too"), SHAPE))
    shift, at = sensor.wander(count, size, SHAPE), np.arange(count)[:, None, None]
    if flaw == "hum":
        shift = size * np.sin(at / 5)
    elif flaw == "short steps":
        shift = size * sum((at >= start) & (at < end) for start, end in ((40, 41), (90, 120), (200, 205), (500, 600)))
    true = sensor.light(count, 0.02)
    sums = sluice.sum(sensor.read(count, true, shift), dark=dark, gain=sensor.gain)
    assert "pulsed_frames" not in sums.summary
    assert np.nansum(sums.values) == pytest.approx(on_sensor(true)[:, 3].sum(), rel=0.01)


def test_a_stream_that_is_killed_leaves_the_counts_of_each_window(command, reference, tmp_path):
    sensor, count = reference.Sensor(5, SHAPE), 1200
    np.save("dark.npy", sensor.read(300))
    np.save("gain.npy", sensor.gain)
    frames = sensor.read(count, sensor.light(count, 0.02, ((6.4, 0.4), (KEV, 0.6))))
    flags = ["--dark=dark.npy", "--gain=gain.npy", *WINDOWS, "--by=block=400"]
    with beamline_in(command, tmp_path) as beamline:
        live, publisher = beamline.live("--stage", "sum", *flags, "--series", "live.csv")
        publisher.acquire(frames, first=0, end=False)
        wait_for(lambda: journal_count("live.csv") == count, 30)
    command("salvage", ".")
    whole = sluice.sum(frames, dark="dark.npy", gain="gain.npy", energy=[(5.5, 7.2), (7.2, 9)], by="block=400")
    assert sluice.Series.load("live.csv").values == pytest.approx(whole.series.values, rel=0.01)


def test_the_tasks_of_several_runs_learn_alike(command, reference):
    sensor = reference.Sensor(6, SHAPE)
    np.save("dark.npy", sensor.read(300))
    for name, line in (("a", 6.4), ("b", KEV)):
        write_run(name, sensor.read(300, sensor.light(300, 0.04, ((line, 1),))))
    jobs = [("find", "--photons", "p.npy"), ("sum", "--count", "-o", "one.npy")]
    for stage, *flags in jobs:
        submit = ["submit", stage, "a/data_master_0.json", "b/data_master_0.json", "--dark", "dark.npy", *flags]
        command(*submit, "--plan-only")
        for task in range(2):
            command(*submit, "--task", task)
        command("merge", flags[-1] + ".parts", "-o", flags[-1])
    command("sum", "p.npy", "-o", "two.npy")
    assert same("one.npy", "two.npy")
