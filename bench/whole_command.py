"""Times the whole find command, file to file, on each device. It needs a GPU.

python bench/whole_command.py PATH/TO/sluice [--to clust parquet image] [--seconds 0.1 1 5] [--threads N]

A run is as long as its floor, the slowest of reading, uploading and writing alone, takes for so many seconds.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

FRAMES = 2000  # in the file, to which a longer run links several times
DEVICES = ("cpu", "gpu", "auto")


def sluice(binary: str, *args: object) -> Any:
    return json.loads(subprocess.run([binary, *map(str, args), "--json"], check=True, stdout=subprocess.PIPE).stdout)


def floors(binary: str, folder: Path, outputs: list[str]) -> dict[str, float]:
    """Returns each output's floor in µs a frame."""
    flags = ("--device", "gpu", "--size", 3, "--to", ",".join(outputs), "--repeats", 3, "--dir", folder)
    times = {result["case"]: result["warm_us"] for result in sluice(binary, "bench", "find", *flags)["results"]}
    return {to: max(times["read alone"], times["upload alone"], times[f"write {to} alone"]) for to in outputs}


def copies(master: Path, count: int) -> list[Path]:
    """Returns the masters of so many runs, which share one run's data files."""
    masters = [master.parent / f"copy{i}" / master.name for i in range(count)]
    for copy in masters:
        if not copy.exists():
            copy.parent.mkdir()
            copy.write_bytes(master.read_bytes())
            for data in master.parent.glob("data_d*.raw"):
                (copy.parent / data.name).hardlink_to(data)
    return masters


def timed(binary: str, folder: Path, command: list[object]) -> tuple[float, Any]:
    start = time.perf_counter()
    report = sluice(binary, *command)
    seconds = time.perf_counter() - start
    for written in folder.glob("out.*"):
        written.unlink()
    return seconds, report


def compare(binary: str, folder: Path, command: list[object], floor: float, repeats: int) -> dict[str, Any]:
    times: dict[str, list[float]] = {device: [] for device in DEVICES}
    reports = {}
    for _ in range(repeats):
        for device in DEVICES:
            seconds, reports[device] = timed(binary, folder, [*command, "--device", device])
            times[device].append(seconds)
    if len({report["clusters"] for report in reports.values()}) != 1:
        raise SystemExit("the devices disagree, so their times do not count")
    cpu, gpu, auto = (statistics.median(times[device]) for device in DEVICES)
    frames = reports["auto"]["frames"]
    return {
        "frames": frames,
        "floor_us": round(floor, 1),
        "seconds": {"cpu": round(cpu, 3), "gpu": round(gpu, 3), "auto": round(auto, 3)},
        "gpu_floor_share": round(1e-6 * floor * frames / gpu, 2),
        "auto_over_best": round(auto / min(cpu, gpu), 2),
        "auto_chose": [reports["auto"]["device"], reports["auto"]["device_reason"]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", help="the sluice binary")
    parser.add_argument("--to", nargs="+", default=["clust", "parquet", "image"], choices=["clust", "parquet", "image"])
    parser.add_argument("--seconds", type=float, nargs="+", default=[0.1, 1, 5])
    parser.add_argument("--threads", type=int, nargs="+", default=[0], help="on the CPU; 0 is the command's choice")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dir", help="where to put the files for a while: about 4 GB for each second")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.dir) as name:
        folder = Path(name)
        run = sluice(args.sluice, "synth", "-o", folder, "--frames", FRAMES)
        flat = folder / "flat.clust"
        sluice(args.sluice, "find", run["data"], "--dark", run["dark"], "--frames", "0:200", "-o", flat)
        for to, floor in floors(args.sluice, folder, args.to).items():
            output = (
                ["--flat", flat, "--method", "matched", "--image", folder / "out.npy"]
                if to == "image"
                else ["-o", folder / f"out.{to}"]
            )
            for threads in args.threads:
                for seconds in args.seconds:
                    frames = max(1, round(1e6 * seconds / floor))
                    data = copies(Path(run["data"]), -(-frames // FRAMES))
                    command = [
                        "find",
                        *data,
                        "--dark",
                        run["dark"],
                        "--frames",
                        f"0:{frames}",
                        "--threads",
                        threads,
                        *output,
                    ]
                    result = compare(args.sluice, folder, command, floor, args.repeats)
                    print(json.dumps({"to": to, "threads": threads, **result}), flush=True)


if __name__ == "__main__":
    main()
