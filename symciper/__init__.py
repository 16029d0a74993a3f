"""Find the shortest equation that explains a table."""

from symciper import scores
from symciper.algebra.lattice import Lattice
from symciper.api import ciper, discover, fit
from symciper.errors import InputError, MissingExtraError, SymciperError, SymciperWarning
from symciper.model.model import Model
from symciper.model.result import Result

__version__ = "0.1.0"

__all__ = [
    "InputError",
    "Lattice",
    "MissingExtraError",
    "Model",
    "Result",
    "SymciperError",
    "SymciperWarning",
    "ciper",
    "discover",
    "fit",
    "scores",
]
