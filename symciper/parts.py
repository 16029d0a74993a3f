"""Importing the parts. Those of a folder are found, so that a new one is a new file and nothing else."""

import contextlib
import gc
import importlib
import pkgutil
from collections.abc import Iterable, Iterator


def load_all(package: str, path: Iterable[str]) -> None:
    """Import each module of a package, in alphabetical order. A part registers itself when it is imported."""
    for module in pkgutil.iter_modules(path):
        importlib.import_module(f"{package}.{module.name}")


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """Pause the garbage collector, which would take a quarter of the time of importing and find next to nothing."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # so all that is new counts as old, and the next collection passes it by
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()
