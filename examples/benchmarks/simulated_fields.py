"""Simulated fields with known partial differential equations, for the benchmark in pdes.py.

Each is solved on a periodic grid by the method of lines. Derivatives are spectral, except in the two "coarse" cases,
which have the errors of second-order differences.
"""

import re
from typing import NamedTuple

import numpy as np
import sympy
from scipy.integrate import solve_ivp


class Case(NamedTuple):
    """Equations, and a box with its points along each axis. A field starts as random waves of a mean and a size."""

    equations: str
    duration: float
    length: float
    shape: tuple[int, ...]
    mean: float = 0.0
    size: float = 1.0
    waves: int = 4
    is_coarse: bool = False


CASES = {
    "Korteweg-de Vries": Case("u_t = -6*u*u_x - u_xxx", 4, 30, (200, 128), size=0.5),
    "modified KdV": Case("u_t = -6*u**2*u_x - u_xxx", 4, 30, (200, 128), size=0.4),
    "Fisher": Case("u_t = 0.05*u_xx + u - u**2", 4, 10, (100, 200), mean=0.25, size=0.1, waves=6),
    "Allen-Cahn, coarse": Case("u_t = 0.02*u_xx + u - u**3", 5, 10, (100, 200), size=0.3, waves=6, is_coarse=True),
    "Burgers, coarse": Case("u_t = -u*u_x + 0.1*u_xx", 3, 10, (100, 200), size=0.7, is_coarse=True),
    "porous medium": Case("u_t = 0.2*u*u_xx + 0.2*u_x**2", 2, 10, (100, 128), mean=1, size=0.35),
    "Kardar-Parisi-Zhang": Case("u_t = 0.2*u_xx + 0.5*u_x**2", 3, 10, (100, 128), size=0.6),
    "Swift-Hohenberg": Case("u_t = -0.5*u - 2*u_xx - u_xxxx - u**3", 10, 50, (100, 128), size=0.4, waves=12),
    "Klein-Gordon": Case("u_tt = 0.5*u_xx - 2*u - u**3", 8, 10, (200, 128), size=0.6),
    "telegraph": Case("u_tt = u_xx - 0.4*u_t", 6, 10, (150, 128)),
    "beam": Case("u_tt = -0.1*u_xxxx", 6, 10, (200, 64)),
    "shallow water": Case("u_t = -u*u_x - h_x + 0.05*u_xx; h_t = -u*h_x - h*u_x", 3, 10, (150, 200), 1, 0.15, 3),
    "FitzHugh-Nagumo": Case("u_t = 0.1*u_xx + u - u**3 - v; v_t = 0.3*u - 0.15*v", 15, 20, (150, 128), size=0.6),
    "coupled Burgers, 2D": Case(
        "u_t = -u*u_x - v*u_y + 0.1*u_xx + 0.1*u_yy; v_t = -u*v_x - v*v_y + 0.1*v_xx + 0.1*v_yy",
        *(1.5, 6, (50, 64, 64), 0, 0.4, 2),
    ),
    "spiral waves, 2D": Case(
        "u_t = 0.1*u_xx + 0.1*u_yy + u - u**3 - u*v**2 + u**2*v + v**3;"
        "v_t = 0.1*v_xx + 0.1*v_yy + v - u**3 - u*v**2 - u**2*v - v**3",
        *(5, 12, (60, 64, 64), 0, 0.6, 3),
    ),
    "drift and diffusion, 3D": Case("u_t = -u_x + 0.1*u_xx + 0.2*u_yy + 0.3*u_zz", 1, 6, (32, 32, 32, 32), waves=2),
    "Gardner": Case("u_t = -3*u*u_x + 2*u**2*u_x - 0.5*u_xxx", 5, 30, (150, 128), size=0.5),
    "KdV-Burgers": Case("u_t = -u*u_x + 0.05*u_xx - 0.05*u_xxx", 4, 15, (120, 128), size=0.7),
    "Cahn-Hilliard": Case("u_t = -u_xx - 0.5*u_xxxx + 3*u**2*u_xx + 6*u*u_x**2", 5, 40, (100, 96), size=0.3, waves=8),
    "Nagumo": Case("u_t = 0.1*u_xx - 0.3*u + 1.3*u**2 - u**3", 10, 20, (100, 128), mean=0.45, size=0.3, waves=5),
    "Brusselator": Case(
        "u_t = 0.1*u_xx + 1 - 4*u + u**2*v; v_t = 0.05*v_xx + 3*u - u**2*v", 12, 20, (200, 128), mean=1.5, size=0.4
    ),
    "Boussinesq": Case("u_tt = u_xx - 0.2*u_xxxx + u*u_xx + u_x**2", 15, 25, (200, 96), size=0.2, waves=6),
    "damped membrane, 2D": Case("u_tt = 0.5*u_xx + u_yy - 0.3*u_t", 5, 10, (60, 40, 40), waves=3),
    "predator and prey, 2D": Case(
        "u_t = 0.1*u_xx + 0.1*u_yy + u - u*v; v_t = 0.05*v_xx + 0.05*v_yy + 0.8*u*v - 0.6*v",
        *(6, 12, (60, 40, 40), 1, 0.25, 3),
    ),
}


