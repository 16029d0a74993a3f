"""Optional packages, imported when first used."""

import importlib
from typing import Any

from symciper.errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    """Import a module, or name the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which comes with symciper's {extra!r} extra. "
            f'Install symciper again with it, as in: pip install ".[{extra}]"'
        ) from error
