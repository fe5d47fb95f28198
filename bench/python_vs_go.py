"""Times the finder from Python beside the same call from Go, in turns, and watches the memory over 1000 calls.

go build -o build/gorate ./bench/gorate && python bench/python_vs_go.py build/gorate

It needs only NumPy and the sluice package. Times are those of whole calls on the standard synthetic run, with
the default rule and with the plain one.
"""

import argparse
import itertools
import json
import resource
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sluice

DISTINCT_FRAMES = 1000  # in repeats of fewer, many pixels stand out and are watched as hot
CALLS, CALLS_SECONDS = 1000, 8


def timed(work: Callable[[], int]) -> tuple[float, int]:
    start = time.perf_counter()
    clusters = work()
    return time.perf_counter() - start, clusters


def in_go(go: subprocess.Popen[str], request: str) -> tuple[float, int]:
    assert go.stdin and go.stdout
    print(request, file=go.stdin, flush=True)
    seconds, clusters = go.stdout.readline().split()
    return float(seconds), int(clusters)


def busy(search: sluice.Search) -> dict[str, float]:
    explained = search.summary["explain"]
    return {"wall": round(explained["wall_us"], 2)} | {
        e["engine"]: round(e["busy_us"], 2) for e in explained["engines"]
    }


def compare(go: subprocess.Popen[str], frames: Any, repeats: int, **options: Any) -> dict[str, Any]:
    batched, search = sluice.Search(frames, **options), sluice.Search(frames, **options)
    request = f"{options['device']} {options['threads']} {options['threshold']}"
    cases: dict[str, Callable[[], tuple[float, int]]] = {
        "go_dropping": partial(in_go, go, f"{request} drop"),
        "python_batches": partial(timed, lambda: sum(map(len, batched))),
        "go_keeping": partial(in_go, go, f"{request} keep"),
        "python_at_once": partial(timed, lambda: len(search.clusters())),
    }
    turns = [{name: case() for name, case in cases.items()} for _ in range(1 + repeats)]
    assert len({clusters for turn in turns for _, clusters in turn.values()}) == 1, "the clusters differ"
    rates = {name: len(frames) / statistics.median(turn[name][0] for turn in turns[1:]) for name in cases}
    return {
        "device": search.summary.get("gpu", "cpu"),
        "threads": search.summary.get("threads"),
        "threshold": options["threshold"],
        "frames": len(frames),
        "cold_seconds": {name: round(seconds, 3) for name, (seconds, _) in turns[0].items()},
        "frames_per_second": {name: round(rate) for name, rate in rates.items()},
        "batches_over_go_dropping": round(rates["python_batches"] / rates["go_dropping"], 3),
        "at_once_over_go_keeping": round(rates["python_at_once"] / rates["go_keeping"], 3),
        "at_once_over_go_dropping": round(rates["python_at_once"] / rates["go_dropping"], 3),
        "batches_busy_us": busy(batched),
        "at_once_busy_us": busy(search),
    }


def resident_mb() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 10**6


def repeat_calls(run: sluice.SyntheticRun, device: Any) -> dict[str, Any]:
    frames, pedestal = sluice.open(run.data)[:], sluice.pedestal(run.dark, samples=200)
    times: list[float] = []
    memory = []
    while len(times) < CALLS and sum(times) < CALLS_SECONDS:
        times.append(timed(lambda: len(sluice.find(frames, pedestal=pedestal, device=device, threads=1)))[0])
        if len(times) % 100 == 0:
            memory.append(resident_mb())
    median = round(1e3 * statistics.median(times), 2)
    return {"device": device, "calls": len(times), "median_ms": median, "resident_mb_each_100_calls": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gorate", help="the program that bench/gorate builds")
    parser.add_argument("--device", choices=["cpu", "gpu"], nargs="+", default=["cpu"])
    parser.add_argument("--threads", type=int, default=0, help="on the CPU (default: as sluice chooses)")
    parser.add_argument("--frames", type=int, default=4000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore", sluice.DataWarning)  # repeated frames make pixels look hot
    copies = max(1, args.frames // DISTINCT_FRAMES)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = sluice.synth(folder / "run", frames=DISTINCT_FRAMES, darks=200)
        pedestal = folder / "pedestal.npy"
        sluice.pedestal(run.dark, samples=200).save(pedestal)
        command = [args.gorate, run.data, pedestal, str(copies)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as go:
            distinct = sluice.open(run.data)[:]
            # NumPy's own memory would have huge pages, which Go's frames lack.
            frames = np.frombuffer(distinct.tobytes() * copies, np.uint16).reshape(-1, *distinct.shape[1:])
            options = {"pedestal": sluice.Pedestal.load(pedestal), "threads": args.threads, "progress": False}
            for device, threshold in itertools.product(args.device, ("auto", "track")):
                result = compare(go, frames, args.repeats, device=device, threshold=threshold, **options)
                print(json.dumps(result), flush=True)
        del frames, distinct
        small = sluice.synth(folder / "small", shape=(64, 64), frames=32, darks=200)
        for device in args.device:
            print(json.dumps(repeat_calls(small, device)), flush=True)


if __name__ == "__main__":
    main()
