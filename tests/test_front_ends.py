"""Each job is written once, so the command, live, Python and a submitted task agree."""

import dataclasses
import inspect
import json
import pickle
import re
import shutil
import warnings

import numpy as np
import pytest
from helpers import unpack
from test_live import beamline_in

import sluice

pytestmark = pytest.mark.usefixtures("library")

# These say where, when and from what name, not what was found.
INCIDENTAL = set("output pixels_file settings seconds frames_per_second explain batch threads device_reason".split())


@pytest.fixture
def folder(command, tmp_path, monkeypatch):
    """A synthetic run with too few darks, a stuck pixel, a mask of most pixels and a pixel without a gain."""
    monkeypatch.chdir(tmp_path)
    run = sluice.synth("run", shape=(32, 48), darks=60, frames=400, photons=12)
    data = sluice.open(run.data)[:]
    data[:, 5, 6] = 9000
    np.save("data.npy", data)
    np.save("dark.npy", sluice.open(run.dark)[:])
    mask, gain = np.zeros((32, 48), np.uint8), np.full((32, 48), 150.0)
    mask[:, 20:], gain[7, 8] = 1, np.nan
    np.save("mask.npy", mask)
    np.save("gain.npy", gain)
    return tmp_path


def flags_of(options):
    def text(value):
        return ":".join(map(str, value)) if isinstance(value, tuple) else str(value)

    return [f"--{name.replace('_', '-')}={text(value)}" for name, value in options.items()]


def essence(report, warned, folder):
    """Leaves out the name of the frames, and each front end's spelling of the mask's option."""
    names = rf"tcp://\S+?(?=: )|[Aa]cquisition 1|data\.npy|{re.escape(str(folder))}/|--write-mask|Search\.mask"
    kept = {key: value for key, value in report.items() if key not in INCIDENTAL | {"warnings"}}
    return kept, sorted(re.sub(names, "", warning) for warning in warned)


def from_python(stage, options, output):
    if stage == "find":
        search = sluice.Search("data.npy", **options)
        search.write(output)
        return search.summary
    made = getattr(sluice, {"hist": "histogram"}.get(stage, stage))("data.npy", output=output, **options)
    return made if isinstance(made, dict) else made.summary


DARKS = {"dark": "dark.npy", "mask": "mask.npy"}
STAGES = {
    "find": DARKS | {"size": 5, "sigma": 4.5, "common_mode": "frame"},
    "hist": DARKS | {"bins": 40, "range": (-200, 1800), "common_mode": "row"},
    "energy": DARKS | {"gain": "gain.npy", "photon_energy": 8.05},
    "sum": DARKS | {"gain": "gain.npy", "region": "2:9,:"},
    "filter": {"chain": "blur,sobel", "scale": (4000, 7000)},
    "events": DARKS | {"seed_sigma": 6, "neighbour_sigma": 3, "neighbours": 4},
}
PLAIN = {"find": {"threshold": "fixed"}, "hist": {"gate": 0, "common_mode": "none"}}


def test_every_stage_is_tried(command):
    assert set(re.search(r"do with the frames:\s+([\w,]+)", command.run("live", "--help").stdout)[1].split(",")) == set(
        STAGES
    )


@pytest.mark.parametrize(("stage", "options"), [*STAGES.items(), *((s, STAGES[s] | o) for s, o in PLAIN.items())])
def test_all_front_ends_give_the_same_outputs_report_and_warnings(command, folder, stage, options):
    flags, extension = flags_of(options), ".clust" if stage == "find" else ".npy"
    said = {}

    report = command(stage, "data.npy", *flags, "-o", "command" + extension)
    said["command"] = report, report["warnings"]

    with beamline_in(command, folder) as beamline:
        replay, addresses = beamline.replay("data.npy", "--fps", 2000)
        report = beamline.start(
            "live", *addresses, "--once", "--stage", stage, *flags, "-o", "live" + extension
        ).finish()
        replay.finish()
    said["live"] = report["acquisitions"][0]["result"], report["warnings"]

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = from_python(stage, options, "python" + extension)
    assert report["warnings"] == [str(warning.message) for warning in caught]
    said["python"] = report, report["warnings"]

    submit = ["submit", stage, "data.npy", *flags, "-o", "task" + extension]
    command(*submit, "--plan-only")
    report = command(*submit, "--task", 0)
    said["task"] = report, report["warnings"]
    merged = command("merge", f"task{extension}.parts", "-o", "task" + extension)
    assert merged["warnings"] == [f"task 0: {warning}" for warning in report["warnings"]]
    assert command(*submit, "--plan-only")["complete"]

    expected = essence(*said["command"], folder)
    assert expected[0]["frames"] == 400 and len(expected[1]) >= (stage != "filter") * 2
    for front_end in ("live", "python", "task"):
        assert essence(*said[front_end], folder) == expected, front_end
        for ending in [extension, *[".pixels.npy"] * (stage == "events")]:
            assert (folder / f"{front_end}{ending}").read_bytes() == (folder / f"command{ending}").read_bytes()


