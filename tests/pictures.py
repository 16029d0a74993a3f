"""What the tests of pictures share."""

import functools
import itertools

import numpy as np

import symciper
from tests import zoo


@functools.cache
def searched(kind):
    """Return a search of a table in the zoo."""
    _, inputs, y = zoo.specimen(kind)
    return symciper.discover(inputs, y)


@functools.cache
def planted():
    rng = np.random.default_rng(0)
    inputs = {name: rng.uniform(-2, 2, 200) for name in "abcd"}
    a, b, c, d = inputs.values()
    y = 1 + 2 * a**2 * b - 3 * c * d + b + rng.normal(0, 0.3, 200)
    return symciper.discover(inputs, y), inputs, y


def new_figure(**options):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    return FigureCanvasAgg(Figure(**options)).figure


def texts(figure):
    """Return the text that a figure shows, other than at ticks."""
    found = []
    for ax in figure.axes:
        found += [*ax.texts, *(ax.get_legend().get_texts() if ax.get_legend() else ())]
        found += [ax.xaxis.label, ax.yaxis.label]
    return [text for text in found if text.get_text()]


def assert_legible(figure):
    """No text leaves the figure or touches another."""
    figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in texts(figure)]
    assert [text for text, box in boxes if not all(figure.bbox.contains(*corner) for corner in box.corners())] == []
    assert [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)] == []
