"""The public functions `discover`, `ciper` and `fit`, which check the user's input and hand it to the engine."""

import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from symciper.algebra.notation import Notation
from symciper.algebra.term_reader import read_terms
from symciper.algebra.terms import ONE, list_columns
from symciper.discovery.pipeline import check_units
from symciper.formula.fitting import fit_formula
from symciper.formula.groups import hide_long_categories
from symciper.formula.parameters import Parameter, read_formula, read_parameters
from symciper.formula.terms import fit_and_warn, fit_terms
from symciper.knowledge.offsets import search_with_offsets
from symciper.knowledge.search import list_group_columns, search_with_knowledge
from symciper.lags.hint import add_lag_hint
from symciper.lags.record import read_record
from symciper.lags.search import search_record
from symciper.request.options import REQUIREMENT_OPTIONS, Options
from symciper.request.request import Request, read_user_table
from symciper.results.public.model import Model
from symciper.results.public.result import Result, build_result
from symciper.search.clock import Clock
from symciper.units.consistency import check_terms

# The options with which `discover` runs the published CIPER algorithm.
CIPER_PRESET = {"refinement": "paper", "score": "proper", "improvement": 1.0, "intercept": True, "center": False}

# The options that `fit` takes for a list of terms, and those that it takes for a formula with parameters.
FIT_OPTIONS = (
    "names",
    "inputs",
    "sample_weight",
    "sigma",
    "categorical",
    "missing",
    "language",
    "intercept",
    "units",
    "coefficient_units",
    "score",
    "precision",
    "noise",
    *REQUIREMENT_OPTIONS,
)
FORMULA_OPTIONS = ("names", "inputs", "sample_weight", "sigma", "categorical", "missing", "score", "precision", "noise")


