"""A publisher with real libzmq, and sluice live and replay as processes."""

import contextlib
import json
import re
import signal
import subprocess
import time
import urllib.request

import zmq
from helpers import wait_for

PATIENCE = 60
MARKUP = '<img src=x onerror="document.title=1">/../../escape'


class Publisher:
    """A receiver's port. XPUB is PUB that shows when a subscriber has joined."""

    def __init__(self, port=None, heartbeat_timeout=PATIENCE):
        self.context = zmq.Context()
        self.socket = self.context.socket(zmq.XPUB)
        self.socket.setsockopt(zmq.SNDHWM, 0)
        self.socket.setsockopt(zmq.HEARTBEAT_IVL, 10)
        self.socket.setsockopt(zmq.HEARTBEAT_TIMEOUT, int(1000 * heartbeat_timeout))
        self.socket.bind(f"tcp://127.0.0.1:{port or '*'}")
        self.address = self.socket.last_endpoint.decode()

    def await_subscriber(self):
        assert self.socket.poll(1000 * PATIENCE)
        assert self.socket.recv() == b"\x01"

    def send(self, pixels, number, first=1, payload=None, **keys):
        header = {
            "jsonversion": 5,
            "bitmode": 8 * pixels.itemsize,
            "detshape": [1, 1],
            "shape": pixels.shape[::-1],
            "size": pixels.nbytes,
            "frameNumber": number,
            "frameIndex": number - first,
            "fname": MARKUP,
            "data": 1,
            "detType": 5,
        }
        self.socket.send_multipart([json.dumps(header | keys).encode(), payload or pixels.tobytes()])

    def acquire(self, frames, first=1, end=True, **keys):
        for i, pixels in enumerate(frames):
            self.send(pixels, first + i, first, **keys)
        if end:
            self.end()

    def end(self):
        self.socket.send(b'{"jsonversion":5, "data":0}\n')

    def close(self):
        self.context.destroy(linger=0)


class Process:
    def __init__(self, sluice, folder, *args):
        self.log = folder / f"{args[0]}{time.monotonic_ns()}.log"
        with self.log.open("w") as log:
            command = [sluice.binary, *map(str, args), "--json"]
            self.process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log)

    def says(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log.read_text())
            assert match or not ended, self.log.read_text()
            return match

        return wait_for(found)

    def get(self, path):
        with urllib.request.urlopen(self.says(r"http://\S+")[0] + path, timeout=PATIENCE) as answer:
            return answer.read().decode()

    def metric(self, name):
        return float(re.search(rf"(?m)^sluice_{re.escape(name)} (\S+)$", self.get("metrics"))[1])

    def reaches(self, name, value):
        wait_for(lambda: self.metric(name) >= value)

    def finish(self, interrupt=False, status=0):
        if interrupt:
            self.process.send_signal(signal.SIGINT)
        out, _ = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == status, self.log.read_text()
        return json.loads(out)


@contextlib.contextmanager
def beamline_in(sluice, folder):
    with contextlib.ExitStack() as cleanup:

        class Beamline:
            def publisher(self, *args, **keys):
                return cleanup.enter_context(contextlib.closing(Publisher(*args, **keys)))

            def start(self, *args):
                started = Process(sluice, folder, *args)
                cleanup.enter_context(started.process)
                cleanup.callback(started.process.kill)
                return started

            def live(self, *args, ports=1, **keys):
                publishers = [self.publisher(**keys) for _ in range(ports)]
                started = self.start("live", *[p.address for p in publishers], "--http", "0", *args)
                for publisher in publishers:
                    publisher.await_subscriber()
                return started, *publishers

            def replay(self, *args, ports=1):
                started = self.start("replay", *args, *["--bind", "tcp://127.0.0.1:0"] * ports)
                return started, re.findall(r"tcp://\S+", started.says(r"Publishing.*\n")[0])

        yield Beamline()


def unfinished(folder):
    return sorted(p.name for p in folder.iterdir() if p.name[0] == "." or p.suffix in (".unfinished", ".journal"))
