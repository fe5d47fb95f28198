"""Jobs without a scheduler, and what merge takes and refuses."""

import json
import os
import random
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import unseal
from scenes import K_ALPHA, Scenes, step

FIND = ["find", "--dark", "dark.npy", "--samples", 100]
HIST = ["hist", "--bins", 64, "--range", "4000:6400"]


@pytest.fixture(scope="module")
def runs(sluice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, exposure in (("run_9", 0), ("run_10", 1)):
        made = sluice("synth", "-o", folder / name, "--shape", "24x32", "--frames", 600, "--darks", 120,
                      "--exposure", exposure)  # fmt: skip
        sluice("convert", made["data"], "-o", folder / f"{name}.npy")
        sluice("convert", made["dark"], "-o", folder / ("other_dark.npy" if exposure else "dark.npy"))
    return folder


@pytest.fixture(autouse=True)
def here(runs, tmp_path, monkeypatch):
    shutil.copytree(runs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run_tasks(sluice, *args):
    plan = sluice("submit", *args, "--plan-only")
    for task in plan["tasks"]:
        if task["state"] == "new":
            subprocess.run(task["command"], check=True, capture_output=True)
    return [task["part"] for task in plan["tasks"]]


def run_job(sluice, *args):
    script = sluice.run("submit", *args, "--plan-only")
    assert script.returncode == 0, script.stderr
    return subprocess.run(["bash", "-e"], input=script.stdout, text=True, check=True, capture_output=True).stderr


def sidecar(path):
    return json.loads(Path(f"{path}.json").read_text())


def agree(sluice, a, b):
    found = json.loads(sluice.run("compare", a, b, "--tolerance", 1, "--json").stdout)
    return found["identical"] and found["matched"] > 1000 and found["a"]["frames"] == found["b"]["frames"]


@pytest.mark.parametrize("extension", ["clust", "parquet", "npy", "h5"])
def test_whole_runs_merge_exactly_in_every_format(sluice, extension):
    for run in ("run_9", "run_10"):
        sluice(*FIND, f"{run}.npy", "-o", f"{run}_found.{extension}")
        sluice(*FIND, f"{run}.npy", "-o", f"{run}.clust")
    merged = sluice("merge", *sorted(Path().glob("*_found.*")), "-o", f"all.{extension}")
    assert merged["parts"] == [f"run_9_found.{extension}", f"run_10_found.{extension}"]
    assert (merged["frames"], merged["missing_frames"]) == (1200, 0)
    sluice("convert", f"all.{extension}", "-o", "copy.clust")
    assert Path("copy.clust").read_bytes() == Path("run_9.clust").read_bytes() + Path("run_10.clust").read_bytes()
    assert "counted twice" in sluice.fails("merge", f"all.{extension}", "run_9.clust", "-o", "more.clust")

    run_job(sluice, *FIND, "run_9.npy", "run_10.npy", "-o", f"job.{extension}")
    sluice("convert", f"job.{extension}", "-o", "job_copy.clust")
    assert Path("job_copy.clust").read_bytes() == Path("copy.clust").read_bytes()


def damage(first_missing):
    """Gives run_9 gaps, lost packets, a hot and a stuck pixel, and a flash that stalls the pedestal."""
    frames = np.load("run_9.npy")
    frames[::8, 5, 6] += 2000  # too rare to be hot in one shard
    frames[:, 20, 25] = 9000
    frames[380:430] += 500
    np.save("run_9.npy", frames)
    meta = sidecar("run_9.npy")
    meta["crc32"] = [zlib.crc32(frames[i].tobytes()) for i in (0, -1)]
    meta["runs"] = [
        {"first": 1, "frames": 50},
        {"first": 54, "frames": 2, "lost_packets": 3, "lost_pixels": [[0, 64]]},
        {"first": 56, "frames": first_missing - 52},
        {"first": first_missing + 11, "frames": 600 - first_missing},
    ]
    Path("run_9.npy.json").write_text(json.dumps(meta))


@pytest.mark.parametrize(
    "options", [[], ["--frames", "100:"], ["--recover-after", 50], ["--size", 5, "--values", "float32"]]
)
def test_shards_count_what_the_whole_run_does_with_a_plain_rule(sluice, options):
    damage(first_missing=200)  # just where two shards meet
    mask = np.zeros((24, 32), bool)
    mask[0, :3] = True
    np.save("mask.npy", mask)
    args = [*FIND, "run_9.npy", "--mask", "mask.npy", "--threshold", "track", *options]
    whole = sluice(*args, "-o", "whole.clust")
    assert whole["missing_frames"] >= 7 and whole["masked_pixels"] == 3 and len(whole["health"]["stalls"]) == 1
    if not options:
        assert whole["lost_packets"] == 6 and whole["health"]["hot"]["count"] == whole["health"]["stuck"]["count"] == 1

    assert "7 frames are missing" in run_job(sluice, *args, "-o", "merged.clust", "--shards", 6)
    assert sidecar("merged.clust")["summary"] == sidecar("whole.clust")["summary"]
    assert sidecar("merged.clust")["runs"] == sidecar("whole.clust")["runs"]
    assert agree(sluice, "whole.clust", "merged.clust")


def same_summaries(merged, whole):
    """The corrections are merged from rounded figures, and so only come close."""
    ours, theirs = (sidecar(path)["summary"] for path in (merged, whole))
    pieced, measured = ours.pop("corrections"), theirs.pop("corrections")
    del pieced["shift"], measured["shift"], pieced["shift_frames"], measured["shift_frames"]
    assert ours == theirs and pieced.pop("hot") == measured.pop("hot")
    assert pieced == pytest.approx(measured, abs=0.5)


@pytest.mark.parametrize("options", [[], ["--frames", "100:"], ["--keep-hot"], ["--size", 5, "--values", "float32"]])
def test_shards_count_what_the_whole_run_does(sluice, options):
    damage(first_missing=200)
    args = [*FIND, "run_9.npy", *options]
    whole = sluice(*args, "-o", "whole.clust")
    assert whole["missing_frames"] >= 7 and whole["corrections"]["hot"] == [{"x": 6, "y": 5}]
    assert "7 frames are missing" in run_job(sluice, *args, "-o", "merged.clust", "--shards", 6)
    assert Path("merged.clust").read_bytes() == Path("whole.clust").read_bytes()
    same_summaries("merged.clust", "whole.clust")


@pytest.mark.parametrize(("threshold", "frames", "settling"), [("track", 9000, 3000), ("auto", 19_500, 13_000)])
@pytest.mark.parametrize("kind", ["faulty", "wandering", "calibrated"])
def test_shards_settle_on_a_sensor_that_is_not_ideal(sluice, kind, threshold, frames, settling):
    wander = ["--wander", 30] if kind == "wandering" else []
    flags = ["--shape", "32x32", "--frames", frames, "--darks", 120, "--drift", 0.02, *wander]
    made = sluice("synth", "-o", "long", *flags)
    for name in ("data", "dark"):
        sluice("convert", made[name], "-o", "stack.npy", "--force")
        stack = np.load("stack.npy")
        if kind == "faulty" and name == "data":
            stack[:, 4, 4], stack[:, 20, 9] = 9000, 0
            stack[:, :, 16:] -= (np.arange(frames) * 0.03).astype(np.uint16)[:, None, None]  # the other way
        np.save(f"long_{name}.npy", stack / np.float32(147) if kind == "calibrated" else stack)
    args = ["find", "long_data.npy", "--dark", "long_dark.npy", "--samples", 100, "--threshold", threshold]
    np.save("mask.npy", np.arange(32 * 32).reshape(32, 32) == 4 * 32 + 4)
    args += ["--mask", "mask.npy", *(["--common-mode", "frame"] if wander else [])]
    whole = sluice(*args, "-o", "whole.clust")
    run_job(sluice, *args, "--shards", 3, "-o", "merged.clust")
    task = sidecar("merged.clust.parts/part-0002.clust")["settings"]["origin"]["task"]
    assert 500 <= task["settled_frames"] < settling
    tolerance = 1 / 147 if kind == "calibrated" else 1
    found = json.loads(sluice.run("compare", "whole.clust", "merged.clust", "--tolerance", tolerance, "--json").stdout)
    assert found["only_in_a"] + found["only_in_b"] + found["values_differ"] <= whole["clusters"] / 10_000, found


@pytest.fixture(scope="module")
def flawed_run(reference, tmp_path_factory):
    """A run that drifts, wanders and steps. One pixel flickers throughout, and another from frame 9000 on."""
    scenes, frames, folder = Scenes(reference, (24, 32)), 39_000, tmp_path_factory.mktemp("flawed")
    shift = scenes.drift(frames, 0.01) + scenes.wander(frames, 20, (12, 16))
    shift += step(frames, 6000, 150) + step(frames, 25_900, -80)
    fires = K_ALPHA * (np.random.default_rng(1).random((2, frames)) < 0.2)
    shift[:, 5, 6] += fires[0]
    shift[9000:, 17, 25] += fires[1, 9000:]
    np.save(folder / "data.npy", scenes.data(frames, shift))
    np.save(folder / "dark.npy", scenes.darks(shift=scenes.wander(1000, 20, (12, 16), draw=1)))
    return folder


@pytest.mark.parametrize("with_darks", [True, False])
def test_shards_of_a_flawed_run_agree_with_the_whole(sluice, flawed_run, record_property, with_darks):
    args = ["find", flawed_run / "data.npy", *["--dark", flawed_run / "dark.npy"] * with_darks]
    whole = sluice(*args, "-o", "whole.clust")
    run_job(sluice, *args, "--shards", 3, "-o", "merged.clust")
    for task, first in ((1, 13_000), (2, 26_000)):
        settings = sidecar(f"merged.clust.parts/part-000{task}.clust")["settings"]
        assert 0 < settings["origin"]["task"]["settled_frames"] < first == settings["first_position"]
    found = json.loads(sluice.run("compare", "whole.clust", "merged.clust", "--tolerance", 1, "--json").stdout)
    differing = found["only_in_a"] + found["only_in_b"] + found["values_differ"]
    record_property("off", (differing, whole["clusters"]))
    assert differing <= whole["clusters"] / 10_000, found

    ours, merged = whole["corrections"], sidecar("merged.clust")["summary"]["corrections"]
    assert ours["hot"] == merged["hot"] == [{"x": 6, "y": 5}, {"x": 25, "y": 17}]
    assert merged["common_mode"] == "12x16" and merged["drift"] == pytest.approx(ours["drift"], abs=2)


def test_files_of_one_run_and_frames_stored_in_part(sluice):
    os.truncate(raw := next(Path("run_9").glob("data_d0_*.raw")), raw.stat().st_size - 100)
    args = [*FIND, "run_9/data_master_0.json", "run_10.npy"]
    assert sluice(*args, "-o", "whole.clust")["skipped_frames"] == 1
    run_job(sluice, *args, "-o", "merged.clust", "--one-run", "--shards", 5)
    same_summaries("merged.clust", "whole.clust")
    assert (
        sidecar("merged.clust")["settings"]["origin"]["inputs"]
        == sidecar("whole.clust")["settings"]["origin"]["inputs"]
    )


@pytest.mark.parametrize("options", [[], ["--dark", "dark.npy", "--gate", 0, "--range", "-100:1500"]])
def test_shards_of_a_histogram_merge_exactly(sluice, options):
    damage(first_missing=200)
    args = [*HIST, *options, "run_9.npy", "run_10.npy"]
    sluice(*args, "-o", "whole.npy")
    assert "7 frames are missing" in run_job(sluice, *args, "-o", "merged.npy", "--shards", 3)
    assert Path("merged.npy").read_bytes() == Path("whole.npy").read_bytes()
    merged, whole = sidecar("merged.npy"), sidecar("whole.npy")
    del merged["settings"]["origin"]["job"]
    assert merged == whole and whole["absent"] > 0


@pytest.mark.parametrize("stage", [["hist", "--bins", 64, "--range", "-100:1500"], ["events"]])
def test_other_stages_are_cut_into_shards_with_the_default_rule(sluice, stage):
    args = [*stage, "run_9.npy", "--dark", "dark.npy"]
    sluice(*args, "-o", "whole.npy")
    run_job(sluice, *args, "-o", "merged.npy", "--shards", 3)
    assert np.load("merged.npy").tobytes() == np.load("whole.npy").tobytes() and np.load("whole.npy").size > 1000


def test_tracked_histograms_merge_as_whole_runs_only(sluice):
    args = ["hist", "--dark", "dark.npy", "--threshold", "track", "--bins", 50, "--range", "-100:1500"]
    run_job(sluice, *args, "run_9.npy", "run_10.npy", "-o", "job.npy")
    for run in ("run_9", "run_10"):
        sluice(*args, f"{run}.npy", "-o", f"h_{run}.npy")
    np.testing.assert_array_equal(np.load("job.npy"), np.load("h_run_9.npy") + np.load("h_run_10.npy"))
    assert "--gate 0" in sluice.fails("submit", *args, "run_9.npy", "--shards", 2, "-o", "no.npy", "--dry-run")
    sluice(*args, "run_9.npy", "--frames", ":300", "-o", "a.npy")
    sluice(*args, "run_9.npy", "--frames", "300:", "-o", "b.npy")
    assert "pieces of one run" in sluice.fails("merge", "a.npy", "b.npy", "-o", "no.npy")


def test_histograms_cut_by_hand(sluice):
    for name, frames in {"a": ":200", "b": "200:400", "c": "400:", "d": "350:", "whole": ":"}.items():
        sluice(*HIST, "run_9.npy", "--frames", frames, "-o", f"{name}.npy")
    assert "frames 0:600" in sluice("merge", "c.npy", "a.npy", "b.npy", "-o", "all.npy")["warnings"][0]
    assert Path("all.npy").read_bytes() == Path("whole.npy").read_bytes()

    Path("copy.npy").write_bytes(Path("run_9.npy").read_bytes())
    sluice(*HIST, "copy.npy", "-o", "again.npy")
    sluice(*HIST, Path("run_9.npy").absolute(), "--frames", "100:", "-o", "respelt.npy")
    sluice(*HIST, "run_10.npy", "run_9.npy", "-o", "joined.npy")
    sluice(*HIST, "run_10.npy", "--bins", 32, "-o", "coarse.npy")
    sluice(*HIST, "run_10.npy", "-o", "damaged.npy")
    np.save("damaged.npy", np.load("damaged.npy") // 2)
    sluice(*HIST, "run_10.npy", "-o", "full.npy")
    np.save("full.npy", np.full((24, 32, 64), 2**32 - 1, np.uint32))
    unseal("full.npy")
    for other, cause in {
        "again": "both hold frames 0:600",
        "respelt": "both hold frames 100:600",
        "joined": "both hold frames 0:600",
        "coarse": "32 bins",
        "damaged": "damaged file",
        "full": "past the limit",
    }.items():
        assert cause in sluice.fails("merge", "whole.npy", f"{other}.npy", "-o", "no.npy")
    assert "frames 200:400 are missing" in sluice.fails("merge", "c.npy", "a.npy", "-o", "no.npy")
    assert "frames 350:400" in sluice.fails("merge", "a.npy", "b.npy", "d.npy", "-o", "no.npy")
    assert not list(Path().glob("no.npy*")) + list(Path().glob(".sluice*"))


def test_histograms_of_clusters_are_known_by_name(sluice):
    for run in ("run_9", "run_10"):
        sluice(*FIND, f"{run}.npy", "-o", f"{run}.clust")
    for ending in (".clust", ".clust.json"):
        shutil.copy(f"run_9{ending}", f"copy{ending}")
    inputs = {"a": ["run_9"], "b": ["run_10"], "both": ["run_10", "run_9"], "again": ["copy"]}
    for name, runs in inputs.items():
        sluice("hist", "--bins", 20, "--range", "0:3000", *(f"{run}.clust" for run in runs), "-o", f"{name}.npy")
    sluice("merge", "a.npy", "b.npy", "-o", "sum.npy")
    assert Path("sum.npy").read_bytes() == Path("both.npy").read_bytes()
    assert "run_9.clust, whose frames could be" in sluice.fails("merge", "a.npy", "both.npy", "-o", "no.npy")
    assert "very same counts" in sluice.fails("merge", "a.npy", "again.npy", "-o", "no.npy")


def test_parts_merge_in_any_order_and_only_when_complete(sluice):
    parts = run_tasks(sluice, *FIND, "run_9.npy", "--shards", 12, "-o", "out.clust")
    sluice("merge", "out.clust.parts", "-o", "folder.clust")
    everything = list(Path("out.clust.parts").glob("[!.]*"))
    random.Random(1).shuffle(everything)
    assert sluice("merge", *everything, "-o", "pattern.clust")["parts"] == parts
    assert Path("pattern.clust").read_bytes() == Path("folder.clust").read_bytes()

    for missing in (0, 5, 11):
        assert f"of tasks {missing};" in sluice.fails(
            "merge", *parts[:missing], *parts[missing + 1 :], "-o", "no.clust"
        )
    sluice("convert", parts[3], "-o", "copy.parquet")
    assert "counted twice" in sluice.fails("merge", *parts, "copy.parquet", "-o", "no.clust")
    assert "merge that job's parts first" in sluice.fails("merge", *parts, "folder.clust", "-o", "no.clust")
    assert "it is an input" in sluice.fails("merge", *parts, "-o", parts[0], "--force")
    others = run_tasks(sluice, *FIND, "run_10.npy", "--shards", 12, "-o", "other.clust")
    assert "different jobs" in sluice.fails("merge", *parts[:-1], others[-1], "-o", "no.clust")
    os.truncate(parts[7], os.path.getsize(parts[7]) - 40)
    assert parts[7] in sluice.fails("merge", *parts, "-o", "no.clust")

    again = sluice("submit", *FIND, "run_9.npy", "--shards", 12, "-o", "out.clust", "--plan-only")
    assert [task["index"] for task in again["tasks"] if task["state"] == "new"] == [7]


def test_merge_refuses_what_does_not_belong_together(sluice):
    np.save("mask.npy", np.eye(24, 32))
    shutil.copy("run_9.npy", "twin.npy")
    shutil.copy("run_9.npy.json", "twin.npy.json")
    sluice(*FIND, "run_9.npy", "-o", "a.clust")

    def refusal(*args):
        sluice(*args, "-o", "b.npy", "--force")
        return sluice.fails("merge", "b.npy", "a.clust", "-o", "no.clust")

    assert "sigma" in refusal(*FIND, "run_10.npy", "--sigma", 4)
    assert "common_mode" in refusal(*FIND, "run_10.npy", "--common-mode", "row")
    assert "5x5" in refusal(*FIND, "run_10.npy", "--size", 5)
    assert "masks" in refusal(*FIND, "run_10.npy", "--mask", "mask.npy")
    assert "counted twice" in refusal(*FIND, "twin.npy")
    assert "a histogram" in refusal(*HIST, "run_10.npy")
    assert "an image of corrected" in refusal("image", "a.clust", "--flat", "a.clust", "--zoom", 1)
    assert "not as sluice find wrote it" in refusal("convert", "a.clust", "--frames", ":100")
    sluice(*FIND, "run_10.npy", "-o", "bare.clust")
    bare = sidecar("bare.clust")
    del bare["settings"]["origin"]
    Path("bare.clust.json").write_text(json.dumps(bare))
    assert "does not say which darks" in sluice.fails("merge", "a.clust", "bare.clust", "-o", "no.clust")
    os.replace("other_dark.npy", "dark.npy")
    os.replace("other_dark.npy.json", "dark.npy.json")
    assert "different darks" in refusal(*FIND, "run_10.npy")


def test_a_changed_job_never_takes_old_parts(sluice):
    args = [*FIND, "run_9.npy", "--shards", 3, "-o", "out.clust"]
    run_tasks(sluice, *args)
    assert "give --force" in sluice.fails("submit", *args, "--sigma", 4, "--plan-only")
    assert "other settings" in sluice.fails("submit", *args, "--sigma", 4, "--task", 0)
    assert "tasks 0 to 2" in sluice.fails("submit", *args, "--task", 3)
    assert {t["state"] for t in sluice("submit", *args, "--threads", 1, "--plan-only")["tasks"]} == {"done"}

    np.save("run_9.npy", np.load("run_10.npy"))
    assert "changed after the job was planned" in sluice.fails("submit", *args, "--task", 0)
    run_job(sluice, *args, "--shards", 2, "--force")
    assert len(list(Path("out.clust.parts").glob("*.clust"))) == 2
    assert sluice("submit", *args, "--shards", 2, "--plan-only")["complete"]
    assert "give --force" in sluice.fails("submit", *args, "--plan-only")


def test_dry_run_passes_options_on_and_changes_nothing(sluice):
    before = set(Path().rglob("*"))
    args = ["submit", *FIND, "run_9.npy", "run_10.npy", "--shards", 4, "-o", "out.h5", "--dry-run"]
    args += ["--partition", "gpu", "--merge-partition", "cpu", "--sbatch=--qos=short", "--device", "gpu"]
    tasks, merge = (set(job["command"]) for job in sluice(*args, "--threads", 6, "--max-running", 2)["jobs"])
    assert {"--partition=gpu", "--gpus=1", "--qos=short", "--cpus-per-task=6", "--array=0-7%2"} <= tasks
    assert {"--partition=cpu", "--qos=short", "--dependency=afterany:ARRAY"} <= merge and "--gpus=1" not in merge
    tasks, merge = (" ".join(job["command"]) for job in sluice(*args, "--gres", "gpu:h100:1")["jobs"])
    assert "--gres=gpu:h100:1" in tasks and "--gpus" not in tasks and "--gres" not in merge
    assert set(Path().rglob("*")) == before


@pytest.mark.parametrize(
    ("option", "asks_for_gpus", "reaches_the_merge"),
    [
        ("--mem-per-gpu=4G", False, False),
        ("--gres-flags=enforce-binding", False, False),
        ("-pgpu", False, True),
        ("--constraint=gpu", False, True),
        ("--gres=lscratch:10", False, False),
        ("--gres=gpumem:10G,fast:gpu:1", False, False),
        ("--gres=lscratch:10,gpu:a100:1", True, False),
        ("--gres=gpu", True, False),
        ("--gres=shard:2", True, False),
        ("-G2", True, False),
        ("--gpus-per-node=2", True, False),
        ("--tres-per-task=gres/gpu:1", True, False),
    ],
)
def test_a_gpu_job_asks_for_gpus_once(sluice, option, asks_for_gpus, reaches_the_merge):
    jobs = sluice("submit", *FIND, "run_9.npy", "-o", "o.clust", "--dry-run", "--device=gpu", f"--sbatch={option}")
    tasks, merge = (job["command"] for job in jobs["jobs"])
    assert option in tasks and ("--gpus=1" in tasks) != asks_for_gpus and (option in merge) == reaches_the_merge


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([*FIND, "run_9.npy", "-o", "o.clust", "--photon-counts", "n.npy"], "--photon-counts"),
        ([*FIND, "run_9.npy", "-o", "o.clust", "--write-mask", "m.npy"], "--write-mask"),
        ([*FIND, "run_9.npy", "run_9/data_master_0.json", "-o", "o.clust"], "counted twice"),
        ([*FIND, "run_9.npy", "-o", "o.txt"], "ends in .clust"),
        ([*FIND, "run_9.npy", "-o", "nowhere/o.clust"], "no folder"),
        ([*FIND, "run_9.npy", "-o", "run_9.npy", "--force"], "it is an input"),
        ([*FIND, "run_9.npy", "-o", "o.clust", "--shards", 0], "--shards"),
        ([*FIND, "run_9.npy", "-o", "o.clust", "--mask", "dark.npy"], "dark.npy"),
        ([*FIND, "run_9.npy", "-o", "o.clust", "--sbatch=-G", "--sbatch=1"], "one option with its value"),
        (["hist", "run_9.npy", "-o", "o.npy"], "--range"),
        ([*HIST, "run_9.npy", "-o", "o.npy"], "sbatch is not on the PATH"),
    ],
)
def test_submit_refuses_before_it_queues(sluice, monkeypatch, args, cause):
    monkeypatch.setenv("PATH", "")
    assert cause in sluice.fails("submit", *args)
