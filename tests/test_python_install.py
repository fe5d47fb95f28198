"""Sluice installed outside the checkout finds the same clusters as the command."""

import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from conftest import ROOT, Command


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def expected(sluice, small_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("expected") / "clusters.npy"
    sluice("find", small_run.data, "--dark", small_run.dark, "--samples=200", "-o", path)
    return np.load(path)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a git repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in output("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-mall"],
    ):
        output("git", *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(library, repository, tmp_path_factory):
    """Built as `pip install git+URL` builds it: in isolation, with the Go that pip fetches."""
    folder = tmp_path_factory.mktemp("wheel")
    # That Go hands over to this machine's, whose cache saves minutes.
    version, root = output("go", "env", "GOVERSION", "GOROOT").splitlines()
    (folder / version).symlink_to(f"{root}/bin/go")
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    pip("wheel", "--no-deps", "-w", folder, f"git+file://{repository}", GOTOOLCHAIN=version, PATH=path)
    return next(folder.glob("*.whl"))


def pip(*arguments, **environment):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    output(sys.executable, "-m", "pip", *arguments, env=clean | environment)


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The bin folder of a new virtual environment."""
    folder = tmp_path_factory.mktemp("installed") / "an env"
    output(sys.executable, "-m", "venv", "--without-pip", folder)
    pip("--python", folder / "bin/python", "install", "--no-compile", wheel)
    return folder / "bin"


def test_installed_package_and_command(installed, small_run, expected, tmp_path):
    text = """
import importlib.metadata, sys, numpy, sluice
numpy.save("module.npy", sluice.find(sys.argv[1], dark=sys.argv[2], samples=200))
print(*sorted(each.name for each in importlib.metadata.distributions()))
print(sluice.__version__, importlib.metadata.version("sluice"))
"""
    bare = {"cwd": tmp_path, "env": {}}
    printed = output(installed / "python", "-c", text, small_run.data, small_run.dark, **bare)
    version = output(installed / "sluice", "--version", **bare).split()[-1]
    assert printed.splitlines() == ["numpy sluice", f"{version} {version}"]
    flags = ["--dark", small_run.dark, "--samples=200", "-o", "command.npy"]
    output(installed / "sluice", "find", small_run.data, *flags, **bare)
    for name in ("module.npy", "command.npy"):
        assert np.load(tmp_path / name).tobytes() == expected.tobytes()


def test_wheel_holds_the_go_code_once(wheel):
    files = {entry.filename: entry.file_size for entry in zipfile.ZipFile(wheel).infolist()}
    assert [name for name, size in files.items() if size > 1e6] == ["sluice/libsluice.so"]
    assert "sluice/py.typed" in files and "-py3-none-" in wheel.name and not wheel.name.endswith("any.whl")


def test_installed_command_ends_as_the_binary_does(sluice, installed, tmp_path):
    def endings(binary, folder):
        statuses = [
            Command(binary).run(*args).returncode for args in (["--help"], ["info", "nowhere.npy"], ["nonsense"])
        ]
        reader, writer = os.pipe()
        os.close(reader)
        statuses.append(subprocess.run([binary, "--help"], stdout=writer).returncode)
        os.close(writer)
        for number in (signal.SIGINT, signal.SIGTERM):
            run = folder / number.name
            with subprocess.Popen([binary, "synth", "-o", run, "--shape=8x8", "--frames=100000000"]) as child:
                while child.poll() is None and not any(run.glob(".*")):
                    time.sleep(0.01)
                child.send_signal(number)
            statuses.append((child.returncode, list(run.glob("*"))))
        return statuses

    theirs = endings(sluice.binary, tmp_path / "binary")
    assert endings(installed / "sluice", tmp_path / "wheel") == theirs == [0, 1, 2, -signal.SIGPIPE, (1, []), (1, [])]


def test_go_library_from_another_module(sluice, small_run, expected, tmp_path):
    module = "github.com/sluice-xray/sluice"
    shutil.copy(ROOT / "bench/gorate/main.go", tmp_path)
    shutil.copy(ROOT / "go.sum", tmp_path)
    # With our own requirements, Go has nothing to look up.
    requirements = (ROOT / "go.mod").read_text().replace(module, "example.com/user", 1)
    (tmp_path / "go.mod").write_text(f'{requirements}\nrequire {module} v0.0.0\nreplace {module} => "{ROOT}"\n')
    output("go", "build", "-o", "user", cwd=tmp_path, env=os.environ | {"CGO_ENABLED": "0", "GOPROXY": "off"})
    sluice("pedestal", small_run.dark, "--samples=200", "-o", tmp_path / "pedestal.npy")
    found = output(tmp_path / "user", small_run.data, tmp_path / "pedestal.npy", 1, input="cpu 1 auto keep\n")
    assert int(found.split()[1]) == len(expected)
