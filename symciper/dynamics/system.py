"""A system of differential equations, as users hold it."""

import os
from typing import Any

import sympy

from symciper.arrays import Floats
from symciper.dynamics import saving, simulation, writing
from symciper.dynamics.record import Motion
from symciper.results.estimates import Estimate
from symciper.results.public.model import Model


class System:
    """Differential equations fitted to time series. Systems come from `discover_dynamics`, `fit_dynamics` and `load`.

    Attributes
    ----------
    rows : int
        The number of samples that were used.
    """

    def __init__(self, motion: Motion) -> None:
        self._motion, self._variables, self.rows = motion, motion.variables, motion.rows
        self._models = tuple(map(Model, motion.findings))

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
        return self._motion.verdict

    @property
    def parameters(self) -> dict[str, Estimate]:
        """Each parameter with its 95% interval. A fitted start is named as "gut(0)" or, of run 2, "gut(0)[2]".

        Found equations have no names for their numbers, which then go by state and term, as in "x': x*y".
        """
        if self._motion.parameters is not None:
            return dict(self._motion.parameters)
        return {f"{model.target}: {name}": one for model in self._models for name, one in model.parameters.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, set aside or left in doubt, in the samples and in each equation."""
        return self._remarks + (self._motion.reason,) * (self.verdict not in (None, "law"))

    @property
    def _remarks(self) -> tuple[str, ...]:
        return *map(str, self._motion.notes), *(
            f"{model.target}: {note}" for model in self._models for note in model.notes
        )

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
        return simulation.simulate(self._motion, x0, t, controls, method, rtol)

    def to_latex(self, *, width: int | None = 70) -> str:
        """Return the equations as an ``aligned`` environment, for math mode. ``width`` is as for a `Model`."""
        return writing.latex(self._motion, width)

    def to_c(self, name: str = "derivatives") -> str:
        """Return C99 source of ``void name(t, state, controls..., rates)``, which fills in ``rates``."""
        return writing.c(self._motion, name)

    def to_python(self, name: str = "derivatives") -> str:
        """Return Python source of ``name(t, state, controls...)``, for SciPy's solvers. It needs only NumPy."""
        return writing.python(self._motion, name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the system as JSON, which `load` reads back. The samples are not saved."""
        saving.save(self._motion, path)

    def _repr_html_(self) -> str:
        return writing.html(self._motion, self._remarks)

    def __repr__(self) -> str:
        return writing.plain(self._motion, self._remarks)


def motion_of(system: System) -> Motion:
    return system._motion  # noqa: SLF001
