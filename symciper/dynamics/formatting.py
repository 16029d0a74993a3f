"""Writing a system as plain text, HTML, LaTeX, and C or Python source code."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from symciper.algebra.notation import Column
from symciper.algebra.terms import list_columns
from symciper.dynamics.fitted_system import FittedSystem
from symciper.export import notebook, rounding
from symciper.export.formats import tables, text
from symciper.export.formats.c import CPrinter, format_comment
from symciper.export.formats.latex import LatexPrinter, check_width
from symciper.export.formats.python import PythonPrinter, format_imports
from symciper.export.latex_names import format_symbols
from symciper.export.programs import ProgramPrinter
from symciper.export.typeset import escape_html
from symciper.results.digits import format_measurement

_ESTIMATE_HEADINGS = ("parameter", "value", "std. error", "95% low", "95% high")
# The characters of a LaTeX line that are set aside for the derivative on its left.
_LEFT_SIDE_WIDTH = 10


def format_text(system: FittedSystem, notes: Sequence[str]) -> str:
    """Return the equations, any named parameters, the verdict and the notes, as paragraphs."""
    paragraphs = ["\n".join(text.wrap_equation(text.format_model(model)) for model in system.models)]
    if estimates := _tabulate_estimates(system):
        paragraphs.append("\n".join(tables.align_columns([_ESTIMATE_HEADINGS, *estimates], left=0)))
    if system.verdict:
        paragraphs.append(
            textwrap.fill(text.make_printable(_format_verdict(system)), text.DEFAULT_WIDTH, subsequent_indent="  ")
        )
    paragraphs.append("\n".join(text.format_notes(notes)))
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def format_html(system: FittedSystem, notes: Sequence[str]) -> str:
    """Return the same content as `format_text`, for a notebook."""
    parts = [notebook.format_equation(model) for model in system.models]
    if estimates := _tabulate_estimates(system):
        headings = [escape_html(heading) for heading in _ESTIMATE_HEADINGS]
        rows = [[escape_html(cell) for cell in row] for row in estimates]
        parts.append(notebook.format_table(headings, rows, words=0))
    if system.verdict:
        parts.append(notebook.format_aside(_format_verdict(system)))
    return notebook.build_fragment(*parts, notebook.format_notes(notes))


def _format_verdict(system: FittedSystem) -> str:
    return f"Verdict: {system.verdict}. {system.reason}"


def _tabulate_estimates(system: FittedSystem) -> list[tuple[str, ...]]:
    """Return a row of cells for each named parameter, rounded to suit its standard error."""
    rows = []
    for name, estimate in (system.parameters or {}).items():
        cells = [format_measurement(value, estimate.standard_error) for value in estimate]
        rows.append((text.make_printable(name), *cells))
    return rows


def format_latex(system: FittedSystem, width: int | None) -> str:
    """Return the equations as an ``aligned`` environment."""
    check_width(width)
    for model in system.models:
        model.check_exportable()
    variables = system.variables
    names = list(dict.fromkeys([variables.time, *variables.states, *variables.controls]))
    latex_names = dict(zip(names, format_symbols(names), strict=True))
    time = latex_names[variables.time]
    if variables.order == 2:
        for state in variables.states:
            latex_names[f"{state}'"] = _format_leibniz(latex_names[state], time, order=1)

    right_side_width = max(width - _LEFT_SIDE_WIDTH, width // 2) if width else math.inf
    lines = []
    for state, model in zip(variables.states, system.models, strict=True):
        equation = rounding.round_equation(model)
        printer = LatexPrinter(equation.notation, right_side_width, hanging=True)
        printer.names = [latex_names[name] for name in variables.inputs]
        derivative = _format_leibniz(latex_names[state], time, variables.order)
        lines.append(f"{derivative} &= {printer.format_equation(equation)}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _format_leibniz(state: str, time: str, order: int) -> str:
    """Return a derivative in Leibniz's notation, dx/dt."""
    state = _space_upright_name(state)
    time = _space_upright_name(time)
    if order == 1:
        return rf"\frac{{\mathrm{{d}}{state}}}{{\mathrm{{d}}{time}}}"
    return rf"\frac{{\mathrm{{d}}^{{2}}{state}}}{{\mathrm{{d}}{{{time}}}^{{2}}}}"


