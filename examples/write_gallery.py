"""Write the manual's gallery of familiar laws from the catalog: gallery.md, and its picture in images/.

Usage: python write_gallery.py [FOLDER]

To update the manual, run ``python examples/write_gallery.py docs``. The catalog is private, so unlike the other
examples this script is for those who change symciper.
"""

import math
import sys
from pathlib import Path

import numpy as np
import sympy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from symciper.algebra.catalog import CATALOG, LAWS, FamiliarLaw
from symciper.algebra.parser import parse
from symciper.arrays import Floats
from symciper.export.pictures import canvas

PICTURE = "images/gallery.png"
PANELS_PER_ROW = 7

# Each curve is drawn over this range. A parameter has the typical value of its kind there, or is 1 if it is linear.
INPUTS = np.linspace(0, 10, 401)[1:]
VALUE_BY_KIND = {
    "scale": 2.5,
    "rate": 0.4,
    "faster rate": 2.5,
    "activation": 8,
    "location": 5,
    "peak": 4,
    "width": 0.9,
    "shift": 1,
    "ceiling": 10.5,
    "exponent": 0.6,
    "power": 2.5,
    "fraction": 0.5,
    "period": 3,
    "origin": 0,
}
# The values with which a law shows its character, where those above would hide it.
VALUES_BY_LAW = {
    "shifted_power": {"b": -0.6},
    "cutoff_power": {"b": 2.5, "k": 1},
    "exponential_approach": {"y0": 3},
    "biexponential": {"k2": 0.15},
    "stretched_exponential": {"beta": 0.6},
    "burst": {"k": 1.5, "v": 0.1},
    "linear_quadratic": {"alpha": 0.08},
    "planck_frequency": {"x0": 1},
    "planck_wavelength": {"x0": 12},
    "logistic4": {"y0": 0.3},
    "logistic5": {"y0": 0.3, "g": 0.5},
    "hormesis": {"f": 1.5},
    "two_site_binding": {"K1": 0.1, "K2": 8},
    "total_binding": {"Kd": 0.4, "slope": 0.1},
    "bet": {"K": 0.2, "p0": 12},
    "boltzmann": {"y0": 0.3},
    "weibull_growth": {"tau": 5},
    "arctan_step": {"y0": 2},
    "lognormal": {"mode": 2.5, "sigma": 0.5},
    "seasonal_trend": {"slope": 0.5},
    "quadrature_sum": {"x0": 4},
    "van_deemter": {"C": 0.3},
    "lennard_jones": {"A": 3**12, "B": 3**6},
}
# The y range of a curve whose pole would flatten the rest.
RANGE_BY_LAW = {
    "inverse_law": (0, 2),
    "inverse_square": (0, 1),
    "inverse_square_root": (0, 2.5),
    "van_deemter": (0, 6),
    "lennard_jones": (-0.3, 0.5),
}

INTRODUCTION = """\
<!-- Written by examples/write_gallery.py from symciper/algebra/catalog.py. Change those, and run the script. -->

# Gallery of familiar laws

By default `discover` tries these {count} laws beside polynomials. If one wins, the printed result names it,
`model.name` is that name, and `model.parameters` has the parameters below with their intervals.

Each law is also a function in [a formula of your own](own-formula.md). Its inputs come first, and its parameters
take any names:

```py
symciper.fit(table, "rate", "michaelis_menten(conc, top, half)", parameters=["top", "half"])
```

A law's *bits* are the price of naming it in a search, before the digits of its parameters are paid for. A law that
every textbook has costs 5 or 6 bits, and a specialist's costs 9 or 10, so the rarer one has to fit better to win.

![A typical curve of each law in one input]({picture})

Each panel shows a law in one input from 0 upward, with typical values of its parameters. A grey line marks 0.
"""


def build_page() -> str:
    """Return the Markdown of the gallery, with a table for each group of laws."""
    lines = [INTRODUCTION.format(count=len(LAWS), picture=PICTURE)]
    for group, laws in CATALOG.items():
        lines += [f"## {group}", "", "| Law | In a formula | Formula | Bits |", "| --- | --- | --- | ---: |"]
        for law in laws:
            lines.append(f"| {law.name} | `{law.signature}` | `{law.formula}` | {law.bits:g} |")
        lines.append("")
    return "\n".join(lines)


def compute_curve(law: FamiliarLaw) -> Floats:
    """Evaluate a law in one input, with typical values of its parameters."""
    values = {name: VALUE_BY_KIND[law.get_kind(name)[0]] if name in law.kinds else 1 for name in law.parameters}
    values |= VALUES_BY_LAW.get(law.function, {})
    symbols = {name: sympy.Symbol(name) for name in (*law.inputs, *law.parameters)}
    function = sympy.lambdify(list(symbols.values()), sympy.Add(*parse(law.formula, symbols)))
    with np.errstate(all="ignore"):
        return np.asarray(function(INPUTS, *(values[name] for name in law.parameters)))


def draw_panel(ax: Axes, law: FamiliarLaw, colour: str) -> None:
    ax.axhline(0, color=canvas.LIGHT_GREY, linewidth=0.8)
    ax.plot(INPUTS, compute_curve(law), color=colour, linewidth=1.4)
    if law.function in RANGE_BY_LAW:
        ax.set_ylim(RANGE_BY_LAW[law.function])
    ax.set_title(law.function, size=canvas.SMALL_FONT, y=1, pad=3)
    ax.set_axis_off()


def draw_gallery(figure: Figure) -> None:
    """Draw a panel for each law in one input. The colour changes from group to group."""
    colours = (canvas.BLUE, canvas.RED, canvas.GREEN, canvas.PURPLE)
    panels = []
    for index, laws in enumerate(CATALOG.values()):
        panels += [(law, colours[index % len(colours)]) for law in laws if len(law.inputs) == 1]
    row_count = math.ceil(len(panels) / PANELS_PER_ROW)
    figure.set_size_inches(1.3 * PANELS_PER_ROW, 0.9 * row_count)
    figure.subplots_adjust(left=0.02, right=0.98, bottom=0.01, top=0.975, wspace=0.2, hspace=0.5)
    for position, (law, colour) in enumerate(panels, start=1):
        draw_panel(figure.add_subplot(row_count, PANELS_PER_ROW, position), law, colour)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    (folder / PICTURE).parent.mkdir(parents=True, exist_ok=True)
    (folder / "gallery.md").write_text(build_page(), encoding="utf-8")
    (folder / PICTURE).write_bytes(canvas.render_figure(draw_gallery, "png"))
    print("Wrote", folder / "gallery.md", "and", folder / PICTURE)
