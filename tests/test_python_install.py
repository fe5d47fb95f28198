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
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    output(sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "-w", folder, repository)
    return next(folder.glob("*.whl"))


def install(folder, requirement, **environment):
    """Returns the bin folder of a new virtual environment."""
    output(sys.executable, "-m", "venv", "--without-pip", folder / "an env")
    pip = [sys.executable, "-m", "pip", "--python", folder / "an env/bin/python"]
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    output(*pip, "install", "--no-compile", requirement, env=clean | environment)
    return folder / "an env/bin"


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("from-wheel"), wheel)


@pytest.fixture(scope="module")
def from_git(repository, tmp_path_factory):
    # The build's own Go hands over to this machine's, whose cache saves minutes.
    folder = tmp_path_factory.mktemp("from-git")
    version, root = output("go", "env", "GOVERSION", "GOROOT").splitlines()
    (folder / version).symlink_to(f"{root}/bin/go")
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return install(folder, f"git+file://{repository}", GOTOOLCHAIN=version, PATH=path)


@pytest.mark.parametrize("origin", ["from_wheel", "from_git"])
def test_installed_package_and_command(request, origin, small_run, expected, tmp_path):
    installed = request.getfixturevalue(origin)
    text = """
import importlib.metadata, sys, numpy, sluice
numpy.save("module.npy", sluice.find(sys.argv[1], dark=sys.argv[2], samples=200))
print(*sorted(each.name for each in importlib.metadata.distributions()))
"""
    bare = {"cwd": tmp_path, "env": {}}
    assert output(installed / "python", "-c", text, small_run.data, small_run.dark, **bare) == "numpy sluice"
    flags = ["--dark", small_run.dark, "--samples=200", "-o", "command.npy"]
    output(installed / "sluice", "find", small_run.data, *flags, **bare)
    for name in ("module.npy", "command.npy"):
        assert np.load(tmp_path / name).tobytes() == expected.tobytes()


def test_wheel_holds_the_go_code_once(wheel):
    files = {entry.filename: entry.file_size for entry in zipfile.ZipFile(wheel).infolist()}
    assert [name for name, size in files.items() if size > 1e6] == ["sluice/libsluice.so"]
    assert "sluice/py.typed" in files and "-py3-none-" in wheel.name and not wheel.name.endswith("any.whl")


def test_installed_command_ends_as_the_binary_does(sluice, from_wheel, tmp_path):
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
    assert endings(from_wheel / "sluice", tmp_path / "wheel") == theirs == [0, 1, 2, -signal.SIGPIPE, (1, []), (1, [])]


def test_go_library_from_another_module(sluice, small_run, expected, tmp_path):
    module = "github.com/sluice-xray/sluice"
    shutil.copy(ROOT / "bench/gorate/main.go", tmp_path)
    shutil.copy(ROOT / "go.sum", tmp_path)
    # With our own requirements, Go has nothing to look up.
    requirements = (ROOT / "go.mod").read_text().replace(module, "example.com/user", 1)
    (tmp_path / "go.mod").write_text(f'{requirements}\nrequire {module} v0.0.0\nreplace {module} => "{ROOT}"\n')
    output("go", "build", "-o", "user", cwd=tmp_path, env=os.environ | {"CGO_ENABLED": "0", "GOPROXY": "off"})
    sluice("pedestal", small_run.dark, "--samples=200", "-o", tmp_path / "pedestal.npy")
    found = output(tmp_path / "user", small_run.data, tmp_path / "pedestal.npy", 1, input="cpu 1 keep\n")
    assert int(found.split()[1]) == len(expected)
