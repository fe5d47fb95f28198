"""sluice live and replay against real libzmq, and the page in Chromium."""

import hashlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq
from beamline import MARKUP, PATIENCE, beamline_in, unfinished
from helpers import unpack, wait_for
from scenes import Scenes, step


@pytest.fixture(scope="module", autouse=True)
def idle_connection(sluice, tmp_path_factory):
    """It idles beside the other tests, so that the last one need not wait for a heartbeat's timeout."""
    with beamline_in(sluice, tmp_path_factory.mktemp("idle")) as made:
        yield *made.live("--once", heartbeat_timeout=4), time.monotonic() + 5


@pytest.fixture(scope="module")
def run(sluice, tmp_path_factory):
    """A synthetic run as arrays and as .npy files, whose frames count from 0."""
    folder = tmp_path_factory.mktemp("run")
    sluice("synth", "-o", folder, "--frames", 150, "--darks", 120, "--photons", 40, "--shape", "64x96")

    class Run:
        data_file, dark_file = folder / "data.npy", folder / "dark.npy"

    for kind in ("data", "dark"):
        sluice("convert", next(folder.glob(f"{kind}*master*")), "-o", folder / f"{kind}.npy")
        (folder / f"{kind}.npy.json").unlink()
    Run.data, Run.darks = np.load(Run.data_file), np.load(Run.dark_file)
    return Run


def same_bytes(folder, a, b):
    return (folder / a).read_bytes() == (folder / b).read_bytes()


def received(testdata, case, folder):
    folder = unpack(testdata, f"receiver/{case}", folder)
    return folder, json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize(
    "case",
    ["zmq_moench", "zmq_moench_2if", "zmq_jungfrau", "v6_zmq_jungfrau", "zmq_eiger_full_16", "v7_zmq_moench"],
)
def test_captured_streams_give_the_frames_of_their_files(beamline, sluice, testdata, tmp_path, case):
    folder, expected = received(testdata, case, tmp_path)
    ports = sorted((folder / "zmq").iterdir())
    flags = ["--pixel-map", "moench03"] if case == "v7_zmq_moench" else []
    live, *publishers = beamline.live("--once", "--record", "live.npy", *flags, ports=len(ports))
    for publisher, port in zip(publishers, ports, strict=True):
        parts = sorted(port.iterdir())
        for part, following in zip(parts, [*parts[1:], parts[0]], strict=True):
            publisher.socket.send(part.read_bytes(), zmq.SNDMORE if following.suffix == ".bin" else 0)
    report = live.finish()
    frames = np.load(tmp_path / "live.npy")
    assert [hashlib.sha256(f.tobytes()).hexdigest() for f in frames] == expected["sha256"]
    assert not any(report["faults"].values())
    # The numbers and the lost packets too.
    sluice("convert", folder / expected["master"], "-o", tmp_path / "file.npy")
    runs = [json.loads((tmp_path / f"{name}.npy.json").read_text())["runs"] for name in ("live", "file")]
    assert runs[0] == runs[1]


@pytest.mark.parametrize(
    "case", ["eiger_full_4", "eiger_full_12", "eiger_full_32", "eiger_quad_16", "jungfrau_2x2_2if"]
)
def test_ports_of_other_detectors_are_assembled_as_their_files_are(beamline, testdata, tmp_path, case):
    folder, expected = received(testdata, case, tmp_path)
    master = json.loads((folder / expected["master"]).read_text())
    grid, shape = [[master[key][axis] for axis in "xy"] for key in ("Geometry", "Pixels")]
    live, *publishers = beamline.live("--once", "--record", "live.npy", ports=grid[0] * grid[1])
    for port, publisher in enumerate(publishers):
        size = master["Image Size in bytes"]
        for record in np.fromfile(folder / f"run_d{port}_f0_0.raw", np.uint8).reshape(-1, 112 + size):
            row, column = record[34:38].view("<u2").tolist()
            keys = {"detshape": grid, "shape": shape, "row": row, "column": column, "quad": master.get("Quad", 0)}
            keys |= {"bitmode": expected["stored_bits"], "detType": int(record[46])}
            publisher.send(record[112:], int(record[:8].view("<u8")[0]), **keys)
        publisher.end()
    live.finish()
    assert [hashlib.sha256(f.tobytes()).hexdigest() for f in np.load(tmp_path / "live.npy")] == expected["sha256"]


