"""Time limits, and the progress line on standard error."""

import math
import sys
import time
from collections.abc import Callable

QUIET_SECONDS = 0.5  # by default, a call that ends sooner shows no progress
REFRESH_SECONDS = 0.2  # between two updates of the progress line


class OutOfTime(Exception):
    """Raised inside a search when the time is up, and caught where the best fit so far can be returned."""


def describe_stop(error: BaseException) -> str:
    """Return the stop reason that an `OutOfTime` or a `KeyboardInterrupt` stands for."""
    return "time_limit" if isinstance(error, OutOfTime) else "interrupted"


class Clock:
    """Enforces the time limit of one call, and shows its progress.

    Parameters
    ----------
    limit
        The seconds that the call may take, or None for no limit.
    progress
        Whether to show progress. By default it shows on a terminal and in a notebook, after a short wait.

    Attributes
    ----------
    running
        Whether `check` enforces the limit. It does not until there is an answer to fall back on, nor while the result
        is built from that answer.
    status
        Returns the text of the progress line.
    """

    def __init__(self, limit: float | None, progress: bool | None) -> None:
        self._start = time.perf_counter()
        self._limit = math.inf if limit is None else limit
        self._line_width = 0
        self.running = False
        self.status: Callable[[], str] = lambda: ""

        if progress:
            self._next_refresh = 0.0
        elif progress is None and _is_interactive():
            self._next_refresh = QUIET_SECONDS
        else:
            self._next_refresh = math.inf

    @property
    def seconds(self) -> float:
        """The time since the call began."""
        return time.perf_counter() - self._start

    def check(self) -> None:
        """If the clock is running, show progress, and raise `OutOfTime` once the limit has passed."""
        if not self.running:
            return
        self._refresh(self.status)
        if self.seconds / self._limit >= 1:
            raise OutOfTime

    def report_reading(self) -> None:
        """Show progress while the table is read. That pass has to finish, as there is no answer yet."""
        self._refresh(lambda: "reading the table")

    def stop(self) -> None:
        """Stop enforcing the limit, and erase the progress line."""
        self.running = False
        if self._line_width:
            self._print_line("")
            print(end="\r", file=sys.stderr, flush=True)
            self._next_refresh = 0.0  # if there is more to do, the line comes straight back

    def _refresh(self, status: Callable[[], str]) -> None:
        if self.seconds >= self._next_refresh:
            self._next_refresh = self.seconds + REFRESH_SECONDS
            self._print_line(f"symciper {self.seconds:5.1f} s  {status()}")

    def _print_line(self, line: str) -> None:
        """Overwrite the previous line, with spaces where the new one is shorter."""
        print(f"\r{line:{self._line_width}}", end="", file=sys.stderr, flush=True)
        self._line_width = len(line)


class Timer:
    """One time limit that is shared by many searches and by the work between them.

    Attributes
    ----------
    stop_reason
        "time_limit" or "interrupted" if the work ended early, and otherwise None.
    """

    def __init__(self, limit: float | None, progress: bool | None) -> None:
        self._deadline = time.perf_counter() + (limit or math.inf)
        self._progress = progress
        self.stop_reason: str | None = None

    def build_clock(self, share: float) -> Clock:
        """Return a clock for a share of the time that is left."""
        seconds_left = 0 if self.stop_reason == "interrupted" else self._deadline - time.perf_counter()
        return Clock(max(seconds_left * share, 1e-9), self._progress)

    def check(self) -> None:
        """Raise `OutOfTime` if the deadline has passed."""
        if time.perf_counter() > self._deadline:
            raise OutOfTime

    def run_interruptibly(self, work: Callable[[], object]) -> None:
        """Run some work, which may be stopped wherever it calls `check`, or by Ctrl-C."""
        try:
            work()
        except (OutOfTime, KeyboardInterrupt) as error:
            self.stop_reason = describe_stop(error)


def _is_interactive() -> bool:
    """Whether the program runs in a notebook or writes to a terminal."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
