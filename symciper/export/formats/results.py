"""The result of a search and its summary as plain text, and the choices of content that the other formats share."""

import re
import shutil
import textwrap

from symciper.algebra.pieces import Fork
from symciper.algebra.terms import erase_parameters
from symciper.export.formats import group_tables, tables, text
from symciper.export.rounding import format_shortest, round_equation
from symciper.export.settings import EXPORT_SETTINGS
from symciper.piecewise.breakpoints import round_within
from symciper.results.estimates import estimate_breakpoints
from symciper.results.fitted_model import FittedModel
from symciper.results.naming import name_formula, name_law
from symciper.results.outcome import SearchOutcome

LAW_LEVEL = 0.95  # the confidence level of `Model.parameters`
RIVAL_MARK = "*"  # on the rival that the verdict speaks of

# The range within which a result follows the terminal's width, in characters.
_MIN_WIDTH = 60
_MAX_WIDTH = 120

_STOP_REASONS = {
    "converged": "Converged",
    "precision": "Reached the precision asked for",
    "max_size": "Stopped at the cap on size",
    "time_limit": "Stopped at the time limit",
    "interrupted": "Interrupted",
}
_NOISE_PHRASES = {"absolute": "", "error bars": ", with error bars", "counts": ", with the noise of counts"}
_OTHER_NAMES = re.compile(r"^(?P<name>[^(,]*) \([^)]*\)")  # the brackets in "Hill (Sips), on a baseline"


def format_result(outcome: SearchOutcome) -> str:
    """Write a result to the terminal's width: the equation, its law, the verdict, the alternatives and the notes."""
    best = outcome.best
    width = _measure_width()
    lines = [
        group_tables.format_model(best, width),
        "",
        *_format_formula_name(best),
        *tables.format_law(best, LAW_LEVEL, width),
        _format_verdict(outcome, width),
        "",
        *_format_rivals(outcome, width),
    ]
    if needs_front(outcome):
        lines += [*_format_front(outcome, width), ""]
    lines.append(textwrap.fill(format_accuracy(best), width, subsequent_indent="  "))
    lines += _format_breakpoints(best)
    if early_stop := format_early_stop(outcome):
        lines.append(early_stop)
    lines += text.format_notes(best.statistics.notes, width)
    return "\n".join(lines)


def format_summary(outcome: SearchOutcome, level: float, has_front: bool = True) -> str:
    """Write the details of a search: its front, its work, and the summary of its best model."""
    front = [*_format_front(outcome, _measure_width()), ""] if has_front else []
    return "\n".join([*front, format_effort(outcome), "", tables.format_summary(outcome.best, level)])


# What every format says.


def needs_front(outcome: SearchOutcome) -> bool:
    """Tell whether to show the front. It says what each term buys, which is of no use for a law that comes whole."""
    if (
        name_law(outcome.best) is not None
        or outcome.best.statistics.named_parameters
        or outcome.best.equation.per_group
    ):
        return False
    return outcome.best.size > 1 or not outcome.rivals


def choose_rivals(outcome: SearchOutcome) -> list[FittedModel]:
    """Return the rivals to list. Beside the front these are the first few, and the one that the verdict speaks of."""
    if not needs_front(outcome):
        return list(outcome.rivals)
    first = outcome.rivals[: EXPORT_SETTINGS.rivals_beside_front]
    contender = find_contender(outcome)
    return [rival for rival in outcome.rivals if rival in first or rival is contender]


def find_contender(outcome: SearchOutcome) -> FittedModel | None:
    """Return the listed rival that the verdict speaks of, if any. The verdict may hold a copy of it."""
    if outcome.verdict.rival is None:
        return None
    wanted = text.format_model(outcome.verdict.rival)
    return next((rival for rival in outcome.rivals if text.format_model(rival) == wanted), None)


def name_alternative(outcome: SearchOutcome) -> str:
    """Return the noun for a listed rival. The verdict on a law has just said that no rival is near."""
    return "other form" if outcome.verdict.name == "law" else "rival"


def format_short_name(model: FittedModel) -> str:
    """Write the name of a model's familiar law without its other names, or "" if it is none."""
    law = name_law(model)
    name = name_formula(model) if law is None else law.name
    return text.make_printable(_OTHER_NAMES.sub(r"\g<name>", name or ""))


def format_accuracy(model: FittedModel) -> str:
    """Write the RMSE, R², the count of rows, and the noise unless it is absolute."""
    statistics = model.statistics
    r2 = f"{statistics.r2:.4f}" if statistics.r2 < 0.9999 else f"{statistics.r2:.8g}"  # not only nines
    rows = tables.format_count(statistics.rows, "row")
    noise = _NOISE_PHRASES.get(statistics.noise.name, f", with {statistics.noise.name} noise")
    return f"RMSE {statistics.rmse:.4g} and R² {r2} on {rows}{noise}"


def format_early_stop(outcome: SearchOutcome) -> str:
    """Write why a search stopped before it converged, or "" if it did not."""
    if outcome.stop_reason == "converged":
        return ""
    return f"{_STOP_REASONS[outcome.stop_reason]} after {outcome.stats.seconds:.2f} s."


def format_effort(outcome: SearchOutcome) -> str:
    effort = outcome.stats
    return (
        f"{_STOP_REASONS[outcome.stop_reason]} after {effort.seconds:.2f} s: "
        f"{effort.generated:,} refinements, {effort.fitted:,} fitted."
    )


# The parts of the text.


