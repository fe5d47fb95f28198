"""Times blur,sobel,threshold=96 on one thread beside OpenCV, and checks that both give the same bytes.

python bench/filter_vs_opencv.py PATH/TO/sluice
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

SHAPE = (1080, 1920)
FRAMES = 100  # as many as sluice bench filter stores, and more than a cache holds
LEVEL = 96
CHAIN = f"blur,sobel,threshold={LEVEL}"
EDGE = cv2.BORDER_REPLICATE


class OpenCV:
    """Two forms of the chain. Both reuse their buffers, so that allocating is not timed."""

    def __init__(self) -> None:
        self.blurred, self.x, self.y, self.out = (np.empty(SHAPE, np.uint8) for _ in range(4))
        self.gx, self.gy = (np.empty(SHAPE, np.int16) for _ in range(2))
        self.sums, self.zero = np.empty(SHAPE, np.uint16), np.zeros(4)

    def exact(self, frame: Any) -> Any:
        """OpenCV rounds to the nearest; the offsets make that round down."""
        cv2.boxFilter(frame, cv2.CV_16U, (3, 3), self.sums, normalize=False, borderType=EDGE)
        cv2.convertScaleAbs(self.sums, self.blurred, 1 / 9, -4 / 9)
        cv2.spatialGradient(self.blurred, self.gx, self.gy, borderType=EDGE)
        cv2.add(cv2.absdiff(self.gx, self.zero, self.gx), cv2.absdiff(self.gy, self.zero, self.gy), self.gx)
        cv2.convertScaleAbs(self.gx, self.x, 1 / 8, -3.5 / 8)
        return cv2.threshold(self.x, LEVEL - 1, 255, cv2.THRESH_BINARY, self.out)[1]

    def rounded(self, frame: Any) -> Any:
        """The fewest calls, whose rounding gives slightly different bytes."""
        cv2.blur(frame, (3, 3), self.blurred, borderType=EDGE)
        cv2.spatialGradient(self.blurred, self.gx, self.gy, borderType=EDGE)
        cv2.add(cv2.convertScaleAbs(self.gx, self.x, 1 / 8), cv2.convertScaleAbs(self.gy, self.y, 1 / 8), self.x)
        return cv2.threshold(self.x, LEVEL - 1, 255, cv2.THRESH_BINARY, self.out)[1]


def synthetic_frames() -> Any:
    """Diagonal tiles with noise, whose edges lie on both sides of the level. Neither side's speed depends on them."""
    y, x = np.indices(SHAPE)
    tiles = (((x + y) // 40 + (x - y) // 56) % 2 * 255).astype(np.uint8)
    noise = np.random.default_rng(6).integers(0, 64, SHAPE, np.uint8)
    return np.stack([np.roll(tiles, 3 * i, axis=1) ^ np.roll(noise, i, axis=0) for i in range(FRAMES)])


def run(binary: str, *args: object) -> Any:
    command = [binary, *map(str, args), "--chain", CHAIN, "--device", "cpu", "--threads", "1", "--json"]
    return json.loads(subprocess.check_output(command))


def check(binary: str, frames: Any, opencv: OpenCV) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "in.npy"), frames)
        run(binary, "filter", Path(folder, "in.npy"), "-o", Path(folder, "out.npy"))
        ours = np.load(Path(folder, "out.npy"))
    for index, frame in enumerate(frames):
        if not np.array_equal(ours[index], opencv.exact(frame)):
            raise SystemExit(f"frame {index} differs between Sluice and OpenCV")
    return {"equal_frames": len(frames), "lit_share": float(np.count_nonzero(ours) / ours.size)}


def microseconds(chain: Callable[[Any], Any], frames: Any, repeats: int) -> float:
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        for frame in frames:
            chain(frame)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[1:]) / FRAMES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", help="the sluice binary")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    frames, opencv = synthetic_frames(), OpenCV()
    checked = check(args.sluice, frames[:10], opencv)
    exact, rounded = (microseconds(chain, frames, args.repeats) for chain in (opencv.exact, opencv.rounded))
    report = run(args.sluice, "bench", "filter", "--frames", FRAMES, "--repeats", args.repeats, "--paced-frames", 0)
    ours = next(result["warm_us"] for result in report["results"] if result["case"] == "synchronous")
    times = {"opencv_exact_us": exact, "opencv_rounded_us": rounded, "sluice_us": ours}
    versions = {"cpu": report["cpu"], "commit": report["commit"], "opencv": cv2.__version__}
    print(json.dumps({**versions, **checked, **times, "ratio": min(exact, rounded) / ours}))


if __name__ == "__main__":
    main()
