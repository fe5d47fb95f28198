"""Runs the sluice command for tests that check it against other people's libraries."""

import json
import os
import subprocess
from pathlib import Path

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
def testdata():
    if not os.environ.get("SLUICE_TESTDATA"):
        pytest.skip("SLUICE_TESTDATA is not set, so there is no recorded detector data")
    return Path(os.environ["SLUICE_TESTDATA"])