def test_lost_packets_pass_through_replay(beamline, sluice, testdata, tmp_path):
    folder, expected = received(testdata, "moench_lost_nopad", tmp_path)
    replay, addresses = beamline.replay(folder / expected["master"], "--fps", 0)
    sluice("live", *addresses, "--once", "--record", tmp_path / "live.npy")
    replay.finish()
    sluice("convert", folder / expected["master"], "-o", tmp_path / "file.npy")
    runs = [json.loads((tmp_path / f"{name}.npy.json").read_text())["runs"] for name in ("live", "file")]
    assert runs[0] == runs[1] and runs[0][1]["lost_packets"] == 2


def test_libzmq_receives_a_replay_at_its_rate(beamline, run):
    replay, addresses = beamline.replay(run.data_file, "--fps", 300, "--frames", "0:100")
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.setsockopt(zmq.HEARTBEAT_IVL, 5)
        subscriber.setsockopt(zmq.HEARTBEAT_TIMEOUT, 1000 * PATIENCE)
        subscriber.setsockopt(zmq.RCVTIMEO, 1000 * PATIENCE)
        subscriber.subscribe("")
        subscriber.connect(addresses[0])
        for number, pixels in enumerate(run.data[:100]):
            text, payload = subscriber.recv_multipart()
            header = json.loads(text)
            assert payload == pixels.tobytes() and text.endswith(b"\n")
            assert (header["frameNumber"], header["frameIndex"], header["data"]) == (number, number, 1)
            assert (header["shape"], header["bitmode"], header["size"]) == ([96, 64], 16, len(payload))
        (text,) = subscriber.recv_multipart()
        assert json.loads(text)["data"] == 0
    report = replay.finish()
    assert report["frames"] == 100 and report["seconds"] >= 99 / 300


@pytest.mark.parametrize(
    ("stage", "output", "ports"),
    [
        ("find --dark DARK --size 5", ".clust", 2),
        ("find --dark DARK --image NAME_image.npy --flat DATA", ".clust", 1),
        ("find --dark DARK --image NAME_image.npy --flat DATA --method matched", ".clust", 1),
        ("find --dark DARK --image NAME_image.npy --photons NAME_photons.npy", ".clust", 2),
        ("find --image NAME_image.npy --photons NAME_photons.npy", ".clust", 1),
        ("find --dark DARK --image NAME_image.npy --method matched", ".clust", 1),
        ("hist --dark DARK --bins 50", ".npy", 1),
        ("hist --bins 50 --range 0:10000", ".npy", 4),
        ("energy --pedestal PEDESTAL --gain GAIN", ".npy", 1),
        ("filter --chain blur,sobel --scale 0:8192", ".npy", 2),
    ],
)
def test_exact_live_equals_offline(beamline, sluice, run, tmp_path, stage, output, ports):
    np.save(tmp_path / "gain.npy", np.full(run.data.shape[1:], 150, np.float32))
    sluice("pedestal", run.dark_file, "-o", tmp_path / "pedestal.npy")
    files = {"DARK": run.dark_file, "DATA": run.data_file, "PEDESTAL": "pedestal.npy", "GAIN": "gain.npy"}

    def words(name):
        return [*(files.get(word, word.replace("NAME", name)) for word in stage.split()), "-o", name + output]

    beamline.start(*words("offline"), run.data_file).finish()
    replay, addresses = beamline.replay(run.data_file, "--fps", 1500, ports=ports)
    report = beamline.start("live", *addresses, "--once", "--latency", "2ms", "--stage", *words("live")).finish()
    replay.finish()
    assert report["frames"] == len(run.data) and report["dropped_frames"] == 0
    assert same_bytes(tmp_path, "live" + output, "offline" + output)
    assert "--image" not in stage or same_bytes(tmp_path, "live_image.npy", "offline_image.npy")
    assert "--photons" not in stage or same_bytes(tmp_path, "live_photons.npy", "offline_photons.npy")


