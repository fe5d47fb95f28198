"""Runs the package's own sluice command, for work that belongs in a process of its own."""

import json
import os
import subprocess
from typing import Any

from ._errors import Error
from ._messages import PACKAGE

PROGRAM = os.path.join(PACKAGE, "sluice")


def run(arguments: list[str], folder: str | None = None) -> tuple[dict[str, Any], list[str]]:
    """Returns what a command prints with --json, and its warnings. Messages name keywords, not flags."""
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([PROGRAM, "--python", "--json", *arguments], cwd=folder, **pipes) as child:
        try:
            printed, log = child.communicate()
        except BaseException:
            child.terminate()  # unlike a kill, this lets it remove its unfinished files
            child.communicate()
            raise
    try:
        answer: dict[str, Any] = json.loads(printed)
    except ValueError:
        cause = f"was killed by signal {-child.returncode}" if child.returncode < 0 else "failed"
        raise Error(f"sluice {cause} {log[:2000].decode(errors='replace')}".strip()) from None
    if child.returncode:
        raise Error(answer["report"]["error"])
    return answer["report"], answer["warnings"]


def flag(name: str, value: object) -> str:
    """Returns a keyword argument as one word, so that no value can pass for another flag."""
    return f"--{name.rstrip('_').replace('_', '-')}={word(value)}"


def word(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
