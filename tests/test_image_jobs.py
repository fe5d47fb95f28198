"""Batch jobs that place photons give what one command gives, and images of whole runs add up."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

SHAPE = (24, 32)
RUNS = ["run_9.npy", "run_10.npy"]
FIND = ["find", "--dark", "dark.npy"]
ENERGY = ["--energy", "1000:1450", "--energy", "500:800"]


@pytest.fixture(scope="module")
def made(reference, tmp_path_factory):
    """The second run has a line that the first lacks, so a task that learnt only from its own frames would differ."""
    folder, sensor = tmp_path_factory.mktemp("jobs"), reference.Sensor(4, SHAPE)
    np.save(folder / "dark.npy", sensor.read(200))
    np.save(folder / "flat.npy", sensor.read(900, sensor.light(900, 0.02)))
    np.save(folder / RUNS[0], sensor.read(500, sensor.light(500, 0.03)))
    np.save(folder / RUNS[1], sensor.read(400, sensor.light(400, 0.02, ((4.5, 1), (8.05, 1)))))
    photons = sensor.light(900, 0.04)
    np.save(folder / "half.npy", sensor.read(900, photons[(photons[:, 1] < 16) | (np.arange(len(photons)) % 4 == 0)]))
    return folder


@pytest.fixture(autouse=True)
def here(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run_job(sluice, *args):
    script = sluice.run("submit", *args, "--plan-only")
    assert script.returncode == 0, script.stderr
    return subprocess.run(["bash", "-e"], input=script.stdout, text=True, check=False, capture_output=True)


def complete(sluice, *args):
    done = run_job(sluice, *args)
    assert done.returncode == 0, done.stderr
    assert sluice("submit", *args, "--plan-only")["complete"]


def sidecar(path):
    return json.loads(Path(f"{path}.json").read_text())


def remove(*paths):
    for path in paths:
        Path(path).unlink()
        Path(f"{path}.json").unlink()


def same(a, b):
    return Path(a).read_bytes() == Path(b).read_bytes()


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--flat", "flat.npy", *ENERGY, "--by", "block=250"],
        ["--flat", "flat.npy", "--method", "matched"],
        ["--by", "file", "--zoom", 2],
    ],
)
def test_shards_give_the_image_and_the_photons_of_one_command(sluice, flags):
    one = sluice(*FIND, *RUNS, *flags, "-o", "one.clust", "--image", "one.npy", "--photons", "one_p.npy")
    outputs = ["-o", "all.clust", "--image", "all.npy", "--photons", "all_p.npy"]
    complete(sluice, *FIND, *RUNS, *flags, *outputs, "--one-run", "--shards", 3)
    assert same("all.npy", "one.npy") and same("all_p.npy", "one_p.npy") and same("all.clust", "one.clust")
    merged = sidecar("all.npy")
    assert [merged.get(key) for key in ("groups", "group_photons")] == [one.get("groups"), one.get("group_photons")]
    for key in ("frames", "placed", "windows", "light", "flat_totals"):
        assert merged["summary"].get(key) == one["imaging"].get(key)


def test_runs_share_their_tables_and_blocks_go_on(sluice):
    one = sluice(*FIND, *RUNS, "--image", "one.npy", "--by", "block=300")
    complete(sluice, *FIND, *RUNS, "--image", "all.h5", "--by", "block=300")
    merged = sidecar("all.h5")
    assert [g["frames"] for g in merged["groups"]] == [300] * 3 and merged["settings"]["tables"] == one["imaging"][
        "tables"
    ]
    assert merged["summary"]["light"] == one["imaging"]["light"] and len(merged["summary"]["light"]["lines"]) > 1
    np.testing.assert_allclose(merged["group_photons"], one["group_photons"], rtol=0.002)
    complete(sluice, *FIND, *RUNS, "--image", "files.png", "--by", "file", "--shards", 2)
    groups = sidecar("files.png")["groups"]
    assert [(g["name"], g["frames"]) for g in groups] == [(RUNS[0], 500), (RUNS[1], 400)]


def test_a_sample_as_its_own_flat_field_is_not_erased(sluice):
    Path("t.csv").write_text("frame,x\n" + "".join(f"{n},1\n" for n in range(600)))
    flags = [*FIND, "half.npy", "--flat", "half.npy", "--by", "t.csv"]
    sluice(*flags, "--image", "one.npy")
    complete(sluice, *flags, "--image", "all.npy", "--shards", 3)
    assert sidecar("all.npy")["summary"]["windows"][0]["correction"]["skipped"] and same("all.npy", "one.npy")


def test_a_table_stays_text_and_is_part_of_the_job(sluice):
    table = Path("it's $(touch hit) `touch hit`.csv")
    rows = "frame;$(touch hit)\n" + "".join(f"{n};=`touch hit`{n // 50}\n" for n in range(100))
    table.write_text(rows)
    job = [*FIND, RUNS[0], "--image", "i.npy", "--by", table, "--shards", 3]
    complete(sluice, *job)  # of which two tasks have no group
    merged = sidecar("i.npy")
    assert [g["value"] for g in merged["groups"]] == ["=`touch hit`0", "=`touch hit`1"] and not Path("hit").exists()
    assert merged["ungrouped_frames"] == 400 and np.load("i.npy").shape == (2, 96, 128)

    table.write_text("frame;x\n9000;1\n")
    remove("i.npy")
    assert "other inputs or settings" in sluice.fails("submit", *job, "--plan-only")
    assert "none of the 500 frames" in run_job(sluice, *job, "--force").stderr and not Path("i.npy").exists()


def test_a_task_is_done_only_with_all_its_parts(sluice):
    job = [*FIND, RUNS[0], "-o", "c.clust", "--image", "i.npy", "--flat", "flat.npy", "--shards", 3]
    complete(sluice, *job)
    sluice("merge", *sorted(Path("c.clust.parts").glob("part-*")), "-o", "c2.clust", "--image", "i2.npy")
    sluice("merge", *Path("c.clust.parts").glob("*.image.npy"), "-o", "i3.npy")
    assert same("c.clust", "c2.clust") and same("i.npy", "i2.npy") and same("i.npy", "i3.npy")
    assert "no parts for --photons" in sluice.fails("merge", "c.clust.parts", "-o", "x.clust", "--photons", "x.npy")

    remove("c.clust", "i.npy", "c.clust.parts/part-0002.image.npy")
    assert "are missing, of tasks 2" in sluice.fails("merge", "c.clust.parts", "-o", "c.clust", "--image", "i.npy")
    assert not Path("c.clust").exists()
    Path("c.clust.parts/part-0000.flat.npy").unlink()
    assert [task["state"] for task in sluice("submit", *job, "--plan-only")["tasks"]] == ["new", "done", "new"]
    complete(sluice, *job)
    assert same("i.npy", "i2.npy")
    shutil.copy(RUNS[1], "flat.npy")
    assert "changed after" in sluice.fails("submit", *job, "--task", 1)


def test_images_of_whole_runs_add_up(sluice):
    for flags in ([], ["--flat", "flat.npy"]):
        for run, name in zip(RUNS, ("a.npy", "b.tif"), strict=True):
            sluice(*FIND, run, *flags, "--image", name, "--by", "cycle=2", "--force")
        sluice("convert", "b.tif", "-o", "b.npy", "--force")
        merged = sluice("merge", "b.tif", "a.npy", "-o", "both.npy", "--force")
        np.testing.assert_array_equal(np.load("both.npy"), np.load("a.npy") + np.load("b.npy"), strict=True)
        assert [group["frames"] for group in merged["groups"]] == [450, 450]

    def refusal(*flags, name="other.npy"):
        sluice(*FIND, RUNS[0], "--flat", "flat.npy", "--image", name, "--force", *flags)
        return sluice.fails("merge", "a.npy", name, "-o", "none.npy")

    assert "counted twice" in refusal("--by", "cycle=2")
    assert "counted twice" in sluice.fails("merge", "a.npy", "both.npy", "-o", "none.npy")
    assert "one is grouped by cycle=2, and another not grouped" in refusal()
    assert "an image of counts" in refusal("--counts")
    assert "shades of grey" in refusal(name="other.png")
    assert not Path("none.npy").exists()


def test_dask_runs_images_and_energies(command):
    from distributed import Client

    import sluice.dask

    np.save("gain.npy", np.full(SHAPE, 147.0))
    frames = np.arange(500)
    by, windows = {"frame": frames, "laser": np.where(frames % 2, "on", "off")}, [(7, 10), (3, None)]
    flags = {"dark": "dark.npy", "gain": "gain.npy", "shards": 2}
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=2, **addresses) as client:
        info = sluice.dask.image(client, RUNS[0], "i.npy", by=by, energy=windows, flat=["flat.npy"], **flags)
        sluice.dask.energy(client, RUNS[0], "e.npy", **flags)
    one = sluice.Search(RUNS[0], dark="dark.npy").image(gain="gain.npy", by=by, energy=windows, flat="flat.npy")
    np.testing.assert_array_equal(np.load("i.npy"), one.values, strict=True)
    assert [group["value"] for group in info["groups"]] == ["off", "on"]
    command("energy", RUNS[0], "--dark", "dark.npy", "--gain", "gain.npy", "-o", "one.npy")
    assert same("e.npy", "one.npy")