def read_equations(text):
    """Return the order in time, and the right side for each field."""
    sides = [re.fullmatch(r"\s*(\w)_(t+) = (.*)", equation).groups() for equation in text.split(";")]
    return len(sides[0][1]), {field: sympy.sympify(right) for field, _, right in sides}


def simulate(case, seed=0):
    """Return the fields of a case by name, and the coordinates of each axis."""
    order, rates = read_equations(case.equations)
    space, rng = case.shape[1:], np.random.default_rng(seed)
    indices = np.meshgrid(*(np.fft.fftfreq(size, 1 / size) for size in space), indexing="ij")
    symbols = sorted(set().union(*(rate.free_symbols for rate in rates.values())), key=str)
    function = sympy.lambdify(symbols, list(rates.values()))

    def compute_multiplier(suffix):
        multiplier = 1
        for axis, index, size in zip("xyz", indices, space, strict=False):
            k, step, count = 2 * np.pi * index / case.length, case.length / size, suffix.count(axis)
            first, second = (np.sin(k * step) / step, 2 * np.sin(k * step / 2) / step) if case.is_coarse else (k, k)
            multiplier = multiplier * (1j * first) ** (count % 2) * (-(second**2)) ** (count // 2)
        return multiplier

    multipliers = {symbol.name: compute_multiplier(symbol.name[2:]) for symbol in symbols}

    def compute_rates(_, flat):
        state = flat.reshape(order, len(rates), *space)
        values = []
        for name, multiplier in multipliers.items():
            field = state[int(name.endswith("_t")), list(rates).index(name[0])]
            values.append(field if name[2:] in ("", "t") else np.fft.ifftn(multiplier * np.fft.fftn(field)).real)
        return np.concatenate([state[1:].ravel(), np.ravel(function(*values))])

    start = np.zeros((order, len(rates), *space))
    for field in start[0]:
        waves = np.fft.ifftn(np.fft.fftn(rng.normal(size=space)) * (np.abs(indices).max(axis=0) <= case.waves)).real
        field += case.mean + case.size * (waves - waves.mean()) / waves.std()
    t = np.linspace(0, case.duration, case.shape[0])
    solution = solve_ivp(compute_rates, (0, case.duration), start.ravel(), t_eval=t, rtol=1e-7, atol=1e-9)
    fields = solution.y.T.reshape(len(t), order, len(rates), *space)[:, 0]
    axes = [t, *(case.length * np.arange(size) / size for size in space)]
    return {name: np.ascontiguousarray(fields[:, index]) for index, name in enumerate(rates)}, axes
