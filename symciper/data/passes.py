"""One pass over partitions, as a Dask graph: on the active client if there is one, and otherwise locally."""

import functools
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

from symciper.data.block import carry_on
from symciper.extras import require

T = TypeVar("T")

FAN_IN = 8  # results wait for no more than this many neighbours at each level of the tree
POLL_SECONDS = 0.01


def active_client() -> Any:
    """Return the `distributed.Client` that Dask would compute on, or None. Nothing new is imported."""
    if not sys.modules.get("distributed"):
        return None
    owner = getattr(sys.modules["dask"].base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, sys.modules["distributed"].Client) else None


def later(function: Callable[..., Any], *bound: Any) -> Any:
    """Return a function that makes tasks. Dask does not look inside the arguments that are bound here."""
    return require("dask", "dask").delayed(functools.partial(function, *bound), pure=False)


def merged(tasks: Sequence[Any], merge: Callable[[T, T], T], check: Callable[[], None] = carry_on) -> T:
    """Run some tasks, and merge their results in a tree whose shape does not depend on timing."""
    fold = later(functools.reduce, merge)
    while len(tasks) > 1:
        tasks = [fold(tasks[start : start + FAN_IN]) for start in range(0, len(tasks), FAN_IN)]
    check()
    client = active_client()
    future, cancel = _start_on(client, tasks[0]) if client else _start_here(tasks[0])
    try:
        while not future.done():
            time.sleep(POLL_SECONDS)
            check()
        result: T = future.result()
    except BaseException:
        cancel()
        raise
    return result


def _start_on(client: Any, task: Any) -> tuple[Any, Callable[[], None]]:
    future = client.compute(task)
    return future, future.cancel


def _start_here(task: Any) -> tuple[Any, Callable[[], None]]:
    """Wait for the local scheduler in another thread, which leaves this one free to watch the clock."""
    cancelled = threading.Event()

    def before_each_task(*_: object) -> None:
        if cancelled.is_set():
            raise CancelledError

    waiter = ThreadPoolExecutor(1)
    future = waiter.submit(task.compute, callbacks=[(None, None, before_each_task, None, None)])
    waiter.shutdown(wait=False)
    return future, cancelled.set
