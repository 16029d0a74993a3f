"""`load`, which reads a saved model or a saved system of differential equations."""

import os
from typing import Any

from symciper.dynamics import saving
from symciper.dynamics.system import System
from symciper.fields.saving import decode_pde
from symciper.fields.system import PDESystem
from symciper.results.public.model import Model
from symciper.results.storage import models


def load(path: str | os.PathLike[str]) -> Model | System | PDESystem:
    """Read what `Model.save`, `System.save` or `PDESystem.save` wrote. No code is run.

    Raises
    ------
    InputError
        If the file is damaged, or was written by a later version.
    """
    return models.read_file(path, _decode_model_or_system)


def _decode_model_or_system(data: dict[str, Any], version: int) -> Model | System | PDESystem:
    if "axes" in data:
        return PDESystem(decode_pde(data, version))
    if "states" in data:
        return System(saving.decode_system(data, version))
    return Model(models.decode_model(data, version))
