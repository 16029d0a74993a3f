"""`System`, the public result of `discover_dynamics` and `fit_dynamics`."""

import os
from typing import Any

import sympy

from symciper.arrays import Floats
from symciper.dynamics import formatting, saving, simulation
from symciper.dynamics.fitted_system import FittedSystem
from symciper.results.estimates import Estimate
from symciper.results.public.model import Model


class System:
    """Differential equations fitted to time series. Systems come from `discover_dynamics`, `fit_dynamics` and `load`.

    Attributes
    ----------
    rows : int
        The number of samples that were used.
    """

    def __init__(self, fitted: FittedSystem) -> None:
        self._fitted = fitted
        self._variables = fitted.variables
        self._models = tuple(Model(model) for model in fitted.models)
        self.rows = fitted.sample_count

    @property
    def models(self) -> dict[str, Model]:
        """For each state, in order, the model of its derivative or, with ``order=2``, of its second."""
        return dict(zip(self._variables.states, self._models, strict=True))

    @property
    def time(self) -> str:
        """The name of the time."""
        return self._variables.time

    @property
    def controls(self) -> tuple[str, ...]:
        """The names of the inputs that have no equation."""
        return self._variables.controls

    @property
    def order(self) -> int:
        """Which derivative the equations give: 1 or 2."""
        return self._variables.order

    @property
    def verdict(self) -> str | None:
        """What the equations are. Unless they are a law, the last of the notes says why, and what to try.

        - "law": their solution misses the samples only by noise, and no rival is near.
        - "ambiguous": it does, but the runs cannot tell them from others, or some parameters from each other.
        - "approximation": it misses them by more, or an equation is a series.
        - "nothing": no term pays.

        It is None for a system that version 0.1.0 saved.
        """
        return self._fitted.verdict

    @property
    def parameters(self) -> dict[str, Estimate]:
        """Each parameter with its 95% interval. A fitted start is named as "gut(0)" or, of run 2, "gut(0)[2]".

        The parameters of discovered equations have no names, and go by state and term, as in "x': x*y".
        """
        if self._fitted.parameters is not None:
            return dict(self._fitted.parameters)
        estimates = {}
        for model in self._models:
            for name, estimate in model.parameters.items():
                estimates[f"{model.target}: {name}"] = estimate
        return estimates

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, set aside or left in doubt, in the samples and in each equation."""
        notes = self._collect_notes()
        if self.verdict not in (None, "law"):
            notes.append(self._fitted.reason)
        return tuple(notes)

    def _collect_notes(self) -> list[str]:
        """Return the notes on the system and on each equation, without the reason for the verdict."""
        notes = [str(note) for note in self._fitted.notes]
        for model in self._models:
            notes += [f"{model.target}: {note}" for note in model.notes]
        return notes

    @property
    def equations(self) -> tuple[sympy.Eq, ...]:
        """The equations, with each state and control as a SymPy function of the time."""
        t = sympy.Symbol(self.time)
        states = [sympy.Function(name)(t) for name in self.models]
        rates = [state.diff(t) for state in states] if self.order == 2 else []
        controls = [t if name == self.time else sympy.Function(name)(t) for name in self.controls]
        functions = dict(zip(self._models[0].symbols, (*states, *rates, *controls), strict=True))
        return tuple(
            sympy.Eq(state.diff(t, self.order), model.expr.xreplace(functions), evaluate=False)
            for state, model in zip(states, self._models, strict=True)
        )

    def simulate(self, x0: Any, t: Any, controls: Any = None, *, method: str = "LSODA", rtol: float = 1e-9) -> Floats:
        """Solve the equations from a starting point.

        Parameters
        ----------
        x0 : list or dict
            The states at the first time, in order or by name. With ``order=2`` their rates follow, named ``x'``.
        t : array
            Increasing times at which the solution is wanted.
        controls : dict or DataFrame, optional
            For each control a number, a function of the time, or its values at ``t``, which are joined by
            straight lines. A system with one control also takes that alone.
        method, rtol
            The solver and its relative tolerance, as for `scipy.integrate.solve_ivp`.

        Returns
        -------
        ndarray of shape (len(t), len(x0))
            If the solution blows up or leaves the equations' domain, it is NaN from there on, and a
            `SymciperWarning` says when and why.
        """
        return simulation.simulate(self._fitted, x0, t, controls, method, rtol)

    def to_latex(self, *, width: int | None = 70) -> str:
        """Return the equations as an ``aligned`` environment, for math mode. ``width`` is as for a `Model`."""
        return formatting.format_latex(self._fitted, width)

    def to_c(self, name: str = "derivatives") -> str:
        """Return C99 source of ``void name(t, state, controls..., rates)``, which fills in ``rates``."""
        return formatting.format_c(self._fitted, name)

    def to_python(self, name: str = "derivatives") -> str:
        """Return Python source of ``name(t, state, controls...)``, for SciPy's solvers. It needs only NumPy."""
        return formatting.format_python(self._fitted, name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the system as JSON, which `load` reads back. The samples are not saved."""
        saving.save_system(self._fitted, path)

    def _repr_html_(self) -> str:
        return formatting.format_html(self._fitted, self._collect_notes())

    def __repr__(self) -> str:
        return formatting.format_text(self._fitted, self._collect_notes())


def unwrap_system(system: System) -> FittedSystem:
    """Return the internal form of a system, for other modules of symciper."""
    return system._fitted  # noqa: SLF001