@pytest.mark.parametrize(("stage", "shards"), [("energy", 3), ("filter", 3), ("events", 1)])
def test_frames_and_events_merge_from_several_tasks(command, folder, stage, shards):
    np.save("more.npy", np.load("data.npy")[::-1])
    flags = flags_of(STAGES[stage])
    plan = command("submit", stage, "data.npy", "more.npy", *flags, "--shards", shards, "-o", "all.npy", "--plan-only")
    assert len(plan["tasks"]) == 2 * shards
    for task in plan["tasks"]:
        command(*task["command"][1:])
    command(*plan["merge_command"][1:])

    for name in ("data", "more"):
        command(stage, f"{name}.npy", *flags, "-o", f"{name}_alone.npy")
    first, second = np.load("data_alone.npy"), np.load("more_alone.npy")
    if stage == "events":
        pixels = [np.load(f"{name}_alone.pixels.npy") for name in ("data", "more")]
        assert np.load("all.pixels.npy").tobytes() == np.concatenate(pixels).tobytes()
        assert command("info", "all.npy")["summary"]["events"] == len(first) + len(second)
        second["first"] += len(pixels[0])
    else:
        assert sluice.open("all.npy").numbers().tolist() == 2 * list(range(400))
    assert np.load("all.npy").tobytes() == np.concatenate([first, second]).tobytes()


def test_parts_are_stale_once_an_option_or_a_gain_changes(command, folder):
    submit = ["submit", "energy", "data.npy", "--dark", "dark.npy", "--gain", "gain.npy", "-o", "keV.npy"]
    command(*submit, "--plan-only")
    command(*submit, "--task", 0)
    assert command(*submit, "--plan-only", "--threads", 1)["tasks"][0]["state"] == "done"
    assert "other inputs or settings" in command.fails(*submit, "--plan-only", "--photon-energy", 8)
    np.save("gain.npy", np.full((32, 48), 140.0))
    assert "other inputs or settings" in command.fails(*submit, "--plan-only")


def job(command, *args):
    plan = command("submit", *args, "--plan-only")
    for task in plan["tasks"]:
        command(*task["command"][1:])
    command(*plan["merge_command"][1:])


def test_jobs_with_other_gains_units_or_chains_do_not_merge(command, folder):
    np.save("more.npy", np.load("data.npy")[::-1])
    np.save("other_gain.npy", np.full((32, 48), 140.0))
    energy, scale = ["--dark", "dark.npy", "--gain", "gain.npy"], ["--scale", "0:9000"]
    job(command, "energy", "data.npy", *energy, "-o", "keV.npy")
    job(command, "filter", "data.npy", *scale, "--chain", "blur", "-o", "blurred.npy")
    for first, second, cause in [
        ("keV.npy", ["energy", *energy[:3], "other_gain.npy"], "different gains"),
        ("keV.npy", ["energy", *energy, "--photon-energy", 8], "photon_energy"),
        ("blurred.npy", ["filter", *scale, "--chain", "sobel"], "chain"),
    ]:
        job(command, *second, "more.npy", "-o", f"{cause}.npy")
        assert cause in command.fails("merge", first, f"{cause}.npy", "-o", "all.npy")
    job(command, "energy", "more.npy", *energy, "-o", "alike.npy")
    command("merge", "keV.npy", "alike.npy", "-o", "all.npy")
    assert len(np.load("all.npy")) == 800


