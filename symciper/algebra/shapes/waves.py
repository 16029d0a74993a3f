"""Sines and cosines with a fitted frequency."""

import math
from collections.abc import Sequence

from symciper.algebra.shapes.shape import Shape, register


class Wave(Shape):
    """A sine or a cosine. In canonical form its frequency is positive."""

    is_periodic = True


class PhasedWave(Wave):
    """A sine with a phase. In canonical form its amplitude is positive too, and its phase lies between -π and π."""

    def canonicalize_parameters(
        self, parameters: Sequence[float], first_coefficient: float
    ) -> tuple[list[float], int, int]:
        values, parameter_sign, value_sign = super().canonicalize_parameters(parameters, first_coefficient)
        *frequencies, phase = values
        shift = 0.0
        if first_coefficient * value_sign < 0:  # -sin(z) = sin(z + π)
            shift = math.pi
            value_sign = -value_sign
        return [*frequencies, math.remainder(phase + shift, math.tau)], parameter_sign, value_sign


register(Wave("sin(k0*u0)", family="sin", exponents=(1, 2), parity=-1))
register(PhasedWave("sin(k0*u0 + k1)", family="sin", price=1, parity=-1))
register(Wave("cos(k0*u0)", family="cos", exponents=(1, 2), parity=1))
