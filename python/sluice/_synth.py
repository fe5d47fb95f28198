"""Synthetic runs, whose true photons are known."""

import pathlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from ._bridge import Path
from ._errors import Error
from ._job import run, shape_text
from ._progress import Progress


@dataclass(frozen=True, kw_only=True)
class SyntheticRun:
    """The files that synth() wrote."""

    dark: pathlib.Path
    data: pathlib.Path
    truth: pathlib.Path
    gains: pathlib.Path
    bad_pixels: pathlib.Path | None = None
    raster: pathlib.Path | None = None


def synth(
    folder: Path,
    *,
    frames: int = 1000,
    darks: int = 1000,
    shape: tuple[int, int] = (400, 400),
    photons: int | None = None,
    pattern: Literal["flat", "chart", "spot", "line", "edge"] = "flat",
    seed: int = 1,
    exposure: int = 0,
    energy: float = 1180,
    cloud: float = 0.27,
    gain_spread: float = 0,
    drift: float = 0,
    wander: float = 0,
    focus_x: float = 0,
    focus_y: float = 0,
    focus_width: float | None = None,
    background: float = 0,
    tilt: float = 0,
    curvature: float = 0,
    losses: Sequence[tuple[float, float, float]] | None = None,
    pump: float = 0,
    scan: tuple[int, int, int] | None = None,
    raster: tuple[int, int] | None = None,
    lines: Mapping[float, float] | None = None,
    absorption: float = 0,
    dark_photons: int = 0,
    shutter: int = 0,
    drift_spread: float = 0,
    offset: float = 0,
    offset_spread: float = 0,
    steps: Mapping[int, float] | None = None,
    common_mode: str | None = None,
    hot_pixels: int = 0,
    hot_share: float | None = None,
    hot_signal: float | None = None,
    hot_from: int | None = None,
    noisy_pixels: int = 0,
    noisy_factor: float | None = None,
    adc_bits: int | None = None,
    force: bool = False,
    progress: Progress = None,
) -> SyntheticRun:
    """Writes a synthetic MOENCH run in the receiver's format, as `sluice synth` does.

    `energy` is in ADU. `lines` maps energies in ADU to their shares, and `steps` maps frames to heights in ADU.
    Each of `losses` is (pixels, share, width), and `scan` is (start, stop, step).
    """
    files = run(
        "synth",
        progress,
        output=folder,
        force=force,
        frames=frames,
        darks=darks,
        shape=shape_text(shape),
        seed=seed,
        exposure=exposure,
        photons=photons,
        dark_photons=dark_photons,
        shutter=shutter,
        pattern=pattern,
        focus_x=focus_x,
        focus_y=focus_y,
        focus_width=focus_width,
        background=background,
        tilt=tilt,
        curvature=curvature,
        losses=None if losses is None else [":".join(map(str, loss)) for loss in losses],
        pump=pump,
        scan=None if scan is None else ":".join(map(str, scan)),
        raster=shape_text(raster),
        energy=energy,
        lines=_pairs("lines", lines),
        cloud=cloud,
        absorption=absorption,
        drift=drift,
        drift_spread=drift_spread,
        offset=offset,
        offset_spread=offset_spread,
        steps=_pairs("steps", steps),
        wander=wander,
        common_mode=common_mode,
        gain_spread=gain_spread,
        hot_pixels=hot_pixels,
        hot_share=hot_share,
        hot_signal=hot_signal,
        hot_from=hot_from,
        noisy_pixels=noisy_pixels,
        noisy_factor=noisy_factor,
        adc_bits=adc_bits,
    )["report"]
    return SyntheticRun(**{f.name: pathlib.Path(files[f.name]) for f in fields(SyntheticRun) if f.name in files})


def _pairs(name: str, pairs: Mapping[Any, float] | None) -> list[str] | None:
    if pairs is None:
        return None
    if not isinstance(pairs, Mapping):
        raise Error(f"`{name}` must be a dict, not {pairs!r}")
    return [f"{key}:{value}" for key, value in pairs.items()]
