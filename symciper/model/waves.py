"""Of the many ways to write one wave, the usual one: a positive frequency and amplitude, and a small phase."""

import math

import numpy as np

from symciper.algebra.shapes import PHASED
from symciper.algebra.terms import Atom
from symciper.arrays import Floats
from symciper.fitting.form import fitted_atoms
from symciper.model.equation import Equation

PARITIES = {"sin(k0*u0)": -1, PHASED: -1, "tanh(k0*u0)": -1, "cos(k0*u0)": 1, "cosh(k0*u0)": 1}


def upright(equation: Equation) -> tuple[Equation, Floats]:
    """Return the same function in its usual spelling, and the matrix that takes its numbers' errors there."""
    first, atoms = int(equation.intercept is not None), fitted_atoms(equation.terms)
    signs = np.ones(len(equation.numbers))
    place = linear = first + len(equation.terms)
    respelt: dict[Atom, tuple[Atom, range]] = {}
    for atom in atoms:
        places, numbers = range(place, place + len(atom.numbers)), list(atom.numbers)
        exponents = np.array([dict(term).get(atom, 0) for term in equation.terms])
        if atom.shape in PARITIES and not (exponents % 1).any():
            odd = first + np.flatnonzero(exponents % 2)
            if numbers[0] < 0:
                numbers = [-number for number in numbers]
                signs[places], signs[odd] = -1, signs[odd] * PARITIES[atom.shape]
            if atom.shape == PHASED:
                turned = len(odd) > 0 and signs[odd[0]] * equation.numbers[odd[0]] < 0
                numbers[1] = math.remainder(numbers[1] + math.pi * turned, math.tau)
                signs[odd] *= -1 if turned else 1
        respelt[atom], place = (atom._replace(numbers=tuple(numbers)), places), places.stop
    values = (signs * equation.numbers)[:linear].tolist() + [n for atom in atoms for n in respelt[atom][0].numbers]
    order = [*range(linear), *(place for _, places in sorted(respelt.values(), key=lambda r: r[0]) for place in places)]
    return equation.with_numbers(values), np.diag(signs)[order]