def _measure_width() -> int:
    terminal_width = shutil.get_terminal_size(fallback=(text.DEFAULT_WIDTH, 24)).columns
    return min(max(terminal_width, _MIN_WIDTH), _MAX_WIDTH)


def _format_formula_name(model: FittedModel) -> list[str]:
    """Return the name of the familiar law that a formula with named parameters is and an empty line, or no lines."""
    name = name_formula(model)
    return [] if name is None else [f"Law: {name}", ""]


def _format_verdict(outcome: SearchOutcome, width: int) -> str:
    verdict = outcome.verdict
    if find_contender(outcome) is None:
        reason = text.format_reason(verdict)
    else:
        reason = f"{verdict.reason} The rival is marked {RIVAL_MARK} below."
    return textwrap.fill(text.make_printable(f"Verdict: {verdict.name}. {reason}"), width, subsequent_indent="  ")


def _format_rivals(outcome: SearchOutcome, width: int) -> list[str]:
    """Return a line for each rival between a heading and an empty line, or no lines if there is none."""
    rivals = choose_rivals(outcome)
    if not rivals:
        return []
    contender = find_contender(outcome)
    starts = []
    for rival in rivals:
        mark = RIVAL_MARK if rival is contender else " "
        starts.append(f"{mark} {rival.bits - outcome.best.bits:+z5,.1f}  ")
    names = [format_short_name(rival) for rival in rivals]

    room = width - max(map(len, starts))
    name_room = min(max(map(len, names)), EXPORT_SETTINGS.rival_name_width, room // 3)
    equation_room = room - name_room - 2 if name_room else room
    equations = []
    for rival, name in zip(rivals, names, strict=True):
        equations.append(_describe_rival(rival, outcome.best, equation_room if name else room))
    name_column = max((len(equation) for equation, name in zip(equations, names, strict=True) if name), default=0)

    lines = [f"{name_alternative(outcome).capitalize()}s, with their extra bits:"]
    for start, equation, name in zip(starts, equations, names, strict=True):
        short_name = text.truncate(name, room - name_column - 2)
        lines.append(f"{start}{equation:{name_column}}  {short_name}".rstrip())
    if left_out := len(outcome.rivals) - len(rivals):
        lines.append(f"  and {left_out} more")
    return [*lines, ""]


def _describe_rival(rival: FittedModel, best: FittedModel, width: int) -> str:
    """Write a rival's right-hand side. Of a long near copy of the best equation, write only what differs."""
    right_side = format_on_one_line(rival)
    if len(right_side) <= width or isinstance(rival.equation.tree, Fork):
        return text.truncate(right_side, width)
    added = _list_own_terms(rival, best)
    dropped = _list_own_terms(best, rival)
    if 2 * max(len(added), len(dropped)) > best.size or not (added or dropped):
        return text.truncate(right_side, width)
    if not added:
        change = f"without {', '.join(dropped)}"
    elif not dropped:
        change = f"with {', '.join(added)} too"
    else:
        change = f"with {', '.join(added)} in place of {', '.join(dropped)}"
    return text.truncate(f"the same terms, but {change}", width)


def _list_own_terms(model: FittedModel, other: FittedModel) -> list[str]:
    """Write the terms of one model that another lacks."""
    shared = {erase_parameters(term) for term in other.equation.terms}
    equation = round_equation(model)
    return [text.format_term(equation, term) for term in equation.terms if erase_parameters(term) not in shared]


def format_on_one_line(model: FittedModel) -> str:
    """Write a right-hand side, with the rules of a tree in a row."""
    return text.format_for_reader(round_equation(model)).replace("\n", "; ").replace("  if ", " if ")


def _format_breakpoints(model: FittedModel) -> list[str]:
    """Return a line for each breakpoint, or none if there are too many to mean thresholds."""
    lines = []
    for name, estimates in estimate_breakpoints(model).items():
        for estimate in estimates:
            error = estimate.standard_error
            value = round_within(estimate.value, error / 20)  # to about the second digit of the error
            lines.append(
                f"Break in {text.make_printable(name)}: {format_shortest(value)}, with a standard error of {error:.2g}"
            )
    if len(lines) > EXPORT_SETTINGS.max_listed_breakpoints:
        return []
    return lines


def _format_front(outcome: SearchOutcome, width: int) -> list[str]:
    """Return a table of the front with one line for each model, and the chosen one marked."""
    lines = ["  terms       RMSE  extra bits  equation"]
    for model in _thin_front(outcome):
        mark = ">" if model is outcome.best else " "
        extra_bits = model.bits - outcome.best.bits
        numbers = f"{mark} {model.size:5} {model.statistics.rmse:10.4g} {extra_bits:11,.1f}  "
        lines.append(numbers + text.truncate(format_on_one_line(model), width - len(numbers)))
    return lines


def _thin_front(outcome: SearchOutcome) -> list[FittedModel]:
    """Choose the models to list. Of a long front, these are the first, the best, and some at geometric spacing."""
    max_size = outcome.best.size + EXPORT_SETTINGS.front_extra_terms
    models = [model for model in outcome.front if model.size <= max_size]
    if len(models) <= EXPORT_SETTINGS.text_front_rows:
        return models
    spaced_count = EXPORT_SETTINGS.text_front_rows - 2
    last_index = len(models) - 1
    kept = {round(last_index ** (step / (spaced_count - 1))) for step in range(spaced_count)}
    kept.add(0)
    return [model for index, model in enumerate(models) if index in kept or model is outcome.best]
