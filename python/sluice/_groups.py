"""Groups of frames and regions of the sensor, each of which gets a result of its own."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._bridge import Interval, Path, dense, is_path
from ._errors import Error
from ._job import Held, range_text

type By = str | Path | Mapping[str, ArrayLike] | None
"""What `--by` takes, or a table's columns by their names, such as a dict or a data frame with the column "frame"."""

type Region = tuple[Interval, Interval]
"""((x0, x1), (y0, y1)), where the ends are not included and any may be None."""

_KEYS = ("by", "group_columns", "groups", "ungrouped_frames")


@dataclass(frozen=True, eq=False)
class Groups:
    """The first axis of a result that was made with `by`."""

    by: str
    columns: dict[str, NDArray[Any]]
    """Each group's value under the name of its column. Only a table has several. Texts make an array of objects."""
    frames: NDArray[np.int64]
    ungrouped_frames: int
    """The frames that a table lacks, that have no header, or that lie beyond a scan."""
    description: dict[str, Any] = field(repr=False)
    """The same as a file's JSON has it, with each group's first frame, timestamp and file."""

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def values(self) -> NDArray[Any]:
        """The value of each group, in ascending order. With several columns it has a row for each group."""
        columns = list(self.columns.values())
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    @classmethod
    def _of(cls, description: Mapping[str, Any]) -> Self | None:
        """Takes a report or a file's JSON, which may be of a result without groups."""
        if not description.get("by"):
            return None
        groups, names = description.get("groups", []), description["group_columns"]
        rows = [group["value"] if len(names) > 1 else [group["value"]] for group in groups]
        columns = {name: _column([row[i] for row in rows]) for i, name in enumerate(names)}
        frames = np.array([group["frames"] for group in groups], np.int64)
        kept = {key: description[key] for key in _KEYS if key in description}
        return cls(description["by"], columns, frames, description.get("ungrouped_frames", 0), kept)


def _column(cells: list[Any]) -> NDArray[Any]:
    return np.array(cells, object if any(isinstance(cell, str) for cell in cells) else None)


def by_option(by: By) -> str | Path | Held | None:
    if by is None or is_path(by):
        return cast(str | Path | None, by)
    if not hasattr(by, "keys"):
        raise TypeError('`by` takes text such as "cycle=2", a table\'s path, or columns by their names')
    table = cast(Mapping[str, ArrayLike], by)
    columns = {str(name): np.asarray(table[name]) for name in table.keys()}  # noqa: SIM118 (a data frame is no dict)
    if len({column.shape for column in columns.values()}) != 1 or any(c.ndim != 1 for c in columns.values()):
        raise Error("the columns of `by` must have one axis, and one length")
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*map(_cells, columns.values()), strict=True)])
    return Held("the table", {"table": text.getvalue()})


def _cells(column: NDArray[Any]) -> list[str]:
    """None and NaN are empty cells. A float32 is written as briefly as it was typed."""
    return ["" if cell is None or cell != cell else str(cell) for cell in column]


def rectangle_text(name: str, rectangle: Region | str) -> str:
    if isinstance(rectangle, str):
        return rectangle
    if np.shape(np.array(rectangle, object)) != (2, 2):
        raise Error(f"{name} must be ((x0, x1), (y0, y1)), not {rectangle!r}")
    return ",".join(str(range_text(name, ends)) for ends in rectangle)


def region_options(
    region: Region | str | Sequence[Region | str] | None, regions: Path | ArrayLike | None
) -> dict[str, Any]:
    """Returns the options for one rectangle or several, and for a map of labels."""
    is_one = isinstance(region, str) or np.shape(np.array(region, object)) == (2, 2)
    several = cast(Sequence[Region | str] | None, [region] if is_one else region)
    labels: Any = regions
    if regions is not None and not is_path(regions):
        labels = Held("the labels", {"labels": dense("regions", cast(ArrayLike, regions), np.float64, 2)})
    return {"region": None if several is None else [rectangle_text("region", r) for r in several], "regions": labels}
