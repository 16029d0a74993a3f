"""The time limit, and the line of progress."""

import math
import sys
import time
from collections.abc import Callable

QUIET_SECONDS = 0.5


class OutOfTime(Exception):
    """Raised inside a search, and caught where its best so far is returned."""


class Clock:
    """Watches the time for one call.

    Parameters
    ----------
    progress
        Whether to show progress. By default it shows on a terminal and in a notebook, once there is a wait.
    """

    def __init__(self, limit: float | None, progress: bool | None) -> None:
        self._start = time.perf_counter()
        self._limit = math.inf if limit is None else limit
        watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._next_line = 0.0 if progress else QUIET_SECONDS if progress is None and watched else math.inf
        self._width = 0
        self.running = False  # stopped until there is an answer to fall back on, and again to build it
        self.status: Callable[[], str] = str

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @property
    def spent(self) -> float:
        """The share of the limit that has been used."""
        return self.seconds / self._limit

    def check(self) -> None:
        if self.running:
            self._tick(self.status)
        if self.running and self.spent >= 1:
            raise OutOfTime

    def reading(self) -> None:
        """The check of a pass that has to finish, as there is no answer yet: it only shows progress."""
        self._tick(lambda: "reading the table")

    def stop(self) -> None:
        self.running = False
        if self._width:
            self._show("")
            print(end="\r", file=sys.stderr, flush=True)
            self._next_line = 0.0  # if there is more to do, the line comes straight back

    def _tick(self, status: Callable[[], str]) -> None:
        if self.seconds >= self._next_line:
            self._next_line = self.seconds + 0.2
            self._show(f"symciper {self.seconds:5.1f} s  {status()}")

    def _show(self, line: str) -> None:
        print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(line)


class Timer:
    """One limit for many searches, and for the work between them.

    Attributes
    ----------
    stopped
        Why the work ended early, if it did.
    """

    def __init__(self, limit: float | None, progress: bool | None) -> None:
        self._deadline, self._progress = time.perf_counter() + (limit or math.inf), progress
        self.stopped: str | None = None

    def clock(self, share: float) -> Clock:
        """Return a clock for a share of the time that is left."""
        left = 0 if self.stopped == "interrupted" else self._deadline - time.perf_counter()
        return Clock(max(left * share, 1e-9), self._progress)

    def check(self) -> None:
        if time.perf_counter() > self._deadline:
            raise OutOfTime

    def within(self, work: Callable[[], object]) -> None:
        """Do some work, which can stop wherever it calls `check`, or at Ctrl-C."""
        try:
            work()
        except (OutOfTime, KeyboardInterrupt) as error:
            self.stopped = "time_limit" if isinstance(error, OutOfTime) else "interrupted"
