"""sluice live with a disk that fills, names that are taken, a slow stage and a kill, and sluice salvage."""

import contextlib
import json
import resource
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from beamline import unfinished
from helpers import wait_for

FRAMES = 600
FIND = ["--stage", "find", "--dark", "dark.npy"]


@pytest.fixture(scope="module")
def made(sluice, tmp_path_factory):
    """A synthetic run whose frames count from 0, and what the commands make of it."""
    folder = tmp_path_factory.mktemp("made")
    sluice("synth", "-o", folder, "--frames", FRAMES, "--darks", 150, "--photons", 90, "--shape", "64x96")
    for kind in ("data", "dark"):
        sluice("convert", folder / f"{kind}_master_0.json", "-o", folder / f"{kind}.npy")
        (folder / f"{kind}.npy.json").unlink()
    data, dark, flat = (folder / name for name in ("data.npy", "dark.npy", "flat.clust"))
    sluice("find", data, "--dark", dark, "-o", flat)
    sluice("find", data, "--dark", dark, "-o", folder / "c.npy", "--flat", flat, "--photons", folder / "p.npy")
    return folder


@pytest.fixture
def data(made, tmp_path):
    for name in ("dark.npy", "data.npy", "flat.clust", "flat.clust.json"):
        (tmp_path / name).symlink_to(made / name)
    return np.load(made / "data.npy")


def recording(path):
    """Returns the pixels, the frame numbers and the lost packets, as other libraries read them."""
    if path.suffix == ".h5":
        with h5py.File(path) as f:
            return [f["entry/data"][name][:] for name in ("data", "frame_number", "lost_packets")]
    runs = json.loads(path.with_suffix(".npy.json").read_text())["runs"]
    numbers = [run["first"] + i for run in runs for i in range(run["frames"])]
    return np.load(path), numbers, [run.get("lost_packets", 0) for run in runs for _ in range(run["frames"])]


def cluster_frames(path):
    if path.suffix == ".parquet":
        return pq.read_table(path)["frame"].to_numpy()
    if path.suffix == ".h5":
        with h5py.File(path) as f:
            return f["frame"][:]
    return np.load(path)["frame"] if path.suffix == ".npy" else None


def check_clusters(sluice, made, path, frames):
    """The file must hold exactly the clusters of the first so many frames."""
    expected, copy = np.load(made / "c.npy"), path.parent / "copy.npy"
    expected = expected[expected["frame"] < frames]
    assert sluice("convert", path, "-o", copy, "--force")["frames"] == frames
    assert np.load(copy).tobytes() == expected.tobytes()
    assert path.suffix == ".clust" or np.array_equal(cluster_frames(path), expected["frame"])


def check_photons(made, path, count):
    expected, photons = np.load(made / "p.npy"), np.load(path)
    assert len(photons) == count and photons.tobytes() == expected[:count].tobytes()
    assert count == len(expected) or expected["frame"][count] > photons["frame"][-1]


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1200k", "none", folder], capture_output=True).returncode:
        pytest.skip("only root can make a small disk")
    yield folder
    subprocess.run(["umount", "-l", folder], check=True)


@pytest.fixture(params=["file size", "disk"])
def cramped(request, beamline, tmp_path):
    """Starts live with the output in a folder that takes 1200 kB."""
    folder = request.getfixturevalue("small_disk") if request.param == "disk" else tmp_path

    def start(*flags):
        live, publisher = beamline.live(*[str(flag).replace("FOLDER", str(folder)) for flag in flags])
        if request.param != "disk":
            resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (1200 << 10, 1200 << 10))
        return live, publisher, folder

    return start


