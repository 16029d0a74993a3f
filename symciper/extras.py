"""Importing optional packages when they are first used."""

import importlib
from typing import Any

from symciper.errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    """Import a module, or raise a `MissingExtraError` that names the pip extra which provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package, _, _ = module.partition(".")
        raise MissingExtraError(
            f"This needs {package}, which comes with symciper's {extra!r} extra. "
            f'Install symciper again with it, as in: pip install ".[{extra}]"'
        ) from error
