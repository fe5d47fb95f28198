"""Times Sluice's readers beside aare's raw reader and h5py, from the page cache.

python bench/read_vs_peers.py PATH/TO/sluice
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import aare
import h5py
import hdf5plugin
import numpy as np
from find_vs_aare import seconds, sluice

FRAMES = 2000


def median_us(work: Callable[[], object]) -> float:
    return 1e6 * statistics.median(seconds(work) for _ in range(5)) / FRAMES


def ours_us(binary: str, path: object) -> dict[str, float]:
    results = sluice(binary, "bench", "io", "--read", path)["results"]
    return {f"{result['threads']} threads": result["warm_us"] for result in results}


def raw_files(binary: str, master: str) -> dict[str, Any]:
    def in_chunks(size: int) -> None:
        file = aare.RawFile(master)
        for _ in range(FRAMES // size):
            file.read_frame() if size == 1 else file.read_n(size)

    theirs = {
        "read_frame": median_us(lambda: in_chunks(1)),
        "read_n(40)": median_us(lambda: in_chunks(40)),
        "read": median_us(lambda: aare.RawFile(master).read()),
    }
    return {"case": "raw", "aare_us": theirs, "sluice_us": ours_us(binary, master)}


def bitshuffle(binary: str, master: str, path: Path) -> dict[str, Any]:
    with h5py.File(path, "w") as file:
        frames = aare.RawFile(master).read()[1]
        file.create_dataset("data", data=frames, chunks=(1, 400, 400), **hdf5plugin.Bitshuffle())

    def read() -> None:
        batch = np.empty((40, 400, 400), np.uint16)
        with h5py.File(path) as file:
            for first in range(0, FRAMES, len(batch)):
                file["data"].read_direct(batch, np.s_[first : first + len(batch)])

    return {"case": "bitshuffle-LZ4", "h5py_us": median_us(read), "sluice_us": ours_us(binary, path)}


def main() -> None:
    """Set OMP_NUM_THREADS=1, or hdf5plugin decodes on every core."""
    parser = argparse.ArgumentParser(description=__doc__, epilog=main.__doc__)
    parser.add_argument("sluice", help="the sluice binary")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        master = sluice(args.sluice, "synth", "-o", folder, "--frames", FRAMES, "--darks", 2)["data"]
        print(json.dumps(raw_files(args.sluice, master)), flush=True)
        print(json.dumps(bitshuffle(args.sluice, master, Path(folder, "frames.h5"))), flush=True)


if __name__ == "__main__":
    main()