def discover(X: Any, y: Any = None, **options: Any) -> Result:
    """Find the shortest equation that explains one column of a table.

    Parameters
    ----------
    X : DataFrame, dict of columns, or array of shape (rows, columns)
        The table. Text, boolean and pandas categorical columns are categories. Dates are a column of time, which
        brings its weekdays and the phases of the day and the year.
    y : str or array
        The name of the column to explain, or its values. A cell such as ``"<0.1"`` or ``"> 14"`` is a censored value.
    names : list of str, optional
        Names for the columns of ``X``. An array's are otherwise ``x0, x1, ...``.
    inputs : list of str, optional
        The only columns that the equation may use. The others are not read, and the model does not have them. The
        target, and the columns of weights, error bars and groups, need not be listed.
    sample_weight, sigma : array or str, optional
        How many times each row counts, and its absolute error bar: values, or a column's name.
    categorical : list of str, optional
        Columns of numbers that stand for categories.
    missing : {"raise", "drop", "fill"}
        Whether a missing cell is an error, its row is dropped, or it is filled with the column's mean or commonest
        level, here and in every prediction. A note says what was done. A row without a target is never filled.
    by : str, optional
        A column of groups, such as runs or subjects. They get one form, and bits decide which of its parameters have
        a value for each group. No row is set aside as an outlier.
    form : str, optional
        A formula with holes, such as ``"exp(-E/T)*?(c)"``. Each ``?(columns)`` is searched for, under the other
        options, and the rest is kept as it is written. Neither ``form`` nor ``by`` goes with the requirements from
        ``max_error`` to ``coefficients``, and ``form`` does not go with ``units``.
    parameters : list of str, or dict, optional
        The unknown numbers of the ``form``, as for `fit`.
    lags : int, optional
        How many earlier rows the equation may use: of the target and of every input, as in ``y[t-1]`` and ``u[t-4]``.
        The rows must be in order and evenly spaced, and ``by`` names a column that tells several runs apart. The
        equation is chosen so that it also does well in `Model.simulate`.
    max_size, max_length, max_degree : int, optional
        Limits on the number of terms (by default 60), the sum of their degrees, and the highest degree.
    sub_of, super_of : formula, optional
        Every term must divide one of ``sub_of``, and each of ``super_of`` must divide some term. A formula
        is text such as ``"a^2 + a*b"``, a SymPy expression, or a list of these.
    require, forbid : formula, optional
        Terms that must, and must not, be in the equation.
    hierarchy : bool
        Whether a term may only come with all its divisors.
    max_error, max_relative_error : float, optional
        The largest error that any row may have: in the target's units, and as a share of its value. The equation
        with the fewest operations that meets them is returned. If none is found, the error gives the best.
    increasing, decreasing : str or list of str, optional
        Columns that the equation never falls with, and never rises with, anywhere in the box of the data.
    bounds : (low, high), optional
        The least and the most that it may give in that box. None leaves an end open.
    coefficients : dict, optional
        For some terms, a coefficient's value or its range, as in ``{"t^2": -4.9, "t": (0, None)}``. "1" is the
        constant. A term whose range has 0 may be left out.
    language : {"polynomial", "laws", "piecewise", "tree", "auto"} or Language, optional
        What an equation may be made of. By default the table decides. Polynomials are searched first. If few inputs
        matter, familiar laws follow, and if the best equation still leaves a pattern, a short search for other laws
        and for breaks. "laws" has roots, ratios and functions as well as the familiar laws, "piecewise" adds kinks
        and steps to polynomials, "tree" has an equation or a class in each leaf, and "auto" searches all of these in
        full. The default is "polynomial" for yes-or-no targets and counts, and with any of the options from
        ``max_size`` to ``coefficients``, ``center=True``, ``units``, ``precision``, ``initial``, ``improvement``,
        or another ``score`` or ``refinement``.
    intercept, center : "auto", True or False
        Whether there is a constant, and whether variables are measured from round centres, as in
        ``(year - 2010)^2``. By default the shorter code decides. Naming terms turns automatic centring off.
    units : dict, optional
        The unit of each column of numbers and of the target, by name: text such as ``"m/s^2"``, or a Pint
        unit. Only dimensionally consistent equations are searched. It needs the extra "units".
    coefficient_units : bool
        Whether fitted numbers may carry units, as the 4.9 in ``4.9*t^2`` does. By default they may not, so
        each term must have the target's dimension by itself.
    score : str or callable
        "nml", "adhoc", "proper", "aic", "bic", "ric", "cp", "mdl", "entropy", or an object: see `symciper.scores`.
    precision : float, optional
        The RMSE that is good enough. Errors below it buy no terms.
    noise : {"auto", "absolute", "relative", "robust", "serial", "binomial", "counts"}, optional
        The kind of error: the same size everywhere, in proportion to the fitted value, with heavy tails, drifting
        from row to row, that of a yes-or-no target, or that of counts. "auto" lets the first two compete, and is the
        default for laws. Where the table decides the language, it is the default too, and serial noise also
        competes. Other languages take the first. Unless a kind is named, a few gross outliers may be set aside, and a
        target of booleans or two labels is yes-or-no.
    guard : "auto", True or False
        Whether to pass over a high degree that leans on a few outlying rows. By default it does for
        polynomials, unless ``max_degree`` is given.
    initial : formula, optional
        The terms to start from.
    beam_width : int
        How many structures are kept at each step.
    refinement : {"extended", "paper"}
        The refinement operator.
    improvement : float, optional
        A refinement enters the beam only if it scores below this multiple of the beam's mean.
    screen, prune : bool
        Whether to rank refinements by cross products before fitting them, and to use a score's lower
        bound. Both only save time.
    time_limit : float, optional
        Seconds after which to return the best so far. Ctrl-C does the same.
    progress : bool, optional
        Whether to show progress. By default it shows on a terminal and in a notebook.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the table or an option cannot be used. The message names the column, row or option.

    Examples
    --------
    >>> table = {"a": [1, 2, 3, 4, 5, 6], "b": [3, 1, 4, 1, 5, 9], "y": [6, 4, 24, 8, 50, 108]}
    >>> print(discover(table, "y").best)
    y = 2*a*b
    """
    checked = Options.from_keywords(options)
    clock = Clock(checked.time_limit, checked.progress)
    with np.errstate(all="ignore"):  # candidates may overflow or be undefined, and such fits are refused
        if checked.lags is not None:
            return build_result(search_record(read_record(X, y, checked), checked, clock))
        try:
            table = read_user_table(X, y, checked, check=clock.report_reading, groups=list_group_columns(checked))
            request = Request(table, checked)
        finally:
            clock.stop()  # otherwise an error about the table would be printed on the progress line
        check_units(request)
        if checked.by is not None or checked.form is not None:
            return build_result(search_with_knowledge(request, clock))
        return build_result(add_lag_hint(table, search_with_offsets(request, clock)))


