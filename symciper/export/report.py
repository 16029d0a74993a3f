"""A search's result as one page of HTML, which loads nothing and runs nothing."""

from __future__ import annotations

import base64
import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from symciper.algebra.pieces import Fork
from symciper.atomic import write_atomically
from symciper.export import notebook, typeset
from symciper.export.formats import tables
from symciper.export.pictures import canvas, effects, lattice_file, plots, tree_picture
from symciper.export.pictures.scene import Scene
from symciper.export.pictures.trail import Trail
from symciper.export.rounding import rounded
from symciper.export.typeset import escaped
from symciper.results.coefficient_table import places_in
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_EFFECTS = 12

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; overflow-wrap: break-word; }
main { max-width: 62em; margin: 2.5em auto; padding: 0 1.2em; }
h1 { font-size: 1.6em; }
h2 { font-size: 1.2em; margin: 2em 0 0.4em; padding-top: 0.8em; border-top: 1px solid #ddd; break-after: avoid; }
table { width: 100%; font-size: 0.9em; }
img { display: block; width: 100%; break-inside: avoid; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24em, 100%), 1fr)); gap: 1em; }
.tree img { width: auto; max-width: 100%; zoom: 1.25; }
.aside { margin: 0.3em 0; }
.aside + .plots, .aside + img { margin-top: 1em; }
.scroll { margin: 1em 0; }
"""


def write(found: SearchOutcome, path: str | os.PathLike[str]) -> None:
    write_atomically(path, page(found))


def page(found: SearchOutcome) -> str:
    best, scene = found.best, Scene.of(found)
    title = f"An equation for {escaped(best.target)}"
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{notebook.STYLE}{_STYLE}</style></head>",
        f'<body><main class="symciper"><h1>{title}</h1>',
        notebook.equation(best),
        notebook.verdict(found),
        notebook.accuracy(best),
        notebook.outcome(found),
        notebook.notes(found.best.statistics.notes),
        *_tree(best),
        "<h2>Fit</h2>",
        _plots({"The fit": lambda ax: plots.fit(ax, scene), "The residuals": lambda ax: plots.residuals(ax, scene)}),
        *_coefficients(best),
        *_effects(scene),
        "<h2>Shorter and longer equations</h2>",
        notebook.aside(
            "The best equation of each size. Extra bits weigh its length against its errors: fewer are better."
        ),
        _image("The error at each size", lambda figure: plots.front(canvas.single(figure, (10, 3.3)), found)),
        notebook.choices(found.front, best),
        "<h2>Why this equation</h2>",
        _image("The lattice of the search", functools.partial(lattice_file.picture, Trail.of(found))),
        "</main></body></html>\n",
    ]
    return "\n".join(filter(None, parts))


def _tree(model: FittedModel) -> list[str]:
    if not isinstance(model.equation.tree, Fork):
        return []
    return [
        "<h2>The tree</h2>",
        f'<div class="tree">{_image("The tree", functools.partial(tree_picture.picture, model))}</div>',
    ]


def _coefficients(model: FittedModel) -> list[str]:
    summary = tables.statistics_of(model, 0.95)
    rows = [
        [
            tables.named(place, typeset.term(model.equation, place.term, typeset.HTML)),
            *(escaped(cell).replace("-", "−") for cell in tables.cells(row)[1:]),
        ]
        for row, place in zip(summary.rows, places_in(rounded(model)), strict=True)
    ]
    return [
        "<h2>Coefficients</h2>",
        notebook.table(tables.heads(summary), rows, words=0) if rows else "",
        *(notebook.aside(f"{line}.") for line in tables.statistics(summary)),
        notebook.notes(note for note in summary.notes if note not in map(str, model.statistics.notes)),
    ]


def _effects(scene: Scene) -> list[str]:
    if not scene.used or plots.only_variable(scene) is not None:  # then the fit shows all there is
        return []
    shown, rest = scene.used[:MAX_EFFECTS], len(scene.used) - MAX_EFFECTS
    drawings: dict[str, Callable[[Axes], None]] = {
        f"The effect of {scene.columns[index].name}": functools.partial(effects.draw, scene=scene, index=index)
        for index in shown
    }
    return [
        "<h2>The effect of each column</h2>",
        notebook.aside(
            "The other columns are held at their medians or commonest levels, and each row is moved there with its "
            "residual. Where an effect depends on another column, it is also drawn at other values of that one."
        ),
        _plots(drawings),
        notebook.aside(f"Left out: {tables.counted(rest, 'more column')}. See symciper.plot.effect.") * (rest > 0),
    ]


def _plots(drawings: dict[str, Callable[[Axes], None]]) -> str:
    def image(description: str) -> str:
        return _image(description, lambda figure: drawings[description](canvas.single(figure)))

    return f'<div class="plots">{"".join(map(image, drawings))}</div>'


def _image(description: str, draw: Callable[[Figure], object]) -> str:
    """Return a picture as an image of its own, so that its ids and styles cannot meet another's."""
    data = base64.b64encode(canvas.rendered(draw, "svg")).decode()
    return f'<img alt="{escaped(description)}" src="data:image/svg+xml;base64,{data}">'
