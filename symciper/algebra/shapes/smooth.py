"""Shapes with a fitted scale that rise, fall or peak.

Some are registered as a denominator: the logistic function is ``1 + exp(k0*u0)`` with the exponent -1.
"""

from symciper.algebra.shapes.shape import Shape, register


class Growth(Shape):
    """Exponential growth or decay."""

    has_log_coefficient = True


GROWTH = register(Growth("exp(k0*u0)", family="exp"))
register(Shape("1 + k0*u0", family="binomial", exponents=(1, -1, 0.5, -0.5, 1.5, -1.5, 2, -2)))
# A threshold law such as sqrt(k*x - 1). No root of 1 + k0*u0 can express it.
register(Shape("k0*u0 - 1", family="binomial", price=1, exponents=(0.5, -0.5, 1.5), signs=(1,)))
register(Shape("exp(-(k0*u0 + k1)**2)", family="bell", price=2, signs=(1,)))
register(Shape("exp(k0*u0) - 1", family="expm1", price=1, exponents=(1, -1)))
ONE_PLUS_EXP = register(Shape("1 + exp(k0*u0)", family="logistic", price=1, exponents=(-1,)))
register(Shape("1 + exp(k0*u0 + k1)", family="logistic", price=2, exponents=(-1,)))
register(Shape("log(1 + k0*u0)", family="log1p", price=2))
register(Shape("tanh(k0*u0)", family="tanh", price=1, signs=(1,), parity=-1))
register(Shape("cosh(k0*u0)", family="cosh", price=2, exponents=(1, -1), signs=(1,), parity=1))
register(Shape("sinh(k0*u0)", family="cosh", price=2, signs=(1,), parity=-1))
