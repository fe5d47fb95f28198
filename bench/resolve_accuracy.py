"""Scores the default method, and matched, on a synthetic sensor that shares no code with Sluice.

python bench/resolve_accuracy.py PATH/TO/sluice PATH/TO/sensor.py
"""

import argparse
import json
import runpy
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from find_vs_aare import sluice

SIDE, PHOTONS, BORDER = 128, 300_000, 3
FLUXES = (0.0155, 0.05, 0.1, 0.2)
OTHERS: dict[str, tuple[dict[str, float], dict[str, Any]]] = {
    "cloud 0.15": ({"cloud": 0.15}, {}),
    "cloud 0.42": ({"cloud": 0.42}, {}),
    "noise 35": ({"noise": 35}, {}),
    "gains 7%": ({"gain_spread": 0.07}, {}),
    "2.3 keV": ({}, {"lines": ((2.3, 1),)}),
    "titanium": ({}, {"lines": ((4.5, 0.9), (4.93, 0.1))}),
    "molybdenum": ({}, {"lines": ((17.4, 0.85), (19.6, 0.15))}),
    "iron and copper": ({}, {"lines": ((6.4, 0.44), (7.06, 0.06), (8.05, 0.44), (8.905, 0.06))}),
    "5 to 14 keV": ({}, {"lines": [(kev, 1) for kev in np.arange(5, 14, 0.05)]}),
}


def inside(points: Any) -> Any:
    return points[((points[:, 1:3] >= BORDER) & (points[:, 1:3] < SIDE - BORDER)).all(axis=1)]


def right_over_left(points: Any) -> float:
    x = inside(points)[:, 1] - SIDE / 2
    return float((x > BORDER).sum() / (x < -BORDER).sum())


def grid(points: Any, zoom: int = 4) -> float:
    """The rms of the pattern that repeats in every pixel, beyond its Poisson noise."""
    points = inside(points)
    counts = np.histogram2d(points[:, 1] % 1, points[:, 2] % 1, zoom, [(0, 1)] * 2)[0]
    return float(np.sqrt(max(counts.var() - counts.mean(), 0)) / counts.mean())


def place(binary: str, folder: Path, sensor: Any, frames: int, true: Any) -> dict[str, Any]:
    """Returns the rows of frame, x, y and ADU that each way gives."""
    data, dark, clusters, out = (folder / name for name in ("data.npy", "dark.npy", "run.clust", "photons.npy"))
    np.save(dark, sensor.read(1000))
    np.save(data, sensor.read(frames, true))
    ways = {
        "frames": ("find", data, "--dark", dark, "-o", clusters),
        "clusters": ("image", clusters),
        "matched": ("image", clusters, "--method", "matched"),
    }
    found = {}
    for way, command in ways.items():
        sluice(binary, *command, "--photons", out, "--force")
        photons = np.load(out)
        found[way] = np.column_stack([photons[field] for field in ("frame", "x", "y", "energy")])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", help="the sluice binary")
    parser.add_argument("sensor", help="the Python file with Sensor and score")
    args = parser.parse_args()
    reference = runpy.run_path(args.sensor)
    cases: list[tuple[str, float, dict[str, Any], dict[str, Any]]]
    cases = [(name, flux, {}, {}) for name in ("copper", "absorber") for flux in FLUXES]
    cases += [(name, 0.05, *how) for name, how in OTHERS.items()] + [("lines", 0.02, *OTHERS["iron and copper"])]
    with tempfile.TemporaryDirectory() as folder:
        for name, flux, flaws, light in cases:
            sensor, frames = reference["Sensor"](1, (SIDE, SIDE), **flaws), int(PHOTONS / flux / SIDE**2)
            true = sensor.light(frames, flux, **light)
            if name == "absorber":
                true = true[(true[:, 1] < SIDE / 2) | (sensor.rng.random(len(true)) < 0.5)]
            for way, found in place(args.sluice, Path(folder), sensor, frames, true).items():
                placed, rms, number = reference["score"](found, true, (SIDE, SIDE))
                figures = {"placed": placed, "rms": rms, "number": number, "grid": grid(found)}
                if name == "absorber":  # without the noise of the photons that came
                    figures = {"reads": 0.5 * right_over_left(found) / right_over_left(true)}
                if name == "lines":
                    iron, came = inside(found)[:, 3] < 7.3 * reference["ADU_PER_KEV"], inside(true)[:, 3] < 7.3
                    figures = {"iron": iron.sum() / came.sum(), "copper": (~iron).sum() / (~came).sum()}
                rounded = {key: round(float(value), 4) for key, value in figures.items()}
                print(json.dumps({"case": name, "flux": flux, "from": way, **rounded}), flush=True)


if __name__ == "__main__":
    main()
