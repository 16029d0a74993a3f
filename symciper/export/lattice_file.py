"""`draw_lattice`: from a search or a lattice to a file."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from symciper.algebra.lattice import Lattice
from symciper.atomic import write_atomically
from symciper.errors import InputError
from symciper.export import canvas, graphml, group_picture, search_picture
from symciper.export.trail import Trail
from symciper.model.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_lattice(source: Result | Lattice, path: str | os.PathLike[str]) -> None:
    """Write a picture of a lattice, or the whole graph.

    A search's picture shows every structure by its length and bits, what each step of the derivation
    changed, and what came close. A complete lattice's shows its same-degree groups and their counts.

    Parameters
    ----------
    source : Result or Lattice
        The result of a search, its lattice, or `Lattice.complete`.
    path : str or path
        Its suffix gives the format: ``.svg``, ``.png`` or ``.pdf``, which need the "plot" extra, or ``.graphml``.

    Raises
    ------
    InputError
        If the suffix is another, or a complete lattice has too many groups to draw.
    """
    trail, kind = Trail.of(source), Path(path).suffix.lower()[1:]
    if kind not in ("svg", "png", "pdf", "graphml"):
        raise InputError(f"Cannot tell the format of {path}. End its name in .svg, .png, .pdf or .graphml.")
    content = graphml.document(trail) if kind == "graphml" else canvas.rendered(functools.partial(picture, trail), kind)
    write_atomically(path, content)


def picture(trail: Trail, figure: Figure) -> Axes:
    """Size and fill a figure, and return the Axes that hold the nodes."""
    return search_picture.page(figure, trail) if trail.steps else group_picture.page(figure, trail.lattice)
