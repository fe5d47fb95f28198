"""Times Sluice's tile pipeline beside the same one in SimPy, and checks that their results are equal.

python bench/sim_vs_simpy.py PATH/TO/sluice

Times are CPU seconds. Sluice's include the start of its process. It also simulates the HBM channel and the links
under each DMA access, which the SimPy model is spared.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Generator
from importlib.metadata import version
from typing import Any

import simpy

Process = Generator[simpy.Event, Any]


def simpy_gemm(side: int) -> dict[str, Any]:
    """A ref_ref product on the default machine, with one process for each engine."""
    env = simpy.Environment()
    depth, groups = -(-side // 64), (-(-side // 32)) ** 2
    busy = dict.fromkeys(("dma_read_ns", "fetch_ns", "gemm_ns", "store_ns", "dma_write_ns"), 0)
    ends: dict[str, float] = {}
    to_fetch, to_gemm, to_store, to_write = (simpy.Store(env) for _ in range(4))

    def read() -> Process:
        for tile in range(groups * depth):
            for _operand in "AB":
                yield env.timeout(16)
                busy["dma_read_ns"] += 16
            to_fetch.put(tile)

    def engine(name: str, ns: int, source: simpy.Store, sink: simpy.Store | None, every: int = 1) -> Process:
        while True:
            tile = yield source.get()
            yield env.timeout(ns)
            busy[name] += ns
            ends[name] = env.now
            if sink is not None and (tile + 1) % every == 0:
                sink.put(tile)

    env.process(read())
    env.process(engine("fetch_ns", 16, to_fetch, to_gemm))
    env.process(engine("gemm_ns", 16, to_gemm, to_store, every=depth))
    env.process(engine("store_ns", 4, to_store, to_write))
    env.process(engine("dma_write_ns", 8, to_write, None))
    env.run()
    return {"tiles": groups * depth, "last_gemm_ns": ends["gemm_ns"], "total_ns": env.now, "busy": busy}


def sluice(binary: str, arguments: str) -> tuple[Any, dict[str, float]]:
    """Returns the result of one run, and what it cost."""
    start = time.perf_counter()
    with subprocess.Popen([binary, "sim", *arguments.split(), "--json"], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"sluice sim {arguments} failed")
    result, cpu = json.loads(output), usage.ru_utime + usage.ru_stime
    wall = time.perf_counter() - start
    return result, {
        "cpu_s": cpu,
        "wall_s": wall,
        "peak_mb": usage.ru_maxrss / 1e3,
        "events_per_s": result["events"] / cpu,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice")
    parser.add_argument("--side", type=int, default=4096, help="of the cubic product")
    args = parser.parse_args()

    report: dict[str, Any] = {"simpy": version("simpy"), "side": args.side}
    for topology in ("ring", "torus", "mesh"):
        flags = f"--bytes 96kB --topology {topology} --set packages.rows=8 --set packages.cols=8"
        report[f"allreduce_64_packages_{topology}"] = sluice(args.sluice, f"allreduce {flags}")[1]
    ours, report["gemm"] = sluice(args.sluice, f"gemm --shape {args.side}x{args.side}x{args.side} --variant ref_ref")

    start = time.process_time()
    theirs = simpy_gemm(args.side)
    report["simpy_cpu_s"] = time.process_time() - start
    if different := {key: (ours[key], value) for key, value in theirs.items() if ours[key] != value}:
        raise SystemExit(f"Sluice and SimPy differ: {different}")
    print(json.dumps({**report, "ratio": report["simpy_cpu_s"] / report["gemm"]["cpu_s"], "both": theirs}, indent=2))


if __name__ == "__main__":
    main()
