"""Estimates the highest share of photons that any method can place, by the score of a reference sensor.

go build -o build/posterior ./bench/posterior && python bench/pileup_bound.py build/posterior PATH/TO/sensor.py

It samples the posterior of the photons under the sensor's own model, given their number, and picks the places that
score best over the second half of the chain. "placed" scores those places against the truth. "bound" scores them
against the samples that they were fitted to. The chain starts at the truth, which is itself a sample, so a short
chain can only raise the bound. Figures are in percent, with the standard error over frames.
"""

import argparse
import copy
import itertools
import json
import runpy
import subprocess
from typing import Any

import numpy as np

GAIN_SPREAD = 0.03
PHOTONS = 600  # in a frame
PAD = 2  # pixels, as in bench/posterior


def scene(model: dict[str, Any], seed: int, side: int, flux: float, gains: str) -> dict[str, Any]:
    sensor = model["Sensor"](seed, (side, side), gain_spread=GAIN_SPREAD)
    true = sensor.light(1, flux)
    twin = copy.deepcopy(sensor.rng)  # draws the depths and charges that read keeps to itself
    adu = sensor.read(1, true)[0] - sensor.pedestal
    gain = sensor.gain if gains == "known" else model["ADU_PER_KEV"]
    kev, share = np.transpose(model["COPPER"])
    length = 0.22 * (kev / 8.05) ** 2.9
    lines = np.column_stack(
        [kev, length, np.sqrt(0.115 * 0.0036 * kev), np.log(share / -length / np.expm1(-1 / length))]
    )
    line = np.searchsorted(kev, true[:, 3])
    depth = -length[line] * np.log1p(twin.random(len(true)) * np.expm1(-1 / length[line]))
    return {
        "Side": side,
        "Value": np.pad(adu / gain, PAD).ravel().tolist(),
        "Variance": np.pad((sensor.noise**2 + 1 / 12) / gain**2, PAD, constant_values=1e12).ravel().tolist(),
        "Cloud": sensor.cloud,
        "Spread": 0 if gains == "known" else GAIN_SPREAD,
        "Lines": [dict(zip(("KeV", "Length", "Fano", "Prior"), row, strict=True)) for row in lines.tolist()],
        "Photons": np.column_stack([true[:, 1:3], line, depth, twin.standard_normal(len(true))]).tolist(),
    }


def scores(model: dict[str, Any], posterior: str, given: dict[str, Any]) -> list[tuple[float, float, float]]:
    """For each length of chain: the share placed, its bound, and found over true in number."""

    def score(*sets: Any) -> Any:
        found, true = (np.pad(np.array(places)[:, :2], ((0, 0), (1, 0))) for places in sets)
        return model["score"](found, true, (given["Side"],) * 2)

    output = subprocess.run([posterior], input=json.dumps(given), stdout=subprocess.PIPE, text=True, check=True).stdout
    rows = []
    for guesses, *samples in map(json.loads, output.splitlines()):
        placed, _, counted = score(guesses, given["Photons"])
        rows.append((placed, float(np.mean([score(guesses, sample)[0] for sample in samples])), counted))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posterior", help="the program that bench/posterior builds")
    parser.add_argument("sensor", help="the reference sensor's script")
    parser.add_argument("--flux", type=float, nargs="+", default=[0.0155, 0.05, 0.1, 0.2])
    parser.add_argument("--gains", choices=["unknown", "known"], nargs="+", default=["unknown", "known"])
    parser.add_argument("--frames", type=int, default=10, help=f"of about {PHOTONS} photons each")
    parser.add_argument("--doublings", type=int, default=1, help="of a chain of 1024 sweeps")
    args = parser.parse_args()
    model, sweeps = runpy.run_path(args.sensor), [1024 << n for n in range(args.doublings + 1)]
    for flux, gains in itertools.product(args.flux, args.gains):
        scenes = (scene(model, seed, round((PHOTONS / flux) ** 0.5), flux, gains) for seed in range(args.frames))
        percent = 100 * np.array([scores(model, args.posterior, each | {"Sweeps": sweeps}) for each in scenes])
        means, errors = percent.mean(0), percent.std(0, ddof=1) / args.frames**0.5
        for length, mean, error in zip(sweeps, means, errors, strict=True):
            figures = {name: f"{mean[i]:.2f} ± {error[i]:.2f}" for i, name in enumerate(("placed", "bound", "counted"))}
            print(
                json.dumps({"flux": flux, "gains": gains, "sweeps": length, **figures}, ensure_ascii=False), flush=True
            )


if __name__ == "__main__":
    main()
