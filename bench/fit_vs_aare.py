"""Times 160,000 Gaussian fits, with errors, beside aare's minimisers at equal threads.

python bench/fit_vs_aare.py PATH/TO/sluice
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import aare
import numpy as np
from find_vs_aare import seconds, sluice

X = np.arange(100.0)
NAMES = ("A", "mu", "sigma")


def make_curves() -> tuple[Any, Any]:
    random = np.random.default_rng(1)
    truth = random.uniform((100, 35, 3), (1000, 65, 10), (400, 400, 3))
    height, mu, sigma = (truth[..., k, None] for k in range(3))
    return truth, height * np.exp(-(((X - mu) / sigma) ** 2) / 2) + random.normal(0, 5, (400, 400, len(X)))


def share_right(values: Any, errors: Any, truth: Any) -> float:
    """Returns the share of fits that lie within 6 of their own errors, and 10%, of the truth."""
    return float(np.mean(np.all(np.abs(values - truth) < np.minimum(6 * errors, truth / 10), axis=-1)))


def aare_fit(minimizer: str, y: Any, threads: int, into: dict[str, Any]) -> None:
    model = aare.Gaussian(minimizer=getattr(aare.Minimizer, minimizer), compute_errors=True)
    into.update(model.fit(X, y, n_threads=threads))


def fastest_minimizer(y: Any) -> str:
    """Goes by processor time, which other work on the machine disturbs least."""

    def cost(name: str) -> float:
        start = time.process_time()
        aare_fit(name, y[:20], 1, {})
        return time.process_time() - start

    return str(min(aare.Minimizer.__members__, key=cost))


def compare(binary: str, cube: Path, truth: Any, y: Any, threads: int, repeats: int) -> dict[str, Any]:
    """Both fit curves that are in memory. The command also reads them, and writes the results."""
    minimizer, out = fastest_minimizer(y), cube.with_name("fits.npy")
    theirs: dict[str, Any] = {}
    reports: list[Any] = []

    def command() -> None:
        flags = "--model", "Gaussian", "--x", "0:99", "--threads", threads, "--force"
        reports.append(sluice(binary, "fit", cube, *flags, "-o", out))

    times = [(seconds(partial(aare_fit, minimizer, y, threads, theirs)), seconds(command)) for _ in range(repeats)]
    aare_s, command_s = map(statistics.median, zip(*times, strict=True))
    sluice_s = statistics.median(report["seconds"] for report in reports)

    fits = np.load(out)
    values, errors = (np.stack([fits[name + end] for name in NAMES], axis=-1) for end in ("", "_error"))
    right = {"sluice": share_right(values, errors, truth), "aare": share_right(theirs["par"], errors, truth)}
    if min(right.values()) < 0.999:
        raise SystemExit(f"too few fits are right for their times to count: {right}")
    return {
        "threads": threads,
        "fits": fits.size,
        "points": len(X),
        "aare_s": aare_s,
        "sluice_s": sluice_s,
        "ratio": aare_s / sluice_s,
        "sluice_command_s": command_s,
        "right": right,
        "minimizer": minimizer,
        "aare": version("aare"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", help="the sluice binary")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, os.cpu_count() or 1}))
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    truth, y = make_curves()
    with tempfile.TemporaryDirectory() as folder:
        cube = Path(folder, "cube.npy")
        np.save(cube, y)
        for threads in args.threads:
            print(json.dumps(compare(args.sluice, cube, truth, y, threads, args.repeats)), flush=True)


if __name__ == "__main__":
    main()
