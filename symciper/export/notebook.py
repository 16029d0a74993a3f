"""Models and results as fragments of HTML, for notebooks and the report. They need no script and no extra."""

from collections.abc import Iterable, Sequence

from symciper.algebra.pieces import Fork
from symciper.export import typeset
from symciper.export.formats import tables
from symciper.export.typeset import escaped
from symciper.findings.evidence import Finding
from symciper.findings.outcome import Outcome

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


def finding(finding: Finding) -> str:
    return fragment(equation(finding), accuracy(finding), notes(finding.evidence.notes))


def result(found: Outcome) -> str:
    best = found.best
    near = [finding for finding in found.front if finding.size <= best.size + 2]
    spaced = near[:: -(-len(near) // MAX_MODELS)]
    shown = [finding for finding in near if finding in spaced or finding is best]
    return fragment(
        equation(best),
        verdict(found),
        accuracy(best),
        choices(shown, best),
        outcome(found),
        notes(found.best.evidence.notes),
    )


def equation(finding: Finding) -> str:
    return f'<p class="equation">{typeset.HTML.name(finding.target)} = {_formula(finding)}</p>'


def verdict(found: Outcome) -> str:
    name, reason, rival = found.verdict
    beside = f" The rival is {_formula(rival)}" if rival else ""
    return f"<p><b>Verdict: {name}.</b> {escaped(reason)}{beside}</p>"


def accuracy(finding: Finding) -> str:
    rmse, r2, rows = finding.evidence.rmse, finding.evidence.r2, tables.counted(finding.evidence.rows, "row")
    return aside(f"RMSE {rmse:.4g} and R² {r2:.6g} on {rows}; {finding.bits:,.1f} bits.".replace(" -", " −"))


def outcome(found: Outcome) -> str:
    stats, reason = found.stats, found.stop_reason.replace("_", " ")
    return aside(f"The search made {stats.generated:,} refinements and fitted {stats.fitted:,}. Stop reason: {reason}.")


def aside(sentence: str) -> str:
    return f'<p class="aside">{escaped(sentence)}</p>'


def notes(sentences: Iterable[object]) -> str:
    items = "".join(f"<li>{escaped(sentence)}</li>" for sentence in sentences)
    return items and f"<ul>{items}</ul>"


def choices(findings: Sequence[Finding], best: Finding) -> str:
    """Return a table of models, with the chosen one marked."""
    rows = [
        (
            str(finding.size),
            f"{finding.evidence.rmse:.4g}",
            "<b>chosen</b>" if finding is best else typeset.signed(finding.bits - best.bits),
            _formula(finding, MAX_SUMMANDS),
        )
        for finding in findings
    ]
    chosen = findings.index(best) if best in findings else None
    return table(("terms", "RMSE", "extra bits", "equation"), rows, words=3, chosen=chosen)


def table(head: Sequence[str], rows: Iterable[Sequence[str]], words: int, chosen: int | None = None) -> str:
    """Return a table of cells that are HTML already. One column holds words, and the rest numbers."""

    def line(tag: str, cells: Sequence[str], marked: bool = False) -> str:
        opening = [f'<{tag} class="words">' if place == words else f"<{tag}>" for place in range(len(cells))]
        content = "".join(f"{start}{cell}</{tag}>" for start, cell in zip(opening, cells, strict=True))
        return f'<tr class="chosen">{content}</tr>' if marked else f"<tr>{content}</tr>"

    body = "\n".join(line("td", cells, place == chosen) for place, cells in enumerate(rows))
    return f'<div class="scroll"><table><thead>{line("th", head)}</thead><tbody>\n{body}</tbody></table></div>'


def _formula(finding: Finding, most: int | None = None) -> str:
    summands = typeset.summands(finding, typeset.HTML)
    if most and len(summands) > most:
        summands = [*summands[:3], f"+ … ({len(summands) - 3} more)"]
    between = "<br>" if isinstance(finding.equation.tree, Fork) else " "
    return between.join(f'<span class="summand">{summand}</span>' for summand in summands)


def fragment(*parts: str) -> str:
    # Without these two classes, a notebook would hand a name with dollar signs to MathJax.
    return f'<div class="symciper tex2jax_ignore mathjax_ignore"><style>{STYLE}</style>{"".join(parts)}</div>'