def _space_upright_name(name: str) -> str:
    """Put a thin space before an upright name, which would otherwise run into the upright d."""
    if name.startswith(r"\mathrm"):
        return r"\," + name
    return name


class _SourceFunction(NamedTuple):
    """The parts of a function that computes the right-hand side, in first-order form, in some programming language.

    Attributes
    ----------
    time, states, controls
        The identifiers of the variables.
    state_array, rate_array
        The identifiers of the array of states, and of the array that receives their rates.
    formulas
        The source code of each state's rate.
    used
        The identifiers that those formulas use.
    description
        The text of the comment on the function.
    """

    time: str
    states: Sequence[str]
    controls: list[str]
    state_array: str
    rate_array: str
    formulas: list[str]
    used: set[str]
    description: str


def _translate(system: FittedSystem, function_name: str, language: type[ProgramPrinter]) -> _SourceFunction:
    """Choose valid identifiers for a system's variables, and write its formulas with them."""
    for model in system.models:
        model.check_exportable()
    variables = system.variables
    controls = [name for name in variables.controls if name != variables.time]
    rate_names = [f"{state}_rate" for state in variables.states] if variables.order == 2 else []
    # The time is always an argument, even if it is no input of the equations.
    extra_time = [] if variables.time in variables.controls else [variables.time]
    wanted_names = [*variables.states, *rate_names, *variables.controls, *extra_time, "state", "rates"]
    program = language([Column(name) for name in wanted_names], function_name)
    *variable_identifiers, state_array, rate_array = program.names
    identifiers = dict(zip([*variables.inputs, *extra_time], variable_identifiers, strict=True))

    states = variable_identifiers[: len(variables.first_order_states)]
    position_rates = states[len(variables.states) :]  # none in a first-order system
    used_columns = list_columns([term for model in system.models for term in model.equation.terms])

    description = f"The derivatives of {', '.join(map(repr, variables.first_order_states))} by {variables.time!r}"
    if controls:
        description += f", given {', '.join(map(repr, controls))}"
    return _SourceFunction(
        time=identifiers[variables.time],
        states=states,
        controls=[identifiers[name] for name in controls],
        state_array=state_array,
        rate_array=rate_array,
        formulas=[*position_rates, *(program.format_equation(model.equation) for model in system.models)],
        used={*position_rates, *(variable_identifiers[index] for index in used_columns)},
        description=f"{description}. Written by symciper.",
    )


def format_c(system: FittedSystem, name: str) -> str:
    """Return the C99 source of a function that fills an array with the rates."""
    function = _translate(system, name, CPrinter)
    size = len(function.states)
    arguments = [
        f"double {function.time}",
        f"const double {function.state_array}[{size}]",
        *(f"double {control}" for control in function.controls),
        f"double {function.rate_array}[{size}]",
    ]
    lines = ["#include <math.h>", "", format_comment(function.description), f"void {name}({', '.join(arguments)})", "{"]
    for index, state in enumerate(function.states):
        if state in function.used:
            lines.append(f"    const double {state} = {function.state_array}[{index}];")

    # A cast to void keeps compilers from warning of an unused argument.
    unused = [argument for argument in (function.time, *function.controls) if argument not in function.used]
    if function.used.isdisjoint(function.states):
        unused.append(function.state_array)
    lines += [f"    (void){argument};" for argument in unused]

    lines += [f"    {function.rate_array}[{index}] = {formula};" for index, formula in enumerate(function.formulas)]
    lines.append("}")
    return "\n".join(lines) + "\n"


def format_python(system: FittedSystem, name: str) -> str:
    """Return the source of a Python function that returns the rates, as SciPy's solvers expect."""
    function = _translate(system, name, PythonPrinter)
    arguments = [function.time, function.state_array, *function.controls]
    lines = [
        format_imports([term for model in system.models for term in model.equation.terms]),
        "",
        "",
        f"def {name}({', '.join(arguments)}):",
        f"    # {function.description}",
        f"    [{', '.join(function.states)}] = np.asarray({function.state_array}, dtype=float)",
    ]
    for argument in (function.time, *function.controls):
        if argument in function.used:
            lines.append(f"    {argument} = np.asarray({argument}, dtype=float)")
    lines.append("    return np.array([")
    lines += [f"        {formula}," for formula in function.formulas]
    lines.append("    ])")
    return "\n".join(lines) + "\n"
