"""Runs the sluice command for tests that check it against other people's libraries."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).resolve().parent.parent

# Dozens of child processes would otherwise each compile NumPy, pip or Dask again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_collection_modifyitems(items):
    """Puts last the files that need the shared library, which is built in the meantime."""
    waiting = {item.path for item in items if "library" in item.fixturenames}
    items.sort(key=lambda item: item.path in waiting)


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
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", binary, "./cmd/sluice"], cwd=ROOT, check=True)
    return Command(binary)


@pytest.fixture(scope="session", autouse=True)
def library_build(request):
    """Go compiles every package anew for a shared library, so this starts early, on the core that the tests leave."""
    if os.environ.get("SLUICE_BINARY") or not any("library" in item.fixturenames for item in request.session.items):
        yield None
        return
    with tempfile.TemporaryFile("w+") as log:
        build = ["nice", sys.executable, ROOT / "python/hatch_build.py"]
        with subprocess.Popen(build, stdout=log, stderr=log) as process:
            yield process, log


@pytest.fixture(scope="session")
def library(library_build):
    """The shared library in python/sluice, which this process and its children then import."""
    process, log = library_build or (None, None)  # a machine without Go is brought one
    if process and process.wait():
        log.seek(0)
        pytest.fail(log.read())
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


@pytest.fixture(scope="session")
def reference(testdata):
    """The module sensor.py beside the recorded data: a synthetic sensor with real flaws."""
    path = testdata.parent / "reference/sensor.py"
    if not path.exists():
        pytest.skip(f"{path} is missing")
    spec = importlib.util.spec_from_file_location("sensor", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def beamline(sluice, tmp_path):
    from beamline import beamline_in  # which needs libzmq

    with beamline_in(sluice, tmp_path) as made:
        yield made
