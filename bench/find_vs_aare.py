"""Times Sluice beside aare on the standard synthetic run, in one run on one machine.

Sluice runs with its default rule, and with the plain one, which does aare's work. At a size of 3, it also
goes on to an image with the default method, which is set beside aare's finder alone.

python bench/find_vs_aare.py PATH/TO/sluice [--all-cores]
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import aare

SHAPE = (400, 400)
DARKS = 1000
RULES = {"default": ("memory", "auto"), "plain": ("memory, plain rule", "track")}  # sluice bench's case, and threshold


def sluice(binary: str, *args: object) -> Any:
    return json.loads(subprocess.run([binary, *map(str, args), "--json"], check=True, stdout=subprocess.PIPE).stdout)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warmed_finder(dark: str, size: int, kind: Callable[..., Any] = aare.ClusterFinder) -> Any:
    finder = kind(SHAPE, cluster_size=(size, size), capacity=4096)
    with aare.File(dark) as darks:
        for frame in darks:
            finder.push_pedestal_frame(frame)
    return finder


def aare_in_memory(finder: Any, frames: Any) -> None:
    for number, frame in enumerate(frames):
        finder.find_clusters(frame, number)
        finder.steal_clusters(realloc_same_capacity=True)


def aare_file_to_file(run: dict[str, Any], size: int, out: Path) -> None:
    finder = warmed_finder(run["dark"], size)
    with aare.File(run["data"]) as data, aare.ClusterFile(out, cluster_size=(size, size), mode="w") as clusters:
        for number, frame in enumerate(data):
            finder.find_clusters(frame, number)
            clusters.write_frame(finder.steal_clusters(realloc_same_capacity=True))


def median_writing(folder: Path, repeats: int, work: Callable[[Path], object]) -> float:
    times = []
    os.sync()  # or the files written before would be flushed beside one side's runs
    for _ in range(repeats):
        times.append(seconds(partial(work, folder / "out.clust")))
        for written in folder.glob("out.clust*"):
            written.unlink()
    return statistics.median(times)


def beside(aare_us: float, ours: dict[str, float]) -> dict[str, Any]:
    return {"aare_us": aare_us} | {rule: {"sluice_us": us, "ratio": aare_us / us} for rule, us in ours.items()}


def compare(binary: str, folder: Path, run: dict[str, Any], size: int, repeats: int) -> dict[str, Any]:
    """In memory leaves the darks out. File to file is the whole job, darks and Sluice's start included."""
    one_thread = ("--device", "cpu", "--threads", 1, "--size", size)
    with aare.File(run["data"]) as data:
        frames = data.read_n(min(500, run["frames"]))
    finder = warmed_finder(run["dark"], size)
    theirs = statistics.median(seconds(partial(aare_in_memory, finder, frames)) for _ in range(repeats))
    outputs = ("--to", "image" if size == 3 else "clust")
    report = sluice(binary, "bench", "find", *one_thread, *outputs, "--repeats", repeats, "--dir", folder)
    ours = {result["case"]: result["warm_us"] for result in report.pop("results")}
    cases = {rule: case for rule, (case, _) in RULES.items()} | ({"image": "memory to image"} if size == 3 else {})
    memory = beside(1e6 * theirs / len(frames), {name: ours[case] for name, case in cases.items()})

    def writing_us(work: Callable[[Path], object]) -> float:
        return float(1e6 * median_writing(folder, repeats, work) / run["frames"])

    command = partial(sluice, binary, "find", run["data"], "--dark", run["dark"], *one_thread, "--threshold")
    files = beside(
        writing_us(partial(aare_file_to_file, run, size)),
        {rule: writing_us(partial(command, threshold, "-o")) for rule, (_, threshold) in RULES.items()},
    )
    return {"size": size, "in_memory": memory, "file_to_file": files, "aare": version("aare"), **report}


def aare_threaded(finder: Any, frames: Any) -> None:
    finder.start()
    collector = aare.ClusterCollector(finder)
    for number, frame in enumerate(frames):
        finder.find_clusters(frame, number)
    finder.stop()
    collector.stop()
    if len(collector.steal_clusters()) != len(frames):
        raise SystemExit("aare lost frames, so its time does not count")


def compare_all_cores(binary: str, folder: Path, run: dict[str, Any], size: int, repeats: int) -> dict[str, Any]:
    """In memory, each at its best number of threads. aare's threads keep their clusters, so both ratios are given."""
    report = sluice(binary, "bench", "find", "--device", "cpu", "--size", size, "--repeats", repeats, "--dir", folder)
    results = report.pop("results")
    ours = {
        rule: {result["threads"]: result["warm_us"] for result in results if result["case"] == case}
        for rule, (case, _) in RULES.items()
    }
    kept = next(result["warm_us"] for result in results if result["case"] == "memory, results kept")
    with aare.File(run["data"]) as data:
        frames = data.read_n(run["frames"])
    theirs = {}
    for threads in ours["default"]:
        finder = warmed_finder(run["dark"], size, partial(aare.ClusterFinderMT, n_threads=threads))
        finder.stop()
        times = [seconds(partial(aare_threaded, finder, frames)) for _ in range(repeats)]
        theirs[threads] = 1e6 * statistics.median(times) / len(frames)
    best = min(theirs.values())
    rules = {
        rule: {"sluice_us": us, "ratio": best / min(us.values()), "scaling": us[1] / min(us.values())}
        for rule, us in ours.items()
    }
    rules["default"] |= {"sluice_kept_us": kept, "ratio_kept": best / kept}
    return {"size": size, "aare_us": theirs, **rules, **report}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", help="the sluice binary")
    parser.add_argument("--frames", type=int, default=2000)
    parser.add_argument("--size", type=int, nargs="+", default=[3, 9])
    parser.add_argument("--all-cores", action="store_true", help="compare each at its best number of threads")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dir", help="where to put about 3 GB of files for a while")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.dir) as folder:
        run = sluice(args.sluice, "synth", "-o", folder, "--frames", args.frames, "--darks", DARKS)
        measure = compare_all_cores if args.all_cores else compare
        for size in args.size:
            print(json.dumps(measure(args.sluice, Path(folder), run, size, args.repeats)), flush=True)


if __name__ == "__main__":
    main()
