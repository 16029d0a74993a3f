"""A simulated decay, and a way to fit formulas to it."""

import numpy as np

import symciper

DECAY, X = "c + a*exp(-k*x)", np.linspace(0.1, 10, 40)


def noisy(values, size=0.05, seed=0):
    return values + np.random.default_rng(seed).normal(0, size, len(values))


def decay(x, c, a, k):
    return c + a * np.exp(-k * x)


Y = noisy(decay(X, 2, 5, 0.5))


def fitted(parameters="c,a,k", x=X, y=Y, formula=DECAY, **options):
    return symciper.fit({"x": x}, y, formula, parameters=parameters, **options)
