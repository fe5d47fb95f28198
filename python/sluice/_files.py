"""Jobs on whole files: converting, comparing and reporting."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._bridge import Interval, Path, is_path, type_name
from ._clusters import ClustersLike, cluster_rows, is_clusters
from ._errors import Error
from ._events import noise_map_option
from ._experiment import Experiment, experiment_options
from ._frames import FramesLike, convert_frames, paths_in
from ._groups import Region, rectangle_text
from ._job import Report, path_text, range_text, run, shape_text
from ._photons import PHOTON, PhotonsLike, is_photon_array, is_photons, photon_input
from ._progress import Progress


@contextlib.contextmanager
def _as_file(clusters: ClustersLike, name: str) -> Iterator[Path]:
    """Selections are made as a file is read, so an array passes through one."""
    if is_path(clusters):
        yield cast(Path, clusters)
        return
    with tempfile.TemporaryDirectory() as folder:
        rows = photon_input(clusters).view(PHOTON) if is_photon_array(clusters) else cluster_rows(clusters)
        np.save(path := os.path.join(folder, f"{name}.npy"), rows)
        yield path


def _selection(
    roi: Region | None, noise_map: Path | ArrayLike | None, energy: Interval | None, reduce: int | None
) -> dict[str, Any]:
    return {
        "roi": None if roi is None else rectangle_text("roi", roi),
        "noise_map": noise_map_option(noise_map),
        "energy": range_text("energy", energy),
        "reduce": reduce,
    }


def convert(
    data: FramesLike | ClustersLike | PhotonsLike,
    output: Path,
    *,
    force: bool = False,
    sum: int | None = None,
    compress: bool = False,
    roi: Region | None = None,
    noise_map: Path | ArrayLike | None = None,
    energy: Interval | None = None,
    reduce: Literal[2, 3] | None = None,
    lone: bool = False,
    shape: tuple[int, int] | None = None,
    size: int | None = None,
    dtype: DTypeLike | None = None,
    salvage: bool = False,
    trace: Path | None = None,
    threads: int | None = None,
    batch: int | None = None,
    progress: Progress = None,
    **experiment: Unpack[Experiment],
) -> Report:
    """Writes frames, clusters or photons, from a file or an array, in the format of `output`, like `sluice convert`.

    `roi`, `noise_map`, `energy` and `reduce` choose among clusters. `size`, `dtype` and `salvage` are read_clusters's.
    `roi`, `energy` and `lone` choose among photons, and `shape` states their sensor's.
    `sum` and `compress` apply to frames, as do the further keywords, which describe the experiment for NXmx.
    """
    options = _selection(roi, noise_map, energy, reduce) | {"size": size, "salvage": salvage}
    options |= {"output": path_text("output", output), "force": force, "lone": lone}
    options |= {"sum": sum, "compress": compress} | experiment_options("convert", experiment)
    if placed := is_photons(data):
        options["shape"] = shape_text(shape)
    elif shape is not None:
        raise Error("`shape` applies only to photons here; for frames, give it to sluice.open")
    if placed or is_clusters(data):
        if isinstance(data, list | tuple):
            raise TypeError("convert takes one file or array of clusters or photons")
        with _as_file(cast(ClustersLike, data), "photons" if placed else "clusters") as path:
            done = run("convert", progress, data=[path], dtype=type_name(dtype), trace=trace, **options)
    else:
        if dtype is not None:
            raise Error("`dtype` applies only to clusters here; for frames, give it to sluice.open")
        done = convert_frames(data, (threads, batch, trace), progress, options)
    return cast(Report, done["report"])


def compare(
    a: ClustersLike,
    b: ClustersLike,
    *,
    tolerance: float = 0,
    pair: Literal["number", "position"] = "number",
    list: int = 10,
    output: Path | None = None,
    force: bool = False,
    roi: Region | None = None,
    noise_map: Path | ArrayLike | None = None,
    energy: Interval | None = None,
    reduce: Literal[2, 3] | None = None,
    size: int | None = None,
    dtype: DTypeLike | None = None,
    salvage: bool = False,
    progress: Progress = None,
) -> Report:
    """Finds the differences between two files or arrays of clusters, as `sluice compare` does.

    The report's "identical" is the verdict. `output` names a PNG for the two spectra and their ratio.
    """
    options = _selection(roi, noise_map, energy, reduce) | {"size": size, "dtype": type_name(dtype), "salvage": salvage}
    options |= {"tolerance": tolerance, "pair": pair, "list": list, "output": path_text("output", output)}
    with _as_file(a, "a") as first, _as_file(b, "b") as second:
        return cast(Report, run("compare", progress, a=first, b=second, force=force, **options)["report"])


def report(
    files: Path | Sequence[Path],
    output: Path,
    *,
    title: str | None = None,
    force: bool = False,
    detector: Literal["moench", "jungfrau"] | None = None,
    dataset: str | None = None,
    shape: tuple[int, int] | None = None,
    dtype: DTypeLike | None = None,
    size: int | None = None,
    salvage: bool = False,
    progress: Progress = None,
) -> Report:
    """Draws the files of a run on one HTML page, as `sluice report` does."""
    if not (paths := paths_in(files)):
        raise TypeError("report takes the paths of files; save results first")
    reading = {"detector": detector, "dataset": dataset, "shape": shape_text(shape), "dtype": type_name(dtype)}
    reading |= {"title": title, "output": os.fsdecode(output)}
    return cast(
        Report, run("report", progress, data=paths, force=force, size=size, salvage=salvage, **reading)["report"]
    )


def salvage(folder: Path = ".") -> Report:
    """Finishes the outputs that a kill or a power cut left unfinished, as `sluice salvage` does."""
    return cast(Report, run("salvage", None, data=os.fsdecode(folder))["report"])