def test_each_acquisition_teaches_itself_and_gives_its_pile_up(beamline, sluice, tmp_path):
    """The first has more frames than a stream holds back, and the second has fewer."""
    publisher, lines = beamline.publisher(), []
    runs = [
        sluice("synth", "-o", tmp_path / f"run{frames}", "--shape", "16x24", "--frames", frames, "--photons", photons)
        for frames, photons in ((3000, 8), (200, 30))
    ]
    flags = ["--dark", runs[0]["dark"]]
    command = [sluice.binary, "live", publisher.address, "--stage", "find", *flags, "--photons", "p.npy"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as live:
        try:
            publisher.await_subscriber()
            for i, run in enumerate(runs):
                sluice("convert", run["data"], "-o", tmp_path / f"frames{i}.npy")
                publisher.acquire(np.load(tmp_path / f"frames{i}.npy"))
                lines.append(next(line for line in live.stdout if line.startswith("Flux")))
        finally:
            live.kill()
    offline = sluice.run("find", runs[0]["data"], *flags, "--photons", tmp_path / "offline.npy")
    (first,) = (path for path in tmp_path.glob("p*.npy") if len(np.load(path)) > 20_000)
    assert lines[0] in offline.stdout and same_bytes(tmp_path, first.name, "offline.npy")
    assert [float(line.split()[1]) for line in lines] == pytest.approx([8 / 384, 30 / 384], rel=0.02)


def test_hist_chooses_the_range_of_a_file_when_the_shutter_opens_late(beamline, sluice, tmp_path):
    random = np.random.default_rng(1)
    frames = random.normal(4600, 17, (900, 16, 24))
    frames[400:] += 1180 * (random.random((500, 16, 24)) < 0.01)
    np.save(tmp_path / "late.npy", frames := frames.astype(np.uint16))
    offline = sluice("hist", tmp_path / "late.npy", "--bins", 50, "-o", tmp_path / "offline.npy")
    live, publisher = beamline.live("--once", "--stage", "hist", "--bins", 50, "-o", "live.npy")
    publisher.acquire(frames)
    result = live.finish()["acquisitions"][0]["result"]
    assert (result["lo"], result["hi"]) == (offline["lo"], offline["hi"]) and 5900 < result["hi"] < 6500
    assert same_bytes(tmp_path, "live.npy", "offline.npy")


def test_hist_counts_together_the_losses_before_and_after_choosing_its_range(beamline, run):
    live, publisher = beamline.live("--once", "--stage", "hist", "--bins", 50, "-o", "out.npy")
    for i, pixels in enumerate(run.data):
        publisher.send(pixels, 1 + i + 2 * (i >= 10) + 3 * (i >= 101))
    publisher.end()
    (acquisition,) = live.finish()["acquisitions"]
    assert acquisition["result"]["frames"] == len(run.data) > 101
    receivers, stages = acquisition["warnings"]
    assert "5 frames are missing upstream" in receivers and "5 frames are missing: the frame numbers" in stages


def test_a_plain_rule_takes_the_first_frames_as_darks_for_each_acquisition(beamline, sluice, run, tmp_path):
    sluice("find", run.data_file, "--dark", run.dark_file, "--threshold", "track", "-o", tmp_path / "offline.clust")
    (tmp_path / "out_2.clust").write_text("taken")
    live, publisher = beamline.live("--stage", "find", "--threshold", "track", "-o", "out.clust", "--record", "raw.npy")
    publisher.acquire(run.darks)
    publisher.end()  # a repeat
    publisher.acquire(run.data, first=0)
    publisher.acquire(run.data, first=0, end=False)  # Ctrl-C ends this one
    live.reaches("frames_received_total", len(run.darks) + 2 * len(run.data))
    live.reaches("frames_processed_total", len(run.darks) + 2 * len(run.data))
    report = live.finish(interrupt=True)
    assert [a["record_file"] for a in report["acquisitions"]] == ["raw.npy", "raw_3.npy", "raw_4.npy"]
    assert same_bytes(tmp_path, "out_3.clust", "offline.clust") and same_bytes(tmp_path, "out_4.clust", "offline.clust")
    assert np.array_equal(np.load(tmp_path / "raw.npy"), run.darks)
    assert (tmp_path / "out_2.clust").read_text() == "taken" and not unfinished(tmp_path)


def drifting(reference, folder, lengths):
    """Saves a run that drifts, steps and wanders, with its darks and gains, and returns it as acquisitions."""
    scenes, frames = Scenes(reference, (32, 48)), sum(lengths)
    shift = scenes.drift(frames, 0.03) + step(frames, frames // 2, 60) + scenes.wander(frames, 15, (1, 48))
    np.save(folder / "data.npy", data := scenes.data(frames, shift))
    np.save(folder / "dark.npy", scenes.darks(300, scenes.wander(300, 15, (1, 48), draw=1)))
    np.save(folder / "gain.npy", scenes.sensor.gain)
    return np.split(data, np.cumsum(lengths)[:-1])


def serve(beamline, acquisitions, *flags):
    """Returns the report of a session whose frames are numbered as those of one run."""
    live, publisher = beamline.live("--timeout", "10m", "--buffer", 4096, *flags)
    first = 0
    for frames in acquisitions:
        publisher.acquire(frames, first)
        first += len(frames)
    publisher.socket.send(b"marks the end")
    live.says("malformed")
    report = live.finish(interrupt=True)
    assert [a["frames"] for a in report["acquisitions"]] == list(map(len, acquisitions))
    return report


def outputs(report, folder):
    return [np.load(folder / a["result"]["output"]) for a in report["acquisitions"] if a.get("result")]


@pytest.mark.parametrize(
    "stage",
    [
        "find --dark dark.npy",
        "hist --dark dark.npy --bins 200 --range -200:1800",
        "energy --dark dark.npy --gain gain.npy",
        "events --dark dark.npy",
        "find",
    ],
)
def test_drifting_acquisitions_equal_one_run_from_files(beamline, reference, tmp_path, stage):
    acquisitions, words = drifting(reference, tmp_path, [1100, 333, 500, 7, 450]), stage.split()
    whole = beamline.start(*words, "data.npy", "-o", "whole.npy").finish()
    assert whole["corrections"]["drift"] > 100 and whole["corrections"]["common_mode"] == "row"
    parts = outputs(serve(beamline, acquisitions, "--stage", *words, "-o", "live.npy"), tmp_path)
    joined, expected = sum(parts) if "hist" in words else np.concatenate(parts), np.load(tmp_path / "whole.npy")
    if "events" in words:  # each file counts the rows of its own pixels
        joined["first"] = np.cumsum(joined["size"]) - joined["size"]
    assert len(parts) == 5 and joined.tobytes() == expected.tobytes()


@pytest.mark.parametrize("frames", [150, 1200])
def test_live_without_darks_equals_find_without_darks(beamline, reference, tmp_path, frames):
    (data,) = drifting(reference, tmp_path, [frames])
    assert beamline.start("find", "data.npy", "-o", "offline.clust").finish()["clusters"] > 10 * frames
    serve(beamline, [data], "--stage", "find", "-o", "live.clust")
    assert same_bytes(tmp_path, "live.clust", "offline.clust")


@pytest.mark.parametrize("with_darks", [False, True])
def test_a_test_shot_never_becomes_the_darks(beamline, reference, tmp_path, with_darks):
    (data,), darks = drifting(reference, tmp_path, [400]), np.load(tmp_path / "dark.npy")
    beamline.start("find", "data.npy", *["--dark", "dark.npy"] * with_darks, "-o", "offline.npy").finish()
    acquisitions = [data[:3] + 500, *[darks] * with_darks, data]
    report = serve(beamline, acquisitions, "--stage", "find", *["--darks", 300] * with_darks, "-o", "live.npy")
    (found,) = outputs(report, tmp_path)
    found["frame"] -= 3 + 300 * with_darks
    assert found.tobytes() == np.load(tmp_path / "offline.npy").tobytes()
    assert any(re.search("3 frames.* too few", warning) for warning in report["warnings"])


def test_darks_within_an_acquisition_and_a_range_of_frames(beamline, sluice, run, tmp_path):
    offline = sluice("find", run.data_file, "--frames", ":100", "--dark", run.dark_file, "-o", tmp_path / "a.clust")
    live, publisher = beamline.live("--stage", "find", "--darks", 120, "--frames", "7:227", "--once")
    publisher.acquire([*run.data[:7], *run.darks, *run.data], end=False)
    report = live.finish()
    assert report["acquisitions"][0]["result"]["clusters"] == offline["clusters"] > 0
    assert (report["frames"], report["dropped_frames"]) == (220, 0)


def test_stale_pixels_of_an_incomplete_image_give_no_photons(beamline, run):
    live, publisher = beamline.live("--stage", "find", "--dark", run.dark_file, "--once")
    publisher.acquire(run.data[:5], completeImage=0, packetNumber=1)
    report = live.finish()
    assert (report["incomplete_frames"], report["acquisitions"][0]["result"]["clusters"]) == (5, 0)


def test_bad_messages_are_reported_and_the_rest_is_kept(beamline, run, tmp_path):
    live, publisher = beamline.live("--once", "--record", "raw.npy", "--buffer", 64)
    publisher.send(run.data[0], 1)
    publisher.socket.send_multipart([b'{"data": 1, "shape": [96,', run.data[1].tobytes()])
    publisher.socket.send_multipart([b"\xff\x1b[2J", b"", b"third"])
    publisher.send(run.data[1], 2, shape="wide")
    publisher.send(run.data[1], 2, payload=b"short")
    publisher.send(run.data[1], 2, payload=bytes(100 << 20))
    publisher.send(run.data[1], 2, fname="x" * 100_000)
    publisher.send(run.data[1, :32], 2)
    publisher.send(run.data[2], 3)
    live.reaches("frames_processed_total", 2)
    peak = re.search(r"VmHWM:\s*(\d+) kB", open(f"/proc/{live.process.pid}/status").read())  # noqa: SIM115
    assert not peak or int(peak[1]) < 90_000
    publisher.end()
    report = live.finish()
    assert {kind: n for kind, n in report["faults"].items() if n} == {
        "bad_header": 3,
        "wrong_size": 1,
        "oversized": 2,
        "shape_changed": 1,
    }
    assert report["missing_frames"] == 1 and np.array_equal(np.load(tmp_path / "raw.npy"), run.data[[0, 2]])
    assert "malformed JSON" in live.log.read_text() and "\x1b" not in live.log.read_text()


def test_killed_publisher_lost_end_and_new_shape(beamline, run, tmp_path):
    replay, (address,) = beamline.replay(run.data_file, "--fps", 5)
    flags = ["--stage", "find", "--dark", run.dark_file, "-o", "out.clust", "--record", "raw.npy", "--http", 0]
    live = beamline.start("live", address, *flags, "--timeout", "10m")
    live.reaches("frames_processed_total", 2)
    replay.process.kill()
    replay.process.wait(PATIENCE)  # its connection can close before its port is free
    live.says("the connection was lost")
    publisher = beamline.publisher(address.split(":")[-1])
    publisher.await_subscriber()
    publisher.acquire(run.data[:4], first=0, end=False, detType=0)
    publisher.acquire(run.data[:5, :32], first=0)
    publisher.acquire(run.data[:6], first=20)
    wait_for((tmp_path / "raw_4.npy").exists)
    report = live.finish(interrupt=True, status=1)
    assert [a["frames"] for a in report["acquisitions"][1:]] == [4, 5, 6]
    assert [report["faults"][kind] for kind in ("disconnected", "lost_end", "shape_changed", "failed")] == [1, 2, 2, 1]
    assert "32x96" in report["acquisitions"][2]["error"] and np.load(tmp_path / "raw_3.npy").shape == (5, 32, 96)
    assert sorted(path.name for path in tmp_path.glob("*.clust")) == ["out.clust", "out_2.clust", "out_4.clust"]


def test_failed_stage_is_told_at_once_and_claims_no_output(beamline, run, tmp_path):
    flags = ["--stage", "filter", "--chain", "blur", "--timeout", "10m"]
    live, publisher = beamline.live(*flags, "--once", "--record", "raw.npy")
    publisher.acquire(run.data[:3], end=False)
    live.says("failed: .*--scale")
    publisher.end()
    live.finish(status=1)
    assert np.array_equal(np.load(tmp_path / "raw.npy"), run.data[:3])

    live, publisher = beamline.live(*flags, "-o", "out.npy")
    publisher.send(run.data[0], 1)
    live.says("failed")
    for number in range(2, 6):
        publisher.send(run.data[0], number)
    publisher.end()
    publisher.acquire(run.data[:2].astype(np.uint8))
    wait_for((tmp_path / "out_2.npy").exists)
    failed, good = live.finish(interrupt=True, status=1)["acquisitions"]
    assert "result" not in failed and (failed["dropped_frames"], good["result"]["frames"]) == (5, 2)


def test_outputs_survive_a_doubled_signal_and_a_dead_tee(beamline, sluice, run, tmp_path):
    publisher = beamline.publisher()
    command = [sluice.binary, "live", publisher.address, "--record", tmp_path / "raw.npy", "--timeout", "10m"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as live:
        try:
            publisher.await_subscriber()
            publisher.acquire(run.data, end=False)
            publisher.socket.send(b"marks the end")
            assert any(b"malformed" in line for line in live.stdout)
            live.stdout.close()
            for _ in range(50):  # timeout(1) sends two
                live.send_signal(signal.SIGTERM)
                time.sleep(0.0002)
            assert live.wait(PATIENCE) == 0
        finally:
            live.kill()
    assert np.array_equal(np.load(tmp_path / "raw.npy"), run.data)


def test_rate_of_a_histogram_that_ends_within_its_guess(beamline, run):
    live, publisher = beamline.live("--stage", "hist", "-o", "out.npy", "--once")
    publisher.acquire(run.data[:20])
    assert live.finish()["acquisitions"][0]["result"]["frames_per_second"] > 0


def test_warning_on_a_terminal_replaces_the_progress_line(beamline, sluice, run):
    publisher, (screen, terminal) = beamline.publisher(), os.openpty()
    with subprocess.Popen([sluice.binary, "live", publisher.address, "--once"], stderr=terminal) as live:
        publisher.await_subscriber()
        publisher.socket.send(b"nonsense")
        publisher.acquire(run.data[:1])
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert live.returncode == 0 and b"\r\x1b[Kwarning" in shown


def test_silence_ends_an_acquisition_that_was_thinned(beamline, run):
    live, publisher = beamline.live("--once", "--timeout", "1500ms")
    for number in range(1, 50, 10):
        publisher.send(run.data[0], number)
    report = live.finish()
    assert (report["frames"], report["missing_frames"], report["faults"]["lost_end"]) == (5, 36, 1)
    live.says("rx_zmqfreq 10")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("ipc:///tmp/x", "write tcp://HOST:PORT"),
        ("ADDRESS ADDRESS", "given twice"),
        ("ADDRESS --size 5", "--size goes with --stage find"),
        ("ADDRESS --stage energy", "needs --gain"),
        ("ADDRESS --stage find -o DIR/x.txt", "x.txt"),
        ("ADDRESS --record DIR/none/x.npy", "no folder"),
        ("ADDRESS --record DIR/x.tif", "in advance"),
        ("ADDRESS --pixel-map moench", "unknown pixel map"),
        ("ADDRESS --http nowhere", "HOST:PORT"),
    ],
)
def test_mistakes_are_refused_before_any_frame(beamline, sluice, tmp_path, flags, message):
    flags = flags.replace("ADDRESS", beamline.publisher().address).replace("DIR", str(tmp_path))
    assert message in sluice.fails("live", *flags.split())


def test_bench_accounts_for_every_frame(sluice, tmp_path):
    result = sluice("bench", "live", "--fps", 200, "--duration", "250ms", "--ports", 2, "--dir", tmp_path)["result"]
    assert result["sent_frames"] == result["frames"] == 50 and result["clusters_per_frame"] > 1000


def render(url, folder):
    chromium = shutil.which("chromium")
    if not chromium:
        assert not os.environ.get("SLUICE_REQUIRE_CHROMIUM")
        pytest.skip("chromium is not installed")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --virtual-time-budget=2000 --dump-dom"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    command = [chromium, *flags.split(), f"--user-data-dir={folder}", url]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=2 * PATIENCE).stdout


def test_page_and_metrics_beside_a_stalled_browser(beamline, run, tmp_path):
    live, publisher = beamline.live("--stage", "find", "--dark", run.dark_file, "--timeout", "10m")
    url, port = live.says(r"(http://127\.0\.0\.1:(\d+)/)").groups()
    publisher.acquire(run.data[:100], end=False)
    live.reaches("frames_processed_total", 100)
    with socket.socket() as stalled, ThreadPoolExecutor() as pool:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", int(port)))
        pool.submit(stalled.sendall, b"GET /view.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 2000)
        publisher.socket.send(MARKUP.encode())
        for number in range(103, 151):
            publisher.send(run.data[number - 1], number)
        live.reaches('latency_seconds_bucket{le="+Inf"}', 148)
        live.says("stalled")
    assert (live.metric("frames_missing_total"), live.metric("frames_dropped_total")) == (2, 0)
    assert "img" not in live.get("metrics")
    with pytest.raises(urllib.error.HTTPError, match="405") as refusal:
        urllib.request.urlopen(url, data=b"")
    refusal.value.close()

    page = render(url, tmp_path / "profile")
    clusters = live.finish(interrupt=True)["acquisitions"][0]["result"]["clusters"]
    assert re.search(r'id="frames"[^>]*>148<', page) and re.search(r'id="missing_frames"[^>]*>2<', page)
    assert f"all {clusters:,} clusters" in page and re.search(r'id="image"[^>]*width="96" height="64"', page)
    assert "<img" not in page and page.count("&lt;img") == 2 and "<title>Sluice live</title>" in page


def test_heartbeats_keep_an_idle_connection(idle_connection, run):
    live, publisher, timed_out = idle_connection
    # A lost subscriber would show as a cancellation.
    assert not publisher.socket.poll(max(0, int(1000 * (timed_out - time.monotonic()))))
    publisher.acquire(run.data[:3])
    assert live.finish()["frames"] == 3
