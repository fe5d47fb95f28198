"""Builds the shared library and the command into the package. Run as a script, it does so in the checkout."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = Path(__file__).resolve().parent
LIBRARY, COMMAND = "libsluice.so", "sluice"


def build(folder: Path) -> None:
    if sys.platform == "darwin":
        name, beside = f"-install_name,@rpath/{LIBRARY}", "@loader_path"
    else:
        name, beside = f"-soname,{LIBRARY}", "$ORIGIN"
    go = ["go", "build", "-tags=python", "-buildmode=c-shared", "-buildvcs=false", "-trimpath"]
    go += ["-gcflags=all=-dwarf=false"]  # which the linker would strip
    go += [f"-ldflags=-s -w -extldflags=-Wl,{name}", "-o", str(folder / LIBRARY), "./cmd/sluice"]
    subprocess.run(go, cwd=SOURCES.parent, env=os.environ | {"CGO_ENABLED": "1"}, check=True)
    (folder / LIBRARY).with_suffix(".h").unlink()
    link = [str(SOURCES / "command.c"), LIBRARY, f"-Wl,-rpath,{beside}", "-o", COMMAND]
    subprocess.run([*os.environ.get("CC", "cc").split(), *link], cwd=folder, check=True)


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            build(SOURCES / "sluice")
            return
        self.scratch = tempfile.TemporaryDirectory()
        folder = Path(self.scratch.name)
        build(folder)
        build_data["force_include"] |= {str(folder / name): f"sluice/{name}" for name in (LIBRARY, COMMAND)}
        # ctypes ties the wheel to no version of Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")


if __name__ == "__main__":
    build(SOURCES / "sluice")
