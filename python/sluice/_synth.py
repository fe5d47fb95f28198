"""Synthetic runs, whose true photons are known."""

import pathlib
from dataclasses import dataclass
from typing import Literal

from ._bridge import Path
from ._job import run, shape_text
from ._progress import Progress


@dataclass(frozen=True, kw_only=True)
class SyntheticRun:
    """The files that synth() wrote."""

    dark: pathlib.Path
    data: pathlib.Path
    truth: pathlib.Path
    gains: pathlib.Path


def synth(
    folder: Path,
    *,
    frames: int = 1000,
    darks: int = 1000,
    shape: tuple[int, int] = (400, 400),
    photons: int | None = None,
    pattern: Literal["flat", "chart"] = "flat",
    seed: int = 1,
    exposure: int = 0,
    energy: float = 1180,
    cloud: float = 0.27,
    gain_spread: float = 0,
    drift: float = 0,
    wander: float = 0,
    force: bool = False,
    progress: Progress = None,
) -> SyntheticRun:
    """Writes a synthetic MOENCH run in the receiver's format, as `sluice synth` does. `energy` is in ADU."""
    sizes = {"frames": frames, "darks": darks, "shape": shape_text(shape), "photons": photons}
    model = {"pattern": pattern, "seed": seed, "exposure": exposure, "energy": energy, "cloud": cloud}
    faults = {"gain_spread": gain_spread, "drift": drift, "wander": wander}
    files = run("synth", progress, output=folder, force=force, **sizes, **model, **faults)["report"]
    return SyntheticRun(**{name: pathlib.Path(files[name]) for name in ("dark", "data", "truth", "gains")})