def test_parts_of_events_are_whole_and_not_cut(command, folder):
    events = ["events", "data.npy", "--dark", "dark.npy"]
    job(command, *events, "--frames", ":200", "-o", "a.npy")
    job(command, *events, "--frames", "200:", "-o", "b.npy")
    assert "pieces of one run" in command.fails("merge", "a.npy", "a.pixels.npy", "b.pixels.npy", "-o", "all.npy")
    assert "input" in command.fails("merge", "a.npy", "-o", "a.pixels.npy", "--force")

    (folder / "a.npy").unlink()
    pixels = folder / "a.npy.parts/part-0000.pixels.npy"
    pixels.write_bytes(pixels.read_bytes()[:-16])
    plan = command("submit", *events, "--frames", ":200", "-o", "a.npy", "--plan-only", "--force")
    assert plan["tasks"][0]["state"] != "done"


def test_merged_events_count_the_frames_that_are_missing_at_a_cut(command, testdata, tmp_path):
    run = unpack(testdata, "receiver/moench_discardpartial", tmp_path) / "run_master_0.json"
    events = ["events", run, "--subtracted", "--seed-value", 16000, "-o"]
    job(command, *events, tmp_path / "cut.npy", "--shards", 3)
    whole = command(*events, tmp_path / "whole.npy")
    assert command("info", tmp_path / "cut.npy")["summary"]["missing_frames"] == whole["missing_frames"] == 1


def test_a_part_may_be_named_like_the_pixels_of_events(command, folder):
    np.save("more.npy", np.load("data.npy")[::-1])
    for data, name in (("data.npy", "a.npy"), ("more.npy", "b.pixels.npy")):
        command("hist", data, "--range", "0:9000", "--bins", 4, "-o", name)
    assert command("merge", "a.npy", "b.pixels.npy", "-o", "all.npy")["frames"] == 800


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("energy --dark dark.npy --gain small.npy", "small.npy is 2x2"),
        ("energy --pedestal small.npy --gain gain.npy", "small.npy is 2x2"),
        ("events --subtracted --noise-map small.npy", "noise map is 2x2"),
        ("filter --chain blur", "--scale"),
    ],
)
def test_submit_refuses_what_every_task_would(command, folder, args, cause):
    np.save("small.npy", np.ones((2, 2)))
    assert cause in command.fails("submit", *args.split(), "data.npy", "-o", "all.npy", "--plan-only")
    assert not (folder / "all.npy.parts").exists()


def test_submit_does_not_judge_the_tasks_memory_by_its_own(command, tmp_path):
    np.save(data := tmp_path / "data.npy", np.zeros((2, 1000, 1000), np.uint16))
    hist = ["hist", data, "--range", "0:9", "--bins", 1 << 20, "--device", "cpu", "-o", tmp_path / "h.npy"]
    assert "memory" in command.fails(*hist) and command("submit", *hist, "--plan-only")["tasks"]


def test_runs_darks_and_flat_fields_with_different_rois_are_refused(command, testdata, tmp_path):
    first = unpack(testdata, "receiver/moench_roi", tmp_path)
    master = shutil.copytree(first, tmp_path / "second") / "run_master_0.json"
    fields = json.loads(master.read_text())
    fields["Receiver Roi"] |= {end: fields["Receiver Roi"][end] + 1 for end in ("xmin", "xmax")}
    master.write_text(json.dumps(fields))
    data = next(master.parent.glob("*.raw"))
    data.write_bytes(data.read_bytes()[:-2] + b"\1\1")  # or it would be the same run
    hist = ["hist", first / master.name, master, "--range", "0:9", "-o", tmp_path / "all.npy"]
    assert "different ROIs" in command.fails(*hist) and "different ROIs" in command.fails("submit", *hist, "--dry-run")
    data = first / master.name
    assert "different ROIs" in command.fails("find", data, "--dark", master, "-o", tmp_path / "found.clust")
    assert "different ROIs" in command.fails(
        "find", data, "--dark", data, "--flat", master, "--image", tmp_path / "i.npy"
    )
    command("convert", master, "-o", converted := tmp_path / "converted.npy")
    assert "different ROIs" in command.fails("find", data, "--dark", converted, "-o", tmp_path / "found.clust")


