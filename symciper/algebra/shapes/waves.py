"""Waves of a fitted frequency. The usual one has a positive frequency and amplitude, and a small phase."""

import math
from collections.abc import Sequence

from symciper.algebra.shapes.shape import Shape, register


class Wave(Shape):
    periodic, least_span = True, 0.5


class Phased(Wave):
    def unshifted(self, numbers: Sequence[float]) -> tuple[Shape, int, float]:
        return COSINE if abs(math.tan(numbers[1])) > 1 else SINE, 1, numbers[0]

    def upright(self, numbers: Sequence[float], lead: float) -> tuple[list[float], int, int]:
        (*frequencies, phase), follow, sign = super().upright(numbers, lead)
        turned = lead * sign < 0
        return [*frequencies, math.remainder(phase + math.pi * turned, math.tau)], follow, -sign if turned else sign


SINE = register(Wave("sin(k0*u0)", "sin", 0, (1, 2), parity=-1))
register(Phased("sin(k0*u0 + k1)", "sin", 1, parity=-1))
COSINE = register(Wave("cos(k0*u0)", "cos", 0, (1, 2), parity=1))
