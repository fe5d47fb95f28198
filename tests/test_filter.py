"""sluice filter against SciPy, and in pipes with real ffmpeg."""

import json
import os
import signal
import subprocess

import h5py
import numpy as np
import pytest
import tifffile
from scipy import ndimage

CHAIN = "blur,sobel,threshold=12"


def expected(frames, chain):
    def correlate(image, weights):
        return ndimage.correlate(image.astype(np.int32), np.array(weights)[None], mode="nearest")

    sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    for step in chain.split(","):
        if step == "blur":
            frames = correlate(frames, np.ones((3, 3))) // 9
        elif step == "sobel":
            frames = (abs(correlate(frames, sobel)) + abs(correlate(frames, sobel.T))) >> 3
        else:
            frames = np.where(frames >= int(step.partition("=")[2]), 255, 0)
    return frames.astype(np.uint8)


def noise(*shape):
    return np.random.default_rng(6).integers(0, 256, shape, np.uint8)


def filtered(sluice, folder, frames, *flags):
    np.save(folder / "in.npy", frames)
    report = sluice("filter", folder / "in.npy", "-o", folder / "out.npy", "--force", *flags)
    return np.load(folder / "out.npy"), report


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (2, 2), (33, 34), (67, 301)])
def test_chains_equal_scipy(sluice, tmp_path, shape):
    frames = noise(5, *shape)
    for chain in ["blur", "sobel", CHAIN, "threshold=128,sobel,blur,sobel", ",".join(["blur"] * 63 + ["sobel"])]:
        got, report = filtered(sluice, tmp_path, frames, "--chain", chain, "--threads", 3, "--batch", 2)
        np.testing.assert_array_equal(got, expected(frames, chain), strict=True)
        assert (report["frames"], report["chain"], report["warnings"]) == (5, chain, [])


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "uint32", "int64", "float32", "float64"])
def test_scale(sluice, tmp_path, dtype):
    lo, hi = 20, 230.5
    frames = np.random.default_rng(6).uniform(0, 255, (3, 20, 41)).astype(dtype)
    if frames.dtype.kind == "f":
        frames[0, 0, :5] = np.nan, np.inf, -np.inf, lo, hi
    levels = np.nan_to_num(np.floor((frames.astype(np.float64) - lo) * 256 / (hi - lo)).clip(0, 255))
    got, report = filtered(sluice, tmp_path, frames, "--chain", "sobel", "--scale", f"{lo}:{hi}")
    np.testing.assert_array_equal(got, expected(levels, "sobel"))
    clipped = {"below": (frames < lo).sum(), "above": (frames >= hi).sum(), "absent": np.isnan(frames).sum()}
    assert report["clipped_pixels"] == clipped


def test_tiff_to_hdf5(sluice, tmp_path):
    frames = noise(5, 9, 50)
    tifffile.imwrite(tmp_path / "in.tif", frames)
    sluice("filter", tmp_path / "in.tif", "--chain", CHAIN, "-o", tmp_path / "out.h5")
    stacks = []
    with h5py.File(tmp_path / "out.h5") as file:
        file.visititems(lambda _, item: stacks.append(item[:]) if getattr(item, "ndim", 0) == 3 else None)
    np.testing.assert_array_equal(stacks[0], expected(frames, CHAIN), strict=True)


def ffmpeg(*args, **options):
    return subprocess.check_output(["ffmpeg", "-v", "error", *map(str, args)], **options)


def video_arguments(pixel_format, cols, rows, frames):
    source = ["-f", "lavfi", "-i", "testsrc2=size=96x64:rate=30000/1001", "-frames:v", str(frames)]
    return [*source, "-vf", f"scale={cols}:{rows}", "-pix_fmt", pixel_format, "-strict", "-1"]


