"""Starts the sluice command. This lies outside the package, so that the command does not wait for NumPy."""

import os
import signal
import sys


def main() -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(__file__), "sluice", "sluice")
    os.execv(command, [command, *sys.argv[1:]])
