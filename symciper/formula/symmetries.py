"""Choosing the usual one among parameter values that fit alike.

A formula often has symmetries. A width that is squared may have either sign, and a phase may change by a whole turn, or
by half a turn together with the sign of the amplitude. The symmetries are not derived: each change is simply tried.
"""

import functools
import math

import numpy as np
import sympy

from symciper.algebra.shapes.shape import Shape
from symciper.arrays import Floats
from symciper.fitting.solver import Iterate
from symciper.formula.surface import LossSurface

EQUAL_LOSS_TOLERANCE = 2e-4  # relative: a column that is far from 0 causes this much round-off


def canonicalize_parameters(
    surface: LossSurface, best: Iterate, unknown: list[int], linear: tuple[int, ...]
) -> Iterate:
    """Among equally good parameters, prefer positive widths and frequencies, positive amplitudes, and small phases.

    ``unknown`` indexes the nonlinear parameters that were guessed, and ``linear`` those that were solved for.
    """
    shape = surface.shape
    indices = np.arange(len(best.parameters))
    phases = [index for index in find_phases(shape) if index in unknown]
    scales = [index for index in unknown if index not in phases]

    def count_negatives(iterate: Iterate) -> tuple[int, int]:
        is_negative = iterate.parameters < 0
        return int(is_negative[scales].sum()), int(is_negative[list(linear)].sum())

    # Flip the signs in each part of the formula, of all negative parameters, and of all parameters in waves. The last
    # group is for harmonics, which share a frequency and so have to flip together.
    waves = shape.template.atoms(sympy.sin, sympy.cos)
    negative = tuple(index for index in unknown if best.parameters[index] < 0)
    in_waves = tuple(index for index in unknown if any(wave.has(shape.parameters[index]) for wave in waves))
    for group in dict.fromkeys([*group_by_subexpression(shape, tuple(unknown)), negative, in_waves]):
        if (best.parameters[list(group)] < 0).any():
            flipped = np.where(np.isin(indices, group), -best.parameters, best.parameters)
            best = min(best, _accept_if_equivalent(surface, best, flipped), key=count_negatives)

    # Half a turn of a phase flips the sign of the amplitude.
    for index in phases:
        shifted = best.parameters + np.where(indices == index, math.pi, 0.0)
        best = min(best, _accept_if_equivalent(surface, best, shifted), key=count_negatives)

    # Remove whole turns.
    for index in unknown:
        value = best.parameters[index]
        if abs(value) > math.pi:
            reduced = best.parameters.copy()
            reduced[index] = math.remainder(value, math.tau)
            # On whole-numbered inputs a frequency repeats too, but a positive one must not come back negative.
            if reduced[index] > 0 or index in phases or value < 0:
                best = _accept_if_equivalent(surface, best, reduced)
    return best


def _accept_if_equivalent(surface: LossSurface, best: Iterate, parameters: Floats) -> Iterate:
    """Return the fit at other parameters, with its linear parameters solved again, if it is as good as ``best``."""
    other = surface.descend(parameters, max_steps=0)
    if other is not None and other.loss <= best.loss * (1 + EQUAL_LOSS_TOLERANCE) + surface.loss_floor:
        return other
    return best


def find_phases(shape: Shape) -> list[int]:
    """Return the indices of the parameters that are only ever added to the argument of a sine or a cosine."""
    waves = shape.template.atoms(sympy.sin, sympy.cos)
    summands = [summand for wave in waves for summand in sympy.Add.make_args(wave.args[0])]
    phases = []
    for index, parameter in enumerate(shape.parameters):
        uses_as_phase = summands.count(parameter) + summands.count(-parameter)
        if uses_as_phase > 0 and uses_as_phase == shape.template.count(parameter):
            phases.append(index)
    return phases


@functools.lru_cache(maxsize=64)
def group_by_subexpression(shape: Shape, indices: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Return the distinct subsets of some parameters that the parts of a formula hold, the outermost part first."""
    groups = []
    for part in sympy.preorder_traversal(shape.template):
        group = tuple(index for index in indices if part.has(shape.parameters[index]))
        if group and group not in groups:
            groups.append(group)
    return groups
