"""Write the examples' data files. Nothing in them was measured: each comes from a formula below, plus noise.

Usage: python examples/data/simulate.py [FOLDER]
"""

import itertools
import sys
from pathlib import Path

import numpy as np


def thermistor(random):
    """A 10 kΩ thermistor (B = 3950 K) under a 10 kΩ resistor, read by a 12-bit converter from 0 to 70 °C."""
    yield "counts,celsius"
    for counts in np.linspace(3160, 610, 60).round():
        kelvin = 1 / (1 / 298.15 + np.log(counts / (4096 - counts)) / 3950)
        yield f"{counts:.0f},{kelvin - 273.15 + random.normal(0, 0.005):.3f}"


def reactor(random):
    """Every combination of four factors, twice, in random order. Stirring has no effect."""
    yield "run_id,temperature,concentration,stirring,catalyst,yield"
    runs = 2 * list(itertools.product((160, 180), (20, 40), (200, 400), ("nickel", "platinum")))
    for run, place in enumerate(random.permutation(len(runs)), 1):
        temperature, concentration, stirring, catalyst = runs[place]
        heat, platinum = temperature - 170, catalyst == "platinum"
        percent = 62 + 0.6 * heat - 0.25 * (concentration - 30) + (3 + 0.5 * heat) * platinum
        yield f"{run},{temperature},{concentration},{stirring},{catalyst},{percent + random.normal(0, 1):.1f}"


def throw(random):
    """A ball thrown up at 12 m/s from 1.5 m. The higher it is, the less surely its height is read."""
    yield "t,h,error"
    for t in np.arange(1, 25) / 10:
        h = 1.5 + 12 * t - 9.81 / 2 * t**2
        error = round(0.05 + 0.03 * h, 2)
        yield f"{t:.1f},{h + random.normal(0, error):.2f},{error:.2f}"


def viscosity(_):
    """An oil's viscosity in mPa·s from 0 to 150 °C, by Walther's equation with made-up constants, to five figures."""
    yield "kelvin,viscosity"
    for kelvin in np.arange(273.15, 424, 2.5):
        kinematic = 10 ** (10 ** (9.2 - 3.58 * np.log10(kelvin))) - 0.7
        yield f"{kelvin:.2f},{kinematic * (0.89 - 0.00065 * (kelvin - 288)):.5g}"


def orders(random):
    """Two years of a bakery's days, as a database might export them: with gaps, and a few comments."""
    yield "day,rain,price,comment,loaves"
    for elapsed, day in enumerate(np.arange("2023-01-01", "2025-01-01", dtype="datetime64[D]").tolist()):
        rain, price = round(random.exponential(3), 1), random.choice([2.5, 2.8, 3.2, 3.5])
        usual = 400 + 0.1 * elapsed + 120 * (day.weekday() == 5) + 30 * np.cos(2 * np.pi * elapsed / 365.25)
        loaves = usual - 2 * rain - 40 * price + random.normal(0, 10)
        comment = random.choice(["oven serviced", "street closed", "new till"]) if random.random() < 0.02 else ""
        yield f"{day},{rain if random.random() > 0.1 else ''},{price},{comment},{loaves:.0f}"


def blood(random):
    """A drug's level in mg/L after 500 mg by mouth: absorbed at 1.1 an hour into 35 L, and cleared at 0.17 an hour."""
    yield "hours,level"
    for hours in (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 18, 24):
        level = 500 / 35 * 1.1 / (1.1 - 0.17) * (np.exp(-0.17 * hours) - np.exp(-1.1 * hours))
        yield f"{hours},{level + random.normal(0, 0.12):.2f}"


folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
for simulate in (thermistor, reactor, throw, viscosity, orders, blood):
    lines = ["# Simulated by simulate.py", *simulate(np.random.default_rng(0)), ""]
    (folder / f"{simulate.__name__}.csv").write_text("\n".join(lines), encoding="utf-8")
