"""Noise models. Each module here defines one or more, which register themselves when they are imported."""

from symciper import parts

parts.load_all(__name__, __path__)
