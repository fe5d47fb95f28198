"""Synthetic runs, whose true photons are known."""

import pathlib
from typing import Literal, NamedTuple

from ._bridge import Path, call
from ._frames import shape_argument
from ._progress import Progress


class SyntheticRun(NamedTuple):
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
    gain_spread: float = 0,
    drift: float = 0,
    force: bool = False,
    progress: Progress = None,
) -> SyntheticRun:
    """Writes a synthetic MOENCH run of 8.05 keV photons in the receiver's format, as `sluice synth` does."""
    sizes = {"frames": frames, "darks": darks, "shape": shape_argument(shape), "photons": photons}
    model = {"pattern": pattern, "seed": seed, "exposure": exposure, "gain_spread": gain_spread, "drift": drift}
    files = call("synth", progress, folder=folder, force=force, **sizes, **model)
    return SyntheticRun(**{name: pathlib.Path(path) for name, path in files.items()})
