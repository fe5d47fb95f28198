"""Ctrl-C at any moment of a loop stops it, and leaves its objects usable and right."""

import _thread
import functools
import gc
import operator
import signal
import time

import numpy as np
import pytest

import sluice
import sluice.aare as aare

pytestmark = pytest.mark.usefixtures("library")


@pytest.fixture(autouse=True)
def alarm_is_ctrl_c():
    gc.collect()  # the finalizers of other tests would swallow it
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield
    signal.signal(signal.SIGALRM, before)


def interrupt(work, turn):
    """Repeats work until Ctrl-C, which comes a little later in each turn."""
    with pytest.raises(KeyboardInterrupt):
        give_up = time.monotonic() + 5
        signal.setitimer(signal.ITIMER_REAL, 1e-3 + turn * 1.3e-5)
        while time.monotonic() < give_up:
            work()


def test_it_is_not_swallowed_while_an_object_is_closed():
    held = [sluice.open(np.zeros((2, 8, 8), np.uint16))]
    ctrl_c = functools.partial(_thread.interrupt_main, signal.SIGALRM)
    with pytest.raises(KeyboardInterrupt):
        list(map(operator.call, [ctrl_c, held.clear]))  # no Python code runs between the two
        time.sleep(0.01)
    assert not held


def test_a_histogram_counts_each_queued_frame_once():
    histogram = aare.PixelHistogram_u32(rows=1, cols=2, n_bins=100_000, xmin=0, xmax=100_000)
    numbers, queued = iter(range(10**9)), []

    def fill():
        histogram.fill_async([[number := next(numbers), 0]])
        queued.append(number)
        histogram.flush()

    for turn in range(100):
        interrupt(fill, turn)
    counts = histogram.values()[0, 0]
    assert len(queued) > 10 and (counts[queued] == 1).all() and counts.max() == 1


def test_a_finder_knows_when_it_has_its_darks():
    dark = np.full((8, 8), 1000, np.uint16)
    finder = aare.ClusterFinder(dark.shape, min_pedestal_samples=65_536)
    for turn in range(20):
        interrupt(lambda: finder.push_pedestal_frame(dark), turn)
    while not finder.pedestal_ready:
        finder.push_pedestal_frame(dark)
    assert (finder.pedestal == 1000).all()
