"""The Matplotlib helpers that all pictures share: colours, figures, measured text, axis labels and legends."""

from __future__ import annotations

import io
import math
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from symciper import extras
from symciper.arrays import Floats
from symciper.export.formats.text import make_printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The hues are Okabe and Ito's, which stay apart in every kind of colour blindness.
BLUE = "#0072b2"
RED = "#d55e00"
GREEN = "#009e73"
PURPLE = "#cc79a7"
SKY_BLUE = "#56b4e9"
BLACK = "#222222"
GREY = "#666666"
LIGHT_GREY = "#c8c8c8"

# Text properties for anything that holds a user's name, whose dollar signs must not start math.
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
SMALL_FONT = 8.0  # in points
DPI = 150
POINTS_PER_INCH = 72
MAX_VECTOR_MARKS = 1500  # more marks than this go into SVG and PDF as one image, or viewers crawl

# Text stays text, and the same figure always gives the same bytes.
_FILE_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "symciper", "pdf.fonttype": 42, "text.hinting": "none"}
_METADATA_WITHOUT_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
# Matplotlib has one set of settings for the process. Two threads would each restore the other's, and not the user's.
_SETTINGS_LOCK = threading.RLock()

LegendEntry = tuple[Any, str]  # a handle and its label


class CurveStyle(NamedTuple):
    """A colour, with Matplotlib's codes for a line style and a marker."""

    colour: str
    line: str
    marker: str


def import_matplotlib(module: str) -> Any:
    """Import a submodule of Matplotlib, or raise an error that names the extra to install."""
    return extras.require(f"matplotlib.{module}", "plot")


# Figures.


def render_figure(draw: Callable[[Figure], object], file_format: str) -> bytes:
    """Draw on a figure that pyplot never sees, and return it as "svg", "png" or "pdf".

    Of the user's Matplotlib settings only the fonts apply, which names in other scripts may need.
    """
    with _SETTINGS_LOCK:
        user_settings = extras.require("matplotlib", "plot").rcParams
        fonts = {key: user_settings[key] for key in ("font.family", "font.sans-serif", "font.serif")}
        stream = io.BytesIO()
        with import_matplotlib("style").context(["default", fonts, _FILE_SETTINGS]), warnings.catch_warnings():
            if file_format == "svg":  # its text stays text, and the viewer finds a font for it
                warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = import_matplotlib("figure").Figure()
            draw(figure)
            figure.savefig(stream, format=file_format, dpi=DPI, metadata=_METADATA_WITHOUT_DATE[file_format])
        return stream.getvalue()


def add_single_axes(figure: Figure, size: tuple[float, float] = (5.2, 3.7)) -> Axes:
    """Give a figure its size in inches and its one Axes."""
    figure.set_size_inches(size)
    figure.set_layout_engine("constrained")
    return figure.add_subplot()


def add_panels(figure: Figure, count: int) -> list[Axes]:
    """Give a figure some Axes in rows of up to three, and the size that they need. Four make a square."""
    column_count = 2 if count == 4 else min(count, 3)
    row_count = math.ceil(count / column_count)
    figure.set_size_inches(4.4 * column_count, 3.3 * row_count)
    figure.set_layout_engine("constrained")
    return [figure.add_subplot(row_count, column_count, index + 1) for index in range(count)]


def add_page(figure: Figure) -> Axes:
    """Add invisible Axes that cover a figure, for a picture that is laid out by hand."""
    figure.set_layout_engine("none")
    page = figure.add_axes((0, 0, 1, 1))
    page.set_axis_off()
    return page


def set_page_size(page: Axes, figure: Figure, width: float, height: float) -> None:
    """Give a figure its size in points, and make its page's coordinates count points from the top left."""
    figure.set_size_inches(width / POINTS_PER_INCH, height / POINTS_PER_INCH)
    page.set(xlim=(0, width), ylim=(height, 0))


def measure_axes(ax: Axes) -> tuple[float, float]:
    """Return the width and the height of Axes in points."""
    dpi = ax.figure.dpi
    return ax.bbox.width * POINTS_PER_INCH / dpi, ax.bbox.height * POINTS_PER_INCH / dpi


def compute_jitter(count: int) -> Floats:
    """Return offsets within ±½ that part coinciding dots. The golden-ratio sequence is even and needs no seed."""
    return np.asarray(np.arange(count) * (5**0.5 - 1) / 2 % 1 - 0.5)


# Text.


def measure_text(text: str, size: float = SMALL_FONT) -> float:
    """Return the width of a line of text in points."""
    font = import_matplotlib("font_manager").FontProperties(size=size)
    width, _, _ = import_matplotlib("textpath").text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return float(width)


