"""`load`, for whatever was saved."""

import os
from typing import Any

from symciper.dynamics import saving
from symciper.dynamics.system import System
from symciper.results.public.model import Model
from symciper.results.storage import models


def load(path: str | os.PathLike[str]) -> Model | System:
    """Read what `Model.save` or `System.save` wrote. No code is run.

    Raises
    ------
    InputError
        If the file is damaged, or was written by a later version.
    """
    return models.read(path, _model_or_system)


def _model_or_system(data: dict[str, Any], version: int) -> Model | System:
    return System(saving.from_data(data, version)) if "states" in data else Model(models.from_data(data, version))
