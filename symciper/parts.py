"""Finding the parts in a folder, so that a new one is a new file and nothing else."""

import importlib
import pkgutil
from collections.abc import Iterable


def load_all(package: str, path: Iterable[str]) -> None:
    """Import each module of a package, in alphabetical order. A part registers itself when it is imported."""
    for module in pkgutil.iter_modules(path):
        importlib.import_module(f"{package}.{module.name}")
