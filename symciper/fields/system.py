"""`PDESystem`, the public result of `discover_pde`."""

import os

import sympy

from symciper.fields import formatting, saving
from symciper.fields.fitted_pde import FittedPDE
from symciper.results.estimates import Estimate
from symciper.results.public.model import Model


class PDESystem:
    """Partial differential equations that were found in some fields. They come from `discover_pde` and `load`."""

    def __init__(self, fitted: FittedPDE) -> None:
        self._fitted = fitted
        self._models = {state: Model(model) for state, model in fitted.models.items()}

    @property
    def models(self) -> dict[str, Model]:
        """For each field but the controls, the right side of its equation, in symbols named u, u_x, u_xx, u_y, ..."""
        return dict(self._models)

    @property
    def equations(self) -> tuple[sympy.Eq, ...]:
        """The equations, with each field as a SymPy function of the `axes`, and with real derivatives."""
        return formatting.build_equations(self._fitted)

    @property
    def order(self) -> int:
        """Which derivative in time the equations give: 1 or 2."""
        return self._fitted.order

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of the time and of the axes of space."""
        return self._fitted.axes

    @property
    def controls(self) -> tuple[str, ...]:
        """The names of the fields that have no equation."""
        return tuple(field for field in self._fitted.fields if field not in self._models)

    @property
    def noise(self) -> dict[str, float]:
        """The estimated standard deviation of each field's noise."""
        return dict(self._fitted.noise)

    @property
    def parameters(self) -> dict[str, Estimate]:
        """Each coefficient with its standard error and 95% interval, by rate and term, as in "u_t: u*u_x"."""
        return {
            f"{model.target}: {name}": estimate
            for model in self._models.values()
            for name, estimate in model.parameters.items()
        }

    @property
    def verdict(self) -> str:
        """What the equations are. Unless they are a law, the last of the notes says why, and what to try.

        - "law": they leave only noise, which could hide at most 10% of a rate, and no rival is near.
        - "ambiguous": they leave only noise, but it could hide more, or other terms do about as well.
        - "approximation": they miss over 2% of a rate beyond the noise, or an equation has as many terms as it may.
        - "nothing": no term pays.
        """
        return self._fitted.verdict

    @property
    def notes(self) -> tuple[str, ...]:
        """How the input was read, and what is left in doubt."""
        if self.verdict == "law":
            return self._fitted.notes
        return (*self._fitted.notes, self._fitted.reason)

    def to_latex(self, *, width: int | None = 70) -> str:
        """Return the equations as an ``aligned`` environment, for math mode. ``width`` is as for a `Model`."""
        return formatting.format_latex(self._fitted, width)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the equations as JSON, which `load` reads back. The fields' values are not saved."""
        saving.save_pde(self._fitted, path)

    def _repr_html_(self) -> str:
        return formatting.format_html(self._fitted, self.parameters)

    def __repr__(self) -> str:
        return formatting.format_text(self._fitted, self.parameters)


def unwrap_pde(system: PDESystem) -> FittedPDE:
    """Return the internal form of a system, for other modules of symciper."""
    return system._fitted  # noqa: SLF001
