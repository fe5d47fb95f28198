"""Times aare's own loops under `import aare` and under `import sluice.aare`, on the standard synthetic run."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import aare
import numpy as np

import sluice
import sluice.aare

SHAPE, FRAMES, REPEATS = (400, 400), 1000, 3


def warmed(finder: Any, run: sluice.SyntheticRun) -> Any:
    for frame in sluice.open(run.dark):
        finder.push_pedestal_frame(frame)
    return finder


def loops(module: Any, run: sluice.SyntheticRun, out: Path) -> dict[str, tuple[str, Callable[[], int]]]:
    """Returns each loop, with the unit of which it returns the count."""
    frames, serial = sluice.open(run.data)[:], warmed(module.ClusterFinder(SHAPE), run)
    threaded = warmed(module.ClusterFinderMT(SHAPE, n_threads=os.cpu_count()), run)
    threaded.stop()

    def find() -> int:
        for number, frame in enumerate(frames):
            serial.find_clusters(frame, number)
            serial.steal_clusters(realloc_same_capacity=True)
        return FRAMES

    def file_to_file() -> int:
        threaded.start()
        sink = module.ClusterFileSink(threaded, out)
        for number, frame in enumerate(module.File(run.data)):
            threaded.find_clusters(frame, number)
        threaded.stop()
        sink.stop()
        return FRAMES

    file_to_file()
    clusters = module.ClusterFile(out).read_clusters(10**6)
    etas = module.calculate_eta2(clusters)
    edges = [np.linspace(-0.3, 1.3, 201), np.linspace(-0.3, 1.3, 201), np.linspace(500, 1500, 5)]
    values = [etas["x"], etas["y"], etas["sum"]]
    inside = clusters(np.all([(v > e[0]) & (v < e[-1]) for v, e in zip(values, edges, strict=True)], axis=0))
    tables = module.Interpolator(np.histogramdd(values, edges)[0].copy(), *edges)
    spectra = module.PixelHistogram_u32(rows=SHAPE[0], cols=SHAPE[1], n_bins=200, xmin=4000, xmax=6000)
    floats = frames[:200].astype(np.float64)

    def histogram() -> int:
        for frame in floats:
            spectra.fill_async(frame)
        spectra.flush()
        return len(floats)

    return {
        "ClusterFinder, in memory": ("frame", find),
        "ClusterFinderMT, file to file": ("frame", file_to_file),
        "File": ("frame", lambda: sum(1 for _ in module.File(run.data))),
        "ClusterFile.frames": ("frame", lambda: sum(1 for _ in module.ClusterFile(out).frames())),
        "PixelHistogram": ("frame", histogram),
        "calculate_eta2": ("cluster", lambda: len(module.calculate_eta2(clusters))),
        "interpolate": ("cluster", lambda: len(tables.interpolate(inside))),
    }


def microseconds(loop: Callable[[], int]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    count = loop()
    return 1e6 * (time.perf_counter() - wall) / count, 1e6 * (time.process_time() - cpu) / count


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        run = sluice.synth(Path(name) / "run", shape=SHAPE, frames=FRAMES)
        for module in (aare, sluice.aare):
            for label, (unit, loop) in loops(module, run, Path(name) / "out.clust").items():
                wall, cpu = map(statistics.median, zip(*(microseconds(loop) for _ in range(REPEATS)), strict=True))
                print(f"{module.__name__:12} {label:30} {wall:9.3f} µs a {unit}, {cpu:9.3f} of CPU")
    print(f"load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
