"""Waves of a fitted frequency. The usual one has a positive frequency and amplitude, and a small phase."""

import math
from collections.abc import Sequence

from symciper.algebra.shapes.shape import Shape, register


class Wave(Shape):
    periodic = True


class Phased(Wave):
    def canonical_parameters(self, numbers: Sequence[float], lead: float) -> tuple[list[float], int, int]:
        (*frequencies, phase), follow, sign = super().canonical_parameters(numbers, lead)
        turned = lead * sign < 0
        return [*frequencies, math.remainder(phase + math.pi * turned, math.tau)], follow, -sign if turned else sign


register(Wave("sin(k0*u0)", "sin", 0, (1, 2), parity=-1))
register(Phased("sin(k0*u0 + k1)", "sin", 1, parity=-1))
register(Wave("cos(k0*u0)", "cos", 0, (1, 2), parity=1))
