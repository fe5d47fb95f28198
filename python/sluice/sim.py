"""The simulators of `sluice sim`. Each function returns what its command prints with --json.

The keywords are the command's flags. Several values for one, as a list, range or array, make a sweep, whose results
are under "rows". Every function also takes `output` (one or more .csv, .json or .png files), `force`, `explain` and
`trace`.

A simulation runs in a process of its own, since one operation of a script can still exhaust the memory.
"""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _command
from ._bridge import Path, is_path
from ._errors import Error
from ._messages import warn

__all__ = ["allreduce", "gemm", "ring", "run", "streams", "transfer"]

type Result = dict[str, Any]
type Swept[T] = T | Iterable[T] | None
"""A value, several for a sweep, or None for the command's default."""
type Machine = Path | Mapping[str, Any] | None
"""A machine file, or its contents: the keys that differ from the default machine."""
type Settings = Mapping[str, Swept[str | float]] | None


def ring(
    *,
    variant: Swept[str] = None,
    iterations: Swept[int] = None,
    issue: Swept[int] = None,
    latency: Swept[int] = None,
    compute: Swept[int] = None,
    barrier: Swept[int] = None,
    depth: Swept[int] = None,
    **outputs: Any,
) -> Result:
    """Simulates a copy/compute ring, in cycles. The variants are none, war, war+raw, +cb and sync-copy."""
    cycles: dict[str, Any] = {"issue": issue, "latency": latency, "compute": compute, "barrier": barrier}
    return _simulate(["ring"], variant=variant, iterations=iterations, depth=depth, **cycles, **outputs)


def streams(*, schedule: Swept[str] = None, from_: Path | None = None, **settings: Any) -> Result:
    """Simulates uploads, kernels and downloads on a GPU's streams.

    The settings are the flags of `sluice sim streams`, such as link_gbs=25.
    """
    return _simulate(["streams", *_file("from", from_)], schedule=schedule, **settings)


def gemm(
    *,
    shape: Swept[str | tuple[int, int, int]] = None,
    variant: Swept[str] = None,
    pes: Swept[int] = None,
    split: bool = False,
    machine: Machine = None,
    set: Settings = None,
    **outputs: Any,
) -> Result:
    """Simulates a product of (M, K, N), or "MxKxN", as ref_ref, load_ref or load_load."""
    shapes = None
    if shape is not None:
        each = _values(shape)
        each = [each] if each and isinstance(each[0], int) else each
        shapes = ["x".join(map(_word, _values(one))) for one in each]
    return _accelerate(["gemm"], machine, set, shape=shapes, variant=variant, pes=pes, split=split, **outputs)


def transfer(
    *,
    from_: str | None = None,
    to: Swept[str] = None,
    bytes: Swept[int | str] = None,
    via: Swept[str] = None,
    memory: Swept[str] = None,
    messages: Swept[int] = None,
    machine: Machine = None,
    set: Settings = None,
    **outputs: Any,
) -> Result:
    """Simulates messages between two PEs, such as "p1.c5.pe3"."""
    flags = {"from": from_, "to": to, "bytes": bytes, "via": via, "memory": memory, "messages": messages}
    return _accelerate(["transfer"], machine, set, **flags, **outputs)


def allreduce(
    *,
    bytes: Swept[int | str] = None,
    topology: Swept[str] = None,
    memory: Swept[str] = None,
    machine: Machine = None,
    set: Settings = None,
    **outputs: Any,
) -> Result:
    """Simulates an all-reduce of so many bytes from each cube."""
    return _accelerate(["allreduce"], machine, set, bytes=bytes, topology=topology, memory=memory, **outputs)


def run(
    script: Path | None = None,
    *,
    source: str | None = None,
    param: Settings = None,
    max_steps: int | None = None,
    machine: Machine = None,
    set: Settings = None,
    **outputs: Any,
) -> Result:
    """Runs a Starlark kernel, from the file `script` or the text `source`. `param` sets its tl.param."""
    if (script is None) == (source is None):
        raise Error("give either the path of a `script` or its `source`")
    with tempfile.TemporaryDirectory() as folder:
        path = _saved(folder, "kernel.star", source or "") if script is None else os.fsdecode(script)
        path = os.path.join(os.curdir, path) if path.startswith("-") else path
        return _accelerate(["run", path, *_assignments("param", param)], machine, set, max_steps=max_steps, **outputs)


def _accelerate(words: list[str], machine: Machine, keys: Settings, /, **flags: Any) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(machine, Mapping):
            machine = _saved(folder, "machine.json", json.dumps(dict(machine), indent=1, default=np.generic.item))
        return _simulate([*words, *_file("machine", machine), *_assignments("set", keys)], **flags)


def _simulate(words: list[str], /, output: Swept[Path] = None, trace: Path | None = None, **flags: Any) -> Result:
    words += [_command.flag(name, _listed(value)) for name, value in flags.items() if value is not None]
    for path in _values(output):
        words += _file("output", path)
    result, warnings = _command.run(["sim", *words, *_file("trace", trace)])
    warn(*warnings)
    return result


def _saved(folder: str, name: str, text: str) -> str:
    with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
        file.write(text)
    return file.name


def _file(name: str, path: Path | None) -> list[str]:
    return [] if path is None else [_command.flag(name, os.fsdecode(path))]


def _assignments(name: str, settings: Settings) -> list[str]:
    return [_command.flag(name, f"{key}={_listed(value)}") for key, value in (settings or {}).items()]


def _values(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not is_path(value)
    return [one.item() if isinstance(one, np.generic) else one for one in (value if several else [value])]


def _listed(value: object) -> str:
    if not (values := _values(value)):
        raise Error("a sweep needs at least one value for each setting")
    return ",".join(map(_word, values))


def _word(value: object) -> str:
    """Lets 1e6, and what numpy.linspace gives, serve where a whole number is wanted."""
    return _command.word(int(value) if isinstance(value, float) and value.is_integer() else value)
