"""The jobs of `sluice submit` on a Dask cluster. docs/cluster-computing.md is the manual.

Each task is a process of the package's own command, so the plan, the parts and the checks are those of a Slurm job.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from distributed import Client, as_completed

from . import _command
from ._bridge import Path, type_name
from ._errors import Error
from ._groups import by_option, region_options
from ._job import Held
from ._messages import warn
from ._progress import Progress, Reporter

__all__ = ["energy", "events", "filter", "find", "histogram", "image", "submit", "sum"]

_OUTPUTS = ("output", "image", "photons", "series")
"""A job is named after the first of these that it has."""
_PATHS = (*_OUTPUTS, "dark", "pedestal", "mask", "flat", "gain", "tables", "regions")
_REPEATED = ("dark", "flat", "gain", "region")


def submit(
    client: Client,
    stage: str,
    data: Path | Sequence[Path],
    output: Path | None = None,
    *,
    resources: dict[str, float] | None = None,
    progress: Progress = None,
    **flags: Any,
) -> dict[str, Any]:
    """Runs a stage of `sluice submit` over runs, and returns what `sluice info` says of its first output.

    The other keywords are that stage's flags, such as dark, shards and force. Each task takes the Dask `resources`.
    If tasks fail, the others finish first, and the same call then reruns only the failed ones.
    """
    here = os.getcwd()
    runs = [_path("data", run) for run in (data if isinstance(data, list | tuple) else [data])]
    # Dask gives a task one core.
    flags = {name: value for name, value in ({"threads": 1, "output": output} | flags).items() if value is not None}
    first = next((_path(name, flags[name]) for name in _OUTPUTS if name in flags), None)
    if first is None:
        raise Error("give `output` with the file that the job is to write")
    flags |= _groups_and_regions(flags, f"{first}.parts")
    words = [_flag(name, one) for name, value in flags.items() for one in _each(name, value)]
    plan, _ = _command.run(["submit", stage, "--plan-only", *words, *runs], here)
    if not plan["complete"]:
        _run_tasks(client, plan["tasks"], here, resources, Reporter(progress))
        warn(*_start(client, plan["merge_command"], here, None).result()[1])
    return _command.run(["info", first], here)[0]


def find(client: Client, data: Path | Sequence[Path], output: Path | None = None, **flags: Any) -> dict[str, Any]:
    """Finds the photons in runs, and writes their clusters, an `image`, their `photons`, or several. See submit()."""
    return submit(client, "find", data, output, **flags)


def image(client: Client, data: Path | Sequence[Path], output: Path, **flags: Any) -> dict[str, Any]:
    """Makes one image of the frames of runs, or one for each group `by`. It is find() with only an `image`."""
    return submit(client, "find", data, image=output, **flags)


def histogram(
    client: Client, data: Path | Sequence[Path], output: Path, *, range: tuple[float, float], **flags: Any
) -> dict[str, Any]:
    """Counts each pixel's spectrum over runs. See submit()."""
    return submit(client, "hist", data, output, range=range, **flags)


def sum(client: Client, data: Path | Sequence[Path], output: Path | None = None, **flags: Any) -> dict[str, Any]:
    """Adds up the frames of runs, and writes their sums, a `series`, or both. See submit()."""
    return submit(client, "sum", data, output, **flags)


def energy(client: Client, data: Path | Sequence[Path], output: Path, **flags: Any) -> dict[str, Any]:
    """Turns the frames of runs into keV or photon counts. See submit()."""
    return submit(client, "energy", data, output, **flags)


def events(client: Client, data: Path | Sequence[Path], output: Path, **flags: Any) -> dict[str, Any]:
    """Finds the events of any size in runs. See submit()."""
    return submit(client, "events", data, output, **flags)


def filter(client: Client, data: Path | Sequence[Path], output: Path, **flags: Any) -> dict[str, Any]:
    """Takes the frames of runs through a `chain` of filters. See submit()."""
    return submit(client, "filter", data, output, **flags)


def _groups_and_regions(flags: dict[str, Any], folder: str) -> dict[str, Any]:
    """Returns those flags as the command takes them. What is in memory goes to the job's folder, for the workers."""
    given = region_options(flags.get("region"), flags.get("regions")) | {"by": by_option(flags.get("by"))}
    for name, value in given.items():
        if isinstance(value, Held):
            os.makedirs(folder, exist_ok=True)
            given[name] = path = os.path.join(folder, "groups.csv" if name == "by" else "regions.npy")
            with open(path, "wb") as file:
                if name == "by":
                    file.write(value.inputs["table"].encode())
                else:
                    np.save(file, np.asarray(flags[name], np.float64))
    return {name: value for name, value in given.items() if value is not None}


def _each(name: str, value: Any) -> Sequence[Any]:
    """Returns the values of a flag that is repeated, or else the one."""
    if name in _REPEATED and isinstance(value, list | tuple) or name == "energy" and np.ndim(value) == 2:
        return list(value)
    return [value]


def _run_tasks(
    client: Client, tasks: list[dict[str, Any]], folder: str, resources: dict[str, float] | None, reporter: Reporter
) -> None:
    indices = {_start(client, t["command"], folder, resources): t["index"] for t in tasks if t["state"] == "new"}
    failures: dict[int, Exception] = {}
    try:
        ended = as_completed(indices, loop=client.loop)  # type: ignore[no-untyped-call]
        for done, future in enumerate(ended, len(tasks) - len(indices) + 1):
            try:
                future.result()
            except Exception as error:
                failures[indices[future]] = error
            reporter.update("tasks", done, len(tasks))
    finally:
        reporter.clear()
        for future in indices:
            future.release()  # after Ctrl-C, those that have not started never do
    if failures:
        first = min(failures)
        raise Error(
            f"{len(failures)} of {len(tasks)} tasks failed, and the same call reruns them: {sorted(failures)}. "
            f"Task {first}: {failures[first]}"
        ) from failures[first]


def _start(client: Client, command: list[str], folder: str, resources: dict[str, float] | None) -> Any:
    # A worker's copy of the program may lie elsewhere.
    return client.submit(_command.run, command[1:], folder, pure=False, resources=resources)


def _path(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise Error(f"`{name}` must be a path that every worker can reach, not {type(value).__name__}")
    return os.path.join(os.getcwd(), value)


def _flag(name: str, value: Any) -> str:
    if name in _PATHS:
        value = _path(name, value)
    elif name in ("values", "dtype"):
        value = type_name(value)
    elif isinstance(value, tuple | list | np.ndarray):
        between = {"shape": "x", "energy_cuts": ",", "chain": ","}.get(name, ":")
        value = between.join("" if one is None else str(one) for one in value)
    return _command.flag(name, value)
