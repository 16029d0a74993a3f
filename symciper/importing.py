"""Helpers for importing: loading the plug-in modules of a package, and starting the command quickly.

Shapes, noises and other plug-ins register themselves when they are imported, so adding one takes only a new file.
"""

import contextlib
import gc
import importlib
import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator


def import_submodules(package: str, path: Iterable[str]) -> None:
    """Import each module of a package, in alphabetical order. ``path`` is the package's ``__path__``."""
    for module in pkgutil.iter_modules(path):
        importlib.import_module(f"{package}.{module.name}")


@contextlib.contextmanager
def quick_start() -> Iterator[None]:
    """In the ``symciper`` command, pause the garbage collector, which would take a quarter of the time of importing.

    Python imports the package before any code of the command runs, so this has to be done here. In any other
    program the collector is left alone.
    """
    if not _is_command():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # what is imported stays, so no later collection needs to go through it
        gc.enable()


def _is_command() -> bool:
    """Return whether this process was started as ``symciper ...`` or ``python -m symciper ...``."""
    if not 0 < len(sys.argv) < len(sys.orig_argv):
        return False
    program = sys.orig_argv[-len(sys.argv)]  # the word before the program's own arguments
    return os.path.basename(program) in ("symciper", "symciper.exe")