@pytest.mark.parametrize("name", ["r.npy", "r.h5"])
def test_a_full_disk_keeps_the_whole_frames(cramped, sluice, data, name):
    live, publisher, folder = cramped("--once", "--record", f"FOLDER/{name}")
    publisher.acquire(data, first=7)
    report = live.finish(status=1)
    pixels, numbers, _ = recording(folder / name)
    kept = len(pixels)
    assert kept >= 92 and np.array_equal(pixels, data[:kept]) and list(numbers) == list(range(7, 7 + kept))
    assert (report["recorded_frames"], report["unrecorded_frames"], report["lost_outputs"]) == (kept, FRAMES - kept, 1)
    (lost,) = report["acquisitions"][0]["lost_outputs"]
    assert (lost["kept"], lost["lost"], lost["kept_file"]) == (kept, FRAMES - kept, str(folder / name))
    assert name in report["error"] and sluice("info", folder / name)["frames"] == kept and not unfinished(folder)


@pytest.mark.parametrize("name", ["c.clust", "c.parquet", "c.npy", "c.h5"])
def test_a_full_disk_keeps_the_whole_clusters(cramped, sluice, made, data, tmp_path, name):
    live, publisher, folder = cramped("--once", *FIND, "-o", f"FOLDER/{name}")
    publisher.acquire(data, first=0)
    (acquisition,) = live.finish(status=1)["acquisitions"]
    (lost,) = acquisition["lost_outputs"]
    assert 100 < lost["kept"] == FRAMES - lost["lost"] and acquisition["result"]["frames"] == FRAMES
    for file in folder.glob(f"{name}*"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    check_clusters(sluice, made, tmp_path / name, lost["kept"])
    assert sluice("info", folder / name)["summary"]["cut_short"]["lost"] == lost["lost"] and not unfinished(folder)


def test_a_full_disk_keeps_the_whole_photons(cramped, made, data):
    live, publisher, folder = cramped("--once", *FIND, "--flat", "flat.clust", "--photons", "FOLDER/p.npy")
    publisher.acquire(data, first=0)
    (lost,) = live.finish(status=1)["acquisitions"][0]["lost_outputs"]
    assert lost["unit"] == "photon" and lost["kept"] + lost["lost"] == len(np.load(made / "p.npy"))
    check_photons(made, folder / "p.npy", lost["kept"])


def test_one_lost_output_among_good_acquisitions_fails_the_session(beamline, sluice, data, small_disk):
    publisher = beamline.publisher()
    command = [sluice.binary, "live", publisher.address, "--record", small_disk / "r.npy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as live:
        try:
            publisher.await_subscriber()
            publisher.acquire(data[:50])
            said = next(line for line in live.stdout if "free space" in line)
            publisher.acquire(data)
            lost = next(line for line in live.stdout if line.startswith("Acquisition 2"))
            live.send_signal(signal.SIGINT)
            assert live.wait(60) == 1
        finally:
            live.kill()
    assert "will last about" in said and "not recorded" in lost
    assert len(np.load(small_disk / "r.npy")) == 50 and 30 < len(np.load(small_disk / "r_2.npy")) < 50


def test_a_taken_name_moves_the_outputs_to_the_next(beamline, sluice, data, tmp_path):
    (tmp_path / "r.npy").write_text("at the start")
    live, publisher = beamline.live("--once", *FIND, "-o", "c.clust", "--write-mask", "m.npy", "--record", "r.npy")
    publisher.acquire(data[:20], first=0, end=False)
    live.reaches("frames_recorded_total", 20)
    for name in ("r_2.npy", "r_3.npy.json", "m_2.npy"):
        (tmp_path / name).write_text("meanwhile")
    publisher.end()
    (acquisition,) = live.finish()["acquisitions"]
    assert acquisition["record_file"] == "r_4.npy" and np.array_equal(np.load(tmp_path / "r_4.npy"), data[:20])
    assert (acquisition["result"]["output"], acquisition["result"]["mask_file"]) == ("c_3.clust", "m_3.npy")
    assert sluice("info", tmp_path / "c_3.clust")["frames"] == 20 and not unfinished(tmp_path)
    assert (tmp_path / "r.npy").read_text() == "at the start" and (tmp_path / "r_2.npy").read_text() == "meanwhile"
    assert "r_4.npy" in live.log.read_text() and "force" not in live.log.read_text()


@pytest.mark.parametrize("name", ["r.npy", "r.h5"])
def test_two_sessions_share_a_name_and_nothing_advises_force(beamline, sluice, data, tmp_path, name):
    sessions = [beamline.live("--once", "--record", name) for _ in range(2)]
    for i, (live, publisher) in enumerate(sessions):
        publisher.acquire(data[i : i + 5], end=False)
        live.reaches("frames_recorded_total", 5)
    for _, publisher in sessions:
        publisher.end()
    files = [live.finish()["acquisitions"][0]["record_file"] for live, _ in sessions]
    assert sorted(files) == [name, name.replace("r.", "r_2.")]
    for i, file in enumerate(files):
        assert np.array_equal(recording(tmp_path / file)[0], data[i : i + 5])
    refusal = sluice.fails("convert", tmp_path / "data.npy", "-o", tmp_path / name)
    assert "it is a recording" in refusal and "force" not in refusal


def test_force_replaces_only_what_was_there_at_the_start(beamline, data, tmp_path):
    (tmp_path / "r.h5").write_text("old")
    live, publisher = beamline.live("--record", "r.h5", "--force")
    publisher.acquire(data[:3])
    publisher.acquire(data[:5], end=False)
    live.reaches("frames_recorded_total", 8)
    (tmp_path / "r_2.h5").write_text("meanwhile")
    assert [a["record_file"] for a in live.finish(interrupt=True)["acquisitions"]] == ["r.h5", "r_3.h5"]
    assert len(recording(tmp_path / "r.h5")[0]) == 3 and (tmp_path / "r_2.h5").read_text() == "meanwhile"


def test_force_never_replaces_a_recording_of_the_same_session(beamline, data, tmp_path):
    live, publisher = beamline.live("--record", "r.npy", "--force")
    publisher.acquire(data[:50], end=False)
    live.reaches("frames_recorded_total", 50)
    (tmp_path / "r.npy").write_text("meanwhile")
    publisher.end()
    wait_for((tmp_path / "r_2.npy").exists)
    publisher.acquire(data[:10])
    live.reaches("frames_recorded_total", 60)
    live.finish(interrupt=True)
    assert [len(np.load(tmp_path / name)) for name in ("r_2.npy", "r_3.npy")] == [50, 10]


def fill(folder):
    with contextlib.suppress(OSError), open(folder / "filler", "ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


@pytest.mark.parametrize("name", ["c.parquet", "c.h5"])
@pytest.mark.parametrize("greedy", [False, True])
def test_a_disk_that_another_program_fills_costs_no_frame_that_was_written(
    beamline, sluice, data, small_disk, name, greedy
):
    frames, darks = 6000, np.load(small_disk.parent / "dark.npy")
    live, publisher = beamline.live("--once", *FIND, "--threshold", "fixed", "-o", small_disk / name)
    publisher.acquire([data[i % 50] if i % 500 == 0 else darks[i % 50] for i in range(frames)], end=False)
    live.reaches("frames_processed_total", frames)
    fill(small_disk)
    publisher.end()
    while greedy and live.process.poll() is None:
        fill(small_disk)
    live.process.communicate()
    assert greedy or live.process.returncode == 0
    (small_disk / "filler").unlink()
    sluice("salvage", small_disk)
    assert sluice("info", small_disk / name)["frames"] == frames


def test_a_histogram_has_its_room_from_the_start(beamline, data, small_disk):
    flags = ["--once", "--stage", "hist", "--dark", "dark.npy", "--range", "0:2000", "-o", small_disk / "h.npy"]
    refused = beamline.start("live", beamline.publisher().address, *flags).finish(status=1)
    assert "it needs 25 MB" in refused["error"]
    live, publisher = beamline.live(*flags, "--bins", 30)
    publisher.acquire(data[:300], end=False)
    live.reaches("frames_processed_total", 300)
    fill(small_disk)
    publisher.end()
    assert live.finish()["acquisitions"][0]["result"]["in_range"] == np.load(small_disk / "h.npy").sum() > 0


def test_an_output_that_cannot_be_started_is_counted_and_the_others_go_on(beamline, made, data, small_disk, tmp_path):
    outputs = ["-o", small_disk / "c.h5", "--record", small_disk / "r.npy", "--photons", "p.npy"]
    live, publisher = beamline.live("--once", *FIND, "--flat", "flat.clust", *outputs)
    fill(small_disk)
    publisher.acquire(data, first=0)
    lost = live.finish(status=1)["acquisitions"][0]["lost_outputs"]
    assert [(Path(o["intended_file"]).name, o["kept"], o["lost"]) for o in lost] == [
        ("r.npy", 0, FRAMES),
        ("c.h5", 0, FRAMES),
    ]
    check_photons(made, tmp_path / "p.npy", len(np.load(made / "p.npy")))
    assert not unfinished(small_disk)


def journal_count(folder, name):
    """Returns the frames that an output's journal has got to."""
    lines = [line for journal in folder.glob(f"{name}.*.journal") for line in journal.read_text().splitlines(True)]
    return max([0] + [json.loads(line).get("count", 0) for line in lines if line.endswith("\n")])


def kill(live):
    live.process.kill()
    live.process.wait()


@pytest.mark.parametrize("name", ["r.npy", "r.h5"])
def test_salvage_after_a_kill_gives_the_recording(beamline, sluice, data, tmp_path, name):
    live, publisher = beamline.live("--record", name)
    numbers = [n + 3 * (n > 40) for n in range(5, 105)]
    for number, pixels in zip(numbers, data, strict=False):
        publisher.send(pixels, number, 5, **{"completeImage": 0, "packetNumber": 1} if number == 9 else {})
    live.reaches("frames_recorded_total", 100)
    assert sluice("salvage", tmp_path)["in_use"] == [str(tmp_path / name)]
    kill(live)
    assert all(file.startswith(name) for file in unfinished(tmp_path)) and not (tmp_path / name).exists()

    live, publisher = beamline.live("--once", "--record", name)
    live.says(f"left {name} unfinished.* sluice salvage")
    publisher.acquire(data[:2])
    assert live.finish()["acquisitions"][0]["record_file"] == name.replace("r.", "r_2.")

    assert sluice("salvage", tmp_path)["salvaged"] == [{"output": str(tmp_path / name), "kept": 100, "unit": "frame"}]
    pixels, stored, lost = recording(tmp_path / name)
    assert np.array_equal(pixels, data[:100]) and list(stored) == numbers and list(np.nonzero(lost)[0]) == [4]
    assert not unfinished(tmp_path) and sluice("salvage", tmp_path)["salvaged"] == []


@pytest.mark.parametrize("name", ["c.clust", "c.parquet", "c.npy", "c.h5"])
def test_salvage_after_a_kill_gives_clusters_photons_and_the_image(beamline, sluice, made, data, tmp_path, name):
    imaging = ["--flat", tmp_path / "flat.clust", "--zoom", 2]
    live, publisher = beamline.live(*FIND, "-o", name, "--photons", "p.npy", "--image", "i.npy", *imaging)
    publisher.acquire(data, first=0, end=False)
    live.reaches("frames_processed_total", FRAMES)
    wait_for(lambda: journal_count(tmp_path, "i.npy") == FRAMES)
    kill(live)
    assert len(sluice("salvage", tmp_path)["salvaged"]) == 3 and not unfinished(tmp_path)
    check_clusters(sluice, made, tmp_path / name, FRAMES)
    check_photons(made, tmp_path / "p.npy", len(np.load(made / "p.npy")))
    sluice("find", made / "data.npy", "--dark", made / "dark.npy", *imaging, "--image", tmp_path / "again.npy")
    assert (tmp_path / "i.npy").read_bytes() == (tmp_path / "again.npy").read_bytes()
    sluice("report", *[tmp_path / file for file in (name, "p.npy", "i.npy")], "-o", tmp_path / "page.html")


def test_salvage_after_a_kill_gives_photons_and_the_image_without_a_flat_field(beamline, sluice, made, data, tmp_path):
    frames = np.tile(data, (1100 // FRAMES + 1, 1, 1))  # more than a stream holds back to learn from
    np.save(tmp_path / "long.npy", frames)
    live, publisher = beamline.live(*FIND, "--photons", "p.npy", "--image", "i.npy")
    publisher.acquire(frames, first=0, end=False)
    wait_for(lambda: journal_count(tmp_path, "i.npy") == len(frames))
    outputs = ["--photons", tmp_path / "want_p.npy", "--image", tmp_path / "want_i.npy"]
    want = sluice("find", tmp_path / "long.npy", "--dark", made / "dark.npy", *outputs)["imaging"]
    wait_for(lambda: journal_count(tmp_path, "p.npy") == want["placed"])
    kill(live)
    assert len(sluice("salvage", tmp_path)["salvaged"]) == 2 and not unfinished(tmp_path)
    for name in ("p.npy", "i.npy"):
        np.testing.assert_array_equal(np.load(tmp_path / name), np.load(tmp_path / f"want_{name}"))
    assert sluice("info", tmp_path / "i.npy")["summary"]["pile_up"] == want["pile_up"]


@pytest.mark.parametrize("name", ["p.parquet", "p.h5"])
def test_salvage_after_a_kill_gives_a_list_and_its_counts(beamline, sluice, made, data, tmp_path, name):
    live, publisher = beamline.live(*FIND, "--flat", "flat.clust", "--photons", name, "--photon-counts", "n.npy")
    publisher.acquire(data, first=0, end=False)
    live.reaches("frames_processed_total", FRAMES)
    wait_for(lambda: journal_count(tmp_path, "n.npy") == FRAMES)
    kill(live)
    assert len(sluice("salvage", tmp_path)["salvaged"]) == 2 and not unfinished(tmp_path)
    info = sluice("info", tmp_path / name)
    assert (info["frames"], info["rows"], info["cut_short"]["unit"]) == (FRAMES, 64, "photon")
    sluice("image", tmp_path / name, "--photons", tmp_path / "p.npy", "--photon-counts", tmp_path / "again.npy")
    check_photons(made, tmp_path / "p.npy", len(np.load(made / "p.npy")))
    assert (tmp_path / "n.npy").read_bytes() == (tmp_path / "again.npy").read_bytes()


@pytest.mark.parametrize("stage", ["hist --bins 50 --range -200:1800", "events", "energy --gain gain.npy"])
def test_salvage_after_a_kill_gives_the_other_stages(beamline, sluice, data, tmp_path, stage):
    np.save(tmp_path / "gain.npy", np.full(data.shape[1:], 150.0))
    words = [*stage.split(), "--dark", "dark.npy"]
    beamline.start(*words, "data.npy", "-o", "offline.npy").finish()
    live, publisher = beamline.live("--stage", *words, "-o", "out.npy")
    publisher.acquire(data, first=0, end=False)
    live.reaches("frames_processed_total", FRAMES)
    wait_for(lambda: journal_count(tmp_path, "out.npy") >= FRAMES)
    kill(live)
    sluice("salvage", tmp_path)
    assert (tmp_path / "out.npy").read_bytes() == (tmp_path / "offline.npy").read_bytes()
    assert sluice("info", tmp_path / "out.npy") and not unfinished(tmp_path)


def test_salvaged_clusters_count_their_lost_packets(beamline, sluice, data, tmp_path):
    live, publisher = beamline.live(*FIND, "-o", "c.clust")
    publisher.acquire(data[:10], end=False)
    publisher.send(data[10], 13, completeImage=0, packetNumber=1)
    live.reaches("frames_processed_total", 11)
    kill(live)
    sluice("salvage", tmp_path)
    info = sluice("info", tmp_path / "c.clust")
    assert (info["rows"], info["cols"], info["settings"]["dark"]) == (64, 96, "dark.npy")
    summary = info["summary"]
    assert (summary["missing_frames"], summary["incomplete_frames"]) == (2, 1) and summary["lost_packets"] > 0


def test_salvage_leaves_what_it_cannot_trust_and_replaces_nothing(beamline, sluice, data, tmp_path):
    live, publisher = beamline.live("--record", "r.npy", "--force")
    publisher.acquire(data[:30], end=False)
    live.reaches("frames_recorded_total", 30)
    (journal,) = tmp_path.glob("*.journal")
    wait_for(lambda: journal.read_text().splitlines()[-1].startswith('{"synced"'))
    kill(live)
    frames = tmp_path / journal.name.replace(".journal", ".unfinished")
    whole = frames.read_bytes()
    frames.write_bytes(whole[:50_000])
    before = unfinished(tmp_path)
    assert f"{frames} has 50000 bytes" in sluice.fails("salvage", tmp_path) and unfinished(tmp_path) == before

    frames.write_bytes(whole)
    (tmp_path / "r.npy").write_text("taken")
    (tmp_path / ".sluice-ABCDEFGHIJ.partial").write_text("of another release")
    report = sluice("salvage", tmp_path)
    assert np.array_equal(np.load(tmp_path / "r_2.npy"), data[:30]) and (tmp_path / "r.npy").read_text() == "taken"
    assert report["left"] == [str(tmp_path / name) for name in unfinished(tmp_path)] != []


def test_a_folder_that_is_renamed_keeps_its_recording(beamline, sluice, data, tmp_path):
    (tmp_path / "a").mkdir()
    live, publisher = beamline.live("--once", "--record", "a/r.npy")
    publisher.acquire(data[:5], end=False)
    live.reaches("frames_recorded_total", 5)
    (tmp_path / "a").rename(tmp_path / "b")
    publisher.acquire(data[5:9], first=6, frameIndex=5)
    assert "sluice salvage" in live.finish(status=1)["error"]
    sluice("salvage", tmp_path / "b")
    assert np.array_equal(np.load(tmp_path / "b/r.npy"), data[:9])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("find --dark dark.npy --flat flat.clust --energy 90000:99000 --image i.npy", "energy window"),
        ("find --dark dark.npy --flat data.npy --energy 90000:99000 --image i.npy", "energy window"),
        ("find --flat data.npy --energy 90000:99000 --image i.npy", "energy window"),
        ("find --dark dark.npy --flat dark.npy --photons p.npy", "dark.npy"),
        ("find --dark dark.npy --mask small.npy", "small.npy has one of 8x8"),
        ("find --dark small_darks.npy --flat flat.clust --image i.npy", "flat.clust has one of 64x96"),
        ("find --dark dark.npy --flat flat.clust --gain small.npy --image i.npy", "small.npy has one of 8x8"),
        ("find --dark dark.npy --flat flat.clust --zoom 256 --image i.tif", "i.tif"),
        ("energy --dark dark.npy --gain small.npy", "small.npy has one of 8x8"),
        ("events --subtracted --noise-map small.npy --mask mask.npy -o e.npy", "small.npy has one of 8x8"),
        ("hist --mask large.npy --bins 1000000 --device cpu -o h.npy", "memory"),
        (f"find -o {'x' * 248}.clust", "name too long"),
    ],
)
def test_what_can_be_checked_is_checked_before_any_frame(beamline, data, tmp_path, flags, message):
    np.save(tmp_path / "small.npy", np.full((8, 8), 0.0 if "--mask small" in flags else 9.0))
    np.save(tmp_path / "mask.npy", np.zeros((64, 96), np.uint8))
    np.save(tmp_path / "large.npy", np.zeros((1024, 1024), np.uint8))
    np.save(tmp_path / "small_darks.npy", np.load(tmp_path / "dark.npy")[:, :8, :8])
    live = beamline.start("live", beamline.publisher().address, "--stage", *flags.split())
    assert message in live.finish(status=1)["error"] and "Listening" not in live.log.read_text()
    assert not unfinished(tmp_path)


def test_a_range_past_the_end_is_told(beamline, data):
    live, publisher = beamline.live("--once", "--frames", "2:50")
    publisher.acquire(data[:10])
    assert "only 10 frames" in live.finish()["warnings"][0]
    replay, _ = beamline.replay("data.npy", "--frames", "590:700", "--no-wait", "--fps", 0)
    assert "stops at 600" in replay.finish()["warnings"][0]
