"""What the tests of several subjects share."""

import contextlib
import json
import os
import tarfile
import time


@contextlib.contextmanager
def stalled_pipe(path):
    """Makes a named pipe that is full, so that whoever writes to it waits.

    This holds a task in mid-work: it has started its part when it warns of few darks, and then waits to print that.
    """
    os.mkfifo(path)
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(pipe, bytes(4096))
    try:
        yield
    finally:
        os.remove(path)
        os.close(pipe)


def unseal(path):
    """Lets an output that was edited in place keep its JSON."""
    with open(f"{path}.json", "r+") as file:
        keys = json.load(file)
        del keys["seal"]
        file.seek(0)
        json.dump(keys, file)
        file.truncate()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)
    return result


def unpack(testdata, name, into):
    """Returns the folder of an archive of recorded data, such as receiver/moench_single."""
    with tarfile.open(testdata / f"{name}.tar.xz") as archive:
        archive.extractall(into, filter="data")
    return into / os.path.basename(name)
