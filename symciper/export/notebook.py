"""Models and results as fragments of HTML, for notebooks and the report. They need no script and no extra."""

from collections.abc import Iterable, Sequence

from symciper.algebra.pieces import Fork
from symciper.export import typeset
from symciper.export.formats import tables
from symciper.export.typeset import escaped
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome

MAX_SUMMANDS, MAX_MODELS = 11, 12  # in a table's row, and in a notebook's table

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
.symciper tr.chosen td { background: #56b4e930; }
"""


def finding(model: FittedModel) -> str:
    return fragment(equation(model), accuracy(model), notes(model.statistics.notes))


def result(found: SearchOutcome) -> str:
    best = found.best
    near = [model for model in found.front if model.size <= best.size + 2]
    spaced = near[:: -(-len(near) // MAX_MODELS)]
    shown = [model for model in near if model in spaced or model is best]
    return fragment(
        equation(best),
        verdict(found),
        accuracy(best),
        choices(shown, best),
        outcome(found),
        notes(found.best.statistics.notes),
    )


def equation(model: FittedModel) -> str:
    return f'<p class="equation">{typeset.HTML.name(model.target)} = {_formula(model)}</p>'


def verdict(found: SearchOutcome) -> str:
    name, reason, rival = found.verdict
    beside = f" The rival is {_formula(rival)}" if rival else ""
    return f"<p><b>Verdict: {name}.</b> {escaped(reason)}{beside}</p>"


def accuracy(model: FittedModel) -> str:
    rmse, r2, rows = model.statistics.rmse, model.statistics.r2, tables.counted(model.statistics.rows, "row")
    return aside(f"RMSE {rmse:.4g} and R² {r2:.6g} on {rows}; {model.bits:,.1f} bits.".replace(" -", " −"))


def outcome(found: SearchOutcome) -> str:
    stats, reason = found.stats, found.stop_reason.replace("_", " ")
    return aside(f"The search made {stats.generated:,} refinements and fitted {stats.fitted:,}. Stop reason: {reason}.")


def aside(sentence: str) -> str:
    return f'<p class="aside">{escaped(sentence)}</p>'


def notes(sentences: Iterable[object]) -> str:
    items = "".join(f"<li>{escaped(sentence)}</li>" for sentence in sentences)
    return items and f"<ul>{items}</ul>"


def choices(models: Sequence[FittedModel], best: FittedModel) -> str:
    """Return a table of models, with the chosen one marked."""
    rows = [
        (
            str(model.size),
            f"{model.statistics.rmse:.4g}",
            "<b>chosen</b>" if model is best else typeset.signed(model.bits - best.bits),
            _formula(model, MAX_SUMMANDS),
        )
        for model in models
    ]
    chosen = models.index(best) if best in models else None
    return table(("terms", "RMSE", "extra bits", "equation"), rows, words=3, chosen=chosen)


def table(head: Sequence[str], rows: Iterable[Sequence[str]], words: int, chosen: int | None = None) -> str:
    """Return a table of cells that are HTML already. One column holds words, and the rest numbers."""

    def line(tag: str, cells: Sequence[str], marked: bool = False) -> str:
        opening = [f'<{tag} class="words">' if place == words else f"<{tag}>" for place in range(len(cells))]
        content = "".join(f"{start}{cell}</{tag}>" for start, cell in zip(opening, cells, strict=True))
        return f'<tr class="chosen">{content}</tr>' if marked else f"<tr>{content}</tr>"

    body = "\n".join(line("td", cells, place == chosen) for place, cells in enumerate(rows))
    return f'<div class="scroll"><table><thead>{line("th", head)}</thead><tbody>\n{body}</tbody></table></div>'


def _formula(model: FittedModel, most: int | None = None) -> str:
    summands = typeset.summands(model, typeset.HTML)
    if most and len(summands) > most:
        summands = [*summands[:3], f"+ … ({len(summands) - 3} more)"]
    between = "<br>" if isinstance(model.equation.tree, Fork) else " "
    return between.join(f'<span class="summand">{summand}</span>' for summand in summands)


def fragment(*parts: str) -> str:
    # Without these two classes, a notebook would hand a name with dollar signs to MathJax.
    return f'<div class="symciper tex2jax_ignore mathjax_ignore"><style>{STYLE}</style>{"".join(parts)}</div>'
