"""Models and results as fragments of HTML, for notebooks and the report. They need no script and no extra package."""

import math
from collections.abc import Iterable, Sequence

from symciper.algebra.pieces import Fork
from symciper.export import typeset
from symciper.export.formats import group_tables, results, tables, text
from symciper.export.settings import EXPORT_SETTINGS
from symciper.export.typeset import escape_html
from symciper.results.fitted_model import FittedModel
from symciper.results.naming import name_formula, name_law
from symciper.results.outcome import SearchOutcome

STYLE = """
.symciper .equation { font: 1.25em/1.7 Cambria, Georgia, serif; padding-left: 1.5em; text-indent: -1.5em; }
.symciper .summand { display: inline-block; text-indent: 0; overflow-wrap: anywhere; }
.symciper var::before { content: "\\200b"; } /* a long product may break before a name */
.symciper sup { line-height: 0; }
.symciper .aside { opacity: 0.75; font-size: 0.9em; }
.symciper .scroll { overflow-x: auto; }
.symciper table { border-collapse: collapse; table-layout: auto; font-variant-numeric: tabular-nums; }
.symciper th, .symciper td { padding: 0.3em 0.7em; text-align: right; vertical-align: baseline; white-space: nowrap; }
.symciper th { border-bottom: 1px solid; }
.symciper td { border-bottom: 1px solid #8883; }
.symciper .words { text-align: left; white-space: normal; }
.symciper .law table { width: auto; }
.symciper tr.chosen td { background: #56b4e930; }
"""


def format_model(model: FittedModel) -> str:
    """Return what a notebook shows for a model."""
    accuracy = f"{results.format_accuracy(model)}; {model.bits:,.1f} bits."
    return build_fragment(
        format_equation(model),
        format_law(model),
        format_aside(accuracy.replace(" -", " −")),
        format_notes(model.statistics.notes),
    )


def format_result(outcome: SearchOutcome) -> str:
    """Return what a notebook shows for the result of a search."""
    best = outcome.best
    early_stop = results.format_early_stop(outcome)
    return build_fragment(
        format_equation(best),
        format_law(best),
        format_verdict(outcome),
        format_rivals(outcome, results.choose_rivals(outcome)),
        format_front(_thin_front(outcome), best) if results.needs_front(outcome) else "",
        format_accuracy(best),
        format_aside(early_stop) if early_stop else "",
        format_notes(best.statistics.notes),
    )


def _thin_front(outcome: SearchOutcome) -> list[FittedModel]:
    """Choose the models to list. A long front is thinned evenly."""
    best = outcome.best
    nearby = [model for model in outcome.front if model.size <= best.size + EXPORT_SETTINGS.front_extra_terms]
    stride = math.ceil(len(nearby) / EXPORT_SETTINGS.notebook_front_rows)
    thinned = nearby[::stride]
    return [model for model in nearby if model in thinned or model is best]


def build_fragment(*parts: str) -> str:
    """Put some HTML in one element with its style sheet."""
    # Without the two "ignore" classes, a notebook would hand a name with dollar signs to MathJax.
    return f'<div class="symciper tex2jax_ignore mathjax_ignore"><style>{STYLE}</style>{"".join(parts)}</div>'


def format_equation(model: FittedModel) -> str:
    return f'<p class="equation">{typeset.HTML.format_name(model.target)} = {_format_formula(model)}</p>'


def format_law(model: FittedModel) -> str:
    """Return the name, the formula and the parameters of a model's familiar law or its groups, or else ""."""
    if model.equation.per_group:
        return _format_groups(model)
    law = name_law(model)
    if law is None:
        return ""
    rows = []
    for row in tables.tabulate_law(model, law, results.LAW_LEVEL):
        interval = row.standard_error if row.low == "-" else f"{row.low} to {row.high}"
        numbers = [format_number(cell) for cell in (row.value, interval)]
        rows.append([typeset.HTML.format_name(row.name), *numbers])
    name = escape_html(tables.capitalize_name(law.name))
    formula = escape_html(f"{model.target} = {law.formula}")
    table = format_table(("parameter", "value", f"{results.LAW_LEVEL:.0%} interval"), rows, words=0)
    return f'<p><b>{name}:</b> <code>{formula}</code></p><div class="law">{table}</div>'


def _format_groups(model: FittedModel) -> str:
    """Return a grouped model's formula with names, its shared values, and a row for each group."""
    parts = []
    if model.statistics.named_parameters:
        name = tables.capitalize_name(name_formula(model) or "form")
        parts.append(f"<p>{escape_html(name)}: <code>{escape_html(text.format_with_names(model))}</code></p>")
    if shared := group_tables.tabulate_shared(model):
        parts.append(format_aside("Shared: " + ", ".join(f"{name} = {value}" for name, value in shared.items())))
    for table in group_tables.tabulate_groups(model):
        header = [escape_html(name) for name in (model.equation.notation.columns[table.column].name, *table.names)]
        rows = [
            [escape_html(label), *(str(value).replace("-", "−") for value in values)] for label, values in table.rows
        ]
        parts.append(f'<div class="law">{format_table(header, rows, words=0)}</div>')
        if table.hidden_count:
            parts.append(format_aside(group_tables.describe_hidden(table)))
    return "".join(parts)


