"""Shows how far a long call has come."""

import sys
import time
from collections.abc import Callable

type Progress = bool | Callable[[str, int, int], object] | None
"""True or False for a progress line, None for one on terminals and in notebooks, or f(activity, done, total)."""

_QUIET_SECONDS, _REDRAW_SECONDS, _BAR = 0.5, 0.1, 20


class Reporter:
    def __init__(self, progress: Progress) -> None:
        in_notebook = "ipykernel" in sys.modules
        self._stream = sys.stdout if in_notebook else sys.stderr  # a notebook paints stderr as an error
        if progress is None:
            progress = in_notebook or (self._stream is not None and self._stream.isatty())
        self._report = progress if callable(progress) else self._draw if progress else None
        self._due = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    def update(self, activity: str, done: int, total: int) -> None:
        if self._report is not None:
            self._report(activity, done, total)

    def _draw(self, activity: str, done: int, total: int) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _REDRAW_SECONDS
            self._show(f"{activity} [{'#' * (_BAR * done // max(total, 1)):<{_BAR}}] {done:,} of {total:,}")

    def _show(self, line: str) -> None:
        print(f"\r{line:<{self._width}}", end="" if line else "\r", file=self._stream, flush=True)
        self._width = len(line)

    def clear(self) -> None:
        if self._width:
            self._show("")
