"""Measures every way of placing photons against the synthetic truth. Further flags go to sluice synth.

python bench/image_accuracy.py PATH/TO/sluice [--cloud 0.15]
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from find_vs_aare import sluice

METHODS = ("matched", "eta2", "full-eta2", "cross-eta3", "eta3")
SIDE, PHOTONS, FRAMES = 400, 400, 500
LONE = 4  # pixels to the next photon


def by_frame(photons: Any) -> list[Any]:
    places = np.stack([photons["x"], photons["y"]], axis=1)
    return np.split(places, np.searchsorted(photons["frame"], np.arange(2, FRAMES + 1)))


def distances(these: Any, those: Any) -> Any:
    return np.maximum(*(np.abs(these[:, None, axis] - those[None, :, axis]) for axis in (0, 1)))


def accuracy(lone: list[Any], photons: Any) -> dict[str, Any]:
    nearest = [found[distances(true, found).argmin(1)] for true, found in zip(lone, by_frame(photons), strict=True)]
    truth = np.concatenate(lone)
    errors = np.concatenate(nearest) - truth
    placed = np.abs(errors).max(1) < 1
    inside = placed & (np.abs(truth - SIDE / 2).max(1) < SIDE / 2 - 1.5)
    counts = np.histogram2d(photons["x"] % 1, photons["y"] % 1, 10, [[0, 1], [0, 1]])[0]
    figures = {
        "placed": placed.mean(),
        "rms": np.sqrt(np.mean(errors[inside] ** 2)),
        "rms_with_edge": np.sqrt(np.mean(errors[placed] ** 2)),
        "bias": np.abs(errors[inside].mean(0)).max(),
        "chi2": counts.var(ddof=1) / counts.mean(),
    }
    return {name: round(float(value), 4) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", help="the sluice binary")
    args, sensor = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        flat, sample, out = (Path(name) / file for file in ("flat.clust", "sample.clust", "photons.npy"))
        for exposure, path in enumerate((flat, sample)):
            size = ("--frames", FRAMES, "--darks", FRAMES, "--photons", PHOTONS)
            run = sluice(args.sluice, "synth", "-o", name, "--force", *size, "--exposure", exposure, *sensor)
            sluice(args.sluice, "find", run["data"], "--dark", run["dark"], "-o", path)
        lone = [true[(distances(true, true) < LONE).sum(1) == 1] for true in by_frame(np.load(run["truth"]))]
        for method in ("resolve", *METHODS):
            for transform in (None,) if method == "resolve" else ("rosenblatt", "conditional"):
                flags = ("--method", method, *(("--transform", transform) if transform else ()))
                sluice(args.sluice, "image", sample, "--flat", flat, *flags, "--photons", out, "--force")
                print(
                    json.dumps({"method": method, "transform": transform, **accuracy(lone, np.load(out))}), flush=True
                )


if __name__ == "__main__":
    main()