def ciper(X: Any, y: Any = None, **options: Any) -> Result:
    """Run the published CIPER algorithm: a preset of `discover`, whose options it takes.

    It refines by the paper's operator, scores by "proper" with an improvement coefficient of 1, always
    has a constant (unless ``units`` are given), and does not centre.

    References
    ----------
    Pečkov, Todorovski and Džeroski, "Proper versus ad-hoc MDL principle for polynomial regression".
    """
    preset = dict(CIPER_PRESET)
    if options.get("units"):
        preset["intercept"] = "auto"  # the units may rule a constant out
    return discover(X, y, **(preset | options))


def fit(X: Any, y: Any, formula: Any, *, parameters: Any = None, **options: Any) -> Model:
    """Fit terms or a formula of your own, with no search. The model's bits compare with those of a found one.

    Parameters
    ----------
    X, y
        The table and the target, as for `discover`. A column that the formula does not use may have gaps.
    formula : str, SymPy expression, or list of them
        The terms, such as ``"x + x^2 + x*sin(t)"``. Coefficients in it are ignored, ``(x - 2010)`` is a
        centred variable, and a category's name stands for its levels. With ``parameters`` it is any
        formula of those and the columns, such as ``"Vmax*conc/(Km + conc)"``, and is fitted just as written.
        It may call a familiar law, as in ``"michaelis_menten(conc, Vmax, Km)"``.
    parameters : list of str, or dict, optional
        The names of the formula's unknown numbers. A dict gives for each None, a start, or a `Parameter`.
        Starts are not needed.
    **options
        ``names``, ``inputs``, ``sample_weight``, ``sigma``, ``categorical``, ``missing``, ``language``, ``units``,
        ``coefficient_units``, ``score``, ``precision``, ``noise`` and the requirements from ``max_error`` to
        ``coefficients`` as for `discover`, and ``intercept``,
        which is True by default unless the units rule a constant out. With ``parameters``, ``language``,
        ``intercept``, the units and the requirements do not apply.
        ``sigma`` may be a dict such as ``{"x": 1.5, "y": "error"}``, with error bars for inputs as well as for the
        target. The fit is then an orthogonal distance regression.

    Returns
    -------
    Model
        A term that the rows cannot tell from those before it is left out, with a `SymciperWarning`.
        Parameters that they cannot tell apart, errors that follow a pattern, one row that decides the result, and a
        fit that did not converge get such a warning and a note.

    Examples
    --------
    >>> print(fit({"t": [0, 1, 2, 3], "h": [20, 15.1, 0.4, -24.1]}, "h", "t^2"))
    h = 20 - 4.9*t^2
    >>> print(fit({"t": [0, 10, 20, 30], "T": [85, 53, 37, 29]}, "T", "room + a*exp(-t/tau)", parameters="room,a,tau"))
    T = 21 + 64*exp(-t/14.42695040889)
    """
    if parameters is None:
        return _fit_terms(X, y, formula, options)
    return _fit_formula(X, y, formula, read_parameters(parameters), Options.for_fit(options, FORMULA_OPTIONS))


def _fit_terms(X: Any, y: Any, formula: Any, given: dict[str, Any]) -> Model:
    """Fit the coefficients of a list of terms."""
    options = Options.for_fit({"intercept": True} | given, FIT_OPTIONS)
    read = functools.partial(read_terms, formula, pairs=bool(options.laws))
    request = Request(read_user_table(X, y, options, find_used=lambda notation: list_columns(read(notation))), options)
    terms = read(request.table.notation)

    intercept = options.has_intercept
    dimensions = request.build_dimensions(request.noises[0].link)
    if dimensions:
        # An intercept that the units rule out is an error if the user asked for it, and is otherwise dropped.
        check_terms(dimensions, terms, intercept and "intercept" in given)
        if not dimensions.allows(ONE):
            intercept = False

    fit_model = functools.partial(fit_terms, terms=terms, constant=intercept)
    return Model(fit_and_warn(request, fit_model, stacklevel=4))


def _fit_formula(X: Any, y: Any, formula: Any, parameters: dict[str, Parameter], options: Options) -> Model:
    """Fit the named parameters of a formula."""
    groups = [parameter.by for parameter in parameters.values() if parameter.by is not None]
    read = functools.partial(read_formula, formula, parameters)

    def find_used(notation: Notation) -> Collection[int]:
        return list_columns(read(notation).operands)

    table = read_user_table(X, y, options, groups=groups, find_used=find_used)
    request = Request(hide_long_categories(table), options)
    fit_model = functools.partial(fit_formula, formula=read(request.table.notation))
    return Model(fit_and_warn(request, fit_model, stacklevel=4))