@pytest.mark.filterwarnings("ignore::sluice.DataWarning")
def test_a_pedestal_serves_only_the_pixels_that_it_was_measured_from(command, folder):
    order = np.arange(32 * 48, dtype=np.int32).reshape(32, 48)
    np.save("map.npy", order[::-1])
    np.save("gain.npy", np.ones((32, 48)))
    data, dark = "run/data_master_0.json", "run/dark_master_0.json"
    command("pedestal", dark, "--pixel-map", "map.npy", "-o", "saved.npy")
    sluice.Pedestal.load("saved.npy").save("resaved.npy")
    measured = sluice.pedestal(sluice.open(dark, pixel_map="map.npy"))
    shutil.copy("map.npy", "copy.npy")
    np.save("map.npy", order[:, ::-1])

    for stage, *flags in (["find"], ["hist", "--range=0:9"], ["events"], ["energy", "--gain=gain.npy"]):
        job = [stage, data, *flags, "--pedestal", "resaved.npy", "-o", f"{stage}.npy"]
        for other in ([], ["--pixel-map", "map.npy"]):
            assert "different pixel maps" in command.fails(*job, *other)
            assert "different pixel maps" in command.fails("submit", *job, *other, "--dry-run")
        command(*job, "--pixel-map", "copy.npy")
    for attempt in (sluice.find, lambda data, pedestal: sluice.energy(data, pedestal=pedestal, gain="gain.npy")):
        with pytest.raises(sluice.Error, match="different pixel maps"):
            attempt(data, pedestal=measured)
        assert len(attempt(sluice.open(data, pixel_map="copy.npy"), pedestal=measured))


@pytest.mark.filterwarnings("ignore::sluice.DataWarning")
@pytest.mark.parametrize("name", ["jungfrau_roi", "jungfrau_2mod_roi_second_only"])
def test_two_jungfrau_runs_with_an_roi_give_the_commands_energies(command, testdata, tmp_path, name):
    first = unpack(testdata, f"receiver/{name}", tmp_path)
    runs = [folder / "run_master_0.json" for folder in (first, shutil.copytree(first, tmp_path / "second"))]
    gains = [tmp_path / f"M{module}.bin" for module in range(1 + ("2mod" in name))]
    for seed, path in enumerate(gains):
        np.random.default_rng(seed).uniform(30, 50, (4, 512, 1024)).tofile(path)
    np.save(pedestal := tmp_path / "pedestal.npy", np.full((3, *sluice.open(runs[0]).shape[1:]), 1000.0))

    command("energy", *runs, "--pedestal", pedestal, *(f"--gain={path}" for path in gains), "-o", tmp_path / "keV.npy")
    both, one = (sluice.energy(data, pedestal=pedestal, gain=gains) for data in (runs, runs[0]))
    assert both.tobytes() == np.load(tmp_path / "keV.npy").tobytes() == 2 * one.tobytes()
    assert np.isfinite(one).any()


# What a flag is in Python, where it is no keyword of the job's own function.
ELSEWHERE = {
    "sluice.open": "detector dataset shape dtype join pixel-map gap-pixels roi-index scan allow-missing-ports "
    "geometry double-pixels",
    "Frames.part": "frames",
    "the summary": "explain",
    "read_clusters": "size salvage",
    "no Python": "help json version",
}


@pytest.mark.parametrize(
    ("job", "functions", "saved"),
    [
        ("find", [sluice.Search, sluice.Search.write, sluice._image.placing_options], "output"),
        ("hist", [sluice.histogram], ""),
        ("energy", [sluice.energy], ""),
        ("filter", [sluice.filter], ""),
        ("events", [sluice.events], ""),
        ("image", [sluice.image], "output write-tables"),
        ("calibrate", [sluice.calibrate], "output force"),
        ("fit", [sluice.fit], "output force"),
        ("convert", [sluice.convert], "device"),
        ("compare", [sluice.compare], ""),
        ("report", [sluice.report], ""),
        ("synth", [sluice.synth], "output"),
    ],
)
def test_python_has_every_option_of_a_job(command, job, functions, saved):
    keywords = {name.replace("_", "-") for function in functions for name in inspect.signature(function).parameters}
    if "experiment" in keywords:
        keywords |= {name.replace("_", "-") for name in sluice._experiment.Experiment.__annotations__}
    flags = set(re.findall(r"^ +(?:-\w, )?--(?:\[no-\])?([\w-]+)", command.run(job, "--help").stdout, re.MULTILINE))
    assert flags and flags - keywords <= set(" ".join([*ELSEWHERE.values(), saved]).split())


