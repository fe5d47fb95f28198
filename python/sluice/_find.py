"""From frames to clusters."""

import contextlib
import functools
from collections.abc import Callable, Generator, Sequence
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._assembled import placed
from ._bridge import Interval, Path, stream, type_name
from ._calibrate import GainLike
from ._clusters import Clusters, ClustersLike, clusters_of
from ._errors import Error
from ._frames import Device, Frames, FramesLike, frames_options, open
from ._groups import _KEYS, By
from ._image import Image, Method, Tables, image_of, placing_options
from ._job import arguments, path_text, run
from ._pedestal import MaskLike, Pedestal, Threshold, pedestal_options
from ._progress import Progress

_OF_THE_IMAGE_TOO = ("warnings", *_KEYS, "group_photons", "ungrouped_photons")


class Search:
    """The photons in frames: batch by batch when iterated, at once from clusters() or image(), in files from write().

    Each of those runs the finder from the first frame. The keywords are the flags of `sluice find`.
    Without `dark` frames or a `pedestal`, the pedestal is seen between the photons of the first frames.
    `values` is the clusters' type, int32 or float32.
    """

    def __init__(
        self,
        frames: FramesLike,
        *,
        dark: FramesLike | None = None,
        pedestal: Pedestal | Path | None = None,
        size: int = 3,
        sigma: float = 5,
        samples: int | None = None,
        threshold: Threshold = "auto",
        values: DTypeLike | None = None,
        mask: MaskLike = None,
        common_mode: str | None = None,
        keep_hot: bool = False,
        recover: bool = False,
        recover_after: int | None = None,
        device: Device = "auto",
        threads: int | None = None,
        batch: int | None = None,
        progress: Progress = None,
    ) -> None:
        self._options = pedestal_options(frames, dark, pedestal, samples, mask)
        source = open(frames)
        self._options |= frames_options(source, device, threads, batch, None)
        self._options |= source._arguments["options"]  # by which a flat field's file is read too
        self._options |= {"size": size, "sigma": sigma, "threshold": threshold, "values": type_name(values)}
        self._options |= {
            "common_mode": common_mode,
            "keep_hot": keep_hot,
            "recover": recover,
            "recover_after": recover_after,
        }
        self._progress, self._record = progress, source._record
        self._found: dict[str, Any] | None = None

    @property
    def summary(self) -> dict[str, Any]:
        """What `sluice find --json --explain` says of the last complete run, less its `output` and `settings`."""
        return cast(dict[str, Any], self._last("summary"))

    @property
    def hits(self) -> NDArray[np.uint32]:
        """The clusters centred on each pixel in that run."""
        return cast(NDArray[np.uint32], self._last("hits"))

    @property
    def mask(self) -> NDArray[np.bool_]:
        """True for each pixel that was hot, stuck, dead or already masked in that run, as --write-mask has it."""
        return cast(NDArray[np.bool_], self._last("mask"))

    @property
    def pedestal(self) -> Pedestal:
        """As it stood after that run's last frame."""
        return cast(Pedestal, self._last("pedestal"))

    def _last(self, name: str) -> Any:
        if self._found is None:
            raise RuntimeError(f"a Search has its {name} after clusters(), image(), write() or a whole loop over it")
        return self._found[name]

    def __iter__(self) -> Generator[Clusters, None, None]:
        """Yields the clusters of `batch` frames at a time. The finder runs a few batches ahead, and no further."""
        with contextlib.closing(self._batches()) as batches:
            for batch in batches:
                yield clusters_of(batch["clusters"], self._record)

    def clusters(self) -> Clusters:
        """Returns all clusters in one array."""
        return clusters_of(
            self._finish(run("find", self._progress, "clusters", **self._options))["clusters"], self._record
        )

    def image(
        self,
        *,
        flat: ClustersLike | Frames | None = None,
        tables: Tables | Path | None = None,
        energy: Interval | Sequence[Interval] | None = None,
        zoom: int = 4,
        by: By = None,
        gain: GainLike | None = None,
        photons: bool = False,
        lone: bool = False,
        counts: bool = False,
        method: Method | None = None,
        transform: Literal["rosenblatt", "conditional"] | None = None,
        energy_cuts: Sequence[float] | None = None,
        dither: Literal["rounded", "truncated", "none"] | None = None,
        seed: int = 0,
    ) -> Image:
        """Returns the image that `sluice find --image` writes, and its `photons` if asked, without any file.

        It resolves photons in the whole frames, so it finds more of them than image() does in their clusters.
        The keywords are those of image(), but `flat` may be frames too.
        """
        placing = placing_options(
            flat, tables, energy, zoom, gain, counts, method, transform, energy_cuts, dither, seed, lone, by
        )
        keep = ["values", "photons"] if photons else ["values"]
        made = self._finish(run("find", self._progress, *keep, **self._options | placing))
        shared = {key: value for key, value in made["report"].items() if key in _OF_THE_IMAGE_TOO}
        return image_of(made, made["report"]["imaging"] | shared, energy)

    def write(
        self,
        path: Path | None = None,
        *,
        force: bool = False,
        write_mask: Path | None = None,
        trace: Path | None = None,
        image: Path | None = None,
        photons: Path | None = None,
        photon_counts: Path | None = None,
        write_tables: Path | None = None,
        **placing: Any,
    ) -> None:
        """Writes the clusters to a .clust, .parquet, .npy or HDF5 file, without holding them.

        It also writes the other outputs of `sluice find`. For an `image`, `photons` or `photon_counts`, the further
        keywords are those by which image() places photons, such as an optional `flat`, which may here be frames too.
        A file of them is read with the options that the data were opened with.
        """
        if path is None and image is None and photons is None and photon_counts is None:
            raise Error("give `path` with the clusters to write, or `image` or `photons`")
        files = {"output": path_text("path", path), "write_mask": write_mask, "trace": trace}
        files |= {"image": image, "photons": photons, "photon_counts": photon_counts, "write_tables": write_tables}
        self._finish(run("find", self._progress, force=force, **self._options | files | placing_options(**placing)))

    def _batches(self) -> Generator[dict[str, Any], None, None]:
        """Yields Go's items, which also have the number and the count of each frame."""
        self._finish((yield from stream("job", self._progress, **arguments("find", ["batches"], self._options))))

    def _finish(self, found: dict[str, Any]) -> dict[str, Any]:
        summary = {key: value for key, value in found["report"].items() if key not in ("output", "settings")}
        pedestal = Pedestal._of(found["pedestal"])
        hits, mask = placed(found["hits"], self._record), placed(found["mask"] != 0, self._record)
        self._found = {"summary": summary, "hits": hits, "mask": mask, "pedestal": pedestal}
        return found


def _at_once[**P](search: Callable[P, Search]) -> Callable[P, Clusters]:
    @functools.wraps(search, assigned=(), updated=())  # for the signature
    def find(*frames: P.args, **options: P.kwargs) -> Clusters:
        """Finds the photons in frames, and returns a structured array with the fields frame, x, y and data.

        The arguments are those of Search, which also gives batches, files and a summary.
        """
        return search(*frames, **options).clusters()

    find.__qualname__ = "find"  # for pickle
    return find


find = _at_once(Search)
