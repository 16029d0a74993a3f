"""From a search or a lattice to a file."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from symciper.atomic import write_atomically
from symciper.errors import InputError
from symciper.export.pictures import canvas, graphml, group_picture, search_picture
from symciper.export.pictures.trail import Trail

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def write(trail: Trail, path: str | os.PathLike[str]) -> None:
    kind = Path(path).suffix.lower()[1:]
    if kind not in ("svg", "png", "pdf", "graphml"):
        raise InputError(f"Cannot tell the format of {path}. End its name in .svg, .png, .pdf or .graphml.")
    content = graphml.document(trail) if kind == "graphml" else canvas.rendered(functools.partial(picture, trail), kind)
    write_atomically(path, content)


def picture(trail: Trail, figure: Figure) -> Axes:
    """Size and fill a figure, and return the Axes that hold the nodes."""
    return search_picture.page(figure, trail) if trail.steps else group_picture.page(figure, trail.lattice)
