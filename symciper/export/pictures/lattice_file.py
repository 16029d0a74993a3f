"""Writing a lattice to a file: as a picture, or as GraphML."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from symciper.atomic import write_atomically
from symciper.errors import InputError
from symciper.export.pictures import canvas, complete_lattice_picture, graphml, search_picture
from symciper.export.pictures.search_trace import SearchTrace

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def write_lattice(trace: SearchTrace, path: str | os.PathLike[str]) -> None:
    """Write a lattice in the format that the path's suffix names."""
    file_format = Path(path).suffix.lower().removeprefix(".")
    if file_format == "graphml":
        content = graphml.build_document(trace)
    elif file_format in ("svg", "png", "pdf"):
        content = canvas.render_figure(functools.partial(draw_figure, trace), file_format)
    else:
        raise InputError(f"Cannot tell the format of {path}. End its name in .svg, .png, .pdf or .graphml.")
    write_atomically(path, content)


def draw_figure(trace: SearchTrace, figure: Figure) -> Axes:
    """Size and fill a figure with a searched or a complete lattice, and return the Axes that hold the nodes."""
    if trace.steps:
        return search_picture.draw_figure(trace, figure)
    return complete_lattice_picture.draw_figure(trace.lattice, figure)