@pytest.mark.parametrize(
    ("pixel_format", "cols", "rows", "bits"),
    [
        ("gray", 75, 41, 8),
        ("yuv420p", 75, 41, 8),
        ("yuv411p", 75, 41, 8),
        ("yuv422p", 75, 41, 8),
        ("yuva444p", 75, 41, 8),
        ("yuv420p10le", 76, 41, 10),
        ("gray16le", 75, 41, 16),
    ],
)
def test_between_two_ffmpegs(sluice, tmp_path, pixel_format, cols, rows, bits):
    video = video_arguments(pixel_format, cols, rows, 12)
    planes = np.frombuffer(ffmpeg(*video, "-f", "rawvideo", "-"), "u1" if bits == 8 else "<u2").reshape(12, -1)
    want = expected(planes[:, : rows * cols].reshape(12, rows, cols) >> (bits - 8), CHAIN)
    assert 0 < np.count_nonzero(want) < want.size
    flags = ["--chain", CHAIN, *(["--scale", f"0:{1 << bits}"] if bits > 8 else [])]

    pipe = {"stdout": subprocess.PIPE}
    with (
        subprocess.Popen(["ffmpeg", "-v", "error", *video, "-f", "yuv4mpegpipe", "-"], **pipe) as source,
        subprocess.Popen([sluice.binary, "filter", "-", *flags, "-o", "-"], stdin=source.stdout, **pipe) as middle,
    ):
        assert ffmpeg("-i", "-", "-f", "rawvideo", "-", stdin=middle.stdout) == want.tobytes()
    assert (source.returncode, middle.returncode) == (0, 0)

    ffmpeg(*video, tmp_path / "in.y4m")
    report = sluice("filter", tmp_path / "in.y4m", *flags, "-o", tmp_path / "out.y4m")
    assert ffmpeg("-i", tmp_path / "out.y4m", "-f", "rawvideo", "-") == want.tobytes()
    assert b" F30000:1001 " in (tmp_path / "out.y4m").read_bytes()[:80]
    assert any("brightness" in warning for warning in report["warnings"]) == pixel_format.startswith("yuv")


HEADER = b"YUV4MPEG2 W40 H3 Cmono\n"


def y4m(frames):
    return b"".join(b"FRAME\n" + frame.tobytes() for frame in frames)


def start_on_pipes(sluice, output):
    command = [sluice.binary, "filter", "-", "--chain", CHAIN, "-o", output]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_each_frame_comes_back_before_the_next_is_sent(sluice):
    frames = noise(4, 3, 40)
    with start_on_pipes(sluice, "-") as process:
        process.stdin.write(HEADER)
        for index, want in enumerate(expected(frames, CHAIN)):
            process.stdin.write(y4m([frames[index]]))
            process.stdin.flush()
            if index == 0:
                assert process.stdout.readline().startswith(b"YUV4MPEG2 W40 H3 ")
            assert process.stdout.read(6 + want.size) == y4m([want])
        assert process.communicate()[0] == b""
    assert process.returncode == 0


@pytest.mark.parametrize("header", [b"YUV4MPEG2 ", HEADER])
def test_interrupt_ends_a_stalled_pipe(sluice, tmp_path, header):
    fifo = tmp_path / "pipe"
    os.mkfifo(fifo)
    command = [sluice.binary, "filter", fifo, "--chain", CHAIN, "-o", tmp_path / "out.npy"]
    # Opening returns when sluice has opened its end, and so handles signals.
    with subprocess.Popen(command) as process, open(fifo, "wb", buffering=0) as pipe:
        pipe.write(header)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1
    assert os.listdir(tmp_path) == ["pipe"]


@pytest.mark.parametrize("output", ["out.npy", "out.h5", "out.y4m"])
def test_a_cut_pipe_keeps_its_whole_frames(sluice, tmp_path, output):
    frames = noise(5000, 3, 40)  # more than it reads ahead
    command = [sluice.binary, "filter", "-", "--chain", CHAIN, "-o", tmp_path / output, "--frames", "7:", "--json"]
    report = json.loads(subprocess.check_output(command, input=HEADER + y4m(frames)[:-1]))
    assert (report["frames"], report["skipped_frames"]) == (4992, 1)
    assert "after its 4999 whole frames" in report["warnings"][0]
    assert sluice("info", tmp_path / output)["first_frame"] == 7
    sluice("convert", tmp_path / output, "-o", tmp_path / "again.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "again.npy"), expected(frames[7:-1], CHAIN))


def test_a_file_on_standard_input_is_never_replaced(sluice, tmp_path):
    video = tmp_path / "in.y4m"
    video.write_bytes(HEADER + y4m(noise(2, 3, 40)))
    with open(video, "rb") as file:
        command = [sluice.binary, "filter", "-", "--chain", CHAIN, "-o", video, "--force"]
        done = subprocess.run(command, stdin=file, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "it is an input" in done.stderr
