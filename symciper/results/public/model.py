"""`Model`, the public wrapper of a `FittedModel`."""

import functools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
import sympy

from symciper.algebra.lagged_names import split_lag
from symciper.arrays import Array, Floats
from symciper.atomic import write_atomically
from symciper.data.frame import Frame, is_dask
from symciper.data.partitions import map_rows
from symciper.errors import InputError, warn
from symciper.export import notebook, report
from symciper.export.formats import excel, firmware, group_tables, latex, python, tables, text
from symciper.export.pictures.plot_data import PlotData
from symciper.formula.parameters import read_expression
from symciper.formula.terms import refit_model
from symciper.lags import prediction as lagged
from symciper.results import intervals, inversion, naming, snapping
from symciper.results.coefficient_table import list_shown_values
from symciper.results.comparison.table import build_comparison_table
from symciper.results.estimates import Estimate, estimate_breakpoints, estimate_function, estimate_in_groups
from symciper.results.fitted_model import Bits, FittedModel
from symciper.results.optimum import Optimum, find_optimum
from symciper.results.public.comparison import Comparison
from symciper.results.public.summary import Summary
from symciper.results.storage import models


class Model:
    """An equation fitted to a table. Models come from `discover`, `ciper`, `fit` and `load`.

    For counts and for a yes-or-no target, `terms` and `coefficients` are on the scale of the `link`, and `expr` is
    still the formula for the target. A formula with named `parameters` is one term, with the coefficient 1.

    Examples
    --------
    >>> import symciper
    >>> model = symciper.fit({"x": [1, 2, 3, 4]}, [3, 9, 19, 33], "x^2")
    >>> print(model)
    y = 1 + 2*x^2
    >>> model.terms, model.predict({"x": [10]}).round(9).tolist()
    ((x**2,), [201.0])
    """

    def __init__(self, model: FittedModel) -> None:
        self._fitted_model = model
        self._equation = model.equation
        self._statistics = model.statistics
        self._has_lags = model.equation.notation.lags is not None

    @functools.cached_property
    def expr(self) -> sympy.Expr:
        """The equation in the user's names and units. It equals what `predict` computes."""
        return self._equation.build_expr()

    @property
    def symbols(self) -> tuple[sympy.Symbol, ...]:
        """A Symbol for each input column, in order."""
        return self._equation.notation.symbols

    @property
    def target(self) -> str:
        """The name of the column that the equation explains."""
        name = self._equation.notation.target
        return split_lag(name)[0] if self._has_lags else name

    @functools.cached_property
    def terms(self) -> tuple[sympy.Expr, ...]:
        """The monomials, without coefficients. The constant term is not one of them."""
        return tuple(self._equation.notation.build_term_expr(term) for term in self._equation.terms)

    @property
    def coefficients(self) -> Floats:
        """The coefficient of each of `terms`."""
        return np.array(self._equation.coefficients, dtype=float)

    @property
    def intercept(self) -> float:
        """The constant term, which is 0 if the equation has none."""
        return self._equation.intercept or 0.0

    @property
    def standard_errors(self) -> Floats:
        """The standard error of each of `coefficients`. After a search they are optimistic."""
        rows = self._statistics.covariance_root[self._equation.coefficient_slice]
        return np.array([math.hypot(*row) for row in rows])

    @property
    def link(self) -> sympy.Expr:
        """What the terms add up to: the target itself, the logarithm of a count's rate, or the log odds of yes."""
        return self._equation.link.forward.substitute([sympy.Symbol(self.target)])

    @property
    def denominator(self) -> sympy.Expr:
        """Always 1. A ratio is a term of its own, with a sum to the power -1 as a factor."""
        return sympy.S.One

    @property
    def structure(self) -> sympy.Expr:
        """The model's node in the lattice."""
        return self._equation.structure

    @property
    def size(self) -> int:
        """The number of terms."""
        return len(self._statistics.degrees)

    @property
    def length(self) -> int:
        """The sum of the terms' degrees."""
        return sum(self._statistics.degrees)

    @property
    def degree(self) -> int:
        """The highest degree of a term."""
        return max(self._statistics.degrees, default=0)

    @property
    def bits(self) -> float:
        """The description length. Only differences between models of the same rows mean anything."""
        return sum(self._statistics.bits)

    @property
    def code(self) -> Bits:
        """How `bits` divides among ``structure``, ``coefficients`` and ``errors``."""
        return self._statistics.bits

    @property
    def rows(self) -> int:
        """The number of rows that the model was fitted to."""
        return self._statistics.rows

    @property
    def rmse(self) -> float:
        """The root mean squared error on those rows."""
        return self._statistics.rmse

    @property
    def max_error(self) -> float:
        """The largest error on those rows."""
        return self._statistics.max_error

    @property
    def r2(self) -> float:
        """The share of the target's variance that the model explains on those rows."""
        return self._statistics.r2

    @property
    def outliers(self) -> Array:
        """The indices, from 0, of the rows that were set aside as outliers. They are not among the `rows`."""
        return np.array(self._statistics.outliers, dtype=int)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, set aside or left in doubt."""
        return tuple(map(str, self._statistics.notes))

    @functools.cached_property
    def _law(self) -> naming.NamedLaw | None:
        return naming.name_law(self._fitted_model)

    @property
    def name(self) -> str | None:
        """The name of the familiar law that the equation is, such as "Gaussian peak", or None."""
        return naming.name_formula(self._fitted_model) if self._law is None else self._law.name

    @property
    def parameters(self) -> dict[str, Estimate]:
        """Each parameter with its 95% interval, by its name in a formula or familiar law, or its label in `summary`."""
        if self._law is not None:
            return naming.estimate_parameters(self._fitted_model, self._law, 0.95)
        return {row.term: Estimate(row.value, row.standard_error, row.low, row.high) for row in self.summary().rows}

    @property
    def breaks(self) -> dict[str, tuple[Estimate, ...]]:
        """For each column that has kinks or steps, the breakpoints in increasing order, with 95% intervals.

        Only a search's best model has standard errors for its breakpoints. To get them for another, `refit` it.
        """
        return estimate_breakpoints(self._fitted_model)

    @property
    def rules(self) -> tuple[tuple[sympy.Basic, sympy.Expr], ...]:
        """A condition and an expression for each leaf of a tree. Any other model has one, whose condition is true."""
        return tuple(self._equation.build_rules())

    def derive(self, formula: Any, level: float = 0.95) -> Any:
        """Estimate a function of the `parameters`, allowing for their correlation.

        Parameters
        ----------
        formula : str or SymPy expression
            Such as ``"Vmax/Km"``.
        level
            The confidence level of the interval, which comes from the profile of the likelihood. A loaded nonlinear
            model has no rows to profile a function of several parameters on, and gives a symmetric interval.

        Returns
        -------
        Estimate or dict
            If the formula has a parameter that differs between groups, and names no group as ``Vmax[treated]`` does,
            this is a dict with an `Estimate` for each group's label.
        """
        stems = tables.label_parameters(self._fitted_model)
        names = [stems[entry.parameter_index] + entry.suffix for entry in list_shown_values(self._fitted_model)]
        if self._equation.per_group:
            varying = [parameter.name for parameter in self._equation.per_group.values()]
            expr = read_expression(formula, [*varying, *names], "parameter")
            return estimate_in_groups(self._fitted_model, names, expr, level)
        law_parameters = {} if self._law is None else self._law.parameters
        expr = read_expression(formula, [*law_parameters, *names], "parameter")
        if law_parameters:
            labels = dict(zip(naming.list_symbols(self._fitted_model), map(sympy.Symbol, names), strict=True))
            expr = expr.xreplace({sympy.Symbol(name): value.xreplace(labels) for name, value in law_parameters.items()})
        return estimate_function(self._fitted_model, names, expr, level)

    def invert(self, y: Any, others: Any = None) -> Floats:
        """Return the input that gives each of some values of the target, as in reading samples off a calibration.

        Parameters
        ----------
        y : float or array
            The values of the target.
        others : dict or DataFrame, optional
            If the equation uses several columns, all but the one to solve for: one value, or one for each of ``y``.

        Returns
        -------
        ndarray of shape (n,)
            Where no input gives a value, or more than one does, it is NaN and a `SymciperWarning` says which.
            An input outside the fitted range is returned, with a warning, only if there is none inside.
        """
        if self._has_lags:
            raise InputError("An equation with lags cannot be inverted, as a value depends on the rows before it too.")
        return inversion.invert(self._fitted_model, y, others)

    def invert_interval(
        self, y: Any, others: Any = None, level: float = 0.95, *, sigma: Any = None
    ) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of the interval of each input that `invert` reads from a measurement.

        It holds the inputs whose `predict_interval` holds the measured value, so it allows for the noise of that
        measurement and for the uncertainty of the equation.

        Parameters
        ----------
        y, others
            As for `invert`. Each value is one new measurement.
        level
            The confidence level.
        sigma : float or array, optional
            For a model fitted with error bars, those of ``y``. Without them the values are taken as exact.

        Returns
        -------
        low, high : ndarray of shape (n,)
            An end that the data do not bound, as on a plateau, is infinite. Where no input comes near a value, or more
            than one gives it, both are NaN and a `SymciperWarning` says which.
        """
        return inversion.invert_interval(self._fitted_model, y, others, level, sigma)

    def optimum(self, goal: str = "max", *, fixed: Mapping[Any, Any] | None = None) -> Optimum:
        """Return the settings with the highest or the lowest prediction, with each column within its range in the data.

        Parameters
        ----------
        goal : {"max", "min"}
            Which of the two is wanted.
        fixed : dict, optional
            Values at which to hold some columns.

        Returns
        -------
        Optimum
            ``at`` has the settings, ``value`` the prediction, and ``edges`` the columns at an end of their range.

        Examples
        --------
        >>> import symciper
        >>> best = symciper.fit({"x": [0, 1, 3, 4]}, [0, 3, 3, 0], "x + x^2").optimum("max")
        >>> round(best.at["x"], 6), round(best.value, 6), best.edges
        (2.0, 4.0, {})
        """
        return find_optimum(self._fitted_model, goal, fixed)

    def predict(self, X: Any) -> Floats:
        """Compute the equation for some rows.

        Parameters
        ----------
        X : array, dict of columns, DataFrame, or Dask DataFrame or array
            Named columns are matched by name, and those that the equation does not use are ignored.

        Returns
        -------
        ndarray of shape (n,)
            Outside the equation's domain the value is NaN, and a `SymciperWarning` says where.
            For a yes-or-no target it is the probability of yes.
            A Dask DataFrame gives a Dask Series and a Dask array gives a Dask array, not yet computed.
            An equation with lags looks one step ahead from the measured target, which the table must have. The value
            is NaN in the first ``lags`` rows of each run, and where a cell that it needs is missing.
        """
        if self._has_lags:
            return lagged.predict_ahead(self._fitted_model, X)
        if is_dask(X):
            return cast(Floats, map_rows(self.predict, X, self.target))
        linearization = self._fitted_model.evaluate(X)
        intervals.warn_of_unknown_groups(self._fitted_model, linearization.columns.block.inputs)
        values = linearization.value
        undefined_rows = np.flatnonzero(~np.isfinite(values))
        if len(undefined_rows):
            origin = X.origin if isinstance(X, Frame) else ""
            warn(
                f"{len(undefined_rows):,} of {len(values):,} rows lie outside the equation's domain, first row "
                f"{undefined_rows[0]}{origin}: {text.format_model(self._fitted_model)} is undefined there. "
                "Their predictions are NaN.",
                stacklevel=2,
            )
            values[undefined_rows] = np.nan
        return values

    def simulate(self, X: Any) -> Floats:
        """Run an equation with lags freely: from the inputs, with its own results as the target's earlier values.

        Parameters
        ----------
        X : dict of columns or DataFrame
            A record with the inputs and the target. The target's first ``lags`` cells in each run are the start.
            Its other cells are ignored, and may be NaN.

        Returns
        -------
        ndarray of shape (n,)
            The start as given, and then the simulation. If that diverges, a `SymciperWarning` says where.
        """
        return lagged.simulate(self._fitted_model, X)

    def predict_interval(self, X: Any, level: float = 0.95, *, sigma: Any = None) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of the range in which a new measurement should fall.

        For a yes-or-no target the range is that of the probability.

        Parameters
        ----------
        X
            Rows, as for `predict`.
        level
            The share of new measurements that the ranges should hold.
        sigma : float or array, optional
            For a model fitted with error bars, those of the new measurements. Without them the range
            is that of the equation's own value.
        """
        if self._has_lags:
            return lagged.predict_interval_ahead(self._fitted_model, X, level, sigma)
        return intervals.compute_prediction_interval(self._fitted_model, X, level, sigma)

    def outside(self, X: Any) -> Array:
        """Return, for each row, whether a column that the equation uses is outside its training range."""
        if self._has_lags:
            return lagged.flag_extrapolations(self._fitted_model, X)
        return intervals.flag_extrapolations(self._fitted_model, X)

    def summary(self, level: float = 0.95) -> Summary:
        """Return each coefficient's standard error, interval and p-value. Print it for a table.

        The table of a familiar law starts with the law's name and `parameters`.
        """
        table = tables.tabulate_model(self._fitted_model, level)
        return Summary(**vars(table), _fitted_model=self._fitted_model)

    def refit(self, X: Any, y: Any = None, **options: Any) -> "Model":
        """Fit the same terms to other rows. Every parameter is fitted afresh, snapped ones too.

        Parameters
        ----------
        X, y
            The table and the target, as for `discover`. By default ``y`` is the column named as before.
        **options
            ``sample_weight``, ``sigma``, ``missing``, ``score`` and ``precision``, as for `discover`. Requirements
            such as ``max_error`` and ``increasing`` hold only if they are given again.
        """
        if self._has_lags:
            return Model(lagged.refit_to_record(self._fitted_model, X, y, options))
        return Model(refit_model(self._fitted_model, X, y, options))

    def snapped(self, level: float = 0.99) -> "Model":
        """Return the model with simple exact numbers where the data allow them, and the other parameters refitted.

        A simple number is a small fraction, alone or times π, π², 1/π or 1/π². It replaces a coefficient,
        scale or exponent if it is three times as likely as all other values together. No rows are needed.

        Parameters
        ----------
        level
            No parameter moves outside its confidence interval of this level.

        Examples
        --------
        >>> import symciper
        >>> print(symciper.fit({"r": [1, 2, 3, 4]}, [4.2, 33.5, 113.1, 268.1], "r^3", intercept=False).snapped())
        y = 4*pi*r^3/3
        """
        if self._statistics.has_requirements:
            raise InputError("Other numbers might break this model's requirements. Fix them with `coefficients`.")
        return Model(snapping.snap_parameters(self._fitted_model, level))

    def to_latex(self, *, width: int | None = 70, names: bool = False) -> str:
        """Return the equation for LaTeX's math mode. It needs amsmath alone.

        Parameters
        ----------
        width
            About how many characters fit on a line before the equation is broken, or None for one line.
        names
            Whether to show the names of a formula's parameters, in place of their values.
        """
        return latex.format_model(self._fitted_model, width, names)

    def to_c(self, name: str = "predict", *, dtype: str = "double", clamp: bool = False) -> str:
        """Return C99 source of a function with one argument for each input column.

        With either option it is written for firmware: by Horner's rule, in centred and scaled variables, under a
        comment that gives the range and the measured error of the rounded code.

        Parameters
        ----------
        name
            The function's name.
        dtype : {"double", "float"}
            The type of its arguments and of all its arithmetic.
        clamp
            Whether inputs beyond the range of the data are moved to its nearest end. Dates never are.
        """
        return firmware.generate_source(self._fitted_model, name, dtype, clamp)

    def to_python(self, name: str = "predict") -> str:
        """Return Python source of a function with one argument for each input column. It needs only NumPy."""
        return python.generate_source(self._fitted_model, name)

    def to_excel(self, cells: Sequence[str] | Mapping[str, str] | None = None) -> str:
        """Return a spreadsheet formula.

        Parameters
        ----------
        cells
            The cell of each input column, in order or by name. By default they are A2, B2, ...
        """
        return excel.generate_formula(self._fitted_model, cells)

    def report(
        self,
        path: str | os.PathLike[str],
        X: Any,
        y: Any = None,
        *,
        derive: Sequence[Any] = (),
        comparison: Comparison | None = None,
        **options: Any,
    ) -> None:
        """Write one self-contained HTML page: the equation, plots, the parameters and a comparison.

        Parameters
        ----------
        path
            The file to write.
        X, y, **options
            The rows to show, as for `symciper.plot.fit`.
        derive
            Functions of the parameters to estimate, as for `derive`.
        comparison
            The result of `compare`. By default the page has the model's own row of such a table.
        """
        if not isinstance(comparison, Comparison | None):
            raise InputError("comparison must be what symciper.compare returns. Pass the models to that first.")
        if self._equation.notation.lags:
            raise InputError("An equation with lags has no report of its own. Use that of the search: found.report.")
        formulas = [derive] if isinstance(derive, str | sympy.Expr) else derive
        derived = derive_all(self, formulas)
        table = comparison or build_comparison_table({"this fit": self._fitted_model})
        data = PlotData.from_table(self._fitted_model, X, y, options)
        write_atomically(path, report.build_fit_page(data, derived, table))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `load` reads back."""
        models.write_file(models.encode_model(self._fitted_model), path, models.decode_model)

    def _repr_html_(self) -> str:
        return notebook.format_model(self._fitted_model)

    def __str__(self) -> str:
        return group_tables.format_model(self._fitted_model)

    def __repr__(self) -> str:
        return f"<Model {text.format_model(self._fitted_model)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._fitted_model,)  # a pickled expression would come back multiplied out


def derive_all(model: Model, formulas: Iterable[Any]) -> dict[str, Estimate]:
    """Estimate some formulas. One of a parameter that differs between groups gives an entry for each group."""
    derived: dict[str, Estimate] = {}
    for formula in formulas:
        estimate = model.derive(formula)
        if isinstance(estimate, dict):
            derived |= {f"{formula} for {label}": value for label, value in estimate.items()}
        else:
            derived[str(formula)] = estimate
    return derived


def unwrap_model(model: Model) -> FittedModel:
    """Return the `FittedModel` inside a model. This is not a method, as a public name could never be changed."""
    return model._fitted_model  # noqa: SLF001
