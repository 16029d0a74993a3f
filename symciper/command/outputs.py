"""What `discover` and `fit` both do with their model."""

import argparse
from collections.abc import Callable

from symciper.atomic import write_atomically
from symciper.command.flags import in_flags
from symciper.command.terminal import destination, picture
from symciper.export.pictures import canvas
from symciper.model.model import Model, finding_of
from symciper.notes import Note, Topic


def add_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print JSON in place of text")
    group.add_argument("--save", metavar="PATH", type=destination, help="save the model, for predict and export")
    group.add_argument("--plot", metavar="PATH", type=picture(), help="draw the fit as .svg, .png or .pdf")
    return group


def with_notes(model: Model, *more: str) -> Model:
    """Return a model whose notes speak of flags, and not of Python's options."""
    notes = (Note(topic, in_flags(text)) for topic, text in finding_of(model).evidence.notes)
    return Model(finding_of(model).with_notes(*notes, *(Note(Topic.SEARCH, text) for text in more)))


def write(arguments: argparse.Namespace, model: Model, plot: Callable[..., object]) -> None:
    """Write the files that were asked for. ``plot`` draws the fit on its ``ax``."""
    if arguments.save:
        model.save(arguments.save)
    if arguments.plot:
        kind = arguments.plot.suffix[1:].lower()
        write_atomically(arguments.plot, canvas.rendered(lambda figure: plot(ax=canvas.single(figure)), kind))
