"""Times Sluice's CPU histograms beside aare's on the standard synthetic run, at equal threads.

python bench/hist_vs_aare.py PATH/TO/sluice
"""

import argparse
import json
import os
import statistics
import tempfile
from typing import Any

import aare
import numpy as np
from find_vs_aare import seconds, sluice

BINS = 1000


def fill_us(histogram: Any, frames: Any) -> float:
    def fill() -> None:
        for frame in frames:
            histogram.fill_async(frame)
        histogram.flush()

    fill()  # touches the memory
    return 1e6 * statistics.median(seconds(fill) for _ in range(3)) / len(frames)


def compare(binary: str, darks: Any, frames: Any, threads: int) -> dict[str, Any]:
    """Both sides fill from memory. aare's plain histogram takes float64 only; converting to it is not timed."""
    layout = {"rows": 400, "cols": 400, "n_bins": BINS, "n_threads": threads}
    plain = fill_us(aare.PixelHistogram_u32(**layout, xmin=3500, xmax=7500), frames.astype(np.float64))
    tracking = aare.PedestalTrackingPixelHistogram(**layout, xmin=-500, xmax=3500, n_sigma=3)
    for frame in darks:
        tracking.push_pedestal_no_update(frame)
    tracking.update_mean()
    theirs = {"fill uint16": plain, "fill float32": plain, "fill uint16, tracked": fill_us(tracking, frames)}

    flags = ("--device", "cpu", "--threads", threads, "--bins", BINS, "--batch", 128, "--repeats", 3)
    report = sluice(binary, "bench", "hist", *flags)
    for result in report.pop("results"):
        if aare_us := theirs.get(result["case"]):
            ours = result["warm_us"]
            report[result["case"]] = {"aare_us": aare_us, "sluice_us": ours, "ratio": aare_us / ours}
    return {"threads": threads, **report}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", help="the sluice binary")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, os.cpu_count()])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = sluice(args.sluice, "synth", "-o", folder, "--frames", 256, "--darks", 1000)
        darks, frames = aare.RawFile(run["dark"]).read()[1], aare.RawFile(run["data"]).read()[1]
    for threads in args.threads:
        print(json.dumps(compare(args.sluice, darks, frames, threads)), flush=True)


if __name__ == "__main__":
    main()
