"""One map-reduce pass over partitions, as a Dask graph. It runs on the active client, or locally if there is none."""

import functools
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

from symciper.data.block import never_cancel
from symciper.data.settings import DATA_SETTINGS
from symciper.extras import require

T = TypeVar("T")


def get_active_client() -> Any:
    """Return the `distributed.Client` that Dask would compute on, or None. Nothing new is imported."""
    if not sys.modules.get("distributed"):
        return None
    # A client's scheduler function is one of its bound methods.
    owner = getattr(sys.modules["dask"].base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, sys.modules["distributed"].Client) else None


def make_delayed(function: Callable[..., Any], *bound: Any) -> Any:
    """Wrap a function in `dask.delayed`, with its first arguments bound so that Dask does not look inside them."""
    return require("dask", "dask").delayed(functools.partial(function, *bound), pure=False)


def run_and_merge(tasks: Sequence[Any], merge: Callable[[T, T], T], check: Callable[[], None] = never_cancel) -> T:
    """Run some tasks, and merge their results in a tree whose shape does not depend on timing.

    ``check`` is called while the tasks run. If it raises an exception, they are cancelled.
    """
    merge_group = make_delayed(functools.reduce, merge)
    fan_in = DATA_SETTINGS.merge_fan_in
    while len(tasks) > 1:
        tasks = [merge_group(tasks[start : start + fan_in]) for start in range(0, len(tasks), fan_in)]
    check()

    client = get_active_client()
    if client:
        future = client.compute(tasks[0])
        cancel = future.cancel
    else:
        future, cancel = _start_locally(tasks[0])
    try:
        while not future.done():
            time.sleep(DATA_SETTINGS.poll_seconds)
            check()
        result: T = future.result()
    except BaseException:
        cancel()
        raise
    return result


def _start_locally(task: Any) -> tuple[Any, Callable[[], None]]:
    """Start a task on the local scheduler, and return its future and a function that cancels it.

    Another thread waits for the scheduler, which leaves this one free to watch the clock.
    """
    cancelled = threading.Event()

    def before_each_task(*_: object) -> None:
        if cancelled.is_set():
            raise CancelledError

    callbacks = (None, None, before_each_task, None, None)  # Dask's start, start_state, pretask, posttask and finish
    executor = ThreadPoolExecutor(1)
    future = executor.submit(task.compute, callbacks=[callbacks])
    executor.shutdown(wait=False)
    return future, cancelled.set
