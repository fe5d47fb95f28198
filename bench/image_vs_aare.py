"""Times the way from cluster files to a corrected image, in Sluice and in aare, in one run on one machine.

python bench/image_vs_aare.py PATH/TO/sluice
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import aare
import numpy as np
from find_vs_aare import DARKS, SHAPE, seconds, sluice

ZOOM = 4
LOW, HIGH = 1000, 1400
ETA_BINS, ETA_LOW, ETA_HIGH = 201, -0.1, 1.1
CHUNK = 1_000_000


def chosen(path: Path) -> Iterator[tuple[Any, Any, Any]]:
    """Yields clusters, their etas, and which of them lie in the cube. One outside would fail a whole call."""
    with aare.ClusterFile(path) as file:
        while (clusters := file.read_clusters(CHUNK)).size:
            etas = np.asarray(aare.calculate_eta2(clusters))
            inside = (etas["sum"] >= LOW) & (etas["sum"] < HIGH)
            for axis in "xy":
                inside &= (etas[axis] > ETA_LOW) & (etas[axis] < ETA_HIGH)
            yield clusters, etas, inside


def aare_tables(flat: Path) -> Any:
    cube = np.zeros(ETA_BINS**2)
    for _, etas, inside in chosen(flat):
        x, y = (((etas[axis][inside] - ETA_LOW) * (ETA_BINS / (ETA_HIGH - ETA_LOW))).astype(np.intp) for axis in "xy")
        cube += np.bincount(x * ETA_BINS + y, minlength=cube.size)
    edges = np.linspace(ETA_LOW, ETA_HIGH, ETA_BINS + 1)
    return aare.Interpolator(cube.reshape(ETA_BINS, ETA_BINS, 1), edges, edges, np.array([LOW, HIGH], float))


def aare_counts(tables: Any, path: Path) -> Any:
    """Counts with bincount, which is many times as fast as histogram2d."""
    rows, cols = (ZOOM * side for side in SHAPE)
    counts = np.zeros(rows * cols, np.intp)
    for clusters, _, inside in chosen(path):
        photons = tables.interpolate(clusters(inside))
        x = (photons["x"] * ZOOM).astype(np.intp).clip(0, cols - 1)
        y = (photons["y"] * ZOOM).astype(np.intp).clip(0, rows - 1)
        counts += np.bincount(y * cols + x, minlength=counts.size)
    return counts.reshape(rows, cols)


def aare_image(sample: Path, flat: Path, out: Path) -> None:
    tables = aare_tables(flat)
    response = aare_counts(tables, flat)
    np.save(out, (aare_counts(tables, sample) * response.mean() / np.maximum(response, 1)).astype(np.float32))


def clusters_of(binary: str, folder: Path, frames: int, name: str, flag: str) -> Path:
    run = sluice(binary, "synth", "-o", folder, "--force", "--frames", frames, "--darks", DARKS // 4, flag)
    path = folder / f"{name}.clust"
    sluice(binary, "find", run["data"], "--dark", run["dark"], "--device", "cpu", "-o", path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", help="the sluice binary")
    parser.add_argument("--frames", type=int, default=2000, help="in the sample and in the flat field")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dir", help="where to put about 2 GB of files for a while")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.dir) as name:
        folder = Path(name)
        make = partial(clusters_of, args.sluice, folder, args.frames)
        sample, flat = make("sample", "--pattern=chart"), make("flat", "--exposure=1")

        def median(work: Any) -> float:
            return statistics.median(seconds(work) for _ in range(args.repeats))

        theirs = median(partial(aare_image, sample, flat, folder / "aare.npy"))
        command = partial(
            sluice, args.sluice, "image", sample, "--flat", flat, "--energy", f"{LOW}:{HIGH}", "--zoom", ZOOM
        )
        command = partial(command, "--force", "-o", folder / "sluice.npy")
        clusters = command()["clusters"]
        # Threads 0 is all cores. eta2 is the method that aare uses here.
        for method, threads in product(("resolve", "matched", "eta2"), (1, 0)):
            ours = median(partial(command, "--method", method, "--threads", threads))
            result = {
                "method": method,
                "threads": threads or "all",
                "clusters": clusters,
                "aare_s": theirs,
                "sluice_s": ours,
            }
            print(json.dumps({**result, "ratio": theirs / ours, "aare": version("aare")}), flush=True)


if __name__ == "__main__":
    main()