def same_files(folder, *pairs):
    return all((folder / a).read_bytes() == (folder / b).read_bytes() for a, b in pairs)


@pytest.mark.filterwarnings("ignore::sluice.DataWarning")
def test_python_saves_what_the_command_writes(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = sluice.synth("run", shape=(16, 16), darks=200, frames=6000, photons=5)
    command("find", run.data, "--dark", run.dark, "-o", "run.clust")

    command("calibrate", "run.clust", "--energy", 8.05, "-o", "theirs.npy")
    pickle.loads(pickle.dumps(sluice.calibrate("run.clust", energy=8.05))).save("ours.npy")
    endings = [".npy", ".npy.json", "_noise.npy", "_mask.npy", "_maps.png", "_fits.png"]
    assert same_files(tmp_path, *((f"ours{ending}", f"theirs{ending}") for ending in endings))
    with pytest.raises(FileExistsError, match="`force`"):
        sluice.calibrate("run.clust", energy=8.05).save("ours.npy")

    command(
        "image", "run.clust", "--flat", "run.clust", "--energy", "950:1400", "--energy", "1400:", "-o", "theirs.tif"
    )
    sluice.image("run.clust", flat="run.clust", energy=[(950, 1400), (1400, None)]).save("ours.tif")
    assert same_files(tmp_path, ("ours.tif", "theirs.tif"), ("ours.tif.json", "theirs.tif.json"))

    command("find", run.data, "--dark", run.dark, "--flat", "run.clust", "--zoom", 2, "--image", "direct.npy")
    sluice.Search(run.data, dark=run.dark).write(image="searched.npy", flat="run.clust", zoom=2)
    assert same_files(tmp_path, ("searched.npy", "direct.npy"), ("searched.npy.json", "direct.npy.json"))

    command("convert", run.data, "--frames", "5:9", "-o", "their_frames.npy")
    sluice.open(run.data).part(5, 9).save("our_frames.npy")
    assert same_files(
        tmp_path, ("our_frames.npy", "their_frames.npy"), ("our_frames.npy.json", "their_frames.npy.json")
    )


@pytest.mark.filterwarnings("ignore::sluice.DataWarning")
def test_python_converts_compares_and_reports(command, folder):
    command("find", "data.npy", "--dark", "dark.npy", "-o", "run.clust")
    clusters = sluice.read_clusters("run.clust")

    theirs = command("convert", "run.clust", "--roi", "0:20,:", "--energy", "900:", "--reduce", 2, "-o", "theirs.clust")
    ours = sluice.convert("run.clust", "ours.clust", roi=((0, 20), (None, None)), energy=(900, None), reduce=2)
    assert ours == theirs | {"output": "ours.clust"} and ours["left_out"] > 0
    assert same_files(folder, ("ours.clust", "theirs.clust"), ("ours.clust.json", "theirs.clust.json"))
    sluice.convert(clusters, "array.parquet")
    assert sluice.read_clusters("array.parquet").tobytes() == clusters.tobytes()
    sluice.convert(np.load("data.npy")[:3], "three.tif")
    np.testing.assert_array_equal(sluice.open("three.tif")[:], np.load("data.npy")[:3])

    assert sluice.compare("run.clust", "array.parquet") == command("compare", "run.clust", "array.parquet")
    assert sluice.compare(clusters, clusters[:-1])["only_in_a"] == 1

    ours = sluice.report("run.clust", "ours.html", title="<b>")
    theirs = command("report", "run.clust", "--title", "<b>", "-o", "theirs.html")
    assert ours["sections"] == theirs["sections"] and same_files(folder, ("ours.html", "theirs.html"))


@pytest.mark.filterwarnings("ignore::sluice.DataWarning")
def test_events_in_memory_are_those_of_the_files(command, folder):
    command("events", "data.npy", "--dark", "dark.npy", "-o", "events.npy")
    found = sluice.events(np.load("data.npy"), dark=np.load("dark.npy"))
    for ours, name in ((found.table, "events.npy"), (found.pixels, "events.pixels.npy")):
        assert len(ours) > 1000 and ours.dtype == np.load(name).dtype and ours.tobytes() == np.load(name).tobytes()


@pytest.mark.filterwarnings("ignore::sluice.DataWarning")
def test_darks_and_a_flat_field_are_read_as_the_data_are(command, folder):
    np.save("map.npy", np.arange(32 * 48, dtype=np.int32)[::-1].reshape(32, 48))
    data, dark = "run/data_master_0.json", "run/dark_master_0.json"
    command("find", data, "--dark", dark, "--flat", data, "--pixel-map", "map.npy", "--image", "theirs.npy")
    mapped = sluice.open(data, pixel_map="map.npy")
    for name, darks, flat in (("path.npy", dark, data), ("frames.npy", sluice.open(dark, pixel_map="map.npy"), mapped)):
        sluice.Search(mapped, dark=darks).write(image=name, flat=flat)
        assert same_files(folder, (name, "theirs.npy"))
    by_whole_path = sluice.open(dark, pixel_map=folder / "map.npy")
    assert sluice.find(mapped, dark=by_whole_path).tobytes() == sluice.find(mapped, dark=dark).tobytes()
    sluice.Search(mapped, dark=sluice.open(dark)).write(image="stored.npy", flat=sluice.open(data))
    assert same_files(folder, ("stored.npy", "theirs.npy"))
    with pytest.raises(sluice.Error, match="different pixel maps, none and map.npy"):
        sluice.find(data, dark=sluice.open(dark, pixel_map="map.npy"))


@pytest.mark.filterwarnings("ignore::sluice.DataWarning")
def test_clusters_are_refused_with_only_the_option_for_frames_that_was_given(command, folder):
    command("find", "data.npy", "--dark", "dark.npy", "-o", "found.clust")
    for keyword, value in (("dark", "dark.npy"), ("trace", "trace.json")):
        with pytest.raises(sluice.Error, match=f"found.clust holds clusters, and `{keyword}` applies only to frames$"):
            sluice.histogram("found.clust", range=(0, 1000), **{keyword: value})
    with pytest.raises(sluice.Error, match="found.clust holds clusters, and `trace` applies only to frames$"):
        sluice.convert("found.clust", "found.parquet", trace="trace.json")


@pytest.mark.filterwarnings("ignore::sluice.DataWarning")
def test_python_refuses_what_would_be_lost_or_scrambled(folder):
    clusters = sluice.find("data.npy", dark="dark.npy")
    image = sluice.image(clusters, flat=clusters, shape=(32, 48))
    ones = np.ones((32, 48))
    by_hand = sluice.Calibration(gain=ones, gain_error=ones, offset=None, noise=ones, status=0 * ones.astype("u1"))
    for attempt, cause in [
        (lambda: sluice.convert(clusters, "a.clust", noise_map=ones * np.nan), "column 0 is NaN"),
        (lambda: sluice.find("data.npy", dark="dark.npy", mask=""), "`mask` cannot be empty"),
        (lambda: dataclasses.replace(image, values=image.values.T).save("a.npy"), "not 1 image of 128x192"),
        (lambda: by_hand.save(""), "`path` cannot be empty"),
    ]:
        with pytest.raises(sluice.Error, match=cause):
            attempt()
    by_hand.save("by_hand.npy")
    np.testing.assert_array_equal(np.load("by_hand.npy"), ones)


def test_a_path_that_looks_like_an_option_stays_as_it_is(folder):
    (folder / "a --force `force`.npy").touch()
    with pytest.raises(FileExistsError, match=re.escape("a --force `force`.npy: file already exists; give `force` to")):
        sluice.open("data.npy").save("a --force `force`.npy")