def shorten_text(text: str, max_width: float, size: float = SMALL_FONT) -> str:
    """Shorten a line to a width in points. The middle is cut out, since names often differ only at their ends.

    >>> shorten_text("outlet temperature of the second stage (K)", 100)
    'outlet temp…d stage (K)'
    """
    text = make_printable(text)
    shortened = text
    kept = min(len(text) // 2, int(max_width / size * 2))  # characters at each end
    while kept > 0 and measure_text(shortened, size) > max_width:
        shortened = f"{text[:kept]}…{text[-kept:]}"
        kept -= 1
    return shortened


def wrap_text(pieces: Sequence[str], max_width: float, max_lines: int, size: float = SMALL_FONT) -> list[str]:
    """Join pieces of text into lines of a width in points. If they need too many lines, the last ends in dots."""
    max_width -= measure_text(" …", size)
    lines = [""]
    for piece in pieces:
        parts = [piece]
        if measure_text(piece, size) > max_width:  # break it between its factors
            parts = re.split("(?=·)", piece)
        parts[0] = f" {parts[0]}"
        for part in parts:
            if lines[-1] and measure_text(lines[-1] + part, size) > max_width:
                if len(lines) == max_lines:
                    lines[-1] += " …"
                    return lines
                lines.append("")
            lines[-1] = shorten_text((lines[-1] + part).lstrip(), max_width, size)
    return lines


def draw_text(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    """Draw literal text, by default small and centred on y."""
    style = {"size": SMALL_FONT, "color": BLACK, "va": "center_baseline", **style}
    ax.text(x, y, text, **style, **LITERAL_TEXT)


# Axes.


def label_axes(ax: Axes, x_label: str, y_label: str, caption: str = "") -> None:
    """Name the axes, put a small caption above their right end, and thin out x ticks that would collide."""
    width, height = measure_axes(ax)
    ax.set_xlabel(shorten_text(x_label, width, ax.xaxis.label.get_fontproperties().get_size()), **LITERAL_TEXT)
    ax.set_ylabel(shorten_text(y_label, height, ax.yaxis.label.get_fontproperties().get_size()), **LITERAL_TEXT)
    ax.set_title(caption, loc="right", size=SMALL_FONT, color=GREY, **LITERAL_TEXT)
    ax.spines[["top", "right"]].set_visible(False)
    _thin_x_ticks(ax)


def use_integer_x_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(
        import_matplotlib("ticker").MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    )


def _thin_x_ticks(ax: Axes) -> None:
    ticker = import_matplotlib("ticker")
    if ax.get_xscale() == "log":  # a short range has its minor ticks labelled, and all nine would collide
        ax.xaxis.set_minor_locator(ticker.LogLocator(subs=(2, 5)))
    locator = ax.xaxis.get_major_locator()
    if isinstance(locator, ticker.MaxNLocator):
        for bin_count in range(8, 0, -1):
            if _x_ticks_have_room(ax):
                break
            cast(Any, locator).set_params(nbins=bin_count)


def _x_ticks_have_room(ax: Axes) -> bool:
    """Tell whether the tick labels stay apart. Matplotlib allows three letters for each, and 0.000125 takes more."""
    ticks = ax.xaxis.get_majorticklocs()
    low, high = ax.get_xlim()
    size = ax.xaxis.get_major_ticks()[0].label1.get_fontproperties().get_size()
    labels = ax.xaxis.get_major_formatter().format_ticks(list(ticks))
    widest = max((measure_text(text, size) for text in labels if text and "$" not in text), default=0)
    if len(ticks) < 2:
        return True
    axes_width, _ = measure_axes(ax)
    spacing = (ticks[1] - ticks[0]) / (high - low) * axes_width
    return bool(spacing > widest + size)


def add_legend(ax: Axes, entries: Sequence[LegendEntry]) -> None:
    """Put a legend along the top, and raise the upper limit of y so that the legend covers nothing."""
    width, height = measure_axes(ax)
    handles = [handle for handle, _ in entries]
    labels = [shorten_text(text, width - 40) for _, text in entries]
    row_count = math.ceil(len(labels) / _count_legend_columns(labels, width))
    box = ax.legend(
        handles,
        labels,
        loc="upper left",
        ncols=math.ceil(len(labels) / row_count),
        fontsize=SMALL_FONT,
        frameon=False,
        handlelength=1.6,
        handletextpad=0.6,
        columnspacing=1.4,
        borderaxespad=0.2,
    )
    for text in box.get_texts():
        text.set(**LITERAL_TEXT)

    legend_share = min((12.5 * row_count + 6) / height, 0.5)
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(ax.get_ylim()).ravel()
    ax.set_ylim(top=scale.inverted().transform([low + (high - low) / (1 - legend_share)]).item())


def _count_legend_columns(labels: list[str], max_width: float) -> int:
    """Return the most columns in which a legend fits a width in points, and at least 1."""
    handle_width = 27  # with the space around the handle
    widths = np.array([measure_text(text) + handle_width for text in labels])
    for column_count in range(len(labels), 1, -1):
        if sum(max(column) for column in np.array_split(widths, column_count)) <= max_width:
            return column_count
    return 1
