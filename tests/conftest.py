"""Runs the sluice command for tests that check it against other people's libraries."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).resolve().parent.parent


class Command:
    def __init__(self, binary):
        self.binary = binary

    def run(self, *args):
        return subprocess.run([self.binary, *map(str, args)], capture_output=True, text=True, check=False)

    def __call__(self, *args):
        done = self.run(*args, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def fails(self, *args):
        done = self.run(*args)
        assert done.returncode in (1, 2), done.stdout + done.stderr
        assert "goroutine" not in done.stderr, done.stderr
        return done.stderr


@pytest.fixture(scope="session")
def sluice(tmp_path_factory):
    if binary := os.environ.get("SLUICE_BINARY"):  # for a machine without Go
        return Command(binary)
    binary = tmp_path_factory.mktemp("bin") / "sluice"
    subprocess.run(["go", "build", "-o", binary, "./cmd/sluice"], cwd=ROOT, check=True)
    return Command(binary)


@pytest.fixture(scope="session")
def library():
    """Builds the shared library into python/sluice, which this process and its children then import."""
    subprocess.run([sys.executable, ROOT / "python/hatch_build.py"], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT / "python"), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def command(library):
    """The command as the Python package brings it, for tests in which the name sluice is the module."""
    return Command(ROOT / "python/sluice/sluice")


@pytest.fixture(scope="session")
def small_run(command, tmp_path_factory):
    """The paths of a synthetic run of 300 darks and 200 frames of 48x64: dark, data, truth and gains."""
    folder = tmp_path_factory.mktemp("small") / "run"
    made = command("synth", "-o", folder, "--darks", 300, "--frames", 200, "--shape", "48x64", "--photons", 30)
    return SimpleNamespace(**{name: Path(made[name]) for name in ("dark", "data", "truth", "gains")})


@pytest.fixture(scope="session")
def testdata():
    if not os.environ.get("SLUICE_TESTDATA"):
        pytest.skip("SLUICE_TESTDATA is not set, so there is no recorded detector data")
    return Path(os.environ["SLUICE_TESTDATA"])
