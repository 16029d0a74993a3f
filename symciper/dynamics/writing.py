"""A system as text, HTML, LaTeX and source code."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from symciper.algebra.notation import Column
from symciper.algebra.terms import columns_in
from symciper.dynamics.record import Motion
from symciper.export import notebook, rounding
from symciper.export.formats import tables, text
from symciper.export.formats.c import C, comment
from symciper.export.formats.latex import Latex, check_width
from symciper.export.formats.python import Python
from symciper.export.latex_names import symbols
from symciper.export.programs import Program
from symciper.export.typeset import escaped


def plain(motion: Motion, notes: Sequence[str]) -> str:
    equations = "\n".join(text.wrapped(text.equation(model)) for model in motion.findings)
    table = "\n".join(tables.grid(rows, left=0)) if (rows := _estimates(motion)) else ""
    verdict = textwrap.fill(text.printable(_verdict(motion)), text.WIDTH, subsequent_indent="  ")
    return "\n\n".join(filter(None, [equations, table, verdict, "\n".join(text.noted(notes))]))


def html(motion: Motion, notes: Sequence[str]) -> str:
    heads, *rows = [list(map(escaped, row)) for row in _estimates(motion)] or [[]]
    table = [notebook.table(heads, rows, words=0)] if rows else []
    verdict = [notebook.aside(_verdict(motion))] if motion.verdict else []
    return notebook.fragment(*map(notebook.equation, motion.findings), *table, *verdict, notebook.notes(notes))


def _verdict(motion: Motion) -> str:
    return f"Verdict: {motion.verdict}. {motion.reason}" if motion.verdict else ""


def _estimates(motion: Motion) -> list[tuple[str, ...]]:
    rows = [
        (text.printable(name), *(tables.measured(number, estimate.standard_error) for number in estimate))
        for name, estimate in (motion.parameters or {}).items()
    ]
    return [("parameter", "value", "std. error", "95% low", "95% high"), *rows] if rows else []


def latex(motion: Motion, width: int | None) -> str:
    check_width(width)
    variables, models = motion.variables, motion.findings
    for model in models:
        model.check_exportable()
    names = list(dict.fromkeys([variables.time, *variables.states, *variables.controls]))
    written = dict(zip(names, symbols(names), strict=True))
    for state in variables.states if variables.order == 2 else ():
        written[state + "'"] = _leibniz(written[state], written[variables.time], 1)
    lines = []
    for state, model in zip(variables.states, models, strict=True):
        shown = rounding.rounded(model)
        writer = Latex(shown.notation, max(width - 10, width // 2) if width else float("inf"), hanging=True)
        writer.names = [written[name] for name in variables.inputs]
        lines.append(f"{_leibniz(written[state], written[variables.time], variables.order)} &= {writer.formula(shown)}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _leibniz(state: str, time: str, order: int) -> str:
    above, below = (r"\," * name.startswith(r"\mathrm") + name for name in (state, time))
    if order == 1:
        return rf"\frac{{\mathrm{{d}}{above}}}{{\mathrm{{d}}{below}}}"
    return rf"\frac{{\mathrm{{d}}^{{2}}{above}}}{{\mathrm{{d}}{{{below}}}^{{2}}}}"


class _Function(NamedTuple):
    """The identifiers and formulas of a right-hand side. In second order it is written as one of first order."""

    time: str
    phase: Sequence[str]
    controls: list[str]
    state: str
    rates: str
    formulas: list[str]
    used: set[str]
    purpose: str


def _function(motion: Motion, name: str, language: type[Program]) -> _Function:
    variables, models = motion.variables, motion.findings
    for model in models:
        model.check_exportable()
    rates = [f"{state}_rate" for state in variables.states] if variables.order == 2 else []
    controls = [control for control in variables.controls if control != variables.time]
    timed = [] if variables.time in variables.controls else [variables.time]
    wanted = [*variables.states, *rates, *variables.controls, *timed, "state", "rates"]
    code = language(list(map(Column, wanted)), name)
    names = dict(zip([*variables.inputs, *timed], code.names, strict=False))
    phase = code.names[: len(variables.phase)]
    passed_on = phase[len(variables.states) :]
    read = columns_in([term for model in models for term in model.equation.terms])
    given = f", given {', '.join(map(repr, controls))}" * bool(controls)
    return _Function(
        names[variables.time],
        phase,
        [names[control] for control in controls],
        code.names[-2],
        code.names[-1],
        [*passed_on, *(code.formula(model.equation) for model in models)],
        {*passed_on, *(code.names[index] for index in read)},
        f"The derivatives of {', '.join(map(repr, variables.phase))} by {variables.time!r}{given}. "
        "Written by symciper.",
    )


def c(motion: Motion, name: str) -> str:
    f = _function(motion, name, C)
    size = len(f.phase)
    controls = "".join(f"double {control}, " for control in f.controls)
    spare = [argument for argument in (f.time, *f.controls) if argument not in f.used]
    lines = [
        "#include <math.h>",
        "",
        comment(f.purpose),
        f"void {name}(double {f.time}, const double {f.state}[{size}], {controls}double {f.rates}[{size}])",
        "{",
        *(f"    const double {own} = {f.state}[{index}];" for index, own in enumerate(f.phase) if own in f.used),
        *(f"    (void){argument};" for argument in spare + [f.state] * f.used.isdisjoint(f.phase)),
        *(f"    {f.rates}[{index}] = {formula};" for index, formula in enumerate(f.formulas)),
        "}",
    ]
    return "\n".join(lines) + "\n"


def python(motion: Motion, name: str) -> str:
    f = _function(motion, name, Python)
    lines = [
        "import numpy as np",
        "",
        "",
        f"def {name}({', '.join([f.time, f.state, *f.controls])}):",
        f"    # {f.purpose}",
        f"    [{', '.join(f.phase)}] = np.asarray({f.state}, dtype=float)",
        *(f"    {own} = np.asarray({own}, dtype=float)" for own in (f.time, *f.controls) if own in f.used),
        "    return np.array([",
        *(f"        {formula}," for formula in f.formulas),
        "    ])",
    ]
    return "\n".join(lines) + "\n"