def format_verdict(outcome: SearchOutcome) -> str:
    name, reason, rival = outcome.verdict
    about_rival = ""
    if results.find_contender(outcome) is not None:
        about_rival = f" The rival is marked {results.RIVAL_MARK} below."
    elif rival:
        about_rival = f" The rival is {_format_formula(rival)}"
    return f"<p><b>Verdict: {name}.</b> {escape_html(reason)}{about_rival}</p>"


def format_rivals(outcome: SearchOutcome, rivals: Sequence[FittedModel]) -> str:
    """Return a table of some of a search's rivals, or "" if there are none."""
    if not rivals:
        return ""
    contender = results.find_contender(outcome)
    rows = []
    for rival in rivals:
        extra_bits = typeset.format_extra_bits(rival.bits - outcome.best.bits)
        if rival is contender:
            extra_bits = f"{results.RIVAL_MARK} {extra_bits}"
        # The verdict does not repeat its rival, so that one is never cut.
        formula = _format_formula(rival, None if rival is contender else EXPORT_SETTINGS.max_table_summands)
        rows.append([extra_bits, formula, escape_html(results.format_short_name(rival))])
    name_heading = "name" if any(name for _, _, name in rows) else ""
    return format_table(("extra bits", results.name_alternative(outcome), name_heading), rows, words=(1, 2))


def format_accuracy(model: FittedModel) -> str:
    return format_aside(results.format_accuracy(model).replace(" -", " −") + ".")


def format_search_effort(outcome: SearchOutcome) -> str:
    stats = outcome.stats
    reason = outcome.stop_reason.replace("_", " ")
    return format_aside(
        f"The search made {stats.generated:,} refinements and fitted {stats.fitted:,}. Stop reason: {reason}."
    )


def format_number(cell: str) -> str:
    """Return the plain text of a number with a true minus sign, and the sign for infinity."""
    return escape_html(cell).replace("-", "−").replace("inf", "∞")


def format_aside(sentence: str) -> str:
    """Return plain text as a paragraph in small, faint type."""
    return f'<p class="aside">{escape_html(sentence)}</p>'


def format_notes(sentences: Iterable[object]) -> str:
    """Return notes as a list, or "" if there are none."""
    items = "".join(f"<li>{escape_html(sentence)}</li>" for sentence in sentences)
    return f"<ul>{items}</ul>" if items else ""


def format_front(models: Sequence[FittedModel], best: FittedModel) -> str:
    """Return a table of models, with the chosen one marked."""
    rows = []
    for model in models:
        extra_bits = "<b>chosen</b>" if model is best else typeset.format_extra_bits(model.bits - best.bits)
        formula = _format_formula(model, EXPORT_SETTINGS.max_table_summands)
        rows.append([str(model.size), f"{model.statistics.rmse:.4g}", extra_bits, formula])
    chosen_row = models.index(best) if best in models else None
    return format_table(("terms", "RMSE", "extra bits", "equation"), rows, words=3, chosen_row=chosen_row)


def format_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], words: int | tuple[int, ...], chosen_row: int | None = None
) -> str:
    """Return a table of cells that are HTML already.

    ``words`` is the index of the column that holds text and is aligned left, or several. The others hold numbers.
    """
    word_columns = (words,) if isinstance(words, int) else words

    def format_row(tag: str, cells: Sequence[str], is_chosen: bool = False) -> str:
        content = ""
        for index, cell in enumerate(cells):
            attributes = ' class="words"' if index in word_columns else ""
            content += f"<{tag}{attributes}>{cell}</{tag}>"
        return f'<tr class="chosen">{content}</tr>' if is_chosen else f"<tr>{content}</tr>"

    head = format_row("th", header)
    body = "\n".join(format_row("td", cells, index == chosen_row) for index, cells in enumerate(rows))
    return f'<div class="scroll"><table><thead>{head}</thead><tbody>\n{body}</tbody></table></div>'


def _format_formula(model: FittedModel, max_summands: int | None = None) -> str:
    """Return a right-hand side that can break between its summands. A tree has one rule on each line."""
    summands = typeset.format_summands(model, typeset.HTML)
    if max_summands and len(summands) > max_summands:
        kept = EXPORT_SETTINGS.leading_table_summands
        summands = [*summands[:kept], f"+ … ({len(summands) - kept} more)"]
    separator = "<br>" if isinstance(model.equation.tree, Fork) else " "
    return separator.join(f'<span class="summand">{summand}</span>' for summand in summands)
