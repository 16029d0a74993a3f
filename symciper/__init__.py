"""Find the shortest equation that explains a table.

Start with `discover` to search for an equation, `fit` to fit a formula of your own, or `discover_dynamics` for
differential equations.
"""

from typing import TYPE_CHECKING

from symciper.importing import quick_start

with quick_start():
    from symciper import extras, plot, scores
    from symciper.algebra.language import Language
    from symciper.algebra.lattice import Lattice
    from symciper.api import ciper, discover, fit
    from symciper.comparing import compare
    from symciper.data.files import read_table
    from symciper.dynamics.discovery import discover_dynamics
    from symciper.dynamics.parameter_estimation import fit_dynamics
    from symciper.dynamics.system import System
    from symciper.errors import InputError, MissingExtraError, SymciperError, SymciperWarning
    from symciper.fields.discovery import discover_pde
    from symciper.fields.system import PDESystem
    from symciper.formula.parameters import Parameter
    from symciper.loading import load
    from symciper.plot import draw_lattice
    from symciper.results.public.comparison import Comparison
    from symciper.results.public.model import Model
    from symciper.results.public.result import Result
    from symciper.results.public.summary import Summary
    from symciper.validation import Validation, cross_validate

__version__ = "0.3.0"

__all__ = [
    "Comparison",
    "InputError",
    "Language",
    "Lattice",
    "MissingExtraError",
    "Model",
    "PDESystem",
    "Parameter",
    "Result",
    "Summary",
    "SymciperError",
    "SymciperWarning",
    "System",
    "Validation",
    "ciper",
    "compare",
    "cross_validate",
    "discover",
    "discover_dynamics",
    "discover_pde",
    "draw_lattice",
    "fit",
    "fit_dynamics",
    "load",
    "plot",
    "read_table",
    "scores",
]

# The estimators need scikit-learn, so they are imported on first use. They are left out of `__all__`, so that
# `from symciper import *` works without scikit-learn.
if TYPE_CHECKING:
    from symciper.estimator import CiperClassifier as CiperClassifier
    from symciper.estimator import CiperRegressor as CiperRegressor
else:

    def __getattr__(name: str) -> object:
        if name not in ("CiperClassifier", "CiperRegressor"):
            raise AttributeError(f"module 'symciper' has no attribute {name!r}")
        extras.require("sklearn", "sklearn")
        from symciper import estimator

        return getattr(estimator, name)
